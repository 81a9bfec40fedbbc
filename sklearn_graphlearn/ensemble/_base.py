"""What the boosted regressor and classifier share: a lasso, two sets of trees, and a blend."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.optimize import nnls
from sklearn.base import is_classifier
from sklearn.utils import _safe_indexing, check_consistent_length
from sklearn.utils.validation import check_is_fitted

from .._estimator import Estimator
from .._threads import Threads
from .._typing import Bools, Floats, Ints
from .._validation import (
    check_count,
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
from ._lasso import LassoPath, Training, apply_models, find_trends, limit
from ._trees import Bins, Boosting, BoostingRows, Style

_MANY_SCORES, _FOLDS_OF_MANY = 5000, 2  # so few of the default folds are then enough to tune on
_ROWS_FOR_THREADS = 5000  # on fewer, growing a tree is mostly Python, and threads only queue
_BITS = 24  # of the lasso's scores that the trees see
# How much of the lasso each set of trees starts from. With all of it they would stop at once: its
# errors on neighbours in different folds mirror each other, so they seem not worth learning.
_LASSO_SHARES = 0.5, 0.0
_STYLES = Style(0.3, 3), Style(0.6, 0)  # chance makes the first smooth; the second finds steps
_PULL_TO_EQUAL = 30  # on the blend's shares, in rows' errors; from 10 to 100 it matters little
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

    def shrink(self, scores: Floats, share: float) -> Floats:
        """Keep a share of the scores' distance from ``null``."""
        return self.null + share * (scores - self.null)


