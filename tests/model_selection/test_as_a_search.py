"""Where GridSearchCV has a convention, the path follows it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_graphlearn import NetworkLassoRegressor, RegularizationPath
from sklearn_graphlearn.linear_model._problem import LinearPathFitter

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(90, 3))
y = np.sin(X).sum(axis=1) + 0.3 * RANDOM.normal(size=90)
WEIGHTS, GROUPS = RANDOM.exponential(size=90), np.arange(90) // 6
ALPHAS = [0.1, 3, 100]


def assert_same_as_search(estimator, X, params, **options):
    path = RegularizationPath(estimator, alphas=ALPHAS, **options).fit(X, y, **params)
    (name,) = path.best_params_
    search = GridSearchCV(estimator, {name: ALPHAS}, **options).fit(X, y, **params)
    assert_allclose(path.cv_results_["mean_test_score"], search.cv_results_["mean_test_score"])
    assert_allclose(path.predict(X), search.predict(X))


def test_a_precomputed_kernel_is_cut_both_ways():
    kernel, model = rbf_kernel(X), KernelRidge(kernel="precomputed")
    assert_same_as_search(model, kernel, {}, cv=KFold(3))
    path = RegularizationPath(model, alphas=ALPHAS)
    assert path.fit(kernel, y).predict_interval(kernel[:4]).shape == (4, 2)
    with pytest.raises(ValueError, match="square"):
        path.fit(kernel[:, :80], y)


@pytest.mark.parametrize("in_fit", [True, False, "other"])
@pytest.mark.parametrize("in_score", [True, False])
@pytest.mark.parametrize("wrapper", ["none", "pipeline", "target"])
def test_metadata_goes_where_it_is_requested(in_fit, in_score, wrapper):
    with config_context(enable_metadata_routing=True):
        model = Ridge().set_fit_request(sample_weight=in_fit)
        if wrapper == "pipeline":
            model = make_pipeline(StandardScaler().set_fit_request(sample_weight=True), model)
        elif wrapper == "target":
            model = TransformedTargetRegressor(model, transformer=StandardScaler())
        scorer = get_scorer("neg_mean_absolute_error").set_score_request(sample_weight=in_score)
        params = {"groups": GROUPS} | ({"other": WEIGHTS[::-1]} if in_fit == "other" else {})
        if in_fit is True or in_score or wrapper == "pipeline":
            params["sample_weight"] = WEIGHTS
        assert_same_as_search(model, X, params, cv=GroupKFold(3), scoring=scorer)


def test_routing_reaches_the_default_path_and_refuses_what_is_not_requested():
    params, model = {"sample_weight": WEIGHTS, "groups": GROUPS}, NetworkLassoRegressor()
    path = RegularizationPath(model)
    train, test = next(GroupKFold(2).split(X, y, GROUPS))
    path.fit(X[train], y[train], GROUPS[train], WEIGHTS[train])
    expected = path.score(X[test], y[test], WEIGHTS[test])
    with config_context(enable_metadata_routing=True):
        with pytest.raises(UnsetMetadataPassedError):
            path.fit(X, y, **params)
        model.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        options = {
            "scoring": get_scorer("r2").set_score_request(sample_weight=True),
            "params": params,
        }
        scores = cross_validate(path, X, y, cv=GroupKFold(2), **options)["test_score"]
        assert path.fit(X[train], y[train], GROUPS[train], WEIGHTS[train]).score(
            X[test], y[test], WEIGHTS[test]
        ) == pytest.approx(expected)
    assert scores[0] == pytest.approx(expected)


def test_a_pipelines_steps_take_parameters_by_name():
    params = {"standardscaler__sample_weight": WEIGHTS, "ridge__sample_weight": WEIGHTS[::-1]}
    assert_same_as_search(make_pipeline(StandardScaler(), Ridge()), X, params, cv=KFold(3))


def test_showing_a_path_fits_nothing(monkeypatch):
    path = RegularizationPath(NetworkLassoRegressor(), cv=2).fit(X, y)
    monkeypatch.setattr(LinearPathFitter, "fit", lambda *args: pytest.fail("refitted"))
    assert "RegularizationPath" in path._repr_mimebundle_()["text/html"] and "alpha_" in dir(path)
