"""Proposes the field for each setting, from a quick look at the roads and the GPS."""

from typing import Any

from ...settings import MatchSettings
from ..core.errors import InputError
from ..gps.fields import choose_fields, gps_columns
from ..gps.files import gps_files, open_gps_table
from ..reading.columns import texts
from ..reading.table import Table
from ..roads.features import road_columns
from ..roads.fields import road_fields
from ..roads.opening import open_roads

_ROAD_SETTINGS = ("road_id", "road_class", "direction", "access", "road_name", "speed_limit")
_GPS_SETTINGS = ("trip", "driver", "time", "date", "status", "x", "y")
_MOST_STATUSES = 20


def propose_fields(roads: Any, gps: Any, settings: MatchSettings) -> dict[str, Any]:
    """The fields that matching would use. Either source may be None.

    `road_fields` and `gps_fields` list every field; `road_columns` and `gps_columns`, those
    that would be read. Each setting that names a field is a key too, with the field or None.
    `status_values` has the first values of the status field.
    """
    lists = ("road_fields", "road_columns", "gps_fields", "gps_columns", "status_values")
    answer: dict[str, Any] = {name: [] for name in lists}
    answer |= dict.fromkeys(_ROAD_SETTINGS + _GPS_SETTINGS)
    if roads is not None:
        table = open_roads(roads, settings)
        found = road_fields(table, settings)
        answer |= {name: getattr(found, name) for name in _ROAD_SETTINGS}
        answer |= {
            "road_fields": table.fields,
            "road_columns": road_columns(table, found, settings),
        }
    if gps is not None:
        table = _first_table(gps, settings)
        choice = choose_fields(table, settings)
        fields = choice.fields
        answer |= {name: getattr(fields, name) for name in _GPS_SETTINGS}
        answer |= {"gps_fields": table.fields, "gps_columns": gps_columns(table, choice, settings)}
        if fields.status and (batch := next(table.batches([fields.status]), None)):
            values = texts(batch[fields.status]).unique()[:_MOST_STATUSES]
            answer["status_values"] = sorted(values.to_pylist())
    return answer


def _first_table(gps: Any, settings: MatchSettings) -> Table:
    """In a folder, the first file that opens."""
    errors = []
    for file, origin in gps_files(gps, settings):
        try:
            return open_gps_table(file, settings, origin)
        except InputError as error:
            errors.append(error)
    raise errors[0]
