"""The places on a zone's streets at which its trips start and end, each with its share."""

from functools import partial
from typing import NamedTuple

import numpy as np
import shapely
from scipy.spatial import KDTree

from ..core.arrays import Array, Floats, Ints, Ragged, offsets_of, spans
from ..core.findings import Finding
from ..reading.table import counted
from ..roads.classes import osm_class
from ..roads.network import Network
from ..roads.projection import to_metres
from ..storage.contents import Contents
from .changes.ends import is_usable
from .motorways import is_motorway
from .picking import REACH_M, both_directions, road_geometries
from .selection import clipped

_STRETCH_M = 200.0  #: A longer street is cut into equal stretches, each with a place at its middle.
#: The training trips' ends decide at most this much of a zone's shares, and street length the rest.
_MOST_BY_ENDS = 0.75
_PRIOR_ENDS = 10.0  #: With this many ends in a zone, they decide half of that.
_FEWEST_CENTROIDS = 10  #: Fewer points are taken for sites, such as a station or a hospital.
_WIDEST_RADIUS_M = 2000.0


class ZonePlaces(NamedTuple):
    """Zone z has the places from `offsets[z]` up to `offsets[z + 1]`, and may have none."""

    offsets: Ints
    roads: Ints  #: With `along_m`, both directions of each place's street, as `snap_all` gives.
    along_m: Floats
    weight: Floats  #: Each place's share of its zone's trips.
    findings: list[Finding]

    @property
    def zone(self) -> Ints:
        return Ragged(self.weight, self.offsets).owners

    def at_quantile(self, zone: Ints, quantile: Floats) -> Ints:
        """The place at which the shares of a zone, which must have places, add up to `quantile`."""
        cumulative = np.concatenate([[0.0], np.cumsum(self.weight)])
        first, last = self.offsets[zone], self.offsets[zone + 1] - 1
        place = np.searchsorted(cumulative, cumulative[first] + quantile, "right") - 1
        return np.clip(place, first, last)


class _Stretches(NamedTuple):
    """The stretches of street on which a trip can start or end."""

    road: Ints
    along_m: Floats  #: Of the stretch's middle.
    xy: Floats
    length_m: Floats
    ends: Floats  #: How many training trips start or end on it.
    streets: Ints  #: The distinct values of `road`.


def zone_places(
    contents: Contents, shapes: Array, per_zone: int, radius_m: float = 0.0
) -> ZonePlaces:
    """Up to `per_zone` places for each zone. `shapes` are in degrees, and None for no zone.

    A polygon takes the streets inside it. A point takes those within `radius_m` that are nearer to
    it than to any other point. A zone that gets no street takes the nearest one.
    """
    network, shapes = contents.network, _in_metres(contents, shapes)
    stretches = contents.once("stretches for zones", lambda: _stretches(contents))
    zone, stretch = _inside(shapes, stretches.xy, radius_m)
    weight = _shares(zone, stretches.length_m[stretch], stretches.ends[stretch])

    without = np.setdiff1d(np.arange(len(shapes)), zone)
    found, road, along_m = _nearest_streets(contents, stretches, shapes[without])
    on_nearest = without[found]
    zone = np.append(zone, on_nearest)
    road = np.append(stretches.road[stretch], road)
    along_m = np.append(stretches.along_m[stretch], along_m)
    weight = np.append(weight, 1 / np.bincount(found)[found])

    xy = network.point_at(road, along_m)
    if per_zone == 1:
        kept, weight = _most_central(zone, xy, weight)
    else:
        kept, weight = _sample(zone, xy, weight, per_zone)
    places = np.bincount(zone[kept], minlength=len(shapes))
    findings = _findings(shapes, places, on_nearest, per_zone, radius_m)
    return ZonePlaces(
        offsets_of(places), *both_directions(network, road[kept], along_m[kept]), weight, findings
    )


