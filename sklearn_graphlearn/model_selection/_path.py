"""Cross-validation along alpha, with warm starts."""

from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass
from math import ceil
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn import get_config
from sklearn.base import clone, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.metrics import check_scoring
from sklearn.model_selection import GroupKFold
from sklearn.utils import check_scalar, get_tags, indexable
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from .._estimator import MetaEstimator
from .._threads import Threads
from .._typing import Floats, Ints
from .._validation import check_flags, check_fraction, check_option, check_sample_weight, fitting
from ..selection import (
    SELECTIONS,
    Dataset,
    Events,
    Fold,
    PathFolds,
    SeenRows,
    choose_scorer,
    inner_target,
    innermost,
    look_up,
    make_splits,
    outer_target,
    parameter_name,
    read_classes,
    scored_folds,
    select,
    transforms_target,
    with_loose_tol,
)
from ..tables import as_pandas, unmask
from ._intervals import ErrorModel, EventErrors, expected_target

_ENOUGH_HELD_OUT = 8000  # rows, to tell alphas apart
# Folds that split events tell close alphas apart. A walk's long strides would cost 2% in error.
_ALPHAS_OF_A_MAP = 15


@dataclass(eq=False, repr=False)
class RegularizationPath(MetaEstimator):
    """Choose an estimator's alpha (λ) by cross-validation, on a range that it finds itself.

    Each fold's graph is built once, from that fold's training rows, and each fit starts from an
    earlier one. Methods and fitted attributes that the path lacks, such as ``local_coef`` or
    ``coef_``, are those of ``best_estimator_``, or of the estimator that it wraps.

    Parameters
    ----------
    estimator : estimator
        A supervised estimator with a parameter ``alpha``, alone or inside any ``Pipeline`` and
        ``TransformedTargetRegressor``.
    alphas : "auto", int or array-like, default="auto"
        ``"auto"`` walks along alpha until the folds can tell no more. A count lays three fifths on
        a coarse grid, from nearly separate models to consensus, and the rest closer around the
        best. A list is used as given. With a count or a list, scores are ``GridSearchCV``'s.
    cv : int, splitter or iterable of splits, default=None
        A number of folds (5 for None) is shuffled, stratified for a classifier, and keeps each of
        ``groups`` together, or else the copies of a row. With None, ``alphas="auto"`` scores only
        as many of the five as hold out 8,000 rows, and at least two, unless there are groups. For
        counts and proportions with one row a node of a `LabeledGraph`, None deals each row's events
        to the folds instead, and ``"auto"`` then tries 15 alphas.
    scoring : str or callable, default=None
        One scikit-learn scorer. None is the estimator's ``score``; but under ``alphas="auto"``, a
        classifier that gives probabilities is scored by their negated log loss, and a Poisson
        model by its negated mean deviance. A model with a loss of its own, such as a quantile's,
        keeps it inside a ``TransformedTargetRegressor``.
    selection : {"auto", "best", "plateau", "1se"}, default="auto"
        ``"best"`` takes the highest mean score. ``"plateau"`` takes the largest alpha that the
        folds, compared one by one, cannot tell from it. ``"1se"`` takes the largest alpha within
        one standard error of the best mean score, which gives still fewer clusters. ``"auto"`` is
        ``"plateau"`` where the path walks, and otherwise ``"best"``.
    refit : bool, default=True
        Whether to fit ``best_estimator_`` on all rows.
    n_jobs : int, default=None
        The number of threads that share the folds, where fits are long enough to gain by it; -1
        means all cores.
    random_state : int or RandomState, default=0
        The seed that shuffles the folds.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    alphas_ : ndarray of shape (n_alphas,)
        The alphas tried: ascending, or in the order given.
    alpha_, best_index_, best_params_, best_score_
        The chosen alpha, its position, its parameter setting and its mean score.
    score_name_ : str
        What the scores are, such as ``"R²"`` or ``"neg_log_loss"``.
    cv_results_ : dict of ndarray
        The scores at each alpha, under ``GridSearchCV``'s keys.
    best_estimator_ : estimator
        The estimator at ``alpha_``, fitted on all rows.
    alpha_critical_ : float
        For a network lasso, the alpha from which on each component is in consensus; infinite under
        the Laplacian penalty.
    n_clusters_path_ : ndarray of shape (n_alphas,)
        For a network lasso, the clusters at each of ``alphas_``, on all rows. They are counted on
        first use, with a fit at each alpha.

    Notes
    -----
    A fitted path keeps a copy of the training rows for :meth:`estimator_at` and
    :meth:`predict_interval`. To ship a model without that copy, save ``best_estimator_``.

    Examples
    --------
    >>> from sklearn_graphlearn import KNNGraph, NetworkLassoRegressor, RegularizationPath
    >>> from sklearn_graphlearn.datasets import make_city
    >>> X, y = make_city(600, random_state=0)
    >>> graph = KNNGraph(["lat", "lon"], metric="haversine")
    >>> path = RegularizationPath(NetworkLassoRegressor(graph=graph)).fit(X, y)
    >>> path.best_score_ > 0.7, path.estimator_at(path.alpha_critical_).n_clusters_
    (True, 1)
    >>> path.predict_interval(X[:3], coverage=0.9).shape
    (3, 2)
    """

    # As a search does, the path only passes metadata on, to those that ask for it.
    __metadata_request__fit = {"groups": UNUSED, "sample_weight": UNUSED}  # noqa: RUF012
    __metadata_request__score = {"sample_weight": UNUSED}  # noqa: RUF012

    estimator: Any
    _: KW_ONLY
    alphas: str | int | Iterable[float] = "auto"
    cv: Any = None
    scoring: str | Callable[..., float] | None = None
    selection: str = "auto"
    refit: bool = True
    n_jobs: int | None = None
    random_state: Any = 0
    verbose: int = 0

    def fit(
        self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None, **params: Any
    ) -> Self:
        """Score alphas on each fold, choose one, and fit it on all rows.

        ``groups`` goes to the splitter, and to an estimator that takes it. ``sample_weight`` goes
        to the estimator that has the alpha, and to the scorer. ``params`` go to the estimator's
        ``fit``. Under metadata routing, each goes to whatever requests it.
        """
        with fitting(self):
            alphas = self._check_parameters()
            if hasattr(X, "column_names"):  # scikit-learn 1.6 cannot take rows of an Arrow table
                X = as_pandas(X)
            X, y, groups = indexable(*validate_data(self, X, y, skip_check_array=True), groups)
            y = unmask(y) if hasattr(y, "shape") else np.asarray(y)
            if get_tags(self).input_tags.pairwise and np.shape(X) != (len(y), len(y)):
                raise ValueError(f"A precomputed kernel must be square; X is {np.shape(X)}.")
            weights = None if sample_weight is None else check_sample_weight(sample_weight, len(y))
            for_fit, for_score, for_split = self._route(groups, weights, params)
            self._data = deepcopy(Dataset(X, y, for_fit, for_score))
            self._template = clone(self.estimator)
            whole = self._data.prepare(self._template)  # finds faults before any long work
            self._rows = SeenRows(whole.template, X)
            originals = self._rows.originals(y)
            self._events = Events.read(self._template, self._data)
            splits = self._split(whole.template, originals, for_split)
            if self._is_auto and isinstance(splits[0][1], Dataset):
                alphas = _ALPHAS_OF_A_MAP
            walks, selection = isinstance(alphas, str), self.selection
            if selection == "auto":
                selection = "plateau" if walks else "best"
            estimator, consensus = self._template, np.inf
            if not np.isnan(whole.alpha_critical):
                self.alpha_critical_ = whole.alpha_critical
                if walks:
                    estimator, consensus = with_loose_tol(estimator), whole.alpha_critical
            scorer, self.score_name_ = choose_scorer(
                self._template, self.scoring, self._data, proper=self._is_auto
            )
            self._cluster_counts: Ints | None = None
            with Threads(self.n_jobs) as threads:
                folds = PathFolds(estimator, self._data, splits, threads, consensus)
                folds.search(whole, alphas, scorer, selection, self.verbose)
                is_listed = isinstance(alphas, np.ndarray)
                self.alphas_ = alphas if is_listed else np.array(sorted(folds.scores))
                self._record(np.array([folds.scores[alpha] for alpha in self.alphas_]), selection)
                self._errors = self._measure_errors(folds, splits, originals)
            if self.refit:
                self.best_estimator_ = whole.fit(self.alpha_)
        return self

    def estimator_at(self, alpha: float) -> Any:
        """Return the estimator fitted on all the training rows at ``alpha``, on the path or off."""
        check_is_fitted(self)
        return self._data.prepare(self._template).fit(alpha)

    def predict(self, X: Any) -> Any:
        """Predict with ``best_estimator_``."""
        return self._best().predict(X)

    @available_if(lambda path: is_regressor(path.estimator) or vars(path).get("_events"))
    def predict_interval(self, X: Any, coverage: float = 0.9, sample_weight: Any = None) -> Floats:
        """Return bounds between which each row's target lies with probability ``coverage``.

        They come from the out-of-fold errors at ``alpha_``, and are wider for rows like those that
        had larger errors. They hold for new rows that are as new as the folds' were. For counts and
        proportions they narrow with the exposure, and allow for overdispersion. Where no target is
        negative, no bound is.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            The rows, as for :meth:`predict`.
        coverage : float, default=0.9
            Between 0 and 1. The rest is shared equally between the two sides.
        sample_weight : float or array-like of shape (n_rows,), default=None
            For counts, the new rows' exposure, and for proportions their trials. None is the
            median of the training rows'.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            The lower and the upper bounds, in the units of y: rates, if y holds rates.
        """
        check_fraction(coverage, "coverage")
        best = self._best()
        if isinstance(self._errors, EventErrors):
            fitted = self._best_with_rows() if self._errors.lasting is None else best
            return self._errors.interval(fitted, X, coverage, sample_weight)
        if self._errors is None:
            raise ValueError("predict_interval needs a path that was fitted on a single target.")
        if sample_weight is not None:
            raise ValueError("sample_weight is for the exposure of counts or proportions alone.")
        predicted = np.ravel(best.predict(X))
        return self._errors.interval(self._rows.encode(best, X), predicted, coverage)

    @available_if(lambda path: hasattr(innermost(path.estimator), "local_summary"))
    def local_summary(self, X: Any, coverage: float = 0.9) -> pd.DataFrame:
        """Return each row's coefficients and mean, with intervals.

        See :meth:`NetworkLassoRegressor.local_summary`. Inside a ``TransformedTargetRegressor``
        the coefficients are on the transformed scale, and the mean on that of :meth:`predict`.
        """
        best = self._best_with_rows()
        table = look_up(best, "local_summary")(X, coverage)
        n_terms = innermost(best).coef_.shape[-1] + 2
        means = slice(n_terms - 1, None, n_terms)
        values = outer_target(best, table.iloc[means].to_numpy())
        table.iloc[means] = np.column_stack([values[:, 0], np.sort(values[:, 1:])])
        if isinstance(X, pd.DataFrame):  # a transformer may have dropped the index
            labels = [table.index.get_level_values(k) for k in range(1, table.index.nlevels)]
            rows = X.index.to_flat_index().repeat(len(table) // len(X)).rename("row")
            table.index = pd.MultiIndex.from_arrays([rows, *labels])
        return table

    @available_if(lambda path: hasattr(innermost(path.estimator), "exceedance"))
    def exceedance(self, X: Any, threshold: Any) -> Floats:
        """Return the probability that each row's mean is above ``threshold``, in the units of y.

        See :meth:`NetworkLassoRegressor.exceedance`.
        """
        best = self._best_with_rows()
        if not transforms_target(best):
            return look_up(best, "exceedance")(X, threshold)
        bars = inner_target(best, np.atleast_1d(threshold)).reshape(np.shape(threshold))
        chances = look_up(best, "exceedance")(X, bars)
        of_least, of_most = inner_target(best, np.quantile(self._data.y, [0, 1]))
        return chances if of_least <= of_most else 1 - chances

    def score(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> float:
        """Return the score of ``best_estimator_``, by its own ``score`` method."""
        params |= {} if sample_weight is None else {"sample_weight": sample_weight}
        if get_config()["enable_metadata_routing"]:
            params = process_routing(self, "score", **params)["estimator"]["score"]
        return self._best().score(X, y, **params)

    def get_metadata_routing(self) -> MetadataRouter:
        """Return the router that sends metadata to the estimator, the scorer and the splitter."""
        own = MethodMapping().add(caller="fit", callee="fit").add(caller="score", callee="score")
        return (
            MetadataRouter(owner=type(self).__name__)
            .add(estimator=self.estimator, method_mapping=own)
            .add(
                scorer=check_scoring(self.estimator, self.scoring),
                method_mapping=MethodMapping().add(caller="fit", callee="score"),
            )
            .add(
                splitter=GroupKFold() if isinstance(self.cv, Integral | None) else self.cv,
                method_mapping=MethodMapping().add(caller="fit", callee="split"),
            )
        )

    def __getattr__(self, name: str) -> Any:
        # Not a property, since dir() and a notebook's display read every one of those.
        if name == "n_clusters_path_" and "alpha_critical_" in vars(self):
            return self._count_clusters()
        # What would fit or configure the estimator must not pass for a method of the path.
        is_own = name.startswith(("_", "fit", "set_", "partial_fit", "prepare_path", "alpha_range"))
        if is_own or hasattr(type(self), name) or "best_estimator_" not in vars(self):
            return object.__getattribute__(self, name)
        return look_up(self.best_estimator_, name)

    @property
    def _is_auto(self) -> bool:
        return isinstance(self.alphas, str)

    def _best(self) -> Any:
        check_is_fitted(self)
        if "best_estimator_" not in vars(self):
            raise NotFittedError("This path has no model: set refit=True, or use estimator_at.")
        return self.best_estimator_

    def _ask(self, method: str, X: Any) -> Any:
        return getattr(self._best(), method)(X)

    def _best_with_rows(self) -> Any:
        """Return ``best_estimator_``, fitted again if a pickle has left its rows behind."""
        if innermost(self._best())._observed is None:
            self.best_estimator_ = self.estimator_at(self.alpha_)
        return self.best_estimator_

    def _check_parameters(self) -> Any:
        """Check the parameters, and return ``alphas``, with a list as an array."""
        check_option(self.selection, "selection", SELECTIONS)
        check_flags(self, "refit")
        if isinstance(self.scoring, list | tuple | set | dict):
            raise ValueError("scoring must be one scorer, since one alpha is chosen by it.")
        last = innermost(self.estimator)
        if not hasattr(last, "alpha"):
            raise TypeError(f"estimator must have a parameter alpha, which {last!r} lacks.")
        if isinstance(self.alphas, str):
            check_option(self.alphas, "alphas", ["auto"])
            return self.alphas
        if isinstance(self.alphas, Integral):
            return check_scalar(self.alphas, "alphas", Integral, min_val=2)
        alphas = np.array(self.alphas, dtype=float)
        if alphas.ndim != 1 or not len(alphas) or not 0 <= alphas.min() <= alphas.max() < np.inf:
            raise ValueError(
                "alphas must be 'auto', a count, or a list of finite numbers from 0 up; "
                f"got {self.alphas}."
            )
        return alphas

    def _route(
        self, groups: Any, weights: Floats | None, params: dict[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        """Return the keyword arguments of the estimator's fit, the scorer and the splitter."""
        weighted = {} if weights is None else {"sample_weight": weights}
        grouped = {} if groups is None else {"groups": groups}
        if get_config()["enable_metadata_routing"]:
            to = process_routing(self, "fit", **weighted, **grouped, **params)
            return (
                dict(to["estimator"]["fit"]),
                dict(to["scorer"]["score"]),
                to["splitter"]["split"],
            )
        takes_groups = has_fit_parameter(innermost(self.estimator), "groups")
        return params | weighted | (grouped if takes_groups else {}), weighted, grouped

    def _split(self, template: Any, originals: Ints, params: dict[str, Any]) -> Sequence[Fold]:
        """Return the folds to score on; ``params`` are the splitter's."""
        X, y, _, score_params = self._data
        is_default = self.cv is None and params.get("groups") is None
        if is_default and self._events and self._events.are_to_be_split(template, X, originals):
            folds = self._events.split(self._data, originals, self.random_state)
            return folds[: self._count_folds(ceil(len(y) / len(folds)))]
        splits = make_splits(
            self.cv,
            X,
            y,
            classes=read_classes(self.estimator, y),
            originals=originals,
            is_scored=check_sample_weight(score_params.get("sample_weight"), len(y)) > 0,
            random_state=self.random_state,
            **params,
        )
        return splits[: self._count_folds(len(splits[0][1]))] if is_default else splits

    def _count_folds(self, n_tested: int) -> int | None:
        """Return how many default folds are worth scoring, if each tests so many rows."""
        return max(2, ceil(_ENOUGH_HELD_OUT / n_tested)) if self._is_auto else None

    def _measure_errors(
        self, folds: PathFolds, splits: Sequence[Any], originals: Ints
    ) -> ErrorModel | EventErrors | None:
        """Keep the out-of-fold errors of a regressor with one target, or of proportions."""
        (_, y, fit_params, _), events = self._data, self._events
        if events and isinstance(splits[0][1], Dataset):
            return EventErrors.of_split_events(events)
        if not (events or is_regressor(self.estimator)) or np.shape(y)[1:] not in ((), (1,)):
            return None
        predicted = np.concatenate([expected_target(*fit) for fit in folds.fits_at(self.alpha_)])
        if events:
            tested = np.concatenate([test for _, test in splits])
            return EventErrors.of_held_out_rows(events, tested, predicted)
        y = np.asarray(y, dtype=float).ravel()
        weights = check_sample_weight(fit_params.get("sample_weight"), len(y))
        return ErrorModel(self._rows.numbers, y, weights, originals, splits, predicted)

    def _count_clusters(self) -> Ints:
        if self._cluster_counts is None:
            whole, fitted = self._data.prepare(self._template), None
            counts = np.empty(len(self.alphas_), dtype=int)
            for index in np.argsort(-self.alphas_):
                if self.refit and index == self.best_index_:
                    fitted = self.best_estimator_
                else:
                    fitted = whole.fit(self.alphas_[index], fitted)
                counts[index] = look_up(fitted, "n_clusters_")
            self._cluster_counts = counts
        return self._cluster_counts

    def _record(self, scores: Floats, selection: str) -> None:
        """Choose alpha from scores of shape (n_alphas, n_folds), and tabulate them."""
        name, scored = parameter_name(self.estimator, "alpha"), scored_folds(scores)
        means = scored.mean(axis=1)
        self.best_index_ = select(self.alphas_, scores, selection)
        self.alpha_ = float(self.alphas_[self.best_index_])
        self.best_params_ = {name: self.alpha_}
        self.best_score_ = float(means[self.best_index_])
        self.n_splits_ = scores.shape[1]
        self.cv_results_ = {
            f"param_{name}": self.alphas_.copy(),
            "params": [{name: alpha} for alpha in self.alphas_.tolist()],
            **{f"split{fold}_test_score": column for fold, column in enumerate(scores.T)},
            "mean_test_score": means,
            "std_test_score": scored.std(axis=1),
            "rank_test_score": rankdata(np.nan_to_num(-means, nan=np.inf), "min").astype(int),
        }
