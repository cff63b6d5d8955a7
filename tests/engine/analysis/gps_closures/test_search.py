"""The search, on the sample city's true routes, which the trained study numbers alike."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from route_predictor_plugin.engine.analysis.gps_closures.chances import ChanceSolver
from route_predictor_plugin.engine.analysis.gps_closures.evidence import BAND_FLOORS
from route_predictor_plugin.engine.analysis.gps_closures.search import search
from route_predictor_plugin.engine.analysis.gps_closures.timeline import Timeline
from route_predictor_plugin.engine.analysis.routing import choice_model
from route_predictor_plugin.engine.core.arrays import Ragged
from route_predictor_plugin.engine.core.progress import silent
from route_predictor_plugin.engine.models.base import Queries
from route_predictor_plugin.engine.routes.routes import Routes
from route_predictor_plugin.engine.sample.city import City


class Avenue:
    """Each trip's route with the busiest avenue open, and with it closed."""

    def __init__(self, model):
        city = City()
        self.model, self.roads, self.trips = model, city.busiest_avenue(), city.trips
        open_routes = city.routes()
        self.is_user = open_routes.sums(np.isin(open_routes.values, self.roads)) > 0
        city.close(self.roads, np.datetime64("2024"), np.datetime64("2025"))
        self._routes = Ragged.concatenate([open_routes, city.routes()])

    def during(self, start, end):
        return self.trips["departure"].between(start, end).to_numpy()

    def timeline(self, is_diverted, is_made=True, **columns):
        trips = len(self.trips)
        routes = self._routes.take(np.arange(trips) + trips * is_diverted)
        table = self.trips.assign(duration_s=0.0, start_m=0.0, end_m=0.0, **columns)
        made = Routes(routes, np.zeros(len(routes.values)), table)
        rows = np.flatnonzero(np.broadcast_to(is_made, trips))
        return Timeline.of_routes(self.model.network, made.take(rows))

    def found(self, *arguments, **columns):
        timeline = self.timeline(*arguments, **columns)
        return [(each, timeline.span(each.run)) for each in search(self.model, timeline)]


@pytest.fixture(scope="module")
def avenue(trained_study):
    return Avenue(choice_model(trained_study.contents))


@pytest.mark.parametrize(
    "span",
    [
        ("2024-03-12T09:30", "2024-03-13T16:45"),
        ("2024-03-04T06:00", "2024-03-06T14:10"),  # It is closed when the GPS begins.
        ("2024-03-10T11:00", "2024-03-17T23:00"),  # It is closed for over half of the time.
    ],
)
def test_a_closure_is_found_with_its_hours_and_no_other(avenue, span):
    is_during = avenue.during(*span)
    [(closure, times)] = avenue.found(is_during)
    assert set(avenue.roads) <= set(closure.roads)
    assert (closure.seen <= closure.expected / 2).all()
    turned_away = (avenue.is_user & is_during).sum()
    # Only the avenue's own trips can show when it closed.
    assert (avenue.is_user & (is_during != avenue.during(*times))).sum() <= turned_away / 10
    on_avenue = np.isin(closure.roads, avenue.roads)
    assert not closure.seen[on_avenue].any()
    assert closure.expected[on_avenue].sum() == pytest.approx(turned_away, rel=0.25)


def test_open_roads_show_no_closure(trained_study):
    found = trained_study.find_closures()
    assert (found.count, found.notes[0]) == (0, "No closure shows.")


def test_a_ban_on_every_working_day_is_no_closure_and_hides_none(avenue):
    clock = avenue.trips["departure"].dt
    is_banned = (clock.hour.between(7, 18) & (clock.weekday < 5)).to_numpy()
    assert avenue.found(is_banned) == []
    is_rush_hour = is_banned & (clock.hour < 9).to_numpy()
    [(_, times)] = avenue.found(is_rush_hour | avenue.during("2024-03-12", "2024-03-15"))
    assert times[0] < np.datetime64("2024-03-13") < times[1]


def test_a_road_that_nobody_needs_is_not_closed(avenue):
    is_made = ~(avenue.is_user & avenue.during("2024-03-12", "2024-03-14"))
    timeline = avenue.timeline(False)
    prospects = ChanceSolver(avenue.model, timeline, silent).prospects(avenue.roads)
    likely = timeline.trips.table["trip"][np.hstack([each.trips for each in prospects])]
    is_made &= ~(avenue.trips["trip"].isin(likely) & avenue.during("2024-03-12", "2024-03-14"))
    assert avenue.found(False, is_made.to_numpy()) == []


def test_one_drivers_new_habit_is_no_closure(avenue):
    is_during = avenue.during("2024-03-12", "2024-03-15")
    assert avenue.found(is_during, driver=np.where(is_during, "one", "another")) == []
    assert len(avenue.found(is_during, driver="")) == 1


def test_the_chances_are_those_of_each_trip_solved_alone(avenue):
    timeline = avenue.timeline(False, np.arange(len(avenue.trips)) % 15 == 0)
    queries = Queries.of(
        replace(timeline.trips, table=timeline.trips.table.assign(departure=pd.NaT, driver=""))
    )
    uses = avenue.model.road_uses(queries, np.zeros(avenue.model.network.roads, bool)).toarray()
    solver = ChanceSolver(avenue.model, timeline, silent)
    for road, prospects in zip(avenue.roads, solver.prospects(avenue.roads), strict=True):
        assert set(np.flatnonzero(uses[:, road] > 0.015)) <= set(prospects.trips)
        assert len(prospects.trips) > 10
        chance, ceilings = uses[prospects.trips, road], np.append(BAND_FLOORS[1:], 1)
        assert (chance > BAND_FLOORS[prospects.band] - 0.01).all()
        assert (chance < ceilings[prospects.band] + 0.01).all()
