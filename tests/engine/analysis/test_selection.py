import itertools

import geopandas as gpd
import numpy as np
import pytest
import shapely

from route_predictor_plugin.engine import InputError
from route_predictor_plugin.engine.roads.projection import to_degrees, to_metres
from tests.engine.matching.towns import CENTRE, network_of
from tests.engine.studies import place, routes_of, study_of

LEVELS = (0, 100, 200, 300)
GRID = [[(x, y), (x + 100, y)] for x in LEVELS[:-1] for y in LEVELS]
GRID += [[(x, y), (x, y + 100)] for x in LEVELS for y in LEVELS[:-1]]
EASTBOUND = [[(0, 600), (150, 600)], [(150, 600), (300, 600)]]
WESTBOUND = [[(300, 612), (150, 612)], [(150, 612), (0, 612)]]
ONE_WAY_BLOCK = [[(0, 800), (300, 800)], [(300, 845), (0, 845)]]
RING = [(600 + 12 * np.cos(a), 12 * np.sin(a)) for a in np.radians(np.arange(13) % 12 * 30)]
ROUNDABOUT = [RING[:7], RING[6:]]


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    network = network_of(GRID, [*EASTBOUND, *WESTBOUND, *ONE_WAY_BLOCK, *ROUNDABOUT])
    return study_of(tmp_path_factory.mktemp("town"), network, routes_of(network, [[0]]))


def layer_of(*shapes):
    """Shapes in the town's metres, as a layer in a projected CRS."""
    degrees = [shapely.transform(each, lambda xy: to_degrees(CENTRE, xy)) for each in shapes]
    return gpd.GeoDataFrame(geometry=degrees, crs=4326).to_crs(3857)


def ends_of(picked):
    lines = [to_metres(CENTRE, np.array(line)).round() for line in picked.lines]
    return {(tuple(line[0]), tuple(line[-1])) for line in lines}


def one_way(*streets):
    return {(street[0], street[-1]) for street in streets}


def both_ways(*streets):
    return one_way(*streets, *(street[::-1] for street in streets))


def picked_by(town, *shapes):
    return ends_of(town.find_roads(layer_of(*shapes)))


def test_a_polygon_picks_every_road_that_it_touches(town):
    rng = np.random.default_rng(0)
    for _ in range(20):
        area = shapely.MultiPoint(rng.uniform(-20, 320, (4, 2))).convex_hull.buffer(50)
        touched = [street for street in GRID if area.intersects(shapely.LineString(street))]
        assert picked_by(town, area) == both_ways(*touched)


def test_a_polygon_far_larger_than_the_study_picks_all_of_it(town):
    assert len(town.find_roads(shapely.box(-180, -90, 180, 90)).roads) == town.summary().roads


def test_a_polygon_that_crosses_itself_keeps_both_lobes_and_a_hole_stays_open(town):
    bow_tie = shapely.Polygon([(-10, 40), (110, 60), (110, 40), (-10, 60)])
    assert picked_by(town, bow_tie) == both_ways([(0, 0), (0, 100)], [(100, 0), (100, 100)])
    ring = shapely.box(-10, -10, 310, 310).difference(shapely.box(90, 90, 210, 210))
    inside = [each for each in GRID if np.min(each) >= 100 and np.max(each) <= 200]
    assert picked_by(town, ring) == both_ways(*GRID) - both_ways(*inside)


@pytest.mark.parametrize(
    "line",
    [
        [(0, 100), (100, 100), (200, 100)],
        [(200, 100), (0, 100)],
        [(5, 108), (120, 93), (215, 106)],
        [(40, 100), (160, 100)],
    ],
)
def test_a_line_along_a_street_picks_it_and_not_the_side_streets(town, line):
    expected = both_ways([(0, 100), (100, 100)], [(100, 100), (200, 100)])
    assert picked_by(town, shapely.LineString(line)) == expected


def test_a_line_across_streets_picks_only_those_that_it_crosses(town):
    river = shapely.LineString([(-50, 130), (150, 160), (350, 140)])
    assert picked_by(town, river) == both_ways(*([(x, 100), (x, 200)] for x in LEVELS))
    near_a_junction = shapely.LineString([(85, 110), (115, 110)])
    assert picked_by(town, near_a_junction) == both_ways([(100, 100), (100, 200)])


