"""The roles that the fields of a GPS table play, and finding them by name."""

from typing import NamedTuple

from ...settings import GpsSettings
from ..core.errors import InputError
from ..reading import names
from ..reading.columns import chosen_field, find_column
from ..reading.table import Table

#: The end-time field for each start-time field. QGIS's "Points to path" writes begin and end.
_END_TIMES = {"start_time": "end_time", "begin": "end"}
_STATUSES = ("occupied", "is_occupied", "occupancy", "hired", "has_passenger")
_SEQUENCES = ("sequence", "seq", "point_index", "vertex_index", "point_order", "shape_pt_sequence")


class GpsFields(NamedTuple):
    """The name of the field that holds each value, or None if there is none."""

    x: str | None = None
    y: str | None = None
    polyline: str | None = None
    trip: str | None = None
    driver: str | None = None
    time: str | None = None
    date: str | None = None
    end_time: str | None = None  #: When the trip ended, where each row is a whole line.
    sequence: str | None = None  #: Orders the fixes where there are no times.
    status: str | None = None
    minute: str | None = None  #: If this is set, `time` is the hour.
    second: str | None = None
    month: str | None = None  #: If this and `year` are set, `date` is the day.
    year: str | None = None


def named_fields(table: Table, settings: GpsSettings) -> GpsFields:
    """The fields that the user named, and those whose names are known."""
    x = y = polyline = None
    if settings.x or settings.y or not table.has_geometry:
        x = chosen_field(table, settings.x, *names.X, "longitude_e7", "lon_e7", "lng_e7")
        y = chosen_field(table, settings.y, *names.Y, "latitude_e7", "lat_e7")
    if not (x and y):
        if settings.x or settings.y:
            raise InputError(
                f"Only one coordinate column of {table.name} is named; name both x and y, or"
                " neither."
            )
        x = y = None
        polyline = None if table.has_geometry else find_column(table.fields, "polyline")
    trip = chosen_field(table, settings.trip, *names.TRIP)
    time = chosen_field(table, settings.time, *names.TIME)
    ends = (end for start, end in _END_TIMES.items() if find_column([time or ""], start))
    status = None if settings.status is None else settings.status.partition("=")[0].strip()
    status_names = () if trip else _STATUSES  # Trip ids already say where trips end.
    return GpsFields(
        x,
        y,
        polyline,
        trip,
        chosen_field(table, settings.driver, *names.DRIVER),
        time,
        chosen_field(table, settings.date, *names.DATE),
        find_column(table.fields, *ends),
        find_column(table.fields, *_SEQUENCES),
        chosen_field(table, status, *status_names),
    )
