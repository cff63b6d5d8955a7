"""The values of a taxi's status, and which of them means that it carries a fare."""

import unicodedata
from collections.abc import Iterable

from ..reading.columns import find_column

_SAME = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_WITH_FARE = (
    *("occupied", "hired", "busy", "engaged", "pob", "on_trip", "in_trip", "with_passenger"),
    *("passenger", "loaded", "fare", "is_occupied", "occupancy", "has_passenger", "is_hired"),
)
_WITHOUT_FARE = (
    *("vacant", "free", "empty", "available", "for_hire", "unoccupied", "idle", "cruising"),
    *("is_vacant", "is_free", "is_empty", "is_available"),
)


def plain_status(value: str) -> str:
    value = unicodedata.normalize("NFKC", value).casefold().strip().rstrip(".")
    return _SAME.get(value, value)


def are_taxi_statuses(values: Iterable[str]) -> bool:
    """Whether there is a word for carrying a fare among the values, and one for being free."""
    values = list(values)
    return all(find_column(values, *words) for words in (_WITH_FARE, _WITHOUT_FARE))


def fare_status(field: str, values: set[str]) -> str | None:
    """The plain value that means a fare, if the values or the field's name tell it."""
    for yes, no in (("1", "0"), ("y", "n"), ("t", "f")):
        if values - {""} <= {yes, no}:
            if find_column([field], *_WITHOUT_FARE):
                return no
            return yes if find_column([field], *_WITH_FARE) else None
    return find_column(sorted(values), *_WITH_FARE)
