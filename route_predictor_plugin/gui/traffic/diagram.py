"""Draws a junction's turning movements as a diagram that keeps its size at any scale.

Each movement is a point at the junction, with its arrow in a field, in millimetres on the screen.
"""

from dataclasses import replace
from itertools import cycle

from qgis.core import (
    Qgis,
    QgsEllipseSymbolLayer,
    QgsExpression,
    QgsFontMarkerSymbolLayer,
    QgsGeometryGeneratorSymbolLayer,
    QgsLineSymbol,
    QgsMarkerLineSymbolLayer,
    QgsMarkerSymbol,
    QgsProperty,
    QgsSymbolLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QColor, QFont

from ...bridge.messages import tr
from ...layers import DIAGRAM_LANE_M, FEW_TRIPS, MOVEMENTS, Answer, Row
from ..map import symbols
from ..map.answer_layers import rows_of
from ..map.places import geometry_of, length_m
from ..widgets import formats
from .styles import OBSERVED, OBSERVED_SECOND

DIAGRAM = replace(MOVEMENTS, geometry="Point", fields={**MOVEMENTS.fields, "arrow": "text"})

_LANE_MM = 4.0
_ARM_COLOURS = (OBSERVED, OBSERVED_SECOND, "#3f51b5", "#689f38", "#ad1457", "#6d4c41")
_FAINT = "#5a5a5a"  #: Darker than the streets under it.
#: `$geometry` is in the units of the symbol, which `@geometry` is not.
_PLACED = """rotate(
    translate(geom_from_wkt("arrow"), x($geometry), y($geometry)), -@map_rotation, $geometry
)"""
#: A number lies along its arrow, and is turned round where it would be upside down.
_UPRIGHT = 'if(x_at(geom_from_wkt("arrow"), 1) < x_at(geom_from_wkt("arrow"), 0), 180, 0)'


def diagram_rows(junction: Answer) -> list[Row]:
    lon, lat = junction["place"]
    east_mm, north_mm = (
        length_m([(lon, lat), degree_away]) * _LANE_MM / DIAGRAM_LANE_M
        for degree_away in ((lon + 1, lat), (lon, lat + 1))
    )
    rows: list[Row] = []
    for each in rows_of(MOVEMENTS, junction):
        # On a screen, y runs downwards.
        arrow = [((x - lon) * east_mm, (lat - y) * north_mm) for x, y in each["line"]]
        rows.append({**each, "place": (lon, lat), "arrow": geometry_of(arrow).asWkt(2)})
    return rows


def style_diagram(layer: QgsVectorLayer, movements: list[Answer]) -> None:
    """Each arm of entry has a colour, and the legend gives its total."""
    largest = max(each["trips"] for each in movements)
    width_mm, digits = f'0.3 + 2.2 * "trips" / {largest}', len(str(largest))
    rules = []
    for arm, colour in zip(dict.fromkeys(x["from_arm"] for x in movements), cycle(_ARM_COLOURS)):
        trips = sum(each["trips"] for each in movements if each["from_arm"] == arm)
        is_from_arm = QgsExpression.createFieldEqualityExpression("from_arm", arm)
        rules.append(
            (
                tr("From {}: {}").format(arm, formats.count(trips)),
                f'{is_from_arm} AND "trips" >= {FEW_TRIPS}',
                _placed(_arrow(colour, width_mm, "#000000", digits)),
            )
        )
    few = _placed(_arrow(_FAINT, "0.25", _FAINT, 1))
    rules.append((tr("Under {} trips: too few").format(FEW_TRIPS), f'"trips" < {FEW_TRIPS}', few))
    symbols.use_rules(layer, rules, order_by="trips")


def _placed(arrow: QgsLineSymbol) -> QgsMarkerSymbol:
    generator = QgsGeometryGeneratorSymbolLayer.create({})
    generator.setGeometryExpression(_PLACED)
    generator.setUnits(Qgis.RenderUnit.Millimeters)
    generator.setSymbolType(Qgis.SymbolType.Line)
    generator.setSubSymbol(arrow)
    return QgsMarkerSymbol([generator])


def _arrow(colour: str, width_mm: str, ink: str, digits: int) -> QgsLineSymbol:
    """A line with a head, and with its number on its tail. `width_mm` is an expression."""
    casing, stroke = symbols.stroke("#ffffff", 1.4), symbols.stroke(colour, 1.0)
    _define(casing, QgsSymbolLayer.Property.StrokeWidth, f"{width_mm} + 0.4")
    _define(stroke, QgsSymbolLayer.Property.StrokeWidth, width_mm)
    head = symbols.dot(colour, 3.0, "equilateral_triangle")
    head.setAngle(90)
    _define(head.symbolLayer(0), QgsSymbolLayer.Property.Size, f"2.6 + {width_mm}")
    plate = QgsEllipseSymbolLayer()
    plate.setShape(QgsEllipseSymbolLayer.Shape.Rectangle)
    plate.setSymbolWidth(2 + 2 * digits)
    plate.setSymbolHeight(3.7)
    plate.setFillColor(QColor("#ffffff"))
    plate.setStrokeColor(QColor(colour))
    number = QgsFontMarkerSymbolLayer(QFont().family(), "n", 3.1, QColor(ink))
    _define(number, QgsSymbolLayer.Property.Character, '"trips"')
    _define(number, QgsSymbolLayer.Property.Angle, _UPRIGHT)
    tip = _at(Qgis.MarkerLinePlacement.LastVertex, head)
    tail = _at(Qgis.MarkerLinePlacement.FirstVertex, QgsMarkerSymbol([plate, number]))
    symbol = QgsLineSymbol([casing, stroke, tip, tail])
    symbol.setClipFeaturesToExtent(False)
    return symbol


def _at(placement: Qgis.MarkerLinePlacement, marker: QgsMarkerSymbol) -> QgsMarkerLineSymbolLayer:
    layer = QgsMarkerLineSymbolLayer()
    layer.setPlacements(placement)
    layer.setSubSymbol(marker)
    return layer


def _define(layer: QgsSymbolLayer, key: QgsSymbolLayer.Property, expression: str) -> None:
    layer.setDataDefinedProperty(key, QgsProperty.fromExpression(expression))
