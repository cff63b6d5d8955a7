"""Checks the settings that a caller gave against their descriptions."""

from collections.abc import Mapping
from typing import Any, TypeVar

from ...settings import Setting, describe
from .errors import InputError

Group = TypeVar("Group")


def checked(group: type[Group], given: Mapping[str, Any]) -> Group:
    """Make a group of settings. None stands for the default."""
    known = {setting.name: setting for setting in describe(group)}
    for name in given.keys() - known.keys():
        raise InputError(f"There is no setting '{name}'; use one of {', '.join(known)}.")
    return group(**{k: _value(known[k], v) for k, v in given.items() if v is not None})


def _value(setting: Setting, value: Any) -> Any:
    if setting.kind == "list":
        items = value.split(",") if isinstance(value, str) else value
        return tuple(_choice(setting, item.strip()) for item in items if item.strip())
    if setting.limits is None:
        return _choice(setting, str(value))
    low, high = setting.limits
    if not isinstance(value, int | float) or not low <= value <= high:
        raise InputError(f"{setting.name} is {value!r}; give a number from {low} to {high}.")
    return int(value) if setting.kind == "integer" else float(value)


def _choice(setting: Setting, value: str) -> str:
    if not setting.choices:
        return value
    if value.lower() not in setting.choices:
        choices = ", ".join(setting.choices)
        raise InputError(f"'{value}' is not a choice for {setting.name}; use one of {choices}.")
    return value.lower()
