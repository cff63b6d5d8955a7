"""What each feature of a scenario caught, or why it cannot be used."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ...core.answers import Line
from ...core.arrays import Ints
from ...roads.drawing import road_lines
from ...roads.network import Network
from ..picking import as_lines
from .reading import Change


@dataclass(frozen=True)
class CaughtChange:
    """One feature of a layer of changes, as it was understood."""

    row: int  #: From 1.
    change: str
    description: str  #: What it does to which roads. Empty if it has a problem.
    lines: list[Line] = field(default_factory=list)  #: Each in its driving direction.
    #: The road of each line. A closure's are the study's numbers, as from `find_roads`.
    roads: list[int] = field(default_factory=list)
    problem: str = ""  #: The cause and the remedy, if it cannot be used.
    summary: str = ""  #: What it does, in plain words and with no ids. Empty for a closure.


class ChangeError(Exception):
    """One feature cannot be used. The message is its `problem`."""


class Outcomes:
    """Collects each feature's `CaughtChange`."""

    def __init__(self) -> None:
        self._by_row: dict[int, CaughtChange] = {}

    @property
    def in_order(self) -> list[CaughtChange]:
        return [self._by_row[row] for row in sorted(self._by_row)]

    def record(
        self, change: Change, description: str, network: Network, roads: Ints, summary: str = ""
    ) -> None:
        lines = as_lines(road_lines(network, roads)) if len(roads) else []
        caught = CaughtChange(
            change.row, change.kind, description, lines, roads.tolist(), summary=summary
        )
        self._by_row[change.row] = caught

    def refuse(self, change: Change, problem: str) -> None:
        self._by_row[change.row] = CaughtChange(change.row, change.kind, "", problem=problem)

    @contextmanager
    def checking(self, change: Change) -> Iterator[None]:
        """Record a `ChangeError` as this feature's problem, and go on."""
        try:
            yield
        except ChangeError as error:
            self.refuse(change, str(error))
