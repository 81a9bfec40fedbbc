"""What a leaf borrows, its laws, and outputs that are redundant or rare."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_t

from sklearn_graphlearn import GoCARTGraphRegressor
from sklearn_graphlearn.covariance import find_redundancy
from testbed.gocart import NULLS


def fit(X, Y, **options):
    return GoCARTGraphRegressor(**options).fit(X, Y)


def edges(model, leaf=0, **options):
    return model.edge_summary(leaf, **options).set_index(["source", "target"])[
        "partial_correlation"
    ]


def test_a_given_shrinkage_is_rows_of_the_parent():
    side = np.repeat([[0], [1]], [40, 160], axis=0)
    y = np.random.default_rng(0).normal(size=200) + 9 * side[:, 0]
    model = fit(side, y, shrinkage=60, distribution="gaussian")
    assert model.means_[0, 0] == pytest.approx((40 * y[:40].mean() + 60 * y.mean()) / 100)
    summary = model.leaf_summary().filter(like="borrowed")
    np.testing.assert_allclose(summary.loc[0], 0.6 * 0.8)  # a fifth of the parent is the leaf


def test_leaves_borrow_what_they_share_and_keep_what_they_do_not():
    rng, step = np.random.default_rng(0), np.arange(400)[:, np.newaxis] // 50
    Y = rng.normal(size=(400, 20)) @ rng.normal(size=(20, 20)) + 40 * step
    summary = fit(step, Y).leaf_summary()
    assert summary["borrowed_graph"].min() > 0.7
    assert summary["borrowed_mean"].max() < 0.02


def test_leaves_with_their_own_sparse_graphs_show_none_of_their_siblings_edges():
    rng, side = np.random.default_rng(0), np.arange(1200) % 3
    Y = rng.normal(size=(1200, 12))
    for k in range(3):
        Y[side == k, 2 * k + 1] += Y[side == k, 2 * k]
    model = fit(side[:, np.newaxis], Y)
    assert [list(model.to_networkx(k).edges) for k in range(3)] == [[(0, 1)], [(2, 3)], [(4, 5)]]


def test_student_leaves_are_the_t_distribution_of_the_rows():
    shape = np.array([[1, 0.6, 0], [0.6, 1, 0], [0, 0, 4]])
    Y, X = multivariate_t([1, 2, 3], shape, df=4, seed=0).rvs(5000), np.zeros((5000, 1))
    model = fit(X, Y, distribution="student")
    freedom = model.degrees_of_freedom_[0]
    scatter = model.covariances_[0] * (freedom - 2) / freedom
    assert freedom == pytest.approx(4, rel=0.2)
    np.testing.assert_allclose(scatter, shape, rtol=0.08)
    law = multivariate_t(model.means_[0], scatter, df=freedom)
    np.testing.assert_allclose(model.score_samples(X, Y), law.logpdf(Y))
    assert model.score_samples(X[:1])[0] == pytest.approx(-law.entropy())
    margin = multivariate_t(model.means_[0, 1:], scatter[1:, 1:], df=freedom)
    np.testing.assert_allclose(model.score_samples(X, Y * [np.nan, 1, 1]), margin.logpdf(Y[:, 1:]))


def test_outliers_make_no_edge_in_student_leaves(draw):
    X, Y = np.zeros((500, 1)), draw(np.ones(500, bool))
    Y[:5, 2:4] = 30
    student, normal = fit(X, Y), fit(X, Y, distribution="gaussian")
    assert abs(student.partial_correlations_[0, 2, 3]) < 0.2 < normal.partial_correlations_[0, 2, 3]
    assert list(edges(student, fdr=0.001).index) == [(0, 1)]


def test_a_linear_mean_is_taken_off_and_put_back(draw):
    rng = np.random.default_rng(1)
    X = pd.DataFrame({"dose": rng.uniform(0, 1e4, 2000), "site": rng.choice(list("abc"), 2000)})
    mean = np.outer(X["dose"] / 1000, np.arange(5)) + 3 * (X[["site"]] == "b").to_numpy()
    Y = mean + draw(X["dose"] > 5000)
    model = fit(X, Y, mean="linear")
    assert model.leaf_summary()["n_edges"].tolist() == [0, 1]
    np.testing.assert_allclose(model.predict(X), mean, atol=0.25)
    assert model.score(X, Y) == pytest.approx(model.score_samples(X).mean(), abs=0.02)


@pytest.mark.parametrize("mean", ["constant", "linear"])
@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize("formula", ["c", "6 - c", "c + d + h", "a + b + c + d + e + f + g + h"])
def test_a_redundant_output_leaves_the_rest_as_it_was(formula, first, mean):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(600, 1))
    Y = pd.DataFrame(NULLS["Gaussian"](rng, (600, 8)) + 2 * (X > 0.5), columns=list("abcdefgh"))
    wider = Y.copy()
    wider.insert(0 if first and "+" in formula else 8, "z", Y.eval(formula))
    before, after = fit(X, Y, mean=mean), fit(X, wider, mean=mean)
    assert after.n_leaves_ == before.n_leaves_
    found = edges(after)
    is_new = np.array(["z" in pair for pair in found.index])
    assert is_new.sum() == 1
    pd.testing.assert_series_equal(found[~is_new], edges(before))
    predicted = pd.DataFrame(after.predict(X), columns=wider.columns)
    np.testing.assert_allclose(predicted["z"], predicted.eval(formula))


def test_a_near_copy_does_not_fill_the_graph():
    Y = np.random.default_rng(0).normal(size=(600, 20))
    Y[:, 1] = Y[:, 0] + 1e-3 * Y[:, 1]
    assert list(edges(fit(np.zeros((600, 1)), Y)).index) == [(0, 1)]


@pytest.mark.parametrize("seed", range(4))
def test_a_rare_output_does_not_make_a_leaf_overconfident(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(6, size=(20_000, 1))
    Y = np.column_stack([rng.normal(size=(20_000, 5)) + 1.5 * X, rng.random(20_000) < 0.01])
    model, pooled = (fit(X[:600], Y[:600], max_depth=depth) for depth in (None, 0))
    assert model.n_leaves_ >= 6
    assert model.score(X[600:], Y[600:]) > pooled.score(X[600:], Y[600:]) + 1


def test_one_row_of_huge_values_makes_no_output_a_copy():
    Y = np.random.default_rng(0).normal(size=(300, 4))
    Y[0] = 1e7
    assert len(find_redundancy(Y).derived) == 0
    assert find_redundancy(Y[:, [0, 1, 2, 0]]).derived.tolist() == [3]


def test_a_copy_fills_the_missing_values_of_its_source(draw):
    X, Y = np.zeros((400, 1)), draw(np.ones(400, bool))
    wider = np.column_stack([Y, 6 - Y[:, 0]])
    wider[::2, 0] = np.nan
    more, plain = (fit(X, it, alpha=0.05, distribution="gaussian") for it in (wider, Y))
    np.testing.assert_allclose(more.covariances_[0, :5, :5], plain.covariances_[0], atol=1e-6)
