"""The rows, sorted by node, and their sums over regions."""

from typing import NamedTuple

import numpy as np

from .._grouping import group, sum_by
from .._kernel import inline, kernel
from .._typing import Bools, Floats, Ints
from ..losses import LossKind, SmoothLoss, expand
from ..tables import shuffle_rows


class SortedRows(NamedTuple):
    """Independent rows on the nodes of a graph; node i has ``starts[i] : starts[i + 1]``."""

    starts: Ints
    design: Floats  # (n_rows, width), in like units
    responses: Floats  # (n_rows, n_tasks); a proportion of successes is scaled to lie within ±1
    weights: Floats
    sizes: Floats  # what each node adds to a region's size: its rows, or their population

    @property
    def counts(self) -> Ints:
        """The rows at each node."""
        return np.diff(self.starts)

    def size_by(self, labels: Ints) -> Floats:
        """Return the size of the nodes with each label."""
        return sum_by(labels, self.sizes)

    def take(self, kept: Bools) -> "SortedRows":
        """Return the rows of the marked nodes, which are numbered anew."""
        design, responses, weights = (rows[kept.repeat(self.counts)] for rows in self[1:-1])
        starts = np.append(0, self.counts[kept].cumsum())
        return SortedRows(starts, design, responses, weights, self.sizes[kept])


def sort_rows(
    design: Floats, responses: Floats, weights: Floats, nodes: Ints, n_nodes: int
) -> SortedRows:
    """Copy the rows that have a node, in an order that does not depend on the one they came in."""
    order = shuffle_rows(design, responses, weights=weights)
    order = order[nodes[order] >= 0]
    starts, by_node = group(nodes[order], n_nodes)
    design, responses, weights = (
        np.ascontiguousarray(values[order[by_node]], float)
        for values in (design, responses, weights)
    )
    return SortedRows(starts, design, responses, weights, np.diff(starts).astype(float))


class Expansion(NamedTuple):
    """Each region's loss around its model, to second order."""

    values: Floats  # (n_regions,)
    gradients: Floats  # (n_regions, n_tasks, width)
    hessians: Floats  # (n_regions, n_tasks, width, width)
    squared_slopes: Floats  # (n_regions,)
    curvatures: Floats  # (n_regions,)
    slopes: Floats  # (n_rows, n_tasks): not summed, and as at a weight of 1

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
        np.empty(sample.responses.shape),
    )
    _add_rows(sample, loss, labels, models, sandwich, sums)
    return sums


def residuals(sample: SortedRows, labels: Ints, models: Floats) -> Floats:
    """Return each row's response less its score, in the first task."""
    own = models[labels.repeat(sample.counts), 0]
    return sample.responses[:, 0] - np.einsum("ij,ij->i", sample.design, own)


@inline
def node_loss(
    sample: SortedRows, loss: SmoothLoss, node: int, models: Floats, region: int
) -> float:
    """Return the loss of a node's rows under a region's model."""
    total = 0.0
    for row in range(sample.starts[node], sample.starts[node + 1]):
        for task in range(models.shape[1]):
            total += sample.weights[row] * expand_row(sample, loss, row, task, models, region).value
    return total


class RowTerms(NamedTuple):
    """A row's score under a model, and its loss there at a weight of 1, with two derivatives."""

    score: float
    value: float
    slope: float
    curvature: float


@inline
def expand_row(
    sample: SortedRows, loss: SmoothLoss, row: int, task: int, models: Floats, region: int
) -> RowTerms:
    """Evaluate one task of a row under a region's model."""
    score, response, successes = 0.0, sample.responses[row, task], 0.0
    for column in range(sample.design.shape[1]):
        score += sample.design[row, column] * models[region, task, column]
    if loss.kind == LossKind.LOGISTIC:  # a success costs what a failure does, less the score
        response, successes = -1.0, (1 + response) / 2
    value, slope, curvature = expand(loss, score, response)
    return RowTerms(score, value - successes * score, slope - successes, curvature)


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
                _, value, slope, curvature = expand_row(sample, loss, row, task, models, region)
                sums.slopes[row, task], squared_slope = slope, (weight * slope) ** 2
                sums.values[region] += weight * value
                sums.squared_slopes[region] += squared_slope
                sums.curvatures[region] += weight * curvature
                factor = squared_slope if sandwich else weight * curvature
                for j in range(design.shape[1]):
                    gradients[region, task, j] += weight * slope * design[row, j]
                    scaled = factor * design[row, j]
                    for k in range(design.shape[1]):
                        hessians[region, task, j, k] += scaled * design[row, k]
