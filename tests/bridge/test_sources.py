from pathlib import Path
from types import SimpleNamespace

import geopandas as gpd
import pandas as pd
import pyogrio
import pytest
from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsExpressionContextUtils,
    QgsFeature,
    QgsField,
    QgsMessageLog,
    QgsProject,
    QgsVectorLayer,
    QgsVectorLayerJoinInfo,
)
from qgis.PyQt.QtCore import QMetaType, QObject, QUrl, pyqtSignal

from route_predictor_plugin.bridge import sources
from route_predictor_plugin.bridge.messages import EngineError
from route_predictor_plugin.bridge.process import EngineProcess
from route_predictor_plugin.bridge.sources import LayerSource
from route_predictor_plugin.engine.reading.columns import read_rows
from route_predictor_plugin.engine.reading.opening import open_table
from tests.bridge.faults import full_disk
from tests.engine.reading.shapefiles import write_undeclared

TIMES = pd.to_datetime(["2024-03-31 01:30:00", "2024-03-31 02:30:00", "2024-03-31 03:30:00"])


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "relevés GPS.gpkg"
    table = {"trip": ["a", "a", "é"], "time": TIMES, "secret": [1, 2, 3]}
    points = gpd.points_from_xy([1, 2, 3], [50, 51, 52])
    gpd.GeoDataFrame(table, geometry=points, crs=4326).to_file(path, layer="fixes")
    return path


@pytest.fixture
def layer(file):
    return QgsVectorLayer(f"{file}|layername=fixes", "GPS", "ogr")


def written(source, folder, columns=None):
    assert source.path is None
    return pyogrio.read_dataframe(source.write(folder / "copy", lambda: False, columns))


def test_the_filter_of_a_scratch_layer_does_not_read_the_project_during_the_job(tmp_path):
    scratch = QgsVectorLayer("None?field=number:integer", "Scratch", "memory")
    for number in (1, 2):
        feature = QgsFeature()
        feature.setAttributes([number])
        scratch.dataProvider().addFeature(feature)
    QgsExpressionContextUtils.setProjectVariable(QgsProject.instance(), "wanted", 2)
    scratch.setSubsetString("number = @wanted")
    source = LayerSource.of_layer(scratch)
    QgsExpressionContextUtils.removeProjectVariable(QgsProject.instance(), "wanted")
    assert list(written(source, tmp_path)["number"]) == [2]


def test_a_plain_file_is_read_in_place_with_the_crs_that_qgis_gave_it(layer, file):
    layer.setCrs(QgsCoordinateReferenceSystem("EPSG:3763"))
    source = LayerSource.of_layer(layer)
    assert Path(source.path) == file
    assert source.settings("gps") == {"gps_layer": "fixes", "gps_crs": "EPSG:3763"}


def test_a_filtered_layer_is_written_with_only_the_columns_asked_for(layer, tmp_path):
    layer.setSubsetString("secret < 3")
    copy = written(LayerSource.of_layer(layer), tmp_path, ["time", "trip"])
    assert list(copy.columns) == ["trip", "time", "geometry"]
    assert list(copy["time"]) == list(TIMES[:2])
    assert list(copy.geometry.x) == [1, 2]


def test_only_the_selection_is_written(layer, tmp_path):
    layer.selectByIds([3])
    copy = written(LayerSource.of_layer(layer, selected_only=True), tmp_path)
    assert list(copy["trip"]) == ["é"]


def test_unsaved_edits_are_written_as_they_stood_when_the_job_began(layer, tmp_path):
    layer.startEditing()
    layer.deleteFeature(1)
    source = LayerSource.of_layer(layer)
    layer.rollBack()
    assert list(written(source, tmp_path)["secret"]) == [2, 3]


def test_joined_and_virtual_fields_are_written(layer, file, tmp_path):
    other = QgsVectorLayer(str(file), "other", "ogr")
    join = QgsVectorLayerJoinInfo()
    join.setJoinLayer(other)
    join.setJoinFieldName("fid")
    join.setTargetFieldName("fid")
    layer.addJoin(join)
    layer.addExpressionField('"secret" * 2', QgsField("driver", QMetaType.Type.Int))
    copy = written(LayerSource.of_layer(layer), tmp_path, ["other_trip", "driver"])
    assert list(copy["driver"]) == [2, 4, 6]
    assert list(copy["other_trip"]) == ["a", "a", "é"]


