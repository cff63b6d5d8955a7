"""The builds of torch that suit this computer, and what each costs to install."""

import os
import re
import shutil
import sys
import time
from dataclasses import dataclass

from ..messages import EngineError, tr
from .commands import run_command

#: PyPI's torch is for CUDA on Linux, for the CPU on Windows, and for Apple's GPU on macOS.
PYPI = "pypi"
BACKEND_VARIABLE = "ROUTE_PREDICTOR_TORCH"
#: uv picks the newest CUDA that the driver supports, whatever the card.
NEWEST_CUDA = "auto"
#: The last build for cards below compute capability 7.5, such as the GTX 10 series.
LEGACY_CUDA = "cu126"
_NEWEST_CUDA_CAPABILITY = 7.5
_LEGACY_CUDA_CAPABILITY = 5.0
_OLDEST_DRIVER = 525  #: For CUDA 12.
_DRIVER_WAIT_S = 10


@dataclass(frozen=True)
class Build:
    backend: str  #: `PYPI`, or a value of uv's `--torch-backend`.
    title: str
    note: str = ""  #: Why a GPU that is present will not be used.

    @property
    def is_large(self) -> bool:
        """Whether it carries a GPU's libraries."""
        return sys.platform == "linux" if self.backend == PYPI else self.backend != "cpu"

    @property
    def download_gb(self) -> float:
        return 3.4 if self.is_large else 0.5

    @property
    def disk_gb(self) -> float:
        return 6.8 if self.is_large else 1.7


def builds() -> list[Build]:
    """The builds to offer, the best first. Asking an NVIDIA driver can take a second or two."""
    if backend := os.environ.get(BACKEND_VARIABLE):
        return [Build(backend, backend)]
    if sys.platform == "darwin":
        return [Build(PYPI, tr("For Apple silicon"))]
    offered, note = [], ""
    if nvidia_smi := shutil.which("nvidia-smi"):
        if cuda := _cuda_backend(nvidia_smi):
            offered.append(Build(cuda, tr("For the NVIDIA GPU")))
        else:
            note = tr("The NVIDIA GPU cannot be used: it is too old, or its driver needs updating.")
    if sys.platform == "win32":
        return [*offered, Build(PYPI, tr("For the CPU"), note)]
    return [*offered, Build("cpu", tr("For the CPU"), note), Build(PYPI, tr("From PyPI"), note)]


def _cuda_backend(nvidia_smi: str) -> str | None:
    """The build that can use the best card, if there is one."""
    query = ["--query-gpu=compute_cap,driver_version", "--format=csv,noheader"]
    deadline = time.monotonic() + _DRIVER_WAIT_S
    try:
        outcome = run_command([nvidia_smi, *query], os.environ, lambda: time.monotonic() > deadline)
    except EngineError:  # The driver did not answer in time.
        return None
    # Each card is a line such as "6.1, 560.94". A driver too old for the query prints an error.
    lines = re.findall(r"^(\d+\.\d+), *(\d+)", outcome.printed, re.MULTILINE)
    usable = [float(capability) for capability, driver in lines if int(driver) >= _OLDEST_DRIVER]
    best = max(usable, default=0.0)
    if best >= _NEWEST_CUDA_CAPABILITY:
        return NEWEST_CUDA
    return LEGACY_CUDA if best >= _LEGACY_CUDA_CAPABILITY else None
