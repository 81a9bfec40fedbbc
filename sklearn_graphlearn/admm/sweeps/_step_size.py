"""The step size ρ of each level, which seeks equal movement of primal and dual.

This is the primal weight of Applegate and others' PDLP, anchored to a guess from the loss's units.
"""

import numpy as np

from ..._typing import Floats
from ...losses import Scale
from .. import _constants as tuning
from ._protocols import Movement, Steps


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