@dataclass(eq=False, repr=False)
class BaseBoostedNetworkLasso(Estimator, ABC):
    """A network lasso, trees that build on its out-of-fold scores, and plain trees."""

    _: KW_ONLY
    graph: RowMapper | None = None
    cv: Any = None
    learning_rate: float = 0.1
    max_iter: int = 600
    n_jobs: int | None = None
    random_state: Any = 0
    verbose: int = 0

    _accepts = "sparse", "allow_nan"

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Choose alpha, the rounds and the blend on one set of folds, and fit on all rows.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            Numbers, text, categories or dates, missing or not, and the columns that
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
            check_count(self.max_iter, "max_iter")
            X, y = read_rows(self, X, y, reset=True), read_target(y)
            check_consistent_length(X, y, groups)
            weights = check_sample_weight(sample_weight, len(y))
            given, targets = (X, y), self._read_targets(y, weights)
            if not (kept := weights > 0).all():  # such a row may hold any value
                X, y, weights = _safe_indexing(X, kept), y[kept], weights[kept]
            weights = weights / min(weights.mean(), 1)  # as the lasso scales them
            self._encoder = encoder = TableEncoder(
                X, new_mapper(self.graph), weights, targets.shape[1]
            )
            codes = encoder.code(X)
            table = encoder.for_lasso(X, encoder.features(encoder.add_effects(codes)))
            originals = SeenRows(NetworkLassoRegressor(graph=encoder.graph), table).originals(y)
            splits, all_splits = self._split(*given, groups, kept, originals)
            if self.cv is None and groups is None and targets.size > _MANY_SCORES:
                splits = splits[:_FOLDS_OF_MANY]
            codes = encoder.learn_effects(codes, targets, all_splits)
            training = Training(X, y, weights, codes, originals, all_splits, splits, threads)
            self._fit_parts(training, *self._choose_scale(training, targets))
            self._training_rows = deepcopy(X)
        return self

    def encode(self, X: Any) -> pd.DataFrame:
        """Return X as ``lasso_`` takes it: all numbers, none missing, and none far out of range."""
        X, codes = self._read(X)
        features = self._encoder.features(self._encoder.add_effects(codes))
        return self._encoder.for_lasso(X, limit(features, self._ends, self._carries_on))

    def local_coef(self, X: Any) -> pd.DataFrame:
        """Return what one more unit of each feature adds to the whole model, at each row of X.

        A number's slope is taken over a quarter of its standard deviation each way or, for a count,
        to its next value. A dummy's is the change from the commonest category, and a date's is for
        a day. With ``intercept``, the last column, x·coef + intercept is the prediction or, for a
        classifier, the log-odds. Beyond two classes the columns have two levels, class and feature.
        """
        X, codes = self._read(X)
        terms = list(self._encoder.units.values())
        models = np.stack([*self._slopes(X, codes, terms), self._explain(X, codes)], axis=-1)
        filled = self._fill(codes)
        for position, term in enumerate(terms):
            models[..., -1] -= models[..., position] * term(filled)[:, None]
        index = getattr(X, "index", None)
        return pd.DataFrame(models.reshape(len(codes), -1), index, self._coef_names())

    def node_coef(self, coefficient: Hashable) -> pd.Series:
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
            [values] = self._slopes(X, codes, [terms[position]])
            label = f"coefficient of {coefficient}"
        else:
            label = f"{'log-odds of' if is_classifier(self) else 'prediction for'} a typical row"
            values = self._explain(X, self._encoder.typical(codes))
        mapper = self.lasso_.mapper_
        nodes = mapper.place(mapper.read(self.encode(X)).keys).nodes[:, 0]
        means = pd.Series(values[:, output], name=label).groupby(nodes).mean()
        return means.reindex(np.arange(mapper.graph_.n_nodes)[mapper.listing_]).reset_index(
            drop=True
        )

    @abstractmethod
    def _read_targets(self, y: Any, weights: Floats) -> Floats:
        """Check y, and return its rows of positive weight as numbers, with a column an output."""

    @abstractmethod
    def _choose_scale(self, training: Training, targets: Floats) -> tuple[LassoPath, Link, Floats]:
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
        options: Any = {"classes": read_classes(self, y), "originals": among_all, "is_scored": kept}

        def split(cv: Any) -> list[Split]:
            splits = make_splits(cv, X, y, random_state=self.random_state, groups=groups, **options)
            return [(positions[train[kept[train]]], positions[test]) for train, test in splits]

        given, rows = split(self.cv), np.arange(len(originals))
        completed, untested = list(given), np.setdiff1d(rows, np.hstack([s[1] for s in given]))
        if len(untested):
            for train, test in [*split(None), (rows, rows)]:
                if len(test := np.intersect1d(test, untested)):
                    completed.append((train, test))
                    untested = np.setdiff1d(untested, test)
        return given, completed

    def _fit_parts(self, training: Training, path: LassoPath, link: Link, y: Floats) -> None:
        """Fit the lasso, the trees and the blend."""
        self.lasso_, fits = path.tune(self.verbose)
        self.alpha_, self._link, self._encoder = self.lasso_.alpha, link, path.encoder
        self._directions = Directions(self.lasso_.mapper_)
        features = self._encoder.features(training.codes)
        scores, trends, levels = self._cross_predict(training, features, fits, y)
        scores = link.clip(scores + trends)

        inputs = self._encoder.for_trees(training.codes)
        # The trees draw columns by their positions, on which no result should depend.
        self._order = sort_columns(inputs[distinct_rows(inputs)[1]])
        table = self._encoder.for_lasso(training.X, features)
        inputs = self._tree_inputs(training.codes, table, scores, levels)
        self._bins = Bins(inputs)
        threads = training.threads if len(y) > _ROWS_FOR_THREADS else Threads(1)
        seed = draw_seed(self.random_state)
        boosting = Boosting(
            link.loss, self.learning_rate, self.max_iter, seed, threads, self.verbose
        )
        self._trees, parts = [], [scores[training.held_out]]
        for share, style, bins in zip(_LASSO_SHARES, _STYLES, self._bin(inputs), strict=True):
            rows = BoostingRows(bins, y, training.weights, link.shrink(scores, share))
            trees, held_out = boosting.fit(rows, training.splits, style)
            self._trees.append(trees)
            parts.append(held_out + (1 - share) * trends[training.held_out])
        self.n_iter_ = max(len(trees.values) for trees in self._trees)
        self._fit_blend(training, inputs, link.clip(np.array(parts)))

    def _cross_predict(
        self, training: Training, features: Floats, fits: list[tuple[Any, Any]], y: Floats
    ) -> Floats:
        """Find the trends, and return `_lasso_scores` for each row from a fold that held it out."""
        models = np.empty((*y.shape, features.shape[1] + 1))
        for (lasso, table), (_, test) in zip(fits, training.all_splits, strict=True):
            models[test] = self._local_models(lasso, table)
        derivatives = expand(self._link.loss, self._link.clip(apply_models(models, features)), y)
        self._carries_on = find_trends(training, features, models, *derivatives[1:])
        self._ends = np.array([features.min(axis=0), features.max(axis=0)])
        parts = np.empty((3, *y.shape))
        for train, test in training.all_splits:
            parts[:, test] = self._lasso_scores(models[test], features[test], features[train])
        # The solver's last digits must not part equal scores, or the trees would cut there.
        return np.ldexp(np.round(np.ldexp(parts, _BITS)), -_BITS)

    def _lasso_scores(self, models: Floats, features: Floats, seen: Floats) -> list[Floats]:
        """Return the scores within the range ``seen``, the trends beyond it, and the levels."""
        within = apply_models(models, limit(features, seen))
        trends = apply_models(models, limit(features, seen, self._carries_on)) - within
        return [within, trends, apply_models(models, self.lasso_.feature_means_[None])]

    def _tree_inputs(self, codes: Floats, table: Any, scores: Floats, levels: Floats) -> Floats:
        columns = self._encoder.for_trees(codes)[:, self._order]
        return np.hstack([scores, levels, columns, self._directions.project(table)])

    def _bin(self, inputs: Floats) -> tuple[Ints, Ints]:
        """Return the bins of the trees that know a place by the lasso, and of the plain trees."""
        bins, n_of_lasso = self._bins(inputs), 2 * len(self._link.null)
        return bins[:, : n_of_lasso + len(self._order)].copy(), bins[:, n_of_lasso:].copy()

    def _read(self, X: Any) -> tuple[Any, Floats]:
        """Check new rows, and return them with their codes."""
        check_is_fitted(self)
        X = read_rows(self, X, reset=False)
        return X, self._encoder.code(X)

    def _scores(self, X: Any, codes: Floats) -> tuple[Floats, Floats]:
        """Return the three parts' scores for rows at the places of X, and the trees' inputs."""
        codes, link = self._encoder.add_effects(codes), self._link
        features = limit(self._encoder.features(codes), self._ends, self._carries_on)
        table = self._encoder.for_lasso(X, features)
        models = self._local_models(self.lasso_, table)
        scores, trends, levels = self._lasso_scores(models, features, self._ends)
        inputs = self._tree_inputs(codes, table, scores := link.clip(scores), levels)
        sets = zip(_LASSO_SHARES, self._trees, self._bin(inputs), strict=True)
        parts = [link.shrink(scores, share) + trees.predict(bins) for share, trees, bins in sets]
        return link.clip(np.array([scores, *parts]) + trends), inputs

    def _coef_names(self) -> pd.Index:
        names = pd.Index([*self._encoder.units, "intercept"], tupleize_cols=False)
        is_many = is_classifier(self) and len(self.classes_) > 2
        return pd.MultiIndex.from_product([self.classes_, names]) if is_many else names

    def _fill(self, codes: Floats) -> Floats:
        return np.where(np.isnan(codes), self._encoder.typical(codes), codes)

    def _slopes(self, X: Any, codes: Floats, terms: list[Term]) -> list[Floats]:
        """Return the change in `_explain` over a window around each row, for each unit of it."""
        seen, filled = self._read(self._training_rows)[1], self._fill(codes)
        slopes: list[Floats] = []
        for term in terms:
            ends = (0, term.level) if term.level else _window(term(filled), term(seen))
            lower, upper = codes.copy(), codes.copy()
            lower[:, term.column], upper[:, term.column] = ends
            widths = np.subtract(term(upper), term(lower), dtype=float)
            change = self._explain(X, upper) - self._explain(X, lower)
            slopes.append(change / np.where(widths > 0, widths, 1)[:, None])
        return slopes


