"""What the map keeps, and what it drops, when the study changes under it."""

import geopandas as gpd
import pytest
from qgis.core import QgsProject

from route_predictor_plugin.bridge.file_layers import file_of
from route_predictor_plugin.engine import Study
from route_predictor_plugin.gui.map import project_layers
from route_predictor_plugin.gui.run_files import new_run_file
from tests.gui.analyst import Analyst, features
from tests.gui.predict.steps import (
    close_a_road_of_the_route,
    closed_roads,
    pick_a_road_of_the_route,
)


@pytest.fixture
def days(sample_files):
    """Two small sets of GPS, of different trips."""
    return [gpd.read_file(sample_files["gps"], rows=slice(n, n + 4000)) for n in (0, 9000)]


def test_traced_roads_and_her_layers_outlive_more_gps_but_not_an_anonymised_match(
    analyst, sample_files, days, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    project, saved = QgsProject.instance(), str(tmp_path / "p.qgz")
    study = Study.match(sample_files["roads"], days[0], tmp_path / "study")
    analyst.open(study.folder)
    analyst.click(analyst.place(0.3, 0.35), analyst.place(0.7, 0.65))
    assert not analyst.predict.road_use.switch.isEnabled()
    traced = analyst.scenarios_page.flows.through
    pick_a_road_of_the_route(analyst, traced.tool)
    close_a_road_of_the_route(analyst)
    closed = closed_roads(analyst)
    analyst.data.layer_actions["matched"].trigger()
    analyst.wait()
    (hers,) = project_layers.find("study/matched")
    hers.setSubsetString("length_m > 1000")
    layer_id, file, routes = hers.id(), file_of(hers), hers.featureCount()
    assert project.write(saved)

    project.clear()
    study.add(days[1])
    analyst.open(study.folder)  # From another project, which knows nothing of her layer.
    assert not closed_roads(analyst)
    assert project.read(saved)
    analyst.wait()
    assert closed_roads(analyst) == traced.roads == closed != []
    assert len(features("caught")) == len(closed)
    assert len(list(project.mapLayer(layer_id).getFeatures())) == routes > 0
    assert ["no longer updated" in each for each in analyst.messages] == [True]

    observed = new_run_file(analyst.workspace, "observed traffic")
    study.traffic(output=observed)
    Study.match(sample_files["roads"], days[0], study.folder, overwrite=True, anonymise_m=100)
    analyst.wait()
    assert not traced.roads
    assert closed_roads(analyst) == closed
    assert project.mapLayer(layer_id) is None
    assert not list(file.parent.iterdir())
    assert not observed.exists()
    assert "pick them again" in analyst.messages[1]
    assert "anonymises" in analyst.messages[2]


def test_a_project_that_is_saved_without_the_dock_keeps_its_markers(
    analyst, matched_study, tmp_path, qtbot
):
    project, saved = QgsProject.instance(), str(tmp_path / "p.qgz")
    analyst.open(matched_study.folder)
    analyst.click(analyst.place(0.3, 0.35), analyst.place(0.7, 0.65))
    prediction = analyst.query.prediction
    assert project.write(saved)
    analyst.leave()
    assert project.read(saved)
    assert project.write(saved)
    assert project.read(saved)

    again = Analyst(analyst.iface)
    again.qtbot = qtbot
    try:
        again.wait()
        assert again.query.prediction == prediction
    finally:
        again.leave()


def test_a_project_reopens_on_its_page_as_do_those_that_had_three(analyst, matched_study, tmp_path):
    project, saved, dock = QgsProject.instance(), str(tmp_path / "p.qgz"), analyst.dock
    analyst.open(matched_study.folder)
    for page, number in ((dock.traffic_page, 3), (dock.scores_page, 2)):
        dock.turn_to(page)
        assert project.write(saved)
        assert project.readNumEntry("RoutePredictor", "openPage")[0] == number
        dock.turn_to(analyst.data)
        assert project.read(saved)
        analyst.until(lambda: dock.page is not analyst.data)
        assert dock.page is page
