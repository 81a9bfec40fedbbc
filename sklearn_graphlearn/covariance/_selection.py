"""Choose a graph's penalty on held-out rows.

The lasso at alpha selects the edges. A refit then frees them of the penalty: wholly, which suits a
few strong edges; in part; or not at all, which suits many weak ones.
"""

from functools import cache
from math import inf, lgamma, log, sqrt
from typing import NamedTuple

import numpy as np

from .._typing import Floats
from ..selection import N_FOLDS, Scale, Verdict, search
from ._matrices import to_correlation
from ._solver import Estimate, solve_graphical_lasso

_SMALLEST_ALPHA = 1e-5
_REFITS = ("full", "partial", "none")
_STEP, _EVEN_STEPS = 1 / 0.7, 9
_LEAST_GAIN, _TIE = 0.5, 0.05  # in deviance
# The folds' verdict is noisy by about the root of the number of edges, which therefore has a price
# in deviance. It is higher for edges so weak that chance alone makes some of them.
_PRICE, _PRICE_AMONG_CHANCE = 3.0, 10.0
_PRICE_OF_BIAS = 10.0  # shrunken edges do little harm when false, so many would come in by luck
_WEAKEST_EDGE = 0.02  # each edge must gain what such a partial correlation would
# So that a refit always exists. It is no share of alpha, or a singular pair would pull alpha down.
_LEAST_PENALTY = 1e-6


class Regularization(NamedTuple):
    """The alpha that selects the edges, and how far they are then refitted."""

    alpha: float
    refit: str


class Folds(NamedTuple):
    """Standardised rows in folds: each fold's scatter matrix and weight, and the rows' worth."""

    scatters: Floats
    weights: Floats
    n_rows: float

    def correlation(self) -> Floats:
        """The correlation matrix of all rows."""
        return _as_correlation(self.scatters.sum(axis=0))


def chance_alpha(p: int, n_rows: float) -> float:
    """The alpha that about the largest of the pairs' chance correlations reaches."""
    return sqrt((4 + log(max(p * (p - 1) / 2, 1))) / n_rows)


