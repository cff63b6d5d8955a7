"""Styles for the layers that the engine writes."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

from qgis.core import QgsExpression, QgsLineSymbol, QgsSingleSymbolRenderer, QgsVectorLayer
from qgis.PyQt.QtCore import QPointF

from ...bridge.messages import tr
from ...layers import GAIN, LOSS
from ..widgets import formats
from . import symbols
from .answer_styles import route_symbol
from .symbols import ValueClass, dot, line, use_classes, use_rules

#: The most matched routes to draw. Each pan redraws them, which delays a click's routes.
_MOST_DRAWN = 3000
_FLOW_CLASSES = 6
#: A change in flow is not drawn if it is below this share of the largest.
LEAST_FLOW_CHANGE = 0.005
_STREET_COLOUR = "#b4b4b4"
_ARROWS_SCALE = 7500


def style_study_layer(name: str, layer: QgsVectorLayer) -> None:
    _STYLES[name](layer)


def style_streets(layer: QgsVectorLayer) -> None:
    """For the study's directed roads. Close up, an arrowhead shows each way that they run."""
    arrows = symbols.arrowheads("#8a8a8a", 2.4)
    # Ahead of the middle, or the two of a two-way street would form a cross.
    arrows.subSymbol().symbolLayer(0).setOffset(QPointF(3, 0))
    rules = [
        (tr("Street"), "", line(_STREET_COLOUR, 0.3)),
        (tr("Direction"), '"length_m" > 30', QgsLineSymbol([arrows])),
    ]
    use_rules(layer, rules)
    layer.renderer().rootRule().children()[-1].setMinimumScale(_ARROWS_SCALE)


def style_sample(roads: QgsVectorLayer, gps: QgsVectorLayer) -> None:
    roads.setRenderer(QgsSingleSymbolRenderer(line(_STREET_COLOUR, 0.3)))
    gps.setRenderer(QgsSingleSymbolRenderer(dot(symbols.GREY, 0.5)))


def style_kept(layer: QgsVectorLayer, titles: dict[str, str]) -> None:
    rules = [
        (title, QgsExpression.createFieldEqualityExpression("model", model), route_symbol(model))
        for model, title in titles.items()
    ]
    use_rules(layer, [*rules, (tr("Other models"), "ELSE", line(symbols.PINK, 0.85))])
    layer.setOpacity(0.6)


def style_flows(layer: QgsVectorLayer, field: str, largest: float) -> None:
    breaks = _flow_breaks(largest, least=largest / 1000)
    use_classes(layer, field, _flow_classes(breaks, tr("{} to {} trips"), symbols.PURPLE)[::-1])
    layer.setOpacity(0.8)


def style_flow_change(layer: QgsVectorLayer, largest: float) -> None:
    """The layer's name must give the unit, which is too long to repeat in the legend."""
    breaks = _flow_breaks(largest, least=LEAST_FLOW_CHANGE * largest)
    gains = _flow_classes(breaks, tr("Gains {} to {}"), GAIN)
    losses = _flow_classes(breaks, tr("Loses {} to {}"), LOSS)
    use_classes(layer, "change", gains[::-1] + symbols.negated(losses))
    layer.setOpacity(0.8)


def _flow_classes(breaks: Sequence[float], label: str, colour: str) -> list[ValueClass]:
    """Each direction lies to the right of its road, and is wider the more trips it has."""
    classes = []
    for low, high in pairwise(breaks):
        width_mm = round(0.1 + 4 * (low + high) / 2 / breaks[-1], 2)
        text = label.format(formats.count(low), formats.count(high))
        classes.append(
            ValueClass(low, high, text, line(colour, width_mm, offset=str(width_mm / 2)))
        )
    return classes


def _flow_breaks(largest: float, *, least: float) -> list[float]:
    """Round numbers (1, 2 or 5 times a power of ten), rising to just above the largest flow.

    The lowest break is the first from `least` up. Smaller flows are not drawn.
    """
    power = math.floor(math.log10(largest))
    round_numbers = [digit * 10.0**n for n in range(power - 3, power + 1) for digit in (1, 2, 5)]
    below = [each for each in round_numbers if least <= each < largest]
    step = 10.0 ** (power - 1)
    return [below[0], *below[1:][1 - _FLOW_CLASSES :], (round(largest / step) + 1) * step]


