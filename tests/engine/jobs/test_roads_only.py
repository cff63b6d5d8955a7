import shutil

import pytest

from route_predictor_plugin.engine import InputError, Study
from tests.engine.options import place


@pytest.fixture
def study(option_town, tmp_path):
    return Study(shutil.copytree(option_town.roads_only.folder, tmp_path / "study"))


def test_it_answers_at_once_and_says_that_it_has_no_local_evidence(study):
    prediction = study.predict(place(100, 0), place(700, 800), spread=True)
    assert {route.model: round(route.length_m) for route in prediction.routes} == {
        "shortest": 1400,
        "choice": 1400,
    }
    assert sum(each.share for each in prediction.alternatives) == pytest.approx(1)
    assert any("no local evidence" in note.lower() for note in prediction.notes)
    assert "no local evidence" in study.summary().findings[0].value


def test_it_loads_flows_and_makes_every_layer_that_it_lists(study, option_town):
    folder = option_town.folder
    assert study.flows(folder / "pairs.csv", zones=folder / "zones.gpkg").routed == 10
    rows = {name: len(study.layer(name)) for name in study.summary().layers}
    assert rows["roads"] == rows["costs"] == study.summary().roads
    with pytest.raises(InputError, match="test trip"):
        study.evaluate()


def test_gps_added_later_gives_the_study_that_matching_gives(study, option_town):
    study.add(option_town.folder / "first/gps.csv")
    assert study.layer("matched").equals(option_town.matched.layer("matched"))
    assert study.summary().findings == option_town.matched.summary().findings


def test_only_the_first_gps_can_set_the_split(study, option_town):
    study.add(option_town.folder / "first/gps.csv", split="date")
    with pytest.raises(InputError, match="split = date"):
        study.add(option_town.folder / "more/gps.csv", split="trip")
