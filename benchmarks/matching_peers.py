"""fastmm and Valhalla on one of our networks, with the settings that suit each fix interval.

`prepare` turns a trip into what the peer reads, `match` is the peer's own work, and `roads` reads
its answer. Only `match` is timed.
"""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from route_predictor_plugin.engine.core.arrays import Floats
from route_predictor_plugin.engine.roads.network import Network
from route_predictor_plugin.engine.roads.projection import to_degrees, to_metres


@contextmanager
def _silenced() -> Iterator[None]:
    """fastmm logs thousands of lines from C++, and has no switch for it."""
    kept = os.dup(1)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    try:
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


class Fastmm:
    def __init__(self, network: Network, folder: Path) -> None:
        import fastmm

        self._fastmm, self._centre = fastmm, network.centre
        with _silenced():
            self._network = fastmm.Network()
        for road, (tail, head) in enumerate(zip(network.tail, network.head, strict=True)):
            shape = list(map(tuple, network.shapes.row(road).tolist()))
            self._network.add_edge(road, source=int(tail), target=int(head), geom=shape)
        with _silenced():
            self._network.finalize()
            self._matcher = fastmm.FastMapMatch(
                self._network,
                fastmm.SHORTEST,
                max_distance_between_candidates=3000,
                cache_dir=folder,
            )

    def tune(self, step_s: int) -> None:
        self._gps_error_m = {1: 200, 60: 30}.get(step_s, 60)

    def prepare(self, lonlat: Floats, time_s: Floats) -> Any:
        xy = to_metres(self._centre, lonlat)
        return self._fastmm.Trajectory.from_xy_tuples(list(map(tuple, xy.tolist())))

    def match(self, trip: Any) -> Any:
        return self._matcher.match(
            trip,
            max_candidates=8,
            candidate_search_radius=50,
            gps_error=self._gps_error_m,
            reverse_tolerance=40,
        )

    def roads(self, answer: Any) -> list[int]:
        parts = [p for p in answer.subtrajectories if p.error_code == self._fastmm.SUCCESS]
        return [edge.edge_id for part in parts for leg in part.segments for edge in leg.edges]


class Valhalla:
    def __init__(self, network: Network, folder: Path) -> None:
        import valhalla

        self._valhalla, self._opposite, self._folder = valhalla, network.opposite, folder
        (folder / "tiles").mkdir()
        _write_osm(network, folder / "roads.osm.pbf")
        program = Path(valhalla.__file__).parent / "bin" / "valhalla_build_tiles"
        command = [program, "-c", self._configure({}), "-j", "1", folder / "roads.osm.pbf"]
        subprocess.run(command, check=True, capture_output=True)

    def tune(self, step_s: int) -> None:
        sparse = {"interpolation_distance": 30, "beta": 10, "turn_penalty_factor": 500}
        tuned = {1: {"interpolation_distance": 60}, 60: sparse}.get(step_s, {})
        self._actor = self._valhalla.Actor(self._configure(tuned))

    def prepare(self, lonlat: Floats, time_s: Floats) -> str:
        fixes = zip(lonlat.tolist(), time_s.tolist(), strict=True)
        return json.dumps(
            {
                "shape": [{"lon": lon, "lat": lat, "time": time} for (lon, lat), time in fixes],
                "costing": "auto",
                "shape_match": "map_snap",
                "filters": {"attributes": ["edge.way_id", "edge.forward"], "action": "include"},
            }
        )

    def match(self, trip: str) -> str:
        try:
            return self._actor.trace_attributes(trip)
        except RuntimeError:  # How it says that nothing matched.
            return "{}"

    def roads(self, answer: str) -> list[int]:
        edges = json.loads(answer).get("edges", [])
        return [e["way_id"] - 1 if e["forward"] else self._opposite[e["way_id"] - 1] for e in edges]

    def _configure(self, tuned: dict[str, int]) -> Path:
        config = json.loads(json.dumps(self._valhalla.get_config("", self._folder / "tiles")))
        for group in ("default", "auto"):
            config["meili"][group] |= tuned | {"breakage_distance": 5000}
        config["service_limits"]["trace"] |= {"max_shape": 10**6, "max_distance": 1e7}
        path = self._folder / "valhalla.json"
        path.write_text(json.dumps(config))
        return path


def _write_osm(network: Network, path: Path) -> None:
    """Way i + 1 is road i, with its opposite if it has one."""
    import osmium

    shapes = network.shapes
    nodes = network.junctions + 1 + np.arange(len(shapes.values))
    nodes[shapes.offsets[:-1]], nodes[shapes.offsets[1:] - 1] = network.tail + 1, network.head + 1
    lonlat = to_degrees(network.centre, shapes.values)
    classes = network.table["class"].replace("", "tertiary").tolist()
    with osmium.SimpleWriter(str(path)) as writer:
        for node, vertex in zip(*np.unique(nodes, return_index=True), strict=True):
            writer.add_node(osmium.osm.mutable.Node(id=int(node), location=tuple(lonlat[vertex])))
        for road, opposite in enumerate(network.opposite):
            if not 0 <= opposite < road:
                tags = {"highway": classes[road], "oneway": "yes" if opposite < 0 else "no"}
                way = nodes[shapes.offsets[road] : shapes.offsets[road + 1]].tolist()
                writer.add_way(osmium.osm.mutable.Way(id=road + 1, nodes=way, tags=tags))


PEERS = {"fastmm": Fastmm, "valhalla": Valhalla}
