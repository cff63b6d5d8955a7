"""The same trips, loaded on the network before and after a scenario's changes."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from ...core.progress import Progress, silent
from ...models.base import Queries
from ...storage.contents import Contents
from ..changes.ends import MovedEnds, open_directions
from ..changes.scenario import Scenario
from ..demand import Demand, Reason
from ..picking import end_points, is_same_place
from ..routing import choice_model
from .loading import Loaded, load, log_sums, probability, remainder
from .locality import is_large, may_pass

_MOST_RELOADED = 0.4  #: As a share of the trips. They are loaded twice, so more save nothing.


@dataclass(frozen=True)
class Baseline:
    """Trips on the study's own roads, and their loading there."""

    queries: Queries
    count: Floats
    loaded: Loaded

    def scaled(self, factor: float) -> "Baseline":
        by_daypart, beyond_ends, flow_through, log_sum = self.loaded
        loaded = Loaded(factor * by_daypart, factor * beyond_ends, factor * flow_through, log_sum)
        return Baseline(self.queries, factor * self.count, loaded)


class Comparison(NamedTuple):
    """Flows are on the scenario's roads. Only a trip with a route on both sides is in them."""

    scenario: Scenario
    baseline: Baseline
    queries: Queries  #: The trips on the scenario's roads, with their ends moved off closed ones.
    reloaded: Ints  #: The trips that the changes may affect. The others load as they did before.
    before: Loaded
    after: Loaded
    is_counted: Bools  #: The trip has a route on both sides.
    is_moved: Bools  #: It is counted, and afterwards has an end moved off a closed road.
    is_cut_off: Bools  #: It has a route only before.
    is_connected: Bools  #: It has a route only after.

    @property
    def change(self) -> Floats:
        return self.after.flow - self.before.flow

    @property
    def km(self) -> tuple[Floats, Floats]:
        """The vehicle-km on each road before and after, from each trip's start to its end."""
        length_km = self.scenario.network.length_m / 1000
        return self.before.driven.sum(axis=0) * length_km, self.after.driven.sum(axis=0) * length_km


def load_baseline(
    contents: Contents, queries: Queries, count: Floats, progress: Progress = silent
) -> Baseline:
    all_open = np.zeros(contents.network.roads, bool)
    return Baseline(
        queries, count, load(choice_model(contents), queries, count, all_open, progress)
    )


def compare_loadings(
    scenario: Scenario,
    baseline: Baseline,
    progress: Progress = silent,
    *,
    traced: Bools | None = None,
) -> Comparison:
    """`traced` applies only after the changes."""
    moved = scenario.move_ends(baseline.queries.ends)
    queries, had_way = replace(baseline.queries, ends=moved.ends), baseline.loaded.has_way
    is_moved, is_blocked = moved.origin_moved | moved.destination_moved, moved.is_blocked.copy()
    rows = np.flatnonzero(is_moved)
    is_blocked[rows] |= is_same_place(scenario.network, queries.take(rows).ends)

    count, closed = baseline.count * (had_way & ~is_blocked), scenario.closed
    has_new_end = is_moved | is_blocked | moved.is_reattached
    reloaded = _trips_to_reload(scenario, baseline, queries, has_new_end, traced)
    open_queries = open_directions(queries.take(reloaded), closed)
    after = load(scenario.choice(), open_queries, count[reloaded], closed, progress, traced=traced)
    if len(reloaded) < len(queries):
        after = _exchange(scenario, baseline, reloaded, reloaded, after, progress)
        after.by_daypart[:, closed] = after.beyond_ends[:, closed] = 0
    has_way = after.has_way & ~is_blocked
    is_counted = had_way & has_way
    return Comparison(
        scenario,
        baseline,
        queries,
        reloaded,
        _load_before(scenario, baseline, moved, is_counted, progress),
        after,
        is_counted,
        is_moved=is_moved & is_counted,
        is_cut_off=had_way & ~has_way,
        is_connected=has_way & ~had_way,
    )


def record_outcomes(demand: Demand, comparison: Comparison) -> None:
    """Mark the moved and the unrouted trips in the demand whose routable pairs were compared."""
    rows = demand.routable
    demand.only_closes = comparison.scenario.only_closes
    demand.is_moved[rows] = comparison.is_moved
    demand.rule_out(rows[comparison.is_cut_off], Reason.CUT_OFF)
    demand.rule_out(rows[~comparison.is_counted], Reason.NO_WAY)


def connected_notes(comparison: Comparison) -> list[str]:
    trips = float(comparison.baseline.count @ comparison.is_connected)
    if not trips:
        return []
    return [
        f"Trips that have no route today, and get one from the changes: {round(trips, 2):,.10g}."
        " They have nothing to be compared with, so they are in no flow and no other figure."
    ]


def on_scenario_roads(scenario: Scenario, flow: Floats) -> Floats:
    """Flows on the study's roads, in the last axis. A piece has its road's; a new road has none."""
    return np.where(scenario.is_added, 0.0, flow[..., scenario.study_road])


