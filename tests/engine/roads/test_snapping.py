import numpy as np
import pytest
import shapely

from route_predictor_plugin.engine.roads.snapping import RoadIndex
from tests.engine.matching.towns import network_of


@pytest.mark.parametrize(("reach_m", "radius_m"), [(500, 60), (3000, 1000), (200_000, 1000)])
def test_nearest_roads_agree_with_shapely(reach_m, radius_m):
    random = np.random.default_rng(reach_m)
    starts = random.uniform(-reach_m, reach_m, (120, 1, 2))
    lines = list(starts + random.normal(0, 70, (120, 5, 2)).cumsum(axis=1))
    network = network_of(lines[:60], lines[60:])
    xy = np.repeat(starts[:, 0], 3, axis=0) + random.normal(0, 150, (360, 2))

    found = RoadIndex(network).nearest(xy, radius_m, 5)

    shapes = shapely.linestrings(network.shapes.values, indices=network.shapes.owners)
    distance_m = shapely.distance(shapely.points(xy)[:, None], shapes)
    expected_m = np.sort(np.where(distance_m <= radius_m, distance_m, np.inf))[:, :5]
    np.testing.assert_allclose(found.distance_m, expected_m, atol=0.02)
    point, rank = np.nonzero(found.road >= 0)
    snapped = network.point_at(found.road[point, rank], found.along_m[point, rank])
    np.testing.assert_allclose(
        np.hypot(*(snapped - xy[point]).T), expected_m[np.isfinite(expected_m)], atol=0.02
    )


def test_both_directions_are_found_and_a_point_that_is_nowhere_finds_nothing():
    index = RoadIndex(network_of([[(0, 0), (0, 0), (100, 0)]]))
    found = index.nearest(np.array([[30, 4], [np.nan, 0], [np.inf, 0], [30, 51]]), 50, 3)
    assert found.road.tolist() == [[0, 1, -1]] + [[-1] * 3] * 3
    assert found.along_m[0, :2] == pytest.approx([30, 70])
