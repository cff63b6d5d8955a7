import shutil
from pathlib import Path

import pyogrio
import pytest
from qgis.core import QgsProject, QgsRectangle, QgsVectorLayer

from route_predictor_plugin.gui.data import page, sample_city
from route_predictor_plugin.gui.dock import PREDICT
from route_predictor_plugin.gui.map import project_layers
from route_predictor_plugin.gui.map.places import WGS84
from route_predictor_plugin.gui.workspace import study_stamp
from route_predictor_plugin.settings import GpsSettings, MatchSettings, TrainSettings, describe
from tests.gui.analyst import cells, features


def load(analyst, sample_files):
    layers = [QgsVectorLayer(str(sample_files[name]), name, "ogr") for name in ("gps", "roads")]
    QgsProject.instance().addMapLayers(layers)
    analyst.wait()
    analyst.wait()
    return layers


def test_from_nothing_to_exported_routes(analyst, answer, tmp_path, monkeypatch):
    monkeypatch.setattr(sample_city, "_folder", lambda: tmp_path / "profil à moi")
    analyst.data.inputs.settings.widget("effort").setValue(0.02)
    stages, models_seen = [], []
    jobs, workspace = analyst.workspace.jobs, analyst.workspace
    jobs.started.connect(lambda job: job.staged.connect(lambda stage, _: stages.append(stage)))
    workspace.changed.connect(lambda: models_seen.append((workspace.summary or {}).get("models")))

    analyst.plugin.open_sample()
    analyst.wait()
    assert len(set(stages)) > 3
    assert any("choice" in each and "neuromlr" not in each for each in models_seen if each)
    assert len(features("study/matched")) > 100
    shown = {f"{each['item']}: {each['value']}" for each in workspace.summary["findings"]}
    assert set(analyst.data.reading.table.said.splitlines()) == shown
    assert analyst.dock.pages.currentIndex() == PREDICT
    assert not QgsProject.instance().crs().isGeographic()
    assert QgsProject.instance().crs().isValid()

    analyst.look("EPSG:3857")
    analyst.click(analyst.place(0.3, 0.3), analyst.place(0.7, 0.7))
    titles = {row[0].removesuffix(" ★") for row in cells(analyst.predict.readout.table)}
    assert titles >= {"Shortest path", "Route choice", "BR²", "NeuroMLR"}

    answer("file_to_write", str(tmp_path / "routes.gpkg"))
    analyst.press(analyst.predict.export_button)
    exported = pyogrio.read_dataframe(tmp_path / "routes.gpkg")
    drawn = {each["model"]: each["length_m"] for each in features("route")}
    assert dict(zip(exported["model"], exported["length_m"], strict=True)) == pytest.approx(
        drawn, abs=0.1
    )
    assert {"probability", "precision", "recall"} <= set(exported.columns)


def test_fields_are_proposed_and_only_her_changes_are_sent(analyst, sample_files):
    gps, roads = load(analyst, sample_files)
    inputs = analyst.data.inputs
    assert (inputs.roads.layer, inputs.gps.layer) == (roads, gps)
    driver = inputs.settings.widget("driver")
    assert driver.currentText() in gps.fields().names()
    assert "driver" not in inputs.settings.values(GpsSettings)

    driver.setCurrentIndex(0)
    driver.activated.emit(0)
    assert inputs.settings.values(GpsSettings)["driver"] == ""

    inputs.gps.set_path(str(sample_files["gps"]))
    assert "driver" not in inputs.settings.values(GpsSettings)
    for group in (MatchSettings, TrainSettings):
        defaults = {each.name: each.default for each in describe(group)}
        for name, value in inputs.settings.values(group).items():
            assert (tuple(value) if isinstance(value, list) else value) == defaults[name]


def test_road_attributes_are_ticked_among_the_roads_fields(analyst, sample_files):
    _, roads = load(analyst, sample_files)
    inputs, field = analyst.data.inputs, roads.fields().names()[-1]
    inputs.settings.widget("attributes").setCheckedItems([field])
    inputs.propose()
    analyst.wait()
    assert inputs.settings.values(MatchSettings)["attributes"] == [field]
    inputs.roads.set_layer(None)
    assert inputs.settings.values(MatchSettings)["attributes"] == []


def test_a_study_is_replaced_only_if_she_agrees_and_the_input_is_good(
    analyst, answer, sample_files, matched_study, tmp_path
):
    analyst.press(analyst.data.run_button)
    assert "No roads are chosen" in analyst.messages.pop()

    folder = str(shutil.copytree(matched_study.folder, tmp_path / "study"))
    before = study_stamp(folder)
    gps, _ = load(analyst, sample_files)
    analyst.data.folder.setFilePath(folder)
    asked = answer("choose", None)
    analyst.press(analyst.data.run_button)
    assert len(asked) == 1
    assert study_stamp(folder) == before

    answer("choose", 1)
    gps.setSubsetString("1 = 0")
    analyst.press(analyst.data.run_button)
    assert "fault of its own" not in analyst.messages.pop()
    assert study_stamp(folder) == before

    analyst.data.layer_actions["matched"].trigger()
    analyst.wait()
    old_file = Path(project_layers.find("study/matched")[0].source())
    everything = len(features("study/matched"))
    gps.setSubsetString(f"fid < {len(pyogrio.read_dataframe(sample_files['gps'])) // 10}")
    analyst.data.steps["match"].trigger()
    analyst.wait()
    assert 0 < len(features("study/matched")) < everything / 5
    assert not old_file.exists()
    assert analyst.workspace.summary["models"] == ["shortest"]


def test_a_huge_layer_of_matched_routes_is_not_made_unasked(
    analyst, sample_files, tmp_path, monkeypatch
):
    monkeypatch.setattr(page, "_MOST_ROUTES_UNASKED", 1)
    gps, _ = load(analyst, sample_files)
    gps.setSubsetString("fid < 3000")
    analyst.data.folder.setFilePath(str(tmp_path / "study"))
    analyst.data.steps["match"].trigger()
    analyst.wait()
    assert "Show a layer" in analyst.messages.pop()
    assert not list(tmp_path.glob("study/layers/*"))

    node = QgsProject.instance().layerTreeRoot().findLayer(gps)
    assert not node.itemVisibilityChecked()
    assert "'gps' is unticked" in analyst.messages.pop()
    analyst.workspace.open("")
    assert node.itemVisibilityChecked()


def test_the_map_goes_to_a_study_that_is_opened_out_of_sight(analyst, matched_study):
    analyst.canvas.setDestinationCrs(WGS84)
    analyst.canvas.setExtent(QgsRectangle(100, 10, 100.1, 10.1))
    analyst.data.folder.setFilePath(str(matched_study.folder))
    analyst.until(lambda: analyst.workspace.summary)
    assert analyst.canvas.extent().contains(*analyst.place(0.5, 0.5))