def test_a_click_picks_both_sides_of_a_dual_carriageway_in_their_driving_directions(town):
    assert picked_by(town, shapely.Point(60, 598)) == one_way(EASTBOUND[0], WESTBOUND[1])


def test_a_click_picks_neither_the_next_street_of_a_grid_nor_across_a_roundabout(town):
    assert picked_by(town, shapely.Point(150, 805)) == one_way(ONE_WAY_BLOCK[0])
    assert picked_by(town, shapely.Point(600, 13)) == {((612, 0), (588, 0))}


def test_a_drawn_line_picks_both_carriageways_and_a_copied_feature_only_its_own(town):
    drawn = shapely.LineString([(0, 596), (300, 597)])
    assert picked_by(town, drawn) == one_way(*EASTBOUND, *WESTBOUND)
    assert picked_by(town, shapely.LineString(EASTBOUND[0])) == one_way(EASTBOUND[0])


def test_a_drawn_line_leaves_no_gap_in_a_carriageway_beside_a_slip_road(tmp_path):
    xs = (0, 150, 250, 400)
    east = [[(a, 0), (b, 0)] for a, b in itertools.pairwise(xs)]
    west = [[(b, 12), (a, 12)] for a, b in itertools.pairwise(xs)]
    slip, leaving = [(150, 0), (160, -6), (240, -6), (250, 0)], [(250, 0), (300, -9), (400, -9)]
    network = network_of([], [*east, *west, slip, leaving], ["primary"] * 6 + ["primary_link"] * 2)
    study = study_of(tmp_path, network, routes_of(network, [[0]]))
    along = study.find_roads(layer_of(shapely.LineString([(0, -2), (200, -7), (300, 1), (400, 1)])))
    assert set(along.roads) >= set(range(6))
    off = study.find_roads(layer_of(shapely.LineString([(0, 2), (250, 2), (290, -11), (400, -11)])))
    assert off.roads == [0, 1, 3, 4, 7]


def test_collections_are_taken_apart_and_a_feature_that_picks_nothing_is_named(town):
    points = shapely.MultiPoint([(50, 2), (150, 805)])
    collection = shapely.GeometryCollection([points, shapely.box(140, 290, 160, 310)])
    inside_a_block, between_streets = shapely.box(20, 20, 80, 80), [(0, 50), (100, 50)]
    layer = layer_of(inside_a_block, collection, None, shapely.LineString(between_streets))
    picked = town.find_roads(layer)
    expected = both_ways([(0, 0), (100, 0)], [(100, 300), (200, 300)]) | one_way(ONE_WAY_BLOCK[0])
    assert (ends_of(picked), picked.missed) == (expected, [1, 3, 4])
    ids = ", ".join(town.contents.network.table["id"][picked.roads].unique())
    assert picked.description == (
        f"Picked 3 street sections (2 in both directions, 1 one-way), 0.50 km, with ids {ids}."
        " No road was found for features 1, 3, 4."
    )


def test_shapes_in_memory_pick_the_same_roads_as_a_layer(town):
    layer = layer_of(shapely.Point(50, 2), shapely.LineString([(-50, 150), (350, 150)]))
    shapes = list(layer.to_crs(4326).geometry)
    expected = town.find_roads(layer)
    assert town.find_roads(shapes) == expected
    assert town.find_roads([list(each.coords) for each in shapes]) == expected
    assert town.find_roads([each.__geo_interface__ for each in shapes]) == expected
    assert town.describe_roads(expected.roads) == expected


def test_a_long_list_is_shortened(town):
    description = town.find_roads(layer_of(shapely.box(-1, -1, 301, 301))).description
    assert description.startswith("Picked 24 street sections (in both directions), 2.40 km")
    assert description.endswith(" more.")


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        (layer_of(shapely.box(20, 20, 80, 80)), "pick no road"),
        (layer_of(shapely.Point(0, 0))[:0], "no rows"),
        ([[place(50, 0)[::-1]]], "longitude first"),
        ([[(200, 95), (201, 95)]], "pick no road"),
        (list(place(50, 0)), "cannot be read"),
    ],
)
def test_shapes_that_pick_nothing_are_refused(town, shapes, message):
    with pytest.raises(InputError, match=message):
        town.find_roads(shapes)
