"""Finds the project's layers that read a file, and reloads them."""

import glob
from pathlib import Path

from qgis.core import QgsMapLayer, QgsProject
from qgis.PyQt.QtCore import QObject, pyqtSignal, pyqtSlot


def file_of(layer: QgsMapLayer) -> Path:
    """The file that a layer reads: its source, without any table name or filter."""
    return Path(layer.source().partition("|")[0])


def layers_reading(file: Path) -> list[QgsMapLayer]:
    """Every layer of the project that reads this file, the user's own included."""
    layers = QgsProject.instance().mapLayers().values()
    named_alike = (each for each in layers if file_of(each).name == file.name)
    return [each for each in named_alike if file_of(each).resolve() == file.resolve()]


def reload_layers_of(file: Path) -> None:
    """Call this, from any thread, after a write into a GeoPackage was stopped.

    The file is sound, but QGIS reads it without locks, and draws nothing until it opens it afresh.
    """
    _reloader.asked.emit(str(file))


class _Reloader(QObject):
    """Made in the main thread, so that a signal from an algorithm's thread is handled there."""

    asked = pyqtSignal(str)

    def __init__(self) -> None:
        super().__init__()
        self.asked.connect(self._reload)

    @pyqtSlot(str)
    def _reload(self, file: str) -> None:
        for layer in layers_reading(Path(file)):
            layer.reload()
            layer.triggerRepaint()


_reloader = _Reloader()


def delete_with_side_files(file: Path) -> bool:
    """False on failure, as on Windows while a program has the file open."""
    try:
        for each in sorted(file.parent.glob(f"{glob.escape(file.name)}*")):
            each.unlink(missing_ok=True)
    except OSError:
        return False
    return True
