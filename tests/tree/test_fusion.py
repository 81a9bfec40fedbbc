import numpy as np
import pandas as pd
import pytest

from sklearn_graphlearn import GoCARTGraphRegressor


def test_auto_fusion_keeps_a_change_and_nothing_else(draw):
    X = np.linspace(0, 1, 1000)[:, np.newaxis]
    model = GoCARTGraphRegressor(fusion="auto").fit(X, draw(X[:, 0] > 0.3))
    first, last = model.partial_correlations_[[0, -1]]
    assert model.n_leaves_ > 20
    assert np.abs(first).max() < 0.15
    assert last[0, 1] == pytest.approx(0.8, abs=0.1)


def test_strong_fusion_leaves_one_graph(draw):
    X = np.linspace(0, 1, 1000)[:, np.newaxis]
    model = GoCARTGraphRegressor(fusion=1000).fit(X, draw(X[:, 0] > 0.3))
    assert model.n_leaves_ > 20
    graphs = model.partial_correlations_
    np.testing.assert_allclose(graphs - graphs[0], 0, atol=1e-6)
    assert list(model.to_networkx(0).edges) == [(0, 1)]


def test_leaves_touch_across_faces_and_not_corners():
    X = pd.DataFrame(np.indices((3, 3, 40))[:2].reshape(2, -1).T, columns=["row", "column"])
    Y = np.random.default_rng(0).normal(size=360) + 30 * (3 * X["row"] + X["column"])
    model = GoCARTGraphRegressor().fit(X, Y)
    places = X.groupby(model.apply(X)).first().to_numpy()
    steps = np.abs(places[:, np.newaxis] - places).sum(axis=2)
    assert model.n_leaves_ == 9
    np.testing.assert_array_equal(model.tree_.touching(), np.argwhere(np.triu(steps == 1)))
