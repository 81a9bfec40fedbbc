"""The method for losses made of rows: where it is chosen, how soon it ends, and its safeguards."""

import networkx as nx
import numpy as np
import pytest

from sklearn_graphlearn import (
    Graph,
    KNNGraph,
    NetworkLassoLogisticRegression,
    NetworkLassoPoissonRegressor,
    NetworkLassoQuantileRegressor,
    NetworkLassoRegressor,
    NetworkLassoSVC,
    losses,
    solve_network_lasso,
)
from sklearn_graphlearn.admm import _constants, _topology
from sklearn_graphlearn.admm._solve import open_backend
from sklearn_graphlearn.admm.penalties import L1, L2, Laplacian, Shared, Sparsity
from sklearn_graphlearn.datasets import make_city
from testbed.harsh_counts import harsh_count_problem
from testbed.harsh_problems import PATHS, harsh_problem, solve_warm

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
MAY_WARN = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X, PRICE = make_city(3000, random_state=0)
MAP, GRID = KNNGraph(["lat", "lon"], metric="haversine"), Graph.grid((40, 40))


def squares(n_nodes, p=3):
    rng = np.random.default_rng(0)
    design = rng.normal(size=(n_nodes, p))
    targets = design[:, 0] * np.arange(n_nodes) / n_nodes + rng.normal(size=n_nodes) / 4
    return losses.LeastSquares(design, targets, np.arange(n_nodes), n_nodes, ridge=1e-3)


@pytest.mark.parametrize(
    ("loss", "graph", "penalty", "node_penalty", "expected"),
    [
        (squares(1600), GRID, L2(), None, True),
        (squares(1600), GRID, L2(), Shared((0,)), True),
        (squares(1600), Graph.chain(1600), Laplacian(), None, True),
        (squares(1600), Graph.from_networkx(nx.star_graph(1599)), L2(), None, True),
        (squares(1600), Graph.chain(1600), L2(), None, False),
        (squares(1600, 65), GRID, L2(), None, False),
        (squares(1600), GRID, L1(), None, False),
        (squares(1600), GRID, L2(), Sparsity((1.0,) * 3), False),
        (losses.SquaredDistance(np.eye(1600, 3)), GRID, L2(), None, False),
    ],
)
def test_the_kind_of_problem_chooses_the_method(loss, graph, penalty, node_penalty, expected):
    with open_backend(loss, graph, node_penalty, 1, "threads") as backend:
        assert backend.splits(penalty) == expected


