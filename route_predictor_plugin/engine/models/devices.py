"""Chooses where torch runs, and proves that it can."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import torch

from ..core.errors import InputError
from ..core.kernels import threads

_WARM_CALLS = 3  #: What torch sets up on first use must be in place before a recording.


def choose_device(wanted: str = "auto") -> torch.device:
    """The device asked for; for "auto", a GPU that works, or else the CPU."""
    if wanted == "auto":
        return torch.device(next(kind for kind in ("cuda", "mps", "cpu") if not _problem(kind)))
    if problem := _problem(wanted):
        raise InputError(f"The device {wanted} cannot be used, as {problem}; choose auto or cpu.")
    return torch.device(wanted)


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return "Apple GPU" if device.type == "mps" else f"CPU, {threads()} core{'s' * (threads() > 1)}"


def describe_device() -> dict[str, str | None]:
    """The default device, its name, and why a GPU that is present is not used."""
    device = choose_device()
    is_unused = device.type == "cpu" and (shutil.which("nvidia-smi") or torch.cuda.is_available())
    problem = f"The NVIDIA GPU is not used, as {_problem('cuda')}." if is_unused else None
    return {"device": device.type, "name": device_name(device), "problem": problem}


def training_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies it natively."""
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if is_native else torch.float32


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def repeated(work: Callable[[], None], device: torch.device) -> Iterator[None]:
    """Do the work each time that the iterator is advanced.

    On CUDA it is recorded as a graph and replayed, as Python launches its kernels more slowly than
    the GPU runs them. So the work must keep its shapes, and all that changes, in tensors there.
    """
    while device.type != "cuda":
        work()
        yield
    side, graph = _side_stream(), torch.cuda.CUDAGraph()
    for _ in range(_WARM_CALLS):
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
    """Only one, as cuBLAS keeps tens of megabytes for each stream that it has run on."""
    return torch.cuda.Stream()


def _problem(kind: str) -> str | None:
    if kind == "cuda" and not torch.backends.cuda.is_built():
        return "this build of torch has no CUDA"
    if kind == "cuda" and not torch.cuda.is_available():
        return "torch finds no NVIDIA GPU with a driver new enough"
    if kind == "mps" and not torch.backends.mps.is_available():
        return "torch finds no Apple GPU"
    try:
        # A GPU that is visible may still be too old for this build.
        (torch.ones(2, 2, device=kind) @ torch.ones(2, 2, device=kind)).sum().item()
    except RuntimeError as error:
        return f"a trial sum failed on it ({str(error).splitlines()[0]})"
    return None
