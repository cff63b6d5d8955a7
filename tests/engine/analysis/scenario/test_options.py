"""`Study.scenario`, on the fork: a north way of 2 × 566 m, and a south way of 2 × 625 m."""

import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from route_predictor_plugin.engine import InputError, Study
from route_predictor_plugin.engine.analysis.scenario.text import scenario_lines
from route_predictor_plugin.engine.cli import main
from tests.engine.analysis.scenario.changes import changes, street_town
from tests.engine.analysis.test_flows import pairs_of
from tests.engine.analysis.test_prediction import EAST, WEST
from tests.engine.studies import place

TRIPS = 201
NORTH_KM, SOUTH_KM = 2 * np.hypot(0.4, 0.4), 2 * np.hypot(0.4, 0.48)
NORTH_CLOSED = changes(("close", "", [(1000, 200)]), name="North")
SOUTH_CLOSED = changes(("close", "", [(1000, -240)]), name="South")


def test_a_closure_moves_the_trips_that_used_it_to_the_other_way(fork):
    result = fork.scenario(NORTH_CLOSED)
    [option] = result.options
    assert result.trips_affected == pytest.approx(TRIPS / 4, rel=0.1)
    assert result.trips_affected == pytest.approx(option.losses[0].before, rel=1e-3)
    assert option.extra_km_per_trip == pytest.approx(SOUTH_KM - NORTH_KM, rel=0.01)
    assert result.extra_km == pytest.approx(result.layer["extra_km"].sum(), rel=1e-3)
    assert (result.trips_cut_off, option.trips_moved, result.demand.trips) == (0, 0, TRIPS)
    assert option.gains[0].after == pytest.approx(TRIPS, rel=0.01)
    assert option.gains[0].percent == pytest.approx(100 / 3, rel=0.15)
    assert (option.losses[0].after, option.losses[0].percent) == (0, pytest.approx(-100))
    assert any("Congestion is not modelled" in note for note in result.notes)


def test_a_new_speed_affects_every_trip_that_met_it_and_costs_those_that_stay(fork):
    slower = changes(("speed", "40", [(800, 0), (1200, -480), (1600, 0)]))
    result = fork.scenario(slower)
    layer, time_s = result.layer, fork.contents.observed.time_s
    south = layer[layer["road"].isin(result.options[0].changes[0].roads)].nlargest(2, "before")
    assert result.trips_affected == pytest.approx(south["before"].max(), rel=0.01)
    # Each road took 40 s, so only the trips that stay on the south way lose time.
    assert time_s[south["road"]] == pytest.approx(40, abs=1)
    lost_minutes = south["after"].min() * (SOUTH_KM / 40 * 60 - 80 / 60)
    assert result.extra_minutes == pytest.approx(lost_minutes, rel=0.15)


def test_a_new_road_is_in_the_layer_and_affects_the_trips_that_take_it(fork):
    road_class = fork.contents.network.classes.names[0]
    result = fork.scenario(changes(("new_road", road_class, [(800, 0), (1600, 0)])))
    added = result.layer[result.layer["road"] >= fork.contents.network.roads]
    assert not added["before"].any()
    assert result.trips_affected == pytest.approx(added["after"].max(), rel=0.01)
    saved_km = result.options[0].extra_km_per_trip
    assert 0.8 - SOUTH_KM < saved_km < 0.8 - NORTH_KM


def test_cut_off_trips_leave_both_sides_and_are_listed_by_row(fork):
    both = changes(("close", "", [(1000, 200)]), ("close", "", [(1000, -240)]))
    pairs = pairs_of((WEST, EAST, 7), (WEST, place(700, 0), 2), (WEST, place(200, 900), 1))
    result = fork.scenario(both, pairs=pairs)
    assert (result.trips_cut_off, result.demand.trips) == (7, 9)
    assert (result.trips_affected, result.extra_km) == pytest.approx((0, 0), abs=1e-3)
    assert result.layer["before"].max() == pytest.approx(2, rel=0.01)
    assert [(each["row"], each["count"]) for each in result.unrouted_pairs] == [(1, 7), (3, 1)]


def test_a_trip_that_only_a_new_road_connects_is_in_no_figure_but_is_noted(fork):
    road_class = fork.contents.network.classes.names[0]
    bridge = changes(("new_road", road_class, [(0, 0), (0, 900)]))
    result = fork.scenario(bridge, pairs=pairs_of((WEST, EAST, 7), (WEST, place(200, 900), 3)))
    assert result.extra_km == pytest.approx(0, abs=0.01)
    assert "get one from the changes: 3." in result.options[0].notes[-1]


def test_a_trip_with_a_moved_end_is_compared_with_its_route_of_today(fork):
    """The destination moves to the north junction, which is then reached round the south."""
    result = fork.scenario(NORTH_CLOSED, pairs=pairs_of((WEST, place(1180, 380), 10)))
    [option] = result.options
    assert (option.trips_moved, option.trips_affected) == (10, 10)
    assert option.moved_km == pytest.approx(10 * np.hypot(0.02, 0.02), rel=0.01)
    assert option.extra_km_per_trip == pytest.approx(SOUTH_KM, rel=0.05)
    closed = result.layer[result.layer["road"].isin(option.changes[0].roads)]
    assert (closed["before"].max(), closed["after"].max()) == pytest.approx((10, 0), abs=0.1)


