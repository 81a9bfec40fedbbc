"""The order and the length of the solver's steps."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import kneighbors_graph

from sklearn_graphlearn import Graph, KNNGraph, NetworkLassoRegressor, losses, solve_network_lasso
from sklearn_graphlearn.admm import _topology
from sklearn_graphlearn.admm._topology import link
from testbed.random_problems import excess, random_problem
from testbed.reference import solve_exactly


def houses(n, seed=0):
    """One row at each of n places, sorted from west to east."""
    rng = np.random.default_rng(seed)
    places, design = rng.random((n, 2)), np.c_[rng.normal(size=(n, 3)), np.full(n, 5)]
    places = places[places[:, 0].argsort()]
    targets = design[:, 0] * (1 + places[:, 0]) + np.sin(6 * places[:, 1]) + rng.normal(size=n) / 2
    loss = losses.LeastSquares(design, targets, np.arange(n), n, ridge=[1e-3, 1e-3, 1e-3, 0])
    return loss, Graph.from_adjacency(kneighbors_graph(places, 10))


@pytest.mark.parametrize("kind", ["houses", "expander", "hinge"])
def test_blocks_and_threads_give_the_numbers_of_one_sweep(kind, monkeypatch, sweeps):
    loss, graph = houses(1500)
    if kind == "hinge":
        problem = random_problem(1, kind)
        loss, graph = problem.loss, problem.graph
    elif kind == "expander":
        graph = Graph.from_networkx(nx.random_regular_graph(4, 1500, seed=0))
    expected = solve_network_lasso(loss, graph, 1.0)
    monkeypatch.setattr(_topology, "BLOCK_SIZE", 1)
    one, two = (solve_network_lasso(loss, graph, 1.0, n_jobs=n_jobs).x for n_jobs in (1, 2))
    np.testing.assert_array_equal(one, two)
    np.testing.assert_allclose(one, expected.x, atol=1e-5)


@given(st.integers(2, 300), st.integers(0, 5000), st.integers(0, 9), st.integers(0, 2**32))
def test_a_sweep_visits_each_edge_once_and_tasks_share_no_node(n_own, n_edges, n_others, seed):
    rng = np.random.default_rng(seed)
    ends = np.c_[rng.integers(n_own, size=n_edges), rng.integers(n_own + n_others, size=n_edges)]
    topology, _, places = link(ends.astype(np.uint32), np.ones(n_edges), n_own + n_others, n_own)
    np.testing.assert_array_equal(topology.ends[places], ends)
    blocks, phases, cut = _topology.plan(topology.starts, n_own, p=2**20)
    visits = np.zeros(n_edges, int)
    for ranges in [block.edges for block in blocks], *phases, [cut]:
        touched = [node for edges in ranges for node in np.unique(topology.ends[edges])]
        assert len(touched) == len(set(touched))
        for edges in ranges:
            visits[edges] += 1
    assert (visits == 1).all()
    assert (topology.ends[: cut.start] < n_own).all() and (topology.ends[cut, 1] >= n_own).all()


@pytest.mark.parametrize("seed", [1, 3, 7])
def test_a_district_that_creeps_is_not_taken_for_settled(seed, data_file):
    """In Ames's new districts two dates and the intercept are collinear, and barely held."""
    sales = pd.read_csv(data_file("spatial/ames.csv")).sample(frac=0.8, random_state=seed)
    X, y = sales.loc[:, :"lon"], sales["target"]
    graph = KNNGraph(["lat", "lon"], metric="haversine")
    warm, exact = (
        NetworkLassoRegressor(graph=graph, warm_start=True, tol=tol) for tol in (1e-4, 1e-6)
    )
    for alpha in (1.5, 0.7, 0.35, 0.18, 0.1, 0.055):
        found, optimum = (m.set_params(alpha=alpha).fit(X, y).objective_ for m in (warm, exact))
        assert found <= optimum * (1 + 1e-4)


def test_hubs_contract_with_their_leaves(sweeps):
    graph, rng = Graph.from_networkx(nx.star_graph(4999)), np.random.default_rng(0)
    design = rng.normal(size=(5000, 4))
    signs = np.sign(design.sum(axis=1) + rng.normal(size=5000))
    loss = losses.Hinge(design, signs, np.arange(5000), 5000, ridge=1e-3)
    result = solve_network_lasso(loss, graph, 30.0)
    pooled = losses.Hinge(design, signs, np.zeros(5000, int), 1, ridge=5.0)
    optimum = solve_network_lasso(pooled, Graph.chain(1), 0.0).objective
    assert result.objective == pytest.approx(optimum, rel=1e-4)
    assert result.n_iter < 200


@pytest.mark.parametrize("max_iter", [5, 13, 21, 29, 37])
def test_a_last_iteration_by_itself_does_not_pass_for_convergence(max_iter, sweeps):
    with pytest.warns(ConvergenceWarning):
        solve_network_lasso(*houses(3000), 0.02, tol=1e-3, max_iter=max_iter)


@pytest.mark.parametrize("max_iter", [1, 3, 6])
def test_nor_does_a_look_that_was_forced(max_iter):
    with pytest.warns(ConvergenceWarning):
        assert solve_network_lasso(*houses(3000), 0.02, max_iter=max_iter).n_iter == max_iter


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
def test_a_linear_programme_that_circles_its_optimum_is_brought_to_it():
    problem = random_problem(303, "hinge")  # a star, with a row a node and no ridge
    optimum = solve_exactly(problem.objective)
    result = solve_network_lasso(problem.loss, problem.graph, problem.alpha, penalty="l1")
    assert problem.penalty == "l1" and result.converged
    assert excess(problem, result.x, optimum) <= 1e-4
