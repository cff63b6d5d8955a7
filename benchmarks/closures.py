"""Whether closures are found in the GPS, and how well their diversions are predicted."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from route_predictor_plugin.engine import Study
from route_predictor_plugin.engine.analysis.gps_closures.answers import FoundClosure
from route_predictor_plugin.engine.analysis.gps_closures.diversion import (
    correlation,
    count_trips,
    roads_near,
)
from route_predictor_plugin.engine.analysis.gps_closures.search import search
from route_predictor_plugin.engine.analysis.gps_closures.timeline import Timeline
from route_predictor_plugin.engine.analysis.routing import choice_model
from route_predictor_plugin.engine.core.arrays import Array, Bools, Ints, Ragged
from route_predictor_plugin.engine.models import registry
from route_predictor_plugin.engine.models.base import Queries
from route_predictor_plugin.engine.models.choice.model import Choice
from route_predictor_plugin.engine.roads.network import Network
from route_predictor_plugin.engine.roads.projection import to_metres
from route_predictor_plugin.engine.routes.observed import observe
from route_predictor_plugin.engine.routes.routes import Routes
from route_predictor_plugin.engine.sample.city import CLOSURE_START, City
from route_predictor_plugin.engine.storage.contents import Contents
from route_predictor_plugin.settings import TrainSettings

from .cities import Cities, with_models

_SHUFFLES, _SEEDS = 10, 10
_PLANTED_HOURS = (0, 24, 48, 120)
_WEEK = np.timedelta64(7, "D")


class _Known(NamedTuple):
    roads: Ints
    start: np.datetime64
    end: np.datetime64

    def contains(self, times: Array) -> Bools:
        return (times >= self.start) & (times < self.end)

    def is_met_by(self, found: FoundClosure) -> bool:
        """Whether the two share a road, and some of their time."""
        overlaps = np.datetime64(found.start) < self.end and np.datetime64(found.end) > self.start
        return bool(overlaps and np.isin([each.road for each in found.roads], self.roads).any())


def closures(cities: Cities, city: str) -> dict[str, Any]:
    if city == "sample":
        return {f"closed for {hours} hours": _planted(hours) for hours in _PLANTED_HOURS}
    fewer = with_models(cities.matched(city), ["choice"])
    study = _with_closure_hours(cities, fewer)
    known = _read_known(cities.data / city / "closures.geojson", study.contents.network)
    return {
        "134 cabs": _finding(fewer, known),
        "with all cabs in the closures' hours": _finding(study, known),
        "false closures in a study": _shuffled(study.contents),
        "diversions, r": _diversions(study.contents, known),
    }


def _planted(hours: int) -> dict[str, float]:
    found, false, open_roads, errors_h = 0, 0, 0, []
    for seed in range(_SEEDS):
        city, end = City(seed=seed), CLOSURE_START + np.timedelta64(hours, "h")
        known = _Known(city.busiest_avenue(), CLOSURE_START, end)
        city.close(*known)
        with tempfile.TemporaryDirectory() as folder:
            study = Study.match(city.streets, city.fixes(), Path(folder, "study"))
            listed = study.train(models=["choice"]).find_closures().closures
        true = [each for each in listed if hours and known.is_met_by(each)]
        found, false = found + bool(true), false + len(listed) - len(true)
        for each in true:
            open_roads += sum(road.road not in known.roads for road in each.roads)
            errors = np.array([each.start, each.end], "datetime64[s]") - np.array(known[1:])
            errors_h += list(np.abs(errors) / np.timedelta64(1, "h"))
    return {
        "cities": _SEEDS,
        "found": found,
        "false": false,
        "open roads listed with them": open_roads,
        "median error of start and end (h)": pd.Series(errors_h, dtype=float).median(),
    }


def _with_closure_hours(cities: Cities, study: Study) -> Study:
    folder = cities.work / "san_francisco closure hours"
    if not folder.exists():
        more = cities.data / "san_francisco" / "closure_hours.csv.gz"
        Study(shutil.copytree(study.folder, folder)).add(more)
    return with_models(Study(folder), ["choice"])


def _read_known(path: Path, network: Network) -> list[_Known]:
    """Each line of the file is one direction of a road, which is known by its two ends."""
    ends = KDTree(np.hstack([network.shapes.firsts, network.shapes.lasts]))
    known = []
    for (start, end, _), rows in gpd.read_file(path).groupby(["start", "end", "closure"]):
        points = (shapely.get_point(rows.geometry.array, index) for index in (0, -1))
        xy = np.hstack([to_metres(network.centre, shapely.get_coordinates(p)) for p in points])
        known.append(_Known(ends.query(xy)[1], start.to_datetime64(), end.to_datetime64()))
    return known


def _finding(study: Study, known: list[_Known]) -> dict[str, float]:
    """For each known closure, the share of its roads that are listed in its hours."""
    listed = study.find_closures().closures
    figures: dict[str, float] = {"closures listed": len(listed)}
    for number, each in enumerate(known, 1):
        roads = [road.road for found in listed if each.is_met_by(found) for road in found.roads]
        figures[f"closure {number}, roads found (%)"] = 100 * np.isin(each.roads, roads).mean()
    return figures


def _shuffled(contents: Contents) -> dict[str, float]:
    """The mean number found where the trips' times are mixed up, so that no closure is left.

    Moving each driver's whole day keeps their habits and the daily patterns, which is harder.
    """
    model, trips = choice_model(contents), Timeline.of(contents).trips
    times = trips.table["departure"].to_numpy()
    dates = times.astype("datetime64[D]")
    shift, _ = pd.MultiIndex.from_arrays([trips.table["driver"], dates]).factorize()
    counts = []
    for seed in range(_SHUFFLES):
        rng = np.random.default_rng(seed)
        new_dates = dates.copy()
        for is_alike in (np.is_busday(dates), ~np.is_busday(dates)):
            drawn = rng.choice(np.unique(dates[is_alike]), shift.max() + 1)
            new_dates[is_alike] = drawn[shift[is_alike]]
        mixed = {
            "trips shuffled": rng.permutation(times),
            "days shuffled": times - dates + new_dates,
        }
        for name, departure in mixed.items():
            routes = replace(trips, table=trips.table.assign(departure=departure))
            counts.append({name: len(search(model, Timeline.of_routes(model.network, routes)))})
    return pd.DataFrame(counts).mean().to_dict()


def _diversions(contents: Contents, known: list[_Known]) -> dict[str, Any]:
    model, timeline = _trained_without(contents, known), Timeline.of(contents)
    shortest, figures = registry.load(contents, "shortest"), {}
    for number, each in enumerate(known, 1):
        closed = np.isin(np.arange(contents.network.roads), each.roads)
        near = roads_near(contents, closed)
        trips, later = (
            timeline.trips.take(np.flatnonzero(each.contains(times)))
            for times in (timeline.times, timeline.times - 2 * _WEEK)
        )
        counts = {
            "all trips": count_trips(model, trips, closed, least_chance=0),
            "trips that might use them": count_trips(model, trips, closed),
            "the same two weeks later": count_trips(model, later, closed),
        }
        row = {name: correlation(c.predicted[near], c.driven[near]) for name, c in counts.items()}
        every = counts["all trips"]
        after, before = (
            np.bincount(shortest.routes(Queries.of(every.trips), mask).values, None, len(closed))
            for mask in (closed, None)
        )
        row["all trips, shortest path"] = correlation((after - before)[near], every.driven[near])
        simulated = _simulated_use(model, every.trips, closed) - every.expected
        row["all trips, simulated"] = correlation(every.predicted[near], simulated[near])
        figures[f"closure {number}"] = row
    return figures | {"mean": pd.DataFrame(figures).mean(axis=1).to_dict()}


def _simulated_use(model: Choice, trips: Routes, closed: Bools) -> Ints:
    """The trips on each road if each drew its route from the model, so that only chance is left."""
    queries = Queries.of(replace(trips, table=trips.table.assign(driver="")))
    rng = np.random.default_rng(0)
    routes = [model.sample(queries.take(np.array([n])), closed, 1, rng) for n in range(len(trips))]
    return np.bincount(Ragged.concatenate(routes).values, minlength=len(closed))


def _trained_without(contents: Contents, known: list[_Known]) -> Choice:
    """Route choice, trained and tuned on no trip that was on its way in the closures' hours."""

    def outside(routes: Routes) -> Routes:
        departure = routes.table["departure"].to_numpy()
        arrival = departure + routes.table["duration_s"].to_numpy().astype("timedelta64[s]")
        is_inside = [(arrival >= each.start) & (departure < each.end) for each in known]
        return routes.take(np.flatnonzero(~np.any(is_inside, axis=0)))

    training = registry.training_of(contents, TrainSettings(), lambda *_: None)
    train, validation = outside(training.train), outside(training.validation)
    observed = observe(contents.network, train, validation)
    weights = Choice.fit(replace(training, observed=observed, train=train, validation=validation))
    return Choice(contents.network, observed, weights)
