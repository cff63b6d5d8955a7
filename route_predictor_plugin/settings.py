"""Each setting's name, default, range and help, for the dock, Processing and the command line."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal

Kind = Literal[
    "text", "integer", "number", "choice", "list", "road field", "road fields", "gps field", "crs"
]

#: Each model's name and title, in the order of training: the quick ones first.
MODELS = {
    "shortest": "Shortest path",
    "quickest": "Quickest path",
    "choice": "Route choice",
    "br2": "BR²",
    "neuromlr": "NeuroMLR",
    "pooled": "Pooled turn counts",
    "choice-features": "Route choice, features only",
    "br2-no-time": "BR² without temporal dependency",
    "map2r": "MaP2R",
    "item-based": "Item-based filtering",
    "neuromlr-attention": "NeuroMLR with attention",
    "neuromlr-no-lipschitz": "NeuroMLR without Lipschitz embeddings",
    "neuromlr-no-gcn": "NeuroMLR without GCN",
    "neuromlr-no-traffic": "NeuroMLR without traffic",
}

COMPASS = ("north", "northeast", "east", "southeast", "south", "southwest", "west", "northwest")
BOTH_WAYS = "both"  #: In place of a point of the compass: both directions of a street.
JUNCTION_RADIUS_LIMITS_M = (1, 300)


@dataclass(frozen=True)
class Setting:
    """What an interface needs to offer one setting."""

    name: str
    default: Any
    kind: Kind
    label: str
    help: str
    choices: tuple[str, ...] = ()
    limits: tuple[float, float] | None = None


def _setting(default: Any, kind: Kind, label: str, help: str, **more: Any) -> Any:
    return field(default=default, metadata={"kind": kind, "label": label, "help": help, **more})


def describe(group: type) -> list[Setting]:
    """The settings of one of the groups below."""
    return [Setting(each.name, each.default, **each.metadata) for each in fields(group)]


@dataclass(frozen=True, kw_only=True)
class RoadSettings:
    """How to read the roads. A field left at None is recognised by its name; "" means none."""

    mode: str = _setting(
        "car",
        "choice",
        "Mode",
        "How the trips were made.",
        choices=("car", "taxi", "bus", "bicycle", "foot"),
    )
    layout: str = _setting(
        "auto",
        "choice",
        "Road layout",
        "The data source whose field names and codes the roads follow.",
        choices=(
            *("auto", "osm", "geofabrik", "osmnx", "overture", "pgrouting", "gmns"),
            *("aequilibrae", "here", "tomtom", "os-open-roads", "tiger", "plain"),
        ),
    )
    road_id: str | None = _setting(None, "road field", "Road id", "Field that identifies a road.")
    road_class: str | None = _setting(
        None, "road field", "Road class", "Field with the class of road, such as highway."
    )
    direction: str | None = _setting(
        None, "road field", "Direction", "Field that marks one-way streets, such as oneway."
    )
    direction_values: str | None = _setting(
        None,
        "text",
        "Direction values",
        "What the direction field's values mean, such as 1=both,2=forward,3=backward,4=closed.",
    )
    access: str | None = _setting(
        None, "road field", "Access", "Field that says who may use a road, such as modes."
    )
    road_name: str | None = _setting(None, "road field", "Street name", "Field with the name.")
    speed_limit: str | None = _setting(
        None, "road field", "Speed limit", "Field with the limit. Add (mph) or (km/h) for its unit."
    )
    attributes: tuple[str, ...] = _setting(
        (), "road fields", "Road attributes", "More fields for route choice to weigh, such as toll."
    )
    roads_layer: str | None = _setting(
        None, "text", "Road layer name", "The layer to read, in a file that holds several."
    )
    roads_crs: str | None = _setting(
        None, "crs", "Road CRS", "CRS of the roads, such as EPSG:4326, in place of the file's."
    )
    roads_encoding: str | None = _setting(
        None, "text", "Road encoding", "Of roads in a text file or a shapefile, such as cp1252."
    )
    area: str | None = _setting(
        None, "text", "Area", "Polygon file. Only roads that touch it are read."
    )
    junctions: str = _setting(
        "auto",
        "choice",
        "Junctions",
        "Roads meet by junction ids, at shared vertices, or at all crossings.",
        choices=("auto", "ids", "vertices", "crossings"),
    )
    join_m: float = _setting(
        0.5, "number", "Join gap (m)", "Dangling ends this near a road join it.", limits=(0, 20)
    )


@dataclass(frozen=True, kw_only=True)
class TableSettings:
    """How to read a table of GPS, routes or pairs."""

    encoding: str | None = _setting(
        None,
        "text",
        "Encoding",
        "Of a text file or a shapefile that is not UTF-8, such as cp1252 or utf-16.",
    )
    columns: str | None = _setting(
        None, "text", "Column names", "For a table with no header: such as driver,time,lon,lat."
    )
    date_order: str = _setting(
        "auto",
        "choice",
        "Date order",
        "How to read 01/02/2024, where the dates leave it open.",
        choices=("auto", "day-first", "month-first"),
    )


@dataclass(frozen=True, kw_only=True)
class GpsSettings(TableSettings):
    """How to read the GPS. A field left at None is recognised by its name; "" means none."""

    trip: str | None = _setting(None, "gps field", "Trip", "Field that identifies a trip.")
    driver: str | None = _setting(
        None, "gps field", "Driver", "Field that identifies the driver or vehicle."
    )
    time: str | None = _setting(None, "gps field", "Time", "Field with the time of each fix.")
    date: str | None = _setting(
        None, "gps field", "Date", "Field with the date, where it stands apart from the time."
    )
    status: str | None = _setting(
        None,
        "text",
        "Status",
        "FIELD or FIELD=VALUE. A change of the field ends a trip; only VALUE is kept.",
    )
    x: str | None = _setting(None, "gps field", "Longitude", "Column with longitude or easting.")
    y: str | None = _setting(None, "gps field", "Latitude", "Column with latitude or northing.")
    gps_layer: str | None = _setting(
        None, "text", "GPS layer name", "The layer or sheet to read, in a file that holds several."
    )
    gps_crs: str | None = _setting(
        None, "crs", "GPS CRS", "CRS of the GPS, such as EPSG:4326, in place of the file's."
    )
    time_zone: str | None = _setting(
        None, "text", "Time zone", "Such as Europe/Lisbon. By default, that of the place."
    )
    interval_s: float = _setting(
        15.0,
        "number",
        "Fix interval (s)",
        "Time between the vertices of a line that has only a start time.",
        limits=(0.01, 3600),
    )
    driver_from: str = _setting(
        "subfolder",
        "choice",
        "Driver in a folder",
        "Who the driver is, in a folder of files with no driver field.",
        choices=("subfolder", "file", "nobody"),
    )
    gps_shift: str | None = _setting(
        None,
        "text",
        "GPS shift",
        "A shift of the GPS to undo: metres east and north, as in 430,-175; gcj-02; bd-09; or"
        " swapped, for latitude first.",
    )
    other_modes: str = _setting(
        "set-aside",
        "choice",
        "Other modes",
        "What to do with stretches that cannot be the chosen mode, such as the walk to a car.",
        choices=("set-aside", "keep"),
    )


@dataclass(frozen=True, kw_only=True)
class SplitSettings:
    """How trips are shared among training, validation and test."""

    split: str = _setting(
        "trip",
        "choice",
        "Split by",
        "Hold out random trips, the latest dates, or whole drivers.",
        choices=("trip", "date", "driver"),
    )
    seed: int = _setting(0, "integer", "Seed", "Seed of the split.", limits=(0, 2**31 - 1))


@dataclass(frozen=True, kw_only=True)
class ImportSettings(SplitSettings, TableSettings, RoadSettings):
    """The settings of importing routes that are already matched."""

    road_list: str | None = _setting(
        None, "text", "List of roads", "Field with each route's road ids, in the order driven."
    )
    trip: str | None = _setting(None, "text", "Trip", "Field that identifies a trip.")
    driver: str | None = _setting(
        None, "text", "Driver", "Field that identifies the driver or vehicle."
    )
    departure: str | None = _setting(
        None, "text", "Departure field", "Field with the time at which each trip starts."
    )
    routes_layer: str | None = _setting(
        None,
        "text",
        "Route layer name",
        "The layer or sheet to read, in a file that holds several.",
    )


@dataclass(frozen=True, kw_only=True)
class ZoneSettings:
    """How to read a layer of zones. A field left at None is recognised; "" means none."""

    zone_id: str | None = _setting(
        None, "text", "Zone id", "Field that holds the zones' ids, as any table of pairs has them."
    )
    zone_radius_m: float = _setting(
        0.0,
        "number",
        "Radius of point zones (m)",
        "How far a point's streets reach; 1 keeps it on its own. At 0, a matrix keeps it too, and"
        " for a table of pairs the layer decides.",
        limits=(0, 50_000),
    )
    pairs_crs: str | None = _setting(
        None,
        "crs",
        "CRS",
        "CRS of the pairs' coordinates, or of the zones, in place of the file's.",
    )
    zones_layer: str | None = _setting(
        None, "text", "Zone layer name", "The layer to read, in a file that holds several."
    )
    zones_encoding: str | None = _setting(
        None, "text", "Zone encoding", "Of zones in a text file or a shapefile, such as cp1252."
    )


@dataclass(frozen=True, kw_only=True)
class PairsSettings(ZoneSettings, TableSettings):
    """How to read pairs and zones. A field left at None is recognised; "" means none."""

    count: str | None = _setting(
        None, "text", "Count", "Column with each row's trips. With none, a row is one trip."
    )
    ends: str | None = _setting(
        None,
        "text",
        "Origin and destination columns",
        "With commas: two columns of zones, or the origin's x and y and the destination's.",
    )
    departure: str | None = _setting(
        None, "text", "Departure column", "Column with each row's own departure."
    )
    decimal_mark: str = _setting(
        "auto",
        "choice",
        "Decimal mark",
        "How to read a count such as 1.200, where the table leaves it open.",
        choices=("auto", "point", "comma"),
    )
    pairs_layer: str | None = _setting(
        None,
        "text",
        "Pairs layer name",
        "The layer or sheet to read, in a file that holds several.",
    )


@dataclass(frozen=True, kw_only=True)
class CountSettings:
    """How to read a layer of traffic counts. A field left at None is recognised; "" means none."""

    count_field: str | None = _setting(
        None, "text", "Count field", "Field with the vehicles counted at each site, such as AADT."
    )
    count_hours: float = _setting(
        0.0,
        "number",
        "Hours counted",
        "24 for daily counts, 1 for hourly ones. At 0, the field's name decides.",
        limits=(0, 8784),
    )
    count_direction: str | None = _setting(
        None,
        "text",
        "Direction counted",
        "Field with the direction that each row counts; or both, or one, for every row.",
    )
    counts_crs: str | None = _setting(
        None, "crs", "CRS of the counts", "CRS of the counts' coordinates, in place of the file's."
    )
    counts_layer: str | None = _setting(
        None, "text", "Count layer name", "The layer or sheet, in a file that holds several."
    )
    counts_encoding: str | None = _setting(
        None, "text", "Count encoding", "Of counts in a text file or a shapefile, such as cp1252."
    )


@dataclass(frozen=True, kw_only=True)
class ScenarioSettings(CountSettings, PairsSettings):
    """How to read a scenario's pairs, zones and traffic counts."""


