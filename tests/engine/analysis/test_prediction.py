import geopandas as gpd
import numpy as np
import pytest

from route_predictor_plugin.engine.core.errors import InputError, NoRouteError
from route_predictor_plugin.engine.evaluation.expected import MIN_NEARBY_TRIPS
from route_predictor_plugin.engine.roads.projection import to_metres
from route_predictor_plugin.engine.routes.routes import Routes
from tests.engine.analysis.conftest import NORTH, SOUTH
from tests.engine.matching.towns import CENTRE
from tests.engine.studies import place, route_through, routes_of, study_of

WEST, EAST = place(100, 20), place(2300, -20)
ON_NORTH, ON_SOUTH = place(1000, 200), place(1000, -240)
NORTH_M, SOUTH_M = 2 * np.hypot(400, 400), 2 * np.hypot(400, 480)


def by_model(answer):
    return {route.model: route for route in answer.routes}


def test_routes_run_from_marker_to_marker_with_the_scores_to_expect(fork):
    answer = fork.predict(WEST, EAST)
    shortest, choice = (by_model(answer)[name] for name in ("shortest", "choice"))
    assert to_metres(CENTRE, np.array(choice.line)) == pytest.approx(
        np.array([(100, 0), *SOUTH[1:-1], (2300, 0)]), abs=0.01
    )
    assert (answer.origin, answer.destination) == (choice.line[0], choice.line[-1])
    assert (shortest.length_m, choice.length_m) == pytest.approx((1400 + NORTH_M, 1400 + SOUTH_M))
    # The one held-out trip is drawn and measured, but is too little to lead.
    reference = answer.reference
    assert (reference.kind, reference.trips, len(reference.lines)) == ("expected", 1, 1)
    assert reference.scores["shortest"] == (1, 1)
    assert reference.scores["choice"] == pytest.approx(
        (1600 / (1600 + SOUTH_M), 1600 / (1600 + NORTH_M))
    )
    for route, own_m, share in ((shortest, NORTH_M, 0.25), (choice, SOUTH_M, 0.75)):
        shared_m = 1600 + share * own_m
        assert (route.precision, route.recall) == (route.expected_precision, route.expected_recall)
        assert (route.precision, route.recall) == pytest.approx(
            (shared_m / (1600 + own_m), shared_m / (1600 + 0.25 * NORTH_M + 0.75 * SOUTH_M)),
            abs=0.02,
        )
    assert answer.best == "choice"  # There is no validation trip.
    assert choice.probability == pytest.approx(0.75, abs=0.05)
    assert choice.travel_time_s == pytest.approx(220, rel=0.1)
    assert [stretch.trips for stretch in choice.evidence] == [150]


def test_enough_held_out_trips_lead_and_training_trips_do_not_count(fork, tmp_path):
    network = fork.contents.network
    north, south = route_through(network, *NORTH), route_through(network, *SOUTH)
    sides = {"train": [south] * 9, "test": [north] * MIN_NEARBY_TRIPS}
    routes = Routes.concatenate([routes_of(network, sides[side], split=side) for side in sides])
    answer = study_of(tmp_path, network, routes).predict(WEST, EAST)
    reference, [shortest] = answer.reference, answer.routes
    assert (reference.kind, reference.trips, reference.radius_m) == ("nearby", MIN_NEARBY_TRIPS, 50)
    assert (shortest.precision, shortest.recall) == (1, 1)
    assert 0.6 < shortest.expected_precision < 1


def test_the_best_model_is_the_scorecards_or_else_the_best_of_those_asked(trained_study):
    card, trip = trained_study.evaluate(), trained_study.summary().test_trips[0]
    assert trained_study.predict_trip(trip).best == card.best
    others = [name for name in card.models if name != card.best]
    second = max(others, key=lambda name: card.models[name].validation_f1)
    assert trained_study.predict_trip(trip, models=others).best == second


def test_a_trip_in_the_other_direction_is_no_reference_and_its_roads_are_no_evidence(fork):
    answer = fork.predict(EAST, WEST)
    assert (answer.reference.kind, answer.reference.lines) == ("expected", [])
    assert [stretch.trips for stretch in answer.routes[0].evidence] == [0]


def test_a_first_click_shows_where_held_out_trips_go(fork):
    [line] = fork.start(ON_NORTH).onward
    assert to_metres(CENTRE, np.array(line)) == pytest.approx(
        np.array([(1000, 200), *NORTH[3:]]), abs=0.01
    )
    assert fork.start(ON_SOUTH).onward == []


def test_her_own_line_is_matched_and_scored_against(fork):
    answer = fork.predict(WEST, EAST, line=[place(x, y + 5) for x, y in SOUTH])
    assert (answer.reference.kind, by_model(answer)["choice"].precision) == ("line", 1)


def test_the_readout_of_a_test_trip_is_its_score(trained_study):
    layer = trained_study.layer("scores")
    for _, trip in layer[::100].iterrows():
        answer = trained_study.predict_trip(trip["trip"])
        assert (answer.reference.kind, answer.driver) == ("trip", trip["driver"])
        for route in answer.routes:
            f1 = 2 * route.precision * route.recall / (route.precision + route.recall)
            assert f1 == pytest.approx(trip[f"f1_{route.model}"])


