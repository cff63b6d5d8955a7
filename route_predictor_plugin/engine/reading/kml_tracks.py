"""The tracks of a KML or KMZ file, with the time of each point. GDAL keeps only two of them."""

import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat

import pyarrow as pa

from ..core.errors import InputError
from .table import Table

_FIELDS = ["track_id", "time", "longitude", "latitude"]


@dataclass
class _Track:
    placemark: int
    layer: str
    times: list[str] = field(default_factory=list)
    positions: list[str] = field(default_factory=list)


class _Parser:
    """Collects each `gx:Track`. As in GDAL, a layer is named after its folder or document."""

    def __init__(self, file_stem: str) -> None:
        self.tracks: list[_Track] = []
        self._open_tags = [""]
        self._layers = [file_stem]
        self._placemarks = 0
        self._text: list[str] = []

    def parse(self, content: bytes) -> None:
        parser = expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text.append
        parser.Parse(content, True)

    def _start(self, name: str, _: object) -> None:
        tag = name.rpartition(":")[2]
        self._open_tags.append(tag)
        self._text.clear()
        if tag in ("Folder", "Document"):
            self._layers.append(self._layers[-1])
        elif tag == "Placemark":
            self._placemarks += 1
        elif tag == "Track":
            self.tracks.append(_Track(self._placemarks, self._layers[-1]))

    def _end(self, _: str) -> None:
        tag, text = self._open_tags.pop(), "".join(self._text).strip()
        parent = self._open_tags[-1]
        if tag in ("Folder", "Document"):
            self._layers.pop()
        elif tag == "name" and parent in ("Folder", "Document"):
            self._layers[-1] = text
        elif tag == "when" and parent == "Track":
            self.tracks[-1].times.append(text)
        elif tag == "coord" and parent == "Track":
            self.tracks[-1].positions.append(text)


def open_kml_tracks(path: Path, layer: str | None) -> Table | None:
    """A row for each point of the tracks; None if the file, or the layer, has no track."""
    parser = _Parser(path.stem)
    try:
        parser.parse(_content(path))
    except expat.ExpatError as error:
        raise OSError(error) from error
    rows = []
    for track in parser.tracks:
        if layer and track.layer != layer:
            continue
        if track.times and len(track.times) != len(track.positions):
            raise InputError(
                f"A track of {path.name} has {len(track.times):,} times for"
                f" {len(track.positions):,} points; export it again, or convert it to GPX."
            )
        times = track.times or [""] * len(track.positions)
        for time, position in zip(times, track.positions, strict=True):
            longitude, latitude, *_ = *position.replace(",", " ").split(), "", ""
            rows.append((str(track.placemark), time, longitude, latitude))
    if not rows:
        return None
    points = pa.table(list(zip(*rows, strict=True)), _FIELDS)
    return Table(path.name, _FIELDS, lambda wanted, _: iter([points.select(wanted)]))


def _content(path: Path) -> bytes:
    if path.suffix.lower() == ".kml":
        return path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        documents = [name for name in archive.namelist() if name.lower().endswith(".kml")]
        return archive.read(documents[0]) if documents else b""
