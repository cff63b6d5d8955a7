"""Where drivers go between two places: each road's use, and the really different routes."""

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
from .route_figures import RouteFigures, known
from .routing import choice_model

_LEAST_USE = 0.01
_SAMPLES, _CANDIDATES = 600, 150
_MOST_ROUTES = 5
_MOST_ALIKE = 0.7  #: Two routes are really different if their F1 by length is below this.
_LEAST_SHARE = 0.03


def road_use(contents: Contents, query: Queries, closed: Bools) -> list[RoadUse]:
    """Each road's probability of use, and its change from the same trip with every road open."""
    model = choice_model(contents)
    use = model.road_use(open_directions(query, closed), closed)
    before = model.road_use(query, np.zeros_like(closed)) if closed.any() else use
    roads = np.flatnonzero(np.maximum(use, before) >= _LEAST_USE)
    lines = as_lines(road_lines(contents.network, roads))
    columns = roads.tolist(), lines, use[roads].tolist(), (use - before)[roads].tolist()
    return [RoadUse(*row) for row in zip(*columns, strict=True)]


def alternatives(contents: Contents, query: Queries, closed: Bools) -> list[Alternative]:
    """The model's route, then those that best stand for the sampled routes unlike it."""
    model = choice_model(contents)
    routes, shares = model.routes(query, closed), np.ones(1)
    if road_within(query.ends)[0] < 0 and (spread := model.distribution(query, closed)[0]):
        routes = Ragged.concatenate([routes, spread.sample(_SAMPLES, np.random.default_rng(0))])
        chosen, shares = _representatives(_likeness(routes, contents.network.length_m))
        routes = routes.take(chosen)
    answered = RouteFigures(contents, query.take(np.zeros(routes.rows, int)), routes)
    columns = as_lines(answered.lines), answered.length_m.tolist(), map(known, answered.time_s)
    return [Alternative(*row) for row in zip(*columns, shares.tolist(), strict=True)]


def _likeness(routes: Ragged, length_m: Floats) -> Floats:
    """F1 by length, of each candidate (the first routes) with every route."""
    roads, column = np.unique(routes.values, return_inverse=True)
    uses = sparse.csr_array((np.ones(len(column), bool), column, routes.offsets)).toarray()
    weighted = uses * length_m[roads].astype(np.float32)
    total_m = weighted.sum(1)
    # A sparse product, as the threads of a dense one would spin on into the next click.
    shared_m = sparse.csr_array(uses[:_CANDIDATES]) @ weighted.T
    return 2 * shared_m / (total_m[:_CANDIDATES, None] + total_m)


def _representatives(likeness: Floats) -> tuple[Ints, Floats]:
    """Candidates, from the first, and the share of the other routes that are most like each."""
    chosen = [0]
    while len(chosen) < _MOST_ROUTES:
        nearest = likeness[chosen].max(0)
        is_apt = nearest[: len(likeness)] < _MOST_ALIKE
        is_apt &= (likeness > nearest).mean(1) >= _LEAST_SHARE
        if not is_apt.any():
            break
        chosen.append(int(np.argmax(np.maximum(likeness - nearest, 0).sum(1) * is_apt)))
    shares = np.bincount(likeness[chosen, 1:].argmax(0), minlength=len(chosen)) / _SAMPLES
    order = np.argsort(-shares, kind="stable")
    return np.array(chosen)[order], shares[order]
