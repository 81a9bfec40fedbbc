"""The immutable, undirected graph that every estimator works on."""

from collections.abc import Hashable, Sequence
from functools import cached_property, reduce
from itertools import product
from math import prod
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from .._memory import require_memory
from .._typing import Floats, Ints
from ..tables import unmask
from ._adjacency import (
    LabeledMatrix,
    add_up,
    is_foreign_graph,
    read_any,
    read_matrix,
    read_networkx,
    to_matrix,
    undirected,
)
from ._edge_list import EdgeList, check_labels, read_edge_list

if TYPE_CHECKING:
    import networkx as nx


class Graph:
    """An undirected, weighted graph that never changes, so that it is never copied.

    Build one with a ``from_*`` method, :meth:`chain`, :meth:`grid` or :meth:`product`, or from
    positions with the constructor. Each way checks its input. Parallel edges add up, then the
    larger of the two directions counts; self-loops and edges of weight zero are dropped.

    Parameters
    ----------
    nodes : int or sequence
        The unique node labels, or their number for the labels 0 to n − 1.
    edges : array-like of shape (n_edges, 2)
        Pairs of positions in ``nodes``, from 0 to n − 1.
    weights : array-like of shape (n_edges,), default=None
        Edge weights, finite and not negative; 1 by default.

    Examples
    --------
    >>> from sklearn_graphlearn import Graph
    >>> graph = Graph.from_edgelist([("OR", "CA"), ("CA", "NV"), ("NV", "CA")])
    >>> graph
    Graph(n_nodes=3, n_edges=2)
    >>> graph.nodes.tolist(), graph.edges.tolist()
    (['CA', 'NV', 'OR'], [[0, 1], [0, 2]])
    """

    def __init__(self, nodes: Any, edges: Any, weights: Any = None) -> None:
        if isinstance(nodes, Integral) and int(nodes) < 0:
            raise ValueError(f"The number of nodes must not be negative; got {nodes}.")
        labels = pd.RangeIndex(nodes) if isinstance(nodes, Integral) else check_labels(nodes)
        edges = _check_positions(edges, len(labels))
        weights = np.ones(len(edges)) if weights is None else np.array(unmask(weights), dtype=float)
        if weights.shape != (len(edges),):
            raise ValueError(f"Got weights of shape {weights.shape} for {len(edges)} edges.")
        if not _is_canonical(edges, weights, len(labels)):
            arrows, _ = add_up(EdgeList(edges[:, 0], edges[:, 1], weights, labels))
            edges, weights = _upper_triangle(arrows)
        self._keep(labels, edges, weights)

    def _keep(self, nodes: pd.Index, edges: Ints, weights: Floats) -> Self:
        """Take over arrays that are canonical, and that nobody else holds."""
        self._nodes = nodes
        self._edges, self._weights = _read_only(edges, np.intp), _read_only(weights, float)
        return self

    @cached_property
    def _edges(self) -> Ints:
        """Those of `chain`, which puts them off since its exact solver needs none."""
        return _read_only(np.arange(1, 2 * self.n_nodes - 1).reshape(-1, 2) >> 1, np.intp)

    @cached_property
    def _is_chain(self) -> bool:
        first, second = self._edges.T
        return self.n_edges == self.n_nodes - 1 and bool((second - first == 1).all())

    @property
    def nodes(self) -> pd.Index:
        """The node labels."""
        return self._nodes

    @property
    def edges(self) -> Ints:
        """Each edge's two positions in ``nodes``, the smaller first, of shape (n_edges, 2)."""
        return self._edges

    @property
    def weights(self) -> Floats:
        """Each edge's weight."""
        return self._weights

    @property
    def n_nodes(self) -> int:
        """The number of nodes."""
        return len(self._nodes)

    @property
    def n_edges(self) -> int:
        """The number of edges."""
        return len(self._weights)

    @property
    def is_chain(self) -> bool:
        """Whether the edges join each node to the next in ``nodes``, and no others."""
        return self._is_chain

    @classmethod
    def from_networkx(cls, G: "nx.Graph", weight: str | None = "weight") -> Self:
        """Convert a networkx graph; an edge without the attribute ``weight`` weighs 1."""
        return cls._from_arrows(*read_networkx(G, weight))

    @classmethod
    def from_edgelist(
        cls,
        edges: Any,
        source: Hashable = "source",
        target: Hashable = "target",
        weight: Hashable | None = "weight",
        nodes: Any = None,
    ) -> Self:
        """Convert a data frame with a row an edge, or a sequence of pairs or weighted triples.

        Column names match in any case and with any spaces around them, and wholly empty rows are
        passed over. Without a weight column each edge weighs 1, but if another column holds
        numbers, name it as ``weight`` or pass None. ``nodes`` gives the order of the nodes, which
        are otherwise sorted if they are all numbers or all strings, and may add some with no edge.
        Labels that differ only in case, spaces, markup, Unicode form or a last stop or comma, and
        one that reads like a missing value, such as "-", must be listed in ``nodes``.
        """
        return cls._from_arrows(*add_up(read_edge_list(edges, source, target, weight, nodes)))

    @classmethod
    def from_adjacency(cls, A: Any, nodes: Any = None) -> Self:
        """Convert a sparse or dense square matrix, whose rows are ``nodes`` or 0 to n − 1."""
        return cls._from_arrows(*read_matrix(A, nodes))

    @classmethod
    def chain(cls, n: int) -> Self:
        """Join the nodes 0 to n − 1 in a line."""
        if not isinstance(n, Integral) or n < 1:
            raise ValueError(f"The number of nodes must be a positive integer; got {n}.")
        _check_size(int(n), 24)
        chain = cls.__new__(cls)
        chain._nodes, chain._weights = pd.RangeIndex(n), _read_only(np.ones(n - 1), float)
        chain._is_chain = True
        return chain

    @classmethod
    def grid(cls, shape: Sequence[int]) -> Self:
        """Join each cell of an array to the next along each axis; cells count in C order."""
        sizes = np.atleast_1d(shape)
        if sizes.dtype.kind not in "iu" or (sizes < 1).any():
            raise ValueError(f"The size along each axis must be a positive integer; got {shape}.")
        _check_size(prod(sizes.tolist()), 24 + 48 * len(sizes))
        # The last axis has the shortest stride, so taking it first leaves the edges sorted.
        strides = np.cumprod([1, *sizes[:0:-1]])
        has_next = np.ones((*sizes, len(sizes)), dtype=bool)
        for axis in range(len(sizes)):
            np.moveaxis(has_next, axis, 0)[-1, ..., len(sizes) - 1 - axis] = False
        cells, axes = np.nonzero(has_next.reshape(-1, len(sizes)))
        edges = np.column_stack([cells, cells + strides[axes]])
        return cls.__new__(cls)._keep(pd.RangeIndex(sizes.prod()), edges, np.ones(len(edges)))

    def product(self, *others: Any, weights: Sequence[float] | None = None) -> "Graph":
        """Return the Cartesian product, such as space by time or age by sex.

        ``Graph.product(a, b)`` has a node for each pair (a node of a, a node of b), with b's
        changing fastest. Two pairs are joined if they agree in one place and are neighbours in the
        other, by an edge of that weight.

        Parameters
        ----------
        *others : graph
            The other factors. Any factor may come in any form of a graph.
        weights : sequence of float, default=None
            A number for each factor, by which its edges' weights are multiplied.

        Examples
        --------
        >>> from sklearn_graphlearn import Graph
        >>> graph = Graph.product(Graph.chain(2), Graph.from_edgelist([("f", "m")]))
        >>> graph.nodes.tolist(), graph.n_edges
        ([(0, 'f'), (0, 'm'), (1, 'f'), (1, 'm')], 4)
        """
        factors = [as_graph(graph) for graph in (self, *others)]
        scales = np.ones(len(factors)) if weights is None else np.asarray(weights, dtype=float)
        if scales.shape != (len(factors),):
            raise ValueError(
                f"weights needs a number for each of {len(factors)} graphs: {weights}."
            )
        edges_a_node = sum(factor.n_edges / max(factor.n_nodes, 1) for factor in factors)
        _check_size(prod(factor.n_nodes for factor in factors), 100 + 160 * edges_a_node)
        matrices = [
            scale * factor.to_adjacency() for scale, factor in zip(scales, factors, strict=True)
        ]
        labels = list(product(*(factor.nodes.tolist() for factor in factors)))
        return Graph.from_adjacency(reduce(lambda a, b: sparse.kronsum(b, a), matrices), labels)

    @classmethod
    def _from_arrows(cls, arrows: sparse.csr_array, nodes: pd.Index) -> Self:
        return cls.__new__(cls)._keep(nodes, *_upper_triangle(arrows))

    def to_adjacency(self) -> sparse.csr_array:
        """Return the symmetric matrix of weights, its rows ordered as ``nodes``."""
        upper = to_matrix(self._edges[:, 0], self._edges[:, 1], self._weights, self.n_nodes)
        return upper + upper.T

    def to_networkx(self) -> "nx.Graph":
        """Return a networkx graph with the same labels, and a ``weight`` on each edge."""
        import networkx as nx  # slow to import, and most fits never need it

        graph = nx.Graph()
        graph.add_nodes_from(self._nodes.tolist())
        sources, targets = (self._nodes[ends].tolist() for ends in self._edges.T)
        graph.add_weighted_edges_from(zip(sources, targets, self._weights.tolist(), strict=True))
        return graph

    def __repr__(self) -> str:
        return f"Graph(n_nodes={self.n_nodes}, n_edges={self.n_edges})"

    def __sklearn_clone__(self) -> Self:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._nodes, self._edges, self._weights)  # read-only once loaded


