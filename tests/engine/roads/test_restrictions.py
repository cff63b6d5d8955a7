"""Turn restrictions, in a town whose junctions are named by their place in this plan.

a - b - c - d
|   |   |   |
e - f - g - h
|   |   |   |
i - j - k - l
"""

import json
import re
from itertools import pairwise

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

from route_predictor_plugin.engine import Study
from route_predictor_plugin.engine.core.arrays import Ragged
from route_predictor_plugin.engine.core.errors import NoRouteError
from route_predictor_plugin.engine.roads.lifted_bans import lifted_bans
from route_predictor_plugin.engine.roads.projection import to_degrees, to_metres
from route_predictor_plugin.engine.roads.reading import read_road_layer
from route_predictor_plugin.settings import RoadSettings
from tests.engine.matching.towns import CENTRE, gps_table, network_of

NAMES = "abcdefghijkl"
XY = {name: (300.0 * (n % 4), -300.0 * (n // 4)) for n, name in enumerate(NAMES)}
LONLAT = dict(zip(NAMES, to_degrees(CENTRE, np.array([*XY.values()])).round(7), strict=True))
LONG_STREETS = ["abcd", "efgh", "ijkl", "aei", "bfj", "cgk", "dhl"]
STREETS = [a + b for street in LONG_STREETS for a, b in pairwise(street)]


def osm_town(folder, relations, streets=STREETS):
    """A relation is its members, such as "ef f bf", and its tags."""
    parts = [
        f'<node id="{NAMES.index(name) + 1}" lon="{lon}" lat="{lat}"/>'
        for name, (lon, lat) in LONLAT.items()
    ]
    for number, street in enumerate(streets, 1):
        nodes = "".join(f'<nd ref="{NAMES.index(each) + 1}"/>' for each in street)
        parts.append(f'<way id="{number}">{nodes}<tag k="highway" v="residential"/></way>')
    for number, (members, tags) in enumerate(relations, 1):
        parts.append(f'<relation id="{number}">')
        names = members.split()
        for name, role in zip(names, ["from", *["via"] * (len(names) - 2), "to"], strict=True):
            kind, ref = (
                ("node", NAMES.index(name)) if len(name) == 1 else ("way", streets.index(name))
            )
            parts.append(f'<member type="{kind}" ref="{ref + 1}" role="{role}"/>')
        parts += [f'<tag k="{k}" v="{v}"/>' for k, v in ({"type": "restriction"} | tags).items()]
        parts.append("</relation>")
    path = folder / "town.osm"
    path.write_text(f'<osm version="0.6">{"".join(parts)}</osm>', encoding="utf-8")
    return path


def names_at(lonlat):
    """The junction at each place, or "." for a place between junctions."""
    gaps = to_metres(CENTRE, np.array(lonlat))[:, None] - np.array([*XY.values()])
    distances = np.linalg.norm(gaps, axis=2)
    return [NAMES[row.argmin()] if row.min() < 1 else "." for row in distances]


def banned(network):
    """Each banned turn as its three junctions, such as "efb"."""
    names = np.array(names_at(network.to_lonlat(network.junction_xy)))
    source, target = (side[network.banned_turns] for side in network.turns[1:])
    ends = network.tail[source], network.head[source], network.head[target]
    return {"".join(each) for each in names[np.column_stack(ends)]}


def read(path, mode="car"):
    reading = read_road_layer(path, RoadSettings(mode=mode))
    said = [each.value for each in reading.findings if "estrictions" in each.item]
    return banned(reading.network), "; ".join(said)


NO_LEFT = {"restriction": "no_left_turn"}
APPLIED, OTHER, TIMED = "1 of 1 applied", "1 for other modes", "1 for certain times"


@pytest.mark.parametrize(
    ("members", "tags", "mode", "turns", "words"),
    [
        ("ef f bf", NO_LEFT, "car", {"efb"}, APPLIED),
        ("fg f fg", {"restriction": "no_u_turn"}, "car", {"gfg"}, APPLIED),
        ("ef f fg", {"restriction": "only_straight_on"}, "bus", {"efb", "efj", "efe"}, APPLIED),
        ("ef f bf", NO_LEFT, "foot", set(), OTHER),
        ("ef f bf", NO_LEFT | {"except": "psv; bicycle"}, "car", {"efb"}, APPLIED),
        ("ef f bf", NO_LEFT | {"except": "psv; bicycle"}, "taxi", set(), OTHER),
        ("ef f bf", NO_LEFT | {"except": "psv; bicycle"}, "bicycle", set(), OTHER),
        ("ef f bf", NO_LEFT | {"type": "restriction:hgv"}, "car", set(), OTHER),
        ("ef f bf", {"restriction:motorcar": "no_left_turn"}, "car", {"efb"}, APPLIED),
        ("ef f bf", {"restriction:motorcar": "no_left_turn"}, "bicycle", set(), OTHER),
        ("ef f bf", {"restriction:conditional": "no_left_turn @ (Mo)"}, "car", set(), TIMED),
        ("ef f fj", {"restriction": "no_right_turn_on_red"}, "car", set(), TIMED),
        ("ef fg cg", NO_LEFT, "car", set(), "1 across several junctions"),
        ("ef ae ab", NO_LEFT, "car", {"fea"}, APPLIED),  # From e, a leads only to b.
        ("ef ae ab bf", NO_LEFT, "car", set(), "1 across several junctions"),
        ("ef f cg", NO_LEFT, "car", set(), "1 incomplete"),
    ],
)
def test_osm_relations_ban_these_turns(tmp_path, members, tags, mode, turns, words):
    found, said = read(osm_town(tmp_path, [(members, tags)]), mode)
    assert found == turns
    assert words in said


def test_a_way_that_is_not_split_at_the_junction_is_used_only_if_one_turn_fits(tmp_path):
    relations = [("aei e efgh", NO_LEFT), ("efgh f bfj", NO_LEFT)]
    found, said = read(osm_town(tmp_path, relations, LONG_STREETS))
    assert found == {"aef"}
    assert "1 incomplete or ambiguous" in said


def transition(*steps, final="backward", **when):
    sequence = [{"connector_id": step[0], "segment_id": step[1:]} for step in steps]
    return {"sequence": sequence, "final_heading": final, "when": when or None}


def overture_town(path, rules):
    def connectors(street):
        last = len(street) - 1
        return [{"connector_id": name, "at": n / last} for n, name in enumerate(street)]

    lines = [shapely.LineString([LONLAT[name] for name in street]) for street in LONG_STREETS]
    plain = {"id": LONG_STREETS, "subtype": ["road"] * 7, "class": ["residential"] * 7}
    nested = {
        "connectors": [connectors(street) for street in LONG_STREETS],
        "prohibited_transitions": [rules.get(street) for street in LONG_STREETS],
    }
    if path.suffix == ".parquet":
        gpd.GeoDataFrame(plain, geometry=lines, crs=4326).to_parquet(path)
        table = pq.read_table(path)
        for name, cells in nested.items():
            table = table.append_column(name, pa.array(cells))
        pq.write_table(table, path)
    else:
        texts = {name: [x and json.dumps(x) for x in cells] for name, cells in nested.items()}
        gpd.GeoDataFrame(plain | texts, geometry=lines, crs=4326).to_crs(32632).to_file(path)
    return path


@pytest.mark.parametrize("name", ["town.parquet", "town.gpkg"])
def test_overtures_transitions_ban_these_turns(tmp_path, name):
    rules = {
        "efgh": [
            transition("fbfj", heading="forward"),
            transition("gcgk", final="forward"),
            transition("fefgh", heading="forward", mode=["motor_vehicle"]),
            transition("eaei", "aabcd", final="forward"),
            transition("fbfj", "babcd", heading="backward"),
            transition("hdhl", mode=["hgv"]),
            transition("hdhl", during="Mo-Fr"),
            transition("helsewhere"),
        ]
    }
    found, said = read(overture_town(tmp_path / name, rules))
    assert found == {"efb", "fgk", "hgk", "efe", "fea"}
    for words in ("4 of 8 applied", OTHER, TIMED, "1 across several", "1 on roads"):
        assert words in said


@pytest.mark.parametrize(
    ("turning", "going_straight", "is_lifted"),
    [("a", 0, False), ("aaa", 0, False), ("abc", 100, True), ("abc", 200, False)],
)
def test_a_ban_is_lifted_by_several_trips_that_are_not_rare(turning, going_straight, is_lifted):
    network = network_of(one_way=[[(0, 0), (9, 0)], [(9, 0), (9, 9)], [(9, 0), (18, 0)]])
    routes = Ragged.from_rows([[0, 1]] * len(turning) + [[0, 2]] * going_straight)
    trips = np.array([*turning, *map(str, range(going_straight))])
    left = network.turn_between(np.array([0]), np.array([1]))
    assert len(lifted_bans(network, left, routes, trips)) == is_lifted


def middle(street):
    return tuple((LONLAT[street[0]] + LONLAT[street[1]]) / 2)


def trips(*ways, start="2024-05-06"):
    return gps_table([[XY[name] for name in way] for way in ways], f"{start} ", start)


def test_only_training_trips_lift_a_ban_and_adding_gps_counts_again(tmp_path):
    roads = osm_town(tmp_path, [("ef f bf", NO_LEFT), ("gh g gk", NO_LEFT)])
    # Split by date, the last 6 of these 20 trips are for validation and test.
    first = trips(*["iefbc"] * 3, *["dhgkj"] * 2, *["abcd"] * 9, *["dhgkj"] * 6)
    study = Study.match(roads, first, tmp_path / "study", split="date")
    assert banned(study.contents.network) == {"hgk"}
    assert "1 of 2; a ban is lifted" in str(study.contents.findings)

    study.add(trips(*["dhgkj"] * 4, start="2024-05-01"))
    routes = study.contents.matched.table
    assert (routes["split"][routes["trip"].str.startswith("2024-05-01")] == "train").any()
    assert banned(Study(study.folder).contents.network) == set()


def test_no_models_route_alternative_or_flow_takes_a_banned_turn(tmp_path):
    roads = osm_town(
        tmp_path, [("ef f bf", NO_LEFT), ("ae a ab", {"restriction": "no_right_turn"})]
    )
    # Each road of the banned way is in use, and two trips even take the turn itself.
    ways = ["iefbc"] * 2 + ["iefgh", "kjfbc", "iefgcd", "aefjk", "dcbae"] * 8
    study = Study.match(roads, trips(*ways), tmp_path / "study", split="date")
    study.train(models=["quickest", "choice", "br2", "neuromlr", "pooled"], effort=0.01)
    assert banned(study.contents.network) == {"efb", "eab"}
    origin, destination = middle("ef"), middle("bf")

    prediction = study.predict(origin, destination, spread=True)
    routes = study.predict(origin, destination, models=["neuromlr-greedy"]).routes
    routes += prediction.routes + prediction.alternatives
    assert len(routes) >= 8
    # A first dot is the origin, between e and f; a last one is the destination, between f and b.
    passed = [(getattr(each, "model", ""), "".join(names_at(each.line))) for each in routes]
    assert not [each for each in passed if re.search(r"[.e]f[.b]|eab", each[1])]

    # With these streets closed, the banned turn is the only way.
    closed = study.find_roads([[middle(street)] for street in ("fg", "fj", "ab", "bc")]).roads
    columns = ["from_lon", "from_lat", "to_lon", "to_lat"]
    pairs = pd.DataFrame([(*origin, *destination), (*origin, *middle("ij"))], columns=columns)
    assert study.flows(pairs).unrouted == 0
    assert study.flows(pairs, closed=closed).unrouted == 1
    assert study.predict_pairs(pairs, closed=closed).unrouted == 1
    with pytest.raises(NoRouteError):
        study.predict(origin, destination, closed=closed)
