"""Which banned turns are really driven, as when the map is out of date or the fleet is exempt."""

import numpy as np
import pandas as pd

from ..core.arrays import Array, Ints, Ragged
from ..core.findings import Finding
from .network import Network

#: A ban is lifted if this many trips take the turn, and they are this share of the trips that go
#: on from the road before it. The share keeps rare mismatches from adding up on a busy road.
_MIN_TRIPS, _MIN_SHARE = 3, 0.02


def lifted_bans(network: Network, banned_turns: Ints, routes: Ragged, trip: Array) -> Ints:
    """The banned turns that these routes show to be driven. `trip` has each route's trip."""
    if not len(banned_turns) or not routes.rows:
        return banned_turns[:0]
    turns, road_before = network.turns_along(routes), network.turns.source
    is_counted = np.isin(road_before, road_before[banned_turns])
    turns = turns.keep(is_counted[turns.values])
    trips = pd.Series(pd.factorize(trip)[0][turns.owners])

    def trips_by(keys: Ints, wanted: Ints) -> Ints:
        return trips.groupby(keys).nunique().reindex(wanted, fill_value=0).to_numpy()

    taking = trips_by(turns.values, banned_turns)
    going_on = trips_by(road_before[turns.values], road_before[banned_turns])
    return banned_turns[(taking >= _MIN_TRIPS) & (taking >= _MIN_SHARE * going_on)]


def describe_lifted_bans(lifted: int, banned: int) -> Finding:
    return Finding(
        "Study",
        "Turn bans lifted",
        f"{lifted:,} of {banned:,}; a ban is lifted where training trips drive the turn",
        needs_attention=lifted > 0,
    )
