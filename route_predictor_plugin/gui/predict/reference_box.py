"""Chooses what to score against: a test trip, or a line of the user's own."""

from qgis.core import Qgis
from qgis.PyQt.QtCore import QSignalBlocker
from qgis.PyQt.QtWidgets import QSizePolicy, QSpinBox, QWidget

from ...bridge.messages import tr
from ..map import project_layers
from ..map.places import Place, bring_into_view, features_near, first_selected, line_of
from ..map.tools import ClickTool
from ..study_layers import StudyLayers
from ..widgets.builders import button, column, icon_button, row
from ..workspace import Workspace
from .query import Query


class ReferenceBox(QWidget):
    def __init__(self, workspace: Workspace, query: Query, layers: StudyLayers) -> None:
        super().__init__()
        self._workspace, self._query, self._layers = workspace, query, layers
        self._canvas = workspace.iface.mapCanvas()
        self._in_view: str | None = None  #: The test trip that needs no zooming to.
        self._last_number = 0  #: Of the last test trip shown, from 1. The arrows step from it.
        self.number = QSpinBox(prefix=tr("test trip") + " ", keyboardTracking=False)
        self.number.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
        self.number.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.number.setToolTip(tr("Step through the test trips, which no model was trained on"))
        self.previous = icon_button("/mActionArrowLeft.svg", tr("Previous test trip"), self._back)
        self.next = icon_button("/mActionArrowRight.svg", tr("Next test trip"), self._forward)
        self.pick_button = button(tr("Click a trip"), self.pick, tr("Pick a test trip on the map"))
        self.tool = ClickTool(self._canvas, self.pick_button)
        tip = tr("Score against the line that is selected in the active layer, as it was drawn")
        self.line_button = button(tr("My line"), self._use_line, tip)
        stepper = row(self.previous, self.number, self.next)
        stepper.setStretchFactor(self.number, 1)
        buttons = row(self.pick_button, self.line_button)
        column(self, stepper, buttons).setContentsMargins(0, 0, 0, 0)
        self.number.valueChanged.connect(self._open_number)
        self.tool.clicked.connect(self._open_trip_at)
        self.tool.dismissed.connect(self.tool.toggle)
        query.asked.connect(self._show_number)
        query.answered.connect(self._zoom)

    @property
    def _trips(self) -> list[str]:
        return self._workspace.summary["test_trips"] if self._workspace.summary else []

    def pick(self) -> None:
        if self.tool.isActive():
            self.tool.toggle()
        else:
            self.pick_button.setChecked(False)
            self._layers.show("scores", self.tool.start)

    def restore(self) -> None:
        """Do not zoom to a restored test trip, as the project has saved its own view."""
        self._in_view = self._query.trip
        self._last_number = 0

    def _back(self) -> None:
        self._open_number(self._last_number - 1 if self._last_number > 1 else len(self._trips))

    def _forward(self) -> None:
        self._open_number(self._last_number + 1 if self._last_number < len(self._trips) else 1)

    def _open_number(self, number: int) -> None:
        if number:
            self._query.open_trip(self._trips[number - 1])
        else:
            self._query.clear()

    def _show_number(self) -> None:
        trips, trip = self._trips, self._query.trip
        number = trips.index(trip) + 1 if trip is not None and trip in trips else 0
        self._last_number = number or self._last_number
        with QSignalBlocker(self.number):
            self.number.setRange(0, len(trips))
            self.number.setSuffix(" " + tr("of {}").format(len(trips)))
            self.number.setValue(number)
        self.number.setSpecialValueText(tr("my line") if self._query.line else tr("any trip"))
        for control in (self.previous, self.number, self.next):
            control.setEnabled(bool(trips))
        summary = self._workspace.summary
        self.pick_button.setEnabled(summary is not None and "scores" in summary["layers"])

    def _zoom(self) -> None:
        query = self._query
        if query.prediction and not query.is_waiting and query.trip not in (None, self._in_view):
            lines = [route["line"] for route in query.prediction["routes"]]
            lines += query.prediction["reference"]["lines"]
            bring_into_view([place for line in lines for place in line], self._canvas)
        if not query.is_waiting:
            self._in_view = query.trip

    def _open_trip_at(self, place: Place) -> None:
        if not (layers := project_layers.find("study/scores")):
            self._layers.show("scores")
            return
        nearby = features_near(place, layers, self._canvas, radii=2)
        # Of overlapping trips, pick the one with the lowest F1, as that is drawn on top.
        nearest = min(nearby, key=lambda each: (each.distance, each.feature["f1"]), default=None)
        if nearest is None:
            self._workspace.warn(tr("No test trip passes there; click on one of their lines."))
        else:
            self._in_view = str(nearest.feature["trip"])
            self._query.open_trip(self._in_view)

    def _use_line(self) -> None:
        layer = self._workspace.iface.activeLayer()
        selected = first_selected(layer, 2)
        if not selected or layer.geometryType() != Qgis.GeometryType.Line:
            sentence = tr("No line is selected; make its layer the active one, and select it.")
            self._workspace.warn(sentence)
            return
        shape = selected[0].geometry()
        parts = (shape.mergeLines() if shape.isMultipart() else shape).asGeometryCollection()
        if len(selected) > 1 or len(parts) != 1 or not shape.length():
            self._workspace.warn(tr("The selection is not one unbroken line; select one that is."))
        elif (line := line_of(parts[0], layer)) is None:
            self._workspace.warn(tr("The line's CRS is missing or wrong; set that of its layer."))
        else:
            self._query.use_line(line)
