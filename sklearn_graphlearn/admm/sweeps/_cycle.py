"""The two methods that sweep over the edges: V-cycles of contraction, and dual ascent.

A strongly convex loss turns the worth of the residual into a certificate. For other losses the
duality gap closes late or never, so that worth is estimated twice over: from the distance that the
last round moved, and, for the directions that are too flat to move, by a Newton decrement.

Each level's step size ρ seeks equal movement of primal and dual. This is the primal weight of
Applegate and others' PDLP, anchored to a guess from the loss's units.
"""

from math import sqrt
from typing import NamedTuple, Self

import numpy as np

from ..._typing import Floats
from ...losses import Scale
from .. import _constants as tuning
from .._problem import Iterate, Values
from .._stopping import Goal, Look
from ._protocols import FinestLevel, Level, Movement, Steps


def first_steps(scale: Scale, radius: Floats, fuses: bool) -> Steps:
    """Guess from the loss: a dual should move as far within its range as x does in its."""
    if not (fuses and len(radius)):  # a share is then the geometric mean of two curvatures
        return Steps(float(np.sqrt(2 * scale.curvature)), scale.curvature)
    softness = scale.distance / (tuning.FIRST_STEP * radius.mean())
    share = 1 / (softness + 1 / (tuning.FIRST_STEP_LIMIT * scale.curvature))
    return Steps(float(share / np.sqrt(radius).mean()), scale.curvature)


def balanced(ratio: float, primal: float, dual: float) -> float:
    """Return the next ρ over its first guess, given that ratio now and the squared movements."""
    if primal > 0:  # else x is as settled as rounding allows, and the dual moves by that noise
        limit = tuning.MAX_STEP
        ratio *= min(max(np.sqrt(dual / primal), 1 / limit), limit)
    return float(min(ratio ** (1 - tuning.ANCHOR), tuning.MAX_STEP))


class StepSizes:
    """The steps of each level of contraction, kept as ratios to the first guess."""

    def __init__(self, first: Steps) -> None:
        self._first, self._ratios = first, [Steps(1.0, 1.0)]

    def __getitem__(self, depth: int) -> Steps:
        edges, nodes = self._ratios[depth]
        return Steps(edges * self._first.edges, nodes * self._first.nodes)

    def reach(self, depth: int) -> None:
        """Give a new level the steps of the one above, whose long moves it takes over."""
        if depth == len(self._ratios):
            above = self._ratios[-1]
            self._ratios[-1:] = above._replace(edges=above.edges * tuning.CONTRACTED_STEP), above

    def balance(self, depth: int, movement: Movement) -> None:
        """Adjust a level's steps after a run."""
        edges, nodes = self._ratios[depth]
        self._ratios[depth] = Steps(
            balanced(edges, movement.primal - movement.node_primal, movement.dual),
            balanced(nodes, movement.node_primal, movement.node_dual),
        )


class Progress(NamedTuple):
    """How a round ended."""

    certificate: float
    """The most that the residual can be worth; infinite unless the loss is strongly convex."""
    drift: float
    """The residual times the distance just moved, over all levels: what moving on may gain."""

    @classmethod
    def of(cls, movement: Movement) -> Self:
        return cls(movement.certificate, sqrt(movement.residual) * sqrt(movement.primal))


class Cycles:
    """The `Method` whose round is a V-cycle, with a step size for each level."""

    def __init__(
        self, level: FinestLevel, steps: StepSizes, total_cost: float, last: Progress, gap: float
    ) -> None:
        self.level, self._steps, self._total_cost = level, steps, total_cost
        self._progress, self._last_gap = last, gap

    def advance(self, n_iter: int, max_iter: int) -> int:
        wanted = max(tuning.ROUND, n_iter // tuning.ROUND_GROWTH) if n_iter else tuning.ROUND // 2
        length, last_drift = _without_stub(wanted, max_iter - n_iter), self._progress.drift
        self._progress = v_cycle(self.level, self._steps, length)
        # A drift that does not fall is a slide down a straight slope, whose end is not in sight.
        margin = tuning.DRIFT_MARGIN ** (1 if self._progress.drift < last_drift else 2)
        # A run that was cut short has not moved far enough to show how far there is to go.
        self._to_go = margin * self._progress.drift * max(tuning.ROUND / length, 1)
        return length

    def evaluate(self) -> Values:
        return self.level.evaluate()

    def worth_of_residual(self, look: Look) -> float:
        certificate, estimate = self._progress.certificate, self._to_go
        if estimate <= look.allowed < certificate or look.allowed == np.inf:
            clusters, nodes = self.level.decrements()  # which are costly
            if certificate < np.inf:
                nodes = certificate
            else:  # an objective far below the loss's typical cost has lost as much curvature
                clusters *= max(self._total_cost / look.size, 1)
            estimate += tuning.FLAT_MARGIN * clusters + tuning.SPLIT_SHARE * nodes
        return min(estimate, certificate)

    def snap(self, values: Values, margins: tuple[float, ...]) -> Values:
        return self.level.snap(values, margins)

    def following(self, look: Look) -> "Cycles":
        # Rounding shows as a gap that stays open while x stands still.
        is_stalled = look.gap > max(self._last_gap / 2, tuning.DRIFT_MARGIN * self._to_go)
        self.level.prepare(self._progress.drift, is_stalled)
        self._last_gap = look.gap
        return self

    def solution(self) -> Iterate:
        return self.level.solution()


class Ascent(Cycles):
    """Sweeps without node steps, from a cold start with a strongly convex loss."""

    def advance(self, n_iter: int, max_iter: int) -> int:
        length = _without_stub(tuning.ASCENT if n_iter else 1, max_iter - n_iter)
        self._progress = Progress.of(self.level.ascend(length))
        return length

    def worth_of_residual(self, look: Look) -> float:
        # There is no residual at any time, but a gap that no snap would close.
        return self._progress.certificate if look.gap <= look.allowed else look.gap

    def following(self, look: Look) -> Cycles:
        """Go on while one more run that gains as much would reach the goal."""
        self.level.prepare(self._progress.drift, is_stalled=False)
        is_in_sight = look.allowed < look.gap and look.gap**2 <= look.allowed * self._last_gap
        method = Ascent if is_in_sight else Cycles
        return method(self.level, self._steps, self._total_cost, self._progress, look.gap)


def sweeping(
    level: FinestLevel, has_certificate: bool, steps: Steps, start: Iterate | None, goal: Goal
) -> Cycles:
    """Return the method with which to begin on a level."""
    method = Ascent if has_certificate and start is None else Cycles
    return method(level, StepSizes(steps), goal.total_cost, Progress(np.inf, np.inf), np.inf)


def v_cycle(level: Level, steps: StepSizes, n_iter: int, depth: int = 0) -> Progress:
    """Run ``n_iter`` iterations, after as many on the way down and up through coarser levels."""
    below = 0.0
    if coarse := level.contract():
        steps.reach(depth + 1)
        _smooth(coarse, steps, n_iter, depth + 1)
        below = v_cycle(coarse, steps, n_iter, depth + 1).drift
        level.expand()
    certificate, drift = _smooth(level, steps, n_iter, depth)
    return Progress(certificate, drift + below)


def _smooth(level: Level, steps: StepSizes, n_iter: int, depth: int) -> Progress:
    movement = level.advance(steps[depth], n_iter)
    steps.balance(depth, movement)
    return Progress.of(movement)


def _without_stub(length: int, n_left: int) -> int:
    """A stub at the end would move little, and look settled."""
    return length if n_left >= 2 * length else n_left
