import pickle
import sys

import cvxpy as cp
import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_graphlearn import Graph, losses, solve_network_lasso
from sklearn_graphlearn.admm import _topology
from testbed.reference import edge_term

N, P = 13, 3
RNG = np.random.default_rng(0)
TARGETS = RNG.normal(size=(2, P))[np.arange(N) // 7] + 0.4 * RNG.normal(size=(N, P))
DESIGNS = RNG.normal(size=(N, 5, P))
GRAPH = Graph(N, Graph.from_networkx(nx.circular_ladder_graph(6)).edges)  # node 12 is isolated


def simplex(node, x):
    return cp.sum_squares(x - TARGETS[node]) + 2, [x >= 0, cp.sum(x) == 1]


def own_ball(node, x):
    return DESIGNS[node, 0] @ x, [cp.norm(x - TARGETS[node]) <= 1]


def entropy(node, x):
    return 4 * TARGETS[node] @ x - cp.sum(cp.entr(x)), [cp.sum(x) == 1]


def private_slack(node, x):
    slack = cp.Variable(5, nonneg=True)
    return cp.sum(slack) + cp.sum_squares(x) / 2, [DESIGNS[node] @ x >= 1 - slack]


def semidefinite(node, x):
    matrix = cp.bmat([[x[0], x[1]], [x[1], x[2]]])
    return cp.quad_form(x - TARGETS[node], np.eye(P) + 0.5), [matrix >> 0]


def robust_with_gaps(node, x):
    return (cp.sum(cp.huber(DESIGNS[node] @ (x - TARGETS[node]))) if node % 3 else 0), []


def total(objective, x, alpha, penalty="l2"):
    terms, constraints = zip(*(objective(node, x[node]) for node in range(N)), strict=True)
    flat = [constraint for listed in constraints for constraint in listed]
    return sum(terms) + edge_term(x, GRAPH, alpha, penalty), flat


@pytest.mark.parametrize(
    "objective", [simplex, own_ball, entropy, private_slack, semidefinite, robust_with_gaps]
)
@pytest.mark.parametrize(
    ("alpha", "penalty"), [(0, "l2"), (0.3, "l1"), (1, "laplacian"), (5, "l2")]
)
def test_reaches_the_optimum(objective, alpha, penalty):
    loss = losses.CvxpyLoss(objective, (N, P))
    result = solve_network_lasso(loss, GRAPH, alpha, penalty=penalty)
    whole, constraints = total(objective, cp.Variable((N, P)), alpha, penalty)
    optimum = cp.Problem(cp.Minimize(whole), constraints).solve("CLARABEL")
    assert result.objective == pytest.approx(optimum, rel=1e-4, abs=1e-6)
    edges = edge_term(cp.Constant(result.x), GRAPH, alpha, penalty) + cp.Constant(0)
    at_x = loss.value(result.x, np.arange(N)).sum() + edges.value
    assert at_x == pytest.approx(result.objective, rel=1e-5, abs=1e-6)


@pytest.mark.parametrize("unit", [1e-5, 1e5])
def test_units_do_not_matter(unit):
    def solve(unit):
        def objective(node, x):
            return cp.sum_squares(x - unit * TARGETS[node]), [x >= 0, cp.sum(x) == unit]

        return solve_network_lasso(losses.CvxpyLoss(objective, (N, P)), GRAPH, 0.3 * unit)

    assert solve(unit).objective / unit**2 == pytest.approx(solve(1).objective, rel=1e-4)


def test_constraints_hold_and_clusters_are_exact():
    result = solve_network_lasso(losses.CvxpyLoss(simplex, (N, P)), GRAPH, 50.0)
    assert result.x.min() > -1e-7
    assert_allclose(result.x.sum(axis=1), 1, atol=1e-7)
    assert result.clusters.tolist() == [0] * 12 + [1]


def test_a_node_is_stated_once_and_the_loss_pickles():
    calls = []
    loss = losses.CvxpyLoss(lambda node, x: calls.append(node) or simplex(node, x), (N, P))
    first = solve_network_lasso(loss, GRAPH, 0.5)
    loss.value(first.x, np.arange(N))
    again = solve_network_lasso(pickle.loads(pickle.dumps(loss)), GRAPH, 0.5)
    assert calls == list(range(N))
    assert_allclose(again.x, first.x)


def test_two_threads_over_several_batches_match_a_built_in_loss(monkeypatch):
    monkeypatch.setattr(_topology, "BLOCK_SIZE", 1)
    targets, graph = np.random.default_rng(1).normal(size=(150, 2)), Graph.grid((10, 15))
    loss = losses.CvxpyLoss(lambda node, x: cp.sum_squares(x - targets[node]) / 2, targets.shape)
    result = solve_network_lasso(loss, graph, 0.3, n_jobs=2)
    expected = solve_network_lasso(losses.SquaredDistance(targets), graph, 0.3, tol=1e-8)
    assert result.objective == pytest.approx(expected.objective, rel=1e-4)


def test_value_forgives_the_solvers_tolerance_and_no_more():
    def objective(node, x):
        return x[0] - cp.sum(cp.entr(x)), [cp.sum(x) == 1]

    points = np.array([[0.5, 0.5], [1 + 1e-8, -1e-8], [1, 1e-7], [1.001, -0.001], [0.5, 0.501]])
    values = losses.CvxpyLoss(objective, (5, 2)).value(points, np.arange(5))
    assert_allclose(values, [0.5 - np.log(2), 1, 1, np.inf, np.inf], atol=1e-4)


def test_prox_is_a_projection_under_bounds_that_may_be_infinite():
    upper = np.array([1, np.inf, 0])
    loss = losses.CvxpyLoss(lambda node, x: (0, x <= upper), (N, P))
    assert_allclose(
        loss.prox(TARGETS, np.ones(N), np.arange(N)), np.minimum(TARGETS, upper), atol=1e-3
    )


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda x: -cp.norm(x), "DCP"),
        (lambda x: (cp.norm(x), [cp.norm(x) >= 1]), "DCP"),
        (lambda x: cp.square(x), "scalar"),
        (lambda x: None, "Return a convex"),
        (lambda x: cp.sum_squares(x - np.array([0, np.nan, 0])), "NaN"),
        (lambda x: cp.norm(x - cp.Variable(P, integer=True)), "integer"),
        (lambda x: (cp.norm(x), [x >= 1, cp.sum(x) <= 1]), "infeasible"),
        (lambda x: 50 * x[0], "unbounded"),
    ],
)
@pytest.mark.parametrize("alpha", [0, 1])
def test_a_faulty_node_is_named(fault, message, alpha):
    def stated(node, x):
        return fault(x) if node == 4 else cp.norm(x - TARGETS[node])

    with pytest.raises(ValueError, match=r"CvxpyLoss\(stated\).* at node 4\b") as raised:
        solve_network_lasso(losses.CvxpyLoss(stated, (N, P)), GRAPH, alpha)
    assert message in str(raised.value)


