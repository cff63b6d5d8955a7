import pytest

from route_predictor_plugin.gui.widgets.charts import Chart, Series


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
