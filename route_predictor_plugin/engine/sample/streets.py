"""The sample city's streets: rings and avenues, a grid in each district, and a river."""

from typing import NamedTuple

import geopandas
import numpy as np
import pandas as pd
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import Delaunay, KDTree

from ..core.arrays import Bools, Floats, Ints
from ..reading.table import WGS84
from ..roads.projection import to_degrees

CENTRE = (-5.0, 45.5)  #: In the open sea, so that nobody takes it for a real place.
RING_ROAD = "trunk"
_RADIUS_M = 2150.0  #: At scale 1.
_BLOCK_M = 130.0
_RING_GAP_M = 680.0
_AVENUES = 7  #: At the centre. Their number doubles each time the radius does.
_BANK_M = 75.0  #: Side streets stay this far from the middle of the river.
_VERTICES = 5  #: Of each street.
#: Each class's speed limit in km/h, and its lanes.
_CLASSES = {
    RING_ROAD: (70, 4),
    "primary": (50, 4),
    "secondary": (50, 2),
    "tertiary": (40, 2),
    "residential": (30, 2),
    "living_street": (20, 1),
}


class _Plan(NamedTuple):
    """The layout in metres from the centre, before `_bent` distorts it."""

    radius_m: float
    ring_gap_m: float

    @property
    def rings(self) -> int:
        return int(self.radius_m / self.ring_gap_m - 0.1)

    def avenues(self, ring: int) -> int:
        """How many avenues lead outward from a ring."""
        return int(_AVENUES * 2 ** np.floor(np.log2(max(ring, 1))))

    def north_of_river_m(self, xy: Floats) -> Floats:
        """The river is a tilted sine wave south of the centre. South of it, this is negative."""
        x, y = xy[..., 0] / self.ring_gap_m, xy[..., 1] / self.ring_gap_m
        return self.ring_gap_m * (y + 0.5 - 0.16 * x - 0.2 * np.sin(1.2 * x + 3.6))


def make_streets(scale: float, rng: np.random.Generator) -> geopandas.GeoDataFrame:
    """One feature per street, with OpenStreetMap's tags, `toll`, and a `name` for each bridge."""
    radius_m = _RADIUS_M * np.sqrt(scale)
    plan = _Plan(radius_m, min(_RING_GAP_M, radius_m / 2.5))
    main_xy, main = _main_streets(plan)
    local_xy = _district_points(plan, rng)
    is_clear = KDTree(main_xy).query(local_xy)[0] > 0.6 * _BLOCK_M
    is_dry = np.abs(plan.north_of_river_m(local_xy)) > _BANK_M
    xy = np.concatenate([main_xy, local_xy[is_clear & is_dry]])
    streets = pd.concat([main, _side_streets(plan, xy, len(main_xy), rng)], ignore_index=True)
    streets = streets[_is_connected(streets, len(xy))].reset_index(drop=True)

    lines = _curves(xy, streets, rng)
    limits = pd.DataFrame(_CLASSES, ["maxspeed", "lanes"]).T.loc[streets["highway"]]
    names = _bridge_names(plan, lines, streets["highway"])
    table = pd.DataFrame(
        {
            "road_id": streets.index + 1,
            "name": names,
            "highway": streets["highway"],
            "oneway": np.where(streets["oneway"], "yes", "no"),
            "maxspeed": limits["maxspeed"].to_numpy(),
            "lanes": np.where(streets["oneway"], 1, limits["lanes"]),
            "toll": np.where(names == "Toll Bridge", "yes", "no"),
        }
    )
    lonlat = to_degrees(CENTRE, _bent(lines.reshape(-1, 2), rng)).round(7)
    geometry = shapely.linestrings(lonlat.reshape(lines.shape))
    return geopandas.GeoDataFrame(table, geometry=geometry, crs=WGS84)


