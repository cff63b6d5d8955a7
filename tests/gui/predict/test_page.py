import time

import geopandas as gpd
import numpy as np
import pyogrio
import pytest
import shapely
from geopandas.testing import assert_geodataframe_equal
from qgis.core import QgsField, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QMetaType, Qt
from qgis.PyQt.QtGui import QColor, QImage, QTextDocumentFragment
from qgis.PyQt.QtTest import QSignalSpy, QTest
from qgis.PyQt.QtXml import QDomDocument

from route_predictor_plugin.bridge.file_layers import file_of
from route_predictor_plugin.engine import Study
from route_predictor_plugin.gui.dock import PREDICT
from route_predictor_plugin.gui.map import project_layers, symbols
from route_predictor_plugin.gui.predict.departure import read_time
from route_predictor_plugin.gui.widgets import formats
from route_predictor_plugin.layers import MAP_LAYERS
from tests.gui.analyst import cells, features
from tests.gui.predict.steps import (
    choose,
    close_a_road_of_the_route,
    closed_roads,
    listed_changes,
    middle_of_a_long_road,
    pick_a_road_of_the_route,
    roads_by_model,
    route_of,
    select,
    type_into,
    write_pairs,
)


def select_line(planner, line):
    select(planner, shapely.LineString(line))


def test_two_clicks_draw_each_models_route_side_by_side_between_snapped_markers(planner, ends):
    planner.click(ends[0])
    assert "destination" in planner.predict.hint.said
    assert len(features("reference")) == len(planner.query.start["onward"])
    planner.click(ends[1])

    direct = Study(planner.workspace.folder).predict(*planner.query.places)
    assert roads_by_model(planner) == {route.model: route.roads for route in direct.routes}
    assert [tuple(each.place) for each in planner.predict.tool.markers] == [
        direct.origin,
        direct.destination,
    ]
    is_best = [route.model == direct.best for route in direct.routes]
    assert [row[:2] for row in cells(planner.predict.readout.table)] == [
        [route.title + (" ★" if best else ""), f"{route.length_m / 1000:.2f}"]
        for route, best in zip(direct.routes, is_best, strict=True)
    ]
    assert is_best[planner.predict.readout.table.currentRow()]
    strokes = [each.renderer().symbol().symbolLayer(1) for each in project_layers.find("route")]
    assert [each.width() > 2 * min(x.width() for x in strokes) for each in strokes] == is_best
    assert len({each.offset() for each in strokes}) == len(direct.routes)
    assert len({each.color().name() for each in strokes}) == len(direct.routes)
    assert planner.predict.readout.reference.said == direct.reference.description


def test_the_routes_show_before_the_map_is_rendered_and_where_it_then_has_them(planner, ends):
    canvas, early = planner.canvas, planner.predict.tool.early_routes

    def green_pixels():
        image = canvas.viewport().grab().toImage().convertToFormat(QImage.Format.Format_RGB32)
        pixels = np.frombuffer(image.constBits().asstring(image.sizeInBytes()), np.uint32)
        return set(np.flatnonzero(pixels == QColor(symbols.GREEN).rgb()))

    planner.click(*ends)
    planner.query.clear()
    canvas.setLayers(project_layers.find("route"))
    planner.qtbot.waitUntil(lambda: not (green_pixels() or canvas.isDrawing()))
    canvas.freeze(True)
    planner.click(*ends)
    at_once = green_pixels()
    canvas.freeze(False)
    canvas.refresh()
    planner.qtbot.waitUntil(lambda: not early.isVisible())
    assert len(at_once & green_pixels()) > 0.7 * len(green_pixels()) > 0
    canvas.setLayers([])


def test_the_routes_follow_a_drag_to_its_last_place(planner, ends):
    planner.click(*ends)
    before = roads_by_model(planner)
    path = [planner.place(0.7 - step / 100, 0.65) for step in range(1, 30)]
    planner.drag(planner.query.prediction["destination"], *path)
    assert planner.query.places[1] == pytest.approx(path[-1], abs=3e-4)
    assert roads_by_model(planner) != before
    last = planner.query.prediction
    planner.query.ask()
    planner.wait()
    assert planner.query.prediction == last


