"""The outer loop: run rounds until the objective is within the tolerance of its optimum.

After a round, the Lagrangian L bounds the optimum from below but for the residual r:
optimum ≥ L − ⟨r, x − x*⟩. Each method bounds or estimates that last term in its own way.
"""

from typing import NamedTuple, Protocol

import numpy as np

from .._process import ProgressBar
from . import _constants as tuning
from ._problem import Iterate, Values


class Goal(NamedTuple):
    """When to stop."""

    tol: float
    polished_tol: float
    """The tighter tolerance that is worth a few more iterations."""
    polish_power: float
    """It gives way to ``tol`` as this power of the share of those iterations that is spent."""
    max_iter: int
    margins: tuple[float, ...]
    """The ways to snap: an edge may count as fused with its dual so far past its radius."""
    total_cost: float
    """The order of the whole loss."""


class Look(NamedTuple):
    """What the outer loop saw after a round."""

    n_iter: int
    gap: float
    """The objective less the Lagrangian."""
    size: float
    allowed: float
    """The excess at which to stop."""


class Method(Protocol):
    """A way to move a point of one convex problem towards its optimum."""

    def advance(self, n_iter: int, max_iter: int) -> int:
        """Run a round, after ``n_iter`` iterations, and return its length."""

    def evaluate(self) -> Values:
        """Return the objective and the Lagrangian at the present point."""

    def worth_of_residual(self, look: Look) -> float:
        """Bound or estimate ⟨r, x − x*⟩. Any figure will do where it is more than is allowed."""

    def snap(self, values: Values, margins: tuple[float, ...]) -> Values:
        """Set aside x, which has those values, with fused nodes made identical; evaluate that."""

    def following(self, look: Look) -> "Method":
        """Return the method of the next round, ready to run: mostly this one."""

    def solution(self) -> Iterate:
        """Return the x that was set aside, with the present duals."""


class Outcome(NamedTuple):
    """Where the rounds ended."""

    objective: float
    size: float
    n_iter: int
    excess: float
    """The excess of the objective over its optimum, bounded or estimated, as a share of size."""


def converge(
    method: Method, goal: Goal, rest: float, bar: ProgressBar | None
) -> tuple[Method, Outcome]:
    """Iterate to the goal; ``rest`` is the objective of the nodes that are solved apart."""
    n_iter = 0
    while True:
        length = method.advance(n_iter, goal.max_iter)
        n_iter, values = n_iter + length, method.evaluate()
        look = _look(values, n_iter, goal, rest)
        excess = worth = method.worth_of_residual(look)
        if not np.isfinite(values.lagrangian) or np.isnan(worth):
            raise ValueError(
                "The objective is not finite. If the loss is your own, check that it is convex "
                "and bounded below, and that its prox keeps it finite."
            )
        if min(worth, abs(values.lagrangian)) <= look.allowed:
            snapped = method.snap(values, goal.margins)
            excess += abs(snapped.above(values) + look.gap)
            if snapped.size <= goal.tol * tuning.ZERO_OPTIMUM * goal.total_cost:
                excess = 0.0  # no term has anything left to lose
            if excess <= look.allowed:
                break
        method = method.following(look)
        _show(bar, length, excess / look.size, goal.tol)
    if excess > goal.tol * look.size and snapped.above(values) > 0:  # the duals have not settled
        snapped = method.snap(values, ())
    objective = snapped.objective + snapped.apart + rest
    return method, Outcome(objective, look.size, n_iter, excess / look.size)


def _look(values: Values, n_iter: int, goal: Goal, rest: float) -> Look:
    # Where a loss's offset brings the objective near zero, tol is a share of that.
    size = min(max(abs(values.lagrangian + values.apart + rest), values.size / 100), values.size)
    size = max(size, tuning.ZERO_OPTIMUM * goal.total_cost)
    spent = n_iter / max(tuning.POLISH_ITERATIONS, n_iter)
    tol = max(goal.polished_tol, goal.tol * spent**goal.polish_power)
    allowed = tol * size if n_iter < goal.max_iter else np.inf
    return Look(n_iter, values.objective - values.lagrangian, size, allowed)


def _show(bar: ProgressBar | None, length: int, excess: float, tol: float) -> None:
    if bar is not None:
        if excess < np.inf:
            bar.set_postfix_str(f"excess {excess:.1e}, tol {tol:.0e}", refresh=False)
        bar.update(length)
