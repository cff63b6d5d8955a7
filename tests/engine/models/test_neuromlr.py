import gc
import itertools
from contextlib import suppress
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch

from route_predictor_plugin.engine.core.clock import UNKNOWN_HOUR, hour_stamp
from route_predictor_plugin.engine.core.errors import InputError
from route_predictor_plugin.engine.models import devices
from route_predictor_plugin.engine.models.base import Queries, Weights
from route_predictor_plugin.engine.models.br2.model import BR2
from route_predictor_plugin.engine.models.neuromlr import batches, bulk, net
from route_predictor_plugin.engine.models.neuromlr import trainer as stepping
from route_predictor_plugin.engine.models.neuromlr import training as schedule
from route_predictor_plugin.engine.models.neuromlr.batches import Batches
from route_predictor_plugin.engine.models.neuromlr.greedy import greedy_routes
from route_predictor_plugin.engine.models.neuromlr.junctions import Junctions
from route_predictor_plugin.engine.models.neuromlr.model import Greedy, NeuroMLR
from route_predictor_plugin.engine.models.neuromlr.traffic import Traffic, estimate_traffic
from route_predictor_plugin.engine.models.neuromlr.trainer import Dataset, Trainer
from route_predictor_plugin.engine.models.shortest import Shortest
from route_predictor_plugin.engine.roads.search import Ends
from tests.engine.matching.towns import grid_streets, network_of
from tests.engine.studies import random_town, route_through, routes_of, training_on

TOWN = network_of(grid_streets(3))
START = [(0, 0), (100, 0)]
#: The long way to each of two destinations, which part at the first junction.
WAYS = [
    route_through(TOWN, *START, (100, 100), (100, 200), (200, 200), (200, 100), (300, 100)),
    route_through(TOWN, *START, (200, 0), (200, 100), (100, 100), (0, 100), (0, 200)),
]
DEVICES = sorted({"cpu", devices.choose_device().type})


def test_tables_give_the_same_as_an_mlp_on_concatenated_inputs():
    torch.manual_seed(0)
    scorer, junctions, traffic = net.Scorer(), torch.randn(9, 128), torch.randn(2, 10)
    torch.nn.init.normal_(scorer.traffic.weight)
    owner, onto = torch.tensor([0, 0, 1, 1, 1]), torch.tensor([4, 5, 6, 7, 8])
    decisions = net.Decisions(torch.tensor([[0, 1, 2, 3], [3, 2, 8, 0]]), traffic, owner, onto)

    inputs = junctions[torch.column_stack([decisions.junctions[owner], onto])].flatten(1)
    rows = inputs @ torch.hstack(scorer.first.weight.split(128)).T
    rows = rows + scorer.traffic(traffic[owner])
    for layer in scorer.hidden:
        rows = layer(rows.relu())
    expected = torch.cat(
        [-each.log_softmax(0) for each in scorer.last(rows.relu())[:, 0].split([2, 3])]
    )

    assert torch.allclose(scorer(scorer.tables(junctions), decisions), expected, atol=1e-5)


def test_the_convolution_and_its_gradient_are_those_of_the_normalised_adjacency():
    network = random_town(0, 3)
    graph = nx.Graph(zip(network.tail, network.head, strict=True))
    linked = nx.to_numpy_array(graph, range(network.junctions)) + np.eye(network.junctions)
    dense = torch.tensor(linked / np.sqrt(np.outer(linked.sum(0), linked.sum(0)))).float()
    rows, weights = torch.randn(2, network.junctions, 4).unbind()
    result = net.Convolution(Junctions.of(network).convolution())(rows.requires_grad_())
    assert torch.allclose(result, dense @ rows, atol=1e-5)
    assert torch.allclose(
        torch.autograd.grad(result, rows, weights)[0], dense.T @ weights, atol=1e-5
    )


