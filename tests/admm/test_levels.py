"""The step-size rule and the transfers between levels, each by itself."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sklearn_graphlearn import Graph, losses
from sklearn_graphlearn.admm import _constants as tuning
from sklearn_graphlearn.admm._solve import open_backend
from sklearn_graphlearn.admm._stopping import Goal
from sklearn_graphlearn.admm.penalties import L2, Shared
from sklearn_graphlearn.admm.sweeps import Movement, Steps
from sklearn_graphlearn.admm.sweeps._cycle import StepSizes, balanced, first_steps
from sklearn_graphlearn.admm.sweeps._groups import find_groups
from sklearn_graphlearn.admm.sweeps._transfer import prolong, restrict
from testbed.random_problems import SHAPES, random_graph

powers = st.floats(-9, 9).map(lambda exponent: 10**exponent)


def iterated(graph, alpha, n_iter=14, node_penalty=None):
    """The iteration of a noisy step on a graph, after one run."""
    targets = np.random.default_rng(0).normal(size=(graph.n_nodes, 2))
    targets[: graph.n_nodes // 2, 0] += 5
    with open_backend(
        losses.SquaredDistance(targets), graph, node_penalty, 1, "threads"
    ) as backend:
        goal = Goal(1e-4, 1e-4, np.inf, n_iter, (), 1.0)
        level = backend.begin(L2(), alpha * backend.layout.weights, np.float64, None, goal).level
        level.advance(Steps(2.0, 1.0), n_iter)
    return level.iteration


def incidence(iteration):
    ends, n_nodes = iteration.problem.topology.ends, iteration.problem.n_nodes
    return np.eye(n_nodes)[ends[:, 0]] - np.eye(n_nodes)[ends[:, 1]]


@given(powers, powers)
def test_the_first_sigma_has_the_units_of_a_curvature(length, cost):
    def sigma(length, cost):
        scale, radius = losses.Scale(None, 3 * cost / length**2, 2 * length), np.array([1.0, 4.0])
        radius *= cost / length
        return first_steps(scale, radius, fuses=True).edges * np.sqrt(radius)

    assert_allclose(sigma(length, cost), sigma(1, 1) * cost / length**2)


@pytest.mark.parametrize("best", [1e-6, 0.1, 20])
def test_rho_goes_most_of_the_way_to_where_the_movements_are_equal(best):
    ratio = 1.0
    for _ in range(8):  # fixed distances, in the norms that rho weighs
        ratio = balanced(ratio, primal=ratio, dual=best**2 / ratio)
    assert ratio == pytest.approx(best ** (1 - tuning.ANCHOR))


def test_a_lasting_bias_does_not_carry_rho_off():
    low = high = 1.0
    for _ in range(500):
        low, high = balanced(low, 4.0, 1.0), balanced(high, 1.0, 4.0)
    assert low == pytest.approx(0.5 ** (1 / tuning.ANCHOR - 1))
    assert high == tuning.MAX_STEP
    assert balanced(1.0, 0.0, 1.0) == 1


def test_each_level_is_balanced_by_itself():
    steps = StepSizes(Steps(2.0, 3.0))
    steps.reach(1)
    assert steps[1] == (2, 3)
    steps.balance(1, Movement(1.0, 9.0, 0.0, 0.0, 1.0, np.inf))
    assert steps[1] == pytest.approx((2 * 3 ** (1 - tuning.ANCHOR), 3))
    assert steps[0] == (2 * tuning.CONTRACTED_STEP, 3)


@given(st.sampled_from(SHAPES), st.floats(-3, 3))
def test_each_sweep_lowers_the_dual_objective_of_the_edge_step(shape, exponent):
    iteration = iterated(random_graph(shape, 60, np.random.default_rng(0)), 10**exponent, 1)
    sweeps, y, d = iteration._sweeps, iteration.point.dual, iteration.weights[:, None]
    sweeps.z[:] = np.random.default_rng(1).normal(size=sweeps.z.shape)
    target, D = sweeps.z + incidence(iteration).T @ y / d, incidence(iteration)
    for step in sweeps.first + sweeps.last:
        before = (d * sweeps.z**2).sum()
        step()
        assert_allclose(sweeps.z, target - D.T @ y / d, atol=1e-9)
        assert (d * sweeps.z**2).sum() <= before * (1 + 1e-12)
    assert (np.linalg.norm(y, axis=1) <= iteration.problem.radius * (1 + 1e-12)).all()


@given(st.sampled_from(SHAPES), st.integers(1, 3), st.integers(0, 2**32))
def test_groups_are_spanned_by_trees_of_edges_with_slack(shape, n_steps, seed):
    rng = np.random.default_rng(seed)
    graph = random_graph(shape, 80, rng)
    ends, slack = graph.edges.astype(np.uint32), rng.integers(-1, 3, graph.n_edges) / 2
    labels, count, forest = find_groups(ends, slack, graph.n_nodes, n_steps)
    trees = nx.empty_graph(graph.n_nodes)
    trees.add_edges_from(ends[forest])
    assert nx.is_forest(trees) and (slack[forest] > 0).all()
    groups = {frozenset(np.flatnonzero(labels == label)) for label in range(count)}
    assert groups == set(map(frozenset, nx.connected_components(trees)))
    assert (np.bincount(labels)[labels[ends[slack > 0]]] > 1).all()


@pytest.mark.parametrize("node_penalty", [None, Shared((1,))])
@pytest.mark.parametrize("shape", ["knn", "chain", "grid"])
def test_restriction_keeps_the_objective_and_the_forces(shape, node_penalty):
    fine = iterated(random_graph(shape, 200, np.random.default_rng(1)), 30.0, 14, node_penalty)
    transfer = restrict(fine)
    coarse, members = transfer.coarse, np.eye(transfer.coarse.problem.n_nodes)[transfer.labels]
    assert members.shape[1] <= tuning.MOST_LEFT * len(members)
    forces = [incidence(level).T @ level.point.dual for level in (fine, coarse)]
    assert_allclose(members.T @ forces[0], forces[1], atol=1e-9)
    spread = fine.point._replace(x=members @ coarse.point.x)
    assert_allclose(fine.problem.evaluate(spread)[:2], coarse.problem.evaluate(coarse.point)[:2])


def test_prolongation_carries_a_coarse_optimum_to_every_node():
    fine = iterated(Graph.chain(200), 1e4)
    transfer = restrict(fine)
    transfer.coarse.run(Steps(0.1, 1.0), 3000)
    before = np.abs(fine.residual()).max()
    prolong(fine, transfer)
    assert_allclose(fine.point.x, fine.point.x[[0] * 200], atol=1e-6)
    assert np.abs(fine.residual()).max() < before / 10


def test_nothing_is_contracted_where_little_is_fused():
    assert restrict(iterated(Graph.grid((15, 15)), 1e-3)) is None
