"""Writes layers to files, whole or not at all."""
