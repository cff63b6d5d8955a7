import numpy as np
import pandas as pd
import pytest

from route_predictor_plugin.engine.core.errors import InputError, OutputExistsError
from route_predictor_plugin.engine.evaluation.groups import majority_route
from route_predictor_plugin.engine.evaluation.intervals import Bootstrap
from route_predictor_plugin.engine.routes.routes import Routes
from tests.engine.matching.towns import grid_streets, network_of
from tests.engine.studies import route_through, routes_of, study_of

TOWN = network_of(grid_streets(4))
STRAIGHT = route_through(TOWN, *[(x, 0) for x in range(0, 500, 100)])
DETOUR = route_through(TOWN, (0, 0), (100, 0), (100, 100), (200, 100), (200, 0), (300, 0), (400, 0))


def study_with(folder, train, validation, test):
    sides = {"train": train, "validation": validation, "test": test}
    parts = [routes_of(TOWN, rows, split=side) for side, rows in sides.items()]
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


def test_too_few_test_trips_give_no_verdict_and_no_win(tmp_path):
    card = study_with(tmp_path, [DETOUR] * 30, [DETOUR] * 5, [DETOUR] * 5).evaluate()
    assert card.verdict.startswith("Too few")
    assert card.models["shortest"].against_best.is_tie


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
        assert mean == pytest.approx(card.models["br2"].f1)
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
    assert f"{100 * card.models['br2'].f1:.1f} (" in page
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
