import csv
import errno
import shutil
import sqlite3
import sys
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely

from route_predictor_plugin.engine.core.arrays import Ragged
from route_predictor_plugin.engine.core.errors import InputError, OutputExistsError
from route_predictor_plugin.engine.reading.columns import numbers, read_rows
from route_predictor_plugin.engine.reading.opening import open_table
from route_predictor_plugin.engine.writing import disk, geopackage
from route_predictor_plugin.engine.writing.delimited import write_csv
from route_predictor_plugin.engine.writing.frames import frame_of
from route_predictor_plugin.engine.writing.geometry import layer_of_polygons
from route_predictor_plugin.engine.writing.outputs import EXTENSIONS, Output
from route_predictor_plugin.engine.writing.saving import replacing, scratch
from route_predictor_plugin.engine.writing.streams import Batch, Layer, layer_of_lines, points
from tests.engine.inputs import START, east, road_layer

ROUTES = road_layer(
    east(3), east(2, y=50), model=["BR²", "a&b"], probability=[0.25, None], departure=START
)


def write_layer(frame, path, *, name, overwrite=False):
    lines = Ragged.from_rows([shapely.get_coordinates(line) for line in frame.geometry], float)
    layer = layer_of_lines(lines, frame.drop(columns="geometry"))
    Output(path, name, overwrite=overwrite).write(layer)


def fixes(*batches):
    """Each batch is a list of (trip, longitude, latitude)."""
    tables = [pd.DataFrame(rows, columns=["trip", "lon", "lat"], dtype=object) for rows in batches]
    made = (Batch(each[["trip"]], points(each[["lon", "lat"]].to_numpy(float))) for each in tables)
    return Layer("Point", sum(map(len, tables)), sum(map(len, tables)), made)


def read_back(path):
    return read_rows(open_table(path, "tracks" if path.suffix == ".gpx" else None), crs="EPSG:4326")


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_each_format_keeps_the_lines_and_their_attributes(tmp_path, extension):
    path = tmp_path / f"rotas é{extension}"
    write_layer(ROUTES, path, name="routes")
    found = read_back(path).rename(columns=lambda name: name.removeprefix("ogr_"))
    assert found["model"].tolist() == ["BR²", "a&b"]
    assert numbers(found["prob" if extension == ".shp" else "probability"])[0] == 0.25
    assert pd.Timestamp(found["departure"][0]) == START
    assert shapely.hausdorff_distance(found.geometry, ROUTES.geometry).max() < 1e-7


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_a_file_is_replaced_only_with_overwrite(tmp_path, extension):
    path = tmp_path / f"r{extension}"
    write_layer(ROUTES, path, name="routes")
    with pytest.raises(OutputExistsError):
        Output(path, "routes")
    assert len(read_back(path)) == 2
    write_layer(ROUTES[:1], path, name="routes", overwrite=True)
    assert len(read_back(path)) == 1
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_an_empty_layer_can_be_written(tmp_path, extension):
    write_layer(ROUTES[:0], tmp_path / f"r{extension}", name="routes")
    read = gpd.read_parquet if extension == ".parquet" else partial(gpd.read_file, layer=0)
    assert read(tmp_path / f"r{extension}").empty


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_batches_keep_their_order_their_text_and_their_missing_places(tmp_path, extension):
    path = tmp_path / f"r{extension}"
    layer = fixes([(None, 1.5, 2.5)], [("007", np.nan, np.nan), ("1e5", -1e-7, 41.12345678)])
    Output(path, "fixes").write(layer)
    if extension == ".csv":
        found = pd.read_csv(path, dtype={"trip": str})
        found = found.set_geometry(gpd.points_from_xy(found["longitude"], found["latitude"]))
    else:
        found = gpd.read_parquet(path) if extension == ".parquet" else gpd.read_file(path, layer=0)
    expected = [(None, 1.5, 2.5), ("007", np.nan, np.nan), ("1e5", 0, 41.12345678)]
    if extension == ".gpx":  # A waypoint must have a place.
        found["trip"] = found["name"]
        del expected[1]
    assert found["trip"].fillna("").tolist() == [trip or "" for trip, _, _ in expected]
    places = np.column_stack([found.geometry.x, found.geometry.y])
    np.testing.assert_allclose(places, [place for _, *place in expected], rtol=0, atol=2e-7)


