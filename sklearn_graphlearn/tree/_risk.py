"""The paper's two criteria, which fit a graph to each side of a split."""

from dataclasses import dataclass, field
from functools import cache
from math import lgamma, log, log2

import numpy as np

from .._threads import Threads
from .._typing import Bools, Floats, Ints
from ..covariance import (
    Regularization,
    chance_alpha,
    floor_variances,
    held_out_cost,
    impute,
    observed_variance,
    rough_precision,
    tune_strength,
)
from ._growth import Criterion, split_rows
from ._splits import NodeSearch, SplitRules
from ._tree import Split

_SHORTLIST = 10


@dataclass
class ByRisk(Criterion):
    """Take the split that lowers the risk of the leaves' graphical lassos most, if any does.

    With a ``held_out`` mask the risk is those rows' negative log-likelihood under models fitted
    to the others. Without, it is that of the training rows, plus the price of the model.
    """

    rules: SplitRules
    alpha: float | None
    refit: bool
    held_out: Bools | None
    outputs: Floats = field(init=False)
    pooled: Floats = field(init=False)

    def __post_init__(self) -> None:
        self.outputs = impute(self.rules.outputs, draw=True)
        self.pooled = floor_variances(observed_variance(self.outputs))

    def propose(self, rows: Ints, threads: Threads) -> Split | None:
        if len(rows) < 2 * self.rules.min_rows:
            return None
        search = NodeSearch(self.rules, rows, threads)
        best, risk = None, self._risk(rows)
        for feature in search.ranking()[:_SHORTLIST]:
            split = search.split(feature)
            gain = risk - sum(map(self._risk, split_rows(self.rules.sample, split, rows)))
            if self.held_out is None and not self.rules.dyadic:
                gain -= log(len(rows))  # the code for a free threshold
            if gain > (best.gain if best else 0):
                best = split._replace(gain=gain)
        return best

    def _risk(self, rows: Ints) -> float:
        outputs, p = self.outputs, len(self.pooled)
        training = scored = rows
        if self.held_out is not None:
            training, scored = rows[~self.held_out[rows]], rows[self.held_out[rows]]
        if len(training) < 2 or len(scored) == 0:
            return np.inf
        mean, covariance = _mean_and_covariance(outputs[training], self.pooled)
        residuals, n = outputs[scored] - mean, len(training)
        scatter = residuals.T @ residuals

        @cache
        def cost(choice: Regularization) -> float:
            precision = rough_precision(covariance, choice, n)
            n_edges = int(np.count_nonzero(np.triu(precision, 1)))
            price = _price_of_edges(n_edges, p, n) if self.held_out is None else 0.0
            return held_out_cost(precision, scatter, len(scored)) + price

        if self.alpha is None:
            risk = cost(tune_strength(cost, self.refit))
        else:
            risk = cost(Regularization(self.alpha / chance_alpha(p, n), self.refit))
        if self.held_out is not None:
            return risk
        # The cost has paid for the edges: add the means and variances, and the tree's own code.
        return risk + 2 * p + log(2) * (3 + log2(len(self.rules.sample.covariates)))


def _price_of_edges(n_edges: int, p: int, n_rows: int) -> float:
    """In nats: BIC's price, and the code for the choice among pairs.

    It rises as the mean degree nears the number of rows, where any graph fits perfectly.
    """
    n_pairs = p * (p - 1) // 2
    chosen = min(n_edges, n_pairs // 2)
    log_choices = lgamma(n_pairs + 1) - lgamma(chosen + 1) - lgamma(n_pairs - chosen + 1)
    bic = max(n_edges * log(max(n_rows, 8)), log_choices)
    return (bic + log_choices) / 2 * n_rows / max(n_rows - 2 - 4 * n_edges / p, 1e-3)


def _mean_and_covariance(rows: Floats, pooled: Floats) -> tuple[Floats, Floats]:
    """Maximum likelihood estimates.

    An output that is constant here may not stay so: it gets one row's worth of ``pooled`` variance.
    """
    centered = rows - rows[0]  # a constant leaves exact zeros
    shift = centered.mean(axis=0)
    centered -= shift
    covariance = centered.T @ centered / len(rows)
    variances = covariance.diagonal()
    np.fill_diagonal(
        covariance, np.where(variances > 1e-24 * pooled, variances, pooled / len(rows))
    )
    return rows[0] + shift, covariance
