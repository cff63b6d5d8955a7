"""Layers as GeoDataFrames, for callers in Python."""

import geopandas as gpd
import numpy as np
import pandas as pd

from ..core.arrays import Ragged
from ..reading.table import WGS84
from .geometry import to_shapely
from .streams import Layer, layer_of_lines


def line_frame(lines: Ragged, table: pd.DataFrame) -> gpd.GeoDataFrame:
    """Give each row of a table its line, which has at least two vertices."""
    return frame_of(layer_of_lines(lines, table))


def frame_of(layer: Layer) -> gpd.GeoDataFrame:
    tables, geometries = [], []
    for table, shapes in layer.batches:
        tables.append(table)
        geometries.append(to_shapely(layer.kind, shapes))
    whole = pd.concat(tables, ignore_index=True)
    return gpd.GeoDataFrame(whole, geometry=np.concatenate(geometries), crs=WGS84)
