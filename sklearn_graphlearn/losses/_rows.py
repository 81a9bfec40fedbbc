"""What the losses of linear models share: rows of data at each node, and a ridge."""

from abc import abstractmethod
from copy import copy
from typing import Any, Self

import numpy as np

from .._grouping import gram_sums, group, sum_by
from .._kernel import inline, kernel
from .._simd import Lanes, lanes_for, load, padded, padded_zeros, store, stride, total, width, zeros
from .._typing import Bools, Floats, Ints
from ..multigrid import RowBlocks
from ..tables import unmask
from ._base import BlockLoss, check_weights
from ._scale import SAMPLE_SIZE
from ._smooth import SmoothLoss

_ROUNDING = 1e-8  # a singular value, over the largest, that a rough fit leaves out


class RowLoss(BlockLoss):
    """A sum over each node's rows of a function of ``row · x``, plus a ridge where it has rows.

    Node i's rows are ``_design[_order[_starts[i] : _starts[i + 1]]]``.
    In a copy from `take` they lie in that order, which the methods that take or give a number
    for each row rely on.
    """

    smooth: SmoothLoss
    """That function."""

    _design: Floats
    _starts: Ints
    _order: Ints

    def _read(
        self, design: Any, targets: Any, nodes: Any, n_nodes: int, weights: Any, ridge: Any
    ) -> tuple[Floats, Floats, Floats]:
        """Check the constructor's arguments, group the rows, and return them as arrays."""
        design, targets = np.asarray(unmask(design), float), np.asarray(unmask(targets), float)
        nodes = np.asarray(nodes)
        if design.ndim != 2 or not targets.shape == nodes.shape == design.shape[:1]:
            raise ValueError(
                "design must be a matrix, with a target and a node for each row; got shapes "
                f"{design.shape}, {targets.shape} and {nodes.shape}."
            )
        if not (np.isfinite(design).all() and np.isfinite(targets).all()):
            raise ValueError("The design and the targets must be finite.")
        if nodes.dtype.kind not in "iu" or ((nodes < 0) | (nodes >= n_nodes)).any():
            raise ValueError(f"nodes must be integer positions from 0 to {n_nodes - 1}.")
        self.shape = n_nodes, design.shape[1]
        self._lanes = lanes_for(design.shape[1])
        self._starts, self._order = group(nodes, n_nodes)
        self._ridge = padded(check_weights(ridge, design.shape[1], "ridge")[None])
        self._ridge_counts = (np.diff(self._starts) > 0).astype(float)
        weights = check_weights(1.0 if weights is None else weights, len(design), "weights")
        return design, targets, weights

    @abstractmethod
    def _own_rows(self) -> None:
        """Replace the rows, which another loss shares, by a copy in this loss's order."""

    @abstractmethod
    def _row_values(self, scores: Floats, rows: slice) -> Floats:
        """Return the loss of the rows ``_order[rows]``, given their scores."""

    @abstractmethod
    def _row_curvatures(self) -> Floats:
        """Return a typical second derivative of each row's loss, by its score."""

    @abstractmethod
    def pulls(self, scores: Floats) -> Floats:
        """Return minus the slope of each row's loss at its score."""

    @abstractmethod
    def split_steps(self, copies: Floats, nearness: float) -> Floats:
        """Return each row's step h for `split_step`: about its curvature at its copy.

        The smaller ``nearness`` is, the nearer to a kink a row may count.
        """

    @abstractmethod
    def split_step(
        self, rows: slice, scores: Floats, copies: Floats, steps: Floats, relaxation: float
    ) -> float:
        """Take ADMM's step on the constraint that some rows' scores equal their ``copies``.

        It moves the copies and the duals in ``memory``, replaces each score by the pull of the
        augmented Lagrangian on it, and returns Σ h·(the copy's move)².
        """

    def rows_of(self, nodes: slice) -> slice:
        """Return the rows of a range of nodes."""
        return slice(self._starts[nodes.start], self._starts[nodes.stop])

    def blocks(self, curvatures: Floats) -> RowBlocks:
        """Return the nodes' Hessians, given each row's second derivative by its score."""
        owners = np.repeat(np.arange(self.shape[0], dtype=np.uint32), np.diff(self._starts))
        ridge = 2 * self._ridge, self._ridge_counts
        return RowBlocks(self._design, curvatures, owners, *ridge, self.shape[1])

    def scores(self, x: Floats, start: int = 0) -> Floats:
        """Return ``row · x`` for the rows of the nodes from ``start`` on."""
        starts = self._starts[start : start + len(x) + 1]
        scores = np.empty(starts[-1] - starts[0])
        _score_rows(x, starts, self._order, self._design, scores, self._lanes)
        return scores

    def write_forces(self, x: Floats, start: int, pulls: Floats, forces: Floats) -> None:
        """Write the force of their rows' pulls and their ridge on the nodes from ``start`` on."""
        ridge = self._ridge, self._ridge_counts[start:]
        _sum_forces(x, self._starts[start:], self._design, pulls, *ridge, forces, self._lanes)

    def gradients(self, x: Floats) -> Floats:
        """Return each node's gradient at its row of x."""
        part, x, forces = self.take(slice(None)), padded(x), padded_zeros(*self.shape)
        part.write_forces(x, 0, part.pulls(part.scores(x)), forces)
        return -forces[:, : self.shape[1]]

    def take(self, nodes: Ints | slice) -> Self:
        counts = np.diff(self._starts)[nodes]
        starts = np.concatenate([[0], counts.cumsum()])
        places = np.arange(starts[-1]) + np.repeat(self._starts[:-1][nodes] - starts[:-1], counts)
        part = self._regrouped(starts, places, self._ridge_counts[nodes])
        part._own_rows()
        return part

    def merge(self, labels: Ints) -> Self:
        ridge_counts = sum_by(labels, self._ridge_counts)
        starts, places = group(np.repeat(labels, np.diff(self._starts)), len(ridge_counts))
        return self._regrouped(starts, places, ridge_counts)

    def value_block(self, x: Floats, start: int) -> Floats:
        starts = self._starts[start : start + len(x) + 1]
        losses = self._row_values(self.scores(x, start), slice(starts[0], starts[-1]))
        values = np.empty(len(x))
        counts = self._ridge_counts[start:]
        _sum_by_node(x, starts, losses, self._ridge, counts, values, self._lanes)
        return values

    def first_guess(self) -> Floats:
        x = padded_zeros(*self.shape)
        x[:] = self.scale.centre
        return x

    def floors(self) -> None:
        return None

    def empty_nodes(self) -> Bools:
        return self._ridge_counts == 0

    def hessians(self, labels: Ints, n_labels: int) -> Floats:
        p, owners = self.shape[1], np.empty(len(self._order), np.uint32)
        owners[self._order] = np.repeat(labels, np.diff(self._starts))
        sums = gram_sums(self._design, self._row_curvatures(), owners, n_labels, p)
        ridges = np.outer(sum_by(labels, self._ridge_counts, n_labels), 2 * self._ridge[0, :p])
        return sums[:, :p].reshape(n_labels, p, p) + ridges[:, None] * np.eye(p)

    def _pooled_squares(self, targets: Floats, ridge: Floats) -> Floats:
        """Return the one padded model that best fits ``targets`` at a sample of the nodes."""
        p, counts = self.shape[1], np.diff(self._starts)
        is_drawn = (counts > 0).cumsum() % (np.count_nonzero(counts) // SAMPLE_SIZE | 1) == 0
        rows = self._order[is_drawn.repeat(counts)]
        design, targets = self._design[rows, :p], targets[rows]
        if p <= len(rows):  # else the least norm stands in for the ridge, whose rows would be many
            roots = np.sqrt(ridge[:p] * self._ridge_counts[is_drawn].sum())
            design, targets = np.vstack([design, np.diag(roots)]), np.append(targets, np.zeros(p))
        sizes = np.sqrt(np.einsum("ij,ij->j", design, design))
        sizes[sizes == 0] = 1
        return padded(np.linalg.lstsq(design / sizes, targets, _ROUNDING)[0][None] / sizes)

    def _regrouped(self, starts: Ints, places: Ints, ridge_counts: Floats) -> Self:
        other = copy(self)
        other.shape = len(ridge_counts), self.shape[1]
        other._starts, other._order = starts, self._order[places]
        other._ridge_counts = np.ascontiguousarray(ridge_counts)
        return other


@inline
def dot(left: Floats, i: int, right: Floats, j: int, lanes: Lanes) -> float:
    """``left[i] · right[j]``."""
    products = zeros(left, lanes)
    for k in range(0, width(left, lanes), stride(lanes)):
        products += load(left, i, k, lanes) * load(right, j, k, lanes)
    return total(products)


@inline
def add_row(target: Floats, i: int, factor: float, source: Floats, j: int, lanes: Lanes) -> None:
    """``target[i] += factor * source[j]``."""
    for k in range(0, width(target, lanes), stride(lanes)):
        store(target, i, k, load(target, i, k, lanes) + factor * load(source, j, k, lanes))


@kernel
def _score_rows(
    x: Floats, starts: Ints, order: Ints, design: Floats, scores: Floats, lanes: Lanes
) -> None:
    for node in range(len(x)):
        for place in range(starts[node], starts[node + 1]):
            scores[place - starts[0]] = dot(design, order[place], x, node, lanes)


@kernel
def _sum_forces(
    x: Floats,
    starts: Ints,
    design: Floats,
    pulls: Floats,
    ridge: Floats,
    ridge_counts: Floats,
    forces: Floats,
    lanes: Lanes,
) -> None:
    for node in range(len(x)):
        for k in range(0, width(x, lanes), stride(lanes)):
            force = -2 * ridge_counts[node] * load(ridge, 0, k, lanes) * load(x, node, k, lanes)
            for row in range(starts[node], starts[node + 1]):
                force += pulls[np.uintp(row - starts[0])] * load(design, row, k, lanes)
            store(forces, node, k, force)


@kernel
def _sum_by_node(
    x: Floats,
    starts: Ints,
    losses: Floats,
    ridge: Floats,
    ridge_counts: Floats,
    values: Floats,
    lanes: Lanes,
) -> None:
    for node in range(len(x)):
        squares = zeros(x, lanes)
        for k in range(0, width(x, lanes), stride(lanes)):
            point = load(x, node, k, lanes)
            squares += load(ridge, 0, k, lanes) * point * point
        values[node] = ridge_counts[node] * total(squares)
        for place in range(starts[node], starts[node + 1]):
            values[node] += losses[place - starts[0]]
