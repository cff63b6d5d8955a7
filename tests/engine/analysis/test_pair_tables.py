import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from pyproj import Transformer

from route_predictor_plugin.engine import InputError
from route_predictor_plugin.engine.analysis.pair_departures import own_departures
from route_predictor_plugin.engine.analysis.pair_tables import read_pairs
from route_predictor_plugin.engine.core.errors import QuestionError
from route_predictor_plugin.engine.writing.outputs import EXTENSIONS
from route_predictor_plugin.settings import PairsSettings
from tests.engine.studies import place

#: Zone n is at longitude n.
ZONES = gpd.GeoDataFrame({"zone_no": [1, 2, 3]}, geometry=shapely.points([1, 2, 3], 50), crs=4326)
ENDS = dict(
    zip(
        ("from_lon", "from_lat", "to_lon", "to_lat"), (*place(100, 0), *place(2300, 0)), strict=True
    )
)


@pytest.fixture
def read(tmp_path):
    def read_text(text, zones=ZONES, **settings):
        (tmp_path / "od.csv").write_text(text, encoding="utf-8")
        return read_pairs(tmp_path / "od.csv", zones, PairsSettings(**settings))

    return read_text


def trips(pairs):
    """Each row's two longitudes and its count."""
    return np.column_stack([pairs.origins[:, 0], pairs.destinations[:, 0], pairs.counts]).tolist()


def answered(read, text, **options):
    """What each answer to the reader's question gives."""
    with pytest.raises(QuestionError) as question:
        read(text, **options)
    return [trips(read(text, **options, **each)) for each in question.value.answers.values()]


def found(result, item):
    [finding] = [each for each in result.findings if each.item == item]
    return finding


@pytest.mark.parametrize(
    ("row", "count"),
    [
        ("8,5;50;9;50;1.200", 1200),
        ("8,5;50;9;50;1,200", 1.2),
        ("8.5;50;9;50;1.200", 1.2),
        ("8.5;50;9;50;1,200", 1200),
        ("8;50;9;50;1.200.000", 1_200_000),
        ("8;50;9;50;1.200,5", 1200.5),
        ("8;50;9;50;0.125", 0.125),
    ],
)
def test_the_other_numbers_tell_decimals_from_thousands(read, row, count):
    assert read(f"x1;y1;x2;y2;trip_count\n{row}\n", zones=None).counts.tolist() == [count]


def test_a_mark_that_nothing_explains_is_asked_about(read):
    assert answered(read, "from;to;count\n1;2;1.200\n") == [[[1, 2, 1.2]], [[1, 2, 1200]]]
    with pytest.raises(InputError, match="Row 2 has the count '1,5'"):
        read("from;to;count\n1;2;1.25\n1;2;1,5\n", decimal_mark="point")


def test_a_count_that_is_text_in_a_layer_is_asked_about_too():
    """QGIS hands over a text file's cells like this, without its separator."""
    with pytest.raises(QuestionError, match="decimal_mark"):
        read_pairs(pd.DataFrame({"from": [1], "to": 2, "count": "1.200"}), ZONES, PairsSettings())


def test_numbers_that_may_be_counts_are_not_passed_over(read):
    assert answered(read, "id,from,to,Fahrten\n9,1,2,40\n") == [[[1, 2, 40]], [[1, 2, 1]]]
    assert len(answered(read, "from,to,trips_am,trips_pm,km\n1,2,40,50,3\n")) == 3
    count = found(read("from,to,km,minutes\n1,2,40,50\n"), "Count")
    assert count.needs_attention
    assert count.value.endswith("not used: km, minutes")


def test_two_fields_that_fit_the_zones_are_asked_about(read, tmp_path):
    text = "from,to\n1.0,2\n"
    assert answered(read, text, zones=ZONES.assign(id=[3, 2, 1])) == [[[1, 2, 1]], [[3, 2, 1]]]
    assert trips(read(text, ZONES.assign(id=[1, 2, 9]))) == [[1, 2, 1]]
    ZONES[::-1].to_file(tmp_path / "z.gpkg")  # Its fid is no rival.
    assert trips(read(text, tmp_path / "z.gpkg")) == [[1, 2, 1]]


def test_zones_that_are_spelled_otherwise_repeated_or_missing_are_counted(read):
    boxes = [shapely.box(x - size, 49, x + size, 51) for x, size in ((1, 0.1), (2, 0.2), (3, 0.1))]
    zones = gpd.GeoDataFrame({"code": ["007", "007", "Centre"]}, geometry=boxes, crs=4326)
    pairs = read("from,to\n7,CENTRE\n7,Moon\n", zones)
    assert pairs.zones.zones.shapes[pairs.zones.origin[0]].bounds == (0.9, 49, 2.2, 51)
    assert pairs.destinations[0, 0] == 3
    assert found(pairs, "Zone id").value.endswith("Not found: Moon")
    assert found(pairs, "Ids spelled otherwise").value.startswith("2 ")
    assert found(pairs, "Zones with several features").value.startswith("1:")