def test_in_a_drag_only_the_last_answer_interrupts_the_maps_drawing(planner, ends, monkeypatch):
    planner.click(*ends)
    monkeypatch.setattr(planner.canvas, "isDrawing", lambda: True)
    engine, answers = planner.workspace.engine, QSignalSpy(planner.query.answered)
    planner.query.move(1, planner.place(0.6, 0.65))
    while engine._waiting:  # Until the engine is at work on it, and it cannot be replaced.
        time.sleep(0.001)
    planner.query.move(1, planner.place(0.5, 0.65))
    planner.wait()
    assert len(answers) == 1
    assert planner.query.prediction["destination"] == pytest.approx(
        planner.query.places[1], abs=2e-3
    )


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3035"])
def test_the_maps_crs_may_change_between_the_clicks(planner, ends, crs):
    planner.click(*ends)
    ends = [middle_of_a_long_road({"line": half}) for half in halves(route_of(planner, "shortest"))]
    planner.query.clear()
    planner.click(*ends)
    expected = roads_by_model(planner)
    planner.query.clear()
    planner.click(ends[0])
    planner.look(crs)
    planner.click(ends[1])
    assert roads_by_model(planner) == expected


def halves(route):
    middle = len(route["line"]) // 2
    return route["line"][:middle], route["line"][middle:]


def test_an_odd_click_gets_a_route_or_a_reason(planner, ends):
    planner.click(*ends)
    spot = middle_of_a_long_road(route_of(planner, "shortest"))
    far, beside = planner.place(40, 40), (spot[0] + 1e-4, spot[1] + 1e-4)
    for origin, destination in ((spot, spot), (spot, beside), (spot, far)):
        planner.query.clear()
        planner.query.click(origin)
        planner.query.click(destination)
        planner.wait()
        problem = planner.predict.readout.problem.said
        assert bool(problem) != bool(features("route"))
        assert "fault of its own" not in problem
    assert problem

    planner.query.click(far)
    planner.wait()
    assert planner.predict.readout.problem.said
    planner.click(*ends)
    assert features("route")


@pytest.mark.parametrize(
    ("typed", "time_of_day"),
    [("8:30", "08:30"), ("0830", "08:30"), ("17.05", "17:05"), (" 8 ", "08:00"), ("130", "01:30")],
)
def test_a_time_of_day_is_read_in_its_usual_spellings(typed, time_of_day):
    assert read_time(typed) == time_of_day


def test_a_departure_is_a_kind_of_day_and_a_time_that_is_typed_or_picked(planner, ends):
    planner.click(*ends)
    departure = planner.predict.departure
    type_into(planner, departure.time, "08:30")
    assert planner.query.prediction["at"] == "08:30"
    assert departure.day.currentText() == "Working day"
    choose(planner, departure.day, "Weekend")
    choose(planner, departure.time, "17:00")
    assert planner.query.prediction["at"] == "weekend 17:00"
    for mistake in ("24:00", "8:3", "5pm"):
        type_into(planner, departure.time, mistake)
        assert planner.messages == [f"'{mistake}' is not a time of day; type one like 17:30."]
        assert departure.time.currentText() == "17:00"
        planner.messages.clear()
    choose(planner, departure.day, "Any time")
    assert planner.query.prediction["at"] is None
    assert not departure.time.currentText()


def test_an_unknown_driver_is_named_as_plain_text(planner, ends):
    planner.click(*ends)
    type_into(planner, planner.predict.driver, "<b>nobody")
    shown = QTextDocumentFragment.fromHtml(planner.predict.readout.notes.text()).toPlainText()
    assert "<b>nobody" in shown


