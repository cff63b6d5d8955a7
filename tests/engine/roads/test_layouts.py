"""Each vendor's layer holds the same four streets, in that vendor's own fields and codes."""

import json

import geopandas as gpd
import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

from route_predictor_plugin.engine.core.errors import InputError, QuestionError
from route_predictor_plugin.engine.roads.classes import osm_class
from route_predictor_plugin.engine.roads.features import road_columns
from route_predictor_plugin.engine.roads.fields import road_fields
from route_predictor_plugin.engine.roads.layouts import LAYOUTS
from route_predictor_plugin.engine.roads.opening import open_roads
from route_predictor_plugin.engine.roads.reading import read_road_layer
from route_predictor_plugin.settings import RoadSettings, describe
from tests.engine.inputs import degrees, links, read_roads, road_layer

A, B, C, D, E = ((100 * k, 0) for k in range(5))
#: Two-way, one-way as drawn, one-way against the drawing, and closed to cars.
STREETS = [A, B], [B, C], [C, D], [D, E]
RIGHT = [(A, B), (B, A), (B, C), (D, C)]
TWO_WAY = sorted([*RIGHT, (C, B), (C, D)])
TAIL, HEAD = [1, 2, 3, 4], [2, 3, 4, 5]
CLASSES = ["motorway", "primary", "residential", "footway"]


def denied(between=None, **when):
    return {"access_type": "denied", "when": when or None, "between": between}


def allowed(**when):
    return {"access_type": "allowed", "when": when, "between": None}


VENDORS = {
    "OpenStreetMap": {"highway": CLASSES, "oneway": ["no", "yes", "-1", None]},
    "Geofabrik": {"fclass": CLASSES, "oneway": list("BFTB"), "bridge": "F"},
    "Overture": {
        "class": [*CLASSES[:3], "unknown"],
        "subtype": ["road", "road", "road", "rail"],
        "access_restrictions": [
            None,
            json.dumps([denied(heading="backward")]),
            json.dumps([denied(heading="forward")]),
            None,
        ],
    },
    "pgRouting osm2pgrouting": {
        "source": TAIL,
        "target": HEAD,
        "tag_id": [101, 106, 110, 119],
        "one_way": [2, 1, -1, 0],
        "cost": [0.1, 0.1, -0.1, 0.1],
        "reverse_cost": [0.1, -0.1, 0.1, 0.1],
    },
    "pgRouting osm2po": {
        "clazz": [11, 15, 32, 91],
        "cost": [0.1, 0.1, 1e6, 0.1],
        "reverse_cost": [0.1, 1e6, 0.1, 0.1],
    },
    "pgRouting costs alone": {"cost": [9, 9, 99999, -1], "reverse_cost": [12, None, 9, -1]},
    "AequilibraE": {
        "a_node": TAIL,
        "b_node": HEAD,
        "direction": [0, 1, -1, 0],
        "modes": ["ct", "cbw", "c", "bw"],
    },
    "GMNS": {
        "link_id": TAIL,
        "from_node_id": [1, 2, 4, 4],
        "to_node_id": [2, 3, 3, 5],
        "directed": [False, True, True, False],
        "dir_flag": [0, 1, -1, 0],
        "allowed_uses": ["ALL", "auto;bike", None, "WALK, BIKE"],
    },
    "HERE": {"FUNC_CLASS": list("1455"), "DIR_TRAVEL": list("BFTB"), "AR_AUTO": list("YYYN")},
    "TomTom": {"FRC": [0, 4, 7, 8], "FOW": [1, 3, 3, 15], "ONEWAY": [" ", "FT", "TF", " "]},
    "OS Open Roads": {
        "formOfWay": "Single Carriageway",
        "startNode": list("abcd"),
        "endNode": list("bcde"),
        "function": ["Motorway", "A Road", "Local Road", "Railway"],
    },
    "TIGER": {"MTFCC": ["S1100", "S1200", "S1400", "H3010"]},
}


def found(source, **settings):
    findings = read_road_layer(source, RoadSettings(**settings)).findings
    return {each.item: each for each in findings}


