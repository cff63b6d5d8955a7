"""Chooses where torch runs, and checks that NeuroMLR can train there."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager

import numpy as np
import pandas as pd
import torch

from ...settings import TrainSettings
from ..core.arrays import Ragged
from ..core.errors import InputError
from ..core.kernels import threads
from ..roads.network import Network
from ..routes.routes import Routes
from .neuromlr.net import Variant
from .neuromlr.traffic import Traffic
from .neuromlr.trainer import Dataset, Trainer


def choose_device(wanted: str = "auto") -> torch.device:
    """The device asked for; for "auto", a GPU that works, or else the CPU."""
    if wanted == "auto":
        return torch.device(next((kind for kind in ("cuda", "mps") if not _problem(kind)), "cpu"))
    if wanted != "cpu" and (problem := _problem(wanted)):
        raise InputError(f"The device {wanted} cannot be used, as {problem}; choose auto or cpu.")
    return torch.device(wanted)


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    if device.type == "mps":
        return "Apple GPU"
    return "CPU, 1 core" if threads() == 1 else f"CPU, {threads()} cores"


def describe_device() -> dict[str, str | None]:
    """The default device, its name, and why a GPU that is present is not used."""
    device = choose_device()
    problem = unused_gpu_note() if device.type == "cpu" else None
    return {"device": device.type, "name": device_name(device), "problem": problem}


def unused_gpu_note() -> str | None:
    """A sentence that says why, if the machine has a GPU that cannot be used."""
    has_nvidia = shutil.which("nvidia-smi") or torch.cuda.is_available()
    if has_nvidia and (problem := _problem("cuda")):
        return f"The NVIDIA GPU is not used, as {problem}."
    if torch.backends.mps.is_available() and (problem := _problem("mps")):
        return f"The Apple GPU is not used, as {problem}."
    return None


def why_it_failed(error: RuntimeError) -> str:
    """One of torch's errors on a GPU, as a clause for a message."""
    if isinstance(error, torch.OutOfMemoryError):
        return "it has too little free memory"
    first_line = str(error).partition("\n")[0]
    return f"training failed on it ({first_line})"


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def try_training(device: torch.device) -> None:
    """Train for one step on a network of three roads. It raises whatever the device raises.

    A GPU that torch can see may still be too old for this build, or lack an operation.
    """
    junction_xy = np.array([[0.0, 0.0], [100.0, 0.0], [200.0, 0.0]])
    tail, head = np.array([0, 1, 1], np.int32), np.array([1, 0, 2], np.int32)
    shapes = Ragged.from_rows(list(junction_xy[np.column_stack([tail, head])]), float)
    network = Network(tail, head, np.array([1, 0, -1]), shapes, (0.0, 0.0), pd.DataFrame())
    table = pd.DataFrame({"departure": np.array(["NaT"], "datetime64[s]")})
    route = Routes(Ragged.from_rows([[0, 2]]), np.full(2, np.nan), table)
    dataset = Dataset(network, Traffic.none(), route, route)
    with torch.random.fork_rng([]):
        trainer = Trainer(dataset, TrainSettings(), Variant(), device, use_cuda_graph=False)
        with closing(trainer):
            trainer.step()
            trainer.validate()
            trainer.arrays()


def _problem(kind: str) -> str | None:
    """Why a kind of GPU cannot be used, or None if it can."""
    if kind == "cuda" and not torch.backends.cuda.is_built():
        return "this build of torch has no CUDA"
    if kind == "cuda" and not torch.cuda.is_available():
        return "torch finds no NVIDIA GPU with a driver new enough"
    if kind == "mps" and not torch.backends.mps.is_available():
        return "torch finds no Apple GPU"
    try:
        try_training(torch.device(kind))
    except RuntimeError as error:
        return why_it_failed(error)
    return None
