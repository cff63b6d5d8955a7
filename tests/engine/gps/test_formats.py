import json

import geopandas as gpd
import pandas as pd
import pyarrow as pa
import pyogrio
import pytest
import shapely

from route_predictor_plugin.engine import InputError
from route_predictor_plugin.engine.gps import reading, scanning, store
from route_predictor_plugin.engine.gps.trips import Fate
from route_predictor_plugin.engine.sample.city import City
from tests.engine.inputs import (
    START,
    START_S,
    Read,
    as_points,
    assert_same_fixes,
    drive,
    east,
    road_layer,
    two_drivers,
)


@pytest.fixture(scope="module")
def clean():
    return Read(two_drivers())


def by_trip(**columns):
    """One row per trip of `two_drivers`, with columns made from its fixes."""
    groups = two_drivers().groupby(["trip", "driver"])
    made = {name: [make(fixes) for _, fixes in groups] for name, make in columns.items()}
    return groups.size().reset_index()[["trip", "driver"]].assign(**made)


def lonlat(fixes):
    return fixes[["lon", "lat"]].to_numpy()


def test_a_plain_table_gives_its_trips(clean):
    assert clean.trips[["trip", "key", "driver", "departure"]].to_numpy().tolist() == [
        ["007", "007", "Ana", START],
        ["9007199254740993", "9007199254740993", "Zé", START + pd.Timedelta(seconds=5)],
    ]
    assert clean.used["time_s"].tolist()[:2] == [START_S, START_S + 10]
    settings = clean.gps.settings
    assert (settings.x, settings.trip, settings.time_zone) == ("lon", "trip", "Europe/Lisbon")


