"""GMNS's link.csv, which may leave its lines and its CRS to the files beside it."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import shapely

from ..core.arrays import Array
from ..core.errors import InputError
from ..reading.columns import all_rows, find_column, ids, numbers, read_table
from ..reading.geometry import shapes_of
from ..reading.opening import open_table
from ..reading.table import GEOMETRY, WGS84, Table

_ENDS = ("from_node_id", "to_node_id")


def with_lines(links: Table, path: Path, opener: Callable[[Path], Table]) -> Table:
    """The links, each with its own line, or that in geometry.csv, or one between its nodes."""
    frame, shapes = _rows(links)
    if (geometries := _beside(path, "geometry")) and find_column(frame, "geometry_id"):
        rows, known = _rows(opener(geometries))
        shared = _looked_up(known, _ids(rows, "geometry_id"), _ids(frame, "geometry_id"))
        shapes = np.where(shapely.is_missing(shapes), shared, shapes)
    if shapely.is_missing(shapes).any() and (nodes := _beside(path, "node")):
        lines = _straight_lines(frame, opener(nodes))
        shapes = np.where(shapely.is_missing(shapes), lines, shapes)
    if shapely.is_missing(shapes).all():
        raise InputError(f"{links.name} has no geometry; put its node.csv in the same folder.")
    crs = _stated_crs(path)
    table = open_table(geopandas.GeoDataFrame(frame, geometry=shapes, crs=WGS84))
    return replace(
        table, name=links.name, crs=crs or WGS84, is_crs_assumed=not crs, skipped=links.skipped
    )


def _beside(path: Path, name: str) -> Path | None:
    """The network's file of that name: `town_node.csv` beside `town_link.csv`."""
    file = path.with_name(path.name.replace("link", name))
    if file == path or not file.exists():
        file = path.with_name(f"{name}.csv")
    return file if file.exists() else None


def _stated_crs(path: Path) -> str | None:
    config = path.with_name("config.csv")
    settings = read_table(config) if config.exists() else pd.DataFrame()
    field = find_column(settings, "crs")
    return str(settings[field].iloc[0] or "") or None if field else None


def _rows(table: Table) -> tuple[pd.DataFrame, Array]:
    """A table's cells, and each row's geometry or None."""
    rows = all_rows(table, table.fields)
    shapes = shapes_of(rows[GEOMETRY]) if table.has_geometry else np.full(len(rows), None)
    return rows.select(table.fields).to_pandas(), shapes


def _column(frame: pd.DataFrame, name: str) -> pd.Series:
    field = find_column(frame, name)
    if field is None:
        raise InputError(f"A GMNS file beside the links has no field {name}; add that field.")
    return frame[field]


def _ids(frame: pd.DataFrame, name: str) -> pd.Index:
    return pd.Index(ids(_column(frame, name)).to_pandas())


def _looked_up(shapes: Array, names: pd.Index, wanted: pd.Index) -> Array:
    """The shape of each wanted name, or None."""
    is_first = ~names.duplicated()
    return np.append(shapes[is_first], [None])[names[is_first].get_indexer(wanted)]


def _straight_lines(links: pd.DataFrame, nodes: Table) -> Array:
    rows, _ = _rows(nodes)
    points = shapely.points(*(numbers(_column(rows, name)) for name in ("x_coord", "y_coord")))
    tail, head = (_looked_up(points, _ids(rows, "node_id"), _ids(links, end)) for end in _ENDS)
    lines = shapely.shortest_line(tail, head)
    if not find_column(links, "dir_flag"):
        return lines
    # The reader turns round every line whose dir_flag is -1.
    return np.where(_ids(links, "dir_flag") == "-1", shapely.reverse(lines), lines)