def test_options_side_by_side_are_as_each_alone_and_share_one_layer(fork, tmp_path):
    others = [SOUTH_CLOSED, NORTH_CLOSED]
    result = fork.scenario(NORTH_CLOSED, compare=others, output=tmp_path / "out.gpkg")
    names = ["North", "South", "North (3)"]
    assert [each.name for each in result.options] == names
    assert result.options[1] == fork.scenario(SOUTH_CLOSED).options[0]
    written = gpd.read_file(tmp_path / "out.gpkg")
    assert written["option"].unique().tolist() == names
    assert result.largest_change == pytest.approx(result.options[1].trips_affected, rel=0.01)
    assert written["change"].to_numpy() == pytest.approx(written["after"] - written["before"])


def test_flows_gives_the_same_change(fork):
    pairs = pairs_of((WEST, EAST, 7))
    flows = fork.flows(pairs, scenario=NORTH_CLOSED).layer
    layer = fork.scenario(NORTH_CLOSED, pairs=pairs).layer
    assert flows["change"].tolist() == layer["change"].tolist()


def test_counts_scale_every_figure(fork):
    counts = gpd.GeoDataFrame(
        {"AADT": [10 * TRIPS]},
        geometry=gpd.points_from_xy(*np.transpose([place(600, 0)])),
        crs=4326,
    )
    sample, scaled = fork.scenario(NORTH_CLOSED), fork.scenario(NORTH_CLOSED, counts=counts)
    assert scaled.demand.unit == scaled.layer["unit"][0] == "vehicles a day"
    for figure in ("trips_affected", "extra_km", "extra_minutes", "largest_change"):
        assert getattr(scaled, figure) == pytest.approx(10 * getattr(sample, figure), rel=0.01)
    assert fork.scenario(NORTH_CLOSED).options == sample.options


def test_the_demand_is_the_journeys_of_the_period_with_their_dates(trained_study):
    contents = trained_study.contents
    departure = contents.matched.table["departure"][contents.journeys.route]
    morning = departure[departure.dt.hour.between(7, 9) & (departure.dt.weekday < 5)]
    busiest = trained_study.describe_roads([int(contents.observed.trips.argmax())]).lines[0]
    geometry = {"type": "LineString", "coordinates": busiest}
    closure = {"features": [{"geometry": geometry}]}
    whole = trained_study.scenario(closure)
    result = trained_study.scenario(closure, period="weekdays 7-10")
    assert (whole.demand.trips, result.demand.trips) == (len(departure), len(morning))
    assert result.demand.days == morning.dt.date.nunique()
    assert result.demand.first_date == str(morning.min().date())
    assert 0 < result.trips_affected < whole.trips_affected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"at": "08:30"}, "keep their own hours"),
        ({"zones": "zones.gpkg"}, "zones would change nothing"),
        ({"count": "trips"}, "count would change nothing"),
        ({"count_field": "AADT"}, "count_field would change nothing"),
        ({"period": "7-10", "pairs": pd.DataFrame()}, "leave out either it or the table"),
        ({"compare": [None]}, "An option is missing"),
        ({"compare": [SOUTH_CLOSED] * 20}, "at most 20"),
        ({"compare": [changes(("widen", "", [(0, 0)]), name="B")]}, "^Row 1.* option 'B'"),
    ],
)
def test_what_would_be_ignored_or_cannot_be_used_is_refused(fork, arguments, message):
    with pytest.raises(InputError, match=message):
        fork.scenario(NORTH_CLOSED, **arguments)


def test_a_study_of_roads_alone_needs_a_table_and_gives_no_minutes(tmp_path):
    study = Study.import_roads(street_town(), tmp_path / "study")
    closure = changes(("close", "", [(500, 0)]))
    with pytest.raises(InputError, match="give a table of pairs"):
        study.scenario(closure)
    result = study.scenario(closure, pairs=pairs_of((place(-100, 0), place(900, 0), 5)))
    assert result.extra_km > 0
    assert result.extra_minutes is None


def test_the_command_prints_the_options_side_by_side_and_as_json(fork, tmp_path, capsys):
    files = [tmp_path / "north.geojson", tmp_path / "south.geojson"]
    for file, option in zip(files, (NORTH_CLOSED, SOUTH_CLOSED), strict=True):
        file.write_text(json.dumps(option), encoding="utf-8")
    command = ["scenario", str(fork.folder), str(files[0]), "--compare", str(files[1])]
    assert main([*command, "--json"]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert answer["extra_km"] == pytest.approx(fork.scenario(NORTH_CLOSED).extra_km)
    assert main(command) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["north", "south"] in lines
    assert ["Extra", "vehicle-km", *(f"{o['extra_km']:+.1f}" for o in answer["options"])] in lines


def test_the_printed_figures_mark_those_that_few_trips_were_scaled_up_to(fork):
    counts = gpd.GeoDataFrame({"vph": [900]}, geometry=[shapely.Point(place(600, 0))], crs=4326)
    for trips, is_marked in ((8, True), (800, False)):
        result = fork.scenario(NORTH_CLOSED, pairs=pairs_of((WEST, EAST, trips)), counts=counts)
        assert ("*" in "".join(scenario_lines(result))) == is_marked
