import json
import os

import numpy as np
import pandas as pd
import pytest

from route_predictor_plugin.engine import InputError, Study
from route_predictor_plugin.engine.matching import privacy
from route_predictor_plugin.engine.roads.projection import to_metres
from tests.engine.matching.towns import CENTRE, gps_table, grid_streets, road_layer

ROADS = road_layer(grid_streets(8))
HOME, WORK = (50, 0), (750, 800)
WAYS = [[HOME, (x, 0), (x, 800), WORK] for x in range(100, 701, 100)]


@pytest.fixture(autouse=True)
def key_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(privacy, "user_config_path", lambda _: tmp_path / "keys")
    return tmp_path / "keys"


def anonymous(gps, tmp_path):
    return Study.match(ROADS, gps, tmp_path / "study", anonymise_m=200)


def test_no_stored_place_is_near_a_trips_end(tmp_path):
    parked = gps_table([[HOME, (52, 0)]], name="parked", start="2025", speed_mps=0.01)
    gps = pd.concat([gps_table(WAYS, noise_m=0, step_s=2), parked])
    study = anonymous(gps, tmp_path)
    for name in ("fixes", "matched"):
        xy = to_metres(CENTRE, study.layer(name).get_coordinates().to_numpy())
        for end in (HOME, WORK):
            assert 195 < np.hypot(*(xy - end).T).min() < 225
    fixes = study.layer("fixes")
    assert len(fixes) == len(gps)
    assert fixes["time_s"][fixes["reason"] == "trimmed"].isna().all()
    assert study.contents.matched.table["departure"].min() >= pd.Timestamp("2024-05-06 08:00:20")


def test_a_study_holds_neither_the_ids_nor_the_key(tmp_path, key_folder):
    (tmp_path / "gps").mkdir()
    gps_table(WAYS, name="ride-of-cab").to_csv(tmp_path / "gps" / "all.csv")
    (tmp_path / "gps" / "cab9.csv").write_text("nothing,useful\n1,2\n")
    study = anonymous(tmp_path / "gps", tmp_path)
    parts = study.contents.parts.values()
    stored = json.dumps([part.facts for part in parts])
    stored += "".join(part.table(name).to_csv() for part in parts for name in part.tables)
    assert not any(name in stored for name in ("ride-of", "cab9.csv", ",cab0,", '"cab0"'))
    assert "skipped" in stored
    assert len(study.contents.drivers) == 3

    key = (key_folder / "pseudonyms.key").read_bytes()
    assert key.hex() not in stored
    assert not any(key in path.read_bytes() for path in study.folder.rglob("*") if path.is_file())
    assert os.name == "nt" or (key_folder / "pseudonyms.key").stat().st_mode & 0o077 == 0
    assert study.contents.matched.table["trip"].is_monotonic_increasing


def test_added_gps_is_anonymised_and_its_drivers_are_known_again(tmp_path):
    study = anonymous(gps_table(WAYS[:4]), tmp_path)
    drivers = study.contents.drivers
    study.add(gps_table(WAYS))
    assert (len(study.contents.matched), study.contents.drivers) == (7, drivers)


def test_under_another_key_old_trips_are_known_but_drivers_are_not(tmp_path, key_folder):
    study = anonymous(gps_table(WAYS[:4]), tmp_path)
    (key_folder / "pseudonyms.key").unlink()
    study.add(gps_table(WAYS))
    assert (len(study.contents.matched), len(study.contents.drivers)) == (7, 6)
    assert any("another user's key" in line for line in study.contents.facts["report"])


def test_trimming_everything_away_is_named_as_the_cause(tmp_path):
    with pytest.raises(InputError, match=r"1 trimmed.*shorter distance"):
        anonymous(gps_table([[(0, 0), (300, 0)]]), tmp_path)