def centroid_radius_m(network: Network, lonlat: Floats) -> float:
    """How far the zones of these points reach, if they are the centres of areas; 0 for sites.

    It is the distance within which nine in ten have another. So if many points are sites after
    all, such as bicycle docks, their trips move no farther than the next one.
    """
    xy = np.unique(to_metres(network.centre, lonlat), axis=0)
    xy = xy[np.isfinite(xy).all(axis=1)]
    if len(xy) < _FEWEST_CENTROIDS:
        return 0.0
    to_next_m = KDTree(xy).query(xy, k=2)[0][:, 1]
    return min(float(np.quantile(to_next_m, 0.9)), _WIDEST_RADIUS_M)


def _in_metres(contents: Contents, shapes: Array) -> Array:
    """None for a shape that has no position, or an area that lies far from the study."""
    is_area = (shapely.get_dimensions(shapes) == 2) & np.isfinite(shapely.area(shapes))
    shapes = shapes.copy()
    shapes[is_area] = clipped(contents, shapes[is_area])
    shapes = shapely.transform(shapes, partial(to_metres, contents.network.centre))
    shapes[~np.isfinite(shapely.bounds(shapes)).all(axis=1)] = None
    return shapely.make_valid(shapes)


def _stretches(contents: Contents) -> _Stretches:
    network = contents.network
    is_ferry = np.array([osm_class(name) == "ferry" for name in network.classes.names])
    is_street = ~is_motorway(contents) & ~is_ferry[network.classes.codes]
    none_closed = np.zeros(network.roads, bool)
    # A network may be all motorway, or have no loop at all. Its trips must still start on it.
    choices = is_street & is_usable(network, none_closed), is_street, ~none_closed
    is_allowed = next(each for each in choices if each.any())
    number = np.arange(network.roads)
    street = np.where(network.opposite >= 0, np.minimum(number, network.opposite), number)
    streets = np.unique(street[is_allowed])
    cuts = np.maximum(np.ceil(network.length_m[streets] / _STRETCH_M), 1).astype(int)
    road = np.repeat(streets, cuts)
    length_m = network.length_m[road] / np.repeat(cuts, cuts)
    along_m = (spans(np.zeros_like(cuts), cuts) + 0.5) * length_m
    ends = np.bincount(street[_training_ends(contents)], minlength=network.roads)
    ends_per_stretch = np.repeat(ends[streets] / cuts, cuts)
    xy = network.point_at(road, along_m)
    return _Stretches(road, along_m, xy, length_m, ends_per_stretch, streets)


def _training_ends(contents: Contents) -> Ints:
    """The first and last road of each training journey, unless its trip went on from there."""
    train = contents.side("train")
    is_cut_start, is_cut_end = (train.table[end].to_numpy(bool) for end in ("cut_start", "cut_end"))
    return np.concatenate([train.roads.firsts[~is_cut_start], train.roads.lasts[~is_cut_end]])


def _inside(shapes: Array, xy: Floats, radius_m: float) -> tuple[Ints, Ints]:
    """Each zone and each of the points `xy` that belongs to it, as two parallel arrays."""
    dimensions = shapely.get_dimensions(shapes)
    areas, others = np.flatnonzero(dimensions == 2), np.flatnonzero(dimensions < 2)
    zone = point = np.empty(0, int)
    if len(areas):
        area, point = shapely.STRtree(shapely.points(xy)).query(shapes[areas], "intersects")
        zone = areas[area]
    centres, owner = shapely.get_coordinates(shapes[others], return_index=True)
    if radius_m > 0 and len(centres):
        distance_m, nearest = KDTree(centres).query(xy, distance_upper_bound=radius_m)
        near = np.flatnonzero(np.isfinite(distance_m))
        zone, point = np.append(zone, others[owner[nearest[near]]]), np.append(point, near)
    return zone, point


def _shares(zone: Ints, length_m: Floats, ends: Floats) -> Floats:
    """Each stretch's share of its zone: a blend of its shares of the length and of the ends."""
    zone_m, zone_ends = np.bincount(zone, length_m)[zone], np.bincount(zone, ends)[zone]
    by_ends = _MOST_BY_ENDS * zone_ends / (zone_ends + _PRIOR_ENDS)
    share_of_ends = ends / np.maximum(zone_ends, 1e-9)
    return (1 - by_ends) * length_m / zone_m + by_ends * share_of_ends


