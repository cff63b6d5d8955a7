"""A map of the period's observed trips or speeds, or of their change from another period."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import QgsVectorLayer
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QCheckBox, QComboBox, QWidget

from ...bridge.messages import EngineError, tr
from ...bridge.sources import open_layer
from ...layers import Answer
from ..counted_period import CountedPeriod
from ..map import project_layers
from ..map.places import point_out
from ..run_files import RunFiles, new_run_file
from ..widgets import dialogs, formats
from ..widgets.builders import Text, button, column, icon_button, narrow, row, scrolling
from ..widgets.table import FiguresTable
from ..workspace import Workspace
from . import styles

_ROLE = "traffic"
_FORMATS = {".gpkg": "GeoPackage", ".shp": "Shapefile", ".geojson": "GeoJSON", ".csv": "CSV"}


class MapBox(QWidget):
    """Once the map is drawn, it follows the controls for as long as its layer is in the project."""

    roles = (_ROLE,)
    changed = pyqtSignal()  #: Its `state` has changed.

    def __init__(self, workspace: Workspace, period: CountedPeriod) -> None:
        super().__init__()
        self._workspace, self._period = workspace, period
        self._drawn: dict[str, Any] = {}  #: The layer's `question`, `notes` and list of streets.
        self._files = RunFiles(workspace)
        self.figure = narrow(QComboBox(accessibleName=tr("What to draw")))
        self.figure.addItem(tr("Trips"), "trips")
        self.figure.addItem(tr("Share of trips"), "percent")
        self.figure.addItem(tr("Speed"), "speed")
        self.draw_button = button(tr("Draw the map"), self.draw, "", "/mActionStart.svg")
        self.export_button = icon_button("/mActionFileSaveAs.svg", tr("Export…"), self._export)
        self.compares = QCheckBox(tr("Draw the change from this period:"))
        self.compared = CountedPeriod(workspace)
        self.compared.setEnabled(False)
        self.readout = Text()
        tip = tr("Each street's busiest road, in one direction. Click one to zoom to it.")
        self.busiest = _ranking_table(tr("Busiest streets"), tip)
        tip = tr("Each street's slowest road of 100 m or more. Click one to zoom to it.")
        self.slowest = _ranking_table(tr("Slowest streets"), tip)
        self._rankings = {"busiest": self.busiest, "slowest": self.slowest}
        for key, table in self._rankings.items():
            table.cellClicked.connect(partial(self._zoom, key))
        controls = row(self.figure, self.draw_button, self.export_button)
        results = scrolling(self.readout, self.busiest, self.slowest)
        column(self, controls, self.compares, self.compared, results)
        self.compares.toggled.connect(self.compared.setEnabled)
        edits = self.figure.activated, self.compares.clicked, self.compared.changed, period.changed
        for signal in edits:
            signal.connect(self._follow)
            signal.connect(self.changed)

    def state(self) -> dict[str, Any]:
        return {
            "figure": self.figure.currentData(),
            "compares": self.compares.isChecked(),
            "compared": self.compared.text(),
            "drawn": self._drawn,
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        summary = self._workspace.summary
        has_times = bool(summary and summary["has_times"])
        self.figure.setCurrentIndex(max(self.figure.findData(state.get("figure")), 0))
        self.compares.setEnabled(has_times)
        self.compares.setChecked(has_times and state.get("compares", False))
        self.compared.set_text(state.get("compared", ""))
        self._drawn = state.get("drawn", {})
        self._follow()

    def draw(self) -> None:
        question = self._question()
        path = new_run_file(self._workspace, "observed traffic")
        self._say({"notes": [tr("Counting…")]})
        self._workspace.ask(
            "traffic",
            self._arguments() | {"output": path},
            lambda answer: self._show(answer, question, path),
            self._refuse,
            topic=_ROLE,
        )

    def _arguments(self) -> dict[str, Any]:
        compare = (self.compared.text() or "all times") if self.compares.isChecked() else None
        return {"period": self._period.text(), "compare": compare}

    def _question(self) -> dict[str, Any]:
        """All that the map depends on."""
        return self._arguments() | {
            "figure": self.figure.currentData(),
            "version": self._workspace.version,
        }

    def _follow(self) -> None:
        layers = project_layers.find(_ROLE) if self._workspace.summary else []
        if not layers:
            about = tr("The trips that were observed on each road. No model is used.")
            self._say({"notes": [about]})
        elif self._drawn.get("question") != self._question() or not layers[0].isValid():
            self.draw()
        else:
            self._workspace.engine.forget(_ROLE)
            self._say(self._drawn)

    def _say(self, shown: Mapping[str, Any]) -> None:
        self.readout.say(*shown["notes"])
        for key, table in self._rankings.items():
            table.fill([_cells(each) for each in shown.get(key, [])])

    def _zoom(self, key: str, index: int) -> None:
        point_out([self._drawn[key][index]["line"]], self._workspace.iface.mapCanvas())

    def _refuse(self, error: EngineError) -> None:
        is_drawn = bool(project_layers.find(_ROLE))
        self.readout.say(error.message, tr("The map was left as it was.") if is_drawn else "")

    def _show(self, answer: Answer, question: dict[str, Any], path: Path) -> None:
        old = project_layers.find(_ROLE)
        layer = open_layer(path, "")
        layer.setReadOnly(True)
        layer.setName(_style(layer, question["figure"], answer))
        project_layers.add(layer, _ROLE)
        if self.parentWidget().currentWidget() is not self:  # Another tab's layers are shown.
            project_layers.reveal(layer, is_visible=False)
        project_layers.remove(old)
        self._files.replace_with(path)
        notes = [*_colour_key(question["figure"], answer), *answer["notes"]]
        self._drawn = {"question": question, "notes": notes}
        if answer["compared"] is None:
            key = "slowest" if question["figure"] == "speed" else "busiest"
            self._drawn[key] = answer[key]
        self._say(self._drawn)
        self.changed.emit()

    def _export(self) -> None:
        if path := dialogs.file_to_write(self, tr("Export the roads' trips"), "traffic", _FORMATS):
            asked = {"study": self._workspace.folder, **self._arguments()}
            self._workspace.save("traffic", asked, path)


def _ranking_table(title: str, tip: str) -> FiguresTable:
    return FiguresTable([(title, tip), (tr("Trips"), ""), (tr("km/h"), "")])


def _cells(road: Answer) -> list[str]:
    return [road["name"], formats.count(road["trips"]), formats.number(road["speed_kmh"])]


def _colour_key(figure: str, answer: Answer) -> list[str]:
    if answer["compared"] is None:
        return []
    if figure == "speed":
        key = tr("Orange: slower in {}. Blue: slower in {}.")
    else:
        key = tr("Orange: busier in {}. Blue: busier in {}.")
    return [key.format(answer["period"]["description"], answer["compared"]["description"])]


def _style(layer: QgsVectorLayer, figure: str, answer: Answer) -> str:
    """Style the layer for a figure, and return its name."""
    period, largest = answer["period"]["description"], answer["largest"]
    if answer["compared"] is not None:
        both = period, answer["compared"]["description"]
        period = tr("{} less {}").format(*both)
        if figure == "speed":
            styles.style_speed_change(layer)
            return tr("Observed change in speed ({})").format(period)
        if figure == "trips" and not answer["is_uneven"]:
            styles.style_trips_change(layer, "per_hour", largest["change_per_hour"], *both)
            return tr("Observed change in trips an hour ({})").format(period)
        styles.style_trips_change(layer, "percent", largest["change_percent"], *both)
        return tr("Observed change in share of trips ({})").format(period)
    if figure == "speed":
        styles.style_speed(layer)
        return tr("Observed speed ({})").format(period)
    if figure == "percent":
        styles.style_percent(layer, largest["percent"])
        return tr("Observed share of trips ({})").format(period)
    styles.style_trips(layer, largest["trips"])
    return tr("Observed trips ({})").format(period)
