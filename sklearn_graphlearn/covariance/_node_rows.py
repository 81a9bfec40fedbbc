"""Rows on the nodes of a graph: their means, scales and scatter; blocks of nodes with few."""

from collections.abc import Callable, Hashable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .._grouping import connect, group, sum_by, weighted_means
from .._threads import Threads
from .._typing import Bools, Floats, Ints
from ..graph import Graph, Placement, RowMapper, contract
from ..multigrid import Multigrid, Pattern, RowBlocks
from ..selection import make_folds
from ..tables import read_numbers, shuffle_rows, sort_columns
from ._matrices import floor_variances
from ._missing import observed_mean, observed_variance

_SMOOTHINGS = np.geomspace(1e5, 0.1, 7)  # in rows: how much a typical node's neighbours count
_MOST_CYCLES, _ERROR = 100, 1e-12  # of a smoothing; the error is a share of its energy
_WIDTH = 8  # columns that are smoothed at once; each other width would be compiled anew
_LEAST_VARIANCE = 1e-4  # of the pooled one, for a variable that is constant at a node
_FEWEST_BLOCKS, _BLOCK_ROWS = 128, 12

Cost = Callable[[Floats, Floats], Floats]  # of some values, given their means


class OneNode(RowMapper):
    """Send every row to the same node, so that all columns are variables."""

    def build(self, keys: Any, n_jobs: int | None = None, n_unknowns: int = 1) -> Ints:
        """Make the node, and return it for each row."""
        self.graph_ = Graph.chain(1)
        return np.zeros(len(keys), np.intp)

    def place(self, keys: Any, n_jobs: int | None = None) -> Placement:
        """Give each row that node."""
        return Placement(np.zeros((len(keys), 1), np.intp), np.ones((len(keys), 1)))

    def _key_names(self) -> list[Hashable]:
        return []

    def _read_keys(self, columns: list[Any]) -> Floats:
        return read_numbers(columns, len(columns[0][1]) if columns else 0)


class NodeRows(NamedTuple):
    """Weighted rows, each at one of ``n_nodes`` nodes. Rows with memory have ``turns`` in time."""

    values: Floats
    weights: Floats
    nodes: Ints
    n_nodes: int
    turns: Ints | None = None

    def take(self, rows: Bools) -> "NodeRows":
        """Return some of the rows, to sum over."""
        return NodeRows(self.values[rows], self.weights[rows], self.nodes[rows], self.n_nodes)

    def counts(self) -> Ints:
        """Return each node's number of rows."""
        return np.bincount(self.nodes, minlength=self.n_nodes)

    def sizes(self) -> Floats:
        """Return each node's weight."""
        return sum_by(self.nodes, self.weights, self.n_nodes)

    def means(self) -> Floats:
        """Return each node's mean, or zero if it has no rows."""
        return weighted_means(self.values, self.weights, self.nodes, self.n_nodes).copy()

    def scatters(self) -> Floats:
        """Return each node's weighted sum of the rows' outer products."""
        starts, order = group(self.nodes, self.n_nodes)
        rows = self.values[order] * np.sqrt(self.weights[order, None])
        blocks = (rows[start:stop] for start, stop in pairwise(starts[: self.n_nodes + 1].tolist()))
        return np.array([block.T @ block for block in blocks])

    def pools(self, fewest: int) -> list[Ints]:
        """Return the rows of each node that has ``fewest`` or more, and those of all others."""
        labels = np.where(self.counts()[self.nodes] >= fewest, self.nodes, self.n_nodes)
        starts, order = group(labels, self.n_nodes + 1)
        return [rows for rows in np.split(order, starts[1 : self.n_nodes + 1]) if len(rows)]

    def folds(self) -> Ints:
        """Spread each node's rows over the folds, whatever their order.

        With ``turns`` a fold is a stretch of time, or each row would be foretold by the next.
        """
        if self.turns is not None:
            return make_folds(np.argsort(self.turns), classes=self.nodes)
        order = shuffle_rows(self.values[:, sort_columns(self.values)], weights=self.weights)
        return make_folds(order, classes=self.nodes)


def estimate_means(rows: NodeRows, graph: Graph, is_own: Bools) -> tuple[Floats, Floats]:
    """Return each node's own mean, or one that is smoothed over the graph; and the residuals."""
    centre = observed_mean(rows.values)
    spreads = np.sqrt(floor_variances(observed_variance(rows.values)))
    standard = rows._replace(values=(rows.values - centre) / spreads)
    means, expected = _smooth(standard, graph, ~is_own, lambda values, means: (values - means) ** 2)
    return centre + spreads * means, rows.values - (centre + spreads * expected)


