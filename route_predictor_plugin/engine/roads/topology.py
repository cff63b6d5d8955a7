"""Finds where lines meet, and cuts them there."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy  # Each of its parts loads when it is first used.
import shapely

from ..core.arrays import Bools, Floats, Ints, Ragged, offsets_of, spans
from .network import steps_m

MAX_REACH_M = 2_000_000  #: Beyond this, millimetres from the centre overflow `position_keys`.
_NOISE_M = 0.02  #: Line ends this close are always joined, even if neither is a dead end.
_JUNCTION_SIZE_M = 50.0  #: Line ends that share a real junction id lie within this distance.
_CUT_SNAP_M = 0.5  #: A cut this near a vertex is made at that vertex.


class Pieces(NamedTuple):
    """Stretches of line from one junction to the next."""

    shapes: Ragged
    line: Ints  #: The line that each was cut from.
    tail: Ints
    head: Ints


def to_millimetres(xy: Floats) -> Floats:
    """Round off reprojection noise, so that the network is the same from any source CRS."""
    return np.round(xy, 3) + 0.0  # Adding zero turns -0.0 into 0.0.


def position_keys(xy: Floats) -> Ints:
    """Each (x, y) packed into one integer. Points in the same millimetre get the same key."""
    millimetres = np.rint(xy * 1000).astype(np.int64)
    return (millimetres[:, 0] << 32) + millimetres[:, 1]


def without_repeats(lines: Ragged) -> Ragged:
    """Drop each vertex that repeats the one before it."""
    moved = np.diff(lines.values, axis=0, prepend=np.nan).any(axis=1)
    moved[lines.offsets[:-1][lines.lengths > 0]] = True
    return lines.keep(moved)


def flipped(lines: Ragged, which: Bools) -> Ragged:
    """The same lines, with those marked in `which` reversed."""
    owners, vertex = lines.owners, np.arange(len(lines.values))
    mirrored = (lines.offsets[:-1] + lines.offsets[1:] - 1)[owners] - vertex
    return Ragged(lines.values[np.where(which[owners], mirrored, vertex)], lines.offsets)


def pieces_by_id(lines: Ragged, tail_ids: pd.Series, head_ids: pd.Series) -> Pieces | None:
    """Join lines where their junction ids say, and nowhere else.

    A line that was drawn from its head to its tail is reversed. Returns None if an id is missing,
    or if over a quarter of the lines end far from their junctions: the fields mean something else.
    """
    ids = pd.concat([tail_ids, head_ids])
    junction, names = pd.factorize(ids)
    ends = np.concatenate([lines.firsts, lines.lasts])
    junction_xy = pd.DataFrame(ends).groupby(junction).median().to_numpy()[junction]
    # How far each line's two ends lie from their junctions: as drawn, and if it were reversed.
    drawn_m, reversed_m = (
        np.hypot(*(each - junction_xy).T).reshape(2, -1).sum(axis=0)
        for each in (ends, np.roll(ends, lines.rows, axis=0))
    )
    if "" in names or np.mean(np.minimum(drawn_m, reversed_m) > _JUNCTION_SIZE_M) > 0.25:
        return None
    tail, head = junction.reshape(2, -1)
    lines = flipped(lines, reversed_m < drawn_m / 2)
    # A line of no length is no road, but it does say that its two junctions are one.
    is_point = lines.lengths < 2
    merged = component_labels(len(names), tail[is_point], head[is_point])
    kept = np.flatnonzero(~is_point)
    return Pieces(lines.take(kept), kept, merged[tail[kept]], merged[head[kept]])


def pieces_by_position(lines: Ragged, levels: Ints, join_m: float) -> Pieces:
    """Join lines at shared vertices, and dangling ends to whatever lies within `join_m`."""
    lines = _join_sides(_join_ends(lines, join_m), levels, join_m)
    kept = np.flatnonzero(lines.lengths > 1)
    lines = lines.take(kept)
    node = _nodes(lines, levels[kept])
    is_junction = _degrees(lines, node) != 2
    is_junction[node[_end_vertices(lines)]] = True
    cuts = np.flatnonzero(is_junction[node])
    owners = lines.owners[cuts]
    within = owners[:-1] == owners[1:]
    first, last = cuts[:-1][within], cuts[1:][within]
    shapes = Ragged(lines.values[spans(first, last - first + 1)], offsets_of(last - first + 1))
    return Pieces(shapes, kept[owners[:-1][within]], node[first], node[last])


def stretches_of(lines: Ragged, line: Ints, start: Floats, end: Floats) -> Ragged:
    """The part of each named line between two shares of its length."""
    steps = steps_m(lines)
    steps[lines.offsets[:-1]] = 10 * _CUT_SNAP_M  # No cut snaps onto the next line.
    chainage = Ragged(np.cumsum(steps), lines.offsets)
    along, origin = chainage.values, chainage.firsts[line]
    cuts = origin + np.clip([start, end], 0, 1) * (chainage.lasts[line] - origin)
    nearest = along[np.rint(np.interp(cuts, along, np.arange(len(along)))).astype(np.int64)]
    cuts = np.where(np.abs(nearest - cuts) <= _CUT_SNAP_M, nearest, cuts)
    # Each part takes one vertex beyond either cut, and clipping moves those onto the cuts.
    first = np.searchsorted(along, cuts[0], "right") - 1
    counts = np.searchsorted(along, cuts[1]) - first + 1
    kept = np.clip(along[spans(first, counts)], *np.repeat(cuts, counts, axis=1))
    xy = np.column_stack([np.interp(kept, along, axis) for axis in lines.values.T])
    return without_repeats(Ragged(to_millimetres(xy), offsets_of(counts)))


def with_crossings(lines: Ragged, levels: Ints) -> Ragged:
    """Give lines that cross on one level a shared vertex there."""
    starts = _segment_starts(lines)
    segments = shapely.linestrings(np.stack([lines.values[starts], lines.values[starts + 1]], 1))
    pairs = shapely.STRtree(segments).query(segments, "intersects")
    one, other = lines.owners[starts[pairs]]
    pairs = pairs[:, (one < other) & (levels[one] == levels[other])]
    crossings = shapely.intersection(*shapely.normalize(segments[pairs]))
    is_point = shapely.get_type_id(crossings) == shapely.GeometryType.POINT
    xy = np.tile(to_millimetres(shapely.get_coordinates(crossings[is_point])), (2, 1))
    segment = starts[pairs[:, is_point].ravel()]
    order = np.lexsort((np.hypot(*(xy - lines.values[segment]).T), segment))
    added = np.bincount(lines.owners[segment], minlength=lines.rows)
    values = np.insert(lines.values, segment[order] + 1, xy[order], axis=0)
    return without_repeats(Ragged(values, offsets_of(lines.lengths + added)))


def part_sizes(tail: Ints, head: Ints, *, is_directed: bool = False) -> Ints:
    """How many links lie within each connected part, largest first.

    With `is_directed`, a part is strongly connected: each of its links can reach every other.
    """
    count = int(max(tail.max(), head.max())) + 1
    part = component_labels(count, tail, head, is_directed=is_directed)
    sizes = np.bincount(part[tail][part[tail] == part[head]], minlength=1)
    return -np.sort(-sizes)[: max(np.count_nonzero(sizes), 1)]


def component_labels(count: int, one: Ints, other: Ints, *, is_directed: bool = False) -> Ints:
    """Label the connected components of `count` nodes, given edges from `one` to `other`."""
    links = scipy.sparse.coo_array((np.ones(len(one)), (one, other)), shape=(count, count))
    return scipy.sparse.csgraph.connected_components(links, is_directed, "strong")[1]


def _distinct_positions(lines: Ragged) -> tuple[Ints, Floats]:
    """Each vertex's index among the distinct positions, and those positions, sorted."""
    _, first, position = np.unique(
        position_keys(lines.values), return_index=True, return_inverse=True
    )
    return position, lines.values[first]


