import numpy as np
import pytest
from scipy import sparse

from route_predictor_plugin.engine.core.arrays import Ragged
from route_predictor_plugin.engine.evaluation.expected import (
    expected_overlap,
    expected_scores,
    fit_correction,
)
from route_predictor_plugin.engine.models.base import Queries
from route_predictor_plugin.engine.routes.overlap import Overlap
from route_predictor_plugin.engine.routes.routes import Routes
from tests.engine.evaluation.test_scorecard import DETOUR, STRAIGHT, TOWN
from tests.engine.studies import routes_of, study_of

QUERY = Queries.between_places(TOWN, routes_of(TOWN, [STRAIGHT]))


def study_with(folder, validation):
    sides = routes_of(TOWN, [STRAIGHT] * 30), routes_of(TOWN, validation, split="validation")
    return study_of(folder, TOWN, Routes.concatenate(sides))


def expected_of(study, route, closed=()):
    is_closed = np.isin(np.arange(TOWN.roads), closed)
    routes = {"shortest": Ragged.from_rows([route])}
    return expected_scores(study.contents, QUERY, is_closed, routes)["shortest"]


def test_hand_worked_expected_scores_count_a_loop_once():
    use = sparse.csr_array([[1.0, 0.75, 0.25, 1.0]] * 2)
    routes = Ragged.from_rows([[0, 1, 1, 3], []])
    expected = expected_overlap(routes, use, np.array([100.0, 200.0, 600.0, 100.0]))
    assert expected.precision == pytest.approx([350 / 400, 0])
    assert expected.recall == pytest.approx([350 / 500, 0])


def test_a_correction_finds_a_bias_in_many_trips_and_stays_small_with_few():
    stated = np.random.default_rng(0).random((2, 20_000))
    real = np.array([0.1 + 0.7 * stated[0], stated[1]])
    weights = fit_correction(Overlap(*stated), Overlap(*real))
    assert weights == pytest.approx(np.array([[0.1, -0.2, 0], [0, 0, 0]]), abs=0.005)
    assert np.abs(fit_correction(Overlap(*stated[:, :2]), Overlap(*real[:, :2]))).max() < 0.02
    none = Overlap(np.empty(0), np.empty(0))
    assert fit_correction(none, none, weights) == pytest.approx(weights)


def test_an_untrained_study_answers_by_typical_costs_under_a_closure_too(tmp_path):
    study = study_with(tmp_path, [STRAIGHT])
    assert expected_of(study, STRAIGHT).precision > 0.8 > expected_of(study, DETOUR).precision
    # No trip can share the closed road, which is a quarter of the route.
    assert 0 < expected_of(study, STRAIGHT, closed=STRAIGHT[1:2]).precision <= 3 / 4


def test_validation_trips_correct_the_expected_scores(tmp_path):
    study = study_with(tmp_path, [DETOUR] * 300)
    assert expected_of(study, STRAIGHT).recall > 0.8
    for model in ("pooled", "choice"):  # By typical costs, and then by learned ones.
        study.train(models=model)
        assert expected_of(study, STRAIGHT) == pytest.approx((3 / 4, 3 / 6), abs=0.04)
