"""Each model's colour, and the symbols and renderers that the styles are made of."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from qgis.core import (
    Qgis,
    QgsEllipseSymbolLayer,
    QgsFeatureRequest,
    QgsFontMarkerSymbolLayer,
    QgsGraduatedSymbolRenderer,
    QgsLineSymbol,
    QgsMarkerLineSymbolLayer,
    QgsMarkerSymbol,
    QgsProperty,
    QgsReadWriteContext,
    QgsRendererRange,
    QgsRuleBasedRenderer,
    QgsSimpleLineSymbolLayer,
    QgsSymbol,
    QgsSymbolLayer,
    QgsSymbolLayerUtils,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QColor, QFont, QIcon, QPixmap
from qgis.PyQt.QtXml import QDomDocument

from ...settings import MODELS

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, GREEN, VERMILION, ORANGE = "#0072b2", "#009e73", "#d55e00", "#e69f00"
PINK, SKY = "#cc79a7", "#56b4e9"
GREY, PURPLE, WINE = "#6b6b6b", "#5e3c99", "#882255"
CLOSED = "#d7191c"
#: A change in where one trip may go. `layers.GAIN` and `LOSS` are for the traffic of many.
TRIP_GAIN, TRIP_LOSS = "#e7298a", "#80cdc1"

#: In the order of MODELS. No default model is orange: it would fade into the gold reference.
_MODEL_COLOURS = (GREY, PINK, GREEN, VERMILION, BLUE, ORANGE, WINE)
_DASHES = (Qt.PenStyle.SolidLine, Qt.PenStyle.DashLine, Qt.PenStyle.DotLine)


def model_pen(model: str) -> tuple[str, Qt.PenStyle]:
    """A model's colour and dash. When the colours run out, they repeat with another dash."""
    if model not in MODELS:  # A variant of a model, such as NeuroMLR with greedy search.
        return SKY, Qt.PenStyle.DotLine
    cycle, index = divmod(list(MODELS).index(model), len(_MODEL_COLOURS))
    return _MODEL_COLOURS[index], _DASHES[cycle % len(_DASHES)]


@cache
def swatch(model: str) -> QIcon:
    pixmap = QPixmap(8, 16)
    pixmap.fill(QColor(model_pen(model)[0]))
    icon = QIcon(pixmap)
    icon.addPixmap(pixmap, QIcon.Mode.Selected)
    return icon


def stroke(
    colour: str, width_mm: float, dash: Qt.PenStyle = Qt.PenStyle.SolidLine
) -> QgsSimpleLineSymbolLayer:
    layer = QgsSimpleLineSymbolLayer(QColor(colour), width_mm, dash)
    layer.setPenJoinStyle(Qt.PenJoinStyle.RoundJoin)
    layer.setPenCapStyle(Qt.PenCapStyle.RoundCap)
    return layer


def line(
    colour: str, width_mm: float, *, opacity: float = 1.0, width: str = "", offset: str = ""
) -> QgsLineSymbol:
    """`width` and `offset` are expressions, in millimetres."""
    layer = stroke(colour, width_mm)
    for key, expression in (
        (QgsSymbolLayer.Property.StrokeWidth, width),
        (QgsSymbolLayer.Property.Offset, offset),
    ):
        if expression:
            layer.setDataDefinedProperty(key, QgsProperty.fromExpression(expression))
    symbol = QgsLineSymbol([layer])
    symbol.setOpacity(opacity)
    return symbol


def arrowheads(colour: str, size_mm: float) -> QgsMarkerLineSymbolLayer:
    """One in the middle of each line, pointing along it."""
    head = {"name": "arrowhead", "size": str(size_mm), "outline_width": str(size_mm / 9)}
    arrows = QgsMarkerLineSymbolLayer()
    arrows.setPlacements(Qgis.MarkerLinePlacement.CentralPoint)
    arrows.setSubSymbol(
        QgsMarkerSymbol.createSimple(head | {"color": colour, "outline_color": colour})
    )
    return arrows


def directed_line(colour: str) -> QgsLineSymbol:
    """A line with an arrowhead to its right, so that a two-way street shows one on each side.

    The arrowhead has no shaft, which from afar would look like a street.
    """
    arrows = arrowheads(colour, 5)
    arrows.setOffset(3.2)
    return QgsLineSymbol([stroke(colour, 2.2), arrows])


def taped_line(colour: str) -> QgsLineSymbol:
    """A broad line with white bars, like barrier tape, so that it is never taken for traffic."""
    bars = stroke("#ffffff", 0.9)
    bars.setPenCapStyle(Qt.PenCapStyle.FlatCap)
    bars.setUseCustomDashPattern(True)
    bars.setCustomDashVector([1.0, 1.4])
    return QgsLineSymbol([stroke(colour, 1.9), bars])


def dot(colour: str, size_mm: float, shape: str = "circle") -> QgsMarkerSymbol:
    return QgsMarkerSymbol.createSimple(
        {"name": shape, "color": colour, "size": str(size_mm), "outline_style": "no"}
    )


def text_plate(field: str) -> QgsMarkerSymbol:
    """A field's text on a white rectangle, about five digits wide. The legend shows a % sign."""
    plate = QgsEllipseSymbolLayer()
    plate.setShape(QgsEllipseSymbolLayer.Shape.Rectangle)
    plate.setSymbolWidth(11)
    plate.setSymbolHeight(4.6)
    plate.setFillColor(QColor("#ffffff"))
    plate.setStrokeColor(QColor(PURPLE))
    letters = QgsFontMarkerSymbolLayer(QFont().family(), "%", 3.2, QColor("#000000"))
    letters.setDataDefinedProperty(QgsSymbolLayer.Property.Character, QgsProperty.fromField(field))
    return QgsMarkerSymbol([plate, letters])


class ValueClass(NamedTuple):
    """One entry of a graduated legend."""

    low: float
    high: float
    label: str
    symbol: QgsSymbol


def negated(classes: Sequence[ValueClass]) -> list[ValueClass]:
    return [each._replace(low=-each.high, high=-each.low) for each in classes]


def use_classes(layer: QgsVectorLayer, field: str, classes: Sequence[ValueClass]) -> None:
    ranges = [QgsRendererRange(low, high, symbol, label) for low, high, label, symbol in classes]
    layer.setRenderer(QgsGraduatedSymbolRenderer(field, ranges))


def use_rules(
    layer: QgsVectorLayer, rules: Sequence[tuple[str, str, QgsSymbol]], *, order_by: str = ""
) -> None:
    """Each rule is a label, a filter expression and a symbol."""
    root = QgsRuleBasedRenderer.Rule(None)
    for label, expression, symbol in rules:
        root.appendChild(
            QgsRuleBasedRenderer.Rule(_reread(symbol), filterExp=expression, label=label)
        )
    renderer = QgsRuleBasedRenderer(root)
    if order_by:
        renderer.setOrderBy(QgsFeatureRequest.OrderBy([QgsFeatureRequest.OrderByClause(order_by)]))
        renderer.setOrderByEnabled(True)
    layer.setRenderer(renderer)


def _reread(symbol: QgsSymbol) -> QgsSymbol:
    """The symbol as a saved project gives it back, where a geometry generator has another colour.

    Otherwise its layer would be taken, once reopened, for one that the user has restyled.
    """
    context, document = QgsReadWriteContext(), QDomDocument()
    saved = QgsSymbolLayerUtils.saveSymbol("", symbol, document, context)
    return QgsSymbolLayerUtils.loadSymbol(saved, context)
