"""How close a matrix's times and distances are to those of held-out trips."""

import numpy as np
import pandas as pd

from route_predictor_plugin.engine import Study
from route_predictor_plugin.engine.analysis.picking import snap_all
from route_predictor_plugin.engine.analysis.route_figures import RouteFigures
from route_predictor_plugin.engine.core.arrays import Floats, Ints
from route_predictor_plugin.engine.core.clock import WORKING_DAY, hour_stamp, period_of_stamp
from route_predictor_plugin.engine.models.base import Queries, additive_costs
from route_predictor_plugin.engine.roads.search import Ends, find_routes
from route_predictor_plugin.engine.storage.contents import Contents

from .cities import Cities, with_models
from .planning import pairs_of

_MOST_TRIPS, _TRIPS_PER_MATRIX = 5000, 200
_NIGHT = WORKING_DAY + np.timedelta64(4, "h")  #: Its speeds stand in for free flow.
_ROUTED_TOGETHER = 50


def matrix_times(cities: Cities, city: str) -> dict[str, dict[str, float]]:
    return errors(with_models(cities.matched(city), ["choice"]))


def errors(study: Study, side: str = "test") -> dict[str, dict[str, float]]:
    """Each method is given a trip's two places, and some its departure. None sees its route."""
    contents = study.contents
    trips = contents.side(side)
    trips = trips.take(np.flatnonzero(trips.table["duration_s"] > 0)).sample(_MOST_TRIPS)
    pairs, stamp = pairs_of(contents, trips), hour_stamp(trips.table["departure"])
    period, night = period_of_stamp(stamp), np.full_like(stamp, hour_stamp(_NIGHT))
    by_hour = [_from_matrix(study, rows, has_hour=True) for _, rows in pairs.groupby(period)]
    estimates = {
        "matrix, at the departure": pd.concat(by_hour).sort_index().to_numpy().T,
        "matrix, at any time": _from_matrix(study, pairs, has_hour=False).to_numpy().T,
        "quickest path, at the departure": _quickest(contents, pairs, stamp),
        "quickest path, at night": _quickest(contents, pairs, night),
    }
    has_route = np.isfinite([*estimates.values()]).all(axis=(0, 1))
    real = np.array([trips.table["duration_s"], trips.length_m(contents.network)])
    return {
        name: _errors(estimate[:, has_route], real[:, has_route])
        for name, estimate in estimates.items()
    }


def _from_matrix(study: Study, pairs: pd.DataFrame, *, has_hour: bool) -> pd.DataFrame:
    """Each pair's time and length, from a matrix whose zones are the pairs' ends."""
    parts, at = [], pairs["departure"].iloc[0].isoformat() if has_hour else None
    for start in range(0, len(pairs), _TRIPS_PER_MATRIX):
        rows = pairs.iloc[start : start + _TRIPS_PER_MATRIX]
        ends = rows[["from_lon", "from_lat", "to_lon", "to_lat"]].to_numpy().reshape(-1, 2)
        cells = study.matrix(pd.DataFrame(ends, columns=["longitude", "latitude"]), at=at).cells
        figures = {name: cells[name][0::2, 1::2].diagonal() for name in ("time_s", "length_m")}
        parts.append(pd.DataFrame(figures, rows.index))
    return pd.concat(parts)


def _quickest(contents: Contents, pairs: pd.DataFrame, stamp: Ints) -> Floats:
    """The time and the length of the quickest path, by the observed speeds of each pair's hour."""
    network, observed = contents.network, contents.observed
    origins, destinations = (
        snap_all(contents, pairs[[f"{end}_lon", f"{end}_lat"]].to_numpy()) for end in ("from", "to")
    )
    queries = Queries(Ends(*origins, *destinations), stamp, np.full(len(pairs), ""))
    figures, closed = np.full((2, len(pairs)), np.nan), np.zeros(network.roads, bool)
    for rows in np.array_split(np.arange(len(pairs)), len(pairs) // _ROUTED_TOGETHER + 1):
        ends = queries.take(rows).ends
        slowdown = observed.slowdown[period_of_stamp(stamp[rows])][:, network.classes.codes]
        time_s = observed.time_s * slowdown
        costs = additive_costs(network, ends, time_s[:, network.turns.target], time_s)
        routes = find_routes(network, ends, costs, closed)
        found = np.flatnonzero(routes.lengths)
        driven = RouteFigures(contents, queries.take(rows[found]), routes.take(found))
        figures[:, rows[found]] = driven.time_s, driven.length_m
    return figures


def _errors(estimate: Floats, real: Floats) -> dict[str, float]:
    """Both have a row of times and a row of lengths."""
    error_s, error_m = estimate - real
    return {
        "trips": len(error_s),
        "real time, mean (s)": float(real[0].mean()),
        "mean absolute error (s)": float(np.abs(error_s).mean()),
        "bias (s)": float(error_s.mean()),
        "median error (%)": 100 * float(np.median(np.abs(error_s) / real[0])),
        "real length, mean (m)": float(real[1].mean()),
        "mean absolute error (m)": float(np.abs(error_m).mean()),
        "bias (m)": float(error_m.mean()),
    }
