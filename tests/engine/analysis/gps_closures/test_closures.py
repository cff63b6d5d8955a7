"""Closures and diversions through `Study`, from GPS."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

from route_predictor_plugin.engine import InputError, Study
from route_predictor_plugin.engine.analysis.changes.scenario import apply_changes
from route_predictor_plugin.engine.analysis.gps_closures.listing import scenario_changes
from route_predictor_plugin.engine.cli import main
from tests.engine.analysis.gps_closures.closed_town import SPANS


@pytest.fixture
def town(option_town):
    return option_town.closed


def test_each_closure_of_a_road_is_exported_with_its_hours(town, tmp_path):
    town.study.export("closures", tmp_path / "closures.gpkg")
    layer = gpd.read_file(tmp_path / "closures.gpkg")
    for span, trips, (_, rows) in zip(
        SPANS, town.turned_away, layer.groupby("closure"), strict=True
    ):
        start, end = pd.to_datetime(span.split(".."))
        avenue = rows[rows["road"].isin(town.roads)]
        assert len(avenue) == 2
        assert (avenue["seen"] == 0).all()
        assert avenue["expected"].sum() == pytest.approx(trips, rel=0.4)
        assert abs(rows["start"].iloc[0] - start) < pd.Timedelta(hours=12)
        assert abs(rows["end"].iloc[0] - end) < pd.Timedelta(hours=12)


def test_a_period_keeps_the_closures_that_overlap_it_with_their_numbers(town):
    second = town.study.find_closures().closures[1]
    assert town.study.find_closures(period="2024-03-13 07:00-09:00").closures == [second]
    assert town.study.layer("closures", period="weekend").empty


@pytest.mark.parametrize("directions", [1, 2])
def test_the_scenario_of_a_closure_closes_just_its_roads(town, directions):
    contents, roads = town.study.contents, town.roads[:directions]
    changes = {"type": "FeatureCollection", "features": scenario_changes(contents.network, roads)}
    assert set(np.flatnonzero(apply_changes(contents, changes).closed)) == set(roads)


def test_an_export_says_when_the_trips_are_too_few(option_town, tmp_path, capsys):
    file = tmp_path / "closures.csv"
    assert main(["export", str(option_town.trained.folder), "closures", "-o", str(file)]) == 0
    assert "add more" in capsys.readouterr().out
    assert pd.read_csv(file).empty


def test_a_study_without_dates_is_refused(option_town, tmp_path):
    folder = option_town.folder
    study = Study.import_routes(folder / "roads.gpkg", folder / "routes.csv", tmp_path / "study")
    with pytest.raises(InputError, match="no trips with dates"):
        study.train(models=["choice"]).find_closures()


def test_the_predicted_diversion_is_the_one_that_was_driven(town):
    diversion = town.study.diversion(1)
    roads = pd.DataFrame(map(vars, diversion.roads))
    assert diversion.r > 0.8
    assert diversion.r == pytest.approx(roads["predicted"].corr(roads["driven"]), abs=0.01)
    assert np.allclose(roads["driven"], roads["seen"] - roads["expected"], atol=0.11)
    assert not roads["road"].isin(town.roads).any()
    assert 0 < diversion.training_trips < diversion.trips
    assert "not a blind test" in diversion.notes[-1]


def test_roads_that_were_open_are_said_to_be(town):
    truly, falsely = (
        town.study.diversion(closed=town.roads.tolist(), period=period)
        for period in (SPANS[0], "2024-03-08..2024-03-11")
    )
    assert falsely.r < truly.r - 0.5
    assert "probably open" in " ".join(falsely.notes)
    assert "probably open" not in " ".join(truly.notes)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "give either the number"),
        ({"closed": [1]}, "give either the number"),
        ({"closure": 1, "period": SPANS[0]}, "give either the number"),
        ({"closure": 3}, "choose from 1 to 2"),
        ({"closure": 0}, "choose from 1 to 2"),
    ],
)
def test_a_diversion_needs_one_closure(town, arguments, message):
    with pytest.raises(InputError, match=message):
        town.study.diversion(**arguments)
