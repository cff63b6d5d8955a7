import pytest

from route_predictor_plugin.gui.widgets import formats


@pytest.mark.parametrize(
    ("share", "text"),
    [(None, "–"), (0, "0%"), (1e-9, "<0.1%"), (0.034, "3.4%"), (0.999, ">99%"), (1, "100%")],
)
def test_a_share_never_rounds_to_a_certainty(share, text):
    assert formats.percent(share) == text


def test_a_modelled_change_has_a_sign_and_no_false_precision():
    changes = (1234.6, 9.996, 2.34, -0.126, 3.0, -0.004, None)
    assert list(map(formats.signed, changes)) == ["+1,235", "+10", "+2.3", "−0.13", "+3", "±0", "–"]
