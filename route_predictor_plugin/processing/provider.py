"""Lists the algorithms in the toolbox, the Model Designer and `qgis_process`."""

from qgis.core import QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from ..icon import plugin_icon
from .models import Export, Score, Train
from .predictions import Flows, PredictPairs, PredictRoute
from .studies import AddGps, ImportRoutes, Match, Sample

_ALGORITHMS = (
    *(Sample, Match, AddGps, ImportRoutes),
    *(Train, Score, Export),
    *(PredictRoute, PredictPairs, Flows),
)


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "routepredictor"

    def name(self) -> str:
        return "Route Predictor"

    def icon(self) -> QIcon:
        return plugin_icon()

    def loadAlgorithms(self) -> None:
        for algorithm in _ALGORITHMS:
            self.addAlgorithm(algorithm())
