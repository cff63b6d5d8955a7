"""Every observed count equals an independent count from the exported `matched` layer."""

from itertools import pairwise

import geopandas as gpd
import numpy as np
import pytest

from route_predictor_plugin.engine.analysis.periods import read_period
from route_predictor_plugin.engine.analysis.traffic.counts import turn_counts
from tests.engine.analysis.traffic import recount

PERIOD = "weekdays 07:00-10:00"


@pytest.fixture(scope="module")
def roads(matched_study):
    return matched_study.layer("roads")


@pytest.fixture(scope="module")
def routes(matched_study, roads, tmp_path_factory):
    file = tmp_path_factory.mktemp("recount") / "matched.gpkg"
    matched_study.export("matched", file)
    matched = gpd.read_file(file)
    departure = matched["departure"].dt
    in_period = matched[(departure.dayofweek < 5) & departure.hour.between(7, 9)]
    assert matched_study.period(PERIOD).trips == in_period["trip"].nunique() > 100
    return list(recount.directed_routes(in_period, roads))


@pytest.fixture(scope="module")
def places(roads):
    busy = roads.nlargest(300, "trips").sample(8, random_state=0)
    return [line.interpolate(0.5, normalized=True).coords[0] for line in busy.geometry]


def test_the_trips_on_every_road(matched_study, routes):
    expected = {road: len(trips) for road, trips in recount.trips_on(routes).items()}
    layer = matched_study.traffic(period=PERIOD).layer
    assert dict(zip(layer["road"], layer["trips"], strict=True)) == expected
    trips = matched_study.layer("roads", period=PERIOD)["trips"]
    assert trips[trips > 0].to_dict() == expected


def test_the_trips_at_every_turn(matched_study, routes):
    contents = matched_study.contents
    counts, turns = turn_counts(contents, read_period(contents, PERIOD)), contents.network.turns
    expected = recount.trips_on((trip, pairwise(x)) for trip, x in routes)
    found = {(turns.source[t], turns.target[t]): counts[t] for t in np.flatnonzero(counts)}
    assert found == {turn: len(trips) for turn, trips in expected.items()}


def test_the_tree_of_a_road(matched_study, routes, places):
    trips_on = recount.trips_on(routes)
    for place in places:
        answer = matched_study.road_trips(place, period=PERIOD)
        through = set().union(*(trips_on[each.road] for each in answer.directions))
        tree = {road: len(trips & through) for road, trips in trips_on.items() if trips & through}
        assert {each.road: each.trips for each in answer.tree} == tree
        assert answer.trips == len(through) == sum(each.trips for each in answer.hours) > 0
        assert sum(each.trips for each in answer.ends) == 2 * len(through)


def test_the_movements_at_a_junction(matched_study, routes, places):
    for place, radius_m in zip(places, [None, 300] * 4, strict=True):
        answer = matched_study.junction_turns(place, period=PERIOD, radius_m=radius_m)
        found = {(each.from_arm, each.to_arm): each.trips for each in answer.movements}
        assert found == recount.movements(routes, answer.arms) != {}