def test_delimited_text_is_read_with_the_options_given_in_qgis(tmp_path):
    path = tmp_path / "fixes.txt"
    path.write_text("A title\nfid|e|n\n7|1,5|50,5\n7|2,5|51,5\n")
    options = "delimiter=|&skipLines=1&decimalPoint=,&xField=e&yField=n&crs=EPSG:4326"
    address = f"{QUrl.fromLocalFile(str(path)).toString()}?{options}"
    copy = written(LayerSource.of_layer(QgsVectorLayer(address, "a/b", "delimitedtext")), tmp_path)
    assert list(copy.geometry.x) == [1.5, 2.5]
    assert list(copy["fid"]) == [7, 7]


def test_writing_stops_when_cancelled(layer, tmp_path):
    with pytest.raises(EngineError) as caught:
        LayerSource.of_layer(layer).write(tmp_path / "copy", lambda: True)
    assert caught.value.kind == "Cancelled"


@pytest.mark.parametrize("room_bytes", [4096, 150_000])
def test_a_copy_that_fills_the_disk_is_not_taken_for_a_short_layer(tmp_path, room_bytes):
    points = gpd.points_from_xy(range(9000), range(9000))
    gpd.GeoDataFrame(geometry=points, crs=3857).to_file(tmp_path / "many.fgb")
    source = LayerSource.of_layer(QgsVectorLayer(str(tmp_path / "many.fgb"), "many"))
    with full_disk(room_bytes), pytest.raises(EngineError, match="free space"):
        source.write(tmp_path / "copy", lambda: False)


@pytest.fixture(params=["this QGIS", "QGIS 4"])
def log_warning(request, monkeypatch):
    class Qgis4Log(QObject):
        messageReceived = pyqtSignal([str, str, Qgis.MessageLevel], [bool])
        messageReceivedWithFormat = pyqtSignal(str, str, object, object)

    warning = Qgis.MessageLevel.Warning
    if request.param == "this QGIS":
        return lambda text: QgsMessageLog.logMessage(text, "PostGIS", warning)
    log = Qgis4Log()
    monkeypatch.setattr(sources, "QgsApplication", SimpleNamespace(messageLog=lambda: log))
    return lambda text: log.messageReceivedWithFormat.emit(text, "PostGIS", warning, "PlainText")


def test_a_source_that_breaks_off_is_not_taken_for_a_short_one(layer, tmp_path, log_warning):
    class BreakingOff:
        def getFeatures(self, request):
            return self

        def isValid(self):
            return True

        def __iter__(self):
            yield next(layer.getFeatures())
            log_warning("Fetching failed")

    with pytest.raises(EngineError, match="stopped answering"):
        written(LayerSource(layer, BreakingOff()), tmp_path)


@pytest.mark.parametrize(
    ("job", "more", "columns"),
    [
        ("match", {"folder": "x", "overwrite": True, "driver": ""}, ["trip", "time"]),
        # With no driver field, any field may turn out to tell the vehicles apart.
        ("match", {"folder": "x"}, ["fid", "trip", "time", "secret"]),
        ("match", {"folder": "x", "driver": "secret"}, ["trip", "time", "secret"]),
        ("add", {"study": "x"}, ["fid", "trip", "time", "secret"]),
    ],
)
def test_a_job_gets_only_the_columns_that_it_may_need(layer, monkeypatch, job, more, columns):
    layer.setSubsetString("secret > 0")
    exchange = EngineProcess._exchange

    def read_instead_of_matching(self, verb, arguments, *more):
        if verb == job:
            return pyogrio.read_dataframe(arguments["gps"]), arguments
        return exchange(self, verb, arguments, *more)

    monkeypatch.setattr(EngineProcess, "_exchange", read_instead_of_matching)
    child = EngineProcess()
    try:
        inputs = {"gps": LayerSource.of_layer(layer), **more}
        copy, arguments = child.call(job, inputs)
    finally:
        child.close()
    assert list(copy.columns) == [*columns, "geometry"]
    assert arguments["gps_crs"] == "EPSG:4326"
    assert not Path(arguments["gps"]).exists()


def test_a_shapefile_is_read_in_the_encoding_that_its_layer_has(file, tmp_path):
    path = tmp_path / "fixes.shp"
    write_undeclared(gpd.read_file(file)[["geometry"]], path, "trip", "Ж", "cp1251")
    layer = QgsVectorLayer(str(path), "GPS", "ogr")
    layer.setProviderEncoding("windows-1251")
    source = LayerSource.of_layer(layer)
    assert Path(source.path) == path
    assert source.settings("gps")["encoding"] == source.settings("roads")["roads_encoding"]
    assert (
        read_rows(open_table(path, encoding=source.settings("gps")["encoding"]))["trip"][0] == "Ж"
    )
    layer.setProviderEncoding("windows-949")  # Python knows it by another name.
    assert LayerSource.of_layer(layer).path is None
