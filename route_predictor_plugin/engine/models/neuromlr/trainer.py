"""One optimisation step and one validation pass of NeuroMLR, on a CPU or a GPU."""

import math
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from ....settings import TrainSettings
from ...core.arrays import Array
from ...roads.network import Network
from ...routes.routes import Routes
from ..base import Training
from .batches import Batches
from .junctions import Junctions
from .net import WIDTH, Decisions, Encoder, Variant, make_scorer
from .traffic import Traffic, estimate_traffic

Result = TypeVar("Result")

CHECKPOINTS = 10  #: How often a training run is validated. It has at least this many steps.
#: Peak learning rates of the junction embeddings and of the layers. A junction occurs in few
#: batches, so its embedding needs the higher rate.
_PEAK_RATES = (0.05, 0.005)
#: The share of training decisions whose destination is a random later road of their route. This
#: teaches more destinations than the trips have.
_RANDOM_DESTINATION_SHARE = 0.5
_EPOCHS = 28
_MAX_BATCH_SIZE = 131_072
_VALIDATION_TRIPS = 1000
_MAX_VALIDATION_BATCHES = 8
#: A cap on the decisions trained on, by device, so that a large city trains in minutes.
_MAX_DECISIONS = {"cpu": 50e6, "mps": 150e6, "cuda": 600e6}
#: Calls before a CUDA graph is captured: torch's lazy initialisation cannot run during capture.
_WARM_UP_CALLS = 3


class Dataset(NamedTuple):
    """What NeuroMLR trains on, before it is copied to a device."""

    network: Network
    traffic: Traffic
    train: Routes
    validation: Routes

    @classmethod
    def of(cls, training: Training, variant: Variant) -> "Dataset":
        traffic = Traffic.none()
        if variant.traffic:
            traffic = estimate_traffic(training.network, training.observed, training.train)
        validation = training.validation.sample(_VALIDATION_TRIPS)
        return cls(training.network, traffic, training.train, validation)


