"""Each layer's title, geometry, fields and needs, for the engine, the dock and Processing."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

Geometry: TypeAlias = Literal["Point", "LineString", "Polygon", "Any"]
FieldKind: TypeAlias = Literal["text", "integer", "number", "boolean", "time"]
#: An answer of the engine, as a mapping of its dataclass's fields.
Answer: TypeAlias = Mapping[str, Any]
#: A value for each field, and a geometry in (longitude, latitude): a "place", a "line" of places,
#: or a "polygons", each a list of rings with the outer one first.
Row: TypeAlias = Mapping[str, Any]

#: The colours of roads that gain and lose traffic, in QGIS and in the report.
GAIN, LOSS = "#e08214", "#4393c3"

_QGIS_TYPES = {
    "text": "string(0)",
    "integer": "long",
    "number": "double",
    "boolean": "boolean",
    "time": "datetime",
}


@dataclass(frozen=True)
class LayerType:
    name: str  #: Also the layer's name in a GeoPackage.
    title: str
    geometry: Geometry | None
    #: The fields that every such layer has. Flows and scores add some that depend on the request.
    fields: Mapping[str, FieldKind]
    #: What the study must have: "routes", GPS "fixes", scored "test trips" or the "choice" model.
    needs: Literal["routes", "fixes", "test trips", "choice"] | None = None
    #: Extracts the layer's rows from an answer. None for a large layer, which goes to a file.
    rows: Callable[[Answer], Iterable[Row]] | None = None

    @property
    def depends_on_models(self) -> bool:
        """Whether training changes it."""
        return self.needs in ("test trips", "choice")

    @property
    def memory_address(self) -> str:
        """The address of an empty scratch layer of this type, for QGIS's memory provider."""
        fields = "".join(f"&field={name}:{_QGIS_TYPES[kind]}" for name, kind in self.fields.items())
        return f"{self.geometry}?crs=EPSG:4326{fields}"


def _of_kind(kind: FieldKind, *names: str) -> dict[str, FieldKind]:
    return dict.fromkeys(names, kind)


def _route_rows(prediction: Answer) -> Iterator[Row]:
    for route in prediction["routes"]:
        low_s, high_s = route["travel_time_range_s"] or (None, None)
        yield {
            **route,
            "time_low_s": low_s,
            "time_high_s": high_s,
            "reference": prediction["reference"]["description"],
            "stops": len(prediction["via"]),
            "departure": prediction["at"] or "",
            "driver": prediction["driver"] or "",
        }


def _count_rows(result: Answer) -> list[Row]:
    sites = result["counts"]["sites"] if result["counts"] else []
    return [site for site in sites if site["place"]]


def _with_period(key: str) -> Callable[[Answer], list[Row]]:
    return lambda answer: [{**each, "period": answer["period"]} for each in answer[key]]


def counted_road_rows(answer: Answer) -> Iterator[Row]:
    return ({**road, "class": road["road_class"]} for road in answer["roads"])


def closure_rows(found: Answer) -> Iterator[Row]:
    """A road's own `expected` and `seen` replace those of its closure."""
    return ({**each, **road} for each in found["closures"] for road in counted_road_rows(each))


_TIMES = _of_kind("number", "travel_time_s", "time_low_s", "time_high_s")
_ROAD = _of_kind("text", "id", "class")
_JOURNEY = (
    _of_kind("text", "trip", "driver")
    | _of_kind("time", "departure")
    | _of_kind("number", "length_m")
)

