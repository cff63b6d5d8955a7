"""The quickest path, by the speeds of the training trips at the hour of departure."""

from ..core.clock import period_of_stamp
from ..core.errors import InputError
from ..roads.search import Costs
from .base import Model, Queries, Training, Weights, additive_costs


class Quickest(Model):
    keeps_route_for_own_ends = True
    follows_new_costs = True

    @classmethod
    def fit(cls, training: Training) -> Weights:
        if not training.observed.has_speeds:
            raise InputError(
                "The quickest path needs speeds, and these routes have none; match GPS that has"
                " times, or leave that model out."
            )
        return Weights()

    def costs(self, queries: Queries) -> Costs:
        network, observed = self.network, self.observed
        slowdown = observed.slowdown[period_of_stamp(queries.stamp)]
        time_s = observed.time_s * slowdown[:, network.classes.codes]
        return additive_costs(network, queries.ends, time_s[:, network.turns.target], time_s)
