"""Aggregation multigrid, as the preconditioner of conjugate gradients.

A sweep removes the error that changes from node to node. What is left is nearly constant over a
group of strongly linked nodes, so it solves a system of the same form on the groups, whose blocks
and weights are sums. The last level has a node for each component, and a sweep solves it.
"""

from functools import partial

import numpy as np

from .._simd import padded_zeros, whole_row
from .._threads import Call, Threads
from .._typing import Floats, Ints
from . import _constants as tuning
from ._blocks import RowBlocks, WholeBlocks
from ._kernels import ALL, EARLIER, conjugate_step, multiply, prolong, restrict, sum_weights, sweep
from ._links import Links, coarsen, least_weight


class LinearSystem:
    """The matrix H + Dᵀ·diag(s)·D. Vectors have a padded row a node, in the precision of s.

    Write a right side into ``b``, and call `cycle` or `solve`. Their steps are lists of calls that
    are bound to the arrays, since on a small level Python would otherwise take most of the time.
    """

    steps: list[Call]
    """A cycle, which reads ``b`` and writes ``guess``."""

    def __init__(self, blocks: RowBlocks | WholeBlocks, links: Links) -> None:
        n_nodes, dtype, lanes = links.n_nodes, links.weights.dtype, whole_row(blocks.p)
        vectors = padded_zeros(6 * n_nodes, blocks.p, dtype).reshape(6, n_nodes, -1)
        self.b, self.guess, self.x, self._guess_image, *last = vectors
        self.degrees = np.full(n_nodes, least_weight(dtype))
        """The sum of each node's weights; never quite zero, so that every block has an inverse."""
        sum_weights(links.starts, links.weights, self.degrees)
        pair = self.guess, self._guess_image
        self._multiply = [
            partial(multiply, *links, blocks.ridge, blocks.ridge_counts, *pair, lanes),
            partial(blocks.add_product, *pair),
        ]
        self._conjugate = partial(conjugate_step, *pair, *last, self.x, self.b, lanes)

    def cycle(self) -> Floats:
        """Return a rough solution, which the next call overwrites."""
        for step in self.steps:
            step()
        return self.guess

    def product(self) -> Floats:
        """Return the matrix times that rough solution, likewise."""
        for step in self._multiply:
            step()
        return self._guess_image

    def solve(self, max_cycles: int, share: float = 0.0, most: float = np.inf) -> float:
        """Write a solution into ``x`` and its residual into ``b``, by conjugate gradients.

        Each cycle raises the right side times x towards its true value, and the gain of the later
        half of the cycles estimates what is left. Return that estimate, as soon as it is under
        ``most``, and under ``share`` of all the gain.
        """
        self.x.fill(0)
        energy, gains = np.inf, []
        for _ in range(max_cycles):
            self.cycle()
            self.product()
            energy, gain = self._conjugate(energy)
            gains.append(gain)
            left = sum(gains[-max(len(gains) // 2, 1) :])
            if left <= min(most, share * sum(gains)):
                break
        return left


class Multigrid(LinearSystem):
    """One level with its inverted blocks, and in its steps all the coarser ones.

    ``phases`` is the order of a sweep, as a `Pattern` gives it. The first level below with at most
    ``budget`` links is solved by two cycles, as in the K-cycle of Notay and Vassilevski.
    """

    def __init__(
        self,
        blocks: RowBlocks | WholeBlocks,
        links: Links,
        phases: list[list[Ints]],
        threads: Threads,
        budget: float | None = None,
    ) -> None:
        blocks, lanes = blocks.quickest(links.weights.dtype.type), whole_row(blocks.p)
        super().__init__(blocks, links)
        arrays = *links, *blocks.invert(self.degrees), self.b, self.guess, lanes

        def visit(reach: int, phase: list[Ints]) -> list[Call]:
            tasks: list[list[Call]] = [[partial(sweep, reach, *arrays, nodes)] for nodes in phase]
            return threads.side_by_side(tasks)

        self.steps = [call for phase in phases for call in visit(EARLIER, phase)]
        if not len(links.weights):
            return
        labels, coarse = coarsen(links)
        budget = len(links.weights) / tuning.SHRINK if budget is None else budget
        is_twice = len(coarse.weights) <= budget and coarse.n_nodes > tuning.SMALL_LEVEL
        in_turn: list[list[Ints]] = [[np.arange(coarse.n_nodes, dtype=np.uint32)]]
        merged = blocks.soften(self.degrees).merge(labels)
        below = Multigrid(merged, coarse, in_turn, threads, None if is_twice else budget)
        self.steps.append(partial(restrict, *links, self.guess, labels, below.b, lanes))
        self.steps += [partial(below.solve, 2)] if is_twice else below.steps
        moves = below.x if is_twice else below.guess
        self.steps.append(partial(prolong, moves, labels, self.guess, lanes))
        for phase in phases[::-1]:
            self.steps += visit(ALL, [nodes[::-1].copy() for nodes in phase])
