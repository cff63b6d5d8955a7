"""What the matcher learns from the training trips, so that nobody has to tune it."""

from dataclasses import dataclass, field

import numpy as np

from ..core.arrays import Floats, Ragged
from ..core.modes import Mode
from ..roads.network import Network
from ..roads.snapping import Grid
from .assembly import Matches
from .graph import make_graph
from .matcher import Matcher
from .model import Model

_USUAL_NOISE_M, _LEAST_NOISE_M = 6.0, 4.0  # No map is drawn much better than the least.
_FIRST_GUESS_M = 12.0  #: Wide, since a guess that is too narrow never sees the real noise.
_MEAN_ERROR = 0.884  #: The mean size of an error, in units of the scale of the model's Student's t.
_USUAL_DETOUR = 0.1  #: As a share of the mode's usual speed.
_PRIOR_FIXES, _PRIOR_S, _PRIOR_M = 20, 1800.0, 5000.0  #: What the usual values count as.
_QUIET_COST_PER_M = 0.002  #: For a class that gets 1/e of the usual traffic.
_QUIETEST = 3.0


@dataclass(frozen=True)
class Estimates:
    """They are rounded, so that a rounding error in the input does not change them."""

    noise_m: float
    detour_mps: float  #: Metres driven beyond the line through the fixes, for each second.
    class_cost_per_m: dict[str, float] = field(default_factory=dict)

    def matcher(self, network: Network, grid: Grid, mode: Mode) -> Matcher:
        classes, names = network.classes
        cost_per_m = np.array([self.class_cost_per_m.get(name, 0.0) for name in names])[classes]
        model = Model(
            noise_m=self.noise_m,
            radius_m=min(max(7 * self.noise_m, 70.0), 200.0),
            spacing_m=3 * self.noise_m,
            detour_mps=self.detour_mps,
            usual_speed_mps=mode.usual_speed_mps,
        )
        return Matcher(network.centre, make_graph(network, grid, cost_per_m), model)


def estimate(network: Network, grid: Grid, mode: Mode, lonlat: Ragged, time_s: Floats) -> Estimates:
    """Match a sample of trips, and match it again with what that showed."""
    estimates = Estimates(_FIRST_GUESS_M, _USUAL_DETOUR * mode.usual_speed_mps)
    for _ in range(2):
        matches = estimates.matcher(network, grid, mode).match(lonlat, time_s)
        estimates = Estimates(
            _noise_m(matches), _detour_mps(matches, mode), _class_costs(matches, network)
        )
    return estimates


def _noise_m(matches: Matches) -> float:
    """From the median over the fixes of their route's fit, which a few wild trips do not move."""
    fit_m = np.repeat(matches.routes["fit_m"], matches.routes["fixes"])
    seen_m = np.median(fit_m) / _MEAN_ERROR if len(fit_m) else 0.0
    noise_m = np.average([seen_m, _USUAL_NOISE_M], weights=[len(fit_m), _PRIOR_FIXES])
    return round(max(float(noise_m), _LEAST_NOISE_M), 1)


def _detour_mps(matches: Matches, mode: Mode) -> float:
    timed = matches.routes[matches.routes["duration_s"] > 0]
    detour_m = np.clip(timed["length_m"] - timed["straight_m"], 0, timed["straight_m"]).sum()
    usual_m = _USUAL_DETOUR * mode.usual_speed_mps * _PRIOR_S
    return round(float((detour_m + usual_m) / (timed["duration_s"].sum() + _PRIOR_S)), 2)


def _class_costs(matches: Matches, network: Network) -> dict[str, float]:
    """Roads of a class that gets less traffic than the usual road driven cost more."""
    (classes, names), roads = network.classes, matches.roads.values
    if not len(roads):
        return {}
    driven_m = np.bincount(classes[roads], network.length_m[roads], len(names))
    built_m = np.bincount(classes, network.length_m)
    traffic = np.log((driven_m + _PRIOR_M) / (built_m + _PRIOR_M * built_m.sum() / driven_m.sum()))
    quietness = np.clip(np.average(traffic, weights=driven_m) - traffic, 0, _QUIETEST)
    return dict(zip(names, (_QUIET_COST_PER_M * quietness).round(4).tolist(), strict=True))
