"""Styles for observed figures. They share a teal that no modelled layer has."""

import math
from itertools import pairwise

from qgis.core import QgsFillSymbol, QgsLineSymbol, QgsMarkerSymbol, QgsVectorLayer
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QColor

from ...bridge.messages import tr
from ...layers import FEW_TRIPS
from ..map import symbols
from ..map.symbols import ValueClass, negated, use_classes
from ..widgets import formats

OBSERVED, OBSERVED_SECOND = "#00737d", "#c75b12"
CHART_BARS = "#1a9ba8"  #: Lighter, so that it shows in a dark theme too.
_FAINT = "#9a9a9a"
_WIDEST_MM = 2.0
_WIDTH_POWER = 0.7  #: Below 1, so that small flows still show beside the largest.
_PALEST = 0.3  #: The share of white in the colour of the thinnest lines.
#: A symbol has its full size at this many trips or more, so that a handful of trips looks slight.
_FULL_SIZE_TRIPS = 5 * FEW_TRIPS
_MOST_CLASSES = 6
#: Far above any figure. A road with too few trips is given this value, which has its own class.
_TOO_FEW = 1e12
_NEAR_ZERO = 1e-9
_SPEED_COLOURS = ("#b2182b", "#ef8a62", "#d8c000", "#35b779", "#2166ac")
_SPEED_BREAKS_KMH = (0, 15, 25, 35, 55, math.inf)


def style_trips(layer: QgsVectorLayer, largest: float) -> None:
    classes = _count_classes(FEW_TRIPS, largest, tr("{} trips"), OBSERVED)
    _use_with_few(layer, "trips", f'"trips" < {FEW_TRIPS}', classes[::-1])


def style_percent(layer: QgsVectorLayer, largest: float) -> None:
    classes = _amount_classes(largest, tr("{} to {}% of all trips"), OBSERVED)
    _use_with_few(layer, "percent", f'"trips" < {FEW_TRIPS}', classes[::-1])


def style_speed(layer: QgsVectorLayer) -> None:
    classes = []
    for (low, high), colour in zip(pairwise(_SPEED_BREAKS_KMH), _SPEED_COLOURS, strict=True):
        label = tr("{} to {} km/h") if math.isfinite(high) else tr("Over {} km/h")
        symbol = _beside(colour, 0.5)
        classes.append(ValueClass(low, min(high, _TOO_FEW / 2), label.format(low, high), symbol))
    _use_with_few(layer, "speed_kmh", f'"timed" < {FEW_TRIPS}', classes)


def style_trips_change(
    layer: QgsVectorLayer, unit: str, largest: float, period: str, compared: str
) -> None:
    """`unit` is "per_hour" or "percent", as in the fields' names. Labels name the busier period."""
    more = tr("{} to {} more an hour:") if unit == "per_hour" else tr("{} to {} points more:")
    gains = _amount_classes(largest, f"{more} {period}", symbols.VERMILION)
    losses = _amount_classes(largest, f"{more} {compared}", symbols.BLUE)
    is_few = f'"trips" + "compared_trips" < {FEW_TRIPS} OR abs("change_{unit}") <= "margin_{unit}"'
    label = tr("Could be chance")
    _use_with_few(layer, f"change_{unit}", is_few, gains[::-1] + negated(losses), label)


def style_speed_change(layer: QgsVectorLayer) -> None:
    any_kmh = _TOO_FEW / 2
    classes = [
        ValueClass(10, any_kmh, tr("Over 10 km/h faster"), _beside(symbols.BLUE, 1.4)),
        ValueClass(3, 10, tr("3 to 10 km/h faster"), _beside(symbols.SKY, 0.8)),
        ValueClass(-3, 3, tr("Within 3 km/h"), _beside(symbols.GREY, 0.4)),
        ValueClass(-10, -3, tr("3 to 10 km/h slower"), _beside(symbols.ORANGE, 0.8)),
        ValueClass(-any_kmh, -10, tr("Over 10 km/h slower"), _beside(symbols.VERMILION, 1.4)),
    ]
    _use_with_few(layer, "change_kmh", f'min("timed", "compared_timed") < {FEW_TRIPS}', classes)


def style_tree(layer: QgsVectorLayer, least: int, trips: int) -> None:
    """A road has the colour of the side of the chosen road on which most of its trips use it."""
    coming = _count_classes(least, trips, tr("Trips coming: {}"), OBSERVED)
    going = _count_classes(least, trips, tr("Trips going on: {}"), OBSERVED_SECOND)
    signed = 'if("before" > "after", "trips", -"trips")'
    use_classes(layer, signed, coming[::-1] + negated(going[::-1]))


