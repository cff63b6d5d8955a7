"""Where drivers go: each road's probability of use, the alternative routes, and their change."""

from typing import Any

from qgis.PyQt.QtCore import QSignalBlocker
from qgis.PyQt.QtWidgets import QCheckBox, QWidget

from ...bridge.messages import tr
from ...layers import ALTERNATIVES
from ..map import answer_layers, project_layers
from ..widgets import formats
from ..widgets.builders import Text, column
from ..widgets.table import FiguresTable
from ..workspace import Workspace
from .query import Query


class RoadUseBox(QWidget):
    def __init__(self, workspace: Workspace, query: Query) -> None:
        super().__init__()
        self._workspace, self._query = workspace, query
        self.switch = QCheckBox(tr("Show each road's &use"))
        self.switch.setToolTip(tr("The wider a road is drawn, the likelier a trip is to use it"))
        self.table = FiguresTable(
            [
                (tr(ALTERNATIVES.title), tr("Each is labelled on the map with its share")),
                (tr("Share"), tr("The share of trips that are most like this route")),
                (tr("km"), tr("Length")),
                (tr("min"), tr("Travel time")),
            ]
        )
        self.obstacle = Text()  #: Why the switch is disabled.
        column(self, self.switch, self.obstacle, self.table).setContentsMargins(0, 0, 0, 0)
        self.switch.toggled.connect(self._toggle)
        workspace.changed.connect(self._update_controls)
        query.answered.connect(self._draw)
        query.answered.connect(self._list_alternatives)

    def restore(self, is_wanted: bool) -> None:
        self._query.wants_road_use = is_wanted
        with QSignalBlocker(self.switch):
            self.switch.setChecked(is_wanted)

    @property
    def _alternatives(self) -> list[dict[str, Any]]:
        query = self._query
        return query.prediction["alternatives"] if query.prediction and query.wants_road_use else []

    def _update_controls(self) -> None:
        is_possible = self._workspace.has_route_choice
        self.switch.setEnabled(is_possible)
        self.obstacle.say("" if is_possible else tr("This needs the route-choice model."))

    def _toggle(self, is_wanted: bool) -> None:
        self._query.wants_road_use = is_wanted
        self._query.ask()

    def _list_alternatives(self) -> None:
        self.table.fill(
            [
                [
                    tr("Route {}").format(rank),
                    formats.percent(each["share"]),
                    formats.kilometres(each["length_m"]),
                    formats.minutes(each["travel_time_s"]),
                ]
                for rank, each in enumerate(self._alternatives, 1)
            ]
        )

    def _draw(self) -> None:
        query = self._query
        if query.wants_road_use:
            answer_layers.draw_road_use(query.prediction)
            answer_layers.draw_alternatives(query.prediction)
        else:
            project_layers.remove(project_layers.find("road use", "alternatives"))
        if query.has_scenario and query.prediction is not None:
            answer_layers.draw_change(query.prediction)
        elif query.keeps_scenario_layers:
            project_layers.empty("change")
        else:
            project_layers.remove(project_layers.find("change"))
