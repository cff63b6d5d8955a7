"""Steps and look-ups that the tests of the Predict page share."""

from itertools import pairwise

import geopandas as gpd
import shapely
from qgis.core import QgsFeature, QgsGeometry, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtTest import QTest

from route_predictor_plugin.gui.map.places import WGS84, transform


def roads_by_model(planner):
    return {route["model"]: route["roads"] for route in planner.query.prediction["routes"]}


def route_of(planner, model):
    return next(each for each in planner.query.prediction["routes"] if each["model"] == model)


def middle_of_a_long_road(route):
    line = route["line"]
    line = line[len(line) // 4 : -len(line) // 4]
    first, second = max(pairwise(line), key=lambda x: shapely.LineString(x).length)
    return (first[0] + second[0]) / 2, (first[1] + second[1]) / 2


def select(planner, shape):
    """Select a shapely geometry in a new active layer, whose CRS is not the engine's."""
    kind = shape.geom_type
    layer = QgsVectorLayer(f"Multi{kind}?crs=EPSG:3857", "mine", "memory")
    feature, geometry = QgsFeature(), QgsGeometry.fromWkt(shape.wkt)
    geometry.transform(transform(WGS84, layer.crs()))
    feature.setGeometry(geometry)
    layer.dataProvider().addFeatures([feature])
    QgsProject.instance().addMapLayer(layer).selectAll()
    planner.iface.setActiveLayer(layer)


def type_into(planner, combo, text):
    combo.lineEdit().clear()
    QTest.keyClicks(combo.lineEdit(), text)
    QTest.keyClick(combo.lineEdit(), Qt.Key.Key_Return)
    planner.wait()


def choose(planner, combo, text):
    combo.setCurrentIndex(combo.findText(text))
    combo.activated.emit(combo.currentIndex())
    planner.wait()


def pick_a_road_of_the_route(planner, tool):
    tool.start()
    planner.click(middle_of_a_long_road(route_of(planner, "shortest")))
    planner.predict.tool.start()


def close_a_road_of_the_route(planner):
    pick_a_road_of_the_route(planner, planner.scenarios_page.tool_box.close_road)


def closed_roads(planner):
    return sorted(road for each in planner.scenarios_page.listing.caught for road in each["roads"])


def listed_changes(planner):
    rows = planner.scenarios_page.listing.rows
    return [rows.item(index).text() for index in range(rows.count())]


def write_pairs(path, pairs, counts):
    lines = [shapely.LineString(each) for each in pairs]
    gpd.GeoDataFrame({"count": counts}, geometry=lines, crs=4326).to_file(path)
    return str(path)
