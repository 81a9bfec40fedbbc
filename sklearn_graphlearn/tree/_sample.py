"""The training rows, in an order that does not depend on the one they came in."""

import numpy as np
import pandas as pd

from .._typing import Bools, Floats, Ints
from ..tables import distinct_rows, find_originals, merge_copies, shuffle_rows
from ._covariates import Covariate
from ._whitening import TimeOrders

_SHORTEST_SERIES = 40
_MAX_PANEL_COVARIATES = 4
_NEGLIGIBLE_WEIGHT = 0.02  # of the mean


class Sample:
    """Coded covariates (n_features, n_rows) and outputs (n_rows, n_outputs), shuffled by content.

    Ties in a covariate are broken by that order, and any run of rows is a random subset. Copies
    of a row are no evidence, and become one row with their summed weight. Splits
    are judged on the rows in ``evidence``, which are all but those of negligible weight.

    Rows are cut along axes. ``ordered`` gives each axis's covariate: one that has gaps has two
    axes, with the gaps last and first.
    """

    def __init__(
        self,
        coded: Floats,
        outputs: Floats,
        covariates: list[Covariate],
        weights: Floats,
        groups: Ints | None,
    ) -> None:
        rows, weights = merge_copies(find_originals(coded.T, outputs), weights)
        shuffle = shuffle_rows(outputs[rows], coded.T[rows], weights=weights)
        order = rows[shuffle]

        self.coded, self.outputs = coded.take(order, axis=1), outputs[order]
        self.weights = weights[shuffle] / weights.mean()
        self.evidence = np.flatnonzero(self.weights > _NEGLIGIBLE_WEIGHT)
        self.groups = None if groups is None else pd.factorize(groups[order])[0]
        self.covariates = covariates
        self.data_range = np.nan_to_num([np.fmin.reduce(coded, 1), np.fmax.reduce(coded, 1)]).T
        is_ordered = np.array([covariate.categories is None for covariate in covariates])
        ordered, self.categorical = np.flatnonzero(is_ordered), np.flatnonzero(~is_ordered)
        gappy = np.flatnonzero(is_ordered & np.isnan(coded).any(axis=1))
        self.ordered = np.concatenate([ordered, gappy])
        self.gaps_first = np.arange(len(self.ordered)) >= len(ordered)
        levels = np.array([np.unique(column, return_inverse=True)[1] for column in self.coded])
        rotated = np.where(np.isnan(self.coded[gappy]), 0, levels[gappy] + 1)
        self._ranks = np.vstack([levels[ordered], rotated]).astype(np.int64, copy=False) << 32
        self.n_levels = levels.max(axis=1)[self.ordered] + 1
        self._panel_times = _panel_times(levels, is_ordered)

    def along(self, axis: int, rows: Ints) -> Floats:
        """The rows' places on an axis, where a gap is infinite."""
        values = self.coded[self.ordered[axis], rows]
        return np.where(np.isnan(values), -np.inf if self.gaps_first[axis] else np.inf, values)

    def sort(self, rows: Ints) -> tuple[Ints, Ints]:
        """For each axis, the positions that sort ``rows``, and their ranks then."""
        keys = self._ranks.take(rows, axis=1)
        keys |= np.arange(len(rows))  # sorting keys that carry their position beats argsort
        keys.sort(axis=1)
        return keys.astype(np.uint32), (keys >> 32).astype(np.int32)

    def time_orders(self, rows: Ints, orders: Ints, ranks: Ints) -> TimeOrders:
        """Orders in which rows may follow each other: a panel's, and `sort`'s with few ties."""
        n_steps = np.count_nonzero(ranks[:, 1:] != ranks[:, :-1], axis=1)
        single, times = orders[8 * n_steps >= len(rows)], self._panel_times[:, rows]
        panels = np.argsort(times, kind="stable").astype(np.uint32)
        starts = np.diff(np.sort(times) >> 32, prepend=-1) != 0
        # A panel of short series leaves too few rows that follow another.
        usable = 2 * starts.sum(axis=1) <= len(rows)
        return TimeOrders(
            np.vstack([single, panels[usable]]),
            np.vstack([np.zeros(single.shape, bool), starts[usable]]),
        )


def _panel_times(levels: Ints, is_ordered: Bools) -> Ints:
    """Each row's ``series << 32 | date``, for each way to read rows as series that share dates.

    That takes an ordered covariate with ties, which another one, or all others with ties, resolve.
    """
    n, n_levels, times = levels.shape[1], levels.max(axis=1) + 1, []
    finest = np.argsort(-n_levels, kind="stable")
    dates = finest[(is_ordered & (n_levels >= _SHORTEST_SERIES) & (n_levels < 0.9 * n))[finest]]
    labels = finest[((n_levels > 1) & (n_levels * _SHORTEST_SERIES <= n))[finest]]
    for date in dates[:_MAX_PANEL_COVARIATES]:
        others = labels[labels != date][:_MAX_PANEL_COVARIATES]
        for group in [*others[:, None], others]:
            if n_levels[date] * n_levels[group].prod(dtype=float) < n or len(group) == 0:
                continue
            series, firsts = distinct_rows(levels[group].T)
            keys = series.astype(np.int64) << 32 | levels[date]
            if len(firsts) * _SHORTEST_SERIES <= n and len(np.unique(keys)) > 0.95 * n:
                times.append(keys)
                break
    return np.reshape(times, (len(times), n)).astype(np.int64)
