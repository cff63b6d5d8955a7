from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from route_predictor_plugin.engine.core.errors import InputError, OutputExistsError
from route_predictor_plugin.engine.core.progress import silent
from route_predictor_plugin.engine.evaluation.groups import majority_route, repeats_training
from route_predictor_plugin.engine.evaluation.intervals import Bootstrap
from route_predictor_plugin.engine.evaluation.scorecard import scorecard
from route_predictor_plugin.engine.evaluation.scoring import scored_trips, scores
from route_predictor_plugin.engine.evaluation.tables import score_table
from route_predictor_plugin.engine.models import registry
from route_predictor_plugin.engine.models.base import Queries
from route_predictor_plugin.engine.routes.routes import Routes
from route_predictor_plugin.engine.storage.contents import Contents
from tests.engine.matching.towns import grid_streets, network_of
from tests.engine.studies import route_through, routes_of, study_of

TOWN = network_of(grid_streets(4))
STRAIGHT = route_through(TOWN, *[(x, 0) for x in range(0, 500, 100)])
DETOUR = route_through(TOWN, (0, 0), (100, 0), (100, 100), (200, 100), (200, 0), (300, 0), (400, 0))


def study_with(folder, train, validation, test):
    sides = {"train": train, "validation": validation, "test": test}
    parts = [routes_of(TOWN, rows, split=side) for side, rows in sides.items() if rows]
    return study_of(folder, TOWN, Routes.concatenate(parts)).train(models="pooled")


def test_hand_worked_scores_and_a_clear_win(tmp_path):
    card = study_with(tmp_path, [DETOUR] * 30, [DETOUR] * 5, [DETOUR] * 40).evaluate()
    shortest = card.models["shortest"]
    assert (shortest.precision, shortest.recall, shortest.f1) == pytest.approx((3 / 4, 3 / 6, 0.6))
    assert shortest.without_ends == pytest.approx(
        {"precision": 1 / 2, "recall": 1 / 4, "f1": 1 / 3}
    )
    assert (card.best, card.models["pooled"].f1, shortest.against_best.is_tie) == (
        "pooled",
        1,
        False,
    )
    assert "beats the next, Shortest path, by 40.0 points" in card.verdict


def test_from_two_places_a_model_may_take_the_other_side_of_the_street(tmp_path):
    # The trip leaves westwards and goes round the block. From mid-road, the way east is shorter.
    trip = route_through(TOWN, (100, 0), (0, 0), (0, 100), (100, 100), (200, 100), (200, 0))
    trip = [*trip, *route_through(TOWN, (200, 0), (300, 0))]
    card = study_with(tmp_path, [trip] * 30, [trip], [trip]).evaluate()
    shortest = card.models["shortest"]
    assert shortest.from_places == pytest.approx({"precision": 1 / 3, "recall": 1 / 6, "f1": 2 / 9})
    assert (shortest.precision, shortest.recall) == pytest.approx((2 / 4, 2 / 6))


def test_routes_from_two_roads_cost_the_same_whether_reused_or_searched(trained_study):
    contents = trained_study.contents
    rows = np.arange(150)
    queries = Queries.of(scored_trips(contents, "test").take(rows))
    for name in ("br2", "neuromlr"):
        model, closed = registry.load(contents, name), np.zeros(contents.network.roads, bool)
        stored, searched = (
            model.log_probabilities(queries, routes, closed)
            for routes in (scores(contents, name).routes.take(rows), model.routes(queries))
        )
        assert stored == pytest.approx(searched, abs=1e-2)


def test_a_study_without_stored_scores_from_places_evaluates_the_same(tmp_path):
    study = study_with(tmp_path, [DETOUR] * 30, [DETOUR] * 5, [DETOUR, STRAIGHT])
    parts = {name: part for name, part in study.contents.parts.items() if "places-" not in name}
    assert len(parts) < len(study.contents.parts)
    assert scorecard(Contents(parts), silent) == study.evaluate()