ROUTES = LayerType(
    "routes",
    "Predicted routes",
    "LineString",
    _of_kind("text", "model", "title")
    | _of_kind("number", "length_m", "probability", "precision", "recall")
    | _TIMES
    | _of_kind("text", "reference", "departure", "driver")
    | _of_kind("number", "expected_precision", "expected_recall")
    | _of_kind("integer", "stops"),
    rows=_route_rows,
)
ROUTES_BEFORE = LayerType(
    "routes_before",
    "Routes before the changes",
    "LineString",
    _of_kind("text", "model", "title") | _of_kind("number", "length_m", "travel_time_s"),
    rows=lambda prediction: (
        {**route, **route["before"]} for route in prediction["routes"] if route["before"]
    ),
)
#: A scenario. Its features can also be points and polygons.
CHANGES = LayerType("changes", "Changes", "LineString", _of_kind("text", "change", "value"))
ROAD_USE = LayerType(
    "road_use",
    "Road use",
    "LineString",
    {"road": "integer", "probability": "number", "change": "number"},
    needs="choice",
    rows=lambda prediction: prediction["road_use"],
)
ALTERNATIVES = LayerType(
    "alternatives",
    "Alternative routes",
    "LineString",
    _of_kind("number", "length_m", "travel_time_s", "share"),
    needs="choice",
    rows=lambda prediction: prediction["alternatives"],
)
PAIR_ROUTES = LayerType(
    "routes",
    "Predicted routes",
    "LineString",
    _of_kind("integer", "row")
    | _of_kind("number", "count")
    | _of_kind("text", "model")
    | _of_kind("number", "length_m", "probability")
    | _TIMES
    | _of_kind("integer", "fewest_trips"),
)
FLOWS = LayerType(
    "flows",
    "Flows",
    "LineString",
    _ROAD | _of_kind("number", "flow") | _of_kind("integer", "road"),
    needs="choice",
)
SCENARIO_FLOWS = LayerType(
    "scenario",
    "Flows before and after",
    "LineString",
    _of_kind("text", "option", "name")
    | _of_kind("number", "before", "after", "change")
    | _ROAD
    | {"extra_km": "number", "today": "number", "road": "integer", "unit": "text"},
    needs="choice",
)
UNROUTED = LayerType(
    "unrouted",
    "Pairs that could not be routed",
    None,
    {"row": "integer", "count": "number", "reason": "text"},
    rows=lambda result: result["unrouted_pairs"],
)
COUNT_FIT = LayerType(
    "count_fit",
    "Fit at the traffic counts",
    "Point",
    _of_kind("integer", "row")
    | _of_kind("text", "site", "street", "reading")
    | _of_kind("number", "count", "modelled", "geh", "modelled_left_out", "geh_left_out"),
    rows=_count_rows,
)
FINDINGS = LayerType(
    "findings",
    "What was read",
    None,
    _of_kind("text", "source", "item", "value") | _of_kind("boolean", "needs_attention"),
    rows=lambda inspection: inspection["findings"],
)

FEW_TRIPS = 10  #: An observed figure with fewer trips behind it is marked as unreliable.
DIAGRAM_LANE_M = 5.0  #: The gap between two arrows of a diagram of turning movements.
TRAFFIC = LayerType(
    "observed_traffic",
    "Observed trips and speeds",
    "LineString",
    _ROAD
    | _of_kind("text", "name")
    | _of_kind("integer", "trips")
    | _of_kind("number", "per_hour", "percent", "speed_kmh")
    | _of_kind("integer", "timed", "road"),
    needs="routes",
)
TRIP_TREE = LayerType(
    "observed_tree",
    "Observed trips of a road",
    "LineString",
    _of_kind("text", "id")
    | _of_kind("integer", "road", "trips", "before", "after")
    | {"share": "number", "period": "text"},
    needs="routes",
    rows=_with_period("tree"),
)
TRIP_ENDS = LayerType(
    "observed_ends",
    "Observed origins and destinations",
    "Point",
    {"end": "text", "where": "text", "trips": "integer", "share": "number", "period": "text"},
    needs="routes",
    rows=_with_period("ends"),
)
TRIP_HOURS = LayerType(
    "observed_hours",
    "Observed trips and speed by hour",
    None,
    _of_kind("integer", "hour", "trips")
    | {"speed_kmh": "number", "timed": "integer", "period": "text"},
    needs="routes",
    rows=_with_period("hours"),
)
MOVEMENTS = LayerType(
    "observed_movements",
    "Observed turning movements",
    "LineString",
    _of_kind("text", "from_arm", "to_arm", "turn")
    | {"trips": "integer", "share": "number", "period": "text"},
    needs="routes",
    rows=_with_period("movements"),
)
MATRIX = LayerType(
    "matrix",
    "Matrix",
    None,
    _of_kind("text", "origin", "destination")
    | _of_kind("number", "time_s", "length_m")
    | _of_kind("integer", "observed_trips"),
    needs="choice",
)
CATCHMENT = LayerType(
    "catchment",
    "Catchment",
    "Polygon",
    _of_kind("number", "minutes", "area_km2", "street_km"),
    needs="choice",
    rows=lambda catchment: catchment["areas"],
)
CATCHMENT_ROADS = LayerType(
    "catchment_roads",
    "Streets of the catchment",
    "LineString",
    _ROAD | _of_kind("text", "name") | _of_kind("number", "minutes", "time_s", "length_m"),
    needs="choice",
    rows=lambda catchment: catchment["roads"],
)

