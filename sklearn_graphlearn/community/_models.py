"""Split the factors of ``P = F·C·Fᵀ`` into the Γ, Θ and B of each model."""

import numpy as np
from scipy.linalg import lstsq

from .._memberships import belongs
from .._typing import Floats
from ._cone import unit_rows


def diagonal_scales(factors: Floats, connectivity: Floats, exact: bool = False) -> Floats:
    """The column scales of F that give B a unit diagonal, as degree-corrected models assume.

    Where the diagonal is zero or lost in noise, as in a bipartite graph, they give each of B's rows
    a largest entry of 1 instead.
    """
    connectivity = np.maximum(connectivity, connectivity.T)
    scales = np.sqrt(connectivity.diagonal())
    if (connectivity < (1e6 if exact else 3) * np.outer(scales, scales)).all():
        return scales
    scales = 1 / _column_sizes(factors)
    for _ in range(40):
        largest = (connectivity / np.outer(scales, scales)).max(axis=1)
        scales *= np.sqrt(np.where(largest > 0, largest, 1))
    return scales


def column_scales(model: str, factors: Floats, connectivity: Floats, exact: bool) -> Floats:
    """The column scales that turn F into Γ·Θ, which P alone leaves open."""
    if model == "mmsb":  # rows have equal sums
        scales = lstsq(factors.T @ factors, factors.sum(axis=0))[0]
        return np.maximum(scales, 0.01 / _column_sizes(factors))
    if model != "sbmo":
        return diagonal_scales(factors, connectivity, exact)
    # A row's non-zero entries are equal: least squares on their logarithms.
    scales = 1 / _column_sizes(factors)
    mixes = unit_rows(factors * scales, 1)
    support = mixes > 1e-7 if exact else belongs(mixes)
    logs = np.log(mixes, where=support, out=np.zeros_like(mixes))
    shares = unit_rows(support.astype(float), 1)
    laplacian = np.diag(support.sum(axis=0)) - shares.T @ support
    imbalance = logs.sum(axis=0) - shares.T @ logs.sum(axis=1)
    return scales * np.exp(-lstsq(laplacian, imbalance, cond=1e-9)[0] * (laplacian.trace() > 0))


def as_memberships(model: str, mixes: Floats) -> Floats:
    """Θ from non-negative rows of any length."""
    if model == "sbmo":
        return belongs(mixes).astype(float)
    return unit_rows(mixes, 2 if model == "occam" else 1)


def as_degrees(model: str, factors: Floats, memberships: Floats) -> Floats:
    """Γ, such that the rows of Γ·Θ have the sums of those of ``factors``."""
    totals = np.einsum("ij->i", memberships)
    placed = totals > 0
    degrees = np.einsum("ij->i", factors) * placed / np.where(placed, totals, 1)
    return placed * degrees[placed].mean() if model == "mmsb" else degrees


def _column_sizes(factors: Floats) -> Floats:
    """The size of each column among the nodes that it holds."""
    squares = np.einsum("ij,ij->j", factors, factors, dtype=float)
    return squares / np.maximum(factors.sum(axis=0, dtype=float), 1e-300) + 1e-150
