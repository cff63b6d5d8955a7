"""A scenario's own GeoPackage: making, editing and renaming it."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import count
from pathlib import Path

from qgis.core import Qgis, QgsFeature, QgsMapLayer, QgsVectorLayer

from ...bridge.file_layers import file_of
from ...bridge.messages import tr
from ...bridge.sources import open_layer
from ...layers import CHANGES
from ..map import geopackage
from .styles import style_scenario

_FOLDER = "scenarios"
_LONGEST_FILE_NAME = 40


def free_path(study: str, name: str) -> Path:
    """A file in the study's folder that is named after a scenario, and does not exist yet."""
    paths = (Path(study, _FOLDER, f"{each}.gpkg") for each in numbered(_stem(name)))
    return next(path for path in paths if not path.exists())


def is_misnamed(layer: QgsVectorLayer, study: str) -> bool:
    """Whether the layer reads one of the study's scenario files, which has another name."""
    file = file_of(layer)
    is_ours = file.suffix == ".gpkg" and file.parent.resolve() == Path(study, _FOLDER).resolve()
    # To Windows, names that differ only in case are the same.
    return is_ours and layer.isValid() and file.stem.lower() != _stem(layer.name()).lower()


def move_to_copy(layer: QgsVectorLayer, path: Path) -> None:
    """Copy the layer's file, and have it read the copy: Windows cannot rename an open file.

    Raises `OSError`, and then leaves the layer as it was.
    """
    try:
        # A plain copy would miss the edits that are still in the write-ahead log.
        with closing(sqlite3.connect(file_of(layer))) as old, closing(sqlite3.connect(path)) as new:
            old.backup(new)
    except sqlite3.Error as error:
        path.unlink(missing_ok=True)
        raise OSError(str(error)) from error
    _, separator, table_and_filter = layer.source().partition("|")
    layer.setDataSource(f"{path}{separator}{table_and_filter}", layer.name(), "ogr")


def _stem(name: str) -> str:
    return re.sub(r"[^\w ,()-]+", "_", name)[:_LONGEST_FILE_NAME].strip() or "_"


def numbered(name: str) -> Iterator[str]:
    """The name, then "name (2)", "name (3)" and so on."""
    yield name
    for number in count(2):
        yield f"{name} ({number})"


def create(path: Path, name: str) -> QgsVectorLayer:
    """An empty scenario. Raises `OSError`."""
    like = QgsVectorLayer(f"Multi{CHANGES.memory_address}", name, "memory")
    geopackage.create_empty(path, CHANGES.name, like)
    layer = open_layer(f"{path}|layername={CHANGES.name}", name)
    style_scenario(layer)
    return layer


def has_scenario_fields(layer: QgsMapLayer) -> bool:
    if not isinstance(layer, QgsVectorLayer) or not layer.isSpatial():
        return False
    return set(CHANGES.fields) <= set(layer.fields().names())


def takes_any_change(layer: QgsVectorLayer) -> bool:
    """Whether the dock's tools may edit it. They leave every other layer as it is."""
    return (
        has_scenario_fields(layer)
        and layer.wkbType() == Qgis.WkbType.MultiLineString
        and layer.fields().field("value").typeName().lower() in ("string", "text")
        and layer.supportsEditing()
        and not layer.subsetString()
    )


def edit(layer: QgsVectorLayer, add: Sequence[QgsFeature], remove: Sequence[int]) -> None:
    """Save the edit at once, or, while she is editing the layer, make it one step to undo.

    Raises `OSError`, and then leaves the layer as it was.
    """
    was_editing = layer.isEditable()
    if not was_editing and not layer.startEditing():
        raise OSError(tr("it cannot be edited"))
    layer.beginEditCommand(tr("Change the scenario"))
    layer.deleteFeatures(remove)
    layer.addFeatures(add)
    layer.endEditCommand()
    if not was_editing and not layer.commitChanges():
        errors = " ".join(each.strip() for each in layer.commitErrors())
        layer.rollBack()
        raise OSError(errors)
    layer.triggerRepaint()
