import pytest
from qgis.core import QgsCoordinateReferenceSystem, QgsRectangle, QgsSettings

from route_predictor_plugin.bridge.sources import LayerSource
from route_predictor_plugin.gui.data.osm_button import SERVER_SETTING, OsmButton
from tests.engine.overpass_server import OverpassServer


@pytest.fixture
def server():
    with OverpassServer() as made:
        QgsSettings().setValue(SERVER_SETTING, made.address)
        yield made
        QgsSettings().remove(SERVER_SETTING)


def test_nothing_is_sent_until_she_agrees_and_the_roads_are_credited(
    analyst, answer, server, tmp_path
):
    button, got = OsmButton(analyst.workspace, lambda: {"gps": None, "mode": "foot"}), []
    button.downloaded.connect(lambda *each: got.append(each))
    button.for_gps.trigger()
    assert "No GPS is chosen" in analyst.messages.pop()

    analyst.canvas.setDestinationCrs(QgsCoordinateReferenceSystem("EPSG:3857"))
    analyst.canvas.setExtent(QgsRectangle(1_004_000, 6_625_000, 1_004_100, 6_625_100))
    shown = answer("choose", None)
    button.for_view.trigger()
    assert not button.isEnabled()
    analyst.wait()
    assert "127.0.0.1: longitude 9.0 to 9.05, latitude 51.0 to 51.05" in shown[0][1]
    assert not server.asked

    answer("choose", 0)
    answer("file_to_write", str(tmp_path / "rues été.osm.pbf"))
    button.for_view.trigger()
    analyst.wait()
    [(path, layer)], [asked] = got, server.asked
    assert "way[highway](51.0,9.0,51.05,9.05)" in asked.query
    assert [each["highway"] for each in layer.getFeatures()] == ["primary", "primary"]
    assert layer.extent().toString(2) == "9.00,51.00 : 9.05,51.05"
    assert "OpenStreetMap contributors" in layer.serverProperties().attribution()
    assert LayerSource.of_layer(layer).path == path  # A copy would lose the restrictions.
