from itertools import pairwise

import numpy as np
import pytest

from route_predictor_plugin.engine.core.arrays import Ragged
from route_predictor_plugin.engine.core.modes import MODES
from route_predictor_plugin.engine.gps.trips import Fate
from route_predictor_plugin.engine.matching.estimates import Estimates, estimate
from route_predictor_plugin.engine.roads.projection import to_degrees
from route_predictor_plugin.engine.roads.snapping import RoadIndex
from route_predictor_plugin.engine.sample.city import INTERVAL_S, NOISE_M, City
from tests.engine.matching.towns import CENTRE, drive, grid_streets, network_of

TOWN = network_of(grid_streets(6))
EAST = [(x, 200) for x in range(0, 601, 100)]


def match(network, xy, time_s):
    trip = Ragged(to_degrees(CENTRE, np.array(xy, float)), np.array([0, len(xy)]))
    grid, time_s = RoadIndex(network).grid, np.array(time_s, float)
    estimates = estimate(network, grid, MODES["car"], trip, time_s)
    return estimates.matcher(network, grid, MODES["car"]).match(trip, time_s)


def junctions(network, matches):
    """Each route, as the junctions that it passes."""
    routes = (matches.roads.row(route) for route in range(matches.roads.rows))
    passed = ([network.tail[roads[0]], *network.head[roads]] for roads in routes)
    return [list(map(tuple, network.junction_xy[each].tolist())) for each in passed]


@pytest.mark.parametrize("step_s", [1, 5, 15])
@pytest.mark.parametrize("has_times", [True, False])
def test_one_default_finds_the_route_at_any_interval(step_s, has_times):
    xy, time_s = drive([(50, 200), (300, 200), (300, 550)], step_s, noise_m=5)
    matches = match(TOWN, xy, time_s if has_times else time_s * np.nan)
    assert junctions(TOWN, matches) == [EAST[:4] + [(300, y) for y in (300, 400, 500, 600)]]
    assert (matches.fate == Fate.USED).all()
    assert np.isnan(matches.entered_s[1:]).all() != has_times


def test_a_road_is_entered_when_the_vehicle_leaves_the_junction():
    xy, _ = drive([(50, 200), (550, 200)])
    xy = np.insert(xy, 24, np.tile(xy[24], (40, 1)), axis=0)  # 40 s at a light, 10 m before x=300.
    matches = match(TOWN, xy, np.arange(len(xy)))
    assert matches.entered_s == pytest.approx([0, 5, 15, 65, 75, 85], abs=0.1)
    route = matches.routes[0]
    assert [route["start_m"], route["end_m"]] == pytest.approx([50, 50], abs=0.1)
    assert TOWN.point_at(matches.road, matches.along_m) == pytest.approx(xy, abs=0.1)


