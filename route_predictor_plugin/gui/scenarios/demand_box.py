"""The trips to load: the study's own, or a table of pairs; and the counts to scale them to."""

import html
from collections.abc import Callable, Mapping
from typing import Any

from qgis.core import Qgis
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QWidget

from ...bridge.messages import EngineError, tr
from ...settings import CountSettings, PairsSettings
from ..counted_period import CountedPeriod
from ..map.source_picker import SourcePicker
from ..predict import departure
from ..widgets.builders import Text, column, form, scroll_to
from ..widgets.file_settings import FileSettings
from ..widgets.findings import QuestionBox
from ..workspace import Workspace

_ZONE_SETTINGS = ("zone_id", "zones_layer", "zones_encoding", "zone_radius_m")


class DemandBox(QWidget):
    changed = pyqtSignal()
    asking = pyqtSignal()  #: It shows a question of the engine's.

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.pairs = SourcePicker(
            tr("Origins and destinations"),
            Qgis.LayerFilter.VectorLayer,
            offered_role="study/matched",
        )
        self.pairs.combo.setAllowEmptyLayer(True, tr("The study's own trips"))
        self.zones = SourcePicker(tr("Zones"), Qgis.LayerFilter.HasGeometry)
        self.counts = SourcePicker(tr("Traffic counts"), Qgis.LayerFilter.VectorLayer)
        for optional in (self.zones, self.counts):
            optional.combo.setAllowEmptyLayer(True, tr("None"))
        self.period = CountedPeriod(workspace)
        self.departure = departure.DepartureEditor()
        self.pairs_reading = FileSettings(PairsSettings, tr("How to read the table"))
        self.counts_reading = FileSettings(CountSettings, tr("How to read the counts"))
        self.question = QuestionBox()
        self._retry: Callable[[], object] = lambda: None  #: Runs the job that asked again.
        self._failure = ""  #: The last job's error, which stays on the message bar.
        self._for_own_trips, self._for_table = QWidget(), QWidget()
        period = form((tr("Period"), self.period))
        column(self._for_own_trips, period).setContentsMargins(0, 0, 0, 0)
        column(
            self._for_table,
            form((tr("Zones"), self.zones), (tr("Departure"), self.departure)),
            self.pairs_reading,
        ).setContentsMargins(0, 0, 0, 0)
        column(
            self,
            self.question,
            Text(tr("Use the study's own trips, a table of pairs, or a matrix with its zones.")),
            form((tr("Trips"), self.pairs)),
            self._for_own_trips,
            self._for_table,
            Text(tr("Traffic counts scale these trips up to vehicles.")),
            form((tr("Counts"), self.counts)),
            self.counts_reading,
        ).setContentsMargins(0, 0, 0, 0)
        self._connect()
        self._update_controls()

    def _connect(self) -> None:
        self.pairs.changed.connect(self.pairs_reading.forget)
        self.zones.changed.connect(self._forget_zones)
        self.counts.changed.connect(self.counts_reading.forget)
        for picker in (self.pairs, self.zones, self.counts):
            picker.changed.connect(self.question.clear)
            picker.changed.connect(self._update_controls)
            picker.changed.connect(self.changed)
            picker.edited.connect(self.changed)
        for signal in (
            *(self.period.changed, self.departure.edited),
            *(self.pairs_reading.changed, self.counts_reading.changed),
        ):
            signal.connect(self.changed)
        self.departure.refused.connect(self._workspace.warn)
        self.question.answered.connect(self._take_answer)
        self._workspace.changed.connect(self._update_controls)

    @property
    def has_table(self) -> bool:
        return bool(self.pairs.name)

    def describe(self) -> list[str]:
        """A few words for each choice, for a layer's name."""
        if not self.has_table:
            return [self.period.text() or tr("all trips")]
        at = self.departure.at
        return [self.pairs.name, departure.describe(at)] if at else [self.pairs.name]

    def trips_arguments(self) -> dict[str, Any]:
        """For the engine."""
        if not self.has_table:
            return {"period": self.period.text() or None}
        sources = {"pairs": self.pairs.source(), "zones": self.zones.source()}
        return {**sources, "at": self.departure.at, **self.pairs_reading.values()}

    def counts_arguments(self) -> dict[str, Any]:
        if not self.counts.name:
            return {}
        return {"counts": self.counts.source(), **self.counts_reading.values()}

    def fingerprint(self) -> list[Any]:
        """All that the answer depends on. It stays the same when the project is moved."""
        pickers = [self.pairs, self.zones] if self.has_table else []
        return [
            self.describe(),
            [each.fingerprint() for each in (*pickers, self.counts)],
            self.pairs_reading.state(),
            self.counts_reading.state(),
        ]

    def state(self) -> dict[str, Any]:
        return {
            "pairs": self.pairs.state(),
            "zones": self.zones.state(),
            "counts": self.counts.state(),
            "period": self.period.text(),
            "at": self.departure.at,
            "pairs_settings": self.pairs_reading.state(),
            "counts_settings": self.counts_reading.state(),
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        self.pairs.restore(state.get("pairs"))
        self.zones.restore(state.get("zones"))
        self.counts.restore(state.get("counts"))
        self.period.set_text(state.get("period", ""))
        self.departure.show_departure(state.get("at"))
        self.pairs_reading.restore(state.get("pairs_settings", {}))
        self.counts_reading.restore(state.get("counts_settings", {}))
        self.question.clear()

    def refuse(self, retry: Callable[[], object], error: EngineError) -> None:
        """Show a job's error. If it is a question, her answer calls `retry`."""
        if error.kind != "QuestionError":
            self._failure = error.message
            self._workspace.fail(error)
            return
        self._retry = retry
        self.question.ask(error)
        self.asking.emit()
        scroll_to(self.question)
        if not error.answers:  # It asks for a setting.
            self.pairs_reading.box.setCollapsed(False)
            self.counts_reading.box.setCollapsed(False)

    def clear_refusal(self) -> None:
        """Take away the last job's question or error, as another job starts."""
        self.question.clear()
        bar = self._workspace.iface.messageBar()
        for item in bar.items():
            if self._failure and html.unescape(item.text()) == self._failure:
                bar.popWidget(item)
        self._failure = ""

    def _take_answer(self, settings: Mapping[str, Any]) -> None:
        if "at" in settings:
            self.departure.show_departure(settings["at"] or None)
        self.pairs_reading.take_answer(settings)
        self.counts_reading.take_answer(settings)
        self._retry()

    def _forget_zones(self) -> None:
        settings = self.pairs_reading.form
        settings.restore({k: v for k, v in settings.edits().items() if k not in _ZONE_SETTINGS})

    def _update_controls(self) -> None:
        self._for_own_trips.setVisible(not self.has_table)
        self._for_table.setVisible(self.has_table)
        self.counts_reading.setVisible(bool(self.counts.name))
        if self._workspace.summary is not None:
            self.departure.set_has_times(self._workspace.summary["has_times"])
