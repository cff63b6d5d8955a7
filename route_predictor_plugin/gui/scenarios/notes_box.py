"""A run's notes, what was made of its tables, and the pairs that could not be routed."""

from qgis.PyQt.QtWidgets import QWidget

from ...bridge.messages import log, tr
from ...layers import Answer
from ..widgets import formats
from ..widgets.builders import Text, column
from ..widgets.findings import FindingsTable
from ..widgets.table import FiguresTable

_MOST_LISTED = 200


def shorten_unrouted(answer: Answer) -> Answer:
    """The answer, small enough to save. Unrouted pairs that are too many to list go to the log."""
    unrouted = answer["unrouted_pairs"]
    if len(unrouted) <= _MOST_LISTED:
        return answer
    by_reason: dict[str, list[str]] = {}
    for each in unrouted:
        by_reason.setdefault(each["reason"], []).append(str(each["row"]))
    for reason, numbers in by_reason.items():
        log(tr("Not routed, as {}: rows {}").format(reason, ", ".join(numbers)))
    more = tr("The first {} of {} unrouted pairs are below, and all are in the log.")
    notes = [*answer["notes"], more.format(_MOST_LISTED, len(unrouted))]
    return {**answer, "notes": notes, "unrouted_pairs": unrouted[:_MOST_LISTED]}


class NotesBox(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.notes = Text()
        self.findings = FindingsTable()
        headers = [tr("Why it was not routed"), tr("Row"), tr("Count")]
        self.unrouted = FiguresTable([(header, "") for header in headers], most_rows=5)
        column(self, self.notes, self.findings, self.unrouted).setContentsMargins(0, 0, 0, 0)

    def fill(self, answer: Answer | None, *first_notes: str) -> None:
        answer = answer or {}
        self.notes.say(*first_notes, *answer.get("notes", ()))
        self.findings.fill(answer.get("findings", ()))
        self.unrouted.fill(
            [
                [each["reason"], str(each["row"]), formats.count(each["count"])]
                for each in answer.get("unrouted_pairs", ())
            ]
        )
