"""Layers by which to inspect a study's matching."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..arrays import Floats, Ragged
from ..errors import InputError
from ..frames import line_frame, point_frame
from ..gps.trips import Fate
from ..roads.drawing import road_lines, route_lines
from ..roads.network import Network
from ..roads.projection import to_degrees
from ..routes import Routes
from ..storage.contents import Contents
from .fixes import fixes_parts, load_fixes

_BREAK_CELL_M = 200.0
_WIDEST_BREAK_M = 1500.0  #: A trip that comes back farther on has simply left the map.
_MANY_BREAKS = 3
_YEAR_S = 365 * 86_400  #: Smaller times count from the start of a trip, not from 1970.


def matched_layer(contents: Contents) -> pd.DataFrame:
    """One line for each route."""
    network, routes = contents.network, contents.matched
    table = routes.table
    lines = route_lines(network, routes.roads, *routes.ends_m)
    columns = table[["trip", "part", "driver", "split", "departure"]].assign(
        arrival=table["departure"]
        + table["duration_s"].round().to_numpy().astype("timedelta64[s]"),
        duration_s=table["duration_s"],
        length_m=routes.length_m(network).round(1),
        fit_m=table["fit_m"].round(1) if "fit_m" in table else np.nan,
        **table[["poor", "cut_start", "cut_end"]],
        roads=_road_ids(network, routes.roads),
    )
    return line_frame(lines, columns)


def _road_ids(network: Network, routes: Ragged) -> pd.Series:
    """The user's ids, with commas. Consecutive pieces of one feature count once."""
    codes, ids = pd.factorize(network.table["id"])
    features = codes[routes.values]
    is_next = np.diff(features, prepend=-1) != 0
    is_next[1:] |= network.opposite[routes.values[:-1]] == routes.values[1:]
    is_next[routes.offsets[:-1]] = True
    listed = Ragged(features, routes.offsets).keep(is_next)
    text = pa.array(np.asarray(ids, object), pa.large_string()).take(listed.values)
    lists = pa.LargeListArray.from_arrays(listed.offsets, text)
    return pc.binary_join(lists, pa.scalar(",", pa.large_string())).to_pandas()


def fixes_layer(contents: Contents) -> pd.DataFrame:
    """One point for each fix, where it was recorded: with its place on the road, or its reason."""
    batches = [batch for part in fixes_parts(contents.parts) for batch in load_fixes(part)]
    if not batches:
        raise InputError("The routes of this study were imported, so it has no fixes to show.")
    table = pd.concat([table for table, _ in batches], ignore_index=True)
    lonlat = np.concatenate([lonlat for _, lonlat in batches])
    network, used = contents.network, (table["fate"] == Fate.USED).to_numpy()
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
    return point_frame(lonlat, columns)


def roads_layer(contents: Contents) -> pd.DataFrame:
    """One line for each road, with its use by all the routes and its speed on training trips."""
    network, routes, observed = contents.network, contents.matched.roads, contents.observed
    trip = pd.factorize(contents.matched.table["trip"])[0]
    passes = pd.unique(trip[routes.owners].astype(np.int64) * network.roads + routes.values)
    speed_kmh = 3.6 * network.length_m / observed.time_s
    columns = network.table[["id", "class"]].assign(
        length_m=network.length_m.round(1),
        trips=np.bincount(passes % network.roads, minlength=network.roads),
        train_trips=observed.trips,
        speed_kmh=np.where(observed.trips > 0, speed_kmh, np.nan).round(1),
    )
    return line_frame(road_lines(network, np.arange(network.roads)), columns)


def problems_layer(contents: Contents) -> pd.DataFrame:
    """Roads cut off from the rest, and a line across each place where many trips break."""
    network = contents.network
    problem = _connection_problems(network)
    roads = np.flatnonzero(problem != "")
    passes = np.bincount(contents.matched.roads.values, minlength=network.roads)
    ids = network.table["id"].to_numpy(object)
    cut_off = pd.DataFrame({"kind": problem[roads], "road": ids[roads], "trips": passes[roads]})
    gaps, breaks = _breaks(network, contents.matched)
    lines = Ragged.concatenate([gaps, road_lines(network, roads)])
    return line_frame(lines, pd.concat([breaks, cut_off]).astype({"kind": str, "road": str}))


def _connection_problems(network: Network) -> Floats:
    """An island has no link with the main network. A trap can only be entered, or only left."""
    links = np.ones(network.roads), (network.tail, network.head)
    graph = coo_array(links, (network.junctions,) * 2).tocsr()
    problem = np.full(network.roads, "", object)
    for name, connection in (("one-way trap", "strong"), ("island", "weak")):
        part = connected_components(graph, connection=connection)[1]
        main = np.bincount(part[network.tail], network.length_m).argmax()
        problem[(part[network.tail] != main) | (part[network.head] != main)] = name
    return problem


def _breaks(network: Network, routes: Routes) -> tuple[Ragged, pd.DataFrame]:
    """Of the gaps around each place, the shortest, since it says best where the fault is."""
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
