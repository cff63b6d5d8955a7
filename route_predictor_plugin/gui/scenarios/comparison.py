"""Runs the options on all trips, keeps the answer, and knows which are out of date."""

import json
import zlib
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import QgsVectorLayer
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ...bridge.messages import tr
from ...layers import Answer
from ..run_files import RunFiles, new_run_file
from ..workspace import Workspace
from . import result_layers
from .demand_box import DemandBox
from .kept_engine import KeptEngine
from .notes_box import shorten_unrouted
from .scenario_layers import ScenarioLayers

_PREPARING, _COMPARING = "preparing a scenario", "comparing"


class Comparison(QObject):
    changed = pyqtSignal()  #: The answer, its staleness, or whether one can be asked for.
    answered = pyqtSignal()  #: Follows `changed`, when a run has ended.
    reported = pyqtSignal(str)  #: With the report's path.

    def __init__(self, workspace: Workspace, scenarios: ScenarioLayers, demand: DemandBox) -> None:
        super().__init__(workspace)
        self._workspace, self._scenarios, self._demand = workspace, scenarios, demand
        self._engine = KeptEngine()
        self._engine_stamp = ""  #: Of the study that the engine has loaded.
        self.answer: Answer | None = None
        self.scenario_ids: list[str] = []  #: The layer of each of the answer's options.
        self.left_out: list[str] = []  #: The layers that she does not want compared.
        self.stale_ids: set[str] = set()  #: Those of them whose inputs have changed since.
        self._runs = 0
        self._fingerprints: dict[str, str] = {}  #: Of each option's inputs, by its layer's id.
        self._files = RunFiles(workspace)
        for signal in (scenarios.listed, demand.changed, workspace.changed):
            signal.connect(self._check)
        workspace.changed.connect(self._release_engine)
        workspace.jobs.changed.connect(self.changed)

    @property
    def is_running(self) -> bool:
        return self._workspace.jobs.is_running(_COMPARING)

    def candidates(self) -> list[QgsVectorLayer]:
        return [each for each in self._scenarios.layers() if self._scenarios.changes(each)]

    def options(self) -> list[QgsVectorLayer]:
        return [each for each in self.candidates() if each.id() not in self.left_out]

    def not_compared(self) -> list[QgsVectorLayer]:
        """The ticked scenarios that the answer lacks."""
        return [each for each in self.options() if each.id() not in self.scenario_ids]

    def leave_out(self, layer_ids: list[str]) -> None:
        self.left_out = layer_ids
        self._check()

    def state(self) -> dict[str, Any]:
        return {
            "answer": self.answer,
            "scenario_ids": self.scenario_ids,
            "left_out": self.left_out,
            "runs": self._runs,
            "fingerprints": self._fingerprints,
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        self._workspace.jobs.abandon(_COMPARING)
        self.answer, self.scenario_ids = state.get("answer"), state.get("scenario_ids", [])
        self.left_out, self._runs = state.get("left_out", []), state.get("runs", 0)
        self._fingerprints = state.get("fingerprints", {})
        if self._workspace.summary is not None:
            result_layers.draw_counts(self.answer)
        self._check()

    def prepare(self) -> None:
        """Start the engine and load today's trips, while she is still drawing."""
        workspace = self._workspace
        if self._engine_stamp or not (workspace.is_ready and workspace.has_route_choice):
            return
        if not self._demand.has_table and self.options():
            asked = {"study": workspace.folder, **self._demand.trips_arguments()}
            self._engine_stamp = workspace.stamp
            work = self._engine.work("prepare_scenario", asked)
            # A run meets the same error, and shows it.
            workspace.run(tr("Loading today's trips"), work, _ignore, _ignore, topic=_PREPARING)

    def run(self, report: str | None = None) -> None:
        """`report` is a file to write as well. It is replaced if it exists."""
        workspace, demand = self._workspace, self._demand
        if not (self.options() and workspace.has_route_choice) or self.is_running:
            return
        first, *others = map(self._scenarios.changes, self.options())
        file = new_run_file(workspace, "scenario")
        asked: dict[str, Any] = {"changes": first, "compare": others, "output": file}
        asked |= {"study": workspace.folder} | demand.trips_arguments() | demand.counts_arguments()
        if report is not None:
            asked |= {"report": report, "overwrite": True}
        scenario_ids = [each.id() for each in self.options()]
        fingerprints, inputs = self._fingerprints_now(), demand.describe()

        def show(answer: Answer) -> None:
            self._runs += 1
            self.answer = shorten_unrouted(answer)
            self.scenario_ids, self._fingerprints = scenario_ids, fingerprints
            self._draw(answer, file, [tr("run {}").format(self._runs), *inputs])
            self._check()
            self.answered.emit()
            if report is not None:
                self.reported.emit(report)

        demand.clear_refusal()
        self._engine_stamp = workspace.stamp
        workspace.run(
            tr("Comparing the scenarios"),
            self._engine.work("scenario", asked),
            show,
            partial(demand.refuse, partial(self.run, report)),
            topic=_COMPARING,
        )

    def _draw(self, answer: Answer, file: Path, inputs: list[str]) -> None:
        result_layers.draw_options(answer, file, self.scenario_ids, ", ".join(inputs))
        result_layers.draw_counts(answer)
        self._files.replace_with(file)

    def _fingerprints_now(self) -> dict[str, str]:
        """Feature ids are left out: undoing an edit changes them, and nothing else."""
        shared, fingerprints = [self._workspace.stamp, self._demand.fingerprint()], {}
        for layer in self._scenarios.layers():
            if option := self._scenarios.changes(layer):
                changes = [[each["geometry"], each["properties"]] for each in option["features"]]
                inputs = json.dumps([shared, option["name"], changes], sort_keys=True)
                fingerprints[layer.id()] = f"{zlib.crc32(inputs.encode()):08x}"
        return fingerprints

    def _check(self) -> None:
        if self.answer is not None and self._workspace.summary is not None:
            now = self._fingerprints_now()
            unchanged = {key for key in now if now[key] == self._fingerprints.get(key)}
            self.stale_ids = set(self.scenario_ids) - unchanged
            result_layers.mark_stale(self.stale_ids)
        self.changed.emit()

    def _release_engine(self) -> None:
        """It would keep an old study's files open."""
        workspace = self._workspace
        if self._engine_stamp and (self._engine_stamp != workspace.stamp or not workspace.is_ready):
            if self.is_running:
                workspace.warn(tr("The study has changed, so the comparison was stopped."))
            self._engine_stamp = ""
            for topic in (_PREPARING, _COMPARING):
                workspace.jobs.abandon(topic)
            self._engine.stop()


def _ignore(outcome: object) -> None:
    """Do nothing with it."""
