import cvxpy as cp
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.covariance import GraphicalLasso
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_graphlearn import StableGraphicalLasso
from sklearn_graphlearn.covariance import _solver
from sklearn_graphlearn.datasets import make_drifting_graphs
from testbed.graphical_lasso import duality_gap, hard_problem, objective, sparse_rows


def fit_matrix(sample, alpha, **options):
    return StableGraphicalLasso(alpha, covariance="precomputed", **options).fit(sample)


def assert_definite_inverses(model):
    units = np.sqrt(np.outer(*[model.covariance_.diagonal()] * 2))
    assert np.linalg.eigvalsh(model.precision_ * units)[0] > 0
    product = (model.covariance_ / units) @ (model.precision_ * units)
    np.testing.assert_allclose(product, np.eye(len(units)), atol=1e-4)


@parametrize_with_checks([StableGraphicalLasso(warm_start=True), StableGraphicalLasso("auto")])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_two_thousand_hard_matrices_are_solved():
    for seed in range(2000):
        sample, alpha, kind = hard_problem(seed)
        model = fit_matrix(sample, alpha)
        assert duality_gap(sample, model) <= 1e-4, (seed, kind)
        units = np.sqrt(np.outer(*[model.covariance_.diagonal()] * 2))
        inverse = np.linalg.inv(model.precision_ * units)
        np.testing.assert_allclose(inverse, model.covariance_ / units, atol=1e-7)


@pytest.mark.parametrize(("p", "alpha"), [(5, 0.01), (20, 0.1), (80, 0.25)])
@pytest.mark.parametrize("assume_centered", [False, True])
def test_agrees_with_scikit_learn(p, alpha, assume_centered):
    X = 1.2 * sparse_rows(p) + 0.1
    options = {"alpha": alpha, "tol": 1e-8, "assume_centered": assume_centered}
    ours = StableGraphicalLasso(**options).fit(X)
    theirs = GraphicalLasso(enet_tol=1e-12, **options).fit(X)
    for name in "precision_", "covariance_", "location_":
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-5)
    np.testing.assert_array_equal(ours.precision_ != 0, theirs.precision_ != 0)
    assert ours.costs_[-1][0] == pytest.approx(theirs.costs_[-1][0])
    assert ours.score(X) == pytest.approx(theirs.score(X), abs=1e-4)


def test_a_matrix_of_penalties_agrees_with_cvxpy():
    sample = np.cov(sparse_rows(6).T)
    alpha = np.triu(np.random.default_rng(0).uniform(0, 0.1, (6, 6)), 1)
    alpha[0, 1] = alpha[2, 3] = 0
    alpha += alpha.T
    precision = cp.Variable((6, 6), symmetric=True)
    cost = cp.trace(sample @ precision) - cp.log_det(precision)
    cost += cp.sum(cp.multiply(alpha, cp.abs(precision)))
    cp.Problem(cp.Minimize(cost), [precision[2, 3] == 0]).solve(cp.CLARABEL)
    alpha[2, 3] = alpha[3, 2] = np.inf
    model = fit_matrix(sample, alpha)
    assert model.precision_[2, 3] == 0
    np.testing.assert_allclose(model.precision_, precision.value, atol=1e-3)


def test_the_ends_of_the_path():
    sample = np.cov(sparse_rows(8).T)
    np.testing.assert_allclose(fit_matrix(sample, 0).precision_, np.linalg.inv(sample), atol=1e-4)
    np.testing.assert_allclose(fit_matrix(sample, np.inf).precision_, np.diag(1 / np.diag(sample)))


@given(st.integers(0, 10**6), st.floats(0.01, 100))
def test_a_warm_start_changes_no_answer(seed, factor):
    sample, alpha, _ = hard_problem(seed)
    other = np.cov(np.random.default_rng(seed).normal(size=(len(sample), 3))) * factor
    for before in other, sample, np.eye(2):
        warm = fit_matrix(before, alpha * factor, warm_start=True)
        assert duality_gap(sample, warm.set_params(alpha=alpha).fit(sample)) <= 1e-4


def test_a_warm_start_saves_sweeps():
    sample = np.corrcoef(sparse_rows(50).T)
    model = fit_matrix(sample, 0.05, warm_start=True)
    assert model.n_iter_ > 2 >= model.fit(sample).n_iter_


@given(st.integers(0, 10**6), st.floats(1e-4, 1e4))
def test_order_and_units_do_not_matter(seed, unit):
    sample, alpha, _ = hard_problem(8 * seed)
    order = np.ix_(*[np.random.default_rng(seed).permutation(len(sample))] * 2)
    moved = fit_matrix(unit * sample[order], unit * alpha).precision_ * unit
    expected = objective(sample, fit_matrix(sample, alpha).precision_, alpha)
    assert objective(sample[order], moved, alpha) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("alpha", [0, 1e-7, 0.01, "auto"])
@pytest.mark.parametrize("n_rows", [2, 10, 100])
def test_singular_data_on_wild_scales(alpha, n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 20))
    X[:, 1], X[:, 2], X[:, 3] = 0.1, X[:, 0], X[:, 4] - X[:, 5]
    model = StableGraphicalLasso(alpha).fit(X * np.geomspace(1e-6, 1e6, 20))
    assert_definite_inverses(model)
    assert np.count_nonzero(model.precision_[1]) == 1


