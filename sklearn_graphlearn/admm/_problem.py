"""A convex problem, a point of it, and the values at such a point. Nothing here iterates."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from .._grouping import weighted_means
from .._kernel import kernel
from .._simd import Lanes, lanes_for, padded, padded_zeros
from .._threads import Threads
from .._typing import Floats, Ints
from ..losses import BlockLoss, Scale
from . import _constants as tuning
from ._topology import Schedule, Topology, plan
from .penalties import EdgePenalty, NodePenalty

_RESOLUTION, _ROUNDING = np.sqrt(np.finfo(float).eps), 64 * np.finfo(float).eps


class Iterate(NamedTuple):
    """A primal and dual point, in padded rows."""

    x: Floats
    """A row a node. In one part of a graph, copies of its neighbours' rows follow its own."""
    dual: Floats
    """A row an edge; its precision is that of the edge step."""
    node_dual: Floats
    """A row a node under a node penalty, and otherwise none."""
    memory: Floats | None = None
    """What an inexact prox has learnt."""


class Values(NamedTuple):
    """Sums over the terms of the objective: one a node, and one an edge."""

    objective: float
    lagrangian: float
    size: float
    """The objective that ``tol`` is a share of: without offsets, and with huge terms capped."""
    apart: float
    """What the first two leave out: offsets, and terms whose rounding would drown the rest."""

    def above(self, other: "Values") -> float:
        """Return by how much this objective exceeds another, beyond the rounding of huge terms."""
        change = self.apart - other.apart
        is_real = abs(change) > _ROUNDING * abs(self.apart)
        return self.objective - other.objective + change * is_real


class Peers:
    """The other parts of a problem. All parts make the same calls, in the same order."""

    are_present = False

    def swap(self, rows: Floats) -> None:
        """Fill in the rows that follow this part's own, from the parts that own them."""

    def total(self, numbers: Floats) -> Floats:
        """Return the sum of ``numbers`` over all parts, with the same bits in each."""
        return numbers

    def merge(self, labels: Ints, n_labels: int) -> tuple[Ints, int, Self]:
        """Label the others' rows after the own ones; return all labels, their count, and peers."""
        return labels, n_labels, self

    def region_means(self, x: Floats, weights: Floats, labels: Ints, n_labels: int) -> Floats:
        """Return the weighted mean of each label, over all parts that its region reaches."""
        return weighted_means(x, weights, labels, n_labels)


@dataclass(frozen=True)
class Problem:
    """Minimise Σ f_i(x_i) + Σ radius_e·φ(x_j − x_k) + Σ mass_i·h(x_i), or one part's share."""

    loss: BlockLoss
    penalty: EdgePenalty
    topology: Topology
    radius: Floats
    scale: Scale
    threads: Threads
    node_penalty: NodePenalty | None
    masses: Floats
    """How many of the user's nodes each node stands for."""
    floors: Floats | None
    """The level from which to measure each node's loss, if not zero."""
    peers: Peers = field(default_factory=Peers)

    @cached_property
    def n_nodes(self) -> int:
        return self.loss.shape[0]

    @cached_property
    def lanes(self) -> Lanes:
        return lanes_for(self.loss.shape[1])

    @cached_property
    def schedule(self) -> Schedule:
        return plan(self.topology.starts, self.n_nodes, self.loss.shape[1])

    def first_point(self, start: Iterate | None, dtype: type) -> Iterate:
        """Return a guess, or a copy of an earlier point whose rows may have been longer."""
        loss, p = self.loss, self.loss.shape[1]
        node_dual = padded_zeros(self.n_nodes if self.node_penalty else 0, p)
        if start is None:
            x, dual = loss.first_guess(), padded_zeros(len(self.radius), p, dtype)
            if self.peers.are_present:
                x = padded(np.resize(x, (self.topology.n_nodes, x.shape[1])))
                self.peers.swap(x)
            return Iterate(x, dual, node_dual, loss.memory)
        x, dual = padded(start.x), padded(start.dual, dtype)
        for own, earlier in (node_dual, start.node_dual), (loss.memory, start.memory):
            if own is not None and earlier is not None and earlier.shape == own.shape:
                own[:] = earlier
        x[:, p:] = dual[:, p:] = node_dual[:, p:] = 0
        return Iterate(x, dual, node_dual, loss.memory)

    def evaluate_with_prox(self, point: Iterate) -> Values:
        """Return the values at an x that the loss's prox gave, allowing for that prox's error."""
        error = self.peers.total(np.array(self.loss.prox_error(point.x[: self.n_nodes])))
        values = self.evaluate(point)
        return values._replace(lagrangian=values.lagrangian - float(error))

    def evaluate(self, point: Iterate) -> Values:
        """Return the values at a point; the Lagrangian is that of an exact prox."""
        x, cap = point.x, tuning.TERM_CAP * self.scale.cost
        values, bounds = np.empty((2, len(self.radius)))
        blocks, _, cut = self.schedule

        def measure(share: int) -> Floats:
            nodes = blocks[share].nodes
            edges = slice(*(len(values) * k // len(blocks) for k in (share, share + 1)))
            arrays = point.dual, self.topology.ends, self.radius, values, bounds
            self.penalty.measure(x, *(array[edges] for array in arrays), self.lanes)
            losses = self.loss.value_block(x[nodes], nodes.start)
            sums = np.zeros(4)
            if self.floors is not None:
                losses, sums[3] = losses - self.floors[nodes], self.floors[nodes].sum()
            _tally(losses, losses, cap, sums)
            _tally(values[edges], bounds[edges], cap, sums)
            return sums

        sums = np.sum(self.threads.map(measure, range(len(blocks))), axis=0)
        if self.peers.are_present:
            _tally(values[cut], bounds[cut], cap, twice := np.zeros(4))
            sums -= twice / 2
        if self.node_penalty:
            own = x[: self.n_nodes]
            terms = self.masses * self.node_penalty.value(own)
            _tally(terms, np.einsum("ij,ij->i", own, point.node_dual), np.inf, sums)
        return Values(*self.peers.total(sums).tolist())


@kernel
def _tally(values: Floats, bounds: Floats, cap: float, sums: Floats) -> None:
    """Add some terms, and their lower bounds by the dual, to the four sums of `Values`."""
    objective = lagrangian = size = apart = 0.0
    for term in range(len(values)):
        value = values[term]
        is_apart = (value * _RESOLUTION > cap) & (value < np.inf)
        objective += max(value * (1 - _ROUNDING) - bounds[term], 0.0) if is_apart else value
        lagrangian += 0.0 if is_apart else bounds[term]
        apart += value if is_apart else 0.0
        size += min(abs(value), cap)
    for place, total in enumerate((objective, lagrangian, size, apart)):
        sums[place] += total