@pytest.mark.parametrize("ends", [(100, 300), (300, 100)])
def test_both_ends_on_one_street_give_the_stretch_between_them(fork, ends):
    answer = fork.predict(*(place(x, 0) for x in ends), spread=True)
    assert [route.length_m for route in answer.routes] == pytest.approx([200] * 3)
    assert [each.share for each in answer.alternatives] == [1]


@pytest.mark.parametrize(
    ("origin", "destination", "message"),
    [
        (place(0, -5000), EAST, "origin is over 1000 m from every road"),
        (WEST, EAST[::-1], "longitude first"),
        (WEST, (float("nan"), 0), "destination is over"),
        (WEST, WEST, "same place"),
        ("here", EAST, "origin is not a place"),
        (WEST, place(100, 900), "No way leads"),
    ],
)
def test_a_click_with_no_route_gets_a_sentence(fork, origin, destination, message):
    with pytest.raises(InputError, match=message):
        fork.predict(origin, destination)


@pytest.mark.parametrize(
    ("models", "message"),
    [(["br2", "BR2"], "named twice"), ("choice,bee", "no model 'bee'"), ([], "No model is chosen")],
)
def test_a_wrong_list_of_models_is_refused(fork, models, message):
    with pytest.raises(InputError, match=message):
        fork.predict(WEST, EAST, models=models)


def test_road_use_is_refused_without_the_route_choice_model(fork, tmp_path):
    untrained = study_of(tmp_path, fork.contents.network, fork.contents.matched)
    with pytest.raises(InputError, match="train it first"):
        untrained.predict(WEST, EAST, spread=True)


def test_a_tilde_in_a_path_means_the_home_folder(fork, tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    fork.report("~/scores.html")
    fork.export_routes(fork.predict(WEST, EAST, models="shortest"), "~/route.geojson")
    fork.flows("~/route.geojson", output="~/flows.geojson")
    assert fork.find_roads("~/route.geojson").roads
    assert len(list(tmp_path.glob("*.*"))) == 3


def test_an_unknown_driver_or_an_empty_hour_is_said_so(trained_study):
    known = trained_study.predict_trip(trained_study.summary().test_trips[0])
    ends = known.origin, known.destination
    assert trained_study.predict(*ends, at=known.at, driver=known.driver).notes == []
    notes = trained_study.predict(*ends, at="2:30", driver="nobody").notes
    assert "driver nobody" in notes[0]
    assert "2:00 and 3:00" in notes[-1]


def test_road_use_and_alternatives_follow_the_drivers_shares(fork):
    answer = fork.predict(WEST, EAST, spread=True)
    use = sorted(each.probability for each in answer.road_use)
    assert use == pytest.approx([0.25, 0.25, 0.75, 0.75, 1, 1, 1, 1], abs=0.05)
    assert [each.share for each in answer.alternatives] == pytest.approx([0.75, 0.25], abs=0.07)
    assert [each.length_m for each in answer.alternatives] == pytest.approx(
        [1400 + SOUTH_M, 1400 + NORTH_M]
    )


def test_every_model_routes_around_a_closure(trained_study):
    trip = trained_study.predict_trip(trained_study.summary().test_trips[3])
    line = trip.routes[1].line
    closed = trained_study.find_roads([[np.mean(line[len(line) // 2 :][:2], 0)]]).roads
    assert set(closed) & set(trip.routes[1].roads)
    models = [*trained_study.summary().models, "neuromlr-greedy"]
    answer = trained_study.predict(trip.origin, trip.destination, closed=closed, models=models)
    assert not any(set(closed) & set(route.roads) for route in answer.routes)


def test_a_closure_moves_road_use_or_is_said_to_cut_the_trip_off(fork):
    south, both = (
        fork.find_roads([[ON_SOUTH]]).roads,
        fork.find_roads([[ON_SOUTH], [ON_NORTH]]).roads,
    )
    answer = fork.predict(WEST, EAST, closed=south, spread=True)
    changes = sorted(each.change for each in answer.road_use)
    assert [each.precision for each in answer.routes] == pytest.approx([1] * 3, abs=0.01)
    assert changes == pytest.approx([-0.75, -0.75, 0, 0, 0, 0, 0.75, 0.75], abs=0.05)
    with pytest.raises(NoRouteError, match="closures cut"):
        fork.predict(WEST, EAST, closed=both)


@pytest.mark.parametrize("extension", ["gpkg", "shp", "geojson", "gpx"])
def test_exported_routes_carry_their_figures(fork, tmp_path, extension):
    answer, path = fork.predict(WEST, EAST), tmp_path / f"routes.{extension}"
    fork.export_routes(answer, path)
    layer = gpd.read_file(path, layer="tracks" if extension == "gpx" else None)
    layer = layer.rename(columns=lambda name: name.removeprefix("ogr_"))
    assert list(layer["model"]) == ["shortest", "choice", "br2"]
    for name in ("length_m", "precision", "recall"):
        assert list(layer[name].astype(float)) == pytest.approx(
            [getattr(each, name) for each in answer.routes]
        )
    assert float(layer.filter(like="prob").iloc[2, 0]) == pytest.approx(
        answer.routes[2].probability
    )
