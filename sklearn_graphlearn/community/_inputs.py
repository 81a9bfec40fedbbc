"""Read the graph to fit, and later edges to its nodes."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse import csr_array
from sklearn.utils import check_array
from sklearn.utils.validation import check_non_negative

from .._typing import Ints
from ..graph import Graph, as_adjacency, is_graph_object, named_ends
from ..tables import as_labels, as_pandas, is_table, preview, unmask

GRAPH_TYPES = ("auto", "undirected", "directed", "bipartite")
_MOST_BARE_COLUMNS = 3  # in a list of edges: two ends and a weight
_MOST_NAMED_COLUMNS = 8  # in a table of edges


class Edges(NamedTuple):
    """The weight from each row's node to each column's, with no stored zeros."""

    matrix: csr_array
    rows: pd.Index
    columns: pd.Index
    graph_type: str

    def to_adjacency(self) -> csr_array:
        """The symmetric matrix among all nodes; a bipartite graph's rows come first."""
        if self.graph_type == "bipartite":
            return join_sides(self.matrix)
        return self.matrix.maximum(self.matrix.T) if self.graph_type == "directed" else self.matrix


class NewEdges(NamedTuple):
    """Edges to the fitted columns, and for a directed graph those from them, where known."""

    outgoing: csr_array
    incoming: csr_array | None
    rows: pd.Index | None


def join_sides(matrix: csr_array) -> csr_array:
    """The adjacency matrix of the bipartite graph between rows and columns."""
    return csr_array(sparse.block_array([[None, matrix], [matrix.T, None]], format="csr"))


def read_graph(graph: Any, graph_type: str) -> Edges:
    """Read any form of a graph into a new matrix, and settle its type."""
    graph = as_pandas(graph) if is_table(graph) else unmask(graph)
    if isinstance(graph, np.ndarray):  # for scikit-learn's wording on empty and odd arrays
        is_square = graph.shape[:1] == graph.shape[1:]
        graph = check_array(graph, input_name="X", ensure_all_finite=not is_square)
    if graph_type == "bipartite" or (graph_type == "auto" and _is_rectangle(graph)):
        edges = Edges(*_read_sides(graph), "bipartite")
    else:
        matrix, nodes = as_adjacency(graph, directed=True)
        matrix.eliminate_zeros()
        edges = Edges(matrix, nodes, nodes, "directed")
        if graph_type != "directed" and _is_symmetric(matrix):
            edges = edges._replace(graph_type="undirected")
        elif graph_type == "undirected" or (
            graph_type == "auto" and not _has_arrows(graph, matrix)
        ):
            edges = Edges(edges.to_adjacency(), nodes, nodes, "undirected")
    n_loops = 0 if edges.graph_type == "bipartite" else np.count_nonzero(edges.matrix.diagonal())
    if edges.matrix.nnz == n_loops:
        raise ValueError(
            f"The graph has no edges between nodes (n_samples={len(edges.rows)}), so it has no "
            "communities to find."
        )
    return edges


def read_new_edges(edges: Any, columns: pd.Index, graph_type: str, only_new: bool) -> NewEdges:
    """Read a matrix with a column for each of ``columns``, or a graph that holds some of them."""
    rows = None
    if is_table(edges):
        edges = as_pandas(edges)
        is_as_wide = len(edges.columns) == len(columns)
        is_numbered = isinstance(columns, pd.RangeIndex)
        if is_as_wide and columns.isin(edges.columns).all():
            rows = edges.index
            edges = edges.iloc[:, edges.columns.get_indexer(columns)].to_numpy(float)
        elif is_as_wide and len(columns) > _MOST_BARE_COLUMNS and is_numbered:
            edges = edges.to_numpy(dtype=float)
    if is_graph_object(edges) or isinstance(edges, pd.DataFrame):
        return _by_label(read_graph(edges, graph_type), columns, only_new)
    matrix = read_weights(edges)
    if matrix.shape[1] != len(columns):
        raise ValueError(
            f"X has {matrix.shape[1]} features, but SVMConeCommunities is expecting {len(columns)} "
            "features as input: a column for each fitted node."
        )
    if graph_type != "directed" or matrix.shape[0] != len(columns):
        return NewEdges(matrix, None, rows)
    order = np.arange(len(columns)) if rows is None else columns.get_indexer(rows)
    return NewEdges(
        matrix, None if (order < 0).any() else matrix[np.argsort(order)].T.tocsr()[order], rows
    )


def as_joined_graph(matrix: Any, rows: pd.Index, columns: pd.Index) -> Graph:
    """A fitted bipartite graph with a node for each of its rows, then for each of its columns."""
    edges = read_graph(matrix, "bipartite")
    if not (edges.rows.equals(rows) and edges.columns.equals(columns)):
        raise ValueError("Pass the bipartite graph that was fitted, whole and in order.")
    nodes = rows.append(columns)
    if not nodes.is_unique:
        nodes = pd.Index([f"row {row}" for row in rows] + [f"column {name}" for name in columns])
    return Graph.from_adjacency(edges.to_adjacency(), nodes=nodes)


