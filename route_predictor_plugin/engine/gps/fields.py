"""Recognises which of a table's fields hold the position, the time, the trip and the driver."""

from functools import cache
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import shapely

from ...settings import GpsSettings
from ..core.errors import InputError
from ..reading.columns import chosen_field, find_column, texts
from ..reading.geometry import shapes_of
from ..reading.table import GEOMETRY, Table, arrow_column, is_text, listed

_X = ("longitude", "lon", "lng", "long", "gps_longitude", "gps_lon", "lon_deg", "x", "easting")
_Y = ("latitude", "lat", "gps_latitude", "gps_lat", "lat_deg", "y", "northing")
_TRIPS = (
    *("trip_id", "trip", "trajectory_id", "traj_id", "trajectory", "track_id", "trace_id"),
    *("ride_id", "journey_id", "order_id", "trip_no", "tid", "track_fid"),
)
_DRIVERS = (
    *("driver_id", "driver", "vehicle_id", "vehicle", "veh_id", "taxi_id", "taxi", "cab_id", "cab"),
    *("user_id", "user", "uid", "rider_id", "rider", "person_id", "device_id", "device", "car_id"),
    *("bike_id", "bus_id", "truck_id", "unit_id", "plate", "imei"),
)
_TIMES = (
    *("timestamp", "datetime", "time", "gps_time", "time_utc", "utc_time", "timestamp_utc", "utc"),
    *("local_time", "recorded_at", "unix_time", "epoch", "timestamp_ms", "time_ms", "time_s", "ts"),
    *("t", "seconds", "elapsed", "elapsed_s", "start_time", "begin", "departure"),
)
#: The end-time field for each start-time field. QGIS's "Points to path" writes begin and end.
_END_TIMES = {"start_time": "end_time", "begin": "end"}
_DATES = ("date", "gps_date", "start_date")
_STATUSES = ("occupied", "is_occupied", "occupancy", "hired", "has_passenger")
_SEQUENCES = ("sequence", "seq", "point_index", "vertex_index", "point_order")
_DATE_AND_TIME = r"^\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[T ]+\d\d?:\d\d"
_SAMPLE_ROWS = 2000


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


def gps_fields(table: Table, settings: GpsSettings) -> GpsFields:
    """Take the fields that the user named, and recognise the others by name or by content."""

    @cache
    def sample() -> pa.Table:
        return next(table.batches(table.fields), pa.table({}))[:_SAMPLE_ROWS]

    x = y = polyline = None
    if settings.x or settings.y or not table.has_geometry:
        x, y = chosen_field(table, settings.x, *_X), chosen_field(table, settings.y, *_Y)
    if not (x and y):
        if settings.x or settings.y:
            raise InputError(
                f"Only one coordinate column of {table.name} is named; name both x and y, or"
                " neither."
            )
        x = y = None
        polyline = None if table.has_geometry else find_column(table.fields, "polyline")
    driver = chosen_field(table, settings.driver, *_DRIVERS)
    trip = chosen_field(table, settings.trip, *_TRIPS)
    if settings.trip is None and not trip and (name := find_column(table.fields, "id")):
        # A field called just "id" may number the rows. It names trips if each row is a line, or if
        # rows share it and there is no driver field.
        is_shared = len(sample()) > 0 and len(sample()) > 2 * len(texts(sample()[name]).unique())
        if polyline or _holds_lines(sample()) or (is_shared and not driver):
            trip = name
    time = chosen_field(table, settings.time, *_TIMES)
    date = chosen_field(table, settings.date, *_DATES)
    if settings.time is None and not time:
        time = next((name for name in sample().column_names if _holds_times(sample(), name)), date)
    status = None if settings.status is None else settings.status.partition("=")[0].strip()
    status_names = () if trip else _STATUSES  # Trip ids already say where trips end.
    return GpsFields(
        x,
        y,
        polyline,
        trip,
        driver,
        time,
        date if time and date != time else None,
        _end_time(table, time),
        find_column(table.fields, *_SEQUENCES),
        chosen_field(table, status, *status_names),
    )


def check_positions(table: Table, fields: GpsFields) -> None:
    if not (fields.x or fields.polyline or table.has_geometry):
        raise InputError(
            f"{table.name} has no longitude and latitude among its fields"
            f" ({listed(table.fields)}); name their columns as x and y."
        )


def _end_time(table: Table, time: str | None) -> str | None:
    ends = (end for start, end in _END_TIMES.items() if find_column([time or ""], start))
    return find_column(table.fields, *ends)


def _holds_lines(sample: pa.Table) -> bool:
    if GEOMETRY not in sample.column_names:
        return False
    return bool((shapely.get_num_coordinates(shapes_of(sample[GEOMETRY])) > 1).any())


def _holds_times(sample: pa.Table, field: str) -> bool:
    column = arrow_column(sample[field])
    if field == GEOMETRY or not is_text(column):
        return bool(pa.types.is_timestamp(column.type))
    return bool((pc.mean(pc.match_substring_regex(column, _DATE_AND_TIME)).as_py() or 0) > 0.5)
