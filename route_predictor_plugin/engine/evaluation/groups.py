"""Kinds of test trip to score apart, and how much drivers agree among themselves."""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from ..core.arrays import Bools, Floats, Ints
from ..roads.network import Network
from ..routes.routes import Routes

NEAR_M = 100.0
_LENGTHS_KM = (1, 2, 4, 8, 16)
_LENGTH_LABELS = (
    f"under {_LENGTHS_KM[0]} km",
    *(f"{low}–{high} km" for low, high in pairwise(_LENGTHS_KM)),
    f"over {_LENGTHS_KM[-1]} km",
)


def by_length(length_m: Floats) -> pd.Categorical:
    return pd.Categorical.from_codes(np.digitize(length_m / 1000, _LENGTHS_KM), _LENGTH_LABELS)


def by_popularity(trips: Ints, train: Routes, test: Routes) -> pd.Categorical:
    """`trips` counts the training trips on each road. An end road is unpopular if its count is
    below the 25th percentile of the counts at the ends of training trips."""
    ends = np.concatenate([train.roads.firsts, train.roads.lasts])
    is_unpopular = trips < (np.quantile(trips[ends], 0.25) if len(ends) else 1)
    codes = 2 * is_unpopular[test.roads.firsts] + is_unpopular[test.roads.lasts]
    kinds = ("popular", "unpopular")
    return pd.Categorical.from_codes(codes, [f"{a} to {b}" for a in kinds for b in kinds])


def by_novelty(network: Network, train: Routes, test: Routes) -> pd.Categorical:
    is_new = ~np.isin(_pairs(network, test), _pairs(network, train))
    return pd.Categorical.from_codes(is_new.astype(int), ["pair seen in training", "new pair"])


def repeats_training(network: Network, train: Routes, test: Routes) -> Bools:
    """Whether each test trip starts and ends where a training trip does: on the same roads, or
    within `NEAR_M` in x and in y, as GPS noise puts the ends of one commute on several roads."""
    tree = KDTree(_end_points(network, train), balanced_tree=False, compact_nodes=False)
    distance_m, _ = tree.query(_end_points(network, test), p=np.inf, distance_upper_bound=NEAR_M)
    return np.isfinite(distance_m) | np.isin(_pairs(network, test), _pairs(network, train))


def count_pairs(network: Network, routes: Routes) -> int:
    """The number of different origin–destination pairs."""
    return len(np.unique(_pairs(network, routes)))


def _end_points(network: Network, routes: Routes) -> Floats:
    """One row per route: the x and y of its start, then of its end."""
    start_m, end_m = routes.ends_m
    starts = network.point_at(routes.roads.firsts, start_m)
    return np.hstack([starts, network.point_at(routes.roads.lasts, end_m)])


def majority_route(network: Network, train: Routes) -> dict[str, float]:
    """How much drivers agree. For x = 0.2, 0.4, …, 1: the share of repeated origin–destination
    pairs whose commonest route has at most a share x of the pair's trips."""
    # The sum of one random number per road serves as a hash of the route.
    road_hash = np.random.default_rng(0).random(network.roads)
    route_hash = train.roads.sums(road_hash[train.roads.values])
    trips = pd.DataFrame({"pair": _pairs(network, train), "route": route_hash})
    by_pair = trips.value_counts(sort=False).groupby("pair")
    total = by_pair.sum()
    share = (by_pair.max() / total)[total > 1]
    if share.empty:
        return {}
    return {f"{fifth / 5:.1f}": float((share <= fifth / 5).mean()) for fifth in range(1, 6)}


def _pairs(network: Network, routes: Routes) -> Ints:
    """One number for each combination of first and last road."""
    return routes.roads.firsts.astype(np.int64) * network.roads + routes.roads.lasts
