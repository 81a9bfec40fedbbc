"""scikit-learn's graphical lasso, on a solver that copes with any covariance matrix."""

import warnings
from functools import cache
from math import inf, isfinite, log, pi
from numbers import Integral, Real
from typing import Any, Self

import networkx as nx
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.covariance import GraphicalLasso
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_array, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from .._estimator import Estimator
from .._kernel import kernel
from .._memory import require_memory
from .._typing import Floats, Ints
from .._validation import check_option, fitting, read_rows
from ..selection import N_FOLDS
from ..tables import (
    as_rows,
    find_originals,
    is_table,
    merge_copies,
    refuse_covariance,
    sort_columns,
    unmask,
)
from ._density import log_density
from ._edges import PairTable
from ._evidence import EdgeEvidence, edge_evidence
from ._matrices import floor_variances, partial_correlations, to_correlation
from ._missing import impute
from ._node_rows import NodeRows
from ._ranks import latent_rows
from ._selection import (
    Regularization,
    held_out_cost,
    rough_precision,
    select_and_refit,
    tune_strength,
)
from ._solver import Estimate, solve_graphical_lasso
from ._time import warn_of_memory
from ._variables import Prepared, dates_of, prepare_rows, read_times, read_variables

_MAX_ASYMMETRY, _ROUNDING = 1e-5, 5e-16
_MATRICES, _MATRICES_TO_CHOOSE = 12, 80  # of size p x p, held at once
_UNUSED = {"mode": "cd", "enet_tol": 1e-4, "eps": 2.220446049250313e-16}  # and their defaults
_STRIP = 64  # columns, which are compared with their rows while those stay in the cache


