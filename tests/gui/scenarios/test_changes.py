"""Making a scenario with the map tools, and its effect on a click."""

import sqlite3
from unittest.mock import Mock

import geopandas as gpd
import pytest
import shapely
from qgis.core import QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QEvent, Qt

from route_predictor_plugin.bridge.file_layers import file_of
from route_predictor_plugin.engine import Study
from route_predictor_plugin.gui.dock import DATA, PREDICT
from route_predictor_plugin.gui.map import project_layers
from route_predictor_plugin.gui.scenarios.road_picker import snap_to_drawn
from route_predictor_plugin.gui.widgets import formats
from tests.gui.analyst import cells, features
from tests.gui.predict.steps import (
    close_a_road_of_the_route,
    closed_roads,
    listed_changes,
    middle_of_a_long_road,
    roads_by_model,
    route_of,
    select,
)


@pytest.fixture
def page(planner, ends, monkeypatch):
    """With a trip on the map. Nothing is compared here, so no engine is started for that."""
    monkeypatch.setattr(planner.scenarios_page.comparison, "prepare", lambda: None)
    planner.click(*ends)
    planner.dock.turn_to(planner.scenarios_page)
    return planner.scenarios_page


def draw(planner, tool, *places):
    planner.press(tool.button())
    for place in places:
        tool.clicked.emit(place)
    if tool.isActive():
        planner.mouse(QEvent.Type.MouseButtonRelease, places[-1], Qt.MouseButton.RightButton)
    planner.wait()


def saved(planner):
    return gpd.read_file(file_of(planner.scenarios.current))


def test_a_click_goes_to_the_page_that_is_shown(planner, page):
    places = planner.query.places
    planner.click(planner.place(0.2, 0.8))
    assert planner.query.places == places
    planner.press(page.tool_box.close_road.button())
    planner.dock.turn_to(planner.predict)
    planner.click(planner.place(0.2, 0.8))
    assert (len(planner.query.places), planner.scenarios.layers()) == (1, [])
    tabs = planner.dock.pages.tabBar()
    assert tabs.tabRect(tabs.count() - 1).right() < planner.dock.pages.width()


def test_every_model_goes_around_a_closed_road_until_it_is_clicked_again(planner, page):
    before, old = roads_by_model(planner), route_of(planner, "choice")
    spot = middle_of_a_long_road(old)
    planner.press(page.tool_box.close_road.button())
    planner.click(spot)
    closed = set(closed_roads(planner))
    assert closed == set(Study(planner.folder).find_roads([[spot]]).roads)
    assert not any(closed & set(each) for each in roads_by_model(planner).values())
    changes = [each["change"] for each in features("change")]
    assert min(changes) < 0 < max(changes)
    assert saved(planner)["change"].tolist() == ["close"]

    readout, index = planner.predict.readout, list(before).index("choice")
    readout.table.selectRow(index)
    extra_km = (route_of(planner, "choice")["length_m"] - old["length_m"]) / 1000
    assert cells(readout.table)[index][1].splitlines()[1] == formats.signed(extra_km)
    assert f"{formats.kilometres(old['length_m'])} km" in readout.before.said
    (drawn,) = features("before")
    assert [(each.x(), each.y()) for each in drawn.geometry().vertices()] == list(old["line"])

    planner.click(spot)
    assert roads_by_model(planner) == before
    assert not features("caught") + features("change") + features("before")
    planner.press(page.listing.undo_button)
    assert set(closed_roads(planner)) == closed


def test_a_click_on_a_routes_lane_closes_its_road_and_not_a_side_street(planner, page, ends):
    used = {road for roads in roads_by_model(planner).values() for road in roads}
    line = shapely.LineString(route_of(planner, "choice")["line"])
    lane = line.offset_curve(3 * abs(ends[1][0] - ends[0][0]) / 300)
    middle = lane.interpolate(0.5, normalized=True).coords[0]
    assert snap_to_drawn(middle, "caught", planner.canvas) == middle  # The routes are hidden here.
    for layer in project_layers.find("route"):
        project_layers.reveal(layer)
    assert snap_to_drawn(middle, "caught", planner.canvas) != middle
    for step in range(2, 18, 3):
        page.tool_box.close_road.clicked.emit(
            lane.interpolate(step / 20, normalized=True).coords[0]
        )
        planner.wait()
        assert set(closed_roads(planner)) & used
        planner.press(page.listing.undo_button)


