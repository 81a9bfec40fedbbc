"""Choose among the equally good models of nodes that have no rows.

Between two neighbours that pull equally hard, every model on the line from one to the other costs
the same, and which one the solver stops at depends on where it began. So each connected patch of
such nodes moves towards the weighted mean of its neighbours, as far as that costs nothing.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import cg

from .._typing import Bools, Floats
from ..graph import Graph

_HALVINGS = 14
_SLACK = 1e-6  # a relative rise in a patch's penalty that counts as none


def settle_empty_nodes(
    models: Floats, free: Bools, graph: Graph, alpha: float, penalty: str
) -> None:
    """Move the models of the ``free`` nodes in place, without raising the objective."""
    if not free.any() or (alpha > 0 and penalty not in ("l1", "l2")):
        return  # the Laplacian has one minimiser, and the log penalty no flat direction
    links = graph.to_adjacency()[free]
    among = links[:, free]
    step = np.zeros_like(models)
    step[free] = _neighbor_means(links, among, models, free) - models[free]
    if alpha > 0:
        patches = np.full(graph.n_nodes, -1)
        patches[free] = connected_components(among, directed=False)[1]
        step[free] *= _free_share(models, step, patches, graph, penalty)[patches[free]]
    models += step


def _neighbor_means(
    links: sparse.csr_array, among: sparse.csr_array, models: Floats, free: Bools
) -> Floats:
    """Solve for models of the free nodes that are each the weighted mean of their neighbours'."""
    degrees = links.sum(axis=1)
    laplacian, jacobi = sparse.diags_array(degrees) - among, sparse.diags_array(1 / degrees)
    pulls = links[:, ~free] @ models[~free]
    return np.column_stack([cg(laplacian, pull, rtol=1e-10, M=jacobi)[0] for pull in pulls.T])


def _free_share(
    models: Floats, step: Floats, patches: Floats, graph: Graph, penalty: str
) -> Floats:
    """Find how much of its step each patch can take for free; under "l1", in each coefficient."""
    owners = patches[graph.edges].max(axis=1)
    touched = owners >= 0
    (first, second), owners = graph.edges[touched].T, owners[touched]
    differences, moves = models[first] - models[second], step[first] - step[second]
    totals = sparse.csr_array((graph.weights[touched], (owners, np.arange(len(owners)))))

    def cost(shares: Floats) -> Floats:
        moved = differences + shares[owners] * moves
        lengths = np.abs(moved) if penalty == "l1" else np.linalg.norm(moved, axis=1, keepdims=True)
        return totals @ lengths

    budget = cost(np.zeros((totals.shape[0], 1))) * (1 + _SLACK)
    shares = np.zeros_like(budget)
    for halving in range(_HALVINGS):
        trial = np.minimum(shares + 0.5**halving, 1)
        shares = np.where(cost(trial) <= budget, trial, shares)
    return shares