def _matched(layer: QgsVectorLayer) -> None:
    """Overlapping faint lines darken the busy streets. A large layer draws only every nth route."""
    every = math.ceil(layer.featureCount() / _MOST_DRAWN)
    opacity = min(0.8, 2.5 / math.sqrt(layer.featureCount() / every))
    symbol = line("#44546a", 0.45, opacity=opacity)
    if every == 1:
        layer.setRenderer(QgsSingleSymbolRenderer(symbol))
    else:
        key = QgsExpression.quotedColumnRef(layer.fields()[layer.primaryKeyAttributes()[0]].name())
        label = tr("1 in {} is drawn").format(every)
        use_rules(layer, [(label, f"{key} % {every} = 0", symbol)])
    layer.setOpacity(0.5)


def _fixes(layer: QgsVectorLayer) -> None:
    is_used = "coalesce(\"reason\", '') = ''"
    rules = [
        (tr("Used"), is_used, dot(symbols.BLUE, 0.8)),
        (tr("Dropped; see its reason"), f"NOT ({is_used})", dot(symbols.VERMILION, 1.6, "diamond")),
    ]
    use_rules(layer, rules)


def _roads(layer: QgsVectorLayer) -> None:
    width = 'min(0.1 * "trips" ^ 0.35, 2.5)'
    speeds = [
        (tr("Under 20 km/h"), '"speed_kmh" < 20', "#440154"),
        (tr("20 to 35 km/h"), '"speed_kmh" >= 20 AND "speed_kmh" < 35', "#31688e"),
        (tr("35 to 55 km/h"), '"speed_kmh" >= 35 AND "speed_kmh" < 55', "#35b779"),
        (tr("55 km/h or more"), '"speed_kmh" >= 55', "#d8c000"),
        (tr("Speed unknown"), '"speed_kmh" IS NULL', "#9a9a9a"),
    ]
    rules = [
        (label, f'"trips" > 0 AND {rule}', line(colour, 1, width=width, offset=f"({width}) / 2"))
        for label, rule, colour in speeds
    ]
    use_rules(layer, rules)


def _problems(layer: QgsVectorLayer) -> None:
    rules = [
        (tr("Many trips break here"), "\"kind\" = 'break'", line(symbols.VERMILION, 2.4)),
        (tr("Island"), "\"kind\" = 'island'", line(symbols.PINK, 1.0)),
        (tr("One-way trap"), "\"kind\" = 'one-way trap'", line(symbols.BLUE, 1.0)),
    ]
    use_rules(layer, rules)


def _scores(layer: QgsVectorLayer) -> None:
    classes = [
        (tr("F1 under 50"), '"f1" < 0.5', symbols.VERMILION),
        (tr("F1 from 50 to 80"), '"f1" >= 0.5 AND "f1" < 0.8', symbols.ORANGE),
        (tr("F1 of 80 or more"), '"f1" >= 0.8', symbols.BLUE),
    ]
    rules = [(label, rule, line(colour, 0.45, opacity=0.55)) for label, rule, colour in classes]
    use_rules(layer, rules, order_by='-"f1"')


def _unusual(layer: QgsVectorLayer) -> None:
    rules = [
        (tr("The 10 most unusual"), '"rank" <= 10', line(symbols.VERMILION, 0.9)),
        (tr("The next 40"), '"rank" > 10 AND "rank" <= 50', line(symbols.ORANGE, 0.4, opacity=0.7)),
    ]
    use_rules(layer, rules, order_by='-"rank"')


def _costs(layer: QgsVectorLayer) -> None:
    classes = [
        (tr("Strongly preferred"), '"factor" < 0.8', symbols.BLUE, 0.9),
        (tr("Preferred"), '"factor" >= 0.8 AND "factor" < 0.95', symbols.SKY, 0.5),
        (tr("Avoided"), '"factor" > 1.05 AND "factor" <= 1.25', symbols.ORANGE, 0.5),
        (tr("Strongly avoided"), '"factor" > 1.25', symbols.VERMILION, 0.9),
    ]
    rules = [
        (label, rule, line(colour, width_mm, offset=str(width_mm / 2)))
        for label, rule, colour, width_mm in classes
    ]
    use_rules(layer, rules)


_STYLES: dict[str, Callable[[QgsVectorLayer], None]] = {
    "matched": _matched,
    "fixes": _fixes,
    "roads": _roads,
    "problems": _problems,
    "scores": _scores,
    "unusual": _unusual,
    "costs": _costs,
}
