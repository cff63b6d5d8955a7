"""The observed turning movements at a junction: from the arm of entry to the arm of exit."""

from numbers import Real

import numpy as np
import shapely

from ....layers import DIAGRAM_LANE_M, FEW_TRIPS
from ....settings import JUNCTION_RADIUS_LIMITS_M
from ...core.answers import Line, Place
from ...core.arrays import Floats, Ints, Ragged
from ...core.errors import InputError
from ...roads.network import Network
from ...storage.contents import Contents
from ..periods import Period, trip_numbers
from ..picking import as_lines, as_place
from .answers import Arm, JunctionTurns, Movement
from .arms import find_arms, street_name
from .compass import turn_deg
from .counts import count_trips, passes
from .diagram import arrows_of
from .junction_nodes import junction_nodes
from .questions import observed_period, xy_near_roads

_STRAIGHT_DEG = 35
_OUTLINE_MARGIN_M = 8.0


def junction_turns(
    contents: Contents, place: Place, period: str | None, radius_m: float | None
) -> JunctionTurns:
    network, chosen_period = contents.network, observed_period(contents, period)
    least_m, most_m = JUNCTION_RADIUS_LIMITS_M
    if radius_m is not None and not (isinstance(radius_m, Real) and least_m <= radius_m <= most_m):
        raise InputError(
            f"A junction's radius is from {least_m} to {most_m} m; give a number in that range."
        )
    nodes = junction_nodes(network, xy_near_roads(contents, place), radius_m)
    leaves, reaches = np.isin(network.tail, nodes), np.isin(network.head, nodes)
    inner_xy = network.shapes.take(np.flatnonzero(leaves & reaches)).values
    outline = shapely.MultiPoint(np.vstack([network.junction_xy[nodes], inner_xy])).convex_hull
    centre = shapely.get_coordinates(outline.centroid)[0]
    roads_in, roads_out = np.flatnonzero(reaches & ~leaves), np.flatnonzero(leaves & ~reaches)
    arms = find_arms(network, roads_in, roads_out, centre)
    counts, trips = _count(contents, arms, chosen_period)
    ring = shapely.get_coordinates(outline.buffer(_OUTLINE_MARGIN_M, quad_segs=4))
    junction_place = as_place(network, centre[None])
    name = _name(network, arms, junction_place)
    notes = [f"{name}. Observed trips ({chosen_period.description}):"]
    if trips < FEW_TRIPS:
        notes.append(f"Fewer than {FEW_TRIPS} trips are too few to rely on.")
    return JunctionTurns(
        name=name,
        period=chosen_period.description,
        trips=trips,
        place=junction_place,
        arms=arms,
        movements=_movements(network, arms, counts, centre),
        outline=_line(network, ring),
        notes=notes,
    )


def _count(contents: Contents, arms: list[Arm], period: Period) -> tuple[Ints, int]:
    """The trips from each arm to each arm, and the trips that make any of those movements."""
    arm_in, arm_out = np.full((2, contents.network.roads), -1)
    for number, arm in enumerate(arms):
        arm_in[arm.roads_in], arm_out[arm.roads_out] = number, number
    routes, roads = passes(contents, (arm_in >= 0) | (arm_out >= 0), period)
    # A route that has entered the junction cannot use another of these roads before it leaves.
    entries = np.flatnonzero((arm_in[roads[:-1]] >= 0) & (routes[:-1] == routes[1:]))
    movement = arm_in[roads[entries]] * len(arms) + arm_out[roads[entries + 1]]
    trips = trip_numbers(contents)[routes[entries]]
    counts = count_trips(trips, Ragged(movement, np.arange(len(trips) + 1)), len(arms) ** 2)
    return counts.reshape(len(arms), len(arms)), len(np.unique(trips))


def _movements(network: Network, arms: list[Arm], counts: Ints, centre: Floats) -> list[Movement]:
    arrows = arrows_of([arm.bearing_deg for arm in arms], counts > 0)
    return [
        Movement(
            from_arm=arms[start].name,
            to_arm=arms[end].name,
            turn=_turn(arms[start], arms[end]),
            trips=int(counts[start, end]),
            share=round(float(counts[start, end] / counts[start].sum()), 4),
            line=_line(network, centre + DIAGRAM_LANE_M * arrow),
        )
        for (start, end), arrow in arrows.items()
    ]


def _turn(start: Arm, end: Arm) -> str:
    if start is end:
        return "U-turn"
    angle_deg = turn_deg(start.bearing_deg + 180, end.bearing_deg)
    if abs(angle_deg) <= _STRAIGHT_DEG:
        return "straight on"
    return "right" if angle_deg > 0 else "left"


def _line(network: Network, xy: Floats) -> Line:
    return as_lines(Ragged(network.to_lonlat(xy), np.array([0, len(xy)])))[0]


def _name(network: Network, arms: list[Arm], place: Place) -> str:
    streets = dict.fromkeys(street_name(network, arm.roads_in + arm.roads_out) for arm in arms)
    return " / ".join(filter(None, streets)) or "Junction at {:.4f}, {:.4f}".format(*place)
