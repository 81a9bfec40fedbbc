import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import Ridge

from sklearn_graphlearn import (
    Graph,
    KNNGraph,
    LabeledGraph,
    NetworkLassoRegressor,
    NetworkLassoSVC,
    RegularizationPath,
)
from sklearn_graphlearn.model_selection import ErrorModel

LASSO = NetworkLassoRegressor(graph=KNNGraph(["east", "north"]))
RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.uniform(size=(5000, 3)), columns=["size", "east", "north"])
NOISE = RANDOM.normal(size=5000)
TRAIN, TEST = slice(1500), slice(1500, None)


def covered(bounds, y):
    return (bounds[:, 0] <= y) & (y <= bounds[:, 1])


@pytest.mark.parametrize("noisy_side", ["east", "size"])
@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_intervals_cover_and_are_wider_where_errors_are_larger(noisy_side, coverage):
    is_noisy = X[noisy_side].to_numpy() > 0.5
    y = 3 * X["size"].to_numpy() + np.where(is_noisy, 1.0, 0.25) * NOISE
    path = RegularizationPath(LASSO).fit(X[TRAIN], y[TRAIN])
    bounds, is_noisy = path.predict_interval(X[TEST], coverage), is_noisy[TEST]
    for side in (is_noisy, ~is_noisy):
        assert covered(bounds, y[TEST])[side].mean() == pytest.approx(coverage, abs=0.06)
    widths = np.diff(bounds)
    assert 3 < widths[is_noisy].mean() / widths[~is_noisy].mean() < 5


def test_a_label_can_tell_the_size_of_errors():
    table = X[["size"]].assign(state=np.where(X["east"] > 0.5, "OR", "WA"))
    y = X["size"] + np.where(table["state"] == "OR", 1.0, 0.25) * NOISE
    graph = LabeledGraph(Graph.from_edgelist([("WA", "OR")]), "state")
    path = RegularizationPath(NetworkLassoRegressor(graph=graph)).fit(table[TRAIN], y[TRAIN])
    widths = table[TEST].assign(width=np.diff(path.predict_interval(table[TEST])))
    assert_allclose(widths.groupby("state")["width"].mean(), [3.29, 0.82], rtol=0.12)


def test_a_transformed_target_gets_intervals_in_its_own_units():
    y = np.exp(3 * X["size"].to_numpy() + 0.4 * NOISE)
    model = TransformedTargetRegressor(LASSO, func=np.log, inverse_func=np.exp)
    path = RegularizationPath(model).fit(X[TRAIN], y[TRAIN])
    hits, size = covered(path.predict_interval(X[TEST]), y[TEST]), X["size"][TEST]
    assert_allclose([hits[size < 0.2].mean(), hits[size > 0.8].mean()], 0.9, atol=0.06)
    assert path.local_coef(X)["size"].mean() == pytest.approx(3, abs=0.1)
    assert path.n_clusters_path_[path.best_index_] == path.n_clusters_


def test_intervals_follow_the_units_and_ignore_rows_of_no_weight():
    y, weights = X["size"].to_numpy()[:300] + NOISE[:300], np.arange(300) % 3
    path = RegularizationPath(Ridge(), alphas=[1])
    bounds = path.fit(X[:300], y, sample_weight=weights).predict_interval(X[TEST])
    path.fit(X[:300], np.where(weights, 2.0**-40 * y, 1e9), sample_weight=weights)
    assert_allclose(2.0**40 * path.predict_interval(X[TEST]), bounds)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array, lambda X: X.to_numpy().tolist()])
def test_an_exact_fit_has_intervals_of_no_width(convert):
    path = RegularizationPath(Ridge(), alphas=[1], cv=2).fit(convert(X[:6]), np.full(6, 7.0))
    assert_allclose(path.predict_interval(convert(X[6:9])), np.full((3, 2), 7.0))


def test_what_has_no_interval_says_so():
    path = RegularizationPath(Ridge(), alphas=[1]).fit(X[:50], X[:50])
    with pytest.raises(ValueError, match="single target"):
        path.predict_interval(X)
    for coverage in (0, 1, 90, np.nan):
        with pytest.raises(ValueError, match="coverage"):
            path.predict_interval(X, coverage)
    assert not hasattr(RegularizationPath(NetworkLassoSVC()), "predict_interval")


def test_no_bound_is_negative_where_no_target_is():
    y = (X["size"] + 0.3 * NOISE).clip(lower=0)
    path = RegularizationPath(Ridge(), alphas=[1])
    assert path.fit(X[TRAIN], y[TRAIN]).predict_interval(X[TEST]).min() == 0
    assert path.fit(X[TRAIN], y[TRAIN] - 1e-3).predict_interval(X[TEST]).min() < -0.1
    with pytest.raises(ValueError, match="exposure"):
        path.predict_interval(X[:2], sample_weight=[1, 2])


def error_model(features, errors, folds):
    """The model of the errors of a prediction of zero."""
    rows = np.arange(len(errors))
    splits = [(rows[folds != fold], rows[folds == fold]) for fold in np.unique(folds)]
    return ErrorModel(features, errors, np.ones(len(rows)), rows, splits, np.zeros(len(rows)))


def test_few_errors_give_the_order_statistics_that_cover_a_new_one():
    # A new error falls in each of the 20 spaces among 19 alike: 16 hold 80%, and 18 hold 90%.
    errors = np.arange(-9.0, 10)
    model = error_model(np.zeros((19, 1)), errors, np.arange(19) % 5)
    ratios = np.sort(model._calibration[1])
    bounds = [model.interval(np.zeros((1, 1)), np.zeros(1), share)[0] for share in (0.8, 0.9)]
    unit = bounds[1][1] / ratios[-1]
    assert_allclose(np.divide(bounds, unit), [ratios[[1, -2]], ratios[[0, -1]]])


def test_rows_of_one_fold_do_not_vouch_for_each_other():
    # Each group has one error, which a forest that saw the group would know.
    groups = np.arange(60).repeat(25)
    features, errors = X.to_numpy(), NOISE**3
    model = error_model(features[groups], errors[groups], groups % 5)
    bounds = model.interval(features[TEST], np.zeros(len(errors[TEST])), 0.9)
    assert covered(bounds, errors[TEST]).mean() > 0.87
