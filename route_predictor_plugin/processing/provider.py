"""Lists the algorithms in the toolbox, the Model Designer and `qgis_process`."""

from qgis.core import QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from ..icon import plugin_icon


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "routepredictor"

    def name(self) -> str:
        return "Route Predictor"

    def icon(self) -> QIcon:
        return plugin_icon()

    def loadAlgorithms(self) -> None:
        pass