def style_ends(layer: QgsVectorLayer, least: int, largest: int) -> None:
    """Discs for origins and rings for destinations, with areas in proportion to their trips."""

    def classes(label: str, fill: str, outline: str, outline_mm: float) -> list[ValueClass]:
        made = []
        for low, high in _count_ranges(least, largest, most=3):
            marker = {"color": fill, "outline_color": outline, "outline_width": str(outline_mm)}
            size_mm = 0.6 + 5 * math.sqrt((low + high) / 2 / max(largest, _FULL_SIZE_TRIPS))
            symbol = QgsMarkerSymbol.createSimple(marker | {"size": f"{size_mm:.1f}"})
            symbol.setOpacity(0.75)
            made.append(ValueClass(low, high, label.format(_range_text(low, high)), symbol))
        return made[::-1]

    origins = classes(tr("Trips that start: {}"), OBSERVED, "#ffffff", 0.2)
    destinations = classes(tr("Trips that end: {}"), "transparent", OBSERVED_SECOND, 0.5)
    signed = 'if("end" = \'origin\', "trips", -"trips")'
    use_classes(layer, signed, origins + negated(destinations))


def outline_symbol() -> QgsFillSymbol:
    return QgsFillSymbol.createSimple({"color": "255,213,79,150", "outline_color": "#b8860b"})


def _use_with_few(
    layer: QgsVectorLayer, field: str, is_few: str, classes: list[ValueClass], label: str = ""
) -> None:
    """Classes of a field, and a faint dashed one for the roads where an expression holds."""
    symbol = QgsLineSymbol([symbols.stroke(_FAINT, 0.2, Qt.PenStyle.DashLine)])
    label = label or tr("Under {} trips: too few").format(FEW_TRIPS)
    few = ValueClass(_TOO_FEW, _TOO_FEW, label, symbol)
    for each in classes:
        each.symbol.symbolLayer(0).setRenderingPass(1)
    use_classes(layer, f'if({is_few}, {_TOO_FEW:.0f}, "{field}")', [*classes, few])
    layer.renderer().setUsingSymbolLevels(True)


def _beside(colour: str, width_mm: float) -> QgsLineSymbol:
    """A line to the right of its road, so that both directions of a street show."""
    stroke = symbols.stroke(colour, round(width_mm, 2))
    stroke.setOffset(round(width_mm / 2, 2))
    return QgsLineSymbol([stroke])


def _graded(colour: str, share: float) -> QgsLineSymbol:
    """A line that is wider, and darker, the greater its share of the largest figure."""
    white = _PALEST * (1 - math.sqrt(min(share, 1)))
    tint = QColor.fromRgbF(*(part + white * (1 - part) for part in QColor(colour).getRgbF()))
    return _beside(tint.name(), 0.15 + _WIDEST_MM * share**_WIDTH_POWER)


def _round_numbers(above: float, up_to: float) -> list[float]:
    """Those that are 1, 2 or 5 times a power of ten."""
    powers = range(math.floor(math.log10(above)), math.floor(math.log10(up_to)) + 1)
    numbers = (digit * 10.0**power for power in powers for digit in (1, 2, 5))
    return [each for each in numbers if above < each <= up_to]


def _count_ranges(least: int, largest: float, most: int = _MOST_CLASSES) -> list[tuple[int, int]]:
    """Ranges of whole numbers that include both ends, and together cover `least` to `largest`."""
    if largest < least:
        return []
    breaks = _round_numbers(least, largest)[::-1]
    stride = math.ceil(len(breaks) / (most - 1)) or 1
    starts = [least, *map(int, reversed(breaks[::stride])), int(largest) + 1]
    return [(low, above - 1) for low, above in pairwise(starts)]


def _range_text(low: int, high: int) -> str:
    if low == high:
        return formats.count(low)
    return tr("{} to {}").format(formats.count(low), formats.count(high))


def _count_classes(least: int, largest: float, label: str, colour: str) -> list[ValueClass]:
    return [
        ValueClass(
            low,
            high,
            label.format(_range_text(low, high)),
            _graded(colour, (low + high) / 2 / max(largest, _FULL_SIZE_TRIPS)),
        )
        for low, high in _count_ranges(least, largest)
    ]


def _amount_classes(largest: float, label: str, colour: str) -> list[ValueClass]:
    """Classes from just above zero to just above `largest`."""
    largest = max(largest, 0.001)
    step = 10.0 ** (math.floor(math.log10(largest)) - 1)
    breaks = [0, *_round_numbers(largest / 12, largest / 1.2)]
    return [
        ValueClass(
            max(low, _NEAR_ZERO),
            high,
            label.format(formats.significant(low), formats.significant(high)),
            _graded(colour, (low + high) / 2 / largest),
        )
        for low, high in pairwise([*breaks, (math.floor(largest / step) + 1) * step])
    ]
