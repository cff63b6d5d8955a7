"""Our matcher beside fastmm and Valhalla, which come with the `benchmarks` extra."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numba
import numpy as np
import pandas as pd

from route_predictor_plugin.engine.core.arrays import Floats, Ints, Ragged, spans
from route_predictor_plugin.engine.core.modes import MODES
from route_predictor_plugin.engine.matching.assembly import Matches
from route_predictor_plugin.engine.matching.estimates import estimate
from route_predictor_plugin.engine.matching.matcher import Matcher
from route_predictor_plugin.engine.roads.network import U_TURN, Network
from route_predictor_plugin.engine.roads.projection import to_degrees
from route_predictor_plugin.engine.roads.reading import read_road_layer
from route_predictor_plugin.engine.roads.snapping import RoadIndex
from route_predictor_plugin.settings import RoadSettings

from .matching_peers import PEERS

_CAR = MODES["car"]
_PORTO_STEP_S, _TIMED_TRIPS = 15, 2000


def speed(data: Path, peers: Sequence[str] = tuple(PEERS)) -> dict[str, Any]:
    """Fixes a second on one core, and seconds of preparation, for 2,000 trips inside Porto.

    Ours includes projecting the fixes, and its preparation includes estimating the noise.
    """
    network, every = _porto(data)
    lonlat = every.take(np.arange(_TIMED_TRIPS))
    time_s, fixes = _times(lonlat), len(lonlat.values)
    _prepared(replace(network), lonlat)  # Compiles the kernels, or loads them.
    with patch.object(numba.config, "NUMBA_NUM_THREADS", 1):
        matcher, preparing_s = _timed(partial(_prepared, network, lonlat))
        matching_s = _least_s(partial(matcher.match, lonlat, time_s))
    figures = {"ours": {"fixes_per_s": fixes / matching_s, "preparation_s": preparing_s}}
    for name in peers:
        with TemporaryDirectory() as folder:
            peer, preparing_s = _timed(partial(PEERS[name], network, Path(folder)))
            peer.tune(_PORTO_STEP_S)
            times = Ragged(time_s, lonlat.offsets)
            trips = [peer.prepare(lonlat.row(n), times.row(n)) for n in range(lonlat.rows)]
            theirs_s = _least_s(lambda peer=peer, trips=trips: list(map(peer.match, trips)))
        figures[name] = {
            "fixes_per_s": fixes / theirs_s,
            "preparation_s": preparing_s,
            "ours_is_faster_by": theirs_s / matching_s,
        }
    by_cores = []
    for cores in (1, 2):
        with patch.object(numba.config, "NUMBA_NUM_THREADS", cores):
            by_cores.append(_least_s(partial(matcher.match, every, _times(every))))
    figures["ours"]["gain_on_two_cores"] = by_cores[0] / by_cores[1]
    return figures


def thinned_porto(data: Path) -> dict[str, float]:
    """Mismatch of Porto at 60 s against its own 15 s match, by what the transition counts.

    Costs are learned from half of the trips, and scored on those of the other half that match
    whole. The 15 s match has no class costs, so that it does not favour them.
    """
    network, every = _porto(data)
    grid, learning = RoadIndex(network).grid, every.take(np.arange(0, every.rows, 2))
    scored = every.take(np.arange(1, every.rows, 2))
    dense = estimate(network, grid, _CAR, learning, _times(learning))
    dense = replace(dense, class_cost_per_m={})
    reference = dense.matcher(network, grid, _CAR).match(scored, _times(scored))
    routes = reference.routes
    is_whole = ~(routes["cut_start"] | routes["cut_end"]) & (routes["length_m"] > 1000)
    trips = routes["trip"][is_whole & (np.bincount(routes["trip"])[routes["trip"]] == 1)]

    matcher = estimate(network, grid, _CAR, *_thinned(learning)).matcher(network, grid, _CAR)
    roads, turns, _ = matcher.graph
    by_class, by_turn = roads["cost_per_m"].copy(), turns["cost"].copy()
    by_speed = _cost_by_speed(network, matcher.match(*_thinned(learning)))
    variants = {
        "distance": (0, np.where(network.turn_kind == U_TURN, by_turn, 0)),
        "turns": (0, by_turn),
        "turns and speeds": (by_speed, by_turn),
        "turns and classes (the default)": (by_class, by_turn),
        "turns, classes and speeds": (by_class + by_speed, by_turn),
    }
    figures = {}
    for name, (roads["cost_per_m"], turns["cost"]) in variants.items():
        matches = matcher.match(*_thinned(scored))
        figures[name] = _mismatch(network, matches, reference, trips)
    return figures


def _porto(data: Path) -> tuple[Network, Ragged]:
    """The trips that stay inside the network's bounds."""
    network = read_road_layer(data / "porto" / "roads.gpkg", RoadSettings()).network
    corners = to_degrees(network.centre, network.junction_xy)
    lines = map(json.loads, pd.read_csv(data / "porto" / "trips.csv.gz")["POLYLINE"])
    trips = Ragged.from_rows([line for line in lines if len(line) > 1], float)
    outside = ((trips.values < corners.min(0)) | (trips.values > corners.max(0))).any(1)
    return network, trips.take(np.flatnonzero(trips.sums(outside) == 0))


def _times(trips: Ragged) -> Floats:
    return float(_PORTO_STEP_S) * spans(0 * trips.lengths, trips.lengths)


def _thinned(trips: Ragged) -> tuple[Ragged, Floats]:
    kept = _times(trips) % 60 == 0
    kept[trips.offsets[1:] - 1] = True
    return trips.keep(kept), _times(trips)[kept]


def _prepared(network: Network, trips: Ragged) -> Matcher:
    grid = RoadIndex(network).grid
    return estimate(network, grid, _CAR, trips, _times(trips)).matcher(network, grid, _CAR)


def _cost_by_speed(network: Network, matches: Matches) -> Floats:
    """Roads that were driven slower than the mean cost more."""
    took_s = np.diff(matches.entered_s)
    timed = np.flatnonzero((np.diff(matches.roads.owners) == 0) & np.isfinite(took_s))
    road, took_s = matches.roads.values[timed], took_s[timed]
    pace = took_s.sum() / network.length_m[road].sum()
    usual_s = pace * network.length_m
    passes, total_s = (np.bincount(road, each, network.roads) for each in (None, took_s))
    return 0.004 * np.clip((total_s + 3 * usual_s) / (passes + 3) / usual_s - 1, 0, 2)


def _mismatch(network: Network, found: Matches, true: Matches, trips: Ints) -> float:
    ours, theirs = (
        np.unique(each.routes["trip"][each.roads.owners] * network.roads + each.roads.values)
        for each in (found, true)
    )
    wrong_m, true_m = (
        np.bincount(pairs // network.roads, network.length_m[pairs % network.roads], trips[-1] + 1)
        for pairs in (np.setxor1d(ours, theirs), theirs)
    )
    return float(np.mean(wrong_m[trips] / true_m[trips]))


def _timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start_s = time.perf_counter()
    return work(), time.perf_counter() - start_s


def _least_s(work: Callable[[], Any]) -> float:
    return min(_timed(work)[1] for _ in range(3))
