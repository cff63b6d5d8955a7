"""The traffic on roads, in a town small enough to count by hand."""

import numpy as np
import pandas as pd
import pytest

from route_predictor_plugin.engine import InputError, Study
from route_predictor_plugin.engine.analysis.traffic.ranking import busiest_roads, slowest_roads
from tests.engine.matching.towns import network_of, road_layer
from tests.engine.studies import place, route_through, routes_of, study_of

A, B, C, D = ((x, 0) for x in (0, 1000, 2000, 3000))
#: An avenue far to the north, whose two carriageways are 20 m apart.
EASTBOUND, WESTBOUND = [(0, 5000), (500, 5000)], [(500, 5020), (0, 5020)]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    network = network_of([[A, B], [B, C], [C, D]], [EASTBOUND, WESTBOUND])
    # Each route's trip, departure, way, and seconds on each road.
    rows = [
        ("quick", "07:00", [A, B, C, D], 50),
        ("slow", "07:30", [A, B, C, D], 150),
        ("poor", "07:40", [A, B, C, D], 1),
        ("loop", "08:00", [B, C, B, C], np.nan),
        ("broken", "08:10", [D, C, B], np.nan),
        ("broken", "08:20", [C, B, A], np.nan),
        ("avenue", "09:00", EASTBOUND, np.nan),
        ("late", "10:59", [A, B, C, D], 200),
    ]
    trips, clocks, ways, seconds = zip(*rows, strict=True)
    routes = routes_of(
        network,
        [route_through(network, *way) for way in ways],
        [each * np.arange(len(way) - 1) for each, way in zip(seconds, ways, strict=True)],
        trip=trips,
        departure=np.array([f"2024-03-04 {each}" for each in clocks], "datetime64[s]"),
        poor=np.array(trips) == "poor",
    )
    return study_of(tmp_path_factory.mktemp("roads") / "study", network, routes)


def test_loops_broken_trips_and_poor_matches_count_once_in_each_direction(study):
    answer = study.road_trips(place(1500, 10))
    assert {each.towards: each.trips for each in answer.directions} == {"east": 5, "west": 2}
    assert answer.trips == 6  # The loop goes both ways.
    assert study.road_trips(place(1500, 10), towards="southwest").trips == 2
    with pytest.raises(InputError, match="does not run north there; choose east or west"):
        study.road_trips(place(1500, 10), towards="north")


def test_a_dual_carriageway_is_one_street(study):
    answer = study.road_trips(place(250, 5022))
    assert {each.towards: each.trips for each in answer.directions} == {"east": 1, "west": 0}
    nobody = study.road_trips(place(250, 5022), towards="west")
    assert (nobody.trips, nobody.tree, nobody.ends, nobody.speed_kmh) == (0, [], [], None)


def test_the_tree_tells_before_from_after_and_the_ends_span_a_broken_trip(study):
    answer = study.road_trips(place(500, 0), towards="west")
    sides = {each.road: (each.trips, each.before, each.after) for each in answer.tree}
    assert sides == {5: (1, 1, 0), 3: (1, 1, 0), 1: (1, 0, 1)}
    assert {each.end: each.where for each in answer.ends} == {
        "origin": "2.5 km east",
        "destination": "0.5 km west",
    }


def test_speed_is_distance_over_time_without_poor_matches(study):
    answer = study.road_trips(place(1500, 0), towards="east")
    assert (answer.speed_kmh, answer.timed) == (3.6 * 3000 / 400, 3)
    hours = {each.hour: (each.trips, each.speed_kmh) for each in answer.hours if each.trips}
    assert hours == {7: (3, 36), 8: (1, None), 10: (1, 18)}


def test_periods_of_different_lengths_are_compared_per_hour_and_in_shares(study):
    road = study.traffic(period="7-8", compare="8-11").layer.set_index("road").loc[2]
    assert (road["trips"], road["compared_trips"]) == (3, 2)
    assert road["change_per_hour"] == pytest.approx(3 / 1 - 2 / 3, abs=1e-4)
    assert road["margin_per_hour"] == pytest.approx(1.96 * np.sqrt(5 / 4 * (1 + 1 / 3)), abs=1e-4)
    assert (road["change_percent"], road["change_kmh"]) == (100 - 50, 36 - 18)
    with pytest.raises(InputError, match="same trips"):
        study.traffic(compare="Monday")


@pytest.mark.parametrize(("second_day", "is_uneven"), [(60, False), (2, True)])
def test_gps_that_is_dense_on_one_date_only_is_called_uneven(tmp_path, second_day, is_uneven):
    network = network_of([[A, B]])
    dates = np.array(["2024-03-04", "2024-03-05"], "datetime64[s]").repeat([100, second_day])
    routes = routes_of(network, [[0]] * len(dates), departure=dates)
    answer = study_of(tmp_path / "study", network, routes).traffic(period="Mon", compare="Tue")
    assert answer.is_uneven == is_uneven


def test_routes_without_times_are_counted_and_roads_alone_are_refused(tmp_path):
    network = network_of([[A, B]])
    study = study_of(tmp_path / "untimed", network, routes_of(network, [[0], [0], [1]]))
    assert study.traffic().layer["trips"].tolist() == [2, 1]
    answer = study.road_trips(place(500, 0))
    assert (answer.trips, answer.hours) == (3, [])
    assert study.junction_turns(place(0, 0)).movements == []
    alone = Study.import_roads(road_layer([[A, B], [B, C]]), tmp_path / "alone")
    assert alone.period().trips == 0
    for ask in (alone.traffic, lambda: alone.road_trips(place(0, 0))):
        with pytest.raises(InputError, match="add GPS"):
            ask()


def test_a_street_is_ranked_once_and_a_stub_is_never_the_slowest():
    stub, side = (2050, 0), (1000, 1000)
    network = network_of([[A, B], [B, C], [C, stub], [B, side]])
    along, turning = route_through(network, A, B, C, stub), route_through(network, A, B, side)
    table = pd.DataFrame({"trips": 0, "timed": 0, "speed_kmh": np.nan}, range(network.roads))
    table.loc[along] = [[30, 30, 40], [20, 20, 30], [20, 20, 2]]
    table.loc[turning[-1]] = [10, 10, 20]
    assert [each.road for each in busiest_roads(network, table)] == [along[0], turning[-1]]
    slowest = slowest_roads(network, table)
    assert [(each.name.split()[-1], each.speed_kmh) for each in slowest] == [
        ("northbound", 20),
        ("eastbound", 30),
    ]
