"""A map of a boosted model shows the whole model, and not its lasso."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sklearn_graphlearn import BoostedNetworkLassoRegressor, Graph, KNNGraph, LabeledGraph
from sklearn_graphlearn.plot import AtlasDisplay, NeighborhoodDisplay

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.random((200, 3)), columns=["area", "east", "north"])
y = 100 * np.exp(2 * X["area"] + X["east"])


def test_each_point_has_its_row_s_coefficient():
    model = BoostedNetworkLassoRegressor(graph=KNNGraph(["east", "north"]), cv=2, max_iter=20)
    display = NeighborhoodDisplay.from_estimator(model.fit(X, y), coefficient="area")
    points = pd.DataFrame(display.positions, columns=["east", "north"]).assign(shown=display.values)
    rows = X.assign(paid=model.local_coef(X)["area"]).merge(points)
    assert model.log_target_ and len(rows) == len(X) and display.faded is None
    assert_allclose(rows["shown"], rows["paid"])
    levels = NeighborhoodDisplay.from_estimator(model, coefficient="intercept").values
    assert_allclose(
        levels, model.predict(points[["east", "north"]].assign(area=X["area"].mean())[X.columns])
    )
    with pytest.raises(ValueError, match=r"one of \['area', 'intercept'\]"):
        NeighborhoodDisplay.from_estimator(model, coefficient="east")
    with pytest.raises(TypeError, match="got BoostedNetworkLassoRegressor"):
        AtlasDisplay.from_estimator(model, X, None)


def test_a_node_has_the_mean_of_its_rows_or_is_left_blank():
    table = X[["area"]].assign(zone=(4 * X["east"]).astype(int))
    model = BoostedNetworkLassoRegressor(graph=LabeledGraph(Graph.chain(5), "zone"), max_iter=20)
    display = NeighborhoodDisplay.from_estimator(model.fit(table, y), coefficient="area")
    means = model.local_coef(table)["area"].groupby(table["zone"]).mean()
    assert_allclose(display.values, [*means, np.nan])
    assert np.isfinite(display.nodes_.get_clim()).all()
