"""Make a node's rows as nearly spherical as the split test assumes."""

import numpy as np
from scipy.special import ndtri

from .._typing import Floats

_CLIP = 2.2  # standard deviations


def whiten(rows: Floats) -> Floats:
    """Decorrelate centred rows, only partly where they are too few to tell how.

    The symmetric root keeps each column close to its output, so that a sparse change stays sparse.
    """
    n, p = rows.shape
    ridge = (np.vdot(rows, rows) / rows.size or 1.0) * max((2 * p / n) ** 2, 1e-10)
    variances, axes = np.linalg.eigh((rows.T @ rows if p <= n else rows @ rows.T) / n)
    root = axes / np.sqrt(variances + ridge) @ axes.T
    return rows @ root if p <= n else root @ rows


def length_ranks(rows: Floats) -> Floats:
    """The normal quantile of each row's rank by length, with variance 1."""
    quantiles, ranks = ndtri((np.arange(len(rows)) + 0.5) / len(rows)), np.empty(len(rows))
    ranks[np.argsort(np.einsum("ij,ij->i", rows, rows))] = quantiles / quantiles.std()
    return ranks


def normalize_lengths(white: Floats) -> Floats:
    """Give whitened rows a normal sample's lengths over √p, and clip the rare large entries."""
    p = white.shape[1]
    lengths = np.maximum(1 - 2 / (9 * p) + length_ranks(white) * np.sqrt(2 / (9 * p)), 0.01) ** 1.5
    # An outlier has distorted the first whitening; on the sphere it no longer can.
    directions = to_length(white, 1.0)
    rows = to_length(whiten(directions - np.ones(len(white)) @ directions / len(white)), lengths)
    return np.clip(rows, -_CLIP / np.sqrt(p), _CLIP / np.sqrt(p), out=rows)


def to_length(rows: Floats, lengths: Floats | float) -> Floats:
    return rows * (lengths / np.sqrt(np.einsum("ij,ij->i", rows, rows) + 1e-200))[:, np.newaxis]
