import json

import numpy as np
import pytest
import shapely

from route_predictor_plugin.engine import InputError
from route_predictor_plugin.engine.roads import features
from route_predictor_plugin.engine.roads.reading import read_road_layer
from route_predictor_plugin.engine.sample.city import City
from route_predictor_plugin.settings import RoadSettings
from tests.engine.inputs import degrees, links, read_roads, road_layer

A, B, C = (0, 0), (100, 0), (200, 0)
FORWARD, BACKWARD, BOTH = [(A, B)], [(B, A)], [(A, B), (B, A)]


@pytest.fixture(scope="module")
def streets():
    return City(0.1).streets


def assert_same_network(found, expected):
    for name in ("tail", "head", "opposite"):
        assert np.array_equal(getattr(found, name), getattr(expected, name))
    assert found.centre == expected.centre
    assert found.table.equals(expected.table)
    assert np.abs(found.shapes.values - expected.shapes.values).max() < 0.01


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "+proj=utm +zone=30 +units=us-ft"])
def test_neither_the_crs_nor_the_feature_order_changes_the_network(streets, crs):
    changed = streets.to_crs(crs).sample(frac=1, random_state=1)
    assert_same_network(read_roads(changed)[0], read_roads(streets)[0])


@pytest.mark.parametrize(
    "name", ["r.gpkg", "r.shp", "r.shp.zip", "r.geojson", "r.fgb", "r.parquet"]
)
def test_every_format_gives_the_same_network(streets, tmp_path, name):
    path = tmp_path / name
    streets.to_parquet(path) if name.endswith("parquet") else streets.to_file(path)
    assert_same_network(read_roads(path)[0], read_roads(streets)[0])


def test_a_csv_of_wkt_is_read_in_the_crs_given(streets, tmp_path):
    streets.to_csv(tmp_path / "r.csv", index=False, sep=";")
    found, _ = read_roads(tmp_path / "r.csv", roads_crs="EPSG:4326")
    assert_same_network(found, read_roads(streets)[0])


def test_lengths_are_ground_metres_in_web_mercator():
    network, _ = read_roads(road_layer([A, (300, 400)]).to_crs(3857))
    assert network.length_m == pytest.approx([500, 500], abs=0.01)


def test_a_missing_crs_is_asked_for_and_a_given_one_overrides(tmp_path):
    layer = road_layer([A, B]).to_crs(3763)
    layer.to_file(tmp_path / "r.shp")
    (tmp_path / "r.prj").unlink()
    with pytest.raises(InputError, match=r"no coordinate system.*roads_crs"):
        read_roads(tmp_path / "r.shp")
    assert links(tmp_path / "r.shp", roads_crs="EPSG:3763") == BOTH
    mislabelled = layer.set_crs(4326, allow_override=True)
    with pytest.raises(InputError, match="do not fit its CRS"):
        read_roads(mislabelled)
    assert links(mislabelled, roads_crs="EPSG:3763") == BOTH
    with pytest.raises(InputError, match="'nonsense' is not known"):
        read_roads(layer, roads_crs="nonsense")


def test_odd_features_are_read_or_counted():
    parts = shapely.MultiLineString([[B, (150, 0)], [(150, 0), C], [(0, 50), (100, 50)]])
    layer = road_layer([A, B], parts, None, [C, C], [A, B], [B, A], shapely.Point(A))
    assert read_roads(layer, direction="")[1] == {
        "features read": 7,
        "features used": 3,
        "with no line": 2,
        "of no length": 1,
        "duplicates": 1,
    }
    assert links(layer.assign(oneway="yes")) == [(A, B), ((0, 50), (100, 50)), (B, A), (B, C)]


def test_curves_and_z_and_m_values_are_read(tmp_path):
    (x0, y0), (x1, y1), (x2, y2) = degrees([A, (50, 50), B])
    shapes = [
        f"CIRCULARSTRING({x0} {y0},{x1} {y1},{x2} {y2})",
        f"LINESTRING ZM({x0} {y0} 5 1,{x2} {y2} 90 2)",
    ]
    text = "".join(f'"{shape}",1\n' for shape in shapes)
    # A VRT is the one way to hand GDAL a curve without its own bindings.
    (tmp_path / "r.csv").write_text("WKT,oneway\n" + text)
    (tmp_path / "r.vrt").write_text(
        '<OGRVRTDataSource><OGRVRTLayer name="r"><SrcDataSource relativeToVRT="1">r.csv'
        "</SrcDataSource><LayerSRS>EPSG:4326</LayerSRS></OGRVRTLayer></OGRVRTDataSource>"
    )
    straight_m, curved_m = sorted(read_roads(tmp_path / "r.vrt")[0].length_m)
    assert straight_m == pytest.approx(100, abs=0.01)
    assert 145 < curved_m < 170


