"""The rows, sorted by node, and their sums over regions."""

from typing import NamedTuple

import numpy as np

from .._grouping import group, sum_by
from .._kernel import inline, kernel
from .._typing import Bools, Floats, Ints
from ..losses import LossKind, SmoothLoss, expand
from ..tables import shuffle_rows

_CHUNK = 128  # rows in one product, which stay in a near cache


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


def expand_regions(sample: SortedRows, loss: SmoothLoss, labels: Ints, models: Floats) -> Expansion:
    """Sum over each region's rows."""
    terms, gradients = np.empty((2, *sample.responses.shape)), np.zeros(models.shape)
    values, squares, curvatures = totals = np.zeros((3, len(models)))
    _add_rows(sample, loss, labels, models, terms, totals, gradients)
    hessians = outer_sums(sample, labels, len(models), terms[1])
    return Expansion(values, gradients, hessians, squares, curvatures, terms[0])


def total_regions(sample: SortedRows, loss: SmoothLoss, labels: Ints, models: Floats) -> Floats:
    """Return only the values, the squared slopes and the curvatures, which take far less time."""
    terms, totals = np.empty((2, *sample.responses.shape)), np.zeros((3, len(models)))
    _add_rows(sample, loss, labels, models, terms, totals, np.zeros(models.shape))
    return totals


def outer_sums(sample: SortedRows, labels: Ints, count: int, factors: Floats) -> Floats:
    """Return Σ factor·row·rowᵀ over each region's rows, for each task's ``factors``."""
    width = sample.design.shape[1]
    sums = np.zeros((count, factors.shape[1], width, width))
    _add_outer_products(sample.design, *group(labels.repeat(sample.counts), count), factors, sums)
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
    terms: Floats,
    totals: Floats,
    gradients: Floats,
) -> None:
    for node, region in enumerate(labels):
        for row in range(sample.starts[node], sample.starts[node + 1]):
            weight = sample.weights[row]
            for task in range(models.shape[1]):
                _, value, slope, curvature = expand_row(sample, loss, row, task, models, region)
                terms[0, row, task], terms[1, row, task] = slope, weight * curvature
                totals[0, region] += weight * value
                totals[1, region] += (weight * slope) ** 2
                totals[2, region] += weight * curvature
                for j in range(sample.design.shape[1]):
                    gradients[region, task, j] += weight * slope * sample.design[row, j]


@kernel
def _add_outer_products(
    design: Floats, starts: Ints, order: Ints, factors: Floats, sums: Floats
) -> None:
    width = design.shape[1]
    rows, scaled = np.empty((_CHUNK, width)), np.empty((_CHUNK, width))
    product = np.empty((width, width))
    for region, task in np.ndindex(sums.shape[:2]):
        for first in range(starts[region], starts[region + 1], _CHUNK):
            size = min(_CHUNK, starts[region + 1] - first)
            for i, row in enumerate(order[first : first + size]):
                for j in range(width):
                    rows[i, j], scaled[i, j] = design[row, j], factors[row, task] * design[row, j]
            np.dot(rows[:size].T, scaled[:size], product)
            for j in range(width):
                for k in range(width):
                    sums[region, task, j, k] += product[j, k]
