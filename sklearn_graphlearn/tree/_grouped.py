"""The split test for rows that come in groups, such as one person's visits."""

import numpy as np
from scipy import sparse

from .._typing import Bools, Floats, Ints
from ._null import normal_score

_MOST_ROWS_A_SIDE, _CALIBRATION_GROUPS = 800, 256
_BALANCED = 1.25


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
