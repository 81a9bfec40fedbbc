"""The boosted classifier."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin
from sklearn.ensemble import HistGradientBoostingClassifier

from .._typing import Floats
from ..linear_model import NetworkLassoLogisticRegression
from ..selection import PathFolds
from ._base import BaseBoostedNetworkLasso, BoostingData, blend_weights

_LEAST_CHANCE = 1e-6  # so that no one model can rule a class out


class BoostedNetworkLassoClassifier(ClassifierMixin, BaseBoostedNetworkLasso):
    """A logistic network lasso for what changes with place, and boosted trees for the rest.

    With ℓ(x) the network lasso's probabilities, and b(x) those for the mean row at that place, a
    class's probability is proportional to::

        ℓ(x)^w₀ · trees(x, ℓ(x), b(x))^w₁ · trees(x)^w₂

    The trees learn from the lasso's out-of-fold probabilities, and see a map along eight
    directions. One set of folds chooses alpha, the rounds and w.

    The parameters are those of :class:`BoostedNetworkLassoRegressor`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    lasso_ : NetworkLassoLogisticRegression
        The network lasso on all rows. It takes X as :meth:`encode` gives it.
    alpha_ : float
        Its alpha.
    weights_ : ndarray of shape (3,)
        w: the shares of the lasso, of the trees that build on it, and of the plain trees.
    n_iter_ : int
        The rounds of the longer of the two boosters.

    Examples
    --------
    >>> from sklearn_graphlearn import KNNGraph
    >>> from sklearn_graphlearn.datasets import make_city
    >>> from sklearn_graphlearn.ensemble import BoostedNetworkLassoClassifier
    >>> X, price = make_city(400, random_state=0)
    >>> y = price > price.median()
    >>> model = BoostedNetworkLassoClassifier(graph=KNNGraph(["lat", "lon"], metric="haversine"))
    >>> model.fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.75
    True
    """

    _lasso_type = NetworkLassoLogisticRegression
    _new_booster = staticmethod(
        partial(HistGradientBoostingClassifier, max_features=0.2, l2_regularization=2.0)
    )

    def predict(self, X: Any) -> np.ndarray:
        """Predict the likeliest class of each row of X."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each class, ordered as ``classes_``, for each row of X."""
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Any) -> Floats:
        """Return the logarithm of :meth:`predict_proba`."""
        X, codes, encoded = self._read(X)
        inputs = self._tree_inputs(encoded, codes)
        linear = self._chances(self.lasso_, encoded, self._at_mean(X, self._encoder.features.means))
        stacked = self._stacked.predict(self._stack(inputs, linear))
        parts = [linear[:, : len(self.classes_)], stacked, self._plain.predict(inputs)]
        logarithms = np.log(np.maximum(parts, _LEAST_CHANCE))
        return log_softmax(np.average(logarithms, axis=0, weights=self.weights_), axis=1)

    def _fit_trees(self, training: BoostingData, inputs: Floats, folds: PathFolds) -> None:
        self.classes_, rows = self.lasso_.classes_, training.held_out
        y, count = pd.Index(self.classes_).get_indexer(training.y), len(self.classes_)
        linear = self._cross_predict(training, folds, self._encoder.features.means, self._chances)
        self._plain, plain = self._boost(training, inputs, y, count)
        # The trees may not turn the lasso's odds around; scikit-learn offers that for two classes.
        rising = [0] * inputs.shape[1] + [1, 1] if count == 2 else None
        self._stacked, stacked = self._boost(
            training, self._stack(inputs, linear), y, count, monotonic_cst=rising
        )
        parts = [linear[rows, :count], stacked, plain]
        self.weights_ = blend_weights(parts, np.eye(count)[y[rows]], training.weights[rows])
        self.n_iter_ = max(self._plain.n_rounds, self._stacked.n_rounds)

    def _stack(self, inputs: Floats, linear: Floats) -> Floats:
        """Add the lasso's probabilities to the trees' inputs; of two classes, the second's."""
        return np.hstack([inputs, linear[:, 1::2] if len(self.classes_) == 2 else linear])

    def _chances(self, lasso: Any, *tables: Any) -> Floats:
        """Return a lasso's probabilities on each table, with zeros for a class it never saw."""
        widen = lasso.classes_[:, None] == self.classes_
        return np.hstack([lasso.predict_proba(table) @ widen for table in tables])