class Trainer:
    """The neural network, its optimiser and its batches, all on one device."""

    def __init__(
        self,
        dataset: Dataset,
        settings: TrainSettings,
        variant: Variant,
        device: torch.device,
        *,
        batch_size: int | None = None,
        use_cuda_graph: bool = True,
    ) -> None:
        """`batch_size` is in decisions. By default it follows from the size of the data."""
        self.device = device
        rng = np.random.default_rng(settings.seed)
        junctions = Junctions.of(dataset.network)
        size = batch_size or _batch_size(junctions.count, len(dataset.train.roads.values), device)
        self.train, self.validation = (
            Batches(dataset.network, junctions, dataset.traffic, routes, size, rng, device)
            for routes in (dataset.train, dataset.validation)
        )
        decisions = min(_EPOCHS * self.train.decisions, _MAX_DECISIONS[device.type])
        self.steps = max(round(settings.effort * decisions / self.train.size), CHECKPOINTS)

        if variant.lipschitz:
            initial = junctions.lipschitz(WIDTH, rng)
        else:
            initial = rng.normal(size=(junctions.count, WIDTH))
        embedding = torch.tensor(np.ascontiguousarray(initial), dtype=torch.float32)
        self.encoder = Encoder(embedding, junctions.convolution(), variant).to(device)
        self.scorer = make_scorer(variant).to(device)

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
        self._use_bfloat16 = _has_native_bfloat16(device)
        self._use_cuda_graph = use_cuda_graph and device.type == "cuda"
        self._step = torch.zeros((), dtype=torch.int64, device=device)
        self.losses = torch.zeros(self.steps, device=device)  #: The mean loss of each step so far.
        # Thousands of decisions can add to one row of this, which is too many for bfloat16.
        self._tables_gradient = torch.zeros_like(self._tables(), dtype=torch.float32)
        self._updates = self._run_updates()

    def step(self) -> None:
        self._within_memory(lambda: next(self._updates))

    def validate(self) -> tuple[float, float]:
        """The mean loss, and the error rate: how often the road taken had probability below ½."""
        return self._within_memory(self._validate)

    @torch.no_grad()
    def arrays(self) -> dict[str, Array]:
        """A copy of the weights that prediction needs."""
        tensors = {"junctions": self._within_memory(self.encoder)}
        tensors |= {f"scorer.{name}": each for name, each in self.scorer.state_dict().items()}
        return {name: each.cpu().numpy().copy() for name, each in tensors.items()}

    def close(self) -> None:
        """Break the reference cycle through `_updates`, so that the memory is freed at once."""
        del self._updates

    def _within_memory(self, work: Callable[[], Result]) -> Result:
        """Do the work, halving the batches each time that the device runs out of memory."""
        while True:
            try:
                return work()
            except torch.OutOfMemoryError:
                if not self.train.halve():
                    raise
            self.validation.halve()
            self._optimiser.zero_grad()
            self._updates = self._run_updates()

    def _run_updates(self) -> Iterator[None]:
        """An endless iterator that takes one optimisation step each time that it is advanced."""
        if self._use_cuda_graph:
            yield from _replay_as_cuda_graph(self._update)
        else:
            while True:
                self._update()
                yield

    def _update(self) -> None:
        """One step of a one-cycle schedule. It reads nothing back from the device."""
        done = (self._step + 0.5) / self.steps
        cycle = torch.minimum(done / 0.15, (1 - done) / 0.85)
        for group, rate in zip(self._optimiser.param_groups, _PEAK_RATES, strict=True):
            group["lr"].copy_(rate * cycle)
        self._optimiser.zero_grad()
        # The batch's parts add up their gradients at the tables; the sum then goes on back, once.
        tables = self._tables()
        leaf = tables.detach().requires_grad_()
        leaf.grad_dtype = self._tables_gradient.dtype
        leaf.grad = self._tables_gradient.zero_()
        mean_loss = torch.zeros(1, device=self.device)
        for decisions, taken in self.train.parts(self._step, _RANDOM_DESTINATION_SHARE):
            loss = self._losses(leaf, decisions, taken).sum() / self.train.size
            loss.backward()
            mean_loss += loss.detach()
        # The tables' values are no longer needed, so their memory can hold the converted gradient.
        tables.backward(tables.data.copy_(leaf.grad))
        self._optimiser.step()
        self.losses.scatter_(0, self._step[None], mean_loss)
        self._step += 1

    def _tables(self) -> Tensor:
        dtype = torch.bfloat16 if self._use_bfloat16 else torch.float32
        with self._autocast():
            return self.scorer.tables(self.encoder(dtype))

    def _losses(self, tables: Tensor, decisions: Decisions, taken: Tensor) -> Tensor:
        """For each option, its negative log-likelihood if it was taken, or else 0."""
        with self._autocast():
            return self.scorer(tables, decisions) * taken

    def _autocast(self) -> torch.autocast:
        kind = self.device.type if self._use_bfloat16 else "cpu"
        return torch.autocast(kind, torch.bfloat16, self._use_bfloat16, cache_enabled=False)

    @torch.no_grad()
    def _validate(self) -> tuple[float, float]:
        batches = self.validation if self.validation.decisions else self.train
        steps = range(min(math.ceil(batches.decisions / batches.size), _MAX_VALIDATION_BATCHES))
        tables, parts = self._tables(), (part for step in steps for part in batches.parts(step))
        losses = torch.cat([self._losses(tables, *part) for part in parts])
        count = len(steps) * batches.size
        return float(losses.sum()) / count, int((losses > math.log(2)).sum()) / count


def _batch_size(junctions: int, roads_driven: int, device: torch.device) -> int:
    """About 200 batches an epoch, but large enough to outweigh the GCN, which every step runs
    over all junctions."""
    by_data = min(roads_driven / 200, 16_384 if device.type == "cpu" else _MAX_BATCH_SIZE)
    return int(np.clip(max(junctions * 0.8, by_data), 1024, _MAX_BATCH_SIZE))


def _has_native_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def _replay_as_cuda_graph(work: Callable[[], None]) -> Iterator[None]:
    """Do the work each time that the iterator is advanced, by replaying a captured CUDA graph.

    Python launches kernels more slowly than the GPU runs them; a graph launches all at once. The
    work must have fixed shapes, and keep everything that changes in tensors on the GPU.
    """
    side, graph = _side_stream(), torch.cuda.CUDAGraph()
    for _ in range(_WARM_UP_CALLS):
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            work()
        torch.cuda.current_stream().wait_stream(side)
        yield
    with torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
        work()
    while True:
        graph.replay()
        yield


@cache
def _side_stream() -> torch.cuda.Stream:
    """One stream for all captures, as cuBLAS keeps tens of megabytes for each that it has used."""
    return torch.cuda.Stream()