@pytest.mark.filterwarnings("ignore:Column names longer", "ignore:Normalized/laundered")
@pytest.mark.parametrize("vendor", VENDORS)
def test_each_layout_is_read_also_from_a_shapefile_and_from_its_needed_columns(vendor, tmp_path):
    layer = road_layer(*STREETS, **VENDORS[vendor], unused="x")
    layer.to_file(tmp_path / "r.shp")
    table = open_roads(layer, RoadSettings())
    needed = road_columns(table, road_fields(table, RoadSettings()), RoadSettings())
    assert "unused" not in needed
    for source in (layer, tmp_path / "r.shp", layer[[*needed, "geometry"]]):
        assert links(source) == (TWO_WAY if vendor in ("OS Open Roads", "TIGER") else RIGHT)
    assert vendor.startswith(found(layer)["Layout"].value)


def test_the_setting_offers_every_layout_and_overrides_the_guess():
    [setting] = (each for each in describe(RoadSettings) if each.name == "layout")
    assert set(setting.choices) == {"auto", *LAYOUTS}
    layer = road_layer(*STREETS[:2], oneway=["N", ""])
    assert (len(links(layer)), len(links(layer, layout="tomtom"))) == (4, 2)


def test_osm2pgroutings_two_numberings_are_told_apart():
    layer = road_layer(*STREETS[:2], cost=[1, 1], reverse_cost=-1)
    assert len(links(layer.assign(tag_id=[112, 117]))) == 2  # For cars: 117 is unclassified.
    assert len(links(layer.assign(tag_id=[123, 117]))) == 1  # In full: 117 is a path.


def test_classes_keep_their_text_and_are_known_in_openstreetmaps_terms():
    classes = read_roads(road_layer(*STREETS, **VENDORS["TIGER"]))[0].classes.names
    assert classes == ["s1100", "s1200", "s1400"]
    texts = [*classes, "B Road", "track_grade2", "FREEWAY", "7", "primary_link", "Gasse"]
    expected = "motorway primary residential secondary track motorway residential primary_link "
    assert [osm_class(text) for text in texts] == expected.split(" ")


def test_values_decide_where_names_do_not():
    layer = road_layer(*STREETS, toll=["yes", "no"] * 2, kat=CLASSES, type="x", ri=list("BFTB"))
    layer["sources"] = [[{"dataset": "survey"}]] * 4
    assert links(layer) == RIGHT
    findings = found(layer)
    assert (findings["Class"].value, findings["Direction"].value) == ("kat", "ri")
    assert findings["Direction"].needs_attention


@pytest.mark.parametrize(
    ("fields", "answer"),
    [
        ({"a": list("BFTB"), "b": list("BTFB")}, "a"),
        ({"oneway": [1, 2, 3, 1]}, "1=both,2=forward,3=backward"),
        ({"trafdir": list("TWXT")}, "t=both,w=forward,x=backward"),
        (
            {"sens": ["Deux", "Direct", "Inverse", "Deux"]},
            "deux=both,direct=forward,inverse=backward",
        ),
        ({"TrafficDirection": [None, "With", "Against", None]}, "against=backward,with=forward"),
    ],
)
def test_an_unclear_direction_is_asked_about_and_the_answer_works(fields, answer):
    layer = road_layer(*STREETS, road_class=CLASSES, **fields)
    with pytest.raises(QuestionError) as question:
        read_roads(layer)
    assert links(layer, **question.value.answers[answer]) == RIGHT
    for settings in question.value.answers.values():
        assert links(layer, **settings)


@pytest.mark.parametrize(("text", "cause"), [("1=up", "not VALUE=MEANING"), ("1=both", "no field")])
def test_direction_values_that_cannot_act_are_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        read_roads(road_layer([A, B]), direction_values=text)


def test_an_odd_osm_direction_is_two_way_and_counted():
    layer = road_layer(*STREETS[:2], highway="motorway", oneway=["unknown", None])
    assert links(layer) == [(A, B), (B, A), (B, C)]
    assert found(layer)["Odd directions"].value == "1 taken as two-way: unknown"


def test_access_in_unknown_letters_is_asked_about():
    layer = road_layer([A, B], modes=["xy"])
    with pytest.raises(QuestionError, match="opens no road to cars") as question:
        read_roads(layer)
    assert len(links(layer, **question.value.answers["Ignore modes"])) == 2


