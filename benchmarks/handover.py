"""Routing on the exported network in other programs, by the manual's own examples."""

import ast
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import geopandas as gpd
import networkx as nx

from route_predictor_plugin.engine import Study
from route_predictor_plugin.engine.core.arrays import Ragged
from route_predictor_plugin.engine.evaluation.scoring import scored_trips
from route_predictor_plugin.engine.routes.overlap import overlap

from .cities import Cities, with_models

_MANUAL = Path(__file__).parents[1] / "docs" / "handover.md"


def handover(cities: Cities, city: str, python: str) -> dict[str, Any]:
    """F1 on the test trips from two roads, and whether the manual's three examples agree.

    `python` is an interpreter that has AequilibraE.
    """
    study = with_models(cities.fixed(city), ["choice"])
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "city.gpkg")
        for name in ("network", "turns"):
            study.export(name, file)
        return _accuracy(study, file) | _examples(file.parent, python)


def _accuracy(study: Study, file: Path) -> dict[str, float]:
    roads, turns = (gpd.read_file(file, layer=name) for name in ("network", "turns"))
    turns["roads alone"] = turns["to_road"].map(roads.set_index("road")["cost"])
    turns["roads and turns"] = turns["roads alone"] + turns["cost"]
    weights = ["roads and turns", "roads alone"]
    graph = nx.from_pandas_edgelist(turns, "from_road", "to_road", weights, nx.DiGraph)
    driven = scored_trips(study.contents, "test").roads
    ends = list(zip(driven.firsts.tolist(), driven.lasts.tolist(), strict=True))
    figures = {"F1, the model": 100 * study.evaluate().models["choice"].f1}
    for weight in weights:
        routes = Ragged.from_rows([nx.shortest_path(graph, *pair, weight) for pair in ends])
        f1 = overlap(routes, driven, roads["length_m"].to_numpy()).f1
        figures[f"F1, networkx on {weight}"] = 100 * f1.mean()
    return figures


def _examples(folder: Path, python: str) -> dict[str, bool]:
    """PostgreSQL runs in a throwaway cluster, by Debian's pg_virtualenv."""

    def run(*command: str) -> str:
        done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True)
        return done.stdout

    def route_printed_by(interpreter: str, code: str) -> list[int]:
        return ast.literal_eval(run(interpreter, "-I", "-c", code).rpartition(" ")[0])

    in_networkx, in_aequilibrae = _blocks("python")
    [load], [query] = _blocks("shell"), _blocks("sql")
    (folder / "route.sql").write_text(query, encoding="utf-8")
    script = f"set -e; createdb city\n{load}psql -d city --csv -t -f route.sql -o route.csv"
    run("pg_virtualenv", "bash", "-c", script)
    rows = (folder / "route.csv").read_text(encoding="utf-8").splitlines()
    route = route_printed_by(sys.executable, in_networkx)
    return {
        "pgRouting gives networkx's route": [int(row.split(",")[0]) for row in rows] == route,
        "AequilibraE gives networkx's route": route_printed_by(python, in_aequilibrae) == route,
    }


def _blocks(language: str) -> list[str]:
    return re.findall(rf"```{language}\n(.*?)```", _MANUAL.read_text(encoding="utf-8"), re.DOTALL)
