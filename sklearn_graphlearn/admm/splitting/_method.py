"""The method for losses made of rows: when to choose new steps, and when to look for the optimum.

After an exact linear solve and a step without relaxation, the only residual is r = Dᵀ·s·Δz, and its
like for the rows. So ⟨r, x − x*⟩ is Σ s·‖Δz‖² times the number of such moves that are still to go,
for which a generous guess stands in.
"""

import numpy as np

from ..._simd import padded
from ..._typing import Floats
from ...losses import RowLoss
from ...multigrid import Pattern
from .. import _constants as tuning
from .._clusters import snap
from .._problem import Iterate, Problem, Values
from .._stopping import Goal, Look
from .._topology import Layout
from ..penalties import EdgePenalty, NodePenalty, Shared
from ._iteration import SplitIteration, State, state_at


def suits(
    loss: object, layout: Layout, penalty: EdgePenalty, node_penalty: NodePenalty | None
) -> bool:
    """Say whether `Splitting` can solve such a problem, and sooner than the sweeps."""
    if not (isinstance(loss, RowLoss) and penalty.split_step) or (penalty.fuses and layout.is_long):
        return False
    if loss.scale.extent > tuning.HUGE * loss.scale.distance:
        return False
    p = loss.shape[1]
    is_bordered = isinstance(node_penalty, Shared) and 0 < len(set(node_penalty.columns)) < p
    return p <= tuning.WIDEST_ROW and (node_penalty is None or is_bordered)


class Splitting:
    """The `Method` whose round ends near the goal, or where the steps are to be chosen anew."""

    def __init__(
        self, problem: Problem, pattern: Pattern, point: Iterate, goal: Goal, flatness: float
    ) -> None:
        self._problem, self._pattern = problem, pattern
        creep = min(np.sqrt(tuning.FLAT / (flatness + 1e-300)), tuning.FLAT_HORIZON)
        self._caution = max(creep, tuning.KINK_HORIZON if problem.loss.has_kink else 1)
        state = state_at(problem, point)
        size = max(problem.evaluate(point).size, tuning.ZERO_OPTIMUM * goal.total_cost)
        self._allowed, self._next_look = goal.polished_tol * size, 0
        self._moved, self._least_cycles = np.inf, 1
        self._choose_steps(state, 0, size)

    def advance(self, n_iter: int, max_iter: int) -> int:
        iteration, system = self._iteration, self._iteration.system
        for k in range(n_iter + 1, self._due + 1):
            horizon = self._horizon(k)
            is_near = horizon * self._moved < tuning.NEAR_GOAL * self._allowed
            if (is_near and k >= self._next_look) or k >= max_iter:
                enough = tuning.THOROUGH * self._allowed / horizon
                unsolved = system.solve(tuning.MOST_CYCLES, tuning.THOROUGH, enough)
                self._moved = iteration.step(system.x, relaxation=1.0) + unsolved
                self._worth = horizon * self._moved
                self._next_look = k + 2 + k // 8  # a look that fails has cost four iterations
                return k - n_iter
            self._moved = iteration.step(self._solve_roughly(k), tuning.SPLIT_RELAXATION)
        self._worth = np.inf
        return self._due - n_iter

    def evaluate(self) -> Values:
        return self._problem.evaluate_with_prox(self._iteration.state.point)

    def worth_of_residual(self, look: Look) -> float:
        return self._worth

    def snap(self, values: Values, margins: tuple[float, ...]) -> Values:
        point, fusion = self._iteration.state.point, self._iteration.fusion
        self._snapped, snapped = snap(self._problem, point, fusion, values, margins)
        return snapped

    def following(self, look: Look) -> "Splitting":
        self._allowed = look.allowed
        if look.n_iter >= self._due:
            point, stretch, copies = self._iteration.state
            del self._iteration  # two hierarchies at once would set the peak of memory
            if look.n_iter >= tuning.SINGLE_ITERATIONS and point.dual.dtype == np.float32:
                point, stretch = point._replace(dual=padded(point.dual)), stretch.astype(float)
            self._choose_steps(State(point, stretch, copies), look.n_iter, look.size)
        return self

    def solution(self) -> Iterate:
        return self._iteration.state.point._replace(x=self._snapped)

    def _choose_steps(self, state: State, n_iter: int, size: float) -> None:
        usual = max(tuning.SPLIT_ROUND, n_iter // tuning.SPLIT_GROWTH)
        self._due = n_iter + min(tuning.ROUND_RATIO * n_iter or tuning.FIRST_ROUND, usual)
        nearness = tuning.NEARNESS * min(tuning.EARLY / (n_iter + 1), 1)
        self._iteration = SplitIteration(self._problem, self._pattern, state, size, nearness)
        self._first_gain = 0.0

    def _horizon(self, k: int) -> float:
        """Guess the moves still to go. A solve that has taken long is creeping, and has more."""
        return self._caution * max(tuning.HORIZON, k * min(k / tuning.HORIZON, 3))

    def _solve_roughly(self, k: int) -> Floats:
        """Return the move of x by one cycle, or by a few where one has proved too little."""
        system = self._iteration.system
        if self._least_cycles + k // tuning.PATIENCE == 1:
            # With fixed steps ADMM's moves do not grow, unless the cycle overshoots.
            gain = abs(float(np.vdot(system.b, system.cycle())))
            self._first_gain = self._first_gain or gain
            if gain <= self._first_gain:
                return system.guess
            self._least_cycles = 3
        system.solve(
            min(self._least_cycles + k // tuning.PATIENCE, tuning.MOST_CYCLES), tuning.ROUGH
        )
        return system.x
