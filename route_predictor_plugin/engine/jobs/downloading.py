"""Gets OpenStreetMap's roads for the area of some GPS, or for a box."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import osmium

from ...openstreetmap import OSM_COPYRIGHT_URL, OSM_CREDIT, PUBLIC_SERVER, SERVER_VARIABLE
from ...settings import MatchSettings
from ..core.arrays import Floats
from ..core.errors import InputError, QuestionError
from ..core.findings import Finding, Inspection
from ..core.progress import Progress
from ..reading.table import Bounds, explaining_errors
from ..roads import overpass
from ..roads.area import widened_to_grid
from ..roads.osm_files import read_extract, utf8_file_names
from ..writing.saving import replacing

MAX_AREA_KM2 = 10_000
#: A box around GPS that is larger than this leaves out the outermost fixes: `_TAIL` on each side.
#: A few long trips would otherwise cost a region's roads.
_TOWN_KM2, _TAIL = 2_500, 0.005
_SAMPLE_FIXES = 100_000
_GRID_LINES_PER_DEG = 20  #: The edges of the box lie on a grid of 0.05°, about 5 km.
_MARGIN_DEG = 0.03  #: The box reaches at least 3 km beyond the GPS.
_KM_PER_DEG = 111.2
_POSITION_SETTINGS = {"x", "y", "gps_layer", "gps_crs"}
_MODES_WITH_PATHS = ("bicycle", "foot")


@dataclass(frozen=True)
class RoadsRequest:
    """What would be sent, and where."""

    box: Bounds
    server: str
    notice: str  #: The same in words, for the user to agree to.


def roads_request(
    gps: Any,
    box: Sequence[float] | str | None,
    server: str | None,
    settings: MatchSettings,
    progress: Progress,
) -> RoadsRequest:
    server = (server or os.environ.get(SERVER_VARIABLE) or PUBLIC_SERVER).strip()
    host = overpass.host_of(server)
    if (gps is None) == (box is None):
        raise InputError("The area must come from GPS or from a box; give exactly one of the two.")
    share_outside = 0.0
    if box is None:
        coarse, share_outside = _box_around(*_read_gps(gps, settings, progress))
    elif given := sorted(name for name in _POSITION_SETTINGS if getattr(settings, name)):
        raise InputError(f"With a box, no GPS is read, so {given[0]} does nothing; leave it out.")
    else:
        coarse = widened_to_grid(_checked_box(box), 0.0, _GRID_LINES_PER_DEG)
    west, south, east, north = coarse
    width_km, height_km = _size_km(coarse)
    size = f"{width_km:,.0f} by {height_km:,.0f} km"
    if width_km * height_km > MAX_AREA_KM2:
        raise InputError(
            f"The area is {size}, over the limit of {MAX_AREA_KM2:,} km² for one request; choose a"
            " smaller box or map view, or download the region as an .osm.pbf extract."
        )
    notice = (
        f"One box is sent to {host}: longitude {west} to {east}, latitude {south} to {north}"
        f" ({size}). No GPS fix is sent."
    )
    if share_outside:
        notice += (
            f" The box leaves out the farthest {max(share_outside, 0.001):.1%} of the fixes; for"
            " their roads too, give a box or use the map's view."
        )
    return RoadsRequest(coarse, server, notice)


def get_roads(
    request: RoadsRequest, mode: str, path: Path, *, overwrite: bool, progress: Progress
) -> Inspection:
    if path.suffix not in (".osm", ".pbf"):
        raise InputError(f"'{path.name}' names no format; end it with .osm.pbf or .osm.")
    with_paths = mode in _MODES_WITH_PATHS
    query = overpass.roads_query(request.box, with_paths=with_paths)
    with replacing(path, overwrite=overwrite) as draft:
        xml = draft.with_suffix(".osm")
        progress(request.notice, 0.0)
        with xml.open("wb") as file:
            overpass.download(request.server, query, file, progress)
        progress("Checking the roads", 0.0)
        with explaining_errors("The server's answer"):
            extract = read_extract(xml, None)
        if not extract.ways:
            raise InputError(
                "The server has no road in that area; check that longitude comes before latitude,"
                " and that the server covers the region."
            )
        if xml != draft:
            _convert(xml, draft, request.box)
    kind = "roads and paths" if with_paths else "roads, without paths for bicycles and walkers"
    return Inspection(
        [
            Finding("Roads", "Request", request.notice),
            Finding("Roads", "Ways", f"{len(extract.ways):,} {kind}"),
            Finding("Roads", "Turn restrictions", f"{len(extract.relations):,}"),
            Finding("Roads", "Data", f"{OSM_CREDIT}: {OSM_COPYRIGHT_URL}"),
            Finding("Roads", "File", str(path)),
        ]
    )


def _convert(xml: Path, pbf: Path, box: Bounds) -> None:
    """PBF is about a tenth of the size, and much quicker to read and to draw."""
    header = osmium.io.Header()
    header.add_box(osmium.osm.Box(*box))  # QGIS takes the layer's extent from this.
    try:
        with utf8_file_names(), osmium.SimpleWriter(str(pbf), header=header) as writer:
            osmium.apply(str(xml), writer)
    except RuntimeError as error:  # How osmium reports a full disk.
        raise OSError(error) from error
    xml.unlink()


def _read_gps(gps: Any, settings: MatchSettings, progress: Progress) -> tuple[Bounds, Floats]:
    """The extent of the trips, and a systematic sample of their fixes."""
    from ..gps.reading import open_gps  # numba takes a while to load.
    from ..gps.trips import Fate

    try:
        with open_gps(gps, settings, progress) as source:
            step = source.fixes // _SAMPLE_FIXES + 1
            used = (each.lonlat.values[each.fate == Fate.USED] for each in source.batches())
            return source.extent, np.concatenate([each[::step].copy() for each in used])
    except QuestionError as question:
        # Take the first answer: who drove, and when, does not change the area. A swap of longitude
        # and latitude is offered only where it is the one reading that fits.
        answer = next(iter(question.answers.values()), {})
        answered = replace(settings, **answer)
        if answered == settings or _POSITION_SETTINGS & answer.keys():
            raise
    return _read_gps(gps, answered, progress)


def _box_around(extent: Bounds, lonlat: Floats) -> tuple[Bounds, float]:
    """The box to send for some GPS, and the share of its fixes that lie outside."""
    box = widened_to_grid(extent, _MARGIN_DEG, _GRID_LINES_PER_DEG)
    if math.prod(_size_km(box)) > _TOWN_KM2:
        (west, south), (east, north) = np.quantile(lonlat, [_TAIL, 1 - _TAIL], axis=0)
        box = widened_to_grid((west, south, east, north), _MARGIN_DEG, _GRID_LINES_PER_DEG)
    return box, float(((lonlat < box[:2]) | (lonlat > box[2:])).any(axis=1).mean())


def _size_km(box: Bounds) -> tuple[float, float]:
    west, south, east, north = box
    narrowing = math.cos(math.radians((south + north) / 2))
    return (east - west) * _KM_PER_DEG * narrowing, (north - south) * _KM_PER_DEG


def _checked_box(box: Sequence[float] | str) -> Bounds:
    try:
        west, south, east, north = map(float, box.split(",") if isinstance(box, str) else box)
        if -180 <= west < east <= 180 and -90 <= south < north <= 90:
            return west, south, east, north
    except (TypeError, ValueError):
        pass
    raise InputError(
        "The box is not understood; give west, south, east and north in degrees, such as"
        " -8.7,41.1,-8.5,41.2."
    )
