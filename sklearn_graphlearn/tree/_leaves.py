"""Each leaf's mean and covariance, and the graphical lasso's strength, from held-out rows.

Each leaf is drawn towards its ancestors: a node of n rows adds k rows' worth of its parent.
Student's tails and missing values are fitted by expectation–maximisation, in which each row is
seen by a model that was fitted without it.
"""

from functools import cache, lru_cache, partial
from itertools import repeat
from typing import NamedTuple

import numpy as np

from .._memory import require_memory
from .._typing import Floats, Ints
from ..covariance import (
    Regularization,
    Tails,
    condition,
    covariance_over_scatter,
    fit_tails,
    floor_variances,
    impute,
    log_kernel,
    minimize,
    observed_mean,
    observed_variance,
    rough_precision,
    tune_strength,
)
from ..selection import Scale, make_folds
from ..tables import sort_columns
from ._tree import Tree

_N_FOLDS = 3  # five choose no better, and take longer
_ROUNDS_BEFORE_THE_SEARCH = 2
_AMOUNTS = Scale(4.0, 1e-3, 1e6)
_MATRICES_A_LEAF = 30


class Amounts(NamedTuple):
    """The k for means and for covariances, in rows.

    A covariance's overall size, its volume, is one number that every output shows. So it need
    borrow little, and taking it apart keeps a loud leaf from drowning the correlations of the rest.
    """

    mean: float = 10.0
    covariance: float = 100.0
    volume: float = 5.0


class Moments(NamedTuple):
    """Each leaf's weight, mean and covariance."""

    sizes: Floats
    means: Floats
    covariances: Floats


def borrow(tree: Tree, own: Moments, amounts: Amounts) -> Moments:
    """The leaves after borrowing; their sizes are the rows that each covariance is now worth."""
    for_means, for_shapes, for_volumes = (shares(tree, own.sizes, k) for k in amounts)
    variances = own.covariances.diagonal(axis1=1, axis2=2)
    volumes = np.mean(variances / (own.sizes @ variances / own.sizes.sum()), axis=1)
    shapes = np.tensordot(for_shapes / volumes, own.covariances, 1)
    covariances = shapes * (for_volumes @ volumes)[:, np.newaxis, np.newaxis]
    return Moments(1 / (for_shapes**2 @ (1 / own.sizes)), for_means @ own.means, covariances)


def shares(tree: Tree, sizes: Floats, k: float) -> Floats:
    """Row i has the share that each leaf's rows make up of leaf i's estimate."""
    under = tree.leaves_under * sizes
    totals = under.sum(axis=1, keepdims=True)
    mixed = under / totals
    for node, _, *children in tree.branches():
        mixed[children] = (under[children] + k * mixed[node]) / (totals[children] + k)
    return mixed[tree.leaves]


class Leaves(NamedTuple):
    """The leaves in the outputs' units, how to fit their graphs, and the rows as last seen.

    ``borrowed`` has the shares of each leaf's mean, volume and correlations that come from outside
    it. ``rows`` have no missing values, and ``weights`` are the rows' own times Student's;
    a covariance is ``widening`` times their scatter.
    """

    moments: Moments
    regularization: Regularization
    dof: float
    borrowed: Floats
    rows: Floats
    weights: Floats
    widening: float


class _Completed(NamedTuple):
    """Rows with conditional means for missing values, and for each leaf what those leave out."""

    rows: Floats
    uncertainty: Floats
    tails: Tails
    tilts: Floats  # Student's weights


def require_room(n_leaves: int, n_outputs: int) -> None:
    """Refuse leaves whose matrices, one for each fold, would not fit in memory."""
    require_memory(
        8.0 * n_outputs**2 * _MATRICES_A_LEAF * n_leaves,
        f"A tree of {n_leaves:,} or more leaves on {n_outputs:,} outputs",
        "Keep fewer outputs, or limit the tree with max_depth or min_samples_leaf.",
    )


