"""A set of roads, picked by clicking or from a selection, and drawn as a layer."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QWidget

from ...bridge.messages import tr
from ...bridge.sources import LayerSource
from ..map import answer_layers, project_layers
from ..map.places import Line, Place, features_near
from ..map.tools import ClickTool
from ..widgets.builders import button, icon_button, row
from ..workspace import Workspace
from .reference_box import layer_with_selection


class RoadPicker(QWidget):
    changed = pyqtSignal(list)

    def __init__(self, workspace: Workspace, role: str, title: str, colour: str) -> None:
        super().__init__()
        self._workspace, self._role = workspace, role
        self._draw = partial(answer_layers.draw_picked, role, title, colour)
        self._lines: dict[int, Line] = {}
        tip = tr("Click a road to add it, and again to take it out")
        self.click_button = button(tr("Click roads"), lambda: self.tool.toggle(), tip)
        self.tool = ClickTool(workspace.iface.mapCanvas(), self.click_button)
        tip = tr("Add the roads that are selected in the active layer")
        self.selected_button = button(tr("Add selected"), self._add_selected, tip)
        self.clear_button = icon_button("/mActionDeleteSelected.svg", tr("Clear"), self.clear)
        self.clear_button.setEnabled(False)
        self.setLayout(row(self.click_button, self.selected_button, self.clear_button))
        self.tool.clicked.connect(self._click)
        self.tool.dismissed.connect(self.tool.toggle)
        workspace.replaced.connect(self.clear)

    @property
    def roads(self) -> list[int]:
        return list(self._lines)

    def clear(self) -> None:
        self._set({})

    def _click(self, place: Place) -> None:
        """Routes are drawn beside their road, so a click on one can be nearer to a side street."""
        drawn = project_layers.find(self._role, "route")
        nearby = features_near(place, drawn, self.tool.canvas())
        nearest = min(nearby, key=lambda each: each.distance, default=None)
        self._find([[nearest.place if nearest else place]], toggles=True)

    def _add_selected(self) -> None:
        if (layer := layer_with_selection(self._workspace)) is not None:
            self._find(LayerSource.of_layer(layer, selected_only=True), toggles=False)

    def _find(self, shapes: list[Line] | LayerSource, *, toggles: bool) -> None:
        asked_of = self._workspace.version

        def found(answer: Mapping[str, Any]) -> None:
            lines = dict(zip(answer["roads"], answer["lines"], strict=True))
            if toggles and lines.keys() <= self._lines.keys():
                self._set({road: self._lines[road] for road in self._lines.keys() - lines.keys()})
            elif asked_of == self._workspace.version:
                self._set(self._lines | lines)

        if self._workspace.summary is not None:
            self._workspace.ask("find_roads", {"shapes": shapes}, found)

    def _set(self, lines: dict[int, Line]) -> None:
        is_new, self._lines = lines != self._lines, lines
        self._draw(lines)
        self.clear_button.setEnabled(bool(lines))
        if is_new:
            self.changed.emit(self.roads)