def test_a_node_without_a_minimum_may_be_held_by_its_neighbour():
    loss = losses.CvxpyLoss(lambda node, x: x[0] if node else cp.sum_squares(x) / 2, (2, 1))
    assert_allclose(solve_network_lasso(loss, Graph.chain(2), 2.0).x, -1, atol=1e-3)


def test_bad_arguments_and_a_missing_extra(monkeypatch):
    with pytest.raises(ValueError, match="shape must be"):
        losses.CvxpyLoss(simplex, N)
    with pytest.raises(TypeError, match="needs a function"):
        losses.CvxpyLoss(cp.Constant(0), (N, P))
    with pytest.raises(IndexError, match=r"CvxpyLoss\(simplex\) at node 13"):
        losses.CvxpyLoss(simplex, (N + 1, P))
    monkeypatch.setitem(sys.modules, "cvxpy", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[cvxpy\]"'):
        losses.CvxpyLoss(simplex, (N, P))


def test_cvxpy_still_lays_out_its_conic_data_as_we_read_it():
    """CVXPY promises none of this. If it fails, `losses/_conic.py` needs another way in."""
    from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import dims_to_solver_cones

    first, x = cp.Variable(2), cp.Variable(3)
    objective = cp.Minimize(cp.sum(first) + np.array([2, 3, 4]) @ x + 7)
    problem = cp.Problem(objective, [first >= 0, x == 1])
    data, _, inverse = problem.get_problem_data("CLARABEL", ignore_dpp=True)
    start = data["param_prob"].var_id_to_col[x.id]
    assert data["c"][start : start + 3].tolist() == [2, 3, 4]
    assert inverse[-1]["offset"] == 7
    assert [cone.dim for cone in dims_to_solver_cones(data["dims"])] == [3, 2]
