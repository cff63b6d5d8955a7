import itertools

import numpy as np
import pytest
import shapely

from route_predictor_plugin.engine.analysis.changes.scenario import apply_changes
from route_predictor_plugin.engine.analysis.picking import both_directions, end_points
from route_predictor_plugin.engine.core.errors import NoRouteError
from route_predictor_plugin.engine.roads.search import Ends
from tests.engine.analysis.changes.drawing import changes, shortest, untrained
from tests.engine.matching.towns import grid_streets
from tests.engine.studies import road_from


def lengths_m(study, start, end, scenario):
    """Of the shortest path, before and after."""
    route = shortest(study, start, end, scenario)
    return round(route.before.length_m), round(route.length_m)


def lines(*points):
    return [list(pair) for pair in itertools.pairwise(points)]


def test_a_one_way_street_stays_open_the_way_that_it_is_drawn(grid):
    east = changes(("one_way", [(103, 104), (298, 97)]))
    assert lengths_m(grid, (50, 100), (350, 100), east) == (300, 300)
    assert lengths_m(grid, (350, 100), (50, 100), east) == (300, 500)


def test_a_one_way_street_can_be_reversed_and_a_trip_can_start_on_it(tmp_path):
    street = [(100, 100), (200, 100)]
    study = untrained(tmp_path, [each for each in grid_streets(3) if each != street], [street])
    west = changes(("one_way", street[::-1]))
    assert study.check_changes(west)[0].description.startswith("Reverses 1 street section")
    assert lengths_m(study, (250, 100), (50, 100), west) == (400, 200)
    assert lengths_m(study, (50, 100), (250, 100), west) == (200, 400)
    assert lengths_m(study, (130, 100), (50, 100), west) == (420, 80)
    assert "already one-way" in study.check_changes(changes(("one_way", street)))[0].description

    closed_too = changes(("one_way", street[::-1]), ("close", street))
    assert lengths_m(study, (250, 100), (50, 100), closed_too) == (400, 400)
    _, second = study.check_changes(changes(("one_way", street[::-1]), ("one_way", street)))
    assert "against row 1" in second.problem


@pytest.fixture(scope="module")
def dual(tmp_path_factory):
    """Two dual carriageways, 16 m wide, cross at the origin, inside a ring road."""
    one_way = []
    for turned in (1, 1j, -1, -1j):
        points = [turned * complex(x, -8) for x in (-300, -8, 8, 300)]
        one_way += lines(*((each.real, each.imag) for each in points))
    corners = [
        1j**k * complex(*each) for k in range(4) for each in ((300, -8), (300, 8), (300, 300))
    ]
    ring = lines(*((each.real, each.imag) for each in [*corners, corners[0]]))
    return untrained(tmp_path_factory.mktemp("dual"), ring, one_way)


def test_one_way_on_a_dual_carriageway_closes_its_other_side(dual):
    scenario = apply_changes(dual.contents, changes(("one_way", [(-280, 0), (-30, 0)])))
    assert not scenario.is_added.any()
    assert np.flatnonzero(scenario.closed) == [road_from(scenario.network, (-8, 8), (-300, 8))]


def test_one_way_reverses_only_the_part_of_a_street_that_runs_against_it(tmp_path):
    study = untrained(tmp_path, one_way=[[(0, 0), (100, 0)], [(130, 0), (100, 0)]])
    scenario = apply_changes(study.contents, changes(("one_way", [(0, 0), (130, 0)])))
    assert (scenario.closed.tolist(), scenario.is_added.tolist()) == ([0, 1, 0], [0, 0, 1])


def test_a_ban_at_a_cluster_of_short_roads_leaves_the_other_movements(dual):
    ban = changes(("ban_turn", [(-60, -5), (0, 0), (5, 60)]))
    assert dual.check_changes(ban)[0].description.startswith("Bans the left turn")
    ways_in = [(-100, -8), (8, -100), (100, 8), (-8, 100)]
    ways_out = [(-100, 8), (-8, -100), (100, -8), (8, 100)]
    longer = [
        (start, end)
        for start, end in itertools.product(range(4), repeat=2)
        if start != end and np.diff(lengths_m(dual, ways_in[start], ways_out[end], ban))
    ]
    assert longer == [(0, 3)]


def test_a_ban_that_stops_other_movements_says_so(dual):
    [caught] = dual.check_changes(changes(("ban_turn", [(-60, -8), (60, -8)])))
    assert "Bans going straight on" in caught.description
    assert "also stops" in caught.description


