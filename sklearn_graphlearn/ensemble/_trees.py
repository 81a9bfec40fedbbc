"""Boosted trees that start from given scores, with their rounds chosen on given folds.

scikit-learn's boosters cannot start from another model's scores, grow a tree for each class, and
spend most of a small fit in Python. Here one tree serves all classes, and is a complete binary
tree: node i has the children 2i and 2i + 1, so that a row finds its leaf without a branch.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from .._kernel import kernel
from .._process import ProgressBar
from .._threads import Threads
from .._typing import Floats, Ints
from ..losses import SmoothLoss, expand
from ..selection import Split
from ..tables import distinct_rows

_LAST_BIN = 255
_ROW_SHARE = 0.7  # that each tree's cuts are chosen on
_LUCK = 0.4  # the most that chance adds to a column's gain, so that rounding breaks no tie
_ROWS_A_LEAF, _DEPTHS = 64, (4, 6)  # deeper trees are slower, and no better on 20,000 rows
_PRIOR_ROWS = 5  # a leaf needs the evidence of so many rows, and is shrunk as by so many more
_LONGEST_STEP = 2.0  # Newton's step overshoots where a rate or a probability is far too small
_BATCH = 10  # rounds between two looks at the held-out rows
_PATIENCE = 1.3, 20  # boosting ends at 1.3 times the best round, plus 20
_BLOCK = 512  # rows, which stay in the cache while they pass through all the trees


class Style(NamedTuple):
    """How a node chooses its cut."""

    column_share: float  # that it tries
    coarseness: int  # it tries one cut in 2**coarseness, from a random start


class Trees(NamedTuple):
    """For each tree: each node's column and the last bin that goes left, and each leaf's values."""

    columns: Ints
    cuts: Ints
    values: Floats  # (n_trees, n_leaves, n_outputs)

    def predict(self, bins: Ints) -> Floats:
        """Return the sum of the trees' values for each row."""
        return _sum_trees(bins, *self)


class Bins:
    """Cuts between each column's distinct values, with equally many of those between them."""

    def __init__(self, inputs: Floats) -> None:
        self._cuts = []
        for values in map(np.unique, inputs.T):
            # Few values are spread over all bins, so that coarse cuts still tell them apart.
            below = np.arange(_LAST_BIN) * (len(values) - 1) // _LAST_BIN
            self._cuts.append((values[below] + np.append(values, np.inf)[below + 1]) / 2)

    def __call__(self, inputs: Floats) -> Ints:
        bins = np.empty(inputs.shape, np.uint8)
        for position, cuts in enumerate(self._cuts):
            bins[:, position] = np.searchsorted(cuts, inputs[:, position])
        return bins


class BoostingRows(NamedTuple):
    """What trees learn from."""

    bins: Ints
    responses: Floats  # (n_rows, n_outputs), as `expand` takes them
    weights: Floats
    starts: Floats  # the scores before the first tree

    def take(self, rows: Ints) -> "BoostingRows":
        """Select rows."""
        return BoostingRows._make(part[rows] for part in self)


class Boosting(NamedTuple):
    """How trees are fitted."""

    loss: SmoothLoss
    learning_rate: float
    max_iter: int
    seed: int
    threads: Threads
    verbose: int

    def fit(
        self, rows: BoostingRows, splits: Sequence[Split], style: Style
    ) -> tuple[Trees, Floats]:
        """Return trees on all rows, and the scores of each split's held-out rows in turn."""
        new_booster = partial(_Booster, self, style)
        tests = [rows.take(test) for _, test in splits]
        boosters = [new_booster(rows.take(train), k) for k, (train, _) in enumerate(splits, 1)]
        scores = [test.starts for test in tests]
        least, n_rounds, best_round, best_scores = np.inf, 0, 0, scores
        with ProgressBar(desc="boosting", unit="round", disable=not self.verbose) as bar:
            while n_rounds < min(_PATIENCE[0] * best_round + _PATIENCE[1], self.max_iter):
                count = min(_BATCH, self.max_iter - n_rounds)
                grown = self.threads.map(partial(_Booster.grow, n_rounds=count), boosters)
                scores = [
                    before + trees.predict(test.bins)
                    for before, trees, test in zip(scores, grown, tests, strict=True)
                ]
                n_rounds += count
                bar.update(count)
                if (total := sum(map(self._total_loss, scores, tests))) < least:
                    least, best_round, best_scores = total, n_rounds, scores
        return new_booster(rows, 0).grow(best_round), np.concatenate(best_scores)

    def _total_loss(self, scores: Floats, rows: BoostingRows) -> float:
        return np.sum(rows.weights @ expand(self.loss, scores, rows.responses)[0])


class _Booster:
    """Newton boosting on one set of rows. Repeats are merged, so a weight of 2 is a row twice."""

    def __init__(self, boosting: Boosting, style: Style, rows: BoostingRows, number: int) -> None:
        numbers, first = distinct_rows(np.hstack([rows.responses, rows.bins, rows.starts]))
        self._bins, self._responses, _, self._scores = rows.take(first)
        weights = np.bincount(numbers, rows.weights)
        self._weights = weights[:, None] / weights.mean()
        self._boosting, self._style = boosting, style
        self._random = np.random.default_rng([boosting.seed, number])

    def grow(self, n_rounds: int) -> Trees:
        """Return the next ``n_rounds`` trees."""
        (n_rows, n_outputs), random = self._scores.shape, self._random
        loss, rate = self._boosting.loss, float(self._boosting.learning_rate)
        n_leaves = 2 ** int(np.clip(np.log2(n_rows / _ROWS_A_LEAF), *_DEPTHS))
        ridge = _PRIOR_ROWS * float(expand(loss, 0.0, 1.0)[2])
        trees = []
        for _ in range(n_rounds):
            _, slopes, curvatures = expand(loss, self._scores, self._responses)
            slopes, curvatures = slopes * self._weights, curvatures * self._weights
            # Classes are told apart along one random direction a tree; its leaves serve them all.
            along = np.dot(slopes, random.normal(size=n_outputs)), curvatures.sum(axis=1)
            sample = np.flatnonzero(random.random(n_rows) < _ROW_SHARE)
            nodes = _choose_cuts(self._bins, sample, *along, n_leaves, ridge, random, *self._style)
            leaves = _find_leaves(self._bins, *nodes)
            trees.append(
                (*nodes, _step(self._scores, leaves, n_leaves, slopes, curvatures, ridge, rate))
            )
        return Trees(*map(np.array, zip(*trees, strict=True)))


