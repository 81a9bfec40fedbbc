"""A quick graph and its cost, for the criteria that fit one to each side of each split."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import digamma

from .._typing import Floats
from ..covariance import Estimate, Regularization, edge_cost, refit_penalty, solve_graphical_lasso
from ..selection import Scale, Verdict, halve_gap, search_line

_SMALLEST_SHARE = 1e-4  # of the alpha that leaves no edges
_STEP, _FINEST_STEP = 1 / 0.7, 1.015


class ScoredGraph(NamedTuple):
    """A graph on the correlation scale: ``solution`` is the refit of ``lasso``, if any."""

    alpha: float
    penalty: Floats
    solution: Estimate
    lasso: Estimate
    n_edges: int
    cost: float


def select_graph(
    correlation: Floats,
    n_rows: float,
    alpha: float | None,
    refit: bool,
    judge: Callable[[Floats], float] | None = None,
) -> ScoredGraph:
    """Fit at ``alpha``, or if that is None at the alpha whose refitted graph costs least.

    The cost of a precision matrix is what ``judge`` says, or else its extended BIC.
    """
    p = len(correlation)
    rough = max(0.2 / n_rows, 1e-6)  # a gap of a fifth of a unit of deviance

    def solve(penalty: Floats | float, init: Estimate | None) -> Estimate:
        return solve_graphical_lasso(correlation, penalty, tol=rough, init=init, invert=False)

    def assess(alpha: float, lasso: Estimate, refit: bool) -> ScoredGraph:
        n_edges = int(np.count_nonzero(lasso.precision) - p) // 2
        choice = Regularization(alpha, "full" if refit else "none")
        penalty = refit_penalty(lasso.precision, choice, n_rows)
        solution = solve(penalty, lasso) if refit else lasso
        if judge:
            cost = judge(solution.precision)
        else:
            cost = n_rows * solution.objective + edge_cost(n_edges, p, n_rows)
        return ScoredGraph(alpha, penalty, solution, lasso, n_edges, cost)

    def attempt(alpha: float, init: Estimate | None) -> ScoredGraph:
        lasso = solve(alpha, init)
        n_edges = int(np.count_nonzero(lasso.precision) - p) // 2
        if n_edges and 4 * n_edges / p > n_rows - 2:  # more than the rows can support
            return ScoredGraph(alpha, lasso.precision, lasso, lasso, n_edges, np.inf)
        return assess(alpha, lasso, True)

    init = None
    if alpha is None:
        best = _search(attempt, correlation, n_rows)
        if refit:
            return best
        alpha, init = best.alpha, best.lasso
    lasso = solve_graphical_lasso(correlation, alpha, init=init)
    return assess(alpha, lasso, refit)


def _search(
    attempt: Callable[[float, Estimate | None], ScoredGraph], correlation: Floats, n_rows: float
) -> ScoredGraph:
    """Walk down from the first alpha that leaves no edges, then bisect around the best."""
    p, top = len(correlation), max(float(np.abs(np.triu(correlation, 1)).max()), 1e-3)
    complete = p + np.linalg.slogdet(correlation + 1e-7 * np.eye(p))[1]

    def headroom(graph: ScoredGraph) -> float:
        """The deviance that all other edges would remove, beyond what they would by chance."""
        if n_rows < p + 1:
            return 0.0
        by_chance = np.sum(digamma((n_rows - 1) / 2) - digamma((n_rows - 1 - np.arange(p)) / 2))
        absent = 1 - 2 * graph.n_edges / (p * (p - 1))
        return n_rows * (graph.solution.objective - complete - absent * by_chance)

    best = latest = attempt(top, None)
    n_edges = {top: 0}

    def enter(alpha: float, near: ScoredGraph) -> None:
        nonlocal best, latest
        latest = attempt(alpha, near.lasso)
        best, n_edges[alpha] = min(best, latest, key=lambda graph: graph.cost), latest.n_edges

    def judge(alpha: float, _: float) -> Verdict:
        enter(alpha, latest)
        # Among collinear outputs the cost can rise for long before the decisive edge comes in.
        added = latest.n_edges - best.n_edges
        is_near = added <= 2 * p and (
            added <= 3 + best.n_edges / 5 or alpha * _STEP**1.5 > best.alpha
        )
        may_gain = latest.cost < np.inf and (is_near or latest.cost - headroom(latest) <= best.cost)
        return Verdict.PASS if may_gain else Verdict.STOP

    def differs(alpha: float) -> bool:
        return abs(n_edges[alpha] - best.n_edges) > 1 + best.n_edges / 10

    search_line(top, Scale(_STEP, _SMALLEST_SHARE * top if p > 1 else top, top), judge)
    while alpha := halve_gap(n_edges, best.alpha, _FINEST_STEP, differs):
        enter(alpha, best)
    return best
