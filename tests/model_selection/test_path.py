import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone, config_context
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, QuantileTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_graphlearn import (
    KNNGraph,
    NetworkLassoLogisticRegression,
    NetworkLassoRegressor,
    NetworkLassoSVC,
    RegularizationPath,
)
from sklearn_graphlearn.selection._alphas import select, spend_alphas
from tests.linear_model.problems import MAP, city

REGRESSOR = NetworkLassoRegressor(graph=MAP, tol=1e-7)
X, y = city(REGRESSOR, 200)


@parametrize_with_checks(
    [
        RegularizationPath(NetworkLassoRegressor(), cv=2),
        RegularizationPath(NetworkLassoLogisticRegression(), alphas=3, cv=2),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def quantile_pipeline():
    quantiles = QuantileTransformer(n_quantiles=20), ["area"]
    columns = make_column_transformer(
        quantiles, remainder="passthrough", verbose_feature_names_out=False
    )
    return make_pipeline(columns, make_pipeline(REGRESSOR))


@pytest.mark.parametrize(
    ("estimator", "scoring"),
    [
        (REGRESSOR, None),
        (NetworkLassoLogisticRegression(graph=MAP, tol=1e-7), "neg_log_loss"),
        (quantile_pipeline(), "neg_mean_absolute_error"),
        (TransformedTargetRegressor(REGRESSOR, func=np.arcsinh, inverse_func=np.sinh), None),
        (make_pipeline(TransformedTargetRegressor(REGRESSOR, transformer=MinMaxScaler())), None),
        (Ridge(), lambda model, X, y: -np.abs(model.predict(X) - y).max()),
    ],
)
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_scores_equal_a_grid_searchs(estimator, scoring, n_jobs):
    X, y = city(estimator, 200)
    alphas, params = [3.0, 0.0, 1e4, 0.3], {"cv": KFold(3), "scoring": scoring}
    with config_context(transform_output="pandas"):
        path = RegularizationPath(estimator, alphas=alphas, n_jobs=n_jobs, **params).fit(X, y)
        (name,) = path.best_params_
        search = GridSearchCV(estimator, {name: alphas}, **params).fit(X, y)
        assert_allclose(path.predict(X), search.predict(X), rtol=1e-4)
    assert path.alphas_.tolist() == alphas and path.best_params_ == search.best_params_
    for key in ("split0_test_score", "split2_test_score", "mean_test_score", "rank_test_score"):
        assert_allclose(path.cv_results_[key], search.cv_results_[key], rtol=2e-3)


@pytest.fixture(scope="module")
def path():
    return RegularizationPath(NetworkLassoRegressor(graph=MAP), alphas=20).fit(X, y)


def test_the_range_runs_from_separate_models_to_consensus(path):
    assert len(path.alphas_) == 20 and path.alphas_[-1] == pytest.approx(path.alpha_critical_)
    assert path.n_clusters_path_[0] > 150 and path.n_clusters_path_[-1] == 1
    assert path.n_clusters_path_[path.best_index_] == path.n_clusters_
    assert path.best_score_ == path.cv_results_["mean_test_score"].max()


def test_the_path_stands_in_for_its_best_estimator(path):
    direct = NetworkLassoRegressor(path.alpha_, graph=MAP).fit(X, y)
    loaded = pickle.loads(pickle.dumps(path))
    assert_array_equal(loaded.coef_, direct.coef_)
    assert loaded.local_coef(X).equals(direct.local_coef(X))
    assert loaded.estimator_at(path.alpha_).score(X, y) == loaded.score(X, y) == direct.score(X, y)
    assert not hasattr(path, "predict_proba") and not hasattr(path, "prepare_path")


def test_the_path_reaches_through_a_pipeline_to_its_last_step():
    with config_context(transform_output="pandas"):
        path = RegularizationPath(quantile_pipeline(), alphas=[1], cv=2).fit(X, y)
        head, last = path.best_estimator_[0], path.best_estimator_[-1][-1]
        assert path.local_coef(X).equals(last.local_coef(head.transform(X)))
    assert len(path.cluster_summary()) == path.n_clusters_ == last.n_clusters_


def test_one_standard_error_gives_fewer_clusters(path):
    sparing = clone(path).set_params(selection="1se").fit(X, y)
    results = sparing.cv_results_
    floor = path.best_score_ - results["std_test_score"][path.best_index_] / np.sqrt(4)
    assert sparing.alpha_ == sparing.alphas_[results["mean_test_score"] >= floor].max()
    assert sparing.n_clusters_ < path.n_clusters_


@pytest.mark.parametrize("cliff", [0.05, 1.0, 7.0, 300.0])
def test_the_closer_look_finds_the_edge_of_a_cliff(cliff):
    scores = {}
    spend_alphas(1e-2, 1e4, 20, lambda a: scores.setdefault(a, np.full(3, a if a <= cliff else -1)))
    assert len(scores) == 20 and max(scores, key=lambda alpha: scores[alpha][0]) > cliff / 1.25


def test_a_plateau_is_taken_in_its_middle_and_nan_is_never_best():
    scores = np.array([[np.nan], [1], [1], [1], [0]])
    assert select(np.arange(5.0), scores, "best") == 2
    with pytest.raises(ValueError, match="NaN"):
        select(np.arange(1.0), scores[:1], "best")


@pytest.mark.parametrize("penalty", ["laplacian", "log", "l1"])
def test_every_penalty_finds_a_range_that_ends_near_consensus(penalty):
    path = RegularizationPath(NetworkLassoRegressor(graph=MAP, penalty=penalty), alphas=8, cv=2)
    means = path.fit(X, y).cv_results_["mean_test_score"]
    assert np.isinf(path.alpha_critical_) == (penalty == "laplacian")
    pooled = clone(path).set_params(estimator=REGRESSOR, alphas=[1e6]).fit(X, y).best_score_
    assert means[-1] == pytest.approx(pooled, abs=0.01) and means.max() > pooled + 0.2


def test_each_folds_graph_is_built_once_from_its_training_rows(monkeypatch):
    sizes, build = [], KNNGraph.build
    monkeypatch.setattr(KNNGraph, "build", lambda m, k, *a: sizes.append(len(k)) or build(m, k, *a))
    RegularizationPath(NetworkLassoRegressor(graph=MAP), alphas=5, cv=4).fit(X, y)
    assert sorted(sizes) == [150, 150, 150, 150, 200]


@pytest.mark.parametrize(
    ("estimator", "groups", "splitter"),
    [
        (NetworkLassoRegressor(graph=MAP), None, KFold),
        (NetworkLassoSVC(graph=MAP), None, StratifiedKFold),
        (NetworkLassoRegressor(graph=MAP), np.arange(200) // 10, GroupKFold),
    ],
)
def test_default_folds_are_shuffled_stratified_and_grouped(estimator, groups, splitter):
    default, explicit = (
        RegularizationPath(estimator, alphas=[1], cv=cv).fit(*city(estimator, 200), groups)
        for cv in (None, splitter(5, shuffle=True, random_state=0))
    )
    assert default.best_score_ == explicit.best_score_


def test_weights_reach_the_fit_and_the_score():
    weights, train, test = np.arange(200) % 3, slice(150), slice(150, 200)
    cv = [(np.r_[train], np.r_[test])]
    path = RegularizationPath(REGRESSOR, alphas=[0.5], cv=cv).fit(X, y, sample_weight=weights)
    model = clone(REGRESSOR).set_params(alpha=0.5).fit(X[train], y[train], weights[train])
    assert path.best_score_ == pytest.approx(model.score(X[test], y[test], weights[test]))
    with pytest.warns(UserWarning, match="unweighted"):
        path.set_params(scoring="neg_max_error").fit(X, y, sample_weight=weights)
    assert path.best_score_ == pytest.approx(-np.abs(model.predict(X[test]) - y[test]).max())


def test_an_estimator_may_offer_only_a_range():
    class RangedRidge(Ridge):
        def alpha_range(self, X, y):
            return 0.1, len(X)

    path = RegularizationPath(RangedRidge(), alphas=6).fit(X, y)
    assert_allclose(path.alphas_[[0, -1]], [0.1, 200])
    assert not hasattr(path, "alpha_critical_") and not hasattr(path, "n_clusters_path_")


def test_without_a_refit_there_is_a_choice_but_no_model():
    path = RegularizationPath(REGRESSOR, alphas=[0.3, 1e4], refit=False).fit(X, y)
    assert path.alpha_ == 0.3
    with pytest.raises(NotFittedError, match="refit=True"):
        path.predict(X)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"alphas": [1, -1]}, "alphas"),
        ({"alphas": "all"}, "alphas"),
        ({"alphas": 0.5}, "alphas"),
        ({"selection": "min"}, "selection"),
        ({"scoring": ["r2", "neg_max_error"]}, "one scorer"),
        ({"cv": iter([])}, "no splits"),
        ({"estimator": Ridge()}, "alpha_range"),
        ({"estimator": QuantileTransformer()}, "parameter alpha"),
    ],
)
def test_faulty_parameters_are_named(params, message):
    with pytest.raises((TypeError, ValueError), match=message):
        RegularizationPath(REGRESSOR).set_params(**params).fit(X, y)
