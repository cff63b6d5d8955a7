"""The table of predicted routes, what it was scored against, and the evidence for a route."""

from collections.abc import Mapping
from typing import Any

from qgis.PyQt.QtCore import QSignalBlocker, pyqtSignal
from qgis.PyQt.QtWidgets import QCheckBox, QLayout, QWidget

from ...bridge.messages import tr
from ...layers import Answer, Row
from ..map import answer_layers, project_layers, symbols
from ..map.answer_styles import WELL_BACKED_TRIPS
from ..map.places import length_m
from ..widgets import formats
from ..widgets.builders import Text, column
from ..widgets.table import FiguresTable
from .query import Query

_BEST_MARK = "★"


class Readout(QWidget):
    changed = pyqtSignal()  #: The user has changed its `state`.

    def __init__(self, query: Query, buttons: QLayout) -> None:
        """`buttons` go right under the table, where no text can push them off the screen."""
        super().__init__()
        self._query = query
        self._model = ""  #: The model whose row the user selected. Until then, the best one's is.
        self.problem = Text(is_bold=True)
        self.table = FiguresTable(
            [
                (
                    tr("Model"),
                    tr("Select one for its details. {} marks the best.").format(_BEST_MARK),
                ),
                (tr("km"), tr("Length, and below it what a scenario adds")),
                (
                    tr("min"),
                    tr("Travel time, over the range for 80% of trips or what a scenario adds"),
                ),
                (tr("Precision"), tr("The share of this route that a real trip also drives")),
                (tr("Recall"), tr("The share of a real trip that this route has")),
            ]
        )
        self.table.setAccessibleName(tr("Predicted routes"))
        self.before = Text(is_bold=True)
        self.reference = Text(is_bold=True)
        self.other_scores = Text()
        self.notes = Text()
        self.details = Text()
        self.evidence = QCheckBox(tr("Show this route's evide&nce"))
        self.evidence.setToolTip(tr("Colour each stretch by the training trips that drove it"))
        # One parent shows and hides them all: Qt lays the page out again for each widget shown.
        self._results = QWidget()
        texts = (self.before, self.reference, self.other_scores, self.notes, self.details)
        column(self._results, self.table, buttons, *texts, self.evidence).setContentsMargins(
            0, 0, 0, 0
        )
        column(self, self.problem, self._results).setContentsMargins(0, 0, 0, 0)
        self.table.currentCellChanged.connect(self._select)
        self.evidence.toggled.connect(self._draw_evidence)
        self.evidence.toggled.connect(self.changed)
        query.answered.connect(self._draw_evidence)
        query.answered.connect(self._draw_before)
        query.answered.connect(self._show)

    def state(self) -> dict[str, Any]:
        return {"model": self._model, "evidence": self.evidence.isChecked()}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._model = state.get("model", "")
        with QSignalBlocker(self.evidence):
            self.evidence.setChecked(state.get("evidence", False))

    @property
    def _routes(self) -> list[dict[str, Any]]:
        return self._query.prediction["routes"] if self._query.prediction else []

    @property
    def _selected(self) -> dict[str, Any] | None:
        if self._query.prediction is None:
            return None
        by_model = {each["model"]: each for each in self._routes}
        return by_model.get(self._model, by_model[self._query.prediction["best"]])

    def _show(self) -> None:
        prediction, routes = self._query.prediction, self._routes
        models = [route["model"] for route in routes]
        self.problem.say(self._query.problem)
        if prediction is None:
            self._results.hide()
            return
        rows = [_cells(route, prediction) for route in routes]
        selected = self._selected
        with QSignalBlocker(self.table):
            self.table.fill(rows, [symbols.swatch(model) for model in models])
            self.table.selectRow(next(row for row, each in enumerate(routes) if each is selected))
        self.reference.say(prediction["reference"]["description"])
        refusals = prediction["cannot_follow"].values()
        self.notes.say(*(note for note in prediction["notes"] if note not in refusals))
        self._show_details()
        self._results.show()

    def _select(self, row: int) -> None:
        if 0 <= row < len(self._routes):
            self._model = self._routes[row]["model"]
            self._show_details()
            self._draw_evidence()
            self._draw_before()
            self.changed.emit()

    def _show_details(self) -> None:
        route, prediction = self._selected, self._query.prediction
        if route is not None and prediction is not None:
            self.before.say(_before(route), *prediction["cannot_follow"].values())
            self.other_scores.say(_other_scores(route, prediction))
            self.details.say(_probability(route), _evidence(route))

    def _draw_evidence(self) -> None:
        route = self._selected
        if not self.evidence.isChecked():
            project_layers.remove(project_layers.find("evidence"))
        else:
            answer_layers.draw_evidence(route["evidence"] if route else [])

    def _draw_before(self) -> None:
        if self._query.keeps_scenario_layers:
            answer_layers.draw_before(self._selected)
        else:
            project_layers.remove(project_layers.find("before"))