def is_graph_object(graph: Any) -> bool:
    """Whether ``graph`` is a `Graph` or another library's, rather than a matrix or a table."""
    return isinstance(graph, Graph) or is_foreign_graph(graph)


def as_graph(graph: Any) -> Graph:
    """Convert any form of a graph to a `Graph`; a `Graph` is returned as it is.

    It may be a networkx or igraph graph, libpysal weights, an adjacency matrix or an edge-list
    data frame.
    """
    return graph if isinstance(graph, Graph) else Graph._from_arrows(*read_any(graph))


def as_adjacency(graph: Any, *, directed: bool = False) -> LabeledMatrix:
    """Convert what `as_graph` takes to a new ``csr_array`` and its node labels.

    Unlike a `Graph`, the matrix keeps self-loops, on its diagonal. It is symmetric, unless
    ``directed`` keeps the arrow from j to k at [j, k].
    """
    if isinstance(graph, Graph):
        return graph.to_adjacency(), graph.nodes
    arrows, nodes = read_any(graph)
    return arrows if directed else undirected(arrows), nodes


def _check_positions(edges: Any, n_nodes: int) -> Ints:
    """Return a copy of the pairs, which kernels will use as indices without a check."""
    pairs = np.asarray(unmask(edges))
    if not pairs.size:
        return np.empty((0, 2), dtype=np.intp)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or pairs.dtype.kind not in "iuf":
        raise ValueError(
            f"edges must be pairs of positions; got {pairs.dtype} of shape {pairs.shape}. For "
            "labels or weighted triples, use Graph.from_edgelist."
        )
    is_whole = pairs.dtype.kind != "f" or (pairs == pairs.round()).all()
    if not (is_whole and pairs.min() >= 0 and pairs.max() < n_nodes):
        raise ValueError(
            f"The ends of edges must be whole positions from 0 to {n_nodes - 1}, but they run from "
            f"{pairs.min()} to {pairs.max()}. If they are labels, or count from 1, use "
            "Graph.from_edgelist."
        )
    return pairs.astype(np.intp, order="C")


def _is_canonical(edges: Ints, weights: Floats, n_nodes: int) -> bool:
    """Whether each pair comes once, the smaller end first, in order and with a positive weight."""
    first, second = edges.T
    codes = first * n_nodes + second
    is_sorted = (first < second).all() and (codes[:-1] < codes[1:]).all()
    return bool(is_sorted and weights.min(initial=1) > 0 and weights.max(initial=1) < np.inf)


def _upper_triangle(arrows: sparse.csr_array) -> tuple[Ints, Floats]:
    entries = undirected(arrows).tocoo(copy=False)
    upper = entries.row < entries.col
    return np.column_stack([entries.row[upper], entries.col[upper]]), entries.data[upper]


def _check_size(n_nodes: int, bytes_a_node: float) -> None:
    require_memory(n_nodes * bytes_a_node, f"A graph of {n_nodes:,} nodes", "Use a coarser one.")


def _read_only(values: Any, dtype: type) -> Any:
    view: np.ndarray = np.ascontiguousarray(values, dtype=dtype).view()
    view.flags.writeable = False
    return view
