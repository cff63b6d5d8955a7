"""Small networks, drawn in metres."""

import numpy as np
import pandas as pd

from route_predictor_plugin.engine.core.arrays import Ragged
from route_predictor_plugin.engine.roads.network import Network
from route_predictor_plugin.engine.roads.projection import to_degrees
from route_predictor_plugin.engine.writing.frames import frame_of
from route_predictor_plugin.engine.writing.streams import layer_of_lines

CENTRE = (9.0, 48.0)


def network_of(two_way=(), one_way=(), classes=None):
    """Lines meet where they share an end. Two-way street i is roads 2i and 2i + 1."""
    lines = [way for line in two_way for way in (line, line[::-1])] + list(one_way)
    junctions = {}
    tail, head = (
        np.array([junctions.setdefault(tuple(line[end]), len(junctions)) for line in lines], "i4")
        for end in (0, -1)
    )
    roads = np.arange(len(lines), dtype="i4")
    opposite = np.where(roads < 2 * len(two_way), roads ^ 1, -1).astype("i4")
    table = pd.DataFrame({"id": roads.astype(str), "class": classes or ""})
    return Network(tail, head, opposite, Ragged.from_rows(lines, float), CENTRE, table)


def grid_streets(blocks, block_m=100):
    """The sides of every block of a square town."""
    return [
        line
        for a in range(0, blocks * block_m + 1, block_m)
        for b in range(0, blocks * block_m, block_m)
        for line in ([(b, a), (b + block_m, a)], [(a, b), (a, b + block_m)])
    ]


def drive(way, step_s=1.0, speed_mps=10.0, noise_m=0.0, seed=0):
    """The (x, y) of fixes along a line, from its start to its end, and their times."""
    way = np.array(way, float)
    along_m = np.concatenate(([0], np.cumsum(np.hypot(*np.diff(way, axis=0).T))))
    at_m = np.append(np.arange(0, along_m[-1] - 1e-6, step_s * speed_mps), along_m[-1])
    xy = np.column_stack([np.interp(at_m, along_m, axis) for axis in way.T])
    return xy + np.random.default_rng(seed).normal(0, noise_m, xy.shape), at_m / speed_mps


def road_layer(two_way=(), one_way=()):
    lines = [to_degrees(CENTRE, np.array(line, float)) for line in [*two_way, *one_way]]
    columns = {
        "id": [f"r{number}" for number in range(len(lines))],
        "oneway": ["no"] * len(two_way) + ["yes"] * len(one_way),
    }
    return frame_of(layer_of_lines(Ragged.from_rows(lines, float), pd.DataFrame(columns)))


def gps_table(ways, name="trip", start="2024-05-06 08:00", **driving):
    """One trip along each line, an hour apart, by three drivers in turn."""
    trips = []
    for number, way in enumerate(ways):
        xy, time_s = drive(way, **{"step_s": 5, "noise_m": 2, "seed": number} | driving)
        fixes = pd.DataFrame(to_degrees(CENTRE, xy), columns=["longitude", "latitude"])
        time = pd.Timestamp(start) + pd.to_timedelta(3600 * number + time_s.round(), "s")
        trips.append(fixes.assign(trip=f"{name}{number}", driver=f"cab{number % 3}", time=time))
    return pd.concat(trips, ignore_index=True)
