"""Layers by which to inspect a study's matching."""

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy  # Each of its parts loads when it is first used.

from ..analysis.periods import Period, routes_in
from ..analysis.traffic.counts import road_counts
from ..core.arrays import Array, Floats, Ints, Ragged
from ..gps.trips import Fate
from ..matching.fixes import NOT_STORED, fixes_parts, load_fixes
from ..roads.drawing import most_vertices, road_lines, route_lines
from ..roads.network import Network
from ..roads.projection import to_degrees
from ..routes.observed import observe
from ..routes.routes import TRAIN, Routes
from ..storage.contents import Contents
from ..writing.encoding import by_row
from ..writing.streams import Batch, Layer, layer_of_lines, line_layer, points

_BATCH_FIXES = 125_000
_BREAK_CELL_M = 200.0  #: Breaks in one square of this size count as one place.
_WIDEST_BREAK_M = 1500.0  #: A trip that comes back farther on has simply left the map.
_MANY_BREAKS = 3  #: A place with fewer is not shown.
_YEAR_S = 365 * 86_400  #: Smaller times count from the start of a trip, not from 1970.


def matched_layer(contents: Contents, period: Period) -> Layer:
    """One line for each route that departs in the period."""
    network, matched = contents.network, contents.matched
    chosen = np.flatnonzero(routes_in(contents, period))
    codes, ids = pd.factorize(network.table["id"])
    id_text = pa.array(np.asarray(ids, object), pa.string())

    def batch(rows: Ints) -> Batch:
        routes = matched.take(chosen[rows])
        table, departure = routes.table, routes.table["departure"].dt.as_unit("s")
        columns = table[["trip", "part", "driver", "split"]].assign(
            departure=departure,
            arrival=departure + table["duration_s"].round().to_numpy().astype("timedelta64[s]"),
            duration_s=table["duration_s"],
            length_m=routes.length_m(network).round(1),
            fit_m=table["fit_m"].round(1) if "fit_m" in table else np.nan,
            **table[["poor", "cut_start", "cut_end"]],
            roads=_road_ids(network, routes.roads, codes, id_text),
        )
        return Batch(columns, route_lines(network, routes.roads, *routes.ends_m))

    return line_layer(most_vertices(network, matched.roads)[chosen], batch)


def _road_ids(network: Network, routes: Ragged, codes: Ints, ids: pa.Array) -> pd.Series:
    """Each route as the user's road ids, joined by commas.

    Consecutive pieces of one feature count once, unless the route turns back on it.
    """
    features = codes[routes.values]
    is_next = np.diff(features, prepend=-1) != 0
    is_next[1:] |= network.opposite[routes.values[:-1]] == routes.values[1:]
    is_next[routes.offsets[:-1]] = True
    listed = Ragged(features, routes.offsets).keep(is_next)
    return by_row(ids.take(listed.values), listed, ",").to_pandas()


def fixes_layer(contents: Contents) -> Layer:
    """One point for each fix, where it was recorded: with its place on the road, or its reason."""
    parts, network = fixes_parts(contents.parts), contents.network
    counts = contents.facts["counts"]["fixes"]
    rows = counts["read"] - sum(counts["dropped"].get(fate.reason, 0) for fate in NOT_STORED)
    stored = (batch for part in parts for batch in load_fixes(part, _BATCH_FIXES))
    return Layer("Point", rows, rows, (_fixes_batch(network, *batch) for batch in stored))


def _fixes_batch(network: Network, table: pd.DataFrame, lonlat: Floats) -> Batch:
    used = (table["fate"] == Fate.USED).to_numpy()
    snapped = np.full_like(lonlat, np.nan)
    road, along_m = table["road"].to_numpy(), table["along_m"].to_numpy()
    snapped[used] = to_degrees(network.centre, network.point_at(road[used], along_m[used]))
    reasons = pd.Series(["" if fate == Fate.USED else fate.reason for fate in Fate])
    dated_s = table["time_s"].where(table["time_s"].between(_YEAR_S, 250 * _YEAR_S))
    columns = table[["trip", "driver", "time_s"]].assign(
        time_utc=(1000 * dated_s).round().to_numpy().astype("datetime64[ms]"),
        reason=reasons.array.take(table["fate"].to_numpy()),
        road=network.table["id"].array.take(road, allow_fill=True, fill_value=""),
        snap_lon=snapped[:, 0].round(7),
        snap_lat=snapped[:, 1].round(7),
    )
    return Batch(columns, points(lonlat))


