"""Tells when a place's trips do not start on its nearest road."""

import numpy as np

from ...core.arrays import Floats
from ...roads.projection import to_metres
from ...storage.contents import Contents
from ..picking import snap_all

_NOTICEABLE_M = 10.0
_TIE_M = 0.1  #: A street that is only this much farther off is as near as the nearest.


def distances_moved_m(contents: Contents, lonlat: Floats, street_xy: Floats) -> Floats:
    """From each place's nearest road to the spot on a street that stands for it; 0 if it is near.

    Each place must have a road within reach.
    """
    roads, along_m = snap_all(contents, lonlat)
    nearest_xy = contents.network.point_at(roads[:, 0], along_m[:, 0])
    xy = to_metres(contents.network.centre, lonlat)
    farther_m = np.linalg.norm(street_xy - xy, axis=1) - np.linalg.norm(nearest_xy - xy, axis=1)
    moved_m = np.linalg.norm(street_xy - nearest_xy, axis=1)
    return np.where((farther_m > _TIE_M) & (moved_m >= _NOTICEABLE_M), moved_m, 0.0)