@pytest.mark.parametrize("kind", ["point", "line", "polygon"])
def test_a_selected_shape_closes_what_it_picks_and_a_click_opens_a_part(planner, page, kind):
    route = route_of(planner, "shortest")
    spot = shapely.Point(middle_of_a_long_road(route))
    shapes = {
        "point": spot,
        "line": shapely.LineString(route["line"]),
        "polygon": spot.buffer(2e-3),
    }
    select(planner, shapes[kind])
    planner.press(page.tool_box.selected_button)
    study = Study(planner.folder)
    expected = study.find_roads([shapes[kind]]).roads
    assert closed_roads(planner) == expected
    assert len(features("caught")) == len(expected)

    page.tool_box.close_road.clicked.emit(spot.coords[0])
    planner.wait()
    assert set(closed_roads(planner)) == set(expected) - set(study.find_roads([spot]).roads)


def test_each_tool_adds_its_change_to_one_file_that_the_engine_reads_alike(planner, page, answer):
    tools, line = page.tool_box, route_of(planner, "shortest")["line"]
    study = Study(planner.folder)
    first, second, *_, third, fourth, _ = (
        study.describe_roads([road]).lines[0] for road in route_of(planner, "shortest")["roads"][2:]
    )
    asked = answer("number", 10)
    answer("item", planner.workspace.summary["road_classes"][0])
    corners = [planner.place(0.2, 0.7), planner.place(0.3, 0.7), planner.place(0.3, 0.8)]
    draw(planner, tools.close_area, *corners)
    draw(planner, tools.one_way, *third)
    draw(planner, tools.ban_turn, first[-2], first[-1], second[1])
    draw(planner, tools.speed, *fourth)
    draw(planner, tools.new_road, line[0], line[-1])
    draw(planner, tools.close_line, planner.place(3, 3), planner.place(3, 3.1))

    kinds = ["close", "one_way", "ban_turn", "speed", "new_road", "close"]
    assert saved(planner)["change"].tolist() == kinds
    assert saved(planner)["value"][3] == "10"
    assert "speed limit" in asked[0][1]
    caught = study.check_changes(file_of(planner.scenarios.current))
    assert [bool(each.problem) for each in caught] == [False] * 5 + [True]
    assert caught[0].roads == study.find_roads([shapely.Polygon(corners)]).roads
    listed = listed_changes(planner)
    assert listed[0] == f"6. {caught[5].problem}"
    assert listed[-1] == f"1. {caught[0].description}"
    assert {each["change"] for each in features("caught")} == {*kinds, "problem"}

    page.listing.rows.setCurrentRow(0)
    planner.press(page.listing.remove_button)
    assert saved(planner)["change"].tolist() == kinds[:-1]
    assert (
        route_of(planner, "shortest")["length_m"]
        < route_of(planner, "shortest")["before"]["length_m"]
    )


def test_her_own_layer_is_a_scenario_that_the_tools_never_edit(planner, page, tmp_path):
    spot = shapely.Point(planner.place(0.8, 0.2))
    gpd.GeoDataFrame(geometry=[spot], crs=4326).to_crs(3857).to_file(tmp_path / "works.gpkg")
    hers = QgsProject.instance().addMapLayer(QgsVectorLayer(str(tmp_path / "works.gpkg"), "works"))
    page.bar.menu.aboutToShow.emit()
    page.bar.menu.actions()[-1].trigger()
    planner.wait()
    assert closed_roads(planner) == Study(planner.folder).find_roads([spot]).roads
    hers.setName("roadworks")
    closed = set(closed_roads(planner))
    close_a_road_of_the_route(planner)
    assert file_of(hers) == tmp_path / "works.gpkg"
    assert closed < set(closed_roads(planner))
    assert (hers.featureCount(), planner.scenarios.name) == (1, "roadworks copy")
    assert "left as it was" in planner.messages.pop()


