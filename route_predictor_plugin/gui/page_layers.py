"""Shows the map answers of one page at a time, as they would cover each other."""

from collections.abc import Sequence

from qgis.core import QgsVectorLayer
from qgis.PyQt.QtCore import QObject, pyqtSlot

from .map import project_layers

#: The kinds of role of each page's layers. All other layers show with every page.
PREDICT_LAYERS = (
    *("route", "before", "alternatives", "evidence", "reference", "road use", "change"),
    "caught",
)
TRAFFIC_LAYERS = ("traffic", "observed", "catchment place", "catchment roads", "catchment area")
SCENARIOS_LAYERS = ("caught", "effect", "counts", "flows", "traced", "avoided", "diversion")
_OF_ANY_PAGE = {*PREDICT_LAYERS, *TRAFFIC_LAYERS, *SCENARIOS_LAYERS}


class PageLayers(QObject):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._hidden: set[str] = set()  #: The kinds of role that only the other pages have.
        project_layers.events.added.connect(self._hide_if_of_another_page)

    def show(self, kinds: Sequence[str]) -> None:
        self._hidden = _OF_ANY_PAGE.difference(kinds)
        for layer in project_layers.find(*self._hidden):
            project_layers.set_aside(layer)
        for layer in project_layers.find(*kinds):
            project_layers.bring_back(layer)

    def shut_down(self) -> None:
        project_layers.events.added.disconnect(self._hide_if_of_another_page)

    @pyqtSlot(QgsVectorLayer)
    def _hide_if_of_another_page(self, layer: QgsVectorLayer) -> None:
        if layer in project_layers.find(*self._hidden):
            project_layers.set_aside(layer)