@dataclass(frozen=True, kw_only=True)
class ReadingSettings(GpsSettings, RoadSettings):
    """How to read the roads and the GPS."""


@dataclass(frozen=True, kw_only=True)
class TripSettings(SplitSettings):
    """What is done with the trips once they are read. It is the same for all of a study's GPS."""

    anonymise_m: float = _setting(
        0.0,
        "number",
        "Anonymise (m)",
        "Above 0: trim this much from each end of a trip, and replace driver and trip ids.",
        limits=(0, 5000),
    )


@dataclass(frozen=True, kw_only=True)
class MatchSettings(TripSettings, ReadingSettings):
    """The settings of matching."""


@dataclass(frozen=True, kw_only=True)
class SampleSettings:
    """The settings of the simulated sample city."""

    scale: float = _setting(
        1.0, "number", "Scale", "Multiplies the number of roads and trips.", limits=(0.1, 400)
    )
    seed: int = _setting(0, "integer", "Seed", "Seed of the simulation.", limits=(0, 2**31 - 1))
    closure_hours: float = _setting(
        0.0,
        "number",
        "Closure (hours)",
        "Closes the busiest avenue for this long, from 09:30 on 12 March 2024. Try 48.",
        limits=(0, 130),
    )


@dataclass(frozen=True, kw_only=True)
class TrainSettings:
    """The settings of training."""

    models: tuple[str, ...] = _setting(
        ("choice", "br2", "neuromlr"), "list", "Models", "Models to train.", choices=tuple(MODELS)
    )
    device: str = _setting(
        "auto",
        "choice",
        "Device",
        "Where NeuroMLR trains. By default, on a GPU that works.",
        choices=("auto", "cpu", "cuda", "mps"),
    )
    effort: float = _setting(
        1.0, "number", "Effort", "Multiplies NeuroMLR's training steps.", limits=(0.01, 100)
    )
    seed: int = _setting(0, "integer", "Seed", "Seed of the training.", limits=(0, 2**31 - 1))
