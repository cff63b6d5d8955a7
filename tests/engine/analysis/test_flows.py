import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from route_predictor_plugin.engine import InputError
from route_predictor_plugin.engine.routes.routes import Routes
from tests.engine.analysis.changes.drawing import changes
from tests.engine.analysis.test_prediction import EAST, NORTH_M, ON_NORTH, ON_SOUTH, SOUTH_M, WEST
from tests.engine.studies import place, routes_of, study_of

ISLAND, NOWHERE = place(100, 900), place(0, -9000)


def pairs_of(*rows):
    columns = ["from_lon", "from_lat", "to_lon", "to_lat", "count"]
    return pd.DataFrame([(*a, *b, count) for a, b, count in rows], columns=columns)


def total_at(study, result, point, column="flow"):
    """In the busier direction: the few trips that turn at a dead end pass in both."""
    is_there = result.layer["road"].isin(study.find_roads([[point]]).roads)
    return max(result.layer[is_there][column], default=0)


def test_flows_split_as_drivers_do_and_the_totals_add_up(fork):
    rows = (
        (WEST, EAST, 100),
        (WEST, ISLAND, 7),
        (NOWHERE, EAST, 5),
        (WEST, place(300, 0), 20),
        (EAST, EAST, 1),
    )
    result = fork.flows(pairs_of(*rows))
    assert (result.total, result.routed, result.unrouted) == (133, 120, 13)
    assert [(each["row"], each["reason"][:20]) for each in result.unrouted_pairs] == [
        (2, "no way leads there"),
        (3, "the origin is over 1"),
        (5, "the origin is the de"),
    ]
    north, south = (total_at(fork, result, point) for point in (ON_NORTH, ON_SOUTH))
    assert (north + south, total_at(fork, result, WEST)) == pytest.approx((100, 120), abs=0.5)
    assert south == pytest.approx(75, abs=5)


def test_a_trip_cut_off_by_other_changes_than_closures_says_so(fork):
    westwards, pairs = changes(("one_way", [(400, 0), (0, 0)])), pairs_of((WEST, EAST, 100))
    for result in (
        fork.flows(pairs, scenario=westwards),
        fork.predict_pairs(pairs, scenario=westwards, models="shortest"),
        fork.scenario(westwards, pairs=pairs),
    ):
        assert [each["reason"] for each in result.unrouted_pairs] == ["the changes cut it off"]


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_table_with_no_trip_to_load_gives_an_empty_layer(fork):
    assert fork.flows(pairs_of((EAST, EAST, 1))).layer.empty


def test_a_closure_gives_the_change_and_lists_whom_it_cuts_off(fork):
    pairs = pairs_of((WEST, EAST, 100))
    south = fork.find_roads([[ON_SOUTH]]).roads
    result = fork.flows(pairs, closed=south)
    assert total_at(fork, result, ON_NORTH) == pytest.approx(100, abs=0.1)
    diverted = total_at(fork, result, ON_NORTH, "change")
    assert diverted == pytest.approx(75, abs=5)
    assert result.extra_km == pytest.approx(diverted * (NORTH_M - SOUTH_M) / 1000, abs=0.05)
    cut = fork.flows(pairs, closed=[*south, *fork.find_roads([[ON_NORTH]]).roads])
    assert (cut.routed, cut.unrouted_pairs[0]["reason"]) == (0, "the closures cut it off")
    assert (cut.cut_off, cut.extra_km, len(cut.layer)) == (100, 0, 0)


def test_the_flows_through_a_chosen_road_are_traced_to_both_ends(fork):
    result = fork.flows(pairs_of((WEST, EAST, 100)), through=fork.find_roads([[ON_NORTH]]).roads)
    through = [total_at(fork, result, point, "flow_through") for point in (WEST, EAST, ON_SOUTH)]
    north = total_at(fork, result, ON_NORTH)
    assert through == pytest.approx([north, north, 0], abs=0.1)


