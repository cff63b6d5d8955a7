"""Routes and roads as lines in longitude and latitude."""

from weakref import WeakKeyDictionary

import numpy as np

from ..core.arrays import Floats, Ints, Ragged, offsets_of, spans
from .network import Network
from .projection import to_degrees

_DECIMALS = 8  # A millimetre.
_FEW_VERTICES = 100_000  #: For more, the whole network is projected, once.

_projected: WeakKeyDictionary[Network, Floats] = WeakKeyDictionary()


def route_lines(
    network: Network, routes: Ragged, start_m: Floats | None = None, end_m: Floats | None = None
) -> Ragged:
    """Each non-empty route's vertices, from `start_m` on its first road to `end_m` on its last."""
    start_m = np.zeros(routes.rows) if start_m is None else start_m
    end_m = network.length_m[routes.lasts] if end_m is None else end_m
    first, last = routes.offsets[:-1], routes.offsets[1:] - 1
    # Every road gives its vertices but the first, which the road before it has given.
    start = network.shapes.offsets[routes.values] + 1
    stop = network.shapes.offsets[routes.values + 1]
    # An end road gives those inside the route, and the one beyond, which the end then replaces.
    start[first] = _vertex_after(network, routes.firsts, start_m) - 1
    beyond = _vertex_after(network, routes.lasts, end_m - 1e-6)
    stop[last] = np.maximum(beyond, start[last] + (first == last)) + 1
    is_on_junction = (first < last) & (start_m >= network.length_m[routes.firsts])
    stop[first[is_on_junction]] -= 1
    offsets = offsets_of(stop - start)[routes.offsets]
    lonlat = _places(network, spans(start, stop - start))
    lonlat[offsets[:-1]] = _degrees(network, network.point_at(routes.firsts, start_m))
    lonlat[offsets[1:] - 1] = _degrees(network, network.point_at(routes.lasts, end_m))
    return Ragged(lonlat, offsets)


def most_vertices(network: Network, routes: Ragged) -> Ints:
    """How many vertices each non-empty route has, from end to end of its roads."""
    steps = (network.shapes.lengths - 1).astype(np.int32)
    return np.add.reduceat(steps[routes.values], routes.offsets[:-1], dtype=np.int32) + 1


def road_lines(network: Network, roads: Ints) -> Ragged:
    """Each road's vertices."""
    offsets = network.shapes.offsets
    counts = offsets[roads + 1] - offsets[roads]
    return Ragged(_places(network, network.shapes.positions(roads)), offsets_of(counts))


def _vertex_after(network: Network, roads: Ints, along_m: Floats) -> Ints:
    """The first vertex past a distance along each road, or else its last."""
    first, last = network.shapes.offsets[roads], network.shapes.offsets[roads + 1] - 1
    after = np.searchsorted(network.chainage_m, network.chainage_m[first] + along_m, "right")
    return np.clip(after, first + 1, last)


def _places(network: Network, vertices: Ints) -> Floats:
    if len(vertices) <= _FEW_VERTICES:
        return _degrees(network, network.shapes.values[vertices])
    if network not in _projected:
        _projected[network] = _degrees(network, network.shapes.values)
    return _projected[network].take(vertices, axis=0)


def _degrees(network: Network, xy: Floats) -> Floats:
    return to_degrees(network.centre, xy).round(_DECIMALS)
