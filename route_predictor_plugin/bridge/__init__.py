"""Joins QGIS to the engine, which runs in a process of its own."""
