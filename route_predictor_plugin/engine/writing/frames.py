"""Layers as GeoDataFrames, for callers in Python."""

import geopandas as gpd
import numpy as np
import pandas as pd

from ..reading.table import WGS84
from .geometry import to_shapely
from .streams import Layer


def frame_of(layer: Layer) -> pd.DataFrame:
    """A GeoDataFrame, or a plain DataFrame for a layer with no geometry."""
    if layer.kind is None:
        return pd.concat([batch.table for batch in layer.batches], ignore_index=True)
    tables, geometries = [], []
    for table, shapes in layer.batches:
        tables.append(table)
        geometries.append(to_shapely(layer.kind, shapes))
    whole = pd.concat(tables, ignore_index=True)
    return gpd.GeoDataFrame(whole, geometry=np.concatenate(geometries), crs=WGS84)
