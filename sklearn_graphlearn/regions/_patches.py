"""The small, connected patches from which a search starts."""

import numpy as np

from .._grouping import connect
from .._typing import Floats, Ints
from ._borders import Adjacency, find_cut

_ROWS_A_COEFFICIENT = 2
_MOST_PATCHES = 700  # merging takes time as their square; the borders move node by node later
_PATCHES_A_REGION = 4


def cut_patches(adjacency: Adjacency, models: Floats, sizes: Ints, width: int, count: int) -> Ints:
    """Join nodes into patches, first along strong edges across which ``models`` differ little.

    A patch has about enough rows for ``width`` coefficients. At least ``count`` patches have rows,
    if that many nodes do.
    """
    n_nodes, (first, second) = len(sizes), adjacency.edges.T
    columns = models.reshape(n_nodes, -1).T
    jumps = np.sqrt(sum((column[first] - column[second]) ** 2 for column in columns))
    # Jumps alone would string patches out along the noise that the models have fitted.
    order = np.argsort((jumps + (2 * jumps.sum() or 1) / max(len(jumps), 1)) / adjacency.weights)
    wanted = min(sizes.sum() // (_ROWS_A_COEFFICIENT * max(width, 1)), _MOST_PATCHES)
    most_nodes = n_nodes // max(wanted, _PATCHES_A_REGION * count)
    while most_nodes > 1:
        patches = connect(adjacency.edges, order, n_nodes, most_nodes)[0]
        patches = _attach_remnants(adjacency.edges[order], patches, most_nodes // 4)
        if np.count_nonzero(np.bincount(patches[sizes > 0])) >= count:
            return patches
        most_nodes //= 2
    return np.arange(n_nodes)


def _attach_remnants(edges: Ints, patches: Ints, most_nodes: int) -> Ints:
    """Join what full patches have shut in, such as a hub's leaves, across its first edge."""
    counts = np.bincount(patches)
    ends = patches[edges[find_cut(edges, patches)]]
    found, firsts = np.unique(ends, return_index=True)
    return connect(ends, firsts[counts[found] <= most_nodes] // 2, len(counts))[0][patches]
