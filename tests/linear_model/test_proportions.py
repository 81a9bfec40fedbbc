"""Logistic regression on proportions, with the trials as weights."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn import clone
from sklearn.metrics import adjusted_rand_score

from sklearn_graphlearn import (
    Graph,
    LabeledGraph,
    NetworkLassoLogisticRegression,
    NetworkLassoNeighborhoods,
    RegularizationPath,
)

MODEL = NetworkLassoLogisticRegression(graph=LabeledGraph(Graph.chain(60), "ward"))


def votes():
    """Sixty wards of two kinds, some without voters: X, shares, voters and true chances."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.normal(size=60), "ward": range(60)})
    chances, voters = expit(X["age"] + np.repeat([-1, 1], 30)), pd.Series(np.arange(60) % 20 * 5)
    return X, rng.binomial(voters, chances) / voters.clip(1), voters, chances


@pytest.mark.parametrize("class_weight", [None, "balanced", {1: 3}])
def test_a_proportion_is_its_trials(class_weight):
    X, shares, voters, _ = votes()
    ballots = X.loc[X.index.repeat(voters)]
    is_yes = ballots.groupby("ward").cumcount() < (shares * voters).round()[ballots.index]
    model = clone(MODEL).set_params(class_weight=class_weight, tol=1e-8)
    expected = clone(model).fit(ballots, is_yes.astype(int))
    model.fit(X, shares, voters)
    assert model.classes_.tolist() == [0, 1]
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-3)
    assert model.score(X, shares, voters) == pytest.approx(expected.score(ballots, is_yes))


def test_the_path_and_the_neighbourhoods_take_proportions():
    X, shares, voters, chances = votes()
    path = RegularizationPath(MODEL).fit(X, shares, sample_weight=voters)
    assert np.abs(path.predict_proba(X)[:, 1] - chances).mean() < 0.04
    assert -np.log(2) < path.best_score_ < -0.4
    regions = NetworkLassoNeighborhoods(MODEL, n_resamples=0).fit(X, shares, voters)
    assert adjusted_rand_score(np.arange(60) // 30, regions.node_clusters_) > 0.9


def test_percentages_and_missing_values_are_refused():
    X, shares, voters, _ = votes()
    with pytest.raises(ValueError, match="continuous"):
        clone(MODEL).fit(X, 100 * shares, voters)
    with pytest.raises(ValueError, match="NaN"):
        clone(MODEL).fit(X, shares.where(voters > 0), voters)