@pytest.mark.parametrize("step_s", [1, 15])
@pytest.mark.parametrize("seed", range(5))
def test_jitter_while_standing_makes_no_u_turn_spur_or_lap(step_s, seed):
    standing = np.random.default_rng(seed).normal((295, 200), 7, (240 // step_s, 2))
    there, on = (drive([(x, 200), (x + 250, 200)], step_s, noise_m=4)[0] for x in (45, 295))
    xy = np.vstack([there, standing, on])
    assert junctions(TOWN, match(TOWN, xy, step_s * np.arange(len(xy)))) == [EAST]


@pytest.mark.parametrize(
    "middle",
    [
        pytest.param([(270, 200), (245, 200)], id="a fix behind the last"),
        pytest.param([(310, 200), (290, 200)], id="and across a junction"),
        pytest.param([(301, 218)] * 6, id="a repeated fix beside a side street"),
        pytest.param([(300, 350)], id="an outlier on another street"),
    ],
)
def test_odd_fixes_leave_the_route_alone(middle):
    xy = [(50, 200), (130, 201), (210, 199), *middle, (380, 200), (460, 201), (550, 200)]
    assert junctions(TOWN, match(TOWN, xy, 8 * np.arange(len(xy)))) == [EAST]


@pytest.mark.parametrize("step_s", [1, 10])
def test_a_real_reversal_and_a_round_trip_are_kept(step_s):
    back = match(TOWN, *drive([(50, 200), (400, 200), (50, 200)], step_s))
    assert junctions(TOWN, back) == [EAST[:5] + EAST[3::-1]]
    lap = [(50, 200), (300, 200), (300, 300), (200, 300), (200, 200), (550, 200)]
    assert junctions(TOWN, match(TOWN, *drive(lap, step_s))) == [EAST[:3] + lap[1:4] + EAST[2:]]


@pytest.mark.parametrize(("street_m", "routes"), [(1000, [[0, 1]]), (5000, [[0], [1]])])
def test_a_reversal_in_mid_street_is_kept_and_breaks_where_the_end_is_far(street_m, routes):
    street = network_of([[(0, 0), (street_m, 0)]])
    matches = match(street, *drive([(100, 0), (900, 0), (100, 0)], 5))
    assert [matches.roads.row(n).tolist() for n in range(matches.roads.rows)] == routes
    assert (matches.fate != Fate.USED).sum() <= 1


def test_sparse_fixes_stay_on_the_motorway_beside_a_service_road():
    stops = range(0, 12_001, 1000)
    motorway, service = ([[(a, y), (b, y)] for a, b in pairwise(stops)] for y in (0, 20))
    ramps = [[(x, 0), (x, 20)] for x in stops]
    network = network_of(service + ramps, motorway)
    xy, time_s = drive([(500, 0), (11_500, 0)], 60, 30)
    xy[:, 1] = [2, 12, -3, 13, 12, 0, -2, 3]
    assert junctions(network, match(network, xy, time_s)) == [[(x, 0) for x in stops]]


@pytest.mark.parametrize("step_s", [1, 5, 15])
def test_nothing_is_invented_across_a_missing_road(step_s):
    missing = [(400, 400), (600, 400)]
    town = network_of([line for line in grid_streets(5, 200) if line != missing])
    matches = match(town, *drive([(50, 400), (950, 400)], step_s, noise_m=3))
    assert junctions(town, matches) == [[(x + dx, 400) for dx in (0, 200, 400)] for x in (0, 600)]
    assert matches.routes[["cut_start", "cut_end"]].tolist() == [(False, True), (True, False)]


def test_a_trip_that_leaves_the_map_keeps_its_parts_on_it():
    way = [(50, 100), (1500, 100), (1500, 500), (50, 500)]
    xy, time_s = drive(way, 5)
    matches = match(TOWN, xy, time_s)
    assert junctions(TOWN, matches) == [
        [(x, 100) for x, _ in EAST],
        [(x, 500) for x, _ in EAST[::-1]],
    ]
    assert matches.routes[["cut_start", "cut_end"]].tolist() == [(False, True), (True, False)]
    assert (matches.fate[xy[:, 0] > 700] == Fate.FAR_FROM_ROADS).all()


def test_two_fixes_a_minute_apart_make_a_route():
    assert junctions(TOWN, match(TOWN, [(50, 200), (250, 200)], [0, 60])) == [EAST[:4]]


def test_a_route_of_far_more_roads_than_fixes_is_whole():
    street = network_of([[(x, 0), (x + 1, 0)] for x in range(3000)])
    matches = match(street, [(0.2, 0), (1500, 0), (2999.8, 0)], [0, 100, 200])
    assert matches.roads.values.tolist() == list(range(0, 6000, 2))


@pytest.mark.parametrize("seed", range(6))
def test_whatever_the_fixes_routes_are_connected_and_obey_one_way_streets(seed):
    random = np.random.default_rng(seed)
    lines, kind = grid_streets(8), random.integers(5, size=144)
    one_way = [line[:: 1 if k else -1] for line, k in zip(lines, kind, strict=True) if k < 2]
    town = network_of([line for line, k in zip(lines, kind, strict=True) if k > 2], one_way)
    counts = random.integers(0, 60, 300)
    walks = [400 + random.normal(0, random.choice([5, 40, 200]), (n, 2)).cumsum(0) for n in counts]
    trips = Ragged.from_rows(walks, float)
    lonlat = Ragged(to_degrees(CENTRE, trips.values), trips.offsets)
    time_s = random.uniform(0, 30, counts.sum()).cumsum()
    matcher = Estimates(25.0, 3.0).matcher(town, RoadIndex(town).grid, MODES["car"])

    roads, entered_s, routes, fate, road, _ = matcher.match(lonlat, time_s)

    assert roads.rows > 50
    within = np.diff(roads.owners) == 0
    assert (town.head[roads.values[:-1]] == town.tail[roads.values[1:]])[within].all()
    timed = Ragged(entered_s, roads.offsets).keep(~np.isnan(entered_s))
    assert len(timed.values) > len(entered_s) / 2
    assert (np.diff(timed.values)[np.diff(timed.owners) == 0] >= 0).all()
    assert (timed.lasts <= routes["duration_s"] + 1e-3).all()
    assert (routes["end_m"] <= town.length_m[roads.lasts] + 1e-6).all()
    assert ((road >= 0) == (fate == Fate.USED)).all()


def test_the_sample_citys_noise_and_routes_are_recovered():
    city = City(0.25)
    fixes, true, network = city.fixes(0, 300), city.routes(0, 300), city.network
    rows = [trip[["longitude", "latitude"]] for _, trip in fixes.groupby("trip")]
    lonlat, time_s = Ragged.from_rows(rows, float), INTERVAL_S * np.arange(len(fixes), dtype=float)
    grid = RoadIndex(network).grid

    estimates = estimate(network, grid, MODES["car"], lonlat, time_s)
    found = estimates.matcher(network, grid, MODES["car"]).match(lonlat, time_s).roads

    assert estimates.noise_m == pytest.approx(NOISE_M, rel=0.2)
    assert estimates.class_cost_per_m["residential"] > estimates.class_cost_per_m["primary"]
    assert np.mean([np.array_equal(found.row(n), true.row(n)) for n in range(300)]) > 0.95
