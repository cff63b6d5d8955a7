"""The matcher's hidden Markov model. Every cost is a negative log-probability."""

import math
from typing import Any, NamedTuple

from ..core.kernels import kernel

_LONGEST_WAIT_S = 120.0  #: Time between fixes beyond this is taken as a stop, not as a detour.


class Hmm(NamedTuple):
    """The model's parameters."""

    noise_m: float  #: The scale of GPS errors.
    detour_mps: float  #: How the scale of detours grows with the time between fixes.
    usual_speed_mps: float
    radius_m: float  #: Only roads within this distance of a fix are candidates.
    spacing_m: float  #: A fix nearer than this to the last decoded one is not decoded.
    degrees_of_freedom: float = 8.0  #: Of the Student's t distribution of GPS errors.
    correlation: float = 0.7  #: Between the errors of two fixes at one place.
    correlation_m: float = 120.0  #: The distance over which that correlation falls to 1/e of it.
    detour_share: float = 0.05  #: How the scale of detours grows with the distance between fixes.
    stretch: float = 1.5  #: Scales the longest route that is searched between two fixes.
    outlier: float = 12.0  #: The cost of taking a fix for an outlier. Two in a row cannot be.
    off_road: float = 6.0  #: The cost of each fix off the network.
    off_road_per_m: float = 0.02  #: The cost of each metre travelled off the network.
    leaving: float = 12.0  #: The cost of leaving the network, and of joining it.
    beam: float = 12.0  #: A state that costs this much more than the best is pruned.


@kernel(_nrt=False)
def emission(hmm: Hmm, distance_m: float) -> float:
    """The cost of a fix this far from a road: Student's t, a Gaussian with heavier tails."""
    nu = hmm.degrees_of_freedom
    return (nu + 1) / 2 * math.log(1 + (distance_m / hmm.noise_m) ** 2 / nu)


@kernel(_nrt=False)
def begin_step(hmm: Hmm, step: Any, x: float, y: float, moved_m: float, waited_s: float) -> None:
    """Move `step` to the next fix, at (x, y), and set the weights of its costs."""
    step.dx, step.dy = (x - step.x) / (moved_m + 1e-9), (y - step.y) / (moved_m + 1e-9)
    step.x, step.y, step.moved_m = x, y, moved_m
    detour_m = hmm.detour_share * moved_m + hmm.detour_mps * min(waited_s, _LONGEST_WAIT_S)
    step.per_m = 1 / (hmm.noise_m + detour_m)
    # Errors e follow an AR(1) process with correlation r. Summed over a trip, its cost
    # (e − r·previous)² / (1 − r²) equals weight·e² + drift·(e − previous)².
    r = hmm.correlation * math.exp(-moved_m / hmm.correlation_m)
    step.weight, step.drift = (1 - r) / (1 + r), r / (1 - r * r)
    # Correlated errors can favour a wrong road for many fixes in a row. So widen the beam, and
    # make it dearer to switch roads by leaving the network.
    step.beam, step.leaving = hmm.beam * (1 + 1.5 * r), hmm.leaving * (1 + r)


@kernel(_nrt=False)
def progress_m(step: Any, x: float, y: float) -> float:
    """How far a point lies ahead of the fix, measured along the direction of the step."""
    return (x - step.x) * step.dx + (y - step.y) * step.dy


@kernel(_nrt=False)
def distance_m(step: Any, x: float, y: float) -> float:
    """The distance from a point to the fix."""
    return math.sqrt((x - step.x) ** 2 + (y - step.y) ** 2)