def test_a_sweep_can_be_interrupted_after_any_column(monkeypatch):
    sample = np.corrcoef(sparse_rows(20).T)
    whole = fit_matrix(sample, 0.05).precision_
    monkeypatch.setattr(_solver, "_FLOPS_BETWEEN_INTERRUPTS", 1.0)
    np.testing.assert_array_equal(fit_matrix(sample, 0.05).precision_, whole)


@pytest.mark.parametrize(
    "convert",
    [pd.DataFrame, pl.DataFrame, np.asfortranarray, np.int32, np.float32, np.ndarray.tolist],
)
def test_containers_give_the_same_fit(convert):
    X = np.round(3 * sparse_rows(6))
    X.flags.writeable = False
    np.testing.assert_allclose(
        StableGraphicalLasso().fit(convert(X)).precision_, StableGraphicalLasso().fit(X).precision_
    )


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({}, pd.DataFrame({"a": [1, 2, 3], "b": [1, np.nan, 2]}), "'b' of X contains NaN"),
        ({}, np.array([[1, np.inf], [2, 3]]), "Column 1 of X"),
        ({}, np.ma.masked_equal([[1, 2], [3, -999], [4, 4]], -999), "Column 1 of X contains NaN"),
        ({}, pd.DataFrame({"a": [1, 2, 3], "kind": list("uvw")}), "'kind'"),
        ({"covariance": "precomputed"}, np.array([[1, np.nan], [np.nan, 1]]), "NaN"),
        ({"covariance": "precomputed"}, np.diag([1.0, -1]), "negative variance"),
        ({"alpha": -1}, np.eye(3), "non-negative"),
        ({"alpha": np.ones((2, 2))}, np.eye(3), "3 x 3"),
        ({"alpha": np.tri(3)}, np.eye(3), "symmetric"),
        ({"tol": 0}, np.eye(3), "tol"),
        ({"alpha": "cv"}, np.eye(3), "auto"),
        ({"alpha": "auto", "covariance": "precomputed"}, np.eye(3), "holds out rows"),
        ({"covariance": "precomputed"}, np.ones((3, 2)), "square"),
        ({"covariance": "precomputed"}, np.tri(3), "symmetric"),
        ({"covariance": "precomputed"}, 3 - 2 * np.eye(3), "semi-definite"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_fit(options, X, message):
    model = StableGraphicalLasso().fit(np.eye(4)).set_params(**options)
    with pytest.raises(ValueError, match=message):
        model.fit(X)
    assert not [name for name in vars(model) if name.endswith("_")]


@pytest.mark.parametrize("option", [{"mode": "lars"}, {"enet_tol": 1e-8}, {"eps": 1e-9}])
def test_a_parameter_without_effect_says_so(option):
    with pytest.warns(match=f"{next(iter(option))} has no effect"):
        model = StableGraphicalLasso(**option).fit(X := sparse_rows(6))
    np.testing.assert_array_equal(model.precision_, StableGraphicalLasso().fit(X).precision_)


def test_stopping_short_warns():
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        model = StableGraphicalLasso(0.02, max_iter=1, tol=1e-10).fit(sparse_rows(20))
    assert_definite_inverses(model)


def test_one_sweep_on_a_hard_matrix_still_gives_a_model():
    X = np.random.default_rng(0).normal(size=(5, 30))
    with pytest.warns(ConvergenceWarning):
        assert_definite_inverses(StableGraphicalLasso(1e-4, max_iter=1).fit(X))


def test_auto_finds_a_sparse_graph_whatever_the_order_and_units():
    data = make_drifting_graphs(1500, change_probability=0, random_state=0)
    model = StableGraphicalLasso("auto").fit(data.target)
    np.testing.assert_array_equal(model.precision_ != 0, data.precisions[0] != 0)
    units = np.geomspace(1e-6, 1e6, 20)
    moved = StableGraphicalLasso("auto").fit(data.target[::-1] * units)
    assert moved.alpha_ == pytest.approx(model.alpha_)
    rescaled = moved.precision_ * np.outer(units, units)
    np.testing.assert_allclose(rescaled, model.precision_, atol=1e-3)
    again = StableGraphicalLasso(model.penalty_).fit(data.target)
    np.testing.assert_allclose(again.precision_, model.precision_, atol=1e-3)


@pytest.mark.parametrize("n_rows", [30, 300])
def test_auto_predicts_a_dense_graph_about_as_well_as_the_best_alpha(n_rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 3)) @ rng.normal(size=(3, 20)) + rng.normal(size=(5000, 20))
    X /= X.std(axis=0)
    auto, *fixed = (
        StableGraphicalLasso(alpha).fit(X[:n_rows]).score(X[n_rows:])
        for alpha in ["auto", *np.geomspace(0.003, 0.5, 10)]
    )
    assert auto > max(fixed) - 0.05 - 10 / n_rows


def test_a_repeated_column_does_not_fill_the_graph():
    X = np.random.default_rng(0).normal(size=(600, 20))
    frame = pd.DataFrame(X).add_prefix("item").assign(reverse=6 - X[:, 0])
    model = StableGraphicalLasso("auto").fit(frame)
    assert list(model.to_networkx().edges) == [("item0", "reverse")]
    assert model.edge_summary()["partial_correlation"].tolist() == [pytest.approx(-1, abs=1e-4)]
