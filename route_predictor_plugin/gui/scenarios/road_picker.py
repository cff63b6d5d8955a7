"""The roads whose flows are traced: picked by clicking or from a selection, listed and drawn."""

from collections.abc import Iterable

from qgis.core import QgsProject
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QWidget

from ...bridge.messages import tr
from ...bridge.sources import LayerSource
from ...layers import Answer, LayerType
from ..map import project_layers
from ..map.places import Line, Place, features_near, first_selected
from ..map.tools import ClickTool
from ..widgets.builders import Text, button, column, icon_button, row
from ..workspace import Workspace
from .styles import style_traced

_ROLE = "traced"
_TRACED = LayerType(_ROLE, "Traced roads", "LineString", {"road": "integer"})


def snap_to_drawn(place: Place, role: str, canvas: QgsMapCanvas) -> Place:
    """Move a click onto a route, or a line of this role, if one is drawn there.

    A route lies beside its road, perhaps nearer to a side street.
    """
    ticked = QgsProject.instance().layerTreeRoot().checkedLayers()
    shown = [each for each in project_layers.find(role, "route") if each in ticked]
    nearby = features_near(place, shown, canvas)
    nearest = min(nearby, key=lambda each: each.distance, default=None)
    return nearest.place if nearest else place


def selected_shapes(workspace: Workspace) -> LayerSource | None:
    """None, with a message, if nothing is selected."""
    layer = workspace.iface.activeLayer()
    if first_selected(layer, 1):
        return LayerSource.of_layer(layer, selected_only=True)
    workspace.warn(
        tr("Nothing is selected in the active layer; select points, lines or polygons in it.")
    )
    return None


class RoadPicker(QWidget):
    changed = pyqtSignal()  #: The user has changed `roads`.

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.roads: list[int] = []
        tip = tr("Click a road to add it, and again to take it out")
        self.click_button = button(tr("Click roads"), lambda: self.tool.toggle(), tip)
        self.tool = ClickTool(workspace.iface.mapCanvas(), self.click_button)
        tip = tr(
            "Add the roads at the points, along or across the lines, or touching the polygons"
            " that are selected in the active layer"
        )
        self.selected_button = button(tr("Add selected"), self._add_selected, tip)
        self.clear_button = icon_button("/mActionDeleteSelected.svg", tr("Clear"), self.clear)
        self.clear_button.setEnabled(False)
        self.listing = Text()
        buttons = row(self.click_button, self.selected_button, self.clear_button)
        column(self, buttons, self.listing).setContentsMargins(0, 0, 0, 0)
        self.tool.clicked.connect(self._click)
        self.tool.dismissed.connect(self.tool.toggle)

    def clear(self) -> None:
        self._pick([])

    def show_roads(self, roads: Iterable[int]) -> None:
        """List and draw these roads of the open study, without emitting `changed`."""
        self.roads = sorted(roads)
        self.clear_button.setEnabled(bool(self.roads))
        self._workspace.engine.forget(_ROLE)
        if self.roads:
            asked = {"roads": self.roads}
            self._workspace.ask("describe_roads", asked, self._draw, topic=_ROLE)
            return
        self.listing.say()
        if self._workspace.summary is None:
            # The study may be about to open, and a print layout may refer to this layer.
            project_layers.empty(_ROLE)
        else:
            project_layers.remove(project_layers.find(_ROLE))

    def _draw(self, picked: Answer) -> None:
        roads = zip(picked["roads"], picked["lines"], strict=True)
        rows = [{"road": road, "line": line} for road, line in roads]
        project_layers.draw(_ROLE, _TRACED, rows, style_traced)
        self.listing.say(picked["description"])

    def _click(self, place: Place) -> None:
        self._find([[snap_to_drawn(place, _ROLE, self.tool.canvas())]], toggles=True)

    def _add_selected(self) -> None:
        if (selected := selected_shapes(self._workspace)) is not None:
            self._find(selected, toggles=False)

    def _find(self, shapes: list[Line] | LayerSource, *, toggles: bool) -> None:
        """With `toggles`, roads that are all in the set already are taken out of it."""

        def found(answer: Answer) -> None:
            if answer["missed"]:
                self._workspace.warn(answer["description"])
            picked, new = set(self.roads), set(answer["roads"])
            self._pick(picked - new if toggles and new <= picked else picked | new)

        self._workspace.ask("find_roads", {"shapes": shapes}, found)

    def _pick(self, roads: Iterable[int]) -> None:
        before = self.roads
        self.show_roads(roads)
        if self.roads != before:
            self.changed.emit()
