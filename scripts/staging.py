"""Lays out the plugin's folder as QGIS wants it: for the zip, for run.py and for the tests."""

import configparser
import shutil
from pathlib import Path

from environment import ROOT

PLUGIN = "route_predictor_plugin"


def stage(folder: Path) -> Path:
    """Copy the plugin into `folder`, in place of any earlier copy, and return its path."""
    plugin = folder / PLUGIN
    shutil.rmtree(plugin, ignore_errors=True)
    # The copies keep their times, by which numba knows that its compiled kernels still hold.
    shutil.copytree(ROOT / PLUGIN, plugin, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    shutil.copytree(ROOT / "resources", plugin / "resources")
    for name in ("metadata.txt", "LICENSE"):
        shutil.copy2(ROOT / name, plugin)
    return plugin


def enable(profile: Path) -> None:
    """Tick the plugin in a QGIS profile, for the window and for `qgis_process` alike."""
    file = profile / "QGIS" / "QGIS3.ini"
    settings = configparser.RawConfigParser(delimiters="=")
    settings.optionxform = str  # type: ignore[assignment]
    settings.read(file, encoding="utf-8")
    settings.read_dict({"PythonPlugins": {PLUGIN: "true"}})
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("w", encoding="utf-8") as stream:
        settings.write(stream, space_around_delimiters=False)
