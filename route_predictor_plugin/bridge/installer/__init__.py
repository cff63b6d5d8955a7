"""Finds the engine's Python, and installs it."""
