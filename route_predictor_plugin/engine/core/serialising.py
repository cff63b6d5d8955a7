"""Answers as JSON, for the server, the command line and the layers made from an answer."""

from pathlib import Path
from typing import Any

import orjson

_OPTIONS = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS


def to_json(answer: Any) -> bytes:
    """NaN becomes null. A dataclass's fields that start with an underscore are left out."""
    return orjson.dumps(answer, default=_unknown_to_orjson, option=_OPTIONS)


def to_plain(answer: Any) -> Any:
    """The same answer in dicts and lists, as the dock and Processing receive it."""
    return orjson.loads(to_json(answer))


def _unknown_to_orjson(value: Any) -> Any:
    """Convert what orjson cannot write: a path, or an array that is not contiguous."""
    return str(value) if isinstance(value, Path) else value.tolist()
