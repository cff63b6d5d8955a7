"""Lays out the plugin's folder as QGIS wants it: for the zip, for run.py and for the tests."""

import configparser
import shutil
from pathlib import Path

from environment import ROOT, WINDOWS

PLUGIN = "route_predictor_plugin"


def stage(folder: Path, *, linked: bool = False) -> Path:
    """Put the plugin in `folder`, in place of any earlier copy, and return its path.

    A `linked` plugin runs the checkout's own files, and so shares its compiled kernels.
    """
    plugin = folder / PLUGIN
    ignore = shutil.ignore_patterns("__pycache__", ".*")
    sources = [each for each in (ROOT / PLUGIN).iterdir() if not ignore("", [each.name])]
    sources += [ROOT / name for name in ("metadata.txt", "LICENSE", "resources")]
    if linked and all((plugin / each.name).resolve() == each for each in sources):
        return plugin
    shutil.rmtree(plugin, ignore_errors=True)
    plugin.mkdir(parents=True)
    for source in sources:
        if linked:
            (plugin / source.name).symlink_to(source)
        elif source.is_dir():
            shutil.copytree(source, plugin / source.name, ignore=ignore)
        else:
            shutil.copy2(source, plugin)
    return plugin


def enable(profile: Path) -> None:
    """Tick the plugin in a QGIS profile, for the window and for `qgis_process` alike."""
    file = profile / "QGIS" / "QGIS3.ini"
    settings = configparser.RawConfigParser(delimiters="=")
    settings.optionxform = str  # type: ignore[assignment]
    settings.read(file, encoding="utf-8")
    if settings.get("PythonPlugins", PLUGIN, fallback="") != "true":
        settings.read_dict({"PythonPlugins": {PLUGIN: "true"}})
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("w", encoding="utf-8") as stream:
            settings.write(stream, space_around_delimiters=False)


def make_profile(folder: Path) -> dict[str, str]:
    """Make a QGIS profile with this checkout's plugin, and return the variables that choose it."""
    profile = folder / "profiles" / "default"
    stage(profile / "python" / "plugins", linked=not WINDOWS)  # Links need a privilege there.
    enable(profile)
    return {"QGIS_CUSTOM_CONFIG_PATH": str(folder)}