def edge_cost(n_edges: int, p: int, n_rows: float) -> float:
    """What edges must gain in deviance: BIC's price, and a price for the choice among pairs.

    The price rises as the mean degree nears the number of rows, where any graph fits perfectly.
    """
    n_pairs = p * (p - 1) // 2
    chosen = min(n_edges, n_pairs // 2)
    log_choices = lgamma(n_pairs + 1) - lgamma(chosen + 1) - lgamma(n_pairs - chosen + 1)
    spare_rows = max(n_rows - 2 - 4 * n_edges / p, 1e-3)
    bic = max(n_edges * log(max(n_rows, 8)), log_choices)
    return (bic + log_choices) * n_rows / spare_rows


def refit_penalty(lasso: Floats, choice: Regularization, n_rows: float) -> Floats:
    """The penalty on each pair, given the lasso's precision matrix: infinite where that is zero."""
    alpha, edges = choice.alpha, lasso != 0
    if choice.refit == "none":
        return np.full(lasso.shape, alpha)
    if choice.refit == "partial":  # one step of the log penalty
        share: Floats | float = alpha / (alpha + np.abs(lasso) / 2 + 1e-300)
    else:  # where the mean degree nears the number of rows, an unpenalised fit ceases to exist
        share = min(2 * (np.count_nonzero(edges) / len(edges) - 1) / n_rows, 1.0) ** 4
    return np.where(edges, np.maximum(alpha * share, _LEAST_PENALTY), inf)


def select_and_refit(
    correlation: Floats, choice: Regularization, n_rows: float, tol: float = 1e-4
) -> tuple[Floats, Estimate]:
    """Select and refit; return the penalty on each pair, and the estimate that it gives."""
    lasso = solve_graphical_lasso(correlation, choice.alpha, tol=tol, invert=choice.refit == "none")
    penalty = refit_penalty(lasso.precision, choice, n_rows)
    if choice.refit == "none":
        return penalty, lasso
    return penalty, solve_graphical_lasso(correlation, penalty, tol=tol, init=lasso)


class _CrossValidation:
    """Fits to all folds but one, each warm-started from the alpha before."""

    def __init__(self, folds: Folds) -> None:
        shares = 1 - folds.weights / folds.weights.sum()
        self.used = np.flatnonzero((shares > 1e-9) & (shares < 1))
        self._shares, self._n_rows = shares[self.used], folds.n_rows
        self._training = _as_correlation(folds.scatters.sum(axis=0) - folds.scatters[self.used])
        self._lassos: dict[float, list[Estimate]] = {}

    def precisions(self, choice: Regularization) -> list[Floats]:
        """The fit that leaves out each of the folds ``used``."""
        if choice.alpha not in self._lassos:
            nearest = min(self._lassos, key=lambda it: abs(it - choice.alpha), default=None)
            starts = [None] * len(self.used) if nearest is None else self._lassos[nearest]
            self._lassos[choice.alpha] = [
                self._solve(fold, choice.alpha / root, start)
                for fold, (root, start) in enumerate(zip(self._shares**0.5, starts, strict=True))
            ]
        fits = list(self._lassos[choice.alpha])
        for fold, share in enumerate(self._shares if choice.refit != "none" else []):
            scaled = choice._replace(alpha=choice.alpha / sqrt(share))
            penalty = refit_penalty(fits[fold].precision, scaled, self._n_rows * share)
            fits[fold] = self._solve(fold, penalty, fits[fold])
        return [fit.precision for fit in fits]

    def deviance(self, precisions: list[Floats], held_out: Folds) -> float:
        """Twice the negative log-likelihood of the folds left out, up to a constant."""
        total = np.vdot(held_out.scatters[self.used], precisions)
        total -= held_out.weights[self.used] @ np.linalg.slogdet(precisions)[1]
        return float(total * held_out.n_rows / held_out.weights.sum())

    def _solve(self, fold: int, penalty: Floats | float, start: Estimate | None) -> Estimate:
        correlation = self._training[fold]
        tol = max(0.01 * len(correlation) / self._n_rows, 1e-6)
        return solve_graphical_lasso(correlation, penalty, tol=tol, init=start, invert=False)


def choose_regularization(folds: Folds, refit: bool) -> Regularization:
    """Start at the alpha that chance edges just fail to pass, and go on while held-out rows gain.

    The result is the alpha and the refit with the least deviance, net of a price for the edges.
    """
    validation, p = _CrossValidation(folds), folds.scatters.shape[1]
    top = max(float(np.abs(folds.correlation() - np.eye(p)).max()), 1e-3) * 1.001
    refits = _REFITS if refit else _REFITS[-1:]
    if len(validation.used) < 2 or p < 2 or folds.n_rows < N_FOLDS:
        return Regularization(top, refits[0])
    start = min(chance_alpha(p, folds.n_rows), top)
    roots: dict[float, float] = {}

    @cache
    def cost(choice: Regularization) -> float:
        alpha, precisions = choice.alpha, validation.precisions(choice)
        n_edges = (np.count_nonzero(precisions) / len(precisions) - p) / 2 * (alpha < top)
        root = roots.setdefault(alpha, sqrt(n_edges))
        return (
            validation.deviance(precisions, folds)
            + (_PRICE_AMONG_CHANCE if alpha < start else _PRICE) * (root - roots[start])
            + _PRICE_OF_BIAS * (choice.refit != "full")
            + folds.n_rows * _WEAKEST_EDGE**2 * n_edges
        )

    def judge(choice: Regularization, best: Regularization) -> Verdict:
        gain = cost(best) - cost(choice)
        if gain > (_LEAST_GAIN if choice.alpha < start else -_TIE):  # a tie goes to fewer edges
            return Verdict.TAKE
        return Verdict.PASS if choice.alpha > start and gain > -_PRICE else Verdict.STOP

    # The cost may fall both ways. Fewer edges suit a full refit, or the kind that leads already.
    starts = [Regularization(start, refit) for refit in refits]
    up, down = Scale(_STEP, start, top), Scale(_STEP, _SMALLEST_ALPHA, start, _EVEN_STEPS)
    walks = [(starts[0], up), (min(starts, key=cost), up), *[(first, down) for first in starts]]
    best = min([search(first, {"alpha": scale}, judge) for first, scale in walks], key=cost)
    if best.refit == "full" and best.alpha > start / _STEP**1.5 and roots[best.alpha] ** 2 <= 2 * p:
        return _refine_by_ebic(folds, best.alpha)
    return best


def _refine_by_ebic(folds: Folds, start: float) -> Regularization:
    """Among few edges, the extended BIC on all rows places alpha more finely than folds can."""
    correlation, n_rows, top = folds.correlation(), folds.n_rows, start * _STEP
    costs: dict[int, tuple[float, Regularization]] = {}
    for alpha in [top, *Scale(_STEP**0.25, start / _STEP, top).walk(top, -1)]:
        choice = Regularization(alpha, "full")
        fit = select_and_refit(correlation, choice, n_rows, 0.1 / n_rows)[1]
        n_edges = int(np.count_nonzero(np.triu(fit.precision, 1)))
        cost = n_rows * fit.objective + edge_cost(n_edges, len(correlation), n_rows)
        costs.setdefault(n_edges, (cost, choice))
    return min(costs.values())[1]


def _as_correlation(scatter: Floats) -> Floats:
    """Correlations, of which a column without scatter has none."""
    identity = np.eye(scatter.shape[-1])
    ridge = 1e-12 * scatter.diagonal(axis1=-2, axis2=-1).max() + 1e-300
    return to_correlation(scatter + ridge * identity)[0]
