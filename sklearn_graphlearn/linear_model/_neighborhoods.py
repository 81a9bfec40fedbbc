"""A few connected neighbourhoods, each with one linear model and its uncertainty."""

from copy import copy
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import stdtrit
from sklearn.base import clone
from sklearn.metrics import r2_score
from sklearn.utils import _safe_indexing, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from .._estimator import MetaEstimator
from .._process import one_blas_thread
from .._typing import Floats, Ints
from .._validation import check_count, check_fraction, check_sample_weight, fitting, read_target
from ..graph import FittedGraphMixin
from ..regions import RegionModels, find_regions
from ..selection import (
    SeenRows,
    fit_wrappers,
    inner_rows,
    innermost,
    outer_target,
    transforms_target,
)
from ..tables import as_rows, merge_copies
from ._base import BaseNetworkLasso
from ._problem import LinearProblem
from ._regional import pose_regions, standard_errors, weight_by_node

_FITTED_ATTRIBUTES = [
    "mapper_",
    "node_clusters_",
    "n_clusters_",
    "coef_",
    "intercept_",
    "feature_means_",
    "classes_",
]


@dataclass(eq=False, repr=False)
class NetworkLassoNeighborhoods(FittedGraphMixin, MetaEstimator):
    """Divide a graph into a few connected neighbourhoods, with one linear model in each.

    A fit of ``estimator`` suggests small patches. They are merged, and their borders moved, so as
    to lower::

        Σ_neighbourhoods −log p(their rows)  +  a price on the length of the borders

    where p is the marginal likelihood under the estimator's loss. A border stays only if the rows
    bear it out, by a measure that takes their noise from their own residuals. Each neighbourhood's
    model is then fitted on its own rows, and drawn towards the others' by as much as they prove
    alike. The search is repeated on reweighted rows, which gives ``stability`` and widens the
    intervals. :doc:`The guide </guide/neighborhoods>` has the method and its limits.

    Parameters
    ----------
    estimator : linear network lasso estimator
        It gives the graph, the loss and the ridge. Its ``alpha`` shapes only the first patches,
        and needs no tuning. It may be inside a ``Pipeline`` or a ``TransformedTargetRegressor``;
        the coefficients are then those of the transformed features and target.
    n_clusters : int or "auto", default="auto"
        The number of neighbourhoods. ``"auto"`` finds as many as the rows support, which may be 1.
    min_cluster_size : int, float or "auto", default="auto"
        An integer is the fewest rows in a neighbourhood. A float, or an integer above the number of
        rows, is the least sum of ``sample_weight``, such as a population. Under ``"auto"`` a
        neighbourhood may be as small as its evidence allows. If ``n_clusters`` is another number
        than the rows support, each gets 10 rows and two for each coefficient that varies, or 0.5%
        of the rows if that is more, as far as there is room.
    n_resamples : int, default=20
        The searches on reweighted rows. With 0 the fit is quicker and its neighbourhoods and models
        are the same, but there is no ``stability`` and no :meth:`coef_summary`.
    random_state : int or RandomState, default=0
        The seed of the resamples. The neighbourhoods and their models do not depend on it.
    n_jobs : int, default=None
        The number of threads for the resamples; -1 means all cores.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    node_clusters_ : ndarray of shape (n_nodes,)
        Each node's neighbourhood, ordered as ``graph_.nodes``; number 0 has the most rows. Each is
        connected, but for the graph's small components, which join the one that fits them best.
    n_clusters_ : int
        The number of neighbourhoods.
    min_cluster_size_ : int or float
        The least size that was in force.
    stability_ : ndarray of shape (n_clusters_,)
        The mean, over the resamples, of each neighbourhood's Jaccard index with its best match.
        From 0.75 it is stable, and under 0.6 it should not be trusted (Hennig).
    coef_, intercept_ : ndarray
        The model of each node's neighbourhood, shaped as ``estimator`` shapes them.
    feature_means_ : ndarray of shape (n_features,)
        The weighted mean of each feature: the typical row, at which maps show a model's level.
    classes_ : ndarray of shape (n_classes,)
        A classifier's labels.
    estimator_ : estimator
        The fitted copy of ``estimator`` that the search began from.
    n_features_in_ : int
        The number of columns of X, the graph's included.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, where they are all strings.

    Examples
    --------
    >>> from sklearn_graphlearn import KNNGraph, NetworkLassoNeighborhoods, NetworkLassoRegressor
    >>> from sklearn_graphlearn.datasets import make_city
    >>> X, price = make_city(1000, n_neighborhoods=4, random_state=0)
    >>> lasso = NetworkLassoRegressor(graph=KNNGraph(["lat", "lon"], metric="haversine"))
    >>> model = NetworkLassoNeighborhoods(lasso).fit(X, price)
    >>> model.n_clusters_
    4
    >>> model.coef_summary().loc[0].index.tolist()
    ['area', 'age', 'rooms', 'intercept']
    """

    estimator: Any
    n_clusters: int | str = "auto"
    _: KW_ONLY
    min_cluster_size: float | str = "auto"
    n_resamples: int = 20
    random_state: Any = 0
    n_jobs: int | None = None
    verbose: int = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the neighbourhoods, and fit their models.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            As ``estimator`` takes it.
        y : array-like of shape (n_rows,)
            The target.
        sample_weight : array-like of shape (n_rows,), default=None
            Each row's weight in the loss. As evidence and in intervals a row counts as one
            observation whatever its weight, and a row of weight 0 or a copy of another as none.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        with fitting(self):
            count = _read_size(self.n_clusters, "n_clusters", Integral)
            kind = Integral if sample_weight is None else Real
            least = _read_size(self.min_cluster_size, "min_cluster_size", kind)
            check_count(self.n_resamples, "n_resamples", least=0)
            self.estimator_ = clone(self.estimator)
            lasso = _check_estimator(innermost(self.estimator_))
            X, y = validate_data(self, X, y, skip_check_array=True)
            X, y, _ = fit_wrappers(self.estimator_, X, y, {})
            X, y, weights = _without_copies(lasso, X, y, sample_weight)
            problem = lasso._prepare(X, y, weights)
            fitter, basis = pose_regions(lasso, problem, X, y, weights)
            unit = "rows"
            if sample_weight is not None and _is_weight(least, fitter.n_rows):
                sample = fitter.sample._replace(sizes=weight_by_node(lasso, X, weights))
                fitter, unit = fitter.on(sample), "sample_weight"
            _check_room(fitter.sample.sizes.sum(), count, least, unit)
            with one_blas_thread():
                self._divide(problem, fitter, basis, count, least)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict each row of X with the model of its neighbourhood."""
        predicted = self._ask("predict", X)
        return outer_target(self.estimator_, predicted)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the score of the predictions, by the ``score`` method of ``estimator``."""
        if transforms_target(self.estimator):
            return r2_score(y, self.predict(X), sample_weight=sample_weight)
        return self._ask("score", X, y, sample_weight)

    def apply(self, X: Any) -> Ints:
        """Return the neighbourhood of each row's own or nearest node; -1 where it has none."""
        return self._ask("apply", X)

    def local_coef(self, X: Any) -> pd.DataFrame:
        """Return the model that predicts each row of X, in the user's units."""
        return self._ask("local_coef", X)

    def cluster_summary(self) -> pd.DataFrame:
        """Return a row for each neighbourhood, largest first.

        The columns are ``n_nodes``, ``n_rows``, ``stability``, the median of each coordinate
        that is not a feature, and those of :meth:`local_coef`.
        """
        check_is_fitted(self)
        table = self._regional.cluster_summary()
        name = "stability" if table.columns.nlevels == 1 else ("stability", "")
        place = table.columns.get_level_values(0).tolist().index("n_rows") + 1
        table.insert(place, name, self.stability_, allow_duplicates=True)
        return table

    def coef_summary(self, coverage: float = 0.9) -> pd.DataFrame:
        """Return each neighbourhood's coefficients, with intervals, in the user's units.

        The intervals allow for the neighbourhoods having been chosen on the same rows.

        Parameters
        ----------
        coverage : float, default=0.9
            The chance that an interval holds its coefficient.

        Returns
        -------
        summary : DataFrame
            The columns ``estimate``, ``lower`` and ``upper``, indexed by (cluster, feature), or
            with more than two classes by (cluster, class, feature). ``"intercept"`` comes last.
        """
        check_is_fitted(self)
        check_fraction(coverage, "coverage")
        if np.isnan(self.stability_).any():
            raise ValueError("Intervals need resamples. Fit again with n_resamples=20.")
        lasso = self._regional
        table = lasso._tabulate(lasso._models[np.unique(lasso._clusters, return_index=True)[1]])
        features = pd.Index([*lasso._feature_names, "intercept"], tupleize_cols=False)
        levels = {"cluster": table.index, "feature": features}
        if table.columns.nlevels > 1:
            levels = {"cluster": table.index, "class": self.classes_, "feature": features}
        estimates = table.to_numpy().ravel()
        margins = stdtrit(self._t_degrees, (1 + coverage) / 2) * self._errors.ravel()
        return pd.DataFrame(
            {"estimate": estimates, "lower": estimates - margins, "upper": estimates + margins},
            index=pd.MultiIndex.from_product(list(levels.values()), names=list(levels)),
        )

    def _divide(
        self,
        problem: LinearProblem,
        fitter: RegionModels,
        basis: Floats,
        count: int | None,
        least: float | None,
    ) -> None:
        """Solve, search from the solution, and set the fitted attributes."""
        lasso = innermost(self.estimator_)
        lasso._solve(problem, None)
        start = lasso._models[: problem.graph.n_nodes] @ np.linalg.inv(basis.T)
        seeds = check_random_state(self.random_state).randint(2**31 - 1, size=self.n_resamples)
        loss, options = problem.smooth_loss, (seeds.tolist(), self.n_jobs, self.verbose)
        regions = find_regions(fitter, loss, problem.graph, start, count, least, *options)
        if regions.smallest < (least or 1):
            raise ValueError(
                f"No way was found to give each connected neighbourhood a size of {least or 1}; "
                f"the smallest has {regions.smallest:g}. Lower min_cluster_size or n_clusters."
            )
        self.min_cluster_size_ = least or int(min(regions.least_size, regions.smallest))

        # A copy of the estimator does the predicting, from the nearest node alone.
        self._regional = regional = copy(lasso)
        regional._nearest_only = True
        regional._adopt(problem, (regions.models @ basis.T)[regions.labels], regions.labels)
        for name in _FITTED_ATTRIBUTES:
            if hasattr(regional, name):
                setattr(self, name, getattr(regional, name))
        order = regions.labels[np.unique(regional._clusters, return_index=True)[1]]
        self.stability_, self._t_degrees = regions.stability[order], regions.degrees_of_freedom
        self._errors = standard_errors(lasso, regions, basis)[order]

    def _ask(self, method: str, X: Any, *args: Any) -> Any:
        check_is_fitted(self)
        return getattr(self._regional, method)(inner_rows(self.estimator_, X), *args)


