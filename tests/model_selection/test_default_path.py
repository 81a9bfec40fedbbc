import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_score

from sklearn_graphlearn import (
    Graph,
    KNNGraph,
    LabeledGraph,
    NetworkLassoLogisticRegression,
    NetworkLassoRegressor,
    NetworkLassoSVC,
    RegularizationPath,
)
from sklearn_graphlearn.selection._alphas import select, tabulate, walk_alphas

PLANE = KNNGraph(["east", "north"])
FOLD_EFFECTS = np.array([-0.02, -0.01, 0, 0.01, 0.02])


def quarters(n_rows, seed=0):
    """Rows on a square whose four quarters have different linear scores."""
    random = np.random.default_rng(seed)
    places, features = random.uniform(size=(n_rows, 2)), random.normal(size=(n_rows, 3))
    zone, slopes = (places > 0.5) @ [1, 2], 1 + 0.7 * random.normal(size=(4, 3))
    X = pd.DataFrame(np.c_[features, places], columns=["a", "b", "c", "east", "north"])
    return X, (features * slopes[zone]).sum(axis=1) + np.array([0, 1.5, -1, 2])[zone], random


def walk(curve, selection="plateau"):
    scores = {}

    def score(alpha):
        assert alpha not in scores and 1e-2 <= alpha <= 1e4
        return scores.setdefault(alpha, curve(alpha) + FOLD_EFFECTS)

    walk_alphas(1e-2, 1e4, selection, score)
    alphas, table = tabulate(scores)
    return alphas[select(alphas, table, selection)], len(alphas)


@settings(derandomize=True, deadline=None)
@given(st.floats(np.log(1e-2), np.log(1e4)), st.floats(0.01, 1))
def test_the_walk_finds_a_peak_anywhere_in_the_range(peak, curvature):
    def curve(alpha):
        return -curvature * (np.log(alpha) - peak) ** 2

    alpha, count = walk(curve)
    assert curve(alpha) > -max(0.01, curvature * np.log(1.33) ** 2) and count <= 20


@pytest.mark.parametrize("cliff", [0.02, 0.3, 7.0, 300.0])
def test_the_walk_ends_at_the_fused_edge_of_a_plateau(cliff):
    alpha, count = walk(lambda alpha: float(alpha <= cliff))
    assert cliff / 1.33 < alpha <= cliff and count < 20


def test_a_gain_that_every_fold_shows_counts_and_a_smaller_noisy_one_does_not():
    alphas, wobble = np.array([1.0, 2.0]), np.array([1, -1, 1, -1, 0]) / 100
    assert select(alphas, np.array([FOLD_EFFECTS, FOLD_EFFECTS - 2e-4]), "plateau") == 0
    assert select(alphas, np.array([FOLD_EFFECTS, FOLD_EFFECTS - 2e-4 + wobble]), "plateau") == 1


def test_a_fold_that_no_alpha_can_score_is_left_out():
    scores = np.array([[0.1, np.nan, 0.2], [0.3, -np.inf, 0.4], [0.9, np.nan, np.nan]])
    assert select(np.arange(3.0), scores, "plateau") == 1


def test_the_default_is_as_accurate_as_twenty_alphas_with_half_as_many():
    X, y, random = quarters(2600)
    y += 0.5 * random.normal(size=len(y))
    default = RegularizationPath(NetworkLassoRegressor(graph=PLANE)).fit(X[:600], y[:600])
    thorough = clone(default).set_params(alphas=20).fit(X[:600], y[:600])
    errors = [1 - path.score(X[600:], y[600:]) for path in (default, thorough)]
    assert len(default.alphas_) <= 10 and errors[0] < 1.02 * errors[1]
    assert default.best_estimator_.tol == default.estimator.tol


@pytest.mark.parametrize("unit", [1e-9, 1 / 400, 1e6])
@pytest.mark.parametrize("cls", [NetworkLassoRegressor, NetworkLassoLogisticRegression])
def test_the_unit_of_the_weights_changes_nothing(cls, unit):
    X, y, random = quarters(1400)
    y += random.normal(size=len(y))
    y, weights = y if cls is NetworkLassoRegressor else y > 0.5, random.uniform(0.5, 1.5, 400)
    plain, scaled = (
        RegularizationPath(cls(graph=PLANE)).fit(X[:400], y[:400], sample_weight=weights * factor)
        for factor in (1, unit)
    )
    assert scaled.score(X[400:], y[400:]) == pytest.approx(plain.score(X[400:], y[400:]), abs=0.01)
    direct = cls(graph=PLANE, **scaled.best_params_).fit(X[:400], y[:400], weights * unit)
    assert_allclose(direct.coef_, scaled.coef_)


