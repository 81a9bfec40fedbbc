"""Each leaf's mean, scales and correlations, before any edge is chosen."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from .._memory import require_memory
from .._typing import Floats, Ints
from ..covariance import Folds, floor_variances, to_correlation
from ..selection import N_FOLDS
from ..tables import standardize
from ._borrowing import Amounts, Ancestry
from ._density import Tails, covariance_over_scatter
from ._forecast import choose_forecast, leaves_at
from ._gaps import impute, observed_mean, observed_variance
from ._grouped import group_efficiency
from ._holdout import HoldOut, adjust_for_sparsity, leaf_folds
from ._moments import Moments, divide, sum_up
from ._rows import WorkingRows
from ._sample import Sample
from ._tree import Tree
from ._whitening import Innovations, innovations

_EM_ROUNDS = 4
# Trial forecasts are short, and a normal law pays far more for being too narrow than too wide. In
# the second half of its life, a random walk strays by three to six times its variance in the first.
_FUTURE_DRIFT = 4.0
_MATRICES_A_LEAF = 70
_RARE_EVENTS = 5  # that the variance of an output which seldom moves is to rest on


class Borrowed(NamedTuple):
    """The shares of a leaf's estimates that come from rows outside it."""

    mean: float
    scale: float
    graph: float


class Leaf(NamedTuple):
    """A leaf in the outputs' units; ``folds`` hold its rows with those that it borrows."""

    rows: Ints
    mean: Floats
    deviations: Floats
    correlation: Floats
    folds: Folds
    freedom: float
    borrowed: Borrowed
    efficiency: float  # of a row, given the serial dependence


class Leaves(NamedTuple):
    """All leaves, and why each node was split off.

    ``outputs`` has the gaps filled; ``weights`` are the rows' own times those of a t law.
    ``forecasts`` replace the last leaves along the covariate ``time``, for rows after its end.
    """

    leaves: list[Leaf]
    reasons: list[str]
    outputs: Floats
    weights: Floats
    time: int | None
    forecasts: dict[int, Leaf]


def require_room(n_leaves: int, n_outputs: int) -> None:
    """Refuse leaves whose matrices, one for each fold and node, would not fit in memory."""
    require_memory(
        8.0 * n_outputs**2 * _MATRICES_A_LEAF * n_leaves,
        f"A tree of {n_leaves:,} or more leaves on {n_outputs:,} outputs",
        "Keep fewer outputs, or limit the tree with max_depth or min_samples_leaf.",
    )


def estimate_leaves(
    sample: Sample, tree: Tree, shrinkage: float | None, student: bool, detrended: bool
) -> Leaves:
    """Borrow ``shrinkage`` rows from each parent, or if that is None what held-out rows favour.

    For later rows the amounts are others: those that served best in forecasts from earlier dates.
    """
    require_room(len(tree.leaves), sample.outputs.shape[1])
    fit = _Estimation(sample, tree, shrinkage, student)
    leaves, reasons = fit.within_sample()
    forecasts = fit.forecast(detrended) if shrinkage is None else {}
    outputs, weights = (
        fit.origin + fit.scale * fit.rows.filled,
        sample.weights * fit.rows.tail_weights,
    )
    return Leaves(leaves, reasons, outputs, weights, fit.time, forecasts)


