"""The road network: reading, topology, turns, snapping and search."""