def test_the_learning_curve_runs_from_no_trips_to_all_and_rises(trained_study):
    card = trained_study.evaluate()
    none, *samples, every = card.learning_curve
    assert (none["trips"], every["trips"]) == (0, trained_study.summary().routes["train"])
    assert [0 < each["trips"] <= every["trips"] / 2 for each in samples] == [True, True]
    assert none["f1"] < samples[-1]["f1"]
    assert every["f1"] == pytest.approx(card.models["choice"].validation_f1, abs=0.02)


def test_a_lead_within_chance_is_a_tie(tmp_path):
    card = study_with(
        tmp_path, [DETOUR] * 30, [DETOUR] * 5, [DETOUR] * 21 + [STRAIGHT] * 19
    ).evaluate()
    assert card.models["pooled"].f1 > card.models["shortest"].f1
    assert card.models["shortest"].against_best.is_tie
    assert "ties with Shortest path" in card.verdict


def test_the_best_is_chosen_on_validation_even_when_the_test_trips_disagree(tmp_path):
    card = study_with(tmp_path, [DETOUR] * 30, [DETOUR] * 5, [STRAIGHT] * 40).evaluate()
    assert card.best == "pooled"
    assert "neither is clearly better" in card.verdict


@pytest.mark.parametrize(("validation", "test"), [(5, 5), (0, 40)])
def test_too_few_trips_give_no_verdict_and_no_tie_in_any_output(tmp_path, validation, test):
    study = study_with(tmp_path, [DETOUR] * 30, [DETOUR] * validation, [DETOUR] * test)
    card = study.evaluate()
    [gap] = [each.against_best for each in card.models.values() if each.against_best]
    assert card.verdict.startswith("Too few")
    assert (gap.result, gap.is_tie) == ("too few trips", False)
    for name in ("scores.csv", "scores.html"):
        study.report(tmp_path / name)
    for text in (score_table(card).to_string(), (tmp_path / "scores.html").read_text("utf-8")):
        assert "too few trips: " in text
        assert "tie:" not in text
        assert ("best on validation" in text) == (validation > 0)
    table = pd.read_csv(tmp_path / "scores.csv").dropna(subset="against_best")
    assert table[["against_best", "ties_with_best"]].to_numpy().tolist() == [
        ["too few trips", False]
    ]


#: A row of 40 separate neighbourhoods, each with a straight way and a longer one round a block.
STRAIGHT_XY = np.array([(0, 0), (300, 0), (600, 0), (900, 0)])
DETOUR_XY = np.array([(0, 0), (300, 0), (300, 300), (600, 300), (600, 0), (900, 0)])
SHIFTS = [(2000 * place, 0) for place in range(40)]


def verdict_on_neighbourhoods(folder, model, trained_in, tested_in):
    """Trips take the longer way, which is a main road."""
    lines, classes = [], []
    for shift in SHIFTS:
        lines += [*pairwise(DETOUR_XY + shift), STRAIGHT_XY[1:3] + shift]
        classes += ["primary"] * 5 + ["service"]
    town = network_of(one_way=[list(map(tuple, line)) for line in lines], classes=classes)

    def side(name, places):
        ways = [DETOUR_XY + SHIFTS[place] for place in places]
        return routes_of(town, [route_through(town, *way) for way in ways], split=name)

    sides = side("train", trained_in * 10), side("validation", trained_in), side("test", tested_in)
    return study_of(folder, town, Routes.concatenate(sides)).train(models=model).evaluate().verdict


def test_repeated_commutes_alone_earn_no_trust(tmp_path):
    verdict = verdict_on_neighbourhoods(tmp_path, "pooled", [*range(40)], [*range(40)])
    assert "F1 100.0%" in verdict
    assert "Trust it" not in verdict
    assert "may not hold for new trips" in verdict


def test_repeated_and_new_trips_are_given_apart_when_they_differ(tmp_path):
    tested_in = [0, 1, 2, 3] * 20 + [*range(4, 40)]
    verdict = verdict_on_neighbourhoods(tmp_path, "pooled", [0, 1, 2, 3], tested_in)
    assert "100.0% on the 80 that repeat" in verdict
    assert "50.0% on the 36 new ones" in verdict
    assert "on new trips alone it is not clearly better than Shortest path" in verdict
    assert "Trust it" not in verdict


