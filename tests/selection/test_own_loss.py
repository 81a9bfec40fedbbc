import numpy as np
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import sklearn_graphlearn as gl
from sklearn_graphlearn.datasets import make_city

MAP = gl.KNNGraph(["lat", "lon"], metric="haversine")
X, PRICE = make_city(150, random_state=0)
COUNTS = np.random.default_rng(0).poisson(3 * PRICE.rank(pct=True))


@pytest.mark.parametrize("alphas", ["auto", [0.1, 1, 10]])
@pytest.mark.parametrize(
    "model",
    [
        gl.NetworkLassoQuantileRegressor(quantile=0.9, graph=MAP),
        gl.NetworkLassoPoissonRegressor(graph=MAP),
    ],
)
def test_wrappers_leave_a_model_its_own_loss(model, alphas):
    inside = make_pipeline(FunctionTransformer(), model)
    wrapped = TransformedTargetRegressor(inside, func=np.log2, inverse_func=np.exp2)
    bare = gl.RegularizationPath(model, alphas=alphas, cv=2).fit(X, COUNTS)
    path = gl.RegularizationPath(make_pipeline(wrapped), alphas=alphas, cv=2).fit(X, 2.0**COUNTS)
    assert (path.score_name_, path.alpha_) == (bare.score_name_, bare.alpha_)
    assert path.best_score_ == pytest.approx(bare.best_score_)
    np.testing.assert_allclose(path.predict(X), 2 ** bare.predict(X))
    assert path.estimator.get_params().keys() >= path.best_params_.keys()