def _is_expected(prediction: Answer) -> bool:
    return prediction["reference"]["kind"] == "expected"


def _cells(route: Row, prediction: Answer) -> list[str]:
    """A row of the table. An expected score, as opposed to a measured one, has the sign ≈."""
    is_best = route["model"] == prediction["best"]
    sign = "≈ " if _is_expected(prediction) else ""
    length = formats.kilometres(route["length_m"])
    time = formats.minutes(route["travel_time_s"], route["travel_time_range_s"])
    if route["before"]:
        extra_km, extra_minutes = _extras(route)
        length += f"\n{formats.signed(extra_km)}"
        if extra_minutes is not None:
            time = f"{formats.minutes(route['travel_time_s'])}\n{formats.signed(extra_minutes)}"
    return [
        f"{route['title']} {_BEST_MARK}" if is_best else route["title"],
        length,
        time,
        *(sign + formats.percent(route[name]) for name in ("precision", "recall")),
    ]


def _extras(route: Row) -> tuple[float, float | None]:
    """The kilometres and minutes that the scenario adds to a route."""
    before = route["before"]
    extra_km = (route["length_m"] - before["length_m"]) / 1000
    if route["travel_time_s"] is None or before["travel_time_s"] is None:
        return extra_km, None
    return extra_km, (route["travel_time_s"] - before["travel_time_s"]) / 60


def _before(route: Row) -> str:
    before = route["before"]
    if before is None:
        return ""
    figures = [tr("{} km").format(formats.kilometres(before["length_m"]))]
    if before["travel_time_s"] is not None:
        figures.append(tr("{} min").format(formats.minutes(before["travel_time_s"])))
    return tr("{} before the scenario (dotted): {}.").format(route["title"], ", ".join(figures))


def _other_scores(route: Row, prediction: Answer) -> str:
    """The scores that the table does not show: measured beside expected, or the reverse."""
    if _is_expected(prediction):
        sentence = tr("Measured on those, {} scores {} and {}.")
        scores = prediction["reference"]["scores"].get(route["model"])
    else:
        sentence = tr("{} was expected to score {} and {}.")
        scores = route["expected_precision"], route["expected_recall"]
    return sentence.format(route["title"], *map(formats.percent, scores)) if scores else ""


def _probability(route: Row) -> str:
    if route["probability"] is None:
        return ""
    figure = formats.percent(route["probability"])
    return tr("{}'s probability: {}. {}").format(route["title"], figure, route["probability_means"])


def _evidence(route: Row) -> str:
    stretches = [(length_m(each["line"]), each["trips"]) for each in route["evidence"]]
    total_m = sum(length for length, _ in stretches)
    if not total_m:
        return ""
    backed_m = sum(length for length, trips in stretches if trips >= WELL_BACKED_TRIPS)
    unseen_m = sum(length for length, trips in stretches if trips == 0)
    evidence = tr("Evidence: {1} of its length has {0} or more training trips, and {2} has none.")
    shares = formats.percent(backed_m / total_m), formats.percent(unseen_m / total_m)
    return evidence.format(WELL_BACKED_TRIPS, *shares)
