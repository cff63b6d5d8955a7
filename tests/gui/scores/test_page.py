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