class StableGraphicalLasso(Estimator, GraphicalLasso):
    """Sparse inverse covariance that converges on singular and badly scaled data.

    A replacement for :class:`sklearn.covariance.GraphicalLasso`, with its attributes and its
    objective. For the sample covariance S, it minimises over positive definite Ω ::

        tr(S·Ω) − log det Ω + Σ_{j≠k} alpha_jk·|Ω_jk|

    Parameters
    ----------
    alpha : float, "auto" or array-like of shape (n_features, n_features), default=0.01
        The penalty alpha (λ), in the units of the covariance. A symmetric matrix gives each pair
        its own, and ``np.inf`` forbids an edge; its diagonal is ignored. So that a singular S
        has a solution, no pair's is taken below 1e-8 times its two standard deviations.
        ``"auto"`` chooses the penalties on five folds of the rows, whatever the columns' units:
        one alpha on the correlation scale selects the edges, and these are then freed of it if
        that predicts better. It also allows missing values. Under a number, the fitted model keeps
        the rows, so that :meth:`edge_summary` can test them when it is called.
    mode : {"cd", "lars"}, default="cd"
        scikit-learn's inner solver. Here each column is solved exactly, so this, ``enet_tol`` and
        ``eps`` have no effect, and a value other than the default gives a warning.
    covariance : "precomputed" or None, default=None
        With ``"precomputed"``, :meth:`fit` takes S in place of the rows.
    tol : float, default=1e-4
        The duality gap at which to stop: a bound on the objective's excess over its minimum.
    enet_tol : float, default=1e-4
        Has no effect; ``tol`` alone sets the accuracy.
    max_iter : int, default=10_000
        The most sweeps over the columns.
    verbose : bool, default=False
        Print the sweeps, objective and gap of each fit.
    eps : float, default=2.2e-16
        Has no effect.
    assume_centered : bool, default=False
        Take the mean to be zero.
    warm_start : bool, default=False
        Start from the last fit. That speeds up a path of falling alphas, and changes no answer.

    Attributes
    ----------
    location_ : ndarray of shape (n_features,)
        The mean.
    precision_ : ndarray of shape (n_features, n_features)
        Ω, with exact zeros where there is no edge.
    covariance_ : ndarray of shape (n_features, n_features)
        The inverse of Ω; where the condition number passes about 1e6, the nearby matrix that
        proves the gap. A constant column has no edges, and is given 1e-8 times the smallest
        variance among the others.
    alpha_ : float
        Under ``alpha="auto"``, the alpha on the correlation scale that selected the edges.
    penalty_ : ndarray of shape (n_features, n_features)
        Under ``alpha="auto"``, the matrix that gives this fit when passed as ``alpha``.
    dual_gap_ : float
        The duality gap reached.
    costs_ : list of (float, float)
        One pair: the final objective, with scikit-learn's constant, and the gap.
    n_iter_ : int
        The sweeps taken by the slowest connected component.
    n_features_in_ : int
        The number of columns seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, where these were all strings.

    References
    ----------
    Friedman, Hastie and Tibshirani (2008), Sparse inverse covariance estimation with the graphical
    lasso.

    Examples
    --------
    Five rows, twenty columns, and one of them repeated:

    >>> import numpy as np
    >>> from sklearn_graphlearn import StableGraphicalLasso
    >>> X = np.random.default_rng(0).normal(size=(5, 20))
    >>> X[:, 1] = X[:, 0]
    >>> model = StableGraphicalLasso(alpha=0.01).fit(X)
    >>> model.dual_gap_ <= 1e-4
    True
    >>> np.allclose(model.covariance_ @ model.precision_, np.eye(20))
    True

    With the penalty chosen from the rows:

    >>> X = np.random.default_rng(0).normal(size=(500, 20))
    >>> X[:, 1] += X[:, 0]
    >>> StableGraphicalLasso(alpha="auto").fit(X).edge_summary().round(1)
       source  target  partial_correlation  lower  upper  q_value
    0       0       1                  0.7    0.6    0.7      0.0
    """

    _evidence: EdgeEvidence | None = None
    _rows: tuple[Floats, pd.Index | None] | None = None

    def __init__(
        self,
        alpha: ArrayLike | str = 0.01,
        *,
        mode: str = "cd",
        covariance: str | None = None,
        tol: float = 1e-4,
        enet_tol: float = 1e-4,
        max_iter: int = 10_000,
        verbose: bool = False,
        eps: float = 2.220446049250313e-16,
        assume_centered: bool = False,
        warm_start: bool = False,
    ) -> None:
        super().__init__(
            alpha,
            mode=mode,
            covariance=covariance,
            tol=tol,
            enet_tol=enet_tol,
            max_iter=max_iter,
            verbose=verbose,
            eps=eps,
            assume_centered=assume_centered,
        )
        self.warm_start = warm_start

    def set_params(self, **params: Any) -> Self:
        """Set the parameters given by name, and return the estimator."""
        if params.keys() == {"alpha"}:  # a step along a path costs less than reading a signature
            self.alpha = params["alpha"]
            return self
        return super().set_params(**params)

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Estimate the graph.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, or their covariance matrix under ``covariance="precomputed"``. Ordered
            categories count as their codes, and an index of dates as time.
        y : None
            Ignored.

        Returns
        -------
        self : StableGraphicalLasso
            The fitted estimator.
        """
        init = None
        if self.warm_start and hasattr(self, "precision_"):
            init = Estimate(self.precision_, self.covariance_, inf, inf, 0)
        with fitting(self):
            self._check_params()
            dates, X = dates_of(X), self._read(X)
            is_tuned = isinstance(self.alpha, str)
            filled = impute(X, draw=True) if is_tuned and not np.isinf(X).any() else X
            location, emp_cov = self._moments(filled)
            penalty: Floats | float
            self._evidence = self._rows = None
            if is_tuned:
                rows, weights, prepared = _prepare(X, dates)
                if prepared.clock is None:
                    cure = "Index X by date, or pass it through Gaussianizer with its times."
                    warn_of_memory(prepared.values, cure)
                distinct = NodeRows(filled[rows] - location, weights, 0 * rows, 1, prepared.turns)
                penalty, init = self._choose_penalty(distinct, emp_cov)
                self._evidence = _test_rows(weights, prepared)
            else:
                penalty = self._penalty(len(emp_cov))
                self._rows = None if self.covariance else (X.copy(), dates)
            solution = self._solve(emp_cov, penalty, init)
        if solution.gap > self.tol:
            warnings.warn(
                f"The duality gap is {solution.gap:.2g} after {solution.n_iter} sweeps, above "
                f"tol={self.tol}. Raise max_iter, tol or alpha, or standardise the columns.",
                ConvergenceWarning,
                stacklevel=2,
            )
        if self.verbose:
            print(
                f"{solution.n_iter} sweeps, cost {solution.objective:.6g}, gap {solution.gap:.2g}"
            )
        return self._adopt(location, solution)

    def edge_summary(
        self, *, fdr: float | str | None = "auto", min_strength: float | None = None
    ) -> pd.DataFrame:
        """A table of the edges, the strongest first.

        Every pair is tested on the rows' ranks, after memory and volatility have been taken out
        along any dates. So skewed columns and wild values make no edges.

        Parameters
        ----------
        fdr : "auto", float or None, default="auto"
            The false discovery rate among the edges; 1 lets every pair pass. None gives the
            lasso's own edges and values. ``"auto"`` is 0.05 if alpha was chosen, and else None.
        min_strength : float, optional
            Leave out edges whose partial correlation is smaller in magnitude. By default 0.1 with
            an ``fdr``, and 0 without.

        Returns
        -------
        edges : DataFrame
            ``source``, ``target`` and ``partial_correlation``; the test's 95% interval, from
            ``lower`` to ``upper``; and ``q_value``, the least ``fdr`` at which the pair passes.
        """
        return self._pairs().edge_summary(fdr, min_strength)

    def to_networkx(
        self, *, fdr: float | str | None = "auto", min_strength: float | None = None
    ) -> nx.Graph:
        """The edges of :meth:`edge_summary`, as a graph.

        Returns
        -------
        graph : networkx.Graph
            A node for each variable. Each edge has that table's columns, the magnitude of its
            partial correlation as ``weight``, and the inverse of that as ``distance``.
        """
        return self._pairs().to_networkx(fdr, min_strength)

    def node_summary(
        self, *, fdr: float | str | None = "auto", min_strength: float | None = None
    ) -> pd.DataFrame:
        """How central each variable is among the edges of :meth:`edge_summary`.

        Returns
        -------
        nodes : DataFrame
            Indexed by variable: its ``degree``; ``strength`` and ``expected_influence``, the sums
            of its partial correlations without and with their signs; and ``variance_explained``,
            the share of its normal scores' variance that all other variables explain.
        """
        return self._pairs().node_summary(fdr, min_strength)

    def score(self, X_test: ArrayLike, y: None = None) -> float:
        """The mean normal log-likelihood of a row, in nats; one scores the values that it has."""
        check_is_fitted(self)
        rows = as_rows(X_test)
        rows = read_variables(validate_data(self, rows, reset=False, skip_check_array=True))
        return float(log_density(rows - self.location_, self.precision_, inf).mean())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = isinstance(self.alpha, str)
        return tags

    def _pairs(self) -> PairTable:
        check_is_fitted(self)
        names = getattr(self, "feature_names_in_", np.arange(self.n_features_in_))
        evidence = self._evidence if self._rows is None else _test_rows(*_prepare(*self._rows)[1:])
        partial = partial_correlations(self.precision_)
        return PairTable(names, evidence, partial, hasattr(self, "alpha_"))

    def _adopt(self, location: Floats, solution: Estimate) -> Self:
        """Take a solution as the fitted state."""
        self.location_, self.n_features_in_ = location, len(location)
        self.precision_, self.covariance_ = solution.precision, solution.covariance
        self.n_iter_, self.dual_gap_ = max(solution.n_iter, 1), solution.gap
        self.costs_ = [(solution.objective + 2 * len(location) * log(2 * pi), solution.gap)]
        return self

    def _check_params(self) -> None:
        check_scalar(self.tol, "tol", (float, Real), min_val=0, include_boundaries="neither")
        check_scalar(self.max_iter, "max_iter", (int, Integral), min_val=1)
        if self.covariance not in (None, "precomputed"):
            raise ValueError(f"covariance must be None or 'precomputed', not {self.covariance!r}.")
        check_option(self.mode, "mode", ("cd", "lars"))
        if unused := [name for name, it in _UNUSED.items() if getattr(self, name) != it]:
            warnings.warn(
                f"Setting {' or '.join(unused)} has no effect: each column is solved exactly. "
                "Leave it out, and set the accuracy with tol.",
                stacklevel=3,
            )
        if isinstance(self.alpha, str):
            check_option(self.alpha, "alpha", ["auto"])
            if self.covariance == "precomputed":
                raise ValueError(
                    "alpha='auto' holds out rows, which a precomputed covariance does not have. "
                    "Pass the rows with covariance=None, or give alpha a number."
                )

    def _read(self, X: Any) -> Floats:
        # On a small problem validate_data costs several times the solve, and a plain array of
        # floats needs none of its conversions. NaN and infinity show in the covariance.
        if type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and min(X.shape) > 1:
            return X
        minimum = 1 if self.covariance == "precomputed" else 2
        options = {"dtype": np.float64, "ensure_min_samples": minimum, "ensure_all_finite": False}
        if not is_table(X):
            return validate_data(self, unmask(X), **options)
        return check_array(read_variables(read_rows(self, X, reset=True)), **options)

    def _moments(self, X: Floats) -> tuple[Floats, Floats]:
        """The mean, and the covariance with its variances floored."""
        location = np.zeros(p := X.shape[1])
        require_memory(
            8.0 * p * p * (_MATRICES_TO_CHOOSE if isinstance(self.alpha, str) else _MATRICES),
            f"A graphical lasso of {p:,} columns",
            "Keep fewer columns.",
        )
        if self.covariance == "precomputed":
            if X.shape[0] != X.shape[1]:
                raise ValueError(f"A precomputed covariance must be square, not {X.shape}.")
            emp_cov = np.require(X, requirements=["C", "W"])
        else:
            refuse_covariance(X)
            if not self.assume_centered:
                X = np.array(X, order="C")
                _center(X, location)
            emp_cov = X.T @ X
            emp_cov /= len(X)

        asymmetry, row, least_variance = _survey(emp_cov)
        if asymmetry > _MAX_ASYMMETRY:
            if not np.isfinite(emp_cov).all():
                name = getattr(self, "feature_names_in_", range(p))[row]
                raise ValueError(
                    f"Column {name!r} of X contains NaN, infinity or a value too large to square. "
                    "Drop those rows or, for NaN, let alpha='auto' use the rest of them."
                )
            raise ValueError(
                "A precomputed covariance must be symmetric with no negative variance, and row "
                f"{row} is not. For rows of data, leave covariance=None."
            )
        if asymmetry > _ROUNDING or least_variance == 0:
            emp_cov = (emp_cov + emp_cov.T) / 2
            np.fill_diagonal(emp_cov, floor_variances(emp_cov.diagonal()))
        return location, emp_cov

    def _penalty(self, p: int) -> Floats | float:
        if isinstance(self.alpha, (float, Real)) and float(self.alpha) >= 0:
            return float(self.alpha)
        given = np.asarray(self.alpha)
        if given.dtype.kind in "biuf" and given.shape in ((), (p, p)) and (given >= 0).all():
            penalty = np.full((p, p), given, dtype=np.float64)
            if np.allclose(penalty, penalty.T, atol=0):
                return (penalty + penalty.T) / 2
        raise ValueError(
            f"alpha must be a non-negative number or a symmetric {p} x {p} matrix of them, "
            f"not {self.alpha!r}."
        )

    def _choose_penalty(self, centered: NodeRows, emp_cov: Floats) -> tuple[Floats, Estimate]:
        """Set ``alpha_`` and ``penalty_``; return the latter, and a start for the solver."""
        (correlation, units), p = to_correlation(emp_cov), len(emp_cov)
        weights = centered.weights
        columns = sort_columns(centered.values)  # the rough fits below depend on their order
        values = (centered.values / np.sqrt(emp_cov.diagonal()))[:, columns]
        standard, pooled = centered._replace(values=values), correlation[columns][:, columns]
        folds = standard._replace(nodes=standard.folds(), n_nodes=N_FOLDS)
        n_rows = weights.sum() ** 2 / (weights @ weights)  # Kish's effective number
        scatters, shares = folds.scatters() / weights.sum(), folds.sizes() / weights.sum()

        @cache
        def cost(choice: Regularization) -> float:
            total = 0.0
            for scatter, share in zip(scatters, shares, strict=True):
                training = (pooled - scatter) / max(1 - share, 1e-9) + np.eye(p) / n_rows**2
                precision = rough_precision(training, choice, max(n_rows * (1 - share), 1))
                total += n_rows * held_out_cost(precision, scatter, share)
            return total

        choice = min((tune_strength(cost, refit) for refit in (True, False)), key=cost)
        self.alpha_ = choice.alpha(p, n_rows)
        penalty, start = select_and_refit(correlation, self.alpha_, choice.refit, n_rows, self.tol)
        self.penalty_ = penalty * units
        return self.penalty_, start._replace(
            precision=start.precision / units, covariance=start.covariance * units
        )

    def _solve(self, emp_cov: Floats, penalty: Floats | float, init: Estimate | None) -> Estimate:
        if init and init.precision.shape != emp_cov.shape:
            init = None
        solution = solve_graphical_lasso(
            emp_cov, penalty, tol=self.tol, max_iter=self.max_iter, init=init
        )
        if not isfinite(solution.gap):
            raise ValueError(
                "No positive definite estimate was found. A precomputed covariance must be "
                "positive semi-definite: clip its negative eigenvalues, or raise alpha."
            )
        return solution


def _prepare(values: Floats, dates: pd.Index | None) -> tuple[Ints, Floats, Prepared]:
    """Return the distinct rows' positions and counts, and those rows made ready for tests."""
    rows, weights = merge_copies(find_originals(values), np.ones(len(values)))
    times = read_times([] if dates is None else [dates.to_series()], len(values))[:, rows]
    return rows, weights, prepare_rows(values[rows], times, np.ones(len(times), bool))


