"""Makes the GeoPackages that the dock itself adds to, and says why a write failed."""

import os
import shutil
import tempfile
from pathlib import Path

from qgis.core import QgsCoordinateTransformContext, QgsVectorFileWriter, QgsVectorLayer

from ...bridge.messages import tr
from ...bridge.sources import open_layer

_LITTLE_SPACE_BYTES = 1 << 20


def create_empty(path: Path, table: str, like: QgsVectorLayer) -> None:
    """Write an empty table elsewhere and move it here, so that a failure leaves no broken file."""
    path.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, ignore_cleanup_errors=True) as folder:
        draft = Path(folder, path.name)
        options = QgsVectorFileWriter.SaveVectorOptions()
        options.driverName = "GPKG"
        options.layerName = table
        context = QgsCoordinateTransformContext()
        # Not `writeAsVectorFormatV3`: it reads the project, which in a job's thread can crash QGIS.
        writer = QgsVectorFileWriter.create(
            str(draft), like.fields(), like.wkbType(), like.crs(), context, options
        )
        message = writer.errorMessage()
        del writer  # Only this closes its file.
        # The writer commits as it closes, and says nothing if that fails.
        if not open_layer(draft, table).isValid():
            raise OSError(message or tr("the new file could not be written whole"))
        draft.replace(path)


def cause_of_failure(path: Path, error: OSError) -> str:
    """GDAL seldom passes on why a write failed, so look for the usual causes."""
    if error.strerror:
        return error.strerror
    if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        return tr("the file or its folder is read-only")
    if shutil.disk_usage(path.parent).free < _LITTLE_SPACE_BYTES:
        return tr("the disk is full")
    return str(error)
