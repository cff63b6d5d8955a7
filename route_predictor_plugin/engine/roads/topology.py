"""Finds where lines meet, and cuts them there."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy  # Each of its parts loads when it is first used.
import shapely

from ..core.arrays import Bools, Floats, Ints, Ragged, offsets_of, spans

MAX_REACH_M = 2_000_000  #: Beyond this, millimetres from the centre overflow `spot_keys`.
_NOISE_M = 0.02  #: Ends this close meet, whether they dangle or not.
_JUNCTION_SPREAD_M = 50.0  #: Ends with one junction id lie closer than this, or it is no such id.


class Pieces(NamedTuple):
    """Stretches of line from one junction to the next."""

    shapes: Ragged
    line: Ints  #: The line that each was cut from.
    tail: Ints
    head: Ints


def to_millimetres(xy: Floats) -> Floats:
    """Round away the noise of reprojection, so that the source's CRS leaves no trace."""
    return np.round(xy, 3) + 0.0


def spot_keys(xy: Floats) -> Ints:
    """One integer for each millimetre of the plane."""
    millimetres = np.rint(xy * 1000).astype(np.int64)
    return (millimetres[:, 0] << 32) + millimetres[:, 1]


def without_repeats(lines: Ragged) -> Ragged:
    """Drop each vertex that stands on the one before it."""
    moved = np.diff(lines.values, axis=0, prepend=np.nan).any(axis=1)
    moved[lines.offsets[:-1][lines.lengths > 0]] = True
    return lines.keep(moved)


def flipped(lines: Ragged, which: Bools) -> Ragged:
    """The same lines, those marked running the other way."""
    owners, places = lines.owners, np.arange(len(lines.values))
    mirrored = (lines.offsets[:-1] + lines.offsets[1:] - 1)[owners] - places
    return Ragged(lines.values[np.where(which[owners], mirrored, places)], lines.offsets)


def pieces_by_id(lines: Ragged, tail_ids: pd.Series, head_ids: pd.Series) -> Pieces | None:
    """Join lines where their junction ids say, and nowhere else. None if the ids do not fit."""
    ids = pd.concat([tail_ids, head_ids])
    junction, names = pd.factorize(ids)
    ends = np.concatenate([lines.firsts, lines.lasts])
    middle = pd.DataFrame(ends).groupby(junction).median().to_numpy()[junction]
    drawn_m, reversed_m = (
        np.hypot(*(each - middle).T).reshape(2, -1).sum(axis=0)
        for each in (ends, np.roll(ends, lines.rows, axis=0))
    )
    if "" in names or np.mean(np.minimum(drawn_m, reversed_m) > _JUNCTION_SPREAD_M) > 0.25:
        return None
    tail, head = junction.reshape(2, -1)
    lines = flipped(lines, reversed_m < drawn_m / 2)
    # A line of no length is no road, but it does say that its two junctions are one.
    is_point = lines.lengths < 2
    merged = _groups(len(names), tail[is_point], head[is_point])
    kept = np.flatnonzero(~is_point)
    return Pieces(lines.take(kept), kept, merged[tail[kept]], merged[head[kept]])


def pieces_by_position(lines: Ragged, levels: Ints, join_m: float) -> Pieces:
    """Join lines at shared vertices, and dangling ends to whatever lies within `join_m`."""
    lines = _join_sides(_join_ends(lines, join_m), levels, join_m)
    kept = np.flatnonzero(lines.lengths > 1)
    lines = lines.take(kept)
    node = _nodes(lines, levels[kept])
    is_junction = _degrees(lines, node) != 2
    is_junction[node[_ends(lines)]] = True
    cuts = np.flatnonzero(is_junction[node])
    owners = lines.owners[cuts]
    within = owners[:-1] == owners[1:]
    first, last = cuts[:-1][within], cuts[1:][within]
    shapes = Ragged(lines.values[spans(first, last - first + 1)], offsets_of(last - first + 1))
    return Pieces(shapes, kept[owners[:-1][within]], node[first], node[last])


def _groups(count: int, one: Ints, other: Ints) -> Ints:
    links = scipy.sparse.coo_array((np.ones(len(one)), (one, other)), shape=(count, count))
    return scipy.sparse.csgraph.connected_components(links, directed=False)[1]


def _spots(lines: Ragged) -> tuple[Ints, Floats]:
    """Each vertex's place among the distinct positions, and those, in a fixed order."""
    _, first, spot = np.unique(spot_keys(lines.values), return_index=True, return_inverse=True)
    return spot, lines.values[first]


def _ends(lines: Ragged) -> Ints:
    filled = lines.lengths > 1
    return np.concatenate([lines.offsets[:-1][filled], lines.offsets[1:][filled] - 1])


def _steps(lines: Ragged) -> Ints:
    """The vertices at which a segment starts."""
    owners = lines.owners
    return np.flatnonzero(owners[:-1] == owners[1:])


