"""Loads a table of origins and destinations onto the roads."""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from qgis.core import Qgis
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QWidget

from ...bridge.messages import EngineError, log, tr
from ...bridge.sources import open_layer
from ...bridge.tasks import engine_work
from ...settings import PairsSettings
from ..map import project_layers, symbols
from ..map.source_picker import SourcePicker
from ..map.study_styles import style_flows
from ..study_layers import dock_folder
from ..widgets import formats
from ..widgets.builders import Text, button, column, form, group, scroll_to
from ..widgets.findings import FindingsTable, QuestionBox
from ..widgets.settings_form import SettingsForm
from ..widgets.table import FiguresTable
from ..workspace import SHOWING, Workspace
from . import departure
from .query import Query
from .road_picker import RoadPicker

_MOST_LISTED = 200
_ZONE_SETTINGS = ("zone_id", "zones_layer", "zones_encoding")


class FlowsBox(QWidget):
    changed = pyqtSignal()  #: One of its inputs, or its result, has changed.

    def __init__(self, workspace: Workspace, query: Query) -> None:
        super().__init__()
        self._workspace, self._query = workspace, query
        self.pairs = SourcePicker(
            tr("Origins and destinations"),
            Qgis.LayerFilter.VectorLayer,
            offered_role="study/matched",
        )
        self.zones = SourcePicker(tr("Zones"), Qgis.LayerFilter.HasGeometry)
        self.settings = SettingsForm([PairsSettings], self)
        #: Answers of "no such column". The form cannot hold them: there, blank means "find one".
        self._no_columns: dict[str, str] = {}
        self._uses_departure = True  #: False once she has chosen the table's own departures.
        self.result: dict[str, Any] | None = None  #: What is shown of the last run.
        self.settings_group = group(
            tr("How to read the table"),
            form(*self.settings.rows("count", "zone_id", "ends"), *self.settings.rows()),
            is_collapsed=True,
        )
        self.through = RoadPicker(workspace, "traced", tr("Traced roads"), symbols.BLUE)
        self.run_button = button(tr("Load onto the roads"), self._run, "", "/mActionStart.svg")
        self.obstacle = Text()  #: Why the button is disabled.
        self.question = QuestionBox()
        self.totals = Text()
        self.findings = FindingsTable()
        self.notes = Text()
        headers = [tr("Why it was not routed"), tr("Row"), tr("Count")]
        self.unrouted = FiguresTable([(header, "") for header in headers], most_rows=5)
        about = tr(
            "Each row is a line, or has the coordinates or zones of its ends, and may have a count."
            " The departure and the closed roads above apply."
        )
        column(
            self,
            Text(about),
            form((tr("Pairs"), self.pairs), (tr("Zones (optional)"), self.zones)),
            self.settings_group,
            Text(tr("Trace the flows that use some roads (optional):")),
            self.through,
            self.run_button,
            self.obstacle,
            self.question,
            self.totals,
            self.notes,
            self.findings,
            self.unrouted,
        ).setContentsMargins(0, 0, 0, 0)
        self.pairs.changed.connect(self._forget_table)
        self.zones.changed.connect(self._forget_zones)
        for part in (self.pairs, self.zones, self.through, self.settings):
            part.changed.connect(self.changed)
        self.question.answered.connect(self._take_answer)
        query.asked.connect(self.update_controls)

    def update_controls(self) -> None:
        if not self._workspace.has_route_choice:
            obstacle = tr("This needs the route-choice model.")
        elif self._query.driver:
            obstacle = tr("Flows are for the average driver; clear Driver above to load them.")
        else:
            obstacle = ""
        if obstacle != self.obstacle.said:
            self.obstacle.say(obstacle)
            self.run_button.setEnabled(not obstacle)

    def settings_state(self) -> dict[str, Any]:
        return self._no_columns | self.settings.edits()

    def restore_settings(self, state: Mapping[str, Any]) -> None:
        self._no_columns = _blanks(state)
        self.settings.restore(state)

    def show_result(self, result: dict[str, Any] | None) -> None:
        """Show the figures of a run, as `_summarise` gives them and the project saves them."""
        self.result = result
        self.question.clear()
        self.totals.say(result["totals"] if result else "")
        self.notes.say(*result["notes"] if result else ())
        self.findings.fill(result["findings"] if result else [])
        self.unrouted.fill(result["unrouted"] if result else [])

    def _forget_table(self) -> None:
        self._no_columns, self._uses_departure = {}, True
        self.question.clear()
        self.settings.forget(PairsSettings)

    def _forget_zones(self) -> None:
        self.question.clear()
        self.settings.apply(dict.fromkeys(_ZONE_SETTINGS))

    def _take_answer(self, settings: Mapping[str, Any]) -> None:
        if "at" in settings:
            self._uses_departure = False
        else:
            self._no_columns |= _blanks(settings)
            self.settings.apply(settings)
        self.run_button.click()

    def _refuse(self, error: EngineError) -> None:
        if error.kind != "QuestionError":
            self._workspace.fail(error)
            return
        self.question.ask(error)
        scroll_to(self.question)
        if not error.answers:  # It asks for a setting.
            self.settings_group.setCollapsed(False)

    @property
    def _departure(self) -> str | None:
        return self._query.at if self._uses_departure else None

    def _run(self) -> None:
        name, study = self.pairs.name, self._workspace.folder
        if not name:
            self._workspace.warn(tr("No table is chosen; choose a layer or a file under Pairs."))
            return
        output = dock_folder(study, "results") / f"flows {datetime.now():%Y-%m-%d %H%M%S-%f}.gpkg"
        arguments = {
            "study": study,
            "pairs": self.pairs.source(),
            "zones": self.zones.source(),
            "at": self._departure,
            "closed": self._query.closed,
            "through": self.through.roads,
            "output": output,
            **self._no_columns,
            **self.settings.values(PairsSettings),
        }
        inputs = self._describe_inputs()
        load = engine_work("flows", arguments)
        self.show_result(None)
        self._workspace.run(
            tr("Loading flows"),
            lambda *callbacks: load(*callbacks) | {"largest": _largest(output)},
            lambda result: self._show(result, output, inputs),
            self._refuse,
            topic=SHOWING,
        )

    def _describe_inputs(self) -> str:
        parts = [self.pairs.name]
        if self._departure is not None:
            parts.append(departure.describe(self._departure))
        if self._query.closed:
            parts.append(tr("roads closed: {}").format(len(self._query.closed)))
        return ", ".join(parts)

    def _show(self, result: Mapping[str, Any], path: Path, inputs: str) -> None:
        run = _next_run()
        for field, largest in result["largest"].items():
            layer = open_layer(path, _titles()[field].format(run, inputs))
            style_flows(layer, field, largest)
            project_layers.add(layer, f"flows/{run}")
            project_layers.reveal_alone(layer)
        self.show_result(
            _summarise(result, tr("These figures are of run {} ({}).").format(run, inputs))
        )
        scroll_to(self.notes)
        self.changed.emit()


