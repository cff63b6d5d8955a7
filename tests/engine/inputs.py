"""Small road layers and GPS tables, drawn in metres around a place in Porto."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from route_predictor_plugin.engine.gps.reading import open_gps
from route_predictor_plugin.engine.gps.trips import Fate
from route_predictor_plugin.engine.roads.projection import to_degrees, to_metres
from route_predictor_plugin.engine.roads.reading import read_road_layer
from route_predictor_plugin.settings import MatchSettings, RoadSettings

PLACE = (-8.6, 41.15)
START = pd.Timestamp("2024-07-15 08:30:00")  # Porto's clock, an hour ahead of UTC.
START_S = 1_721_028_600


def degrees(xy):
    return to_degrees(PLACE, np.array(xy, float).reshape(-1, 2))


def road_layer(*lines, **fields):
    """Each line is a list of (x, y), a shapely geometry in metres, or None."""
    shapes = [shapely.LineString(line) if isinstance(line, list) else line for line in lines]
    return gpd.GeoDataFrame(fields, geometry=shapely.transform(shapes, degrees), crs=4326)


def read_roads(source, extent=None, **settings):
    return read_road_layer(source, RoadSettings(**settings), extent)[:2]


def links(source, **settings):
    """Each road's start and end, in whole metres."""
    network, _ = read_roads(source, **settings)
    ends = (
        map(tuple, to_metres(PLACE, to_degrees(network.centre, xy)).round().astype(int).tolist())
        for xy in (network.shapes.firsts, network.shapes.lasts)
    )
    return sorted(zip(*ends, strict=True))


def drive(xy, *, after_s=0, step_s=10, **fields):
    """Fixes at these places, `step_s` apart."""
    lonlat = degrees(xy).round(7)
    times = START + pd.to_timedelta(after_s + step_s * np.arange(len(lonlat)), "s")
    return pd.DataFrame({**fields, "time": times, "lon": lonlat[:, 0], "lat": lonlat[:, 1]})


def east(count, *, start=0, step=100, y=0):
    return [(start + step * k, y) for k in range(count)]


def two_drivers():
    return pd.concat(
        [
            drive(east(6), trip="007", driver="Ana"),
            drive(east(5, y=500), after_s=5, trip="9007199254740993", driver="Zé"),
        ],
        ignore_index=True,
    )


def as_points(fixes):
    geometry = gpd.points_from_xy(fixes["lon"], fixes["lat"], crs=4326)
    return gpd.GeoDataFrame(fixes.drop(columns=["lon", "lat"]), geometry=geometry)


class Read:
    """All that `open_gps` gives, with one row per fix in `fixes`."""

    def __init__(self, source, **settings):
        with open_gps(source, MatchSettings(**settings)) as self.gps:
            self.batches = list(self.gps.batches())
        self.trips = pd.concat([batch.table for batch in self.batches], ignore_index=True)
        self.fixes = pd.concat(map(_rows, self.batches), ignore_index=True)
        self.used = self.fixes[self.fixes["fate"] == Fate.USED].reset_index(drop=True)
        self.found = {each.item: each.value for each in self.gps.findings}
        assert self.gps.fixes == len(self.fixes) + sum(self.gps.dropped.values())
        assert self.trips["trip"].is_unique

    @property
    def sizes(self):
        return self.used.groupby("trip", sort=False).size().tolist()

    def count(self, fate):
        return int((self.fixes["fate"] == fate).sum()) + self.gps.dropped.get(fate, 0)


def _rows(batch):
    lon, lat = batch.lonlat.values.round(6).T
    trips = batch.table.iloc[batch.lonlat.owners]
    return trips.assign(lon=lon, lat=lat, time_s=batch.time_s, fate=batch.fate)


def assert_same_fixes(found, expected, *, ignoring=()):
    tables = (read.fixes.drop(columns=list(ignoring)) for read in (found, expected))
    pd.testing.assert_frame_equal(*tables, check_exact=False, rtol=0, atol=2e-6)
