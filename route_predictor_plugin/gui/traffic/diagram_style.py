"""The style of a junction's turning movements: a diagram that keeps its size at any scale."""

from qgis.core import (
    Qgis,
    QgsEllipseSymbolLayer,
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
from ...layers import DIAGRAM_RADIUS_M, FEW_TRIPS
from ..map import symbols
from ..map.places import Place
from .styles import OBSERVED

_RADIUS_MM = 33
_FAINT = "#a0a0a0"
#: A number lies along its arrow, and is turned round where it would be upside down.
_UPRIGHT = "if(x_at(@geometry, 1) < x_at(@geometry, 0), 180, 0)"


def style_movements(layer: QgsVectorLayer, centre: Place, largest: int) -> None:
    width_mm = f'0.3 + 2.2 * "trips" / {largest}'
    rules = [
        (
            tr("Observed trips; the widest is {}").format(largest),
            f'"trips" >= {FEW_TRIPS}',
            _scaled(_arrow(OBSERVED, width_mm, "#000000", len(str(largest))), centre),
        ),
        (
            tr("Under {} trips: too few").format(FEW_TRIPS),
            f'"trips" < {FEW_TRIPS}',
            _scaled(_arrow(_FAINT, "0.3", "#707070", 1), centre),
        ),
    ]
    symbols.use_rules(layer, rules, order_by="trips")


def _scaled(arrow: QgsLineSymbol, centre: Place) -> QgsLineSymbol:
    """Draw each line enlarged about the centre, to a fixed size on the screen or the page."""
    factor = f"@map_scale * {_RADIUS_MM / 1000 / DIAGRAM_RADIUS_M}"
    generator = QgsGeometryGeneratorSymbolLayer.create({})
    generator.setGeometryExpression(
        f"scale(@geometry, {factor}, {factor}, make_point({centre[0]}, {centre[1]}))"
    )
    generator.setSymbolType(Qgis.SymbolType.Line)
    generator.setSubSymbol(arrow)
    return QgsLineSymbol([generator])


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