def _end_vertices(lines: Ragged) -> Ints:
    """The first and last vertices of the lines that have a length."""
    filled = lines.lengths > 1
    return np.concatenate([lines.offsets[:-1][filled], lines.offsets[1:][filled] - 1])


def _segment_starts(lines: Ragged) -> Ints:
    """The vertices at which a segment starts."""
    owners = lines.owners
    return np.flatnonzero(owners[:-1] == owners[1:])


def _degrees(lines: Ragged, node: Ints) -> Ints:
    """How many other nodes each node leads to, so that a line stored twice counts once."""
    segments, count = _segment_starts(lines), int(node.max(initial=0)) + 1
    one, other = node[segments].astype(np.int64), node[segments + 1].astype(np.int64)
    pairs = pd.unique(np.minimum(one, other) * count + np.maximum(one, other))
    return np.bincount(np.concatenate(np.divmod(pairs, count)), minlength=count)


def _join_ends(lines: Ragged, join_m: float) -> Ragged:
    """Snap each group of ends that nearly meet onto the one with the highest degree."""
    position, xy = _distinct_positions(lines)
    degree = _degrees(lines, position)
    is_node = degree > 2
    is_node[position[_end_vertices(lines)]] = True
    nodes = np.flatnonzero(is_node)
    tree = scipy.spatial.KDTree(xy[nodes])
    dangling = nodes[degree[nodes] == 1]
    # The nearest node is the end itself, so ask for the second nearest.
    gap_m, nearest = (found[:, 0] for found in tree.query(xy[dangling], k=[2]))
    noise = nodes[tree.query_pairs(min(_NOISE_M, join_m), output_type="ndarray")]
    near = gap_m <= join_m
    group = component_labels(
        len(xy),
        np.concatenate([noise[:, 0], dangling[near]]),
        np.concatenate([noise[:, 1], nodes[nearest[near]]]),
    )
    busiest = np.argsort(-degree, kind="stable")
    target = busiest[np.unique(group[busiest], return_index=True)[1]]
    return without_repeats(Ragged(xy[target[group[position]]], lines.offsets))


