import pyogrio
import pytest

from route_predictor_plugin.engine import InputError
from tests.engine.inputs import degrees, read_roads, road_layer

#: Each way's tags, and in how many directions a car, a bicycle and a walker may travel it.
WAYS = [
    ({"highway": "residential"}, 2, 2, 2),
    ({"highway": "residential", "oneway": "yes"}, 1, 1, 2),
    ({"highway": "residential", "oneway": "yes", "oneway:bicycle": "no"}, 1, 2, 2),
    ({"highway": "primary", "junction": "roundabout"}, 1, 1, 2),
    ({"highway": "motorway"}, 1, 0, 0),
    ({"highway": "motorway", "oneway": "no"}, 2, 0, 0),
    ({"highway": "footway"}, 0, 0, 2),
    ({"highway": "footway", "bicycle": "yes"}, 0, 2, 2),
    ({"highway": "footway", "access": "yes"}, 0, 0, 2),
    ({"highway": "cycleway"}, 0, 2, 2),
    ({"highway": "busway"}, 0, 0, 0),
    ({"highway": "primary", "bicycle": "no"}, 2, 0, 2),
    ({"highway": "service", "access": "no"}, 0, 0, 0),
    ({"highway": "service", "access": "no", "foot": "yes"}, 0, 0, 2),
    ({"highway": "residential", "motor_vehicle": "no"}, 0, 2, 2),
    ({"highway": "residential", "railway": "tram"}, 2, 2, 2),
    ({"highway": "residential", "oneway": "yes", "cycleway:left": "opposite_lane"}, 1, 2, 2),
    ({"highway": "residential", "oneway": "yes", "cycleway:left:oneway": "-1"}, 1, 2, 2),
    ({"highway": "residential", "oneway": "sometimes"}, 2, 2, 2),
    ({"route": "ferry", "motor_vehicle": "yes", "foot": "yes"}, 2, 2, 2),
    ({"route": "ferry", "foot": "yes"}, 0, 2, 2),
    ({"highway": "construction"}, 0, 0, 0),
    ({"waterway": "river"}, 0, 0, 0),
    ({"railway": "rail"}, 0, 0, 0),
    ({"barrier": "fence"}, 0, 0, 0),
]


@pytest.fixture(scope="module")
def osm_file(tmp_path_factory):
    places = degrees([(x, 50 * way) for way in range(len(WAYS)) for x in (0, 100)])
    nodes = [f'<node id="{n + 1}" lon="{x}" lat="{y}"/>' for n, (x, y) in enumerate(places)]
    ways = [
        f'<way id="{n + 1}"><nd ref="{2 * n + 1}"/><nd ref="{2 * n + 2}"/>'
        + "".join(f'<tag k="{key}" v="{value}"/>' for key, value in tags.items())
        + f'<tag k="maxspeed" v="{n}"/></way>'
        for n, (tags, *_) in enumerate(WAYS)
    ]
    path = tmp_path_factory.mktemp("osm") / "town.osm"
    path.write_text(f'<?xml version="1.0"?>\n<osm version="0.6">{"".join(nodes + ways)}</osm>')
    return path


@pytest.mark.parametrize(("column", "mode"), [(1, "car"), (2, "bicycle"), (3, "foot")])
def test_each_mode_gets_its_own_ways_from_raw_osm(osm_file, tmp_path, column, mode):
    expected = {str(n + 1): way[column] for n, way in enumerate(WAYS) if way[column]}
    pyogrio.read_dataframe(osm_file, layer="lines").to_file(tmp_path / "lines.gpkg")
    for source in (osm_file, tmp_path / "lines.gpkg"):
        network, counts = read_roads(source, mode=mode)
        assert network.table["id"].value_counts().to_dict() == expected
    assert counts["not roads"] == 4


@pytest.mark.parametrize(
    ("tags", "car", "taxi", "bus"),
    [
        ({"access": "no", "psv": "yes"}, 0, 2, 2),
        ({"motor_vehicle": "no", "bus": "yes"}, 0, 0, 2),
        ({"motorcar": "no", "taxi": "yes", "bus": "no"}, 0, 2, 0),
        ({"highway": "busway"}, 0, 0, 2),
        ({"oneway": "yes", "oneway:psv": "no"}, 1, 2, 2),
        ({"oneway": "yes", "busway:left": "opposite_lane"}, 1, 1, 2),
    ],
)
def test_taxis_and_buses_have_roads_of_their_own(tags, car, taxi, bus):
    fields = {key: [value, None] for key, value in ({"highway": "service"} | tags).items()}
    layer = road_layer([(0, 0), (9, 0)], [(9, 0), (50, 0)], **fields)
    roads = [read_roads(layer, mode=mode)[0].roads - 2 for mode in ("car", "taxi", "bus")]
    assert roads == [car, taxi, bus]
    assert read_roads(layer)[1].get("open to taxis or buses only", 0) == (car == 0)


def test_an_osm_file_that_was_cut_short_is_refused(osm_file, tmp_path):
    (tmp_path / "cut.osm").write_bytes(osm_file.read_bytes()[:-900])
    with pytest.raises(InputError, match="could not be read"):
        read_roads(tmp_path / "cut.osm")


def test_an_attribute_is_found_among_the_tags_also_when_they_are_packed(osm_file):
    for source in (osm_file, pyogrio.read_dataframe(osm_file, layer="lines")):
        table = read_roads(source, attributes=("maxspeed",))[0].table
        assert (table["maxspeed"] == table["id"].astype(int) - 1).all()


def test_a_road_with_no_class_is_kept_in_a_layer_of_roads():
    layer = road_layer([(0, 0), (9, 0)], [(0, 50), (9, 50)], fclass=[None, "Footway"])
    assert read_roads(layer)[0].table["class"].tolist() == ["", ""]


def test_an_osm_way_with_no_highway_tag_is_no_road():
    layer = road_layer([(0, 0), (9, 0)], [(0, 50), (9, 50)], osm_id=[1, 2], highway=[None, "road"])
    assert set(read_roads(layer)[0].table["id"]) == {"2"}