def _summarise(result: Mapping[str, Any], title: str) -> dict[str, Any]:
    """The texts to show. Unrouted pairs that are too many to list go to the log."""
    counts = (formats.count(result[key]) for key in ("total", "routed", "unrouted"))
    notes, unrouted = [title, *result["notes"]], result["unrouted_pairs"]
    if len(unrouted) > _MOST_LISTED:
        more = tr("The first {} of {} unrouted pairs are below, and all are in the log.")
        notes.append(more.format(_MOST_LISTED, len(unrouted)))
        by_reason: dict[str, list[str]] = {}
        for each in unrouted:
            by_reason.setdefault(each["reason"], []).append(str(each["row"]))
        for reason, numbers in by_reason.items():
            log(tr("Not routed, as {}: rows {}").format(reason, ", ".join(numbers)))
    return {
        "totals": tr("Of {} trips, {} were routed and {} were not.").format(*counts),
        "notes": notes,
        "findings": result["findings"],
        "unrouted": [
            [each["reason"], str(each["row"]), formats.count(each["count"])]
            for each in unrouted[:_MOST_LISTED]
        ],
    }


def _blanks(settings: Mapping[str, Any]) -> dict[str, str]:
    return {name: value for name, value in settings.items() if value == ""}


def _titles() -> dict[str, str]:
    """The name of each field's layer, with places for the run's number and its inputs."""
    return {
        "flow": tr("Run {}, flows ({})"),
        "change": tr("Run {}, change from the closure ({})"),
        "flow_through": tr("Run {}, flows through the traced roads ({})"),
    }


def _next_run() -> int:
    """A flows layer's role is "flows/" and the number of its run."""
    roles = map(project_layers.role_of, project_layers.find("flows"))
    numbers = (role.removeprefix("flows/") for role in roles)
    return 1 + max((int(each) for each in numbers if each.isdigit()), default=0)


def _largest(path: Path) -> dict[str, float]:
    """The largest absolute value of each flow field. It reads the whole file: call it in a job."""
    layer, largest = open_layer(path, ""), {}
    for field in _titles():
        if (index := layer.fields().indexOf(field)) >= 0:
            ends = layer.minimumAndMaximumValue(index)
            largest[field] = max((abs(end) for end in ends if end), default=1.0)
    return largest
