"""The solver against CVXPY. ``python -m benchmarks.exactness`` runs many more of these problems."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import huber

from sklearn_graphlearn import (
    Graph,
    KNNGraph,
    NetworkLassoRegressor,
    critical_alpha,
    losses,
    solve_network_lasso,
)
from sklearn_graphlearn.admm import _constants
from sklearn_graphlearn.datasets import make_city
from testbed.random_problems import excess, random_graph, random_problem, wrong_edges
from testbed.reference import distance_term, edge_term, solve_exactly

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")

CASES = [("squares", 36), ("distance", 24), ("hinge", 12), ("logistic", 12)]


@pytest.mark.parametrize(("kind", "seed"), [(k, s) for k, count in CASES for s in range(count)])
def test_random_problems_reach_the_optimum(kind, seed, monkeypatch, request):
    problem = random_problem(seed, kind, max_nodes=80)
    optimum, exact = solve_exactly(problem.objective), problem.x.value

    def solve(**options):
        arguments = problem.loss, problem.graph, problem.alpha
        return solve_network_lasso(*arguments, penalty=problem.penalty, **options)

    result = solve()
    assert excess(problem, result.x, optimum) <= 1e-4
    assert result.objective == pytest.approx(problem.objective.value, rel=1e-7, abs=1e-9)
    assert wrong_edges(problem, result.clusters, exact) == 0
    assert excess(problem, solve(tol=1e-7).x, optimum) <= 1e-7

    # Large problems stop on the estimate alone, without the extra rounds that small ones get.
    monkeypatch.setattr(_constants, "POLISH_ITERATIONS", 0)
    assert excess(problem, solve().x, optimum) <= 1e-4
    request.getfixturevalue("sweeps")
    assert excess(problem, solve().x, optimum) <= 1e-4


def distance_optimum(targets, graph, alpha, penalty="l2"):
    x = cp.Variable(targets.shape)
    return solve_exactly(distance_term(x, targets) + edge_term(x, graph, alpha, penalty))


@pytest.mark.parametrize("alpha", [1, 100, 1e7])
@pytest.mark.parametrize("penalty", ["l2", "laplacian"])
def test_a_long_chain(alpha, penalty):
    rng = np.random.default_rng(0)
    targets = rng.normal(size=(5, 1)).repeat(1000, axis=0) + rng.normal(size=(5000, 1))
    graph = Graph.chain(5000)
    loss = losses.SquaredDistance(np.c_[targets, np.zeros(5000)])  # one column is solved exactly
    result = solve_network_lasso(loss, graph, alpha, penalty=penalty)
    assert result.objective <= distance_optimum(targets, graph, alpha, penalty) * (1 + 1e-4)
    if penalty == "l2":  # contraction makes this independent of the chain's length
        assert result.n_iter < 300


@pytest.mark.parametrize("alpha", [0.3, 3, 30])
def test_wide_rows(alpha):
    rng = np.random.default_rng(1)
    graph, targets = random_graph("knn", 30, rng), rng.normal(size=(30, 37))
    result = solve_network_lasso(losses.SquaredDistance(targets), graph, alpha)
    assert result.objective == pytest.approx(distance_optimum(targets, graph, alpha), rel=1e-4)


@pytest.mark.parametrize("offset", [0, 1e7])
def test_single_precision_gives_way_where_it_is_too_coarse(offset):
    targets, graph = np.random.default_rng(2).normal(size=(200 * 200, 1)), Graph.grid((200, 200))
    exact = solve_network_lasso(losses.SquaredDistance(targets), graph, 0.3, tol=1e-7)
    result = solve_network_lasso(losses.SquaredDistance(targets + offset), graph, 0.3)
    assert result.objective == pytest.approx(exact.objective, rel=1e-4)


def test_single_precision_gives_way_at_a_large_hub():
    n, rng = 60_000, np.random.default_rng(0)
    targets = rng.normal(size=(n, 3)) + 2 * (np.arange(n) < n // 2)[:, None]
    star = Graph(n, np.c_[np.zeros(n - 1, int), np.arange(1, n)])
    result = solve_network_lasso(losses.SquaredDistance(targets), star, 1.0, max_iter=100)
    # Given the hub, each leaf's cost is Huber's function of its distance.
    limits = np.r_[np.inf, np.ones(n - 1)]
    hub = minimize(lambda x: huber(limits, np.linalg.norm(targets - x, axis=1)).sum(), np.ones(3))
    assert result.objective == pytest.approx(hub.fun, rel=1e-4)


def test_single_precision_gives_way_where_it_holds_the_gap_open(monkeypatch, sweeps):
    X, y = make_city(30_000, n_features=5, random_state=0)
    model = NetworkLassoRegressor(
        graph=KNNGraph(["lat", "lon"], metric="haversine", n_neighbors=60)
    )
    n_iter = model.fit(X, y).n_iter_
    monkeypatch.setattr(_constants, "SINGLE_PRECISION_TOL", np.inf)
    assert n_iter <= 2 * model.fit(X, y).n_iter_


def test_a_graph_that_is_reordered_gives_the_same_answer():
    rng = np.random.default_rng(3)
    n = 12_000
    targets, places = rng.normal(size=(n, 2)), rng.permutation(n + 5)[:n]
    adjacency = Graph.chain(n).to_adjacency().tocoo()
    scattered = type(adjacency)(
        (adjacency.data, (places[adjacency.row], places[adjacency.col])), shape=(n + 5, n + 5)
    )
    moved = np.ones((n + 5, 2))
    moved[places] = targets
    plain = solve_network_lasso(losses.SquaredDistance(targets), Graph.chain(n), 2, tol=1e-8)
    result = solve_network_lasso(losses.SquaredDistance(moved), scattered, 2, tol=1e-8)
    np.testing.assert_allclose(result.x[places], plain.x, atol=2e-3)
    assert (np.delete(result.x, places, axis=0) == 1).all()


@pytest.mark.parametrize("penalty", ["l2", "l1"])
@pytest.mark.parametrize("shape", ["knn", "chain", "grid", "star", "dense"])
def test_critical_alpha_is_a_close_upper_bound(shape, penalty):
    rng = np.random.default_rng(4)
    graph = random_graph(shape, 60, rng)
    targets = rng.normal(size=(graph.n_nodes, 2))
    # The least alpha under which edge forces can balance every node's pull on the mean.
    forces = cp.Variable((graph.n_edges, 2))
    incidence = np.zeros((graph.n_nodes, graph.n_edges))
    incidence[graph.edges.T, np.arange(graph.n_edges)] = [[1], [-1]]
    loads = cp.norm(forces, 2 if penalty == "l2" else "inf", axis=1) / graph.weights
    exact = solve_exactly(cp.max(loads), [incidence @ forces == targets - targets.mean(axis=0)])
    estimate = critical_alpha(losses.SquaredDistance(targets), graph, penalty=penalty)
    assert exact <= estimate <= 2.5 * exact


def test_critical_alpha_where_nothing_fuses():
    loss = losses.SquaredDistance([0.0, 1.0])
    assert critical_alpha(loss, Graph.chain(2), penalty="laplacian") == np.inf
    assert critical_alpha(loss, np.zeros((2, 2))) == 0
    assert critical_alpha(losses.SquaredDistance([1.0, 1.0]), Graph.chain(2)) == 0
