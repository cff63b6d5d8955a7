"""Keep: adds predicted routes to a GeoPackage in the study's folder, shown as a layer."""

import threading
from collections.abc import Sequence
from pathlib import Path

from qgis.core import (
    QgsTransaction,
    QgsVectorDataProvider,
    QgsVectorLayer,
)

from ...bridge.file_layers import file_of
from ...bridge.messages import EngineError, tr
from ...bridge.sources import open_layer
from ...layers import ROUTES, Answer, Row
from ...settings import MODELS
from ..map import geopackage, project_layers
from ..map.answer_layers import rows_of
from ..map.study_styles import style_kept
from ..workspace import SAVING, Workspace

_TABLE = "kept_routes"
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
                geopackage.create_empty(path, _TABLE, project_layers.scratch_layer(ROUTES))
            _append(path, rows)
    except OSError as error:
        sentence = tr("The routes could not be added to {}: {}. Export them instead.")
        cause = geopackage.cause_of_failure(path, error)
        raise EngineError(sentence.format(path, cause), "InputError") from error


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


def _open(path: Path) -> QgsVectorLayer:
    """By the table's name, as the user may have added others to the file."""
    return open_layer(f"{path}|layername={_TABLE}", tr("Kept routes"))


def _show(path: Path, models: Sequence[str]) -> None:
    shown = (each for each in project_layers.find("kept") if file_of(each) == path)
    layer = next(shown, None)
    if layer is None:
        layer = _open(path)
        style_kept(layer, {model: title for model, title in MODELS.items() if model in models})
        project_layers.add(layer, "kept")
    layer.reload()
    layer.triggerRepaint()
    project_layers.reveal(layer)