def _window(values: Floats, seen: Floats) -> tuple[Floats, Floats]:
    """Return the ends of a window at each value, which crosses neither end of the range seen."""
    distinct = np.unique(seen := seen[~np.isnan(seen)])
    if len(distinct) < 2:
        return values, values
    half = _WINDOW * np.nan_to_num(center_and_spread(seen[:, None])[1][0], posinf=0)
    step = np.median(np.diff(distinct))
    ahead, width = (step, step) if step > half else (half, 2 * half)
    borders = np.array([-np.inf, distinct[0], distinct[-1], np.inf])
    side = np.add(values >= distinct[0], values > distinct[-1], dtype=int)
    upper = np.minimum(values + ahead, borders[side + 1])
    return np.maximum(upper - width, borders[side]), upper


def blend_weights(predictions: Floats, truth: Floats, training: Training) -> Floats:
    """Return the shares of least squared error, but for a pull towards equal ones; their sum is 1.

    ``predictions`` has shape (n_parts, n_held_out, n_outputs).
    """
    rows, count = training.held_out, len(predictions)
    errors = (predictions - truth[rows]) * np.sqrt(training.weights[rows, None])
    errors = errors.reshape(count, -1).T
    errors /= np.linalg.norm(errors, axis=0).min() or 1
    pull = np.sqrt(_PULL_TO_EQUAL / len(np.unique(training.originals[rows])))
    # The error scales with the shares, so it is enough to ask softly for a sum of 1, and divide.
    system = np.vstack([errors, pull * (np.eye(count) - 1 / count), np.ones(count)])
    best = nnls(system, np.r_[np.zeros(len(system) - 1), 1])[0]
    return best / best.sum()
