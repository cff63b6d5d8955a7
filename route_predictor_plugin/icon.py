"""The plugin's icon."""

from pathlib import Path

from qgis.PyQt.QtGui import QIcon


def plugin_icon() -> QIcon:
    """`resources/` lies inside an installed plugin, and beside the package in a checkout."""
    places = (folder / "resources" / "icon.svg" for folder in Path(__file__).parents[:2])
    return QIcon(str(next(place for place in places if place.exists())))