def roads_layer(contents: Contents, period: Period) -> Layer:
    """One line for each road, with the period's trips on it, and its speed on training trips."""
    network, observed = contents.network, contents.observed
    if not period.is_all:
        train, journeys = contents.side("train"), contents.journeys
        is_inside = routes_in(contents, period)[journeys.route[journeys.side == TRAIN]]
        observed = observe(
            network, train.take(np.flatnonzero(is_inside)), contents.side("validation")
        )
    speed_kmh = 3.6 * network.length_m / observed.time_s
    columns = network.table[["id", "class"]].assign(
        length_m=network.length_m.round(1),
        trips=road_counts(contents, period),
        train_trips=observed.trips,
        speed_kmh=np.where(observed.trips > 0, speed_kmh, np.nan).round(1),
        **network.labels,
    )
    return layer_of_lines(road_lines(network, np.arange(network.roads)), columns)


def problems_layer(contents: Contents) -> Layer:
    """Roads cut off from the rest, and a line across each place where many trips break."""
    network = contents.network
    problem = _connection_problems(network)
    roads = np.flatnonzero(problem != "")
    passes = np.bincount(contents.matched.roads.values, minlength=network.roads)
    ids = network.table["id"].to_numpy(object)
    cut_off = pd.DataFrame({"kind": problem[roads], "road": ids[roads], "trips": passes[roads]})
    gaps, breaks = _breaks(network, contents.matched)
    lines = Ragged.concatenate([gaps, road_lines(network, roads)])
    return layer_of_lines(lines, pd.concat([breaks, cut_off]).astype({"kind": str, "road": str}))


def _connection_problems(network: Network) -> Array:
    """Each road's problem, or "" if it has none.

    An island has no link with the main network. A trap can only be entered, or only left.
    """
    links = np.ones(network.roads), (network.tail, network.head)
    graph = scipy.sparse.coo_array(links, (network.junctions,) * 2).tocsr()
    problem = np.full(network.roads, "", object)
    for name, connection in (("one-way trap", "strong"), ("island", "weak")):
        part = scipy.sparse.csgraph.connected_components(graph, connection=connection)[1]
        main = np.bincount(part[network.tail], network.length_m).argmax()
        problem[(part[network.tail] != main) | (part[network.head] != main)] = name
    return problem


def _breaks(network: Network, routes: Routes) -> tuple[Ragged, pd.DataFrame]:
    """A line for each place where many trips break: the shortest gap, which locates it best."""
    table = routes.table
    after = np.flatnonzero(table["part"] > 0)
    last_road = routes.roads.lasts[after - 1]
    left = network.point_at(last_road, table["end_m"].to_numpy()[after - 1])
    back = network.point_at(routes.roads.firsts[after], table["start_m"].to_numpy()[after])
    column, row = ((left + back) / 2 // _BREAK_CELL_M).T
    gaps = pd.DataFrame({"column": column, "row": row, "gap_m": np.hypot(*(back - left).T)})
    near = gaps[gaps["gap_m"] <= _WIDEST_BREAK_M].groupby(["column", "row"])["gap_m"]
    places = near.agg(["idxmin", "size"]).sort_values("size", ascending=False, kind="stable")
    places = places[places["size"] >= _MANY_BREAKS]
    shown = places["idxmin"].to_numpy(int)
    ends = to_degrees(network.centre, np.hstack([left[shown], back[shown]]).reshape(-1, 2))
    ids = network.table["id"].to_numpy(object)[last_road[shown]]
    columns = pd.DataFrame({"kind": "break", "road": ids, "trips": places["size"].to_numpy()})
    return Ragged(ends, 2 * np.arange(len(shown) + 1)), columns
