"""Trips: cleaned fixes, ready to match."""

from collections import Counter
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pandas as pd

from ..core.arrays import Floats, Ints, Ragged

#: A trip id that comes back on a later date, after a longer pause than this, names a new trip.
LONGEST_NIGHT_STOP_S = 4 * 3600


class Fate(IntEnum):
    """What became of a fix. Studies store these numbers, so add new ones at the end."""

    USED = 0
    NO_POSITION = 1
    NO_TIME = 2
    WRONG_DATE = 3
    REPEATED = 4
    OTHER_STATUS = 5
    TOO_FAST = 6
    STANDING = 7
    TRIP_TOO_SHORT = 8
    TRIMMED = 9
    ALREADY_IN_STUDY = 10
    FAR_FROM_ROADS = 11
    NO_ROUTE = 12
    OTHER_MODE = 13

    @property
    def reason(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass(frozen=True)
class Trips:
    """A batch of whole trips, each in time order. A dropped fix stays, marked with its fate."""

    lonlat: Ragged  #: Each trip's fixes: (longitude, latitude), float64; NaN with NO_POSITION.
    #: For each fix, seconds since 1970 (UTC), or since the start; NaN where there are no times.
    time_s: Floats
    fate: Ints  #: For each fix, a `Fate` (uint8).
    #: One row per trip, with these columns:
    #: `trip`: its unique id, as text.
    #: `key`: its id in the input, which its other parts and other trips may share.
    #: `first_part`: the `trip` that it continues after one or more stops; else its own `trip`.
    #: `driver`: text, "" if unknown.
    #: `departure`: the city's clock time at the first USED fix (datetime64[s]), NaT if unknown.
    table: pd.DataFrame


def count_fates(fates: Ints) -> Counter[Fate]:
    return +Counter(dict(zip(Fate, np.bincount(fates, minlength=len(Fate)).tolist(), strict=True)))