MATCHED = LayerType(
    "matched",
    "Matched routes",
    "LineString",
    _of_kind("text", "trip")
    | _of_kind("integer", "part")
    | _of_kind("text", "driver", "split")
    | _of_kind("time", "departure", "arrival")
    | _of_kind("number", "duration_s", "length_m", "fit_m")
    | _of_kind("boolean", "poor", "cut_start", "cut_end")
    | _of_kind("text", "roads"),
    needs="routes",
)
FIXES = LayerType(
    "fixes",
    "GPS fixes, snapped or dropped",
    "Point",
    _of_kind("text", "trip", "driver")
    | _of_kind("number", "time_s")
    | _of_kind("time", "time_utc")
    | _of_kind("text", "reason", "road")
    | _of_kind("number", "snap_lon", "snap_lat"),
    needs="fixes",
)
ROADS = LayerType(
    "roads",
    "Trips and speed on each road",
    "LineString",
    _ROAD
    | _of_kind("number", "length_m")
    | _of_kind("integer", "trips", "train_trips")
    | _of_kind("number", "speed_kmh")
    | _of_kind("text", "name")
    | _of_kind("number", "speed_limit_kmh"),
)
PROBLEMS = LayerType(
    "problems",
    "Network problems",
    "LineString",
    {"kind": "text", "road": "text", "trips": "integer"},
)
SCORES = LayerType(
    "scores",
    "Score of each test trip",
    "LineString",
    _JOURNEY | _of_kind("number", "precision", "recall", "f1") | _of_kind("text", "model"),
    needs="test trips",
)
UNUSUAL = LayerType(
    "unusual",
    "Unusual trips",
    "LineString",
    _JOURNEY | _of_kind("integer", "rank") | _of_kind("number", "score", "surprise"),
    needs="choice",
)
COSTS = LayerType(
    "costs",
    "Learned road costs",
    "LineString",
    _ROAD | _of_kind("number", "factor") | _of_kind("integer", "trips"),
    needs="choice",
)
NETWORK = LayerType(
    "network",
    "Routable network",
    "LineString",
    _of_kind("integer", "road", "source", "target")
    | _of_kind("number", "cost", "length_m", "time_s")
    | _of_kind("integer", "trips")
    | _of_kind("text", "id", "class", "name"),
    needs="choice",
)
TURNS = LayerType(
    "turns",
    "Turns of the routable network",
    "LineString",
    _of_kind("integer", "from_road", "to_road", "junction")
    | {"kind": "text", "cost": "number", "trips": "integer"},
    needs="choice",
)
_COUNTED_ROAD = (
    _of_kind("integer", "road")
    | _of_kind("text", "id", "class", "name")
    | _of_kind("number", "expected")
    | _of_kind("integer", "seen")
)
CLOSURES = LayerType(
    "closures",
    "Closures found in the GPS",
    "LineString",
    _of_kind("integer", "closure")
    | _of_kind("time", "start", "end")
    | _COUNTED_ROAD
    | _of_kind("number", "evidence"),
    needs="choice",
    rows=closure_rows,
)
DIVERSION = LayerType(
    "diversion",
    "Predicted and driven diversion",
    "LineString",
    _COUNTED_ROAD | _of_kind("number", "predicted", "driven"),
    needs="choice",
    rows=counted_road_rows,
)

#: The study's layers that the Data page can put on the map, by name.
MAP_LAYERS = {each.name: each for each in (MATCHED, FIXES, ROADS, PROBLEMS, SCORES, UNUSUAL, COSTS)}
#: The layers that a study can export, by name.
STUDY_LAYERS = MAP_LAYERS | {each.name: each for each in (NETWORK, TURNS, CLOSURES)}
