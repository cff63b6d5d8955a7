"""The speeds and stop limits by which GPS is cleaned, for each mode of travel."""

import math
from typing import NamedTuple


class Mode(NamedTuple):
    max_speed_mps: float  #: A fix that implies a higher speed is dropped as an outlier.
    usual_speed_mps: float  #: A typical mean speed in town.
    gap_s: float  #: A longer time without fixes ends a trip that has no id.
    stop_s: float  #: Staying this long within `stop_m` of one spot ends any trip.
    stop_m: float
    is_motorised: bool = True  #: If so, a long stretch at walking pace is taken for another mode.
    sustained_speed_mps: float = math.inf  #: A long stretch above this is taken for another mode.


MODES = {
    "car": Mode(max_speed_mps=60.0, usual_speed_mps=9.0, gap_s=300.0, stop_s=300.0, stop_m=50.0),
    "bicycle": Mode(
        max_speed_mps=25.0,
        usual_speed_mps=4.5,
        gap_s=600.0,
        stop_s=420.0,
        stop_m=40.0,
        is_motorised=False,
        sustained_speed_mps=17.0,
    ),
    "foot": Mode(
        max_speed_mps=8.0,
        usual_speed_mps=1.4,
        gap_s=900.0,
        stop_s=600.0,
        stop_m=30.0,
        is_motorised=False,
        sustained_speed_mps=6.0,
    ),
}
MODES["taxi"] = MODES["bus"] = MODES["car"]  # They differ only in the roads open to them.
