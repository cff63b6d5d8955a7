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


@pytest.mark.parametrize("width", [120, 200, 330])
def test_a_long_title_and_legend_wrap_and_lose_no_letter(qtbot, width):
    def heading_ink(width):
        chart = Chart("F1 by popularity of origin and destination")
        qtbot.addWidget(chart)
        chart.setStyleSheet("color: #0000ff; background: white")
        chart.plot(["a"], [Series("NeuroMLR without Lipschitz embeddings", "#ff0000", [1])])
        chart.resize(width, chart.heightForWidth(width))
        image = chart.grab().toImage().scaled(chart.size())
        pixels = [(x, y) for x in range(width) for y in range(chart._heading_height(width))]
        return sum(255 - image.pixelColor(x, y).red() for x, y in pixels)

    assert heading_ink(width) == pytest.approx(heading_ink(600), rel=0.03)
