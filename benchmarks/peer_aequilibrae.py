"""AequilibraE's side of `planning_peers`, as a script, so that it can have a Python of its own.

    python peer_aequilibrae.py skims|routes FOLDER

It reads `given.npz` in the folder, and writes `answer.npz`. Only AequilibraE's `execute` is timed,
and not the preparation of its graph or the reading of its results.
"""

import os
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

_ROUTES_PER_PAIR = 5


def timed(work: Callable[[], object], repeats: int) -> dict[str, float]:
    """The least of each clock over some runs."""
    runs = []
    for _ in range(repeats):
        wall_s, cpu_s = time.perf_counter(), time.process_time()
        work()
        runs.append((time.perf_counter() - wall_s, time.process_time() - cpu_s))
    return dict(zip(("wall_s", "cpu_s"), np.min(runs, axis=0).tolist(), strict=True))


def _graph(given: Mapping[str, Any], centroids: Any) -> Any:
    """Link i + 1 is road i, and node i + 1 is junction i. Routes may pass through centroids."""
    from aequilibrae.paths import Graph

    graph = Graph()
    graph.network = pd.DataFrame(
        {
            "link_id": np.arange(len(given["tail"])) + 1,
            "a_node": given["tail"].astype(np.int64) + 1,
            "b_node": given["head"].astype(np.int64) + 1,
            "direction": np.int8(1),
            "cost": given["cost"],
            "length_m": given["length_m"],
        }
    )
    graph.prepare_graph(centroids.astype(np.int64) + 1)
    graph.set_graph("cost")
    graph.set_blocked_centroid_flows(False)
    return graph


def _skims(given: Mapping[str, Any]) -> dict[str, Any]:
    """The cost and the length of the cheapest path between each pair of junctions."""
    from aequilibrae.paths import NetworkSkimming

    graph = _graph(given, given["junctions"])
    graph.set_skimming(["cost", "length_m"])
    skimming = NetworkSkimming(graph)
    skimming.set_cores(int(given["cores"]))
    clocks = timed(skimming.execute, int(given["repeats"]))
    return {**clocks, "cost": np.array(skimming.results.skims.matrix["cost"])}


def _routes(given: Mapping[str, Any]) -> dict[str, Any]:
    """Route sets by link penalisation, loaded by path-size logit. Each row is one trip."""
    from aequilibrae.paths import RouteChoice

    ends = given["ends"].astype(np.int64)
    choice = RouteChoice(_graph(given, np.unique(ends)))
    choice.set_cores(int(given["cores"]))
    choice.set_choice_set_generation(
        "link-penalisation", max_routes=_ROUTES_PER_PAIR, penalty=float(given["penalty"])
    )
    trips = pd.DataFrame(ends + 1, columns=choice.demand_index_names)
    choice.add_demand(trips.value_counts().astype(float).to_frame("trips"))
    clocks = timed(lambda: choice.execute(perform_assignment=True), int(given["repeats"]))
    loads = choice.get_load_results()["trips_tot"]
    likeliest = choice.get_results().sort_values("probability", ascending=False, kind="stable")
    likeliest = likeliest.drop_duplicates(choice.demand_index_names)
    routes = trips.merge(likeliest.astype(dict.fromkeys(trips.columns, int)), how="left")
    links = [each if np.ndim(each) else [] for each in routes["route set"]]
    return {
        **clocks,
        "flow": np.bincount(loads.index - 1, loads.fillna(0), len(given["tail"])),
        "roads": np.concatenate(links).astype(int) - 1,
        "lengths": np.array([len(each) for each in links]),
    }


if __name__ == "__main__":
    os.environ["AEQ_SHOW_PROGRESS"] = "FALSE"  # Its progress bars would slow it down.
    job, folder = {"skims": _skims, "routes": _routes}[sys.argv[1]], Path(sys.argv[2])
    np.savez(folder / "answer.npz", **job(dict(np.load(folder / "given.npz"))))
