import pytest
from qgis.core import QgsProject
from qgis.PyQt.QtCore import QEvent, Qt

from route_predictor_plugin.engine import Study
from route_predictor_plugin.gui.map import project_layers
from tests.gui.analyst import cells
from tests.gui.predict.steps import roads_by_model, route_of


@pytest.fixture
def page(planner, ends):
    planner.click(*ends)
    planner.canvas.setLayers(project_layers.find("route"))
    yield planner.predict
    planner.canvas.setLayers([])


def on_route(planner, share):
    line = route_of(planner, "shortest")["line"]
    return line[int(share * len(line))]


def near(*places):
    return [pytest.approx(each, abs=3e-4) for each in places]


def test_dragging_a_route_adds_a_stop_in_the_leg_that_was_dragged(planner, page):
    first, second = planner.place(0.35, 0.6), planner.place(0.2, 0.45)
    planner.drag(on_route(planner, 0.5), planner.place(0.4, 0.7), first)
    planner.drag(on_route(planner, 0.25), second)
    origin, *stops, destination = planner.query.places
    assert stops == near(second, first)

    direct = Study(planner.workspace.folder).predict(origin, destination, via=stops)
    assert roads_by_model(planner) == {route.model: route.roads for route in direct.routes}
    assert [tuple(each.place) for each in page.tool.markers[1:-1]] == direct.via
    assert all(row[3].startswith("≈") for row in cells(page.readout.table))
    assert page.readout.reference.said.startswith("Expected")


def test_stops_are_added_dragged_reversed_saved_and_removed(planner, page, tmp_path):
    first, second, moved = (planner.place(across, 0.8) for across in (0.3, 0.5, 0.6))
    for stop in (first, second):
        planner.press(page.stop_button)
        planner.click(stop)
    assert page.tool.isActive()
    planner.drag(page.tool.markers[2].place, moved)
    planner.press(page.swap_button)
    assert planner.query.places[1:-1] == near(moved, first)

    before, project = planner.query.prediction, str(tmp_path / "stops.qgz")
    QgsProject.instance().write(project)
    planner.canvas.setLayers([])
    QgsProject.instance().clear()
    assert not page.tool.markers
    QgsProject.instance().read(project)
    planner.wait()
    assert planner.query.prediction == before

    planner.look("EPSG:3857")
    stop = page.tool.markers[1].place
    for kind in (QEvent.Type.MouseButtonPress, QEvent.Type.MouseButtonRelease):
        planner.mouse(kind, stop, Qt.MouseButton.RightButton)
    planner.wait()
    assert planner.query.places[1:-1] == near(first)


def test_clearing_ends_the_drag_of_a_route_and_a_click_on_one_starts_another_trip(
    planner, page, ends
):
    spot = on_route(planner, 0.5)
    planner.mouse(QEvent.Type.MouseButtonPress, spot)
    planner.mouse(QEvent.Type.MouseMove, planner.place(0.3, 0.8))
    planner.query.clear()
    planner.mouse(QEvent.Type.MouseMove, planner.place(0.4, 0.8))
    planner.mouse(QEvent.Type.MouseButtonRelease, planner.place(0.4, 0.8))
    planner.wait()
    assert (planner.query.places, page.stop_button.isEnabled()) == ([], False)
    planner.click(*ends, spot)
    assert planner.query.places == near(spot)
