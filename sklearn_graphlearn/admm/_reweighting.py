"""The penalty ε·log(1 + ‖d‖₂/ε), as a sequence of network lassos.

The logarithm lies below its tangent, so the network lasso with edge weights w / (1 + ‖d‖/ε) lies
above the objective and touches it at the current point: solving it can only go down.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._typing import Floats
from . import _constants as tuning
from ._convex import Checkpoint
from ._stopping import Outcome
from .penalties import L2, EdgePenalty, Log

Solve = Callable[[EdgePenalty, Floats, Checkpoint | None], Checkpoint]


class _Candidate(NamedTuple):
    """A solution, the lengths of its edge differences, and its objective without the edges."""

    solution: Checkpoint
    lengths: Floats
    loss: float


def reweight(
    solve: Solve,
    descend: Solve | None,
    lengths: Callable[[Floats], Floats],
    radius: Floats,
    epsilon: float | None,
    tol: float,
    warm: Checkpoint | None,
) -> tuple[Checkpoint, Checkpoint, float]:
    """Descend from the network lasso at alpha / 2; return the best point, that start, and ε.

    By default ε is that fit's mean edge difference while the clusters form, since a small one would
    keep them apart. It then shrinks to a quarter, to take away the pull that is left between them.
    ``descend`` goes most of the way at once, by taking new tangents at each of its iterations.
    """
    outcomes, excesses = [], []

    def solve_tangent(tangents: Floats, start: Checkpoint | None) -> _Candidate:
        solution = solve(L2(), tangents, start)
        outcomes.append(solution.outcome)
        excesses.append(solution.outcome.excess)
        found = lengths(solution.point.x)
        return _Candidate(solution, found, solution.outcome.objective - (tangents * found).sum())

    def objective(point: _Candidate) -> float:
        return float(point.loss + penalty.terms(radius, point.lengths).sum())

    first = best = solve_tangent(radius / 2, warm)
    if not first.lengths.any():  # no reweighting would change the problem
        return first.solution, first.solution, epsilon or 1.0
    mean = float(np.average(first.lengths, weights=radius))
    for penalty in map(Log, [epsilon] if epsilon else [mean, mean / 4]):
        best = min(best, first, key=objective)
        if descend:
            solution = descend(penalty, radius, best.solution)
            outcomes.append(solution.outcome)
            found = lengths(solution.point.x)
            loss = solution.outcome.objective - penalty.terms(radius, found).sum()
            best = min(best, _Candidate(solution, found, loss), key=objective)
        for _ in range(tuning.MAX_SOLVES):
            point = solve_tangent(penalty.tangents(radius, best.lengths), best.solution)
            gain = objective(best) - objective(point)
            best = point if gain > 0 else best
            if (excess := gain / point.solution.outcome.size) <= tol:
                break
        excesses.append(excess)
    n_iter = sum(outcome.n_iter for outcome in outcomes)
    outcome = Outcome(objective(best), best.solution.outcome.size, n_iter, max(excesses))
    return best.solution._replace(outcome=outcome), first.solution, penalty.epsilon
