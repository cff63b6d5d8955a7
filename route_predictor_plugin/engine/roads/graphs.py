"""Networks from and to networkx graphs, laid out as OSMnx does."""

from pathlib import Path
from typing import Any

import geopandas
import pandas as pd
import shapely

from ..core.errors import InputError
from ..reading.table import WGS84, explaining_errors
from .drawing import road_lines
from .network import Network
from .projection import to_degrees


def read_graphml(path: Path) -> Any:
    """The graph in a GraphML file. OSMnx saves every value as text, and each line as WKT."""
    import networkx

    with explaining_errors(path.name), path.open("rb") as file:
        try:
            graph = networkx.read_graphml(file, force_multigraph=True)
        except (SyntaxError, ValueError, networkx.NetworkXError) as error:
            raise OSError(error) from error
    for _, _, tags in graph.edges(data=True):
        tags["geometry"] = shapely.from_wkt(tags.get("geometry"), on_invalid="ignore")
    return graph


def from_networkx(graph: Any) -> pd.DataFrame:
    """A graph's edges as a GeoDataFrame. One with no `geometry` runs straight between its nodes."""
    rows = []
    for u, v, tags in graph.edges(data=True):
        # In an undirected OSMnx graph, `from` and `to` say which way the edge's line runs.
        tail, head = (u, v) if graph.is_directed() else (tags.get("from", u), tags.get("to", v))
        row = {key: value for key, value in tags.items() if key not in ("from", "to")}
        if row.get("geometry") is None:
            row["geometry"] = shapely.LineString([_position(graph, tail), _position(graph, head)])
        if not graph.is_directed():
            row.setdefault("oneway", False)
        rows.append(row | {"u": str(tail), "v": str(head)})
    if not rows:
        raise InputError("The graph has no edges; give one that holds the roads.")
    edges = pd.DataFrame(rows, dtype=object)
    return geopandas.GeoDataFrame(edges, geometry="geometry", crs=graph.graph.get("crs"))


def _position(graph: Any, node: Any) -> tuple[float, float]:
    tags = graph.nodes[node]
    if "x" not in tags or "y" not in tags:
        raise InputError(f"Node {node} of the graph has no position; give each node an x and a y.")
    return float(tags["x"]), float(tags["y"])


def to_networkx(network: Network) -> Any:
    """A MultiDiGraph in WGS 84. Each edge has its `road` number, and its `length` in metres."""
    import networkx

    graph = networkx.MultiDiGraph(crs=WGS84)
    positions = to_degrees(network.centre, network.junction_xy).tolist()
    graph.add_nodes_from((node, {"x": x, "y": y}) for node, (x, y) in enumerate(positions))
    roads = pd.RangeIndex(network.roads).to_numpy()
    lines = road_lines(network, roads)
    edges = network.table.rename(columns={"class": "highway"}).assign(
        road=roads,
        length=network.length_m,
        oneway=network.opposite < 0,
        geometry=shapely.linestrings(lines.values, indices=lines.owners),
    )
    ends = network.tail.tolist(), network.head.tolist()
    graph.add_edges_from(zip(*ends, edges.to_dict("records"), strict=True))
    return graph
