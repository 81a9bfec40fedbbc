"""The atlas, and the fading of coefficients that cannot be told from zero."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV

from sklearn_graphlearn import (
    Graph,
    KNNGraph,
    LabeledGraph,
    NetworkLassoNeighborhoods,
    NetworkLassoPoissonRegressor,
    NetworkLassoRegressor,
)
from sklearn_graphlearn.plot import AtlasDisplay, NeighborhoodDisplay

NAMES = list("abcde")
SHAPES = geopandas.GeoDataFrame({"area": NAMES}, geometry=shapely.box(range(5), 0, range(1, 6), 1))
X = pd.DataFrame({"area": list("dcba") * 2, "year": np.repeat([2021, 2020], 4)})
COUNTS = [50, 40, 9, 12, 30, 35, 7, 5]
LASSO = NetworkLassoPoissonRegressor(
    2, graph=LabeledGraph(Graph(NAMES, Graph.chain(5).edges), "area"), shared="all"
)


def test_each_panel_shows_its_year_on_the_shapes_that_name_its_areas():
    model = LASSO.fit(X, COUNTS)
    display = AtlasDisplay.from_estimator(model, X, SHAPES, by="year", threshold=20)
    assert [ax.get_title() for ax in display.axes_[0]] == ["2020", "2021"]
    rows = X.iloc[[7, 6, 5, 4]]
    means = model.local_summary(rows).xs("mean", level="term")
    wanted = means["estimate"], means["upper"] - means["lower"], model.exceedance(rows, 20)
    for (first, second), values in zip(display.axes_, wanted, strict=True):
        assert_allclose(first.collections[0].get_array().filled(-1), [*values, -1], rtol=1e-6)
        assert first.collections[0].get_clim() == second.collections[0].get_clim()


def test_a_search_is_drawn_and_names_stay_text():
    search = GridSearchCV(LASSO, {"alpha": [1]}, cv=2).fit(X, COUNTS)
    display = AtlasDisplay.from_estimator(search, X[:4], SHAPES.set_index("area"), by=["$^$"] * 4)
    display.figure_.canvas.draw()
    assert display.axes_.shape == (1, 2)


def test_rows_that_do_not_fit_the_shapes_are_refused():
    model = LASSO.fit(X, COUNTS)
    with pytest.raises(ValueError, match="several rows for the area 'd'"):
        AtlasDisplay.from_estimator(model, X, SHAPES)
    with pytest.raises(ValueError, match="must name its areas"):
        AtlasDisplay.from_estimator(model, X[:4], SHAPES.geometry)


def test_a_coefficient_is_pale_where_its_interval_holds_zero():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (400, 3)), columns=["size", "east", "north"])
    y = 3 * X["size"] * (X["east"] > 0) + 0.3 * rng.normal(size=400)
    model = NetworkLassoRegressor(graph=KNNGraph(["east", "north"])).fit(X, y)
    ends = model.local_summary(X).xs("size", level="term")
    is_pale = NeighborhoodDisplay.from_estimator(model, coefficient="size").nodes_.get_alpha() < 1
    assert_array_equal(is_pale, (ends["lower"] <= 0) & (ends["upper"] >= 0))
    assert is_pale[X["east"] < -0.3].mean() > 0.9 > 0.1 > is_pale[X["east"] > 0.3].mean()
    for options in {"coefficient": "intercept"}, {"coefficient": "size", "fade": False}:
        assert NeighborhoodDisplay.from_estimator(model, **options).nodes_.get_alpha() is None
    regions = NetworkLassoNeighborhoods(model, 2, n_resamples=5).fit(X, y)
    faded = NeighborhoodDisplay.from_estimator(regions, coefficient="size").faded
    assert np.mean(faded == (X["east"] < 0)) > 0.9