def test_a_u_turn_does_not_defeat_a_ban(tmp_path):
    arms = [*lines((-200, 0), (0, 0), (20, 0), (400, 0)), *lines((0, 0), (0, 400), (400, 400))]
    study = untrained(tmp_path, [*arms, [(400, 0), (400, 400)]])
    ban = changes(("ban_turn", [(-50, 0), (0, 0), (0, 50)]))
    # It turns back at the next real junction, and not 20 m on.
    assert lengths_m(study, (-100, 0), (0, 100), ban) == (200, 1000)
    assert lengths_m(study, (0, 100), (-100, 0), ban) == (200, 200)


def test_a_slip_road_is_banned_with_its_turn(tmp_path):
    streets = [*lines((-200, 0), (-30, 0), (0, 0), (400, 0)), *lines((0, 0), (0, -30), (0, -200))]
    study = untrained(tmp_path, streets, [[(-30, 0), (0, -30)]])
    for arm_m in (60, 20):  # The shorter line lies between the slip road's ends.
        ban = changes(("ban_turn", [(-arm_m, 0), (0, 0), (0, -arm_m)]))
        assert lengths_m(study, (-100, 0), (0, -100), ban) == (182, 1000)


def test_a_ban_stops_a_sharp_way_through_the_junction_as_well_as_its_slip_road(tmp_path):
    avenue = lines((200, 0), (0, 0), (-14, 0), (-400, 0))
    inside = [[(0, 0), (-8, 12)], [(-14, 0), (-8, 12)]]
    study = untrained(tmp_path, [*avenue, [(-8, 12), (-60, 200)]], inside)
    ban = changes(("ban_turn", [(90, 0), (-5, 0), (-25, 75)]))
    before, after = lengths_m(study, (100, 0), (-34, 106), ban)
    assert after > before + 700
    assert lengths_m(study, (100, 0), (-100, 0), ban) == (200, 200)
    assert study.check_changes(ban)[0].summary == (
        "Bans the right turn from a road westbound into a road northbound."
    )


def test_a_ban_leaves_the_way_round_a_small_block(tmp_path):
    streets = [[(0.4 * x, 0.4 * y) for x, y in each] for each in grid_streets(4)]
    study = untrained(tmp_path, streets)
    ban = changes(("ban_turn", [(55, 80), (80, 80), (80, 105)]))
    assert lengths_m(study, (20, 80), (80, 140), ban) == (120, 120)
    assert "stays open" in study.check_changes(ban)[0].description


def test_an_end_at_a_junction_of_a_closed_street_does_not_move(grid):
    scenario = apply_changes(grid.contents, changes(("close", shapely.Point(150, 100))))
    network = scenario.network
    closed = np.full(3, road_from(network, (100, 100), (200, 100)))
    places = both_directions(network, closed, np.array([0.0, 50.0, network.length_m[closed[0]]]))
    ends = Ends(*places, *places)
    moved = scenario.move_ends(ends)
    assert moved.origin_moved.tolist() == moved.destination_moved.tolist() == [False, True, False]
    assert not scenario.closed[[moved.ends.origins, moved.ends.destinations]].any()
    assert np.allclose(end_points(network, moved.unmoved), end_points(network, ends), atol=0.01)


def test_changes_that_leave_no_way_are_named_as_the_cause(tmp_path):
    street = lines((0, 0), (100, 0), (200, 0), (300, 0))
    with pytest.raises(NoRouteError, match="The changes cut the origin off"):
        shortest(untrained(tmp_path, street), (250, 0), (50, 0), changes(("one_way", street[1])))


def test_a_new_road_joins_at_junctions_and_mid_block(grid):
    diagonal = changes(("new_road", [(104, 97), (205, 203)]))
    assert lengths_m(grid, (50, 100), (250, 200), diagonal) == (300, 241)
    across = changes(("new_road", [(40, 105), (40, 195)], "residential"))
    assert lengths_m(grid, (60, 100), (60, 200), across) == (180, 140)
    assert lengths_m(grid, (30, 200), (30, 100), across) == (160, 120)
    for x in (25, 40, 50, 60):  # A trip from one of its very ends to the other.
        ends = [(x, 100), (x, 200)]
        assert lengths_m(grid, *ends, changes(("new_road", ends)))[1] == 100


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_new_roads_join_one_another_in_any_order(grid, order):
    drawn = [[(0, 0), (-200, 0)], [(0, 400), (-200, 400), (-200, 0)], [(0, 200), (-195, 200)]]
    layer = changes(
        *(("new_road", drawn[index]) for index in order),
        ("close", shapely.box(10, 10, 390, 390)),
        ("close", shapely.Point(0, 150)),
    )
    assert lengths_m(grid, (50, 0), (0, 250), layer) == (300, 700)


