"""Where drivers go between two places: each road's use, and the main alternative routes."""

import numpy as np
from scipy import sparse

from ..core.answers import Alternative, RoadUse
from ..core.arrays import Floats, Ints, Ragged
from ..roads.drawing import road_lines
from .legs import Itinerary, joined
from .picking import as_lines
from .route_figures import ItineraryFigures, finite_or_none
from .trip_plan import TripPlan

_LEAST_USE = 0.01  #: Roads with a lower probability of use are not listed.
_SAMPLES = 600  #: Routes drawn from the model.
_CANDIDATES = 150  #: Alternatives are chosen among this many of the samples, for speed.
_MOST_ALTERNATIVES = 5
_MOST_OVERLAP = 0.7  #: An alternative's F1 by length with each earlier one is below this.
_LEAST_SHARE = 0.03  #: An alternative is the closest one for at least this share of the samples.


def road_use(plan: TripPlan) -> list[RoadUse]:
    """Each road's probability of use, and its change from the same trip without the scenario."""
    use = _use_by_any_leg(plan)
    before = use if plan.scenario.is_unchanged else _use_by_any_leg(plan.before)
    roads = np.flatnonzero(np.maximum(use, before) >= _LEAST_USE)
    lines = as_lines(road_lines(plan.scenario.network, roads))
    columns = roads.tolist(), lines, use[roads].tolist(), (use - before)[roads].tolist()
    return [RoadUse(*row) for row in zip(*columns, strict=True)]


def alternatives(plan: TripPlan) -> list[Alternative]:
    """The route-choice model's route, and the sampled routes that best represent the others."""
    scenario, legs = plan.scenario, plan.legs
    model, rng = scenario.choice(), np.random.default_rng(0)
    by_leg = []
    for leg in legs:
        route, samples = model.routes(*leg), model.sample(*leg, _SAMPLES, rng)
        if not samples.rows:  # The leg stays on one road.
            samples = route.take(np.zeros(_SAMPLES, int))
        by_leg.append(Ragged.concatenate([route, samples]))
    chosen, shares = _medoids(_overlaps(joined(by_leg), scenario.network.length_m))
    figures = ItineraryFigures(
        scenario, [Itinerary(legs, [each.take(row) for each in by_leg]) for row in chosen[:, None]]
    )
    times_s = map(finite_or_none, figures.time_s)
    columns = figures.lines(), figures.length_m.tolist(), times_s, shares.tolist()
    return [Alternative(*row) for row in zip(*columns, strict=True)]


def _use_by_any_leg(plan: TripPlan) -> Floats:
    """The probability that at least one leg uses each road, if the legs are independent."""
    model = plan.scenario.choice()
    unused = np.ones(model.network.roads)
    for leg in plan.legs:
        unused *= 1 - model.road_use(*leg)
    return 1 - unused


def _overlaps(routes: Ragged, length_m: Floats) -> Floats:
    """The F1 by length of each of the first `_CANDIDATES` routes (rows) with every route."""
    roads, column = np.unique(routes.values, return_inverse=True)
    uses = sparse.csr_array((np.ones(len(column), bool), column, routes.offsets)).toarray()
    used_m = uses * length_m[roads].astype(np.float32)
    total_m = used_m.sum(axis=1)
    # A dense product would wake the BLAS threads, whose busy waiting slows the next click.
    shared_m = sparse.csr_array(uses[:_CANDIDATES]) @ used_m.T
    return 2 * shared_m / (total_m[:_CANDIDATES, None] + total_m)


def _medoids(overlaps: Floats) -> tuple[Ints, Floats]:
    """Greedy k-medoids: start from route 0, and add the candidate that most raises the overlap.

    Returns the chosen routes, and the share of the samples (all routes but 0) that is closest to
    each, with the largest share first.
    """
    chosen = [0]
    while len(chosen) < _MOST_ALTERNATIVES:
        best_so_far = overlaps[chosen].max(axis=0)
        is_eligible = best_so_far[: len(overlaps)] < _MOST_OVERLAP
        is_eligible &= (overlaps > best_so_far).mean(axis=1) >= _LEAST_SHARE
        if not is_eligible.any():
            break
        gain = np.maximum(overlaps - best_so_far, 0).sum(axis=1)
        chosen.append(int(np.argmax(np.where(is_eligible, gain, 0))))
    closest = overlaps[chosen, 1:].argmax(axis=0)
    shares = np.bincount(closest, minlength=len(chosen)) / _SAMPLES
    order = np.argsort(-shares, kind="stable")
    return np.array(chosen)[order], shares[order]
