"""Checks the settings that a caller gave against their descriptions, and documents them."""

import inspect
import textwrap
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, TypeVar

from ...settings import Setting, describe
from .errors import InputError

Group = TypeVar("Group")
Function = TypeVar("Function", bound=Callable[..., Any])


def checked(group: type[Group], given: Mapping[str, Any]) -> Group:
    """Make a group of settings. None stands for the default."""
    known = {setting.name: setting for setting in describe(group)}
    if unknown := sorted(given.keys() - known.keys()):
        raise InputError(f"There is no setting '{unknown[0]}'; use one of {', '.join(known)}.")
    return group(
        **{name: _value(known[name], value) for name, value in given.items() if value is not None}
    )


def takes_settings(group: type) -> Callable[[Function], Function]:
    """List a group of settings in the docstring of a function that takes them as keywords."""

    def document(function: Function) -> Function:
        lines = [inspect.getdoc(function) or "", "", "Settings:"]
        for setting in describe(group):
            choices = f" Choose from {', '.join(setting.choices)}." if setting.choices else ""
            entry = f"{setting.name}={setting.default!r}: {setting.help}{choices}"
            lines += textwrap.wrap(entry, 92, initial_indent=" " * 4, subsequent_indent=" " * 8)
        function.__doc__ = "\n".join(lines)
        return function

    return document


def _value(setting: Setting, value: Any) -> Any:
    if setting.kind in ("list", "road fields"):
        items = value.split(",") if isinstance(value, str) else value
        return tuple(_choice(setting, item.strip()) for item in items if item.strip())
    if setting.kind == "text" and isinstance(value, list | tuple):
        return ",".join(map(str, value))
    if setting.limits is None:
        return _choice(setting, str(value))
    return _number(setting, value, *setting.limits)


def _number(setting: Setting, value: Any, low: float, high: float) -> float:
    is_in_range = isinstance(value, Real) and low <= float(value) <= high
    if setting.kind == "integer":
        if is_in_range and value == int(value):
            return int(value)
        raise InputError(f"{setting.name} is {value!r}; give a whole number from {low} to {high}.")
    if is_in_range:
        return float(value)
    raise InputError(f"{setting.name} is {value!r}; give a number from {low} to {high}.")


def _choice(setting: Setting, value: str) -> str:
    if not setting.choices:
        return value
    if value.lower() not in setting.choices:
        choices = ", ".join(setting.choices)
        raise InputError(f"'{value}' is not a choice for {setting.name}; use one of {choices}.")
    return value.lower()
