"""What the split test's statistics would be if nothing changed, for rows alone or in groups."""

import numpy as np
from scipy import sparse
from scipy.special import chdtrc, log_ndtr

from .._typing import Bools, Floats, Ints

_SHORTEST_SERIES = 16
_LONGEST_MEMORY = 25  # likeness beyond this lag is put down to a lasting change
_TAIL_ERROR = 1.5  # by which the scores' far tails may be heavier than the normal distribution's
_MOST_ROWS_A_SIDE, _CALIBRATION_GROUPS = 800, 256
_BALANCED = 1.25


def combined_surprisal(*scores: Floats) -> Floats:
    """−log p for the largest of some normal scores, by Bonferroni's bound.

    Unlike a sum of their squares, it holds when the scores are dependent, as on skewed data.
    """
    return -log_ndtr(-np.max(scores, axis=0)) - np.log(_TAIL_ERROR * len(scores))


def normal_score(standard: Floats, skewness: Floats) -> Floats:
    """The normal quantile of a standardised χ² value with that skewness, by saddlepoint."""
    standard = np.maximum(standard, 1e-2)  # values below the mean are no evidence
    relative = standard * skewness / 2
    root = np.sqrt(2 * (relative - np.log1p(relative))) * 2 / skewness
    return root + np.log(standard / root) / root


def kernel_moments(gram: Floats) -> tuple[float, float, float]:
    """Centre a kernel matrix in place; its mean square, product round a triangle, and cube."""
    n = len(gram)
    np.fill_diagonal(gram, 0)
    sums = gram.sum(axis=1)
    offsets = sums / (n - 2) - sums.sum() / (2 * (n - 1) * (n - 2))
    gram -= offsets
    gram -= offsets[:, np.newaxis]
    np.fill_diagonal(gram, 0)
    n_pairs = n * (n - 3)
    variance = float(np.vdot(gram, gram)) / n_pairs
    cubes = float(np.vdot(gram * gram, gram)) / n_pairs
    # A kernel of rank above n has a centred matrix whose eigenvalues straddle zero.
    triangles = max(float(np.vdot(gram @ gram.T, gram)) / (n_pairs * (n - 2)), 0.0)
    return variance, triangles, max(cubes, 0.0)


def entry_scales(rows: Floats, scatter: Floats) -> Floats:
    """For each product of two columns: one over its variance, and how far from normal it is."""
    n, square = len(rows), rows * rows
    second, third, fourth = (
        (power.T @ power).astype(np.float64) / n for power in (square, square * rows, square**2)
    )
    variance = second - scatter**2
    variance[variance <= 1e-4 * second + 1e-8 * second.max()] = np.inf  # nothing to see
    cubes = third - 3 * scatter * second + 2 * scatter**3
    quartics = fourth - 4 * scatter * third + 6 * scatter**2 * second - 3 * scatter**4
    abnormality = np.abs(cubes) / variance**1.5 / 3 + np.maximum(quartics / variance**2 - 3, 0) / 12
    return np.array([1 / variance, abnormality])


def serial_excess(series: Floats) -> Floats:
    """What memory adds, for each row, to the sums of rows' inner products and of their squares.

    Likeness at far lags is taken off, since a lasting change makes that too.
    """
    if len(series) < _SHORTEST_SERIES:
        return np.zeros(2)
    lag = min(max(len(series) // 10, 4), _LONGEST_MEMORY)
    cosines = (np.einsum("ij,ij->i", series[k:], series[:-k]) for k in range(1, 2 * lag + 1))
    likeness = np.array([(cosine.mean(), cosine @ cosine / len(cosine)) for cosine in cosines])
    return np.maximum(2 * (likeness[:lag].sum(axis=0) - likeness[lag:].sum(axis=0)), 0)


def exceedance_score(
    exceedance: Floats, n_entries: int, cutoff: float, dependence: float, least_skewness: Floats
) -> Floats:
    """The sum of (z² − cutoff)₊ over the scatter's entries, as a normal score.

    ``dependence`` is the sum of an entry's squared correlations with all entries.
    """
    first, second, third = _exceedance_moments(cutoff)
    variance = n_entries * (second - first**2) * dependence
    skewness = n_entries * third * dependence**2 / variance**1.5
    standard = (exceedance - n_entries * first) / np.sqrt(variance)
    return normal_score(standard, np.maximum(skewness, least_skewness))


def _exceedance_moments(c: float) -> Floats:
    tails = chdtrc([1, 3, 5, 7], c) * [1, 1, 3, 15]  # E[z^2k; z² > c]
    return np.array([[-c, 1, 0, 0], [c**2, -2 * c, 1, 0], [-(c**3), 3 * c**2, -3 * c, 1]]) @ tails


def length_score(ranks: Floats, cuts: Ints) -> Floats:
    """The two-sided test of standardised ranks, a row for each order, as a one-sided score."""
    n, sums = ranks.shape[1], np.cumsum(ranks, axis=1)
    size = np.clip(cuts, 1, n - 1)
    statistic = np.take_along_axis(sums, size - 1, axis=1) ** 2 * (n - 1) / (size * (n - size))
    return normal_score((statistic - 1) / np.sqrt(2), np.sqrt(8))


def follows_groups(left: Bools, groups: Ints) -> bool:
    """Whether a split keeps groups together more than chance would.

    If not, what a group's rows share cancels between the sides, and the test on rows holds.
    """
    contrast = left - left.mean()
    return bool(np.sum(np.bincount(groups, contrast) ** 2) > _BALANCED * (contrast @ contrast))


def grouped_scores(rows: Floats, lengths: Floats, left: Bools, groups: Ints) -> list[Floats]:
    """Normal scores for a change of mean, of scale and of dependence, with groups as the units.

    Each is a kernel's sum over pairs of rows from different groups. Its variance and skewness are
    those that it would have if each group's term were as likely to take the other sign.
    """
    sides = [np.flatnonzero(side)[:_MOST_ROWS_A_SIDE] for side in (left, ~left)]
    chosen, (n_left, n_right) = np.concatenate(sides), map(len, sides)
    contrast = np.repeat([1 / n_left, -1 / n_right], [n_left, n_right])
    labels = np.unique(groups[chosen], return_inverse=True)[1]
    members = sparse.csr_array((contrast, (labels, np.arange(len(chosen)))))
    gram, scores = rows[chosen] @ rows[chosen].T, []
    scatter_gram = gram * gram - np.outer(gram.diagonal(), gram.diagonal() / rows.shape[1])
    for kernel in gram, np.outer(lengths[chosen], lengths[chosen]), scatter_gram:
        means = kernel.mean(axis=0)
        terms = members @ (members @ (kernel - means - means[:, np.newaxis] + means.mean())).T
        np.fill_diagonal(terms, 0)
        terms /= np.sqrt(2 * np.vdot(terms, terms)) + 1e-300
        some = terms[:: 1 + len(terms) // _CALIBRATION_GROUPS]
        skewness = 8 * np.vdot(some @ terms, some) * len(terms) / len(some)
        scores.append(normal_score(terms.sum(), np.clip(skewness, 0.01, 6)))
    return scores
