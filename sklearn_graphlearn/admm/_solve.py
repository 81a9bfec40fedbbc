"""The public face of the solver."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._memory import check_memory
from .._process import ProgressBar
from .._threads import Threads
from .._typing import Floats, Ints
from .._validation import check_count, check_number, check_option
from ..graph import Graph, as_graph
from ..losses import NodeLoss, SquaredDistance, as_block_loss
from . import _constants as tuning
from ._clusters import equal_clusters
from ._convex import Backend, Checkpoint, solve_convex
from ._empty import merge_empty_nodes
from ._local import LocalBackend
from ._reweighting import Solve, reweight
from ._topology import layout_of
from .distributed import open_dask_backend
from .forests import forest_of, solve_exactly
from .penalties import L1, L2, EdgePenalty, Laplacian, NodePenalty

CONVEX_PENALTIES: dict[str, EdgePenalty] = {"l2": L2(), "l1": L1(), "laplacian": Laplacian()}
PENALTIES = (*CONVEX_PENALTIES, "log")
MAX_ITER = 100_000


@dataclass(frozen=True, eq=False)
class NetworkLassoResult:
    """What :func:`solve_network_lasso` found. Pass it as ``init`` to go on from there.

    Attributes
    ----------
    x : ndarray of shape (n_nodes, p)
        The solution, in the order of the graph's nodes.
    objective : float
        The objective at ``x``.
    clusters : ndarray of shape (n_nodes,)
        Labels from 0 up, shared by each connected set of nodes whose rows of ``x`` are identical.
    n_iter : int
        The number of iterations on the whole graph. An exact solve on a forest counts as one.
    converged : bool
        Whether ``tol`` was reached.
    penalty_epsilon : float or None
        The ε that was used under ``penalty="log"``.
    """

    x: Floats = field(repr=False)
    objective: float
    clusters: Ints = field(repr=False)
    n_iter: int
    converged: bool
    penalty_epsilon: float | None = field(repr=False)
    _warm: Checkpoint = field(repr=False)


def solve_network_lasso(
    loss: NodeLoss | Callable[[Ints], NodeLoss],
    graph: Any,
    alpha: float,
    *,
    penalty: str | EdgePenalty = "l2",
    penalty_epsilon: float | str = "auto",
    node_penalty: NodePenalty | None = None,
    tol: float = 1e-4,
    max_iter: int = MAX_ITER,
    init: NetworkLassoResult | None = None,
    n_jobs: int | None = None,
    backend: str = "threads",
    verbose: int = 0,
) -> NetworkLassoResult:
    """Minimise a convex loss at each node, plus a penalty on the differences along edges.

    .. math:: \\sum_i f_i(x_i) + \\alpha \\sum_{(j, k)} w_{jk} \\, \\varphi(x_j - x_k)

    On a chain, a tree or a forest, :class:`~sklearn_graphlearn.losses.SquaredDistance` with one
    column and no shrinkage is solved exactly, without iterations, under ``"l2"`` and ``"l1"`` and
    in each step of ``"log"``.

    Parameters
    ----------
    loss : losses.NodeLoss or callable
        The f_i, in the order of the graph's nodes. Or a function that takes rising positions of
        nodes and returns their loss; under ``backend="dask"`` each worker calls it for its own.
    graph : Graph, networkx graph, adjacency matrix or edge-list DataFrame
        The edges and their weights w.
    alpha : float
        The strength of the penalty: alpha (λ).
    penalty : {"l2", "l1", "laplacian", "log"} or penalties.EdgePenalty, default="l2"
        φ(d) is ‖d‖₂, ‖d‖₁, ‖d‖₂² or ε·log(1 + ‖d‖₂/ε). The last is not convex: it is descended
        from the ``"l2"`` solution at alpha / 2.
    penalty_epsilon : float or "auto", default="auto"
        The ε of ``"log"``; by default it begins as the weighted mean of ‖d‖₂ where the descent
        starts, and ends as a quarter of that.
    node_penalty : penalties.NodePenalty, default=None
        A further term on the nodes: ``Sparsity`` for an ℓ1 norm, or ``Shared`` for columns that are
        the same at all nodes.
    tol : float, default=1e-4
        The relative excess of the objective over its optimum at which to stop. A few huge terms,
        or a constant in the loss, do not loosen it. For a strongly convex loss the excess is
        bounded wherever that bound closes in time; otherwise it is an estimate. Under ``"log"``
        it applies to each reweighting, and to the gain of the last. From 0.01 up, a
        problem as large as a photograph gets a quick sketch, without clusters.
    max_iter : int, default=100_000
        The most iterations of one convex solve.
    init : NetworkLassoResult, default=None
        An earlier result, from whose primal and dual to start. It is passed over if its graph or
        shape differs, or if it was found without the iteration, as on a forest.
    n_jobs : int, default=None
        The number of threads. ``None`` is 1, and -1 is all.
    backend : {"threads", "dask"}, default="threads"
        Where to run: in this process, or on the current ``dask.distributed.Client``, with a part
        of the graph and ``n_jobs`` threads on each worker.
    verbose : int, default=0
        Whether to show a progress bar.

    Returns
    -------
    NetworkLassoResult
        The solution ``x``, its ``objective`` and its ``clusters``.

    Examples
    --------
    >>> from sklearn_graphlearn import Graph, losses, solve_network_lasso
    >>> noisy = [1.1, 0.9, 1.0, 4.2, 3.8, 4.0]
    >>> result = solve_network_lasso(losses.SquaredDistance(noisy), Graph.chain(6), alpha=0.6)
    >>> result.x.round(2).ravel(), result.clusters
    (array([1.2, 1.2, 1.2, 3.8, 3.8, 3.8]), array([0, 0, 0, 1, 1, 1]))
    """
    check_number(alpha, "alpha", allow_zero=True)
    check_number(tol, "tol", allow_zero=False)
    check_count(max_iter, "max_iter")
    if not isinstance(penalty, EdgePenalty):
        check_option(penalty, "penalty", PENALTIES)
    check_option(backend, "backend", ["threads", "dask"])
    if penalty_epsilon != "auto":
        check_number(penalty_epsilon, "penalty_epsilon", allow_zero=False)
    if not isinstance(node_penalty, NodePenalty | None):
        raise TypeError(f"node_penalty must be a NodePenalty or None; got {node_penalty!r}.")
    if not isinstance(init, NetworkLassoResult | None):
        raise TypeError(f"init must be an earlier result or None; got {type(init).__name__}.")

    graph, warm, epsilon = as_graph(graph), init._warm if init else None, None
    loss = checked_loss(loss, graph, backend)
    convex = CONVEX_PENALTIES.get(penalty, L2()) if isinstance(penalty, str) else penalty
    with ExitStack() as stack:
        bar = stack.enter_context(ProgressBar(desc="network lasso", disable=not verbose))
        is_plain = alpha and backend == "threads" and node_penalty is None
        if is_plain and convex in (L1(), L2()) and (exact := _exact_solver(loss, graph, penalty)):
            solver = exact
        else:
            edges = graph if alpha else Graph(graph.n_nodes, graph.edges[:0])
            nodes: Ints | slice = slice(None)
            if convex.fuses and penalty != "log":
                loss, edges, nodes = merge_empty_nodes(loss, edges, node_penalty)
            place = stack.enter_context(open_backend(loss, edges, node_penalty, n_jobs, backend))
            convex.check(place.shape[1])
            solve = partial(solve_convex, place, tol=tol, max_iter=max_iter, bar=bar)
            descend = partial(solve, max_iter=min(max_iter, tuning.DESCENT))
            solver = _Solver(
                solve,
                descend if place.splits(L2()) else None,
                place.layout.weights,
                place.layout.lengths,
                partial(_with_clusters, graph, nodes, place.shape[1]),
            )
        radius = alpha * solver.weights
        if penalty == "log":
            epsilon = None if penalty_epsilon == "auto" else float(penalty_epsilon)
            best, warm, epsilon = reweight(
                solver.solve, solver.descend, solver.lengths, radius, epsilon, tol, warm
            )
        else:
            best = warm = solver.solve(convex, radius, warm)
    objective, _, n_iter, excess = best.outcome
    if not (converged := bool(excess <= tol)):
        warnings.warn(
            f"The network lasso stopped after {n_iter} iterations, with the objective an estimated "
            f"{excess:.1e} of itself above its optimum; tol={tol:g}. Raise max_iter or tol, "
            "or put the unknowns on one scale (standardize=True).",
            ConvergenceWarning,
            stacklevel=2,
        )
    x, clusters = solver.read(best.point.x)
    return NetworkLassoResult(x, float(objective), clusters, n_iter, converged, epsilon, warm)


class _Solver(NamedTuple):
    """A way to solve convex problems on one graph, with its own order of nodes and edges."""

    solve: Solve
    descend: Solve | None
    """Takes some steps under the log penalty itself, if it can."""
    weights: Floats
    lengths: Callable[[Floats], Floats]
    read: Callable[[Floats], tuple[Floats, Ints]]
    """Returns x and its clusters as the user knows them."""


def _exact_solver(loss: Any, graph: Graph, penalty: str | EdgePenalty) -> _Solver | None:
    numbers = loss.as_numbers() if isinstance(loss, SquaredDistance) else None
    if not (numbers and (forest := forest_of(graph))):
        return None
    check_memory(graph.n_nodes, graph.n_edges, 1)
    # A few huge terms must not end the reweighting early.
    cap = graph.n_nodes * loss.scale.cost if penalty == "log" else np.inf
    solve = partial(solve_exactly, forest, *numbers, cap)
    return _Solver(solve, None, forest.weights, forest.lengths, forest.read)


@contextmanager
def open_backend(
    loss: Any, graph: Graph, node_penalty: NodePenalty | None, n_jobs: int | None, backend: str
) -> Iterator[Backend]:
    """Give a loss from `checked_loss`, and its graph, threads or workers."""
    if backend == "threads":
        check_memory(graph.n_nodes, graph.n_edges, loss.shape[1])
    layout = layout_of(graph, links_all=node_penalty is not None)
    with ExitStack() as stack:
        if backend == "dask":
            place: Backend = stack.enter_context(
                open_dask_backend(loss, layout, node_penalty, n_jobs)
            )
        else:
            place = LocalBackend(loss, layout, node_penalty, stack.enter_context(Threads(n_jobs)))
        if node_penalty:
            node_penalty.check(place.shape[1])
        yield place


def _with_clusters(graph: Graph, nodes: Ints | slice, p: int, x: Floats) -> tuple[Floats, Ints]:
    x = x[nodes]
    return x[:, :p], equal_clusters(x, graph.edges)


def checked_loss(loss: Any, graph: Graph, backend: str) -> Any:
    """Return the loss as the solver runs it, if it suits the graph."""
    if callable(loss) and not isinstance(loss, NodeLoss):
        if backend == "dask":
            return loss  # each worker calls it
        loss = loss(np.arange(graph.n_nodes))
    block_loss = as_block_loss(loss)
    if block_loss.shape[0] != graph.n_nodes:
        raise ValueError(
            f"{type(loss).__name__} has {block_loss.shape[0]} nodes and the graph has "
            f"{graph.n_nodes}; the loss needs one for each of the graph's nodes, in their order."
        )
    return block_loss