@pytest.mark.parametrize(
    ("model", "y", "most"),
    [
        *((NetworkLassoRegressor(alpha), PRICE, 40) for alpha in (0.03, 0.5, 30)),
        (NetworkLassoRegressor(shared=["age"]), PRICE, 30),
        (NetworkLassoRegressor(shared="all"), PRICE, 30),
        (NetworkLassoRegressor(penalty="laplacian"), PRICE, 6),
        (NetworkLassoLogisticRegression(), np.median(PRICE) < PRICE, 40),
        (NetworkLassoPoissonRegressor(), PRICE // 50, 40),
        (NetworkLassoSVC(), np.median(PRICE) < PRICE, 100),
        (NetworkLassoQuantileRegressor(), PRICE, 100),
    ],
)
def test_a_table_takes_few_iterations_to_the_optimum_of_the_sweeps(model, y, most, request):
    objective = model.set_params(graph=MAP).fit(X, y).objective_
    assert model.n_iter_ <= most
    request.getfixturevalue("sweeps")
    assert objective == pytest.approx(model.fit(X, y).objective_, rel=1e-4)


def test_the_descent_under_log_ends_as_low_as_convex_solves_alone(request):
    model = NetworkLassoRegressor(graph=MAP, penalty="log")
    objective = model.fit(X, PRICE).objective_
    request.getfixturevalue("sweeps")
    assert objective <= 1.005 * model.fit(X, PRICE).objective_


def test_rows_of_three_vectors_reach_the_optimum_of_the_sweeps(request):
    arguments = squares(1600, 40), GRID, 1.0
    objective = solve_network_lasso(*arguments).objective
    request.getfixturevalue("sweeps")
    assert objective == pytest.approx(solve_network_lasso(*arguments).objective, rel=1e-4)


@pytest.mark.parametrize("node_penalty", [None, Shared((1,))])
def test_threads_give_the_numbers_of_one(node_penalty, monkeypatch):
    arguments, options = (squares(1600), GRID, 0.3), {"node_penalty": node_penalty}
    unblocked = solve_network_lasso(*arguments, **options)
    monkeypatch.setattr(_topology, "BLOCK_SIZE", 1)
    one, two = (solve_network_lasso(*arguments, **options, n_jobs=n_jobs) for n_jobs in (1, 2))
    np.testing.assert_array_equal(one.x, two.x)
    assert one.objective == pytest.approx(unblocked.objective, rel=1e-4)


@pytest.mark.parametrize(
    "earlier", [{}, {"penalty": "l1"}, {"node_penalty": Sparsity((0.1,) * 3)}, {"penalty": "log"}]
)
def test_a_start_from_another_kind_of_problem_does_no_harm(earlier):
    arguments, shared = (squares(1600), GRID, 0.3), Shared((0,))
    init = solve_network_lasso(*arguments, **earlier)
    warm, cold = (
        solve_network_lasso(*arguments, node_penalty=shared, init=i) for i in (init, None)
    )
    assert warm.objective == pytest.approx(cold.objective, rel=1e-4)


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(23, id="a cycle overshoots"),
        pytest.param(36, id="rows slide along their hinges"),
        pytest.param(93, id="a warm start looks settled"),
        pytest.param(142, id="conjugate gradients pause"),
        pytest.param(212, id="a few edges hold whole regions"),
        pytest.param(436, id="rows far stiffer than edges", marks=MAY_WARN),
        pytest.param(542, id="conjugate gradients stall"),
    ],
)
def test_harsh_paths_end_within_tol_without_the_polish_of_small_problems(seed, monkeypatch):
    monkeypatch.setattr(_constants, "POLISH_ITERATIONS", 0)
    problem = harsh_problem(seed)
    optimum = problem.optimum()
    for factors in (), *PATHS.values():
        assert problem.excess(solve_warm(problem, factors, max_iter=1000).x, optimum) <= 1e-4


@pytest.mark.parametrize(
    ("loss_type", "code"),
    [(losses.LeastSquares, -1e8), (losses.LeastSquares, -3.4e38), (losses.Pinball, -1e8)],
)
def test_a_huge_target_leaves_the_other_nodes_as_accurate(loss_type, code):
    def solve(huge, **options):  # any target far enough away pulls alike on the rest
        targets = np.r_[huge, np.sin(np.arange(1, 10_000) / 500)]
        loss = loss_type(np.ones((10_000, 1)), targets, np.arange(10_000), 10_000)
        return solve_network_lasso(loss, Graph.grid((100, 100)), 0.1, **options).x[1:]

    np.testing.assert_allclose(solve(code, max_iter=500), solve(-9.0, tol=1e-5), atol=0.02)


@pytest.mark.parametrize("factor", [1e2, 1e5, 1e8])
def test_a_quantile_model_follows_wild_targets_in_few_iterations(factor):
    y = np.array(PRICE[:1000], float)
    y[::200] *= factor
    model = NetworkLassoQuantileRegressor(0.05, graph=MAP, max_iter=400).fit(X[:1000], y)
    assert model.n_iter_ < 400


@pytest.mark.parametrize("alpha", [1e-300, 1e-40, 1e10])
def test_an_extreme_alpha_gives_separate_models_or_one(alpha):
    loss, one_node = squares(1600), np.zeros(1600, int)
    limit = (loss, GRID) if alpha < 1 else (loss.merge(one_node), Graph.chain(1))
    expected = solve_network_lasso(*limit, 0).objective
    assert solve_network_lasso(loss, GRID, alpha).objective == pytest.approx(expected, rel=1e-4)


@pytest.mark.slow
def test_clusters_that_creep_along_collinear_features_are_not_taken_for_settled(monkeypatch):
    monkeypatch.setattr(_constants, "POLISH_ITERATIONS", 0)
    problem = harsh_count_problem(79, "poisson")
    optimum = problem.optimum()
    for factors in PATHS.values():
        assert problem.excess(solve_warm(problem, factors, max_iter=2000).x, optimum) <= 1e-4
