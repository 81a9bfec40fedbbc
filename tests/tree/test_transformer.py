"""Leaves that are fitted to transformed rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn.base import BaseEstimator

from sklearn_graphlearn import Gaussianizer, GoCARTGraphRegressor
from testbed.gocart import NULLS, remembering

DAYS = pd.date_range("2020", periods=1500)


class Logarithm(BaseEstimator):
    transform, inverse_transform = staticmethod(np.log), staticmethod(np.exp)

    def fit(self, Y):
        return self

    def log_jacobian(self, Y):
        return -np.log(Y).sum(axis=1)


def test_the_score_adds_the_jacobian_of_any_transformer(draw):
    X = np.arange(600)[:, np.newaxis] % 2
    logs = draw(X[:, 0] == 1)
    fixed = {"alpha": 0.05, "shrinkage": 10, "distribution": "gaussian"}  # the folds differ
    model = GoCARTGraphRegressor(transformer=Logarithm(), **fixed).fit(X, np.exp(logs))
    plain = GoCARTGraphRegressor(**fixed).fit(X, logs)
    assert_allclose(model.precisions_, plain.precisions_, atol=1e-3)
    assert_allclose(model.predict(X), np.exp(plain.predict(X)), atol=1e-3)
    expected = plain.score_samples(X, logs) - logs.sum(axis=1)
    assert_allclose(model.score_samples(X, np.exp(logs)), expected, atol=1e-2)


def test_a_series_is_scored_one_step_ahead_from_the_end_of_training():
    shocks = np.random.default_rng(0).normal(size=(1500, 4))
    Y = remembering(shocks, 1, 0.9)
    model = GoCARTGraphRegressor(transformer=Gaussianizer()).fit(DAYS[:1200], Y[:1200])
    scores, truth = model.score_samples(DAYS[1200:], Y[1200:]), multivariate_normal(np.zeros(4))
    assert model.recent_share_ == 0
    assert np.abs(scores - truth.logpdf(shocks[1200:])).mean() < 0.2
    assert scores[0] == pytest.approx(truth.logpdf(shocks[1200]), abs=0.5)
    assert_allclose(model.score_samples(DAYS[:1199:-1], Y[:1199:-1])[::-1], scores)
    assert_allclose(model.predict(DAYS[1200:1201])[0], 0.9 * Y[1199], atol=0.25)


def test_correlations_that_drift_are_followed_without_looking_ahead():
    rng = np.random.default_rng(0)
    loadings = 0.15 * remembering(rng.normal(size=(1500, 12)), 1, 0.995)
    Y = remembering(
        NULLS["Gaussian"](rng, (1500, 12)) + loadings * rng.normal(size=(1500, 1)), 1, 0.5
    )
    model = GoCARTGraphRegressor(transformer=Gaussianizer(), max_depth=0).fit(DAYS[:1200], Y[:1200])
    scores = model.score_samples(DAYS[1200:], Y[1200:])
    assert_allclose(model.score_samples(DAYS[1200:1300], Y[1200:1300]), scores[:100])
    Z, log_jacobians = model.transformer_.transform(Y), model.transformer_.log_jacobian(Y)
    fixed = multivariate_normal(model.means_[0], model.covariances_[0]).logpdf(Z) + log_jacobians
    assert scores.mean() > fixed[1200:].mean() + 0.5


def test_a_transformer_without_a_jacobian_is_refused():
    with pytest.raises(TypeError, match="log_jacobian"):
        GoCARTGraphRegressor(transformer=BaseEstimator()).fit(DAYS, np.arange(1500))
