"""Rows that are incomplete, or that count for more or less."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

from sklearn_graphlearn import GoCARTGraphRegressor, RegularizationPath
from sklearn_graphlearn.covariance import log_density
from testbed.gocart import NULLS

STEP = np.arange(600)
OPTIONS = [{}, {"mean": "linear"}, {"distribution": "gaussian"}, {"split_on": "graph"}]
OPTIONS += [{"criterion": "penalized"}]


def fit(X, Y, groups=None, sample_weight=None, **options):
    return GoCARTGraphRegressor(**options).fit(X, Y, groups, sample_weight)


def punch(Y, share, seed=0):
    return np.where(np.random.default_rng(seed).random(Y.shape) < share, np.nan, Y)


@given(st.integers(0, 1000))
def test_a_row_with_missing_values_scores_the_margin_of_what_it_has(seed):
    rng = np.random.default_rng(seed)
    covariance, rows = np.cov(rng.normal(size=(4, 9))), punch(rng.normal(size=(6, 4)), 0.4, seed)
    expected = [
        multivariate_normal(cov=covariance[np.ix_(seen, seen)]).logpdf(row[seen])
        if seen.any()
        else 0
        for row, seen in zip(rows, ~np.isnan(rows), strict=True)
    ]
    found = log_density(rows, np.linalg.inv(covariance), np.inf)
    np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("options", OPTIONS)
def test_a_change_is_found_though_no_row_is_complete(draw, options):
    X = np.random.default_rng(1).uniform(size=(3000, 2))
    Y = draw(X[:, 0] > 0.4, p=8)
    Y[np.arange(3000), np.arange(3000) % 8] = np.nan
    model = fit(X, np.ma.masked_invalid(Y), **options)
    assert model.tree_.threshold == [pytest.approx(0.4, abs=0.02), None, None]
    assert model.partial_correlations_[:, 0, 1] == pytest.approx([0, 0.8], abs=0.05)
    assert model.edge_differences(0, 1)["change"].tolist() == ["gained"]


def test_missing_values_that_follow_a_covariate_are_no_change():
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X, Y = rng.uniform(size=(1500, 2)), NULLS["Gaussian"](rng, (1500, 8))
        Y[X[:, 0] > 0.5] = punch(Y[X[:, 0] > 0.5], 0.3, seed)
        Y[X[:, 1] > 0.7, 0] = np.nan
        assert fit(X, Y).n_leaves_ == 1


def test_missing_values_that_follow_another_output_do_not_bias_the_mean(draw):
    Y = draw(np.ones(4000, bool))
    Y[Y[:, 0] > 0.3, 1] = np.nan
    assert np.nanmean(Y[:, 1]) < -0.4
    assert fit(np.zeros((4000, 1)), Y).means_[0, 1] == pytest.approx(0, abs=0.08)


@pytest.mark.parametrize(
    ("column", "like_gaps", "rules"),
    [
        (STEP * 1.0, STEP < 200, ["(x <= 199.5 or missing)", "x > 199.5"]),
        (STEP * 1.0, STEP >= 200, ["x <= 199.5", "(x > 199.5 or missing)"]),
        (STEP * 1.0, STEP < 0, ["x is not missing", "x is missing"]),
        (pd.date_range("2020", periods=600), STEP < 0, ["x is not missing", "x is missing"]),
        (np.array(list("abc"))[STEP // 200], STEP < 200, ["x in {a, missing}", "x in {b, c}"]),
    ],
)
def test_a_missing_covariate_goes_to_the_side_that_it_is_like(draw, column, like_gaps, rules):
    is_gap = STEP % 5 == 2
    X, changed = pd.DataFrame({"x": pd.Series(column).mask(is_gap)}), is_gap | like_gaps
    model = fit(X, draw(changed) + 10 * changed[:, np.newaxis])
    assert model.leaf_summary()["rule"].tolist() == rules
    np.testing.assert_array_equal(model.apply(X) == model.apply(X)[2], changed)


def test_a_missing_value_that_training_never_had_follows_the_larger_side(draw):
    for cut, leaf in (100, 1), (500, 0):
        model = fit(STEP[:, np.newaxis], draw(STEP < 0) + 10 * (STEP[:, np.newaxis] >= cut))
        assert model.apply([[np.nan]]).tolist() == [leaf]


@pytest.mark.parametrize("options", OPTIONS)
def test_weights_in_any_unit_are_repeated_rows(draw, options):
    rng = np.random.default_rng(1)
    X, counts = rng.uniform(size=(600, 2)), rng.integers(4, size=600)
    Y = draw(X[:, 0] > 0.5)
    repeated = fit(X.repeat(counts, axis=0), Y.repeat(counts, axis=0), **options)
    weighted = fit(X, Y, sample_weight=counts / counts.sum(), **options)
    assert weighted.n_leaves_ == 2
    np.testing.assert_allclose(weighted.precisions_, repeated.precisions_, atol=1e-3)


def test_one_leaf_has_the_weighted_moments(draw):
    Y, weights = draw(STEP > 300), np.random.default_rng(1).exponential(size=600)
    model = fit(np.zeros((600, 1)), Y, sample_weight=weights, alpha=0, distribution="gaussian")
    np.testing.assert_allclose(model.means_[0], np.average(Y, axis=0, weights=weights))
    expected = np.cov(Y.T, aweights=weights, bias=True)
    np.testing.assert_allclose(model.covariances_[0], expected, atol=1e-3)


def test_rows_of_next_to_no_weight_make_no_split(draw):
    is_junk = STEP[:, np.newaxis] > 500
    weights = np.where(is_junk[:, 0], 1e-9, 1)
    assert fit(STEP[:, np.newaxis], draw(STEP < 0) + 9 * is_junk, None, weights).n_leaves_ == 1


def test_a_path_passes_weights_on(draw):
    X, Y, weights = STEP[:, np.newaxis] % 2, draw(STEP % 2 == 1), 1.0 + STEP % 3
    path = RegularizationPath(GoCARTGraphRegressor(), alphas=[0.2], cv=2)
    path.fit(X, Y, sample_weight=weights)
    np.testing.assert_allclose(path.precisions_, fit(X, Y, None, weights, alpha=0.2).precisions_)


@pytest.mark.parametrize(
    "groups", [STEP[1:], np.where(STEP == 3, None, "a"), np.ones((600, 2)), STEP / 7]
)
def test_bad_groups_are_refused(draw, groups):
    with pytest.raises(ValueError, match="groups"):
        fit(STEP[:, np.newaxis], draw(STEP < 0), groups)


def test_missing_values_do_not_shrink_the_variances():
    Y = np.random.default_rng(0).normal(size=(2000, 4))
    model = fit(np.zeros((2000, 1)), punch(Y, 0.4), distribution="gaussian")
    assert model.covariances_[0].diagonal() == pytest.approx(np.nanvar(punch(Y, 0.4), 0), rel=0.1)
