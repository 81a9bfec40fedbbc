"""The fitted distribution of the outputs, given the covariates and any earlier rows."""

from typing import NamedTuple

import numpy as np

from .._typing import Floats, Ints
from ..covariance import condition, log_density, symmetric_inverse
from ._transformed import Transformed
from ._tree import Tree
from ._trend import Trend

_RECENT_ROWS = 50  # over which a row's weight in the recent covariance falls by a factor e
_RECENT_SHARES = 0.15, 0.3, 0.5


class Predictor(NamedTuple):
    """The leaves' distributions, and what lies between them and the outputs.

    Along a time, a transformed row's covariance may take ``recent_share`` from the rows just before
    it, as in Engle's dynamic conditional correlations. The rest is its leaf's.
    """

    tree: Tree
    means: Floats
    precisions: Floats
    freedom: float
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
                scores[rows] = log_density(residuals[rows], precision, self.freedom)
            return scores
        covariances = symmetric_inverse(self.precisions)
        recent = covariances[leaves[0]].copy()
        for row, leaf in enumerate(leaves):
            precision = symmetric_inverse((1 - share) * covariances[leaf] + share * recent)
            scores[row] = log_density(residuals[[row]], precision, self.freedom)[0]
            filled, uncertainty, _ = condition(residuals[[row]], precision)
            recent += (filled.T @ filled + uncertainty - recent) / _RECENT_ROWS
        return scores
