"""The map tools that add changes to the chosen scenario."""

from collections.abc import Callable
from functools import partial
from typing import Any

from qgis.PyQt.QtWidgets import QGridLayout, QSizePolicy, QToolButton, QWidget

from ...bridge.messages import tr
from ...layers import Answer
from ..map import project_layers
from ..map.places import Line, Place
from ..map.tools import ClickTool
from ..widgets import dialogs
from ..widgets.builders import Text, column
from ..workspace import Workspace
from .change_list import ChangeList
from .changes import BAN_TURN, CLOSE, NEW_ROAD, ONE_WAY, SPEED, closure_of, make_change
from .line_tool import LineTool
from .road_picker import selected_shapes, snap_to_drawn
from .scenario_layers import ScenarioLayers
from .styles import COLOURS, show_directions

_COLUMNS = 4
_HINT_LINES = 2
_SPEED_LIMITS_KMH = (5, 130)


class ToolBox(QWidget):
    def __init__(
        self, workspace: Workspace, scenarios: ScenarioLayers, listing: ChangeList
    ) -> None:
        super().__init__()
        self._workspace, self._scenarios, self._listing = workspace, scenarios, listing
        self._canvas = workspace.iface.mapCanvas()
        self._speed_kmh = 30  #: The last that she gave.
        self._grid = QGridLayout(spacing=2)
        self._hints: dict[ClickTool, str] = {}
        self.hint = Text()
        self.hint.setMinimumHeight(_HINT_LINES * self.fontMetrics().lineSpacing() + 4)
        self.close_road = self._tool(
            tr("Close\na road"),
            tr("Click a road to close it between two junctions, and again to open it."),
            ClickTool,
        )
        self.close_line = self._line_tool(
            tr("Close\na stretch"),
            tr("Click along a street, or across several. Right-click to finish."),
            CLOSE,
        )
        self.close_area = self._line_tool(
            tr("Close\nan area"),
            tr("Click the corners of the area. Right-click to finish."),
            CLOSE,
            is_area=True,
        )
        tip = tr("Close the roads at the points, lines or polygons selected in the active layer")
        self.selected_button = self._button(tr("Close\nselected"), tip)
        self.one_way = self._line_tool(
            tr("One-way"),
            tr("Click along the street, the way that stays open. Right-click to finish."),
            ONE_WAY,
        )
        self.ban_turn = self._line_tool(
            tr("Ban a turn"),
            tr("Click the street before the junction, the junction, and the street after it."),
            BAN_TURN,
            most_vertices=3,
        )
        self.speed = self._line_tool(
            tr("Speed"),
            tr("Click along a street and right-click, or around an area and back to the start."),
            SPEED,
        )
        self.new_road = self._line_tool(
            tr("New road"),
            tr("Click its course, from one road to another. Right-click to finish."),
            NEW_ROAD,
        )
        self.tools = list(self._hints)
        column(self, self._grid, self.hint).setContentsMargins(0, 0, 0, 0)
        self.close_road.clicked.connect(self._click_road)
        self.close_road.dismissed.connect(self.close_road.toggle)
        self.selected_button.clicked.connect(self._close_selected)
        for tool in (self.one_way, self.ban_turn):
            tool.button().toggled.connect(self._show_directions)
        self._show_hint()

    def _button(self, text: str, tip: str) -> QToolButton:
        made = QToolButton(text=text, toolTip=tip)
        made.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._grid.addWidget(made, *divmod(self._grid.count(), _COLUMNS))
        return made

    def _tool(self, text: str, hint: str, make: Callable[..., ClickTool]) -> ClickTool:
        tool = make(self._canvas, self._button(text, hint))
        tool.button().clicked.connect(tool.toggle)
        tool.button().toggled.connect(self._show_hint)
        self._hints[tool] = hint
        return tool

    def _line_tool(self, text: str, hint: str, kind: str, **options: Any) -> ClickTool:
        tool = self._tool(text, hint, partial(LineTool, colour=COLOURS[kind], **options))
        tool.drawn.connect(partial(self._add_line, kind))
        return tool

    def _show_hint(self) -> None:
        hints = (hint for tool, hint in self._hints.items() if tool.button().isChecked())
        self.hint.say(next(hints, tr("Choose a change, then draw it on the map.")))

    def _show_directions(self) -> None:
        """A one-way street and a turn are drawn in the driving direction, so she must see it."""
        is_wanted = self.one_way.button().isChecked() or self.ban_turn.button().isChecked()
        for streets in project_layers.find("streets"):
            if not project_layers.is_changed(streets):
                show_directions(streets, is_wanted)
                project_layers.accept_changes(streets)

    def _add_line(self, kind: str, line: Line) -> None:
        value, summary = None, self._workspace.summary
        if kind == SPEED:
            question = tr("The new speed limit, in km/h")
            speed_kmh = dialogs.number(self, question, self._speed_kmh, _SPEED_LIMITS_KMH)
            if speed_kmh is None:
                return
            self._speed_kmh, value = speed_kmh, str(speed_kmh)
        elif kind == NEW_ROAD and summary is not None and summary["road_classes"]:
            question = tr(
                "The new road's class. It will attract drivers as others of that class do."
            )
            if not (value := dialogs.item(self, question, summary["road_classes"])):
                return
        if self._workspace.summary is not None:  # It may have closed while a dialog was open.
            self._scenarios.edit([make_change(kind, [line], value)])

    def _close_selected(self) -> None:
        if (selected := selected_shapes(self._workspace)) is not None:
            features = selected.feature_collection()["features"]
            self._scenarios.edit([{**each, "properties": {}} for each in features])

    def _click_road(self, place: Place) -> None:
        place = snap_to_drawn(place, "caught", self._canvas)

        def found(picked: Answer) -> None:
            self._listing.when_checked(partial(self._close_or_open, picked))

        self._workspace.ask("find_roads", {"shapes": [[place]]}, found)

    def _close_or_open(self, picked: Answer, caught: list[Answer]) -> None:
        """A closure that holds other roads too is replaced by one of just those."""
        clicked = set(picked["roads"])
        closures = {
            position: each
            for position, each in enumerate(caught)
            if each["change"] == CLOSE and clicked & set(each["roads"])
        }
        if not clicked <= {road for each in closures.values() for road in each["roads"]}:
            self._scenarios.edit([closure_of(picked["lines"])])
            return
        remainders = [
            [
                line
                for road, line in zip(each["roads"], each["lines"], strict=True)
                if road not in clicked
            ]
            for each in closures.values()
        ]
        self._scenarios.edit([closure_of(lines) for lines in remainders if lines], list(closures))
