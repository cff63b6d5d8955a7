"""Trains NeuroMLR."""

import math
import time
from collections.abc import Callable
from dataclasses import asdict
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from ...core.arrays import Array
from ...core.kernels import threads
from ..base import Training, Weights
from ..devices import choose_device, device_name, repeated, torch_threads, training_dtype
from .batches import Batches
from .junctions import Junctions
from .net import WIDTH, Encoder, Variant, make_scorer
from .traffic import Traffic, estimate_traffic

Result = TypeVar("Result")

#: At their peak, for the junctions' vectors and for the layers. A junction is in few batches, so
#: its vector must move faster.
_RATES = (0.05, 0.005)
_SHORTENED = 0.5
_EPOCHS = 28
_CHECKS = 10
_LARGEST_BATCH = 131_072
_VALIDATION_TRIPS = 1000
#: The most decisions to train on, by device. They keep a large city to minutes.
_MOST_DECISIONS = {"cpu": 50e6, "mps": 150e6, "cuda": 600e6}


class Trainer:
    """The network, its optimiser and its batches, all on one device."""

    def __init__(self, training: Training, variant: Variant) -> None:
        network, settings = training.network, training.settings
        self.device = device = choose_device(settings.device)
        rng = np.random.default_rng(settings.seed)
        junctions = Junctions.of(network)
        self.traffic = Traffic.none()
        if variant.traffic:
            self.traffic = estimate_traffic(network, training.observed, training.train)
        size = _batch_size(junctions.count, len(training.train.roads.values), device)
        checked = training.validation.sample(_VALIDATION_TRIPS)
        self.train, self.validation = (
            Batches(network, junctions, self.traffic, routes, size, rng, device)
            for routes in (training.train, checked)
        )
        decisions = min(_EPOCHS * self.train.decisions, _MOST_DECISIONS[device.type])
        self.steps = max(round(settings.effort * decisions / self.train.size), _CHECKS)
        start = (
            junctions.lipschitz(WIDTH, rng)
            if variant.lipschitz
            else rng.normal(size=(junctions.count, WIDTH))
        )
        start_vectors = torch.tensor(np.ascontiguousarray(start), dtype=torch.float32)
        self.encoder = Encoder(start_vectors, junctions.convolution(), variant).to(device)
        self.scorer = make_scorer(variant).to(device)
        self.hours = torch.tensor(self.traffic.vectors, device=device)
        layers = [*self.encoder.layers.parameters(), *self.scorer.parameters()]
        groups = [
            {"params": [self.encoder.embedding], "weight_decay": 0.05},
            {"params": layers, "weight_decay": 0.1},
        ]
        self._optimiser = torch.optim.AdamW(
            [group | {"lr": torch.zeros((), device=device)} for group in groups],
            betas=(0.9, 0.98),
            fused=True,
            capturable=device.type == "cuda",
        )
        self._is_mixed = training_dtype(device) != torch.float32
        self._step = torch.zeros((), dtype=torch.int64, device=device)
        self.losses = torch.zeros(self.steps, device=device)  #: The mean loss of each step so far.
        self._updates = repeated(self._update, device)

    def step(self) -> None:
        self._within_memory(lambda: next(self._updates))

    def close(self) -> None:
        """Give the memory back now: the updates and the trainer refer to each other."""
        del self._updates

    def validate(self) -> tuple[float, float]:
        """The mean loss, and the share of decisions in which the road taken got under half."""
        return self._within_memory(self._validate)

    def _within_memory(self, work: Callable[[], Result]) -> Result:
        """When the device runs out of memory, go on with batches of half the size."""
        while True:
            try:
                return work()
            except torch.OutOfMemoryError:
                if not self.train.halve():
                    raise
            self.validation.halve()
            self._optimiser.zero_grad()
            self._updates = repeated(self._update, self.device)

    def _update(self) -> None:
        """One step of the schedule. It reads nothing back from the device."""
        done = (self._step + 0.5) / self.steps
        cycle = torch.minimum(done / 0.15, (1 - done) / 0.85)
        for group, rate in zip(self._optimiser.param_groups, _RATES, strict=True):
            group["lr"].copy_(rate * cycle)
        self._optimiser.zero_grad()
        loss = self._losses(self.train, self._step, _SHORTENED).sum() / self.train.size
        loss.backward()
        self._optimiser.step()
        self.losses.scatter_(0, self._step[None], loss.detach()[None])
        self._step += 1

    def _losses(self, batches: Batches, step: int | Tensor, shortened: float = 0.0) -> Tensor:
        """For each option of one batch, its negative log-likelihood if it was taken, or else 0."""
        decisions, taken = batches.batch(step, shortened)
        kind = self.device.type if self._is_mixed else "cpu"
        with torch.autocast(kind, torch.bfloat16, self._is_mixed, cache_enabled=False):
            tables = self.scorer.tables(self.encoder(), self.hours)
            return self.scorer(tables, decisions, len(self.hours)) * taken

    @torch.no_grad()
    def _validate(self) -> tuple[float, float]:
        batches = self.validation if self.validation.decisions else self.train
        steps = range(min(math.ceil(batches.decisions / batches.size), 8))
        losses = torch.cat([self._losses(batches, step) for step in steps])
        count = len(steps) * batches.size
        return float(losses.sum()) / count, int((losses > math.log(2)).sum()) / count

    @torch.no_grad()
    def arrays(self) -> dict[str, Array]:
        tensors = {"junctions": self._within_memory(self.encoder)}
        tensors |= {f"scorer.{name}": each for name, each in self.scorer.state_dict().items()}
        return {name: each.cpu().numpy().copy() for name, each in tensors.items()}


def train(training: Training, variant: Variant) -> Weights:
    """Run the schedule, and keep the weights that missed the fewest validation decisions.

    The validation loss is a worse guide: it rises with confidence while the routes still improve.
    """
    with torch_threads(threads()), torch.random.fork_rng([]):
        torch.manual_seed(training.settings.seed)
        trainer = Trainer(training, variant)
        where, began = device_name(trainer.device), time.monotonic()
        curve: list[dict[str, float]] = []
        best, fewest, checked_at = {}, math.inf, 0
        for step in range(1, trainer.steps + 1):
            trainer.step()
            left_s = (time.monotonic() - began) * (trainer.steps - step) / step
            training.progress(step / trainer.steps, f"on {where}{_time_left(left_s) * (step > 9)}")
            if step * _CHECKS // trainer.steps > len(curve):
                mean = float(trainer.losses[checked_at:step].mean())
                checked, missed = trainer.validate()
                if missed <= fewest:
                    best, fewest = trainer.arrays(), missed
                curve.append({"step": step, "train": mean, "validation": checked})
                checked_at = step
        trainer.close()
    notes = []
    if variant.traffic and not len(trainer.traffic.stamps):
        notes.append("Trained without traffic: too few hours have speeds from training trips.")
    facts = {"variant": asdict(variant), "device": where, "curve": curve, "notes": notes}
    return Weights(best | trainer.traffic._asdict(), facts)


def _batch_size(junctions: int, roads_driven: int, device: torch.device) -> int:
    """Each step runs the GCN over all junctions, so a batch should be at least that much work."""
    ample = min(roads_driven / 200, 16_384 if device.type == "cpu" else _LARGEST_BATCH)
    return int(np.clip(max(junctions * 0.8, ample), 1024, _LARGEST_BATCH))


def _time_left(seconds: float) -> str:
    if seconds > 90:
        return f", about {round(seconds / 60)} min left"
    return f", about {10 * math.ceil(seconds / 10 + 1e-9)} s left"
