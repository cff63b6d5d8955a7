"""Passes a QGIS layer to the engine as a file: the layer's own file, or a temporary copy."""

import codecs
import json
import re
import threading
from collections.abc import Callable, Collection, Generator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransformContext,
    QgsExpressionContext,
    QgsFeature,
    QgsFeatureRequest,
    QgsFields,
    QgsJsonExporter,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeatureSourceDefinition,
    QgsProperty,
    QgsProviderRegistry,
    QgsRemappingProxyFeatureSink,
    QgsRemappingSinkDefinition,
    QgsVectorFileWriter,
    QgsVectorLayer,
    QgsVectorLayerFeatureSource,
)
from qgis.PyQt.QtCore import Qt

from .messages import EngineError, cancelled, tr

_BATCH_ROWS = 500  #: Small, as writing a batch holds the GIL, which the window needs too.
_WARNING_LEVELS = (Qgis.MessageLevel.Warning, Qgis.MessageLevel.Critical)
#: A layer whose URI has only these parts shows the file just as the engine would read it.
_PLAIN_PARTS = {"path", "layerName", "vsiPrefix", "databaseName"}
#: Formats whose text QGIS decodes as the layer's properties say. The others are always UTF-8.
_DECODED_FORMATS = ("ESRI Shapefile", "CSV")
_UNKNOWN = "unknown"
_DEGREE_DECIMALS = 8  #: About a millimetre.


class LayerSource:
    """A snapshot of a layer. Make it on the main thread, and pass it as a job's argument.

    The engine never sees a layer's URI, which can hold a password.
    """

    def __init__(self, layer: Any, features: Any, ids: list[int] | None = None) -> None:
        """`layer` gives the name, fields and CRS. `features` must be safe in another thread."""
        self.name: str = layer.sourceName()
        self.path: str | None = None  #: Set if the engine can read the layer's file directly.
        self._layer_name: str | None = None
        self._encoding: str | None = None
        self._fields = QgsFields(layer.fields())
        self._crs = layer.sourceCrs()
        self._geometry_type = layer.wkbType()
        self._features = features
        self._ids = ids

    @classmethod
    def of_layer(cls, layer: QgsVectorLayer, *, selected_only: bool = False) -> "LayerSource":
        ids = sorted(layer.selectedFeatureIds()) if selected_only else None
        features = QgsVectorLayerFeatureSource(layer)
        if layer.providerType() == "memory":
            # Its first request reads the project, which is safe only on this thread, so make one.
            features.getFeatures().close()
        source = cls(layer, features, ids)
        if not selected_only and _is_as_saved(layer):
            parts = QgsProviderRegistry.instance().decodeUri("ogr", layer.source())
            used = {key for key, part in parts.items() if part}
            encoding = _encoding(layer)
            if used <= _PLAIN_PARTS and Path(parts["path"]).is_file() and encoding != _UNKNOWN:
                source._encoding = encoding
                source.path, source._layer_name = parts["path"], parts.get("layerName") or None
        return source

    @classmethod
    def of_parameter(
        cls,
        algorithm: QgsProcessingAlgorithm,
        parameters: Mapping[str, Any],
        name: str,
        context: QgsProcessingContext,
    ) -> "LayerSource | None":
        """A Processing feature source. Call this in `prepareAlgorithm`."""
        if not isinstance(parameters.get(name), QgsProcessingFeatureSourceDefinition):
            layer = algorithm.parameterAsVectorLayer(parameters, name, context)
            return None if layer is None else cls.of_layer(layer)
        features = algorithm.parameterAsSource(parameters, name, context)
        if features is None:
            return None
        features.setInvalidGeometryCheck(Qgis.InvalidGeometryCheck.NoCheck)
        return cls(features, features)

    def settings(self, argument: str) -> dict[str, str]:
        """The settings that give the engine the name, CRS and encoding of `roads` or `gps`."""
        if argument not in ("roads", "gps"):
            return {}
        found = {f"{argument}_layer": self._layer_name, f"{argument}_crs": crs_text(self._crs)}
        found["roads_encoding" if argument == "roads" else "encoding"] = self._encoding
        return {name: value for name, value in found.items() if value}

    def feature_collection(self) -> dict[str, Any]:
        """The layer as GeoJSON in WGS 84, with its name. This is how a scenario is sent."""
        exporter = QgsJsonExporter(precision=_DEGREE_DECIMALS)
        exporter.setSourceCrs(self._crs)
        text = exporter.exportFeatures(list(self._read(self._request())))
        return json.loads(text) | {"name": self.name}

    def write(
        self,
        folder: Path,
        is_cancelled: Callable[[], bool],
        columns: Collection[str] | None = None,
        *,
        rows: int = -1,
        on_progress: Callable[[str, float], None] | None = None,
    ) -> str:
        """Write a GeoPackage, named after the layer so that the engine's messages name it too."""
        folder.mkdir()
        path = str(folder / (re.sub(r"[^\w -]+", "_", self.name)[:60] + "_copy.gpkg"))
        fields = QgsFields()
        for field in self._fields:
            if columns is None or field.name() in columns:
                fields.append(field)
        request = self._request().setSubsetOfAttributes(fields.names(), self._fields)
        features = self._read(request.setLimit(rows))
        writer = self._writer(path, fields)
        sink = QgsRemappingProxyFeatureSink(self._mapping(fields), writer)
        context = QgsExpressionContext()
        context.setFields(self._fields)
        sink.setExpressionContext(context)
        written = 0
        try:
            while batch := list(islice(features, _BATCH_ROWS)):
                if is_cancelled():
                    raise cancelled()
                if writer.hasError() or not sink.addFeatures(batch):
                    raise self._failure(writer.errorMessage())
                written += len(batch)
                if on_progress is not None:
                    on_progress(tr("Reading {}: {:,} features").format(self.name, written), 0.0)
        finally:
            features.close()
            # Only deleting the writer closes its file, and a traceback would keep it alive.
            del sink, writer
        # The writer commits as it closes, and says nothing if that fails.
        if open_layer(path, self.name).featureCount() != written:
            raise self._failure(tr("the copy is incomplete"))
        return path

    def _request(self) -> QgsFeatureRequest:
        request = QgsFeatureRequest()
        if self._ids is not None:
            request.setFilterFids(self._ids)
        return request

    def _read(self, request: QgsFeatureRequest) -> Generator[QgsFeature, None, None]:
        """Yield the features, and raise if the source broke off.

        A provider that loses its connection raises nothing: it logs a warning, and ends the
        features early. So a warning in this thread after the last feature counts as a failure.
        """
        reader, warnings = threading.get_ident(), []

        def note(message: str, tag: str, level: Qgis.MessageLevel, *_: object) -> None:
            if threading.get_ident() == reader and level in _WARNING_LEVELS:
                warnings.append(message)

        logged = _log_signal()
        logged.connect(note, Qt.ConnectionType.DirectConnection)
        try:
            features = self._features.getFeatures(request)
            for feature in features:
                yield feature
                warnings.clear()
        finally:
            logged.disconnect(note)
        if warnings or not features.isValid():
            raise self._failure(tr("its source stopped answering"))

    def _writer(self, path: str, fields: QgsFields) -> QgsVectorFileWriter:
        options = QgsVectorFileWriter.SaveVectorOptions()
        options.driverName = "GPKG"
        # The key is not called fid, as the layer may have a field fid with repeated values.
        options.layerOptions = ["SPATIAL_INDEX=NO", "FID=route_predictor_row"]
        context = QgsCoordinateTransformContext()
        return QgsVectorFileWriter.create(
            path, fields, self._geometry_type, self._crs, context, options
        )

    def _mapping(self, fields: QgsFields) -> QgsRemappingSinkDefinition:
        mapping = QgsRemappingSinkDefinition()
        mapping.setDestinationFields(fields)
        mapping.setDestinationWkbType(self._geometry_type)
        mapping.setFieldMap({name: QgsProperty.fromField(name) for name in fields.names()})
        return mapping

    def _failure(self, cause: str) -> EngineError:
        sentence = tr(
            "The layer '{}' could not be copied for the engine ({}); check its source and the free"
            " space in the temporary folder."
        )
        return EngineError(sentence.format(self.name, cause), "InputError")


