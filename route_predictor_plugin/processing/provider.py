"""Lists the algorithms in the toolbox, the Model Designer and `qgis_process`."""

from qgis.core import QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from ..icon import plugin_icon
from ..verbs import VERBS
from .algorithm import Algorithm
from .special import AddGps, MakeStudy, Sample, Score, Train

_SPECIAL: dict[str, type[Algorithm]] = {
    "sample": Sample,
    "match": MakeStudy,
    "import_routes": MakeStudy,
    "import_roads": MakeStudy,
    "add": AddGps,
    "train": Train,
    "evaluate": Score,
}


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "routepredictor"

    def name(self) -> str:
        return "Route Predictor"

    def icon(self) -> QIcon:
        return plugin_icon()

    def loadAlgorithms(self) -> None:
        for name, verb in VERBS.items():
            self.addAlgorithm(_SPECIAL.get(name, Algorithm)(verb))
