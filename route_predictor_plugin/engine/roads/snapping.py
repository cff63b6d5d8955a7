"""Finds the roads near a point, in a grid of short straight pieces of street.

The matcher's kernels query the grid for every fix, and they cannot call shapely's STRtree.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array, Floats, Ints, grouped, spans
from ..core.kernels import kernel, map_chunks
from .network import Network

_PIECE_M = 40.0
_MANY_PIECES = 3_000_000  #: A network that would need more pieces than this gets longer ones.
_MOST_CELLS_ACROSS = 2048
_ROUNDING_M = 0.01  #: Allows for the pieces' directions being float32.

#: A piece runs `length_m` from (x, y) in direction (dx, dy), from `along_m` on its road. The
#: piece before it has direction (before_dx, before_dy), which is zero at a road's start.
_PIECE = np.dtype(
    [(name, "f8") for name in ("x", "y")]
    + [(name, "f4") for name in ("dx", "dy", "before_dx", "before_dy", "length_m", "along_m")]
    + [("road", "i4"), ("is_last", "i4")]
)
#: The point of a road nearest to a query. `along_m` is infinite if the query is past its end.
PLACE = np.dtype([("road", "i8"), *((name, "f8") for name in ("along_m", "distance_m", "x", "y"))])


class Grid(NamedTuple):
    """A spatial hash: pieces sorted by the cell that holds their midpoint.

    The grid wraps around, so that its size is bounded however far the roads reach.
    """

    pieces: Array
    offsets: Ints  #: Where each cell's pieces start.
    across: int  #: The number of rows, and of columns: a power of two.
    cell_m: float  #: Also the greatest length of a piece.


class Candidates(NamedTuple):
    """One row per point, nearest first. Where there are too few, `road` is −1."""

    road: Ints
    along_m: Floats
    distance_m: Floats


class RoadIndex:
    """A spatial index of a network's roads. It can be queried from several threads at once."""

    def __init__(self, network: Network) -> None:
        self._opposite, self._length_m = network.opposite.astype(np.int32), network.length_m
        # Only one direction of a two-way street is indexed.
        streets = np.flatnonzero(
            (network.opposite < 0) | (network.opposite >= np.arange(network.roads))
        )
        cell_m = max(_PIECE_M, float(network.length_m[streets].sum()) / _MANY_PIECES)
        pieces = _cut_into_pieces(network, streets, cell_m)
        reach = max(np.ptp(network.shapes.values, axis=0).max() / cell_m, 1.0)
        across = min(2 ** math.ceil(math.log2(reach)), _MOST_CELLS_ACROSS)
        column, row = (
            ((pieces[x] + pieces[dx] * pieces["length_m"] / 2) // cell_m).astype(int) % across
            for x, dx in (("x", "dx"), ("y", "dy"))
        )
        cells = grouped(row * across + column, across**2)
        self.grid = Grid(pieces[cells.values], cells.offsets.astype(np.int32), across, cell_m)

    def nearest(self, xy: Floats, radius_m: float, count: int) -> Candidates:
        """The `count` nearest roads within a radius of each (x, y). Each direction is a road."""
        xy = np.ascontiguousarray(xy, np.float64).reshape(-1, 2)
        shape = len(xy), count
        found = Candidates(np.full(shape, -1, np.int32), np.zeros(shape), np.full(shape, np.inf))

        def search(start: int, stop: int) -> None:
            rows = Candidates._make(array[start:stop] for array in found)
            places = np.empty(8 * count + 8, PLACE)  # A winding road comes near several times.
            _nearest(
                self.grid,
                self._opposite,
                self._length_m,
                xy[start:stop],
                float(radius_m),
                places,
                rows,
            )

        map_chunks(search, len(xy), 10_000)
        return found


def _cut_into_pieces(network: Network, roads: Ints, longest_m: float) -> Array:
    shapes, chainage_m = network.shapes, network.chainage_m
    segments = shapes.lengths[roads] - 1
    vertex = spans(shapes.offsets[roads], segments)
    segment_m = chainage_m[vertex + 1] - chainage_m[vertex]
    cuts = np.ceil(segment_m / longest_m).astype(int)
    road = np.repeat(np.repeat(roads, segments), cuts)
    vertex, segment_m = np.repeat(vertex, cuts), np.repeat(segment_m, cuts)
    length_m = segment_m / np.repeat(cuts, cuts)
    into_m = spans(np.zeros_like(cuts), cuts) * length_m

    pieces = np.zeros(len(road), _PIECE)
    pieces["road"], pieces["length_m"] = road, length_m
    pieces["along_m"] = chainage_m[vertex] - chainage_m[shapes.offsets[road]] + into_m
    pieces["is_last"] = np.diff(road, append=-1) != 0
    for axis, name in enumerate("xy"):
        start = shapes.values[vertex, axis]
        direction = (shapes.values[vertex + 1, axis] - start) / segment_m
        pieces[name], pieces[f"d{name}"] = start + direction * into_m, direction
        pieces[f"before_d{name}"][1:] = np.where(pieces["is_last"], 0, direction)[:-1]
    return pieces


@kernel(_nrt=False)
def places_near(grid: Grid, x: float, y: float, radius_m: float, places: Array) -> int:
    """Fill `places` with each street's nearest point to (x, y), nearest first; return the count.

    A street is given in one direction only. A winding one has a point for each local minimum of
    the distance.
    """
    if not abs(x) + abs(y) < 1e9:  # Also true for NaN.
        return 0
    reach_m, wrap, count = radius_m + grid.cell_m / 2, grid.across - 1, 0
    west = math.floor((x - reach_m) / grid.cell_m)
    south = math.floor((y - reach_m) / grid.cell_m)
    east = min(math.floor((x + reach_m) / grid.cell_m), west + wrap)
    north = min(math.floor((y + reach_m) / grid.cell_m), south + wrap)
    for row in range(south, north + 1):
        column = west
        while column <= east:
            cell = (row & wrap) * grid.across + (column & wrap)
            cells = min(east + 1 - column, grid.across - (column & wrap))
            column += cells
            for each in range(grid.offsets[cell], grid.offsets[cell + cells]):
                piece = grid.pieces[each]
                to_x, to_y = x - piece.x, y - piece.y
                ahead_m = to_x * piece.dx + to_y * piece.dy
                # Skip a piece if the street comes nearer on the next piece, or on the previous one.
                if ahead_m > piece.length_m and not piece.is_last:
                    continue
                if ahead_m < 0 and to_x * piece.before_dx + to_y * piece.before_dy < -_ROUNDING_M:
                    continue
                on_m = min(max(ahead_m, 0.0), piece.length_m)
                square = (to_x - on_m * piece.dx) ** 2 + (to_y - on_m * piece.dy) ** 2
                if square <= radius_m**2:
                    is_past = ahead_m > piece.length_m
                    count = _insert(places, count, piece, on_m, is_past, math.sqrt(square))
    return count


@kernel(_nrt=False)
def _insert(
    places: Array, count: int, piece: Any, on_m: float, is_past: bool, distance_m: float
) -> int:
    """Insert into `places` in order of distance, dropping the farthest if the array is full."""
    slot = count
    while slot > 0 and places[slot - 1].distance_m > distance_m:
        if slot < len(places):
            places[slot] = places[slot - 1]
        slot -= 1
    if slot < len(places):
        place = places[slot]
        place.road, place.distance_m = piece.road, distance_m
        place.along_m = math.inf if is_past else piece.along_m + on_m
        place.x, place.y = piece.x + on_m * piece.dx, piece.y + on_m * piece.dy
    return min(count + 1, len(places))


@kernel(_nrt=False)
def _nearest(
    grid: Grid,
    opposite: Ints,
    length_m: Floats,
    xy: Floats,
    radius_m: float,
    places: Array,
    found: Candidates,
) -> None:
    """Double the search radius around each point until its row of `found` is full."""
    wanted = found.road.shape[1]
    for point in range(len(xy)):
        count, reach_m = 0, 0.0
        while count < wanted and reach_m < radius_m:
            count, reach_m = 0, min(max(2 * reach_m, grid.cell_m), radius_m)
            for each in range(places_near(grid, xy[point, 0], xy[point, 1], reach_m, places)):
                street = places[each].road
                is_new = True
                for earlier in range(count):
                    is_new &= found.road[point, earlier] != street
                road, along_m = street, min(places[each].along_m, length_m[street])
                # Add the street's own direction, then the opposite one if it has one.
                while is_new and road >= 0 and count < wanted:
                    found.road[point, count], found.along_m[point, count] = road, along_m
                    found.distance_m[point, count] = places[each].distance_m
                    count += 1
                    road = opposite[road]
                    is_new, along_m = road != street, max(length_m[road] - along_m, 0.0)
