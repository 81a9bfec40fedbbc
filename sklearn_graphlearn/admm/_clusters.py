"""Find the nodes that the duals say are fused, and make their models identical."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._grouping import connect, join_sets, sum_by, weighted_means
from .._kernel import kernel
from .._simd import padded
from .._typing import Bools, Floats, Ints
from ._problem import Iterate, Problem, Values
from .penalties import edge_lengths


class Fusion(NamedTuple):
    """What an iteration knows of the nodes that are fused."""

    slack: Floats
    """How far inside its domain each edge's dual lay before it was projected."""
    steps: Floats
    """How far a unit of difference moves that dual."""
    weights: Floats
    """How firmly the iteration holds each node."""
    pulled: Callable[[], Floats] | None = None
    """Returns the point whose prox, with those weights, is x at the optimum."""


def equal_clusters(x: Floats, ends: Ints) -> Ints:
    """Label the connected sets of nodes whose rows are identical."""
    ends, equal = np.require(ends, np.uint32, ["C", "W"]), np.empty(len(ends), bool)
    _compare_ends(x, ends, equal)
    return connect(ends, np.flatnonzero(equal), len(x))[0]


def snap(
    problem: Problem, point: Iterate, fusion: Fusion, values: Values, margins: tuple[float, ...]
) -> tuple[Floats, Values]:
    """Return the best way found to make fused nodes identical, given the values without any."""
    if not margins:
        choices = [np.zeros((len(problem.radius), 1), bool)]
    elif (columns := problem.penalty.fused_columns(point.dual, problem.radius)) is not None:
        choices = [columns]
    else:
        choices = [_fused_edges(problem, point, fusion, margin)[:, None] for margin in margins]
    counts = problem.peers.total(np.array([np.count_nonzero(fused) for fused in choices], float))
    tries = [
        _fuse(problem, point, fusion, fused, values)
        if count or problem.node_penalty
        else (point.x, values)
        for count, fused in dict(zip(counts, choices, strict=True)).items()
    ]
    best = min(tries, key=lambda pair: pair[1].above(values))
    # The mean of nodes may break their constraints.
    return (point.x, values) if best[1].above(values) == np.inf else best


def _fused_edges(problem: Problem, point: Iterate, fusion: Fusion, margin: float) -> Bools:
    if margin:  # nodes can also meet with every dual between them at its limit
        return fusion.slack > -margin * problem.radius
    if not (has_slack := fusion.slack > 0).any():
        return has_slack
    # Slack that two more steps at the present difference would use up is no fusion.
    return fusion.slack > 2 * fusion.steps * edge_lengths(point.x, problem.topology.ends)


def _fuse(
    problem: Problem, point: Iterate, fusion: Fusion, fused: Bools, values: Values
) -> tuple[Floats, Values]:
    """Average x over the regions that ``fused`` joins: of whole rows, or of each column."""
    weights = np.zeros(len(point.x))  # another part's node weighs there
    weights[: problem.n_nodes] = fusion.weights
    ends, is_wide = problem.topology.ends, fused.shape[1] > 1 and not problem.peers.are_present
    regions = [] if is_wide else [connect(ends, np.flatnonzero(f), len(weights)) for f in fused.T]

    def average(rows: Floats) -> Floats:
        if is_wide:  # a call for each of thousands of columns would outlast the solve
            _average_columns(ends, fused, weights, averaged := padded(rows))
            return averaged
        parts = zip(np.split(rows, len(regions), axis=1), regions, strict=True)
        means = [problem.peers.region_means(x, weights, *r).take(r[0], axis=0) for x, r in parts]
        return means[0] if len(means) == 1 else np.hstack(means)

    x = average(point.x)
    if problem.node_penalty:
        problem.node_penalty.snap(x, point.node_dual, problem.masses, average, problem.peers.total)
        problem.peers.swap(x)
    best = x, problem.evaluate(point._replace(x=x))
    is_plain = len(regions) == 1 and not (problem.node_penalty or problem.peers.are_present)
    if is_plain and fusion.pulled and best[1].above(values) > 0:
        # A mean is blind to the kinks and the steep sides of the loss; a merged node step is not.
        labels, count = regions[0]
        if (merged := problem.loss.merge(labels)) is not None:
            v = weighted_means(fusion.pulled(), weights, labels, count)[:, : merged.shape[1]]
            x = padded(merged.prox(v, sum_by(labels, weights), np.arange(count))).take(labels, 0)
            stepped = x, problem.evaluate(point._replace(x=x))
            best = min(best, stepped, key=lambda pair: pair[1].above(values))
    return best


@kernel
def _average_columns(ends: Ints, fused: Bools, weights: Floats, rows: Floats) -> None:
    """Replace each column by its means over the regions that its own fused edges join."""
    n_nodes, edges = len(rows), np.empty(len(ends), np.intp)
    labels, means, totals = np.empty(n_nodes, np.intp), np.empty(n_nodes), np.empty(n_nodes)
    for k in range(rows.shape[1]):
        count = 0
        for edge in range(len(ends)):
            edges[count] = edge
            count += fused[edge, k]
        for label in range(join_sets(ends, edges[:count], n_nodes, labels)):
            means[label] = totals[label] = 0.0
        for node in range(n_nodes):  # a running mean is exact where the rows agree
            label = labels[node]
            totals[label] += weights[node]
            means[label] += (rows[node, k] - means[label]) * (weights[node] / totals[label])
        for node in range(n_nodes):
            rows[node, k] = means[labels[node]]


@kernel
def _compare_ends(x: Floats, ends: Ints, equal: Bools) -> None:
    for edge in range(len(ends)):
        j, k, is_equal = ends[edge, 0], ends[edge, 1], True
        for column in range(x.shape[1]):  # to the end, since a branch would often be mispredicted
            is_equal &= x[j, column] == x[k, column]
        equal[edge] = is_equal