def leaf_folds(labels: Ints, order: Ints, groups: Ints | None) -> Ints:
    """Divide each leaf's rows: by group, or else into stretches of ``order``."""
    if groups is not None and groups.max() < _N_FOLDS - 1:
        groups = None
    return make_folds(order, _N_FOLDS, classes=labels, groups=groups)


def estimate_leaves(
    tree: Tree,
    outputs: Floats,
    weights: Floats,
    labels: Ints,
    folds: Ints,
    *,
    shrinkage: float | None,
    student: bool,
    refit: bool,
) -> Leaves:
    """Borrow ``shrinkage`` rows from each parent, or if that is None what held-out rows favour."""
    require_room(len(tree.leaves), outputs.shape[1])
    origin, scale = observed_mean(outputs), np.sqrt(floor_variances(observed_variance(outputs)))
    # A leaf's weights add up to its effective number of rows, by Kish's formula.
    weights = weights * (np.bincount(labels, weights) / np.bincount(labels, weights**2))[labels]
    columns = sort_columns(outputs)  # the rough fits that judge a choice depend on their order
    standard, back = ((outputs - origin) / scale)[:, columns], np.argsort(columns)
    validation = _Validation(tree, standard, weights, labels, folds, student)
    amounts = Amounts() if shrinkage is None else Amounts(shrinkage, shrinkage, shrinkage)
    choice, state = Regularization.first(False), validation.start()
    for _ in range(_ROUNDS_BEFORE_THE_SEARCH):
        state = validation.update(state, amounts, choice)
    amounts, choice = validation.choose(state, amounts, shrinkage is None, refit)
    state = validation.update(state, amounts, choice)

    own = validation.moments(state, validation.cells)
    sizes, means, covariances = borrow(tree, own, amounts)
    means, covariances = means[:, back], covariances[:, back][:, :, back]
    widening = covariance_over_scatter(state.tails.dof) * state.tails.spread
    parts = amounts.mean, amounts.volume, amounts.covariance
    return Leaves(
        Moments(sizes, origin + scale * means, covariances * np.outer(scale, scale) * widening),
        choice,
        state.tails.dof,
        np.column_stack([1 - shares(tree, own.sizes, k).diagonal() for k in parts]),
        origin + scale * state.rows[:, back],
        weights * state.tilts / (np.bincount(labels, state.tilts) / np.bincount(labels))[labels],
        widening,
    )


