"""What the boosted regressor and classifier share: one set of folds, and a blend."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.optimize import nnls
from sklearn.base import is_classifier
from sklearn.utils import (
    Tags,
    _safe_indexing,
    check_consistent_length,
    check_random_state,
    check_scalar,
)
from sklearn.utils.validation import check_is_fitted

from .._estimator import Estimator
from .._proportions import are_proportions
from .._threads import Threads
from .._typing import Bools, Floats, Ints
from .._validation import check_number, check_sample_weight, fitting, read_rows, read_target
from ..graph import RowMapper, new_mapper
from ..selection import (
    Dataset,
    PathFolds,
    SeenRows,
    Split,
    choose_scorer,
    make_splits,
    read_classes,
    with_loose_tol,
)
from ..tables import distinct_rows, sort_columns
from ._encoding import Directions, TableEncoder
from ._trees import BoostedTrees

_MANY_ROWS, _FOLDS_OF_MANY_ROWS = 5000, 2  # so few of the default folds are then enough to tune on
_ROWS_FOR_THREADS = 50_000  # on fewer, growing a tree is mostly Python, and threads only queue
_LEAVES, _ROWS_FOR_A_LEAF = (24, 48), 400
_TOL = 1e-3  # of the lasso; a closer solve changes no prediction
_BITS = 24  # of the lasso's predictions that the trees see
_TRUST = 0.5  # in the weights that the folds choose; the rest is shared equally


class BoostingData(NamedTuple):
    """The rows of one fit, and their folds."""

    X: Any
    y: Any
    weights: Floats
    codes: Floats  # X as numbers
    originals: Ints  # the first row of which each is a copy
    lasso_splits: list[Split]  # which hold out every row
    tree_splits: list[Split]  # the first of those, on which all is tuned
    threads: Threads

    @property
    def held_out(self) -> Ints:
        """The rows that the trees' folds predict, in the order in which they do."""
        return np.concatenate([test for _, test in self.tree_splits])


