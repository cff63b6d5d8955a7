"""Lays out a diagram of turning movements, around (0, 0) and in widths of a lane."""

import numpy as np

from ...core.arrays import Bools, Floats

_LEAST_RADIUS = 5.5  #: Of the middle, in which the arrows bend.
_STUB = 2.5  #: The straight part at each end of an arrow.
_CONTROL = 0.5  #: Where a bend's control points lie, as a share of the radius.
_BEND_VERTICES = 9
_LEAST_GAP_DEG = 55.0  #: Arms are drawn this far apart, where they all have room.
_SPREADING_ROUNDS = 30


def arrows_of(bearings_deg: list[float], is_made: Bools) -> dict[tuple[int, int], Floats]:
    """A line for each (start, end) pair of arms that `is_made` marks. Arms are given clockwise.

    Each arrow has its own lane, to the right of each arm's middle. They are ordered by the arm of
    entry, and then as its lanes lie: the U-turn, then from left to right.
    """
    arms = len(bearings_deg)
    if not is_made.any():
        return {}
    bearings = np.radians(_spread(np.array(bearings_deg)))
    # Between two arms lie the lanes out of one and into the next, and they need room.
    lanes = is_made.sum(axis=0) + np.roll(is_made.sum(axis=1), -1)
    gaps = np.diff(bearings, append=bearings[0] + 2 * np.pi)
    radius = max(_LEAST_RADIUS, float((lanes / gaps).max()))
    arrows = {}
    for start in range(arms):
        ends = [end for end in (start + np.arange(arms)) % arms if is_made[start, end]]
        for lane_in, end in enumerate(ends):
            starts = [each for each in (end - np.arange(arms)) % arms if is_made[each, end]]
            entering = _along(bearings[start], -lane_in - 0.5, radius)
            leaving = _along(bearings[end], starts.index(start) + 0.5, radius)[::-1]
            bend = _bezier(np.vstack([entering[1:], leaving[:-1]]))
            arrows[start, int(end)] = np.vstack([entering[0], bend, leaving[-1]])
    return arrows


def _spread(bearings_deg: Floats) -> Floats:
    """Push apart the neighbouring arms that are too near for their lanes."""
    least_deg = min(_LEAST_GAP_DEG, 360 / len(bearings_deg))
    unwrapped = bearings_deg[0] + (bearings_deg - bearings_deg[0]) % 360
    for _ in range(_SPREADING_ROUNDS):
        push = np.maximum(least_deg - np.diff(unwrapped, append=unwrapped[0] + 360), 0) / 2
        unwrapped += np.roll(push, 1) - push
    return unwrapped


def _along(bearing: float, lane: float, radius: float) -> Floats:
    """A lane's outer end, the start of its bend, and the bend's control point."""
    outwards = np.array([np.sin(bearing), np.cos(bearing)])
    rightwards = np.array([np.cos(bearing), -np.sin(bearing)])
    return np.outer([radius + _STUB, radius, _CONTROL * radius], outwards) + lane * rightwards


def _bezier(controls: Floats) -> Floats:
    """Points along the cubic Bézier curve of four control points."""
    t = np.linspace(0, 1, _BEND_VERTICES)[:, None]
    return np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3]) @ controls
