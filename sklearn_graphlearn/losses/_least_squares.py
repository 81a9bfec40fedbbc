"""The loss of a linear regression at each node."""

from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._grouping import sum_by
from .._kernel import inline, kernel
from .._simd import Lanes, load, padded, padded_zeros, store, stride, width, zeros
from .._typing import Floats, Ints
from ._rows import RowLoss, add_row, dot
from ._scale import Scale, typical
from ._smooth import LossKind, SmoothLoss, expand

_RANK_TOLERANCE = 1e-13  # the share of a column below which what is left of it is rounding
_BATCH = 32  # rows


class LeastSquares(RowLoss):
    """Weighted least squares on each node's rows.

    .. math:: f_i(x) = \\sum_{r \\text{ at } i} s_r (y_r - a_r \\cdot x)^2
        + \\sum_k \\text{ridge}_k x_k^2

    A node with no rows has no loss, and no ridge either.

    Parameters
    ----------
    design : array-like of shape (n_rows, p)
        The rows a_r, with a constant column if there is to be an intercept.
    targets : array-like of shape (n_rows,)
        The y_r.
    nodes : array-like of shape (n_rows,)
        The position of each row's node.
    n_nodes : int
        The number of nodes.
    weights : array-like of shape (n_rows,), default=None
        The s_r; 1 by default.
    ridge : float or array-like of shape (p,), default=0.0
        The ridge on each coefficient.

    Examples
    --------
    >>> from sklearn_graphlearn import Graph, losses, solve_network_lasso
    >>> loss = losses.LeastSquares([[1.0], [2.0]], [3.0, 6.0], nodes=[0, 2], n_nodes=3)
    >>> solve_network_lasso(loss, Graph.chain(3), alpha=1.0).x.round(2).ravel()
    array([3., 3., 3.])
    """

    smooth = SmoothLoss(LossKind.SQUARED.value)

    def __init__(
        self,
        design: Any,
        targets: Any,
        nodes: Any,
        n_nodes: int,
        *,
        weights: Any = None,
        ridge: Any = 0.0,
    ) -> None:
        design, targets, weights = self._read(design, targets, nodes, n_nodes, weights, ridge)
        roots = np.sqrt(weights)
        self._design, self._targets = padded(design * roots[:, None]), targets * roots
        self._offsets: Floats = np.zeros(n_nodes)  # the residuals that no model of a node can fit
        self._is_compact = False

    def take(self, nodes: Ints | slice) -> Self:
        source = copy(self)
        source._offsets = self._offsets[nodes].copy()
        return RowLoss.take(source, nodes)

    def merge(self, labels: Ints) -> Self:
        merged = super().merge(labels)
        merged._offsets = sum_by(labels, self._offsets)
        merged._own_rows()
        return merged

    def value_block(self, x: Floats, start: int) -> Floats:
        return super().value_block(x, start) + self._offsets[start : start + len(x)]

    def pulls(self, scores: Floats) -> Floats:
        return -expand(self.smooth, scores, self._targets)[1]

    def split_steps(self, copies: Floats, nearness: float) -> Floats:
        return self._row_curvatures()

    def split_step(
        self, rows: slice, scores: Floats, copies: Floats, steps: Floats, relaxation: float
    ) -> float:
        # The loss is its own quadratic model, and needs no copies.
        np.negative(expand(self.smooth, scores, self._targets[rows])[1], out=scores)
        return 0.0

    def set_rho(self, rho: Floats) -> None:
        super().set_rho(rho)
        if not self._is_compact:
            self._own_rows()
        stiffness = self._rho, self._ridge, self._ridge_counts
        _find_gains(self._starts, self._design, *stiffness, self._gains, self._lanes)

    def prox_block(self, v: Floats, start: int) -> None:
        rows = self._starts, self._design, self._targets, self._gains
        _prox(v, start, *rows, self._rho, self._ridge, self._ridge_counts, self._lanes)

    def minimize(self, near: Floats | None = None) -> Floats:
        """Return each node's minimiser; where there are many, the one closest to ``near``."""
        # Barely damped proximal steps, on columns of one size so that one damping suits them all.
        scaled = self.take(slice(None))
        sizes = np.sqrt(np.einsum("ij,ij->j", scaled._design, scaled._design))
        sizes[sizes == 0] = 1
        scaled._design /= sizes
        scaled._ridge = self._ridge / sizes**2
        squares = np.einsum("ij,ij->i", scaled._design, scaled._design)
        owners = np.repeat(np.arange(self.shape[0]), np.diff(scaled._starts))
        traces = sum_by(owners, squares, self.shape[0])
        x = padded_zeros(*self.shape) if near is None else padded(near * sizes)

        def approach(x: Floats, damping: float) -> Floats:
            scaled.set_rho(np.where(traces > 0, damping * traces, 1e-100))
            for _ in range(4):
                scaled.prox_block(x, 0)
            return x

        approach(x, 1e-10)
        if near is None:
            # Less damping reaches flatter directions, but lets rounding into null ones.
            further = approach(padded(x), 1e-15)
            there, here, at_zero = (scaled.value_block(point, 0) for point in (further, x, 0 * x))
            gains = there < (1 - 1e-9) * here - 1e-20 * at_zero
            x[gains] = further[gains]
        x /= sizes
        return x

    @cached_property
    def scale(self) -> Scale:
        squares, zero = np.einsum("ij,ij->", self._design, self._design), padded_zeros(*self.shape)
        if not squares:
            return Scale(zero[:1])
        # The pooled fit takes out an offset, but a huge target drags it away from all the others.
        pooled = self._pooled_squares(self._targets, self._ridge[0])
        at_zero, at_pooled = (typical(self.value_block(zero + x, 0)) for x in (0, pooled))
        cost = max(min(at_zero, at_pooled), 1e-12 * at_zero) or 1.0
        distance = np.sqrt(self.shape[1] * cost * self._ridge_counts.sum() / squares)
        centre = pooled if at_pooled <= at_zero else zero[:1].copy()
        extent = np.abs(self._targets).max() * np.sqrt(len(self._targets) / squares)
        return Scale(centre, 2 * squares / np.prod(self.shape), distance, cost, extent)

    def _row_curvatures(self) -> Floats:
        return np.full(len(self._design), 2.0)

    def _row_values(self, scores: Floats, rows: slice) -> Floats:
        return expand(self.smooth, scores, self._targets[self._order[rows]])[0]

    def _own_rows(self) -> None:
        """Copy the rows, and reduce those of a node with over p of them to p equivalent ones."""
        p = self.shape[1]
        starts = np.concatenate([[0], np.minimum(np.diff(self._starts), p).cumsum()])
        design, targets = padded_zeros(starts[-1], p), np.zeros(starts[-1])
        if starts[-1] == len(self._order):
            self._design.take(self._order, axis=0, out=design, mode="clip")
            self._targets.take(self._order, out=targets)
        else:
            source = self._starts, self._order, self._design, self._targets
            _compact(*source, p, starts, design, targets, self._offsets, self._lanes)
        self._starts, self._order = starts, np.arange(starts[-1])
        self._design, self._targets = design, targets
        self._is_compact = True
        self._gains = padded_zeros(len(design), p)


