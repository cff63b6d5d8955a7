"""Each trip's chance of driving through a road, given its ends, by the route-choice model.

With Z(a, b) the sum of e^(−cost) over all walks from road a to road b, a trip from o to d passes
road r with the chance Z(o, r) · Z(r, d) / Z(o, d). So two solves for a road give the chances of all
the trips, whatever their hours.
"""

import numpy as np

from ...core.arrays import Floats, Ints
from ...core.kernels import kernel
from ...core.progress import Progress
from ...models.choice.hubs import HubSums
from ...models.choice.model import Choice
from .evidence import BAND_FLOORS, Prospects
from .timeline import Timeline

_ANY_TIME = -1  #: The row of costs for an unknown time of day.


class ChanceSolver:
    def __init__(self, model: Choice, timeline: Timeline, progress: Progress) -> None:
        progress("Preparing the network", 0.0)
        self._factors = model.bulk(_ANY_TIME, np.zeros(model.network.roads, bool)).factors
        #: Roads that are near each other in this order are near each other in the network.
        self.row_of_road = self._factors.pattern.row_of_road
        first, last = timeline.trips.roads.firsts, timeline.trips.roads.lasts
        log_sum = HubSums(self._factors, first, last).log_sum
        # A trip so long that its sum underflows has no chance anywhere.
        inverse_sum = np.exp(-np.nan_to_num(log_sum, neginf=np.inf))
        self._ends = self.row_of_road[first], self.row_of_road[last], inverse_sum
        self._users, self._periods = timeline.through_trips, timeline.periods.astype(np.int8)

    def prospects(self, roads: Ints) -> list[Prospects]:
        """The trips that might drive through each of a few roads."""
        counts = np.zeros(len(roads), np.int64)
        trips = np.empty((len(roads), len(self._periods)), np.int32)
        bands = np.empty(trips.shape, np.int8)
        _fill(self._ends, self.row_of_road[roads], self._factors.walks(roads), counts, trips, bands)
        result = []
        for lane, (road, count) in enumerate(zip(roads, counts, strict=True)):
            some, band = trips[lane, :count].copy(), bands[lane, :count].copy()
            is_user = np.zeros(len(self._periods), bool)
            is_user[self._users.row(road)] = True
            result.append(Prospects(some, band, self._periods[some], is_user[some]))
        return result


@kernel
def _fill(
    ends: tuple[Ints, Ints, Floats],
    rows: Ints,
    walks: tuple[Floats, Floats],
    counts: Ints,
    trips: Ints,
    bands: Ints,
) -> None:
    """Append each trip, and its band, to the lane of each road that it might drive through."""
    (origins, destinations, inverse_sum), (to_roads, from_roads) = ends, walks
    for trip in range(len(origins)):
        origin, destination = origins[trip], destinations[trip]
        for lane, row in enumerate(rows):
            chance = to_roads[origin, lane] * inverse_sum[trip] * from_roads[destination, lane]
            if chance > BAND_FLOORS[0] and row != origin and row != destination:
                trips[lane, counts[lane]] = trip
                bands[lane, counts[lane]] = np.searchsorted(BAND_FLOORS, chance) - 1
                counts[lane] += 1
