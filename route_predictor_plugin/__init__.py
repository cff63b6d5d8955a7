"""Route Predictor, a QGIS plugin."""

from typing import Any


def classFactory(iface: Any) -> Any:
    """QGIS's way in. The import is in here because the engine's Python has no QGIS."""
    from .plugin import RoutePredictorPlugin

    return RoutePredictorPlugin(iface)
