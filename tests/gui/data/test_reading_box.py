import pytest

from route_predictor_plugin.gui.dock import PREDICT
from tests.engine.options import place
from tests.gui.analyst import features


@pytest.fixture
def page(analyst, option_town, tmp_path):
    analyst.workspace.open(str(tmp_path / "study"))
    analyst.data.inputs.roads.set_path(str(option_town.folder / "roads.gpkg"))
    return analyst.data


def test_a_question_is_answered_by_a_button_and_then_the_files_are_described(
    analyst, page, option_town, tmp_path
):
    text = (option_town.folder / "more/fewer.csv").read_text(encoding="utf-8")
    (tmp_path / "gps.csv").write_text(text.replace("cab", "<b>Zoé"), encoding="cp1252")
    page.inputs.gps.set_path(str(tmp_path / "gps.csv"))
    question = page.reading.question
    analyst.until(lambda: question.buttons)
    assert "encoding" in question.text.said
    next(each for each in question.buttons if "cp1252" in each.text()).click()
    analyst.until(lambda: page.reading.table.said)
    assert page.inputs.settings.edits() == {"encoding": "cp1252"}
    assert "Direction: oneway" in page.reading.table.said
    assert (question.text.said, analyst.workspace.summary) == ("", None)


def test_roads_alone_answer_a_click_and_take_anonymised_gps_later(
    analyst, page, option_town, answer
):
    asked = answer("choose", 0)
    page.run_button.click()
    analyst.until(lambda: analyst.dock.pages.currentIndex() == PREDICT)
    assert "roads alone" in asked[0][1]
    assert "no local evidence" in page.reading.table.said.splitlines()[0]
    analyst.query.click(place(100, 0))
    analyst.query.click(place(700, 800))
    analyst.wait()
    assert len(features("route")) == 2

    page.inputs.gps.set_path(str(option_town.folder / "more/gps.csv"))
    page.inputs.settings.apply({"anonymise_m": 100, "models": ["choice"]})
    page.steps["add"].trigger()
    analyst.until(lambda: analyst.workspace.summary["is_anonymised"])
    analyst.wait()
    assert len(asked) == 1
    assert "no local evidence" not in page.reading.table.said
