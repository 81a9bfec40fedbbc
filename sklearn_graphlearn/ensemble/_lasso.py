"""The boosted models' network lasso: its folds, and how far it follows each feature."""

from typing import Any, NamedTuple

import numpy as np

from .._process import ProgressBar
from .._threads import Threads
from .._typing import Floats, Ints
from ..selection import (
    Dataset,
    PathFolds,
    Scale,
    Split,
    Verdict,
    choose_scorer,
    search_line,
    with_loose_tol,
)
from ._encoding import TableEncoder

_LIKELY_PULL = 20  # of a node's edges over that of its rows; the spatial tables' median choice
_STRIDE, _REACH = 3, 3**7  # from one alpha to the next, and from the likely one to the furthest
_OUTER_SHARE = 1 / 3  # of the rows, at one end of a feature, on which its trend is tested
_STANDARD_ERRORS = 2


class Training(NamedTuple):
    """The rows of one fit, and their folds."""

    X: Any
    y: Any
    weights: Floats
    codes: Floats  # X as numbers, with out-of-fold effects
    originals: Ints  # the first row of which each is a copy
    all_splits: list[Split]  # which hold out every row
    splits: list[Split]  # the first of those, on which all is tuned
    threads: Threads

    @property
    def held_out(self) -> Ints:
        """The rows that ``splits`` predict, in the order in which they do."""
        return np.concatenate([test for _, test in self.splits])


class LassoPath:
    """One lasso on one encoding of the training rows, prepared for fits at any alpha.

    Its penalty is the Laplacian, which smooths, since the trees cut any borders. Alpha then weighs
    edges against rows, so the search needs no critical alpha, which costs as much as all its fits.
    """

    def __init__(
        self, lasso_type: Any, encoder: TableEncoder, training: Training, unit: float = 1.0
    ) -> None:
        self.encoder = encoder
        self._lasso = lasso_type(graph=encoder.graph, penalty="laplacian", tol=1e-3)
        table = encoder.for_lasso(training.X, encoder.features(training.codes))
        weighted = {"sample_weight": training.weights / unit}  # a deviance has the target's unit
        self._training, self._dataset = training, Dataset(table, training.y, weighted, weighted)
        self._whole = self._dataset.prepare(self._lasso)
        self._folds = self._new_folds(training.splits)
        edges = self._whole.fit(np.inf).graph_.weights.sum()
        self._likely = _LIKELY_PULL * training.weights.sum() / (edges or 1)

    def guess(self) -> Floats:
        """Return predictions of the held-out rows at a likely alpha, without a search."""
        return np.concatenate([lasso.predict(X) for lasso, X in self._folds.fits_at(self._likely)])

    def tune(self, verbose: int) -> tuple[Any, list[tuple[Any, Any]]]:
        """Return the best lasso on all rows, and for each fold its lasso and its held-out X."""
        scorer, _ = choose_scorer(self._lasso, None, self._dataset, proper=True)

        def judge(alpha: float, _: float) -> Verdict:
            best = self._folds.search(self._whole, [alpha], scorer, "best", verbose=0)
            bar.update()
            return Verdict.TAKE if best == alpha else Verdict.STOP

        with ProgressBar(unit="alpha", disable=not verbose) as bar:
            judge(start := self._likely, start)
            alpha = search_line(start, Scale(_STRIDE, start / _REACH, start * _REACH), judge)
        fits = self._folds.fits_at(alpha)
        if rest := self._training.all_splits[len(fits) :]:
            fits += self._new_folds(rest).fits_at(alpha)
        return self._whole.fit(alpha), fits

    def _new_folds(self, splits: list[Split]) -> PathFolds:
        return PathFolds(with_loose_tol(self._lasso), self._dataset, splits, self._training.threads)


def limit(features: Floats, seen: Floats, carries_on: Any = 0) -> Floats:
    """Stop at the ends of the range ``seen``; where a trend carries on, a range's length later."""
    ends = np.array([seen.min(axis=0), seen.max(axis=0)])
    return features.clip(*(ends + carries_on * (ends - ends[::-1])))


def apply_models(models: Floats, features: Floats) -> Floats:
    """Return x·w + b, for models of shape (n_rows, n_outputs, n_features + 1)."""
    return np.einsum("ikj,ij->ik", models[..., :-1], features) + models[..., -1]


def find_trends(
    training: Training, features: Floats, models: Floats, slopes: Floats, curvatures: Floats
) -> Floats:
    """Return whether each feature's trend holds up to its lower end, and up to its upper end.

    The arguments are each row's out-of-fold model, and the derivatives of its loss under it. Among
    the outer rows, one Newton step gives the factor by which the feature's term should be scaled.
    Carrying on beats going flat if that factor is above a half, which must be beyond doubt.
    """
    weights, carries_on = training.weights[:, None], np.zeros((2, features.shape[1]))
    slopes, curvatures = weights * slopes, weights * curvatures
    for end, position in np.ndindex(carries_on.shape):
        feature = features[:, position]
        outward = feature if end else -feature
        edge = np.quantile(outward, 1 - _OUTER_SHARE, weights=weights[:, 0], method="inverted_cdf")
        if np.ptp(feature[outer := outward >= edge]) == 0 or len(np.unique(feature)) < 3:
            continue
        curvature, values = curvatures[outer], feature[outer, None]
        centre = np.sum(curvature * values) / curvature.sum()  # so that only the slope is judged
        terms = models[outer, :, position] * (values - centre)
        pulls = np.bincount(training.originals[outer], np.sum(terms * slopes[outer], axis=1))
        doubt = pulls.sum() + _STANDARD_ERRORS * np.linalg.norm(pulls)
        carries_on[end, position] = doubt < np.sum(curvature * terms**2) / 2
    return carries_on
