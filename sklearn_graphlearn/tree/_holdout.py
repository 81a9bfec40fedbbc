"""Choose how much leaves borrow, by how well they then predict rows that they have not seen."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy.linalg.lapack import dpotri

from .._typing import Floats, Ints
from ..covariance import Regularization, chance_alpha, select_and_refit, to_correlation
from ..selection import N_FOLDS, Scale, Verdict, make_folds, search
from ._borrowing import Amounts, Ancestry
from ._moments import Cells, Moments

_SPARSE_ENTRIES = 50_000  # of all the matrices that are fitted for one sparse trial
_SCALES = {
    **dict.fromkeys(["mean", "volume", "shape"], Scale(3.0, 1e-4, 1e6)),
    "proportions": Scale(3.0, 1e-3, 1.0),
    "drift": Scale(3.0, 0.01, 9.0),
    "ridge": Scale(3.0, 1e-8, 100.0),
    "spread": Scale(1.4, 1.0, 100.0),
}
_BORROWED = "mean", "volume", "shape", "proportions"
_NEGLIGIBLE = 0.5  # deviance


def leaf_folds(leaf_rows: list[Ints], orders: list[Ints | None], groups: Ints | None) -> Cells:
    """Divide each leaf's rows: by group, into stretches of a series, or else at random."""
    if groups is not None and groups.max() >= N_FOLDS - 1:
        by_group = make_folds(np.arange(len(groups)), groups=groups)
        folds = [by_group[rows] for rows in leaf_rows]
    else:
        pairs = zip(leaf_rows, orders, strict=True)
        folds = [make_folds(np.arange(len(rows)) if own is None else own) for rows, own in pairs]
    leaves = list(zip(leaf_rows, folds, strict=True))
    return [[rows[own == fold] for rows, own in leaves] for fold in range(N_FOLDS)]


class HoldOut:
    """Quick models of the leaves in each fold, and the rows on which they are judged.

    A model is dense, with a ridge, or ``sparse``, with just the edges that chance cannot explain.
    With ``rescale``, one factor on all covariances is free, as it is for a t law.
    """

    def __init__(
        self, training: Ancestry, held_out: Moments, rescale: bool, sparse: bool = False
    ) -> None:
        self._training, self._is_used = training, held_out.sizes > 0
        self._held_out = Moments(*(array[self._is_used] for array in held_out))
        self._rescale, self._sparse = rescale, sparse
        self._shapes = lru_cache(2)(self._invert_shapes)

    def models(self, amounts: Amounts) -> tuple[Floats, Floats]:
        """The mean and the precision matrix of each cell that has held-out rows."""
        means, inverses, deviations, _ = self._parts(amounts)
        return means, inverses / deviations[:, :, np.newaxis] / deviations[:, np.newaxis]

    def deviances(self, amounts: Amounts) -> Floats:
        """Twice the negative normal log-likelihood of each fold, up to a constant."""
        means, inverses, deviations, log_dets = self._parts(amounts)
        sizes, centers, scatters = self._held_out
        shifts, scales = (centers - means) / deviations, 1 / deviations
        distances = _quadratic(scatters * inverses, scales) + sizes * _quadratic(inverses, shifts)
        log_dets = log_dets + 2 * np.log(deviations).sum(axis=1)
        if self._rescale:
            spread = max(distances.sum() / sizes.sum() / means.shape[1], 1e-3)
            distances, log_dets = distances / spread, log_dets + means.shape[1] * np.log(spread)
        totals = np.zeros(self._is_used.shape)
        totals[self._is_used] = distances + sizes * log_dets
        return totals.sum(axis=1)

    def choose(self, amounts: Amounts, names: list[str], caution: float = 0.0) -> Amounts:
        """Improve the named amounts in turn, each by whole steps on a geometric scale.

        Any step but one towards borrowing more must gain ``caution`` standard errors.
        """
        deviances: Callable[[Amounts], Floats] = lru_cache(None)(self.deviances)

        def judge(trial: Amounts, best: Amounts) -> Verdict:
            gains = deviances(best) - deviances(trial)
            borrows_more = max(getattr(trial, name) - getattr(best, name) for name in _BORROWED) > 0
            needed = _NEGLIGIBLE + caution * (not borrows_more) * gains.std() * np.sqrt(len(gains))
            return Verdict.TAKE if gains.sum() > needed else Verdict.STOP

        return search(amounts, {name: _SCALES[name] for name in names}, judge)

    def _parts(self, amounts: Amounts) -> tuple[Floats, Floats, Floats, Floats]:
        key = Amounts(shape=amounts.shape, drift=amounts.drift, ridge=amounts.ridge)
        shapes, inverses, log_dets = self._shapes(key)
        means, deviations = self._training.mean(amounts), self._training.deviations(amounts, shapes)
        return means[self._is_used], inverses, deviations[self._is_used], log_dets

    def _invert_shapes(self, amounts: Amounts) -> tuple[Floats, Floats, Floats]:
        shapes, training = self._training.shape(amounts), self._training
        n_rows = training.effective_sizes(training.shares("shape", amounts.shape))[self._is_used]
        p = shapes.shape[2]
        if self._sparse:
            correlations = to_correlation(shapes[self._is_used])[0]
            inverses = np.array(
                [_sparse_inverse(*cell) for cell in zip(correlations, n_rows, strict=True)]
            )
            return shapes, inverses, -np.linalg.slogdet(inverses)[1]
        ridge = np.maximum(amounts.ridge * p / n_rows, 1e-9)[:, np.newaxis, np.newaxis]
        correlations = (to_correlation(shapes[self._is_used])[0] + ridge * np.eye(p)) / (1 + ridge)
        return shapes, *_invert(correlations)


