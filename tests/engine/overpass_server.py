"""An Overpass server on loopback, and the cases in which each input of `get_roads` matters."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qs
from xml.sax.saxutils import quoteattr

import geopandas as gpd
import numpy as np
import pandas as pd

ROADS = """<?xml version="1.0" encoding="UTF-8"?>
<osm version="0.6" generator="Overpass API">
<note>The data included in this document is from www.openstreetmap.org.</note>
<meta osm_base="2025-01-01T00:00:00Z"/>
<node id="1" lat="51.0" lon="9.0"/><node id="2" lat="51.0" lon="9.01"/>
<node id="3" lat="51.01" lon="9.01"/>
<way id="1"><nd ref="1"/><nd ref="2"/><tag k="highway" v="primary"/><tag k="name" v={}/></way>
<way id="2"><nd ref="2"/><nd ref="3"/><tag k="highway" v="primary"/></way>
<relation id="1"><member type="way" ref="1" role="from"/><member type="node" ref="2" role="via"/>
<member type="way" ref="2" role="to"/>
<tag k="type" v="restriction"/><tag k="restriction" v="no_left_turn"/></relation>
</osm>
"""


class Reply(NamedTuple):
    body: bytes = b""
    status: int = 200
    headers: tuple = ()


class Asked(NamedTuple):
    path: str
    headers: dict
    query: str


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        [query] = form.pop("data")
        self.server.asked.append(Asked(self.path, dict(self.headers), query))
        usual = Reply(ROADS.format(quoteattr(self.path + query[-800:])).encode())
        reply = self.server.replies.pop(0) if self.server.replies else usual
        self.send_response(reply.status)
        for header in reply.headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, *_):
        pass


class OverpassServer(ThreadingHTTPServer):
    """It gives its `replies` in turn, and then two roads, one of them named after the request."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.replies, self.asked = [], []
        self.address = f"http://127.0.0.1:{self.server_port}/api/interpreter"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def ride(lon, lat):
    """One trip of 1.3 km, eastwards from a place."""
    return pd.DataFrame(
        {
            "trip": "a",
            "time": pd.date_range("2024-05-01 08:00", periods=20, freq="10s"),
            "longitude": lon + 0.001 * np.arange(20),
            "latitude": lat,
        }
    )


def download_cases(folder):
    """The usual arguments, and for each input its other value and what both calls need."""
    folder.mkdir()
    here, there, server = ride(9.001, 51.001), ride(9.501, 51.501), OverpassServer()
    here.assign(a=there["longitude"], b=there["latitude"]).to_csv(folder / "here.csv", index=False)
    there.to_csv(folder / "there.csv", index=False)
    for name, fixes in (("here", here), ("there", there)):
        points = gpd.points_from_xy(fixes["longitude"], fixes["latitude"], crs=4326)
        layer = gpd.GeoDataFrame(fixes[["trip", "time"]], geometry=points)
        layer.to_file(folder / "two.gpkg", layer=name)
    gps = {"gps": folder / "here.csv"}
    return {"server": server.address}, {
        "gps": (folder / "there.csv", gps),
        "box": ((9.5, 51.0, 9.6, 51.1), {"box": (9.0, 51.0, 9.1, 51.1)}),
        "mode": ("foot", gps),
        "server": (f"{server.address}/other", gps),
        "x": ("a", gps),
        "y": ("b", gps),
        "gps_layer": ("there", {"gps": folder / "two.gpkg", "gps_layer": "here"}),
        "gps_crs": ("+proj=longlat +ellps=WGS84 +pm=paris +type=crs", gps),
    }
