"""Delivers layers wherever Processing can send them, and replaces nothing unasked."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsDataSourceUri,
    QgsFeature,
    QgsFeatureSink,
    QgsFields,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFileDestination,
    QgsProcessingUtils,
    QgsProperty,
    QgsProviderRegistry,
)

from ..bridge.file_layers import reload_layers_of
from ..bridge.messages import EngineError, cancelled, tr
from ..bridge.sources import open_layer
from ..layers import FIXES, Answer, Geometry
from ..paths import full_path
from ..verbs import File, Output, Verb
from .parameters import add
from .run import Run

_BATCH_ROWS = 2000
#: The engine writes these formats directly, which is atomic, and faster than a copy by QGIS.
_ENGINE_FORMATS = {".gpkg", ".shp", ".geojson", ".gpx", ".parquet", ".fgb", ".csv"}
_ENGINE_TABLE_FORMATS = {".gpkg", ".parquet", ".csv"}
_SINK_TYPES = {
    "Point": Qgis.ProcessingSourceType.VectorPoint,
    "LineString": Qgis.ProcessingSourceType.VectorLine,
    "Polygon": Qgis.ProcessingSourceType.VectorPolygon,
    "Any": Qgis.ProcessingSourceType.VectorAnyGeometry,
    None: Qgis.ProcessingSourceType.Vector,
}


def add_layer(
    algorithm: QgsProcessingAlgorithm,
    name: str,
    label: str,
    help: str,
    geometry: Geometry | None,
    *,
    optional: bool = False,
    by_default: bool = True,
) -> None:
    kind = _SINK_TYPES[geometry]
    sink = QgsProcessingParameterFeatureSink(name, label, kind, None, optional, by_default)
    add(algorithm, sink, help)


def add_file(algorithm: QgsProcessingAlgorithm, file: File) -> None:
    name, optional = file.name.upper(), not file.is_required
    parameter = QgsProcessingParameterFileDestination(
        name, tr(file.label), tr(file.formats), None, optional, file.is_required
    )
    add(algorithm, parameter, tr(file.help))


def wanted_files(run: Run, files: Iterable[File]) -> dict[str, str]:
    """The path of each file that was asked for, by its name. Checked before any work."""
    paths = {}
    for file in files:
        if given := run.value("FileOutput", file.name.upper()):
            paths[file.name] = str(full_path(given))
            if full_path(given).exists():
                refuse_to_replace(run, paths[file.name])
    return paths


def refuse_to_replace(run: Run, what: str) -> None:
    """Raise the error that `what` already exists, unless OVERWRITE is on."""
    if not run.overwrite:
        sentence = tr("{} exists; choose another name, or turn on 'Replace existing outputs'.")
        raise QgsProcessingException(sentence.format(what))


class Destination:
    """Where an output layer goes, checked before any work. `layer` is its name in a GeoPackage."""

    def __init__(self, run: Run, name: str, layer: str, *, is_table: bool = False) -> None:
        self._run, self._name, self._layer = run, name, layer
        self._engine_formats = _ENGINE_TABLE_FORMATS if is_table else _ENGINE_FORMATS
        given = run.parameters.get(name)
        self._definition = QgsProcessingOutputLayerDefinition(given or "")
        expressions = run.context.expressionContext()
        self._address: str = self._definition.sink.valueAsString(expressions)[0]
        self._path = full_path(self._address)
        self.is_wanted = bool(self._address)
        is_appending = self._definition.useRemapping()
        if not is_appending and self._exists():
            refuse_to_replace(run, self._title())

    def from_engine(self, write: Callable[..., Any]) -> tuple[dict[str, str], Any]:
        """Have `write(output=, overwrite=)` make the layer. Returns the results, and its answer."""
        if not self._is_file or self._path.suffix.lower() not in self._engine_formats:
            draft = self._run.engine.scratch / f"{self._name}.gpkg"
            answer = write(output=draft, overwrite=True)
            return self.from_file(draft), answer
        is_existing_package = self._is_package and self._path.exists()
        try:
            answer = write(output=self._path, overwrite=self._run.overwrite)
        except EngineError as error:
            if is_existing_package and error.kind in ("Cancelled", "Died"):
                self._run.engine.close()  # The write must be over before the layers reopen.
                reload_layers_of(self._path)
            raise
        address = (
            f"{self._path}|layername={self._layer}" if is_existing_package else str(self._path)
        )
        if (project := self._definition.destinationProject) is not None:
            label = self._run.algorithm.parameterDefinition(self._name).description()
            title = self._definition.destinationName or label
            hint = QgsProcessingUtils.LayerHint.Vector
            details = QgsProcessingContext.LayerDetails(title, project, self._name, hint)
            # A GPX file opens on its waypoints, and lines are among its tracks.
            is_gpx = self._path.suffix.lower() == ".gpx" and self._layer != FIXES.name
            shown = f"{address}|layername=tracks" if is_gpx else address
            self._run.context.addLayerToLoadOnCompletion(shown, details)
        return {self._name: address}, answer

    def from_file(self, path: str | Path) -> dict[str, str]:
        layer = open_layer(path, "")
        return self._fill(layer.fields(), layer.wkbType(), layer.crs(), layer.getFeatures())

    def from_answer(self, verb: Verb, output: Output, answer: Answer) -> dict[str, str]:
        """Write a layer whose rows are part of the verb's answer."""
        asked = {"of_verb": verb.name, "name": output.name, "answer": answer}
        return self.from_engine(partial(self._run.call, "export_rows", **asked))[0]

    @property
    def _is_file(self) -> bool:
        """Whether the address is a file's path, and not a provider's, such as "memory:"."""
        has_provider = len(self._address.partition(":")[0]) > 1 and ":" in self._address
        is_plain = (
            self._address not in ("", "TEMPORARY_OUTPUT") and not self._definition.useRemapping()
        )
        return is_plain and (not has_provider or Path(self._address).is_absolute())

    @property
    def _is_package(self) -> bool:
        return self._is_file and self._path.suffix.lower() == ".gpkg"

    def _table(self) -> tuple[str, str] | None:
        """The GeoPackage and the layer in it, if that is the destination."""
        if self._address.startswith("ogr:"):
            uri = QgsDataSourceUri(self._address.removeprefix("ogr:"))
            return uri.database(), uri.table()
        return (str(self._path), self._layer) if self._is_package else None

    def _exists(self) -> bool:
        if (table := self._table()) is None:
            return self._is_file and self._path.exists()
        found = QgsProviderRegistry.instance().providerMetadata("ogr").querySublayers(table[0])
        return table[1].lower() in (each.name().lower() for each in found)

    def _title(self) -> str:
        table = self._table()
        return str(self._path) if table is None else tr("The layer '{1}' in {0}").format(*table)

    def _fill(
        self,
        fields: QgsFields,
        kind: Qgis.WkbType,
        crs: QgsCoordinateReferenceSystem,
        features: Iterable[QgsFeature],
    ) -> dict[str, str]:
        if not self.is_wanted:
            return {}
        definition = self._definition
        if self._is_package and self._path.exists():
            # Given only the file, QGIS would replace all of it.
            uri = QgsDataSourceUri()
            uri.setDatabase(str(self._path))
            uri.setDataSource("", self._layer, "geom")
            definition.sink = QgsProperty.fromValue(f"ogr:{uri.uri()}")
        run, flags = self._run, QgsFeatureSink.SinkFlag.RegeneratePrimaryKey
        sink, address = run.algorithm.parameterAsSink(
            {self._name: definition}, self._name, run.context, fields, kind, crs, flags
        )
        remaining = iter(features)
        while batch := list(islice(remaining, _BATCH_ROWS)):
            if run.feedback.isCanceled():
                raise cancelled()
            if not sink.addFeatures(batch, QgsFeatureSink.Flag.FastInsert):
                sentence = tr("The output could not be written ({}); choose another destination.")
                raise QgsProcessingException(sentence.format(sink.lastError()))
        return {self._name: address}
