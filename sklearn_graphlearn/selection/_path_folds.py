"""The folds of a path: each is prepared once, and then walks from alpha to alpha."""

import time
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.utils import _safe_indexing, get_tags  # public, in spite of its name

from .._process import ProgressBar
from .._threads import Threads
from .._typing import Floats, Ints
from ._alphas import select, spend_alphas, tabulate, walk_alphas
from ._fitters import PathFitter
from ._folds import Split
from ._wrappers import innermost, parameter_name, read_classes

Scorer = Callable[..., float]
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_LONG_TASK = 0.03  # seconds; a shorter fit is mostly Python, and threads would queue for its lock
_LOOSENING, _LOOSEST_TOL = 100, 1e-2  # predictions settle long before the objective does


class Dataset(NamedTuple):
    """Rows, with the keyword arguments that fitting and scoring on them take."""

    X: Any
    y: Any
    fit_params: dict[str, Any]
    score_params: dict[str, Any]

    def take(self, rows: Ints) -> "Dataset":
        """Select rows, also from each argument that has a value a row."""

        def select_rows(value: Any) -> Any:
            is_list = isinstance(value, list | tuple)
            shape = (len(value),) if is_list else getattr(value, "shape", ())
            return _safe_indexing(value, rows) if shape[:1] == (len(self.y),) else value

        return Dataset(
            _safe_indexing(self.X, rows),
            _safe_indexing(self.y, rows),
            {name: select_rows(value) for name, value in self.fit_params.items()},
            {name: select_rows(value) for name, value in self.score_params.items()},
        )

    def prepare(self, estimator: Any) -> PathFitter:
        """Do the work that all alphas share."""
        return PathFitter(estimator, self.X, self.y, self.fit_params)


Fold = Split | tuple[Dataset, Dataset]  # the training and test rows, or data made for the purpose


class PathFold:
    """An estimator prepared on one fold's training rows, and the rows that it is scored on."""

    def __init__(self, estimator: Any, data: Dataset, fold: Fold, alpha_critical: float) -> None:
        train, test = (part if isinstance(part, Dataset) else data.take(part) for part in fold)
        if get_tags(estimator).input_tags.pairwise:  # a kernel has a column for each training row
            train, test = (
                part._replace(X=_safe_indexing(part.X, fold[0], axis=1)) for part in (train, test)
            )
        self.held_out, self._alpha_critical = test, alpha_critical
        self._estimator, self._targets = estimator, (data.y, train.y, test.y)
        self._fitter = train.prepare(estimator)
        self._fitter.hold_out(test.X)
        self._fits: dict[float, Any] = {}

    def fit(self, alpha: float, keep: float | None = None) -> Any:
        """Fit at ``alpha`` from the nearest kept fit.

        Fits are large, so only this one, the one at ``keep`` and the next below that remain.
        """
        if alpha >= self._alpha_critical:
            return self._fitter.fit(np.inf)  # quick, and a poor start for any other alpha
        if alpha not in self._fits:
            # Of two that are equally near, the lower one came from the other, and can interpolate.
            nearest = max(
                self._fits, key=lambda a: min(1.01 * a, alpha) / max(a, alpha), default=np.nan
            )
            self._fits[alpha] = self._fitter.fit(alpha, self._fits.get(nearest))
        kept = [a for a in sorted(self._fits) if keep is not None and a <= keep][-2:]
        self._fits = {a: self._fits[a] for a in (*kept, alpha)}
        return self._fits[alpha]

    def score(self, alpha: float, scorer: Scorer, keep: float | None) -> float:
        """Fit at ``alpha``, and score on the held-out rows."""
        fitted = self.fit(alpha, keep)
        X, y, _, params = self.held_out
        try:
            return scorer(fitted, X, y, **params)
        except ValueError:
            if not self._lacks_a_class():
                raise
            return np.nan  # some scorers refuse such a fold, which is then passed over
        except TypeError as error:
            if "sample_weight" not in params or "sample_weight" not in str(error):
                raise
        warnings.warn("The scorer takes no sample_weight, so scores are unweighted.", stacklevel=2)
        del params["sample_weight"]
        return self.score(alpha, scorer, keep)

    def _lacks_a_class(self) -> bool:
        if read_classes(self._estimator, self._targets[0]) is None:
            return False
        n_classes, *in_parts = (len(pd.unique(np.ravel(y))) for y in self._targets)
        return min(in_parts) < n_classes


class PathFolds:
    """All folds of a cross-validation, which go from alpha to alpha in step.

    From ``alpha_critical`` on, each fold of a network lasso is taken to be in consensus.
    """

    def __init__(
        self,
        estimator: Any,
        data: Dataset,
        splits: Sequence[Fold],
        threads: Threads,
        alpha_critical: float = np.inf,
    ) -> None:
        self._threads, self._tasks_are_long = threads, False
        self._folds = self._map(
            partial(PathFold, estimator, data, alpha_critical=alpha_critical), splits
        )
        self.scores: dict[float, Floats] = {}

    def search(
        self, whole: PathFitter, alphas: Any, scorer: Scorer, selection: str, verbose: int
    ) -> float:
        """Fill ``scores`` for ``alphas``, as `RegularizationPath` takes them; return the choice."""
        with ProgressBar(unit="alpha", disable=not verbose) as bar:

            def score(alpha: float) -> Floats:
                best = max(self.scores, key=lambda tried: self.scores[tried].mean(), default=None)
                in_fold = partial(PathFold.score, alpha=alpha, scorer=scorer, keep=best)
                self.scores[alpha] = np.array(self._map(in_fold, self._folds), dtype=float)
                bar.update()
                return self.scores[alpha]

            if isinstance(alphas, str):
                walk_alphas(*whole.alpha_range(), selection, score)
            elif isinstance(alphas, Integral):
                spend_alphas(*whole.alpha_range(), int(alphas), score)
            else:
                for alpha in np.unique(alphas)[::-1].tolist():
                    score(alpha)
        tried, scores = tabulate(self.scores)
        return float(tried[select(tried, scores, selection)])

    def fits_at(self, alpha: float, n_folds: int | None = None) -> list[tuple[Any, Any]]:
        """Return the estimator at ``alpha`` of the first ``n_folds`` folds, with its held-out X."""
        return self._map(lambda fold: (fold.fit(alpha), fold.held_out.X), self._folds[:n_folds])

    def _map(self, function: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
        """Share the items among the threads, if the last ones took long enough to gain by it."""
        config, seconds = get_config(), []

        def work(start: int, stop: int) -> list[Outcome]:
            outcomes = []
            with config_context(**config):
                for item in items[start:stop]:
                    began = time.thread_time()
                    outcomes.append(function(item))
                    seconds.append(time.thread_time() - began)
            return outcomes

        count = len(items)
        shares = (
            self._threads.over_ranges(work, count) if self._tasks_are_long else [work(0, count)]
        )
        self._tasks_are_long = bool(np.median(seconds) > _LONG_TASK)
        return [outcome for share in shares for outcome in share]


def with_loose_tol(estimator: Any) -> Any:
    """Return a copy of a network lasso that is solved only as closely as its predictions need."""
    tol = innermost(estimator).tol
    loose = max(tol, min(_LOOSENING * tol, _LOOSEST_TOL))
    return clone(estimator).set_params(**{parameter_name(estimator, "tol"): loose})
