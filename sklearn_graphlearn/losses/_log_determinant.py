"""The Gaussian likelihood of a precision matrix at each node."""

from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._grouping import row_sums, sum_by
from .._kernel import kernel
from .._simd import padded
from .._typing import Bools, Floats, Ints
from .._validation import check_number
from ..tables import unmask
from ._base import BlockLoss, check_weights
from ._scale import Scale

_ROOT_TWO = 2.0**0.5
_DISTANCE = 0.15  # how far one entry moves, as a partial correlation; it sets the edges' steps
_LEEWAY, _TIGHTENING = 1e6, 0.33  # an early prox's tol, in units of the last, and its fall
_PATIENCE = 30  # proxes


class LogDeterminant(BlockLoss):
    """The loss weight·(tr(S·Ω) − log det Ω) of a positive definite matrix Ω at each node.

    A node's unknowns are the upper triangle of Ω, row by row, with the entries off the diagonal
    times √2, so that their length is the Frobenius norm. :meth:`pack` and :meth:`unpack` convert.

    Parameters
    ----------
    covariances : array-like of shape (n_nodes, p, p)
        Each node's symmetric S.
    weights : float or array-like of shape (n_nodes,), default=1.0
        Each node's positive weight.
    tol : float, default=1e-10
        By how much a prox may miss its least value, in units of the node's weight. While that
        holds, the node's last eigenvectors serve again, which is several times faster. The first
        dozen proxes of a solve, which move far, may miss by more.
    guess : array-like of shape (p, p), default=None
        A positive definite matrix near the inverses of the solution. It sets the start and the
        steps, and is no part of the loss. By default it is the mean S, with a ridge.

    Examples
    --------
    >>> from sklearn_graphlearn import Graph, losses, solve_network_lasso
    >>> loss = losses.LogDeterminant([[[1, 0.5], [0.5, 1]], [[1, -0.5], [-0.5, 1]]])
    >>> x = solve_network_lasso(loss, Graph.chain(2), alpha=10.0).x
    >>> abs(loss.unpack(x)[0]).round(2)
    array([[1., 0.],
           [0., 1.]])
    """

    _axes: Floats | None

    def __init__(
        self, covariances: Any, weights: Any = 1.0, tol: float = 1e-10, guess: Any = None
    ) -> None:
        matrices = np.asarray(unmask(covariances), float)
        if matrices.ndim != 3 or matrices.shape[1] != matrices.shape[2] or not matrices.size:
            raise ValueError(f"covariances must have shape (n_nodes, p, p); got {matrices.shape}.")
        if not np.isfinite(matrices).all():
            raise ValueError("covariances must be finite.")
        weights = check_weights(weights, len(matrices), "weights")
        if not weights.all():
            raise ValueError("weights must be positive, or nothing keeps Ω positive definite.")
        check_number(tol, "tol", allow_zero=True)
        self._order, self._tol, self._guess = matrices.shape[1], float(tol), guess
        self._hold(self.pack(matrices), weights)

    @staticmethod
    def pack(matrices: Floats) -> Floats:
        """Return the unknowns of one symmetric matrix or a stack."""
        first, second = np.triu_indices(matrices.shape[-1])
        rows = matrices[..., first, second] * np.where(first == second, 1.0, _ROOT_TWO)
        return np.ascontiguousarray(rows)

    def unpack(self, x: Floats) -> Floats:
        """Return the matrix of each row of unknowns."""
        matrices = np.empty((len(x), self._order, self._order))
        _unpack(np.ascontiguousarray(x, float), matrices)
        return matrices

    def take(self, nodes: Ints | slice) -> Self:
        return copy(self)._hold(self._covariances[nodes], self._weights[nodes])

    def merge(self, labels: Ints) -> Self:
        weights = sum_by(labels, self._weights)
        sums = row_sums(padded(self._covariances * self._weights[:, None]), labels, len(weights))
        return copy(self)._hold(sums[:, : self.shape[1]] / weights[:, None], weights)

    def value_block(self, x: Floats, start: int) -> Floats:
        nodes = slice(start, start + len(x))
        traces = np.einsum("ij,ij->i", x[:, : self.shape[1]], self._covariances[nodes])
        return self._weights[nodes] * (traces - _log_determinants(self.unpack(x)))

    def set_rho(self, rho: Floats) -> None:
        self._steps = self._weights / rho
        if self._axes is None:
            self._axes = np.tile(np.eye(self._order), (self.shape[0], 1, 1))
            self._calls, self._errors = np.zeros((2, self.shape[0]))

    def prox_block(self, v: Floats, start: int) -> None:
        # Ω − step·Ω⁻¹ = V − step·S: one quadratic equation for each eigenvalue of the right side.
        assert self._axes is not None
        nodes, pending = slice(start, start + len(v)), np.ones(len(v), bool)
        covariances, steps, axes = self._covariances[nodes], self._steps[nodes], self._axes[nodes]
        calls, errors = self._calls[start], self._errors[nodes]
        leeway = max(_LEEWAY * _TIGHTENING**calls, 1.0) if calls else 1.0
        leeway /= max(calls / _PATIENCE, 1.0) ** 3  # a long solve may be waiting for the prox
        self._calls[nodes] += 1
        tol = min(leeway * self._tol, 1 / self._order)  # then ‖N‖ < 1, and Ω is positive definite
        _prox_along(axes, v, covariances, steps, tol, pending, errors)
        if pending.any():
            sides = v[pending, : self.shape[1]] - steps[pending, None] * covariances[pending]
            axes[pending] = np.linalg.eigh(self.unpack(sides))[1]
            _prox_along(axes, v, covariances, steps, np.finfo(float).max, pending, errors)

    def prox_error(self, x: Floats) -> float:
        return 0.0 if self._axes is None else float(self._weights @ self._errors)

    def minimize(self) -> Floats:
        covariances = self.unpack(self._covariances)
        if np.isinf(_log_determinants(covariances)).any():
            raise ValueError("A node without edges needs a positive definite covariance.")
        return padded(self.pack(np.linalg.inv(covariances)))

    @cached_property
    def scale(self) -> Scale:
        variances, axes = self._pooled
        typical, weight = np.exp(np.log(variances).mean()), self._weights.mean()
        centre = padded(self.pack((axes / variances) @ axes.T)[None])
        # The flatter directions take longest, and a nearly collinear one longest of all.
        square = min(typical**2, 2 * variances[0] * variances[-1])
        curvature, distance = 0.7 * weight * square, _DISTANCE * typical / square
        return Scale(centre, curvature, distance, weight * self._order / 4)

    def first_guess(self) -> Floats:
        return padded(self.scale.centre.repeat(self.shape[0], axis=0))

    def floors(self) -> Floats:
        # A singular S has no least value, so this is a little under that of the pooled matrix.
        return self._weights * (0.75 * self._order + np.log(self._pooled[0]).sum())

    def inverse_forms(self, x: Floats, forces: Floats) -> Floats:
        # The Hessian is weight·Ω⁻¹⊗Ω⁻¹; a node that weighs little is held by its neighbours'.
        products = self.unpack(x) @ self.unpack(forces)
        return np.einsum("nij,nji->n", products, products) / self._weights.clip(
            self._weights.mean()
        )

    def _is_cheap(self) -> bool:
        return self.shape[0] * self._order**2 < 2**11

    @cached_property
    def _pooled(self) -> tuple[Floats, Floats]:
        """The eigenvalues, kept from zero, and the eigenvectors of the guess."""
        if self._guess is not None:
            values, axes = np.linalg.eigh(self._guess)
            return values.clip(np.finfo(float).eps * values[-1]), axes
        mean = self._weights @ self._covariances / self._weights.sum()
        values, axes = np.linalg.eigh(self.unpack(mean[None])[0])
        return values.clip(0) + (0.1 * values.clip(0).mean() or 1.0), axes

    def _hold(self, covariances: Floats, weights: Floats) -> Self:
        self._covariances, self._weights = np.ascontiguousarray(covariances), weights
        self._axes = None
        self.shape = len(covariances), covariances.shape[1]
        return self


