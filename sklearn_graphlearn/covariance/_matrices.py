"""Between covariances, correlations, precisions and partial correlations."""

import numpy as np

from .._memory import require_memory
from .._typing import Floats, Ints

VARIANCE_FLOOR = 1e-8  # of the smallest variance that is not zero


def floor_variances(variances: Floats) -> Floats:
    """Give each constant a tiny variance, so that it has a precision."""
    smallest = variances[variances > 0].min() if variances.any() else 1.0
    return np.where(variances > 0, variances, VARIANCE_FLOOR * smallest)


def matrices_of_rows(matrices: Floats, positions: Ints) -> Floats:
    """Return the matrix at each position, if so many fit in memory."""
    subject = f"A matrix for each of {len(positions):,} rows"
    require_memory(len(positions) * matrices[0].nbytes, subject, "Pass fewer rows at a time.")
    return matrices[positions]


def to_correlation(covariance: Floats) -> tuple[Floats, Floats]:
    """One matrix or a stack as correlations, and the products of deviations that divided it."""
    deviations = np.sqrt(covariance.diagonal(axis1=-2, axis2=-1))
    units = deviations[..., np.newaxis] * deviations[..., np.newaxis, :]
    return covariance / units, units


def symmetric_inverse(matrix: Floats) -> Floats:
    """The inverse of each positive definite matrix, however its rows are scaled."""
    scaled, units = to_correlation(matrix)
    inverse = np.linalg.inv(scaled) / units
    return (inverse + inverse.mT) / 2


def partial_correlations(precision: Floats) -> Floats:
    """−Ω_jk / √(Ω_jj·Ω_kk) for one matrix or a stack, with zeros on the diagonal."""
    return 0.0 - to_correlation(precision)[0] * (1 - np.eye(precision.shape[-1]))


def ridge_inverse(rows: Floats) -> Floats:
    """The precision matrix of standard rows, drawn to the identity as far as so few call for."""
    n, p = rows.shape
    ridge = max((p / n) ** 2, 1e-6)
    return np.linalg.inv(rows.T @ rows / n + ridge * np.eye(p)) * (1 + ridge)
