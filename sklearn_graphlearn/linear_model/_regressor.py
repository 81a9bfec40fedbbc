"""Least squares at each node."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from .._typing import Floats, Ints
from ..losses import LeastSquares
from ..posterior import NORMAL
from ._problem import LinearProblem
from ._scaling import Units
from ._uncertainty import LikelihoodNetworkLasso


class NetworkLassoRegressor(RegressorMixin, LikelihoodNetworkLasso):
    """A linear regression at each node of a graph, fused into neighbourhoods that share one.

    With node i's model (wᵢ, bᵢ) and a row's weight s, it minimises::

        Σ_rows s·(y − x·wᵢ − bᵢ)²  +  ridge·Σᵢ ‖wᵢ‖²  +  alpha·Σ_edges weight·φ(d)
        d = (wⱼ − wₖ, (bⱼ − bₖ) / intercept_scaling)

    The edges include those by which :class:`LabeledGraph` ties islands to the rest.
    Σᵢ runs over the m nodes that have rows, so consensus is ``Ridge(alpha=ridge * m)``.
    :class:`RegularizationPath` chooses alpha.

    Parameters
    ----------
    alpha : float, default=0.5
        The strength (λ) of the pull between neighbours: 0 gives a model a node, and a large value
        one model for all.
    graph : KNNGraph or LabeledGraph, default=None
        How rows find their nodes. None is ``KNNGraph()``, on all columns.
    shared : list of str or int, "all" or None, default=None
        The features, by name or by position in X, whose coefficient is the same at all nodes.
        ``"all"`` leaves only the intercept to vary. This is a constraint: the objective stays.
    penalty : {"l2", "l1", "log", "laplacian"}, default="l2"
        φ(d). ``"l2"`` is ‖d‖₂, and fuses whole models. ``"l1"`` is ‖d‖₁, and gives each coefficient
        its own regions. ``"log"`` is ε·log(1 + ‖d‖₂/ε): not convex, and clusters stop pulling on
        each other. ``"laplacian"`` is ‖d‖₂², and smooths without fusing.
    penalty_epsilon : float or "auto", default="auto"
        The log penalty's ε; ``"auto"`` takes it from the differences in a convex fit.
    ridge : float, default=1e-3
        The penalty on each node's coefficients, not its intercept.
    standardize : bool, default=True
        Whether to solve on features and a target of unit variance (centred, if there is an
        intercept), so that their units change nothing. Results are in the user's units.
    fit_intercept : bool, default=True
        Whether each node has an intercept.
    intercept_scaling : float, default=5.0
        How much more freely than a coefficient the intercept varies across the graph.
    inference : {"mean", "median"}, default="mean"
        Under :class:`KNNGraph`, whether a row to predict takes the weighted mean or the weighted
        geometric median of its nearest nodes' models.
    tol : float, default=1e-4
        The relative excess of the objective over its optimum at which to stop.
    max_iter : int, default=100_000
        The iterations after which to stop with a ``ConvergenceWarning``.
    warm_start : bool, default=False
        Whether to keep each fit's primal and dual solution, and start the next from it.
    n_jobs : int, default=None
        The number of threads; -1 means all cores.
    backend : {"threads", "dask"}, default="threads"
        ``"dask"`` solves on the current ``dask.distributed.Client``.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    coef_ : ndarray of shape (n_nodes, n_features)
        Each node's coefficients, ordered as ``graph_.nodes``. The graph's columns have none.
    intercept_ : ndarray of shape (n_nodes,)
        Each node's intercept.
    feature_means_ : ndarray of shape (n_features,)
        The weighted mean of each feature: the typical row, at which maps show a model's level.
    node_clusters_ : ndarray of shape (n_nodes,)
        A label shared by connected nodes with identical models; cluster 0 has the most rows.
    n_clusters_ : int
        The number of clusters.
    objective_ : float
        The objective, on the standardised data if ``standardize``.
    n_iter_ : int
        The solver's iterations.
    mapper_ : KNNGraph or LabeledGraph
        The copy of ``graph`` that places new rows.
    n_features_in_ : int
        The number of columns of X, the graph's included.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, where they are all strings.

    Examples
    --------
    >>> from sklearn_graphlearn import KNNGraph, NetworkLassoRegressor
    >>> from sklearn_graphlearn.datasets import make_city
    >>> X, y = make_city(1000, random_state=0)
    >>> model = NetworkLassoRegressor(graph=KNNGraph(["lat", "lon"], metric="haversine"))
    >>> model.fit(X[:800], y[:800]).score(X[800:], y[800:]) > 0.7
    True
    >>> model.local_coef(X[800:]).columns.tolist()
    ['area', 'age', 'rooms', 'intercept']
    """

    _family = NORMAL

    def predict(self, X: Any) -> Floats:
        """Predict each row of X with its own model, the one that :meth:`local_coef` shows."""
        return self._scores(X)

    def _measure_target(self, y: Any, weights: Floats) -> Units:
        return Units.measure(y[:, None], weights, self.standardize, self.fit_intercept)

    def _pose(self, design: Floats, y: Any, weights: Floats, nodes: Ints) -> LinearProblem:
        offset, scale = self._scaling.target
        responses = np.reshape((y - offset) / scale, (-1, 1))
        noise = responses.std() or 1.0
        return self._problem(design, responses, weights, nodes, loss_type=LeastSquares, noise=noise)