def _join_sides(lines: Ragged, levels: Ints, join_m: float) -> Ragged:
    """Snap each end that still dangles onto the nearest segment, and insert a vertex there."""
    position, _ = _distinct_positions(lines)
    xy, owners, ends, segments = (
        lines.values,
        lines.owners,
        _end_vertices(lines),
        _segment_starts(lines),
    )
    ends = ends[_degrees(lines, position)[position[ends]] == 1]
    end, segment = _segments_near(xy, ends, segments, join_m)
    # An end joins neither a segment that it is on, nor the last few of its own line.
    is_own = (position[segment] == position[end]) | (position[segment + 1] == position[end])
    is_own |= (owners[segment] == owners[end]) & (np.abs(segment - end) < 3)
    usable = ~is_own & (levels[owners[segment]] == levels[owners[end]])
    end, segment = end[usable], segment[usable]
    along = xy[segment + 1] - xy[segment]
    share = np.clip(((xy[end] - xy[segment]) * along).sum(1) / (along**2).sum(1), 0, 1)
    foot = to_millimetres(xy[segment] + share[:, None] * along)
    gap_m = np.hypot(*(foot - xy[end]).T)
    # Every segment through the nearest point gets the vertex: a street may be stored once each way.
    order = np.lexsort((position_keys(foot), gap_m, end))
    first, rank = np.unique(end[order], return_index=True)
    best = order[rank][np.searchsorted(first, end)]
    chosen = np.flatnonzero((np.hypot(*(foot - foot[best]).T) < _NOISE_M) & (gap_m <= join_m))
    chosen = chosen[np.lexsort((share[chosen], segment[chosen]))]
    xy = xy.copy()
    xy[end[chosen]] = foot[best[chosen]]
    xy = np.insert(xy, segment[chosen] + 1, foot[best[chosen]], axis=0)
    added = np.bincount(owners[segment[chosen]], minlength=lines.rows)
    return without_repeats(Ragged(xy, offsets_of(lines.lengths + added)))


def _segments_near(xy: Floats, ends: Ints, segments: Ints, reach_m: float) -> tuple[Ints, Ints]:
    """Pairs of an end and a segment whose box comes within reach of it."""
    tree = shapely.STRtree(shapely.box(*(xy[ends] - reach_m).T, *(xy[ends] + reach_m).T))
    pairs = [np.empty((2, 0), np.int64)]
    for chunk in np.array_split(segments, len(segments) // 100_000 + 1):
        in_chunk, end = tree.query(shapely.linestrings(np.stack([xy[chunk], xy[chunk + 1]], 1)))
        pairs.append(np.stack([ends[end], chunk[in_chunk]]))
    end, segment = np.concatenate(pairs, axis=1)
    return end, segment


def _nodes(lines: Ragged, levels: Ints) -> Ints:
    """Each vertex's node. Vertices at one position share a node, unless one passes over the other.

    Lines on different levels stay apart if both levels carry on through the position. A level that
    ends there, as a bridge does, joins the levels next above and below it.
    """
    position, _ = _distinct_positions(lines)
    level = levels[lines.owners]
    # Levels lie from -9 to 9, so this sorts by position and then by level.
    _, first, node = np.unique(position * 32 + level + 16, return_index=True, return_inverse=True)
    segments = _segment_starts(lines)
    # A level ends at a node if the segments that leave it mostly point one way: if the mean of
    # their unit vectors, held here as complex numbers, is longer than a half.
    heading = (lines.values[segments + 1] - lines.values[segments]) @ [1, 1j]
    leaving = np.concatenate([heading, -heading]) / np.tile(np.abs(heading), 2)
    at = np.concatenate([node[segments], node[segments + 1]])
    resultant = np.hypot(np.bincount(at, leaving.real), np.bincount(at, leaving.imag))
    level_ends = resultant > 0.5 * np.bincount(at)
    level_ends[np.delete(node, _end_vertices(lines))] = False
    below = np.flatnonzero(position[first][:-1] == position[first][1:])
    below = below[level_ends[below] | level_ends[below + 1]]
    return component_labels(len(first), below, below + 1)[node]