@pytest.mark.parametrize(
    ("value", "expected"),
    [(value, FORWARD) for value in ("yes", "YES", "true", True, 1, 1.0, "F", "FT")]
    + [(value, BACKWARD) for value in ("-1", -1, "T", "TF")]
    + [(value, BOTH) for value in ("no", False, 0, "B", "", None, "N")],
)
def test_each_spelling_of_a_direction_is_understood(value, expected):
    two_way = "B" if isinstance(value, str) else type(value or 0)(0)
    layer = road_layer([A, B], [(0, 900), (100, 900)], ONEWAY=[value, two_way])
    assert [link for link in links(layer) if link[0][1] == 0] == expected


def test_n_beside_ft_closes_a_road_and_t_and_f_alone_are_booleans():
    assert links(road_layer([A, B], [B, C], oneway=["FT", "N"])) == FORWARD
    assert links(road_layer([A, B], [B, C], oneway=["t", "f"])) == [(A, B), (B, C), (C, B)]


def test_an_unknown_direction_is_named():
    with pytest.raises(InputError, match="'oneway' holds 'sometimes'"):
        read_roads(road_layer([A, B], oneway=["sometimes"]))


def test_a_compass_direction_is_not_taken_for_a_one_way_field():
    assert len(links(road_layer([A, B], [B, C], direction=["N", "SW"]))) == 4


@pytest.mark.parametrize(
    "fields",
    [{"u": [1, 2, 2], "v": [2, 1, 3]}, {"oneway": [False, False, True]}, {}],
)
def test_a_feature_for_each_direction_is_not_doubled(fields):
    layer = road_layer([A, B], [B, A], [B, C], **fields)
    assert links(layer) == [(A, B), (B, A), (B, C)]
    network, _ = read_roads(layer)
    paired = np.flatnonzero(network.opposite >= 0)
    assert sorted(network.table["id"][paired]) == ["0", "1"]
    assert np.array_equal(network.opposite[network.opposite[paired]], paired)


def test_a_few_lines_drawn_twice_leave_the_other_streets_two_way():
    lines = [[(100 * k, 0), (100 * k + 100, 0)] for k in range(12)]
    assert len(links(road_layer(*lines, [B, A]))) == 24


def test_islands_parallel_roads_and_loops_keep_their_ids(tmp_path):
    ids = [2**53 + 1, 2**53 + 3, 2**62 + 1, 4]
    loop = [B, (150, 50), (150, -50), B]
    layer = road_layer([A, B], [A, (50, 40), B], loop, [(0, 900), (9, 900)], id=ids, oneway="yes")
    layer.to_file(tmp_path / "r.gpkg")
    network, _ = read_roads(tmp_path / "r.gpkg")
    assert sorted(network.table["id"]) == sorted(map(str, ids))
    assert network.junctions == 4
    assert set(read_roads(layer.assign(id=["007", "7", "a", "b"]))[0].table["id"]) > {"007", "7"}


def test_a_table_that_has_been_through_a_spreadsheet_reads_the_same(tmp_path):
    layer = road_layer([A, B], [B, C], id=["7.0", "8"], u=["1", "2.0"], v=["2", "3"]).to_wkt()
    layer["geometry"] = layer["geometry"].str.replace(" ", "\xa0")
    layer.to_csv(tmp_path / "roads.csv", index=False)
    network = read_roads(tmp_path / "roads.csv", roads_crs="EPSG:4326")[0]
    assert (sorted(network.table["id"]), network.junctions) == (["7", "8"], 3)


@pytest.mark.parametrize("gap", [None, "n/a", "#N/A", "NULL", "inf"])
def test_named_attributes_are_numbers_where_they_all_are(gap):
    layer = road_layer([A, B], [B, C], oneway="yes", Lanes=["2", gap], toll=["yes", "no"])
    table = read_roads(layer, attributes=("lanes", "toll"))[0].table.sort_values("id")
    assert table["lanes"].tolist() == pytest.approx([2, np.nan], nan_ok=True)
    assert table["toll"].tolist() == ["yes", "no"]
    with pytest.raises(InputError, match="no field 'width'; choose among oneway, Lanes, toll"):
        read_roads(layer, attributes=("width",))


@pytest.fixture
def country(tmp_path):
    far = [(0, 200_000), (100, 200_000)]
    road_layer([A, B], [B, C], far, oneway="yes", id=[1, 2, 3]).to_crs(3763).to_file(
        tmp_path / "c.gpkg"
    )
    return tmp_path / "c.gpkg"


def test_only_the_extent_is_read(country):
    extent = tuple(degrees([(-10, -10), (50, 10)]).ravel())
    assert links(country, extent=extent) == FORWARD


