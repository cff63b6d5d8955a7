"""Faults to inject into QGIS's own process."""

from contextlib import contextmanager

import pytest


@contextmanager
def full_disk(room_bytes):
    """No file can be written past this size."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