def _main_streets(plan: _Plan) -> tuple[Floats, pd.DataFrame]:
    """The junctions along the rings and avenues, and the streets between them."""
    paths = []  # Each has its points as complex numbers, its class, and whether it is a ring.
    steps = round(plan.ring_gap_m / _BLOCK_M)
    for ring in range(plan.rings + 1):
        avenues = plan.avenues(ring)
        if ring:
            radius_m = ring * plan.ring_gap_m
            count = avenues * max(round(2 * np.pi * radius_m / _BLOCK_M / avenues), 1)
            circle = radius_m * np.exp(2j * np.pi * np.arange(count + 1) / count)
            paths.append((circle, ("tertiary", "secondary", RING_ROAD)[ring % 3], True))
        reach_m = (ring + np.arange(steps + 1) / steps) * plan.ring_gap_m
        for avenue in range(avenues):
            starts_at_centre = avenue % (avenues // _AVENUES) == 0
            ray = reach_m[reach_m < plan.radius_m * (1.1 if starts_at_centre else 1) + 1e-6]
            ray = ray * np.exp(2j * np.pi * avenue / avenues)
            paths.append((ray, "primary" if starts_at_centre else "tertiary", False))
    points = np.concatenate([path for path, _, _ in paths])
    junction, places = pd.factorize(points.round(2) + 0)  # Adding 0 turns -0.0 into 0.0.
    sizes = np.array([len(path) for path, _, _ in paths])
    # A street starts at every point but the last of each path.
    starts = np.delete(np.arange(len(points)), np.cumsum(sizes) - 1)
    streets = {
        "tail": junction[starts],
        "head": junction[starts + 1],
        "highway": np.repeat([kind for _, kind, _ in paths], sizes - 1),
        "is_arc": np.repeat([is_arc for _, _, is_arc in paths], sizes - 1),
        "oneway": False,
    }
    return np.column_stack([places.real, places.imag]), pd.DataFrame(streets)


def _district_points(plan: _Plan, rng: np.random.Generator) -> Floats:
    """Each district between two rings and two avenues has a grid of its own."""
    steps = np.arange(-9, 10)
    points = []
    for ring in range(plan.rings + 1):
        avenues = plan.avenues(ring)
        for sector in range(avenues):
            middle = np.exp(2j * np.pi * (sector + 0.5) / avenues)
            size_m = _BLOCK_M * rng.uniform(0.85, 1.2, 2) * (0.8 if ring == 0 else 1)
            grid = (size_m[0] * steps[:, None] + 1j * size_m[1] * steps).ravel()
            grid = grid * np.exp(1j * rng.normal(0, 0.15)) + (ring + 0.5) * plan.ring_gap_m
            edge_m = plan.radius_m * rng.uniform(0.85, 1.12)
            inside = (np.abs(grid) // plan.ring_gap_m == ring) & (np.abs(grid) < edge_m)
            points.append(middle * grid[inside & (np.abs(np.angle(grid)) < np.pi / avenues)])
    places = np.concatenate(points)
    return np.column_stack([places.real, places.imag]) + rng.normal(0, 3, (len(places), 2))


def _side_streets(plan: _Plan, xy: Floats, mains: int, rng: np.random.Generator) -> pd.DataFrame:
    """Link neighbouring junctions by a thinned Delaunay triangulation.

    The first `mains` points of `xy` are the junctions of the main streets.
    """
    corners = Delaunay(xy).simplices
    pairs = np.sort(np.concatenate([corners[:, :2], corners[:, 1:], corners[:, ::2]]), axis=1)
    tail, head = np.divmod(np.unique(pairs.astype(np.int64) @ [len(xy), 1]), len(xy))
    middle, length_m = (xy[tail] + xy[head]) / 2, np.hypot(*(xy[head] - xy[tail]).T)
    # Drop the diagonals of blocks: a third junction lies near the middle of such a link.
    are_neighbours = KDTree(xy).query(middle, [3])[0][:, 0] > 0.72 * length_m
    # But keep the link from a junction to the nearest main street.
    are_neighbours |= (KDTree(xy[:mains]).query(xy[head])[1] == tail) & (length_m < 1.2 * _BLOCK_M)
    north_m = plan.north_of_river_m(xy)
    is_dry = (north_m[tail] * north_m[head] > 0) & (np.abs(north_m[tail]) > _BANK_M)
    is_central = np.hypot(*middle.T) < 1.5 * plan.ring_gap_m
    is_built = rng.random(len(tail)) > np.where(is_central, 0.03, 0.1)
    kept = (head >= mains) & (length_m < 2 * _BLOCK_M) & are_neighbours & is_dry & is_built
    oneway = is_central & (rng.random(len(tail)) < 0.3)
    is_reversed = rng.random(len(tail)) < 0.5
    streets = {
        "tail": np.where(is_reversed, head, tail),
        "head": np.where(is_reversed, tail, head),
        "highway": np.where(rng.random(len(tail)) < 0.08, "living_street", "residential"),
        "is_arc": False,
        "oneway": oneway,
    }
    return pd.DataFrame(streets)[kept]


def _is_connected(streets: pd.DataFrame, junctions: int) -> Bools:
    """Whether each street can be reached from the centre, and leads back to it."""
    tail, head, two_way = streets["tail"], streets["head"], ~streets["oneway"]
    ends = np.concatenate([tail, head[two_way]]), np.concatenate([head, tail[two_way]])
    links = coo_array((np.ones(len(ends[0])), ends), shape=(junctions, junctions))
    part: Ints = connected_components(links, connection="strong")[1]
    return (part[tail] == part[0]) & (part[head] == part[0])


def _curves(xy: Floats, streets: pd.DataFrame, rng: np.random.Generator) -> Floats:
    """Each street's vertices: rings follow their circle, and some side streets bow."""
    # `bow` is the offset of a street's middle from its chord, as a share of its length.
    start, end = xy[streets["tail"]], xy[streets["head"]]
    share = np.linspace(0, 1, _VERTICES)[:, None]
    length_m = np.hypot(*(end - start).T)
    is_winding = streets["highway"].isin(("residential", "living_street")) & ~streets["oneway"]
    bow = rng.normal(0, 0.05, len(start)) * is_winding.to_numpy() * (rng.random(len(start)) < 0.4)
    is_arc = streets["is_arc"].to_numpy()
    bow[is_arc] = length_m[is_arc] / (8 * np.hypot(*start[is_arc].T))
    right = ((end - start) @ [[0, -1], [1, 0]] * bow[:, None])[:, None]
    return start[:, None] * (1 - share) + end[:, None] * share + 4 * share * (1 - share) * right


def _bridge_names(plan: _Plan, lines: Floats, highway: pd.Series) -> pd.Series:
    """The most central bridge is the Old Bridge, and the ring road's eastern one has a toll."""
    north_m = plan.north_of_river_m(lines)
    bridges = np.flatnonzero((north_m[:, 0] > 0) != (north_m[:, -1] > 0))
    bridges = bridges[np.argsort(np.hypot(*lines[bridges, 0].T), kind="stable")]
    names = pd.Series("", highway.index)
    names[bridges] = [f"Bridge {number + 1}" for number in range(len(bridges))]
    names[bridges[0]] = "Old Bridge"
    on_ring = bridges[(highway[bridges] == RING_ROAD) & (lines[bridges, 0, 0] > 0)]
    names[on_ring[0]] = "Toll Bridge"
    return names


def _bent(xy: Floats, rng: np.random.Generator) -> Floats:
    """Distort the plan with a few long sine waves, so that it looks less regular."""
    bent = xy * [1.1, 0.92]
    for wavelength_m in (5200, 3700, 2600, 1900, 1300):
        across, along, phase = rng.uniform(0, 2 * np.pi, 3)
        wave = np.sin(xy @ [np.cos(across), np.sin(across)] * 2 * np.pi / wavelength_m + phase)
        bent += 0.024 * wavelength_m * wave[:, None] * [np.cos(along), np.sin(along)]
    return bent
