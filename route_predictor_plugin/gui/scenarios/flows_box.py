"""Loads the table of origins and destinations onto the roads, and traces the flows on some."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QWidget

from ...bridge.messages import tr
from ...bridge.sources import open_layer
from ...bridge.tasks import engine_work
from ...layers import Answer
from ..map import project_layers
from ..map.study_styles import style_flows
from ..run_files import new_run_file, next_run
from ..widgets import formats
from ..widgets.builders import Text, button, column, scroll_to
from ..workspace import SHOWING, Workspace
from .demand_box import DemandBox
from .notes_box import NotesBox, shorten_unrouted
from .road_picker import RoadPicker
from .scenario_layers import ScenarioLayers


class FlowsBox(QWidget):
    changed = pyqtSignal()  #: The traced roads, or the result, have changed.

    def __init__(self, workspace: Workspace, scenarios: ScenarioLayers, demand: DemandBox) -> None:
        super().__init__()
        self._workspace, self._scenarios, self._demand = workspace, scenarios, demand
        self.result: Answer | None = None  #: What is shown of the last run.
        self.through = RoadPicker(workspace)
        self.run_button = button(tr("Load onto the roads"), self._run, "", "/mActionStart.svg")
        self.obstacle = Text()  #: Why the button is disabled.
        self.totals = Text()
        self.notes_box = NotesBox()
        about = tr(
            "Draws the table's traffic on every road, in the chosen scenario and without counts."
            " To trace the flows that use some roads, pick those first."
        )
        parts = (self.through, self.run_button, self.obstacle, self.totals, self.notes_box)
        column(self, Text(about), *parts).setContentsMargins(0, 0, 0, 0)
        self.through.changed.connect(self.changed)
        for signal in (workspace.changed, demand.pairs.changed):
            signal.connect(self._update_controls)

    def show_result(self, result: Answer | None) -> None:
        self.result = result
        self.totals.say(result["totals"] if result else "")
        self.notes_box.fill(result)

    def _update_controls(self) -> None:
        if not self._workspace.has_route_choice:
            obstacle = tr("This needs the route-choice model.")
        elif not self._demand.has_table:
            obstacle = tr("Choose a table under Trips, such as the layer Matched routes.")
        else:
            obstacle = ""
        self.obstacle.say(obstacle)
        self.run_button.setEnabled(not obstacle)

    def _run(self) -> None:
        study, demand = self._workspace.folder, self._demand
        output = new_run_file(self._workspace, "flows")
        arguments = {
            "study": study,
            "scenario": self._scenarios.changes(),
            "through": self.through.roads,
            "output": output,
            **demand.trips_arguments(),
        }
        inputs = ", ".join(filter(None, [*demand.describe(), self._scenarios.name]))
        load = engine_work("flows", arguments)
        demand.clear_refusal()
        self.show_result(None)
        self._workspace.run(
            tr("Loading flows"),
            lambda *callbacks: load(*callbacks) | {"largest": _largest(output)},
            lambda result: self._show(result, output, inputs),
            partial(demand.refuse, self.run_button.click),
            topic=SHOWING,
        )

    def _show(self, result: Mapping[str, Any], path: Path, inputs: str) -> None:
        run = next_run("flows")
        for field, largest in result["largest"].items():
            layer = open_layer(path, _titles()[field].format(run, inputs))
            style_flows(layer, field, largest)
            project_layers.add(layer, f"flows/{run}")
            project_layers.reveal_alone(layer)
        counts = (formats.count(result[key]) for key in ("total", "routed", "unrouted"))
        totals = tr("Of {} trips, {} were routed and {} were not.").format(*counts)
        notes = [tr("These figures are of run {} ({}).").format(run, inputs), *result["notes"]]
        self.show_result(shorten_unrouted({**result, "totals": totals, "notes": notes}))
        scroll_to(self.notes_box.notes)
        self.changed.emit()


def _titles() -> dict[str, str]:
    """The name of each field's layer, with places for the run's number and its inputs."""
    return {
        "flow": tr("Run {}, flows ({})"),
        "flow_through": tr("Run {}, flows through the traced roads ({})"),
    }


def _largest(path: Path) -> dict[str, float]:
    """The largest absolute value of each flow field. It reads the whole file: call it in a job."""
    layer, largest = open_layer(path, ""), {}
    for field in _titles():
        if (index := layer.fields().indexOf(field)) >= 0:
            ends = layer.minimumAndMaximumValue(index)
            largest[field] = max((abs(end) for end in ends if end), default=1.0)
    return largest
