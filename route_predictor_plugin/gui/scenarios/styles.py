"""Styles for a scenario, for what its changes caught, and for the traffic counts."""

from qgis.core import (
    Qgis,
    QgsExpression,
    QgsLineSymbol,
    QgsMarkerLineSymbolLayer,
    QgsMarkerSymbol,
    QgsSingleSymbolRenderer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import Qt

from ...bridge.messages import tr
from ..map import symbols
from ..map.study_styles import style_streets
from ..map.symbols import dot, stroke, use_rules
from .changes import BAN_TURN, CLOSE, NEW_ROAD, ONE_WAY, SPEED, titles

#: In the layer of what was caught, the kind of a change that cannot be applied.
PROBLEM = "problem"
_FARTHEST_ARROWS_SCALE = 30_000
COLOURS = {
    CLOSE: symbols.CLOSED,
    ONE_WAY: "#222222",
    BAN_TURN: symbols.WINE,
    SPEED: symbols.PURPLE,
    NEW_ROAD: symbols.GREEN,
}


def style_scenario(layer: QgsVectorLayer) -> None:
    """Thin lines, as they were drawn. The layer of what they caught lies under them."""
    drawn = {
        CLOSE: [stroke(COLOURS[CLOSE], 0.4, Qt.PenStyle.DashLine)],
        ONE_WAY: [stroke("#ffffff", 1.0), stroke(COLOURS[ONE_WAY], 0.4), _arrowhead(ONE_WAY)],
        BAN_TURN: [stroke("#ffffff", 1.0), stroke(COLOURS[BAN_TURN], 0.4), _arrowhead(BAN_TURN)],
        SPEED: [stroke(COLOURS[SPEED], 0.4, Qt.PenStyle.DashLine)],
        NEW_ROAD: [stroke(COLOURS[NEW_ROAD], 0.4, Qt.PenStyle.DashLine)],
    }
    rules = [(titles()[kind], _is(kind), QgsLineSymbol(parts)) for kind, parts in drawn.items()]
    use_rules(layer, [*rules, (tr("Other"), "ELSE", symbols.line(symbols.GREY, 0.4))])


def style_caught(layer: QgsVectorLayer) -> None:
    """The legend has only the kinds of change that the layer holds."""
    sign = QgsMarkerLineSymbolLayer()
    sign.setPlacements(Qgis.MarkerLinePlacement.FirstVertex)
    sign.setRotateSymbols(False)
    sign.setSubSymbol(
        QgsMarkerSymbol.createSimple({"name": "triangle", "size": "4", "color": symbols.ORANGE})
    )
    problem = QgsLineSymbol([stroke(symbols.ORANGE, 1.4), sign])
    legend = {kind: (title, symbols.taped_line(COLOURS[kind])) for kind, title in titles().items()}
    legend[PROBLEM] = tr("Has a problem"), problem
    held = layer.uniqueValues(layer.fields().indexOf("change"))
    use_rules(
        layer,
        [(title, _is(kind), symbol) for kind, (title, symbol) in legend.items() if kind in held],
    )


def style_traced(layer: QgsVectorLayer) -> None:
    layer.setRenderer(QgsSingleSymbolRenderer(symbols.taped_line(symbols.BLUE)))


def style_counts(layer: QgsVectorLayer) -> None:
    geh = 'coalesce("geh_left_out", "geh")'
    rules = [
        (tr("GEH under 5"), f"{geh} < 5", dot(symbols.BLUE, 3)),
        (tr("GEH from 5 to 10"), f"{geh} >= 5 AND {geh} <= 10", dot(symbols.ORANGE, 3, "square")),
        (tr("GEH over 10"), f"{geh} > 10", dot(symbols.VERMILION, 3.8, "diamond")),
        (tr("Not used"), f"{geh} IS NULL", dot(symbols.GREY, 2)),
    ]
    use_rules(layer, rules)


def show_directions(streets: QgsVectorLayer, is_from_afar: bool) -> None:
    """The streets' arrows show close up. From afar, they can show on roads with room for one."""
    style_streets(streets)
    if is_from_afar:
        arrows = streets.renderer().rootRule().children()[-1]
        arrows.setMinimumScale(_FARTHEST_ARROWS_SCALE)
        arrows.setFilterExpression('"length_m" > @map_scale * 0.004')  # 4 mm on the screen.
    streets.triggerRepaint()


def _is(kind: str) -> str:
    return str(QgsExpression.createFieldEqualityExpression("change", kind))


def _arrowhead(kind: str) -> QgsMarkerLineSymbolLayer:
    marker = symbols.arrowheads(COLOURS[kind], 7)
    marker.setPlacements(Qgis.MarkerLinePlacement.LastVertex)
    return marker
