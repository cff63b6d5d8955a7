import gzip
import time
from email.utils import formatdate

import numpy as np
import pandas as pd
import pytest

from route_predictor_plugin.engine import InputError, Study
from route_predictor_plugin.engine.cli import main
from route_predictor_plugin.engine.roads import overpass
from route_predictor_plugin.engine.roads.osm_files import read_extract
from tests.engine.overpass_server import ROADS, OverpassServer, Reply, ride

BOX = 9.0, 51.0, 9.05, 51.05
WHOLE = ROADS.format('"High Street"').encode()
GZIP = (("Content-Encoding", "gzip"),)


@pytest.fixture
def server():
    with OverpassServer() as made:
        yield made


def with_remark(text):
    return WHOLE.replace(b"</osm>", f"<remark> runtime error: {text} </remark>\n</osm>".encode())


def test_only_a_coarse_box_is_sent_and_the_command_says_so(server, tmp_path, capsys):
    ride(9.0123, 51.0123).to_csv(tmp_path / "gps.csv")
    output = tmp_path / "routes été.osm.pbf"
    words = ["get-roads", "--gps", tmp_path / "gps.csv", "--server", server.address, "-o", output]
    assert main(list(map(str, words))) == 0
    [asked] = server.asked
    assert "(50.95,8.95,51.05,9.1)" in asked.query
    assert "0123" not in repr(asked)
    assert asked.headers["User-Agent"].startswith("RoutePredictor")
    printed = capsys.readouterr()
    assert "longitude 8.95 to 9.1, latitude 50.95 to 51.05" in printed.err
    assert "© OpenStreetMap contributors" in printed.out
    extract = read_extract(output, None)
    assert (len(extract.ways), len(extract.relations)) == (2, 1)
    assert {path.name for path in tmp_path.iterdir()} == {"gps.csv", output.name}


def test_trips_that_end_in_different_streets_give_one_box_and_asking_sends_nothing(server):
    places = np.random.default_rng(0).uniform((9.0, 51.0), (9.03, 51.02), (5, 2))
    [box] = {Study.roads_request(gps=ride(*each), server=server.address).box for each in places}
    assert Study.roads_request(box=box, server=server.address).box == box
    assert not server.asked


def test_one_far_trip_is_left_out_of_the_box_and_counted(server):
    near = [ride(9.0123, 51.0123).assign(trip=number) for number in range(249)]
    gps = pd.concat([*near, ride(10, 52).assign(trip=-1)])
    request = Study.roads_request(gps=gps, server=server.address)
    assert request.box == (8.95, 50.95, 9.1, 51.05)
    assert "farthest 0.4% of the fixes" in request.notice


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"box": (9, 51, 11, 52)}, "over the limit"),
        ({"box": (9.1, 51, 9, 52)}, "box is not understood"),
        ({"box": "9,51,nan,52"}, "box is not understood"),
        ({"box": None}, "exactly one"),
        ({"gps": ride(9, 51)}, "exactly one"),
        ({"x": "lon"}, "x does nothing"),
        ({"server": "no address"}, "address is not understood"),
        ({"server": None}, "address is not understood"),  # Tests have no default server.
        ({"output": "roads.gpkg"}, "names no format"),
        ({"output": "old.osm"}, "exists already"),
    ],
)
def test_a_bad_request_is_refused_before_anything_is_sent(server, tmp_path, given, words):
    (tmp_path / "old.osm").touch()
    given = {"box": BOX, "server": server.address, "output": "roads.osm"} | given
    with pytest.raises(InputError, match=words):
        Study.get_roads(tmp_path / given.pop("output"), **given)
    assert not server.asked


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (Reply(with_remark("Query timed out in &quot;query&quot;.")), 'timed out in "query"'),
        (Reply(with_remark("Query run out of memory.")), "out of memory"),
        (Reply(WHOLE[:-200]), "cut short"),
        (Reply(gzip.compress(WHOLE)[:-4], headers=GZIP), "connection to 127.0.0.1 failed"),
        (Reply(b"<html>Please log in</html>"), "not OpenStreetMap data"),
        (Reply(WHOLE.replace(b"</way>", b"", 1)), "could not be read"),
        (Reply(b'<osm version="0.6"></osm>'), "no road in that area"),
        (Reply(status=400), "answered 400"),
        (Reply(status=302, headers=(("Location", "/elsewhere"),)), "answered 302"),
        (Reply(status=429, headers=(("Retry-After", "3600"),)), "try again in 60 minutes"),
    ],
)
def test_a_bad_answer_is_explained_and_leaves_the_old_file(server, tmp_path, reply, words):
    output = tmp_path / "roads.osm.pbf"
    output.write_bytes(b"old")
    server.replies = [reply]
    with pytest.raises(InputError, match=words):
        Study.get_roads(output, box=BOX, server=server.address, overwrite=True)
    assert len(server.asked) == 1
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_busy_server_is_asked_three_times_at_most(server, tmp_path, monkeypatch):
    monkeypatch.setattr(overpass, "_USUAL_WAIT_S", 0.01)
    busy = [Reply(status=429, headers=(("Retry-After", "0"),)), Reply(status=504)]
    server.replies = [*busy, Reply(gzip.compress(WHOLE), headers=GZIP), *busy, *busy]
    Study.get_roads(tmp_path / "a.osm", box=BOX, server=server.address)
    assert (tmp_path / "a.osm").read_bytes() == WHOLE
    with pytest.raises(InputError, match="too busy"):
        Study.get_roads(tmp_path / "b.osm", box=BOX, server=server.address)
    assert len(server.asked) == 6


def test_the_wait_is_the_one_that_the_server_names_and_can_be_cancelled(server, tmp_path):
    def cancel(stage, fraction):
        if "busy" in stage:
            raise KeyboardInterrupt(stage)

    later = formatdate(time.time() + 100, usegmt=True)
    server.replies = [Reply(status=429, headers=(("Retry-After", later),))]
    with pytest.raises(KeyboardInterrupt, match=r"waiting (\d\d|100) s") as stopped:
        Study.get_roads(tmp_path / "a.osm", box=BOX, server=server.address, progress=cancel)
    assert "30 s" not in str(stopped.value)
    assert len(server.asked) == 1
    assert not list(tmp_path.iterdir())


def test_the_request_goes_through_the_proxy(server, tmp_path, monkeypatch):
    with OverpassServer() as proxy:
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.server_port}")
        Study.get_roads(tmp_path / "a.osm", box=BOX, server=server.address)
        monkeypatch.setenv("http_proxy", f"socks5h://127.0.0.1:{proxy.server_port}")
        with pytest.raises(InputError, match="SOCKS"):
            Study.get_roads(tmp_path / "b.osm", box=BOX, server=server.address)
    assert [each.path for each in proxy.asked] == [server.address]
    assert not server.asked
