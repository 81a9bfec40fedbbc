"""A graph's edges as the kernels read them, and the order in which to visit its nodes."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

from .._grouping import connect, group
from .._kernel import kernel
from .._typing import Floats, Ints
from ..graph import Graph
from ..multigrid import Pattern
from . import _constants as tuning
from ._schedule import Schedule, arrange
from .penalties import edge_lengths


class Topology(NamedTuple):
    """The edges, in the order of a sweep."""

    ends: Ints
    """Each edge's nodes (j, k); D takes x to x_j − x_k."""
    n_nodes: int
    starts: Ints
    """Where the edges of each pair of blocks start, as `arrange` gives them."""


@dataclass(frozen=True)
class Layout:
    """The nodes that have edges, in the solver's order, and the rest."""

    linked: Ints | slice
    isolated: Ints
    topology: Topology
    weights: Floats
    _patterns: dict[int, Pattern] = field(default_factory=dict, init=False)

    @cached_property
    def components(self) -> tuple[Ints, int]:
        """Each linked node's component, and their number."""
        return connect(self.topology.ends, np.arange(len(self.weights)), self.topology.n_nodes)

    @cached_property
    def is_long(self) -> bool:
        """Whether the graph is a long chain or a deep tree, but for a few cycles."""
        ends, n_nodes = self.topology.ends, self.topology.n_nodes
        if len(ends) > tuning.FEW_CYCLES * n_nodes:
            return False
        return bool(np.count_nonzero(np.bincount(ends.ravel()) > 1) > tuning.LONG_TREE)

    def lengths(self, x: Floats) -> Floats:
        """Return ‖x_j − x_k‖ for each edge, from a row for each of the graph's nodes."""
        return edge_lengths(np.ascontiguousarray(x[self.linked]), self.topology.ends)

    def pattern(self, schedule: Schedule) -> Pattern:
        """Return the lists of neighbours, for a sweep over the nodes in the schedule's blocks."""
        sizes = [block.nodes.stop - block.nodes.start for block in schedule.blocks]
        if len(sizes) not in self._patterns:
            self._patterns[len(sizes)] = Pattern(self.topology.ends, sizes)
        return self._patterns[len(sizes)]


def link(ends: Ints, weights: Floats, n_nodes: int, n_own: int) -> tuple[Topology, Floats, Ints]:
    """Put edges and weights in the order of a sweep; return those, and where each went."""
    places, starts = arrange(ends, n_own)
    new_ends, new_weights = np.empty_like(ends), np.empty(len(ends))
    _move(ends, weights, places, new_ends, new_weights)
    return Topology(new_ends, n_nodes, starts), new_weights, places


_layouts: WeakKeyDictionary[Graph, dict[bool, Layout]] = WeakKeyDictionary()


def layout_of(graph: Graph, links_all: bool = False) -> Layout:
    """Order the nodes so that neighbours are close in memory; once for each graph."""
    layouts = _layouts.setdefault(graph, {})
    if links_all not in layouts:
        layouts[links_all] = _lay_out(graph, links_all)
    return layouts[links_all]


def _lay_out(graph: Graph, links_all: bool) -> Layout:
    if max(graph.n_nodes, 2 * graph.n_edges) > np.iinfo(np.int32).max:
        raise ValueError(f"The solver's 32-bit indices end at a billion edges; got {graph!r}.")
    ends, weights = np.require(graph.edges, np.uint32, ["C", "W"]), graph.weights
    has_edges = np.full(graph.n_nodes, links_all)
    has_edges[graph.edges.ravel()] = True
    isolated = np.flatnonzero(~has_edges)
    linked: Ints | slice = np.flatnonzero(has_edges) if len(isolated) else slice(None)
    if _is_scattered(graph):
        starts, incident = group(ends.ravel(), graph.n_nodes, np.uint32)
        neighbours = ends.ravel()[incident ^ 1].view(np.int32)
        pattern = np.ones(len(neighbours), bool), neighbours, starts.view(np.int32)
        order = reverse_cuthill_mckee(csr_array(pattern, shape=(graph.n_nodes,) * 2), True)
        linked = order[has_edges[order]].astype(np.intp)
    n_linked = graph.n_nodes - len(isolated)
    if not isinstance(linked, slice):
        places = np.zeros(graph.n_nodes, np.uint32)
        places[linked] = np.arange(n_linked)
        ends = places.take(ends)
        by_first = group(np.minimum(ends[:, 0], ends[:, 1]), n_linked)[1]
        ends, weights = ends.take(by_first, axis=0), weights.take(by_first)
    topology, weights, _ = link(ends, np.require(weights, float, "W"), n_linked, n_linked)
    return Layout(linked, isolated, topology, weights)


def _is_scattered(graph: Graph) -> bool:
    """Say whether a typical edge's rows lie far apart in memory."""
    gaps = np.sort(np.diff(graph.edges[:: graph.n_edges // 1000 + 1]).ravel())
    return len(gaps) > 0 and gaps[len(gaps) // 2] > tuning.NEAR


@kernel
def _move(ends: Ints, weights: Floats, places: Ints, new_ends: Ints, new_weights: Floats) -> None:
    for edge, place in enumerate(places):
        new_ends[place, 0], new_ends[place, 1] = ends[edge, 0], ends[edge, 1]
        new_weights[place] = weights[edge]
