"""The boosted classifier."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import log_expit, log_softmax, logit
from sklearn.base import ClassifierMixin

from .._memory import require_memory
from .._proportions import are_proportions
from .._typing import Floats
from ..linear_model import NetworkLassoLogisticRegression
from ..losses import LossKind, SmoothLoss
from ._base import BaseBoostedNetworkLasso, Link, blend_weights
from ._lasso import LassoPath, Training

_SUREST = np.log(1e6)  # in log-odds, so that no one part can rule a class out
_BYTES_A_SCORE = 400  # for each row and class: the folds' copies of scores, slopes and inputs


class BoostedNetworkLassoClassifier(ClassifierMixin, BaseBoostedNetworkLasso):
    """A logistic network lasso for what changes with place, and boosted trees for the rest.

    With ℓ(x) the network lasso's log-odds of a class against the rest, and b(x) those for the mean
    row at that place, the log-odds are::

        w₀·ℓ(x)  +  w₁·(ℓ(x)/2 + trees(x, ℓ(x), b(x)))  +  w₂·trees(x)

    Beyond two classes, the probabilities are then scaled to a sum of 1. One set of folds chooses
    alpha, the rounds and w. Beyond a feature's training range the model is flat, unless the folds
    show that its trend holds up to that end.

    The parameters are those of :class:`BoostedNetworkLassoRegressor`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    lasso_ : NetworkLassoLogisticRegression
        ℓ, fitted on all rows under the Laplacian penalty. It takes X as :meth:`encode` gives it.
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

    def predict(self, X: Any) -> np.ndarray:
        """Predict the likeliest class of each row of X."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each class, ordered as ``classes_``, for each row of X."""
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Any) -> Floats:
        """Return the logarithm of :meth:`predict_proba`."""
        return _log_proba(self._blend(*self._read(X)))

    def _read_targets(self, y: Any, weights: Floats) -> Floats:
        if are_proportions(y):
            raise ValueError(
                "y holds proportions, and the trees need classes. Give a row for the failures "
                "and one for the successes, with their numbers as sample_weight."
            )
        NetworkLassoLogisticRegression().prepare_path(np.zeros((len(y), 1)), y, weights)  # checks y
        self.classes_ = np.unique(y := y[weights > 0])
        require_memory(
            _BYTES_A_SCORE * len(y) * len(self.classes_),
            f"The {len(self.classes_):,} classes of y",
            "If y is a quantity, such as a price, use the regressor; or merge classes.",
        )
        return self._indicators(y)[:, self._outputs]

    def _choose_scale(self, training: Training, targets: Floats) -> tuple[LassoPath, Link, Floats]:
        path = LassoPath(NetworkLassoLogisticRegression, self._encoder, training)
        null = logit(np.average(targets, axis=0, weights=training.weights))
        return path, Link(SmoothLoss(LossKind.LOGISTIC), null, -_SUREST, _SUREST), 2 * targets - 1

    def _local_models(self, lasso: Any, table: Any) -> Floats:
        own = lasso.local_coef(table).to_numpy()
        own = own.reshape(len(own), -1, len(lasso.feature_means_) + 1)
        models = np.zeros((len(own), len(self.classes_), own.shape[2]))
        models[..., -1] = -_SUREST  # a fold may lack a rare class
        seen = pd.Index(self.classes_).get_indexer(lasso.classes_)
        models[:, seen] = own if len(seen) > 2 else np.hstack([-own, own])
        return models[:, self._outputs]

    def _fit_blend(self, training: Training, inputs: Floats, scores: Floats) -> None:
        chances = np.exp([_log_proba(part) for part in scores])
        self.weights_ = blend_weights(chances, self._indicators(training.y), training)

    def _explain(self, X: Any, codes: Floats) -> Floats:
        return logit(np.exp(_log_proba(self._blend(X, codes))))[:, self._outputs]

    def _blend(self, X: Any, codes: Floats) -> Floats:
        return np.average(self._scores(X, codes)[0], axis=0, weights=self.weights_)

    def _indicators(self, y: Any) -> Floats:
        return (y[:, None] == self.classes_).astype(float)

    @property
    def _outputs(self) -> slice:
        """The classes that have a score; of two, the second."""
        return slice(1 if len(self.classes_) == 2 else 0, None)


def _log_proba(scores: Floats) -> Floats:
    both = np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores
    return log_softmax(log_expit(both), axis=1)
