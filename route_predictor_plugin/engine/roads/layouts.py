"""Each vendor's road layout, as data: how it is recognised, and what its fields and codes mean."""

from collections.abc import Mapping
from typing import NamedTuple

from . import classes

Names = tuple[str, ...]  #: The names that a field may have, in order of preference.


class Tag(NamedTuple):
    """A vendor's field, read as one of OpenStreetMap's tags."""

    field: str
    key: str
    values: Mapping[str, str] | None = None  #: Each code's value. None keeps the codes.


class Layout(NamedTuple):
    """A role's field is looked for under the layout's own names, then under those of `PLAIN`."""

    title: str
    #: A layer has this layout if it has every field of one of these groups.
    signatures: tuple[Names, ...] = ()
    road_id: Names = ()
    road_class: Names = ()
    direction: Names = ()
    access: Names = ()
    road_name: Names = ()
    speed_limit: Names = ()
    speed_limit_backward: Names = ()  #: For travel against the drawing, where that is stored apart.
    junctions: tuple[Names, ...] = ()  #: Pairs of fields with the ids of a line's two ends.
    tags: tuple[Tag, ...] = ()
    #: Tables from class codes to OpenStreetMap's classes. The one that knows most codes is used.
    class_codes: tuple[Mapping[str, str], ...] = ()
    lists_every_road_class: bool = False  #: A class that is in no table is then no road.
    direction_codes: Mapping[str, str] = {}
    is_from_osm: bool = False  #: A speed limit with no unit is then in km/h, in any country.


PLAIN = Layout(
    "No vendor's: fields are recognised one by one",
    road_id=(
        *("road_id", "edge_id", "link_id", "segment_id", "id"),
        *("osm_id", "way_id", "gid", "objectid", "osmid"),
    ),
    road_class=(
        *("highway", "fclass", "road_class", "class", "road_type", "func_class", "frc"),
        *("link_type", "facility_type", "type"),
    ),
    direction=("oneway", "is_oneway", "dir_travel", "travel_dir", "traf_dir"),
    access=("allowed_uses", "modes"),
    road_name=("name", "street_name", "road_name", "st_name", "full_name", "street"),
    speed_limit=(
        *("maxspeed", "speed_limit", "speed_limit_kmh", "speed_limit_mph", "spd_lim"),
        "posted_speed",
    ),
    junctions=(
        ("u", "v"),
        ("source", "target"),
        ("from_node", "to_node"),
        ("from_node_id", "to_node_id"),
        ("start_node", "end_node"),
        ("a_node", "b_node"),
        ("fnode", "tnode"),
    ),
)

OVERTURE = Layout(
    "Overture",
    signatures=(("access_restrictions",), ("class", "connectors"), ("prohibited_transitions",)),
    road_id=("id",),
    road_class=("class",),
    direction=("access_restrictions",),
    access=("access_restrictions",),
    road_name=("names.primary", "names"),
    speed_limit=("speed_limits",),
    tags=(Tag("subtype", "route", {"rail": "railway", "water": "ferry"}),),
)

#: By the value of the setting `layout`. The first that fits a layer is taken.
LAYOUTS = {
    "overture": OVERTURE,
    "pgrouting": Layout(
        "pgRouting",
        signatures=(("cost", "reverse_cost"), ("source", "target", "tag_id")),
        road_id=("id", "gid"),
        road_class=("highway", "tag_id", "class_id", "clazz"),
        road_name=("osm_name",),
        speed_limit=("maxspeed_forward",),
        speed_limit_backward=("maxspeed_backward",),
        class_codes=(classes.OSM2PGROUTING_FOR_CARS, classes.OSM2PGROUTING, classes.OSM2PO),
        direction_codes={"2": "both", "3": "both", "unknown": "both"},
        is_from_osm=True,
    ),
    "aequilibrae": Layout(
        "AequilibraE",
        signatures=(("a_node", "b_node", "modes"), ("link_type", "modes")),
        road_id=("link_id",),
        road_class=("link_type",),
        direction=("direction",),
    ),
    "gmns": Layout(
        "GMNS",
        signatures=(("link_id", "from_node_id", "to_node_id"), ("allowed_uses",)),
        road_id=("link_id",),
        road_class=("facility_type", "link_type_name", "link_type"),
        direction=("directed", "dir_flag"),
        tags=(Tag("dir_flag", "drawn", {"-1": "backward"}),),
        class_codes=({"connector": "centroid_connector"},),
        direction_codes={"-1": "forward"},  # It is the drawing that runs backward.
    ),
    "here": Layout(
        "HERE",
        signatures=(("ar_auto",), ("ref_in_id", "nref_in_id"), ("dir_travel", "func_class")),
        road_id=("link_id",),
        road_class=("func_class",),
        direction=("dir_travel",),
        road_name=("st_name",),
        speed_limit=("fr_spd_lim",),
        speed_limit_backward=("to_spd_lim",),
        junctions=(("ref_in_id", "nref_in_id"),),
        tags=(
            Tag("ar_auto", "motorcar"),
            Tag("ar_taxis", "taxi"),
            Tag("ar_bus", "bus"),
            Tag("ar_pedest", "foot"),
            Tag("contracc", "bicycle", {"y": "no"}),  # Controlled access, as on a motorway.
            Tag("ferry_type", "route", {"b": "ferry", "r": "ferry"}),  # By boat, or by rail.
        ),
        direction_codes={"f": "forward", "t": "backward"},
    ),
    "tomtom": Layout(
        "TomTom",
        signatures=(("f_jnctid", "t_jnctid"), ("frc", "fow")),
        road_id=("id",),
        road_class=("frc",),
        junctions=(("f_jnctid", "t_jnctid"),),
        tags=(
            Tag("feattyp", "route", {"4130": "ferry"}),
            # The forms of way of a pedestrian zone, a walkway and stairs.
            Tag("fow", "motor_vehicle", {"14": "no", "15": "no", "19": "no"}),
        ),
        class_codes=({"-1": "no", "0": "motorway"},),  # -1 is the boundary of an address area.
        direction_codes={"n": "closed"},
    ),
    "os-open-roads": Layout(
        "OS Open Roads",
        signatures=(("form_of_way", "start_node"), ("formOfWay", "startNode")),
        road_id=("id", "identifier", "gml_id"),
        road_class=("road_function", "function", "road_classification"),
        road_name=("name_1",),
    ),
    "tiger": Layout(
        "TIGER",
        signatures=(("mtfcc",),),
        road_id=("tlid", "linearid"),
        road_class=("mtfcc",),
        junctions=(("tnidf", "tnidt"),),
        class_codes=(classes.TIGER,),
        lists_every_road_class=True,
    ),
    "osmnx": Layout(
        "OSMnx",
        signatures=(("u", "v", "highway"), ("u", "v", "osmid")),
        # In an undirected graph, u and v are in any order, but `from` and `to` follow the line.
        junctions=(("from", "to"),),
        is_from_osm=True,
    ),
    "osm": Layout(
        "OpenStreetMap",
        signatures=(("highway",), ("other_tags",)),
        speed_limit_backward=("maxspeed:backward",),
        is_from_osm=True,
    ),
    "geofabrik": Layout("Geofabrik", signatures=(("fclass",),), is_from_osm=True),
    "plain": PLAIN,
}