WRITERS = {
    "g.csv": lambda fixes, path: fixes.to_csv(path),
    "g.csv.gz": lambda fixes, path: fixes.to_csv(path, index=False),
    "g.TXT": lambda fixes, path: fixes.rename(columns=str.upper).to_csv(path, sep="\t"),
    "comma.csv": lambda fixes, path: fixes.to_csv(path, sep=";", decimal=",", encoding="utf-8-sig"),
    "g.xlsx": lambda fixes, path: fixes.to_excel(path, index=False, startrow=2, startcol=1),
    "g.parquet": lambda fixes, path: fixes.to_parquet(path),
    "geo.parquet": lambda fixes, path: as_points(fixes).to_crs(3857).to_parquet(path),
    "g.gpkg": lambda fixes, path: as_points(fixes).to_crs(3763).to_file(path),
    "g.geojson": lambda fixes, path: as_points(fixes).to_file(path),
    "g.shp": lambda fixes, path: as_points(fixes.astype({"time": str})).to_file(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_trips(clean, tmp_path, name):
    WRITERS[name](two_drivers(), tmp_path / name)
    assert_same_fixes(Read(tmp_path / name), clean)


@pytest.mark.parametrize(
    "untidy",
    [
        lambda head, rows: f"Fleet export, July\n\n{head}\n{rows}",
        lambda head, rows: f"Fleet export,,,,\nBy,Ana,,,\n,,,,\n{head}\n{rows},,,,\n,,,,\n",
        lambda head, rows: f"{head}\n\n{rows}  \n# the end, really\nTotal: 11\n",
        lambda head, rows: f"{head}\n{rows}{head}\n",
        lambda head, rows: f"{head}\n,,local,deg,deg\n{rows}Total,,,-94.6,452.7\n",
        lambda head, rows: f"{head}\n{rows}".replace(",", " , ").replace("\n", "\r\n"),
        lambda head, rows: f"Trip ID,Driver,Time,Longitude (deg),LATITUDE\n{rows}",
        lambda head, rows: f"{head}\n" + rows.replace("\n", ",\n"),
        lambda head, rows: f"sep=|\n{head}\n{rows}".replace(",", "|"),
    ],
)
def test_an_untidy_csv_reads_as_a_clean_one(clean, tmp_path, untidy):
    head, _, rows = two_drivers().to_csv(index=False, lineterminator="\n").partition("\n")
    (tmp_path / "g.csv").write_bytes(untidy(head, rows).encode())
    assert_same_fixes(Read(tmp_path / "g.csv"), clean)


def test_an_id_is_the_same_with_a_decimal_point_or_a_hard_space():
    fixes = drive(east(4), trip=["7", "7.0", "7", " 7"], driver=["A B", "A\xa0B"] * 2)
    assert Read(fixes).trips["trip"].tolist() == ["7"]


def test_multipoints_of_one_point_are_points(clean):
    points = as_points(two_drivers())
    points.geometry = [shapely.MultiPoint([point]) for point in points.geometry]
    assert_same_fixes(Read(points), clean)


@pytest.mark.parametrize("kind", [shapely.LineString, shapely.MultiPoint])
def test_lines_with_a_start_time_are_spaced_by_the_interval_or_the_end_time(clean, kind):
    rows = by_trip(start_time=lambda f: f["time"].min(), geometry=lambda f: kind(lonlat(f)))
    lines = gpd.GeoDataFrame(rows, crs=4326)
    assert_same_fixes(Read(lines, interval_s=10), clean)
    assert "15 s apart" in Read(lines).found["Spacing of fixes"]
    ends = by_trip(end=lambda fixes: fixes["time"].max())["end"]
    assert_same_fixes(Read(lines.assign(end_time=ends)), clean)


def test_lines_carry_their_times_in_m(clean, tmp_path):
    def line(fixes):
        seconds = (fixes["time"] - START).dt.total_seconds() + START_S
        vertices = (f"{x} {y} {m}" for (x, y), m in zip(lonlat(fixes), seconds, strict=True))
        return shapely.to_wkb(shapely.from_wkt(f"LINESTRING M({','.join(vertices)})"), flavor="iso")

    table, path = pa.table(by_trip(geometry=line)), tmp_path / "g.gpkg"
    pyogrio.write_arrow(
        table, path, geometry_name="geometry", geometry_type="Unknown", crs="EPSG:4326"
    )
    assert_same_fixes(Read(path), clean)


def test_lines_with_no_fields_are_a_trip_each():
    read = Read(road_layer(east(3), east(3), east(4, y=50), None))
    assert sorted(read.sizes) == [3, 3, 4]
    assert read.trips["departure"].isna().all()
    assert "No times" in read.found["Time"]


def test_a_plain_id_names_trips_unless_it_numbers_the_fixes():
    assert Read(road_layer(east(3), east(4), id=["a", "b"])).trips["trip"].tolist() == ["a", "b"]
    assert Read(drive(east(6), id=[1, 1, 1, 2, 2, 2])).sizes == [3, 3]
    assert Read(drive(east(6), id=range(6))).sizes == [6]


@pytest.mark.parametrize("name", ["g.csv", "g.parquet"])
def test_a_polyline_column_is_read(clean, tmp_path, name):
    spell = json.dumps if name == "g.csv" else list
    rows = by_trip(
        TIMESTAMP=lambda f: f["time"].min(), POLYLINE=lambda f: spell(lonlat(f).tolist())
    )
    rows.loc[2] = ["empty", "Ana", START, spell([])]
    rows.to_csv(tmp_path / name) if name == "g.csv" else rows.to_parquet(tmp_path / name)
    read = Read(tmp_path / name, interval_s=10)
    assert_same_fixes(read, clean)
    assert read.found["Skipped rows"] == "no fixes: 1"


def write_gpx(path, fixes, tag="trkpt"):
    points = "".join(
        f'<{tag} lat="{fix.lat}" lon="{fix.lon}"><time>'
        f"{fix.time - pd.Timedelta(hours=1):%Y-%m-%dT%H:%M:%SZ}</time></{tag}>"
        for fix in fixes.itertuples()
    )
    body = f"<trk><trkseg>{points}</trkseg></trk>" if tag == "trkpt" else points
    path.parent.mkdir(exist_ok=True)
    path.write_text(f'<?xml version="1.0"?><gpx version="1.1" creator="test">{body}</gpx>')


def write_plt(path, fixes):
    rows = "".join(
        f"{fix.lat},{fix.lon},0,492,45488.3,{fix.time - pd.Timedelta(hours=1):%Y-%m-%d,%H:%M:%S}\n"
        for fix in fixes.itertuples()
    )
    path.parent.mkdir(exist_ok=True)
    path.write_text(
        "Geolife trajectory\nWGS 84\nAltitude is in Feet\nReserved 3\n0,2,255\n0\n" + rows
    )


@pytest.mark.parametrize(("extension", "write"), [("gpx", write_gpx), ("plt", write_plt)])
def test_a_folder_of_rides_gives_the_same_trips(clean, tmp_path, extension, write):
    for (trip, driver), fixes in two_drivers().groupby(["trip", "driver"]):
        write(tmp_path / driver / f"{trip}.{extension}", fixes)
    read = Read(tmp_path)
    assert_same_fixes(read, clean, ignoring=["trip", "key", "first_part"])
    assert read.trips["trip"][0] == "Ana/007"
    assert Read(tmp_path / "Ana" / f"007.{extension}").trips["trip"].tolist() == ["007"]


def test_a_folder_skips_and_names_its_bad_files(tmp_path):
    paused = pd.concat([drive(east(5)), drive(east(5, start=400), after_s=1800)])
    write_gpx(tmp_path / "ana" / "monday.gpx", paused)
    write_gpx(tmp_path / "ana" / "tuesday.gpx", drive(east(4), after_s=86_400))
    write_gpx(tmp_path / "bo" / "ride.gpx", drive(east(3)))
    write_gpx(tmp_path / "bo" / "cafes.gpx", drive(east(3)), tag="wpt")
    (tmp_path / "bo" / "broken.gpx").write_text("<gpx><trk><trks")
    read = Read(tmp_path, mode="bicycle")
    assert read.sizes == [5, 5, 4, 3]
    assert read.trips["driver"].tolist() == ["ana", "ana", "ana", "bo"]
    skipped = [each.value for each in read.gps.findings if each.item == "Skipped file"]
    assert [each.partition(":")[0] for each in skipped] == ["bo/broken.gpx", "bo/cafes.gpx"]
    assert "(1 to 3 each)" in read.found["Trips"]
    assert Read(tmp_path, driver_from="file").trips["driver"].nunique() == 3
    assert set(Read(tmp_path, driver_from="nobody").trips["driver"]) == {""}


def test_in_a_folder_the_layer_applies_to_the_files_that_have_layers(tmp_path):
    drive(east(4)).to_csv(tmp_path / "a.csv")
    assert "gps_layer" in Read(tmp_path, gps_layer="late").gps.unused_settings
    for layer, count in (("early", 5), ("late", 6)):
        as_points(drive(east(count))).to_file(tmp_path / "b.gpkg", layer=layer)
    read = Read(tmp_path, gps_layer="late")
    assert read.sizes == [4, 6]
    assert "gps_layer" not in read.gps.unused_settings


def test_a_vehicle_carries_on_from_one_file_to_the_next(tmp_path):
    fixes = drive(east(8), vehicle="van")
    fixes[:4].to_csv(tmp_path / "1.csv")
    fixes[4:].to_csv(tmp_path / "2.csv")
    assert Read(tmp_path).sizes == [8]


def test_spilling_and_batching_change_nothing(monkeypatch):
    fixes = City(0.1).fixes(0, 300).drop(columns="trip")
    expected = Read(fixes)
    monkeypatch.setattr(store, "MEMORY_BYTES", 0)
    monkeypatch.setattr(scanning, "_CHUNK_FIXES", 700)
    monkeypatch.setattr("route_predictor_plugin.engine.reading.opening.BATCH_ROWS", 500)
    monkeypatch.setattr(reading, "BATCH_FIXES", 1000)
    read = Read(fixes.sample(frac=1, random_state=0))
    assert_same_fixes(read, expected)
    assert max(len(batch.fate) for batch in read.batches) <= 1000


def test_projected_columns_need_their_crs(clean):
    points = as_points(two_drivers()).to_crs(3763)
    table = pd.DataFrame(points.drop(columns="geometry")).assign(
        X=points.geometry.x, Y=points.geometry.y
    )
    with pytest.raises(InputError, match="gps_crs"):
        Read(table)
    assert_same_fixes(Read(table, gps_crs="EPSG:3763"), clean)


def test_unusual_names_can_be_given(clean):
    fixes = two_drivers().set_axis(["viagem", "quem", "quando", "a", "b"], axis=1)
    assert_same_fixes(Read(fixes, trip="viagem", driver="QUEM", x="a", y="b"), clean)
    with pytest.raises(InputError, match="no field 'hora'; choose among viagem, quem"):
        Read(fixes, time="hora", x="a", y="b")


def test_one_coordinate_column_is_refused_even_beside_a_geometry():
    with pytest.raises(InputError, match="name both x and y"):
        Read(as_points(two_drivers()).assign(east=1.0), x="east")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (road_layer(shapely.box(0, 0, 9, 9)), "holds polygons"),
        (as_points(two_drivers())[:0], "no GPS fixes"),
        (
            as_points(two_drivers()).set_crs(None, allow_override=True),
            "no coordinate system.*gps_crs",
        ),
        (two_drivers().drop(columns="lat"), "no longitude and latitude"),
        (two_drivers().assign(lat="north"), "No fix .* has a position"),
        (two_drivers().assign(lon=37.7, lat=-122.4), "seem swapped"),
        (two_drivers().assign(time="noon"), "'noon' in the field 'time' is not a time"),
        (two_drivers().assign(lon=-8.6), "every fix was dropped .trip too short: 11"),
    ],
)
def test_gps_that_cannot_be_used_is_refused(source, cause):
    with pytest.raises(InputError, match=cause):
        Read(source)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"lon,lat\n", "no GPS fixes"),
        ("lon,lat,driver\n-8.6,41.1,Zé\n".encode("cp1252"), "not UTF-8"),
        ("lon,lat\n-8.6,41.1\n".encode("utf-16"), "not UTF-8"),
        (b"lon,lat,t\n1,2,3\n1,2,4\n1,2,5,6\n", "row '1,2,5,6' .* has 4 cells in place of 3"),
        (b'lon,lat\n1,2\n1,"' + b"9" * 40_000_000, "limit of 16 MB"),
    ],
    ids=range(6),
)
def test_a_csv_that_cannot_be_read_says_why(tmp_path, content, cause):
    (tmp_path / "g.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        Read(tmp_path / "g.csv")


def test_portos_points_and_polylines_are_the_same_trips(real_data):
    points = Read(real_data / "porto" / "points.shp.zip")
    lines = Read(real_data / "porto" / "trips.csv.gz")
    assert lines.gps.fixes == 624_523
    assert lines.count(Fate.USED) > 0.9 * lines.gps.fixes
    assert len(points.trips.merge(lines.trips)) == len(points.trips)