@kernel
def _compact(
    old_starts: Ints,
    order: Ints,
    old_design: Floats,
    old_targets: Floats,
    p: int,
    starts: Ints,
    design: Floats,
    targets: Floats,
    offsets: Floats,
    lanes: Lanes,
) -> None:
    """Copy a node's few rows, or write the R of its many rows' QR factorisation.

    A Gram matrix would be quicker to form, but loses half the digits to offsets and collinearity.
    """
    batch, batch_targets = np.empty((_BATCH, design.shape[1])), np.empty(_BATCH)
    column, squares = np.empty(_BATCH), np.empty((1, design.shape[1]))
    for node in range(len(offsets)):
        first, old_first = starts[node], old_starts[node]
        count = old_starts[node + 1] - old_first
        if count <= p:
            for j in range(count):
                add_row(design, first + j, 1.0, old_design, order[old_first + j], lanes)
                targets[first + j] = old_targets[order[old_first + j]]
            continue
        squares[:] = 0
        for done in range(0, count, _BATCH):
            size = np.uintp(min(_BATCH, count - done))
            for i in range(size):
                row = order[old_first + done + np.intp(i)]
                batch_targets[i] = old_targets[row]
                for k in range(0, width(design, lanes), stride(lanes)):
                    features = load(old_design, row, k, lanes)
                    store(batch, i, k, features)
                    store(squares, 0, k, load(squares, 0, k, lanes) + features * features)
            for j in range(p):  # a Householder reflection folds the batch's column into row j
                below = moment = 0.0
                for i in range(size):
                    column[i] = batch[i, j]
                    below += column[i] * column[i]
                    moment += column[i] * batch_targets[i]
                if below <= _RANK_TOLERANCE**2 * squares[0, j]:
                    continue
                pivot = design[first + j, j]
                head = pivot + np.copysign(np.sqrt(pivot * pivot + below), pivot)
                factor = 2 / (head * head + below)
                for k in range(j - j % stride(lanes), width(design, lanes), stride(lanes)):
                    own = load(design, first + j, k, lanes)
                    products = head * own
                    for i in range(size):
                        products += column[i] * load(batch, i, k, lanes)
                    products = factor * products
                    store(design, first + j, k, own - head * products)
                    for i in range(size):
                        store(batch, i, k, load(batch, i, k, lanes) - column[i] * products)
                moment = factor * (moment + head * targets[first + j])
                targets[first + j] -= head * moment
                for i in range(size):
                    batch_targets[i] -= column[i] * moment
            for i in range(size):
                offsets[node] += batch_targets[i] * batch_targets[i]


