import bz2
import gzip

import osmium
import pytest
import shapely

from route_predictor_plugin.engine import InputError
from route_predictor_plugin.engine.reading.table import GEOMETRY
from route_predictor_plugin.engine.roads import osm_files
from route_predictor_plugin.engine.roads.osm import is_osm_file, open_osm

STREET = {"7": "LINESTRING (1 50, 2 50, 3 50)"}


def nodes(*ids):
    return "".join(f'<node id="{each}" lon="{abs(each)}" lat="50"/>' for each in ids)


def way(number, refs, attributes="", **tags):
    inner = "".join(f'<nd ref="{each}"/>' for each in refs)
    inner += "".join(f'<tag k="{k}" v="{v}"/>' for k, v in (tags or {"highway": "road"}).items())
    return f"<way id='{number}' {attributes}>{inner}</way>\n"


def write(path, body):
    content = f'<osm version="0.6">{body}</osm>'.encode()
    packers = {".gz": gzip.compress, ".bz2": bz2.compress}
    if path.suffix == ".pbf":
        with osm_files.utf8_file_names(), osmium.SimpleWriter(str(path)) as writer:
            osmium.apply(osmium.io.FileBuffer(content, "osm"), writer)
    else:
        path.write_bytes(packers.get(path.suffix.lower(), bytes)(content))
    return path


def lines(path, bounds=None):
    [batch] = open_osm(path, []).batches(["osm_id"], bounds)
    shapes = shapely.line_merge(shapely.from_wkb(batch[GEOMETRY].to_pylist()), directed=True)
    return dict(zip(batch["osm_id"].to_pylist(), shapely.to_wkt(shapes), strict=True))


@pytest.mark.parametrize("name", ["a.osm", "a.OSM.GZ", "a.osm.bz2", "a.osm.pbf", "interpreter"])
@pytest.mark.parametrize(
    "body",
    [
        nodes(3, 1, 2) + way(7, [1, 2, 3]),
        nodes(-1, 2, -3) + way(7, [-1, 2, -3]),
        way(7, [1, 2, 3]) + nodes(2, 3, 1),
    ],
    ids=["unsorted", "negative", "nodes last"],
)
def test_every_format_and_order_gives_the_same_street(tmp_path, name, body):
    (tmp_path / "Łódź 東京").mkdir()
    path = write(tmp_path / "Łódź 東京" / name, body)
    assert is_osm_file(path)
    assert lines(path) == STREET


def test_positions_may_stand_within_the_way(tmp_path):
    refs = [f'{each}" lat="50" lon="{each}' for each in (1, 2, 3)]
    assert lines(write(tmp_path / "a.osm", way(7, refs))) == STREET


def test_only_roads_and_ferries_that_are_not_deleted_are_read(tmp_path):
    others = [
        way(1, [1, 2], "action='delete'"),
        way(2, [1, 2], "visible='false'"),
        way(3, [1, 2], waterway="river"),
        way(4, [1, 2, 3, 1], highway="pedestrian", area="yes"),
    ]
    kept = way(5, [1, 2], route="ferry", name="delete") + way(-6, [2, 3], "action='modify'")
    path = write(tmp_path / "a.osm", nodes(1, 2, 3) + "".join(others) + kept)
    [batch] = open_osm(path, ["name"]).batches(["osm_id", "highway", "name"])
    assert batch.select([0, 1, 2]).to_pydict() == {
        "osm_id": ["5", "-6"],
        "highway": ["", "road"],
        "name": ["delete", ""],
    }


@pytest.mark.parametrize("name", ["a.osm", "a.pbf"])
def test_a_way_breaks_at_a_missing_node(tmp_path, name):
    path = write(tmp_path / name, nodes(1, 2, 4, 5) + way(7, [1, 2, 3, 4, 5]))
    assert lines(path) == {"7": "MULTILINESTRING ((1 50, 2 50), (4 50, 5 50))"}
    assert open_osm(path, []).extract(None).broken_ways == 1


def test_a_large_file_gives_only_the_ways_that_reach_into_the_box(tmp_path, monkeypatch):
    monkeypatch.setattr(osm_files, "_IN_MEMORY_BYTES", 0)
    monkeypatch.setattr(osm_files, "MAX_FEATURES", 1)
    path = write(tmp_path / "a.pbf", nodes(1, 2, 3, 4) + way(7, [1, 2, 3]) + way(8, [3, 4]))
    assert lines(path, (1.2, 49, 1.4, 51)) == STREET
    with pytest.raises(InputError, match="more than the limit"):
        lines(path)


@pytest.mark.parametrize("name", ["a.osm", "a.osm.gz", "a.osm.bz2", "a.pbf"])
def test_a_file_that_is_cut_short_is_refused(tmp_path, name):
    path = write(tmp_path / name, nodes(1, 2, 3) + way(7, [1, 2, 3]))
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="check that it is whole"):
        lines(path)


def test_a_download_that_overpass_gave_up_on_is_refused(tmp_path):
    body = nodes(1, 2) + way(7, [1, 2]) + "<remark> runtime error: Query timed out </remark>"
    with pytest.raises(InputError, match="incomplete"):
        lines(write(tmp_path / "a.osm", body))