def _log_determinants(matrices: Floats) -> Floats:
    """Return each log det, and −∞ where a matrix is not positive definite."""
    try:
        return 2 * np.log(np.linalg.cholesky(matrices).diagonal(axis1=1, axis2=2)).sum(axis=1)
    except np.linalg.LinAlgError:
        with np.errstate(divide="ignore"):
            return np.log(np.linalg.eigvalsh(matrices).clip(0)).sum(axis=1)


@kernel
def _unpack(rows: Floats, matrices: Floats) -> None:
    p = matrices.shape[1]
    for node in range(len(rows)):
        start = 0
        for j in range(p):
            matrices[node, j, j] = rows[node, start]
            for k in range(1, p - j):
                entry = rows[node, start + k] * (1 / _ROOT_TWO)
                matrices[node, j, j + k] = matrices[node, j + k, j] = entry
            start += p - j


@kernel
def _prox_along(
    axes: Floats,
    v: Floats,
    covariances: Floats,
    steps: Floats,
    tol: float,
    pending: Bools,
    errors: Floats,
) -> None:
    """Take the prox of each pending node whose ``axes`` are near enough to its eigenvectors.

    What those leave off the diagonal enters to first order, by the Daleckii–Krein formula. If that
    changes Ω by N, in the metric of Ω, then the value misses its least by about ‖N²‖² / 2.
    """
    p = axes.shape[1]
    side, stack, product = (
        np.empty((1, covariances.shape[1])),
        np.empty((1, p, p)),
        np.empty((p, p)),
    )
    matrix, roots, values, inverses = stack[0], np.empty(p), np.empty(p), np.empty(p)
    for node in range(len(v)):
        if not pending[node]:
            continue
        step, basis = steps[node], axes[node]
        for k in range(side.shape[1]):
            side[0, k] = v[node, k] - step * covariances[node, k]
        _unpack(side, stack)
        np.dot(matrix, basis, product)
        np.dot(basis.T, product, matrix)
        for j in range(p):
            roots[j] = np.sqrt(matrix[j, j] ** 2 + 4 * step)
            larger = (abs(matrix[j, j]) + roots[j]) / 2
            values[j] = larger if matrix[j, j] > 0 else step / larger
            inverses[j], matrix[j, j] = 1 / values[j], 0.0
        error = 0.0
        for j in range(p):
            squares, value, root = 0.0, values[j], roots[j]
            for k in range(p):
                entry = matrix[j, k] * (value + values[k]) / (root + roots[k])
                squares += entry * entry * inverses[k]
                matrix[j, k] = entry
            error += (squares * inverses[j]) ** 2
            matrix[j, j] = value
        if error > tol:
            continue
        np.dot(basis, matrix, product)
        np.dot(product, basis.T, matrix)
        start, pending[node], errors[node] = 0, False, error
        for j in range(p):
            v[node, start] = matrix[j, j]
            for k in range(1, p - j):
                v[node, start + k] = matrix[j, j + k] * _ROOT_TWO
            start += p - j