def test_unsaved_edits_count_and_qgis_undoes_the_tools(planner, page):
    before = roads_by_model(planner)
    planner.press(page.bar.new_button)
    layer = planner.scenarios.current
    layer.startEditing()
    close_a_road_of_the_route(planner)
    assert roads_by_model(planner) != before
    assert saved(planner).empty
    layer.undoStack().undo()
    planner.wait()
    assert roads_by_model(planner) == before
    layer.rollBack()


def test_a_scenarios_file_follows_its_name_and_nothing_is_lost(
    planner, page, answer, tmp_path, monkeypatch
):
    def rename(name):
        answer("text", name)
        planner.press(page.bar.rename_button)
        planner.wait()
        return file_of(layer)

    close_a_road_of_the_route(planner)
    layer, closed = planner.scenarios.current, closed_roads(planner)
    first, style = file_of(layer), layer.renderer().dump()
    second = rename("Link road, 30 km/h")
    assert (second.name, first.exists()) == ("Link road, 30 km_h.gpkg", False)
    assert (closed_roads(planner), layer.renderer().dump(), planner.messages) == (closed, style, [])

    assert QgsProject.instance().write(str(tmp_path / "p.qgz"))
    layer.startEditing()
    close_a_road_of_the_route(planner)
    assert (rename("Bypass"), layer.featureCount()) == (second, 2)
    layer.commitChanges()
    planner.until(lambda: file_of(layer).name == "Bypass.gpkg")
    assert len(saved(planner)) == len(gpd.read_file(second)) == 2
    assert second.name in planner.messages.pop()

    monkeypatch.setattr(sqlite3, "connect", Mock(side_effect=sqlite3.OperationalError("locked")))
    assert (rename("Tunnel").name, layer.featureCount()) == ("Bypass.gpkg", 2)
    assert "could not be written: locked" in planner.messages.pop()


def test_the_closed_roads_of_an_older_project_come_back_as_a_scenario(planner, page):
    workspace, road = planner.workspace, route_of(planner, "shortest")["roads"][5]
    study = Study(planner.folder)
    closed = study.find_roads(study.describe_roads([road]).lines).roads
    question = {**planner.query.state(), "closed": closed}
    QgsProject.instance().clear()
    QgsProject.instance().writeEntry("RoutePredictor", "study", str(planner.folder))
    workspace.remember("predict", {"network": study.summary().network, "question": question})
    for _ in range(2):
        workspace.recall()
        planner.wait()
        assert closed_roads(planner) == closed
        assert [each.name() for each in planner.scenarios.layers()] == ["Closed roads"]
    assert road not in route_of(planner, "shortest")["roads"]


def test_a_scenario_that_cannot_be_saved_is_said_to_be_so(planner, page, tmp_path, monkeypatch):
    (tmp_path / "scenarios").write_text("A file is in the folder's way.", encoding="utf-8")
    monkeypatch.setattr(planner.workspace, "folder", str(tmp_path))
    page.bar.new_button.click()
    assert "could not be saved" in planner.messages.pop()
    assert planner.scenarios.layers() == project_layers.find("caught") == []


def test_a_blank_map_gets_the_streets_when_she_turns_to_a_page_with_tools(planner):
    for index, expected in ((DATA, 0), (PREDICT, 1), (PREDICT, 1)):
        planner.dock.pages.tabBarClicked.emit(index)
        planner.wait()
        assert len(project_layers.find("streets")) == expected
    assert len(features("streets")) == planner.workspace.summary["roads"]

    (streets,) = project_layers.find("streets")
    tools = planner.scenarios_page.tool_box
    for tool, has_arrows in ((tools.one_way, True), (tools.ban_turn, True), (tools.speed, False)):
        planner.press(tool.button())
        assert streets.renderer().rootRule().children()[-1].isScaleOK(12_000) == has_arrows
        assert not project_layers.is_changed(streets)


def test_a_click_that_is_answered_in_the_next_project_changes_nothing(planner, page):
    page.tool_box.close_road.clicked.emit(middle_of_a_long_road(route_of(planner, "shortest")))
    QgsProject.instance().clear()
    planner.open(planner.folder)
    assert planner.scenarios.layers() == []
