import csv
import errno
import sqlite3
from contextlib import closing

import geopandas as gpd
import pandas as pd
import pyogrio
import pytest
import shapely

from route_predictor_plugin.engine.errors import InputError, OutputExistsError
from route_predictor_plugin.engine.formats import geopackage
from route_predictor_plugin.engine.outputs import EXTENSIONS, write_layer
from route_predictor_plugin.engine.saving import write_csv
from route_predictor_plugin.engine.tables import numbers, read_table
from tests.engine.inputs import START, east, road_layer

ROUTES = road_layer(
    east(3), east(2, y=50), model=["BR²", "a&b"], probability=[0.25, None], departure=START
)


def read_back(path):
    return read_table(path, layer="tracks" if path.suffix == ".gpx" else None, crs="EPSG:4326")


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_each_format_keeps_the_lines_and_their_attributes(tmp_path, extension):
    path = tmp_path / f"rotas é{extension}"
    write_layer(ROUTES.to_crs(3857), path, name="routes")
    found = read_back(path).rename(columns=lambda name: name.removeprefix("ogr_"))
    assert found["model"].tolist() == ["BR²", "a&b"]
    assert numbers(found["prob" if extension == ".shp" else "probability"])[0] == 0.25
    assert pd.Timestamp(found["departure"][0]) == START
    assert shapely.hausdorff_distance(found.geometry, ROUTES.geometry).max() < 1e-7


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_a_file_is_replaced_only_with_leave(tmp_path, extension):
    path = tmp_path / f"r{extension}"
    write_layer(ROUTES, path, name="routes")
    with pytest.raises(OutputExistsError):
        write_layer(ROUTES[:1], path, name="routes")
    assert len(read_back(path)) == 2
    write_layer(ROUTES[:1], path, name="routes", overwrite=True)
    assert len(read_back(path)) == 1
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.parametrize("shapes", [[], [shapely.Point(0, 0), None]])
def test_empty_layers_and_missing_geometry_can_be_written(tmp_path, extension, shapes):
    layer = road_layer(shapely.Point(0, 0), None, trip=["a", "b"])[: len(shapes)]
    write_layer(layer, tmp_path / f"r{extension}", name="fixes")
    assert (tmp_path / f"r{extension}").stat().st_size > 0


def test_shapefile_names_stay_distinct_and_an_old_index_goes(tmp_path):
    fields = dict.fromkeys(
        ["travel_time_s", "travel_time_high_s", "f1_neuromlr", "f1_neuromlr-greedy"], 1
    )
    (tmp_path / "r.qix").write_text("old")
    write_layer(road_layer(east(2), id=[1], **fields), tmp_path / "r.shp", name="r", overwrite=True)
    names = pyogrio.read_info(tmp_path / "r.shp")["fields"].tolist()
    assert names == ["id", "time_s", "time_hi_s", "f1_neuroml", "f1_neuro_2"]
    assert not (tmp_path / "r.qix").exists()


@pytest.fixture
def package(tmp_path):
    path = tmp_path / "mine.gpkg"
    road_layer(east(4), kind=["hers"]).to_crs(3763).to_file(path, layer="streets")
    write_layer(ROUTES, path, name="routes")
    return path


def test_a_geopackage_that_is_open_elsewhere_keeps_its_other_layers(package):
    with closing(sqlite3.connect(package)) as reader:
        reader.execute("PRAGMA journal_mode = WAL")  # As QGIS opens it.
        assert reader.execute("SELECT count(*) FROM routes").fetchone() == (2,)
        write_layer(ROUTES[1:], package, name="Routes", overwrite=True)
        assert reader.execute("SELECT count(*) FROM routes").fetchone() == (1,)
        assert reader.execute("PRAGMA integrity_check").fetchone() == ("ok",)
    assert gpd.read_file(package, layer="streets")["kind"].tolist() == ["hers"]
    # The spatial index works, and follows later edits.
    ROUTES.to_file(package, layer="Routes", mode="a")
    assert len(gpd.read_file(package, layer="Routes", bbox=tuple(ROUTES.total_bounds))) == 3
    assert len(pyogrio.list_layers(package)) == 2


def test_a_failure_half_way_leaves_the_old_layer(package, monkeypatch):
    def fail(*_):
        raise sqlite3.OperationalError("database or disk is full")

    monkeypatch.setattr(geopackage, "_copy", fail)
    with pytest.raises(InputError, match="disk is full"):
        write_layer(ROUTES[:1], package, name="routes", overwrite=True)
    assert len(gpd.read_file(package, layer="routes")) == 2


def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "r.geojson").write_text("old")
    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(InputError, match="No space left on device"):
        write_layer(ROUTES, tmp_path / "r.geojson", name="routes", overwrite=True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("r.geojson", "old")]


@pytest.mark.parametrize(
    ("name", "cause"), [("r.doc", "names no format"), ("no/r.gpkg", "no folder")]
)
def test_a_path_that_cannot_be_written_is_refused(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        write_layer(ROUTES, tmp_path / name, name="routes")


def test_text_in_a_csv_never_becomes_a_formula(tmp_path):
    cells = ["=1+1", "@SUM(A1)", "-2+3", " +A1", "-5", "a=b"]
    write_csv(
        pd.DataFrame({"=x": cells, "kind": pd.Categorical(cells), "n": -1}), tmp_path / "t.csv"
    )
    with (tmp_path / "t.csv").open() as file:
        text, kinds, counts = zip(*csv.reader(file), strict=True)
    assert text == ("'=x", "'=1+1", "'@SUM(A1)", "'-2+3", "' +A1", "-5", "a=b")
    assert (kinds[1:], counts[1]) == (text[1:], "-1")
