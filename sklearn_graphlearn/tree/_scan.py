"""The split test: do the rows before a cut differ from those after it?

Each whitened row is given the length that a normal row of its rank would have, so that heavy
tails do no harm. Three statistics compare the two sides, and see a change of mean, of dependence
and of scale: the rows' sum, their scatter less its trace, and the sum of their lengths' ranks.
The first two are sums of a kernel over pairs of distinct rows on one side. Their null variance and
skewness follow from the kernel's own moments, whatever the distribution of the rows and however few
they are. The scatter has a second statistic, which counts only the entries that stand out, since a
change of graph often touches a few edges among many.
"""

import numpy as np
from scipy.special import chdtri

from .._kernel import kernel
from .._threads import Threads
from .._typing import Bools, Floats, Ints
from ._null import (
    combined_surprisal,
    entry_scales,
    exceedance_score,
    grouped_scores,
    kernel_moments,
    length_score,
    normal_score,
    serial_excess,
)
from ._whitening import length_ranks, normalize_lengths

_CALIBRATION_ROWS = 256
_N_OUTSTANDING = 12  # the entries that pass the cutoff by chance
_FLOPS_BETWEEN_INTERRUPTS = 5e9


class Scan:
    """Test any number of cuts of one node, whose rows must come in an arbitrary order.

    ``time_order`` is empty unless the rows are a series, whose remaining memory is allowed for.
    """

    def __init__(self, white: Floats, time_order: Ints, threads: Threads, graph_only: bool) -> None:
        self.threads, self._graph_only = threads, graph_only
        self.length_ranks = length_ranks(white)
        rows = normalize_lengths(white)
        self.rows, (n, p) = rows.astype(np.float32), rows.shape
        self.mean, self.scatter = np.ones(n) @ rows / n, rows.T @ rows / n

        # Each row's two kernels with itself, once centred.
        squares = np.einsum("ij,ij->i", rows, rows)
        quadratic = np.einsum("ij,ij->i", rows @ self.scatter, rows)
        trace_part = (squares - squares.mean()) ** 2 / p
        self.norms = np.array(
            [
                squares - 2 * (rows @ self.mean) + self.mean @ self.mean,
                squares**2 - 2 * quadratic + np.sum(self.scatter**2) - trace_part,
            ]
        )
        gram = self.rows[:_CALIBRATION_ROWS] @ self.rows[:_CALIBRATION_ROWS].T
        scatter_gram = gram * gram - np.outer(gram.diagonal(), gram.diagonal() / p)
        self.moments = np.array([kernel_moments(gram), kernel_moments(scatter_gram)])
        self.time_order, self.serial_excess = time_order, serial_excess(self.rows[time_order])
        self.inflation = self.inflation_by(self.serial_excess)
        self.length_ranks /= np.sqrt(1 + serial_excess(self.length_ranks[time_order, None])[0])

        self.entries = entry_scales(self.rows, self.scatter)
        self.n_entries = max(int(np.count_nonzero(np.tril(self.entries[0]))), 1)
        self.cutoff = chdtri(1, min(_N_OUTSTANDING / self.n_entries, 0.1))
        # With uncorrelated entries, the kernel's variance would be the sum of theirs squared.
        variances = 1 / np.where(self.entries[0] > 0, self.entries[0], np.inf)
        uncorrelated = 2 * np.sum(variances**2) - np.sum(variances.diagonal() ** 2)
        self.entry_dependence = max(self.moments[1, 0] / (uncorrelated or 1.0), 1.0)
        self.entries[0] /= self.inflation[1]

    def inflation_by(self, excess: Floats) -> Floats:
        """The factors on the deviations of both kernels' sums, given their serial excess."""
        mean, scatter = 1 + excess / np.maximum(self.norms.mean(axis=1), 1e-12)
        # The excess in the mean may all lie along one factor, and then adds more to the variance.
        along_one = excess[0] / np.sqrt(self.moments[0, 0] + 1e-12)
        return np.array([np.sqrt(2 * mean - 1 + along_one**2), scatter])

    def surprisal(self, orders: Ints, cuts: Ints) -> Floats:
        """−log p for putting ``orders[k, :cuts[k, c]]`` on one side; cuts ascend along a row."""
        n, p = self.rows.shape
        sums = np.empty((5, *cuts.shape))

        def accumulate(part: slice) -> None:
            arrays = self.rows, self.mean, self.scatter, self.norms, self.entries, self.cutoff
            _accumulate(*arrays, orders, cuts, sums, part.start, min(part.stop, len(orders)))

        flops = 2 * n * (p + 8) ** 2
        n_threads = self.threads.count if flops * len(orders) > 2e7 else 1
        step = int(min(1 + _FLOPS_BETWEEN_INTERRUPTS / flops, -(-len(orders) // n_threads)))
        parts = [slice(start, start + step) for start in range(0, len(orders), step)]
        self.threads.in_waves(accumulate, parts)

        size = np.clip(cuts, 2, n - 2).astype(np.float64)
        mean, scatter = (
            self._pair_sum(which, sums[which], sums[2 + which], size) for which in (0, 1)
        )
        sparse = exceedance_score(
            sums[4], self.n_entries, self.cutoff, self.entry_dependence, scatter[1]
        )
        length = length_score(self.length_ranks[orders], cuts)
        return self._combine(normal_score(*mean), length, normal_score(*scatter), sparse)

    def grouped_surprisal(self, left: Bools, groups: Ints) -> float:
        """−log p for one split, if only rows of different groups are independent."""
        return float(self._combine(*grouped_scores(self.rows, self.length_ranks, left, groups)))

    def rank_categories(self, labels: Ints, sizes: Ints) -> Floats:
        """A score for each category by each statistic, along which to cut them."""

        def category_means(values: Floats) -> Floats:
            return np.bincount(labels, values, len(sizes)) / sizes

        rankings, rows = [category_means(self.length_ranks)], self.rows
        sums = rows.sum(axis=1)
        for which in 0, 1:  # power iteration for the contrast that the kernel favours most
            ranking = category_means(sums + sums**2)
            for _ in range(12):
                contrast = ranking[labels] - np.average(ranking, weights=sizes)
                contrast = (contrast / (np.abs(contrast).max() or 1.0)).astype(np.float32)
                if which == 0:
                    image = rows @ (contrast @ rows)
                else:
                    change = (rows.T * contrast) @ rows
                    image = np.einsum("ij,ij->i", rows @ change, rows)
                ranking = category_means(image - self.norms[which] * contrast)
            rankings.append(ranking)
        return np.array(rankings)

    def _combine(self, mean: Floats, scale: Floats, *dependence: Floats) -> Floats:
        return combined_surprisal(*dependence, *(() if self._graph_only else (mean, scale)))

    def _pair_sum(
        self, which: int, square: Floats, norms: Floats, size: Floats
    ) -> tuple[Floats, Floats]:
        """A kernel's standardised sum over pairs of distinct rows on one side, and its skewness."""
        n, total = len(self.rows), self.norms[which].sum()
        variance, triangles, cubes = self.moments[which]
        if variance < 1e-12:
            return np.zeros_like(size), np.ones_like(size)
        rest, pairs = n - size, size * (size - 1)
        weight = size * rest / n
        excess = (
            square - norms + (2 * (size - 1) * norms - pairs * total / (n - 1)) / (n - 2)
        ) - weight * self.serial_excess[which]
        deviation = np.sqrt(2 * variance * pairs * rest * (rest - 1) / ((n - 1) * (n - 2)))
        deviation *= self.inflation[which]
        third = 8 * triangles * weight**3 + 4 * cubes * (weight * (rest - size) / n) ** 2
        skewness = np.clip(third / (2 * variance * weight**2) ** 1.5, 0.01, 6)
        return excess / deviation, skewness


@kernel
def _accumulate(
    rows: Floats,
    mean: Floats,
    scatter: Floats,
    norms: Floats,
    entries: Floats,
    cutoff: float,
    orders: Ints,
    cuts: Ints,
    sums: Floats,
    start: int,
    stop: int,
) -> None:
    """At each cut: both centred sums' squared lengths, sums of ``norms``, and the exceedance."""
    n, p = rows.shape
    chunk, product = np.empty((256, p), np.float32), np.empty((p, p), np.float32)
    for k in range(start, stop):
        first, second = np.zeros(p), np.zeros((p, p))
        done, first_norms, second_norms = 0, 0.0, 0.0
        for c in range(cuts.shape[1]):
            while done < cuts[k, c]:
                size = min(len(chunk), cuts[k, c] - done)
                for i in range(size):
                    row = orders[k, done + i]
                    first_norms += norms[0, row]
                    second_norms += norms[1, row]
                    for j in range(p):
                        chunk[i, j] = rows[row, j]
                        first[j] += rows[row, j]
                np.dot(chunk[:size].T, chunk[:size], product)
                for i in range(p):
                    for j in range(p):
                        second[i, j] += product[i, j]
                done += size
            first_square, second_square, exceedance, trace = 0.0, 0.0, 0.0, 0.0
            for i in range(p):
                trace += (second[i, i] - done * scatter[i, i]) / p
            per_row = n / max(done * (n - done), 1)
            for i in range(p):
                first_square += (first[i] - done * mean[i]) ** 2
                for j in range(p):
                    square = (second[i, j] - done * scatter[i, j] - trace * (i == j)) ** 2
                    second_square += square
                    # Damp each z² by what skewness and kurtosis add to its tail at this size.
                    z2 = square * per_row * entries[0, i, j]
                    z2 /= 1 + entries[1, i, j] * np.sqrt(z2 * per_row)
                    exceedance += max(z2 - cutoff, 0.0) * (j <= i)
            sums[0, k, c], sums[1, k, c] = first_square, second_square
            sums[2, k, c], sums[3, k, c], sums[4, k, c] = first_norms, second_norms, exceedance
