"""The jobs that are timed, as each interface asks for them, and the files that they read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from route_predictor_plugin.engine import Study
from route_predictor_plugin.engine.roads.drawing import road_lines
from route_predictor_plugin.engine.roads.projection import to_degrees
from route_predictor_plugin.engine.writing.frames import frame_of
from route_predictor_plugin.engine.writing.streams import layer_of_lines
from route_predictor_plugin.layers import STUDY_LAYERS

from .cities import Inputs
from .planning import pairs_of

EFFORT = 0.1  #: NeuroMLR's steps are the same through every interface, so a few will do.
_ROUTED_PAIRS, _RANDOM_PAIRS, _LOADED_PAIRS, _IMPORTED_ROUTES = 200, 5000, 100_000, 10_000
_CENTROIDS = 1000


@dataclass(frozen=True)
class Job:
    """Paths are relative to a folder that holds `study` and the files of `asking_jobs`."""

    python: tuple[str, dict[str, Any]]  #: A verb of `Study`, and its arguments.
    command: list[str]
    processing: tuple[str, dict[str, Any]]


def making_jobs(inputs: Inputs) -> dict[str, Job]:
    roads, gps, settings = str(inputs.roads), str(inputs.gps), inputs.settings
    parameters = {"STUDY": "study", "GPS": gps, **inputs.parameters}
    return {
        "match": Job(
            ("match", {"roads": roads, "gps": gps, "folder": "study", **settings}),
            ["match", roads, gps, "-o", "study", *inputs.flags],
            ("match", {"ROADS": roads, **parameters}),
        ),
        "add GPS that it has": Job(
            ("add", {"gps": gps}), ["add", "study", gps], ("addgps", parameters)
        ),
        f"train, at effort {EFFORT}": Job(
            ("train", {"effort": EFFORT}),
            ["train", "study", f"--effort={EFFORT}"],
            ("train", {"STUDY": "study", "EFFORT": EFFORT}),
        ),
    }


def reading_jobs(inputs: Inputs) -> dict[str, Job]:
    """Jobs that need no study."""
    roads, gps = str(inputs.roads), str(inputs.gps)
    return {
        "inspect": Job(
            ("inspect", {"roads": roads, "gps": gps, **inputs.settings}),
            ["inspect", roads, gps, *inputs.flags],
            ("inspect", {"ROADS": roads, "GPS": gps, "OUTPUT": "out.gpkg", **inputs.parameters}),
        ),
        "import roads": Job(
            ("import_roads", {"roads": roads, "folder": "out"}),
            ["import-roads", roads, "-o", "out"],
            ("importroads", {"ROADS": roads, "STUDY": "out"}),
        ),
    }


def asking_jobs(study: Study, folder: Path) -> dict[str, Job]:
    """Jobs for a trained study. Writes their inputs, made from its own trips, into the folder."""
    _write_tables(study, folder)
    trip = study.predict_trip(study.summary().test_trips[0], models=["choice"])
    route = trip.routes[0].roads
    closed = route[len(route) // 2 :][:1]
    shape = road_lines(study.contents.network, np.array(closed))
    frame_of(layer_of_lines(shape, pd.DataFrame({"road": closed}))).to_file(folder / "closed.gpkg")
    start, end = ("{},{}".format(*each) for each in (trip.origin, trip.destination))
    places = {"origin": trip.origin, "destination": trip.destination}
    predict = ["predict", "study", f"--from={start}", f"--to={end}", "-o", "out.gpkg"]
    shared = {"STUDY": "study", "OUTPUT": "out.gpkg"}
    spread = {"CLOSED": "closed.gpkg", "ROAD_USE": "out use.gpkg"}
    jobs = {
        "import routes": Job(
            ("import_routes", {"roads": "roads.gpkg", "routes": "routes.csv", "folder": "out"}),
            ["import-routes", "roads.gpkg", "routes.csv", "-o", "out"],
            ("importroutes", {"ROADS": "roads.gpkg", "ROUTES": "routes.csv", "STUDY": "out"}),
        ),
        "score report": Job(
            ("report", {"output": "out.html"}),
            ["evaluate", "study", "-o", "out.html"],
            ("score", {"STUDY": "study", "HTML": "out.html"}),
        ),
        "observed trips, two periods": Job(
            ("traffic", {"period": "7-10", "compare": "16-19", "output": "out.gpkg"}),
            ["traffic", "study", "--period=7-10", "--compare=16-19", "-o", "out.gpkg"],
            ("traffic", shared | {"PERIOD": "7-10", "COMPARE": "16-19"}),
        ),
        "a road's observed trips": Job(
            ("road_trips", {"place": trip.origin, "output": "out.gpkg"}),
            ["road-trips", "study", f"--place={start}", "-o", "out.gpkg"],
            ("roadtrips", shared | {"PLACE": start}),
        ),
        "a junction's observed turns": Job(
            ("junction_turns", {"place": trip.origin, "output": "out.gpkg"}),
            ["junction-turns", "study", f"--place={start}", "-o", "out.gpkg"],
            ("junctionturns", shared | {"PLACE": start}),
        ),
        "export GMNS": Job(
            ("export_gmns", {"output": "out.zip"}),
            ["export-gmns", "study", "-o", "out.zip"],
            ("exportgmns", {"STUDY": "study", "OUTPUT": "out.zip"}),
        ),
        "first route": Job(
            ("predict", places), predict, ("predict", shared | {"FROM": start, "TO": end})
        ),
        "closure and road use": Job(
            ("predict", places | {"closed": closed, "spread": True}),
            [*predict, "--close", "closed.gpkg", "--road-use", "out use.gpkg"],
            ("predict", shared | spread | {"FROM": start, "TO": end}),
        ),
        "diversion": Job(
            ("diversion", {"closed": closed, "period": "weekdays", "output": "out.gpkg"}),
            ["diversion", "study", "--close", "closed.gpkg", "--period=weekdays", "-o", "out.gpkg"],
            ("diversion", shared | {"CLOSED": "closed.gpkg", "PERIOD": "weekdays"}),
        ),
        f"routes of {_ROUTED_PAIRS} pairs": Job(
            ("predict_pairs", {"pairs": "few.csv", "output": "out.gpkg"}),
            ["predict-pairs", "study", "few.csv", "-o", "out.gpkg"],
            ("predictpairs", shared | {"PAIRS": "few.csv"}),
        ),
        f"route choice for {_RANDOM_PAIRS:,} random pairs": Job(
            ("predict_pairs", {"pairs": "random.csv", "models": ["choice"], "output": "out.gpkg"}),
            ["predict-pairs", "study", "random.csv", "--models", "choice", "-o", "out.gpkg"],
            ("predictpairs", shared | {"PAIRS": "random.csv", "MODELS": "choice"}),
        ),
        f"flows of {_LOADED_PAIRS:,} pairs": Job(
            ("flows", {"pairs": "many.csv", "output": "out.gpkg"}),
            ["flows", "study", "many.csv", "-o", "out.gpkg"],
            ("flows", shared | {"PAIRS": "many.csv"}),
        ),
        "scenario over all trips": Job(
            ("scenario", {"changes": "closed.gpkg", "output": "out.gpkg"}),
            ["scenario", "study", "closed.gpkg", "-o", "out.gpkg"],
            ("scenario", shared | {"CHANGES": "closed.gpkg"}),
        ),
        f"flows between {_CENTROIDS:,} zones": Job(
            ("flows", {"pairs": "demand.csv", "zones": "centroids.csv", "output": "out.gpkg"}),
            ["flows", "study", "demand.csv", "--zones", "centroids.csv", "-o", "out.gpkg"],
            ("flows", shared | {"PAIRS": "demand.csv", "ZONES": "centroids.csv"}),
        ),
        f"matrix of {_CENTROIDS:,} zones": Job(
            ("matrix", {"zones": "centroids.csv", "output": "out.csv"}),
            ["matrix", "study", "centroids.csv", "-o", "out.csv"],
            ("matrix", shared | {"ZONES": "centroids.csv", "OUTPUT": "out.csv"}),
        ),
        "catchment": Job(
            ("catchment", {"origin": trip.origin, "output": "out.gpkg", "roads": "out.gpkg"}),
            ["catchment", "study", f"--from={start}", "-o", "out.gpkg", "--roads", "out.gpkg"],
            ("catchment", shared | {"FROM": start, "ROADS": "out roads.gpkg"}),
        ),
    }
    return jobs | {
        f"export {layer}": Job(
            ("export", {"name": layer, "output": "out.gpkg"}),
            ["export", "study", layer, "-o", "out.gpkg"],
            ("export", shared | {"LAYER": layer}),
        )
        for layer in STUDY_LAYERS
    }


def _write_tables(study: Study, folder: Path) -> None:
    contents, rng = study.contents, np.random.default_rng(0)
    network, trips = contents.network, contents.side("test")
    numbers = np.arange(network.roads)
    links = pd.DataFrame({"road_id": numbers, "u": network.tail, "v": network.head})
    frame_of(layer_of_lines(road_lines(network, numbers), links)).to_file(folder / "roads.gpkg")
    routes = contents.side("train").sample(_IMPORTED_ROUTES).roads
    lists = [routes.row(row).tolist() for row in range(routes.rows)]
    pd.DataFrame({"roads": lists}).to_csv(folder / "routes.csv", index_label="trip_id")
    pairs = pairs_of(contents, trips)
    pairs.head(_ROUTED_PAIRS).to_csv(folder / "few.csv", index=False)
    # Moved by up to 300 m, so that the pairs drawn twice do not share their roads.
    many = pairs.drop(columns="departure").sample(_LOADED_PAIRS, replace=True, random_state=0)
    many += rng.uniform(-0.003, 0.003, many.shape)
    many.to_csv(folder / "many.csv", index=False)
    ends = rng.integers(network.roads, size=2 * _RANDOM_PAIRS)
    lonlat = to_degrees(network.centre, network.point_at(ends, network.length_m[ends] / 2))
    random = pd.DataFrame(lonlat.reshape(-1, 4), columns=many.columns)
    random.to_csv(folder / "random.csv", index=False)
    centroids = pd.DataFrame(lonlat[:_CENTROIDS], columns=["longitude", "latitude"])
    centroids.to_csv(folder / "centroids.csv", index_label="zone")
    demand = pd.DataFrame(rng.lognormal(size=(_CENTROIDS, _CENTROIDS)).round(2))
    demand.to_csv(folder / "demand.csv", index_label="origin")
