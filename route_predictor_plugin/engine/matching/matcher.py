"""Matches trips to one network, in chunks, on all cores."""

from collections.abc import Sequence
from queue import Empty, SimpleQueue

import numpy as np

from ..core.arrays import Floats, Ragged
from ..core.batching import batch_bounds
from ..core.kernels import map_chunks
from ..core.progress import Progress, silent
from ..roads.projection import to_metres
from .assembly import Matches, assemble
from .ferries import Ferries
from .graph import Graph
from .hmm import Hmm
from .viterbi import Paths, ProjectedFixes, decode
from .workspace import MOST_STATES, Search, new_history, new_search

CHUNK_FIXES = 16_000


class Matcher:
    """Matches trips. It keeps a pool of search arrays, which the threads reuse."""

    def __init__(
        self, centre: tuple[float, float], graph: Graph, hmm: Hmm, ferries: Ferries | None = None
    ) -> None:
        self.centre, self.graph, self.hmm, self.ferries = centre, graph, hmm, ferries
        self._length_m = graph.roads["length_m"].copy()
        self._ends_at_fork = graph.roads["ways_on"] > 1
        self._idle: SimpleQueue[Search] = SimpleQueue()

    def match(self, lonlat: Ragged, time_s: Floats, progress: Progress = silent) -> Matches:
        """Match trips, each a row of fixes in time order. Times may be NaN."""
        chunks = cut_into_chunks(lonlat, time_s, CHUNK_FIXES)

        def match_chunk(chunk: int, _: int) -> Matches:
            return self.match_chunk(*chunks[chunk])

        return join(map_chunks(match_chunk, len(chunks), 1, progress=progress), chunks)

    def match_chunk(self, lonlat: Ragged, time_s: Floats) -> Matches:
        # A position that cannot be projected counts as far from all roads.
        xy = np.nan_to_num(to_metres(self.centre, lonlat.values), nan=1e9, posinf=1e9, neginf=1e9)
        if self.ferries:
            self.ferries.snap(xy, lonlat.offsets)
        fixes = ProjectedFixes(
            xy, np.ascontiguousarray(time_s, float), lonlat.offsets.astype(np.int64)
        )
        try:
            search = self._idle.get_nowait()
        except Empty:
            search = new_search(self.graph)
        paths = self._decode(fixes, search)
        self._idle.put(search)
        return assemble(self._length_m, self._ends_at_fork, self.hmm, fixes, paths)

    def _decode(self, fixes: ProjectedFixes, search: Search) -> Paths:
        """Decode, and retry with larger arrays if they fill up: their size is not known ahead."""
        count, longest, room = len(fixes.xy), int(np.diff(fixes.offsets).max(initial=0)), 16
        while True:
            history = new_history(room * (longest + 100 * MOST_STATES))
            roads, is_first = np.empty(room * count, np.int32), np.empty(room * count, bool)
            places = np.empty(count, np.int64), np.zeros(count), np.empty((count, 2))
            paths = Paths(roads, is_first, *places)
            begin = decode(self.graph, self.hmm, fixes, search, history, paths)
            if begin >= 0:
                paths.position[paths.position >= 0] -= begin
                return Paths(roads[begin:], is_first[begin:], *places)
            room *= 4


def cut_into_chunks(lonlat: Ragged, time_s: Floats, fixes: int) -> list[tuple[Ragged, Floats]]:
    """Chunks of whole trips, of at most about that many fixes. No trips give one empty chunk."""
    offsets = lonlat.offsets
    chunks = []
    for first, last in batch_bounds(offsets, fixes):
        part = slice(offsets[first], offsets[last])
        trips = Ragged(lonlat.values[part], offsets[first : last + 1] - offsets[first])
        chunks.append((trips, time_s[part]))
    return chunks


def join(parts: Sequence[Matches], chunks: Sequence[tuple[Ragged, Floats]]) -> Matches:
    """Concatenate the matches of consecutive chunks, numbering the trips through."""
    roads, *arrays = zip(*parts, strict=True)
    whole = Matches(Ragged.concatenate(roads), *map(np.concatenate, arrays))
    earlier_trips = np.cumsum([0] + [trips.rows for trips, _ in chunks[:-1]])
    whole.routes["trip"] += np.repeat(earlier_trips, [len(part.routes) for part in parts])
    return whole
