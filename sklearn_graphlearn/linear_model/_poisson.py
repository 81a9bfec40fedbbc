"""A Poisson regression at each node."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import kl_div
from sklearn.base import RegressorMixin
from sklearn.utils import Tags, check_array, check_consistent_length

from .._proportions import event_unit
from .._typing import Floats, Ints
from .._validation import check_sample_weight, read_target
from ..losses import Poisson
from ..posterior import POISSON
from ._open_models import OneSidedRule
from ._problem import LinearProblem, merge_repeats
from ._scaling import Units
from ._uncertainty import LikelihoodNetworkLasso

_LARGEST_SCORE = 600.0  # keeps the rate of a wild row finite and positive


@dataclass(eq=False, repr=False)
class NetworkLassoPoissonRegressor(RegressorMixin, LikelihoodNetworkLasso):
    """A Poisson regression at each node of a graph, fused with its like: for counts and rates.

    As in ``PoissonRegressor``, y is a rate, such as deaths over births, and ``sample_weight`` its
    exposure s, the births. With node i's model (wᵢ, bᵢ) and μ = exp(x·wᵢ + bᵢ), it minimises::

        Σ_rows s·2·(y·log(y / μ) − y + μ)  +  ridge·Σᵢ ‖wᵢ‖²  +  alpha·Σ_edges weight·φ(d)
        d = (wⱼ − wₖ, (bⱼ − bₖ) / intercept_scaling)

    The edges include those by which :class:`LabeledGraph` ties islands to the rest.
    Σᵢ runs over the m nodes that have rows, so consensus is
    ``PoissonRegressor(alpha=ridge * m / s.sum())``. The unit of exposure changes nothing. A row
    with no exposure is no row, and its y may be the NaN of 0 / 0. A component with no events has
    no minimiser; if the overall rate would give it E events, it gets that rate over 1 + 2·E.

    Parameters
    ----------
    alpha : float, default=20.0
        The strength (λ) of the pull between neighbours; more events a node call for more.
    standardize : bool, default=True
        Whether to solve on features of unit variance, and to scale the deviance up where there is
        less than one event a node, as if there were one.
    graph, shared, penalty, penalty_epsilon, ridge, fit_intercept, intercept_scaling, inference
        As in :class:`NetworkLassoRegressor`. ``shared="all"`` gives the usual disease map.
    tol, max_iter, warm_start, n_jobs, backend, verbose
        As in :class:`NetworkLassoRegressor`.

    Attributes
    ----------
    coef_ : ndarray of shape (n_nodes, n_features)
        Each node's coefficients, whose exponentials are rate ratios.
    intercept_ : ndarray of shape (n_nodes,)
        Each node's intercept. The other attributes are those of :class:`NetworkLassoRegressor`.

    Examples
    --------
    The second of four districts in a row had no case, and borrows its neighbour's rate:

    >>> import pandas as pd
    >>> from sklearn_graphlearn import Graph, LabeledGraph, NetworkLassoPoissonRegressor
    >>> X, graph = pd.DataFrame({"district": range(4)}), LabeledGraph(Graph.chain(4), "district")
    >>> cases, thousands = pd.Series([20, 0, 90, 110]), pd.Series([10, 0.2, 10, 10])
    >>> model = NetworkLassoPoissonRegressor(4, graph=graph)
    >>> model.fit(X, cases / thousands, sample_weight=thousands).predict(X).round(1)
    array([ 2.,  2.,  9., 11.])
    """

    alpha: float = 20.0

    _family = POISSON
    _score_name = "D²"

    def predict(self, X: Any) -> Floats:
        """Return each row's rate: the events to expect in one unit of exposure."""
        return np.exp(self._scores(X).clip(-_LARGEST_SCORE, _LARGEST_SCORE))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return D², the share of the deviance about the mean rate that the model explains.

        It is NaN where all rates are equal, as where there are no events.
        """
        predicted = self.predict(X)
        y, weights = self._read_scored(y, predicted, sample_weight)
        if not np.ptp(y[weights > 0]):
            return np.nan
        mean = np.full(len(y), np.average(y, weights=weights))
        return 1 - self._deviance(y, predicted, weights) / self._deviance(y, mean, weights)

    def _deviance(self, y: Any, predicted: Floats, sample_weight: Any) -> float:
        """Return the mean deviance, by which `RegularizationPath` chooses."""
        y, weights = self._read_scored(y, predicted, sample_weight)
        return float(2 * np.average(kl_div(y, predicted), weights=weights))

    def _read_scored(self, y: Any, predicted: Floats, sample_weight: Any) -> tuple[Floats, Floats]:
        check_consistent_length(y := read_target(y), predicted)
        return self._encode_target(y, check_sample_weight(sample_weight, len(y)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags

    def _encode_target(self, y: Any, weights: Floats) -> tuple[Any, Floats]:
        y = check_array(y, ensure_2d=False, dtype=float, ensure_all_finite=False, input_name="y")
        if (y < 0).any():
            raise ValueError(f"y is negative in row {(y < 0).argmax()}; a count or rate cannot be.")
        if np.isinf(y).any():
            raise ValueError(
                f"Input y contains infinity, first in row {np.isinf(y).argmax()}. Events need an "
                "exposure above zero; correct or drop the rows that have none."
            )
        y = np.where(np.isnan(y) & (weights == 0), 0, y)
        return check_array(y, ensure_2d=False, input_name="y"), weights

    def _typical_weight(self, y: Any, weights: Floats, nodes: Ints) -> float:
        return float(weights @ y / np.count_nonzero(self._row_counts)) or 1.0

    def _measure_target(self, y: Any, weights: Floats) -> Units:
        rate = (weights @ y or 0.5) / weights.sum() if self.fit_intercept else 1.0
        return Units(np.log([rate]), np.ones(1))

    def _pose(self, design: Floats, y: Any, weights: Floats, nodes: Ints) -> LinearProblem:
        unit = event_unit(y, weights, is_binomial=False) or np.inf
        rows, weights, repeats = merge_repeats(design, y, weights, nodes)
        rate = np.exp(self._scaling.target.offset)  # as the unit, it leaves the deviance as it is
        ratios = y[rows] / rate
        # Large counts can differ by far more than chance, and then a small alpha is best.
        spread, chance = ratios - np.average(ratios, weights=weights), unit / (weights * rate)
        return self._problem(
            design[rows],
            ratios[:, None],
            weights * rate,
            nodes[rows],
            loss_type=Poisson,
            noise=np.sqrt(np.minimum(spread**2, chance)),
            one_sided_rule=OneSidedRule(_sides, _shortfalls),
            repeats=repeats,
        )


def _sides(rates: Floats) -> Floats:
    return np.where(rates == 0, -1.0, 0.0)


def _shortfalls(expected_events: Floats) -> Floats:
    return np.log1p(2 * expected_events)  # as if half an event were added, at the overall rate
