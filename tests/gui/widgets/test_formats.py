import pytest

from route_predictor_plugin.gui.widgets import formats


@pytest.mark.parametrize(
    ("share", "text"),
    [(None, "–"), (0, "0%"), (1e-9, "<0.1%"), (0.034, "3.4%"), (0.999, ">99%"), (1, "100%")],
)
def test_a_share_never_rounds_to_a_certainty(share, text):
    assert formats.percent(share) == text
