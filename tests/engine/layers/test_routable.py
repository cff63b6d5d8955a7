"""The routable export, routed on by networkx and counted from the matched routes."""

import itertools
import zipfile
from collections import Counter
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import shapely

from route_predictor_plugin.engine import InputError, Study
from route_predictor_plugin.engine.analysis.routing import choice_model
from route_predictor_plugin.engine.core.arrays import Ragged
from route_predictor_plugin.engine.models.base import Queries
from tests.engine.studies import random_town, routes_of, study_of

MORNING = "weekdays 07:00-10:00"


def turn_graph(study, period=None):
    roads, turns = (study.layer(name, period=period) for name in ("network", "turns"))
    turns["weight"] = turns["cost"] + turns["to_road"].map(roads.set_index("road")["cost"])
    return nx.from_pandas_edgelist(turns, "from_road", "to_road", "weight", nx.DiGraph)


@pytest.mark.parametrize(("period", "departure"), [(None, None), (MORNING, "2024-03-18 08:00")])
def test_a_difference_in_cost_is_the_models_log_odds(trained_study, period, departure):
    graph, contents = turn_graph(trained_study, period), trained_study.contents
    for driven in map(contents.side("test").roads.row, range(0, 25, 5)):
        paths = nx.shortest_simple_paths(graph, driven[0], driven[-1], "weight")
        routes = list(itertools.islice(paths, 2))
        costs = [nx.path_weight(graph, route, "weight") for route in routes]
        asked = routes_of(contents.network, routes, driver="", departure=pd.Timestamp(departure))
        odds = choice_model(contents).log_probability(Queries.of(asked), Ragged.from_rows(routes))
        assert costs[1] - costs[0] == pytest.approx(odds[0] - odds[1], abs=1e-3)


def test_turns_join_the_roads_at_their_junctions_and_no_cost_is_negative(trained_study):
    roads, turns = trained_study.layer("network").set_index("road"), trained_study.layer("turns")
    before, after = roads.loc[turns["from_road"]], roads.loc[turns["to_road"]]
    assert list(before["target"]) == list(after["source"]) == list(turns["junction"])
    junctions = shapely.get_point(after.geometry.to_numpy(), 0)
    assert shapely.dwithin(turns.geometry.to_numpy(), junctions, 1e-7).all()
    assert roads["cost"].min() > 0
    assert (turns.groupby("from_road")["cost"].min() == 0).all()


def test_a_turn_has_the_periods_trips(trained_study):
    matched = trained_study.contents.matched
    departure = matched.table["departure"].dt
    rows = np.flatnonzero((departure.weekday < 5) & departure.hour.isin([7, 8, 9]))
    passes = {
        (matched.table["trip"][row], turn)
        for row in rows
        for turn in itertools.pairwise(matched.roads.row(row))
    }
    turns = trained_study.layer("turns", period=MORNING).query("trips > 0")
    counted = turns.set_index(["from_road", "to_road"])["trips"].to_dict()
    assert counted == Counter(turn for _, turn in passes)


def test_times_are_those_of_a_prediction_in_that_hour(trained_study):
    time_s = trained_study.layer("network", period="weekdays 08:00-09:00")["time_s"]
    ends = (-4.9806, 45.5006), (-5.0149, 45.4981)
    [route] = trained_study.predict(*ends, at="08:30", models=["choice"]).routes
    assert time_s[route.roads[1:-1]].sum() < route.travel_time_s < time_s[route.roads].sum()


def test_a_banned_turn_is_left_out(tmp_path):
    town = random_town(0)
    banned = np.arange(0, len(town.turns.target), 7, dtype=np.int32)
    town = replace(town, banned_turns=banned)
    study = study_of(tmp_path / "study", town, routes_of(town, [[0]])).train(models=["choice"])
    listed = set(study.layer("turns")[["from_road", "to_road"]].itertuples(index=False, name=None))
    every = list(zip(town.turns.source, town.turns.target, strict=True))
    assert listed == set(every) - {every[turn] for turn in banned}


def test_gmns_holds_the_same_network_and_reads_back(trained_study, tmp_path):
    trained_study.export_gmns(tmp_path / "city.zip", period=MORNING)
    with zipfile.ZipFile(tmp_path / "city.zip") as archive:
        archive.extractall(tmp_path)
    nodes, links, movements = (
        pd.read_csv(tmp_path / f"{name}.csv", index_col=0) for name in ("node", "link", "movement")
    )
    starts = shapely.get_coordinates(shapely.get_point(shapely.from_wkt(links["geometry"]), 0))
    assert starts == pytest.approx(nodes.loc[links["from_node_id"]].to_numpy(), abs=1e-7)
    assert list(links.loc[movements["ib_link_id"], "to_node_id"]) == list(movements["node_id"])
    assert set(movements["type"]) == {"left", "right", "thru", "uturn"}
    assert (links["free_speed"] >= 3.6 * links["length"] / links["time_s"] - 1e-6).all()
    for table, name in ((links, "network"), (movements, "turns")):
        layer = trained_study.layer(name, period=MORNING)
        assert table[["cost", "trips"]].to_numpy() == pytest.approx(layer[["cost", "trips"]].values)

    ours = trained_study.contents.network
    again = Study.import_roads(tmp_path / "link.csv", tmp_path / "again").contents.network
    assert (again.roads, again.junctions) == (ours.roads, ours.junctions)
    assert again.length_m.sum() == pytest.approx(ours.length_m.sum(), rel=1e-5)


def test_gmns_is_refused_before_anything_is_written(trained_study, matched_study, tmp_path):
    with pytest.raises(InputError, match=r"end it in \.zip"):
        trained_study.export_gmns(tmp_path / "link.csv")
    with pytest.raises(InputError, match="train it first"):
        matched_study.export_gmns(tmp_path / "city.zip")
    assert list(tmp_path.iterdir()) == []


def test_an_export_of_roads_alone_says_that_its_costs_were_not_learned(option_town, tmp_path):
    study = option_town.roads_only
    exports = [study.export(name, tmp_path / "city.gpkg") for name in ("network", "turns")]
    for exported in (*exports, study.export_gmns(tmp_path / "city.zip")):
        assert "no local evidence" in exported.notes[0]