def test_one_pairs_flow_is_its_road_use_map(trained_study):
    trip = trained_study.predict_trip(trained_study.summary().test_trips[5])
    answer = trained_study.predict(trip.origin, trip.destination, spread=True)
    flow = trained_study.flows(pairs_of((trip.origin, trip.destination, 1))).layer.set_index(
        "road"
    )["flow"]
    for each in answer.road_use:
        assert flow.get(each.road, 0) == pytest.approx(each.probability, abs=0.02)


def test_lines_zones_and_a_spreadsheets_csv_give_the_same_flows(fork, tmp_path):
    expected = fork.flows(pairs_of((WEST, EAST, 2.5))).layer["flow"].to_numpy()
    lines = gpd.GeoDataFrame(
        {"Trips": [2.5]}, geometry=[shapely.LineString([WEST, EAST])], crs=4326
    )
    areas = shapely.buffer(shapely.points([EAST, WEST]), 1e-6)
    zones = gpd.GeoDataFrame({"fid": [1, 2], "code": ["02", "01"]}, geometry=areas, crs=4326)
    by_zone, typed = tmp_path / "zones.csv", tmp_path / "typed.csv"
    by_zone.write_text("Origin,Destination,Count\n01,02,2.5\n01,99,4\n")
    cells = ";".join(str(number).replace(".", ",") for number in (*WEST, *EAST, 2.5))
    typed.write_text(f"Survey\n\nOrigin Lon;Origin Lat;Dest Lon;Dest Lat;TRIPS\n{cells}\n\n")
    results = [
        fork.flows(lines.to_crs(3857)),
        fork.flows(typed),
        fork.flows(by_zone, zones=zones.to_crs(3857)),
    ]
    for result in results:
        assert result.layer["flow"].to_numpy() == pytest.approx(expected, abs=1e-3)
    assert results[2].unrouted_pairs[0]["reason"] == "the destination is not among the zones"


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        (pd.DataFrame({"origin": [1], "destination": [2]}), "with a zone layer"),
        (pairs_of((WEST, EAST, -1)), "Row 1 has the count '-1'"),
        (pairs_of((WEST[::-1], EAST[::-1], 1)), "swapped"),
    ],
)
def test_a_table_that_cannot_be_used_gets_a_sentence(fork, pairs, message):
    with pytest.raises(InputError, match=message):
        fork.flows(pairs)


def test_many_pairs_get_the_routes_of_single_clicks(fork):
    result = fork.predict_pairs(pairs_of((WEST, ISLAND, 1), (WEST, EAST, 2), (ON_NORTH, WEST, 3)))
    assert [each["row"] for each in result.unrouted_pairs] == [1]
    for row, ends in ((2, (WEST, EAST)), (3, (ON_NORTH, WEST))):
        layer, routes = result.layer[result.layer["row"] == row], fork.predict(*ends).routes
        assert [list(line.coords) for line in layer.geometry] == [route.line for route in routes]
        assert list(layer["probability"][1:]) == pytest.approx(
            [route.probability for route in routes[1:]]
        )
    assert fork.predict_pairs(pairs_of((WEST, ISLAND, 1))).layer.empty


def test_a_trip_that_doubles_back_is_the_most_unusual(fork, tmp_path):
    network, routes = fork.contents.network, fork.contents.matched
    usual = list(routes.roads.row(0))
    wandering = routes_of(
        network, [[*usual[:3], usual[2] ^ 1, *routes.roads.row(1)[2:]]], trip="odd"
    )
    study = study_of(tmp_path, network, Routes.concatenate([routes, wandering])).train(
        models="choice"
    )
    layer = study.layer("unusual")
    assert (layer["trip"][0], list(layer["rank"])) == ("odd", list(range(1, 203)))


def test_learned_costs_show_the_way_that_drivers_seek_out(fork):
    factor = fork.layer("costs")["factor"].to_numpy()
    north, south = (fork.contents.matched.roads.row(row)[2:4] for row in (0, 1))
    assert np.max(factor[south]) < np.min(factor[north])
