import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pyogrio
import pytest
from qgis.core import QgsApplication, QgsProject

from route_predictor_plugin.bridge.file_layers import file_of
from route_predictor_plugin.engine.storage.folder import writing
from route_predictor_plugin.gui.map import project_layers
from route_predictor_plugin.gui.map.early_routes import EarlyRoutes
from route_predictor_plugin.gui.map.tools import Marker
from route_predictor_plugin.gui.workspace import WRITING, study_stamp
from tests.bridge.faults import full_disk
from tests.gui.analyst import Analyst, engines, features


@pytest.fixture
def folder(matched_study, tmp_path):
    return str(shutil.copytree(matched_study.folder, tmp_path / "projet été" / "étude 1"))


def start_training(analyst):
    """Returns the job's row once its child is at work, on a job that would take minutes."""
    before = set(engines())
    analyst.data.inputs.settings.widget("effort").setValue(100)
    analyst.data.inputs.settings.widget("models").deselectAllOptions()
    analyst.data.inputs.settings.widget("models").setCheckedItems(["NeuroMLR"])
    analyst.data.steps["train"].trigger()
    (row,) = analyst.dock.job_list.rows.values()
    analyst.until(lambda: row.stage.said != "Training")
    (child,) = set(engines()) - before
    return row, child


def test_cancelling_or_killing_a_job_leaves_the_study_working(analyst, folder):
    analyst.open(folder)
    row, child = start_training(analyst)
    assert not analyst.data.run_button.isEnabled()
    analyst.press(row.cancel)
    assert not child.is_running()
    assert not analyst.messages

    start_training(analyst)
    for each in engines():
        each.kill()
    analyst.wait()
    assert any("was killed" in each for each in analyst.messages)
    assert analyst.data.run_button.isEnabled()
    analyst.click(analyst.place(0.3, 0.3), analyst.place(0.7, 0.7))
    assert [each["model"] for each in features("route")] == ["shortest"]


def test_a_project_remembers_its_study_even_when_both_are_moved(analyst, folder, tmp_path):
    project = QgsProject.instance()
    analyst.open(folder)
    analyst.click(analyst.place(0.3, 0.3), analyst.place(0.7, 0.7))
    assert project.write(str(tmp_path / "projet été" / "p.qgz"))

    analyst.data.layer_actions["matched"].trigger()
    analyst.query.swap()
    project.clear()
    analyst.wait()
    assert analyst.workspace.summary is None
    assert not project.mapLayers()
    assert not analyst.predict.tool.isActive()

    (tmp_path / "projet été").rename(tmp_path / "moved")
    assert project.read(str(tmp_path / "moved" / "p.qgz"))
    layers = len(project.mapLayers())
    analyst.wait()
    assert analyst.data.folder.filePath() == str(tmp_path / "moved" / "étude 1")
    analyst.predict.tool.start()
    analyst.look("EPSG:3857")
    analyst.click(analyst.place(0.3, 0.3), analyst.place(0.7, 0.7))
    assert features("route")
    assert len(project.mapLayers()) == layers

    (tmp_path / "moved" / "étude 1" / "study.json").write_text("{")
    analyst.wait()
    assert "damaged" in analyst.data.reading.caption.said
    assert not features("route")


def test_training_outlives_a_project_but_nothing_outlives_the_plugin(analyst, folder, qtbot):
    analyst.open(folder)
    start_training(analyst)
    QgsProject.instance().clear()
    assert analyst.workspace.jobs.is_running(WRITING)

    analyst.workspace.open(folder)
    analyst.leave()
    assert not engines()
    qtbot.waitUntil(lambda: QgsApplication.taskManager().countActiveTasks() == 0)
    assert not any(
        isinstance(item, Marker | EarlyRoutes) for item in analyst.canvas.scene().items()
    )

    again = Analyst(analyst.iface)
    again.qtbot = qtbot
    try:
        again.open(folder)
        again.click(again.place(0.3, 0.3), again.place(0.7, 0.7))
        assert [each["model"] for each in features("route")] == ["shortest"]
    finally:
        again.leave()


def test_unloading_with_a_trip_on_the_map_starts_no_other_engine(analyst, folder):
    analyst.open(folder)
    analyst.click(analyst.place(0.3, 0.3), analyst.place(0.7, 0.7))
    threads = set(threading.enumerate())
    analyst.plugin.unload()
    assert analyst.workspace.engine.is_idle
    assert set(threading.enumerate()) <= threads
    assert not engines()


def test_a_second_writer_is_turned_away_and_a_newer_study_is_refused_by_name(analyst, folder):
    analyst.open(folder)
    stamp = study_stamp(folder)
    with writing(Path(folder)):
        analyst.data.steps["train"].trigger()
        analyst.wait()
    assert "Another job is writing" in analyst.messages.pop()
    assert study_stamp(folder) == stamp

    Path(folder, "study.json").write_text('{"format": 999}')
    analyst.wait()
    assert "étude 1 is from a newer Route Predictor" in analyst.data.reading.caption.said
    assert not analyst.predict.place_button.isEnabled()


def test_a_full_disk_is_reported_and_loses_no_kept_route(analyst, folder):
    analyst.open(folder)
    analyst.click(analyst.place(0.3, 0.3), analyst.place(0.7, 0.7))
    analyst.press(analyst.predict.keep_button)
    (kept,) = project_layers.find("kept")
    path = file_of(kept)
    project_layers.remove([kept])
    with full_disk(4096):
        analyst.press(analyst.predict.keep_button)
    assert "could not be added" in analyst.messages.pop()
    assert len(pyogrio.read_dataframe(path)) == 1


def test_loading_the_plugin_imports_neither_the_dock_nor_the_engine():
    code = (
        "import sys, route_predictor_plugin as p; p.classFactory(None).initProcessing();"
        "print([m for m in sys.modules if m.startswith(p.__name__) and m.count('.') == 1])"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert ".processing" in loaded
    assert ".gui" not in loaded
    assert ".engine" not in loaded
