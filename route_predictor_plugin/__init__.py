"""Route Predictor, a QGIS plugin."""

from typing import Any


def classFactory(iface: Any) -> Any:
    """QGIS's entry point. The import is local, because the engine's Python has no QGIS."""
    from .plugin import RoutePredictorPlugin

    return RoutePredictorPlugin(iface)