def adjust_for_sparsity(
    training: Ancestry, held_out: Moments, amounts: Amounts, rescale: bool
) -> Amounts:
    """Where the graphs are plainly sparse, choose the amount for correlations with sparse models.

    Those need far fewer rows than dense ones, and what they borrow brings a sibling's edges along.
    """
    used = np.flatnonzero(held_out.sizes)
    n_tried = np.clip(_SPARSE_ENTRIES // held_out.means.shape[2] ** 2, 2, len(used))
    tried = np.random.default_rng(0).choice(used, n_tried, replace=False)
    some = held_out._replace(sizes=np.zeros_like(held_out.sizes))
    some.sizes.flat[tried] = held_out.sizes.flat[tried]
    dense, sparse = (HoldOut(training, some, rescale, sparse) for sparse in (False, True))
    alone = amounts._replace(shape=0.0)
    deviance = sparse.deviances(alone).sum()
    if deviance >= dense.deviances(amounts).sum():
        return amounts
    borrowing = sparse.choose(amounts, ["shape"])
    gains = sparse.deviances(alone) - sparse.deviances(borrowing)
    return borrowing if gains.sum() > 2 * gains.std() * np.sqrt(len(gains)) else alone


def _sparse_inverse(correlation: Floats, n_rows: float) -> Floats:
    choice = Regularization(chance_alpha(len(correlation), n_rows), "full")
    return select_and_refit(correlation, choice, n_rows, 1e-2)[1].precision


def _invert(matrices: Floats) -> tuple[Floats, Floats]:
    """Inverses and log determinants from one factorisation each, in a third of NumPy's time."""
    factors = np.linalg.cholesky(matrices)
    triangles = np.array([dpotri(factor.T)[0] for factor in factors])
    inverses = triangles + triangles.mT
    np.einsum("cii->ci", inverses)[:] /= 2
    return inverses, 2 * np.log(factors.diagonal(axis1=1, axis2=2)).sum(axis=1)


def _quadratic(matrices: Floats, vectors: Floats) -> Floats:
    return np.einsum("ci,ci->c", (matrices @ vectors[..., np.newaxis])[..., 0], vectors)
