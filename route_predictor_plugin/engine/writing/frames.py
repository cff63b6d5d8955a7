"""Layers as GeoDataFrames, for callers in Python."""

import geopandas as gpd
import numpy as np
import pandas as pd

from ..reading.table import WGS84
from .geometry import to_shapely
from .streams import Layer


def frame_of(layer: Layer) -> gpd.GeoDataFrame:
    tables, geometries = [], []
    for table, shapes in layer.batches:
        tables.append(table)
        geometries.append(to_shapely(layer.kind, shapes))
    whole = pd.concat(tables, ignore_index=True)
    return gpd.GeoDataFrame(whole, geometry=np.concatenate(geometries), crs=WGS84)
