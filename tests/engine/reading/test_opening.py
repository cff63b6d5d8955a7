import os
import shutil
import zipfile

import geopandas
import pyarrow as pa
import pyogrio
import pytest
import shapely

from route_predictor_plugin.engine import InputError
from route_predictor_plugin.engine.reading import opening
from route_predictor_plugin.engine.reading.columns import read_rows, read_table
from route_predictor_plugin.engine.reading.gdal_paths import gdal_path
from route_predictor_plugin.engine.reading.table import Table
from tests.engine.inputs import Read, as_points, drive, east, read_roads, road_layer

LINES = geopandas.GeoDataFrame(
    {"name": ["a", "b", "c"]},
    geometry=[shapely.LineString([(8, 50 + k), (9, 50 + k)]) for k in range(3)],
    crs=4326,
)
OSM = """<osm version="0.6"><node id="1" lon="8" lat="50"/><node id="2" lon="9" lat="50"/>
{}</osm>"""
WAY = (
    '<way id="{}"><nd ref="1"/><nd ref="2"/><tag k="highway" v="road"/><tag k="name" v="{}"/></way>'
)
FORMATS = [".gpkg", ".shp", ".geojson", ".fgb", ".gdb", ".zip", ".shp.zip", ".csv"]
FORMATS += [".parquet", ".geoarrow.parquet"]
NAMES = [
    "!Projects",
    "~draft",
    "final!v2",
    "old.zip",
    "a.zip!b",
    "a;b",
    "#1 100%20 [x] {y}",
    "Straße 道",
    "k=v",
]
if os.name != "nt":
    NAMES += ["a|layername=b", "what?x=1", "zip:", "GPKG:a"]


@pytest.fixture(scope="module")
def layers(tmp_path_factory):
    """A folder with the same three lines in each format, as `lines.*`."""
    folder = tmp_path_factory.mktemp("layers")
    for extension in (".gpkg", ".shp", ".geojson", ".fgb"):
        LINES.to_file(folder / f"lines{extension}")
    LINES.to_file(folder / "lines.gdb", driver="OpenFileGDB")
    LINES.to_csv(folder / "lines.csv", index=False)
    LINES.to_parquet(folder / "lines.parquet")
    LINES.to_parquet(folder / "lines.geoarrow.parquet", geometry_encoding="geoarrow")
    ways = [WAY.format(number, name) for number, name in enumerate(LINES["name"], 1)]
    (folder / "lines.osm").write_text(OSM.format("".join(ways)))
    for name in ("lines.zip", "lines.shp.zip"):
        with zipfile.ZipFile(folder / name, "w") as archive:
            for extension in (".shp", ".shx", ".dbf", ".prj"):
                archive.write(folder / f"lines{extension}", f"lines{extension}")
    return folder


@pytest.mark.parametrize("name", NAMES)
def test_any_name_of_a_file_or_folder_is_only_a_name(layers, tmp_path, monkeypatch, name):
    folder = shutil.copytree(layers, tmp_path / name)
    for file in list(folder.iterdir()):
        file.rename(folder / file.name.replace("lines", name))
    monkeypatch.chdir(tmp_path)
    for extension in FORMATS:
        table = read_rows(opening.open_table(f"{name}/{name}{extension}"), crs="EPSG:4326")
        assert sorted(table["name"]) == ["a", "b", "c"], extension


def test_roads_an_area_and_a_folder_of_gps_are_read_under_an_odd_name(tmp_path):
    plain = tmp_path / "plain"
    (plain / "gps").mkdir(parents=True)
    roads = road_layer(east(2), east(2, y=900))
    roads.to_file(plain / "roads.shp")
    roads[:1].to_crs(3763).buffer(10).to_file(plain / "area.gpkg")
    as_points(drive(east(4))).to_file(plain / "gps" / "day.gpkg")
    folder = plain.rename(tmp_path / "!Projects [a]")
    assert read_roads(folder / "roads.shp", area=str(folder / "area.gpkg"))[0].roads == 2
    assert Read(folder / "gps").sizes == [4]


def test_a_tilde_is_the_home_folder(layers, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(layers))
    assert len(read_table("~/lines.gpkg")) == 3


@pytest.mark.parametrize("pattern", ["/vsizip/{}", "zip://{}", "file://{}", "{}!lines.shp"])
def test_gdal_syntax_names_no_file(layers, pattern):
    with pytest.raises(InputError, match="There is no file"):
        read_table(pattern.format(layers / "lines.zip"))


def test_gdal_writes_to_the_path_given(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "final!v2.gpkg"
    pyogrio.write_arrow(pa.table({"name": ["a"]}), gdal_path(path))
    assert list(tmp_path.iterdir()) == [path]


def test_other_users_of_pyogrio_keep_its_archive_syntax(layers):
    assert pyogrio.read_info(f"{layers / 'lines.zip'}!lines.shp")["features"] == 3


def test_geoarrow_coordinates_are_read(layers):
    table = read_table(layers / "lines.geoarrow.parquet")
    assert table.geometry.geom_equals(LINES.geometry).all()


@pytest.mark.parametrize("extension", FORMATS)
def test_a_table_over_the_limit_is_refused(layers, extension):
    path = layers / f"lines{extension}"
    assert len(read_rows(opening.open_table(path), crs="EPSG:4326", max_rows=3)) == 3
    with pytest.raises(InputError, match="more than the limit of 2 rows"):
        read_rows(opening.open_table(path), max_rows=2)


@pytest.mark.parametrize("extension", [".gpkg", ".shp", ".parquet", ".geoarrow.parquet"])
def test_a_stated_row_count_is_refused_before_any_row_is_read(layers, monkeypatch, extension):
    monkeypatch.delattr(Table, "batches")
    with pytest.raises(InputError, match="limit of 2 rows"):
        read_rows(opening.open_table(layers / f"lines{extension}"), max_rows=2)


def test_reading_stops_at_the_limit(layers):
    batch = next(opening.open_table(layers / "lines.csv").batches(["name"]))
    batches = iter([batch] * 10)
    table = Table("pairs", ["name"], lambda *_: batches)
    with pytest.raises(InputError, match="limit of 5 rows"):
        read_rows(table, max_rows=5)
    assert len(list(batches)) == 8


def test_openstreetmap_data_is_no_table(layers):
    with pytest.raises(InputError, match="only serves as the roads"):
        read_table(layers / "lines.osm")
