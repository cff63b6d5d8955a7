"""The matcher's hidden Markov model. Every cost is a negative log-probability."""

import math
from typing import Any, NamedTuple

from ..core.kernels import kernel

_LONGEST_WAIT_S = 120.0  #: A longer silence is more likely a stop than a longer detour.


class Model(NamedTuple):
    noise_m: float
    detour_mps: float
    usual_speed_mps: float
    radius_m: float  #: A road farther from a fix is no candidate.
    spacing_m: float  #: A fix nearer than this to the last one says nothing new.
    tail: float = 8.0  #: The degrees of freedom of the noise.
    memory: float = 0.7  #: The correlation of the errors of two fixes at one place,
    memory_m: float = 120.0  #: and the distance over which it fades.
    detour_share: float = 0.05  #: How the scale of detours grows with the distance between fixes.
    stretch: float = 1.5  #: A route may be this many times the straight distance, and some more.
    outlier: float = 12.0  #: The cost of ignoring a fix. Two in a row cannot be ignored.
    off_road: float = 6.0  #: The cost of a fix off the network,
    off_road_per_m: float = 0.02  #: of each metre there,
    leaving: float = 12.0  #: and of leaving the network, or of joining it.
    beam: float = 12.0  #: A state that costs this much more than the best is dropped.


@kernel(_nrt=False)
def emission(model: Model, distance_m: float) -> float:
    """Student's t: Gaussian near the road, and more forgiving far from it."""
    return (model.tail + 1) / 2 * math.log(1 + (distance_m / model.noise_m) ** 2 / model.tail)


@kernel(_nrt=False)
def move_to(model: Model, step: Any, x: float, y: float, moved_m: float, waited_s: float) -> None:
    """Set the terms of the step to the next fix."""
    step.dx, step.dy = (x - step.x) / (moved_m + 1e-9), (y - step.y) / (moved_m + 1e-9)
    step.x, step.y, step.moved_m = x, y, moved_m
    detour_m = model.detour_share * moved_m + model.detour_mps * min(waited_s, _LONGEST_WAIT_S)
    step.per_m = 1 / (model.noise_m + detour_m)
    # With correlation r, the sum of (e − r·last)² / (1 − r²) over the errors e is that of
    # weight·e² + drift·(e − last)².
    r = model.memory * math.exp(-moved_m / model.memory_m)
    step.weight, step.drift = (1 - r) / (1 + r), r / (1 - r * r)
    # Close fixes can all favour a wrong road for a while, so the right one needs more room,
    # and a jump between them must cost more.
    step.beam, step.leaving = model.beam * (1 + 1.5 * r), model.leaving * (1 + r)


@kernel(_nrt=False)
def progress_m(step: Any, x: float, y: float) -> float:
    """How far a place lies beyond the fix, in the direction that the fixes moved."""
    return (x - step.x) * step.dx + (y - step.y) * step.dy


@kernel(_nrt=False)
def distance_m(step: Any, x: float, y: float) -> float:
    """How far a place lies from the fix."""
    return math.sqrt((x - step.x) ** 2 + (y - step.y) ** 2)