def open_layer(path: str | Path, title: str) -> QgsVectorLayer:
    """A file as a layer, without the search for a default style."""
    return QgsVectorLayer(str(path), title, "ogr", QgsVectorLayer.LayerOptions(False))


def crs_text(crs: QgsCoordinateReferenceSystem) -> str:
    """An EPSG code or else WKT, since the engine knows no other ids. Empty for no CRS."""
    is_standard = crs.authid().startswith("EPSG:")
    return crs.authid() if is_standard else crs.toWkt(Qgis.CrsWktVariant.Preferred)


def _log_signal() -> Any:
    """The signal for each logged message. QGIS 4 still has the old one, but never emits it."""
    message_log = QgsApplication.messageLog()
    if hasattr(message_log, "messageReceivedWithFormat"):
        return message_log.messageReceivedWithFormat
    return message_log.messageReceived[str, str, Qgis.MessageLevel]


def _encoding(layer: QgsVectorLayer) -> str | None:
    """The encoding in which QGIS reads the layer's file; None if the format settles it.

    Python does not know some of its names, such as "windows-949". QGIS must then copy the layer.
    """
    if layer.storageType() not in _DECODED_FORMATS:
        return None
    try:
        return codecs.lookup(layer.dataProvider().encoding() or "utf-8").name
    except LookupError:
        return _UNKNOWN


def _is_as_saved(layer: QgsVectorLayer) -> bool:
    """Whether QGIS shows the file as it is: unfiltered, unedited, with no field added."""
    return (
        layer.providerType() == "ogr"
        and not layer.subsetString()
        and not layer.isModified()
        and layer.fields().names() == layer.dataProvider().fields().names()
    )
