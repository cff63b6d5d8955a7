"""The ways and turn restrictions of an OpenStreetMap file, through pyosmium."""

import bz2
import gzip
import locale
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import osmium
import shapely

from ..core.errors import InputError
from ..reading.table import MAX_FEATURES, Bounds, too_many_roads

LonLat: TypeAlias = tuple[float, float]

_WORLD = (-180.0, -90.0, 180.0, 90.0)
#: A larger file keeps its nodes' positions in a temporary file, at 16 bytes each.
_IN_MEMORY_BYTES = 100_000_000
_WKB_HEADER_BYTES = 9  #: Of a line: the byte order, the type and the number of vertices.
_CHUNK_BYTES = 1 << 22
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open}
_DELETED = re.compile(rb"""<(way|relation)\b(?=[^<]*\saction=.delete)[^<]*?\sid=["'](-?\d+)""")


class Way(NamedTuple):
    wkb: bytes
    tags: dict[str, str]


class Member(NamedTuple):
    kind: str  #: "n" for a node, "w" for a way and "r" for a relation.
    id: int
    role: str


class Relation(NamedTuple):
    members: list[Member]
    tags: dict[str, str]


@dataclass
class Extract:
    """A file's roads in some box, by their ids, and its turn restrictions."""

    ways: dict[int, Way] = field(default_factory=dict)
    relations: dict[int, Relation] = field(default_factory=dict)
    via_nodes: dict[int, LonLat] = field(default_factory=dict)
    broken_ways: int = 0  #: Those that name a node which the file lacks.
    has_nodes_first: bool = False  #: Whether some way, in the box or not, came after its nodes.


def read_extract(path: Path, bounds: Bounds | None) -> Extract:
    """The ways with highway=* or route=ferry that reach into a box in degrees."""
    is_large = path.stat().st_size > _IN_MEMORY_BYTES
    positions = osmium.index.create_map("sparse_file_array" if is_large else "sparse_mem_array")
    deleted = set() if _is_pbf(path) else _deleted_in_josm(path)
    with utf8_file_names():
        extract, unplaced = _first_pass(path, positions, bounds or _WORLD, deleted)
        wanted = {node for nodes, _ in unplaced.values() for node in nodes} | {
            member.id
            for relation in extract.relations.values()
            for member in relation.members
            if member.kind == "n"
        }
        found = _looked_up(positions, wanted)
        # The second pass is slow. A sorted PBF file needs none: what it lacks lies past its border.
        missing = wanted - found.keys()
        is_sorted = _is_pbf(path) and extract.has_nodes_first and min(missing, default=0) >= 0
        if unplaced and not is_sorted:
            found |= _second_pass(path, missing)
    extract.via_nodes = found
    for way, (nodes, tags) in unplaced.items():
        lines = _known_stretches(nodes, found)
        if lines.is_empty or lines.envelope.intersects(shapely.box(*(bounds or _WORLD))):
            extract.broken_ways += not all(node in found for node in nodes)
            extract.ways[way] = Way(lines.wkb, tags)
    return extract


def _first_pass(
    path: Path, positions: Any, bounds: Bounds, deleted: set[tuple[str, int]]
) -> tuple[Extract, dict[int, tuple[list[int], dict[str, str]]]]:
    """Also return the nodes and the tags of each way whose nodes were not all known in time."""
    extract, unplaced, factory = Extract(), {}, osmium.geom.WKBFactory()
    west, south, east, north = bounds
    each: Any
    for each in _ways_and_relations(path, positions):
        if not isinstance(each, osmium.osm.Way):
            is_restriction = each.tags.get("type", "").startswith("restriction")
            if is_restriction and each.visible and ("relation", each.id) not in deleted:
                members = [Member(one.type, one.ref, one.role) for one in each.members]
                extract.relations[each.id] = Relation(members, _tags(each))
            continue
        try:
            wkb = bytes.fromhex(factory.create_linestring(each, osmium.geom.ALL))
        except (osmium.InvalidLocationError, RuntimeError):  # The latter: fewer than two nodes.
            wkb = b""
        else:
            extract.has_nodes_first = True
            xy = memoryview(wkb)[_WKB_HEADER_BYTES:].cast("d")
            lon, lat = xy[::2], xy[1::2]
            if max(lon) < west or min(lon) > east or max(lat) < south or min(lat) > north:
                continue
        tags = _tags(each)
        if not _is_road(tags) or not each.visible or ("way", each.id) in deleted:
            continue
        if wkb:
            extract.ways[each.id] = Way(wkb, tags)
        else:
            unplaced[each.id] = [node.ref for node in each.nodes], tags
        if len(extract.ways) + len(unplaced) > MAX_FEATURES:
            raise too_many_roads(path.name, MAX_FEATURES)
    return extract, unplaced