def test_only_the_polygon_given_is_read(country, tmp_path):
    road_layer(shapely.box(150, -10, 250, 10)).to_crs(3857).to_file(tmp_path / "area.gpkg")
    assert links(country, area=str(tmp_path / "area.gpkg")) == [(B, C)]
    with pytest.raises(InputError, match="holds no polygon"):
        read_roads(country, area=str(country))


@pytest.mark.parametrize(
    ("extent", "cause"),
    [((41.1, -8.7, 41.2, -8.5), "seem swapped"), ((2.2, 48.8, 2.4, 48.9), "another city")],
)
def test_no_overlap_names_the_likely_cause(country, extent, cause):
    with pytest.raises(InputError, match=cause):
        read_roads(country, extent)


@pytest.mark.parametrize(
    ("layer", "cause"),
    [
        (road_layer(shapely.Point(A)), "holds points, not lines"),
        (road_layer(shapely.box(0, 0, 9, 9)), "holds polygons, not lines"),
        (road_layer([A, B])[:0], "has no lines"),
        (road_layer(None), "has no lines"),
        (road_layer([A, A]), "no roads open to cars"),
        (road_layer([A, B], highway=["footway"]), "no roads open to cars"),
        (road_layer([A, B], [B, (0, 2_500_000)]), "limit of 2,000 km"),
    ],
)
def test_a_layer_that_cannot_be_roads_is_refused(layer, cause, tmp_path):
    layer.to_file(tmp_path / "r.gpkg")
    with pytest.raises(InputError, match=cause):
        read_roads(tmp_path / "r.gpkg")


@pytest.mark.parametrize("name", ["r.gpkg", "r.parquet", "r.shp.zip", "r.xlsx", "r.csv.gz"])
def test_a_damaged_or_missing_file_is_named(tmp_path, name):
    with pytest.raises(InputError, match="There is no file"):
        read_roads(tmp_path / name)
    (tmp_path / name).write_text(json.dumps({"not": "roads"}))
    with pytest.raises(InputError, match=f"{name} could not be read"):
        read_roads(tmp_path / name)


def test_a_shapefile_that_was_cut_short_is_refused(streets, tmp_path):
    streets.to_file(tmp_path / "r.shp")
    (tmp_path / "r.dbf").write_bytes((tmp_path / "r.dbf").read_bytes()[:-3000])
    with pytest.raises(InputError, match="could not be read"):
        read_roads(tmp_path / "r.shp")


def test_too_many_roads_are_refused(monkeypatch):
    monkeypatch.setattr(features, "MAX_FEATURES", 1)
    with pytest.raises(InputError, match="limit of 1 roads"):
        read_roads(road_layer([A, B], [B, C]))


def test_the_only_line_layer_is_found_and_a_choice_is_asked_for(tmp_path):
    path = tmp_path / "city.gpkg"
    road_layer(shapely.Point(A)).to_file(path, layer="stops")
    road_layer([A, B]).to_file(path, layer="streets")
    assert links(path) == BOTH
    road_layer([B, C], oneway=["yes"]).to_file(path, layer="lanes")
    with pytest.raises(InputError, match=r"2 layers \(streets, lanes\); name"):
        read_roads(path)
    assert links(path, roads_layer="Lanes") == [(B, C)]


def test_san_francisco_keeps_its_two_way_streets_paired(real_data):
    network, counts = read_roads(real_data / "san_francisco" / "roads.shp.zip")
    assert counts["closed to cars"] == 75  # Its busways.
    assert 0.75 < (network.opposite >= 0).mean() < 0.85
    assert network.length_m.min() > 0


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"join_m": 5}, "join_m would do nothing"),
        ({"roads_layer": "streets"}, "no layers, so none is called 'streets'"),
        ({"attributes": ("id",)}, "cannot be called 'id'"),
        ({"attributes": ("class",)}, "cannot be called 'class'"),
    ],
)
def test_a_setting_that_could_not_act_is_refused(tmp_path, settings, cause):
    roads = road_layer([A, B], u=[1], v=[2], id=[3], highway="primary", **{"class": "A"})
    roads.to_parquet(tmp_path / "roads.parquet")
    for source in (roads, tmp_path / "roads.parquet"):
        with pytest.raises(InputError, match=cause):
            read_roads(source, **settings)
    assert read_roads(tmp_path / "roads.parquet", roads_layer="roads")[0].roads == 1


def test_the_report_says_that_walkers_ignore_the_direction():
    layer = road_layer([A, B], [B, C], oneway=["yes", "no"])
    findings = read_road_layer(layer, RoadSettings(mode="foot")).findings
    assert any("both ways, also on the 1 lines marked one-way" in each.value for each in findings)


def test_a_layer_known_to_be_too_large_is_refused_unread(monkeypatch):
    monkeypatch.setattr(features, "MAX_FEATURES", 1)
    monkeypatch.delattr(features, "feature_batches")
    with pytest.raises(InputError, match="limit of 1 roads"):
        read_roads(road_layer([A, B], [B, C]))
