"""The Traffic page, used as a planner does."""

import io

import pandas as pd
import pyogrio
import pytest
from qgis.core import QgsProject
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication

from route_predictor_plugin.engine import Study
from route_predictor_plugin.gui.map import project_layers
from tests.gui.analyst import cells, features


@pytest.fixture
def page(planner):
    page = planner.dock.traffic_page
    planner.dock.turn_to(page)
    page.tabs.setCurrentWidget(page.map)
    return page


@pytest.fixture
def study(planner):
    return Study(planner.folder)


@pytest.fixture
def busy_place(study):
    line = study.layer("roads").nlargest(1, "trips").geometry.iloc[0]
    return line.interpolate(0.5, normalized=True).coords[0]


def type_period(planner, editor, text):
    editor.line.clear()
    QTest.keyClicks(editor.line, text)
    QTest.keyClick(editor.line, Qt.Key.Key_Return)
    planner.wait()


def undrawn(planner, role):
    """The features of a layer that its legend has no entry for."""
    (layer,) = project_layers.find(role)
    renderer, context = layer.renderer().clone(), planner.render_context()
    renderer.startRender(context, layer.fields())
    missed = []
    for feature in layer.getFeatures():
        context.expressionContext().setFeature(feature)
        if not renderer.willRenderFeature(feature, context):
            missed.append(feature.attributes())
    renderer.stopRender(context)
    return missed


def test_a_period_is_typed_or_chosen_and_shows_its_trips_or_its_fault(planner, page, study):
    period, chooser = page.period, page.period.chooser
    type_period(planner, period, "Mon-Fri 7-10")
    assert f"{study.period('weekdays 7-10').trips}, 2024-03-04 to" in period.count.said
    chooser.show_period(period.text())
    assert (chooser.start.currentText(), chooser.end.currentText()) == ("07:00", "10:00")
    chooser.days[4].click()
    chooser.last.setDate(chooser.first.date().addDays(2))
    chooser.start.setCurrentText("22:00")
    chooser.start.activated.emit(chooser.start.currentIndex())
    assert period.text() == "2024-03-04..2024-03-06 Mon,Tue,Wed,Thu 22:00-10:00"
    type_period(planner, period, "2031-01-01")
    assert "the trips are from 2024-03-04" in period.count.said


def test_the_map_follows_its_controls_and_its_legend_covers_every_road(planner, page, study):
    box = page.map
    planner.press(box.draw_button)
    type_period(planner, page.period, "weekdays")
    assert sum(x["trips"] for x in features("traffic")) == (
        study.traffic(period="weekdays").layer["trips"].sum()
    )
    assert int(cells(box.busiest)[0][1]) == max(x["trips"] for x in features("traffic"))
    names = []
    box.compared.set_text("weekend")
    for _ in range(2):
        for figure in range(box.figure.count()):
            box.figure.setCurrentIndex(figure)
            box.figure.activated.emit(figure)
            planner.wait()
            assert not undrawn(planner, "traffic")
            names.append(project_layers.find("traffic")[0].name())
        planner.press(box.compares)
    assert len(set(names)) == 6
    assert names[3] == "Observed change in trips an hour (weekdays less weekend)"
    assert len(list((planner.folder / "results").glob("observed*.gpkg"))) == 1


def test_a_click_on_a_road_follows_the_direction_and_the_period(planner, page, study, busy_place):
    box = page.road
    page.tabs.setCurrentWidget(box)
    planner.click(busy_place)
    assert len(features("observed/road")) == 2
    assert not undrawn(planner, "observed/tree") + undrawn(planner, "observed/ends")
    box.direction.setCurrentIndex(1)
    box.direction.activated.emit(1)
    type_period(planner, page.period, "weekend")
    expected = study.road_trips(box.place, period="weekend", towards=box.direction.currentData())
    assert max(each["trips"] for each in features("observed/tree")) == expected.trips
    assert sum(box.trips_chart.series[0].values) == expected.trips
    (tree,) = project_layers.find("observed/tree")
    assert tree.name() == f"Observed trips: {expected.name} (weekend)"
    box.tool.dismissed.emit()
    assert not features("observed")
    assert box.trips_chart.isHidden()


def test_a_junction_comes_back_with_the_project(planner, page, study, busy_place, tmp_path):
    box = page.junction
    page.tabs.setCurrentWidget(box)
    type_period(planner, page.period, "7-10")
    planner.click(busy_place)
    table, expected = cells(box.table), study.junction_turns(box.place, period="7-10").movements
    QTest.keyClick(box.table, Qt.Key.Key_C, Qt.KeyboardModifier.ControlModifier)
    pasted = pd.read_csv(io.StringIO(QApplication.clipboard().text()), sep="\t")
    assert pasted["Trips"].tolist() == [each.trips for each in expected]
    assert planner.canvas.scale() == pytest.approx(4000)
    project, file = QgsProject.instance(), str(tmp_path / "project.qgz")
    assert project.write(file)
    project.clear()
    assert not cells(box.table)
    assert not page.period.text()
    assert project.read(file)
    planner.wait()
    assert (page.period.text(), cells(box.table)) == ("7-10", table)
    assert len(features("observed/movements")) == len(table) > 0
    type_period(planner, page.period, "16-19")
    assert len(project_layers.find("observed/movements")) == 1
    assert not planner.messages
    page.tabs.setCurrentWidget(page.map)
    assert not box.tool.isActive()


def test_each_export_writes_what_its_dialog_offers(planner, page, busy_place, answer, tmp_path):
    package = str(tmp_path / "all.gpkg")
    answer("file_to_write", package)
    for box in (page.road, page.junction):
        page.tabs.setCurrentWidget(box)
        planner.click(busy_place)
        planner.press(box.export_button)
    planner.press(page.map.export_button)
    planner.press(page.network_button)
    observed = {f"observed_{x}" for x in ("traffic", "tree", "ends", "hours", "movements")}
    assert set(pyogrio.list_layers(package)[:, 0]) == observed | {"network", "turns"}
    answer("file_to_write", str(tmp_path / "hours.csv"))
    page.road.export()
    answer("file_to_write", str(tmp_path / "gmns.zip"))
    planner.press(page.network_button)
    assert pd.read_csv(tmp_path / "hours.csv")["trips"].sum() == page.road.answer["trips"]
    assert (tmp_path / "gmns.zip").exists()


def test_only_the_shown_pages_answers_are_on_the_map(planner, page, ends, busy_place, tmp_path):
    def shown():
        checked = QgsProject.instance().layerTreeRoot().checkedLayers()
        return {project_layers.role_of(each) for each in checked}

    planner.query.click(ends[0])
    planner.query.click(ends[1])
    page.tabs.setCurrentWidget(page.road)
    planner.click(busy_place)
    assert shown() == set(page.road.roles)
    planner.dock.turn_to(planner.predict)
    assert "route/choice" in shown()
    assert not shown() & set(page.road.roles)
    project_layers.reveal(project_layers.find("route/br2")[0], is_visible=False)
    project_layers.find("route/choice")[0].setName("Mine")
    on_predict = shown()
    planner.dock.turn_to(planner.scenarios_page)
    assert shown() == {"route/choice"}
    planner.dock.turn_to(planner.predict)
    assert shown() == on_predict
    project, file = QgsProject.instance(), str(tmp_path / "project.qgz")
    assert project.write(file)
    project.clear()
    page.tabs.setCurrentWidget(page.map)
    assert project.read(file)
    planner.wait()
    assert shown() == on_predict
    planner.dock.turn_to(page)
    assert shown() == {"route/choice", *page.road.roles}
