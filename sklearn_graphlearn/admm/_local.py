"""The backend that solves in this process, on threads."""

from functools import cached_property

import numpy as np

from .._memory import check_memory, splitting_bytes
from .._threads import Threads
from .._typing import Floats
from ..losses import BlockLoss, RowLoss, Scale
from . import _constants as tuning
from ._problem import Iterate, Problem
from ._stopping import Goal, Method
from ._topology import Layout
from .penalties import EdgePenalty, NodePenalty
from .splitting import Splitting, suits
from .sweeps import LocalSolve, first_steps, sweeping


class LocalBackend:
    """The `Backend` of one process."""

    def __init__(
        self, loss: BlockLoss, layout: Layout, node_penalty: NodePenalty | None, threads: Threads
    ) -> None:
        self.layout, self.shape = layout, loss.shape
        self.has_certificate = loss.convexity is not None and not node_penalty
        self.is_cheap = loss._is_cheap()
        self._loss, self._node_penalty, self._threads = loss, node_penalty, threads

    @property
    def scale(self) -> Scale:
        return self._loss.scale

    def minimize_isolated(self) -> tuple[Floats, float]:
        return minimize(self._loss.take(self.layout.isolated))

    def splits(self, penalty: EdgePenalty) -> bool:
        return suits(self._loss, self.layout, penalty, self._node_penalty)

    def begin(
        self, penalty: EdgePenalty, radius: Floats, dtype: type, start: Iterate | None, goal: Goal
    ) -> Method:
        scale, layout, loss = self.scale, self.layout, self._loss.take(self.layout.linked)
        rest = scale, self._threads, self._node_penalty, np.ones(loss.shape[0]), loss.floors()
        problem = Problem(loss, penalty, layout.topology, radius, *rest)
        if self.splits(penalty):
            check_memory(loss.shape[0], len(radius), loss.shape[1], splitting_bytes)
            precision = dtype if self._flatness > tuning.FLATTEST else np.float64
            pattern, point = layout.pattern(problem.schedule), problem.first_point(start, precision)
            return Splitting(problem, pattern, point, goal, self._flatness)
        level = LocalSolve(problem, lambda: layout.components, problem.first_point(start, dtype))
        steps = first_steps(scale, radius, penalty.fuses)
        return sweeping(level, self.has_certificate, steps, start, goal)

    @cached_property
    def _flatness(self) -> float:
        """The least eigenvalue of the pooled Hessian, as a matrix of correlations."""
        assert isinstance(self._loss, RowLoss)
        hessian = self._loss.hessians(np.zeros(self.shape[0], np.uint32), 1)[0]
        sizes = np.sqrt(hessian.diagonal()) + 1e-150
        correlations = hessian / np.outer(sizes, sizes) + np.diag(hessian.diagonal() == 0)
        return float(abs(np.linalg.eigvalsh(correlations)[0]))


def minimize(loss: BlockLoss) -> tuple[Floats, float]:
    """Return each node's own minimiser, and the sum of the minima."""
    x = loss.minimize()
    return x, float(loss.value_block(x, 0).sum())
