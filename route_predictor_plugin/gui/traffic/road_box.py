"""Click a road: its observed trips, where they came from and went, and its hours."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

from qgis.core import QgsSingleSymbolRenderer, QgsVectorLayer
from qgis.PyQt.QtWidgets import QComboBox

from ...bridge.messages import tr
from ...layers import FEW_TRIPS, TRIP_ENDS, TRIP_TREE, Answer, LayerType
from ...settings import BOTH_WAYS
from ..counted_period import CountedPeriod
from ..map import symbols
from ..map.answer_layers import rows_of
from ..map.places import Place
from ..map.project_layers import draw_and_restyle
from ..widgets import dialogs, formats
from ..widgets.builders import column, narrow, row
from ..widgets.charts import Chart, Series
from ..workspace import Workspace
from . import styles
from .click_box import ClickBox

#: Roads and squares with a smaller share of the trips are not drawn. An export has them all.
_LEAST_SHARE = 0.005
_CHART_LINES = 4.0
_CHOSEN = LayerType("chosen", "Chosen road", "LineString", {"towards": "text", "trips": "integer"})


class RoadBox(ClickBox):
    verb = "road_trips"
    roles = ("observed/tree", "observed/ends", "observed/road")

    def __init__(self, workspace: Workspace, period: CountedPeriod) -> None:
        hint = tr("Click a road on the map, to see the observed trips that used it.")
        super().__init__(workspace, period, tr("Click a road"), hint)
        self._towards = BOTH_WAYS
        self.direction = narrow(QComboBox(accessibleName=tr("Direction")))
        self.trips_chart = Chart(tr("Observed trips, by hour of departure"), _CHART_LINES)
        self.speed_chart = Chart(tr("Observed km/h (faint: too few trips)"), _CHART_LINES)
        controls = row(self.click_button, self.direction, self.export_button)
        column(self, controls, self.readout, self.trips_chart, self.speed_chart).addStretch()
        self.direction.activated.connect(self._choose_direction)
        self._list_directions([])

    def options(self) -> dict[str, Any]:
        return {"towards": self._towards}

    def set_options(self, options: Mapping[str, Any]) -> None:
        self._towards = options.get("towards", BOTH_WAYS)

    def drawing_arguments(self) -> dict[str, Any]:
        return self.arguments() | {"least_share": _LEAST_SHARE}

    def click(self, place: Place | None) -> None:
        self._towards = BOTH_WAYS
        super().click(place)

    def show_answer(self, answer: Answer | None) -> None:
        self._list_directions(answer["directions"] if answer else [])
        self._plot(answer["hours"] if answer and answer["trips"] else [])
        if answer is not None:
            self.readout.say(*_sentences(answer))
            self._draw_layers(answer)

    def export(self) -> None:
        kinds = {".gpkg": tr("GeoPackage: tree, ends and hours"), ".csv": tr("Table of hours")}
        path = dialogs.file_to_write(self, tr("Export the road's trips"), "road", kinds)
        if not path or self.answer is None:
            return
        is_package = path.lower().endswith(".gpkg")
        names = ("ends", "hours") if is_package else ("hours",)
        parts = [
            ("export_rows", {"of_verb": self.verb, "name": name, "answer": self.answer})
            for name in names
        ]
        if is_package:
            parts.insert(0, (self.verb, {"study": self._workspace.folder, **self.arguments()}))
        self._workspace.save_all(parts, path)

    def _choose_direction(self) -> None:
        self._towards = self.direction.currentData()
        self.ask()

    def _list_directions(self, directions: list[Answer]) -> None:
        self.direction.clear()
        if len(directions) != 1:
            self.direction.addItem(tr("Both ways"), BOTH_WAYS)
        for each in directions:
            self.direction.addItem(tr("To the {}").format(tr(each["towards"])), each["towards"])
        self.direction.setCurrentIndex(max(self.direction.findData(self._towards), 0))
        self.direction.setEnabled(len(directions) > 1)

    def _plot(self, hours: list[Answer]) -> None:
        labels = [str(each["hour"]) for each in hours]
        for chart, field, count in (
            (self.trips_chart, "trips", "trips"),
            (self.speed_chart, "speed_kmh", "timed"),
        ):
            is_faint = [each[count] < FEW_TRIPS for each in hours]
            values = [each[field] for each in hours]
            chart.plot(labels, [Series("", styles.CHART_BARS, values, is_faint=is_faint)])

    def _draw_layers(self, answer: Answer) -> None:
        tree_role, ends_role, road_role = self.roles
        what = f"{answer['name']} ({answer['period']})"
        least = max(math.ceil(_LEAST_SHARE * answer["trips"]), 1)
        style = partial(styles.style_tree, least=least, trips=answer["trips"])
        title = tr("Observed trips: {}").format(what)
        draw_and_restyle(tree_role, TRIP_TREE, rows_of(TRIP_TREE, answer), style, title)
        ends = [each for each in rows_of(TRIP_ENDS, answer) if each["trips"] >= least]
        largest = max((each["trips"] for each in ends), default=least)
        style = partial(styles.style_ends, least=least, largest=largest)
        draw_and_restyle(ends_role, TRIP_ENDS, ends, style, tr("Observed ends: {}").format(what))
        chosen = [each for each in answer["directions"] if each["is_chosen"]]
        draw_and_restyle(road_role, _CHOSEN, chosen, _style_chosen, answer["name"])


def _style_chosen(layer: QgsVectorLayer) -> None:
    layer.setRenderer(QgsSingleSymbolRenderer(symbols.directed_line("#222222")))


def _sentences(answer: Answer) -> list[str]:
    trips = tr("Observed trips: {}").format(formats.count(answer["trips"]))
    chosen = [each for each in answer["directions"] if each["is_chosen"]]
    if len(chosen) > 1:
        ways = (f"{formats.count(each['trips'])} {tr(each['towards'])}" for each in chosen)
        trips += f" ({', '.join(ways)})"
    sentences = [answer["name"], trips]
    if (twice := sum(each["trips"] for each in chosen) - answer["trips"]) > 0:
        sentences.append(tr("Trips that went both ways count once: {}").format(twice))
    if answer["trips"] < FEW_TRIPS:
        return [*sentences, tr("That is too few to rely on.")]
    if answer["timed"] >= FEW_TRIPS:
        sentences.append(tr("Mean speed: {} km/h").format(formats.number(answer["speed_kmh"])))
    else:
        sentences.append(tr("Too few are timed here for a speed."))
    for end, label in (
        ("origin", tr("Top origin: {} ({})")),
        ("destination", tr("Top destination: {} ({})")),
    ):
        top = next(each for each in answer["ends"] if each["end"] == end)
        sentences.append(label.format(top["where"], formats.percent(top["share"])))
    return sentences
