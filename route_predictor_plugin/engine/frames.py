"""Tables with a geometry, in longitude and latitude."""

import geopandas as gpd
import pandas as pd
import shapely

from .arrays import Floats, Ragged

_CRS = "EPSG:4326"


def line_frame(lines: Ragged, table: pd.DataFrame) -> gpd.GeoDataFrame:
    """Give each row of a table its line, which has at least two vertices."""
    geometry = shapely.linestrings(lines.values, indices=lines.owners) if lines.rows else []
    return gpd.GeoDataFrame(table.reset_index(drop=True), geometry=geometry, crs=_CRS)


def point_frame(lonlat: Floats, table: pd.DataFrame) -> gpd.GeoDataFrame:
    """Give each row of a table its point. A row whose position is NaN gets no geometry."""
    geometry = shapely.points(lonlat)
    geometry[pd.isna(lonlat).any(axis=1)] = None
    return gpd.GeoDataFrame(table.reset_index(drop=True), geometry=geometry, crs=_CRS)
