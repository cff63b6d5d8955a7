"""How well the planner's answers agree with held-out trips."""

from dataclasses import replace
from functools import partial

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.stats import mannwhitneyu

from route_predictor_plugin.engine import Study
from route_predictor_plugin.engine.analysis.picking import snap_all
from route_predictor_plugin.engine.analysis.routing import choice_model
from route_predictor_plugin.engine.analysis.scenario.counts import fit_counts, read_counts
from route_predictor_plugin.engine.analysis.unusual import unusualness
from route_predictor_plugin.engine.core.arrays import Floats, Ints, Ragged
from route_predictor_plugin.engine.core.clock import period_of
from route_predictor_plugin.engine.evaluation.scoring import scored_trips
from route_predictor_plugin.engine.models import registry
from route_predictor_plugin.engine.models.base import Queries
from route_predictor_plugin.engine.roads.drawing import road_lines
from route_predictor_plugin.engine.roads.projection import to_degrees
from route_predictor_plugin.engine.roads.search import Ends
from route_predictor_plugin.engine.routes.observed import passages
from route_predictor_plugin.engine.routes.routes import Routes
from route_predictor_plugin.engine.storage.contents import Contents
from route_predictor_plugin.settings import CountSettings

from .cities import Cities, with_models

_LEAST_USE = 0.05  #: Roads with a lower probability are left out of the calibration.
_BINS = 10
_DETOUR_ADDS = (0.25, 0.75)  #: As shares of the trip's length.
_DETOUR_TRIES = 8
_ZONE_M = 1000
_COUNT_SITES, _LEAST_COUNT = 100, 50
_SIDE_STREETS = ("residential", "living_street", "unclassified", "service")


def planning(cities: Cities, city: str) -> dict[str, float]:
    study = with_models(cities.matched(city), ["choice"])
    contents = study.contents
    every, sampled = contents.side("test"), scored_trips(contents, "test")
    figures = _calibration(contents, sampled) | _flows(study, every)
    figures |= _zones(study, every) | _counts(study, every)
    return figures | _travel_times(contents, every) | _detours(contents, sampled)


def pairs_of(contents: Contents, routes: Routes) -> pd.DataFrame:
    """The routes' ends and departures, as an origin–destination table."""
    network, table = contents.network, routes.table[["departure"]].copy()
    start_m, end_m = routes.ends_m
    ends = {"from": (routes.roads.firsts, start_m), "to": (routes.roads.lasts, end_m)}
    for name, (roads, along_m) in ends.items():
        lonlat = to_degrees(network.centre, network.point_at(roads, along_m))
        table[[f"{name}_lon", f"{name}_lat"]] = lonlat
    return table


def _calibration(contents: Contents, routes: Routes) -> dict[str, float]:
    """The gap between stated and observed road use. End roads are given, so they do not count."""
    model, queries = choice_model(contents), Queries.of(routes)
    stated, used = [], []
    for row in range(len(routes)):
        driven = routes.roads.row(row)
        use = model.road_use(queries.take(np.array([row])), np.zeros(model.network.roads, bool))
        roads = np.setdiff1d(np.flatnonzero(use >= _LEAST_USE), driven[[0, -1]])
        stated.append(use[roads])
        used.append(np.isin(roads, driven))
    chance = np.concatenate(stated)
    bins = np.digitize(chance, np.linspace(0, 1, _BINS + 1)[1:-1])
    gaps = pd.Series(chance - np.concatenate(used)).groupby(bins).mean().abs()
    return {"road use, mean gap (points)": 100 * gaps.mean(), "worst bin": 100 * gaps.max()}


def _flows(study: Study, routes: Routes) -> dict[str, float]:
    """The error of each road's flow, beside that of loading every trip on its shortest path."""
    contents = study.contents
    pairs, roads = pairs_of(contents, routes), contents.network.roads
    layer = study.flows(pairs).layer
    origins, destinations = pairs[["from_lon", "from_lat"]], pairs[["to_lon", "to_lat"]]
    ends = Ends(
        *snap_all(contents, origins.to_numpy()), *snap_all(contents, destinations.to_numpy())
    )
    shortest = registry.load(contents, "shortest").routes(replace(Queries.of(routes), ends=ends))
    real = np.bincount(routes.roads.values, minlength=roads)
    ours, theirs = (
        float(np.sqrt(np.mean((flow - real) ** 2)))
        for flow in (
            np.bincount(layer["road"], layer["flow"], roads),
            np.bincount(shortest.values, minlength=roads),
        )
    )
    return {"flow RMSE": ours, "by shortest paths": theirs, "ratio": ours / theirs}


