"""The precision and recall to expect of any route, from route choice's road-use probabilities."""

from collections.abc import Mapping
from typing import NamedTuple, cast

import numpy as np
from scipy import sparse

from ...settings import TrainSettings
from ..core.arrays import Bools, Floats, Ragged
from ..models import registry
from ..models.base import Queries
from ..models.choice.model import Choice
from ..models.choice.typical import FEW_TRIPS
from ..roads.search import road_within
from ..routes.overlap import Overlap
from ..routes.routes import TRAIN
from ..storage.contents import Contents
from ..storage.folder import Part, Writer
from .scoring import has_place_scores, place_scores, scored_trips

#: With fewer held-out trips near a click, their mean is a worse estimate than the expected scores.
#: `benchmarks/nearby_trips.py` measures this.
MIN_NEARBY_TRIPS = 100
_PART = "expected"
#: The ridge penalty of a correction. A trip's score varies by about 0.2 around the expected one,
#: and a correction by about 0.05 around zero: (0.2 / 0.05)² = 16.
_RIDGE = 16.0
#: Typical costs are too sure of a city that they have not seen. This is the mean of four results
#: of `fit_correction`: route choice and the shortest path, on the validation trips of Porto and
#: San Francisco.
_TYPICAL_CORRECTION = np.array([[0.015, -0.11, 0.075], [0.045, -0.14, 0.12]])


class Expected(NamedTuple):
    precision: float
    recall: float


def expected_scores(
    contents: Contents,
    query: Queries,
    closed: Bools,
    routes: Mapping[str, Ragged],
    model: Choice | None = None,
) -> dict[str, Expected]:
    """For one query, the expected scores of each model's route, by the model's name.

    `model` stands in for `road_use_model`, on a network with changes.
    """
    model = model or road_use_model(contents)
    use = model.road_uses(query, closed)
    is_certain = road_within(query.ends).item() >= 0  # The trip stays on one road.
    expected = {}
    for name, route in routes.items():
        each = expected_overlap(route, use, model.network.length_m)
        if not is_certain:
            each = corrected(contents, name, each)
        expected[name] = Expected(each.precision.item(), each.recall.item())
    return expected


def expected_overlap(routes: Ragged, use: sparse.csr_array, length_m: Floats) -> Overlap:
    """Row i of `use` has the probability p that trip i uses each road. Route i is then expected to
    share Σ length · p with the trip. Precision divides that by the route's length, and recall by
    the trip's expected length."""
    is_on_route = sparse.csr_array(
        (np.ones(len(routes.values), bool), (routes.owners, routes.values)), shape=use.shape
    )
    shared_m = use.multiply(is_on_route) @ length_m
    precision, recall = (
        np.minimum(shared_m / np.maximum(each @ length_m, 1e-12), 1) for each in (is_on_route, use)
    )
    return Overlap(precision, recall)


def corrected(contents: Contents, name: str, expected: Overlap) -> Overlap:
    """With a model's stored correction, if it has one for today's route choice; or the default."""
    facts = contents.parts[_PART].facts if _PART in contents.parts else {}
    if facts.get("road_use") == _road_use_version(contents) and name in facts["models"]:
        weights = facts["models"][name]
    else:
        weights = _default_correction(contents)
    shifts = list(map(np.matmul, _features(expected), weights))
    return Overlap(*np.clip(np.array(expected) + shifts, 0, 1))


def fit_correction(expected: Overlap, real: Overlap, default: Floats | float = 0.0) -> Floats:
    """For precision and for recall, the weights of `_features` that best give real − expected.

    Ridge regression keeps them near `default` where there are few trips.
    """
    features, gaps = np.array(_features(expected)), np.subtract(real, expected)
    transposed = features.transpose(0, 2, 1)
    left = transposed @ features + _RIDGE * np.eye(features.shape[2])
    right = (transposed @ gaps[..., None])[..., 0] + _RIDGE * default
    return np.linalg.solve(left, right[..., None])[..., 0]


def draft_corrections(writer: Writer, contents: Contents) -> Part:
    """Fit a correction for every scored model, on the validation trips from two places."""
    network, version = contents.network, _road_use_version(contents)

    def road_uses() -> sparse.csr_array:
        queries = Queries.between_places(network, scored_trips(contents, "validation"))
        return road_use_model(contents).road_uses(queries, np.zeros(network.roads, bool))

    use = contents.once("validation road use", road_uses, version)
    names = [
        each for each in registry.trained_searches(contents) if has_place_scores(contents, each)
    ]
    part = writer.draft(_PART, *(registry.source_part(contents, name) for name in names))
    default = _default_correction(contents)
    part.facts.update(road_use=version, models={})
    for name in names:
        scored = place_scores(contents, name)
        expected = expected_overlap(scored.validation_routes, use, network.length_m)
        real = Overlap(*(scored.validation[measure].to_numpy() for measure in Overlap._fields))
        part.facts["models"][name] = fit_correction(expected, real, default).tolist()
    return part


def road_use_model(contents: Contents) -> Choice:
    """Route choice as it was trained; or, if it was not, with its typical costs."""
    if "choice" in registry.trained(contents):
        return cast(Choice, registry.load(contents, "choice"))

    def with_typical_costs() -> Choice:
        training = registry.training_of(contents, TrainSettings()).sample(0)
        return Choice(contents.network, contents.observed, Choice.fit(training))

    return contents.once("typical route choice", with_typical_costs)


def _default_correction(contents: Contents) -> Floats:
    trips = contents.once("training trips", lambda: int((contents.journeys.side == TRAIN).sum()))
    if trips < FEW_TRIPS or "choice" not in registry.trained(contents):
        return _TYPICAL_CORRECTION
    return np.zeros_like(_TYPICAL_CORRECTION)


def _road_use_version(contents: Contents) -> str:
    return registry.source_part(contents, "choice").version


def _features(expected: Overlap) -> list[Floats]:
    """For precision and for recall, routes × features. The first two make a straight line in the
    score. The third, scaled to their size, is positive for a route shorter than the usual trip."""
    shortness = 4 * (expected.precision - expected.recall)
    return [np.column_stack([1 - score, score, shortness]) for score in expected]