class _Estimation:
    """Expectation–maximisation on standardised outputs, each step from held-out models."""

    def __init__(self, sample: Sample, tree: Tree, shrinkage: float | None, student: bool) -> None:
        self.sample, self.tree, self.shrinkage, self.student = sample, tree, shrinkage, student
        self.origin, self.scale = (
            observed_mean(sample.outputs),
            floor_variances(observed_variance(sample.outputs)) ** 0.5,
        )
        self.observed = (sample.outputs - self.origin) / self.scale
        self.n_observed = np.sum(self.observed == self.observed, axis=1)
        self.has_gaps = self.n_observed.min() < len(self.origin)
        self.leaf_rows = tree.partition(sample.coded)
        self.filled, weights = self._first_fill(), sample.weights.copy()
        self.least_rows = _rows_for_rare_events(self.observed) * (shrinkage is None)

        self.time = self._find_time()
        self.efficiencies, orders = [], []
        for rows in self.leaf_rows:
            own = weights[rows]
            weights[rows] *= own.sum() / (own @ own)  # to add up to Kish's effective size
            series = self._innovations(rows)
            self.efficiencies.append(series.efficiency)
            in_time = None if self.time is None else np.argsort(sample.coded[self.time, rows])
            orders.append(series.time_order if series.is_serial else in_time)
        self.rows = WorkingRows(self.observed, self.filled, weights, np.ones(len(weights)))
        self.cells = leaf_folds(self.leaf_rows, orders, sample.groups)

    def within_sample(self) -> tuple[list[Leaf], list[str]]:
        """The leaves for rows like those of training, and each node's reason."""
        amounts, names, tails = (
            Amounts(),
            ["ridge", "shape", "proportions", "volume", "mean"],
            Tails(),
        )
        if self.shrinkage is not None or len(self.leaf_rows) == 1:
            amounts, names = Amounts(*[self.shrinkage or 0.0] * 3), names[:1]
        is_iterative = self.student or self.has_gaps
        self.moments = self.rows.moments(self.cells)
        for _ in range(_EM_ROUNDS if is_iterative else len(names) > 1):
            training = self._ancestry(self.moments.combine(1 - np.eye(N_FOLDS)))
            hold_out = HoldOut(training, self.moments, self.student)
            amounts = hold_out.choose(amounts, names)
            if is_iterative:
                models = hold_out.models(amounts)
                if self.student:
                    tails = self.rows.reweigh(self.cells, *models)
                if self.has_gaps:
                    self.rows.refill(self.cells, *models)
                self.moments = self.rows.moments(self.cells)
        if len(names) > 1:
            amounts = adjust_for_sparsity(training, self.moments, amounts, self.student)
        self.amounts = amounts
        whole = self._ancestry(self.moments.combine(np.ones((1, N_FOLDS))))
        leaves = self._leaves(whole, amounts, tails, np.arange(len(self.leaf_rows)))
        return list(leaves.values()), whole.reasons()

    def forecast(self, detrended: bool) -> dict[int, Leaf]:
        """The leaves that hold the last date, for the rows that come after it."""
        if self.time is None:
            return {}
        data = self.sample, self.tree, self.time, self.rows, self._ancestry, self.amounts
        if (choice := choose_forecast(*data, student=self.student, detrended=detrended)) is None:
            return {}
        whole = self._ancestry(self.moments.combine(np.ones((1, N_FOLDS))), self.time)
        at_last = leaves_at(self.tree, self.sample.coded, self.time, np.finfo(float).max)
        return self._leaves(whole, *choice, np.flatnonzero(list(map(len, at_last))))

    def _leaves(
        self, whole: Ancestry, amounts: Amounts, tails: Tails, wanted: Ints
    ) -> dict[int, Leaf]:
        shapes, shares = whole.shape(amounts), whole.shares("shape", amounts.shape)
        means, deviations = whole.mean(amounts)[0], whole.deviations(amounts, shapes)[0]
        deviations *= np.sqrt(tails.spread * covariance_over_scatter(tails.freedom))
        n_rows, ridges = whole.effective_sizes(shares)[0], np.zeros(shapes.shape[1:])
        if amounts.drift:
            p = len(self.scale)
            added = divide(shapes[0].diagonal(axis1=1, axis2=2), n_rows) * amounts.ridge * p
            added += _FUTURE_DRIFT * whole.lone_drifts(shares)[0]
            ridges = added[..., np.newaxis] * np.eye(p)
        correlations, units = to_correlation(shapes[0] + ridges)
        parts = whole.shares("mean", amounts.mean), whole.shares("volume", amounts.volume), shares
        borrowed = np.vstack([whole.borrowed(part) for part in parts]).T

        # The same mixture of the ancestors' rows, fold by fold.
        def mix(values: Floats) -> Floats:
            sizes = np.broadcast_to(whole.sizes, (N_FOLDS, self.tree.node_count))
            return whole.descend(divide(sum_up(self.tree, values), sizes), shares)

        own = self.moments.about(whole.means[:, self.tree.leaves])
        scatters = mix(own / whole.volumes[:, self.tree.leaves, np.newaxis, np.newaxis])
        weights = mix(self.moments.sizes)
        n_rows *= mix(self.moments.sizes * self._row_efficiencies()).sum(axis=0)
        if amounts.drift:
            drifts = amounts.drift * whole.descend(whole.drifts, shares)
            scatters += weights[..., np.newaxis, np.newaxis] * (drifts + ridges)
        return {
            leaf: Leaf(
                self.leaf_rows[leaf],
                self.origin + self.scale * means[leaf],
                self.scale * deviations[leaf],
                correlations[leaf],
                Folds(scatters[:, leaf] / units[leaf], weights[:, leaf], max(n_rows[leaf], 1.0)),
                tails.freedom,
                Borrowed(*borrowed[leaf].tolist()),
                self.efficiencies[leaf],
            )
            for leaf in wanted.tolist()
        }

    def _ancestry(self, moments: Moments, time: int | None = None) -> Ancestry:
        by_likeness = self.shrinkage is None and time is None
        return Ancestry(self.tree, moments, by_likeness, self.least_rows, time)

    def _first_fill(self) -> Floats:
        """Fill the gaps from each leaf's mean and one covariance."""
        if not self.has_gaps:
            return self.observed
        means = np.empty_like(self.observed)
        for rows in self.leaf_rows:
            means[rows] = observed_mean(self.observed[rows])
        return means + impute(self.observed - means, draw=False)

    def _row_efficiencies(self) -> Floats:
        """What a row of each leaf tells about a covariance, in independent complete rows."""
        efficiencies, groups = np.array(self.efficiencies), self.sample.groups
        for leaf, rows in enumerate(self.leaf_rows):
            efficiencies[leaf] *= (self.n_observed[rows].mean() / len(self.origin)) ** 2
            if groups is not None:
                efficiencies[leaf] *= group_efficiency(standardize(self.filled[rows]), groups[rows])
        return efficiencies

    def _innovations(self, rows: Ints) -> Innovations:
        return innovations(
            self.filled[rows], self.sample.time_orders(rows, *self.sample.sort(rows))
        )

    def _find_time(self) -> int | None:
        """Of the covariates that are split: a date, or else a number along which rows persist."""
        split = [j for j in self.tree.feature.tolist() if j in self.sample.ordered]
        if dates := [j for j in split if self.sample.covariates[j].kind == "date"]:
            return max(dates, key=dates.count)
        if not split:
            return None
        series = self._innovations(np.arange(len(self.filled)))
        order = series.time_order if series.is_serial else series.bursts
        if order is None:
            return None
        return next((j for j in split if (np.diff(self.sample.coded[j, order]) >= 0).all()), None)


def _rows_for_rare_events(outputs: Floats) -> Floats:
    """For an output that mostly has one value, the rows in which a few others are expected."""
    modes = pd.DataFrame(outputs[:1001]).quantile(0.5, interpolation="lower").to_numpy()
    others = 1 - np.sum(outputs == modes, axis=0) / np.sum(outputs == outputs, axis=0)
    return np.where((others > 0) & (others < 0.25), _RARE_EVENTS / np.maximum(others, 1e-9), 0.0)
