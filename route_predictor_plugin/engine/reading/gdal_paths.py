"""Passes local paths through pyogrio to GDAL unchanged.

pyogrio parses every path as a URI: it drops what stands before a `!` or after a `;`, and has no
option or escape to stop that. So its parser is wrapped here. The wrapper acts only on the paths
that `gdal_path` returns, and other users of pyogrio in this process see no change.
"""

from pathlib import Path, PurePosixPath

import pyogrio.raw
import pyogrio.util

_ZIPS_WITH_A_DRIVER = (".shp.zip", ".gpkg.zip")  #: GDAL opens these without /vsizip/.
_parse_as_uri = pyogrio.util.vsi_path


class _LiteralPath(type(Path())):  # type: ignore[misc]  # Path has no subclasses before 3.12.
    """A path that must not be parsed."""


class _PathInZip(_LiteralPath):
    """The path of a zip file, followed by that of a file or folder in it."""


def path_in_zip(archive: Path, member: PurePosixPath) -> Path:
    """As `gdal_path`, for a file or folder in a zip file."""
    return _PathInZip(archive.absolute(), member) if member.parts else gdal_path(archive)


def gdal_path(path: Path) -> Path:
    """What to give pyogrio's readers, or `write_arrow`, in place of a local path.

    It does not protect `write_dataframe`, which parses the path a second time.
    """
    return _LiteralPath(path.absolute())


def _vsi_path(path: str | Path) -> str:
    if not isinstance(path, _LiteralPath):
        return str(_parse_as_uri(path))
    if isinstance(path, _PathInZip):
        return f"/vsizip/{path.as_posix()}"
    name = path.name.lower()
    if name.endswith(".zip") and not name.endswith(_ZIPS_WITH_A_DRIVER) and not path.is_dir():
        return f"/vsizip/{path}"
    return str(path)


pyogrio.util.vsi_path = pyogrio.raw.vsi_path = _vsi_path
