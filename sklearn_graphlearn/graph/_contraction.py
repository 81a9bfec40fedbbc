"""What follows from an array of edges: components, the graph among groups, and lengths."""

import numpy as np
from scipy import sparse

from .._grouping import connect
from .._typing import Floats, Ints


def components(edges: Ints, n_nodes: int) -> Ints:
    """Label the connected components 0, 1, ... in the order of their first nodes."""
    return connect(edges, np.arange(len(edges)), n_nodes)[0]


def contract(edges: Ints, weights: Floats, labels: Ints) -> tuple[Ints, Floats]:
    """Return the pairs of labels that edges join, in order, and the summed weight of each."""
    first, second = labels.take(edges).T
    cut = np.flatnonzero(first != second)
    ends = np.minimum(first[cut], second[cut]), np.maximum(first[cut], second[cut])
    sums = sparse.csr_array((weights[cut], ends), shape=(labels.max() + 1,) * 2).tocoo()
    return np.column_stack(sums.coords).astype(np.intp), sums.data


def edge_lengths(edges: Ints, points: Floats, norm: float = 2) -> Floats:
    """Return the distance along each edge, with one column in memory at a time."""
    total, (first, second) = np.zeros(len(edges)), edges.T.astype(np.intp, order="C")
    for axis in np.ascontiguousarray(points.T):
        gap = np.abs(axis[first] - axis[second])
        total = np.maximum(total, gap) if norm == np.inf else total + gap**norm
    return np.sqrt(total) if norm == 2 else total