def test_a_model_that_also_wins_on_new_trips_is_trusted(tmp_path):
    verdict = verdict_on_neighbourhoods(tmp_path, "choice-features", [0, 1, 2, 3], [*range(40)])
    assert "Trust it: it beats the next, Shortest path, by 50.0 points" in verdict
    assert "new" not in verdict


def test_a_trip_that_starts_just_round_the_corner_repeats_a_training_trip():
    train = routes_of(TOWN, [STRAIGHT], start_m=90.0)
    test = routes_of(TOWN, [STRAIGHT[1:], STRAIGHT[2:], STRAIGHT[:2]], start_m=10.0)
    assert repeats_training(TOWN, train, test).tolist() == [True, False, False]


def test_a_report_can_go_to_the_home_folder(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    study_with(tmp_path / "study", [DETOUR] * 30, [DETOUR], [DETOUR]).report("~/scores.csv")
    assert pd.read_csv(tmp_path / "scores.csv")["model"].tolist() == ["shortest", "pooled"]


def test_intervals_widen_when_drivers_repeat_themselves():
    values = np.random.default_rng(0).normal(size=50).repeat(16)
    trips = pd.DataFrame(
        {"trip": np.arange(800).astype(str), "driver": (np.arange(800) // 16).astype(str)}
    )
    for table, independent in ((trips, 50), (trips.assign(driver=""), 800)):
        low, high = Bootstrap(table).interval(values)
        assert (high - low) / 2 == pytest.approx(1.96 * values.std() / independent**0.5, rel=0.1)


def test_the_majority_route_table_counts_repeated_pairs():
    rows = [STRAIGHT] * 3 + [DETOUR] * 2 + [STRAIGHT[:3]] * 2 + [DETOUR[:3]]
    expected = {"0.2": 0, "0.4": 0, "0.6": 0.5, "0.8": 0.5, "1.0": 1}
    assert majority_route(TOWN, routes_of(TOWN, rows)) == expected


def test_on_the_sample_city_route_choice_is_best_and_every_trip_is_in_one_group(trained_study):
    card = trained_study.evaluate()
    assert card.best == "choice"
    assert card.models["choice"].f1 > card.models["shortest"].f1 + 0.1
    for kind, sizes in card.groups.items():
        assert sum(sizes.values()) == card.test_trips
        mean = np.average(card.models["br2"].groups[kind], weights=list(sizes.values()))
        assert mean == pytest.approx(card.models["br2"].from_places["f1"])
    assert trained_study.layer("scores")["f1"].mean() == pytest.approx(card.models["choice"].f1)


def test_reports_hold_the_scores_and_no_driver_and_need_no_other_file(trained_study, tmp_path):
    card = trained_study.evaluate()
    for name in ("scores.csv", "scores.html"):
        trained_study.report(tmp_path / name)
    table = pd.read_csv(tmp_path / "scores.csv", index_col="model")
    assert table["f1"].to_dict() == pytest.approx(
        {name: each.f1 for name, each in card.models.items()}
    )
    page = (tmp_path / "scores.html").read_text(encoding="utf-8")
    assert f"{100 * card.models['br2'].from_places['f1']:.1f} (" in page
    assert not any(
        text in page for text in ["src=", "href=", "<script", *trained_study.summary().drivers]
    )
    with pytest.raises(OutputExistsError):
        trained_study.report(tmp_path / "scores.html")
    with pytest.raises(InputError, match=r"csv or \.html"):
        trained_study.report(tmp_path / "scores.pdf")


def test_a_road_class_stays_text_in_the_report(tmp_path):
    street = [[(x, 0), (x + 100, 0)] for x in range(0, 1500, 100)]
    town = network_of(one_way=street, classes=["<img src=x>"] * 14 + ["b"])
    sides = [routes_of(town, [range(15)] * 30, split=side) for side in ("train", "test")]
    study = study_of(tmp_path / "study", town, Routes.concatenate(sides)).train(models="choice")
    study.report(tmp_path / "scores.html")
    page = (tmp_path / "scores.html").read_text(encoding="utf-8")
    assert "&lt;img" in page
    assert "<img" not in page
