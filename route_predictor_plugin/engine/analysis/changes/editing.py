"""Edits a copy of the network: cuts roads, adds roads, and joins junctions."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from ...core.arrays import Floats, Ints, Ragged
from ...roads.extension import Extension
from ...roads.network import Network


def with_streets(
    extension: Extension, lines: Sequence[Floats], table: pd.DataFrame, labels: pd.DataFrame
) -> Extension:
    """Add a two-way street along each line, joined to nothing.

    The roads along the lines come first, and then their opposites. Line i of n runs from the
    i-th new junction to the (n + i)-th.
    """
    network, count = extension.network, len(lines)
    junctions = network.junctions + np.arange(2 * count)
    added = Network(
        tail=junctions,
        head=np.roll(junctions, count),
        opposite=network.roads + np.roll(np.arange(2 * count), count),
        shapes=Ragged.from_rows([*lines, *(line[::-1] for line in lines)], float),
        centre=network.centre,
        table=pd.concat([table, table]),
        labels=pd.concat([labels, labels]),
    )
    return _appended(extension, network, added, np.full(2 * count, -1), np.zeros(2 * count))


def with_reversed(extension: Extension, roads: Ints) -> Extension:
    """Give each of these one-way roads an opposite."""
    if not len(roads):
        return extension
    network = extension.network
    added = _copies(network, roads, [network.shapes.row(road)[::-1] for road in roads])
    added = replace(added, tail=added.head, head=added.tail, opposite=roads)
    opposite = network.opposite.copy()
    opposite[roads] = network.roads + np.arange(len(roads))
    kept = replace(network, opposite=opposite)
    return _appended(extension, kept, added, np.full(len(roads), -1), np.zeros(len(roads)))


def with_cuts(extension: Extension, cuts: Sequence[tuple[int, float]]) -> Extension:
    """Cut streets at these places, each a road and a distance along it. Cut i is the i-th new
    junction. All the cuts of a two-way street must be given on the same one of its roads."""
    if not cuts:
        return extension
    network = extension.network
    cut_road, cut_m = map(np.array, zip(*cuts, strict=True))
    cut_xy = network.point_at(cut_road, cut_m)
    numbers, parents, starts_m, tails, heads, lines = [], [], [], [], [], []
    opposites: list[int] = []
    free = network.roads
    for road in np.unique(cut_road):
        order = np.flatnonzero(cut_road == road)
        order = order[np.argsort(cut_m[order])]
        shares = cut_m[order] / network.length_m[road]
        sides = [(road, order, shares)]
        if (back := network.opposite[road]) >= 0:
            sides.append((back, order[::-1], 1 - shares[::-1]))
        street: list[int] = []
        for side, passed, at in sides:
            along_m = at * network.length_m[side]
            street += [side, *range(free, free + len(passed))]
            free += len(passed)
            parents += [side] * (len(passed) + 1)
            starts_m += [0.0, *along_m]
            tails += [network.tail[side], *(network.junctions + passed)]
            heads += [*(network.junctions + passed), network.head[side]]
            lines += _pieces(network, side, along_m, cut_xy[passed])
        numbers += street
        opposites += street[::-1] if back >= 0 else [-1] * len(street)

    pieces = replace(
        _copies(network, np.array(parents), lines),
        tail=np.array(tails),
        head=np.array(heads),
        opposite=np.array(opposites),
    )
    study_road, start_m = extension.study_road[parents], extension.start_m[parents] + starts_m
    longer = _appended(extension, network, pieces, study_road, start_m)
    # The pieces now follow all the roads. Move each to its number, in place of the uncut road.
    source = np.arange(free)
    source[numbers] = network.roads + np.arange(len(numbers))
    whole = longer.network
    renumbered = replace(_copies(whole, source), shapes=whole.shapes.take(source))
    return Extension(extension.study, renumbered, longer.study_road[source], longer.start_m[source])


def with_junctions_merged(extension: Extension, into: Ints) -> Extension:
    """Replace each junction j by `into[j]`, and move the ends of its roads there."""
    network = extension.network
    xy, offsets = network.shapes.values.copy(), network.shapes.offsets
    tail, head = into[network.tail].astype(np.int32), into[network.head].astype(np.int32)
    for vertex, old, new in (
        (offsets[:-1], network.tail, tail),
        (offsets[1:] - 1, network.head, head),
    ):
        xy[vertex[old != new]] = network.junction_xy[new[old != new]]
    merged = replace(network, tail=tail, head=head, shapes=Ragged(xy, offsets))
    return replace(extension, network=merged)


def with_study_bans(extension: Extension) -> Extension:
    """Ban the study's banned turns under their new numbers, and the U-turns at the cuts.

    No trip ends on a new road, so none drives along it only to turn back.
    """
    if extension.is_empty:
        return extension
    network, turn = extension.network, extension.study_turn
    is_u_turn = network.opposite[network.turns.source] == network.turns.target
    is_new = extension.street_road < 0
    is_banned = np.isin(turn, extension.study.banned_turns)
    is_banned |= is_u_turn & (extension.is_within_road | is_new[network.turns.source])
    return replace(extension, network=network.with_bans(np.flatnonzero(is_banned)))


def _pieces(network: Network, road: int, along_m: Floats, cut_xy: Floats) -> list[Floats]:
    """A road's line, cut at these distances along it, which are at these points."""
    line = network.shapes.row(road)
    after = (
        network.vertex_after(np.full(len(along_m), road), along_m) - network.shapes.offsets[road]
    )
    with_cuts = np.insert(line, after, cut_xy, axis=0)
    ends = [0, *(after + np.arange(len(after))), len(with_cuts) - 1]
    return [with_cuts[start : stop + 1] for start, stop in pairwise(ends)]


def _copies(network: Network, roads: Ints, lines: Sequence[Floats] = ()) -> Network:
    """These roads with their junctions and attributes, but with other lines."""
    return Network(
        network.tail[roads],
        network.head[roads],
        network.opposite[roads],
        Ragged.from_rows(lines, float),
        network.centre,
        network.table.iloc[roads].reset_index(drop=True),
        labels=network.labels.iloc[roads].reset_index(drop=True),
    )


def _appended(
    extension: Extension, kept: Network, added: Network, study_road: Ints, start_m: Floats
) -> Extension:
    """The roads of `kept` and then those of `added`. No turn is banned: see `with_study_bans`."""
    network = Network(
        tail=np.append(kept.tail, added.tail).astype(np.int32),
        head=np.append(kept.head, added.head).astype(np.int32),
        opposite=np.append(kept.opposite, added.opposite).astype(np.int32),
        shapes=Ragged.concatenate([kept.shapes, added.shapes]),
        centre=kept.centre,
        table=pd.concat([kept.table, added.table], ignore_index=True),
        labels=pd.concat([kept.labels, added.labels], ignore_index=True),
    )
    study_road = np.append(extension.study_road, study_road)
    return Extension(extension.study, network, study_road, np.append(extension.start_m, start_m))
