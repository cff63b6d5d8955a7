"""Measures how near the GPS lies to the roads, and detects a shift that `gps.shifts` can undo."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy  # Each of its parts loads when it is first used.

from ..core.arrays import Floats
from ..core.errors import QuestionError
from ..core.findings import Finding
from ..gps.reading import Gps
from ..gps.shifts import MAP_GRIDS, unshifted
from ..roads.projection import to_metres
from ..roads.snapping import Grid, RoadIndex

_SAMPLE_FIXES = 600
_REACH_M = 100.0  #: A fix with no road this near is taken to be off the map.
#: A fix's fit is a Gaussian of its distance from the nearest road, with this scale: 1 on the road.
_FIT_M = 8.0
_GOOD_FIT = 0.7  #: With this mean fit, no shift is looked for.
#: A shift must reach this mean fit, and gain this much. With few places it must gain more.
_LEAST_FIT, _LEAST_GAIN = 0.55, 0.15
_PLACE_M, _LEAST_PLACES = 50.0, 40  #: The fixes must visit this many squares of this size.
_LEAST_SHIFT_M, _MOST_SHIFT_M, _CELL_M = 15.0, 1000.0, 10.0
_PEAKS = 12  #: So many of the shifts with most votes are measured exactly, and may be offered.
_AS_GOOD = 0.03  #: Fits this close cannot be told apart.
#: A shift is well defined if missing it by this much, in any direction, loses this much of its fit.
_MISS_M, _MISS_LOSS = 40.0, 0.1
_CHINA = (72.0, 17.0), (136.0, 54.0)
_AROUND = np.array([(east, north) for east in (0, -1, 1) for north in (0, -1, 1)], float)


class _Shift(NamedTuple):
    setting: str  #: The value of `gps_shift` that undoes it.
    metres: Floats  #: East and north.
    distance_m: Floats  #: From each fix to the nearest road, without the shift.

    @property
    def fit(self) -> float:
        return _total_fit(self.distance_m)

    def __str__(self) -> str:
        east_m, north_m = self.metres
        east = f"{abs(east_m):.0f} m {'west' if east_m < 0 else 'east'}"
        return f"{east} and {abs(north_m):.0f} m {'south' if north_m < 0 else 'north'}"


def check_gps(source: Gps, centre: tuple[float, float], index: RoadIndex) -> list[Finding]:
    """Say how near the fixes lie to the roads, and ask if a shift would put them on the roads."""
    lonlat = source.sample_lonlat[:: len(source.sample_lonlat) // _SAMPLE_FIXES + 1]
    distance_m = _distances_m(index, to_metres(centre, lonlat))
    near_m = distance_m[distance_m <= _REACH_M]
    is_good = _total_fit(near_m) > _GOOD_FIT * len(near_m) and len(near_m) > len(lonlat) / 2
    shifts = [] if is_good else _better_shifts(lonlat, centre, index, distance_m)
    given = source.settings.gps_shift
    if shifts and not given:
        raise _question(shifts)
    off_map = 1 - len(near_m) / len(lonlat)
    parts = [f"Usually {np.median(near_m):.0f} m"] if len(near_m) else []
    if off_map >= 0.005:
        parts.append(f"{off_map:.0%} of the fixes are over {_REACH_M:.0f} m away")
    findings = [Finding("GPS", "Distance from roads", "; ".join(parts), off_map > 0.5)]
    if given:
        rest = f"; the fixes still lie {shifts[0]} of the roads" if shifts else ""
        findings.append(Finding("GPS", "Shift", f"{given} undone{rest}", bool(rest), "gps_shift"))
    return findings


def _question(shifts: list[_Shift]) -> QuestionError:
    best = shifts[0]
    if len(shifts) > 1:
        found = (
            "The GPS is shifted from the roads, as by a wrong datum, and the streets repeat so that"
            " several shifts fit equally; set gps_shift to the right one in metres east and north"
            f" ({' or '.join(each.setting for each in shifts)})"
        )
    else:
        cause = f"China's {best.setting.upper()}" if best.setting in MAP_GRIDS else "a wrong datum"
        found = (
            f"The GPS lies about {best} of the roads that it follows, as with {cause}; to undo"
            f" that, set gps_shift to {best.setting}"
        )
    answers = {f"Undo a shift of {each}": {"gps_shift": each.setting} for each in shifts}
    answers["Match it as it is"] = {"gps_shift": "0,0"}
    return QuestionError(f"{found}, or to 0,0 to match it as it is.", answers)


def _distances_m(index: RoadIndex, xy: Floats) -> Floats:
    """Infinite for a fix that is off the map."""
    return index.nearest(xy, _REACH_M, 1).distance_m[:, 0]


def _total_fit(distance_m: Floats) -> float:
    return float(np.exp(-0.5 * (distance_m / _FIT_M) ** 2).sum())


def _better_shifts(
    lonlat: Floats, centre: tuple[float, float], index: RoadIndex, distance_m: Floats
) -> list[_Shift]:
    """The shifts that fit best, if they fit far better than none. A grid of streets has several."""
    xy = to_metres(centre, lonlat)
    shifts = [*_map_grids(lonlat, centre, index), *_steady_shifts(xy, index)]
    best_fit = max((each.fit for each in shifts), default=0.0)
    convincing = []
    for shift in shifts:
        on_map = np.minimum(distance_m, shift.distance_m) <= _REACH_M
        places = len(np.unique(xy[shift.distance_m <= _REACH_M] // _PLACE_M, axis=0))
        if places < _LEAST_PLACES or np.hypot(*shift.metres) < _LEAST_SHIFT_M:
            continue
        gain = (shift.fit - _total_fit(distance_m)) / on_map.sum()
        is_better = gain > max(_LEAST_GAIN, 2 / np.sqrt(places))
        if is_better and shift.fit > max(_LEAST_FIT * on_map.sum(), (1 - _AS_GOOD) * best_fit):
            convincing.append(shift)
    if convincing and convincing[0].setting in MAP_GRIDS:
        return convincing[:1]
    return sorted(convincing, key=lambda each: np.hypot(*each.metres))


def _map_grids(lonlat: Floats, centre: tuple[float, float], index: RoadIndex) -> Iterator[_Shift]:
    if (np.clip(centre, *_CHINA) == centre).all():
        for name in MAP_GRIDS:
            true = to_metres(centre, unshifted(lonlat, name))
            metres = np.median(to_metres(centre, lonlat) - true, axis=0)
            yield _Shift(name, metres, _distances_m(index, true))


def _steady_shifts(xy: Floats, index: RoadIndex) -> Iterator[_Shift]:
    """Refine the peaks of the vote by pattern search, and keep those that are well defined.

    A straight track beside a straight road is not, as it fits anywhere along that road.
    """

    def fits(shifts_m: Floats) -> Floats:
        distance_m = _distances_m(index, xy - shifts_m[:, None]).reshape(len(shifts_m), -1)
        return np.array([_total_fit(each) for each in distance_m])

    found: list[Floats] = []
    for metres in _peaks_of_vote(xy, index.grid):
        for step_m in (8, 4, 2, 1):
            tried = metres + step_m * _AROUND
            metres = tried[fits(tried).argmax()]
        fit, *missed = fits(metres + _MISS_M * _AROUND)
        is_new = all(np.hypot(*(metres - each)) > _MISS_M for each in found)
        if is_new and max(missed) < (1 - _MISS_LOSS) * fit:
            found.append(metres)
            metres = (metres / 5).round() * 5 + 0.0  # Good to about 5 m. + 0.0 turns -0 into 0.
            setting = f"{metres[0]:.0f},{metres[1]:.0f}"
            yield _Shift(setting, metres, _distances_m(index, xy - metres))


def _peaks_of_vote(xy: Floats, grid: Grid) -> Floats:
    """A Hough transform: each fix votes once for every shift that would put it on a road."""
    pieces, half = grid.pieces, round(_MOST_SHIFT_M / _CELL_M)
    start = np.column_stack([pieces["x"], pieces["y"]])
    span = np.column_stack([pieces["dx"], pieces["dy"]]) * pieces["length_m"][:, None]
    along = np.linspace(0, 1, round(grid.cell_m / _CELL_M) + 1)[:, None, None]
    tree = scipy.spatial.KDTree(start, balanced_tree=False)
    votes = np.zeros((2 * half + 1,) * 2)
    for fix in xy[np.isfinite(xy).all(axis=1)][:: len(xy) // 300 + 1]:
        near = np.array(tree.query_ball_point(fix, _MOST_SHIFT_M, p=np.inf), int)
        cells = np.rint((fix - start[near] - along * span[near]) / _CELL_M).astype(int) + half
        cells = cells.clip(0, 2 * half)
        votes[cells[..., 0], cells[..., 1]] += 1  # An index that repeats is counted once.
    votes = scipy.ndimage.gaussian_filter(votes[1:-1, 1:-1], 1.0)
    is_peak = (votes == scipy.ndimage.maximum_filter(votes, 7)) & (votes > 0.7 * votes.max())
    shifts_m = (np.argwhere(is_peak) + 1 - half) * _CELL_M
    # Of a grid's many equal peaks, favour the nearest.
    score = votes[is_peak] * (1 - 0.1 * np.hypot(*shifts_m.T) / _MOST_SHIFT_M)
    return shifts_m[np.argsort(-score)[:_PEAKS]]
