import datetime

import geopandas as gpd
import pandas as pd
import pytest

from route_predictor_plugin.engine import Study
from route_predictor_plugin.engine.core.serialising import to_plain
from route_predictor_plugin.engine.writing.outputs import EXTENSIONS
from tests.engine.analysis.test_prediction import EAST, WEST
from tests.engine.studies import place

ISLAND = place(100, 900)


def pairs_with(**columns):
    ends = [(*WEST, *EAST), (*WEST, *ISLAND), (*EAST, *WEST)]
    return pd.DataFrame(ends, columns=["from_lon", "from_lat", "to_lon", "to_lat"]).assign(
        **columns
    )


def test_each_route_carries_its_pairs_columns_and_a_clash_loses_neither(fork):
    pairs = pairs_with(code=["007", "008", "009"], Model=list("abc"), pair_Model=list("xyz"))
    result = fork.predict_pairs(pairs.assign(count=[1, 2, 3]), models="choice,shortest")
    assert result.layer[["model", "code", "pair_pair_Model", "pair_Model"]].to_numpy().tolist() == [
        [model, *own]
        for model in ("choice", "shortest")
        for own in (("007", *"ax"), ("009", *"cz"))
    ]
    assert list(result.layer.filter(like="count")) == ["count"]
    assert "'Model' is pair_pair_Model" in result.notes[-1]
    assert [each["reason"] for each in result.unrouted_pairs] == ["no way leads there"]


def test_a_column_fid_is_kept_unless_it_only_numbers_the_rows(fork):
    kept = fork.predict_pairs(pairs_with(fid=[7, 8, 9]), models="shortest")
    assert list(kept.layer["pair_fid"]) == [7, 9]
    numbered = fork.predict_pairs(pairs_with(fid=[1, 2, 3]), models="shortest")
    assert list(numbered.layer.filter(like="fid")) == []


def test_a_result_gives_the_same_json_after_its_layer_was_read(fork):
    result = fork.predict_pairs(pairs_with(), models="shortest")
    before = to_plain(result)
    assert result.layer is result.layer
    assert to_plain(result) == before


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_every_format_takes_any_column(fork, tmp_path, extension):
    pairs = pairs_with(
        geom=[5, 5, 5],
        WKT="mine",
        note=["=1+1", None, 3],
        tags=[[1], [2], {"a": 1}],
        day=datetime.date(2024, 3, 1),
        seen=pd.Timestamp("2024-03-01 08:00", tz="Europe/Lisbon"),
        **{"a b": [True, False, True], "a_b": 1.5, "": "unnamed"},
    )
    path = tmp_path / f"routes{extension}"
    fork.predict_pairs(pairs, models="shortest", output=path)
    if extension == ".parquet":
        written = gpd.read_parquet(path)
    else:
        written = gpd.read_file(path, layer="tracks" if extension == ".gpx" else None)
    written = written.rename(columns=lambda name: name.removeprefix("ogr_"))
    assert list(written["note"]) == ["'=1+1" if extension == ".csv" else "=1+1", "3"]
    assert list(written["pair_geom"].astype(int)) == [5, 5]


def test_a_study_of_roads_alone_says_that_it_has_no_local_evidence(option_town):
    study, folder = Study(option_town.roads_only.folder), option_town.folder
    for verb in (study.flows, study.predict_pairs):
        assert (
            "no local evidence" in verb(folder / "pairs.csv", zones=folder / "zones.gpkg").notes[0]
        )


def test_picked_roads_are_listed_by_name_and_speed_limit(option_town, tmp_path):
    roads = gpd.read_file(option_town.folder / "roads.gpkg").assign(name="Mill Lane", maxspeed=30)
    study = Study.import_roads(roads[["name", "maxspeed", "oneway", "geometry"]], tmp_path / "s")
    assert " km, on Mill Lane (30 km/h), with id" in study.describe_roads([0, 5]).description