@kernel
def _choose_cuts(
    bins: Ints,
    rows: Ints,
    slopes: Floats,
    curvatures: Floats,
    n_leaves: int,
    ridge: float,
    random: np.random.Generator,
    column_share: float,
    coarseness: int,
) -> tuple[Ints, Ints]:
    """Grow a tree, keeping each node's rows together. A node without a cut sends them all left."""
    columns, cuts = np.zeros(n_leaves, np.uint32), np.full(n_leaves, _LAST_BIN, np.uint8)
    starts, stops = np.zeros(2 * n_leaves, np.intp), np.zeros(2 * n_leaves, np.intp)
    stops[1], width = len(rows), bins.shape[1]
    choices, n_choices = np.arange(width), int(np.ceil(column_share * width))
    sums = np.empty((n_choices, (_LAST_BIN >> coarseness) + 2, 2))
    for node in range(1, n_leaves):
        own = rows[starts[node] : stops[node]]
        if len(own) < 2:
            continue
        for k in range(n_choices):  # a partial shuffle
            other = k + int(random.random() * (width - k))
            choices[k], choices[other] = choices[other], choices[k]
        shift, sums[:] = int(random.random() * 2**coarseness), 0
        for row in own:
            slope, curvature, values = slopes[row], curvatures[row], bins[row]
            for k in range(n_choices):
                cell = np.uintp((values[np.uintp(choices[k])] + shift) >> coarseness)
                sums[k, cell, 0] += slope
                sums[k, cell, 1] += curvature
        most = 0.0
        for k in range(n_choices):
            gain, n_cells = _best_cut(sums[k], ridge)
            gain *= 1 + _LUCK * random.random()
            if gain > most:
                most, columns[node] = gain, choices[k]
                cuts[node] = (n_cells << coarseness) - shift - 1
        if cuts[node] < _LAST_BIN:
            n_left, column, cut = 0, columns[node], cuts[node]
            for i in range(len(own)):
                row = own[i]
                own[i], own[n_left] = own[n_left], row
                n_left += bins[row, column] <= cut
            starts[2 * node], stops[2 * node + 1] = starts[node], stops[node]
            stops[2 * node] = starts[2 * node + 1] = starts[node] + n_left
    return columns, cuts


@kernel
def _best_cut(cells: Floats, ridge: float) -> tuple[float, int]:
    """Return the most that a cut lowers the loss, and the number of cells on its left."""
    slope = curvature = left_slope = left = most = 0.0
    for cell in range(len(cells)):
        slope, curvature = slope + cells[cell, 0], curvature + cells[cell, 1]
    n_left = 0
    for cell in range(len(cells)):
        left_slope, left = left_slope + cells[cell, 0], left + cells[cell, 1]
        if curvature - left < ridge:
            break
        if left >= ridge and cells[cell, 1] > 0:
            gain = left_slope**2 / (left + ridge)
            gain += (slope - left_slope) ** 2 / (curvature - left + ridge)
            if gain > most:
                most, n_left = gain, cell + 1
    return most - slope**2 / (curvature + ridge), n_left


@kernel
def _find_leaves(bins: Ints, columns: Ints, cuts: Ints) -> Ints:
    nodes = np.ones(len(bins), np.uint32)
    for _ in range(round(np.log2(len(cuts)))):
        for row in range(len(bins)):
            at = nodes[row]
            nodes[row] = 2 * at + (bins[row, columns[at]] > cuts[at])
    for row in range(len(bins)):
        nodes[row] -= len(cuts)
    return nodes


@kernel
def _step(
    scores: Floats,
    leaves: Ints,
    n_leaves: int,
    slopes: Floats,
    curvatures: Floats,
    ridge: float,
    rate: float,
) -> Floats:
    """Return each leaf's share of a Newton step, and add it to the scores of its rows."""
    values = np.zeros((n_leaves, scores.shape[1]))
    for output in range(scores.shape[1]):
        sums = np.zeros((n_leaves, 2))
        for row in range(len(leaves)):
            sums[leaves[row], 0] += slopes[row, output]
            sums[leaves[row], 1] += curvatures[row, output]
        for leaf in range(n_leaves):
            step = -sums[leaf, 0] / (sums[leaf, 1] + ridge)
            values[leaf, output] = rate * min(max(step, -_LONGEST_STEP), _LONGEST_STEP)
        for row in range(len(leaves)):
            scores[row, output] += values[leaves[row], output]
    return values


@kernel
def _sum_trees(bins: Ints, columns: Ints, cuts: Ints, values: Floats) -> Floats:
    sums = np.zeros((len(bins), values.shape[2]))
    for start in range(0, len(bins), _BLOCK):
        block = sums[start : start + _BLOCK]
        for tree in range(len(values)):
            leaves = _find_leaves(bins[start : start + _BLOCK], columns[tree], cuts[tree])
            for output in range(values.shape[2]):
                for row in range(len(leaves)):
                    block[row, output] += values[tree, leaves[row], output]
    return sums
