"""Runs NeuroMLR's training schedule, and keeps the best checkpoint."""

import math
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict

import torch

from ...core.errors import InputError
from ...core.kernels import threads
from ..base import Training, Weights
from ..devices import choose_device, device_name, torch_threads, unused_gpu_note, why_it_failed
from .net import Variant
from .trainer import CHECKPOINTS, Dataset, Trainer

_STEPS_BEFORE_ESTIMATE = 10  #: The first steps are too slow to estimate the time left from.


class _GpuError(Exception):
    """The GPU failed during training. The message says how."""


def train(training: Training, variant: Variant) -> Weights:
    """Train on the device of the settings. With "auto", start again on the CPU if a GPU fails."""
    dataset, wanted = Dataset.of(training, variant), training.settings.device
    notes = []
    if variant.traffic and not len(dataset.traffic.stamps):
        notes.append("Trained without traffic: too few hours have speeds from training trips.")
    device = choose_device(wanted)
    if wanted == "auto" and device.type == "cpu" and (note := unused_gpu_note()):
        notes.append(note)
    try:
        return _train_on(device, training, dataset, variant, notes)
    except _GpuError as error:
        if wanted != "auto":
            raise InputError(
                f"NeuroMLR cannot be trained on the device {wanted}, as {error}; close other"
                " programs that use the GPU, or choose auto or cpu."
            ) from error
        notes.append(f"Trained on the CPU: the GPU was tried first, but {error}.")
    return _train_on(torch.device("cpu"), training, dataset, variant, notes)


def _train_on(
    device: torch.device, training: Training, dataset: Dataset, variant: Variant, notes: list[str]
) -> Weights:
    """Keep the checkpoint with the lowest error rate on the validation decisions.

    The validation loss is a worse guide: it rises with confidence while the routes still improve.
    """
    with torch_threads(threads()), torch.random.fork_rng([]):
        torch.manual_seed(training.settings.seed)
        with _gpu_errors(device):
            trainer = Trainer(dataset, training.settings, variant, device)
        name, began = device_name(device), time.monotonic()
        curve: list[dict[str, float]] = []
        best, best_error_rate, last_checkpoint = {}, math.inf, 0
        with closing(trainer):
            for step in range(1, trainer.steps + 1):
                with _gpu_errors(device):
                    trainer.step()
                    if step * CHECKPOINTS // trainer.steps > len(curve):
                        train_loss = float(trainer.losses[last_checkpoint:step].mean())
                        loss, error_rate = trainer.validate()
                        if error_rate <= best_error_rate:
                            best, best_error_rate = trainer.arrays(), error_rate
                        curve.append({"step": step, "train": train_loss, "validation": loss})
                        last_checkpoint = step
                time_left = _time_left(step, trainer.steps, time.monotonic() - began)
                training.progress(step / trainer.steps, f"on {name}{time_left}")
    facts = {"variant": asdict(variant), "device": name, "curve": curve, "notes": notes}
    return Weights(best | dataset.traffic._asdict(), facts)


@contextmanager
def _gpu_errors(device: torch.device) -> Iterator[None]:
    """torch reports a full GPU, a driver's fault and a missing operation all as RuntimeError."""
    try:
        yield
    except RuntimeError as error:
        if device.type == "cpu":
            raise
        raise _GpuError(why_it_failed(error)) from error


def _time_left(step: int, steps: int, elapsed_s: float) -> str:
    if step < _STEPS_BEFORE_ESTIMATE:
        return ""
    left_s = elapsed_s * (steps - step) / step
    if left_s > 90:
        return f", about {round(left_s / 60)} min left"
    return f", about {10 * max(math.ceil(left_s / 10), 1)} s left"
