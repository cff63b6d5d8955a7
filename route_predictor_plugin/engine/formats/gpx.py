"""Writes GPX. pyogrio cannot: it fills GPX's own fields with ours, by their position."""

import re
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd
import shapely

#: Attributes go in GDAL's namespace, from which QGIS reads them as fields.
_OPENING = (
    '<?xml version="1.0" encoding="UTF-8"?>\n<gpx version="1.1" creator="Route Predictor"'
    ' xmlns="http://www.topografix.com/GPX/1/1" xmlns:ogr="http://osgeo.org/gdal">\n'
)
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")


def write_gpx(frame: pd.DataFrame, path: Path) -> None:
    """Points become waypoints, and lines tracks. Rows with no geometry are left out."""
    is_point = frame.geom_type == "Point"
    is_line = frame.geom_type.isin(("LineString", "MultiLineString"))
    with path.open("w", encoding="utf-8") as file:
        file.write(_OPENING)
        for point, details in _features(frame[is_point]):
            file.write(f'<wpt lat="{point.y:.8f}" lon="{point.x:.8f}">{details}</wpt>\n')
        for line, details in _features(frame[is_line]):
            file.write(f"<trk>{details}{''.join(map(_segment, shapely.get_parts(line)))}</trk>\n")
        file.write("</gpx>\n")


def _features(frame: pd.DataFrame) -> Iterator[tuple[Any, str]]:
    """Each row's geometry, and its name and attributes as XML."""
    table = frame.drop(columns=frame.active_geometry_name)
    tags = [re.sub(r"^(?=\d)|[^\w]", "_", name, flags=re.ASCII) for name in table]
    label = next((name for name in ("name", "model", "trip") if name in tags), None)
    for shape, (_, *cells) in zip(frame.geometry, table.itertuples(name=None), strict=True):
        filled = ((tag, cell) for tag, cell in zip(tags, cells, strict=True) if pd.notna(cell))
        values = {tag: escape(_NOT_XML.sub("", str(cell))) for tag, cell in filled}
        name = f"<name>{values[label]}</name>" if label in values else ""
        fields = "".join(f"<ogr:{tag}>{value}</ogr:{tag}>" for tag, value in values.items())
        yield shape, f"{name}<extensions>{fields}</extensions>"


def _segment(line: Any) -> str:
    points = (f'<trkpt lat="{y:.8f}" lon="{x:.8f}"/>' for x, y in shapely.get_coordinates(line))
    return f"<trkseg>{''.join(points)}</trkseg>"
