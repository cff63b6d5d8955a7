"""Draws what a click answers: routes, their reference, evidence, road use and closures."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from math import dist

from qgis.core import (
    Qgis,
    QgsGeometryGeneratorSymbolLayer,
    QgsLineSymbol,
    QgsSingleSymbolRenderer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import Qt

from ...bridge.messages import tr
from ...layers import ALTERNATIVES, ROAD_USE, ROUTES, Answer, LayerType, Row
from ..widgets import formats
from . import project_layers, symbols
from .places import Line, Place
from .project_layers import draw
from .symbols import PURPLE, ValueClass, line, use_classes, use_rules

#: A stretch that fewer training trips drove is little more than a guess.
WELL_BACKED_TRIPS = 5

_LANE_MM = 1.0
_LEAST_CHANGE = 0.005
_ABOVE_ANY_SHARE = 100.0  #: A share can exceed 1, by rounding or where trips drive a road twice.
_WIDEST_MM = 8.0
_LANE = "route_predictor/lane"

# Layers that only the dock has.
_REFERENCE = LayerType("reference", "Reference", "LineString", {"kind": "text"})
_EVIDENCE = LayerType("evidence", "Training trips on the route", "LineString", {"trips": "integer"})
_PICKED = LayerType("picked", "Picked roads", "LineString", {"road": "integer"})
_LABELLED_ALTERNATIVES = replace(
    ALTERNATIVES,
    fields={**ALTERNATIVES.fields, "label": "text", "label_lon": "number", "label_lat": "number"},
)


def rows_of(layer_type: LayerType, prediction: Answer | None) -> list[Row]:
    return list(layer_type.rows(prediction)) if prediction and layer_type.rows else []


def draw_routes(prediction: Answer) -> None:
    routes = rows_of(ROUTES, prediction)
    answered = {f"route/{route['model']}" for route in routes}
    drawn = {project_layers.role_of(each) for each in project_layers.find("route")}
    project_layers.empty(*drawn - answered)
    # A new layer goes on top, so draw the last first: the legend then has the table's order.
    for index, route in reversed(list(enumerate(routes))):
        style = partial(_style_route, model=route["model"])
        layer = draw(f"route/{route['model']}", ROUTES, [route], style, title=route["title"])
        if layer is not None:
            _set_lane(layer, index - (len(routes) - 1) / 2)


def route_symbol(model: str) -> QgsLineSymbol:
    colour, dash = symbols.model_pen(model)
    return QgsLineSymbol([symbols.stroke("#ffffff", 1.15), symbols.stroke(colour, 0.85, dash)])


def draw_reference(kind: str, lines: Sequence[Line]) -> None:
    rows = [{"line": each, "kind": kind} for each in lines]
    draw("reference", _REFERENCE, rows, _style_reference)


def draw_evidence(stretches: Sequence[Row]) -> None:
    draw("evidence", _EVIDENCE, stretches, _style_evidence)


def draw_road_use(prediction: Answer | None) -> None:
    draw("road use", ROAD_USE, rows_of(ROAD_USE, prediction), _style_road_use)


def draw_alternatives(prediction: Answer | None) -> None:
    routes = rows_of(ALTERNATIVES, prediction)
    places = _label_spots([each["line"] for each in routes])
    rows = [
        {**each, "label": formats.percent(each["share"]), "label_lon": lon, "label_lat": lat}
        for each, (lon, lat) in zip(routes, places, strict=True)
    ]
    draw("alternatives", _LABELLED_ALTERNATIVES, rows, _style_alternatives)


def draw_change(prediction: Answer | None) -> None:
    rows = [each for each in rows_of(ROAD_USE, prediction) if abs(each["change"]) >= _LEAST_CHANGE]
    draw("change", ROAD_USE, rows, _style_change, title=tr("Change from the closure"))


def draw_picked(role: str, title: str, colour: str, picked: Answer) -> None:
    """Each direction of a street is drawn to its right, with an arrow."""

    def style(layer: QgsVectorLayer) -> None:
        layer.setRenderer(QgsSingleSymbolRenderer(symbols.directed_line(colour)))

    roads = zip(picked["roads"], picked["lines"], strict=True)
    draw(role, _PICKED, [{"road": road, "line": each} for road, each in roads], style, title=title)


def _label_spots(lines: Sequence[Line]) -> list[Place]:
    """For each line, a place on a stretch that is its alone, away from the labels before it."""
    uses = Counter(place for each in lines for place in set(each))
    spots: list[Place] = []
    for each in lines:
        fewest = min(map(uses.__getitem__, each))
        own = [place for place in each if uses[place] == fewest]
        choices = [own[len(own) * eighth // 8] for eighth in (4, 3, 5, 2, 6, 1, 7)]
        spots.append(max(choices, key=lambda x: min((dist(x, y) for y in spots), default=0)))
    return spots


def _style_route(layer: QgsVectorLayer, model: str) -> None:
    layer.setRenderer(QgsSingleSymbolRenderer(route_symbol(model)))


def _set_lane(layer: QgsVectorLayer, lane: float) -> None:
    """Run side by side, so that routes over the same road all show."""
    if layer.customProperty(_LANE) == str(lane) or project_layers.is_changed(layer):
        return
    layer.setCustomProperty(_LANE, str(lane))
    if layer.renderer().type() == "singleSymbol":
        for stroke in layer.renderer().symbol().symbolLayers():
            if stroke.layerType() == "SimpleLine":
                stroke.setOffset(lane * _LANE_MM)
    project_layers.accept_changes(layer)


def _style_reference(layer: QgsVectorLayer) -> None:
    driven, faint = line("#f5d000", 6.5, opacity=0.6), line("#e0a800", 6, opacity=0.16)
    rules = [
        (tr("Test trip, or your line"), "\"kind\" IN ('trip', 'line')", driven),
        (tr("Held-out trips nearby"), "\"kind\" = 'nearby'", faint),
        (tr("Held-out trips onward"), "\"kind\" = 'onward'", line("#d98c00", 1.0, opacity=0.5)),
    ]
    use_rules(layer, rules)


def _style_evidence(layer: QgsVectorLayer) -> None:
    few = WELL_BACKED_TRIPS
    classes = [
        (tr("None: a guess"), '"trips" = 0', "#e7298a"),
        (f"1–{few - 1}", f'"trips" > 0 AND "trips" < {few}', "#fdb863"),
        (f"{few}–19", f'"trips" >= {few} AND "trips" < 20', "#b2abd2"),
        (tr("20 or more"), '"trips" >= 20', PURPLE),
    ]
    use_rules(layer, [(label, rule, line(colour, 7.5)) for label, rule, colour in classes])
    layer.setOpacity(0.65)


def _style_road_use(layer: QgsVectorLayer) -> None:
    classes = _share_classes((0, 0.05, 0.1, 0.25, 0.5, 0.75, 1), tr("{} to {} of trips"), PURPLE)
    use_classes(layer, "probability", classes[::-1])
    layer.setOpacity(0.55)


def _style_change(layer: QgsVectorLayer) -> None:
    breaks = (_LEAST_CHANGE, 0.1, 0.3, 0.6, 1)
    gains = _share_classes(breaks, tr("Gains {} to {} of trips"), symbols.GAIN)
    losses = _share_classes(breaks, tr("Loses {} to {} of trips"), symbols.LOSS)
    use_classes(layer, "change", gains[::-1] + symbols.negated(losses))
    layer.setOpacity(0.8)


def _share_classes(breaks: Sequence[float], label: str, colour: str) -> list[ValueClass]:
    """Each class is as wide as the middle of its range of shares."""
    return [
        ValueClass(
            low,
            high if high < 1 else _ABOVE_ANY_SHARE,
            label.format(formats.percent(low), formats.percent(high)),
            line(colour, round(0.15 + _WIDEST_MM * (low + high) / 2, 2)),
        )
        for low, high in pairwise(breaks)
    ]


def _style_alternatives(layer: QgsVectorLayer) -> None:
    """The labels are symbols. Real ones would have QGIS label every layer again at each click."""
    labels = QgsGeometryGeneratorSymbolLayer.create({})
    labels.setGeometryExpression('make_point("label_lon", "label_lat")')
    labels.setSymbolType(Qgis.SymbolType.Marker)
    labels.setSubSymbol(symbols.text("label"))
    labels.setRenderingPass(1)
    dashed = symbols.stroke("#2d1457", 0.35, Qt.PenStyle.DashLine)
    renderer = QgsSingleSymbolRenderer(QgsLineSymbol([dashed, labels]))
    renderer.setUsingSymbolLevels(True)
    layer.setRenderer(renderer)