def _test_rows(weights: Floats, prepared: Prepared) -> EdgeEvidence:
    """What the Gaussianized rows say of each pair."""
    return edge_evidence(latent_rows(prepared.values), weights).with_redundant(prepared.redundancy)


def as_estimator(mean: Floats, penalty: Floats, solution: Estimate) -> StableGraphicalLasso:
    """A problem that has been solved already, as a fitted estimator."""
    return StableGraphicalLasso(penalty)._adopt(mean, solution)


@kernel
def _center(rows: Floats, mean: Floats) -> None:
    """Subtract the mean in place, by way of the first row so that a constant leaves exact zeros."""
    n, p = rows.shape
    origin = rows[0].copy()
    for i in range(n):
        for j in range(p):
            rows[i, j] -= origin[j]
            mean[j] += rows[i, j] / n
    for i in range(n):
        for j in range(p):
            rows[i, j] -= mean[j]
    for j in range(p):
        mean[j] += origin[j]


@kernel
def _survey(emp_cov: Floats) -> tuple[float, int, float]:
    """The asymmetry on the correlation scale, the row that has most, and the least variance.

    The asymmetry is infinite if a variance is negative, or if anything is not finite.
    """
    p, worst, worst_row, least = len(emp_cov), 0.0, 0, np.inf
    units = np.empty(p)
    for j in range(p):
        if not 0 <= emp_cov[j, j] < np.inf:
            return np.inf, j, 0.0
        least, units[j] = min(least, emp_cov[j, j]), 1.0 / np.sqrt(emp_cov[j, j] + 1e-300)
    for first in range(0, p, _STRIP):
        for j in range(first, p):
            for k in range(np.uint64(first), np.uint64(min(first + _STRIP, j))):
                asymmetry = abs(emp_cov[j, k] - emp_cov[k, j]) * units[j] * units[k]
                if not asymmetry < np.inf:
                    return np.inf, j, 0.0
                if asymmetry > worst:
                    worst, worst_row = asymmetry, j
    return worst, worst_row, least
