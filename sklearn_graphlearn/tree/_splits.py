"""Find the most promising way to split a node on each covariate."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import gammaln, log_ndtr

from .._threads import Threads
from .._typing import Bools, Floats, Ints
from ..covariance import impute, log_kernel, normal_scores
from ..tables import standardize
from ._null import follows_groups, normal_score, serial_excess
from ._sample import Sample
from ._scan import Scan
from ._tree import Split
from ._whitening import to_length, whiten

_N_CUTS = 32
_N_INTERACTING = 12
_N_CONFIRMED = 6
_EPISODE_BLOCKS = 2, 3, 5, 8, 13  # the lengths tried, in blocks of half the least leaf


class SplitRules(NamedTuple):
    """What all nodes of one tree share."""

    sample: Sample
    outputs: Floats  # as the test is to see them
    places: Ints | None  # of the rows in time
    dyadic: bool
    min_rows: int
    graph_only: bool = False

    def admissible(self, rows: Ints, orders: Ints, ranks: Ints, wanted: Ints) -> Ints:
        """For each axis, the allowed cuts near the ``wanted`` ones; 0 for none."""
        n = len(rows)
        cuts = np.zeros((len(orders), 1 if self.dyadic else len(wanted)), np.int64)
        for k, feature in enumerate(self.sample.ordered.tolist()):
            if self.dyadic:
                values = self.sample.along(k, rows[orders[k]])
                cuts[k] = values.searchsorted(self._midpoint(feature, values), "right")
            elif len(allowed := self.boundaries(ranks[k], self.min_rows, n - self.min_rows)):
                cuts[k] = allowed[np.minimum(allowed.searchsorted(wanted), len(allowed) - 1)]
        return np.where((cuts >= self.min_rows) & (cuts <= n - self.min_rows), cuts, 0)

    @staticmethod
    def boundaries(ranks: Ints, first: int, last: int) -> Ints:
        """The cuts from ``first`` to ``last`` that part no ties."""
        return first + np.flatnonzero(ranks[first - 1 : last] != ranks[first : last + 1])

    def threshold_split(self, axis: int, sorted_rows: Ints, cut: int, gain: float) -> Split:
        """The split that parts rows, sorted along ``axis``, after the first ``cut`` of them."""
        feature, values = int(self.sample.ordered[axis]), self.sample.along(axis, sorted_rows)
        below, above = values[cut - 1 : cut + 1]
        if np.isinf([below, above]).any():
            return Split(feature, np.inf, gain=gain)
        if self.dyadic:
            threshold = self._midpoint(feature, values)
        else:
            threshold = self.sample.covariates[feature].threshold_between(below, above)
        # Where training had no missing value, one follows the larger side.
        has_nan = np.isinf(values[[0, -1]]).any()
        nan_left = bool(self.sample.nan_first[axis] if has_nan else 2 * cut >= len(values))
        margin = min(threshold - below, above - threshold)
        return Split(feature, threshold, margin, gain=gain, nan_left=nan_left)

    def category_split(self, feature: int, left: Ints, right: Ints, gain: float) -> Split:
        """The split that parts these rows' categories; any other follows the larger side."""
        codes = [self.sample.coded[feature, side].astype(np.intp) for side in (left, right)]
        codes.sort(key=np.min)
        n_categories = len(self.sample.covariates[feature].categories)  # type: ignore[arg-type]
        mask = np.full(n_categories + 1, len(codes[0]) >= len(codes[1]))
        mask[codes[0]], mask[codes[1]] = True, False
        return Split(feature, categories=mask, gain=gain)

    def _midpoint(self, feature: int, values: Floats) -> float:
        """The coarsest dyadic point of the training range that leaves enough rows on each side."""
        low, high = self.sample.data_range[feature]
        first, last = values[self.min_rows - 1], values[-self.min_rows]
        while low < (middle := low / 2 + high / 2) < high and first < last:
            if first <= middle < last:
                return middle
            low, high = (middle, high) if middle < first else (low, middle)
        return np.inf


