"""Changes drawn in metres, and studies to apply them to."""

import geopandas as gpd
import shapely

from tests.engine.matching.towns import network_of
from tests.engine.options import degrees
from tests.engine.studies import place, routes_of, study_of


def changes(*rows):
    """Each row is a change, a geometry or the points of a line, and optionally a value."""
    shapes = [shapely.LineString(row[1]) if isinstance(row[1], list) else row[1] for row in rows]
    fields = {"change": [row[0] for row in rows], "value": [(*row, None)[2] for row in rows]}
    return gpd.GeoDataFrame(fields, geometry=shapely.transform(shapes, degrees), crs=4326)


def untrained(folder, two_way=(), one_way=(), classes=None):
    network = network_of(two_way, one_way, classes)
    return study_of(folder, network, routes_of(network, [[0]]))


def shortest(study, start, end, scenario):
    answer = study.predict(place(*start), place(*end), models="shortest", scenario=scenario)
    return answer.routes[0]