def _degrees(lines: Ragged, node: Ints) -> Ints:
    """How many other nodes each node leads to, so that a line stored twice counts once."""
    steps, count = _steps(lines), int(node.max(initial=0)) + 1
    one, other = node[steps].astype(np.int64), node[steps + 1].astype(np.int64)
    pairs = pd.unique(np.minimum(one, other) * count + np.maximum(one, other))
    return np.bincount(np.concatenate(np.divmod(pairs, count)), minlength=count)


def _join_ends(lines: Ragged, join_m: float) -> Ragged:
    """Move ends that nearly meet onto one of them."""
    spot, xy = _spots(lines)
    degree = _degrees(lines, spot)
    is_node = degree > 2
    is_node[spot[_ends(lines)]] = True
    nodes = np.flatnonzero(is_node)
    tree = scipy.spatial.KDTree(xy[nodes])
    dangling = nodes[degree[nodes] == 1]
    gap_m, nearest = (found[:, 0] for found in tree.query(xy[dangling], [2]))
    noise = nodes[tree.query_pairs(min(_NOISE_M, join_m), output_type="ndarray")]
    near = gap_m <= join_m
    group = _groups(
        len(xy),
        np.concatenate([noise[:, 0], dangling[near]]),
        np.concatenate([noise[:, 1], nodes[nearest[near]]]),
    )
    busiest = np.argsort(-degree, kind="stable")
    target = busiest[np.unique(group[busiest], return_index=True)[1]]
    return without_repeats(Ragged(xy[target[group[spot]]], lines.offsets))


def _join_sides(lines: Ragged, levels: Ints, join_m: float) -> Ragged:
    """Move each end that still dangles onto a line beside it, which gets a vertex there."""
    spot, _ = _spots(lines)
    xy, owners, ends, steps = lines.values, lines.owners, _ends(lines), _steps(lines)
    ends = ends[_degrees(lines, spot)[spot[ends]] == 1]
    end, step = _segments_near(xy, ends, steps, join_m)
    is_own = (spot[step] == spot[end]) | (spot[step + 1] == spot[end])
    is_own |= (owners[step] == owners[end]) & (np.abs(step - end) < 3)
    usable = ~is_own & (levels[owners[step]] == levels[owners[end]])
    end, step = end[usable], step[usable]
    along = xy[step + 1] - xy[step]
    share = np.clip(((xy[end] - xy[step]) * along).sum(1) / (along**2).sum(1), 0, 1)
    foot = to_millimetres(xy[step] + share[:, None] * along)
    gap_m = np.hypot(*(foot - xy[end]).T)
    # Every segment through the nearest foot gets it: a street may be stored once each way.
    order = np.lexsort((spot_keys(foot), gap_m, end))
    first, rank = np.unique(end[order], return_index=True)
    best = order[rank][np.searchsorted(first, end)]
    chosen = np.flatnonzero((np.hypot(*(foot - foot[best]).T) < _NOISE_M) & (gap_m <= join_m))
    chosen = chosen[np.lexsort((share[chosen], step[chosen]))]
    xy = xy.copy()
    xy[end[chosen]] = foot[best[chosen]]
    xy = np.insert(xy, step[chosen] + 1, foot[best[chosen]], axis=0)
    added = np.bincount(owners[step[chosen]], minlength=lines.rows)
    return without_repeats(Ragged(xy, offsets_of(lines.lengths + added)))


def _segments_near(xy: Floats, ends: Ints, steps: Ints, reach_m: float) -> tuple[Ints, Ints]:
    """Pairs of an end and a segment whose box comes within reach of it."""
    tree = shapely.STRtree(shapely.box(*(xy[ends] - reach_m).T, *(xy[ends] + reach_m).T))
    pairs = [np.empty((2, 0), np.int64)]
    for chunk in np.array_split(steps, len(steps) // 100_000 + 1):
        segment, end = tree.query(shapely.linestrings(np.stack([xy[chunk], xy[chunk + 1]], 1)))
        pairs.append(np.stack([ends[end], chunk[segment]]))
    end, step = np.concatenate(pairs, axis=1)
    return end, step


def _nodes(lines: Ragged, levels: Ints) -> Ints:
    """Number the vertices, so that those on one spot are one node unless a level parts them.

    A level that carries on through a spot keeps to itself. One that ends there, as a bridge
    does, joins the nearest other level.
    """
    spot, _ = _spots(lines)
    level = levels[lines.owners]
    _, first, node = np.unique(spot * 32 + level + 16, return_index=True, return_inverse=True)
    steps = _steps(lines)
    heading = (lines.values[steps + 1] - lines.values[steps]) @ [1, 1j]
    leaving = np.concatenate([heading, -heading]) / np.tile(np.abs(heading), 2)
    at = np.concatenate([node[steps], node[steps + 1]])
    pull = np.hypot(np.bincount(at, leaving.real), np.bincount(at, leaving.imag))
    stops = pull > 0.5 * np.bincount(at)
    stops[np.delete(node, _ends(lines))] = False
    below = np.flatnonzero(spot[first][:-1] == spot[first][1:])
    below = below[stops[below] | stops[below + 1]]
    return _groups(len(first), below, below + 1)[node]