def estimate_scales(centered: NodeRows, graph: Graph) -> Floats:
    """Return each node's standard deviations, smoothed over the graph.

    A factor that all variables share goes first, since a few rows already show that one well.
    """

    def cost(excess: Floats, expected: Floats) -> Floats:
        variances = np.maximum(1 + expected, _LEAST_VARIANCE)
        return np.log(variances) + (1 + excess) / variances

    squares, everywhere = centered.values**2, np.ones(graph.n_nodes, bool)
    variances = np.tile(floor_variances(squares.mean(axis=0)), (graph.n_nodes, 1))
    for n_factors in (1, squares.shape[1]) if graph.n_nodes > 1 else ():
        ratios = np.where(squares.any(axis=0), squares / variances[centered.nodes], 1)
        excess = ratios.reshape(len(ratios), n_factors, -1).mean(axis=2) - 1
        smoothed, _ = _smooth(centered._replace(values=excess), graph, everywhere, cost)
        variances *= np.maximum(1 + smoothed, _LEAST_VARIANCE)
    return np.sqrt(variances)


def _smooth(rows: NodeRows, graph: Graph, borrows: Bools, cost: Cost) -> tuple[Floats, Floats]:
    """Return the nodes' means, smoothed over the graph where a node ``borrows``, and each row's.

    A row can draw a smoothed mean all the way to itself, and would then show no spread. So it gets
    one that was smoothed without its fold, and a node takes the mean of those of its rows.
    """
    own = rows.means()
    if not borrows.any():
        return own, own[rows.nodes]
    folds = np.where(borrows[rows.nodes], rows.folds(), -1)

    def cross_validate(smoothing: float) -> tuple[float, float, Floats]:
        expected = own[rows.nodes]
        for fold in np.unique(folds[folds >= 0]):
            without = _smooth_means(rows.take(folds != fold), graph, smoothing)
            expected[folds == fold] = without[rows.nodes[folds == fold]]
        return rows.weights @ cost(rows.values, expected).sum(axis=1), smoothing, expected

    _, smoothing, expected = min(map(cross_validate, _SMOOTHINGS), key=lambda trial: trial[0])
    means = rows._replace(values=expected).means()
    if (is_empty := rows.counts() == 0).any():
        means[is_empty] = _smooth_means(rows, graph, smoothing)[is_empty]
    return means, expected


def _smooth_means(rows: NodeRows, graph: Graph, smoothing: float) -> Floats:
    """Minimise Σ weight·‖x − mean‖² over nodes, plus Σ stiffness·‖x_j − x_k‖² over edges."""
    # A trace of weight on the overall mean, zero, settles a component without rows.
    weights = np.maximum(rows.sizes() / rows.weights.mean(), 1e-6)
    degree = 2 * graph.weights.sum() / graph.n_nodes or 1.0
    pattern = Pattern(graph.edges.astype(np.uint32), [graph.n_nodes])
    links = pattern.weigh(smoothing / degree * graph.weights)
    system = Multigrid(RowBlocks.diagonal(weights, _WIDTH), links, pattern.phases, Threads(1))
    means = weights[:, None] * rows.means()
    for some in np.split(means, range(_WIDTH, means.shape[1], _WIDTH), axis=1):
        system.b.fill(0)
        system.b[:, : some.shape[1]] = some
        system.solve(_MOST_CYCLES, _ERROR)
        some[:] = system.x[:, : some.shape[1]]
    return means


def coarsen_nodes(graph: Graph, counts: Ints) -> tuple[Ints, Graph]:
    """Pair up neighbours while nodes are many and their rows few; return labels and their graph.

    A few rows cannot show a change, so this loses little, and it saves most of a search's time.
    """
    labels: Ints = np.arange(graph.n_nodes)
    sizes = counts.astype(float)
    while graph.n_nodes > max(_FEWEST_BLOCKS, counts.sum() / _BLOCK_ROWS):
        joint = sizes[graph.edges].sum(axis=1)
        closeness = (graph.weights / graph.weights.max(initial=0)).round(6)  # keeps ties in order
        order = np.lexsort((-closeness, joint))
        pairs, count = connect(graph.edges, order[joint[order] < 2 * _BLOCK_ROWS], len(sizes), 2)
        if count > 0.95 * graph.n_nodes:
            break
        graph = Graph(count, *contract(graph.edges, graph.weights, pairs))
        labels, sizes = pairs[labels], sum_by(pairs, sizes)
    return labels, graph
