"""Each verb's inputs and outputs. The command line and Processing are built from these."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from . import layers, settings
from .layers import LayerType
from .openstreetmap import PUBLIC_SERVER
from .settings import Kind

#: Besides the kinds of setting:
#: "lines" and "table" are a file or a layer, and "gps" can also be a folder of files;
#: "place" is a longitude and a latitude, and "box" is west, south, east and north in degrees;
#: "places" is any number of places and layers of points, in order;
#: "roads" is any number of places and layers, which `Study.find_roads` turns into road numbers;
#: "scenario" is a file or a layer of changes, and "scenarios" is any number of them.
InputKind = (
    Kind
    | Literal["lines", "table", "gps", "place", "places", "box", "roads", "scenario", "scenarios"]
)


@dataclass(frozen=True)
class Input:
    name: str  #: The parameter of the `Study` method.
    kind: InputKind
    label: str
    help: str
    default: Any = None
    choices: tuple[str, ...] = ()
    limits: tuple[float, float] | None = None
    is_required: bool = False
    is_advanced: bool = False
    option: str = ""  #: Its name on the command line, if that differs from `name`.
    parameter: str = ""  #: Its name in Processing, if that differs from `name` in capitals.


@dataclass(frozen=True)
class Output:
    """A layer that a verb gives. If its type has no `rows`, the method writes it to `output=`."""

    layer: LayerType
    help: str
    name: str = "output"
    #: Arguments that the method needs to compute this layer.
    switches: dict[str, Any] = field(default_factory=dict)
    #: Whether a command needs no file for it, although the method writes it.
    is_optional: bool = False
    #: With none of these inputs it would be empty, so asking for it is refused.
    needs_any: tuple[Input, ...] = ()

    def lacks_input(self, arguments: Collection[str]) -> bool:
        """Whether none of `needs_any` is among the names of the arguments."""
        return bool(self.needs_any) and not any(each.name in arguments for each in self.needs_any)


@dataclass(frozen=True)
class File:
    """A file that is no layer, such as a report. The method writes it, and takes `overwrite`."""

    name: str  #: The parameter of the `Study` method.
    label: str
    help: str
    formats: str  #: As a file dialog takes them: "HTML files (*.html)".
    is_required: bool = False


@dataclass(frozen=True)
class Verb:
    """A method of `Study` that is also a command and a Processing algorithm."""

    name: str
    title: str
    help: str  #: Its first sentence is also the summary in the list of commands.
    inputs: tuple[Input, ...] = ()
    outputs: tuple[Output, ...] = ()
    #: Fields of the answer that are single numbers, with their labels.
    figures: dict[str, str] = field(default_factory=dict)
    files: tuple[File, ...] = field(default=(), kw_only=True)
    #: Whether it works on an existing study, makes one in `folder`, or needs none.
    study: Literal["opens", "makes", "none"] = "opens"
    algorithm: str = ""  #: Its id in Processing, where that is not `name` without underscores.


def _inputs_of(group: type) -> tuple[Input, ...]:
    common = {"mode", "trip", "driver", "time", "status", "models", "device", "scale"}
    return tuple(
        Input(**vars(each), is_advanced=each.name not in common)
        for each in settings.describe(group)
    )


ORIGIN = Input(
    "origin",
    "place",
    "Origin",
    "Where the trip starts. It snaps to the nearest road.",
    is_required=True,
    option="from",
    parameter="FROM",
)
DESTINATION = Input(
    "destination",
    "place",
    "Destination",
    "Where the trip ends. It snaps to the nearest road.",
    is_required=True,
    option="to",
    parameter="TO",
)
VIA = Input(
    "via",
    "places",
    "Stops on the way",
    "Points that the route passes, in the order given. Each snaps to the nearest road.",
)
AT = Input(
    "at",
    "text",
    "Departure",
    "On the city's clock: 08:30 for a working day, weekend 08:30, or 2024-03-18T08:30.",
)
PERIOD = Input(
    "period",
    "text",
    "Period",
    "Only the trips that depart on these dates, days and hours, on the city's clock:"
    " 2024-03-04..2024-03-15 weekdays 07:00-10:00, Mon-Fri 7-10 or weekend. By default, all.",
)
DRIVER = Input("driver", "text", "Driver", "One of the study's. By default, an average driver.")
MODELS = Input(
    "models", "list", "Models", "By default, all that are trained.", choices=tuple(settings.MODELS)
)
CLOSED = Input(
    "closed",
    "roads",
    "Closed roads",
    "A point closes its street, a line the roads that it follows or else crosses, and a polygon"
    " the roads that it touches.",
    option="close",
)
SCENARIO = Input(
    "scenario",
    "scenario",
    "Scenario",
    "A layer of changes, with the fields change (close, one_way, ban_turn, speed or new_road) and"
    " value.",
)
_ROADS = Input("roads", "lines", "Roads", "Lines in any CRS, or an OSM extract.", is_required=True)
_GPS = Input("gps", "gps", "GPS", "Points, lines, or a table with coordinates.", is_required=True)
_PAIRS = (
    Input(
        "pairs",
        "table",
        "Origins and destinations",
        "Lines, a table of coordinates or zones, or a square matrix of zones.",
        is_required=True,
    ),
    Input("zones", "table", "Zones", "Polygons or points, where the table names zones."),
)
_COUNTS = Input(
    "counts",
    "table",
    "Traffic counts",
    "Points, lines or a table of counted vehicles, to scale the trips up to all traffic.",
)
_PAIRS_SETTINGS = _inputs_of(settings.PairsSettings)
_UNROUTED = Output(layers.UNROUTED, "Each one's row, count and reason.", "unrouted_pairs")
_TOTALS = {"total": "All trips", "routed": "Routed", "unrouted": "Not routed"}

SAMPLE = Verb(
    "sample",
    "Make the sample city",
    "Simulate a town and the GPS of its drivers, to try things on. The same seed gives the same"
    " town.",
    _inputs_of(settings.SampleSettings),
    study="none",
)
INSPECT = Verb(
    "inspect",
    "Inspect roads and GPS",
    "Say what matching would make of the roads and the GPS. It names the field used for each role,"
    " and all that would be skipped, and matches nothing.",
    (_ROADS, _GPS, *_inputs_of(settings.ReadingSettings)),
    (Output(layers.FINDINGS, "One row for each finding."),),
    study="none",
)
GET_ROADS = Verb(
    "get_roads",
    "Get roads from OpenStreetMap",
    "Download OpenStreetMap's roads for the area of some GPS, or for a box. Running this sends one"
    " box, rounded outwards to about 5 km, to an Overpass server. No GPS fix is sent. The roads"
    " come with their turn restrictions, and are © OpenStreetMap contributors.",
    (
        Input("gps", "gps", "GPS", "The GPS whose area is wanted."),
        Input("box", "box", "Box", "The area in degrees, in place of the GPS."),
        *(
            each
            for each in _inputs_of(settings.MatchSettings)
            if each.name in ("mode", "x", "y", "gps_layer", "gps_crs")
        ),
        Input("server", "text", "Overpass server", f"By default, {PUBLIC_SERVER}"),
    ),
    files=(
        File(
            "output",
            "Roads",
            "The .osm.pbf or .osm file to write, which matching takes as its roads.",
            "OpenStreetMap (*.pbf);;OpenStreetMap XML (*.osm)",
            is_required=True,
        ),
    ),
    study="none",
)
MATCH = Verb(
    "match",
    "Match GPS to roads",
    "Match GPS to roads, and make a study. The GPS is cut into trips, and each trip's route is"
    " found. Fields that are not given are recognised by their names. The report says what was"
    " dropped, and why.",
    (
        _ROADS,
        _GPS,
        *_inputs_of(settings.MatchSettings),
        Input(
            "scheduler",
            "text",
            "Dask scheduler",
            "The address of a Dask cluster to match on. The GPS is sent there.",
            is_advanced=True,
        ),
    ),
    study="makes",
)
IMPORT_ROUTES = Verb(
    "import_routes",
    "Import matched routes",
    "Make a study of routes that are already matched. Their table has a list of road ids for each"
    " trip and, if known, the driver, the departure and the split.",
    (
        Input("roads", "lines", "Roads", "Lines, with a field of road ids.", is_required=True),
        Input("routes", "table", "Routes", "A table with one row for each trip.", is_required=True),
        *_inputs_of(settings.ImportSettings),
    ),
    study="makes",
)
IMPORT_ROADS = Verb(
    "import_roads",
    "Make a study of roads alone",
    "Make a study of roads alone, with no GPS. It answers at once, by costs that are typical of"
    " other cities, and takes GPS later.",
    (_ROADS, *_inputs_of(settings.RoadSettings)),
    study="makes",
)
ADD = Verb(
    "add",
    "Add GPS to a study",
    "Match more GPS into a study. Trips that it already has are skipped, and stay on their side of"
    " the split. Train the models again afterwards.",
    (
        _GPS,
        *_inputs_of(settings.GpsSettings),
        *(
            replace(each, default=None, help=f"{each.help} Only a study's first GPS can set it.")
            for each in _inputs_of(settings.TripSettings)
        ),
    ),
    algorithm="addgps",
)
TRAIN = Verb(
    "train",
    "Train route models",
    "Train and score models, and save them in the study. Route choice (choice) and BR² (br2) are"
    " quick; NeuroMLR takes longer, and uses a GPU if there is one. The other models are variants"
    " and baselines. Cancelling keeps the models that are done.",
    _inputs_of(settings.TrainSettings),
)
EVALUATE = Verb(
    "evaluate",
    "Score route models",
    "Score each trained model, and the shortest path, against the test trips. The scores are"
    " precision, recall and F1 by length, with 95% intervals: from two places, as a click asks, and"
    " from the true end roads, as the papers do. The report holds no single trip or"
    " driver, so it can be shared.",
    algorithm="score",
)
PREDICT = Verb(
    "predict",
    "Predict a route",
    "Predict each model's route between two places. It comes with its length, probability,"
    " precision and recall, and with the trips that it was scored against. With route choice"
    " trained, you can also have each road's probability of use, and up to five alternatives.",
    (ORIGIN, DESTINATION, VIA, AT, DRIVER, MODELS, CLOSED, SCENARIO),
    (
        Output(layers.ROUTES, "One line for each model."),
        Output(
            layers.ROAD_USE,
            "Each road's probability of use, and its change by the scenario or the closures.",
            "road_use",
            {"spread": True},
        ),
        Output(
            layers.ALTERNATIVES,
            "The main alternative routes, with their shares of trips.",
            "alternatives",
            {"spread": True},
        ),
        Output(
            layers.ROUTES_BEFORE,
            "Each model's route without the scenario.",
            "before",
            needs_any=(SCENARIO, CLOSED),
        ),
    ),
)
PREDICT_PAIRS = Verb(
    "predict_pairs",
    "Predict routes for origin–destination pairs",
    "Predict each model's route for every row of a table. A line runs from its first point to its"
    " last. The departure and the driver are for rows that have none. Pairs that cannot be routed"
    " are listed, with the reason.",
    (*_PAIRS, AT, DRIVER, MODELS, CLOSED, SCENARIO, *_PAIRS_SETTINGS),
    (
        Output(
            layers.PAIR_ROUTES, "One line for each pair and model, with the pair's own columns."
        ),
        _UNROUTED,
    ),
    _TOTALS,
)
FLOWS = Verb(
    "flows",
    "Load flows onto the roads",
    "Load an origin–destination table onto the roads. Each pair's trips are shared among all its"
    " routes by the route choice model. The departure is for rows that have none.",
    (
        *_PAIRS,
        AT,
        CLOSED,
        SCENARIO,
        Input(
            "through",
            "roads",
            "Traced roads",
            "Also give the part of each flow that uses these. They are picked as closed roads are.",
        ),
        *_PAIRS_SETTINGS,
    ),
    (Output(layers.FLOWS, "Roads, with flow, change and flow_through."), _UNROUTED),
    _TOTALS | {"extra_km": "Extra vehicle-km from the changes"},
)
TRY_SCENARIO = Verb(
    "scenario",
    "Try a change to the network",
    "Work out what a change to the network does to all trips. It gives the trips affected and cut"
    " off, the extra distance and time, and the streets that gain and lose most. The trips are the"
    " study's own, unless you give a table. Congestion is not modelled.",
    (
        replace(SCENARIO, name="changes", label="Changes", is_required=True),
        Input("compare", "scenarios", "Other options", "More layers of changes, to set beside it."),
        PERIOD,
        *(replace(each, is_required=False) for each in _PAIRS),
        replace(AT, help=f"For the rows of the table that have none. {AT.help}"),
        _COUNTS,
        *_inputs_of(settings.ScenarioSettings),
    ),
    (
        Output(
            layers.SCENARIO_FLOWS,
            "Each option's roads, with before, after and change.",
            is_optional=True,
        ),
        Output(
            layers.COUNT_FIT,
            "Each traffic count, with the model's figure.",
            "count_fit",
            needs_any=(_COUNTS,),
        ),
        _UNROUTED,
    ),
    {
        "trips_affected": "Trips affected",
        "trips_cut_off": "Trips cut off",
        "extra_km": "Extra vehicle-km",
        "extra_minutes": "Extra vehicle-minutes",
    },
    files=(
        File("report", "Report", "One page with the map and the figures.", "HTML files (*.html)"),
    ),
)
TRAFFIC = Verb(
    "traffic",
    "Count observed trips on each road",
    "Count a period's observed trips on each road, with their speed. Given a second period, also"
    " find the change: per hour, in shares of all trips, and in km/h.",
    (PERIOD, Input("compare", "text", "Compare with", "A second period, to measure change from.")),
    (Output(layers.TRAFFIC, "One line for each road that the trips use."),),
    {"trips": "Observed trips", "roads": "Roads used"},
)
ROAD_TRIPS = Verb(
    "road_trips",
    "Trace a road's observed trips",
    "Trace the observed trips that used a road. They come as a tree of flows, with their origins"
    " and destinations, and with the road's trips and speed by hour.",
    (
        Input("place", "place", "Road", "A place on or near it.", is_required=True),
        PERIOD,
        Input(
            "towards",
            "choice",
            "Direction",
            "The way that the trips travel there. A dual carriageway counts as one street.",
            settings.BOTH_WAYS,
            (settings.BOTH_WAYS, *settings.COMPASS),
        ),
    ),
    (
        Output(layers.TRIP_TREE, "One line for each road that those trips use."),
        Output(layers.TRIP_ENDS, "Where they start and end, in squares of 500 m.", "ends"),
        Output(layers.TRIP_HOURS, "A table with one row for each hour of departure.", "hours"),
    ),
    {"trips": "Observed trips"},
)
JUNCTION_TURNS = Verb(
    "junction_turns",
    "Count observed turns at a junction",
    "Count the observed turning movements at a junction. A roundabout, or a crossing of dual"
    " carriageways with its slip lanes, is taken whole.",
    (
        Input("place", "place", "Junction", "A place at or near it.", is_required=True),
        PERIOD,
        Input(
            "radius_m",
            "number",
            "Radius (m)",
            "Take all within this distance of the place as the junction. By default, its extent is"
            " found from the roads.",
            limits=settings.JUNCTION_RADIUS_LIMITS_M,
        ),
    ),
    (Output(layers.MOVEMENTS, "One arrow for each movement, from an arm to an arm."),),
    {"trips": "Observed trips"},
)
FIND_CLOSURES = Verb(
    "find_closures",
    "Find closures in the GPS",
    "Find the roads and hours that the trips avoided. Each road has the trips that were expected"
    " on it in those hours, and those that were seen.",
    (replace(PERIOD, help="List only the closures that overlap these dates, days and hours."),),
    (Output(layers.CLOSURES, "One line for each direction of each avoided road."),),
    {"count": "Closures"},
)
DIVERSION = Verb(
    "diversion",
    "Test a predicted diversion",
    "Set the diversion that route choice predicts for a past closure beside the one that was"
    " driven. Give the number of a closure that was found, or else the roads and the period of one"
    " that you know.",
    (
        Input("closure", "integer", "Closure", "The number of a found one.", limits=(1, 1_000_000)),
        CLOSED,
        replace(PERIOD, help="When those roads were closed: 2024-03-12T09:30..2024-03-14T09:30."),
    ),
    (Output(layers.DIVERSION, "The open roads within 600 m, with both changes in trips."),),
    {"r": "Correlation (r)", "trips_diverted": "Trips diverted"},
)
EXPORT = Verb(
    "export",
    "Export a study's layer",
    "Write one of a study's layers. "
    + " ".join(f"{name}: {each.title}." for name, each in layers.STUDY_LAYERS.items()),
    (
        Input(
            "name",
            "choice",
            "Layer",
            "Those after problems need a trained study.",
            default="matched",
            choices=tuple(layers.STUDY_LAYERS),
            is_required=True,
            option="layer",
            parameter="LAYER",
        ),
        PERIOD,
    ),
    (Output(LayerType("", "Study layer", "Any", {}), "The layer that was chosen."),),
)
EXPORT_GMNS = Verb(
    "export_gmns",
    "Export the network as GMNS",
    "Write the routable network in the General Modeling Network Specification. Its links and"
    " movements have route choice's learned costs, and the observed trips.",
    (PERIOD,),
    files=(File("output", "GMNS", "A .zip of CSV files.", "ZIP files (*.zip)", is_required=True),),
)
MATRIX = Verb(
    "matrix",
    "Make a matrix between zones",
    "Give the time, the distance and the observed trips between each pair of zones. The time and"
    " the distance are modelled: the means over all routes, by the route choice model, at the"
    " departure and under the scenario. The trips are the study's own, in the period.",
    (
        Input("zones", "table", "Zones", "Polygons or points.", is_required=True),
        AT,
        SCENARIO,
        PERIOD,
        *_inputs_of(settings.ZoneSettings),
    ),
    (Output(layers.MATRIX, "One row for each pair of zones.", is_optional=True),),
    {"zone_count": "Zones", "pairs_without_route": "Pairs with no route"},
    files=(File("omx", "Open Matrix", "The same as square matrices.", "Open Matrix (*.omx)"),),
)
CATCHMENT = Verb(
    "catchment",
    "Find a place's catchment",
    "Find the area and the streets within some minutes of a place. The times are those of a matrix:"
    " the means over all routes, by the route choice model.",
    (
        replace(ORIGIN, label="Place", help="It snaps to the nearest street."),
        Input("minutes", "text", "Minutes", "The limits, with commas between them.", "5,10"),
        Input(
            "direction",
            "choice",
            "Direction",
            "Whether the trips lead from the place, or to it.",
            default="from",
            choices=("from", "to"),
        ),
        AT,
        SCENARIO,
    ),
    (
        Output(layers.CATCHMENT, "One area for each limit, which includes the smaller ones."),
        Output(layers.CATCHMENT_ROADS, "The streets, cut at each limit.", "roads"),
    ),
)

VERBS = {
    verb.name: verb
    for verb in (
        *(SAMPLE, GET_ROADS, INSPECT, MATCH, IMPORT_ROUTES, IMPORT_ROADS, ADD, TRAIN, EVALUATE),
        *(PREDICT, PREDICT_PAIRS, FLOWS, TRAFFIC, ROAD_TRIPS, JUNCTION_TURNS, MATRIX, CATCHMENT),
        *(TRY_SCENARIO, FIND_CLOSURES, DIVERSION, EXPORT, EXPORT_GMNS),
    )
}
