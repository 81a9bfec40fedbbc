"""The fitted distribution of the outputs, given the covariates and any earlier rows.

A user's transformer sees each series in order, after the end of its training rows.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from .._typing import Floats, Ints
from ..covariance import Clock, condition, log_density, symmetric_inverse
from ..tables import distinct_rows
from ._tree import Tree
from ._trend import Trend

METHODS = "fit", "transform", "inverse_transform", "log_jacobian"
_REMEMBERED_ROWS = 500  # of each series; the slowest volatility has then forgotten what came before
_RECENT_ROWS = 50  # over which a row's weight in the recent covariance falls by a factor e
_RECENT_SHARES = 0.15, 0.3, 0.5


class History(NamedTuple):
    """One series in order, from ``n_past`` training rows on; the new ``rows`` are at ``places``."""

    coded: Floats
    values: Floats
    n_past: int
    rows: Ints
    places: Ints


class Transformed:
    """A fitted clone of a transformer, and the last training rows of each series."""

    def __init__(self, transformer: Any, coded: Floats, outputs: Floats, clock: Clock | None):
        self.transformer, self._clock = clone(transformer, safe=False), clock
        self.coded, self.outputs = coded[:, :0], outputs[:0]
        if clock is None:
            self.transformer.fit(outputs)
            return
        order, starts, times = clock.timeline(coded)
        given = {"time": times, "series": np.cumsum(starts)}
        wanted = {name: it for name, it in given.items() if has_fit_parameter(transformer, name)}
        self.transformer.fit(outputs[order], **wanted)
        last = pd.Series(order).groupby(given["series"]).tail(_REMEMBERED_ROWS).to_numpy()
        self.coded, self.outputs = coded[:, last], outputs[last]

    def forward(self, coded: Floats, outputs: Floats) -> Floats:
        """The transformed rows."""
        scores = np.empty_like(outputs)
        for series in self.histories(coded, outputs):
            transformed = np.asarray(self.transformer.transform(series.values))
            scores[series.rows] = transformed[series.places]
        return scores

    def backward(self, coded: Floats, scores: Floats) -> Floats:
        """The outputs that would be transformed into these rows."""
        outputs = np.empty_like(scores)
        for _, values, n_past, rows, places in self.histories(coded, scores):
            if n_past:
                values[:n_past] = self.transformer.transform(values[:n_past])
            outputs[rows] = np.asarray(self.transformer.inverse_transform(values))[places]
        return outputs

    def histories(self, coded: Floats, values: Floats) -> list[History]:
        """Each series among the new rows, after the training rows that came before them."""
        if (clock := self._clock) is None:
            return [History(coded, values, 0, np.arange(len(values)), np.arange(len(values)))]
        old, new = np.split(clock.series(np.hstack([self.coded, coded])), [len(self.outputs)])
        histories = []
        for label, rows in pd.Series(new).groupby(new).indices.items():
            times = coded[clock.time, rows]
            # A copy of a row would be predicted from the row itself.
            places, firsts = distinct_rows(np.column_stack([times, values[rows]]))
            past = np.flatnonzero((old == label) & (self.coded[clock.time] < times.min()))
            all_coded = np.hstack([self.coded[:, past], coded[:, rows[firsts]]])
            all_values = np.vstack([self.outputs[past], values[rows[firsts]]])
            histories.append(History(all_coded, all_values, len(past), rows, len(past) + places))
        return histories


class Predictor(NamedTuple):
    """The leaves' distributions, and what lies between them and the outputs.

    Along a time, a transformed row's covariance may take ``recent_share`` from the rows just before
    it, as in Engle's dynamic conditional correlations. The rest is its leaf's.
    """

    tree: Tree
    means: Floats
    precisions: Floats
    dof: float
    trend: Trend | None
    transformed: Transformed | None
    recent_share: float = 0.0

    def predict(self, coded: Floats) -> Floats:
        means = self._centers(coded)[1]
        return means if self.transformed is None else self.transformed.backward(coded, means)

    def log_densities(self, coded: Floats, outputs: Floats) -> Floats:
        if self.transformed is None:
            return self._log_densities(coded, outputs)
        transformer, scores = self.transformed.transformer, np.empty(len(outputs))
        for series in self.transformed.histories(coded, outputs):
            each = self._log_densities(series.coded, np.array(transformer.transform(series.values)))
            each += np.asarray(transformer.log_jacobian(series.values))
            scores[series.rows] = each[series.places]
        return scores

    def with_recent_share(self, leaf_size: float) -> "Predictor":
        """Raise the share for as long as the last training rows grow clearly likelier.

        The leaves were fitted to those rows, and so their own share pays Akaike's price.
        """
        if self.transformed is None or not len(self.transformed.outputs):
            return self
        rows = self.transformed.coded, self.transformed.outputs
        price = np.count_nonzero(np.triu(self.precisions)) / len(self.precisions) / leaf_size
        best, merits = self, self.log_densities(*rows) - price
        for share in _RECENT_SHARES:
            trial = self._replace(recent_share=share)
            gains = trial.log_densities(*rows) - (1 - share) * price - merits
            if gains.sum() <= gains.std() * np.sqrt(len(gains)):  # one standard error
                break
            best, merits = trial, merits + gains
        return best

    def _centers(self, coded: Floats) -> tuple[Ints, Floats]:
        leaves = self.tree.apply(coded)
        return leaves, self.means[leaves] + (0 if self.trend is None else self.trend(coded))

    def _log_densities(self, coded: Floats, values: Floats) -> Floats:
        (leaves, centers), scores = self._centers(coded), np.empty(len(values))
        residuals, share = values - centers, self.recent_share
        if not share:
            for precision, rows in zip(self.precisions, self.tree.partition(coded), strict=True):
                scores[rows] = log_density(residuals[rows], precision, self.dof)
            return scores
        covariances = symmetric_inverse(self.precisions)
        recent = covariances[leaves[0]].copy()
        for row, leaf in enumerate(leaves):
            precision = symmetric_inverse((1 - share) * covariances[leaf] + share * recent)
            scores[row] = log_density(residuals[[row]], precision, self.dof)[0]
            filled, uncertainty, _ = condition(residuals[[row]], precision)
            recent += (filled.T @ filled + uncertainty - recent) / _RECENT_ROWS
        return scores
