"""Counts trips from the `matched` and `roads` layers alone, as a user could."""

from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np
import shapely


def directed_routes(matched, roads):
    """Each line of `matched` as its trip and its rows of `roads`, worked out from its vertices.

    Only a line's first and last road can be partial. Those are told by their id and direction.
    """
    shapes = [list(map(tuple, shapely.get_coordinates(each).round(7))) for each in roads.geometry]
    ids, lines = roads["id"].tolist(), roads.geometry.to_numpy()
    with_step, with_id = defaultdict(list), defaultdict(list)
    for road, shape in enumerate(shapes):
        with_id[ids[road]].append(road)
        for step in pairwise(shape):
            with_step[step].append(road)

    def road_of_end(step, feature):
        """The road of that feature on which both points lie, in that order."""
        points = shapely.points(step)

        def misfit(road):
            start, end = shapely.line_locate_point(lines[road], points)
            return shapely.distance(lines[road], points).sum() + (end < start)

        return min(with_id[feature], key=misfit)

    for trip, listed, line in zip(matched["trip"], matched["roads"], matched.geometry, strict=True):
        features = listed.split(",")
        vertices = list(map(tuple, shapely.get_coordinates(line).round(7)))
        steps = [(a, b) for a, b in pairwise(vertices) if a != b]
        inner = [
            next(road for road in with_step[step] if ids[road] in features) for step in steps[1:-1]
        ]
        first, last = road_of_end(steps[0], features[0]), road_of_end(steps[-1], features[-1])
        route = np.array([first, *inner, last])
        yield trip, route[np.diff(route, prepend=-1) != 0].tolist()


def trips_on(routes):
    """For each road, the set of trips that use it."""
    found = defaultdict(set)
    for trip, route in routes:
        for road in route:
            found[road].add(trip)
    return found


def movements(routes, arms):
    """The number of trips from each arm to each arm, by their names."""
    arm_in = {road: arm.name for arm in arms for road in arm.roads_in}
    arm_out = {road: arm.name for arm in arms for road in arm.roads_out}
    made = set()
    for trip, route in routes:
        entered = None
        for road in route:
            if entered and road in arm_out:
                made.add((trip, entered, arm_out[road]))
                entered = None
            entered = arm_in.get(road, entered)
    return Counter((start, end) for _, start, end in made)