class BaseBoostedNetworkLasso(Estimator, ABC):
    """A network lasso, trees that build on its out-of-fold predictions, and plain trees."""

    _lasso_type: Callable[..., Any]
    _new_booster: Callable[..., Any]

    def __init__(
        self,
        *,
        graph: RowMapper | None = None,
        cv: Any = None,
        learning_rate: float = 0.1,
        max_iter: int = 320,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self.graph = graph
        self.cv = cv
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Choose alpha, the rounds and the blend on one set of folds, and fit on all rows.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            Numbers, text, categories or dates, with or without gaps, and the columns that
            ``graph`` reads.
        y : array-like of shape (n_rows,)
            The target.
        groups : array-like of shape (n_rows,), default=None
            Labels for the splitter. The default folds keep each group together.
        sample_weight : array-like of shape (n_rows,), default=None
            The weight of each row, in any unit, in the fits and in the folds' scores.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        with fitting(self):
            check_number(self.learning_rate, "learning_rate", allow_zero=False)
            check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
            X, y = read_rows(self, X, y, reset=True), read_target(y)
            check_consistent_length(X, y, groups)
            if is_classifier(self) and are_proportions(y):
                raise ValueError(
                    "y holds proportions, and the trees need classes. Give a row for the failures "
                    "and one for the successes, with their numbers as sample_weight."
                )
            weights = check_sample_weight(sample_weight, len(y))
            given = X, y
            if not (kept := weights > 0).all():  # such a row may hold any value
                X, y, weights = _safe_indexing(X, kept), y[kept], weights[kept]
            self._encoder = TableEncoder(X, new_mapper(self.graph), weights)
            codes = self._encoder.code(X)
            # The trees draw columns by their positions, on which no result should depend.
            self._order = sort_columns(codes[distinct_rows(codes)[1]])
            encoded = self._encoder.for_lasso(X, self._encoder.features(codes))
            weighted = {"sample_weight": weights}
            dataset = Dataset(encoded, y, weighted, weighted)
            lasso = self._lasso_type(graph=self._encoder.graph, tol=_TOL)
            whole = dataset.prepare(lasso)  # finds faults before any long work

            originals = SeenRows(lasso, encoded).originals(y)
            splits, lasso_splits = self._split(*given, groups, kept, originals)
            is_large = self.cv is None and groups is None and len(y) > _MANY_ROWS
            tree_splits = splits[:_FOLDS_OF_MANY_ROWS] if is_large else splits
            loose, consensus = with_loose_tol(lasso), whole.alpha_critical
            with Threads(self.n_jobs) as threads:
                folds = PathFolds(loose, dataset, tree_splits, threads, consensus)
                scorer, _ = choose_scorer(lasso, None, dataset, proper=True)
                self.alpha_ = folds.search(whole, "auto", scorer, "plateau", self.verbose)
                self.lasso_ = whole.fit(self.alpha_)
                self._directions = Directions(self.lasso_.mapper_)
                # Afresh, since the walk's rough fits still bear the marks of where they began.
                folds = PathFolds(loose, dataset, lasso_splits, threads, consensus)
                training = BoostingData(
                    X, y, weights, codes, originals, lasso_splits, tree_splits, threads
                )
                self._fit_trees(training, self._tree_inputs(encoded, codes), folds)
        return self

    def encode(self, X: Any) -> Any:
        """Return X as ``lasso_`` takes it: dummies for text, days for dates, and gaps filled."""
        return self._read(X)[2]

    def local_coef(self, X: Any) -> pd.DataFrame:
        """Return the linear model of ``lasso_`` at each row of X. The trees are not in it."""
        encoded = self.encode(X)
        return self.lasso_.local_coef(encoded)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    @abstractmethod
    def _fit_trees(self, training: BoostingData, inputs: Floats, folds: PathFolds) -> None:
        """Fit the rest, given the trees' inputs and the lasso's folds."""

    def _split(
        self, X: Any, y: Any, groups: Any, kept: Bools, originals: Ints
    ) -> tuple[list[Split], list[Split]]:
        """Return the splits of ``cv``, in positions among the ``kept`` rows, alone and completed.

        Default folds complete them for rows that they never hold out, such as the first of a
        series. A row without which a single class is left is predicted from all rows.
        """
        positions, among_all = np.cumsum(kept) - 1, np.arange(len(y))
        among_all[kept] = among_all[kept][originals]
        options: dict[str, Any] = {
            "classes": read_classes(self, y),
            "originals": among_all,
            "is_scored": kept,
        }

        def split(cv: Any, **params: Any) -> list[Split]:
            splits = make_splits(cv, X, y, random_state=self.random_state, **options, **params)
            return [(positions[train[kept[train]]], positions[test]) for train, test in splits]

        given, rows = split(self.cv, groups=groups), np.arange(len(originals))
        completed, untested = list(given), np.setdiff1d(rows, np.hstack([s[1] for s in given]))
        if len(untested):
            for train, test in [*split(None, groups=groups), *split(None), (rows, rows)]:
                if len(test := np.intersect1d(test, untested)):
                    completed.append((train, test))
                    untested = np.setdiff1d(untested, test)
        return given, completed

    def _read(self, X: Any) -> tuple[Any, Floats, Any]:
        """Check new rows, and return them, their codes, and the table for ``lasso_``."""
        check_is_fitted(self)
        X = read_rows(self, X, reset=False)
        codes = self._encoder.code(X)
        return X, codes, self._encoder.for_lasso(X, self._encoder.features(codes))

    def _tree_inputs(self, encoded: Any, codes: Floats) -> Floats:
        return np.hstack([codes[:, self._order], self._directions.project(encoded)])

    def _at_mean(self, X: Any, means: Floats) -> Any:
        """Return the mean row at each place of X; a lasso's prediction there is the local level."""
        return self._encoder.for_lasso(X, np.tile(means, (len(X), 1)))

    def _cross_predict(
        self,
        training: BoostingData,
        folds: PathFolds,
        means: Floats,
        predict: Callable[..., Floats],
    ) -> Floats:
        """Return ``predict(lasso, X, mean row)`` for each row, from the folds that held it out."""
        at_mean, tests = self._at_mean(training.X, means), [s[1] for s in training.lasso_splits]
        predictions = [
            predict(lasso, X, _safe_indexing(at_mean, test))
            for (lasso, X), test in zip(folds.fits_at(self.alpha_), tests, strict=True)
        ]
        by_row = pd.DataFrame(np.concatenate(predictions)).groupby(np.concatenate(tests))
        predicted = by_row.mean().to_numpy()
        # The solver's last digits must not part equal predictions, or the trees would cut there.
        unit = 2.0 ** (np.frexp(np.ptp(predicted) or predicted.max())[1] - _BITS)
        return np.round(predicted / unit) * unit

    def _boost(
        self, training: BoostingData, inputs: Floats, target: Any, n_outputs: int = 1, **params: Any
    ) -> tuple[BoostedTrees, Floats]:
        """Fit trees, and return them with their predictions of ``training.held_out``."""
        is_category = np.take(self._encoder.is_category, self._order)
        booster = self._new_booster(
            learning_rate=self.learning_rate,
            max_iter=self.max_iter,
            max_leaf_nodes=int(np.clip(len(inputs) // _ROWS_FOR_A_LEAF, *_LEAVES)),
            categorical_features=np.flatnonzero(is_category).tolist() or None,
            early_stopping=False,
            warm_start=True,
            random_state=check_random_state(self.random_state).randint(2**30),
            **params,
        )
        threads = training.threads if len(inputs) > _ROWS_FOR_THREADS else Threads(1)
        trees = BoostedTrees(booster, n_outputs)
        predicted = trees.fit_predict(
            inputs, target, training.weights, training.tree_splits, threads, self.verbose
        )
        return trees, predicted


def blend_weights(predictions: Sequence[Floats], truth: Floats, weights: Floats) -> Floats:
    """Return shares that sum to 1, halfway from equal ones to those of least squared error."""
    errors = np.column_stack(
        [((each - truth) * np.sqrt(weights)[:, None]).ravel() for each in predictions]
    )
    errors /= np.linalg.norm(errors) or 1
    # The error scales with the shares, so it is enough to ask softly for a sum of 1, and divide.
    best = nnls(np.vstack([errors, np.ones(len(predictions))]), np.r_[np.zeros(len(errors)), 1])[0]
    return _TRUST * best / best.sum() + (1 - _TRUST) / len(predictions)
