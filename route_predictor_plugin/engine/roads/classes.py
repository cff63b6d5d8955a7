"""Each vendor's road classes as OpenStreetMap's `highway` classes. It needs no geometry library."""


def osm_class(text: str) -> str:
    """OpenStreetMap's class for a class of any known layout, or "" if there is none."""
    return _OSM_CLASSES.get(text.strip().lower().replace(" ", "_"), "")


_HIGHWAYS = (
    *("motorway", "trunk", "primary", "secondary", "tertiary", "unclassified", "residential"),
    *("motorway_link", "trunk_link", "primary_link", "secondary_link", "tertiary_link"),
    *("living_street", "service", "track", "road", "busway", "bus_guideway", "ferry"),
    *("pedestrian", "footway", "steps", "path", "cycleway", "bridleway"),
)
_OSM_CLASSES = {name: name for name in _HIGHWAYS}
