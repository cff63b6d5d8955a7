"""The network, the costs and the road times that hold at a departure and under a scenario."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from ...core.clock import hour_stamp, period_of_stamp
from ...models.choice.expectations import Places, RouteCosts
from ...models.choice.features import daypart
from ...roads.search import Ends
from ...storage.contents import Contents
from ..changes.ends import open_first
from ..changes.scenario import Scenario, apply_changes
from ..departure import departure_notes, format_departure, read_at
from ..routing import evidence_notes


class OpenPlaces(NamedTuple):
    places: Places  #: Without those that are blocked.
    is_moved: Bools  #: For each place that was given: it moved from a closed street to an open one.
    is_blocked: Bools  #: Likewise: it is on a closed street, with no open one near.


@dataclass(frozen=True)
class Conditions:
    scenario: Scenario
    costs: RouteCosts
    time_s: Floats  #: To drive each road; NaN if the study has no speeds.
    at: str | None  #: The departure, as `format_departure` writes it.
    notes: list[str]

    def open_places(self, roads: Ints, along_m: Floats) -> OpenPlaces:
        """Carry places from the study's roads onto the scenario's open ones."""
        moved = self.scenario.move_ends(Ends(roads, along_m, roads, along_m))
        roads, along_m = open_first(moved.ends.origins, moved.ends.start_m, self.scenario.closed)
        places = Places.on(self.scenario.network, roads, along_m)
        return OpenPlaces(places.take(~moved.is_blocked), moved.origin_moved, moved.is_blocked)


def read_conditions(contents: Contents, at: str | datetime | None, changes: Any) -> Conditions:
    departure = read_at(contents, at)
    scenario = apply_changes(contents, changes)
    model, observed, stamp = scenario.choice(), scenario.observed, hour_stamp([departure])
    costs = RouteCosts(model.graph, model.daypart_costs(daypart(stamp)[0]), scenario.closed)
    slowdown = observed.slowdown[period_of_stamp(stamp)[0], scenario.network.classes.codes]
    when = ", at any time of the week" if np.isnat(departure) else ""
    notes = [
        f"Times and distances are modelled: the means over the routes that drivers take{when}.",
        *scenario.notes,
        *departure_notes(contents, np.array([departure])),
        *evidence_notes(contents),
    ]
    time_s = observed.time_s * slowdown
    return Conditions(scenario, costs, time_s, format_departure(departure), notes)
