"""Routes and roads as lines in longitude and latitude."""

import numpy as np

from ..core.arrays import Floats, Ints, Ragged, offsets_of, spans
from .network import Network

#: Up to these sizes, only the vertices asked for are projected. Beyond them, the whole network is.
_FEW_VERTICES, _FEW_ROADS = 100_000, 20_000


def route_lines(
    network: Network, routes: Ragged, start_m: Floats | None = None, end_m: Floats | None = None
) -> Ragged:
    """Each non-empty route's vertices, from `start_m` on its first road to `end_m` on its last."""
    start_m = np.zeros(routes.rows) if start_m is None else start_m
    end_m = network.length_m[routes.lasts] if end_m is None else end_m
    first, last = routes.offsets[:-1], routes.offsets[1:] - 1
    # Each road contributes the vertices `start` up to `stop`. It skips its first vertex, which is
    # also the last of the road before it.
    start = network.shapes.offsets[routes.values] + 1
    stop = network.shapes.offsets[routes.values + 1]
    # The end roads contribute their vertices within the route, plus one outside it. That one is a
    # placeholder, overwritten below with the exact end point.
    start[first] = network.vertex_after(routes.firsts, start_m) - 1
    beyond = network.vertex_after(routes.lasts, end_m - 1e-6)
    is_one_road = first == last
    stop[last] = np.maximum(beyond, start[last] + is_one_road) + 1
    # A route that starts at the very end of its first road would have that junction twice.
    starts_on_junction = ~is_one_road & (start_m >= network.length_m[routes.firsts])
    stop[first[starts_on_junction]] -= 1

    vertices = spans(start, stop - start)
    if len(vertices) > _FEW_VERTICES:
        lonlat = network.shapes_lonlat.values.take(vertices, axis=0)
    else:
        lonlat = network.to_lonlat(network.shapes.values[vertices])
    offsets = offsets_of(stop - start)[routes.offsets]
    lonlat[offsets[:-1]] = network.to_lonlat(network.point_at(routes.firsts, start_m))
    lonlat[offsets[1:] - 1] = network.to_lonlat(network.point_at(routes.lasts, end_m))
    return Ragged(lonlat, offsets)


def most_vertices(network: Network, routes: Ragged) -> Ints:
    """An upper bound on each non-empty route's vertices: the count with its end roads uncut."""
    steps = (network.shapes.lengths - 1).astype(np.int32)
    return np.add.reduceat(steps[routes.values], routes.offsets[:-1], dtype=np.int32) + 1


def road_lines(network: Network, roads: Ints) -> Ragged:
    """Each road's vertices."""
    if len(roads) > _FEW_ROADS:
        return network.shapes_lonlat.take(roads)
    lines = network.shapes.take(roads)
    return Ragged(network.to_lonlat(lines.values), lines.offsets)
