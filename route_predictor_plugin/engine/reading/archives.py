"""Finds the layers and tables in a zip file, whatever folders they are in."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

_LAYER_FILES = (
    *(".gpkg", ".geojson", ".geojsonl", ".fgb", ".gml", ".tab", ".mif", ".sqlite", ".dxf"),
    *(".gpx", ".kml"),
)


def members(path: Path) -> list[PurePosixPath]:
    """The files in the zip, without the hidden ones that macOS adds."""
    with zipfile.ZipFile(path) as archive:
        files = [PurePosixPath(each.filename) for each in archive.infolist() if not each.is_dir()]
    return [
        file for file in files if not any(part.startswith((".", "__MACOSX")) for part in file.parts)
    ]


def datasets(path: Path) -> list[PurePosixPath]:
    """What GDAL can open in the zip: folders of shapefiles, geodatabases and single files."""
    found, files = [], members(path)
    for file in files:
        if file.suffix.lower() == ".shp" or file.parent.suffix.lower() == ".gdb":
            found.append(file.parent)
        elif file.suffix.lower() in _LAYER_FILES or (file.suffix == ".json" and len(files) == 1):
            found.append(file)
    return list(dict.fromkeys(found))


@contextmanager
def open_member(path: Path, member: PurePosixPath) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(path) as archive, archive.open(str(member)) as file:
        yield file
