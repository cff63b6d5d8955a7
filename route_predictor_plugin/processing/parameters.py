"""Processing parameters for the groups of `settings.py`, and those that algorithms share."""

from collections.abc import Collection
from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingAlgorithm,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterCrs,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterNumber,
    QgsProcessingParameterString,
)

from ..bridge.messages import tr
from ..bridge.sources import crs_text
from ..settings import Setting, describe
from .algorithm import Run

LINES = [Qgis.ProcessingSourceType.VectorLine]
TABLES = [Qgis.ProcessingSourceType.Vector]
#: These show at once; the others are among the advanced parameters.
_COMMON = {"mode", "trip", "driver", "time", "status", "models", "device"}
_FIELD_OWNERS = {"road field": "ROADS", "gps field": "GPS"}


def add(
    algorithm: QgsProcessingAlgorithm, parameter: QgsProcessingParameterDefinition, help: str
) -> None:
    parameter.setHelp(help)
    algorithm.addParameter(parameter)


def add_source(
    algorithm: QgsProcessingAlgorithm,
    name: str,
    label: str,
    help: str,
    kinds: Collection[Qgis.ProcessingSourceType] = TABLES,
    *,
    optional: bool = False,
) -> None:
    add(algorithm, QgsProcessingParameterFeatureSource(name, label, kinds, optional=optional), help)


def add_folder(
    algorithm: QgsProcessingAlgorithm, name: str, label: str, help: str, *, optional: bool = False
) -> None:
    folder = Qgis.ProcessingFileParameterBehavior.Folder
    add(algorithm, QgsProcessingParameterFile(name, label, folder, optional=optional), help)


def add_study(algorithm: QgsProcessingAlgorithm) -> None:
    add_folder(algorithm, "STUDY", tr("Study"), tr("A folder made by matching or importing."))


def add_overwrite(algorithm: QgsProcessingAlgorithm) -> None:
    parameter = QgsProcessingParameterBoolean("OVERWRITE", tr("Replace existing outputs"), False)
    add(algorithm, parameter, tr("The other layers of a GeoPackage are kept in any case."))


def add_settings(algorithm: QgsProcessingAlgorithm, group: type) -> None:
    """One parameter for each setting, with the setting's name in capitals."""
    for setting in describe(group):
        parameter = _parameter(setting)
        if setting.name not in _COMMON:
            parameter.setFlags(parameter.flags() | Qgis.ProcessingParameterFlag.Advanced)
        add(algorithm, parameter, tr(setting.help))


def read_settings(run: Run, group: type) -> dict[str, Any]:
    """The settings that were given. The engine fills in the others."""
    given = (each for each in describe(group) if run.parameters.get(each.name.upper()) is not None)
    values = {setting.name: _value(run, setting) for setting in given}
    return {name: value for name, value in values.items() if value not in ("", [], None)}


def choice(
    name: str, label: str, options: Collection[str], default: Any, *, is_list: bool = False
) -> QgsProcessingParameterEnum:
    """Chosen by name, as on the command line, so that a saved model survives a new option."""
    return QgsProcessingParameterEnum(
        name, label, list(options), is_list, default, default is None, usesStaticStrings=True
    )


def _parameter(setting: Setting) -> QgsProcessingParameterDefinition:
    name, label = setting.name.upper(), tr(setting.label)
    if setting.choices:
        is_list = setting.kind == "list"
        default = list(setting.default) if is_list else setting.default
        return choice(name, label, setting.choices, default, is_list=is_list)
    if setting.limits is not None:
        kinds = Qgis.ProcessingNumberParameterType
        kind = kinds.Integer if setting.kind == "integer" else kinds.Double
        low, high = setting.limits
        return QgsProcessingParameterNumber(name, label, kind, setting.default, False, low, high)
    if setting.kind == "list":
        return QgsProcessingParameterField(
            name, label, None, "ROADS", allowMultiple=True, optional=True
        )
    if setting.kind in _FIELD_OWNERS:
        owner = _FIELD_OWNERS[setting.kind]
        return QgsProcessingParameterField(name, label, None, owner, optional=True)
    if setting.kind == "crs":
        return QgsProcessingParameterCrs(name, label, optional=True)
    return QgsProcessingParameterString(name, label, setting.default, optional=True)


def _value(run: Run, setting: Setting) -> Any:
    name = setting.name.upper()
    if setting.kind == "crs":
        # A name that QGIS does not know goes to the engine as typed, to be refused there.
        return crs_text(run.value("Crs", name)) or run.value("String", name)
    if setting.kind == "list":
        return run.value("EnumStrings" if setting.choices else "Strings", name)
    return run.value({"integer": "Int", "number": "Double"}.get(setting.kind, "String"), name)
