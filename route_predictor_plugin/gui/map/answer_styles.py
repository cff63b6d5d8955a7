"""Styles and legends for the layers that a click draws."""

from collections.abc import Sequence
from itertools import pairwise

from qgis.core import (
    Qgis,
    QgsGeometryGeneratorSymbolLayer,
    QgsLineSymbol,
    QgsSingleSymbolRenderer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import Qt

from ...bridge.messages import tr
from ..widgets import formats
from . import symbols
from .symbols import PURPLE, ValueClass, line, use_classes, use_rules

#: A stretch with fewer training trips than this is shown as weakly supported.
WELL_BACKED_TRIPS = 5
#: A scenario's effect on a road is drawn if it reaches this share of the trips.
LEAST_CHANGE = 0.005

_ABOVE_ANY_SHARE = 100.0  #: A share can exceed 1, by rounding or where trips drive a road twice.
_WIDEST_MM = 8.0
_CASING_MM = 0.3  #: The white edge of a route, on both sides together.


def route_width_mm(*, is_best: bool) -> float:
    return 2.0 if is_best else 0.7


def route_symbol(model: str) -> QgsLineSymbol:
    colour, dash = symbols.model_pen(model)
    symbol = QgsLineSymbol([symbols.stroke("#ffffff", 0), symbols.stroke(colour, 0, dash)])
    fit_route_symbol(symbol, route_width_mm(is_best=False), 0)
    return symbol


def fit_route_symbol(symbol: QgsLineSymbol, width_mm: float, offset_mm: float) -> None:
    for stroke, extra_mm in zip(symbol.symbolLayers(), (_CASING_MM, 0), strict=True):
        stroke.setWidth(width_mm + extra_mm)
        stroke.setOffset(offset_mm)


def style_route(layer: QgsVectorLayer, model: str) -> None:
    layer.setRenderer(QgsSingleSymbolRenderer(route_symbol(model)))


def style_before(layer: QgsVectorLayer) -> None:
    """Dots, which show even where the route has not moved."""
    dots = symbols.stroke("#222222", 1.0, Qt.PenStyle.DotLine)
    layer.setRenderer(QgsSingleSymbolRenderer(QgsLineSymbol([dots])))


def style_reference(layer: QgsVectorLayer) -> None:
    driven, faint = line("#f5d000", 6.5, opacity=0.6), line("#e0a800", 6, opacity=0.16)
    rules = [
        (tr("Test trip, or your line"), "\"kind\" IN ('trip', 'line')", driven),
        (tr("Test trips near both markers"), "\"kind\" = 'nearby'", faint),
        (
            tr("Test trips from the origin"),
            "\"kind\" = 'onward'",
            line("#d98c00", 1.0, opacity=0.5),
        ),
    ]
    use_rules(layer, rules)


def style_evidence(layer: QgsVectorLayer) -> None:
    few = WELL_BACKED_TRIPS
    classes = [
        (tr("No trip: a guess"), '"trips" = 0', "#e7298a"),
        (tr("1 to {} trips").format(few - 1), f'"trips" > 0 AND "trips" < {few}', "#fdb863"),
        (tr("{} to 19 trips").format(few), f'"trips" >= {few} AND "trips" < 20', "#b2abd2"),
        (tr("20 trips or more"), '"trips" >= 20', PURPLE),
    ]
    use_rules(layer, [(label, rule, line(colour, 7.5)) for label, rule, colour in classes])
    layer.setOpacity(0.65)


def style_road_use(layer: QgsVectorLayer) -> None:
    classes = _share_classes((0, 0.05, 0.1, 0.25, 0.5, 0.75, 1), tr("{} to {}% of trips"), PURPLE)
    use_classes(layer, "probability", classes[::-1])
    layer.setOpacity(0.55)


def style_change(layer: QgsVectorLayer) -> None:
    breaks = (LEAST_CHANGE, 0.1, 0.3, 0.6, 1)
    gains = _share_classes(breaks, tr("Gains {} to {}% of trips"), symbols.TRIP_GAIN)
    losses = _share_classes(breaks, tr("Loses {} to {}% of trips"), symbols.TRIP_LOSS)
    use_classes(layer, "change", gains[::-1] + symbols.negated(losses))
    layer.setOpacity(0.8)


def _share_classes(breaks: Sequence[float], label: str, colour: str) -> list[ValueClass]:
    """A class between each pair of breaks. Its line's width is in proportion to its midpoint."""
    return [
        ValueClass(
            low,
            high if high < 1 else _ABOVE_ANY_SHARE,
            label.format(formats.count(100 * low), formats.count(100 * high)),
            line(colour, round(0.15 + _WIDEST_MM * (low + high) / 2, 2)),
        )
        for low, high in pairwise(breaks)
    ]


def style_alternatives(layer: QgsVectorLayer) -> None:
    """The labels are drawn as symbols: real labels would make QGIS relabel every layer."""
    plate = QgsGeometryGeneratorSymbolLayer.create({})
    plate.setGeometryExpression('make_point("label_lon", "label_lat")')
    plate.setSymbolType(Qgis.SymbolType.Marker)
    plate.setSubSymbol(symbols.text_plate("label"))
    plate.setRenderingPass(1)  # Above all the lines.
    dashed = symbols.stroke("#2d1457", 0.35, Qt.PenStyle.DashLine)
    rules = [
        (tr("Route"), "", QgsLineSymbol([dashed])),
        (tr("Its share of trips"), "", QgsLineSymbol([plate])),
    ]
    use_rules(layer, rules)
