"""Choose a graph's penalty on held-out rows.

The lasso at alpha selects the edges. A refit may then free them of the penalty, which suits a few
strong edges, and not many weak ones.
"""

from collections.abc import Callable, Mapping
from math import inf, log, sqrt
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._typing import Floats
from ..selection import Scale, Verdict, search
from ._matrices import to_correlation
from ._solver import Estimate, solve_graphical_lasso

Point = TypeVar("Point", bound=Any)  # a named tuple

# Multiples of `chance_alpha`. Collinear variables draw alpha far down, hence the longer steps.
_STRENGTHS, _REFIT_STRENGTHS = Scale(1.7, 1e-4, 10.0, 3), Scale(1.25, 0.5, 10.0)
_LEAST_GAIN = 0.5  # nats, which keeps a search off a level stretch
# So that a refit always exists. It is no share of alpha, or a singular pair would pull alpha down.
_LEAST_PENALTY = 1e-6


class Regularization(NamedTuple):
    """The alpha that selects the edges, as a multiple of `chance_alpha`; and whether to refit."""

    strength: float
    refit: bool

    @classmethod
    def first(cls, refit: bool) -> "Regularization":
        """Where a search starts. A refit pays in full for each false edge, so it starts higher."""
        return cls(1.0 if refit else 0.3, refit)

    def alpha(self, p: int, n_rows: float) -> float:
        return self.strength * chance_alpha(p, n_rows)


def chance_alpha(p: int, n_rows: float) -> float:
    """The alpha that about the largest of the pairs' chance correlations reaches."""
    return sqrt((4 + log(max(p * (p - 1) / 2, 1))) / n_rows)


def select_and_refit(
    correlation: Floats, alpha: float, refit: bool, n_rows: float, tol: float = 1e-4
) -> tuple[Floats, Estimate]:
    """Return the penalty on each pair, infinite where a refit has no edge, and its estimate."""
    invert = not refit and tol < 1e-3  # a rough fit's covariance is never read
    lasso = solve_graphical_lasso(correlation, alpha, tol=tol, invert=invert)
    if not refit:
        return np.full(correlation.shape, alpha), lasso
    # Where the mean degree nears the number of rows, an unpenalised fit ceases to exist.
    edges = lasso.precision != 0
    share = min(2 * (np.count_nonzero(edges) / len(edges) - 1) / n_rows, 1.0) ** 4
    penalty = np.where(edges, max(alpha * share, _LEAST_PENALTY), inf)
    return penalty, solve_graphical_lasso(correlation, penalty, tol=tol, init=lasso)


def rough_precision(covariance: Floats, choice: Regularization, n_rows: float) -> Floats:
    """A precision matrix that is exact enough to be judged: to about a hundredth of its noise."""
    (correlation, units), p = to_correlation(covariance), len(covariance)
    tol = max(0.1 * p / n_rows, 1e-3)
    fit = select_and_refit(correlation, choice.alpha(p, n_rows), choice.refit, n_rows, tol)
    return fit[1].precision / units


def minimize(cost: Callable[[Point], float], start: Point, scales: Mapping[str, Scale]) -> Point:
    """Walk along each scale while the cost, in nats, falls."""

    def judge(point: Point, best: Point) -> Verdict:
        return Verdict.TAKE if cost(point) < cost(best) - _LEAST_GAIN else Verdict.STOP

    return search(start, scales, judge)


def tune_strength(cost: Callable[[Regularization], float], refit: bool) -> Regularization:
    """The strength that costs least, with a refit or without."""
    scale = _REFIT_STRENGTHS if refit else _STRENGTHS
    return minimize(cost, Regularization.first(refit), {"strength": scale})


def held_out_cost(precision: Floats, scatter: Floats, size: float) -> float:
    """The negative normal log-likelihood of rows with this scatter, up to a constant."""
    return float(np.vdot(scatter, precision) - size * np.linalg.slogdet(precision)[1]) / 2
