"""Layers as GeoDataFrames, for callers in Python."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ..core.arrays import Ragged, offsets_of
from ..reading.table import WGS84
from .streams import Layer, layer_of_lines


def line_frame(lines: Ragged, table: pd.DataFrame) -> gpd.GeoDataFrame:
    """Give each row of a table its line, which has at least two vertices."""
    return frame_of(layer_of_lines(lines, table))


def frame_of(layer: Layer) -> gpd.GeoDataFrame:
    make = shapely.points if layer.kind == "Point" else shapely.linestrings
    tables, geometries = [], []
    for table, shapes in layer.batches:
        tables.append(table)
        geometries.append(np.full(shapes.rows, None))
        if len(shapes.values):
            make(shapes.values, indices=shapes.owners, out=geometries[-1])
    whole = pd.concat(tables, ignore_index=True)
    return gpd.GeoDataFrame(whole, geometry=np.concatenate(geometries), crs=WGS84)


def layer_of_frame(frame: gpd.GeoDataFrame) -> Layer:
    """The way back from `line_frame`."""
    counts = shapely.get_num_coordinates(frame.geometry.array)
    lines = Ragged(shapely.get_coordinates(frame.geometry.array), offsets_of(counts))
    return layer_of_lines(lines, pd.DataFrame(frame.drop(columns=frame.active_geometry_name)))
