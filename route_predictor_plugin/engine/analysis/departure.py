"""A query's departure and driver, and whether any trips stand behind them."""

from datetime import date, datetime
from typing import Any

import numpy as np
import pyarrow as pa

from ..core.arrays import Array, Ints
from ..core.clock import UNKNOWN_HOUR, hour_stamp
from ..core.errors import InputError
from ..reading.columns import texts
from ..reading.times import read_departures
from ..storage.contents import Contents


def departures(contents: Contents, column: Any) -> Array:
    """On the city's clock; NaT for an empty cell. A time of day alone means today."""
    zone, cells = contents.facts["settings"].get("time_zone"), np.asarray(texts(column))
    times = read_departures(column, contents.network.centre, zone, date.today())
    for text in cells[np.isnat(times) & (cells != "")][:1]:
        raise InputError(
            f"'{text}' cannot be read as a departure; write it as 2024-03-18T08:30 or 08:30."
        )
    return times


def clock_time(contents: Contents, at: str | datetime | None) -> datetime | None:
    return departures(contents, pa.array([str(at)]))[0].item() if at else None


def missing_context(contents: Contents, stamp: int, driver: str) -> list[str]:
    """Notes for a driver or an hour with no training trips."""
    drivers, hours = contents.once("training context", lambda: _training_context(contents))
    notes = []
    if driver and driver not in drivers:
        notes.append(f"No training trip is by driver {driver}, so an average driver stands in.")
    if stamp != UNKNOWN_HOUR and not len(hours):
        notes.append("The trips have no times of day, so the departure time changes nothing.")
    elif stamp != UNKNOWN_HOUR and stamp % 24 not in hours:
        notes.append(f"No training trip set out between {stamp % 24}:00 and {stamp % 24 + 1}:00.")
    return notes


def _training_context(contents: Contents) -> tuple[set[str], Ints]:
    trips = contents.matched.table.iloc[contents.journeys.route[contents.journeys.side == 0]]
    stamps = hour_stamp(trips["departure"])
    return set(trips["driver"].unique()), np.unique(stamps[stamps != UNKNOWN_HOUR] % 24)