class NodeSearch:
    """Scan one node. A split's gain is −log p, less the log of the number of splits tried."""

    def __init__(self, rules: SplitRules, rows: Ints, threads: Threads) -> None:
        self.rules, self.rows = rules, rows
        sample, n = rules.sample, len(rows)
        self.orders, self.ranks = sample.sort(rows)
        time_order = rows[:0] if rules.places is None else np.argsort(rules.places[rows])
        white = whiten(standardize(normal_scores(rules.outputs[rows])))
        self.scan = Scan(white, time_order, threads, rules.graph_only)

        # Even steps, and halving ones towards the ends, where a short regime would be diluted.
        ends = n // _N_CUTS >> np.arange(1, 8)
        ends = ends[ends >= rules.min_rows]
        wanted = np.concatenate([ends[::-1], n * np.arange(1, _N_CUTS) // _N_CUTS, n - ends])
        self.cuts = rules.admissible(rows, self.orders, self.ranks, wanted)
        # For each covariate, its best split's −log p, and the log of the number of splits tried.
        surprisals, prices = np.full(len(sample.covariates), -np.inf), np.zeros(len(sample.coded))
        self._axes: dict[int, int] = {}
        if self.cuts.any():
            self.surprisals = self.scan.surprisal(self.orders, self.cuts)
            self.surprisals[self.cuts == 0] = -np.inf
            best, n_tried = (
                self.surprisals.max(axis=1),
                np.count_nonzero(np.diff(self.cuts), axis=1),
            )
            self._axes = {int(sample.ordered[k]): k for k in np.argsort(best).tolist()}
            surprisals[list(self._axes)] = best[list(self._axes.values())]
            prices = np.log(np.maximum(np.bincount(sample.ordered, 1 + n_tried, len(prices)), 1))
        self._category_splits: dict[int, Split] = {}
        for feature in sample.categorical.tolist():
            if found := self._search_categories(feature):
                self._category_splits[feature], surprisals[feature], prices[feature] = found
        prices += np.log(max(np.isfinite(surprisals).sum(), 1))
        self.gains = surprisals - prices
        if sample.groups is not None:
            for rank, feature in enumerate(self.ranking()):
                if rank >= _N_CONFIRMED:
                    self.gains[feature] = min(self.gains[feature], 0)
                elif self.gains[feature] > 0:
                    left = self.split(feature).goes_left(sample.coded[feature, rows])
                    self.gains[feature] = self._confirm(left, surprisals[feature]) - prices[feature]

    def ranking(self) -> list[int]:
        """The covariates that can be split, from the most promising down."""
        order = np.argsort(-self.gains, kind="stable")
        return order[np.isfinite(self.gains[order])].tolist()

    def split(self, feature: int) -> Split:
        """The best split on one covariate, with its threshold refined."""
        if feature in self._category_splits:
            return self._category_splits[feature]._replace(gain=self.gains[feature])
        k = self._axes[feature]
        cut = (
            self.cuts[k, 0]
            if self.rules.dyadic
            else self._adjust_by_likelihood(k, self._scan_finely(k))
        )
        sorted_rows = self.rows[self.orders[k]]
        return self.rules.threshold_split(k, sorted_rows, cut, self.gains[feature])

    def interaction(self, min_gain: float) -> Split | None:
        """The first split of a chequerboard on two covariates, which neither shows alone."""
        sample, n = self.rules.sample, len(self.rows)
        features = self.ranking()[:_N_INTERACTING]
        if len(features) < 2 or n < 4 * self.rules.min_rows:
            return None
        halves = np.empty((len(features), n), bool)
        for half, feature in zip(halves, features, strict=True):
            if feature in self._category_splits:
                half[:] = self.split(feature).goes_left(sample.coded[feature, self.rows])
            else:
                k = self._axes[feature]
                half[self.orders[k]] = np.arange(n) < self.cuts[k, self.cuts.shape[1] // 2]
        first, second = np.triu_indices(len(features), 1)
        colours = halves[first] ^ halves[second]
        cuts = n - np.count_nonzero(colours, axis=1, keepdims=True)
        orders = np.argsort(colours, axis=1, kind="stable").astype(np.uint32)
        gains = self.scan.surprisal(orders, cuts)[:, 0]
        gains[np.minimum(cuts, n - cuts)[:, 0] < 2 * self.rules.min_rows] = -np.inf
        best = gains.argmax()
        if gains[best] > min_gain and sample.groups is not None:
            gains[best] = self._confirm(colours[best], gains[best])
        if (gain := gains[best] - np.log(len(orders))) < min_gain:
            return None
        # Within the larger half of the second covariate, the first shows a plain change.
        half, feature = halves[second[best]], features[first[best]]
        within = NodeSearch(
            self.rules, self.rows[half if half.mean() > 0.5 else ~half], self.scan.threads
        )
        if not np.isfinite(within.gains[feature]):
            return None
        return within.split(feature)._replace(gain=gain)

    def episode(self, min_gain: float) -> Split | None:
        """One end of a short run of rows that point one way, which any single cut would dilute."""
        rules, scan, (n, p) = self.rules, self.scan, self.scan.rows.shape
        block = max(rules.min_rows // 2, 4)
        spans = [span for span in _EPISODE_BLOCKS if 8 * span * block <= n]
        is_ruled_out = rules.dyadic or rules.graph_only or rules.sample.groups is not None
        if is_ruled_out or not (spans and self._axes):
            return None
        directions = to_length(scan.rows - scan.mean, 1.0).astype(np.float32)
        directions -= directions.mean(axis=0)
        spread, best = directions.T @ directions / n, (0.0, 0, 0, 0)
        for k in self._axes.values():
            blocks = directions[self.orders[k, : n - n % block].reshape(-1, block).T].sum(axis=0)
            sums = np.cumsum(np.vstack([np.zeros(p, np.float32), blocks]), axis=0)
            for span in spans:
                runs = sums[span:] - sums[:-span]
                squares = np.einsum("ij,ij->i", runs, runs) / (span * block)
                best = max(best, (squares.max(), k, block * int(squares.argmax()), block * span))
        square, k, start, length = best
        run = self.orders[k, start : start + length]
        # The run itself looks like memory, so that is measured on the other rows.
        others = scan.rows[scan.time_order[~np.isin(scan.time_order, run)]]
        square /= scan.inflation_by(serial_excess(others))[0]
        # A squared sum of independent directions is a χ² with these moments, or has lighter tails.
        variance = 2 * np.vdot(spread, spread) + 1e-30
        skewness = 8 * np.vdot(spread @ spread, spread) / variance**1.5 + 1e-3
        gain = -log_ndtr(-normal_score((square - np.trace(spread)) / np.sqrt(variance), skewness))
        gain -= np.log(len(spans) * len(self._axes) * n / block)
        # Cut at the end that faces the middle, since the other may be the node's own.
        end, side = (start + length, 1) if 2 * start < n else (start, -1)
        first, last = max(end - length, rules.min_rows), min(end + length, n - rules.min_rows)
        if gain < min_gain or not len(allowed := rules.boundaries(self.ranks[k], first, last)):
            return None
        typical = directions[run].mean(axis=0)
        likeness = np.cumsum(directions[self.orders[k]] @ typical - typical @ typical / 2)
        cut = allowed[np.argmax(side * likeness[allowed - 1])]
        return rules.threshold_split(k, self.rows[self.orders[k]], cut, float(gain))

    def _confirm(self, left: Bools, surprisal: float) -> float:
        """Lower a split's −log p to what it is with the groups as the independent units."""
        assert self.rules.sample.groups is not None
        groups = self.rules.sample.groups[self.rows]
        if not follows_groups(left, groups):
            return surprisal
        return min(surprisal, self.scan.grouped_surprisal(left, groups))

    def _search_categories(self, feature: int) -> tuple[Split, float, float] | None:
        """Line the categories up, and cut the line; return the split, its −log p and its price.

        Every subset of that size counts as tried.
        """
        codes = self.rules.sample.coded[feature, self.rows]
        _, labels, sizes = np.unique(codes, return_inverse=True, return_counts=True)
        k, n = len(sizes), len(codes)
        if k < 2:
            return None
        scores = self.scan.rank_categories(labels, sizes) if k > 2 else np.array([[0, 1]])
        lines = np.argsort(scores, axis=1, kind="stable")
        orders = np.argsort(np.argsort(lines)[:, labels], kind="stable").astype(np.uint32)
        cuts = np.cumsum(sizes[lines], axis=1)[:, :-1].copy()
        n_left = np.arange(1, k)
        log_subsets = gammaln(k + 1) - gammaln(n_left + 1) - gammaln(k - n_left + 1)
        prices = log_subsets + np.log((k - 1) / 2)
        gains = self.scan.surprisal(orders, cuts) - prices
        gains[np.minimum(cuts, n - cuts) < self.rules.min_rows] = -np.inf
        best = np.unravel_index(gains.argmax(), gains.shape)
        if gains[best] == -np.inf:
            return None
        left, right = np.split(self.rows[orders[best[0]]], [cuts[best]])
        split = self.rules.category_split(feature, left, right, gains[best])
        return split, gains[best] + prices[best[1]], prices[best[1]]

    def _scan_finely(self, k: int) -> int:
        """Scan ever more finely around the best cut."""
        cuts, surprisals = self.cuts[k], self.surprisals[k]
        first, last = self.rules.min_rows, len(self.rows) - self.rules.min_rows
        while True:
            best = cuts[surprisals.argmax()]
            first = cuts[cuts < best].max(initial=first)
            last = cuts[cuts > best].min(initial=last)
            allowed = self.rules.boundaries(self.ranks[k], first, last)
            cuts = np.union1d(allowed[:: 1 + len(allowed) // (2 * _N_CUTS)], [best])
            surprisals = self.scan.surprisal(self.orders[[k]], cuts[np.newaxis])[0]
            if len(cuts) == len(allowed):
                return cuts[surprisals.argmax()]

    def _adjust_by_likelihood(self, k: int, cut: int) -> int:
        """Move the cut by a few rows if the sides' own models insist on it.

        Ranks and directions locate even a violent change only to within a few rows, and one row
        from a loud regime would ruin a quiet leaf.
        """
        n, min_rows = len(self.rows), self.rules.min_rows
        reach = min(32, cut // 3, (n - cut) // 3)
        first, last = max(cut - reach, min_rows), min(cut + reach, n - min_rows)
        allowed = self.rules.boundaries(self.ranks[k], first, last)
        white = whiten(standardize(impute(self.rules.outputs[self.rows], draw=False)))
        left, doubtful, right = np.split(white[self.orders[k]], [first, last])
        size = min(len(left), len(right))  # or the better-fitted model would win every row
        votes = _log_likelihood_under(doubtful, left[-size:]) - _log_likelihood_under(
            doubtful, right[:size]
        )
        totals = np.concatenate([[0], np.cumsum(votes)])[allowed - first]
        return allowed[np.argmax(totals + 3 * (allowed == cut))]


def _log_likelihood_under(rows: Floats, model_rows: Floats) -> Floats:
    """The rows' log density under the t distribution of ``model_rows``, shrunk to a sphere."""
    (n, p), mean = model_rows.shape, model_rows.mean(axis=0)
    dof = 20 + 4 * p
    centered = model_rows - mean
    scatter = centered.T @ centered
    weight = min(p / n, 1.0) * p  # in rows: next to nothing once there are many
    scatter.flat[:: p + 1] += weight * np.trace(scatter) / (n * p) + 1e-9 * n
    factor = np.linalg.cholesky(scatter / (n + weight))
    distances = np.sum(solve_triangular(factor, (rows - mean).T, lower=True) ** 2, axis=0)
    return log_kernel(distances, np.array([p]), dof) - np.log(factor.diagonal()).sum()
