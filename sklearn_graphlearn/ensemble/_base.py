"""What the boosted regressor and classifier share: a lasso, two sets of trees, and a blend."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from copy import deepcopy
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.optimize import nnls
from sklearn.base import is_classifier
from sklearn.utils import Tags, _safe_indexing, check_consistent_length, check_scalar
from sklearn.utils.validation import check_is_fitted

from .._estimator import Estimator
from .._threads import Threads
from .._typing import Bools, Floats, Ints
from .._validation import (
    check_number,
    check_sample_weight,
    draw_seed,
    fitting,
    read_rows,
    read_target,
)
from ..graph import RowMapper, new_mapper
from ..linear_model import NetworkLassoRegressor
from ..losses import SmoothLoss, expand
from ..selection import SeenRows, Split, make_splits, read_classes
from ..tables import Term, center_and_spread, distinct_rows, sort_columns
from ._encoding import Directions, TableEncoder
from ._lasso import LassoPath, Limits, Training, apply_models, find_trends
from ._trees import Bins, Boosting, BoostingRows

_MANY_SCORES, _FOLDS_OF_MANY = 5000, 2  # so few of the default folds are then enough to tune on
_ROWS_FOR_THREADS = 5000  # on fewer, growing a tree is mostly Python, and threads only queue
_BITS = 24  # of the lasso's scores that the trees see
# How much of the lasso each set of trees starts from. With all of it they would stop at once: its
# errors on neighbours in different folds mirror each other, so they seem not worth learning.
_LASSO_SHARES = 0.5, 0.0
_ROWS_TO_TRUST = 1000  # held out, at which the blend is halfway from equal shares to the best
_WINDOW = 0.25  # standard deviations each way, over which a slope is taken: trees are stairs


class Link(NamedTuple):
    """The scale on which the lasso and the trees add up their scores."""

    loss: SmoothLoss
    null: Floats  # the scores of a model that knows only the mean
    low: float  # the bounds on any score
    high: float

    def clip(self, scores: Floats) -> Floats:
        """Keep scores within their bounds."""
        return scores.clip(self.low, self.high)


class BaseBoostedNetworkLasso(Estimator, ABC):
    """A network lasso, trees that build on its out-of-fold scores, and plain trees."""

    def __init__(
        self,
        *,
        graph: RowMapper | None = None,
        cv: Any = None,
        learning_rate: float = 0.1,
        max_iter: int = 600,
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
        with fitting(self), Threads(self.n_jobs) as threads:
            check_number(self.learning_rate, "learning_rate", allow_zero=False)
            check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
            X, y = read_rows(self, X, y, reset=True), read_target(y)
            check_consistent_length(X, y, groups)
            weights = check_sample_weight(sample_weight, len(y))
            given, targets = (X, y), self._read_targets(y, weights)
            if not (kept := weights > 0).all():  # such a row may hold any value
                X, y, weights = _safe_indexing(X, kept), y[kept], weights[kept]
            encoder = TableEncoder(X, new_mapper(self.graph), weights, targets.shape[1])
            codes = encoder.code(X)
            table = encoder.for_lasso(X, encoder.features(encoder.add_effects(codes)))
            originals = SeenRows(NetworkLassoRegressor(graph=encoder.graph), table).originals(y)
            splits, all_splits = self._split(*given, groups, kept, originals)
            if self.cv is None and groups is None and targets.size > _MANY_SCORES:
                splits = splits[:_FOLDS_OF_MANY]
            codes = encoder.learn_effects(codes, targets, all_splits)
            training = Training(X, y, weights, codes, originals, all_splits, splits, threads)
            self._fit_parts(training, *self._choose_scale(encoder, training, targets))
            self._training_rows = deepcopy(X)
        return self

    def encode(self, X: Any) -> Any:
        """Return X as ``lasso_`` takes it: all numbers, with no gaps, and none far out of range."""
        X, codes = self._read(X)
        features = self._encoder.features(self._encoder.add_effects(codes))
        return self._encoder.for_lasso(X, self._limits.clip(features))

    def local_coef(self, X: Any) -> pd.DataFrame:
        """Return what one more unit of each feature adds to the whole model, at each row of X.

        A number's slope is taken over a quarter of its standard deviation each way, or to its next
        values. A dummy's is the change from the commonest category, and a date's is for a day. With
        ``intercept``, the last column, x·coef + intercept is the prediction or, for a classifier,
        the log-odds. With more than two classes the columns have two levels, class and feature.
        """
        X, codes = self._read(X)
        terms, rest, slopes = self._encoder.units, self._explain(X, codes), []
        for term in terms.values():
            slopes.append(self._slope(X, codes, term))
            rest = rest - slopes[-1] * self._fill(codes, term)[:, None]
        values = np.stack([*slopes, rest], axis=-1).reshape(len(codes), -1)
        return pd.DataFrame(values, getattr(X, "index", None), self._coef_names())

    def node_coef(self, coefficient: Hashable) -> Floats:
        """Return what a map shows: one column of :meth:`local_coef`, at each node of the graph.

        That is its mean over the node's training rows, or NaN if there are none, in the order of
        ``lasso_.graph_.nodes``. For ``"intercept"`` it is the prediction for a typical row there.
        """
        check_is_fitted(self)
        if coefficient not in (names := self._coef_names().tolist()):
            raise ValueError(f"coefficient must be one of {names}; got {coefficient!r}.")
        (X, codes), terms = self._read(self._training_rows), list(self._encoder.units.values())
        output, position = divmod(names.index(coefficient), len(terms) + 1)
        if position < len(terms):
            values = self._slope(X, codes, terms[position])
        else:
            values = self._explain(X, self._encoder.typical(codes))
        mapper = self.lasso_.mapper_
        nodes = mapper.place(mapper.read(self.encode(X)).keys).nodes[:, 0]
        means = pd.Series(values[:, output]).groupby(nodes).mean()
        return means.reindex(range(mapper.graph_.n_nodes)).to_numpy()[mapper.listing_]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    @abstractmethod
    def _read_targets(self, y: Any, weights: Floats) -> Floats:
        """Check y, and return its rows of positive weight as numbers, with a column an output."""

    @abstractmethod
    def _choose_scale(
        self, encoder: TableEncoder, training: Training, targets: Floats
    ) -> tuple[LassoPath, Link, Floats]:
        """Return the lasso to tune, its scale, and the targets as that scale's loss takes them."""

    @abstractmethod
    def _local_models(self, lasso: Any, table: Any) -> Floats:
        """Return each row's linear model of the scores, as (n_rows, n_outputs, n_features + 1)."""

    @abstractmethod
    def _fit_blend(self, training: Training, inputs: Floats, scores: Floats) -> None:
        """Set ``weights_``, from the three parts' scores for the held-out rows."""

    @abstractmethod
    def _explain(self, X: Any, codes: Floats) -> Floats:
        """Return that of which `local_coef` gives the slopes, with a column an output."""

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

    def _fit_parts(self, training: Training, path: LassoPath, link: Link, y: Floats) -> None:
        """Fit the lasso, the trees and the blend."""
        self.lasso_, fits = path.tune()
        self.alpha_, self._link, self._encoder = self.lasso_.alpha, link, path.encoder
        self._directions = Directions(self.lasso_.mapper_)
        scores, trends, levels = self._cross_predict(training, path.features, fits, y)
        scores = link.clip(scores + trends)

        table = self._encoder.for_lasso(training.X, path.features)
        inputs = self._encoder.for_trees(training.codes)
        # The trees draw columns by their positions, on which no result should depend.
        self._order = sort_columns(inputs[distinct_rows(inputs)[1]])
        inputs = self._tree_inputs(training.codes, table, scores, levels)
        self._bins = Bins(inputs)
        threads = training.threads if len(y) > _ROWS_FOR_THREADS else Threads(1)
        seed = draw_seed(self.random_state)
        boosting = Boosting(
            link.loss, self.learning_rate, self.max_iter, seed, threads, self.verbose
        )
        self._trees, parts = [], [scores[training.held_out]]
        for share, bins in zip(_LASSO_SHARES, self._bin(inputs), strict=True):
            starts = link.null + share * (scores - link.null)
            rows = BoostingRows(bins, y, training.weights, starts)
            trees, held_out = boosting.fit(rows, training.splits, starts + (1 - share) * trends)
            self._trees.append(trees)
            parts.append(held_out)
        self.n_iter_ = max(len(trees.values) for trees in self._trees)
        self._fit_blend(training, inputs, link.clip(np.array(parts)))

    def _cross_predict(
        self, training: Training, features: Floats, fits: list[tuple[Any, Any]], y: Floats
    ) -> Floats:
        """Set the limits, and return `_lasso_scores` for each row from a fold that held it out."""
        models = np.empty((*y.shape, features.shape[1] + 1))
        for (lasso, table), (_, test) in zip(fits, training.all_splits, strict=True):
            models[test] = self._local_models(lasso, table)
        derivatives = expand(self._link.loss, self._link.clip(apply_models(models, features)), y)
        carries_on = find_trends(training, features, models, *derivatives[1:])
        self._limits = Limits.of(features, carries_on)
        self._means = np.average(features, axis=0, weights=training.weights)
        parts = np.empty((3, *y.shape))
        for train, test in training.all_splits:
            limits = Limits.of(features[train], carries_on)
            parts[:, test] = self._lasso_scores(models[test], features[test], limits)
        # The solver's last digits must not part equal scores, or the trees would cut there.
        return np.ldexp(np.round(np.ldexp(parts, _BITS)), -_BITS)

    def _lasso_scores(self, models: Floats, features: Floats, limits: Limits) -> list[Floats]:
        """Return the scores within the range, the trends beyond it, and the mean row's scores."""
        levels = apply_models(models, np.broadcast_to(self._means, features.shape))
        return [*limits.scores(models, features), levels]

    def _tree_inputs(self, codes: Floats, table: Any, scores: Floats, levels: Floats) -> Floats:
        columns = self._encoder.for_trees(codes)[:, self._order]
        return np.hstack([columns, self._directions.project(table), scores, levels])

    def _bin(self, inputs: Floats) -> tuple[Ints, Ints]:
        """Return the bins of the trees that build on the lasso, and those of the plain trees."""
        bins = self._bins(inputs)
        return bins, bins[:, : -2 * len(self._link.null)].copy()

    def _read(self, X: Any) -> tuple[Any, Floats]:
        """Check new rows, and return them with their codes."""
        check_is_fitted(self)
        X = read_rows(self, X, reset=False)
        return X, self._encoder.code(X)

    def _scores(self, X: Any, codes: Floats) -> tuple[Floats, Floats]:
        """Return the three parts' scores for rows at the places of X, and the trees' inputs."""
        codes, link = self._encoder.add_effects(codes), self._link
        features = self._limits.clip(self._encoder.features(codes))
        table = self._encoder.for_lasso(X, features)
        models = self._local_models(self.lasso_, table)
        scores, trends, levels = self._lasso_scores(models, features, self._limits)
        inputs = self._tree_inputs(codes, table, scores := link.clip(scores), levels)
        parts = [
            link.null + share * (scores - link.null) + trees.predict(bins)
            for share, trees, bins in zip(
                _LASSO_SHARES, self._trees, self._bin(inputs), strict=True
            )
        ]
        return link.clip(np.array([scores, *parts]) + trends), inputs

    def _coef_names(self) -> pd.Index:
        names = pd.Index([*self._encoder.units, "intercept"], tupleize_cols=False)
        is_many = is_classifier(self) and len(self.classes_) > 2
        return pd.MultiIndex.from_product([self.classes_, names]) if is_many else names

    def _fill(self, codes: Floats, term: Term) -> Floats:
        values = term(codes)
        return np.where(np.isnan(values), term(self._encoder.typical(codes[:1])), values)

    def _slope(self, X: Any, codes: Floats, term: Term) -> Floats:
        """Return the change in `_explain` over a window around each row, for each unit of it."""
        lower, upper = codes.copy(), codes.copy()
        if term.level is None:
            ends = _window(self._fill(codes, term), term(self._read(self._training_rows)[1]))
            lower[:, term.column], upper[:, term.column] = ends
        else:
            lower[:, term.column], upper[:, term.column] = 0, term.level
        widths = np.subtract(term(upper), term(lower), dtype=float)
        change = self._explain(X, upper) - self._explain(X, lower)
        return change / np.where(widths > 0, widths, 1)[:, None]


