"""The boosted regressor."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin, clone
from sklearn.ensemble import HistGradientBoostingRegressor

from .._typing import Floats
from .._validation import check_fraction
from ..linear_model import NetworkLassoRegressor
from ..model_selection import ErrorModel
from ..selection import Dataset, PathFolds, with_loose_tol
from ._base import BaseBoostedNetworkLasso, BoostingData, blend_weights

_LEAST_LOG_SPREAD = 0.25  # under it, the logarithm is nearly a straight line over the targets


class _LogScale:
    """Logarithms of the features that have a long right tail, and the way back for the target."""

    def __init__(self, features: Floats, y: Floats, weights: Floats) -> None:
        shares = weights / weights.sum()
        self._low = features.min(axis=0)
        self._unit = shares @ (features - self._low)
        deviations = features - self._low - self._unit
        self._is_skewed = shares @ deviations**3 > (shares @ deviations**2) ** 1.5
        # One far-off feature must not be raised to a power.
        self._bounds = np.log(y.min() / 2), np.log(2 * y.max())

    def compress(self, features: Floats) -> Floats:
        logs = np.log1p((features - self._low).clip(0) / np.where(self._is_skewed, self._unit, 1))
        return np.where(self._is_skewed, logs, features)

    def expand(self, logarithms: Floats) -> Floats:
        return np.exp(logarithms.clip(*self._bounds))


def _spans_magnitudes(y: Floats, weights: Floats) -> bool:
    """Whether the target is positive, and varies enough that its effects may well be factors."""
    return bool(y.min() > 0 and np.cov(np.log(y), aweights=weights, ddof=0) > _LEAST_LOG_SPREAD**2)


class BoostedNetworkLassoRegressor(RegressorMixin, BaseBoostedNetworkLasso):
    """A network lasso for what changes with place, and boosted trees for curves and interactions.

    With ℓ(x) the network lasso's prediction, and b(x) its level, which is its prediction for the
    mean row at that place, it predicts::

        w₀·(ℓ(x) + trees(x, ℓ(x), b(x)))  +  w₁·trees(x)

    The trees learn from the lasso's out-of-fold predictions, and see a map along eight directions.
    One set of folds chooses alpha, the rounds and w, and calibrates the intervals.

    Parameters
    ----------
    graph : KNNGraph or LabeledGraph, default=None
        How rows find their nodes. None is ``KNNGraph()``, on all columns.
    cv : int, splitter or iterable of splits, default=None
        A number of folds (5 for None) is shuffled, stratified for a classifier, and keeps each of
        ``groups`` together, or else the copies of a row. With None, two of the five do the tuning
        where there are over 5,000 rows and no groups.
    learning_rate : float, default=0.1
        The factor on each tree. Halve it and double ``max_iter`` for a slightly better, slower fit.
    max_iter : int, default=320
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
    lasso_ : NetworkLassoRegressor
        The network lasso on all rows, in the target's units. It takes X as :meth:`encode` gives it,
        which is X itself where that holds only numbers, with no gaps.
    alpha_ : float
        Its alpha.
    log_target_ : bool
        Whether ℓ is a second lasso, on logarithms, since that predicted the folds better.
    weights_ : ndarray of shape (2,)
        w: the shares of the boosted lasso and of the plain trees.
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

    _lasso_type = NetworkLassoRegressor
    _new_booster = staticmethod(
        partial(HistGradientBoostingRegressor, max_features=0.3, l2_regularization=1.0)
    )

    def predict(self, X: Any) -> Floats:
        """Predict the target of each row of X."""
        return self._predict(X)[0]

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """Return bounds between which each row's target lies with probability ``coverage``.

        The result has shape (n_rows, 2); see :meth:`RegularizationPath.predict_interval`.
        """
        check_fraction(coverage, "coverage")
        predicted, inputs = self._predict(X)
        return self._errors.interval(inputs, predicted, coverage)

    def _fit_trees(self, training: BoostingData, inputs: Floats, folds: PathFolds) -> None:
        y, weights, rows = training.y.astype(float), training.weights, training.held_out
        self._linear, self._means = self.lasso_, self._encoder.features.means
        self._scale: _LogScale | None = None
        may_multiply = _spans_magnitudes(y, weights)
        if may_multiply:
            folds = self._try_logarithms(training, y, folds)
        linear = self._cross_predict(training, folds, self._means, self._predict_linear)
        self.log_target_ = self._scale is not None

        # In units of the target's spread, since the trees hold their gradients in float32.
        self._unit = np.sqrt(np.cov(y, aweights=weights, ddof=0)) or 1.0
        loss = "gamma" if may_multiply else "squared_error"
        self._plain, plain = self._boost(training, inputs, y / self._unit, loss=loss)
        inputs = np.hstack([inputs, linear])
        self._stacked, rest = self._boost(training, inputs, (y - linear[:, 0]) / self._unit)
        parts = [linear[rows, :1] + self._unit * rest, self._unit * plain]
        self.weights_ = blend_weights(parts, y[rows, None], weights[rows])
        self.n_iter_ = max(self._plain.n_rounds, self._stacked.n_rounds)

        predicted = np.hstack(parts) @ self.weights_
        self._errors = ErrorModel(
            inputs, y, weights, training.originals, training.tree_splits, predicted
        )

    def _try_logarithms(self, training: BoostingData, y: Floats, folds: PathFolds) -> PathFolds:
        """Adopt a lasso on the log scale if it predicts better, and return the better's folds."""
        weights, features = training.weights, self._encoder.features(training.codes)
        logarithms = np.log(y)
        scale = _LogScale(features, y, weights)
        features = scale.compress(features)
        means = np.average(features, axis=0, weights=weights)
        table = self._encoder.for_lasso(training.X, features)
        dataset, lasso = (
            Dataset(table, logarithms, {"sample_weight": weights}, {}),
            clone(self.lasso_),
        )
        log_folds = PathFolds(
            with_loose_tol(lasso), dataset, training.lasso_splits, training.threads
        )

        def error(candidate: PathFolds, back: Callable[[Floats], Floats]) -> float:
            fits = candidate.fits_at(self.alpha_, len(training.tree_splits))
            predicted = back(np.concatenate([fitted.predict(X) for fitted, X in fits]))
            return float(weights[training.held_out] @ np.square(predicted - y[training.held_out]))

        if error(log_folds, scale.expand) >= error(folds, np.asarray):
            return folds
        self._linear, self._scale, self._means = lasso.fit(table, logarithms, weights), scale, means
        return log_folds

    def _predict_linear(self, lasso: Any, *tables: Any) -> Floats:
        """Return a lasso's predictions on each table, in the target's units."""
        predicted = np.column_stack([lasso.predict(table) for table in tables])
        return predicted if self._scale is None else self._scale.expand(predicted)

    def _predict(self, X: Any) -> tuple[Floats, Floats]:
        """Return the predictions, and the inputs of the trees that build on the lasso."""
        X, codes, encoded = self._read(X)
        inputs = self._tree_inputs(encoded, codes)
        if self._scale is not None:
            encoded = self._encoder.for_lasso(
                X, self._scale.compress(self._encoder.features(codes))
            )
        linear = self._predict_linear(self._linear, encoded, self._at_mean(X, self._means))
        plain, inputs = self._plain.predict(inputs), np.hstack([inputs, linear])
        parts = [linear[:, :1] + self._unit * self._stacked.predict(inputs), self._unit * plain]
        return np.hstack(parts) @ self.weights_, inputs