def _zones(study: Study, routes: Routes) -> dict[str, float]:
    """The error of each road's flow, when the trips are known only as a matrix of square zones."""
    network = study.contents.network
    roads = np.concatenate([routes.roads.firsts, routes.roads.lasts])
    xy = network.point_at(roads, np.concatenate(routes.ends_m))
    cells, zone = np.unique(xy // _ZONE_M, axis=0, return_inverse=True)
    squares = shapely.box(*(cells * _ZONE_M).T, *((cells + 1) * _ZONE_M).T)
    squares = shapely.transform(squares, partial(to_degrees, network.centre))
    origin, destination = zone.reshape(2, -1)
    matrix = pd.DataFrame({"origin": origin, "destination": destination}).value_counts()
    real = np.bincount(routes.roads.values, minlength=network.roads)
    is_side_street = network.table["class"].isin(_SIDE_STREETS).to_numpy()
    figures = {}
    centres = shapely.centroid(squares)
    for name, shapes, radius_m in (("zones", squares, 0), ("one point for each", centres, 1)):
        zones = gpd.GeoDataFrame({"zone": range(len(shapes))}, geometry=shapes, crs=4326)
        layer = study.flows(matrix.reset_index(), zones=zones, zone_radius_m=radius_m).layer
        error = np.bincount(layer["road"], layer["flow"], network.roads) - real
        figures[f"{name}, flow RMSE"] = float(np.sqrt(np.mean(error**2)))
        figures[f"{name}, worst excess on a side street"] = float(error[is_side_street].max())
    return figures


def _counts(study: Study, routes: Routes) -> dict[str, float]:
    """Scale validation trips up to these routes' counts on some busy roads, each left out in turn.

    The shorter half of the validation trips stands for a sample that is unlike the traffic.
    """
    contents, network = study.contents, study.contents.network
    real = np.bincount(routes.roads.values, minlength=network.roads)
    busy = np.flatnonzero(real >= _LEAST_COUNT)
    roads = np.random.default_rng(0).choice(busy, _COUNT_SITES, replace=False)
    lines = road_lines(network, roads)
    geometry = shapely.linestrings(lines.values, indices=lines.owners)
    sites = gpd.GeoDataFrame({"count": real[roads]}, geometry=geometry, crs=4326)
    counts = read_counts(contents, sites, CountSettings(count_direction="one"))
    sample = contents.side("validation")
    length_m = sample.length_m(network)
    short = sample.take(np.flatnonzero(length_m < np.median(length_m)))
    figures = {}
    for name, trips in (("counts, median miss (%)", sample), ("from short trips alone", short)):
        layer = study.flows(pairs_of(contents, trips)).layer
        fit = fit_counts(counts, np.bincount(layer["road"], layer["flow"], network.roads))
        figures[name] = 100 * (fit.median_error or 0.0)
    return figures


def _travel_times(contents: Contents, routes: Routes) -> dict[str, float]:
    """The error of the travel times, beside that of one mean speed for each road class."""
    network, observed = contents.network, contents.observed
    routes = routes.take(np.flatnonzero(routes.table["duration_s"] > 0))
    taken_s, classes = routes.table["duration_s"].to_numpy(), network.classes.codes
    _, road, _, took_s = passages(network, contents.side("train"))
    sums = pd.DataFrame({"s": took_s, "m": network.length_m[road]}).groupby(classes[road]).sum()
    pace = (sums["s"] / sums["m"]).reindex(classes).fillna(sums["s"].sum() / sums["m"].sum())
    by_class = observed._replace(
        time_s=pace.to_numpy() * network.length_m, slowdown=np.ones_like(observed.slowdown)
    )
    asked = network, routes.roads, *routes.ends_m, period_of(routes.table["departure"])
    ours_s, theirs_s = observed.travel_time_s(*asked), by_class.travel_time_s(*asked)
    low_s, high_s = observed.range_s(ours_s).T
    return {
        "travel time, mean error (s)": float(np.abs(ours_s - taken_s).mean()),
        "by class speeds (s)": float(np.abs(theirs_s - taken_s).mean()),
        "within the 80% range": 100 * float(((low_s <= taken_s) & (taken_s <= high_s)).mean()),
    }


def _detours(contents: Contents, routes: Routes) -> dict[str, float]:
    """How well the score tells trips with an added detour from the same trips as driven."""
    rows, roads = _with_detours(contents, routes)
    driven = routes.take(rows)
    injected = replace(driven, roads=roads, entered_s=np.zeros(len(roads.values)))
    plain, odd = (unusualness(contents, each)["score"] for each in (driven, injected))
    return {"detour AUC": mannwhitneyu(odd, plain).statistic / len(rows) ** 2, "detours": len(rows)}


def _with_detours(contents: Contents, routes: Routes) -> tuple[Ints, Ragged]:
    """Replace the middle half of each route by the shortest way over a random road to one side."""
    network, rng = contents.network, np.random.default_rng(0)
    roads, length_m = routes.roads, routes.length_m(network)
    leave, rejoin = roads.lengths // 4, 3 * roads.lengths // 4
    before, after = (roads.values[roads.offsets[:-1] + each] for each in (leave, rejoin))
    xy, found = network.junction_xy[network.head], {}
    for _ in range(_DETOUR_TRIES):
        aside = rng.normal(size=(len(routes), 2)) * 0.2 * length_m[:, None]
        via = np.array([_nearest(xy, each) for each in (xy[before] + xy[after]) / 2 + aside])
        out = _shortest(contents, routes, before, via)
        back = _shortest(contents, routes, via, after)
        for row in np.flatnonzero((out.lengths > 1) & (back.lengths > 1)):
            own = roads.row(row)
            parts = own[: leave[row]], out.row(row), back.row(row)[1:], own[rejoin[row] + 1 :]
            route = np.concatenate(parts)
            adds = (network.length_m[route].sum() - network.length_m[own].sum()) / length_m[row]
            if _DETOUR_ADDS[0] <= adds <= _DETOUR_ADDS[1]:
                found.setdefault(row, route)
    return np.array(list(found)), Ragged.from_rows(list(found.values()))


def _nearest(xy: Floats, point: Floats) -> int:
    return int(np.abs(xy - point).sum(1).argmin())


def _shortest(contents: Contents, routes: Routes, origins: Ints, destinations: Ints) -> Ragged:
    """The shortest path between two other roads, for each of the routes."""
    end_roads = Ragged.from_rows(np.column_stack([origins, destinations]))
    legs = replace(routes, roads=end_roads, table=routes.table.assign(start_m=0.0, end_m=0.0))
    return registry.load(contents, "shortest").routes(Queries.of(legs))