def _window(values: Floats, seen: Floats) -> tuple[Floats, Floats]:
    """Return the ends of a window around each value. It leaves the range seen only to reach it."""
    distinct = np.unique(seen := seen[~np.isnan(seen)])
    if len(distinct) < 2:
        return values, values
    spread = np.nan_to_num(center_and_spread(seen[:, None])[1][0], posinf=0)
    half = max(_WINDOW * spread, np.median(np.diff(distinct)))
    low, high = np.minimum(values, distinct[0]), np.maximum(values, distinct[-1])
    return np.maximum(values - half, low), np.minimum(values + half, high)


def blend_weights(predictions: Floats, truth: Floats, training: Training) -> Floats:
    """Return shares that sum to 1: those of least squared error, shrunk towards equal ones.

    ``predictions`` has shape (n_parts, n_held_out, n_outputs).
    """
    rows, count = training.held_out, len(predictions)
    errors = (predictions - truth[rows]) * np.sqrt(training.weights[rows, None])
    errors = errors.reshape(count, -1).T / (np.linalg.norm(errors) or 1)
    # The error scales with the shares, so it is enough to ask softly for a sum of 1, and divide.
    best = nnls(np.vstack([errors, np.ones(count)]), np.r_[np.zeros(len(errors)), 1])[0]
    n_rows = len(np.unique(training.originals[rows]))
    return (n_rows * best / best.sum() + _ROWS_TO_TRUST / count) / (n_rows + _ROWS_TO_TRUST)
