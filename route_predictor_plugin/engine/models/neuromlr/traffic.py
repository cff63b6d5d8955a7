"""Each hour's traffic as a short vector, from the speeds of the training trips."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...core.arrays import Floats, Ints
from ...core.clock import PERIODS, UNKNOWN_HOUR, hour_stamp, period_of_stamp
from ...roads.network import Network
from ...routes.observed import Observed, passages
from ...routes.routes import Routes

COMPONENTS = 10
_MIN_HOURS = 24
_MIN_PASSAGES = 50  #: An hour counts as observed if roads were driven this many times in it.
_MIN_HOUR_SHARE = 0.2  #: A road is used only if it was driven in this share of observed hours.
_MAX_ROADS = 1000


class Traffic(NamedTuple):
    stamps: Ints  #: The observed hours, in order.
    #: A row for each observed hour; then the mean for each of `clock.PERIODS`; then zeros, for an
    #: unknown time.
    vectors: Floats

    @classmethod
    def none(cls) -> "Traffic":
        return cls(np.empty(0, np.int64), np.zeros((PERIODS + 1, COMPONENTS), np.float32))

    def rows(self, departure: Ints) -> Ints:
        """Each departure's row of `vectors`: that of the hour before it, or if that hour was not
        observed, the mean for its period."""
        before = np.where(departure == UNKNOWN_HOUR, UNKNOWN_HOUR, departure - 1)
        typical = len(self.stamps) + period_of_stamp(before)
        return np.where(np.isin(before, self.stamps), np.searchsorted(self.stamps, before), typical)


def estimate_traffic(network: Network, observed: Observed, train: Routes) -> Traffic:
    """The principal components of hourly mean speeds; `Traffic.none()` with too little data."""
    route, road, entered_s, took_s = passages(network, train)
    stamp = hour_stamp(train.table["departure"].to_numpy()[route] + entered_s.astype("m8[s]"))
    stamps, hour, counts = np.unique(stamp, return_inverse=True, return_counts=True)
    hours = np.flatnonzero((counts >= _MIN_PASSAGES) & (stamps != UNKNOWN_HOUR))
    if len(hours) < _MIN_HOURS:
        return Traffic.none()
    count, total_s = (
        sparse.csr_array((amount, (hour, road)), (len(stamps), network.roads))[hours]
        for amount in (np.ones(len(road)), took_s.astype(float))
    )
    share = (count > 0).mean(0)
    roads = np.argsort(-share, kind="stable")[:_MAX_ROADS]
    roads = roads[share[roads] >= _MIN_HOUR_SHARE]
    if len(roads) < COMPONENTS:
        return Traffic.none()
    # Adding one passage at the usual speed gives a mean for the hours with no passage too.
    usual_s = observed.time_s[roads]
    mean_s = (total_s[:, roads].toarray() + usual_s) / (count[:, roads].toarray() + 1)
    speeds = network.length_m[roads] / mean_s
    speeds -= speeds.mean(0)
    vectors = speeds @ np.linalg.eigh(speeds.T @ speeds).eigenvectors[:, -COMPONENTS:]
    vectors /= vectors.std() + 1e-9
    period = period_of_stamp(stamps[hours])
    typical = np.zeros((PERIODS + 1, COMPONENTS))
    np.add.at(typical, period, vectors / np.bincount(period)[period, None])
    return Traffic(stamps[hours], np.vstack([vectors, typical]).astype(np.float32))
