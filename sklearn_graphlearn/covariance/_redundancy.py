"""Outputs that are copies, reversals or totals of others.

They hold no information, and would join their sources to each other. So the model is fitted
without them, and each is then hung on the one output that is most like it.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from .._typing import Floats, Ints
from ..tables import standardize
from ._matrices import partial_correlations
from ._missing import observed_mean

_EXACT = 1e-8  # the share of variance left over, which allows for five digits in a file
_WILD = 100  # times the range of the other values
_SPARE_ROWS = 8  # fewer could agree by chance


class Redundancy(NamedTuple):
    """``Y[:, derived] = Y[:, core] @ coef + intercept``.

    Each derived output is most like its partner in the core, with the correlation ``likeness``.
    """

    core: Ints
    derived: Ints
    coef: Floats
    intercept: Floats
    partners: Ints
    likeness: Floats

    def expand(self, values: Floats, offset: bool = True) -> Floats:
        """Rows of the core outputs as rows of all; without ``offset``, changes in them."""
        if len(self.derived) == 0:
            return values
        return np.hstack([values, values @ self.coef + offset * self.intercept])[:, self._order]

    def reduce(self, outputs: Floats) -> Floats:
        """The core outputs, with missing values filled in from their copies."""
        core = outputs.take(self.core, axis=1)
        for output, coef, intercept in zip(self.derived, self.coef.T, self.intercept, strict=True):
            if len(sources := np.flatnonzero(coef)) == 1:
                is_missing = np.isnan(core[:, sources[0]])
                core[is_missing, sources[0]] = (outputs[is_missing, output] - intercept) / coef[
                    sources[0]
                ]
        return core

    def pad(self, matrix: Floats, fill: float) -> Floats:
        """A matrix over the core outputs as one over all."""
        padded = np.full((len(self._order),) * 2, fill)
        padded[np.ix_(self.core, self.core)] = matrix
        return padded

    def attach(self, covariance: Floats, precision: Floats, n_rows: int) -> tuple[Floats, Floats]:
        """The precision matrix of all outputs, and their graph's partial correlations.

        Those among the core are left as they were: given its copy, an output has none at all.
        """
        whole, partial = self.pad(precision, 0.0), self.pad(partial_correlations(precision), 0.0)
        for output, coef, k in zip(self.derived, self.coef.T, self.partners, strict=True):
            shared, variance = covariance @ coef, coef @ covariance @ coef
            correlations = shared / np.sqrt(covariance.diagonal() * variance)
            unexplained = variance * max(1 - correlations[k] ** 2, 1 / n_rows)
            pair, residual = [self.core[k], output], np.array([-shared[k] / covariance[k, k], 1])
            whole[np.ix_(pair, pair)] += np.outer(residual, residual) / unexplained
            partial[pair, pair[::-1]] = np.clip(correlations[k], -1, 1)
        return whole, partial

    @property
    def _order(self) -> Ints:
        return np.argsort(np.concatenate([self.core, self.derived]))


def no_redundancy(n_outputs: int) -> Redundancy:
    """Every output in the core."""
    none, coef = np.arange(0), np.empty((n_outputs, 0))
    return Redundancy(np.arange(n_outputs), none, coef, np.empty(0), none, np.empty(0))


def find_redundancy(outputs: Floats) -> Redundancy:
    """Find copies from pairs of columns, and totals where there are enough complete rows."""
    outputs = _without_wild_rows(outputs)
    (n, p), is_complete = outputs.shape, ~np.isnan(outputs).any(axis=1)
    standard = standardize(outputs[is_complete]) if is_complete.any() else outputs[:0]
    pairwise = complete = standard.T @ standard / max(len(standard), 1)
    if not is_complete.all():
        pairwise = pd.DataFrame(outputs).corr(min_periods=_SPARE_ROWS).to_numpy()
    is_copy = np.triu(pairwise**2 > 1 - _EXACT, 1) & (n >= _SPARE_ROWS)
    is_copy &= ~is_copy.any(axis=0)[:, np.newaxis]
    copies = np.flatnonzero(is_copy.any(axis=0))
    sources = {copy: is_copy[:, copy].nonzero()[0][:1] for copy in copies.tolist()}
    if len(standard) >= p + _SPARE_ROWS:
        rest = np.setdiff1d(np.flatnonzero(complete.diagonal()), copies)
        totals = rest[_totals(complete[np.ix_(rest, rest)])].tolist()
        followers = [copy for copy, columns in sources.items() if columns[0] in totals]
        sources |= dict.fromkeys(totals + followers, np.setdiff1d(rest, totals))

    derived = np.array(sorted(sources), np.intp)
    core, coef = np.setdiff1d(np.arange(p), derived), np.zeros((p, len(derived)))
    intercept = np.zeros(len(derived))
    for k, output in enumerate(derived.tolist()):
        rows = outputs[:, [*sources[output], output]]
        rows = rows[~np.isnan(rows).any(axis=1)]
        mean, scale, standard = rows.mean(axis=0), rows.std(axis=0), standardize(rows)
        slopes = np.linalg.lstsq(standard[:, :-1], standard[:, -1])[0] * scale[-1] / scale[:-1]
        coef[sources[output], k], intercept[k] = slopes, mean[-1] - mean[:-1] @ slopes
    alike = np.clip(np.nan_to_num(pairwise[np.ix_(derived, core)]), -1, 1)
    partners = np.abs(alike).round(9).argmax(axis=1)
    likeness = alike[range(len(derived)), partners]
    return Redundancy(core, derived, coef[core], intercept, partners, likeness)


def _without_wild_rows(outputs: Floats) -> Floats:
    """Beside one row of huge values, any two columns would agree to many digits."""
    some = outputs[:: 1 + len(outputs) // 1000]
    some = np.where(np.isnan(some), observed_mean(outputs), some)
    low, high = np.quantile(some, [0.05, 0.95], axis=0, method="nearest")
    is_wild = (np.abs(outputs - low) > _WILD * np.where(high > low, high - low, np.inf)).any(axis=1)
    return outputs if is_wild.mean() > 0.5 else outputs[~is_wild]


def _totals(correlation: Floats) -> list[int]:
    """For each exact linear relation, the column that weighs most in it; of equals, the last."""
    variances, axes = np.linalg.eigh(correlation)
    relations, found = axes[:, variances < _EXACT], []
    for _ in range(relations.shape[1]):
        weights = np.sum(relations**2, axis=1)
        found.append(int(np.flatnonzero(weights > weights.max() - 1e-6)[-1]))
        direction = relations[found[-1]] / np.sqrt(weights[found[-1]])
        relations = relations - np.outer(relations @ direction, direction)
    return found
