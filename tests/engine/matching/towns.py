"""Small networks, drawn in metres."""

import numpy as np
import pandas as pd

from route_predictor_plugin.engine.arrays import Ragged
from route_predictor_plugin.engine.roads.network import Network

CENTRE = (9.0, 48.0)


def network_of(two_way=(), one_way=(), classes=None):
    """Lines meet where they share an end. Two-way street i is roads 2i and 2i + 1."""
    lines = [way for line in two_way for way in (line, line[::-1])] + list(one_way)
    junctions = {}
    tail, head = (
        np.array([junctions.setdefault(tuple(line[end]), len(junctions)) for line in lines], "i4")
        for end in (0, -1)
    )
    roads = np.arange(len(lines), dtype="i4")
    opposite = np.where(roads < 2 * len(two_way), roads ^ 1, -1).astype("i4")
    table = pd.DataFrame({"id": roads.astype(str), "class": classes or ""})
    return Network(tail, head, opposite, Ragged.from_rows(lines, float), CENTRE, table)


def grid_streets(blocks, block_m=100):
    """The sides of every block of a square town."""
    return [
        line
        for a in range(0, blocks * block_m + 1, block_m)
        for b in range(0, blocks * block_m, block_m)
        for line in ([(b, a), (b + block_m, a)], [(a, b), (a, b + block_m)])
    ]
