import numpy as np
import pytest

from route_predictor_plugin.engine.core.arrays import Ragged
from route_predictor_plugin.engine.routes.overlap import overlap

LENGTH_M = np.array([10.0, 20, 30, 40, 50])


@pytest.mark.parametrize(
    ("predicted", "driven", "ends", "precision", "recall"),
    [
        ([0, 1, 4], [0, 2, 3, 4], True, 60 / 80, 60 / 130),
        ([0, 1, 2, 4], [0, 2, 3, 4], False, 30 / 50, 30 / 70),
        ([0, 1, 2, 1, 4], [0, 1, 1, 4], True, 80 / 110, 1),
        ([], [0, 1], True, 0, 0),
        ([0, 4], [0, 4], False, 1, 1),
    ],
)
def test_hand_worked_overlaps(predicted, driven, ends, precision, recall):
    twice = (Ragged.from_rows([route, route]) for route in (predicted, driven))
    scores = overlap(*twice, LENGTH_M, ends=ends)
    assert np.array(scores) == pytest.approx(np.array([[precision] * 2, [recall] * 2]))
    assert scores.f1[0] == pytest.approx(2 * precision * recall / (precision + recall or 1))
