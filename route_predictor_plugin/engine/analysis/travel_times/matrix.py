"""Matrices between zones: the expected time and distance, and the observed trips."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import shapely

from ....settings import ZoneSettings
from ...core.arrays import Array, Floats, Ints, offsets_of
from ...core.errors import InputError
from ...core.findings import Finding
from ...core.progress import Progress
from ...reading.table import counted, listed
from ...storage.contents import Contents
from ..periods import read_period
from ..picking import REACH_M
from ..zone_places import ZonePlaces, zone_places
from ..zones import Zones, read_zones
from .conditions import Conditions, read_conditions
from .matrix_files import Matrix
from .moves import distances_moved_m
from .observed_trips import observed_trips
from .zone_means import WeightedPlaces, zone_means

MAX_ZONES = 10_000
#: Zones with an area share this many places, as the work grows with the square of their number.
_PLACES_IN_ALL = 2000
_FEWEST_PER_ZONE, _MOST_PER_ZONE = 2, 32
_SITE_RADIUS_M = 1.0  #: This `zone_radius_m` says that points are sites, as they are by default.


@dataclass(frozen=True)
class MatrixRequest:
    zones: Any
    at: str | datetime | None
    scenario: Any
    period: str | None
    settings: ZoneSettings
    progress: Progress


def matrix(contents: Contents, request: MatrixRequest) -> Matrix:
    period = read_period(contents, request.period)
    conditions = read_conditions(contents, request.at, request.scenario)
    request.progress("Reading the zones", 0.0)
    zones = read_zones(request.zones, request.settings)
    if len(zones.ids) > MAX_ZONES:
        raise InputError(
            f"The layer has {len(zones.ids):,} zones, and a matrix can have {MAX_ZONES:,}; merge"
            " some, or give a part of them."
        )
    radius_m = request.settings.zone_radius_m
    if radius_m <= _SITE_RADIUS_M:
        radius_m = 0.0
    weighted, place_findings = _places(contents, zones, conditions, radius_m)
    findings, notes = zones.findings + place_findings, list(conditions.notes)

    amounts = {"length_m": conditions.scenario.network.length_m}
    if contents.observed.has_speeds:
        amounts["time_s"] = conditions.time_s
    else:
        notes.append("This study has no travel times, so time_s is empty. Timed GPS gives them.")
    means, partly_joined = zone_means(
        conditions, np.array([*amounts.values()]), weighted, request.progress
    )
    cells: dict[str, Array] = dict(zip(amounts, means, strict=True))
    without_route = int(np.isnan(cells["length_m"]).sum())
    findings += _route_findings(zones.ids, weighted, cells["length_m"], partly_joined)

    if len(contents.matched):
        cells["observed_trips"], counting = observed_trips(contents, zones.shapes, period, radius_m)
        findings += counting
        notes.append(
            f"observed_trips counts the study's own trips ({period.description}). No departure or"
            " scenario changes it."
        )
    return Matrix(
        zone_count=len(zones.ids),
        pairs_without_route=without_route,
        at=conditions.at,
        period=period.description,
        notes=notes,
        findings=findings,
        _ids=zones.ids,
        _cells=cells,
    )


def _places(
    contents: Contents, zones: Zones, conditions: Conditions, radius_m: float
) -> tuple[WeightedPlaces, list[Finding]]:
    areas = int(((shapely.get_dimensions(zones.shapes) == 2) | (radius_m > 0)).sum())
    per_zone = int(np.clip(_PLACES_IN_ALL // max(areas, 1), _FEWEST_PER_ZONE, _MOST_PER_ZONE))
    found = zone_places(contents, zones.shapes, per_zone, radius_m)
    if not len(found.weight):
        raise InputError(
            f"No zone is within {REACH_M:,.0f} m of the study's streets; check that the zones are"
            " of this city, and that longitude and latitude are not swapped."
        )
    places, is_moved, is_blocked = conditions.open_places(found.roads, found.along_m)
    if is_blocked.all():
        raise InputError("The scenario closes every street near the zones; close fewer.")
    counts = np.bincount(found.zone[~is_blocked], minlength=len(zones.ids))
    is_far = np.diff(found.offsets) == 0
    moved_points = np.empty(0, int) if radius_m else _moved_points(contents, zones.shapes, found)
    findings = list(found.findings)
    for item, which, consequence in (
        ("Off the network", np.flatnonzero(is_far), f"no street within {REACH_M:,.0f} m"),
        ("Closed off", np.flatnonzero(~is_far & (counts == 0)), "no open street near"),
        (
            "Moved to a street",
            moved_points,
            "the nearest road is a motorway, or cannot be reached or left",
        ),
        ("On closed streets", np.unique(found.zone[is_moved]), "their trips use open ones"),
    ):
        if len(which):
            names = listed([zones.ids[zone] for zone in which], 5)
            findings.append(
                Finding("Zones", item, f"{len(which):,} ({names}): {consequence}", True)
            )
    return WeightedPlaces(places, found.weight[~is_blocked], offsets_of(counts)), findings


def _moved_points(contents: Contents, shapes: Array, found: ZonePlaces) -> Ints:
    """The zones that are one point, and whose place is not on their nearest road."""
    is_point = shapely.get_type_id(shapes) == shapely.GeometryType.POINT
    points = np.flatnonzero(is_point & (np.diff(found.offsets) > 0))
    place = found.offsets[points]
    xy = contents.network.point_at(found.roads[place, 0], found.along_m[place, 0])
    return points[distances_moved_m(contents, shapely.get_coordinates(shapes[points]), xy) > 0]


def _route_findings(
    ids: list[str], weighted: WeightedPlaces, length_m: Floats, partly_joined: int
) -> list[Finding]:
    findings = []
    has_places = np.diff(weighted.offsets) > 0
    is_missing = np.isnan(length_m) & has_places[:, None] & has_places
    if is_missing.any():
        origin, destination = np.unravel_index(is_missing.argmax(), is_missing.shape)
        value = (
            f"{counted(int(is_missing.sum()), 'pair')}, such as from {ids[origin]} to"
            f" {ids[destination]}: their time and length are empty"
        )
        findings.append(Finding("Pairs", "No route", value, True))
    if partly_joined:
        value = f"{counted(partly_joined, 'pair')}: the means are of the trips that have a route"
        findings.append(Finding("Pairs", "No route from part of a zone", value, True))
    return findings
