import json
import os

import numpy as np
import pandas as pd
import pytest

from route_predictor_plugin.engine import InputError, Study
from route_predictor_plugin.engine.jobs import matching
from route_predictor_plugin.engine.matching import privacy, trimming
from route_predictor_plugin.engine.roads.projection import to_degrees, to_metres
from tests.engine.matching.towns import CENTRE, drive, gps_table, grid_streets, road_layer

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


def noisy_end(rng, place, step_s):
    """The fixes that a receiver gives before it sets off from a place, in order."""
    place, count = np.array(place, float), rng.choice([1, 1, 2, 3, 6, 14])
    angle = rng.uniform(0, 2 * np.pi)
    error = rng.choice([250, 500, 900, 4000]) * np.array([np.cos(angle), np.sin(angle)])
    strays = {
        "none": np.empty((0, 2)),
        "stuck": np.tile(error, (count, 1)),
        "scattered": error + rng.normal(0, 200, (count, 2)),
        "closing in": error * rng.uniform(0.2, 0.7) ** np.arange(count)[:, None],
        "out and back": error * np.sin(np.linspace(0, np.pi, count + 2))[:-1, None],
    }
    standing = rng.normal(0, 3, (rng.choice([0, 0, 100, 400]) // step_s, 2))
    return place + np.concatenate([strays[rng.choice(list(strays))], standing])


@pytest.mark.parametrize("step_s", [1, 5, 15])
def test_no_noise_at_the_ends_lets_a_stored_place_near_them(tmp_path, step_s):
    rng, home, work, trips = np.random.default_rng(step_s), (50, 0), (2350, 2400), []
    for number in range(120):
        x = 200 * rng.integers(1, 12)
        # One trip in four goes round a block first, and so passes its start again.
        lap = [(400, 0), (400, 400), (0, 400), (0, 0)] if number % 4 == 0 else []
        driven, _ = drive([home, *lap, (x, 0), (x, 2400), work], step_s, noise_m=3, seed=number)
        ends = noisy_end(rng, home, step_s), noisy_end(rng, work, step_s)[::-1]
        lonlat = to_degrees(CENTRE, np.concatenate([ends[0], driven, ends[1]]))
        fixes = pd.DataFrame(lonlat, columns=["lon", "lat"])
        trips.append(fixes.assign(trip=number, time=1.7e9 + 1e4 * number + step_s * fixes.index))
    roads = road_layer(grid_streets(12, 200))
    study = Study.match(roads, pd.concat(trips), tmp_path / "study", anonymise_m=200)
    assert study.contents.facts["counts"]["trips"]["used"] >= 120
    for name in ("fixes", "matched"):
        xy = to_metres(CENTRE, study.layer(name).get_coordinates().to_numpy())
        for end in (home, work):
            assert np.hypot(*(xy - end).T).min() > 185  # Less five times the noise.


def test_a_stray_that_looks_like_any_step_of_sparse_fixes_hides_the_start_too(tmp_path):
    gps = gps_table([[(-500, 0), (4000, 0)]], step_s=50, noise_m=0)
    street = road_layer([[(-1000, 0), (5000, 0)]])
    study = Study.match(street, gps, tmp_path / "study", anonymise_m=200)
    xy = to_metres(CENTRE, study.layer("fixes").get_coordinates().to_numpy())
    assert xy[:, 0].round().tolist() == list(range(500, 3001, 500))


def test_a_study_that_was_trimmed_around_its_outermost_fixes_knows_its_trips(tmp_path, monkeypatch):
    gps = gps_table(WAYS)
    with monkeypatch.context() as patch:
        patch.setattr(matching, "far_from_ends", trimming.far_from_first_and_last)
        study = anonymous(gps[gps["trip"] < "trip4"], tmp_path)
    lengths_m = study.add(gps).layer("matched")["length_m"]
    assert len(lengths_m) == 7
    assert lengths_m[:4].min() > lengths_m[4:].max()


def test_a_study_holds_neither_the_ids_nor_the_key(tmp_path, key_folder):
    (tmp_path / "gps").mkdir()
    gps_table(WAYS, name="ride-of-cab").to_csv(tmp_path / "gps" / "all.csv")
    (tmp_path / "gps" / "cab9.csv").write_bytes(b"nothing,useful\n1,2\n")
    study = anonymous(tmp_path / "gps", tmp_path)
    parts = study.contents.parts.values()
    stored = json.dumps([part.facts for part in parts])
    stored += "".join(part.table(name).to_csv() for part in parts for name in part.tables)
    assert not any(name in stored for name in ("ride-of", "cab9.csv", ",cab0,", '"cab0"'))
    assert "1 that could not be used" in stored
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
    assert any("another user's key" in line for line in study.summary().report)


def test_trimming_everything_away_is_named_as_the_cause(tmp_path):
    with pytest.raises(InputError, match=r"1 trimmed.*shorter distance"):
        anonymous(gps_table([[(0, 0), (300, 0)]]), tmp_path)