class _Validation:
    """Standardised rows, in a cell for each fold and leaf."""

    def __init__(
        self, tree: Tree, rows: Floats, weights: Floats, labels: Ints, folds: Ints, student: bool
    ) -> None:
        self.tree, self.rows, self.weights, self.student = tree, rows, weights, student
        self.cells: list[Ints] = np.split(
            np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1]
        )
        self.tests = [[it[folds[it] == fold] for it in self.cells] for fold in range(_N_FOLDS)]
        # A leaf that lies in one fold, as one person's visits do, cannot be held out.
        self.trains = [
            [it[folds[it] != fold] if (folds[it] != fold).any() else it for it in self.cells]
            for fold in range(_N_FOLDS)
        ]
        self.n_seen = np.maximum(np.sum(rows == rows, axis=1), 1)
        # An output on a grid, such as a rare yes or no, is never surer than its rounding.
        steps = np.diff(np.sort(rows, axis=0), axis=0)
        self.floors = np.minimum(np.min(steps, axis=0, where=steps > 0, initial=4.0) ** 2 / 12, 1)

    def start(self) -> _Completed:
        """Fill missing values from each leaf's mean and one covariance."""
        (n, p), means = self.rows.shape, np.empty_like(self.rows)
        for cell in self.cells:
            means[cell] = observed_mean(self.rows[cell])
        filled = means + impute(self.rows - means, draw=False)
        return _Completed(filled, np.zeros((len(self.cells), p, p)), Tails(), np.ones(n))

    def moments(self, state: _Completed, cells: list[Ints]) -> Moments:
        """Student's weights only move weight between the rows of a cell."""
        sizes, means, covariances = [], [], state.uncertainty.copy()
        for cell, covariance in zip(cells, covariances, strict=True):
            weights = self.weights[cell] * state.tilts[cell]
            weights /= weights.sum()
            sizes.append(self.weights[cell].sum())
            means.append(weights @ state.rows[cell])
            centered = (state.rows[cell] - means[-1]) * np.sqrt(weights)[:, np.newaxis]
            covariance += centered.T @ centered
            # An output that is constant here may not stay so: it gets one row's worth of variance.
            variances = np.where(
                covariance.diagonal() > 1e-20, covariance.diagonal(), 1 / len(cell)
            )
            np.fill_diagonal(covariance, np.maximum(variances, self.floors))
        return Moments(np.array(sizes), np.array(means), covariances)

    def update(self, state: _Completed, amounts: Amounts, choice: Regularization) -> _Completed:
        """One round of expectation–maximisation."""
        if not self.student and not np.isnan(self.rows).any():
            return state
        filled, uncertainty = state.rows.copy(), np.zeros_like(state.uncertainty)
        distances = np.empty(len(filled))
        for train, test in zip(self.trains, self.tests, strict=True):
            leaves = borrow(self.tree, self.moments(state, train), amounts)
            for leaf, (cell, size, mean, covariance) in enumerate(zip(test, *leaves, strict=True)):
                precision = rough_precision(covariance, choice, size)
                weights = self.weights[cell] / self.weights[self.cells[leaf]].sum()
                centered, doubt, _ = condition(self.rows[cell] - mean, precision, weights)
                filled[cell], uncertainty[leaf] = mean + centered, uncertainty[leaf] + doubt
                distances[cell] = np.einsum("ij,ij->i", centered @ precision, centered)
        tails = fit_tails(distances, self.n_seen, self.weights) if self.student else Tails()
        return _Completed(filled, uncertainty, tails, tails.weights(distances, self.n_seen))

    def choose(
        self, state: _Completed, start: Amounts, borrows: bool, refit: bool
    ) -> tuple[Amounts, Regularization]:
        """Search the amounts and then the strength, for a plain lasso and for a refitted one."""
        folds, p = [self.moments(state, train) for train in self.trains], self.rows.shape[1]

        @cache
        def means(k: float) -> list[Floats]:
            return [shares(self.tree, own.sizes, k) @ own.means for own in folds]

        @lru_cache(3)
        def roots(amounts: Amounts, choice: Regularization) -> Floats:
            mixed = (borrow(self.tree, own, amounts) for own in folds)
            return np.linalg.cholesky(
                [
                    list(map(rough_precision, it.covariances, repeat(choice), it.sizes))
                    for it in mixed
                ]
            )

        @cache
        def cost(amounts: Amounts, choice: Regularization) -> float:
            distances, log_dets = np.empty((2, len(self.rows)))
            factors = roots(amounts._replace(mean=0), choice)
            for fold in zip(self.tests, means(amounts.mean), factors, strict=True):
                for cell, mean, root, doubt in zip(*fold, state.uncertainty, strict=True):
                    white = (state.rows[cell] - mean) @ root
                    unseen = np.vdot(doubt @ root, root) if doubt.any() else 0.0
                    distances[cell] = np.einsum("ij,ij->i", white, white) + unseen
                    log_dets[cell] = np.log(root.diagonal()).sum()
            spread, sizes = 1.0, np.array([p])
            if self.student:  # one factor on all covariances is free
                tilts = self.weights * state.tails.weights(distances, sizes)
                spread = max(tilts @ distances / tilts.sum() / p, 1e-3)
            kernels = log_kernel(distances / spread, sizes, state.tails.dof)
            return -float(self.weights @ (log_dets + kernels - p / 2 * np.log(spread)))

        def best_for(refit: bool) -> tuple[Amounts, Regularization]:
            amounts, choice = start, Regularization.first(refit)
            if borrows and len(self.cells) > 1:
                scales = {"mean": _AMOUNTS, "covariance": _AMOUNTS}
                amounts = minimize(partial(cost, choice=choice), amounts, scales)
            return amounts, tune_strength(partial(cost, amounts), refit)

        return min(map(best_for, {False, refit}), key=lambda pair: cost(*pair))
