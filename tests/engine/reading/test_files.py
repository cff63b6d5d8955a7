"""Files as people have them: odd text, other encodings, zips, plain WKB and KML tracks."""

import zipfile

import geopandas
import pandas as pd
import pytest
import shapely

from route_predictor_plugin.engine import InputError
from route_predictor_plugin.engine.core.errors import QuestionError
from route_predictor_plugin.engine.reading.columns import chosen_field, ids, read_rows, read_table
from route_predictor_plugin.engine.reading.opening import open_table
from route_predictor_plugin.engine.reading.table import file_findings
from tests.engine.reading.shapefiles import write_undeclared

LINES = geopandas.GeoDataFrame(
    {"Länge": ["Zé", "b"]},
    geometry=[shapely.LineString([(8, 50 + k), (9, 50 + k)]) for k in range(2)],
    crs=4326,
)


def read_text(tmp_path, text, **options):
    """The fields, the rows, and the counts of the rows that were skipped."""
    (tmp_path / "t.txt").write_text(text, encoding="utf-8")
    table = open_table(tmp_path / "t.txt", **options)
    return table.fields, read_rows(table).to_numpy().tolist(), dict(table.skipped)


@pytest.mark.parametrize(
    "text",
    [
        "who lon lat\nAl 8.5 50.1\nBo 8.6 50.2\n",
        "  who    lon  lat \r\n  Al     8.5  50.1\r\n\r\n  Bo     8.6  50.2",
        '"who" "lon" "lat"\n"Al" 8.5 50.1\n"Bo" 8.6 50.2\n',
    ],
)
def test_spaces_may_separate_the_cells(tmp_path, text):
    rows = [["Al", "8.5", "50.1"], ["Bo", "8.6", "50.2"]]
    assert read_text(tmp_path, text) == (["who", "lon", "lat"], rows, {})


def test_among_spaces_no_cell_slips_under_another_name(tmp_path):
    fields, rows, _ = read_text(tmp_path, "id time lon\n" + "7 2024-05-14 08:00:00 8.5\n" * 2)
    assert dict(zip(fields, rows[0], strict=True)) == {
        "id": "7",
        "date": "2024-05-14",
        "time": "08:00:00",
        "lon": "8.5",
    }
    with pytest.raises(InputError, match=r"2 names above 3 columns.*setting columns"):
        read_text(tmp_path, "lon lat\n1 8.5 50.1\n2 8.6 50.2\n")


def test_a_remark_may_stand_above_columns_that_spaces_separate(tmp_path):
    fields, rows, skipped = read_text(tmp_path, "# a ride\nx y z\n1.5 2 3\n# and on\n1.6 2 3\n")
    assert (fields, len(rows), sum(skipped.values())) == (["x", "y", "z"], 2, 2)


def test_a_name_may_have_a_number_in_brackets(tmp_path):
    assert read_text(tmp_path, "A,B,TRIPS (24H)\n1,2,3\n")[0] == ["A", "B", "TRIPS (24H)"]


def test_spaces_inside_the_only_column_separate_nothing(tmp_path):
    assert read_text(tmp_path, "path\n1 2 3\n4 5 6\n")[:2] == (["path"], [["1 2 3"], ["4 5 6"]])


@pytest.mark.parametrize(
    "row",
    [
        "2008,2008-02-02 15:36:08,116.51172,39.92123",
        "37.75134 -122.39488 0 1213084687",
        "cab_a;2014-02-01 00:00:00.7+01;free;north",
        "1,2,100,7",
    ],
)
def test_text_with_no_header_loses_no_row(tmp_path, row):
    fields, rows, skipped = read_text(tmp_path, f"{row}\n" * 3)
    assert (fields, len(rows), skipped) == ([f"column {n}" for n in (1, 2, 3, 4)], 3, {})
    table = open_table(tmp_path / "t.txt")
    assert (table.has_header, chosen_field(table, "3")) == (False, "column 3")


def test_a_setting_names_the_columns(tmp_path):
    assert read_text(tmp_path, "A,B\nB,C\n", columns="from, to")[:2] == (
        ["from", "to"],
        [["A", "B"], ["B", "C"]],
    )
    assert read_text(tmp_path, "a,b\n8.5,50.1\n", columns="x,y")[1] == [["8.5", "50.1"]]
    with pytest.raises(InputError, match="has 2 columns, and the setting columns names 3"):
        read_text(tmp_path, "8.5,50.1\n", columns="x,y,z")


@pytest.mark.parametrize(
    "text",
    [
        "from,to\nAirport,Centre\nZone 1,Zone 2\n",
        "from,to\nAirport,Centre\n1,2\n",
        "driver,lon,lat\nTotal,8.5,50.1\nAl,8.6,50.2\n",
        "driver,trip,lon\nAl,,8.6\nTotal,,8.5\n",
    ],
)
def test_a_row_that_reads_as_data_is_data(tmp_path, text):
    _, rows, skipped = read_text(tmp_path, text)
    assert (len(rows), skipped) == (2, {})


def test_each_skipped_row_is_counted(tmp_path):
    text = "Peak hour\nfrom,to,n\n,,trips\nA,B,1\n,,\nfrom,to,n\nB,C,2\nC,A,2\nTotal,,5\nEnd\n"
    _, rows, skipped = read_text(tmp_path, text)
    assert len(rows) == 3
    assert len(skipped) == 6
    assert set(skipped.values()) == {1}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