def _ways_and_relations(path: Path, positions: Any) -> Any:
    locator = osmium.NodeLocationsForWays(positions)
    locator.ignore_errors()
    roads_only = osmium.filter.KeyFilter("highway", "route")
    roads_only.enable_for(osmium.osm.WAY)
    # In this order, no time is spent on placing the buildings.
    return (
        osmium.FileProcessor(_file(path))
        .with_filter(roads_only)
        .with_filter(locator)
        .with_filter(osmium.filter.EntityFilter(osmium.osm.WAY | osmium.osm.RELATION))
    )


def _second_pass(path: Path, wanted: set[int]) -> dict[int, LonLat]:
    """Find the nodes that osmium's index cannot.

    Those have negative ids (JOSM), follow their ways (Overpass), or are given only within their
    ways (Overpass's `out geom`).
    """
    found = {}
    each: Any
    for each in osmium.FileProcessor(_file(path), osmium.osm.NODE | osmium.osm.WAY):
        nodes = [(one.ref, one) for one in each.nodes] if each.is_way() else [(each.id, each)]
        for number, node in nodes:
            if number in wanted and node.location.valid():
                found[number] = node.lon, node.lat
    return found


def _looked_up(positions: Any, nodes: set[int]) -> dict[int, LonLat]:
    found = {}
    for node in nodes:
        with suppress(KeyError):
            if node >= 0 and (position := positions.get(node)).valid():
                found[node] = position.lon, position.lat
    return found


def _known_stretches(nodes: list[int], positions: dict[int, LonLat]) -> shapely.MultiLineString:
    """A way's lines between its missing nodes. To bridge the gaps would invent roads."""
    runs = groupby(nodes, positions.__contains__)
    lines = [[positions[node] for node in run] for is_known, run in runs if is_known]
    return shapely.MultiLineString([line for line in lines if len(line) > 1])


def _tags(each: Any) -> dict[str, str]:
    # Stop short of the iterator's end, which is a C++ exception and takes longer than the tags.
    return dict(islice(each.tags, len(each.tags)))


def _is_road(tags: dict[str, str]) -> bool:
    """The outline of a square or a platform (area=yes) is not a road."""
    return ("highway" in tags or tags.get("route") == "ferry") and tags.get("area") != "yes"


def _is_pbf(path: Path) -> bool:
    return path.suffix.lower() == ".pbf"


def _file(path: Path) -> Any:
    compression = path.suffix.lower() if path.suffix.lower() in _OPENERS else ""
    return osmium.io.File(str(path), "pbf" if _is_pbf(path) else f"osm{compression}")


def _deleted_in_josm(path: Path) -> set[tuple[str, int]]:
    """The ways and relations with action="delete", an attribute that osmium ignores.

    It refuses a download that Overpass broke off, as osmium ignores that remark too.
    """
    deleted: set[tuple[str, int]] = set()
    with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
        while chunk := file.read(_CHUNK_BYTES) + file.readline():
            if b"<remark> runtime error" in chunk:
                raise InputError(
                    f"{path.name} is incomplete, as the Overpass server gave up on it; download a"
                    " smaller area."
                )
            if b"delete" in chunk:
                deleted |= {(kind.decode(), int(id_)) for kind, id_ in _DELETED.findall(chunk)}
    return deleted


@contextmanager
def utf8_file_names() -> Iterator[None]:
    """osmium gives Windows its file names in UTF-8, which only a UTF-8 locale reads as such."""
    before = locale.setlocale(locale.LC_CTYPE)
    if sys.platform == "win32":
        locale.setlocale(locale.LC_CTYPE, ".UTF8")
    try:
        yield
    finally:
        locale.setlocale(locale.LC_CTYPE, before)
