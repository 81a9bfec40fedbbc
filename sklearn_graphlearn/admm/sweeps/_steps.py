"""ADMM between the nodes' losses and the graph's penalty, in the form of Douglas and Rachford.

With D the incidence matrix, a weight d_i for each node, and a dual y_e for each edge::

    x = prox of the loss, with weight d, at v                      (the node step)
    z = prox of the penalty at 2x − v, which is 2x − v − Dᵀy / d   (the edge step)
    v += relaxation·(z − x)

The edge step is inexact: from the last duals, it sweeps over the edges and back, and gives each in
turn its best dual. A node penalty is one more dual, which takes its turn between the two sweeps.
"""

from functools import partial
from typing import Any

import numpy as np

from ..._grouping import weighted_means
from ..._simd import padded_zeros
from ..._threads import Call
from ..._typing import Floats
from .. import _constants as tuning
from .._problem import Iterate, Problem
from ._kernels import add_forces, add_twice, dual_steps, pull, relax


class Sweeps:
    """The steps of one point's iteration, as lists of calls that are bound to its arrays."""

    def __init__(self, problem: Problem, point: Iterate) -> None:
        x, dtype = point.x, point.dual.dtype
        self.weights = np.ones(problem.n_nodes)
        """The d."""
        self.slack, self.sigma = np.zeros((2, len(point.dual)), dtype)
        """How far inside its domain each dual lay, and its step. An edge with slack is fused."""
        self.v, self.z = padded_zeros(*x.shape), padded_zeros(len(x), x.shape[1], dtype)
        self._softness = np.zeros(len(x), dtype)
        self._problem, self._point = problem, point

        # No step refers to self: a cycle would keep the arrays until a collection.
        blocks, phases, cut = problem.schedule
        at_once, ends = problem.threads.side_by_side, problem.topology.ends
        radius = problem.radius.astype(dtype, copy=False)
        per_edge = point.dual, ends, self.sigma, radius, self.slack

        def sweep(edges: slice, direction: int) -> Call:
            arrays = *[array[edges] for array in per_edge], self.z, self._softness
            return partial(problem.penalty.sweep, *arrays, problem.lanes, direction)

        def add(edges: slice) -> Call:
            return partial(add_forces, self.v, point.dual[edges], ends[edges], problem.lanes)

        turn: list[Call] = []
        if problem.peers.are_present:
            self._cut = _CutEdges(
                problem, [array[cut] for array in per_edge], self.z, self._softness
            )
            turn = [self._cut.step]
        if problem.node_penalty:
            own = self.z[: problem.n_nodes]
            turn += [partial(_node_dual_step, problem, point.node_dual, self.weights, own), *turn]
        for phase in phases[::-1]:
            there, home = (at_once([[sweep(edges, way)] for edges in phase]) for way in (1, -1))
            turn = [*there, *turn, *home]
        # A block's way back, its node step and its next way out need no other block.
        out, back = ([[sweep(block.edges, way)] for block in blocks] for way in (1, -1))
        nodes = [self._node_step(block.nodes) for block in blocks]
        self.first = at_once(out) + turn
        """The first sweep, up to where the blocks would go back."""
        self.next = at_once([[*a, *b, *c] for a, b, c in zip(back, nodes, out, strict=True)]) + turn
        """An iteration, from that place to the same."""
        self.last = at_once(back)
        """The rest of the last sweep."""

        self._pull: list[Call] = []
        for phase in [block.edges for block in blocks], *phases, [cut] * problem.peers.are_present:
            self._pull += at_once([[add(edges)] for edges in phase])
        per_node = [(self.v[n], x[n], self.weights[n], problem.lanes) for n, _ in blocks]
        self._pull += at_once([[partial(pull, *arrays)] for arrays in per_node])

    def reweigh(self) -> None:
        """Bring all that depends on ``weights`` up to date."""
        problem, inner = self._problem, slice(self._problem.schedule.cut.start)
        problem.loss.set_rho(self.weights)
        np.divide(1, self.weights, out=self._softness[: problem.n_nodes])
        dual_steps(problem.topology.ends[inner], self._softness, self.sigma[inner])
        if problem.peers.are_present:
            self._cut.reweigh()

    def pulled(self) -> Floats:
        """Return x − Dᵀy / d, whose prox is x at the optimum. The next call overwrites it."""
        own = self.v[: self._problem.n_nodes]
        own[:] = self._point.node_dual if self._problem.node_penalty else 0
        for step in self._pull:
            step()
        return own

    def _node_step(self, nodes: slice) -> list[Call]:
        steps: list[Call] = []
        size = max(tuning.CHUNK_SIZE // self.v.shape[1], 1)
        for start in range(nodes.start, nodes.stop, size):
            rows = slice(start, min(start + size, nodes.stop))
            v, x, z = self.v[rows], self._point.x[rows], self.z[rows]
            steps += [
                partial(relax, v.ravel(), x.ravel(), z.ravel(), tuning.RELAXATION),
                partial(self._problem.loss.prox_block, x, start),
                partial(add_twice, x.ravel(), z.ravel()),
            ]
        return steps


def _node_dual_step(problem: Problem, node_dual: Floats, weights: Floats, z: Floats) -> None:
    assert problem.node_penalty
    moved = weights[:, None] * z
    moved += node_dual
    problem.node_penalty.project(moved, problem.masses, weights, problem.peers.total)
    node_dual -= moved
    z += np.divide(node_dual, weights[:, None], out=node_dual)
    node_dual[:] = moved


class _CutEdges:
    """The edges to other parts. Both sides move them all at once, from the same numbers.

    Each works on its own copy of its ends, which is softer by the number of copies of that node.
    """

    def __init__(self, problem: Problem, per_edge: list[Any], z: Floats, softness: Floats) -> None:
        self._dual, ends, self._sigma, *self._rest = per_edge
        self._problem, self._z, self._softness = problem, z, softness
        self._nodes = ends.ravel()
        self._ends = np.arange(ends.size, dtype=ends.dtype).reshape(-1, 2)
        self._counts = np.bincount(self._nodes, minlength=len(z)).astype(z.dtype)[:, None]
        self._touched, self._places = np.unique(self._nodes, return_inverse=True)

    def reweigh(self) -> None:
        self._problem.peers.swap(softness := self._softness[:, None] * self._counts)
        self._copy_softness = softness[self._nodes, 0]
        dual_steps(self._ends, self._copy_softness, self._sigma)

    def step(self) -> None:
        problem, z = self._problem, self._z
        problem.peers.swap(z)
        copies = z.take(self._nodes, axis=0)
        arrays = self._dual, self._ends, self._sigma, *self._rest, copies, self._copy_softness
        problem.penalty.sweep(*arrays, problem.lanes, 1)
        alike = np.ones(len(copies))
        z[self._touched] = weighted_means(copies, alike, self._places, len(self._touched))
