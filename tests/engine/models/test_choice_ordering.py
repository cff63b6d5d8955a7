import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import splu

from route_predictor_plugin.engine.models.choice.ordering import elimination_order
from route_predictor_plugin.engine.models.choice.pattern import analyse, random_walk
from tests.engine.matching.towns import grid_streets, network_of


@pytest.mark.parametrize("roads", [0, 1, 5, 40, 300])
def test_every_road_is_eliminated_once_among_loops_parallel_roads_and_islands(roads):
    tail, head = np.random.default_rng(roads).integers(30, size=(2, roads), dtype=np.int32)
    assert sorted(elimination_order(tail, head)) == list(range(roads))


def test_a_street_grid_has_far_less_fill_than_in_a_minimum_degree_order():
    network = network_of(grid_streets(25))
    _, source, target = network.turns
    walk = sparse.csc_array((random_walk(network, source), (source, target)))
    matrix = sparse.csc_matrix(sparse.identity(network.roads) - walk)
    theirs = splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    assert len(analyse(network).rows.columns) < 0.6 * (theirs.L.nnz + theirs.U.nnz)
