"""The rows, sorted by node, and their sums over regions."""

from typing import NamedTuple

import numpy as np

from .._grouping import sum_by
from .._kernel import inline, kernel
from .._typing import Bools, Floats, Ints
from ..losses import SmoothLoss, expand


class SortedRows(NamedTuple):
    """Rows on the nodes of a graph; those of node i are ``starts[i] : starts[i + 1]``."""

    starts: Ints
    design: Floats  # (n_rows, width), in like units
    responses: Floats  # (n_rows, n_tasks)
    weights: Floats
    repeats: Floats  # the observations behind each row, which share its weight equally
    sizes: Ints  # the observations at each node

    def count_by(self, labels: Ints) -> Floats:
        """Return the observations at the nodes with each label."""
        return sum_by(labels, self.sizes.astype(float))

    def take(self, kept: Bools) -> "SortedRows":
        """Return the rows of the marked nodes, which are numbered anew."""
        counts = np.diff(self.starts)
        design, responses, weights, repeats = (rows[kept.repeat(counts)] for rows in self[1:-1])
        starts = np.append(0, counts[kept].cumsum())
        return SortedRows(starts, design, responses, weights, repeats, self.sizes[kept])


def sort_rows(
    design: Floats, responses: Floats, weights: Floats, repeats: Ints, nodes: Ints, n_nodes: int
) -> SortedRows:
    """Copy the rows that have a node, in an order that does not depend on the one they came in."""
    order = np.lexsort((weights, design[:, 0], responses[:, 0], nodes))[np.sum(nodes < 0) :]
    starts = np.searchsorted(nodes[order], np.arange(n_nodes + 1))
    sizes = np.bincount(nodes[order], repeats[order], n_nodes).astype(np.intp)
    design, responses, weights, counts = (
        np.ascontiguousarray(values[order], float)
        for values in (design, responses, weights, repeats)
    )
    return SortedRows(starts, design, responses, weights, counts, sizes)


class Expansion(NamedTuple):
    """Each region's loss around its model, to second order."""

    values: Floats  # (n_regions,)
    gradients: Floats  # (n_regions, n_tasks, width)
    hessians: Floats  # (n_regions, n_tasks, width, width)
    squared_slopes: Floats  # (n_regions,)
    curvatures: Floats  # (n_regions,)

    @property
    def dispersions(self) -> Floats:
        """What each region's loss must be divided by to count as a negative log-likelihood."""
        return self.squared_slopes / np.where(self.curvatures > 0, self.curvatures, np.inf)


def expand_regions(
    sample: SortedRows, loss: SmoothLoss, labels: Ints, models: Floats, sandwich: bool = False
) -> Expansion:
    """Sum over each region's rows. With ``sandwich``, ``hessians`` are the gradients' variances."""
    count, n_tasks, width = models.shape
    sums = Expansion(
        np.zeros(count),
        np.zeros(models.shape),
        np.zeros((count, n_tasks, width, width)),
        np.zeros(count),
        np.zeros(count),
    )
    _add_rows(sample, loss, labels, models, sandwich, sums)
    return sums


def residuals(sample: SortedRows, labels: Ints, models: Floats) -> Floats:
    """Return each row's response less its score, in the first task."""
    own = models[np.repeat(labels, np.diff(sample.starts)), 0]
    return sample.responses[:, 0] - np.einsum("ij,ij->i", sample.design, own)


@inline
def node_loss(
    sample: SortedRows, loss: SmoothLoss, node: int, models: Floats, region: int
) -> float:
    """Return the loss of a node's rows under a region's model."""
    total = 0.0
    for row in range(sample.starts[node], sample.starts[node + 1]):
        for task in range(models.shape[1]):
            score = _score(sample.design, row, models, region, task)
            total += sample.weights[row] * expand(loss, score, sample.responses[row, task])[0]
    return total


@inline
def _score(design: Floats, row: int, models: Floats, region: int, task: int) -> float:
    score = 0.0
    for column in range(design.shape[1]):
        score += design[row, column] * models[region, task, column]
    return score


@kernel
def _add_rows(
    sample: SortedRows,
    loss: SmoothLoss,
    labels: Ints,
    models: Floats,
    sandwich: bool,
    sums: Expansion,
) -> None:
    design, gradients, hessians = sample.design, sums.gradients, sums.hessians
    for node, region in enumerate(labels):
        for row in range(sample.starts[node], sample.starts[node + 1]):
            weight = sample.weights[row]
            for task in range(models.shape[1]):
                score = _score(design, row, models, region, task)
                value, slope, curvature = expand(loss, score, sample.responses[row, task])
                squared_slope = (weight * slope) ** 2 / sample.repeats[row]
                sums.values[region] += weight * value
                sums.squared_slopes[region] += squared_slope
                sums.curvatures[region] += weight * curvature
                factor = squared_slope if sandwich else weight * curvature
                for j in range(design.shape[1]):
                    gradients[region, task, j] += weight * slope * design[row, j]
                    scaled = factor * design[row, j]
                    for k in range(design.shape[1]):
                        hessians[region, task, j, k] += scaled * design[row, k]
