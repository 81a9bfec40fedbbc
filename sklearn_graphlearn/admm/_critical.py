"""The alpha from which on every component is in consensus."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._validation import check_option
from ..graph import as_graph
from ..losses import NodeLoss
from . import _constants as tuning
from ._convex import solve_convex
from ._empty import merge_empty_nodes
from ._solve import CONVEX_PENALTIES, MAX_ITER, PENALTIES, checked_loss, open_backend
from .penalties import NodePenalty


def critical_alpha(
    loss: NodeLoss,
    graph: Any,
    *,
    penalty: str = "l2",
    node_penalty: NodePenalty | None = None,
    n_jobs: int | None = None,
) -> float:
    """Estimate the least alpha at which each connected component shares one model.

    In consensus the duals carry each node's gradient to the others, and any alpha will do that
    leaves room for them: alpha·w_e ≥ ‖y_e‖. Halving it makes them seek other routes, until an edge
    breaks. The estimate errs upwards, by a factor of up to 2.4.

    Parameters
    ----------
    loss : losses.NodeLoss
        The loss at each node.
    graph : Graph, networkx graph, adjacency matrix or edge-list DataFrame
        The edges and their weights.
    penalty : {"l2", "l1", "laplacian", "log"}, default="l2"
        The edge penalty. ``"log"`` starts from ``"l2"`` at alpha / 2, so its value is twice that.
    node_penalty : penalties.NodePenalty, default=None
        As in :func:`solve_network_lasso`.
    n_jobs : int, default=None
        The number of threads. ``None`` is 1, and -1 is all.

    Returns
    -------
    float
        The estimate: infinite under ``"laplacian"``, and zero if there is nothing to fuse.

    Examples
    --------
    The exact value here is 1:

    >>> from sklearn_graphlearn import Graph, critical_alpha, losses
    >>> round(critical_alpha(losses.SquaredDistance([0.0, 2.0]), Graph.chain(2)), 2)
    1.2
    """
    check_option(penalty, "penalty", PENALTIES)
    convex = CONVEX_PENALTIES["l2" if penalty == "log" else penalty]
    if not convex.fuses:
        return np.inf
    graph = as_graph(graph)
    loss, graph, _ = merge_empty_nodes(checked_loss(loss, graph, "threads"), graph, node_penalty)
    with open_backend(loss, graph, node_penalty, n_jobs, "threads") as backend:
        weights, scale = backend.layout.weights, backend.scale
        if not len(weights):
            return 0.0
        alpha = graph.n_nodes * scale.curvature * scale.distance / weights.min()
        enough, found = None, None
        for _ in range(tuning.MAX_SOLVES):
            found = solve_convex(backend, convex, alpha * weights, found, 1e-4, MAX_ITER)
            if not backend.layout.lengths(found.point.x).any():
                enough = float((convex.dual_norms(found.point.dual) / weights).max())
                alpha = min(enough, alpha) / 2
            elif enough is None:
                alpha *= 100
                continue
            else:
                alpha = 0.0
            if not alpha or found.outcome.excess > 1e-4:
                break
    if alpha or found is None or found.outcome.excess > 1e-4:
        message = "critical_alpha did not converge, and its estimate may be far out."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    # The margin is for the error that the tolerance leaves in the duals.
    return (2 if penalty == "log" else 1) * 1.2 * (alpha if enough is None else enough)
