"""Loads a table of origins and destinations onto the roads."""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from qgis.core import Qgis
from qgis.PyQt.QtWidgets import QWidget

from ...bridge.messages import log, tr
from ...bridge.sources import open_layer
from ...bridge.tasks import engine_work
from ..map import project_layers, symbols
from ..map.source_picker import SourcePicker
from ..map.study_layers import own_folder
from ..map.study_styles import style_flows
from ..widgets import formats
from ..widgets.builders import Text, button, column, form
from ..widgets.table import FiguresTable
from ..workspace import SHOWING, Workspace
from .query import Query
from .road_picker import RoadPicker

_MOST_LISTED = 200


class FlowsBox(QWidget):
    def __init__(self, workspace: Workspace, query: Query) -> None:
        super().__init__()
        self._workspace, self._query = workspace, query
        self.pairs = SourcePicker(
            tr("Origins and destinations"), Qgis.LayerFilter.VectorLayer, own="study/matched"
        )
        self.zones = SourcePicker(tr("Zones"), Qgis.LayerFilter.HasGeometry)
        self.through = RoadPicker(workspace, "traced", tr("Traced roads"), symbols.BLUE)
        self.run_button = button(tr("Load onto the roads"), self._run, "", "/mActionStart.svg")
        self.totals = Text()
        headers = [tr("Why it was not routed"), tr("Row"), tr("Count")]
        self.unrouted = FiguresTable([(header, "") for header in headers], most_rows=5)
        about = tr(
            "Each row is a line, or has the coordinates or zones of its ends, and may have a count."
            " Closed roads stay closed."
        )
        column(
            self,
            Text(about),
            form((tr("Pairs"), self.pairs), (tr("Zones (optional)"), self.zones)),
            Text(tr("Trace the flows that use some roads (optional):")),
            self.through,
            self.run_button,
            self.totals,
            self.unrouted,
        ).setContentsMargins(0, 0, 0, 0)
        workspace.replaced.connect(self._clear)

    def _clear(self) -> None:
        self.totals.say()
        self.unrouted.fill([])

    def _run(self) -> None:
        name, study = self.pairs.name, self._workspace.folder
        if not name:
            self._workspace.warn(tr("No table is chosen; choose a layer or a file under Pairs."))
            return
        output = own_folder(study, "results") / f"flows {datetime.now():%Y-%m-%d %H%M%S-%f}.gpkg"
        arguments = {
            "study": study,
            "pairs": self.pairs.source(),
            "zones": self.zones.source(),
            "closed": self._query.closed,
            "through": self.through.roads,
            "output": output,
        }
        load = engine_work("flows", arguments)
        self._clear()
        self._workspace.run(
            tr("Loading flows"),
            lambda *hooks: load(*hooks) | {"largest": _largest(output)},
            lambda result: self._show(result, output, name),
            topic=SHOWING,
        )

    def _show(self, result: Mapping[str, Any], path: Path, name: str) -> None:
        for field, largest in result["largest"].items():
            layer = open_layer(path, _titles()[field].format(name))
            style_flows(layer, field, largest)
            project_layers.add(layer, "flows")
            project_layers.reveal_alone(layer)
        self._list_unrouted(result)

    def _list_unrouted(self, result: Mapping[str, Any]) -> None:
        totals = (formats.count(result[key]) for key in ("total", "routed", "unrouted"))
        unrouted = result["unrouted_pairs"]
        more = tr("The first {} of {} such pairs are below, and all are in the log.")
        self.totals.say(
            tr("Of {} trips, {} were routed and {} were not.").format(*totals),
            more.format(_MOST_LISTED, len(unrouted)) if len(unrouted) > _MOST_LISTED else "",
        )
        rows = [
            [each["reason"], str(each["row"]), formats.count(each["count"])]
            for each in unrouted[:_MOST_LISTED]
        ]
        self.unrouted.fill(rows)
        if len(unrouted) > _MOST_LISTED:
            by_reason: dict[str, list[str]] = {}
            for each in unrouted:
                by_reason.setdefault(each["reason"], []).append(str(each["row"]))
            for reason, numbers in by_reason.items():
                log(tr("Not routed, as {}: rows {}").format(reason, ", ".join(numbers)))


def _titles() -> dict[str, str]:
    return {
        "flow": tr("Flows: {}"),
        "change": tr("Change from the closure: {}"),
        "flow_through": tr("Flows through the traced roads: {}"),
    }


def _largest(path: Path) -> dict[str, float]:
    """Of each field of flows that the file has. This reads every road, so it belongs in the job."""
    layer, largest = open_layer(path, ""), {}
    for field in _titles():
        if (index := layer.fields().indexOf(field)) >= 0:
            ends = layer.minimumAndMaximumValue(index)
            largest[field] = max((abs(end) for end in ends if end), default=1.0)
    return largest
