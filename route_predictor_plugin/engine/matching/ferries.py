"""Puts the fixes of a ferry crossing on the ferry's line, which a ship follows only roughly."""

import numpy as np
import scipy  # Each of its parts loads when it is first used.

from ..core.arrays import Bools, Floats, Ints
from ..roads.snapping import Grid

_ASTRAY_M = 1000.0  #: A ship may be this far from its line.
_AFLOAT_M = 80.0  #: A fix near a ferry's line is afloat if no other road comes this near.
_LANDING_M = 200.0  #: A crossing begins and ends this near to the line, and is longer than this.


class Ferries:
    def __init__(self, grid: Grid, is_ferry: Bools) -> None:
        """`is_ferry` marks the roads that are ferries. There must be some."""
        points = np.column_stack([grid.pieces["x"], grid.pieces["y"]])
        on_ferry = is_ferry[grid.pieces["road"]]
        pieces = grid.pieces[on_ferry]
        spans = np.column_stack([pieces["dx"], pieces["dy"]]) * pieces["length_m"][:, None]
        along = np.linspace(0, 1, 9)[:, None, None]
        self._lines = scipy.spatial.KDTree((points[on_ferry] + along * spans).reshape(-1, 2))
        self._land = scipy.spatial.KDTree(points[~on_ferry], balanced_tree=False)

    def snap(self, xy: Floats, offsets: Ints) -> None:
        """Move each run of fixes that is afloat between two landings. `offsets` bound the trips."""
        astray_m, nearest = self._lines.query(xy, distance_upper_bound=_ASTRAY_M)
        is_afloat = np.isfinite(astray_m)
        is_afloat[is_afloat] = self._land.query(xy[is_afloat])[0] > _AFLOAT_M
        is_afloat[np.isin(np.arange(len(xy)), [offsets[:-1], offsets[1:] - 1])] = False
        # No trip's first or last fix is afloat, so each run has a fix of its trip on either side.
        for before, last in np.flatnonzero(np.diff(is_afloat)).reshape(-1, 2):
            has_landings = max(astray_m[before], astray_m[last + 1]) <= _LANDING_M
            if has_landings and np.hypot(*(xy[last + 1] - xy[before])) > _LANDING_M:
                xy[before + 1 : last + 1] = self._lines.data[nearest[before + 1 : last + 1]]
