"""The trees, against scikit-learn's and against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logit
from sklearn.tree import DecisionTreeRegressor

from sklearn_graphlearn._threads import Threads
from sklearn_graphlearn.ensemble._trees import (
    Bins,
    Boosting,
    BoostingRows,
    Style,
    _choose_cuts,
    _find_leaves,
)
from sklearn_graphlearn.losses import LossKind, SmoothLoss

RANDOM = np.random.default_rng(0)
ROWS = np.arange(600)


def test_a_tree_parts_the_rows_as_scikit_learn_s_does():
    bins = RANDOM.integers(256, size=(600, 1), dtype=np.uint8)
    y = np.sin(bins[:, 0] / 30) + RANDOM.normal(size=600)
    nodes = _choose_cuts(bins, ROWS.copy(), y, np.ones(600), 8, 1e-9, RANDOM, 1.0, 0)
    leaves = _find_leaves(bins, *nodes), DecisionTreeRegressor(max_depth=3).fit(bins, y).apply(bins)
    assert_array_equal(*(np.unique(each, return_inverse=True)[1] for each in leaves))


@pytest.mark.parametrize("style", [Style(1.0, 0), Style(0.3, 3)])
@pytest.mark.parametrize(
    ("kind", "link"),
    [(LossKind.SQUARED, np.positive), (LossKind.POISSON, np.log), (LossKind.LOGISTIC, logit)],
)
def test_boosting_reaches_each_group_s_weighted_mean(kind, link, style):
    groups, weights = ROWS % 3, np.random.default_rng(1).uniform(0.1, 2, 600)
    y = (weights * (groups + 1) > 1.5).astype(float)[:, None]
    bins = Bins(groups[:, None])(groups[:, None])
    responses = 2 * y - 1 if kind == LossKind.LOGISTIC else y
    rows = BoostingRows(bins, responses, weights, np.full((600, 1), 0.5))
    boosting = Boosting(SmoothLoss(kind), 0.5, 300, 0, Threads(1), 0)
    rows = rows._replace(starts=rows.starts + 1e-9 * ROWS[:, None])  # so that no rows are merged
    trees, _ = boosting.fit(rows, [(ROWS, ROWS)], style)
    means = np.bincount(groups, weights * y[:, 0]) / np.bincount(groups, weights)
    assert_allclose(0.5 + trees.predict(bins[:3])[:, 0], link(means), atol=1e-3)