def test_the_findings_give_shares_and_skipped_features():
    layer = road_layer(*STREETS, None, highway=[*CLASSES, "primary"], oneway=["no", *["yes"] * 4])
    findings = read_road_layer(layer, RoadSettings()).findings
    rows = [(each.item, each.value, each.needs_attention) for each in findings]
    assert ("One-way", "67% of streets", False) in rows
    assert ("Connected", "50% of 4 roads can reach each other", True) in rows
    assert ("Skipped", "1 with no line", True) in rows
    assert ("Skipped", "1 closed to cars", False) in rows


def labels(layer, **settings):
    network, _ = read_roads(layer, **settings)
    assert list(network.table) == ["id", "class"]
    is_eastward = network.shapes.lasts[:, 0] > network.shapes.firsts[:, 0]
    rows = network.labels.fillna(0).assign(east=is_eastward, id=network.table["id"])
    return rows.sort_values(["id", "east"])[["name", "speed_limit_kmh"]].to_numpy().tolist()


def test_names_and_speed_limits_are_kept():
    names, limits = ["Rua do Ó", '["O\'Neil St", "B"]', None], ["50", "30 mph", "walk"]
    layer = road_layer(*STREETS[:3], highway="primary", oneway="yes", name=names, maxspeed=limits)
    assert labels(layer) == [["Rua do Ó", 50], ["O'Neil St", 48.3], ["", 0]]


def test_a_bare_speed_limit_is_in_the_countrys_unit_unless_one_is_named():
    layer = road_layer([A, B], AR_AUTO=["Y"], ST_NAME="High St", FR_SPD_LIM=30, TO_SPD_LIM=20)
    assert labels(layer) == [["High St", 20], ["High St", 30]]
    layer.geometry = layer.translate(7.5, 11)  # To England.
    assert labels(layer) == [["High St", 32.2], ["High St", 48.3]]
    assert labels(layer, speed_limit="FR_SPD_LIM (km/h)") == [["High St", 30]] * 2


@pytest.mark.parametrize(
    ("restrictions", "car", "bicycle"),
    [
        ([denied(heading="backward"), allowed(mode=["bicycle"])], 1, 1),
        ([denied(heading="backward"), allowed(heading="backward", mode=["bicycle"])], 1, 2),
        ([denied(heading="backward", mode=["motor_vehicle"])], 1, 2),
        ([denied(during="Mo-Fr 07:00-09:00")], 2, 2),
        ([denied(vehicle=[{"dimension": "weight", "value": 3.5}])], 2, 2),
        ([denied(), allowed(mode=["bicycle"])], 0, 2),
        ([denied(), allowed(using=["at_destination"])], 2, 2),
        ([denied(), allowed(using=["to_farm"])], 0, 0),
    ],
)
def test_overtures_conditions(restrictions, car, bicycle):
    layer = road_layer([A, B], [B, C], access_restrictions=[json.dumps(restrictions), None])
    assert [len(links(layer, mode=mode)) - 2 for mode in ("car", "bicycle")] == [car, bicycle]


@pytest.mark.parametrize("kind", ["parquet", "geojson", "gpkg", "frame"])
def test_overture_is_cut_at_shared_connectors_and_where_a_rule_changes(kind, tmp_path):
    def connectors(**at):
        return [{"connector_id": name, "at": share} for name, share in at.items()]

    south, north = (100, -100), (100, 100)
    shapes = road_layer([A, D, E], [south, north], [(300, -50), D, (300, 50)]).geometry
    cells = {
        "id": ["main", "side", "bridge"],
        "names": [{"primary": "King's Road (A1)"}, None, None],
        "connectors": [
            connectors(a=0.0, b=0.25, unshared=0.4, e=1.0),
            connectors(s=0.0, b=0.5, n=1.0),
            connectors(x=0.0, y=1.0),
        ],
        "access_restrictions": [
            [denied([0.5, 1.0], heading="backward", mode=["car"])],
            [denied([0.0, 0.5]), denied(heading="backward")],
            [denied(heading="forward")],
        ],
        "speed_limits": [[{"max_speed": {"value": 20, "unit": "mph"}}], None, None],
    }
    source = tmp_path / f"r.{kind}"
    table = pa.table(cells)
    if kind == "parquet":
        pq.write_table(table.append_column("geometry", pa.array(shapes.to_wkb())), source)
    elif kind == "geojson":
        features = [
            {"type": "Feature", "properties": row, "geometry": shape.__geo_interface__}
            for row, shape in zip(table.to_pylist(), shapes, strict=True)
        ]
        source.write_text(json.dumps({"type": "FeatureCollection", "features": features}), "utf-8")
    else:  # GeoPandas saves each nested cell as numpy prints it.
        frame = gpd.GeoDataFrame(table.to_pandas(), geometry=shapes)
        source = frame if kind == "frame" else frame.to_file(source) or source
    main = [(A, B), (B, A), (B, C), (C, B), (C, E)]
    assert links(source) == sorted([*main, (B, north), ((300, 50), (300, -50))])
    assert labels(source)[1:6] == [["King's Road (A1)", 32.2]] * 5
    assert read_roads(source)[0].junctions == 7


