"""Shares each row of a table of zones among pairs of places in its two zones."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import Floats, Ints, spans
from .zone_places import ZonePlaces

#: The rows share about this many draws, by their trips. Every row gets at least one.
_DRAWS = 100_000
_MOST_DRAWS_OF_A_ROW = 2000
#: Loading takes one solve for each destination, so the zones share about this many places.
_PLACES = 12_000
_FEWEST_PLACES_OF_A_ZONE = 4
#: The multiples of these irrational numbers, modulo 1, cover the interval from 0 to 1 evenly.
_GOLDEN, _SILVER = (np.sqrt(5) - 1) / 2, np.sqrt(2) - 1


class ZoneTrips(NamedTuple):
    """Parts of rows, in the order of the rows. A row's shares add up to 1."""

    row: Ints
    origin: Ints  #: One of the `ZonePlaces`, or −1 if the zone has none.
    destination: Ints
    share: Floats


def places_per_zone(zones: int) -> int:
    return max(_PLACES // zones, _FEWEST_PLACES_OF_A_ZONE)


def zone_trips(places: ZonePlaces, origin: Ints, destination: Ints, count: Floats) -> ZoneTrips:
    """Draw each row's pairs of places from a lattice, so that each place gets near its share.

    Taking every pair of places would multiply the rows by the square of a zone's places. Here a
    row with few trips gets one pair, and the other rows of its zones get other pairs.
    """
    sizes = np.diff(places.offsets)
    wanted = np.ceil(_DRAWS * count / (count.sum() or 1.0))
    draws = np.clip(wanted, 1, _MOST_DRAWS_OF_A_ROW).astype(int)
    draws[sizes[origin] * sizes[destination] <= 1] = 1
    row, draw = np.repeat(np.arange(len(count)), draws), spans(np.zeros_like(draws), draws)

    origin_shift = (_rank(origin, destination, count) + 1) * _GOLDEN % 1
    destination_shift = (_rank(destination, origin, count) + 1) * _SILVER
    start = _place(places, origin[row], (draw + origin_shift[row]) / draws[row])
    end = _place(places, destination[row], (draw * _GOLDEN + destination_shift[row]) % 1)
    # A trip inside a zone must go somewhere: if it drew its own start, it goes half the zone on.
    stays = np.flatnonzero((start == end) & (start >= 0))
    first, size = places.offsets[origin[row[stays]]], sizes[origin[row[stays]]]
    end[stays] = first + (end[stays] - first + size // 2) % size

    drawn = pd.DataFrame({"row": row, "start": start, "end": end})
    merged = drawn.groupby(["row", "start", "end"]).size().reset_index()
    row, start, end, times = merged.to_numpy().T
    return ZoneTrips(row, start, end, times / draws[row])


def _rank(zone: Ints, other_zone: Ints, count: Floats) -> Ints:
    """Each row's number when sorted by zone, then by trips. It ignores the table's own order."""
    return np.argsort(np.lexsort((other_zone, count, zone)))


def _place(places: ZonePlaces, zone: Ints, quantile: Floats) -> Ints:
    has_places = np.diff(places.offsets)[zone] > 0
    return np.where(has_places, places.at_quantile(zone, quantile), -1)
