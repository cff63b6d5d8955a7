"""Overture's `prohibited_transitions`, as paths on the map.

Each forbids leaving its segment by a `sequence` of connectors and segments, and then travelling
the last of those in its `final_heading`.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import shapely
from pyproj import CRS, Geod

from ..core.arrays import Floats
from ..reading.columns import texts
from ..reading.geometry import bounds_in, shapes_of, to_lonlat
from ..reading.table import GEOMETRY, Bounds, Table
from .overture import VEHICLES, nested
from .turn_bans import Outcome, Restriction

TRANSITIONS = "prohibited_transitions"
RESTRICTION_FIELDS = ("id", "connectors", TRANSITIONS)

_CONDITIONS = ("during", "using", "recognized", "vehicle")
_HEADINGS = {"forward": (1,), "backward": (-1,), None: (1, -1)}
_SAME_POINT_M = 0.5
_ELLIPSOID = Geod(ellps="WGS84")


class _Segment(NamedTuple):
    lonlat: Floats
    along_m: Floats  #: To each vertex.
    connectors: dict[str, list[float]]  #: How far along each is. A loop has one twice.

    def point(self, along_m: float) -> Floats:
        return np.array([np.interp(along_m, self.along_m, axis) for axis in self.lonlat.T])

    def beyond(self, along_m: float, heading: int) -> Floats:
        """The vertices past a point, from the nearest. `heading` is 1 or −1."""
        return self.lonlat[heading * (self.along_m - along_m) > _SAME_POINT_M][::heading]

    def between(self, start_m: float, end_m: float) -> Floats:
        """The vertices after one point, and then the other point."""
        heading = 1 if end_m > start_m else -1
        is_inner = np.abs(self.along_m - (start_m + end_m) / 2) < (
            abs(end_m - start_m) / 2 - _SAME_POINT_M
        )
        return np.vstack([self.lonlat[is_inner][::heading], self.point(end_m)])


def overture_restrictions(
    table: Table, crs: CRS, extent: Bounds | None, mode: str
) -> list[Restriction | Outcome]:
    """The restrictions of the segments that reach into an extent in degrees."""
    bounds = bounds_in(crs, extent) if extent else None
    batches, rules = [], []
    for batch in table.batches(
        [each for each in RESTRICTION_FIELDS if each in table.fields], bounds
    ):
        if bounds:
            boxes = shapely.bounds(shapes_of(batch[GEOMETRY]))
            batch = batch.filter(
                ((boxes[:, :2] <= bounds[2:]) & (boxes[:, 2:] >= bounds[:2])).all(1)
            )
        batches.append(batch)
        with_rules = batch.filter(batch[TRANSITIONS].is_valid())
        ids = texts(with_rules["id"]).to_pylist()
        for source, own in zip(ids, nested(with_rules[TRANSITIONS]), strict=True):
            rules += [(source, rule) for rule in own]
    named = {step.get("segment_id") for _, rule in rules for step in rule.get("sequence") or ()}
    named |= {source for source, _ in rules}
    segments: dict[str, _Segment] = {}
    for batch in batches:
        is_named = [each in named for each in texts(batch["id"]).to_pylist()]
        segments |= _segments(batch.filter(pa.array(is_named, pa.bool_())), crs)
    return [_restriction(segments, source, rule, mode) for source, rule in rules]


def _segments(rows: pa.Table, crs: CRS) -> dict[str, _Segment]:
    has_connectors = "connectors" in rows.column_names
    connectors = nested(rows["connectors"]) if has_connectors else [[]] * len(rows)
    ids, segments = texts(rows["id"]).to_pylist(), {}
    for name, shape, own in zip(ids, shapes_of(rows[GEOMETRY]), connectors, strict=True):
        lonlat = to_lonlat(crs, shapely.get_coordinates(shape))
        if len(lonlat) > 1:
            along_m = np.cumsum([0, *_ELLIPSOID.line_lengths(*lonlat.T)])
            segments[name] = _Segment(lonlat, along_m, {})
            for each in own:
                places = segments[name].connectors.setdefault(each["connector_id"], [])
                places.append(each["at"] * along_m[-1])
    return segments


def _restriction(
    segments: dict[str, _Segment], source: str, rule: dict[str, Any], mode: str
) -> Restriction | Outcome:
    when, steps = rule.get("when") or {}, rule.get("sequence") or ()
    if not VEHICLES[mode] & set(when.get("mode") or ["vehicle"]):  # No mode: every vehicle.
        return Outcome.OTHER_MODE
    if any(when.get(each) for each in _CONDITIONS):
        return Outcome.CONDITIONAL
    if not steps:
        return Outcome.MALFORMED
    names = [source, *(step.get("segment_id") for step in steps)]
    if not segments.keys() >= set(names):
        return Outcome.NO_ROAD
    chain = [segments[name] for name in names]
    # Where each connector lies on the segment that it is reached by, and on the one that follows.
    exits, entries = [], []
    for step, (before, after) in zip(steps, pairwise(chain), strict=True):
        exits.append(_places(before, step.get("connector_id"), after))
        entries.append(_places(after, step.get("connector_id"), before))
    if not all(exits + entries):
        return Outcome.MALFORMED
    inner = zip(chain[1:-1], entries[:-1], exits[1:], strict=True)
    via = [chain[0].point(exits[0][0]), *(each.between(a[0], b[0]) for each, a, b in inner)]
    first, last = np.array(rule.get("between") or (0, 1)) * chain[0].along_m[-1]
    paths = [
        np.vstack([before, *via, after])
        for exit_m in exits[0]
        if first - _SAME_POINT_M <= exit_m <= last + _SAME_POINT_M
        for heading in _HEADINGS.get(when.get("heading"), ())
        for before in chain[0].beyond(exit_m, -heading)[:1]
        for entry_m in entries[-1]
        for final_heading in _HEADINGS.get(rule.get("final_heading"), ())
        for after in chain[-1].beyond(entry_m, final_heading)[:1]
    ]
    return Restriction(paths) if paths else Outcome.MALFORMED


def _places(segment: _Segment, connector: str, other: _Segment) -> list[float]:
    """How far along a segment a connector lies. If it is not listed: at the one shared vertex."""
    if connector in segment.connectors:
        return segment.connectors[connector]
    shared_m = segment.along_m[np.isin(segment.lonlat @ [1, 1j], other.lonlat @ [1, 1j])]
    return shared_m.tolist() if len(shared_m) == 1 else []
