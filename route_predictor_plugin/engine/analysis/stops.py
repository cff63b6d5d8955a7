"""Reads the stops on the way: places, or layers of points."""

import os
from collections.abc import Iterable
from typing import Any

import pandas as pd

from ..core.answers import Place
from ..core.errors import InputError
from .picking import read_geometries

MAX_STOPS = 25
_LAYER = str | os.PathLike | pd.DataFrame


def read_stops(via: Any) -> list[Place]:
    """`via` is a layer, or a list of places and layers. Places are checked as they are snapped."""
    if via is None:
        return []
    if isinstance(via, _LAYER) or not isinstance(via, Iterable):
        via = [via]
    stops: list[Place] = []
    for each in via:
        stops += _points_of(each) if isinstance(each, _LAYER) else [each]
    if len(stops) > MAX_STOPS:
        raise InputError(f"There are {len(stops):,} stops; give at most {MAX_STOPS}.")
    return stops


def _points_of(source: Any) -> list[Place]:
    import shapely

    points = read_geometries(source, "stops")
    if points.empty or points.is_empty.any() or (shapely.get_dimensions(points) != 0).any():
        raise InputError(
            "The layer of stops is empty, or has a feature that is not a point; give it one point"
            " for each stop, in order."
        )
    return [(lon, lat) for lon, lat in shapely.get_coordinates(points).tolist()]
