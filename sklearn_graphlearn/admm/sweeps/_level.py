"""A level in this process: the iteration, with all that the outer loop does between its runs."""

from collections.abc import Callable
from functools import cache

import numpy as np

from ..._simd import padded
from ..._typing import Ints
from .._clusters import Fusion, snap
from .._problem import Iterate, Problem, Values
from ._flat import decrements, pool, translate
from ._iteration import Iteration
from ._protocols import Movement, Steps
from ._transfer import Transfer, prolong, restrict


class LocalLevel:
    """The `Level` of a whole graph, or of one part of it in step with its peers."""

    def __init__(self, iteration: Iteration) -> None:
        self.iteration = iteration
        self._transfer: Transfer | None = None

    def advance(self, steps: Steps, n_iter: int) -> Movement:
        return self.iteration.run(steps, n_iter)

    def contract(self) -> "LocalLevel | None":
        self._transfer = restrict(self.iteration)
        return LocalLevel(self._transfer.coarse) if self._transfer else None

    def expand(self) -> None:
        if self._transfer:
            prolong(self.iteration, self._transfer)
        self._transfer = None


class LocalSolve(LocalLevel):
    """The `FinestLevel` likewise, from a point that it takes over."""

    def __init__(
        self, problem: Problem, components: Callable[[], tuple[Ints, int]], point: Iterate
    ) -> None:
        super().__init__(Iteration(problem, point))
        self._problem, self._pooled = problem, cache(lambda: pool(problem, components))

    def ascend(self, n_iter: int) -> Movement:
        return self.iteration.ascend(n_iter)

    def evaluate(self) -> Values:
        return self._problem.evaluate_with_prox(self.iteration.point)

    def decrements(self) -> tuple[float, float]:
        return decrements(self.iteration, self._pooled())

    def snap(self, values: Values, margins: tuple[float, ...]) -> Values:
        own = self.iteration
        fusion = Fusion(own.slack, own.sigma, own.weights, own.pulled)
        self._snapped, snapped = snap(self._problem, own.point, fusion, values, margins)
        return snapped

    def prepare(self, drift: float, is_stalled: bool) -> None:
        old = self.iteration
        may_shift = not (term := self._problem.node_penalty) or term.ignores_shifts
        if may_shift and (pooled := self._pooled()):
            translate(old, pooled, drift)
        if old.point.dual.dtype == np.float32 and (is_stalled or drift < old.noise):
            self.iteration = Iteration(old.problem, old.point._replace(dual=padded(old.point.dual)))
            self.iteration.slack[:], self.iteration.weights[:] = old.slack, old.weights

    def solution(self) -> Iterate:
        return self.iteration.point._replace(x=self._snapped[: self._problem.n_nodes])
