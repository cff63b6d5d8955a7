import subprocess
import sys

import numpy as np
import pytest

from route_predictor_plugin.engine import InputError, Study
from route_predictor_plugin.engine.models import registry
from route_predictor_plugin.engine.routes.routes import Routes
from route_predictor_plugin.settings import MODELS
from tests.engine.studies import copy_of, study_of


def some_trips(study, count=400):
    return study.contents.matched.take(np.arange(count))


def test_changing_the_test_trips_changes_no_trained_weight(matched_study, tmp_path):
    network, routes = matched_study.contents.network, some_trips(matched_study, 900)
    tests = np.flatnonzero(routes.table["split"] == "test")
    others = matched_study.contents.matched.take(2000 + np.arange(len(tests)))
    others = Routes(
        others.roads, 2 * others.entered_s, others.table.assign(split="test", driver="new")
    )
    rows = np.arange(len(routes))
    rows[tests] = len(routes) + np.arange(len(tests))
    changed = Routes.concatenate([routes, others]).take(rows)

    models = "choice,br2,neuromlr,pooled,quickest"
    first, second = (
        study_of(tmp_path / name, network, each)
        .train(models=models, effort=0.01, device="cpu")
        .contents
        for name, each in (("first", routes), ("second", changed))
    )

    for name in models.split(","):
        ours, theirs = (registry.load(each, name).weights for each in (first, second))
        np.testing.assert_equal(ours.arrays, theirs.arrays)
        assert ours.facts | {"training_s": 0} == theirs.facts | {"training_s": 0}
    np.testing.assert_equal(first.observed, second.observed)
    assert not np.array_equal(first.side("test").roads.values, second.side("test").roads.values)


def test_every_model_trains_without_drivers_or_times_and_says_so(matched_study, tmp_path):
    routes = some_trips(matched_study, 120)
    table = routes.table.assign(driver="", departure=np.datetime64("NaT", "s"), duration_s=np.nan)
    bare = Routes(routes.roads, routes.entered_s * np.nan, table)
    study = study_of(tmp_path, matched_study.contents.network, bare)
    with pytest.raises(InputError, match="needs speeds"):
        study.train(models="br2,quickest")
    assert study.summary().models == ["shortest"]

    card = study.train(
        models=[name for name in MODELS if name != "quickest"], effort=0.01
    ).evaluate()

    assert set(card.models) > set(MODELS) - {"quickest"}
    for name in ("choice", "br2"):
        assert {"Trained without drivers.", "Trained without times of day."} <= set(
            card.models[name].notes
        )
    assert "without traffic" in card.models["neuromlr"].notes[0]
    assert "Too few held-out trips" in card.verdict


def test_a_study_with_no_held_out_trips_trains_and_predicts(matched_study, tmp_path):
    routes = some_trips(matched_study, 60)
    routes = Routes(routes.roads, routes.entered_s, routes.table.assign(split="train"))
    study = study_of(tmp_path, matched_study.contents.network, routes).train(effort=0.01)
    line = study.layer("matched").geometry[0].coords
    answer = study.predict(line[0], line[-1])
    assert (answer.reference.kind, len(answer.routes)) == ("expected", 4)
    with pytest.raises(InputError, match="no whole test trip"):
        study.evaluate()


@pytest.mark.parametrize(
    ("models", "unused"),
    [
        ("br2", ["device", "effort", "seed"]),
        ("br2,choice", ["device", "effort"]),
        ("br2,neuromlr", []),
    ],
)
def test_a_setting_that_no_model_uses_is_named_in_the_notes(
    matched_study, tmp_path, models, unused
):
    study = study_of(tmp_path, matched_study.contents.network, some_trips(matched_study, 40))
    card = study.train(models=models, device="cpu", effort=0.01, seed=7).evaluate()
    notes = [note for note in card.models["br2"].notes if "had no effect" in note]
    assert [note.split()[2] for note in notes] == unused


def test_a_model_with_too_few_trips_is_skipped_and_the_others_train(matched_study, tmp_path):
    study = study_of(tmp_path, matched_study.contents.network, some_trips(matched_study, 5))
    with pytest.raises(InputError, match=r"BR² was skipped.* at least 20 .* add more GPS"):
        study.train(models="br2")

    summary = study.train().summary()

    assert summary.models == ["shortest", "choice"]
    assert [each.split()[0] for each in summary.skipped] == ["BR²", "NeuroMLR"]
    assert all(note.startswith("Route choice: ") for note in summary.training_notes)
    assert summary.training_notes
    assert study.train(models="choice").summary().skipped == []


def test_route_choice_comes_first_and_answers_while_the_rest_still_train(matched_study, tmp_path):
    study = study_of(tmp_path, matched_study.contents.network, some_trips(matched_study, 150))

    def stop_at_neuromlr(stage, _):
        if "NeuroMLR" in stage:
            assert Study(tmp_path).summary().models == ["shortest", "choice", "br2"]
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        study.train(models="neuromlr,br2,choice", progress=stop_at_neuromlr)
    assert list(study.evaluate().models) == ["shortest", "choice", "br2"]


def test_models_trained_on_other_routes_are_never_served(trained_study, tmp_path):
    study = copy_of(trained_study, tmp_path)
    assert registry.load(study.contents, "br2")
    study_of(study.folder, study.contents.network, some_trips(study))
    assert list(study.evaluate().models) == ["shortest"]


def test_opening_training_and_scoring_import_no_geometry_library(matched_study, tmp_path):
    study_of(tmp_path, matched_study.contents.network, some_trips(matched_study, 100))
    program = f"""
import sys
sys.modules.update(dict.fromkeys(["shapely", "pyproj", "pyogrio", "geopandas", "qgis"]))
from route_predictor_plugin.engine.cli import main
study = {str(tmp_path)!r}
sys.exit(main(["train", study, "--effort", "0.01"]) or main(["evaluate", study]))
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"models": "deepst"}, "not a choice"),
        ({"effort": -1}, "from 0.01"),
        ({"epochs": 3}, "no setting"),
        ({"models": []}, "no model to train"),
        ({"models": "shortest"}, "no model to train"),
    ],
)
def test_a_bad_setting_is_named(matched_study, settings, message):
    with pytest.raises(InputError, match=message):
        matched_study.train(**settings)
