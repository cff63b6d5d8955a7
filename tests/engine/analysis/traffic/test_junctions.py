"""A junction is taken whole, wherever it is clicked."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from route_predictor_plugin.engine import InputError
from tests.engine.matching.towns import network_of
from tests.engine.studies import place, route_through, routes_of, study_of

NORTH, EAST, SOUTH, WEST = (0, 300), (300, 0), (0, -300), (-300, 0)


def study_with(folder, network, ways, **columns):
    routes = routes_of(network, [route_through(network, *way) for way in ways], **columns)
    return study_of(folder / "study", network, routes)


def movements(answer):
    return {(x.from_arm, x.to_arm, x.turn): x.trips for x in answer.movements}


def test_a_crossroads_names_its_arms_and_counts_a_trip_once_in_each_movement(tmp_path):
    centre = (0, 0)
    network = network_of([[centre, end] for end in (NORTH, EAST, SOUTH, WEST)])
    names = np.repeat(["High Street", "", "High Street", "Mill Lane"], 2)
    network = replace(network, labels=pd.DataFrame({"name": names, "speed_limit_kmh": np.nan}))
    twice = [SOUTH, centre, WEST, centre, SOUTH, centre, WEST]
    broken = [[NORTH, centre], [centre, EAST]]
    ways = [twice, [SOUTH, centre, NORTH], [EAST, centre, EAST], *broken]
    study = study_with(tmp_path, network, ways, trip=["a", "b", "c", "d", "d"])
    answer = study.junction_turns(place(40, 30))
    assert (answer.name, answer.trips) == ("High Street / Mill Lane", 3)
    assert movements(answer) == {
        ("East", "East", "U-turn"): 1,
        ("High Street (south)", "Mill Lane (west)", "left"): 1,
        ("High Street (south)", "High Street (north)", "straight on"): 1,
        ("Mill Lane (west)", "High Street (south)", "right"): 1,
    }
    left = answer.movements[1]
    assert left.share == 0.5
    assert left.line[0][1] < answer.place[1]
    assert left.line[-1][0] < answer.place[0]
    with pytest.raises(InputError, match="larger radius"):
        study.junction_turns(place(40, 30), radius_m=20)


def test_dual_carriageways_and_a_slip_lane_make_one_junction_of_four_arms(tmp_path):
    northbound = [(10, -300), (10, -50), (10, -10), (10, 10), (10, 300)]
    southbound = [(-10, 300), (-10, 10), (-10, -10), (-10, -300)]
    eastbound = [(-300, -10), (-10, -10), (10, -10), (50, -10), (300, -10)]
    westbound = [(300, 10), (10, 10), (-10, 10), (-300, 10)]
    slip = [(10, -50), (50, -10)]
    ways = northbound, southbound, eastbound, westbound, slip
    network = network_of(one_way=[list(step) for way in ways for step in pairwise(way)])
    right, left = [(10, -300), *slip, (300, -10)], northbound[:4] + westbound[2:]
    study = study_with(tmp_path, network, [right, right, left, eastbound])
    for click in ((0, 0), (-12, 14), (10, -52)):
        answer = study.junction_turns(place(*click))
        assert [arm.name for arm in answer.arms] == ["North", "East", "South", "West"]
        assert movements(answer) == {
            ("South", "West", "left"): 1,
            ("South", "East", "right"): 2,
            ("West", "East", "straight on"): 1,
        }


@pytest.mark.parametrize(("vertices", "arms"), [(6, 4), (2, 3)], ids=["round", "square"])
def test_a_roundabout_is_one_junction_but_a_block_of_one_way_streets_is_not(
    tmp_path, vertices, arms
):
    def arc(quarter):
        angles = np.pi / 2 * (quarter + np.linspace(0, 1, vertices))
        return [(round(60 * np.cos(each)), round(60 * np.sin(each))) for each in angles]

    ring = [arc(quarter) for quarter in range(4)]
    spokes = [[way[0], end] for way, end in zip(ring, (EAST, NORTH, WEST, SOUTH), strict=True)]
    way = [SOUTH, (0, -60), (60, 0), (0, 60), (-60, 0), WEST]
    answer = study_with(tmp_path, network_of(spokes, ring), [way]).junction_turns(place(0, -20))
    assert len(answer.arms) == arms
    end = ("West", "left") if arms == 4 else ("Northeast", "right")
    assert movements(answer) == {("South", *end): 1}
