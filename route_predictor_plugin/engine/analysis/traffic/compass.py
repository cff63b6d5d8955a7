"""Bearings, in degrees clockwise from north, and their names."""

import numpy as np

from ....settings import COMPASS
from ...core.arrays import Floats


def bearing_deg(vectors: Floats) -> Floats:
    return np.degrees(np.arctan2(vectors[..., 0], vectors[..., 1])) % 360


def turn_deg(before_deg: Floats | float, after_deg: Floats | float) -> Floats:
    """The change from one bearing to another: positive to the right, and at most 180."""
    return (np.subtract(after_deg, before_deg) + 180) % 360 - 180


def compass_point(degrees: float) -> str:
    return COMPASS[round(degrees / 360 * len(COMPASS)) % len(COMPASS)]


def bearing_of_point(name: str) -> float:
    return 360 * COMPASS.index(name) / len(COMPASS)
