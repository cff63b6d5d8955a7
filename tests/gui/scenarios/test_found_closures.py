"""Closures found in the GPS: from the list to a diversion and a scenario."""

import shutil

import pytest
from qgis.core import QgsProject

from route_predictor_plugin.gui.map import project_layers
from route_predictor_plugin.gui.map.places import point_of
from route_predictor_plugin.gui.scenarios.page import REAL_CLOSURES
from tests.gui.analyst import cells, features


def test_a_found_closure_shows_its_diversion_and_becomes_a_scenario(analyst, option_town, tmp_path):
    study, box = option_town.closed.study, analyst.scenarios_page.found
    assert not box.find_button.isEnabled()
    analyst.open(shutil.copytree(study.folder, tmp_path / "study"))
    analyst.press(box.find_button)
    closures = study.find_closures().closures
    assert [row[1][:10] for row in cells(box.table)] == [each.start[:10] for each in closures]
    assert len(features("avoided")) == sum(len(each.roads) for each in closures)
    assert not box.diversion_button.isEnabled()

    whole_town = analyst.canvas.extent()
    box.table.selectRow(1)
    assert analyst.canvas.extent().width() < whole_town.width()
    assert analyst.canvas.extent().contains(point_of(closures[1].roads[0].line[0], analyst.canvas))

    analyst.dock.turn_to(analyst.scenarios_page)
    analyst.scenarios_page.tabs.setCurrentIndex(REAL_CLOSURES)
    analyst.press(box.diversion_button)
    diversion = study.diversion(2)
    assert box.notes.said.splitlines()[1:] == diversion.notes
    drawn = project_layers.find("diversion")
    assert sorted(each.renderer().classAttribute() for each in drawn) == ["driven", "predicted"]
    first, second = ([each.label() for each in layer.renderer().ranges()] for layer in drawn)
    assert first == second
    most = max(each["driven"] for each in features("diversion"))
    assert most == pytest.approx(max(each.driven for each in diversion.roads))

    shown = QgsProject.instance().layerTreeRoot().checkedLayers
    assert set(drawn) <= set(shown())
    analyst.press(box.scenario_button)
    assert not set(drawn) & set(shown())
    [caught] = study.check_changes(analyst.scenarios.changes())[:1]
    assert (caught.change, caught.problem) == ("close", "")
    assert analyst.scenarios.current.name() == "Closure 2 of 2024-03-12"

    project, before = QgsProject.instance(), (cells(box.table), len(features("diversion")))
    project.write(str(tmp_path / "project.qgz"))
    project.clear()
    assert cells(box.table) == []
    project.read(str(tmp_path / "project.qgz"))
    analyst.wait()
    assert (cells(box.table), len(features("diversion"))) == before
    assert box.notes.said.splitlines()[1:] == diversion.notes

    box.table.selectRow(0)
    assert project_layers.find("diversion") == []
    assert {each["closure"] for each in features("avoided")} == {1, 2}
    [layer] = project_layers.find("avoided")
    assert {each["closure"] for each in layer.selectedFeatures()} == {1}
    assert analyst.messages == []
