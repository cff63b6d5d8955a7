import json
from dataclasses import asdict

import pytest

from route_predictor_plugin.gui.scores.page import ScoresPage
from route_predictor_plugin.gui.workspace import Workspace
from tests.gui.analyst import cells


@pytest.fixture(scope="module")
def card_text(trained_study):
    return json.dumps(asdict(trained_study.evaluate()))


@pytest.fixture
def card(card_text):
    return json.loads(card_text)


@pytest.fixture
def page(qgis_iface, qtbot):
    workspace = Workspace(qgis_iface, None)
    page = ScoresPage(workspace, lambda: None)
    qtbot.addWidget(page)
    yield page
    workspace.shut_down()


@pytest.mark.parametrize(
    ("result", "shown"), [("tie", "a tie"), ("too few trips", "too few trips"), ("worse", "worse")]
)
def test_neither_a_tie_nor_a_lack_of_trips_is_shown_as_a_win(page, card, result, shown):
    for scores in card["models"].values():
        if scores["against_best"]:
            scores["against_best"] |= {"f1": 0.2, "result": result}
    page.show_card(card)
    assert {row[2] for row in cells(page.differences)} == {shown}


def test_only_validation_trips_can_award_the_star(page, card):
    page.show_card(card)
    assert sum("★" in row[0] for row in cells(page.table)) == 1

    for scores in card["models"].values():
        scores["validation_f1"] = None
    page.show_card(card)
    assert "★" not in str(cells(page.table)) + page.caption.said


def test_the_table_leads_with_what_a_click_gets_and_the_papers_way_is_below(page, card):
    choice = card["models"]["choice"]
    choice["f1"], choice["from_places"]["f1"] = 0.123, 0.999
    page.show_card(card)
    assert cells(page.table)[0][1].startswith("99.9")
    assert cells(page.from_roads)[0][:2] == ["Route choice", "12.3"]


def test_learned_costs_are_tables_and_the_learning_curve_is_a_chart(page, card):
    cost = {"group": "Turns", "label": "Left", "value": 269.4, "unit": "m", "typical": 1.5}
    card["models"]["choice"]["learned"] = [cost]
    card["learning_curve"] = [{"trips": 0, "f1": 0.5}, {"trips": 40, "f1": 0.625}]
    page.show_card(card)
    heading, table = page.learned.groups["Turns"]
    assert (heading.said, cells(table)) == ("Turns (m)", [["Left", "269", "1.50"]])
    assert page.learning_curve.series[0].values == [50, 62.5]
    assert "from 0 to 40 training trips changed F1 by +12.5 points" in page.more_trips.said


def test_a_study_with_no_test_trips_is_explained_without_scoring(page):
    workspace = page._workspace
    workspace.is_ready, workspace.stamp = True, "new"
    workspace.summary = {"test_trips": [], "skipped": ["BR² was skipped."]}
    page.show()
    assert "no test trips" in page.verdict.said
    assert page.skipped.said == "BR² was skipped."
    assert not workspace.jobs.is_running()