def test_a_new_road_passes_over_streets_and_takes_other_changes(grid):
    line = [(50, 0), (50, 300)]
    layer = changes(("new_road", line, "trunk"), ("one_way", line), ("speed", line, "70"))
    added, _, speed = grid.check_changes(layer)
    assert "0.30 km of two-way road of class primary" in added.description
    assert "passes over 2 streets" in added.description
    assert speed.roads == added.roads
    assert lengths_m(grid, (60, 0), (60, 300), layer) == (380, 320)
    assert lengths_m(grid, (60, 300), (60, 0), layer) == (380, 380)


def test_a_new_road_may_repeat_no_other_but_may_run_beside_a_street(grid):
    diagonal = [(0, 0), (100, 100)]
    for again in (diagonal, diagonal[::-1]):
        first, second = grid.check_changes(changes(("new_road", diagonal), ("new_road", again)))
        assert not first.problem
        assert "repeats New road (row 1)" in second.problem
    for row in ([(0, 100), (100, 100)], "primary"), ([(0, 100), (300, 100)], "residential"):
        [beside] = grid.check_changes(changes(("new_road", *row)))
        assert "runs along existing streets" in beside.description


def test_a_speed_area_leaves_a_motorway_out_and_a_closure_says_that_it_caught_one(tmp_path):
    classes = ["residential", "residential", "motorway"]
    study = untrained(tmp_path, [[(0, 0), (200, 0)]], [[(0, 100), (200, 100)]], classes)
    both, only_motorway = shapely.box(-10, -10, 210, 110), shapely.box(-10, 90, 210, 110)
    zone, closure = study.check_changes(changes(("speed", both, "30"), ("close", both)))
    assert (zone.roads, closure.roads) == ([0, 1], [0, 1, 2])
    assert "leaves out 0.20 km of motorway" in zone.description
    assert "includes 0.20 km of motorway" in closure.description
    assert study.check_changes(changes(("speed", only_motorway, "80")))[0].roads == [2]


def times_s(fork, *rows):
    """Each road's time before and after. Every road of the fork takes 40 s."""
    scenario = apply_changes(fork.contents, changes(*rows))
    return fork.contents.observed.time_s, scenario.observed.time_s


def test_a_limit_slows_only_the_running_and_never_speeds_a_street_up(fork):
    street = [(400, 0), (800, 0)]  # Driven at 36 km/h. The fastest roads are driven at 56.
    road = road_from(fork.contents.network, *street)
    running_kmh = 3.6 * (fork.contents.network.length_m / fork.contents.observed.time_s).max()
    for value, change_s in [
        ("40", 3.6 * 400 * (1 / 40 - 1 / running_kmh)),
        (str(2 * round(running_kmh, 1)), -3.6 * 400 / running_kmh / 2),
    ]:
        before, after = times_s(fork, ("speed", street, value))
        assert after[road] - before[road] == pytest.approx(change_s, abs=0.1)
    assert times_s(fork, ("speed", street, "72 km/h average"))[1][road] == pytest.approx(20)


def test_an_area_changes_a_road_in_proportion_and_a_line_wins_over_it(fork):
    street, half = [(400, 0), (800, 0)], shapely.box(-50, -50, 600, 50)
    road = road_from(fork.contents.network, *street)
    before, after = times_s(fork, ("speed", half, "18 average"))
    assert after[road] == pytest.approx((before[road] + 80) / 2, rel=1e-3)
    rows = ("speed", half, "18 average"), ("speed", street, "72 average")
    assert times_s(fork, *rows)[1][road] == pytest.approx(20)
    assert "speed of row 2 applies" in fork.check_changes(changes(*rows))[0].description


def test_a_closure_of_a_dual_carriageway_says_which_sides_close(dual):
    one, both = shapely.box(-200, -20, -100, 0), shapely.box(-200, -20, -100, 20)
    assert [
        apply_changes(dual.contents, changes(("close", each))).summary for each in (one, both)
    ] == [
        "Closes 290 m of road eastbound.",
        "Closes 290 m of road (580 m, if each carriageway counts).",
    ]
