"""What the matcher learns from the training trips, so that nobody has to tune it."""

from dataclasses import dataclass, field

import numpy as np

from ..core.arrays import Floats, Ragged
from ..core.modes import Mode
from ..roads.classes import osm_class
from ..roads.network import Network
from ..roads.snapping import Grid
from .assembly import Matches
from .ferries import Ferries
from .graph import make_graph
from .hmm import Hmm
from .matcher import Matcher

_USUAL_NOISE_M = 6.0
_LEAST_NOISE_M = 4.0  #: The road layer's own error is about this large, however good the GPS.
_FIRST_GUESS_M = 12.0  #: High, since a low guess takes noisy fixes for outliers and stays low.
_MEAN_ERROR = 0.884  #: The mean absolute value of Student's t with 8 degrees of freedom.
_USUAL_DETOUR = 0.1  #: As a share of the mode's usual speed.
#: Each estimate is shrunk towards its usual value, which weighs as much as this much data.
_PRIOR_FIXES, _PRIOR_S, _PRIOR_M = 20, 1800.0, 5000.0
#: A class of road costs this much per metre, times the log of how much less traffic it gets than
#: the roads usually driven. That log is capped at `_QUIETEST`.
_QUIET_COST_PER_M, _QUIETEST = 0.002, 3.0


@dataclass(frozen=True)
class Estimates:
    """The estimated parameters, rounded so that tiny changes to the input do not change them."""

    noise_m: float
    detour_mps: float  #: Metres driven beyond the line through the fixes, for each second.
    class_cost_per_m: dict[str, float] = field(default_factory=dict)

    def matcher(self, network: Network, grid: Grid, mode: Mode) -> Matcher:
        classes, names = network.classes
        cost_per_m = np.array([self.class_cost_per_m.get(name, 0.0) for name in names])[classes]
        hmm = Hmm(
            noise_m=self.noise_m,
            radius_m=min(max(7 * self.noise_m, 70.0), 200.0),
            spacing_m=3 * self.noise_m,
            detour_mps=self.detour_mps,
            usual_speed_mps=mode.usual_speed_mps,
        )
        is_ferry = np.array([osm_class(name) == "ferry" for name in names])[classes]
        ferries = Ferries(grid, is_ferry) if is_ferry.any() else None
        return Matcher(network.centre, make_graph(network, grid, cost_per_m), hmm, ferries)


def estimate(network: Network, grid: Grid, mode: Mode, lonlat: Ragged, time_s: Floats) -> Estimates:
    """Two rounds of matching a sample of trips, and estimating the parameters from its routes."""
    estimates = Estimates(_FIRST_GUESS_M, _USUAL_DETOUR * mode.usual_speed_mps)
    for _ in range(2):
        matches = estimates.matcher(network, grid, mode).match(lonlat, time_s)
        estimates = Estimates(
            _noise_m(matches), _detour_mps(matches, mode), _class_costs(matches, network)
        )
    return estimates


def _noise_m(matches: Matches) -> float:
    """The noise, from the routes' median fit weighted by fixes, which is robust to bad trips."""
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
