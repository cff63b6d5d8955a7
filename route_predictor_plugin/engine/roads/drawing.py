"""Routes and roads as lines in longitude and latitude."""

import numpy as np

from ..arrays import Floats, Ints, Ragged
from .network import Network
from .projection import to_degrees

_DECIMALS = 8  # A millimetre.


def route_lines(
    network: Network, routes: Ragged, start_m: Floats | None = None, end_m: Floats | None = None
) -> Ragged:
    """Each non-empty route's vertices, from `start_m` on its first road to `end_m` on its last."""
    start_m = np.zeros(routes.rows) if start_m is None else start_m
    end_m = network.length_m[routes.lasts] if end_m is None else end_m
    # Every road gives its vertices but the first, which the road before it has given.
    vertices = network.shapes.positions(routes.values)
    counts = network.shapes.lengths[routes.values]
    road_start = network.chainage_m[network.shapes.offsets[routes.values]]
    along_m = network.chainage_m[vertices] - np.repeat(road_start, counts)
    low, high = np.zeros(len(counts)), np.full(len(counts), np.inf)
    low[routes.offsets[:-1]], high[routes.offsets[1:] - 1] = start_m, end_m - 1e-6
    inner = (along_m > np.repeat(low, counts)) & (along_m < np.repeat(high, counts))
    lines = Ragged(vertices, np.concatenate(([0], np.cumsum(counts)))[routes.offsets]).keep(inner)
    ends = [network.point_at(routes.firsts, start_m), network.point_at(routes.lasts, end_m)]
    places = np.column_stack([lines.offsets[:-1], lines.offsets[1:]]).ravel()
    xy = np.insert(network.shapes.values[lines.values], places, np.hstack(ends).reshape(-1, 2), 0)
    lonlat = to_degrees(network.centre, xy).round(_DECIMALS)
    return Ragged(lonlat, lines.offsets + 2 * np.arange(routes.rows + 1))


def road_lines(network: Network, roads: Ints) -> Ragged:
    """Each road's vertices."""
    shapes = network.shapes.take(roads)
    return Ragged(to_degrees(network.centre, shapes.values).round(_DECIMALS), shapes.offsets)
