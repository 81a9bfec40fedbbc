"""The graphical lasso's kernels against dense linear algebra."""

import ctypes

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sklearn_graphlearn import StableGraphicalLasso
from sklearn_graphlearn.covariance import _inverse, _solver, solve_graphical_lasso
from sklearn_graphlearn.covariance._inverse import sparse_log_det
from sklearn_graphlearn.covariance._storage import SparseRows
from testbed.graphical_lasso import GRAPHS, duality_gap, hard_problem, objective, sparse_rows


def as_rows(matrix):
    columns = np.argsort(matrix == 0, axis=0, kind="stable").astype(np.uint32, order="C")
    values = np.take_along_axis(matrix, columns, axis=0)
    return SparseRows(np.count_nonzero(matrix, axis=0).astype(np.int64), columns, values)


@given(st.integers(1, 90), st.floats(0, 8), st.sampled_from([0.0, 1 / 6, 1.0]), st.integers(0, 99))
def test_elimination_gives_the_determinant_and_the_inverse(p, degree, dense_share, seed):
    rng, out = np.random.default_rng(seed), np.full((p, p), np.nan)
    matrix = np.triu(rng.normal(size=(p, p)) * (rng.random((p, p)) < degree / p), 1)
    matrix += matrix.T
    singular = matrix - np.linalg.eigvalsh(matrix)[0] * np.eye(p)
    definite, indefinite = singular + 0.01 * np.eye(p), singular - 0.01 * np.eye(p)
    log_det = sparse_log_det(as_rows(definite), True, dense_share, out)
    assert log_det == pytest.approx(np.linalg.slogdet(definite)[1])
    np.testing.assert_allclose(out, np.linalg.inv(definite), atol=1e-9)
    assert sparse_log_det(as_rows(indefinite), True, dense_share, out) == -np.inf


@pytest.mark.parametrize("integer", [ctypes.c_int32, ctypes.c_int64])
def test_lapack_may_take_integers_of_either_width(monkeypatch, integer):
    seen = []

    def factorize(triangle, order, matrix, stride, status):
        order, stride, status = (integer.from_address(it.data) for it in (order, stride, status))
        seen.append((ctypes.string_at(triangle.data, 1), order.value, stride.value))
        status.value = 0

    monkeypatch.setattr(_inverse, "_potrf", factorize)
    assert _inverse.dense_log_det.py_func(np.eye(5), 3, False) == 0
    assert seen == [(b"U", 3, 5)]


@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize("alpha", [0.15, 0.3])
@pytest.mark.parametrize("tol", [1e-1, 1e-4, 1e-9])
def test_the_reported_gap_bounds_the_true_one(graph, alpha, tol):
    sample = np.cov((sparse_rows(160, graph) * np.linspace(0.8, 1.2, 160)).T)
    model = StableGraphicalLasso(alpha, covariance="precomputed", tol=tol).fit(sample)
    assert duality_gap(sample, model) - 1e-11 <= model.dual_gap_ <= tol
    cost = model.costs_[0][0] - 320 * np.log(2 * np.pi)
    assert cost == pytest.approx(objective(sample, model.precision_, alpha))
    np.testing.assert_allclose(model.covariance_ @ model.precision_, np.eye(160), atol=1e-12)
    for matrix in model.covariance_, model.precision_:
        np.testing.assert_array_equal(matrix, matrix.T)


@given(st.integers(0, 10**6))
def test_over_relaxed_sweeps_stay_feasible_and_never_lose(seed):
    sample, alpha, _ = hard_problem(8 * seed)
    solver, cold = _solver._BlockSolver(p := len(sample), 1), np.empty((0, 0))
    problem = sample, np.full((1, p), alpha), np.ones(p), np.arange(p)
    _solver.load_block(*problem, cold, cold, solver.block, solver.dual, solver.coef)
    log_dets = []
    for _ in range(8):
        solver._sweep(0.8)
        np.testing.assert_allclose(solver.dual, solver.dual.T, atol=1e-15)
        assert np.abs(solver.dual - sample).max() <= alpha + 1e-12
        log_dets.append(np.log(np.linalg.eigvalsh(solver.dual)).sum())
    assert np.diff(log_dets).min() > -1e-8


def test_one_alpha_is_a_constant_matrix_of_penalties():
    sample = np.cov((sparse_rows(100, "blocks") * np.linspace(0.5, 2, 100)).T)
    one, matrix = (solve_graphical_lasso(sample, it) for it in (0.4, np.full((100, 100), 0.4)))
    np.testing.assert_array_equal(one.precision, matrix.precision)


@pytest.mark.parametrize("flaw", [None, "rounded", "constant"])
def test_a_precomputed_covariance_is_left_as_it_is(flaw):
    sample = clean = np.corrcoef(sparse_rows(40).T)
    if flaw == "rounded":
        sample = clean + 1e-7 * np.tri(40, k=-1)
    elif flaw == "constant":
        sample = np.pad(clean, (0, 1))
    before = sample.copy()
    fits = [
        StableGraphicalLasso(0.1, covariance="precomputed", tol=1e-10).fit(matrix).precision_
        for matrix in (sample, clean)
    ]
    np.testing.assert_array_equal(sample, before)
    np.testing.assert_allclose(fits[0][:40, :40], fits[1], atol=1e-5)
