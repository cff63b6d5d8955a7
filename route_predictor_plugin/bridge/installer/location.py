"""Finds the Python that runs the engine, and the variables to start it with."""

import json
import os
import sys
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from qgis.core import QgsApplication, QgsSettings

from .needs import REQUIREMENTS, WINDOWS, missing

OWN_PYTHON_SETTING = "route_predictor/python"
OWN_PYTHON_VARIABLE = "ROUTE_PREDICTOR_PYTHON"
#: Variables that would make another Python, or its GDAL and PROJ, load QGIS's files.
_QGIS_PREFIXES = ("PYTHON", "__PYVENV", "PROJ_", "GDAL_", "GEOTIFF_", "QT_", "VIRTUAL_ENV")


@dataclass(frozen=True)
class Engine:
    """A Python that has the engine's libraries."""

    python: Path
    variables: dict[str, str]


@dataclass(frozen=True)
class Receipt:
    """What the private environment was built for. It is written last, as proof of success."""

    requirements: str
    torch: str

    @property
    def is_current(self) -> bool:
        return self.requirements == REQUIREMENTS.read_text(encoding="utf-8")

    @staticmethod
    def path() -> Path:
        return environment() / "receipt.json"

    @classmethod
    def read(cls) -> "Receipt | None":
        # An upgrade of the system can take away the Python that the environment links to.
        if not (cls.path().exists() and private_python().exists()):
            return None
        return cls(**json.loads(cls.path().read_text(encoding="utf-8")))

    def write(self) -> None:
        draft = self.path().with_suffix(".draft")
        draft.write_text(json.dumps(asdict(self)), encoding="utf-8")
        draft.replace(self.path())


def find_engine() -> Engine | None:
    """The user's own Python, else the private one, else QGIS's if that has everything."""
    chosen = own_python()
    if chosen is not None and chosen.exists():
        return Engine(chosen, clean_variables())
    receipt = Receipt.read()
    if receipt is not None and receipt.is_current:
        return Engine(private_python(), clean_variables())
    python = qgis_python()
    if python is not None and _qgis_has_everything():
        return Engine(python, {**os.environ, "PROJ_NETWORK": "OFF"})
    return None


def home() -> Path:
    """The engine's folder. It is outside the plugin's, which QGIS replaces at each update."""
    return Path(QgsApplication.qgisSettingsDirPath(), "route_predictor")


def environment() -> Path:
    return home() / "env"


def private_python() -> Path:
    return environment() / ("Scripts/python.exe" if WINDOWS else "bin/python")


def own_python() -> Path | None:
    chosen = os.environ.get(OWN_PYTHON_VARIABLE) or QgsSettings().value(OWN_PYTHON_SETTING)
    return Path(chosen) if chosen else None


def remember_own_python(python: Path | None) -> None:
    QgsSettings().setValue(OWN_PYTHON_SETTING, str(python or ""))


def qgis_python() -> Path | None:
    """The interpreter that QGIS embeds. On Windows and macOS, `sys.executable` is QGIS itself."""
    prefix, beside = Path(sys.prefix), Path(sys.executable).parent
    places = [
        prefix / "python.exe",  # OSGeo4W, the standalone installer and conda on Windows
        prefix / "bin" / "python{}.{}".format(*sys.version_info),  # Linux, and conda elsewhere
        beside / "python",  # QGIS.app/Contents/MacOS, in the vcpkg builds
        beside / "bin" / "python3",  # and in the older ones
    ]
    return next((place for place in places if place.is_file()), None)


def clean_variables() -> dict[str, str]:
    """The environment variables for any Python but QGIS's own.

    PROJ's network access is off, since fetching a grid would reveal where the GPS lies.
    """
    kept = {k: v for k, v in os.environ.items() if not k.upper().startswith(_QGIS_PREFIXES)}
    if root := os.environ.get("OSGEO4W_ROOT"):
        # Drop every path into QGIS's folder. Its DLLs on the PATH stop torch from loading, and
        # its file of certificates would replace the system's.
        kept = {k: rest for k, v in kept.items() if (rest := _outside(Path(root), v))}
    return kept | {"PROJ_NETWORK": "OFF"}


def _outside(root: Path, paths: str) -> str:
    """A list of paths, such as PATH, without those under `root`."""
    parts = paths.split(os.pathsep)
    return os.pathsep.join(part for part in parts if not Path(part).is_relative_to(root))


@cache
def _qgis_has_everything() -> bool:
    return not missing()
