import pytest
from qgis.core import Qgis
from qgis.PyQt.QtWidgets import QTextBrowser

from route_predictor_plugin.gui.scores.page import _difference
from route_predictor_plugin.gui.widgets import formats
from route_predictor_plugin.gui.widgets.builders import message_item
from route_predictor_plugin.gui.widgets.charts import Chart, Series


@pytest.mark.parametrize(
    ("share", "text"),
    [(None, "–"), (0, "0%"), (1e-9, "<0.1%"), (0.034, "3.4%"), (0.999, ">99%"), (1, "100%")],
)
def test_a_share_never_rounds_to_a_certainty(share, text):
    assert formats.percent(share) == text


@pytest.mark.parametrize(
    ("f1", "is_tie", "result"),
    [(0.02, True, "a tie"), (0.02, False, "better"), (-0.02, False, "worse")],
)
def test_a_tie_is_never_shown_as_a_win(f1, is_tie, result):
    difference = {"f1": f1, "interval": [f1 - 0.01, f1 + 0.01], "is_tie": is_tie}
    assert _difference({"title": "BR²", "against_best": difference})[2] == result


def test_bars_are_as_tall_as_their_values_and_a_gap_has_none(qtbot):
    chart = Chart("F1")
    qtbot.addWidget(chart)
    chart.plot(["a", "b", "c"], [Series("", "#ff0000", [80, None, 20])])
    chart.resize(330, 300)
    image = chart.grab().toImage().scaled(330, 300)
    heights = [
        sum(image.pixelColor(x, y).name() == "#ff0000" for y in range(300)) for x in (75, 175, 275)
    ]
    assert heights[1] == 0
    assert heights[0] == pytest.approx(4 * heights[2], rel=0.1)


def test_a_long_message_shows_whole_and_stays_text(qtbot):
    sentence = "The layer '<b>mine</b>' " + "has a long story, and " * 10 + "a remedy."
    item = message_item(sentence, Qgis.MessageLevel.Warning, 0, 700)
    qtbot.addWidget(item)
    item.resize(600, 10)
    item.show()
    text = item.findChild(QTextBrowser)
    assert sentence in text.toPlainText()
    assert text.verticalScrollBar().maximum() == 0