@pytest.mark.parametrize("has_test_trip", [False, True])
def test_each_control_changes_the_routes_or_their_figures(planner, ends, has_test_trip):
    page = planner.predict
    if has_test_trip:
        planner.press(page.reference.next)
    else:
        planner.click(*ends)
    question = planner.query.state()
    drivers = [each for each in planner.workspace.summary["drivers"] if each != question["driver"]]
    controls = {
        "swap": lambda: planner.press(page.swap_button),
        "day": lambda: choose(planner, page.departure.day, "Weekend"),
        "time": lambda: type_into(planner, page.departure.time, "3:00"),
        "driver": lambda: choose(planner, page.driver, drivers[0]),
        "test trip": lambda: planner.press(page.reference.next),
        "closure": lambda: close_a_road_of_the_route(planner),
        "road use": lambda: planner.press(page.road_use.switch),
    }

    def answer():
        figures = ("roads", "probability", "travel_time_s")
        prediction = planner.query.prediction
        routes = [[route[name] for name in figures] for route in prediction["routes"]]
        return routes, prediction["alternatives"]

    first = answer()
    for name, use in controls.items():
        use()
        assert answer() != first, name
        planner.scenarios.choose(None)
        page.road_use.switch.setChecked(False)
        planner.workspace.remember(
            "predict", {"network": planner.workspace.network, "question": question}
        )
        planner.workspace.recall()
        planner.wait()
        assert answer() == first, name


def test_closures_hold_while_she_steps_through_test_trips(planner):
    page = planner.predict
    planner.press(page.reference.next)
    scored = planner.query.prediction
    close_a_road_of_the_route(planner)
    planner.press(page.reference.next)
    planner.press(page.reference.previous)
    assert not set(closed_roads(planner)) & set(route_of(planner, "shortest")["roads"])
    assert planner.query.prediction["at"] == scored["at"]
    choose(planner, page.scenario, "None: today's roads")
    assert planner.query.prediction == scored


def test_a_test_trip_sets_everything_until_a_marker_moves(planner):
    reference = planner.predict.reference
    planner.press(reference.next)
    planner.press(reference.next)
    trip = planner.workspace.summary["test_trips"][1]
    direct = Study(planner.workspace.folder).predict_trip(trip)
    assert [row[3:] for row in cells(planner.predict.readout.table)] == [
        [formats.percent(route.precision), formats.percent(route.recall)] for route in direct.routes
    ]
    assert planner.predict.driver.currentText() == direct.driver
    departure = planner.predict.departure
    assert departure.day.currentText().endswith(direct.at[:10])
    assert departure.time.currentText() == direct.at[11:16]
    departure.time.lineEdit().editingFinished.emit()
    planner.predict.driver.lineEdit().editingFinished.emit()
    assert reference.number.value() == 2
    assert [each["kind"] for each in features("reference")] == ["trip"]

    lon, lat = direct.destination
    planner.drag(direct.destination, (lon + 2e-4, lat))
    assert planner.query.prediction["reference"]["kind"] in ("nearby", "expected")
    assert reference.number.value() == 0


def test_a_route_scored_against_itself_as_her_own_line_is_perfect(planner, ends):
    QgsProject.instance().removeAllMapLayers()
    planner.press(planner.predict.reference.line_button)
    assert "No line is selected" in planner.messages.pop()
    planner.click(*ends)
    select_line(planner, route_of(planner, "shortest")["line"])
    planner.press(planner.predict.reference.line_button)
    assert planner.query.prediction["reference"]["kind"] == "line"
    assert route_of(planner, "shortest")["recall"] > 0.9


def test_a_selected_line_that_a_filter_hides_is_not_used(planner, ends):
    select_line(planner, ends)
    planner.iface.activeLayer().setSubsetString("false")
    planner.press(planner.predict.reference.line_button)
    planner.press(planner.scenarios_page.tool_box.selected_button)
    assert [each.partition(" is selected")[0] for each in planner.messages] == [
        "No line",
        "Nothing",
    ]


def test_road_use_alternatives_and_evidence_come_and_go_with_their_switches(planner, ends):
    planner.click(*ends)
    planner.predict.road_use.switch.click()
    planner.predict.readout.evidence.click()
    planner.wait()
    assert max(each["probability"] for each in features("road use")) > 0.5
    assert len(features("alternatives")) == planner.predict.road_use.table.rowCount() > 0
    evidence = route_of(planner, "choice")["evidence"]
    assert [each["trips"] for each in features("evidence")] == [each["trips"] for each in evidence]
    planner.predict.road_use.switch.click()
    planner.predict.readout.evidence.click()
    planner.wait()
    assert not project_layers.find("road use", "alternatives", "evidence")


