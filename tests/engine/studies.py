"""Small networks and studies made by hand."""

import itertools
import shutil

import networkx as nx
import numpy as np
import pandas as pd

from route_predictor_plugin.engine import Study
from route_predictor_plugin.engine.core.arrays import Ragged
from route_predictor_plugin.engine.models.base import Training
from route_predictor_plugin.engine.roads.projection import to_degrees
from route_predictor_plugin.engine.routes.observed import observe
from route_predictor_plugin.engine.routes.routes import Routes
from route_predictor_plugin.engine.storage.contents import draft_network, draft_routes
from route_predictor_plugin.engine.storage.folder import writing
from route_predictor_plugin.settings import TrainSettings
from tests.engine.matching.towns import CENTRE, grid_streets, network_of


def random_town(seed, blocks=5):
    """A grid with some streets missing, some one-way and some bent."""
    rng = np.random.default_rng(seed)
    lines = [
        [a, tuple(np.add(a, b) / 2 + rng.uniform(-20, 20, 2)), b][:: rng.choice([1, -1])]
        for a, b in grid_streets(blocks)
    ]
    kinds = rng.choice(3, len(lines), p=[0.6, 0.3, 0.1])
    return network_of(*([x for x, k in zip(lines, kinds, strict=True) if k == n] for n in (0, 1)))


def turn_graph(network, costs):
    """Worked out from the junctions alone, but for each turn's cost."""
    graph = nx.DiGraph()
    graph.add_nodes_from(range(network.roads))
    for a in range(network.roads):
        for b in np.flatnonzero(network.tail == network.head[a]):
            graph.add_edge(a, int(b), weight=float(costs[network.turn_between(a, b)]))
    return graph


def road_from(network, tail, head):
    xy = network.junction_xy
    fits = (xy[network.tail] == tail).all(1) & (xy[network.head] == head).all(1)
    return int(np.flatnonzero(fits)[0])


def route_through(network, *points):
    return [road_from(network, a, b) for a, b in itertools.pairwise(points)]


def routes_of(network, rows, entered_s=None, **columns):
    roads = Ragged.from_rows([np.array(row) for row in rows])
    table = pd.DataFrame({"trip": np.arange(len(rows)).astype(str)}).assign(
        **{"part": 0, "driver": "", "split": "train", "departure": np.datetime64("NaT", "s")}
        | {"duration_s": np.nan, "start_m": 0.0, "end_m": network.length_m[roads.lasts]}
        | {"cut_start": False, "cut_end": False, "poor": False}
        | columns
    )
    times = np.full(len(roads.values), np.nan) if entered_s is None else np.concatenate(entered_s)
    return Routes(roads, times.astype(np.float32), table)


def training_on(network, train, validation=None, **settings):
    validation = train if validation is None else validation
    observed = observe(network, train, validation)
    return Training(
        network, observed, train, validation, TrainSettings(**settings), lambda *_: None
    )


def study_of(folder, network, routes):
    with writing(folder) as writer:
        part = draft_network(writer, network)
        facts = {"settings": {}, "report": [], "counts": {}}
        writer.commit(part, draft_routes(writer, part, network, routes, facts))
    return Study(folder)


def copy_of(study, folder):
    shutil.copytree(study.folder, folder / "copy")
    return Study(folder / "copy")


def place(x, y):
    return tuple(to_degrees(CENTRE, np.array([[x, y]], float))[0])
