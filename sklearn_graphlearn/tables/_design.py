"""Coded columns as the features of a linear model."""

from typing import NamedTuple

import numpy as np

from .._typing import Floats


class Term(NamedTuple):
    """A column's numbers or, with a ``level``, whether it has that value, or for NaN none."""

    column: int
    level: float | None = None

    def __call__(self, codes: Floats) -> Floats:
        values = codes[:, self.column]
        if self.level is None:
            return values
        return np.isnan(values) if np.isnan(self.level) else values == self.level


class Design:
    """A feature for each term, with its mean over the training rows where it is missing."""

    def __init__(self, terms: list[Term], codes: Floats, weights: Floats) -> None:
        self.terms = terms
        features = self._with_missing(codes)
        totals = weights @ ~np.isnan(features)
        self.means: Floats = weights @ np.nan_to_num(features) / np.where(totals, totals, 1)

    def __call__(self, codes: Floats) -> Floats:
        features = self._with_missing(codes)
        return np.where(np.isnan(features), self.means, features)

    def _with_missing(self, codes: Floats) -> Floats:
        return np.column_stack([np.empty((len(codes), 0)), *(term(codes) for term in self.terms)])
