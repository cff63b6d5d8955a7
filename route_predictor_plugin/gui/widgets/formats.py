"""Numbers as the dock shows them."""

from collections.abc import Sequence

from qgis.PyQt.QtCore import QLocale

UNKNOWN = "–"


def number(value: float | None, decimals: int = 0) -> str:
    """With thousands grouped, as in the engine's sentences. By default QGIS does not group them."""
    locale = QLocale()
    locale.setNumberOptions(QLocale.NumberOption.DefaultNumberOptions)
    return UNKNOWN if value is None else locale.toString(float(value), "f", decimals)


def significant(value: float | None) -> str:
    """To three significant digits; whole from 100 up."""
    if value is None or abs(value) >= 100:
        return number(value)
    return QLocale().toString(float(value), "g", 3)


def kilometres(length_m: float) -> str:
    return number(length_m / 1000, 2 if length_m < 10_000 else 1)


def minutes(time_s: float | None, range_s: Sequence[float] | None = None) -> str:
    """With the range on a second line."""
    if time_s is None:
        return UNKNOWN
    text = number(time_s / 60, 1 if time_s < 600 else 0)
    if not range_s:
        return text
    low_s, high_s = range_s
    return f"{text}\n{number(low_s / 60)}–{number(high_s / 60)}"


def percent(share: float | None) -> str:
    """Shows 0% or 100% only where the share is just that."""
    if share is None:
        return UNKNOWN
    if 0 < share < 0.001:
        return f"<{number(0.1, 1)}%"
    if 0.995 <= share < 1 - 1e-9:
        return ">99%"
    return number(100 * share, 1 if 0 < share < 0.095 else 0) + "%"


def points(score: float | None, interval: Sequence[float] | None = None) -> str:
    """A score out of 100, with its interval on a second line."""
    if score is None:
        return UNKNOWN
    text = number(100 * score, 1)
    if not interval:
        return text
    low, high = interval
    return f"{text}\n{points(low)}–{points(high)}"


def signed_points(difference: float) -> str:
    return ("−" if difference < 0 else "+") + points(abs(difference))


def count(trips: float) -> str:
    """A table of origins and destinations can count fractions of a trip."""
    return number(trips, 0 if abs(trips - round(trips)) < 0.005 else 2)


def rounded(value: float | None) -> str:
    """A modelled figure: whole from 10 up, and with one or two decimals below."""
    if value is None:
        return UNKNOWN
    size = round(abs(value), 2)
    if size >= 10 or size == round(size):
        return number(value)
    return number(value, 1 if size >= 1 else 2)


def signed(change: float | None) -> str:
    """As `rounded`, with a plus or a minus sign."""
    if change is None:
        return UNKNOWN
    if not round(change, 2):
        return "±" + number(0)
    return ("−" if change < 0 else "+") + rounded(abs(change))
