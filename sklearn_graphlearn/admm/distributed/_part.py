"""What one worker holds: a part's loss, and the levels of the solve in progress."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._memory import check_memory
from ..._simd import padded_zeros
from ..._threads import Threads
from ..._typing import Floats, Ints
from ...losses import BlockLoss, NodeLoss, Scale, as_block_loss
from .._local import minimize
from .._problem import Iterate, Problem
from ..penalties import EdgePenalty, NodePenalty
from ..sweeps import LocalLevel, LocalSolve
from ._exchange import Channel, Exchange
from ._partition import Plan


class Part:
    """One part of a problem. The client calls each method on all parts at once."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def load(
        self,
        source: BlockLoss | Callable[[Ints], NodeLoss],
        nodes: Ints,
        plan: Plan,
        node_penalty: NodePenalty | None,
        n_jobs: int | None,
    ) -> tuple[int, Scale, bool]:
        """Take or build the loss of ``nodes``; return its width, scale and strong convexity."""
        self._loss = loss = source if isinstance(source, BlockLoss) else _build(source, nodes)
        self._plan, self._node_penalty, self._threads = plan, node_penalty, Threads(n_jobs)
        check_memory(plan.topology.n_nodes, len(plan.topology.ends), loss.shape[1])
        return loss.shape[1], loss.scale, loss.convexity is not None

    def minimize_isolated(self) -> tuple[Floats, float]:
        """Minimise the loss of each node after the linked ones."""
        if self._plan.n_own == self._loss.shape[0]:
            return padded_zeros(0, self._loss.shape[1]), 0.0
        return minimize(self._loss.take(slice(self._plan.n_own, None)))

    def begin(
        self, penalty: EdgePenalty, radius: Floats, scale: Scale, dtype: type, start: Iterate | None
    ) -> None:
        """Set up a convex solve."""
        plan, self._loss.scale = self._plan, scale
        loss = self._loss.take(slice(plan.n_own))
        peers = Exchange(
            self._channel, plan.routes, loss.shape[1], plan.interface, plan.interface_ids
        )
        rest = self._node_penalty, np.ones(plan.n_own), loss.floors(), peers
        problem = Problem(loss, penalty, plan.topology, radius, scale, self._threads, *rest)
        point = problem.first_point(start, dtype)
        self._finest = LocalSolve(problem, lambda: plan.components, point)
        self._levels: list[LocalLevel] = [self._finest]

    def call(self, depth: int, method: str, *arguments: Any) -> Any:
        """Call a method of a level."""
        return getattr(self._levels[depth], method)(*arguments)

    def contract(self, depth: int) -> bool:
        """Put a level below that one, if all parts agree that it pays."""
        coarse = self._levels[depth].contract()
        self._levels[depth + 1 :] = [coarse] if coarse else []
        return coarse is not None

    def solution(self) -> Iterate:
        """Return the own nodes' rows, and the duals of this part's edges."""
        return self._finest.solution()._replace(memory=None)


def _build(function: Callable[[Ints], NodeLoss], nodes: Ints) -> BlockLoss:
    rising = np.sort(nodes)  # the order in which files and tables are easiest to read
    loss = as_block_loss(function(rising.copy()))
    if loss.shape[0] != len(nodes):
        raise ValueError(
            f"The function that builds the loss was given {len(nodes)} nodes, and returned a loss "
            f"of {loss.shape[0]}. Its node i must be the graph's node nodes[i]."
        )
    return loss.take(np.searchsorted(rising, nodes))
