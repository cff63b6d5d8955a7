"""Draws the answer to a click: routes, their reference, evidence, road use and its change."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import dist

from qgis.core import (
    QgsVectorLayer,
)

from ...bridge.messages import tr
from ...layers import ALTERNATIVES, ROAD_USE, ROUTES, ROUTES_BEFORE, Answer, LayerType, Row
from ..widgets import formats
from . import answer_styles, project_layers
from .places import Line, Place
from .project_layers import draw

_LANE_GAP_MM = 0.15
_LANE = "route_predictor/lane"

# Layers that only the dock has.
_REFERENCE = LayerType("reference", "Reference", "LineString", {"kind": "text"})
_EVIDENCE = LayerType("evidence", "Training trips on the route", "LineString", {"trips": "integer"})
_LABELLED_ALTERNATIVES = replace(
    ALTERNATIVES,
    fields={**ALTERNATIVES.fields, "label": "text", "label_lon": "number", "label_lat": "number"},
)


def rows_of(layer_type: LayerType, prediction: Answer | None) -> list[Row]:
    return list(layer_type.rows(prediction)) if prediction and layer_type.rows else []


def draw_routes(prediction: Answer) -> None:
    routes = rows_of(ROUTES, prediction)
    # Found once for all the routes: looking for layers is a large part of a click's time in QGIS.
    layers = {project_layers.role_of(each): each for each in project_layers.find("route")}
    widths_mm = [
        answer_styles.route_width_mm(is_best=each["model"] == prediction["best"]) for each in routes
    ]
    # A new layer goes on top, so draw the last first: the legend then has the table's order.
    for index, route in reversed(list(enumerate(routes))):
        role = f"route/{route['model']}"
        layer = layers.pop(role, None)
        if layer is None or not project_layers.refill(layer, ROUTES, [route]):
            style = partial(answer_styles.style_route, model=route["model"])
            layer = draw(role, ROUTES, [route], style, title=route["title"])
        if layer is not None:
            _set_lane(layer, widths_mm, index)
    for unanswered in layers.values():
        project_layers.refill(unanswered, ROUTES, [])


def draw_before(route: Row | None) -> None:
    """The way that a route went before the scenario."""
    rows = [{**route, **route["before"]}] if route and route["before"] else []
    draw("before", ROUTES_BEFORE, rows, answer_styles.style_before)


def draw_reference(kind: str, lines: Sequence[Line]) -> None:
    rows = [{"line": each, "kind": kind} for each in lines]
    draw("reference", _REFERENCE, rows, answer_styles.style_reference)


def draw_evidence(stretches: Sequence[Row]) -> None:
    draw("evidence", _EVIDENCE, stretches, answer_styles.style_evidence)


def draw_road_use(prediction: Answer | None) -> None:
    draw("road use", ROAD_USE, rows_of(ROAD_USE, prediction), answer_styles.style_road_use)


def draw_alternatives(prediction: Answer | None) -> None:
    routes = rows_of(ALTERNATIVES, prediction)
    places = _label_places([each["line"] for each in routes])
    rows = [
        {**each, "label": formats.percent(each["share"]), "label_lon": lon, "label_lat": lat}
        for each, (lon, lat) in zip(routes, places, strict=True)
    ]
    draw("alternatives", _LABELLED_ALTERNATIVES, rows, answer_styles.style_alternatives)


def draw_change(prediction: Answer | None) -> None:
    rows = [
        each
        for each in rows_of(ROAD_USE, prediction)
        if abs(each["change"]) >= answer_styles.LEAST_CHANGE
    ]
    draw("change", ROAD_USE, rows, answer_styles.style_change, title=tr("Change for this trip"))


def _label_places(lines: Sequence[Line]) -> list[Place]:
    """For each line, a vertex that the fewest other lines share, far from the earlier labels."""
    lines_at = Counter(place for line in lines for place in set(line))
    labels: list[Place] = []

    def clearance(place: Place) -> float:
        return min((dist(place, label) for label in labels), default=0)

    for line in lines:
        fewest = min(lines_at[place] for place in line)
        unshared = [place for place in line if lines_at[place] == fewest]
        # Seven candidates, from the middle outwards, so that a tie goes to the most central.
        candidates = [unshared[len(unshared) * eighth // 8] for eighth in (4, 3, 5, 2, 6, 1, 7)]
        labels.append(max(candidates, key=clearance))
    return labels


def _set_lane(layer: QgsVectorLayer, widths_mm: Sequence[float], lane: int) -> None:
    """Offset the line sideways into its own lane, so that routes on the same road all show."""
    key = f"{lane} of {list(widths_mm)}"
    if layer.customProperty(_LANE) == key or project_layers.is_changed(layer):
        return
    layer.setCustomProperty(_LANE, key)
    spans_mm = [width_mm + _LANE_GAP_MM for width_mm in widths_mm]
    offset_mm = (sum(spans_mm[:lane]) - sum(spans_mm[lane + 1 :])) / 2
    answer_styles.fit_route_symbol(layer.renderer().symbol(), widths_mm[lane], offset_mm)
    project_layers.accept_changes(layer)
    layer.legendChanged.emit()
