"""A normal distribution of all nodes' models, with the solver's matrix as its precision.

That is P = H + Dᵀ·diag(s)·D: H sums g·a·aᵀ over each node's rows a, and s is an edge's weight. A
random force with covariance P moves the models by a draw with covariance P⁻¹ (Papandreou and Yuille
2010), so a mean and a draw each cost one multigrid solve.
"""

import numpy as np
from scipy import sparse

from .._grouping import add_rows
from .._simd import padded
from .._threads import Threads
from .._typing import Bools, Floats, Ints
from ..graph import Graph, components
from ..multigrid import BorderedSystem, Multigrid, Pattern, RowBlocks

_MOST_CYCLES = 100


class Network:
    """What stays the same in all fields: the graph, each row's node, and the shared columns."""

    def __init__(self, graph: Graph, nodes: Ints, varies: Bools) -> None:
        self.nodes, self.varies = nodes.astype(np.uint32), varies
        self.stiffness = graph.weights / (graph.weights.sum() or 1) * graph.n_edges
        pattern = Pattern(graph.edges.astype(np.uint32), [graph.n_nodes])
        self.links, self.phases = pattern.weigh(self.stiffness), pattern.phases
        parts = components(graph.edges, graph.n_nodes)
        self.shares = 1 / np.bincount(parts)[parts]  # of each node in its component
        ends, signs = graph.edges.ravel(), np.tile(np.array([1, -1], np.float32), graph.n_edges)
        self.differences = sparse.csr_array(  # D
            (signs, ends, np.arange(0, len(ends) + 1, 2)), (graph.n_edges, graph.n_nodes)
        )


class NormalField:
    """The precision P, ready to be solved with.

    ``ridge`` is a precision for each column, which each component's nodes have between them.
    """

    def __init__(self, network: Network, design: Floats, precisions: Floats, ridge: Floats) -> None:
        self._network, self._design, self.precisions = network, padded(design), precisions
        self._ridges = np.outer(network.shares, ridge)
        ridges = padded(ridge[None]), network.shares
        blocks = RowBlocks(self._design, precisions, network.nodes, *ridges, len(ridge))
        parts = blocks, network.links, network.phases, Threads(1)
        shared = np.flatnonzero(~network.varies).tolist()
        self._system = BorderedSystem(*parts, shared) if shared else Multigrid(*parts)

    def mean(self, targets: Floats, anchors: Floats, start: Floats, error: float) -> Floats:
        """Return the models that best fit the rows' targets, the edges and the ridge's anchors."""
        network = self._network
        residuals = targets - self.scores(start)
        strains = network.stiffness[:, None] * (network.differences @ start)
        forces = self._row_forces(self.precisions * residuals) - network.differences.T @ strains
        return start + self._solve(forces + self._ridges * (anchors - start), error)

    def draw(self, random: np.random.Generator, error: float) -> Floats:
        """Return a draw of mean zero and covariance P⁻¹."""
        network, shape = self._network, self._ridges.shape
        kicks = random_signs(random, len(network.stiffness), shape[1])
        kicks *= np.sqrt(network.stiffness, dtype=np.float32)[:, None]
        forces = self._row_forces(self._row_noise(random)) + network.differences.T @ kicks
        return self._solve(forces + np.sqrt(self._ridges) * random_signs(random, *shape), error)

    def degrees_of_freedom(self, n_probes: int, error: float) -> tuple[Floats, Floats]:
        """Estimate those that each column's variation uses, and each row's leverage.

        They are how closely a fit follows pure noise (Hutchinson 1989). The noise is the same at
        each call, so that an iteration over them settles.
        """
        random = np.random.default_rng(0)
        by_column, leverages = np.zeros(self._ridges.shape[1]), np.zeros(len(self.precisions))
        for _ in range(n_probes):
            forces = self._row_forces(pulls := self._row_noise(random))
            moves = self._solve(forces, error)
            by_column += np.einsum("ij,ij->j", forces, moves - moves.mean(axis=0))
            leverages += pulls * self.scores(moves)
        return by_column / n_probes, leverages / n_probes

    def roughness(self, models: Floats) -> Floats:
        """Return Σ s·(difference)² over the edges, for each column."""
        return self._network.stiffness @ np.square(self._network.differences @ models)

    def scores(self, models: Floats) -> Floats:
        """Return each row times its node's model."""
        own = models.take(self._network.nodes, axis=0)
        return np.einsum("ij,ij->i", self._design[:, : models.shape[1]], own)

    def _row_noise(self, random: np.random.Generator) -> Floats:
        return np.sqrt(self.precisions) * random_signs(random, len(self.precisions))

    def _row_forces(self, pulls: Floats) -> Floats:
        """Return the sum of each node's rows, times their pulls."""
        forces = np.zeros_like(self._system.b)
        add_rows(forces, self._network.nodes, pulls, self._design)
        return forces[:, : self._ridges.shape[1]]

    def _solve(self, forces: Floats, error: float) -> Floats:
        """Return P⁻¹ times the forces, with ``error`` as the share of its energy left out."""
        self._system.b.fill(0)
        self._system.b[:, : forces.shape[1]] = forces
        self._system.solve(_MOST_CYCLES, error)
        return self._system.x[:, : forces.shape[1]].copy()


def random_signs(random: np.random.Generator, *shape: int) -> Floats:
    """Return ±1 at random. They have a normal's variance, and are far quicker to make."""
    size = int(np.prod(shape))
    bits = np.unpackbits(np.frombuffer(random.bytes(size // 8 + 1), np.uint8), count=size)
    return (2 * bits.view(np.int8) - 1).astype(np.float32).reshape(shape)
