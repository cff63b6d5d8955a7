"""Where drivers go between two places: each road's use, and the main alternative routes."""

import numpy as np
from scipy import sparse

from ..core.answers import Alternative, RoadUse
from ..core.arrays import Bools, Floats, Ints, Ragged
from ..models.base import Queries
from ..roads.drawing import road_lines
from ..roads.search import road_within
from ..storage.contents import Contents
from .closures import open_directions
from .picking import as_lines
from .route_figures import RouteFigures, finite_or_none
from .routing import choice_model

_LEAST_USE = 0.01  #: Roads with a lower probability of use are not listed.
_SAMPLES = 600  #: Routes drawn from the model.
_CANDIDATES = 150  #: Only the first of them can become alternatives.
_MOST_ALTERNATIVES = 5
_MOST_OVERLAP = 0.7  #: An alternative's F1 by length with each earlier one is below this.
_LEAST_SHARE = 0.03  #: An alternative is the closest one for at least this share of the samples.


def road_use(contents: Contents, query: Queries, closed: Bools) -> list[RoadUse]:
    """Each road's probability of use, and its change from the same trip with every road open."""
    model = choice_model(contents)
    use = model.road_use(open_directions(query, closed), closed)
    before = model.road_use(query, np.zeros_like(closed)) if closed.any() else use
    roads = np.flatnonzero(np.maximum(use, before) >= _LEAST_USE)
    lines = as_lines(road_lines(contents.network, roads))
    columns = roads.tolist(), lines, use[roads].tolist(), (use - before)[roads].tolist()
    return [RoadUse(*row) for row in zip(*columns, strict=True)]


def alternatives(
    contents: Contents, query: Queries, closed: Bools, predicted: Ragged | None
) -> list[Alternative]:
    """The route-choice model's route, and the sampled routes that best represent the others.

    `predicted` is the model's route, if it has been found already.
    """
    model = choice_model(contents)
    routes = model.routes(query, closed) if predicted is None else predicted
    shares: Floats = np.ones(1)
    if road_within(query.ends).item() < 0:
        distribution, _ = model.distribution(query, closed)
        if distribution is not None:
            samples = distribution.sample(_SAMPLES, np.random.default_rng(0))
            routes = Ragged.concatenate([routes, samples])
            chosen, shares = _medoids(_overlaps(routes, contents.network.length_m))
            routes = routes.take(chosen)
    figures = RouteFigures.of_one_query(contents, query, routes)
    times_s = map(finite_or_none, figures.time_s)
    columns = as_lines(figures.lines), figures.length_m.tolist(), times_s, shares.tolist()
    return [Alternative(*row) for row in zip(*columns, strict=True)]


def _overlaps(routes: Ragged, length_m: Floats) -> Floats:
    """F1 by length, with a row for each of the first `_CANDIDATES` routes and a column for all."""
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
