"""What a reader made of its input: one row of the table that is shown before any long work."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    source: Literal["Roads", "GPS", "Routes", "Pairs", "Zones", "Counts", "Matching", "Study"]
    item: str  #: A few words, such as "Direction" or "Skipped rows".
    value: str  #: Such as "oneway", "38% one-way" or "No field: every road is two-way".
    #: True for a doubtful guess, a correction, or rows that were skipped.
    needs_attention: bool = False
    setting: str | None = None  #: The setting that overrides this guess.

    def __str__(self) -> str:
        return f"{self.source}: {self.item}: {self.value}" if self.item else self.value


@dataclass(frozen=True)
class Inspection:
    """What was made of some inputs, with what needs attention first."""

    findings: list[Finding]


def by_attention(findings: Iterable[Finding]) -> list[Finding]:
    """Those that need attention first, and otherwise in the order given."""
    return sorted(findings, key=lambda each: not each.needs_attention)
