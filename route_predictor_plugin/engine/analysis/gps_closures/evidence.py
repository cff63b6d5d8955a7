"""The statistical test of whether a run of trips avoided a road.

The trips are put in bands by the model's chance that they use the road. The model only sorts them:
the share q of each band that really uses the road is measured on the trips outside the run. If the
road is used less at the same times on other days, q is lowered to match. So neither a quiet hour,
nor a change in where people go, nor a daily pattern looks like a closure.

On an open road, a band's count of users is beta-binomial, which allows for the error in q. On a
closed road it is binomial with the share θ·q, since some GPS is matched to the road all the same.
The **evidence** is the log-likelihood ratio of closed to open.

On an open road, a likelihood ratio passes x with a probability of at most 1 / x. As in Page's
CUSUM, one allowance for each start covers every length of run, and a run starts after a trip on
the road. So the k-th closure needs the evidence ln(passes / (k · `FALSE_SHARE`)), where `passes`
counts every trip on every road. That is the Benjamini–Hochberg procedure for e-values.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from ...core.arrays import Bools, Floats, Ints
from ...core.clock import PERIODS
from .timeline import Timeline

_KEPT_SHARE = 0.1  #: θ.
GAIN_IF_USED = float(np.log(_KEPT_SHARE))  #: The evidence from one trip that uses the road.
#: The share of the closures found that may be chance. In a study with no closure, it is the
#: probability of finding any.
FALSE_SHARE = 0.05
#: The least chance in each band. They are about evenly spaced in log-odds.
BAND_FLOORS = np.array([0.01, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9])
#: A time of day is taken to be like any other, and that weighs as much as this many users.
_PRIOR_USERS = 2.0
_EVEN_ODDS = np.log(2)  #: The evidence that halves a probability.


class Prospects(NamedTuple):
    """The trips that might drive through one road, in order of time."""

    trips: Ints  #: Their numbers in the `Timeline`.
    band: Ints
    period: Ints
    is_user: Bools

    def take(self, rows: slice | Bools) -> "Prospects":
        return Prospects(self.trips[rows], self.band[rows], self.period[rows], self.is_user[rows])

    def rows_during(self, run: range) -> slice:
        return slice(*np.searchsorted(self.trips, [run.start, run.stop]))

    def during(self, run: range) -> "Prospects":
        return self.take(self.rows_during(run))

    def counts(self) -> tuple[Ints, Ints]:
        """The trips, and the users among them, as periods × bands."""
        shape = PERIODS, len(BAND_FLOORS), 2
        cell = (self.period.astype(np.intp) * len(BAND_FLOORS) + self.band) * 2 + self.is_user
        counts = np.bincount(cell, minlength=PERIODS * len(BAND_FLOORS) * 2).reshape(shape)
        return counts.sum(axis=-1), counts[..., 1]


class Shortfall(NamedTuple):
    """One road's use by a run of the timeline's trips."""

    run: range
    expected: float
    evidence: float
    #: The evidence to first order, with no more expected than the model gives. A closed road has
    #: more of it than the roads of its diversion, which the model expects few trips to use.
    priority: float


def threshold(timeline: Timeline, closures: int = 1) -> float:
    """The evidence that each of this many closures needs."""
    passes = max(len(timeline.through_roads.values), 1)
    return float(np.log(passes / (closures * FALSE_SHARE)))


def gain_if_avoided(share: Floats) -> Floats:
    """The evidence from one trip that avoids a road, which this share of such trips use."""
    return np.log((1 - _KEPT_SHARE * share) / (1 - share))


def shortfall(prospects: Prospects, run: range) -> Shortfall:
    trips, users = prospects.during(run).counts()
    all_trips, all_users = prospects.counts()
    other_trips, other_users = all_trips - trips, all_users - users
    share, weight = _usual_shares(other_trips, other_users)

    # The Mantel–Haenszel ratio: each period of the other days counts by the run's part in it.
    part = trips @ share / np.maximum(all_trips @ share, 1e-9)
    part /= max(part.max(), 1e-9)
    share *= _daily_factor(part @ other_users.sum(axis=1), part @ other_trips @ share)

    seen, avoided = users.sum(axis=0), (trips - users).sum(axis=0)
    alpha, beta = weight * share, weight * (1 - share)
    if_open = (betaln(alpha + seen, beta + avoided) - betaln(alpha, beta)).sum()
    if_closed = seen @ np.log(_KEPT_SHARE * share) + avoided @ np.log1p(-_KEPT_SHARE * share)
    expected, modelled = trips.sum(axis=0) @ share, trips.sum(axis=0) @ BAND_FLOORS
    priority = (1 - _KEPT_SHARE) * min(expected, modelled) + GAIN_IF_USED * seen.sum()
    return Shortfall(run, float(expected), float(if_closed - if_open), float(priority))


def worst_shortfall(prospects: Prospects) -> Shortfall:
    """The run that looks most like a closure.

    With the shares taken as known, the evidence is a sum over the trips: a maximum subarray.
    """
    trips, users = prospects.counts()
    share, _ = _usual_shares(trips, users)
    gains = gain_if_avoided(_daily_factor(users.sum(axis=1), trips @ share)[:, None] * share)
    gain = np.where(prospects.is_user, GAIN_IF_USED, gains[prospects.period, prospects.band])
    total = np.concatenate([[0], np.cumsum(gain)])
    stop = int(np.argmax(total - np.minimum.accumulate(total)))
    start = int(np.argmin(total[: stop + 1]))
    if total[stop] - total[start] <= 2 * _EVEN_ODDS:
        return Shortfall(range(0), 0.0, 0.0, 0.0)
    # Unlikely users say little of when it began and ended. Take the median of each posterior.
    within, numbers = total[start : stop + 1], prospects.trips[start:stop]
    first = np.flatnonzero(within[1:] > within[0] + _EVEN_ODDS)[0]
    last = np.flatnonzero(within[:-1] < within[-1] - _EVEN_ODDS)[-1]
    found = shortfall(prospects, range(numbers[0], numbers[-1] + 1))
    return found._replace(run=range(numbers[first], numbers[last] + 1))


def _usual_shares(trips: Ints, users: Ints) -> tuple[Floats, Floats]:
    """The mean of each band's beta posterior, and its weight in trips. The prior is cautious: its
    mean is below the band."""
    weight = trips.sum(axis=0) + BAND_FLOORS + 1
    return (users.sum(axis=0) + BAND_FLOORS) / weight, weight


def _daily_factor(seen: Ints | Floats, usual: Floats) -> Floats:
    """How much less a road is used at some times of day than at others; at most 1."""
    return np.minimum((seen + _PRIOR_USERS) / (usual + _PRIOR_USERS), 1)
