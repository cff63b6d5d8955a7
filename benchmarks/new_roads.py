"""Takes a busy street out of the network and its trips out of training, and puts it back as a new
road. The flow that is predicted on it is compared with the held-out trips that drove it."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from route_predictor_plugin.engine import Study
from route_predictor_plugin.engine.analysis.changes.scenario import Scenario, apply_changes
from route_predictor_plugin.engine.analysis.scenario.loading import load
from route_predictor_plugin.engine.core.arrays import Floats, Ints
from route_predictor_plugin.engine.models import registry
from route_predictor_plugin.engine.models.base import Queries
from route_predictor_plugin.engine.roads.drawing import road_lines
from route_predictor_plugin.engine.roads.network import Network
from route_predictor_plugin.engine.routes.routes import Routes
from route_predictor_plugin.engine.storage.contents import Contents
from route_predictor_plugin.engine.storage.folder import writing
from route_predictor_plugin.settings import TrainSettings

from .cities import Cities, with_models

REPORTED_STREETS = 16  #: The busiest. The method is tuned on those that follow them.
_STREET_M = 300.0  #: A street is the fewest sections in a row that are this long.
_MAX_BEND_DEG = 30.0
_APART_M = 250.0  #: No street starts this near to a busier one.
_CLASSES = ("primary", "secondary", "tertiary", "residential", "unclassified")


def new_roads(cities: Cities, city: str) -> dict[str, Any]:
    whole = with_models(cities.fixed(city), ["choice"]).contents
    rows = {}
    for number, street in enumerate(islice(busy_streets(whole), REPORTED_STREETS), start=1):
        without = without_street(cities, city, street, cities.work / f"{city} without {number}")
        scenario = apply_changes(without, as_changes(whole.network, street))
        rows[f"street {number}"] = trips_on_street(whole, scenario, street, "test")
    table = pd.DataFrame(rows).T
    summary = factors_off(table).agg(["median", "max"])
    summary.loc["predicted over driven"] = table.sum() / table["driven"].sum()
    return {"trips": rows, "factor off": summary.to_dict()}


def factors_off(table: pd.DataFrame) -> pd.DataFrame:
    """Each prediction over the trips that were driven, or the inverse if that is larger."""
    ratios = table.drop(columns="driven").div(table["driven"], axis=0)
    return np.maximum(ratios, 1 / ratios)


def busy_streets(contents: Contents) -> Iterator[Ints]:
    """Runs of roads of one class, all one-way or all two-way, by their first's training trips."""
    network, trips = contents.network, contents.observed.trips
    taken = np.full((1, 2), np.inf)
    for first in np.argsort(-trips, kind="stable"):
        away_m = np.linalg.norm(taken - network.junction_xy[network.tail[first]], axis=1).min()
        if network.table["class"].iloc[first] not in _CLASSES or away_m < _APART_M:
            continue
        street = _run_from(network, first)
        # A street that most of its first road's trips leave at once is not a busy one.
        if network.length_m[street].sum() >= _STREET_M and trips[street].min() > trips[first] / 2:
            taken = np.vstack([taken, network.junction_xy[network.tail[street]]])
            yield street


def _run_from(network: Network, first: int) -> Ints:
    street, classes, is_two_way = [first], network.classes.codes, network.opposite >= 0
    while network.length_m[street].sum() < _STREET_M:
        turns = network.turns_from.row(street[-1])
        onto, bend_deg = network.turns.target[turns], np.abs(network.turn_angle_deg[turns])
        fits = (classes[onto] == classes[first]) & (is_two_way[onto] == is_two_way[first])
        fits &= bend_deg < _MAX_BEND_DEG
        if not fits.any():
            break
        street.append(onto[fits][bend_deg[fits].argmin()])
    return np.array(street)


def without_street(cities: Cities, city: str, street: Ints, folder: Path) -> Contents:
    """The city without the street, with route choice trained on the trips that never used it."""
    if not folder.exists():
        network = cities.fixed(city).contents.network
        ids = set(network.table["id"].iloc[_both_ways(network, street)].astype(int))
        files = (cities.data / city / f"benchmark_{name}.parquet" for name in ("roads", "routes"))
        roads, routes = map(pd.read_parquet, files)
        roads, routes = (
            roads[~roads["road_id"].isin(ids)],
            routes[routes["roads"].map(ids.isdisjoint)],
        )
        contents = Study.import_routes(roads, routes, folder).contents
        weights = registry.fit("choice", registry.training_of(contents, TrainSettings()))
        with writing(folder) as writer:
            writer.commit(registry.draft_weights(writer, "choice", weights))
    return Study(folder).contents


def as_changes(network: Network, street: Ints) -> dict[str, Any]:
    """A new road for each section, and a `one_way` along them if the street is one-way."""
    lines, road_class = road_lines(network, street), network.table["class"].iloc[street[0]]
    drawn = [("new_road", road_class, lines.row(row)) for row in range(lines.rows)]
    if network.opposite[street[0]] < 0:
        drawn.append(("one_way", None, lines.values))
    features = [
        {
            "properties": {"change": change, "value": value},
            "geometry": {"type": "LineString", "coordinates": line.tolist()},
        }
        for change, value, line in drawn
    ]
    return {"type": "FeatureCollection", "features": features}


def trips_on_street(
    whole: Contents, scenario: Scenario, street: Ints, side: str
) -> dict[str, float]:
    """The trips of one side on the street, in both directions, as a mean over its length. Trips
    that start or end on it are left out."""
    network, routes = whole.network, whole.side(side)
    roads = _both_ways(network, street)
    is_end = np.isin(routes.roads.firsts, roads) | np.isin(routes.roads.lasts, roads)
    routes = routes.take(np.flatnonzero(~is_end))
    street_m, queries = network.length_m[street].sum(), _asked_of(scenario, network, routes)

    def on_new_road(flow: Floats) -> float:
        return float((flow * scenario.network.length_m)[scenario.is_added].sum() / street_m)

    def on_street(flow: Floats) -> float:
        return float((flow * network.length_m)[roads].sum() / street_m)

    ones, known = np.ones(len(routes)), apply_changes(whole)
    shortest = scenario.model("shortest").routes(queries, scenario.closed)
    return {
        "driven": on_street(np.bincount(routes.roads.values, minlength=network.roads)),
        "as a new road": on_new_road(load(scenario.choice(), queries, ones, scenario.closed).flow),
        "shortest path": on_new_road(np.bincount(shortest.values, minlength=len(scenario.closed))),
        "never taken out": on_street(
            load(known.choice(), Queries.of(routes), ones, known.closed).flow
        ),
    }


def _asked_of(scenario: Scenario, network: Network, routes: Routes) -> Queries:
    """Queries for routes on the whole network, by the same end roads in the scenario."""
    number = pd.Index(scenario.contents.network.table["id"]).get_indexer(network.table["id"])
    renumbered = routes.roads._replace(values=number[routes.roads.values])
    queries = Queries.of(Routes(renumbered, routes.entered_s, routes.table))
    return Queries(scenario.move_ends(queries.ends).ends, queries.stamp, queries.driver)


def _both_ways(network: Network, street: Ints) -> Ints:
    return np.setdiff1d(np.append(street, network.opposite[street]), [-1])
