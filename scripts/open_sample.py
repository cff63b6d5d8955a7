"""Run by QGIS as it starts: opens the dock on the sample city."""

from qgis import utils
from qgis.PyQt.QtCore import QTimer

QTimer.singleShot(0, utils.plugins["route_predictor_plugin"].open_sample)
