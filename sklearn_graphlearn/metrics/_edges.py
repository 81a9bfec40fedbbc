"""How well an estimated graph recovers the edges of the true one."""

from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from scipy import sparse

from .._typing import Ints
from .._validation import check_number
from ..graph import Graph, as_graph, is_graph_object, named_ends
from ..tables import as_labels, as_pandas, is_table, preview, unmask


def edge_precision_recall_f1(
    true: Any, estimated: Any, *, threshold: float = 0.0, average: bool = True
) -> tuple[Any, Any, Any]:
    """Score estimated edges against true ones.

    Precision is the share of estimated edges that are true, recall the share of true edges that
    are found, and F1 their harmonic mean. A share of no edges counts as 1. Direction, sign and
    the diagonal play no part.

    Parameters
    ----------
    true, estimated : array-like of shape (p, p) or (n, p, p), sparse matrix or graph
        Precision or adjacency matrices, or stacks of them such as ``predict_precision`` returns;
        one matrix is compared with each in a stack. Graphs, edge lists and DataFrames with the
        same labels on both axes are matched by label; beside a plain matrix, by their order.
    threshold : float, default=0.0
        A matrix entry is an edge if its magnitude is above this.
    average : bool, default=True
        Return each score's mean over a stack. If False, return it for each matrix.

    Returns
    -------
    precision, recall, f1 : float or ndarray of shape (n,)
        The scores, from 0 to 1.

    Examples
    --------
    >>> import networkx as nx
    >>> from sklearn_graphlearn.metrics import edge_precision_recall_f1
    >>> edge_precision_recall_f1(nx.path_graph("abcde"), nx.Graph(["ab"]))
    (1.0, 0.25, 0.4)
    """
    check_number(threshold, "threshold", allow_zero=True)
    (wanted, true_nodes), (found, nodes) = _read(true, threshold), _read(estimated, threshold)
    if true_nodes is not None and nodes is not None:
        union = true_nodes.append(nodes).unique()
        if len(nodes) and len(true_nodes) and len(union) == len(true_nodes) + len(nodes):
            raise ValueError(
                f"The graphs share no node: {preview(true_nodes)} and {preview(nodes)}. Give them "
                "the same labels, or pass one as a plain matrix to match the nodes by order."
            )
        wanted, found = _relabel(wanted, true_nodes, union), _relabel(found, nodes, union)
    if wanted.shape[-1] != found.shape[-1] or len({wanted.shape[:-2], found.shape[:-2]} - {()}) > 1:
        raise ValueError(f"The graphs' shapes do not match: {wanted.shape} and {found.shape}.")
    if sparse.issparse(wanted) != sparse.issparse(found):
        wanted, found = (
            mask.toarray() if sparse.issparse(mask) else mask for mask in (wanted, found)
        )
    n_shared, n_wanted, n_found = (_count(mask) for mask in (wanted * found, wanted, found))

    def share(part: Ints, whole: Ints) -> Any:
        shares = np.where(whole > 0, part / np.maximum(whole, 1), 1.0)
        return float(shares.mean()) if average else shares

    f1 = share(2 * n_shared, n_wanted + n_found)
    return share(n_shared, n_found), share(n_shared, n_wanted), f1


def _read(graph: Any, threshold: float) -> tuple[Any, pd.Index | None]:
    """Return symmetric masks of the edges, dense or sparse, and the node labels if it has any."""
    if isinstance(graph, nx.Graph):  # whose weights may be signed, as partial correlations are
        graph = Graph.from_networkx(graph, weight=None)
    nodes = None
    if is_table(graph):
        graph = as_pandas(graph)
        if len(graph) == graph.shape[1] and set(graph.index) == set(graph.columns):
            graph = graph[graph.index]
            nodes = None if isinstance(graph.index, pd.RangeIndex) else as_labels(graph.index)
        elif _is_edge_list(graph):
            graph = as_graph(graph)
    if is_graph_object(graph):
        graph = as_graph(graph)
        return graph.to_adjacency() > 0, graph.nodes
    is_sparse = sparse.issparse(graph)
    matrices = sparse.csr_array(graph) if is_sparse else np.asarray(unmask(graph), dtype=float)
    if matrices.ndim not in (2, 3) or matrices.shape[-1] != matrices.shape[-2]:
        raise ValueError(f"Expected a square matrix or a stack of them, not {matrices.shape}.")
    if np.isnan(matrices.data if is_sparse else matrices).any():
        raise ValueError("A matrix contains NaN, which is neither an edge nor none.")
    edges = abs(matrices) > threshold
    return edges + (edges.T if is_sparse else edges.swapaxes(-1, -2)), nodes


def _is_edge_list(table: pd.DataFrame) -> bool:
    is_matrix = len(table) == table.shape[1] and all(map(is_numeric_dtype, table.dtypes))
    return not is_matrix or bool(named_ends(table))


def _relabel(mask: Any, nodes: pd.Index, union: pd.Index) -> sparse.csr_array:
    places, (rows, columns) = union.get_indexer(nodes), mask.nonzero()
    entries = np.ones(len(rows), bool), (places[rows], places[columns])
    return sparse.csr_array(entries, shape=(len(union),) * 2)


def _count(masks: Any) -> Ints:
    """Count the edges above the diagonal of each matrix."""
    if sparse.issparse(masks):
        return np.asarray(sparse.triu(masks, 1).count_nonzero())
    return np.count_nonzero(np.triu(masks, 1), axis=(-2, -1))