def test_lipschitz_embeddings_follow_the_mean_distance_to_and_from_each_anchor():
    network = random_town(1, 3)
    graph = nx.DiGraph()
    graph.add_weighted_edges_from(
        zip(network.tail, network.head, network.length_m / 1000, strict=True)
    )
    km = nx.floyd_warshall_numpy(graph, range(network.junctions))
    nearness = 1 / (1 + (km + km.T) / 2)
    expected = (nearness - nearness.mean(0)) / nearness.std(0)
    for column in Junctions.of(network).lipschitz(5, np.random.default_rng(0)).T:
        assert column == pytest.approx(expected[:, column.argmax()], abs=1e-4)


def test_parallel_roads_can_be_told_apart():
    network = network_of(one_way=[[(0, 0), (50, y), (100, 0)] for y in (0, 30, 60)])
    assert len(set(Junctions.of(network).far)) == 3


def test_a_batch_holds_each_decision_with_all_its_options_and_one_taken():
    routes, junctions = routes_of(TOWN, WAYS), Junctions.of(TOWN)
    rng, cpu = np.random.default_rng(0), torch.device("cpu")
    decisions, taken = Batches(TOWN, junctions, Traffic.none(), routes, 99, rng, cpu).batch(3)
    found = torch.column_stack(
        [decisions.junctions, decisions.onto[taken], decisions.owner.bincount()]
    )
    tail, head = TOWN.tail, TOWN.head
    expected = [
        [tail[a], head[a], tail[way[-1]], head[way[-1]], head[b], (tail == head[a]).sum()]
        for way in WAYS
        for a, b in itertools.pairwise(way)
    ]
    assert sorted(found.tolist()) == sorted(expected)


@pytest.mark.parametrize("attention", [False, True])
def test_a_batch_in_parts_has_the_gradient_that_torch_finds_for_the_whole(attention, monkeypatch):
    monkeypatch.setattr(stepping, "_has_native_bfloat16", lambda _: False)
    monkeypatch.setattr(stepping, "_RANDOM_DESTINATION_SHARE", 0.0)
    monkeypatch.setattr(batches, "_PART_SIZE", 5)
    training, variant = (
        training_on(TOWN, routes_of(TOWN, WAYS * 2)),
        net.Variant(attention=attention),
    )
    trainer = Trainer(
        Dataset.of(training, variant), training.settings, variant, torch.device("cpu")
    )
    parameters = [*trainer.encoder.parameters(), *trainer.scorer.parameters()]
    decisions, taken = trainer.train.batch(0)
    with monkeypatch.context() as patch:
        patch.setattr(net._SumOfRows, "apply", lambda tables, rows: tables[rows].sum(1))
        tables = trainer.scorer.tables(trainer.encoder())
        loss = trainer.scorer(tables, decisions)[taken].mean()
    expected = torch.autograd.grad(loss, parameters)

    trainer.step()

    assert len(list(trainer.train.parts(0))) > 2
    assert float(trainer.losses[0]) == pytest.approx(loss.item(), rel=1e-5)
    for parameter, gradient in zip(parameters, expected, strict=True):
        assert torch.allclose(parameter.grad, gradient, atol=1e-6)


def out_of_memory(*_):
    raise torch.OutOfMemoryError


def fit(device="cpu", **options):
    training = training_on(TOWN, routes_of(TOWN, WAYS * 10), device=device, effort=1.5)
    return training.observed, NeuroMLR.fit(training, **options)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("options", [{}, {"attention": True}, {"gcn": False}, {"lipschitz": False}])
def test_every_variant_learns_routes_that_depend_on_the_destination(device, options):
    observed, weights = fit(device, **options)
    queries = Queries.of(routes_of(TOWN, WAYS))
    for search in (NeuroMLR, Greedy):
        routes = search(TOWN, observed, weights).routes(queries)
        assert [list(routes.row(row)) for row in range(2)] == WAYS
    assert np.exp(NeuroMLR(TOWN, observed, weights).log_probability(queries, routes)).min() > 0.5
    assert "without traffic" in weights.facts["notes"][0]


