"""Observed speeds: the distance driven over the time that it took, or the space-mean speed."""

import numpy as np

from ...core.arrays import Floats, Ints
from ...routes.observed import Passages, passages
from ...storage.contents import Contents


def timed_passages(contents: Contents, routes: Ints) -> Passages:
    """The passages of these matched routes, but for poor matches. Routes keep their numbers."""
    good = routes[~contents.matched.table["poor"].to_numpy()[routes]]
    found = passages(contents.network, contents.matched.take(good))
    return found._replace(route=good[found.route])


def mean_speeds(groups: Ints, length_m: Floats, took_s: Floats, size: int) -> tuple[Floats, Ints]:
    """Each group's speed in km/h, NaN if unknown, and the number of passages behind it."""
    total_m, total_s = (np.bincount(groups, each, size) for each in (length_m, took_s))
    speed_kmh = np.divide(3.6 * total_m, total_s, out=np.full(size, np.nan), where=total_s > 0)
    return speed_kmh.round(1), np.bincount(groups, minlength=size)
