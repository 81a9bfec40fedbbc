"""Regions where they exist, and only there."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import TransformedTargetRegressor
from sklearn.metrics import r2_score

from sklearn_graphlearn import NetworkLassoNeighborhoods, NetworkLassoRegressor
from sklearn_graphlearn.datasets import make_city
from testbed.regions import NULLS, SPOTS
from tests.linear_model.problems import MAP


def quick(lasso, *arguments, **options):
    return NetworkLassoNeighborhoods(lasso, *arguments, n_resamples=0, **options)


@pytest.mark.parametrize("noise", NULLS)
def test_noise_makes_no_region(noise):
    counts = [quick(lasso).fit(*rows).n_clusters_ for lasso, *rows in map(NULLS[noise], range(3))]
    assert counts == [1, 1, 1]


@pytest.mark.parametrize("spot", SPOTS)
def test_a_small_glaring_spot_is_a_region(spot):
    lasso, X, y, weights, inside = SPOTS[spot](0)
    found = quick(lasso).fit(X, y, weights).apply(X) == 1
    assert np.sum(found & inside) > np.sum(found | inside) / 2


def test_the_least_size_may_be_a_population():
    X, price = make_city(1000, n_neighborhoods=6, random_state=0)
    people = np.random.default_rng(0).integers(50, 150, 1000)
    lasso = NetworkLassoRegressor(graph=MAP)
    free, bound = (
        np.bincount(quick(lasso, min_cluster_size=least).fit(X, price, people).apply(X), people)
        for least in ("auto", 20_000.0)
    )
    assert free.min() < 20_000 <= bound.min()
    assert len(bound) > 1
    with pytest.raises(ValueError, match="needs more sample_weight"):
        quick(lasso, 6, min_cluster_size=20_000.0).fit(X, price, people)


def test_a_transformed_target_is_divided_on_its_own_scale():
    X, price = make_city(600, n_neighborhoods=3, random_state=0)
    lasso = NetworkLassoRegressor(graph=MAP)
    model = quick(TransformedTargetRegressor(lasso, func=np.log, inverse_func=np.exp))
    by_hand = quick(lasso).fit(X, np.log(price))
    assert_array_equal(model.fit(X, price).apply(X), by_hand.apply(X))
    assert_allclose(model.predict(X), np.exp(by_hand.predict(X)))
    assert model.score(X, price) == pytest.approx(r2_score(price, model.predict(X)))
