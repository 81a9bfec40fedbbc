"""A quantile regression at each node."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import d2_pinball_score

from .._typing import Floats, Ints
from .._validation import check_fraction
from ..losses import Pinball, median_and_spread
from ._base import BaseNetworkLasso
from ._problem import LinearProblem, merge_repeats
from ._scaling import Units


@dataclass(eq=False, repr=False)
class NetworkLassoQuantileRegressor(RegressorMixin, BaseNetworkLasso):
    """A quantile regression at each node of a graph, fused with its like. The median is robust.

    With node i's model (wᵢ, bᵢ), a row's weight s and its error e = y − x·wᵢ − bᵢ, it minimises::

        Σ_rows s·max(q·e, (q − 1)·e)  +  ridge·Σᵢ ‖wᵢ‖²  +  alpha·Σ_edges weight·φ(d)
        d = (wⱼ − wₖ, (bⱼ − bₖ) / intercept_scaling)

    The edges include those by which :class:`LabeledGraph` ties islands to the rest.
    With ``ridge=0``, consensus is ``QuantileRegressor(quantile=q, alpha=0)``.

    Parameters
    ----------
    alpha : float, default=1.0
        The strength (λ) of the pull between neighbours.
    quantile : float, default=0.5
        The q, between 0 and 1: the share of targets that should lie below their predictions.
    standardize : bool, default=True
        Whether to solve on features of unit variance, and on a target that is measured from its
        median in units of its median deviation, which no wild value can move.
    inference : {"median", "mean"}, default="median"
        As in :class:`NetworkLassoRegressor`. The mean would spread one wild node's model.
    graph, shared, penalty, penalty_epsilon, ridge, fit_intercept, intercept_scaling
        As in :class:`NetworkLassoRegressor`.
    tol, max_iter, warm_start, n_jobs, backend, verbose
        As in :class:`NetworkLassoRegressor`.

    Attributes
    ----------
    coef_ : ndarray of shape (n_nodes, n_features)
        Each node's coefficients.
    intercept_ : ndarray of shape (n_nodes,)
        Each node's intercept. The other attributes are those of :class:`NetworkLassoRegressor`.

    Examples
    --------
    >>> from sklearn_graphlearn import KNNGraph, NetworkLassoQuantileRegressor
    >>> from sklearn_graphlearn.datasets import make_city
    >>> X, y = make_city(2000, random_state=0)
    >>> graph = KNNGraph(["lat", "lon"], metric="haversine")
    >>> model = NetworkLassoQuantileRegressor(quantile=0.8, graph=graph).fit(X[:1500], y[:1500])
    >>> print((y[1500:] < model.predict(X[1500:])).mean().round(1))
    0.8
    """

    alpha: float = 1.0
    _: KW_ONLY
    quantile: float = 0.5
    inference: str = "median"

    _score_name = "D²"

    def predict(self, X: Any) -> Floats:
        """Return the quantile of each row's target, by the model that :meth:`local_coef` shows."""
        return self._scores(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return D², the share of the best constant's pinball loss that the model explains."""
        predicted = self.predict(X)
        return d2_pinball_score(y, predicted, sample_weight=sample_weight, alpha=self.quantile)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_fraction(self.quantile, "quantile")

    def _measure_target(self, y: Any, weights: Floats) -> Units:
        median, spread = median_and_spread(y, weights) if self.standardize else (0.0, 1.0)
        return Units(np.array([median * self.fit_intercept]), np.array([spread]))

    def _pose(self, design: Floats, y: Any, weights: Floats, nodes: Ints) -> LinearProblem:
        rows, weights, repeats = merge_repeats(design, y, weights, nodes)
        offset, scale = self._scaling.target
        return self._problem(
            design[rows],
            (y[rows, None] - offset) / scale,
            weights,
            nodes[rows],
            loss_type=partial(Pinball, quantile=self.quantile),
            noise=np.sqrt(self.quantile * (1 - self.quantile)),
            repeats=repeats,
        )