@pytest.mark.parametrize("device", DEVICES)
def test_scoring_every_turn_at_once_finds_the_same_routes_as_asking_road_by_road(
    device, monkeypatch
):
    model, rng = NeuroMLR(TOWN, *fit()), np.random.default_rng(0)
    queries = Queries.of(routes_of(TOWN, [rng.choice(TOWN.roads, 2, False) for _ in range(30)]))
    closed = np.zeros(TOWN.roads, bool)
    model.bulk = None
    expected = model.log_probability(queries, model.search(queries, closed))
    model.bulk = bulk.BulkScorer(TOWN, model.junctions, model.scorer, model.tables, device)
    with monkeypatch.context() as patch:
        patch.setattr(model, "cost_function", lambda _: pytest.fail("It asked road by road."))
        routes = model.search(queries, closed)
    assert model.log_probability(queries, routes) == pytest.approx(expected, abs=1e-2)

    monkeypatch.setattr(model.bulk, "costs", out_of_memory)
    assert model.log_probability(queries, model.search(queries, closed)) == pytest.approx(expected)


@pytest.mark.parametrize("search", [NeuroMLR, Greedy])
def test_from_two_places_it_arrives_on_the_side_that_drivers_take_unless_that_is_closed(search):
    way = route_through(TOWN, *START, (200, 0), (200, 100), (200, 200), (100, 200), (100, 100))
    trips = routes_of(TOWN, [way] * 20)
    training = training_on(TOWN, trips, device="cpu", effort=1.5)
    model = search(TOWN, training.observed, NeuroMLR.fit(training))
    query = Queries.between_places(TOWN, trips.sample(1))
    other_side = TOWN.opposite[way[-1]]
    assert Shortest(TOWN, model.observed, Weights()).routes(query).lasts == other_side

    assert list(model.routes(query).values) == way
    assert way[-1] not in model.routes(query, np.arange(TOWN.roads) == way[-1]).values


@pytest.mark.parametrize("search", [NeuroMLR, Greedy])
def test_two_places_on_one_street_are_joined_along_it(search):
    road = WAYS[0][1]
    street = np.array([[road, TOWN.opposite[road]]])
    ends = Ends(street, np.array([[70.0, 30.0]]), street, np.array([[20.0, 80.0]]))
    query = Queries(ends, np.array([UNKNOWN_HOUR]), np.array([""], object))
    assert list(search(TOWN, *fit()).routes(query).values) == [TOWN.opposite[road]]