@kernel
def _find_gains(
    starts: Ints,
    design: Floats,
    rho: Floats,
    ridge: Floats,
    ridge_counts: Floats,
    gains: Floats,
    lanes: Lanes,
) -> None:
    """Find (M + AᵀA)⁻¹a for each row a of a node, M = rho / 2 + ridge, adding a row at a time."""
    overlaps = np.empty(design.shape[1])
    for node in range(len(rho)):
        first = starts[node]
        for row in range(first, starts[node + 1]):
            for k in range(0, width(design, lanes), stride(lanes)):
                stiffness = rho[node] / 2 + ridge_counts[node] * load(ridge, 0, k, lanes)
                store(gains, row, k, load(design, row, k, lanes) / stiffness)
            for earlier in range(first, row):
                overlaps[earlier - first] = dot(design, earlier, gains, row, lanes)
            _add_rows(gains, row, -1.0, overlaps, gains, first, row, lanes)
            shrunk = 1 / (1 + max(dot(gains, row, design, row, lanes), 0.0))
            for k in range(0, width(design, lanes), stride(lanes)):
                store(gains, row, k, shrunk * load(gains, row, k, lanes))
            for earlier in range(first, row):
                add_row(gains, earlier, -dot(design, row, gains, earlier, lanes), gains, row, lanes)


@inline
def _add_rows(
    target: Floats,
    i: int,
    sign: float,
    factors: Floats,
    source: Floats,
    first: int,
    stop: int,
    lanes: Lanes,
) -> None:
    """``target[i] += sign * factors @ source[first:stop]``."""
    for k in range(0, width(target, lanes), stride(lanes)):
        sums = zeros(target, lanes)
        for j in range(np.uintp(stop - first)):
            sums += factors[j] * load(source, first + np.intp(j), k, lanes)
        store(target, i, k, load(target, i, k, lanes) + sign * sums)


@kernel
def _prox(
    v: Floats,
    start: int,
    starts: Ints,
    design: Floats,
    targets: Floats,
    gains: Floats,
    rho: Floats,
    ridge: Floats,
    ridge_counts: Floats,
    lanes: Lanes,
) -> None:
    residuals = np.empty(v.shape[1])
    for i in range(len(v)):
        node = np.uintp(start + i)
        for k in range(0, width(v, lanes), stride(lanes)):
            stiffness = rho[node] + 2 * ridge_counts[node] * load(ridge, 0, k, lanes)
            store(v, i, k, rho[node] * load(v, i, k, lanes) / stiffness)
        first, stop = starts[node], starts[node + np.uintp(1)]
        if stop - first == 1:  # the usual case, which needs no buffer
            add_row(v, i, targets[first] - dot(design, first, v, i, lanes), gains, first, lanes)
            continue
        for j in range(np.uintp(stop - first)):
            row = np.uintp(first) + j
            residuals[j] = targets[row] - dot(design, row, v, i, lanes)
        _add_rows(v, i, 1.0, residuals, gains, first, stop, lanes)
