"""Each vendor's road classes as OpenStreetMap's `highway` classes. It needs no geometry library."""


def _table(**codes: str) -> dict[str, str]:
    """Each code's class, given each class's codes with spaces between them."""
    return {code: name for name, listed in codes.items() for code in listed.split()}


_HIGHWAYS = (
    *("motorway", "trunk", "primary", "secondary", "tertiary", "unclassified", "residential"),
    *("motorway_link", "trunk_link", "primary_link", "secondary_link", "tertiary_link"),
    *("living_street", "service", "track", "road", "busway", "bus_guideway", "ferry"),
    *("pedestrian", "footway", "steps", "path", "cycleway", "bridleway"),
)
_GEOFABRIK = _table(track="track_grade1 track_grade2 track_grade3 track_grade4 track_grade5")
_OVERTURE = _table(service="parking_aisle driveway alley", footway="sidewalk crosswalk")
_GMNS = _table(
    motorway="freeway",
    trunk="expressway",
    primary="arterial major_arterial principal_arterial",
    secondary="minor_arterial",
    tertiary="collector",
    residential="local",
    footway="walkway",
    cycleway="bikeway",
)
_OS_OPEN_ROADS = _table(
    primary="a_road",
    secondary="b_road",
    tertiary="minor_road classified_unnumbered",
    residential="local_road",
    service="local_access_road restricted_local_access_road secondary_access_road",
)
TIGER = _table(
    motorway="s1100",
    primary="s1200",
    residential="s1400",
    track="s1500",
    motorway_link="s1630",
    service="s1640 s1730 s1740 s1750 s1780",
    footway="s1710",
    steps="s1720",
    path="s1810",
    cycleway="s1820",
    bridleway="s1830",
    ferry="l4165",
)
#: The classes that mean the same in any layer.
NAMED = {name: name for name in _HIGHWAYS} | _GEOFABRIK | _OVERTURE | _GMNS | _OS_OPEN_ROADS | TIGER

#: TomTom's functional classes. HERE's, from 1 to 5, rank roads in the same order.
_FUNCTIONAL = _table(
    motorway="0",
    trunk="1",
    primary="2",
    secondary="3",
    tertiary="4",
    unclassified="5",
    residential="6 7",
    service="8",
)
OSM2PO = _table(
    ferry="1",
    rail="3",
    motorway="11",
    motorway_link="12",
    trunk="13",
    trunk_link="14",
    primary="15",
    primary_link="16",
    secondary="21",
    secondary_link="22",
    tertiary="31",
    tertiary_link="32",
    road="41",
    unclassified="42",
    service="51",
    pedestrian="62",
    track="71",
    path="72",
    cycleway="81",
    footway="91",
)
_OSM2PGROUTING_MAIN = _table(
    road="100",
    motorway="101",
    motorway_link="102 103",
    trunk="104",
    trunk_link="105",
    primary="106",
    primary_link="107",
    secondary="108",
)
#: osm2pgrouting numbers the smaller roads in two ways: mapconfig_for_cars.xml and mapconfig.xml.
OSM2PGROUTING_FOR_CARS = _OSM2PGROUTING_MAIN | _table(
    secondary_link="109",
    tertiary="110",
    tertiary_link="111",
    residential="112",
    living_street="113",
    service="114",
    unclassified="117",
)
OSM2PGROUTING = _OSM2PGROUTING_MAIN | _table(
    tertiary="109",
    residential="110",
    living_street="111",
    service="112",
    track="113 121 301 302 303 304 305",
    pedestrian="114",
    services="115",
    bus_guideway="116",
    path="117",
    cycleway="118",
    footway="119",
    bridleway="120",
    steps="122",
    unclassified="123",
    secondary_link="124",
    tertiary_link="125",
)
_ANY_LAYOUT = OSM2PO | _OSM2PGROUTING_MAIN | _FUNCTIONAL | NAMED


def class_key(text: str) -> str:
    """A class as the tables above spell it."""
    return text.strip().lower().replace(" ", "_")


def osm_class(text: str) -> str:
    """OpenStreetMap's nearest class for a class of any known layout, or "" if there is none."""
    return _ANY_LAYOUT.get(class_key(text), "")