@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.parametrize("error", [InputError("The study is damaged."), KeyboardInterrupt()])
def test_an_error_in_a_late_batch_is_raised_and_leaves_no_file(tmp_path, extension, error):
    def batches():
        yield from fixes([("a", 1, 2)], [("b", 3, 4)]).batches
        raise error

    with pytest.raises(type(error)):
        Output(tmp_path / f"r{extension}", "fixes").write(Layer("Point", 3, 3, batches()))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_a_file_that_lacks_room_for_its_last_bytes_does_not_appear(tmp_path, extension):
    resource = pytest.importorskip("resource")
    rows = [(f"trip {row}", row / 100, 0) for row in range(500)]
    Output(tmp_path / f"whole{extension}", "fixes").write(fixes(rows))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    room = max(path.stat().st_size for path in tmp_path.iterdir()) - 20
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(InputError, match="could not be written"):
            Output(tmp_path / f"r{extension}", "fixes").write(fixes(rows))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path.stem for path in tmp_path.iterdir()} == {"whole"}


@pytest.mark.parametrize("size", [{"rows": 30_000_000}, {"vertices": 140_000_000}])
def test_a_layer_too_big_for_a_shapefile_is_refused_by_its_first_batch(tmp_path, size):
    with pytest.raises(InputError, match="2 GB at most; export a GeoPackage"):
        Output(tmp_path / "r.shp", "fixes").write(replace(fixes([("a", 1, 2)]), **size))
    assert not list(tmp_path.iterdir())


def test_text_too_long_for_a_shapefile_is_marked_as_cut(tmp_path):
    texts = ["1" * 254, "1" * 255, "é" * 128]
    Output(tmp_path / "r.shp", "fixes").write(fixes([(text, 1, 2) for text in texts]))
    # Once QGIS has opened a layer in this process, GDAL no longer heeds the .cpg by itself.
    encoding = (tmp_path / "r.cpg").read_text()
    found = gpd.read_file(tmp_path / "r.shp", encoding=encoding)["trip"].tolist()
    assert found == [texts[0], "1" * 251 + "...", "é" * 62 + "..."]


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
        assert reader.execute("SELECT rtreecheck('rtree_Routes_geom')").fetchone() == ("ok",)
    assert gpd.read_file(package, layer="streets")["kind"].tolist() == ["hers"]
    # The spatial index works, and follows later edits.
    ROUTES.to_file(package, layer="Routes", mode="a")
    assert len(gpd.read_file(package, layer="Routes", bbox=tuple(ROUTES.total_bounds))) == 3
    assert len(pyogrio.list_layers(package)) == 2


@pytest.mark.skipif(sys.version_info < (3, 12), reason="It cannot be turned on before 3.12.")
@pytest.mark.parametrize("is_defensive", [False, True])
def test_a_deep_spatial_index_is_copied_in_either_mode_of_sqlite(
    package, monkeypatch, is_defensive
):
    def connect(*arguments, **options):
        database = sqlite3.Connection(*arguments, **options)
        database.setconfig(sqlite3.SQLITE_DBCONFIG_DEFENSIVE, is_defensive)
        return database

    monkeypatch.setattr(sqlite3, "connect", connect)
    Output(package, "fixes").write(fixes([(str(row), row / 100, 0) for row in range(500)]))
    found = gpd.read_file(package, layer="fixes", bbox=(2.995, -1, 3.015, 1))
    assert sorted(found["trip"]) == ["300", "301"]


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
    with pytest.raises(InputError, match="disk is full"):
        write_layer(ROUTES, tmp_path / "r.geojson", name="routes", overwrite=True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("r.geojson", "old")]


def test_the_draft_of_a_killed_job_is_removed_and_that_of_a_running_one_is_not(tmp_path):
    with scratch(tmp_path / "running.csv") as running:
        running.write_text("half")
        own = running.parents[1]
        shutil.copytree(running.parent, own.with_name(f"{own.name}-killed") / "draft")
        write_layer(ROUTES, tmp_path / "r.csv", name="routes")
        assert set(tmp_path.iterdir()) == {own, tmp_path / "r.csv"}
        assert running.read_text() == "half"