def _check_estimator(inner: Any) -> BaseNetworkLasso:
    if not isinstance(inner, BaseNetworkLasso):
        raise TypeError(
            "estimator must be a linear network lasso, such as NetworkLassoRegressor(graph=...), "
            "alone or inside a Pipeline or a TransformedTargetRegressor; got "
            f"{type(inner).__name__}. It needs no tuning."
        )
    return inner


def _without_copies(lasso: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, Floats]:
    """Return X, y and the weights, with the copies of a row merged into it."""
    check_consistent_length(X := as_rows(X), y := read_target(y))
    weights = check_sample_weight(sample_weight, len(y))
    rows, weights = merge_copies(SeenRows(lasso, X).originals(y), weights)
    return _safe_indexing(X, rows), y[rows], weights


def _read_size(value: Any, name: str, kind: Any) -> Any:
    """Return a positive number of this kind, or None for "auto"."""
    if isinstance(value, str) and value == "auto":
        return None
    if isinstance(value, bool) or not isinstance(value, kind) or not 0 < value < np.inf:
        floats = ", or a float if fit gets a sample_weight" if name == "min_cluster_size" else ""
        raise ValueError(f"{name} must be 'auto' or a positive integer{floats}; got {value!r}.")
    return value


def _is_weight(least: float | None, n_rows: int) -> bool:
    """Say whether ``min_cluster_size`` cannot be a number of rows."""
    return least is not None and (not isinstance(least, Integral) or least > n_rows)


def _check_room(total: float, count: int | None, least: float | None, unit: str) -> None:
    if (count or 1) * (least or 1) > total:
        raise ValueError(
            f"n_clusters={count or 1} with min_cluster_size={least or 1} needs more {unit} than "
            f"X has ({'n_samples=' if unit == 'rows' else ''}{total:.10g}). Lower either."
        )
