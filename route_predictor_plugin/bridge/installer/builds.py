"""The builds of torch that suit this computer, and what each costs to install."""

import os
import sys
from dataclasses import dataclass

from ..messages import tr
from .needs import has_nvidia_driver

#: PyPI's torch is for CUDA on Linux, for the CPU on Windows, and for Apple's GPU on macOS.
PYPI = "pypi"
BACKEND_VARIABLE = "ROUTE_PREDICTOR_TORCH"


@dataclass(frozen=True)
class Build:
    backend: str  #: `PYPI`, or a value of uv's `--torch-backend`.
    title: str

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
    """The best first. uv's `auto` is kept for NVIDIA: elsewhere it can pick gigabytes in vain."""
    if backend := os.environ.get(BACKEND_VARIABLE):
        return [Build(backend, backend)]
    if sys.platform == "darwin":
        return [Build(PYPI, tr("For Apple silicon"))]
    gpu = [Build("auto", tr("For the NVIDIA GPU"))] if has_nvidia_driver() else []
    if sys.platform == "win32":
        return [*gpu, Build(PYPI, tr("For the CPU"))]
    return [
        *gpu,
        Build("cpu", tr("For the CPU")),
        Build(PYPI, tr("From PyPI, for GPU and CPU")),
    ]
