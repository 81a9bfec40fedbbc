"""Units, offsets, huge values and flat directions change neither the answer nor the verdict."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sklearn_graphlearn import (
    Graph,
    LabeledGraph,
    NetworkGraphicalLasso,
    losses,
    solve_network_lasso,
)
from sklearn_graphlearn.admm import _constants
from testbed.harsh_problems import Absolute, Huber, OwnSquares, harsh_problem

GRID = Graph.grid((30, 20))
STEPS = np.repeat([-1.0, 2.0, 0.0], 200)[:, None] + np.random.default_rng(0).normal(
    0, 0.3, (600, 1)
)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore:Solution may")
@pytest.mark.parametrize("seed", range(40))
def test_a_harsh_problem_is_solved_or_warns(seed):
    problem = harsh_problem(seed, (300, 600))
    result = problem.solve(max_iter=100_000 if problem.is_default else 2000)
    assert result.converged or not problem.is_default
    assert not result.converged or problem.excess(result.x, problem.optimum()) <= 1e-4


@given(st.floats(-6, 9), st.floats(-6, 9), st.sampled_from([0, 1e3, 1e7]), st.booleans())
def test_a_users_loss_in_any_units_and_at_any_offset(length, cost, offset, is_huber):
    def solve(unit, cost, offset):
        targets, weights = unit * (STEPS + offset), np.full(600, cost / unit)
        loss = Huber(targets, weights / unit, unit / 2) if is_huber else Absolute(targets, weights)
        return solve_network_lasso(loss, GRID, 2 * cost / unit).objective / cost

    assert solve(10**length, 10**cost, offset) == pytest.approx(solve(1, 1, 0), rel=1e-4)


def test_a_component_on_the_straight_part_of_its_loss_is_not_thrown_far():
    assert harsh_problem(397).solve(max_iter=3000).converged


def test_rounding_that_builds_up_over_a_long_run_ends_single_precision(sweeps):
    assert harsh_problem(416).solve(max_iter=10_000).converged


def test_a_constant_in_the_loss_does_not_loosen_tol():
    class Raised(Absolute):
        def value(self, x, nodes):
            return super().value(x, nodes) + 1e6

    graph, targets = Graph.grid((120, 100)), np.tile(STEPS, (20, 1))
    plain, raised = (
        solve_network_lasso(kind(targets, np.ones(12_000)), graph, 0.7)
        for kind in (Absolute, Raised)
    )
    assert raised.objective - 12_000 * 1e6 == pytest.approx(plain.objective, rel=1e-4)


@pytest.mark.parametrize("code", [-9999, -32768, 1e12, 1e20, -3.4e38])
@pytest.mark.parametrize("size", [30, 150])
def test_a_no_data_border_leaves_the_rest_as_accurate(code, size):
    rng = np.random.default_rng(0)
    raster = np.kron(rng.random((10, 10)), np.ones((size // 10,) * 2))
    raster += rng.normal(0, 0.1, raster.shape)

    def denoise(code, **options):  # any border far enough away pulls alike on the rest
        raster[:, :2] = code
        loss = losses.SquaredDistance(raster.ravel())
        x = solve_network_lasso(loss, Graph.grid(raster.shape), 0.1, **options).x
        return x.reshape(raster.shape)[:, 2:]

    np.testing.assert_allclose(denoise(code), denoise(np.sign(code) * 5, tol=1e-8), atol=0.01)


@pytest.mark.parametrize("filling", [np.nan, np.inf, 1e30, "masked"])
def test_a_cell_of_weight_zero_may_hold_anything(filling):
    is_gap = np.arange(600)[:, None] % 7 == 0
    expected = solve_network_lasso(losses.SquaredDistance(STEPS, weights=~is_gap[:, 0]), GRID, 0.5)
    if filling == "masked":
        loss = losses.SquaredDistance(np.ma.array(STEPS + 1e9 * is_gap, mask=is_gap))
    else:
        loss = losses.SquaredDistance(np.where(is_gap, filling, STEPS), weights=~is_gap[:, 0])
    np.testing.assert_array_equal(solve_network_lasso(loss, GRID, 0.5).x, expected.x)


@pytest.mark.parametrize("gap", [1e-2, 1e-4, 1e-5])
@pytest.mark.parametrize("kind", ["built in", "own", "one node"])
def test_nearly_collinear_features_fit_as_well_as_least_squares(kind, gap):
    rng = np.random.default_rng(0)
    common, difference, noise = rng.normal(size=(3, 600))
    design, targets = np.c_[common, common + gap * difference, np.ones(600)], difference + noise / 5
    best = np.linalg.lstsq(design, targets)[1][0]
    n_nodes = 1 if kind == "one node" else 600
    loss = losses.LeastSquares(design, targets, np.arange(600) % n_nodes, n_nodes)
    loss = OwnSquares(design, targets) if kind == "own" else loss
    result = solve_network_lasso(loss, GRID if n_nodes > 1 else Graph.chain(1), 1000.0)
    assert result.objective == pytest.approx(best, rel=1e-4)


def test_a_target_far_from_zero_keeps_its_residuals():
    rng = np.random.default_rng(0)
    design, targets = np.c_[rng.normal(size=6000), np.ones(6000)], rng.normal(size=6000)
    near, far = (
        solve_network_lasso(losses.LeastSquares(design, t, np.arange(6000) % 600, 600), GRID, 1.0)
        for t in (targets, targets + 1e9)
    )
    assert far.objective == pytest.approx(near.objective, rel=1e-4)


@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_precisions_of_nearly_collinear_variables_are_not_taken_for_settled(penalty, monkeypatch):
    monkeypatch.setattr(_constants, "POLISH_ITERATIONS", 0)  # as on a large problem
    rows, nodes = np.random.default_rng(0).normal(size=(480, 6)), np.arange(480) // 60
    rows[:, 1] = rows[:, 0] + np.where(nodes < 4, 0.005, 0.02) * rows[:, 1]
    graph = LabeledGraph(Graph.chain(8), 6)
    model = NetworkGraphicalLasso(1e-5, fusion=0.001, penalty=penalty, graph=graph)
    default, tight = (
        model.set_params(tol=tol).fit(np.c_[rows, nodes]).precisions_ for tol in (1e-4, 1e-8)
    )
    np.testing.assert_allclose(*(np.linalg.slogdet(p)[1] for p in (default, tight)), atol=0.04)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_steps_too_long_for_the_proxs_precision_do_not_overflow(sweeps):
    problem = harsh_problem(1002, (20_000, 20_000))
    assert problem.objective(problem.solve(max_iter=250).x) < 2 * 21_549  # CVXPY's optimum
