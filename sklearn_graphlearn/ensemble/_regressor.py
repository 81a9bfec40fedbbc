"""The boosted regressor."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import check_array

from .._typing import Floats
from .._validation import check_fraction
from ..linear_model import NetworkLassoPoissonRegressor, NetworkLassoRegressor
from ..losses import LossKind, SmoothLoss
from ..model_selection import ErrorModel
from ._base import BaseBoostedNetworkLasso, Link, blend_weights
from ._lasso import LassoPath, Training

_LEAST_RATE = 1e-6  # of the mean, on the log scale; the trees could not lift a smaller one


class BoostedNetworkLassoRegressor(RegressorMixin, BaseBoostedNetworkLasso):
    """A network lasso for what changes with place, and boosted trees for curves and interactions.

    With ℓ(x) the network lasso's score, and b(x) its level, which is its score for the mean row at
    that place, it predicts::

        w₀·h(ℓ(x))  +  w₁·h(ℓ(x)/2 + trees(x, ℓ(x), b(x)))  +  w₂·h(trees(x))

    h is the identity or, for a target that is never negative, the exponential if that predicts the
    folds better. Such a target gets no negative prediction or bound. The same folds choose alpha,
    the rounds and w, and calibrate the intervals. Beyond a feature's training range the model is
    flat, unless the folds show that its trend holds up to that end.

    Parameters
    ----------
    graph : KNNGraph or LabeledGraph, default=None
        How rows find their nodes. None is ``KNNGraph()``, on all columns.
    cv : int, splitter or iterable of splits, default=None
        A number of folds (5 for None) is shuffled, stratified for a classifier, and keeps each of
        ``groups`` together, or else the copies of a row. With None, two of the five do the tuning
        where there are no groups, and over 5,000 rows; beyond two classes, rows times classes.
    learning_rate : float, default=0.1
        The factor on each tree. Halve it and double ``max_iter`` for a slightly better, slower fit.
    max_iter : int, default=600
        The most rounds of boosting.
    n_jobs : int, default=None
        The number of threads that share the folds, where fits are long enough to gain by it; -1
        means all cores.
    random_state : int or RandomState, default=0
        The seed of the folds and of the trees.
    verbose : int, default=0
        Whether to show progress bars.

    Attributes
    ----------
    lasso_ : NetworkLassoRegressor or NetworkLassoPoissonRegressor
        ℓ, fitted on all rows under the Laplacian penalty. It takes X as :meth:`encode` gives it,
        and predicts in the target's units.
    alpha_ : float
        Its alpha.
    log_target_ : bool
        Whether h is the exponential. ``lasso_`` is then a Poisson model, whose coefficients are
        changes in the logarithm of the prediction.
    weights_ : ndarray of shape (3,)
        w: the shares of the lasso, of the trees that build on it, and of the plain trees.
    n_iter_ : int
        The rounds of the longer of the two boosters.
    n_features_in_ : int
        The number of columns of X, the graph's included.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, where they are all strings.

    Examples
    --------
    >>> from sklearn_graphlearn import KNNGraph
    >>> from sklearn_graphlearn.datasets import make_city
    >>> from sklearn_graphlearn.ensemble import BoostedNetworkLassoRegressor
    >>> X, y = make_city(500, random_state=0)
    >>> model = BoostedNetworkLassoRegressor(graph=KNNGraph(["lat", "lon"], metric="haversine"))
    >>> model.fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.7
    True
    >>> model.predict_interval(X[400:], coverage=0.9).shape
    (100, 2)
    """

    def predict(self, X: Any) -> Floats:
        """Predict the target of each row of X."""
        return self._explain(*self._read(X))[:, 0]

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """Return bounds between which each row's target lies with probability ``coverage``.

        The result has shape (n_rows, 2); see :meth:`RegularizationPath.predict_interval`.
        """
        check_fraction(coverage, "coverage")
        scores, inputs = self._scores(*self._read(X))
        return self._errors.interval(inputs, self._blend(scores)[:, 0], coverage)

    def _read_targets(self, y: Any, weights: Floats) -> Floats:
        return check_array(y[:, None], dtype=float, input_name="y")[weights > 0]

    def _choose_scale(self, training: Training, targets: Floats) -> tuple[LassoPath, Link, Floats]:
        y, weights, rows = targets[:, 0], training.weights, training.held_out
        mean, floor = float(np.average(y, weights=weights)), 0.0 if y.min() >= 0 else -np.inf
        # No trend takes a prediction further from the targets than their range is long.
        low, high = max(y.min() - np.ptp(y), floor), y.max() + np.ptp(y)

        def error(path: LassoPath) -> float:  # of roots, so that the few largest do not decide
            misses = np.sqrt(path.guess().clip(low, high)) - np.sqrt(y[rows])
            return float(weights[rows] @ misses**2)

        path = LassoPath(NetworkLassoRegressor, self._encoder, training)
        self.log_target_ = False
        if y.max() > y.min() >= 0:
            logs = self._encoder.with_logarithms(training.codes, weights)
            rates = LassoPath(NetworkLassoPoissonRegressor, logs, training, mean)
            self.log_target_ = error(rates) < error(path)
        if self.log_target_:
            self._unit, bounds = mean, np.log([max(low / mean, _LEAST_RATE), high / mean])
            return rates, Link(SmoothLoss(LossKind.POISSON), np.zeros(1), *bounds), targets / mean
        self._unit = np.sqrt(np.average((y - mean) ** 2, weights=weights)) or 1.0
        mean, low, high = np.divide([mean, low, high], self._unit)
        link = Link(SmoothLoss(LossKind.SQUARED), np.array([mean]), low, high)
        return path, link, targets / self._unit

    def _local_models(self, lasso: Any, table: Any) -> Floats:
        models = lasso.local_coef(table).to_numpy(copy=True)[:, None]
        if not self.log_target_:
            return models / self._unit
        models[..., -1] -= np.log(self._unit)
        return models

    def _fit_blend(self, training: Training, inputs: Floats, scores: Floats) -> None:
        y = training.y.astype(float)
        self.weights_ = blend_weights(self._in_units(scores), y[:, None], training)
        predicted = self._blend(scores)[:, 0]
        self._errors = ErrorModel(
            inputs, y, training.weights, training.originals, training.splits, predicted
        )

    def _explain(self, X: Any, codes: Floats) -> Floats:
        return self._blend(self._scores(X, codes)[0])

    def _blend(self, scores: Floats) -> Floats:
        return np.average(self._in_units(scores), axis=0, weights=self.weights_)

    def _in_units(self, scores: Floats) -> Floats:
        return self._unit * (np.exp(scores) if self.log_target_ else scores)
