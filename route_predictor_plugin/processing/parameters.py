"""A verb's inputs as Processing parameters, and their values as the engine takes them."""

from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsProcessingAlgorithm,
    QgsProcessingException,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterCrs,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterNumber,
    QgsProcessingParameterPoint,
    QgsProcessingParameterString,
)

from ..bridge.messages import tr
from ..bridge.sources import LayerSource, crs_text
from ..verbs import Input
from .run import Run

WGS84 = "EPSG:4326"
_SOURCE_TYPES = {
    "lines": Qgis.ProcessingSourceType.VectorLine,
    "table": Qgis.ProcessingSourceType.Vector,
    "gps": Qgis.ProcessingSourceType.Vector,
    "places": Qgis.ProcessingSourceType.VectorPoint,
    "roads": Qgis.ProcessingSourceType.VectorAnyGeometry,
    "scenario": Qgis.ProcessingSourceType.Vector,
}
#: The parameter whose fields are offered for each kind of input.
_FIELD_OWNERS = {"road field": "ROADS", "road fields": "ROADS", "gps field": "GPS"}


def add(
    algorithm: QgsProcessingAlgorithm, parameter: QgsProcessingParameterDefinition, help: str
) -> None:
    parameter.setHelp(help)
    algorithm.addParameter(parameter)


def add_study(algorithm: QgsProcessingAlgorithm) -> None:
    add(algorithm, _folder("STUDY", tr("Study")), tr("A folder made by matching or importing."))


def add_overwrite(algorithm: QgsProcessingAlgorithm) -> None:
    parameter = QgsProcessingParameterBoolean("OVERWRITE", tr("Replace existing outputs"), False)
    add(algorithm, parameter, tr("The other layers of a GeoPackage are kept in any case."))


def add_input(algorithm: QgsProcessingAlgorithm, each: Input) -> None:
    parameter = _parameter(each)
    if each.is_advanced:
        parameter.setFlags(parameter.flags() | Qgis.ProcessingParameterFlag.Advanced)
    add(algorithm, parameter, tr(each.help))
    if each.kind == "gps":
        folder = _folder("GPS_FOLDER", tr("Or a folder of GPS files"), optional=True)
        add(algorithm, folder, tr("GPX, CSV or other files, in place of the GPS layer."))


def read_input(run: Run, each: Input) -> Any:
    """None for an input that was left out or left empty, which the engine then fills in."""
    name = _name(each)
    if each.kind == "gps":
        return _gps(run, is_required=each.is_required)
    if run.parameters.get(name) is None and not each.is_required:
        return None
    if each.kind == "roads":
        return _find_roads(run, run.source(name))
    if each.kind == "scenario":
        return _scenario(run.source(name))
    if each.kind == "scenarios":
        return list(map(_scenario, run.sources[name]))
    if each.kind in _SOURCE_TYPES:
        return run.source(name)
    if each.kind == "place":
        point = run.value("Point", name, QgsCoordinateReferenceSystem(WGS84))
        return point.x(), point.y()
    if each.kind == "box":
        box = run.value("Extent", name, QgsCoordinateReferenceSystem(WGS84))
        sides = box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum()
        return sides if run.parameters[name] else None
    if each.kind == "crs":
        # A name that QGIS does not know goes to the engine as typed, to be refused there.
        return crs_text(run.value("Crs", name)) or run.value("String", name) or None
    if each.kind == "list" and each.choices:
        return run.value("EnumStrings", name) or None
    if each.kind == "road fields" or isinstance(run.parameters[name], list):
        return run.value("Strings", name) or None
    if each.limits is not None:
        return run.value("Double", name)  # Not rounded, so the engine can refuse 1.5 as a seed.
    return run.value("String", name) or None


def _name(each: Input) -> str:
    return each.parameter or each.name.upper()


def _folder(name: str, label: str, *, optional: bool = False) -> QgsProcessingParameterFile:
    behaviour = Qgis.ProcessingFileParameterBehavior.Folder
    return QgsProcessingParameterFile(name, label, behaviour, optional=optional)


def _parameter(each: Input) -> QgsProcessingParameterDefinition:
    name, label, is_list = _name(each), tr(each.label), each.kind == "list"
    if each.kind in _SOURCE_TYPES:
        optional = not each.is_required or each.kind == "gps"  # GPS_FOLDER can stand in for it.
        types = [_SOURCE_TYPES[each.kind]]
        return QgsProcessingParameterFeatureSource(name, label, types, optional=optional)
    if each.kind == "scenarios":
        any_vector = Qgis.ProcessingSourceType.Vector
        return QgsProcessingParameterMultipleLayers(name, label, any_vector, optional=True)
    if each.choices:
        default = list(each.default) if is_list and each.default else each.default
        # Chosen by name, as on the command line, so that a saved model survives a new choice.
        return QgsProcessingParameterEnum(
            name, label, each.choices, is_list, default, default is None, usesStaticStrings=True
        )
    if each.limits is not None:
        kinds = Qgis.ProcessingNumberParameterType
        kind = kinds.Integer if each.kind == "integer" else kinds.Double
        return QgsProcessingParameterNumber(
            name, label, kind, each.default, each.default is None, *each.limits
        )
    if each.kind in _FIELD_OWNERS:
        owner = _FIELD_OWNERS[each.kind]
        return QgsProcessingParameterField(
            name, label, None, owner, allowMultiple=each.kind == "road fields", optional=True
        )
    if each.kind == "place":
        return QgsProcessingParameterPoint(name, label)
    if each.kind == "box":
        return QgsProcessingParameterExtent(name, label, optional=True)
    if each.kind == "crs":
        return QgsProcessingParameterCrs(name, label, optional=True)
    return QgsProcessingParameterString(
        name, label, each.default or None, optional=not each.is_required
    )


def _gps(run: Run, *, is_required: bool) -> LayerSource | str | None:
    given = [each for each in (run.source("GPS"), run.value("File", "GPS_FOLDER")) if each]
    if not given and is_required:
        raise QgsProcessingException(tr("No GPS was given; choose a layer, a file or a folder."))
    if len(given) > 1:
        raise QgsProcessingException(tr("Both a GPS layer and a folder were given; clear one."))
    return given[0] if given else None


def _scenario(source: LayerSource | str | None) -> dict[str, Any] | str | None:
    return source.feature_collection() if isinstance(source, LayerSource) else source


def _find_roads(run: Run, shapes: LayerSource | str | None) -> list[int] | None:
    if shapes is None:
        return None
    found = run.call("find_roads", study=run.study, shapes=shapes)
    if found["missed"]:
        run.feedback.pushWarning(found["description"])
    return found["roads"]
