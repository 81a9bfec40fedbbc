"""ADMM on z = Dx for a loss made of rows: its steps, and one iteration with them.

Each edge has a copy z of its difference, a dual y and a step s. A row likewise has a copy of its
score, a dual and a step h; the sums Σ h·a·aᵀ and the ridge make up H. An iteration is::

    x += (H + Dᵀ·diag(s)·D)⁻¹ · (the force of the augmented Lagrangian)
    t = y + s·(z + relaxation·(Dx − z));   y = the prox of the conjugate at t;   z = (t − y) / s

and the same for the rows. The linear solve carries news across the whole graph at once.
"""

from typing import NamedTuple

import numpy as np

from ..._kernel import kernel
from ..._simd import Lanes, load, store, whole_row
from ..._typing import Floats
from ...losses import RowLoss
from ...multigrid import BorderedSystem, LinearSystem, Multigrid, Pattern, least_weight
from .. import _constants as tuning
from .._clusters import Fusion
from .._problem import Iterate, Problem
from .._topology import Block
from ..penalties import Shared, edge_lengths


class State(NamedTuple):
    """A point, with the variables that ADMM has beside it."""

    point: Iterate
    stretch: Floats
    """Each edge's z is its dual times this, and zero if the edge is fused."""
    copies: Floats
    """Each row's copy of its score."""


def state_at(problem: Problem, point: Iterate) -> State:
    """Take over a point, and give it copies that agree with its x."""
    assert isinstance(problem.loss, RowLoss)
    x, dual, node_dual, memory = point
    if problem.node_penalty:  # the linear solve keeps shared columns alike, and needs no dual
        problem.node_penalty.snap(x, node_dual, problem.masses, np.copy, np.copy)
        node_dual[:] = 0
    stretch, copies = edge_lengths(x, problem.topology.ends), problem.loss.scores(x)
    if problem.penalty.fuses and stretch.any():
        stretch /= np.maximum(problem.penalty.dual_norms(dual), problem.radius / 100)
    if memory is not None and not memory.any():
        memory[:] = problem.loss.pulls(copies)
    return State(point, stretch.astype(dual.dtype), copies)


class SplitIteration:
    """Moves a state in place, with steps that are chosen for it once.

    All that belongs to the edges, and the linear system, is in the precision of the duals.
    """

    def __init__(
        self, problem: Problem, pattern: Pattern, state: State, size: float, nearness: float
    ) -> None:
        assert isinstance(problem.loss, RowLoss)
        self.state, self._problem, self._loss = state, problem, problem.loss
        dual, stretch = state.point.dual, state.stretch
        radius, slack = problem.radius.astype(dual.dtype), np.zeros_like(stretch)
        steps = edge_steps(problem, radius, stretch, nearness * size)
        self._per_edge = dual, problem.topology.ends, steps, radius, stretch, slack
        self._row_steps = self._loss.split_steps(state.copies, nearness)
        matrix = self._loss.blocks(self._row_steps), pattern.weigh(steps), pattern.phases
        self.system: LinearSystem
        if isinstance(problem.node_penalty, Shared):
            self.system = BorderedSystem(*matrix, problem.threads, problem.node_penalty.columns)
        else:
            self.system = Multigrid(*matrix, problem.threads)
        self.fusion = Fusion(slack, steps, self.system.degrees)
        self.step(self.system.x, relaxation=0.0)  # which moves nothing, and finds the force

    def step(self, move: Floats, relaxation: float) -> float:
        """Move x, then the copies and the duals, and write the force as the system's right side.

        Return Σ step·‖the move of a copy‖².
        """
        problem, loss, x, forces = self._problem, self._loss, self.state.point.x, self.system.b
        lanes = whole_row(loss.shape[1])

        def step_edges(edges: slice) -> float:
            arrays = [array[edges] for array in self._per_edge]
            return problem.penalty.split_step(x, *arrays, relaxation, forces, lanes)

        def step_block(block: Block) -> float:
            nodes, rows = block.nodes, loss.rows_of(block.nodes)
            _add_moves(x[nodes], move[nodes], lanes)
            pulls, own = loss.scores(x[nodes], nodes.start), self.state.copies[rows]
            moved = loss.split_step(rows, pulls, own, self._row_steps[rows], relaxation)
            loss.write_forces(x[nodes], nodes.start, pulls, forces[nodes])
            return moved + step_edges(block.edges)

        blocks, phases, _ = problem.schedule
        moved = sum(problem.threads.map(step_block, blocks))
        return moved + sum(sum(problem.threads.map(step_edges, phase)) for phase in phases)


def edge_steps(problem: Problem, radius: Floats, stretch: Floats, spare: float) -> Floats:
    """Return about each edge's curvature, radius / ‖z‖, if its ‖z‖ were longer by a margin.

    The margins would add ``spare`` to the objective, each in proportion to the root of its radius.
    """
    if not problem.penalty.fuses:
        return 2 * radius
    scale, roots, is_open = problem.scale, np.sqrt(radius), stretch > 0
    margins = float(spare / (roots.sum() or 1)) / roots
    np.minimum(margins, float(tuning.WIDEST_MARGIN * scale.distance), out=margins)
    # The open edges have all of it once more. Where they are few, they hold whole regions back.
    margins *= 1 + is_open * radius.dtype.type(len(radius) / (np.count_nonzero(is_open) + 1) - 1)
    steps = tuning.EDGE_STEP * problem.penalty.firmness / (stretch + margins / radius)
    curvature = problem.loss.shape[1] * scale.cost / scale.distance**2
    stiffest = float(tuning.STIFFEST[radius.dtype.type] * curvature)
    return steps.clip(least_weight(radius.dtype), stiffest)


@kernel
def _add_moves(x: Floats, moves: Floats, lanes: Lanes) -> None:
    """Add whole rows, which may be of a lower precision."""
    for node in range(len(x)):
        store(x, node, 0, load(x, node, 0, lanes) + load(moves, node, 0, lanes))
