"""Options on all trips: their figures, maps and report."""

import geopandas as gpd
import pytest
import shapely
from qgis.core import QgsProject
from qgis.gui import QgsMessageBar
from qgis.PyQt.QtGui import QDesktopServices

from route_predictor_plugin.bridge.file_layers import file_of
from route_predictor_plugin.engine import Study
from route_predictor_plugin.gui.map import project_layers
from route_predictor_plugin.gui.map.places import point_of
from route_predictor_plugin.gui.scenarios.page import RESULTS
from route_predictor_plugin.gui.widgets import formats
from tests.gui.analyst import cells, features
from tests.gui.predict.steps import close_a_road_of_the_route, write_pairs

NAME = "It's <b>both\\all"


@pytest.fixture
def page(planner, ends, answer):
    """With two options: the second closes one road more than the first."""
    page = planner.scenarios_page
    planner.click(*ends)
    planner.dock.turn_to(page)
    close_a_road_of_the_route(planner)
    planner.press(page.bar.copy_button)
    answer("text", NAME)
    planner.press(page.bar.rename_button)
    close_a_road_of_the_route(planner)
    return page


def shown_maps():
    checked = QgsProject.instance().layerTreeRoot().checkedLayers()
    return [each.name() for each in project_layers.find("effect") if each in checked]


def stale_maps():
    return [each.name().startswith("Out of date") for each in project_layers.find("effect")]


@pytest.mark.usefixtures("shared_engine")
def test_two_options_are_compared_in_one_table_and_on_maps_with_one_scale(planner, page):
    planner.press(page.run_button)
    first, second = map(file_of, planner.scenarios.layers())
    direct = Study(planner.folder).scenario(first, compare=[second])
    results = page.results
    assert page.tabs.currentIndex() == RESULTS
    assert [row[0] for row in cells(results.options)] == ["Scenario 1", NAME]
    for row, option in zip(cells(results.options), direct.options, strict=True):
        affected, cut_off = map(formats.rounded, (option.trips_affected, option.trips_cut_off))
        assert row[1] == f"{affected}\n{cut_off} cut off"
        moved = f"{formats.rounded(option.trips_moved)} in “{row[0]}”"
        assert (moved in results.moved.said) == (option.trips_moved > 0)
        km, km_per_trip = map(formats.signed, (option.extra_km, option.extra_km_per_trip))
        assert row[2] == f"{km}\n{km_per_trip}/trip"
    assert direct.options[1].trips_moved > 0
    assert direct.demand.unit in results.caption.said
    assert "Congestion is not modelled" in results.caption.said
    assert (results.poor_fit.said, page.options.currentText()) == ("", "2 of 2 scenarios")

    maps = project_layers.find("effect")
    legends = [[each.label() for each in layer.renderer().ranges()] for layer in maps]
    assert legends[0] == legends[1] != []
    for layer, option in zip(maps, direct.options, strict=True):
        expected = direct.layer[direct.layer["option"] == option.name]["change"]
        expected = expected[expected.abs() >= direct.largest_change / 200]
        assert [each["change"] for each in layer.getFeatures()] == pytest.approx(expected.tolist())
    assert shown_maps() == [f"{NAME}: change in {direct.demand.unit} (run 1, all trips)"]

    results.options.selectRow(0)
    assert shown_maps() == [f"Scenario 1: change in {direct.demand.unit} (run 1, all trips)"]
    assert planner.scenarios.name == "Scenario 1"
    street = direct.options[0].gains[1]
    assert cells(results.gains)[1][:2] == [street.name, formats.rounded(street.before)]
    whole_city = planner.canvas.extent()
    results.gains.cellClicked.emit(1, 0)
    assert planner.canvas.extent().contains(point_of(street.lines[0][0], planner.canvas))
    assert planner.canvas.extent().area() < whole_city.area()


@pytest.mark.usefixtures("shared_engine")
def test_an_answer_comes_back_with_the_project_and_shows_when_it_is_stale(planner, page, tmp_path):
    planner.press(page.run_button)
    project, results = QgsProject.instance(), page.results
    before = cells(results.options), shown_maps(), len(features("effect"))
    assert project.write(str(tmp_path / "p.qgz"))
    saved_file = file_of(project_layers.find("effect")[0])

    close_a_road_of_the_route(planner)
    assert results.status.said == f"Out of date: {NAME}. Press Compare."
    assert stale_maps() == [False, True]
    assert [row[0] for row in cells(results.options)] == ["Scenario 1", f"{NAME} (out of date)"]
    planner.press(page.listing.undo_button)
    assert (results.status.said, shown_maps()) == ("", before[1])
    planner.press(page.bar.copy_button)
    assert results.status.said.startswith(f"Not compared yet: {NAME} copy.")
    assert stale_maps() == [False, False]
    page.demand.period.set_text("7-10")
    page.demand.period.changed.emit()
    assert results.status.said.startswith("Out of date")
    assert stale_maps() == [True, True]
    for _ in range(2):
        superseded = file_of(project_layers.find("effect")[0])
        planner.press(page.run_button)
    assert cells(results.options) != before[0]
    assert (saved_file.exists(), superseded.exists()) == (True, False)

    project.clear()
    assert not results.options.isVisible()
    assert project.read(str(tmp_path / "p.qgz"))
    planner.wait()
    assert (cells(results.options), shown_maps(), len(features("effect"))) == before
    assert (results.status.said, project.isDirty(), planner.messages) == ("", False, [])


@pytest.mark.usefixtures("shared_engine")
def test_the_error_of_a_run_leaves_the_message_bar_with_the_next(planner, page, monkeypatch):
    bar = QgsMessageBar()
    monkeypatch.setattr(planner.iface, "messageBar", lambda: bar)
    monkeypatch.delattr(planner.workspace, "_push")
    page.tool_box.ban_turn.drawn.emit([planner.place(3, 3), planner.place(3, 3.1)])
    planner.press(page.run_button)
    assert "Row 3" in bar.currentItem().text()
    bar.pushWarning("Another plugin", "Its message")
    planner.press(page.listing.undo_button)
    planner.press(page.run_button)
    assert [each.text() for each in bar.items()] == ["Its message"]


def test_a_table_is_scaled_to_counts_and_reported(
    planner, page, ends, answer, tmp_path, monkeypatch
):
    route = planner.query.prediction["routes"][0]["line"]
    sites = [shapely.LineString(route).interpolate(at, normalized=True) for at in (0.02, 0.98)]
    gpd.GeoDataFrame({"aadt": [5000, 70_000]}, geometry=sites, crs=4326).to_file(
        tmp_path / "c.gpkg"
    )
    page.demand.pairs.set_path(write_pairs(tmp_path / "od.gpkg", [ends], [20]))
    page.demand.counts.set_path(str(tmp_path / "c.gpkg"))
    page.options.toggleItemCheckState(0)
    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: opened.append(url.fileName()))
    answer("file_to_write", str(tmp_path / "report.html"))
    answer("choose", 0)
    planner.press(page.report_button)

    assert [row[0] for row in cells(page.results.options)] == [NAME]
    assert "vehicles a day" in page.results.caption.said
    assert [row[1] for row in cells(page.results.counts)] == ["5,000", "70,000"]
    assert cells(page.results.options)[0][1].splitlines()[0].endswith("*")
    assert "* Rough, as it rests on fewer than 30 trips" in page.results.moved.said
    assert "the fit to the counts is poor" in page.results.poor_fit.said
    assert page.options.currentText().startswith("It's")
    assert len(features("counts")) == 2
    assert "&lt;b&gt;both" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert opened == ["report.html"]
