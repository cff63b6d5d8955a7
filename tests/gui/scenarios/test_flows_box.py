import pytest
from qgis.core import QgsProject, QgsVectorLayer

from route_predictor_plugin.gui.map import project_layers
from tests.gui.analyst import cells, features
from tests.gui.predict.steps import (
    close_a_road_of_the_route,
    closed_roads,
    middle_of_a_long_road,
    route_of,
    type_into,
    write_pairs,
)


@pytest.mark.usefixtures("shared_engine")
def test_a_question_about_the_table_is_answered_with_a_button_and_remembered(
    planner, ends, tmp_path
):
    flows, demand = planner.scenarios_page.flows, planner.scenarios_page.demand
    path = tmp_path / "pairs.csv"
    coordinates = ",".join(str(value) for place in ends for value in place)
    rows = f"from_lon,from_lat,to_lon,to_lat,car_trips,van_trips\n{coordinates},7,3\n"
    path.write_text(rows, encoding="utf-8")
    demand.pairs.set_path(str(path))
    planner.press(flows.run_button)
    assert [each.text() for each in demand.question.buttons] == [
        "car_trips",
        "van_trips",
        "Each row is one trip",
    ]
    planner.press(demand.question.buttons[-1])
    planner.workspace.recall()
    planner.wait()
    planner.press(flows.run_button)
    assert flows.totals.said.startswith("Of 1 trips")

    demand.pairs_reading.form.widget("count").setText("van_trips")
    planner.press(flows.run_button)
    assert flows.totals.said.startswith("Of 3 trips")
    assert "Count: van_trips" in flows.notes_box.findings.said
    assert not demand.question.buttons

    demand.pairs.set_path(str(path.rename(tmp_path / "other.csv")))
    assert demand.pairs_reading.state() == {}


def test_flows_add_up_and_unrouted_pairs_are_listed(planner, ends, tmp_path):
    path = write_pairs(tmp_path / "od.gpkg", [ends, [ends[0], planner.place(40, 40)]], [30, 4])
    layer = QgsProject.instance().addMapLayer(QgsVectorLayer(path, "od"))
    flows, demand = planner.scenarios_page.flows, planner.scenarios_page.demand
    planner.click(*ends)
    spot = middle_of_a_long_road(route_of(planner, "choice"))
    flows.through.tool.start()
    planner.click(spot)
    demand.pairs.set_layer(layer)
    planner.press(flows.run_button)
    assert flows.totals.said == "Of 34 trips, 30 were routed and 4 were not."
    assert [row[1:] for row in cells(flows.notes_box.unrouted)] == [["2", "4"]]
    assert len(project_layers.find("flows")) == 2
    assert 15 <= max(each["flow"] for each in features("flows")) < 31


@pytest.mark.usefixtures("shared_engine")
def test_flows_follow_the_departure_and_the_scenario(planner, ends, tmp_path):
    flows, demand = planner.scenarios_page.flows, planner.scenarios_page.demand
    demand.pairs.set_path(write_pairs(tmp_path / "od.gpkg", [ends], [1000]))

    def load():
        planner.press(flows.run_button)
        run = max(map(project_layers.role_of, project_layers.find("flows")))
        return {each["road"]: each["flow"] for each in features(run)}

    at_any_time = load()
    planner.click(*ends)
    type_into(planner, demand.departure.time, "8:30")
    in_the_peak = load()
    close_a_road_of_the_route(planner)
    with_a_closure = load()
    assert at_any_time != in_the_peak != with_a_closure
    assert not any(with_a_closure.get(road) for road in closed_roads(planner))
    assert "vehicle-km" in flows.notes_box.notes.said

    assert [each.name() for each in project_layers.find("flows")] == [
        "Run 3, flows (od.gpkg, Working day 08:30, Scenario 1)",
        "Run 2, flows (od.gpkg, Working day 08:30)",
        "Run 1, flows (od.gpkg)",
    ]

    figures = flows.totals.said, flows.notes_box.notes.said
    project = QgsProject.instance()
    assert project.write(str(tmp_path / "flows.qgz"))
    project.clear()
    assert flows.notes_box.notes.said == ""
    assert project.read(str(tmp_path / "flows.qgz"))
    planner.wait()
    assert (flows.totals.said, flows.notes_box.notes.said) == figures


@pytest.mark.usefixtures("shared_engine")
@pytest.mark.parametrize(("choice", "run"), [(0, "(od.csv)"), (1, "(od.csv, Working day 08:30)")])
def test_flows_ask_whose_departure_to_use_when_every_row_has_one(
    planner, ends, tmp_path, choice, run
):
    flows, demand = planner.scenarios_page.flows, planner.scenarios_page.demand
    row = ",".join(str(degrees) for place in ends for degrees in place)
    table = f"from_lon,from_lat,to_lon,to_lat,departure\n{row},23:00\n"
    (tmp_path / "od.csv").write_text(table, encoding="utf-8")
    demand.pairs.set_path(str(tmp_path / "od.csv"))
    type_into(planner, demand.departure.time, "8:30")
    planner.press(flows.run_button)
    planner.press(demand.question.buttons[choice])
    assert (run in flows.notes_box.notes.said, demand.question.buttons) == (True, [])
