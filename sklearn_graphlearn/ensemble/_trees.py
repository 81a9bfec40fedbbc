"""Boosted trees whose number of rounds is chosen on given folds."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from .._process import ProgressBar, keep_start_method, thread_pools
from .._threads import Threads
from .._typing import Floats, Ints
from ..selection import Split
from ..tables import distinct_rows

_FIRST_ROUNDS = 40
_LEAST_GAIN = 0.01  # in the held-out loss, from doubling the rounds
_ROWS_A_LEAF = 10
_N_BINS = 255  # the most that scikit-learn's trees take
_SHARE_TO_VOTE = 2 / 3  # of the rows, which a fold's booster must see; not so early in a series


def _one_openmp_thread() -> Any:
    """Limit the calling thread alone. OpenMP's idle threads spin, ruinously on a busy core."""
    return thread_pools().select(user_api="openmp").limit(limits=1)


class BoostedTrees:
    """The mean of a booster for each fold and one on all rows, cut off at the best round.

    ``booster`` is one of scikit-learn's histogram boosters, with ``warm_start``. A classifier's
    target is the position of the class, among ``n_outputs``.
    """

    def __init__(self, booster: Any, n_outputs: int) -> None:
        self._template, self._n_outputs = booster, n_outputs

    @keep_start_method()
    def fit_predict(
        self,
        inputs: Floats,
        target: Any,
        weights: Floats,
        splits: Sequence[Split],
        threads: Threads,
        verbose: int,
    ) -> Floats:
        """Fit, and return the predictions of each split's held-out rows, one after another."""
        self._cuts = [_cut_points(column) for column in inputs.T]
        bins = self._bin(inputs)

        def member(number: int, rows: Ints) -> _Member:
            seed = self._template.random_state + number
            booster = clone(self._template).set_params(random_state=seed)
            return _Member(booster, bins[rows], target[rows], weights[rows])

        members = [member(number, train) for number, (train, _) in enumerate(splits)]

        def losses_of(start: int, stop: int, rounds: int) -> Floats:
            total = np.zeros(rounds)
            with _one_openmp_thread():
                for own, (_, test) in zip(members[start:stop], splits[start:stop], strict=True):
                    stages = self._stages(own.grow(rounds), bins[test])
                    total += [weights[test] @ self._loss(stage, target[test]) for stage in stages]
            return total

        most = self._template.max_iter
        rounds = min(_FIRST_ROUNDS, most)
        with ProgressBar(desc="boosting", total=most, unit="round", disable=not verbose) as bar:
            while True:
                shares = threads.over_ranges(partial(losses_of, rounds=rounds), len(splits))
                losses = np.sum(shares, axis=0)
                bar.update(rounds - bar.n)
                if (
                    rounds == most
                    or losses.min() >= (1 - _LEAST_GAIN) * losses[: rounds // 2].min()
                ):
                    break
                rounds = min(2 * rounds, most)
        self.n_rounds = int(np.argmin(losses)) + 1

        with _one_openmp_thread():
            self._boosters = [member(len(splits), np.arange(len(bins))).grow(self.n_rounds)]
            held_out = []
            for own, (train, test) in zip(members, splits, strict=True):
                held_out.append(self._predict_with(own.booster, bins[test]))
                if weights[train].sum() > _SHARE_TO_VOTE * weights.sum():
                    self._boosters.append(own.booster)
        return np.concatenate(held_out)

    @keep_start_method()
    def predict(self, inputs: Floats) -> Floats:
        """Return a column of predictions, or one of probabilities for each class."""
        bins = self._bin(inputs)
        with _one_openmp_thread():
            return np.mean([self._predict_with(each, bins) for each in self._boosters], axis=0)

    def _bin(self, inputs: Floats) -> Floats:
        """Bin once; a booster would do so anew for each batch of rounds, slowly under weights."""
        pairs = zip(self._cuts, inputs.T, strict=True)
        bins = np.column_stack([np.searchsorted(cuts, column) for cuts, column in pairs])
        return np.where(np.isnan(inputs), np.nan, bins)

    def _predict_with(self, booster: Any, bins: Floats) -> Floats:
        return next(islice(self._stages(booster, bins), self.n_rounds - 1, None))

    def _stages(self, booster: Any, bins: Floats) -> Iterator[Floats]:
        if not is_classifier(booster):
            return (stage[:, None] for stage in booster.staged_predict(bins))
        widen = np.eye(self._n_outputs)[booster.classes_]  # a fold may lack a rare class
        return (stage @ widen for stage in booster.staged_predict_proba(bins))

    def _loss(self, predicted: Floats, target: Any) -> Floats:
        if is_classifier(self._template):
            return -np.log(predicted[np.arange(len(target)), target].clip(np.finfo(float).eps))
        return np.square(predicted[:, 0] - target)


class _Member:
    """One booster, with its rows. Repeats are merged, so that a weight of 2 is a row twice."""

    def __init__(self, booster: Any, bins: Floats, target: Any, weights: Floats) -> None:
        numbers, first = distinct_rows(np.column_stack([target, bins]))
        merged = np.bincount(numbers, weights)
        self._bins, self._target = bins[first], target[first]
        self._bins[:, np.isnan(self._bins).all(axis=0)] = 0  # a booster cannot bin nothing
        self._weights = merged / merged.mean() if np.ptp(merged) else None
        least_rows = int(np.clip(len(first) // 20, 1, _ROWS_A_LEAF))
        self.booster = booster.set_params(min_samples_leaf=least_rows)

    def grow(self, rounds: int) -> Any:
        """Add trees until there are ``rounds``, and return the booster."""
        return self.booster.set_params(max_iter=rounds).fit(self._bins, self._target, self._weights)


def _cut_points(column: Floats) -> Floats:
    """Return midpoints between distinct values, with equally many of those between them."""
    values = np.unique(column[~np.isnan(column)])
    cuts = values[:-1] + np.diff(values) / 2
    if len(cuts) < _N_BINS:
        return cuts
    return cuts[np.arange(1, _N_BINS) * len(cuts) // _N_BINS]