def _is_in_pieces(scenario: Scenario) -> Bools:
    """Whether a new road cuts each of the study's roads."""
    return np.bincount(scenario.study_road[~scenario.is_added]) > 1


def _trips_to_reload(
    scenario: Scenario, baseline: Baseline, queries: Queries, must: Bools, traced: Bools | None
) -> Ints:
    """Those that `must` be, and those that may pass a touched or traced road, before or after. It
    is all the trips where that is quicker."""
    every_trip = np.arange(len(queries))
    if not is_large(scenario.network):
        return every_trip
    roads = scenario.touched | _is_in_pieces(scenario)[scenario.study_road]
    if traced is not None:
        roads |= traced
    # With all its roads open, the model of before has every route of after, unless one is quicker.
    sides = [scenario.before, scenario] if (scenario.time_factor < 1).any() else [scenario.before]
    rows = np.flatnonzero(baseline.loaded.has_way | scenario.is_added.any())
    trips, is_near = (queries.take(rows), baseline.loaded.log_sum[rows]), must.copy()
    for side in sides:
        is_near[rows] |= may_pass(side.choice(), *trips, roads, np.zeros_like(roads))
    return every_trip if is_near.mean() > _MOST_RELOADED else np.flatnonzero(is_near)


def _load_before(
    scenario: Scenario, baseline: Baseline, moved: MovedEnds, is_counted: Bools, progress: Progress
) -> Loaded:
    """The baseline on the scenario's roads, without the trips that do not count. Only the trips
    that end on a road which a new road cuts, or at a closed street's junction, are loaded again."""
    ends = baseline.queries.ends
    end_roads = np.hstack([ends.origins, ends.destinations])
    differs = (_is_in_pieces(scenario)[end_roads] & (end_roads >= 0)).any(axis=1)
    differs |= moved.is_reattached
    out, again = np.flatnonzero(differs | ~is_counted), np.flatnonzero(differs & is_counted)
    count, closed = baseline.count, scenario.before.closed
    queries = replace(baseline.queries, ends=moved.unmoved).take(again)
    added = load(scenario.before.choice(), open_directions(queries, closed), count[again], closed)
    return _exchange(scenario, baseline, out, again, added, progress)


def _exchange(
    scenario: Scenario,
    baseline: Baseline,
    out: Ints,
    again: Ints,
    added: Loaded,
    progress: Progress,
) -> Loaded:
    """The baseline on the scenario's roads, less the trips `out`, plus `added`, which is a loading
    of the trips `again`. That works because loading is linear in the trips."""
    out = out[baseline.loaded.has_way[out]]
    queries, count = baseline.queries.take(out), baseline.count[out]
    removed = load_baseline(scenario.contents, queries, count, progress).loaded

    def corrected(whole: Floats, less: Floats, more: Floats) -> Floats:
        return on_scenario_roads(scenario, remainder(whole, less)) + more

    log_sum = baseline.loaded.log_sum.copy()
    log_sum[again] = added.log_sum
    return Loaded(
        corrected(baseline.loaded.by_daypart, removed.by_daypart, added.by_daypart),
        corrected(baseline.loaded.beyond_ends, removed.beyond_ends, added.beyond_ends),
        added.flow_through,
        log_sum,
    )


def affected_share(comparison: Comparison, progress: Progress = silent) -> Floats:
    """For each trip, the probability that it changes route, meets a new speed or has an end moved.

    The routes that touch no change cost the same on both sides. With Z₀ the sum of e^(−cost) over
    them, they hold Z₀ / Z of the trip on a side whose sum is Z. So the lesser of the two shares
    can stay as it is, and the rest cannot.
    """
    scenario, before, after = comparison.scenario, comparison.before, comparison.after
    is_altered = scenario.is_added | (scenario.time_factor != 1)
    if not is_altered.any():  # Routes are only taken away.
        untouched = after.log_sum
    elif (scenario.touched == scenario.is_added).all():  # Routes are only added.
        untouched = before.log_sum
    else:
        rows, untouched = comparison.reloaded, before.log_sum.copy()
        queries = open_directions(comparison.queries.take(rows), scenario.closed)
        barred = scenario.closed | is_altered
        untouched[rows] = log_sums(scenario.choice(), queries, barred, progress)
    share = 1 - probability(untouched, np.maximum(before.log_sum, after.log_sum))
    share[comparison.is_moved] = 1
    return np.where(comparison.is_counted, np.maximum(share, 0), 0.0)


def moved_m(comparison: Comparison) -> Floats:
    """How far each trip's two ends have moved, in straight lines."""
    scenario, rows = comparison.scenario, np.flatnonzero(comparison.is_moved)
    old = end_points(scenario.contents.network, comparison.baseline.queries.take(rows).ends)
    new = end_points(scenario.network, comparison.queries.take(rows).ends)
    distance_m = np.zeros(len(comparison.queries))
    distance_m[rows] = np.linalg.norm(np.subtract(new, old), axis=2).sum(axis=0)
    return distance_m
