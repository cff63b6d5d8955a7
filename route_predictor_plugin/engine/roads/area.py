"""Finds the roads in the area that is wanted, and says why if there are none."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import shapely

from ...settings import RoadSettings
from ..core.errors import InputError, QuestionError
from ..reading.columns import read_table
from ..reading.table import WGS84, Bounds, Table
from .features import Features, feature_batches, read_features
from .fields import RoadFields
from .network import Network
from .projection import to_degrees

_BOX_STEP_M = 10_000.0  #: A box in metres gets a vertex this often, as its sides bend in degrees.


def widened_to_grid(box: Bounds, margin_deg: float, lines_per_deg: int) -> Bounds:
    """A box widened by a margin and then out to a grid, so that no edge reveals a trip's end."""

    def widened(low: float, high: float, margin: float, limit: float) -> tuple[float, float]:
        # Rounding first keeps an edge that is already on the grid where it is.
        first = math.floor(round((low - margin) * lines_per_deg, 6))
        last = math.ceil(round((high + margin) * lines_per_deg, 6))
        return max(first / lines_per_deg, -limit), min(last / lines_per_deg, limit)

    south, north = widened(box[1], box[3], margin_deg, 90.0)
    narrowing = max(math.cos(math.radians(max(-south, north))), 0.1)
    west, east = widened(box[0], box[2], margin_deg / narrowing, 180.0)
    return west, south, east, north


def read_area(source: str) -> Any:
    layer = read_table(source)
    shapes = layer.to_crs(WGS84).geometry.make_valid() if hasattr(layer, "to_crs") else []
    area = shapely.union_all(shapes)
    if not area.area > 0:
        raise InputError(f"The area {source} holds no polygon; choose a polygon layer.")
    shapely.prepare(area)
    return area


def features_in_area(
    table: Table, fields: RoadFields, settings: RoadSettings, area: Any, extent: Bounds | None
) -> Features:
    """The features in the user's area, or else in the extent. If there are none, say why."""
    features = read_features(table, fields, settings, extent if area is None else area.bounds)
    if features and area is not None:
        inside = shapely.intersects(area, features.shapes)
        features = Features(*(column[inside] for column in features))
        if not inside.any():
            features = None
        elif extent and not area.intersects(shapely.box(*extent)):
            raise InputError("The GPS lies outside the area that was given; choose another area.")
    if features and not np.isnan(shapely.bounds(features.shapes)).all():
        return features
    batches = (
        shapely.bounds(each.shapes) for each in feature_batches(table, fields, settings, None)
    )
    bounds = next((each for each in batches if not np.isnan(each).all()), None)
    if bounds is None:
        raise InputError(f"{table.name} has no lines; choose a layer that holds the roads.")
    if area is not None or extent is None:
        raise InputError(f"No road of {table.name} lies in the area given; choose another area.")
    swapped = feature_batches(table, fields, settings, _swapped(extent))
    is_swapped = any(shapely.is_geometry(batch.shapes).any() for batch in swapped)
    remedy = "choose roads that cover the trips"
    raise _far_apart_error(extent, tuple(np.nanmedian(bounds[:, :2], axis=0)), is_swapped, remedy)


def check_reach(network: Network, extent: Bounds) -> None:
    """Refuse GPS whose extent in degrees lies wholly outside that of a study's roads."""
    xy = network.shapes.values
    box = shapely.box(*xy.min(axis=0), *xy.max(axis=0)).segmentize(_BOX_STEP_M)
    roads = shapely.transform(box, partial(to_degrees, network.centre)).envelope
    if not roads.intersects(shapely.box(*extent)):
        is_swapped = roads.intersects(shapely.box(*_swapped(extent)))
        raise _far_apart_error(extent, network.centre, is_swapped, "match the GPS into a new study")


def _swapped(extent: Bounds) -> Bounds:
    west, south, east, north = extent
    return south, west, north, east


def _far_apart_error(
    extent: Bounds, roads: Sequence[float], is_swapped: bool, remedy: str
) -> InputError:
    west, south, east, north = extent
    lon, lat = (west + east) / 2, (south + north) / 2
    places = (
        f"The GPS lies around longitude {lon:.2f}, latitude {lat:.2f} and the roads around"
        f" {roads[0]:.2f}, {roads[1]:.2f}"
    )
    if is_swapped:
        return QuestionError(
            f"{places}, so latitude and longitude seem swapped; to swap the GPS's back, set"
            " gps_shift to swapped.",
            {"Swap them back": {"gps_shift": "swapped"}},
        )
    return InputError(
        f"{places}, so they seem to be from another city; {remedy}, or check each layer's CRS."
    )