def test_keep_and_export_write_the_same_fields_and_values(planner, ends, answer, tmp_path):
    planner.press(planner.predict.reference.next)
    for _ in range(2):
        planner.press(planner.predict.keep_button)
    answer("file_to_write", str(tmp_path / "routes.gpkg"))
    planner.press(planner.predict.export_button)
    exported = gpd.read_file(tmp_path / "routes.gpkg")
    (layer,) = project_layers.find("kept")
    assert layer.featureCount() == 2 * len(exported)
    kept = gpd.read_file(file_of(layer))
    assert_geodataframe_equal(kept[: len(exported)], exported, check_less_precise=True)

    assert layer.startEditing()
    planner.press(planner.predict.keep_button)
    assert layer.rollBack()
    assert len(list(layer.getFeatures())) == 3 * len(exported)


@pytest.mark.parametrize("suffix", [".shp", ".geojson", ".gpx"])
def test_export_asks_before_it_replaces_a_file(planner, ends, answer, tmp_path, suffix):
    planner.click(*ends)
    path = tmp_path / f"mes itinéraires{suffix}"
    path.write_text("hers")
    answer("file_to_write", str(path))
    if suffix == ".geojson":
        answer("choose", None)
        planner.press(planner.predict.export_button)
        assert path.read_text() == "hers"
    asked = answer("choose", 0)
    planner.press(planner.predict.export_button)
    assert len(asked) == 1
    exported = pyogrio.read_dataframe(path, layer="tracks" if suffix == ".gpx" else None)
    assert len(exported) == len(features("route"))


def test_export_keeps_the_other_layers_of_a_geopackage(planner, ends, answer, tmp_path):
    planner.click(*ends)
    path = tmp_path / "hers.gpkg"
    gpd.GeoDataFrame(geometry=[shapely.Point(1, 2)], crs=4326).to_file(path, layer="stops")
    answer("file_to_write", str(path))
    asked = answer("choose", 0)
    for questions in (0, 1):
        planner.press(planner.predict.export_button)
        assert len(asked) == questions
    sizes = {name: len(gpd.read_file(path, layer=name)) for name, _ in pyogrio.list_layers(path)}
    assert sizes == {"stops": 1, "routes": len(features("route"))}


def test_every_layer_of_a_study_is_styled_from_fields_that_it_has(planner):
    for name in MAP_LAYERS.keys() - {"problems"}:
        planner.data.layer_actions[name].trigger()
        planner.wait()
        (layer,) = project_layers.find(f"study/{name}")
        context = planner.render_context()
        assert layer.renderer().usedAttributes(context) <= set(layer.fields().names())
        shown = QgsProject.instance().layerTreeRoot().checkedLayers()
        assert [each for each in project_layers.find("study") if each in shown] == [layer]
    offered = planner.scenarios_page.demand.pairs.combo
    roles = {project_layers.role_of(x) for x in map(offered.layer, range(offered.count())) if x}
    assert roles - {""} == {"study/matched"}
    assert not planner.messages


def test_a_layer_with_nothing_in_it_is_said_to_be_so(planner):
    planner.data.layer_actions["problems"].trigger()
    planner.wait()
    assert planner.messages == ["Network problems: this study has none."]
    assert not project_layers.find("study/problems")


