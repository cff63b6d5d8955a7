"""The Matrix and the Catchment tabs, used as a planner does."""

import geopandas as gpd
import pandas as pd
import pyogrio
import pytest
import shapely
from qgis.core import QgsProject
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtTest import QTest

from route_predictor_plugin.engine import Study
from route_predictor_plugin.gui.map import project_layers
from tests.gui.analyst import cells, features


def open_tab(planner, name):
    page = planner.dock.traffic_page
    planner.dock.turn_to(page)
    page.tabs.setCurrentWidget(getattr(page, name))
    return getattr(page, name)


def enter(planner, line_edit, text):
    line_edit.clear()
    QTest.keyClicks(line_edit, text)
    QTest.keyClick(line_edit, Qt.Key.Key_Return)
    planner.wait()


@pytest.fixture
def zones(planner, ends, tmp_path):
    path = tmp_path / "zones.gpkg"
    gpd.GeoDataFrame({"zone": ["a", "b"]}, geometry=shapely.points(ends), crs=4326).to_file(path)
    return path


def test_a_matrix_becomes_a_named_table_or_a_file(planner, zones, answer, tmp_path):
    box = open_tab(planner, "matrix")
    box.zones.set_path(str(zones))
    enter(planner, box.conditions.departure.time.lineEdit(), "8:30")
    expected = Study(planner.folder).matrix(zones, at="08:30").layer["time_s"].tolist()
    planner.press(box.run_button)
    assert planner.dock.traffic_page.catchment.options()["at"] == "08:30"
    assert [each["time_s"] for each in features("matrix")] == expected
    assert "modelled: Working day 08:30; observed: all" in project_layers.find("matrix")[0].name()

    (file := tmp_path / "matrix.csv").write_text("old", encoding="utf-8")
    answer("file_to_write", str(file))
    asked = answer("choose", 0)
    planner.press(box.save_button)
    assert len(asked) == 1
    assert pd.read_csv(file)["time_s"].tolist() == expected


def test_a_catchment_follows_its_minutes_and_comes_back_with_the_project(
    planner, ends, answer, tmp_path
):
    box = open_tab(planner, "catchment")
    planner.click(ends[0])
    enter(planner, box.minutes, "1,2.5")
    assert [each[0] for each in cells(box.table)] == ["Within 1 min", "Within 2.5 min"]
    [layer] = project_layers.find("catchment area")
    assert [each.value() for each in layer.renderer().categories()] == [1, 2.5]
    assert "1, 2.5 min from the place" in layer.name()
    assert all(each.geometry().isGeosValid() for each in features("catchment area"))
    drawn = len(features("catchment roads"))

    answer("file_to_write", str(tmp_path / "catchment.gpkg"))
    planner.press(box.export_button)
    saved = pyogrio.read_info(tmp_path / "catchment.gpkg", layer="catchment_roads")
    assert saved["features"] == drawn > 0

    project = QgsProject.instance()
    project.write(str(tmp_path / "project.qgz"))
    project.clear()
    project.read(str(tmp_path / "project.qgz"))
    planner.wait()
    assert (box.minutes.text(), len(features("catchment roads"))) == ("1,2.5", drawn)

    enter(planner, box.minutes, "ten")
    assert "cannot be the minutes" in box.readout.said
    assert not features("catchment area")


def test_a_reopened_project_that_is_saved_at_once_keeps_every_tab(planner, zones, ends, tmp_path):
    open_tab(planner, "matrix").zones.set_path(str(zones))
    box = open_tab(planner, "catchment")
    planner.click(ends[0])
    page, state = planner.dock.traffic_page, box.state()
    project, file = QgsProject.instance(), str(tmp_path / "project.qgz")
    for _ in range(2):
        assert project.write(file)
        project.clear()
        assert project.read(file)
        planner.wait()
        assert not project.isDirty()
    assert box.place == list(state["place"])
    assert page.matrix.zones.name == "zones.gpkg"


def test_an_answer_about_the_zones_makes_the_matrix(planner, ends, tmp_path):
    table = pd.DataFrame(ends, pd.Index(["Sé", "Foz"], name="zone"), ["longitude", "latitude"])
    table.to_csv(zones := tmp_path / "zones.csv", encoding="cp1252")
    box = open_tab(planner, "matrix")
    box.zones.set_path(str(zones))
    planner.press(box.run_button)
    assert not features("matrix")
    planner.press(box.question.buttons[0])
    assert len(features("matrix")) == 4


def test_a_matrix_is_saved_but_not_shown_in_the_next_project(planner, zones, answer, tmp_path):
    box = open_tab(planner, "matrix")
    box.zones.set_path(str(zones))
    answer("file_to_write", str(tmp_path / "matrix.csv"))
    box.save_button.click()
    QgsProject.instance().clear()
    planner.wait()
    assert box.state()["result"] is None
    assert planner.messages == [f"The matrix is saved as {tmp_path / 'matrix.csv'}"]
