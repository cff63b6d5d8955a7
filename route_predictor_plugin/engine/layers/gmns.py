"""Writes the routable network in the General Modeling Network Specification (GMNS)."""

import os
import zipfile

import numpy as np
import pandas as pd
import shapely

from ...paths import full_path
from ..analysis.periods import Period
from ..analysis.routing import evidence_notes
from ..core.answers import Exported
from ..core.errors import InputError
from ..reading.table import WGS84
from ..roads.drawing import road_lines
from ..storage.contents import Contents
from ..writing.delimited import write_csv
from ..writing.geometry import to_shapely
from ..writing.saving import replacing
from .routable import network_table, turns_table

_CONFIG = {
    "short_length": "meter",
    "long_length": "meter",
    "speed": "kph",
    "crs": WGS84,
    "geometry_field_format": "WKT",
    "version_number": 0.96,
    "id_type": "integer",
}
#: GMNS leaves the names of uses open. These are the ones that AequilibraE knows.
_USES = {"car": "car", "taxi": "car", "bus": "transit", "bicycle": "bicycle", "foot": "walk"}
_MOVEMENT_TYPES = {
    "straight on": "thru",
    **dict.fromkeys(("slight left", "left", "sharp left"), "left"),
    **dict.fromkeys(("slight right", "right", "sharp right"), "right"),
    "U-turn": "uturn",
}
_MAX_SPEED_KMH = 200  #: The most that GMNS allows.


def write_gmns(
    contents: Contents, period: Period, output: str | os.PathLike[str], *, overwrite: bool
) -> Exported:
    """A zip of GMNS's CSV files. Ids start at 1, as some programs take 0 for none."""
    path = full_path(output)
    if path.suffix.lower() != ".zip":
        raise InputError(f"GMNS is several files, which '{path.name}' cannot hold; end it in .zip.")
    with replacing(path, overwrite=overwrite) as draft:
        tables = {
            "config": pd.DataFrame([{"dataset_name": period.description, **_CONFIG}]),
            "node": _nodes(contents),
            "link": _links(contents, period),
            "movement": _movements(contents, period),
        }
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, table in tables.items():
                file = draft.with_name(f"{name}.csv")
                write_csv(table, file)
                archive.write(file, file.name)
                file.unlink()
    return Exported(evidence_notes(contents))


def _nodes(contents: Contents) -> pd.DataFrame:
    network = contents.network
    used = np.union1d(network.tail, network.head)
    lon, lat = network.to_lonlat(network.junction_xy[used]).T
    return pd.DataFrame({"node_id": used + 1, "x_coord": lon, "y_coord": lat})


def _links(contents: Contents, period: Period) -> pd.DataFrame:
    network, observed, roads = contents.network, contents.observed, network_table(contents, period)
    # The nearest that GPS gives to free flow: the quickest hour of the week for the road's class.
    free_time_s = observed.time_s * observed.slowdown.min(axis=0)[network.classes.codes]
    lines = to_shapely("LineString", road_lines(network, np.arange(network.roads)))
    return pd.DataFrame(
        {
            "link_id": roads["road"] + 1,
            "name": roads["name"],
            "from_node_id": roads["source"] + 1,
            "to_node_id": roads["target"] + 1,
            "directed": True,
            "dir_flag": 1,
            "length": roads["length_m"],
            "facility_type": roads["class"].replace("", "unclassified"),
            "free_speed": np.minimum(3.6 * network.length_m / free_time_s, _MAX_SPEED_KMH),
            "allowed_uses": _USES[contents.facts["settings"].get("mode", "car")],
            **roads[["cost", "time_s", "trips"]],
            "geometry": shapely.to_wkt(lines, rounding_precision=-1),
        }
    )


def _movements(contents: Contents, period: Period) -> pd.DataFrame:
    """GMNS's own `penalty` is in seconds, which a learned cost is not, so it is left out."""
    turns = turns_table(contents, period)
    return pd.DataFrame(
        {
            "mvmt_id": np.arange(len(turns)) + 1,
            "node_id": turns["junction"] + 1,
            "ib_link_id": turns["from_road"] + 1,
            "ob_link_id": turns["to_road"] + 1,
            "type": turns["kind"].map(_MOVEMENT_TYPES),
            **turns[["cost", "trips"]],
        }
    )