def test_the_scores_page_shows_the_engines_scores_and_opens_a_clicked_trip(
    planner, answer, tmp_path
):
    page = planner.dock.scores_page
    planner.dock.turn_to(planner.dock.scores_page)
    planner.wait()
    card = Study(planner.workspace.folder).evaluate()
    assert page.verdict.said == card.verdict
    shown = {row[0]: row[1].split()[0] for row in cells(page.table)}
    best = card.models[card.best]
    assert shown[f"{best.title} ★"] == f"{100 * best.from_places['f1']:.1f}"
    assert len(shown) == len(card.models)
    assert page.charts["length"].isVisible()
    assert not page.grab().isNull()

    answer("file_to_write", str(tmp_path / "scores.html"))
    planner.press(page.export_button)
    assert "Route choice" in (tmp_path / "scores.html").read_text(encoding="utf-8")

    planner.press(page.map_button)
    line = features("study/scores")[0].geometry()
    spot = line.interpolate(line.length() / 2).asPoint()
    planner.click((spot.x(), spot.y()))
    assert planner.dock.pages.currentIndex() == PREDICT
    assert features("reference")[0].geometry().distance(line) < 3e-4
    assert planner.query.prediction["reference"]["kind"] == "trip"


def test_the_keyboard_places_and_clears_markers(planner):
    QTest.keyClick(planner.canvas, Qt.Key.Key_Return)
    planner.wait()
    assert planner.query.places[0] == pytest.approx(planner.place(0.5, 0.5), abs=1e-3)
    QTest.keyClick(planner.canvas, Qt.Key.Key_Escape)
    assert not planner.predict.tool.markers


def test_tab_reaches_the_buttons_of_the_predict_page(planner, ends):
    planner.click(*ends)
    planner.dock.activateWindow()
    planner.predict.place_button.setFocus()
    reached = set()
    for _ in range(60):
        QTest.keyClick(planner.dock.focusWidget(), Qt.Key.Key_Tab)
        reached.add(planner.dock.focusWidget())
    page = planner.predict
    assert reached >= {page.reference.previous, page.reference.next, page.keep_button}
    assert reached >= {page.export_button, page.road_use.switch, page.scenario}


def test_removing_our_layers_at_any_time_only_makes_the_next_answer_draw_them_again(planner, ends):
    planner.click(*ends)
    planner.query.swap()
    QgsProject.instance().removeAllMapLayers()
    QgsProject.instance().layerTreeRoot().removeAllChildren()
    planner.wait()
    assert len(features("route")) == len(planner.query.prediction["routes"])


def test_every_page_fits_in_360_pixels(planner, ends):
    planner.click(*ends)
    for index in range(planner.dock.pages.count()):
        planner.dock.pages.setCurrentIndex(index)
        area = planner.dock.pages.currentWidget()
        for group in planner.groups():
            group.setCollapsed(False)
        planner.wait()
        assert planner.dock.width() == 360
        assert area.horizontalScrollBar().maximum() == 0, type(area.widget())


def test_a_copied_restyled_or_permanent_layer_is_hers_and_is_never_drawn_over(
    planner, ends, tmp_path
):
    planner.click(*ends)
    first, second, third, *_ = project_layers.find("route")
    gpd.GeoDataFrame(geometry=[shapely.LineString(ends)], crs=4326).to_file(tmp_path / "a.gpkg")
    third.setDataSource(str(tmp_path / "a.gpkg"), "permanent", "ogr")
    restyled, style = QgsVectorLayer(str(tmp_path / "a.gpkg"), "restyled"), QDomDocument()
    second.exportNamedStyle(style)
    restyled.importNamedStyle(style)
    hers = [*QgsProject.instance().addMapLayers([first.clone(), restyled]), third]
    planner.query.clear()
    assert [each.featureCount() for each in hers] == [1, 1, 1]
    planner.click(*ends)
    assert len(features("route")) == len(planner.query.prediction["routes"])
    project_layers.remove(hers)


def test_alternative_routes_are_labelled_apart_without_the_labelling_engine(planner, ends):
    planner.click(*ends)
    planner.press(planner.predict.road_use.switch)
    labelled = features("alternatives")
    shares = [row[1] for row in cells(planner.predict.road_use.table)]
    assert [each["label"] for each in labelled] == shares
    assert len({(each["label_lon"], each["label_lat"]) for each in labelled}) == len(shares)
    assert not any(each.labelsEnabled() for each in project_layers.find("alternatives"))