def _most_central(zone: Ints, xy: Floats, weight: Floats) -> tuple[Ints, Floats]:
    """Keep each zone's place that is nearest to the weighted mean of its places."""
    mean = np.column_stack([np.bincount(zone, weight * axis) for axis in xy.T])
    order = np.lexsort((np.linalg.norm(xy - mean[zone], axis=1), zone))
    kept = order[np.diff(zone[order], prepend=-1) > 0]
    return kept, np.ones(len(kept))


def _sample(zone: Ints, xy: Floats, weight: Floats, per_zone: int) -> tuple[Ints, Floats]:
    """Keep up to `per_zone` places in each zone, in their order along a Hilbert curve.

    A zone with more is thinned by systematic sampling along that curve. So the places that are
    kept cover the zone as its trips do, and each is weighted by how often it was drawn.
    """
    order = np.lexsort((_hilbert_distance(xy), zone))
    zone, weight = zone[order], weight[order]
    cumulative = np.cumsum(weight)
    drawn = np.diff(np.floor(cumulative * per_zone + 0.5), prepend=0.0)
    weight = np.where(np.bincount(zone)[zone] > per_zone, drawn / per_zone, weight)
    return order[weight > 0], weight[weight > 0]


def _hilbert_distance(xy: Floats) -> Ints:
    import geopandas

    if len(xy) < 2:
        return np.zeros(len(xy), int)
    west_south, size_m = xy.min(axis=0), np.ptp(xy, axis=0).max() + 1
    square = (*west_south, *(west_south + size_m))
    return geopandas.GeoSeries(shapely.points(xy)).hilbert_distance(square).to_numpy()


def _nearest_streets(
    contents: Contents, stretches: _Stretches, shapes: Array
) -> tuple[Ints, Ints, Floats]:
    """The nearest place on a usable street within reach of each shape, or of each of its points if
    it has several: the shape's index, the road, and the distance along it."""
    if shapely.is_missing(shapes).all():
        return np.empty(0, int), np.empty(0, int), np.empty(0)
    streets = stretches.streets
    tree = contents.once(
        "streets for zones", lambda: shapely.STRtree(road_geometries(contents).geometries[streets])
    )
    is_points = shapely.get_dimensions(shapes) == 0
    points, of_point = shapely.get_parts(shapes[is_points], return_index=True)
    parts = np.append(points, shapes[~is_points])
    owner = np.append(np.flatnonzero(is_points)[of_point], np.flatnonzero(~is_points))
    found, line = tree.query_nearest(parts, REACH_M, all_matches=False)
    inside = shapely.point_on_surface(parts[found])
    along_m = shapely.line_locate_point(tree.geometries[line], inside)
    road = streets[line]
    return owner[found], road, np.minimum(along_m, contents.network.length_m[road])


def _findings(
    shapes: Array, places: Ints, on_nearest: Ints, per_zone: int, radius_m: float
) -> list[Finding]:
    is_area = shapely.get_dimensions(shapes) == 2
    is_point = ~is_area & ~shapely.is_missing(shapes)
    findings = []
    if places.max(initial=0) > 1:
        zones = counted(int(np.count_nonzero(places)), "zone")
        value = (
            f"{places.sum():,} places on the streets of {zones}, and"
            " none on a motorway or a road that cannot be reached or left"
        )
        findings.append(Finding("Zones", "Trips start and end at", value))
    elif per_zone == 1 and is_area.any():
        findings.append(Finding("Zones", "Trips start and end at", "Each zone's central street"))
    if is_point.any():
        value = "each is a site, on its nearest street. For the centres of areas, set zone_radius_m"
        if radius_m > 0:
            value = (
                f"each is the centre of an area, with the streets nearest to it within"
                f" {radius_m:,.0f} m. For sites, set zone_radius_m to 1"
            )
        value = f"{is_point.sum():,}: {value}"
        findings.append(Finding("Zones", "Zones that are points", value, setting="zone_radius_m"))
    if small := int(is_area[on_nearest].sum()):
        value = f"{small:,}: their trips start and end on the nearest one"
        findings.append(Finding("Zones", "Zones with no street of their own", value))
    return findings
