"""How a long job says where it is."""

from collections.abc import Callable
from typing import TypeAlias

#: Called with a stage's name and the fraction of that stage done. It may raise to stop the job.
Progress: TypeAlias = Callable[[str, float], None]


def silent(stage: str, fraction: float) -> None:
    """Report nothing."""