def the_map(planner):
    """All that she sees: the controls, the markers, and each layer with its features."""
    page, other = planner.predict, planner.scenarios_page
    return {
        "markers": [each.place for each in page.tool.markers],
        "departure": (page.departure.day.currentText(), page.departure.time.currentText()),
        "driver": page.driver.currentText(),
        "reference": page.reference.number.text(),
        "switches": (page.road_use.switch.isChecked(), page.readout.evidence.isChecked()),
        "roads": (listed_changes(planner), other.flows.through.listing.said),
        "tables": (other.demand.pairs.name, other.demand.zones.name),
        "layers": {
            (layer.id(), layer.name()): [each.geometry().asWkt(7) for each in layer.getFeatures()]
            for layer in QgsProject.instance().mapLayers().values()
            if project_layers.role_of(layer)
        },
    }


@pytest.mark.parametrize("reference", ["nearby", "test trip", "her line"])
def test_a_reopened_project_shows_the_same_map_and_a_new_one_none_of_it(
    planner, ends, tmp_path, reference
):
    page, project = planner.predict, QgsProject.instance()
    project.clear()
    blank = the_map(planner)
    planner.open(planner.folder)
    planner.click(*ends)
    choose(planner, page.departure.day, "Weekend")
    choose(planner, page.driver, planner.workspace.summary["drivers"][1])
    pick_a_road_of_the_route(planner, planner.scenarios_page.flows.through.tool)
    if reference == "test trip":
        planner.press(page.reference.next)
    elif reference == "her line":
        select_line(planner, route_of(planner, "shortest")["line"])
        planner.press(page.reference.line_button)
    else:
        close_a_road_of_the_route(planner)
    planner.press(page.road_use.switch)
    planner.press(page.readout.evidence)
    page.readout.table.selectRow(0)
    planner.scenarios_page.demand.pairs.set_path(write_pairs(tmp_path / "od.gpkg", [ends], [1]))
    planner.look("EPSG:3857")
    before, view = the_map(planner), planner.canvas.extent()
    assert project.write(str(tmp_path / "p.qgz"))

    project.clear()
    assert the_map(planner) == blank
    assert project.read(str(tmp_path / "p.qgz"))
    planner.wait()
    assert the_map(planner) == before
    assert planner.canvas.extent() == view
    assert not project.isDirty()
    assert not any(map(project_layers.is_changed, project_layers.find("route", "road use")))
    assert not planner.messages


def test_a_project_that_is_saved_while_its_study_is_away_loses_nothing(planner, ends, tmp_path):
    project, file = QgsProject.instance(), str(tmp_path / "p.qgz")
    planner.click(*ends)
    close_a_road_of_the_route(planner)
    before = the_map(planner)
    manifest = planner.folder / "study.json"
    away = manifest.rename(tmp_path / "away.json")
    try:
        planner.wait()
        assert not features("caught")
        assert project.write(file)
    finally:
        away.rename(manifest)
    assert project.read(file)
    planner.wait()
    assert the_map(planner) == before


CHANGES = {
    "renamed": lambda layer: layer.setName("Option A"),
    "filtered": lambda layer: layer.setSubsetString("length_m < 0"),
    "restyled": lambda layer: layer.renderer().symbol().symbolLayer(1).setWidth(3),
    "given a field": lambda layer: layer.addExpressionField(
        "1", QgsField("one", QMetaType.Type.Int)
    ),
    "unlocked": lambda layer: layer.setReadOnly(False),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_route_layer_that_she_changed_keeps_its_route(planner, ends, change):
    planner.click(*ends)
    (hers,) = project_layers.find("route/choice")
    route = features("route/choice")[0].geometry().asWkt()
    CHANGES[change](hers)
    planner.press(planner.predict.road_use.switch)  # The route stays the same, so nothing is lost.
    assert project_layers.find("route/choice") == [hers]

    planner.press(planner.predict.swap_button)
    assert len(features("route/choice")) == 1
    hers.setSubsetString("")
    assert [each.geometry().asWkt() for each in hers.getFeatures()] == [route]
    assert "may hold your changes" in planner.messages.pop()
