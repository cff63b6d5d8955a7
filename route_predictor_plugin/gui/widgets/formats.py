"""Numbers as the dock shows them."""

from collections.abc import Sequence

from qgis.PyQt.QtCore import QLocale

UNKNOWN = "–"


def number(value: float | None, decimals: int = 0) -> str:
    return UNKNOWN if value is None else QLocale().toString(float(value), "f", decimals)


def kilometres(length_m: float) -> str:
    return number(length_m / 1000, 2 if length_m < 10_000 else 1)


def minutes(time_s: float | None, range_s: Sequence[float] | None = None) -> str:
    if time_s is None:
        return UNKNOWN
    text = number(time_s / 60, 1 if time_s < 600 else 0)
    return f"{text}\n{number(range_s[0] / 60)}–{number(range_s[1] / 60)}" if range_s else text


def percent(share: float | None) -> str:
    """Never rounds to a certainty or an impossibility."""
    if share is None:
        return UNKNOWN
    if 0 < share < 0.001:
        return f"<{number(0.1, 1)}%"
    if 0.995 <= share < 1 - 1e-9:
        return ">99%"
    return number(100 * share, 1 if 0 < share < 0.095 else 0) + "%"


def points(score: float | None, interval: Sequence[float] | None = None) -> str:
    """A score from 0 to 100, over its interval."""
    if score is None:
        return UNKNOWN
    text = number(100 * score, 1)
    return f"{text}\n{points(interval[0])}–{points(interval[1])}" if interval else text


def signed_points(difference: float) -> str:
    return ("−" if difference < 0 else "+") + points(abs(difference))


def count(trips: float) -> str:
    """A table of origins and destinations can count fractions of a trip."""
    return number(trips, 0 if abs(trips - round(trips)) < 0.005 else 2)
