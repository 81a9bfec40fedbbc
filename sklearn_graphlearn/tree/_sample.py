"""The training rows, in an order that does not depend on the one they came in."""

import numpy as np
import pandas as pd

from .._typing import Floats, Ints
from ..tables import find_originals, merge_copies, shuffle_rows, sort_columns
from ._covariates import Covariate

_NEGLIGIBLE_WEIGHT = 0.02  # of the mean


class Sample:
    """Coded covariates (n_features, n_rows) and outputs (n_rows, n_outputs), shuffled by content.

    Ties in a covariate are broken by that order, and any run of rows is a random subset. Copies
    of a row are no evidence, and become one row with their summed weight and ``counts``. Splits
    are judged on the rows in ``evidence``, which are all but those of negligible weight.

    Rows are cut along axes. ``ordered`` gives each axis's covariate: one with missing values has
    two axes, with those last and first.
    """

    def __init__(
        self,
        coded: Floats,
        outputs: Floats,
        covariates: list[Covariate],
        weights: Floats,
        groups: Ints | None,
    ) -> None:
        originals = find_originals(coded.T, outputs)
        rows, weights = merge_copies(originals, weights)
        parts = (part[:, sort_columns(part)] for part in (outputs[rows], coded.T[rows]))
        shuffle = shuffle_rows(*parts, weights=weights)
        order = rows[shuffle]

        self.coded, self.outputs = coded.take(order, axis=1), outputs[order]
        self._positions = order
        self.counts = np.bincount(originals)[order]
        self.weights = weights[shuffle] / weights.mean()
        self.evidence = np.flatnonzero(self.weights > _NEGLIGIBLE_WEIGHT)
        self.groups = None if groups is None else pd.factorize(groups[order])[0]
        self.covariates = covariates
        self.data_range = np.nan_to_num([np.fmin.reduce(coded, 1), np.fmax.reduce(coded, 1)]).T
        self.is_ordered = is_ordered = np.array(
            [covariate.categories is None for covariate in covariates]
        )
        ordered, self.categorical = np.flatnonzero(is_ordered), np.flatnonzero(~is_ordered)
        incomplete = np.flatnonzero(is_ordered & np.isnan(coded).any(axis=1))
        self.ordered = np.concatenate([ordered, incomplete])
        self.nan_first = np.arange(len(self.ordered)) >= len(ordered)
        levels = np.array([np.unique(column, return_inverse=True)[1] for column in self.coded])
        rotated = np.where(np.isnan(self.coded[incomplete]), 0, levels[incomplete] + 1)
        self._ranks = np.vstack([levels[ordered], rotated]).astype(np.int64, copy=False) << 32
        self.n_levels = levels.max(axis=1)[self.ordered] + 1

    def along(self, axis: int, rows: Ints) -> Floats:
        """The rows' places on an axis, where NaN is infinite."""
        values = self.coded[self.ordered[axis], rows]
        return np.where(np.isnan(values), -np.inf if self.nan_first[axis] else np.inf, values)

    def sort(self, rows: Ints) -> tuple[Ints, Ints]:
        """For each axis, the positions that sort ``rows``, and their ranks then."""
        keys = self._ranks.take(rows, axis=1)
        keys |= np.arange(len(rows))  # sorting keys that carry their position beats argsort
        keys.sort(axis=1)
        return keys.astype(np.uint32), (keys >> 32).astype(np.int32)

    def as_given(self, rows: Ints) -> Ints:
        """These rows in the order in which they came, each with its copies."""
        rows = rows[np.argsort(self._positions[rows])]
        return rows.repeat(self.counts[rows])

    def groups_of(self, rows: Ints) -> Ints | None:
        return None if self.groups is None else self.groups[rows]
