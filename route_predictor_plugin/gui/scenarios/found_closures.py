"""Finds closures in the GPS, and shows the predicted diversion of one beside the driven one."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from qgis.PyQt.QtCore import QSignalBlocker, pyqtSignal
from qgis.PyQt.QtWidgets import QWidget

from ...bridge.messages import tr
from ...bridge.tasks import engine_work
from ...layers import Answer
from ..map.places import point_out
from ..widgets import formats
from ..widgets.builders import Text, button, column, row
from ..widgets.table import FiguresTable
from ..workspace import Workspace
from . import found_closures_layers as on_map

_STATE_KEY = _TOPIC = "foundClosures"
_LISTED_AT_ONCE = 6


class FoundClosuresBox(QWidget):
    scenario_made = pyqtSignal(str, list)  #: Its name, and its changes as GeoJSON features.

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._canvas = workspace, workspace.iface.mapCanvas()
        self._found: Answer | None = None
        self._diversion: Answer | None = None  #: With the number of its `closure`.
        self.find_button = button(
            tr("Find closures"), self._find, tr("Find the roads and hours that the trips avoided")
        )
        self.diversion_button = button(
            tr("Diversion"),
            self._compare,
            tr("Show the diversion that the model predicts beside the one that was driven"),
        )
        self.scenario_button = button(
            tr("To scenario"), self._make_scenario, tr("Close the same roads in a new scenario")
        )
        busiest = tr("On its busiest road, in those hours")
        self.table = FiguresTable(
            [
                (tr("Closure"), tr("Click one to zoom to it")),
                (tr("From"), tr("On the city's clock, with how long it lasted")),
                (tr("Seen"), f"{tr('Trips seen, of those expected')}. {busiest}"),
            ],
            most_rows=_LISTED_AT_ONCE,
        )
        self.table.setAccessibleName(tr("Closures found in the GPS"))
        self.notes = Text()
        buttons = row(self.find_button, self.diversion_button, self.scenario_button)
        column(self, buttons, self.table, self.notes).setContentsMargins(0, 0, 0, 0)
        self.table.currentCellChanged.connect(self._select)
        self.table.cellClicked.connect(self._zoom)
        workspace.replaced.connect(self._restore)
        workspace.changed.connect(self._update_controls)
        workspace.jobs.changed.connect(self._update_controls)
        self._update_controls()

    @property
    def _closure(self) -> Answer:
        """The selected one; empty if there is none."""
        index = self.table.currentRow()
        return self._found["closures"][index] if self._found and index >= 0 else {}

    def _update_controls(self) -> None:
        workspace = self._workspace
        has_times = workspace.summary is not None and workspace.summary["has_times"]
        can_run = has_times and workspace.has_route_choice and not workspace.jobs.is_running(_TOPIC)
        self.find_button.setEnabled(can_run)
        self.diversion_button.setEnabled(can_run and bool(self._closure))
        self.scenario_button.setEnabled(bool(self._closure))
        if self._diversion:
            key = tr("On the map, pale bands are predicted and dark ones were driven.")
            self.notes.say(key, *self._diversion["notes"])
        elif self._found:
            key = tr("Seen: the trips on a closure's busiest road, of those expected there.")
            self.notes.say(key if self._found["closures"] else "", *self._found["notes"])
        elif has_times and workspace.has_route_choice:
            about = tr(
                "Find the roads and hours that your trips avoided. Each such closure tests the"
                " model on your own city: it shows the predicted diversion beside the driven one."
            )
            self.notes.say(about)
        else:
            self.notes.say(tr("This needs trips with dates, and the route-choice model."))

    def _run(
        self, title: str, verb: str, arguments: Mapping[str, Any], then: Callable[[Any], None]
    ) -> None:
        work = engine_work(verb, {"study": self._workspace.folder, **arguments})
        self._workspace.run(title, work, then, topic=_TOPIC)

    def _find(self) -> None:
        def take(found: Answer) -> None:
            on_map.remove_diversion()
            self._show(found, None)
            on_map.reveal_closures()
            self._remember()

        self._run(tr("Finding closures"), "find_closures", {}, take)

    def _compare(self) -> None:
        closure = self._closure

        def take(diversion: Answer) -> None:
            on_map.remove_diversion()
            drawn = on_map.roads_to_draw(diversion)
            self._show(self._found, {**diversion, "closure": closure["closure"], "roads": drawn})
            point_out([each["line"] for each in [*closure["roads"], *drawn]], self._canvas)
            self._remember()

        asked = {"closed": [each["road"] for each in closure["roads"]], "period": closure["period"]}
        self._run(tr("Comparing the diversions"), "diversion", asked, take)

    def _make_scenario(self) -> None:
        closure = self._closure
        name = tr("Closure {} of {}").format(closure["closure"], closure["start"][:10])
        self.scenario_made.emit(name, closure["changes"])

    def _select(self) -> None:
        if self._diversion and self._diversion["closure"] != self._closure.get("closure"):
            self._diversion = None
            on_map.remove_diversion()
            on_map.draw(self._found, None)
            self._remember()
        on_map.highlight(None if self._diversion else self._closure.get("closure"))
        self._update_controls()
        self._zoom()

    def _zoom(self) -> None:
        if self._closure:
            point_out([each["line"] for each in self._closure["roads"]], self._canvas)

    def _show(self, found: Answer | None, diversion: Answer | None) -> None:
        self._found, self._diversion = found, diversion
        closures = found["closures"] if found else []
        with QSignalBlocker(self.table):
            self.table.fill([_cells(each) for each in closures])
            self.table.setCurrentCell(diversion["closure"] - 1 if diversion else -1, 0)
        on_map.draw(found, diversion)
        self._update_controls()

    def _remember(self) -> None:
        state = {"found": self._found, "diversion": self._diversion}
        self._workspace.remember(_STATE_KEY, state | {"version": self._workspace.version})

    def _restore(self) -> None:
        """What was found holds only for the routes that it was found in."""
        self._workspace.jobs.abandon(_TOPIC)
        state = self._workspace.remembered(_STATE_KEY) or {}
        if state.get("version") == self._workspace.version:
            self._show(state["found"], state["diversion"])
        else:
            self._show(None, None)


def _cells(closure: Answer) -> list[str]:
    start, end = (datetime.fromisoformat(closure[key]) for key in ("start", "end"))
    hours = (end - start).total_seconds() / 3600
    if hours < 48:
        lasted = tr("for {} h").format(formats.number(hours, 1 if hours < 10 else 0))
    else:
        lasted = tr("for {} days").format(formats.number(hours / 24))
    length = f"{formats.kilometres(closure['length_m'])}\N{NO-BREAK SPACE}km"
    return [
        f"{closure['closure']}. {closure['streets']}, {length}",
        f"{start:%Y-%m-%d}\n{start:%H:%M}, {lasted}",
        f"{closure['seen']}\n" + tr("of {}").format(formats.number(closure["expected"])),
    ]
