from itertools import pairwise

import geopandas as gpd
import pytest
import shapely
from qgis.core import QgsRenderContext

from route_predictor_plugin.bridge.sources import open_layer
from route_predictor_plugin.gui.map.project_layers import draw, scratch_layer
from route_predictor_plugin.gui.map.study_styles import style_flows, style_study_layer
from route_predictor_plugin.layers import FLOWS, LayerType


@pytest.mark.parametrize(("routes", "drawn"), [(3000, 3000), (10_000, 2500)])
def test_of_very_many_matched_routes_a_sample_is_drawn(tmp_path, routes, drawn):
    lines = [shapely.LineString([(0, 0), (1, 1)])] * routes
    gpd.GeoDataFrame(geometry=lines, crs=4326).to_file(tmp_path / "matched.gpkg")
    layer = open_layer(tmp_path / "matched.gpkg", "")
    style_study_layer("matched", layer)
    renderer, context = layer.renderer().clone(), QgsRenderContext()
    renderer.startRender(context, layer.fields())
    assert sum(renderer.willRenderFeature(each, context) for each in layer.getFeatures()) == drawn
    renderer.stopRender(context)
    assert layer.featureCount() == routes


@pytest.mark.parametrize("largest", [0.3, 1.0, 20.0, 1308.0, 99_999.0])
def test_the_legend_of_flows_covers_them_without_a_gap(largest):
    layer = scratch_layer(FLOWS)
    style_flows(layer, "flow", largest)
    ranges = layer.renderer().ranges()[::-1]
    assert ranges[0].lowerValue() <= largest / 100
    assert all(a.upperValue() == b.lowerValue() for a, b in pairwise(ranges))
    assert ranges[-1].lowerValue() < largest < ranges[-1].upperValue()
    if largest == 1308:
        assert [each.label() for each in ranges[:2]] == ["2 to 50 trips", "50 to 100 trips"]


def test_a_scratch_layer_holds_polygons(qgis_new_project):
    area = LayerType("area", "Area", "Polygon", {"minutes": "integer"})
    rows = [{"polygons": [[[(0, 0), (2, 0), (2, 3), (0, 0)]]], "minutes": 5}]
    layer = draw("area", area, rows, lambda layer: None)
    assert [(each.geometry().area(), each["minutes"]) for each in layer.getFeatures()] == [(3, 5)]