@pytest.mark.parametrize(
    "text",
    [
        "origin,1,2,3\n1,0,5,0\n2,0,0,0\n3,7,0,0\n",
        ",1,2,3\n1,,5,\n2,,,\n3,7,,\n",
        "Peak hour\nO/D;3;2;1;Total\n1;-;5,0;-;5\n2;-;-;-;0\n3;-;-;7;7\nTotal;0;5;7;12\n",
    ],
)
def test_a_square_matrix_goes_from_rows_to_columns(read, text):
    assert trips(read(text)) == [[1, 2, 5], [3, 1, 7]]


def test_a_matrix_may_be_a_data_frame_of_named_zones():
    matrix = pd.DataFrame([[0, 1.234], [7, 0]], pd.Index(["A", "B"], name="from"), ["A", "B"])
    pairs = read_pairs(matrix, ZONES.assign(name=["A", "B", "C"]), PairsSettings())
    assert trips(pairs) == [[1, 2, 1.234], [2, 1, 7]]
    assert pairs.columns["origin"].tolist() == ["A", "B"]


def test_pairs_with_no_header_are_asked_about(read):
    assert answered(read, "1,2,100\n2,1,50\n") == [[[1, 2, 100], [2, 1, 50]]]


def test_projected_coordinates_need_their_crs(read):
    x, y = Transformer.from_crs(4326, 25832, always_xy=True).transform([8, 9], [50, 50])
    text = f"a,b,c,d\n{x[0]},{y[0]},{x[1]},{y[1]}\n"
    with pytest.raises(QuestionError, match="pairs_crs"):
        read(text, None, ends="a,b,c,d")
    [pair] = trips(read(text, None, ends="a,b,c,d", pairs_crs="EPSG:25832"))
    assert pair == pytest.approx([8, 9, 1])


def test_pairs_and_zones_each_have_their_own_encoding(read, tmp_path):
    zones = ZONES.assign(name=["Sé", "Praça", "C"])
    zones.to_csv(tmp_path / "z.csv", index=False, encoding="cp1252")
    with pytest.raises(QuestionError, match="set zones_encoding"):
        read("from,to\nSé,Praça\n", tmp_path / "z.csv")
    pairs = read("from,to\nSe\u0301,Praça\n", tmp_path / "z.csv", zones_encoding="cp1252")
    assert trips(pairs) == [[1, 2, 1]]


@pytest.mark.parametrize(
    "columns",
    [
        {"departure_time": "2024-01-15 08:30"},
        {"mgmt_time": "2024-01-15 08:30"},
        {"Time (UTC-5)": "2024-01-15 02:30"},
        {"timeUTC": "15/01/2024 07:30"},
        {"Time (GMT+05:30)": "13:00", "Date": "2024-01-15"},
    ],
)
def test_departures_are_put_on_the_citys_clock(fork, columns):
    """The city is an hour ahead of UTC in winter."""
    rows = pd.DataFrame([columns])
    [departure] = own_departures(fork.contents, rows, rows.columns[0], "auto")
    assert departure == np.datetime64("2024-01-15T08:30")


def test_a_time_of_travel_is_no_departure(read):
    assert read("from,to,count,time\n1,2,3,12.5\n").departure is None
    assert read("from,to,count,time\n1,2,3,08:30\n").departure == "time"


def test_unknown_drivers_and_unrouted_rows_are_counted(fork):
    pairs = pd.DataFrame([ENDS] * 3).assign(driver_id=["Al", "Al", ""], count=[1, 2, 4])
    pairs.loc[2, "to_lon"] = None
    result = fork.predict_pairs(pairs, models=["shortest"])
    assert found(result, "Driver").value.endswith("not in the study: 1, such as 'Al', in 2 rows")
    assert found(result, "Not routed").value.startswith("1 row with 4 trips")


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_predicted_routes_in_every_format_are_pairs_again(fork, tmp_path, extension):
    pairs = pd.DataFrame([ENDS]).assign(count=1.234)
    fork.predict_pairs(pairs, models=["shortest"], output=tmp_path / f"r{extension}")
    again = read_pairs(tmp_path / f"r{extension}", None, PairsSettings())
    assert [*again.origins[0], *again.destinations[0]] == pytest.approx([*ENDS.values()], abs=1e-6)
    assert again.counts.tolist() == [1.234]


def test_a_pivot_table_with_only_the_zones_that_occur_is_a_matrix(read):
    zones = gpd.GeoDataFrame({"zone": range(12)}, geometry=shapely.points(range(12), 50), crs=4326)
    rows = pd.DataFrame({"o": range(9), "d": range(3, 12), "n": range(1, 10)})
    pivot = rows.pivot_table("n", "o", "d", "sum", margins=True)
    assert trips(read(pivot.to_csv(), zones)) == rows.to_numpy().tolist()


def test_a_large_zone_starts_on_the_roads_inside_it(fork):
    def box(west, south, east, north):
        return shapely.box(*place(west, south), *place(east, north))

    shapes = [box(-100, -9000, 300, 100), box(2100, -100, 2500, 100), box(0, -9000, 300, -8000)]
    zones = gpd.GeoDataFrame({"zone": ["large", "small", "empty"]}, geometry=shapes, crs=4326)
    pairs = pd.DataFrame({"origin": ["large", "empty"], "destination": "small", "trips": [5, 2]})
    flows = fork.flows(pairs, zones=zones)
    assert (flows.routed, flows.unrouted) == (5, 2)
    assert flows.unrouted_pairs[0]["reason"].startswith("the origin has no street")
