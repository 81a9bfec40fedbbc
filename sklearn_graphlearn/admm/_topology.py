"""A graph's edges as the kernels read them, and the order in which a sweep visits them.

That order is the same for any number of threads. The nodes are cut into blocks. The edges inside
each block come first, and no two blocks wait for each other. Then come those between blocks, in
phases in which each block meets one other. Last come those that lead to another part of a
distributed graph.
"""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

from .._grouping import connect, group
from .._kernel import kernel
from .._simd import padded_width
from .._typing import Floats, Ints
from ..graph import Graph
from ..multigrid import Pattern
from . import _constants as tuning
from ._constants import BLOCK_SIZE, N_BLOCKS, N_STREAMS
from .penalties import edge_lengths

_WINDOW = 64 * N_STREAMS  # edges


class Block(NamedTuple):
    """A range of nodes, and the edges among them."""

    nodes: slice
    edges: slice


class Schedule(NamedTuple):
    """The ranges of a sweep. Those of one list share no node."""

    blocks: list[Block]
    phases: list[list[slice]]
    cut: slice
    """The edges that another part holds too."""


def arrange(ends: Ints, n_own: int) -> tuple[Ints, Ints]:
    """Return each edge's place in a sweep, and where the edges of each pair of blocks start."""
    places, starts = np.empty(len(ends), np.uint32), np.zeros(N_BLOCKS**2 + 2, np.intp)
    blocks = np.repeat(np.arange(N_BLOCKS + 1, dtype=np.uint8), [*np.diff(_bounds(n_own)), 1])
    _deal(ends, blocks, places, starts)
    return places, starts


def plan(starts: Ints, n_own: int, p: int) -> Schedule:
    """Cut a sweep into ranges, of which each is worth a call and a thread."""
    cut, width = slice(*starts[-2:].tolist()), padded_width(p)
    if width * (cut.start + n_own) < 4 * BLOCK_SIZE:
        return Schedule([Block(slice(0, n_own), slice(0, cut.start))], [], cut)
    ranges, n_inner = [slice(*pair) for pair in pairwise(starts.tolist())], int(starts[N_BLOCKS])
    nodes = [slice(*pair) for pair in pairwise(_bounds(n_own))]
    phases = [[slice(n_inner, cut.start)]]
    if width * (cut.start - n_inner) > N_BLOCKS * BLOCK_SIZE:
        phases = [
            [edges for edges in ranges[first : first + N_BLOCKS] if edges.stop > edges.start]
            for first in range(N_BLOCKS, N_BLOCKS**2, N_BLOCKS)
        ]
    return Schedule(list(map(Block, nodes, ranges)), phases, cut)


def _bounds(n_nodes: int) -> list[int]:
    return [n_nodes * block // N_BLOCKS for block in range(N_BLOCKS + 1)]


@kernel
def _deal(ends: Ints, blocks: Ints, places: Ints, starts: Ints) -> None:
    outside = len(blocks) - 1
    for edge in range(len(ends)):
        j, k = blocks[min(ends[edge, 0], outside)], blocks[min(ends[edge, 1], outside)]
        places[edge] = min((j ^ k) * N_BLOCKS + min(j, k), N_BLOCKS**2)
        starts[places[edge] + 1] += 1
    for pair in range(1, len(starts)):
        starts[pair] += starts[pair - 1]
    # An edge would wait for the one before it to move their node, so streams of edges take turns.
    windows, streams, following = starts.copy(), starts.copy(), starts.copy()
    for edge in range(len(ends)):
        pair = places[edge]
        places[edge] = following[pair]
        following[pair] += N_STREAMS
        if following[pair] >= min(windows[pair] + _WINDOW, starts[pair + 1]):
            streams[pair] += 1
            if streams[pair] == windows[pair] + N_STREAMS:
                streams[pair] = windows[pair] = windows[pair] + _WINDOW
            following[pair] = streams[pair]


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
