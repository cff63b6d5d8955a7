"""Reloads the project's layers of a GeoPackage after a write into it was stopped.

The file is sound, but QGIS reads it without locks, and draws nothing until it opens it afresh.
"""

from pathlib import Path

from qgis.core import QgsProject
from qgis.PyQt.QtCore import QObject, pyqtSignal, pyqtSlot


class _Reloader(QObject):
    """Made in the main thread, so that a signal from an algorithm's thread is handled there."""

    asked = pyqtSignal(str)

    def __init__(self) -> None:
        super().__init__()
        self.asked.connect(self._reload)

    @pyqtSlot(str)
    def _reload(self, file: str) -> None:
        for layer in QgsProject.instance().mapLayers().values():
            if Path(layer.source().partition("|")[0]) == Path(file):
                layer.reload()
                layer.triggerRepaint()


_reloader = _Reloader()


def reload_layers_of(file: Path) -> None:
    """Call this from any thread."""
    _reloader.asked.emit(str(file))