def locate(labels: Any, nodes: pd.Index) -> Ints:
    """The position of each label among the fitted ``nodes``."""
    labels = as_labels(labels)
    positions = nodes.get_indexer(labels)
    if (positions < 0).any():
        raise ValueError(
            f"The nodes {preview(labels[positions < 0].unique())} are not among the fitted ones, "
            f"{preview(nodes)}. Leave them out, or fit a graph that holds them."
        )
    return positions


def _is_edge_list(graph: Any) -> bool:
    if not isinstance(graph, pd.DataFrame):
        return False
    is_named = isinstance(graph.index, pd.RangeIndex) and graph.columns.inferred_type == "string"
    return (
        bool(named_ends(graph))
        or not graph.dtypes.map(pd.api.types.is_numeric_dtype).all()
        or len(graph) > graph.shape[1] <= (_MOST_NAMED_COLUMNS if is_named else _MOST_BARE_COLUMNS)
    )


def _is_rectangle(graph: Any) -> bool:
    shape: tuple[int, ...] = getattr(graph, "shape", ())
    if len(shape) != 2 or shape[0] == shape[1] or _is_edge_list(graph):
        return False
    if isinstance(graph, np.ndarray) and min(shape) <= _MOST_BARE_COLUMNS:
        raise ValueError(
            f"An array of shape {shape} may list edges or hold a bipartite graph's weights. Pass "
            "Graph.from_edgelist(pairs) for the first, or set graph_type='bipartite'."
        )
    return not isinstance(graph, pd.DataFrame) or shape[1] > _MOST_BARE_COLUMNS


def _is_symmetric(matrix: csr_array) -> bool:
    """Up to rounding, as a product of factors is."""
    other = matrix.T.tocsr()
    return (
        np.array_equal(matrix.indptr, other.indptr)
        and np.array_equal(matrix.indices, other.indices)
        and bool(np.all(np.abs(matrix.data - other.data) <= 1e-6 * matrix.data))
    )


def _has_arrows(graph: Any, matrix: csr_array) -> bool:
    """Whether directions were meant, or come from the way that undirected edges were stored."""
    if is_graph_object(graph):
        return True
    if _is_edge_list(graph):  # a list that gives each pair once has to give it in some order
        return sparse.triu(matrix.astype(bool).multiply(matrix.T), 1).nnz > 0
    return min(sparse.triu(matrix, 1).nnz, sparse.tril(matrix, -1).nnz) > 0


def _read_sides(graph: Any) -> tuple[csr_array, pd.Index, pd.Index]:
    """A bipartite graph's matrix, and the labels of its rows and its columns."""
    if is_graph_object(graph):
        raise ValueError(
            "graph_type='bipartite' takes a matrix, or an edge list from one side to the other. "
            "Fit a graph object with graph_type='auto', which gives both sides their rows."
        )
    if _is_edge_list(graph):
        matrix, nodes = as_adjacency(graph, directed=True)
        matrix.eliminate_zeros()
        rows, columns = matrix.sum(axis=1) > 0, matrix.sum(axis=0) > 0
        return matrix[rows][:, columns], nodes[rows], nodes[columns]
    matrix = read_weights(graph)
    axes = graph.axes if isinstance(graph, pd.DataFrame) else map(pd.RangeIndex, matrix.shape)
    row_labels, column_labels = (as_labels(axis) for axis in axes)
    if not (row_labels.is_unique and column_labels.is_unique):
        raise ValueError(
            "The labels of the table's rows, and those of its columns, must be unique."
        )
    return matrix, row_labels, column_labels


def read_weights(weights: Any, reader: str = "SVMConeCommunities") -> csr_array:
    """A new matrix of any shape, with no stored zeros or duplicates."""
    checked = check_array(unmask(weights), accept_sparse="csr", dtype=float, input_name="X")
    check_non_negative(checked, reader)
    matrix = csr_array(checked, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def _by_label(edges: Edges, columns: pd.Index, only_new: bool) -> NewEdges:
    positions = columns.get_indexer(edges.columns)
    known = positions >= 0
    if not known.any():
        raise ValueError(
            f"None of the nodes {preview(edges.columns)} is among the fitted ones, "
            f"{preview(columns)}. Give each new node's edges to fitted nodes, under the labels "
            "they were fitted with."
        )
    has_new = only_new and edges.graph_type != "bipartite" and not known.all()
    chosen = ~known if has_new else np.ones(len(edges.rows), bool)

    def to_fitted(matrix: csr_array) -> csr_array:
        kept = matrix[chosen][:, known]
        parts = kept.data, positions[known][kept.indices], kept.indptr
        return csr_array(parts, shape=(kept.shape[0], len(columns))).sorted_indices()

    incoming = to_fitted(edges.matrix.T.tocsr()) if edges.graph_type == "directed" else None
    return NewEdges(to_fitted(edges.matrix), incoming, edges.rows[chosen])
