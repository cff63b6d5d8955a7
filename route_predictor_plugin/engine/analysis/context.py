"""A query's departure and driver, and whether any trips stand behind them."""

from datetime import date, datetime, time
from zoneinfo import ZoneInfo

import numpy as np

from ..arrays import Ints
from ..clock import UNKNOWN_HOUR, hour_stamp
from ..errors import InputError
from ..storage.contents import Contents


def clock_time(contents: Contents, at: str | datetime | None) -> datetime | None:
    """A departure on the city's clock. A time of day alone means today."""
    if isinstance(at, str):
        at = _parse(at.strip()) if at.strip() else None
    zone = contents.facts["settings"].get("time_zone")
    if at and at.tzinfo and zone:
        at = at.astimezone(ZoneInfo(zone))
    return at.replace(tzinfo=None, microsecond=0) if at else None


def _parse(text: str) -> datetime:
    try:
        if ":" in text[:3]:
            return datetime.combine(date.today(), time.fromisoformat(text.zfill(5)))
        return datetime.fromisoformat(text)
    except ValueError as error:
        raise InputError(
            f"'{text}' cannot be read as a departure; write it as 2024-03-18T08:30 or 08:30."
        ) from error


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
