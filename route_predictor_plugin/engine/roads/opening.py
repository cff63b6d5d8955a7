"""Opens the roads as a `Table`, including the formats that only roads come in."""

import os
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from ...settings import RoadSettings
from ..core.errors import InputError
from ..reading.columns import find_column
from ..reading.opening import CSV, extension, local_path, open_table
from ..reading.table import Table
from . import rules
from .layouts import LAYOUTS
from .osm import is_osm_file, open_osm


def open_roads(source: Any, settings: RoadSettings) -> Table:
    """The table behind a path, a GeoDataFrame or a networkx graph."""
    if is_osm_file(source):
        if settings.roads_encoding:
            raise InputError("An OpenStreetMap file needs no encoding; leave roads_encoding out.")
        return open_osm(source, _osm_keys(settings), settings.roads_layer)
    path = local_path(source) if isinstance(source, str | os.PathLike) else None
    if path and extension(path) == ".graphml" and path.is_file():
        from .graphs import read_graphml

        return replace(open_roads(read_graphml(path), settings), name=path.name)
    if not path and not isinstance(source, pd.DataFrame) and hasattr(source, "edges"):
        from .graphs import from_networkx

        source = from_networkx(source)
    opener = partial(
        open_table, encoding=settings.roads_encoding, encoding_setting="roads_encoding"
    )
    table = opener(
        source, settings.roads_layer, ("LineString", "Curve"), layer_setting="roads_layer"
    )
    is_gmns = all(find_column(table.fields, name) for name in LAYOUTS["gmns"].signatures[0])
    if is_gmns and path and extension(path) in CSV:
        from .gmns import with_lines

        return with_lines(table, path, opener)
    if is_gmns and not table.has_geometry:
        raise InputError(
            f"The links of {table.name} need their nodes; choose link.csv itself, unzipped, with"
            " node.csv in the same folder."
        )
    if not table.has_geometry:
        raise InputError(f"{table.name} has no geometry; choose a line layer for the roads.")
    return table


def _osm_keys(settings: RoadSettings) -> list[str]:
    """The tags to read from an OpenStreetMap file."""
    roles = ("road_id", "road_class", "direction", "access", "road_name", "speed_limit")
    named = filter(None, (getattr(settings, role) for role in roles))
    labels = ("name", "maxspeed", "maxspeed:backward")
    return [*rules.tags_for(settings.mode), *labels, *named, *settings.attributes]
