"""The table of predicted routes, what it was scored against, and the evidence for a route."""

from collections.abc import Mapping
from typing import Any

from qgis.PyQt.QtCore import QSignalBlocker, pyqtSignal
from qgis.PyQt.QtWidgets import QCheckBox, QWidget

from ...bridge.messages import tr
from ..map import answer_layers, project_layers, symbols
from ..map.answer_styles import WELL_BACKED_TRIPS
from ..map.places import length_m
from ..widgets import formats
from ..widgets.builders import Text, column
from ..widgets.table import FiguresTable
from .query import Query

_DEFAULT_MODEL = "choice"


class Readout(QWidget):
    changed = pyqtSignal()  #: The user has changed its `state`.

    def __init__(self, query: Query) -> None:
        super().__init__()
        self._query = query
        self._model = _DEFAULT_MODEL  #: The model whose row is selected.
        self.problem = Text(is_bold=True)
        self.table = FiguresTable(
            [
                (tr("Model"), tr("Select a model for its details")),
                (tr("km"), tr("Length")),
                (tr("min"), tr("Travel time, and below it the range that holds 80% of trips")),
                (tr("Prob."), tr("The model's probability of this route")),
                (tr("Prec."), tr("Precision: the share of the predicted length that was driven")),
                (tr("Recall"), tr("The share of the driven length that was predicted")),
            ]
        )
        self.table.setAccessibleName(tr("Predicted routes"))
        self.reference = Text(is_bold=True)
        self.notes = Text()
        self.details = Text()
        self.evidence = QCheckBox(tr("Show this route's evide&nce"))
        self.evidence.setToolTip(tr("Colour each stretch by the training trips that drove it"))
        # One parent shows and hides them all: Qt lays the page out again for each widget shown.
        self._results = QWidget()
        parts = (self.table, self.reference, self.notes, self.details, self.evidence)
        column(self._results, *parts).setContentsMargins(0, 0, 0, 0)
        column(self, self.problem, self._results).setContentsMargins(0, 0, 0, 0)
        self.table.currentCellChanged.connect(self._select)
        self.evidence.toggled.connect(self._draw_evidence)
        self.evidence.toggled.connect(self.changed)
        query.answered.connect(self._draw_evidence)
        query.answered.connect(self._show)

    def state(self) -> dict[str, Any]:
        return {"model": self._model, "evidence": self.evidence.isChecked()}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._model = state.get("model", _DEFAULT_MODEL)
        with QSignalBlocker(self.evidence):
            self.evidence.setChecked(state.get("evidence", False))

    @property
    def _routes(self) -> list[dict[str, Any]]:
        return self._query.prediction["routes"] if self._query.prediction else []

    @property
    def _selected(self) -> dict[str, Any] | None:
        first = next(iter(self._routes), None)
        return next((each for each in self._routes if each["model"] == self._model), first)

    def _show(self) -> None:
        prediction, routes = self._query.prediction, self._routes
        models = [route["model"] for route in routes]
        self.problem.say(self._query.problem)
        if prediction is None:
            self._results.hide()
            return
        is_typical = prediction["reference"]["kind"] == "typical"
        rows = [_cells(route, is_typical=is_typical) for route in routes]
        with QSignalBlocker(self.table):
            self.table.fill(rows, [symbols.swatch(model) for model in models])
            self.table.selectRow(models.index(self._model) if self._model in models else 0)
        self.reference.say(prediction["reference"]["description"])
        self.notes.say(*prediction["notes"])
        self._show_details()
        self._results.show()

    def _select(self, row: int) -> None:
        if 0 <= row < len(self._routes):
            self._model = self._routes[row]["model"]
            self._show_details()
            self._draw_evidence()
            self.changed.emit()

    def _show_details(self) -> None:
        route = self._selected
        self.details.say(_details(route) if route else "")

    def _draw_evidence(self) -> None:
        route = self._selected
        if not self.evidence.isChecked():
            project_layers.remove(project_layers.find("evidence"))
        else:
            answer_layers.draw_evidence(route["evidence"] if route else [])


def _cells(route: Mapping[str, Any], *, is_typical: bool) -> list[str]:
    """A row of the table. A model's typical scores, as opposed to this route's, are in brackets."""
    scores = [formats.percent(route[name]) for name in ("precision", "recall")]
    return [
        route["title"],
        formats.kilometres(route["length_m"]),
        formats.minutes(route["travel_time_s"], route["travel_time_range_s"]),
        formats.percent(route["probability"]),
        *(f"({score})" if is_typical else score for score in scores),
    ]


def _details(route: Mapping[str, Any]) -> str:
    stretches = [(length_m(each["line"]), each["trips"]) for each in route["evidence"]]
    total_m = sum(length for length, _ in stretches)
    text = tr("{}'s probability: {}").format(route["title"], route["probability_means"])
    if not total_m:
        return text
    backed_m = sum(length for length, trips in stretches if trips >= WELL_BACKED_TRIPS)
    unseen_m = sum(length for length, trips in stretches if trips == 0)
    evidence = tr("Evidence: {1} of its length has {0} or more training trips, and {2} has none.")
    shares = formats.percent(backed_m / total_m), formats.percent(unseen_m / total_m)
    return f"{text}\n{evidence.format(WELL_BACKED_TRIPS, *shares)}"