@pytest.mark.parametrize(
    ("name", "cause"), [("r.doc", "names no format"), ("no/r.gpkg", "no folder")]
)
def test_a_path_that_cannot_be_written_is_refused(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        Output(tmp_path / name, "routes")


RING = shapely.box(0, 0, 4, 4).difference(shapely.box(1, 1, 2, 2))
AREAS = [RING, None, shapely.MultiPolygon([RING, shapely.box(5, 5, 6, 7)]), shapely.Polygon()]


def catchments():
    return layer_of_polygons(np.array(AREAS), pd.DataFrame({"minutes": [5, 10, 15, 20]}))


@pytest.mark.parametrize("extension", [None, *sorted(set(EXTENSIONS) - {".gpx"})])
def test_polygons_keep_their_holes_and_their_parts(tmp_path, extension):
    if extension:
        path = tmp_path / f"c{extension}"
        Output(path, "catchments").write(catchments())
        found = gpd.read_parquet(path) if extension == ".parquet" else gpd.read_file(path)
    else:
        found = frame_of(catchments())
    assert found["minutes"].astype(int).tolist() == [5, 10, 15, 20]
    assert found.geometry.isna().tolist() == [False, True, False, True]
    assert shapely.equals(found.geometry[::2], AREAS[::2]).all()


def test_polygons_are_refused_as_gpx(tmp_path):
    with pytest.raises(InputError, match="GPX cannot hold polygons"):
        Output(tmp_path / "c.gpx", "catchments").write(catchments())
    assert not list(tmp_path.iterdir())


ODD_NAMES = ["final!v2", "a.zip!b", "a;b", "#1 %41 [x] é道", "~old", "a.b"]
if sys.platform != "win32":
    ODD_NAMES += ["a|layername=b", "s3:", "file:a?mode=ro", "a*"]


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_a_path_is_only_ever_a_path(tmp_path, monkeypatch, extension):
    monkeypatch.chdir(tmp_path)
    for name in ODD_NAMES:
        path = Path(name + ".zip", name + extension)
        path.parent.mkdir()
        write_layer(ROUTES, path, name="routes")
        write_layer(ROUTES[:1], path, name="routes", overwrite=True)
        assert {file.stem for file in path.parent.iterdir()} == {name}
        assert len(read_back(path.parent.rename("plain").absolute() / path.name)) == 1
        shutil.rmtree("plain")
        assert not list(tmp_path.iterdir())


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    write_layer(ROUTES, "~/r.csv", name="routes")
    with replacing(Path("~/r.html"), overwrite=False) as draft:
        draft.touch()
    assert {path.name for path in tmp_path.iterdir()} == {"r.csv", "r.html"}


@pytest.mark.parametrize("held", ["r.shp", "r.dbf", "r.cpg"])
def test_a_shapefile_with_one_file_in_use_is_left_whole(tmp_path, monkeypatch, held):
    write_layer(ROUTES, tmp_path / "r.shp", name="routes")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    rename = Path.replace

    def rename_as_windows(source, target):
        if held in (source.name, target.name):
            raise PermissionError(errno.EACCES, "Access is denied")
        return rename(source, target)

    if sys.platform != "win32":
        monkeypatch.setattr(Path, "replace", rename_as_windows)
    monkeypatch.setattr(disk, "RETRY_S", 0.1)
    cause = "another program is using it" if sys.platform == "win32" else "denied"
    with (tmp_path / held).open("rb"), pytest.raises(InputError, match=cause):
        write_layer(ROUTES[:1], tmp_path / "r.shp", name="routes", overwrite=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_text_in_a_csv_never_becomes_a_formula(tmp_path):
    cells = ["=1+1", "@SUM(A1)", "-2+3", " +A1", "-5", "a=b"]
    write_csv(
        pd.DataFrame({"=x": cells, "kind": pd.Categorical(cells), "n": -1}), tmp_path / "t.csv"
    )
    with (tmp_path / "t.csv").open() as file:
        text, kinds, counts = zip(*csv.reader(file), strict=True)
    assert text == ("'=x", "'=1+1", "'@SUM(A1)", "'-2+3", "' +A1", "-5", "a=b")
    assert (kinds[1:], counts[1]) == (text[1:], "-1")