@pytest.mark.parametrize("separator", ";\t ")
def test_the_refusal_of_other_text_names_the_setting_that_reads_it(tmp_path, encoding, separator):
    path = tmp_path / "t.csv"
    path.write_text("who n\r\nMüller 1\r\n".replace(" ", separator), encoding=encoding)
    with pytest.raises(QuestionError, match="set zones_encoding") as question:
        open_table(path, encoding_setting="zones_encoding")
    assert {"zones_encoding": encoding} in question.value.answers.values()
    assert read_rows(open_table(path, encoding=encoding)).to_dict("list") == {
        "who": ["Müller"],
        "n": ["1"],
    }


@pytest.mark.parametrize("field", ["Länge", "name"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_a_shapefile_that_declares_no_encoding_is_utf8_unless_told(tmp_path, encoding, field):
    path = tmp_path / "s.shp"
    write_undeclared(LINES[["geometry"]], path, field, "Zé", encoding)
    assert read_rows(open_table(path, encoding=encoding))[field].tolist() == ["Zé", "Zé"]
    if encoding == "utf-8":
        assert read_table(path)[field].tolist() == ["Zé", "Zé"]
    else:
        with pytest.raises(QuestionError, match="set encoding"):
            read_table(path)


def test_an_encoding_is_never_ignored(tmp_path):
    LINES.to_file(tmp_path / "l.gpkg")
    with pytest.raises(InputError, match="needs no encoding"):
        open_table(tmp_path / "l.gpkg", encoding="cp1252")
    with pytest.raises(InputError, match="'ansi2' is not an encoding"):
        read_text(tmp_path, "a,b\n", encoding="ansi2")


@pytest.mark.parametrize("name", ["l.shp", "l.gpkg", "l.gdb", "l.csv"])
def test_a_zip_may_hold_folders(tmp_path, name):
    folder = tmp_path / "download" / "data"
    folder.mkdir(parents=True)
    if name == "l.csv":
        LINES.to_csv(folder / name, index=False)
    else:
        LINES.to_file(folder / name, driver="OpenFileGDB" if name == "l.gdb" else None)
    with zipfile.ZipFile(tmp_path / "l.zip", "w") as archive:
        archive.writestr("download/README.txt", "Streets")
        archive.writestr(f"__MACOSX/download/data/._{name}", "")
        for file in folder.rglob("*"):
            archive.write(file, file.relative_to(tmp_path))
    assert read_table(tmp_path / "l.zip")["Länge"].tolist() == ["Zé", "b"]


@pytest.mark.parametrize("form", ["wkb", "wkt", "hex"])
def test_a_plain_column_of_geometry_is_in_degrees_only_if_it_fits_them(tmp_path, form):
    def written(lines):
        shapes = lines.geometry
        cells = shapes.to_wkt() if form == "wkt" else shapes.to_wkb(hex=form == "hex")
        pd.DataFrame({"geom": cells}).to_parquet(tmp_path / "p.parquet")
        return open_table(tmp_path / "p.parquet")

    table = written(LINES)
    assert read_rows(table).geometry.geom_equals(LINES.geometry).all()
    assert [each.item for each in file_findings("Roads", table)] == ["CRS"]
    with pytest.raises(InputError, match="no coordinate system"):
        read_rows(written(LINES.to_crs(3857)))


def test_each_point_of_a_kml_track_keeps_its_time(tmp_path):
    times = [f"2024-05-14T08:0{minute}:00Z" for minute in (0, 1, 9)]
    track = "".join(f"<when>{time}</when>" for time in times) + "".join(
        f"<gx:coord>9.{k} 51 0</gx:coord>" for k in range(3)
    )
    placemark = f"<Placemark><name>Ride</name><gx:Track>{track}</gx:Track></Placemark>"
    kml = f'<kml xmlns:gx="gx"><Folder><name>May</name>{placemark * 2}</Folder></kml>'
    with zipfile.ZipFile(tmp_path / "r.kmz", "w") as archive:
        archive.writestr("doc.kml", kml)
    rows = read_rows(open_table(tmp_path / "r.kmz", "May", ["Point"]))
    assert rows.to_dict("list") == {
        "track_id": list("111222"),
        "time": times * 2,
        "longitude": ["9.0", "9.1", "9.2"] * 2,
        "latitude": ["51"] * 6,
    }


@pytest.mark.parametrize("name", ["r.tcx", "r.FIT", "r.nmea", "r.fit.gz"])
def test_a_receivers_own_format_gets_a_remedy_that_works(tmp_path, name):
    (tmp_path / name).write_bytes(b"\x0e\x10")
    with pytest.raises(InputError, match="convert it to GPX"):
        open_table(tmp_path / name)


def test_nmea_sentences_in_a_text_file_get_that_remedy_too(tmp_path):
    with pytest.raises(InputError, match="convert it to GPX"):
        read_text(tmp_path, "$GPGGA,123519,4807.038,N,01131.000,E,1,08,0.9,545.4,M,46.9,M,,*47\n")


@pytest.mark.parametrize("cell", ["1.37264E+18", "1,37264E+18", 1372636858620000589.0])
def test_ids_that_lost_their_digits_are_refused(cell):
    with pytest.raises(InputError, match=r"lost their last digits.*spreadsheet"):
        ids(pd.Series([cell]))


def test_a_sheet_cannot_hold_a_long_id_as_a_number(tmp_path):
    pd.DataFrame({"id": [1372636858620000589.0]}).to_excel(tmp_path / "t.xlsx", index=False)
    with pytest.raises(InputError, match="lost their last digits"):
        ids(read_table(tmp_path / "t.xlsx")["id"])


def test_composed_and_decomposed_accents_make_one_id():
    assert ids(pd.Series(["Zé", "Ze\u0301", "1e5"])).to_pylist() == ["Zé", "Zé", "1e5"]
