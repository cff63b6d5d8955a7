"""A study that a released version stored opens whole, and gives the answers that it gave then.

format-1.zip was made by commit 884eaec, from 50 simulated trips on a grid of 3 × 3 blocks. It holds
the trained study, its GPS, and that commit's answers.
"""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from route_predictor_plugin.engine import Study
from route_predictor_plugin.engine.storage.folder import FORMAT, MANIFEST


@pytest.fixture
def released(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), tmp_path)
    return Study(tmp_path / "study"), json.loads((tmp_path / "answers.json").read_bytes())


def stored_format(study):
    return json.loads((study.folder / MANIFEST).read_bytes())["format"]


def test_it_answers_as_it_did_and_is_left_unchanged(released):
    study, then = released
    prediction = study.predict(then["origin"], then["destination"], spread=True)
    assert {route.model: route.roads for route in prediction.routes} == then["roads"]
    assert {name: each.f1 for name, each in study.evaluate().models.items()} == pytest.approx(
        then["f1"]
    )
    assert study.summary().report == then["report"]
    rows = {name: len(study.layer(name)) for name in study.summary().layers}
    assert {name: rows[name] for name in then["rows"]} == then["rows"]
    assert rows["network"] == rows["roads"]
    assert stored_format(study) == 1


def test_training_one_model_keeps_the_others(released):
    study, then = released
    study.train(models=["choice"])
    assert stored_format(study) == FORMAT
    [route] = study.predict(then["origin"], then["destination"], models=["neuromlr"]).routes
    assert route.roads == then["roads"]["neuromlr"]
    assert study.evaluate().models["br2"].f1 == pytest.approx(then["f1"]["br2"])


def test_it_knows_its_trips_again_and_takes_new_ones(released, tmp_path):
    study, then = released
    gps = pd.read_csv(tmp_path / "gps.csv", parse_dates=["time"])
    first = gps[gps["trip"] == "trip0"]
    later = first.assign(trip="new", time=first["time"] + pd.Timedelta(days=30))
    study.add(pd.concat([gps, later]))
    assert len(study.layer("matched")) == then["rows"]["matched"] + 1
    assert then["report"][-1] in study.summary().report