def test_overtures_rules_cut_short_are_refused():
    with pytest.raises(InputError, match="cut short"):
        read_roads(road_layer([A, B], access_res=['[{"access_type": "den']))


def test_gmns_links_take_their_lines_and_crs_from_the_files_beside_them(tmp_path):
    xy = shapely.get_coordinates(road_layer([A, B, C]).to_crs(3763).geometry)
    nodes = pd.DataFrame({"node_id": [1, 2, 3], "x_coord": xy[:, 0], "y_coord": xy[:, 1]})
    (tmp_path / "link.csv").write_text(
        "link_id,from_node_id,to_node_id,directed,geometry_id,geometry,dir_flag\n"
        "a,1,2,1,,,-1\nb,3,2,1,g,,-1\n",
        "utf-8",
    )
    with pytest.raises(InputError, match=r"put its node\.csv"):
        read_roads(tmp_path / "link.csv")
    nodes.to_csv(tmp_path / "node.csv", index=False)
    (tmp_path / "config.csv").write_text("dataset_name,crs\ntown,3763\n", "utf-8")
    assert links(tmp_path / "link.csv") == [(A, B), (C, B)]
    bent = shapely.LineString([xy[1], xy[1] + (50, 50), xy[2]])
    (tmp_path / "geometry.csv").write_text(f'geometry_id,geometry\ng,"{bent}"\n', "utf-8")
    assert links(tmp_path / "link.csv") == [(A, B), (C, B)]
    assert read_roads(tmp_path / "link.csv")[0].length_m.max() == pytest.approx(141, abs=1)


def test_osmnx_graphml_is_read(tmp_path):
    graph = nx.MultiDiGraph(crs="epsg:4326")
    for node, (x, y) in enumerate(degrees([A, B, C])):
        graph.add_node(node, x=str(x), y=str(y))
    bent = shapely.LineString(degrees([B, (150, 50), C])).wkt
    graph.add_edges_from([(0, 1), (1, 0)], oneway="False", highway="['primary', 'trunk']")
    graph.add_edge(1, 2, oneway="True", highway="service", geometry=bent)
    path = tmp_path / "r.graphml"
    nx.write_graphml(graph, path)
    assert links(path) == [(A, B), (B, A), (B, C)]
    assert np.sort(read_roads(path)[0].length_m) == pytest.approx([100, 100, 141.4], abs=0.1)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match=r"r\.graphml could not be read"):
        read_roads(path)


@pytest.mark.parametrize("fields", [{"TWO_WAY": [1, 0]}, {"bidirectional": [True, False]}])
def test_yes_in_a_two_way_field_means_two_way(fields):
    layer = road_layer(*STREETS[:2], **fields)
    assert links(layer) == links(layer, direction=next(iter(fields))) == RIGHT[:3]


def test_packed_tags_that_were_cut_short_are_counted():
    layer = road_layer(
        *STREETS[:3], highway="primary", other_tags=['"a"=>"b"', None, '"a"=>"b","on']
    )
    assert found(layer)["Tags cut short"].value.startswith("On 1 line,")
    assert "Tags cut short" not in found(layer[:2])


def test_a_file_of_several_line_layers_names_the_setting_that_chooses(tmp_path):
    for name in ("links", "turns"):
        road_layer([A, B]).to_file(tmp_path / "model.gpkg", layer=name)
    with pytest.raises(InputError, match=r"\(links, turns\); name the one to read as roads_layer"):
        read_roads(tmp_path / "model.gpkg")
