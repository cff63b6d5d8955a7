"""Keep: adds predicted routes to a GeoPackage in the study's folder, shown as a layer."""

import os
import shutil
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path

from qgis.core import (
    QgsCoordinateTransformContext,
    QgsTransaction,
    QgsVectorDataProvider,
    QgsVectorFileWriter,
    QgsVectorLayer,
)

from ...bridge.messages import EngineError, tr
from ...bridge.sources import open_layer
from ...layers import ROUTES, Answer, Row
from ...settings import MODELS
from ..map import project_layers
from ..map.answer_layers import rows_of
from ..map.study_styles import style_kept
from ..workspace import SAVING, Workspace

_TABLE = "kept_routes"
_LITTLE_SPACE_BYTES = 1 << 20
_one_at_a_time = threading.Lock()


def keep(workspace: Workspace, prediction: Answer) -> None:
    study = workspace.folder
    path = Path(study, "results", "kept routes.gpkg")
    rows = rows_of(ROUTES, prediction)

    def kept(result: None) -> None:
        if workspace.folder == study and workspace.summary is not None:
            _show(path, workspace.summary["models"])
        workspace.tell(tr("The routes are kept in {}").format(path))

    workspace.run(tr("Keeping the routes"), lambda *_: add_routes(path, rows), kept, topic=SAVING)


def add_routes(path: Path, rows: Sequence[Row]) -> None:
    """Add all the rows to the file, or leave its rows as they were and say why."""
    try:
        with _one_at_a_time:
            if not path.exists() or not path.stat().st_size:
                _create(path)
            _append(path, rows)
    except OSError as error:
        sentence = tr("The routes could not be added to {}: {}. Export them instead.")
        raise EngineError(sentence.format(path, _cause(path, error)), "InputError") from error


def _create(path: Path) -> None:
    """Write an empty table elsewhere and move it here, so that a failure leaves no broken file."""
    path.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, ignore_cleanup_errors=True) as folder:
        draft = Path(folder, path.name)
        options = QgsVectorFileWriter.SaveVectorOptions()
        options.driverName = "GPKG"
        options.layerName = _TABLE
        empty = project_layers.scratch_layer(ROUTES)
        context = QgsCoordinateTransformContext()
        # Not `writeAsVectorFormatV3`: it reads the project, which in a job's thread can crash QGIS.
        writer = QgsVectorFileWriter.create(
            str(draft), empty.fields(), empty.wkbType(), empty.crs(), context, options
        )
        message = writer.errorMessage()
        del writer  # Only this closes its file.
        # The writer commits as it closes, and says nothing if that fails.
        if not _open(draft).isValid():
            raise OSError(message or tr("the new file could not be written whole"))
        draft.replace(path)


def _append(path: Path, rows: Sequence[Row]) -> None:
    """QGIS's provider writes through SQLite's write-ahead log, so the file opens after a crash."""
    layer = _open(path)
    if not layer.isValid():
        raise OSError(tr("it is locked, or has no readable table {}").format(_TABLE))
    provider = layer.dataProvider()
    declared = project_layers.scratch_layer(ROUTES).fields()
    missing = [field for field in declared if provider.fields().lookupField(field.name()) < 0]
    transaction = QgsTransaction.create([layer]) if provider.enterUpdateMode() else None
    if transaction is None or (missing and not provider.addAttributes(missing)):
        raise OSError(_first_error(provider))
    _check(*transaction.begin())
    # One at a time: given several, the provider goes on after SQLite has undone the transaction.
    for feature in project_layers.features_of(ROUTES, rows, provider.fields()):
        if not provider.addFeature(feature):
            transaction.rollback()
            raise OSError(_first_error(provider))
    _check(*transaction.commit())


def _check(is_done: bool, message: str) -> None:
    if not is_done:
        raise OSError(message)


def _first_error(provider: QgsVectorDataProvider) -> str:
    return next(iter(provider.errors()), tr("it could not be opened for writing"))


def _cause(path: Path, error: OSError) -> str:
    """GDAL seldom passes on why a write failed, so look for the usual causes."""
    if error.strerror:
        return error.strerror
    if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        return tr("the file or its folder is read-only")
    if shutil.disk_usage(path.parent).free < _LITTLE_SPACE_BYTES:
        return tr("the disk is full")
    return str(error)


def _open(path: Path) -> QgsVectorLayer:
    """By the table's name, as the user may have added others to the file."""
    return open_layer(f"{path}|layername={_TABLE}", tr("Kept routes"))


def _show(path: Path, models: Sequence[str]) -> None:
    shown = (each for each in project_layers.find("kept") if project_layers.file_of(each) == path)
    layer = next(shown, None)
    if layer is None:
        layer = _open(path)
        style_kept(layer, {model: title for model, title in MODELS.items() if model in models})
        project_layers.add(layer, "kept")
    layer.reload()
    layer.triggerRepaint()
    project_layers.reveal(layer)
