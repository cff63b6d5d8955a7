"""Route Predictor, a QGIS plugin."""
