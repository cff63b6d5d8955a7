"""Matching accuracy on the tracks of Kubička and others (2015), whose true routes are known."""

import tarfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import Geod

from route_predictor_plugin.engine import Study
from route_predictor_plugin.engine.core.arrays import Floats, Ints
from route_predictor_plugin.engine.roads.network import Network
from route_predictor_plugin.engine.roads.projection import to_metres
from route_predictor_plugin.engine.roads.reading import read_road_layer
from route_predictor_plugin.settings import RoadSettings

from .matching_peers import PEERS

STEPS_S = (1, 15, 60)
_PEER_REACH_DEG = 0.012  # About a kilometre. With more, fastmm's table takes gigabytes.


@dataclass(frozen=True)
class Track:
    number: int
    fixes: Floats  #: Longitude, latitude, seconds.
    nodes: Floats
    arcs: Ints
    route: Ints

    def roads(self) -> gpd.GeoDataFrame:
        """A plain line layer: no class, no direction field and no junction ids."""
        lines = shapely.linestrings(self.nodes[self.arcs])
        return gpd.GeoDataFrame({"id": np.arange(len(lines))}, geometry=lines, crs="EPSG:4326")

    def mismatch(self, network: Network, roads: Ints) -> float:
        """Newson and Krumm's: length wrongly added plus length missed, over the true length."""
        arcs = self.arcs[network.table["id"].to_numpy()[roads].astype(int)]
        tail, head = (to_metres(network.centre, self.nodes[ends]) for ends in arcs.T)
        driven = (network.shapes.lasts - network.shapes.firsts)[roads]
        arcs = np.where((driven * (head - tail)).sum(1, keepdims=True) < 0, arcs[:, ::-1], arcs)
        found, true = (set(map(tuple, pairs.tolist())) for pairs in (arcs, self.arcs[self.route]))
        return self._length_m(found ^ true) / self._length_m(true)

    def _length_m(self, arcs: set[Any]) -> float:
        ends = self.nodes[np.array(list(arcs), int).reshape(-1, 2)].reshape(-1, 4)
        return float(Geod(ellps="WGS84").inv(*ends.T)[2].sum())


def read_tracks(data: Path) -> Iterator[Track]:
    with TemporaryDirectory() as folder, tarfile.open(data / "kubicka" / "tracks.tar.xz") as tar:
        tar.extractall(folder, filter="data")
        for path in sorted(Path(folder).glob("*/*.track")):
            fixes, nodes = (np.loadtxt(path.with_suffix(end)) for end in (".track", ".nodes"))
            arcs, route = (np.loadtxt(path.with_suffix(end), int) for end in (".arcs", ".route"))
            yield Track(int(path.stem), fixes, nodes, arcs, route)


def thinned(time_s: Floats, step_s: float) -> list[int]:
    """The first fix, each first one at least a step after the last kept, and the last."""
    kept = [0]
    for fix in range(1, len(time_s)):
        if time_s[fix] - time_s[kept[-1]] >= step_s or fix == len(time_s) - 1:
            kept.append(fix)
    return kept


def accuracy(data: Path, peers: Sequence[str] = tuple(PEERS)) -> dict[str, Any]:
    """Mean mismatch by matcher and step, on `all` tracks, the `even` ones and the `odd` ones.

    Our defaults were chosen on the even ones.
    """
    scores: dict[str, Any] = defaultdict(lambda: defaultdict(list))
    for track in read_tracks(data):
        trips = {step: track.fixes[thinned(track.fixes[:, 2], step)] for step in STEPS_S}
        for step_s, fixes in trips.items():
            scores["ours"][step_s].append(our_mismatch(track, fixes))
        for name in peers:
            for step_s, mismatch in _peer_mismatches(name, track, trips):
                scores[name][step_s].append(mismatch)
    halves = {"all": slice(None), "even": slice(0, None, 2), "odd": slice(1, None, 2)}
    return {
        f"{name}, {step_s} s": {half: float(np.mean(each[rows])) for half, rows in halves.items()}
        for name, steps in scores.items()
        for step_s, each in steps.items()
    }


def our_mismatch(track: Track, fixes: Floats) -> float:
    """With default settings, as a user would match the track."""
    gps = pd.DataFrame(fixes, columns=["longitude", "latitude", "time"]).assign(trip=track.number)
    with TemporaryDirectory() as folder:
        contents = Study.match(track.roads(), gps, folder).contents
        return track.mismatch(contents.network, contents.matched.roads.values)


def _peer_mismatches(
    name: str, track: Track, trips: dict[int, Floats]
) -> Iterator[tuple[int, float]]:
    roads, line = track.roads(), shapely.linestrings(track.fixes[:, :2]).simplify(1e-3)
    network = read_road_layer(
        roads[roads.intersects(line.buffer(_PEER_REACH_DEG))], RoadSettings()
    ).network
    with TemporaryDirectory() as folder:
        peer = PEERS[name](network, Path(folder))
        for step_s, fixes in trips.items():
            peer.tune(step_s)
            found = peer.roads(peer.match(peer.prepare(fixes[:, :2], fixes[:, 2])))
            yield step_s, track.mismatch(network, np.array(found, int))
