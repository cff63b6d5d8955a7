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
from ..routes.overlap import Overlap
from ..storage.contents import Contents


class Expected(NamedTuple):
    precision: float
    recall: float


def expected_scores(
    contents: Contents, query: Queries, closed: Bools, routes: Mapping[str, Ragged]
) -> dict[str, Expected]:
    """For one query, the expected scores of each model's route, by the model's name."""
    use = road_use_model(contents).road_uses(query, closed)
    expected = {}
    for name, route in routes.items():
        raw = expected_overlap(route, use, contents.network.length_m)
        expected[name] = Expected(raw.precision.item(), raw.recall.item())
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


def road_use_model(contents: Contents) -> Choice:
    """Route choice as it was trained; or, if it was not, with its typical costs."""
    if "choice" in registry.trained(contents):
        return cast(Choice, registry.load(contents, "choice"))

    def with_typical_costs() -> Choice:
        training = registry.training_of(contents, TrainSettings()).sample(0)
        return Choice(contents.network, contents.observed, Choice.fit(training))

    return contents.once("typical route choice", with_typical_costs)
