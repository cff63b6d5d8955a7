"""Lays out a diagram of turning movements, around (0, 0) and in widths of a lane."""

import numpy as np

from ...core.arrays import Bools, Floats

_LEAST_RADIUS = 5.5  #: Of the circle in which the arrows bend.
#: The circle grows, up to this radius, until no arm is drawn farther than this off its street.
_ROOMY_RADIUS, _MOST_PUSH_DEG = 11.0, 10.0
_FULLEST = 0.9  #: The lanes take up at most this share of that circle.
_STUB = 2.5  #: The straight part at each end of an arrow, outside the circle.
_CONTROL = 0.4  #: How far a bend keeps its arms' directions, as a share of its chord.
_BEND_VERTICES = 13
_SPREADING_ROUNDS = 50


def arrows_of(bearings_deg: list[float], is_made: Bools) -> dict[tuple[int, int], Floats]:
    """A line for each (start, end) pair of arms that `is_made` marks. Arms are given clockwise.

    Each arrow has its own lane, to the right of each arm's middle. They are ordered by the arm of
    entry, and then as its lanes lie: the U-turn, then from left to right.
    """
    if not is_made.any():
        return {}
    # Between two arms lie the lanes out of the first, a free one, and the lanes into the second.
    lanes = is_made.sum(axis=0) + 1 + np.roll(is_made.sum(axis=1), -1)
    radius = max(_LEAST_RADIUS, lanes.sum() / (_FULLEST * 2 * np.pi))
    true_bearings = np.radians(bearings_deg)
    while True:
        bearings = _spread(true_bearings, lanes / radius)
        is_faithful = np.cos(bearings - true_bearings).min() >= np.cos(np.radians(_MOST_PUSH_DEG))
        if is_faithful or radius >= _ROOMY_RADIUS:
            break
        radius += 0.5
    outwards = np.column_stack([np.sin(bearings), np.cos(bearings)])
    rightwards = np.column_stack([np.cos(bearings), -np.sin(bearings)])
    arms, arrows = np.arange(len(bearings)), {}
    for start in arms.tolist():
        ends = [end for end in np.roll(arms, -start).tolist() if is_made[start, end]]
        for lane_in, end in enumerate(ends):
            starts = [each for each in ((end - arms) % len(arms)).tolist() if is_made[each, end]]
            first = radius * outwards[start] - (lane_in + 0.5) * rightwards[start]
            last = radius * outwards[end] + (starts.index(start) + 0.5) * rightwards[end]
            arrows[start, end] = _arrow(first, outwards[start], last, outwards[end])
    return arrows


def _spread(bearings: Floats, least_gaps: Floats) -> Floats:
    """Push apart the neighbouring arms that are too near for their lanes. All is in radians."""
    unwrapped = bearings[0] + (bearings - bearings[0]) % (2 * np.pi)
    for _ in range(_SPREADING_ROUNDS):
        gaps = np.diff(unwrapped, append=unwrapped[0] + 2 * np.pi)
        push = np.maximum(least_gaps - gaps, 0) / 2
        unwrapped += np.roll(push, 1) - push
    return unwrapped


def _arrow(first: Floats, first_outwards: Floats, last: Floats, last_outwards: Floats) -> Floats:
    """A cubic Bézier curve between two points of the circle, with a stub outwards from each."""
    reach = _CONTROL * max(np.linalg.norm(last - first), 2.0)
    controls = np.array([first, first - reach * first_outwards, last - reach * last_outwards, last])
    t = np.linspace(0, 1, _BEND_VERTICES)[:, None]
    bend = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3]) @ controls
    return np.vstack([first + _STUB * first_outwards, bend, last + _STUB * last_outwards])