def test_the_greedy_search_visits_no_junction_twice_and_takes_no_banned_turn():
    rng, closed = np.random.default_rng(0), np.zeros(TOWN.roads, bool)
    turns = len(TOWN.turns.target)
    town = replace(TOWN, banned_turns=np.sort(rng.choice(turns, turns // 5, replace=False)))
    queries = Queries.of(routes_of(town, [rng.choice(town.roads, 2, False) for _ in range(200)]))
    costs = rng.random(turns)

    routes = greedy_routes(
        town, queries.ends, lambda _, road: costs[town.turns.leaving(road).values], closed
    )

    assert routes.lengths.max() > 5
    assert not town.is_banned[town.turns_along(routes).values].any()
    for row, goal in enumerate(queries.ends.destinations[:, 0]):
        junctions = [town.head[road] for road in routes.row(row) if road != goal]
        assert len(set(junctions)) == len(junctions)


@pytest.mark.parametrize("kind", [NeuroMLR, BR2])
def test_a_banned_turn_has_no_probability_and_the_others_share_it(kind):
    trips = routes_of(TOWN, WAYS * 10)
    training = training_on(TOWN, trips, device="cpu", effort=0.2)
    weights, query = kind.fit(training), Queries.of(trips.sample(1))
    road = np.array(WAYS[0][:1])
    turns = TOWN.turns.leaving(road).values

    def probabilities(town):
        costs = kind(town, training.observed, weights).costs(query)
        return np.exp(-costs.turns(np.array([0]), road))

    free = probabilities(TOWN)
    likeliest = free.argmax(keepdims=True)
    free[likeliest] = 0
    bound = probabilities(replace(TOWN, banned_turns=turns[likeliest]))
    assert bound == pytest.approx(free / free.sum(), rel=1e-4)
    assert not probabilities(replace(TOWN, banned_turns=turns)).any()


def test_training_carries_on_with_smaller_batches_when_memory_runs_out(monkeypatch):
    sizes, forward = [], net.Scorer.forward

    def cramped(self, tables, decisions):
        if len(decisions.traffic) > 60:
            raise torch.OutOfMemoryError
        sizes.append(len(decisions.traffic))
        return forward(self, tables, decisions)

    monkeypatch.setattr(net.Scorer, "forward", cramped)
    curve = fit()[1].facts["curve"]
    assert 25 < max(sizes) <= 60
    assert curve[-1]["validation"] < curve[0]["validation"] / 2


def test_training_leaves_nothing_for_the_collector_to_free():
    fit()  # The first imports more of torch, which keeps the frames that called it.
    gc.collect()
    gc.disable()
    try:
        fit()
        assert not [each for each in gc.get_objects() if type(each) is Trainer]
    finally:
        gc.enable()


on_cuda = pytest.mark.skipif("cuda" not in DEVICES, reason="There is no NVIDIA GPU.")


def trainer_on_cuda(study, effort, **options):
    contents = study.contents
    training = training_on(contents.network, contents.side("train"), effort=effort)
    torch.manual_seed(0)
    dataset = Dataset.of(training, net.Variant())
    return Trainer(dataset, training.settings, net.Variant(), torch.device("cuda"), **options)


@on_cuda
def test_steps_on_a_gpu_never_wait_for_the_host_and_learn_as_unrecorded_ones(matched_study):
    recorded = trainer_on_cuda(matched_study, effort=0.1)
    plain = trainer_on_cuda(matched_study, effort=0.1, use_cuda_graph=False)
    for _ in range(5):
        recorded.step()
    torch.cuda.set_sync_debug_mode("error")
    try:
        for _ in range(recorded.steps - 5):
            recorded.step()
        for _ in range(plain.steps):
            plain.step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert recorded.losses.min() > 0
    assert recorded.losses[-20:].mean() < recorded.losses[0] / 2
    assert recorded.validate()[0] == pytest.approx(plain.validate()[0], rel=0.1)


@on_cuda
@pytest.mark.parametrize("share", [0.3, 0.6, 0.9])
def test_a_gpu_that_really_runs_out_of_memory_trains_on(matched_study, share):
    def with_one_batch():
        return trainer_on_cuda(matched_study, effort=10, batch_size=10**9)

    def held():
        gc.collect()
        torch.cuda.empty_cache()
        return torch.cuda.memory_reserved()

    with_one_batch().step()
    trainer, least = with_one_batch(), held()
    trainer.step()
    before, needed = trainer.train.size, torch.cuda.memory_reserved() - held()
    limit = least + share * needed
    torch.cuda.set_per_process_memory_fraction(limit / torch.cuda.mem_get_info()[1])
    try:
        losses = []
        for _ in range(5):
            for _ in range((trainer.steps - 1) // 5):
                trainer.step()
            losses.append(trainer.validate()[0])
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert trainer.train.size < before
    assert losses[-1] < losses[0]


@on_cuda
def test_a_gpu_with_no_free_memory_leaves_training_and_scoring_to_the_cpu():
    fit("cuda")
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-6)
    blocks = []
    try:
        for size in (2**21, 2**16):  # Use up what torch's two pools still hold.
            with suppress(torch.OutOfMemoryError):
                while True:
                    blocks.append(torch.empty(size, dtype=torch.uint8, device="cuda"))
        with pytest.raises(InputError, match="too little free memory"):
            fit("cuda")
        observed, weights = fit("auto")
        routes = NeuroMLR(TOWN, observed, weights).routes(Queries.of(routes_of(TOWN, WAYS * 3)))
    finally:
        blocks.clear()
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert weights.facts["device"].startswith("CPU")
    assert "too little free memory" in weights.facts["notes"][-1]
    assert [list(routes.row(row)) for row in range(6)] == WAYS * 3


@pytest.fixture
def full_gpu(monkeypatch):
    """A stand-in for a GPU that passes the probe, but has no room for a batch of any size."""

    def trainer(dataset, settings, variant, device):
        made = Trainer(dataset, settings, variant, torch.device("cpu"))
        if device.type != "cpu":
            made.scorer.register_forward_pre_hook(out_of_memory)
        return made

    monkeypatch.setattr(schedule, "choose_device", lambda _: torch.device("mps"))
    monkeypatch.setattr(schedule, "Trainer", trainer)


def test_auto_trains_on_the_cpu_and_says_so_when_halving_batches_is_not_enough(full_gpu):
    observed, weights = fit("auto")
    routes = NeuroMLR(TOWN, observed, weights).routes(Queries.of(routes_of(TOWN, WAYS)))
    assert [list(routes.row(row)) for row in range(2)] == WAYS
    assert weights.facts["device"].startswith("CPU")
    assert "GPU was tried first, but it has too little free memory" in weights.facts["notes"][-1]


def test_a_gpu_that_was_asked_for_and_is_too_small_is_refused(full_gpu):
    with pytest.raises(InputError, match=r"too little free memory; .* choose auto or cpu"):
        fit("mps")


def test_auto_passes_over_a_gpu_that_lacks_an_operation_of_training(monkeypatch):
    def missing(*_, **__):
        raise NotImplementedError("no embedding_bag here\nmore text")

    try_training = devices.try_training
    monkeypatch.setattr(devices, "try_training", lambda _: try_training(torch.device("cpu")))
    monkeypatch.setattr(devices.shutil, "which", lambda _: None)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert devices.choose_device().type == "mps"
    monkeypatch.setattr(net.functional, "embedding_bag", missing)
    described = devices.describe_device()
    assert described["device"] == "cpu"
    assert described["problem"].endswith("(no embedding_bag here).")


def test_a_greedy_route_that_does_not_arrive_is_cut_at_its_nearest_approach():
    street = [[(x, 0), (x + 400, 0)] for x in range(0, 4000, 400)]
    network = network_of(one_way=[*street, [(400, 0), (1200, 300)], [(1200, 300), (1200, 400)]])
    query = Queries.of(routes_of(network, [[0, 10, 11]]))

    def turn_costs(_, road):
        return (network.turns.target[network.turns.leaving(road).values] > 9) * 1.0

    assert list(greedy_routes(network, query.ends, turn_costs, np.zeros(12, bool)).values) == [
        0,
        1,
        2,
    ]


def test_a_query_sees_the_traffic_of_the_hour_before_or_a_typical_one(matched_study):
    contents = matched_study.contents
    traffic = estimate_traffic(contents.network, contents.observed, contents.side("train"))
    times = ["2024-03-05T09:30", "2031-03-04T09:30", "2031-03-04T13:30", "2031-03-04T18:30"]
    seen, morning, noon, evening = traffic.rows(hour_stamp(np.array(times, "M8[s]")))
    assert traffic.stamps[seen] == hour_stamp([np.datetime64("2024-03-05T08:00")])[0]
    jam, calm, later_jam = traffic.vectors[[morning, noon, evening]]
    assert np.linalg.norm(jam - later_jam) < np.linalg.norm(jam - calm)
    assert not traffic.vectors[traffic.rows(np.array([UNKNOWN_HOUR]))].any()


def test_a_gpu_that_is_present_but_unusable_is_explained(monkeypatch):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(devices.shutil, "which", lambda name: name)
    assert "has no CUDA" in devices.describe_device()["problem"]
    with pytest.raises(InputError, match="has no CUDA"):
        devices.choose_device("cuda")
