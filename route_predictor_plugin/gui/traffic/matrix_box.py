"""Makes a matrix between zones, as a table in the project or as a file."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import Qgis
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QWidget

from ...bridge.messages import EngineError, tr
from ...bridge.sources import open_layer
from ...bridge.tasks import engine_work
from ...settings import ZoneSettings
from ..counted_period import CountedPeriod
from ..map import project_layers
from ..map.source_picker import SourcePicker
from ..run_files import new_run_file, next_run
from ..scenarios.scenario_layers import ScenarioLayers
from ..widgets import dialogs, formats
from ..widgets.builders import Text, button, column, form, row, scrolling
from ..widgets.file_settings import FileSettings
from ..widgets.findings import FindingsTable, QuestionBox
from ..workspace import SAVING, SHOWING, Workspace
from .conditions import ConditionsForm

_ROLE = "matrix"


class MatrixBox(QWidget):
    changed = pyqtSignal()  #: Its `state` has changed.

    def __init__(
        self, workspace: Workspace, period: CountedPeriod, scenarios: ScenarioLayers
    ) -> None:
        super().__init__()
        self._workspace, self._period = workspace, period
        self._result: dict[str, Any] | None = None  #: What is shown of the last run.
        self._retry: Callable[[], None] = lambda: None  #: Runs the job that asked a question again.
        self.zones = SourcePicker(tr("Zones"), Qgis.LayerFilter.HasGeometry)
        self.conditions = ConditionsForm(workspace, scenarios, self)
        self.settings = FileSettings(ZoneSettings, tr("How to read the zones"))
        tip = tr("Add a table to the project, with a row for each pair of zones")
        self.run_button = button(tr("Make the matrix"), self._add_table, tip, "/mActionStart.svg")
        tip = tr("Make the matrix, and write it as CSV, Open Matrix (OMX), Parquet or GeoPackage")
        self.save_button = button(tr("Save as…"), self._save, tip, "/mActionFileSaveAs.svg")
        self.question = QuestionBox()
        self.totals = Text()
        self.findings = FindingsTable()
        self.notes = Text()
        column(
            self,
            form((tr("Zones"), self.zones), *self.conditions.rows()),
            row(self.run_button, self.save_button),
            scrolling(self.question, self.settings, self.totals, self.findings, self.notes),
        )
        self.zones.changed.connect(self._forget_zones)
        self.question.answered.connect(self._take_answer)
        workspace.changed.connect(self._update_controls)
        for part in (self.zones, self.conditions, self.settings):
            part.changed.connect(self.changed)
        self._update_controls()

    def state(self) -> dict[str, Any]:
        return {
            "zones": self.zones.state(),
            "settings": self.settings.state(),
            "at": self.conditions.departure.at,
            "result": self._result,
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        self.zones.restore(state.get("zones"))
        self.settings.restore(state.get("settings", {}))
        self.conditions.departure.show_departure(state.get("at"))
        self._show_result(state.get("result"))

    def _update_controls(self) -> None:
        for control in (self.run_button, self.save_button):
            control.setEnabled(self._workspace.has_route_choice)
        if not self._workspace.has_route_choice:
            self.totals.say(tr("This needs the route-choice model."))
        elif self._result:
            self.totals.say(*self._result["totals"])
        else:
            about = tr(
                "Gives the modelled time and distance between polygons or points, and the trips"
                " observed between them in the period."
            )
            self.totals.say(about)

    def _forget_zones(self) -> None:
        self.question.clear()
        self.settings.forget()

    def _take_answer(self, settings: Mapping[str, Any]) -> None:
        self.settings.take_answer(settings)
        self._retry()

    def _add_table(self) -> None:
        if self._has_zones():
            self._run(new_run_file(self._workspace, _ROLE), SHOWING, _add_layer)

    def _save(self) -> None:
        kinds = {".csv": "CSV", ".omx": "Open Matrix", ".parquet": "Parquet", ".gpkg": "GeoPackage"}
        if self._has_zones() and (path := dialogs.file_to_write(self, tr("Matrix"), _ROLE, kinds)):
            self._run(Path(path), SAVING, self._tell_saved)

    def _tell_saved(self, path: Path, inputs: str) -> str:
        sentence = tr("The matrix is saved as {}").format(path)
        self._workspace.tell(sentence)
        return sentence

    def _has_zones(self) -> bool:
        if not self.zones.name:
            self._workspace.warn(tr("No zones are chosen; choose a layer or a file under Zones."))
        return bool(self.zones.name)

    def _run(self, output: Path, topic: str, finish: Callable[[Path, str], str]) -> None:
        """`finish` takes the file and a description of the inputs, and says where the matrix is."""
        arguments = {
            "study": self._workspace.folder,
            "zones": self.zones.source(),
            "period": self._period.text(),
            "output": output,
            **self.conditions.arguments(),
            **self.settings.values(),
        }
        inputs = tr("{}; modelled: {}").format(self.zones.name, self.conditions.description)

        # A file is still written if the study is replaced, but its figures are then not shown.
        show = self._workspace.unless_replaced(self._show_result)

        def start(*, overwrite: bool) -> None:
            work = engine_work("matrix", arguments | {"overwrite": overwrite})
            self._workspace.run(tr("Making the matrix"), work, done, failed, topic=topic)

        def done(answer: Mapping[str, Any]) -> None:
            where = finish(output, tr("{}; observed: {}").format(inputs, answer["period"]))
            show(_summarise(answer, where))
            self.changed.emit()

        def failed(error: EngineError) -> None:
            if error.kind == "QuestionError":
                self._retry = partial(self._run, output, topic, finish)
                self.question.ask(error)
                if not error.answers:  # It asks for a setting.
                    self.settings.box.setCollapsed(False)
            else:
                self._workspace.fail_to_write(error, str(output), partial(start, overwrite=True))

        self._show_result(None)
        start(overwrite=False)

    def _show_result(self, result: dict[str, Any] | None) -> None:
        self._result = result
        self.question.clear()
        self.findings.fill(result["findings"] if result else [])
        self.notes.say(*result["notes"] if result else ())
        self._update_controls()


def _add_layer(path: Path, inputs: str) -> str:
    run = next_run(_ROLE)
    project_layers.add(open_layer(path, tr("Matrix {} ({})").format(run, inputs)), f"{_ROLE}/{run}")
    return tr("The table 'Matrix {}' is in the Layers panel.").format(run)


def _summarise(answer: Mapping[str, Any], where: str) -> dict[str, Any]:
    counts = map(formats.number, (answer["zone_count"], answer["pairs_without_route"]))
    totals = [tr("Zones: {}. Pairs with no route: {}.").format(*counts), where]
    return {"totals": totals, "findings": answer["findings"], "notes": answer["notes"]}
