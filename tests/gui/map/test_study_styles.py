import geopandas as gpd
import pytest
import shapely
from qgis.core import QgsRenderContext

from route_predictor_plugin.bridge.sources import open_layer
from route_predictor_plugin.gui.map.study_styles import style_study_layer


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
