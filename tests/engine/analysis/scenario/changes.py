"""Layers of changes, and a town with named streets, in metres."""

import shapely

from tests.engine.options import layer
from tests.engine.studies import place


def changes(*features, name=None):
    """Each feature is a change, its value, and one point or the points of a line."""

    def geometry(points):
        places = [place(*each) for each in points]
        shape = shapely.LineString(places) if len(places) > 1 else shapely.Point(places[0])
        return shapely.geometry.mapping(shape)

    rows = [
        {
            "type": "Feature",
            "properties": {"change": change, "value": value},
            "geometry": geometry(points),
        }
        for change, value, points in features
    ]
    return {"type": "FeatureCollection", "name": name, "features": rows}


def street_town(*, has_names=True):
    """High Street runs east. Mill Lane, a dual carriageway, leaves it and joins it again."""
    high = [[(x, 0), (x + 200, 0)] for x in range(-200, 1000, 200)]
    eastwards = [(0, 0), (100, 190), (300, 190), (500, 190), (700, 190), (800, 0)]
    westwards = [(800, 0), (720, 210), (500, 210), (300, 210), (80, 210), (0, 0)]
    mill = [way[step : step + 2] for way in (eastwards, westwards) for step in range(5)]
    names = ["High Street"] * len(high) + ["Mill Lane"] * len(mill)
    return layer(
        [shapely.LineString(each) for each in high + mill],
        name=names if has_names else "",
        highway=["primary"] * len(high) + ["residential"] * len(mill),
        oneway=["no"] * len(high) + ["yes"] * len(mill),
    )
