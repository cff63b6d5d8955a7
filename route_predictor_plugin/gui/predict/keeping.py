"""Keep: adds predicted routes to a GeoPackage in the study's folder, shown as a layer."""

import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from qgis.core import QgsCoordinateTransformContext, QgsVectorFileWriter

from ...bridge.messages import EngineError, tr
from ...bridge.sources import open_layer
from ...layers import ROUTES, Row
from ...settings import MODELS
from ..map import project_layers
from ..map.answer_layers import rows_of
from ..map.study_layers import own_folder
from ..map.study_styles import style_kept
from ..workspace import SAVING, Workspace

_one_at_a_time = threading.Lock()


def keep(workspace: Workspace, prediction: Mapping[str, Any]) -> None:
    study = workspace.folder
    path = own_folder(study, "results") / "kept routes.gpkg"
    rows = rows_of(ROUTES, prediction)

    def kept(result: None) -> None:
        if workspace.folder == study and workspace.summary is not None:
            _show(path, workspace.summary["models"])
        workspace.tell(tr("The routes are kept in {}").format(path))

    workspace.run(tr("Keeping the routes"), lambda *_: _append(path, rows), kept, topic=SAVING)


def _append(path: Path, rows: Sequence[Row]) -> None:
    routes = project_layers.scratch_layer(ROUTES)
    routes.dataProvider().addFeatures(project_layers.features_of(ROUTES, rows, routes.fields()))
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName = "GPKG"
    options.layerName = "kept_routes"
    with _one_at_a_time:
        if path.exists():
            appending = QgsVectorFileWriter.ActionOnExistingFile.AppendToLayerAddFields
            options.actionOnExistingFile = appending
        context = QgsCoordinateTransformContext()
        error, cause, *_ = QgsVectorFileWriter.writeAsVectorFormatV3(
            routes, str(path), context, options
        )
    if error != QgsVectorFileWriter.WriterError.NoError:
        sentence = tr("The routes could not be added to {} ({}); export them instead.")
        raise EngineError(sentence.format(path, cause), "InputError")


def _show(path: Path, models: Sequence[str]) -> None:
    layer = next((x for x in project_layers.find("kept") if Path(x.source()) == path), None)
    if layer is None:
        layer = open_layer(path, tr("Kept routes"))
        style_kept(layer, {model: title for model, title in MODELS.items() if model in models})
        project_layers.add(layer, "kept")
    layer.reload()
    layer.triggerRepaint()
    project_layers.reveal(layer)
