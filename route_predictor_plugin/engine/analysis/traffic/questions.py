"""Checks what every question about the observed trips is given."""

import numpy as np

from ...core.answers import Place
from ...core.arrays import Floats
from ...core.errors import InputError
from ...roads.projection import to_metres
from ...storage.contents import Contents
from ..periods import Period, read_period
from ..picking import snap


def observed_period(contents: Contents, text: str | None) -> Period:
    """As `read_period`, but a study with no trips is refused."""
    if not len(contents.matched):
        raise InputError("This study has only roads, so no trips were observed; add GPS to it.")
    return read_period(contents, text)


def xy_near_roads(contents: Contents, place: Place) -> Floats:
    """A place as (x, y). One that is far from every road is refused."""
    snap(contents, place, "the place")
    return to_metres(contents.network.centre, np.array([place], float))[0]