def test_rare_positives_get_probabilities_as_good_as_a_pooled_models():
    X, scores, random = quarters(8000)
    y = random.logistic(size=len(X)) < 0.5 * scores - 4.7
    path = RegularizationPath(NetworkLassoLogisticRegression(graph=PLANE)).fit(X[:800], y[:800])
    pooled = LogisticRegression().fit(X.iloc[:800, :3], y[:800]).predict_proba(X.iloc[800:, :3])
    assert log_loss(y[800:], path.predict_proba(X[800:])) < 1.03 * log_loss(y[800:], pooled)


@pytest.mark.parametrize(
    ("cls", "scoring"),
    [(NetworkLassoLogisticRegression, "neg_log_loss"), (NetworkLassoSVC, "accuracy")],
)
def test_probabilities_are_scored_by_log_loss(cls, scoring):
    X, scores, _ = quarters(150)
    y, cv = np.array(["low", "mid", "high"])[np.digitize(scores, [-1, 1])], StratifiedKFold(3)
    path = RegularizationPath(cls(graph=PLANE, tol=1e-6), cv=cv).fit(X, y)
    expected = cross_val_score(path.best_estimator_, X, y, cv=cv, scoring=scoring).mean()
    assert path.score_name_ == scoring and path.best_score_ == pytest.approx(expected, abs=0.01)


def test_balanced_classes_are_scored_as_balanced():
    X, scores, _ = quarters(200)
    y, train, test = scores > 2.5, np.arange(120), np.arange(120, 200)
    model = NetworkLassoLogisticRegression(graph=PLANE, class_weight="balanced", tol=1e-7)
    path = RegularizationPath(model, cv=[(train, test)]).fit(X, y)
    chances = model.set_params(alpha=path.alpha_).fit(X[:120], y[:120]).predict_proba(X[120:])
    weights = 1 / np.bincount(y)[y[120:].astype(int)]
    expected = log_loss(y[120:], chances, sample_weight=weights)
    assert -path.best_score_ == pytest.approx(expected, rel=0.01)


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_a_class_may_be_missing_from_a_fold():
    X, scores, _ = quarters(100)
    y = np.r_[2, scores[1:] > 0]
    path = RegularizationPath(NetworkLassoLogisticRegression(graph=PLANE)).fit(X, y)
    assert np.isfinite(path.best_score_) and path.score(X, y) > 0.8


@pytest.mark.parametrize("cls", [NetworkLassoRegressor, NetworkLassoLogisticRegression])
@pytest.mark.parametrize("shared", [None, ["a"]])
@pytest.mark.parametrize("connect", [True, False])
def test_the_top_of_the_walk_scores_as_a_solve_in_consensus(cls, shared, connect):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(300, 2)), columns=["a", "b"])
    X["node"] = random.integers(7, size=300)
    y = X["a"] + X["b"] * (X["node"] - 3) / 3 + random.normal(size=300)
    y = y if cls is NetworkLassoRegressor else y > 0
    parts = Graph(8, [(0, 1), (1, 2), (3, 4), (4, 5), (5, 6), (6, 7)])
    model = cls(graph=LabeledGraph(parts, "node", connect=connect), shared=shared)
    scoring = None if cls is NetworkLassoRegressor else "neg_log_loss"
    walk = RegularizationPath(model, scoring=scoring).fit(X, y)
    far = RegularizationPath(model, alphas=[100 * walk.alpha_critical_], scoring=scoring).fit(X, y)
    assert walk.alphas_[-1] == walk.alpha_critical_
    assert walk.cv_results_["mean_test_score"][-1] == pytest.approx(far.best_score_, abs=2e-3)


@pytest.mark.filterwarnings("ignore:.*far outside")
def test_five_rows_leave_two_in_each_fold():
    X = pd.DataFrame(np.random.default_rng(0).random((5, 3)), columns=["a", "east", "north"])
    path = RegularizationPath(NetworkLassoRegressor(graph=PLANE)).fit(X, X["a"])
    assert path.n_splits_ == 2
    assert np.isfinite(path.best_score_)
