"""Times each Processing algorithm through qgis_process, start-up included, and prints JSON.

python scripts/run.py -- python benchmarks/processing.py ROADS GPS [--set STATUS=occupied=1]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from route_predictor_plugin.engine import Study
from route_predictor_plugin.engine.frames import line_frame
from route_predictor_plugin.engine.roads.drawing import road_lines
from route_predictor_plugin.settings import LAYERS

PAIRS = 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("roads", type=Path)
    parser.add_argument("gps", type=Path)
    parser.add_argument("--set", action="append", default=[], help="NAME=VALUE, for matching")
    parser.add_argument("--effort", type=float, default=1.0, help="for training")
    arguments = parser.parse_args()
    settings = dict(each.split("=", 1) for each in arguments.set)
    with tempfile.TemporaryDirectory() as folder:
        inputs = {"ROADS": arguments.roads.absolute(), "GPS": arguments.gps.absolute()}
        seconds = measure(Path(folder), inputs, settings, arguments.effort)
    print(json.dumps({"seconds": seconds, "pairs_at_most": PAIRS}, indent=2))


def measure(
    folder: Path, inputs: dict[str, Path], settings: dict[str, str], effort: float
) -> dict[str, float]:
    seconds: dict[str, float] = {}

    def timed(name: str, *arguments: str) -> None:
        start_s = time.perf_counter()
        command = ["qgis_process", *arguments]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{name} failed:\n{done.stdout}{done.stderr}")
        seconds[name] = round(time.perf_counter() - start_s, 2)

    def run(name: str, **parameters: object) -> None:
        given = (f"--{key}={value}" for key, value in parameters.items())
        timed(name, "run", f"routepredictor:{name.split()[0]}", *given)

    timed("qgis_process alone", "plugins")
    run("sample", ROADS="sample roads.gpkg", GPS="sample gps.gpkg")
    run("match", **inputs, **settings, STUDY="study")
    run("addgps (all known)", GPS=inputs["GPS"], **settings, STUDY="study")
    run("train", STUDY="study", EFFORT=effort)
    run("score", STUDY="study", HTML="scores.html", CSV="scores.csv")
    for layer in LAYERS:
        run(f"export {layer}", STUDY="study", LAYER=layer, OUTPUT=f"{layer}.gpkg")
    trip = write_inputs(Study(folder / "study"), folder)
    run("importroutes", ROADS="network.gpkg", ROUTES="routes.csv", STUDY="imported")
    run("predict", STUDY="study", **trip, OUTPUT="route.gpkg")
    spread = {"ROAD_USE": "use.gpkg", "ALTERNATIVES": "alternatives.gpkg", "OUTPUT": "around.gpkg"}
    run("predict (closure, road use)", STUDY="study", **trip, CLOSED="closed.gpkg", **spread)
    run("predictpairs", STUDY="study", PAIRS="pairs.gpkg", OUTPUT="paired.gpkg")
    run("flows", STUDY="study", PAIRS="pairs.gpkg", CLOSED="closed.gpkg", OUTPUT="flows.gpkg")
    return seconds


def write_inputs(study: Study, folder: Path) -> dict[str, str]:
    """Make the later algorithms' inputs from the matched routes. Returns one trip's ends."""
    network, routes = study.contents.network, study.contents.routes
    numbers = np.arange(network.roads)
    table = pd.DataFrame({"road_id": numbers, "u": network.tail, "v": network.head})
    roads = line_frame(road_lines(network, numbers), table)
    roads.to_file(folder / "network.gpkg")
    lists = [part.tolist() for part in np.split(routes.roads.values, routes.roads.offsets[1:-1])]
    pd.DataFrame({"roads": lists}).to_csv(folder / "routes.csv", index_label="trip_id")
    study.layer("matched")[["geometry"]].head(PAIRS).to_file(folder / "pairs.gpkg")
    trip = study.predict_trip(study.summary().test_trips[0], models=["shortest"])
    driven = trip.routes[0].roads
    roads.iloc[[driven[len(driven) // 2]]].to_file(folder / "closed.gpkg")
    return {"FROM": "{},{}".format(*trip.origin), "TO": "{},{}".format(*trip.destination)}


if __name__ == "__main__":
    main()
