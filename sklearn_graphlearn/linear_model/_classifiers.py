"""A support vector machine, or a logistic regression, at each node."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import log_expit, log_softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import assert_all_finite, check_consistent_length, compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from .._grouping import sum_by
from .._memory import require_memory
from .._proportions import are_proportions, event_unit, split_trials
from .._typing import Floats, Ints
from .._validation import check_number, check_sample_weight
from ..losses import Hinge, Logistic, NodeLoss
from ..posterior import BINOMIAL
from ._base import BaseNetworkLasso
from ._open_models import OneSidedRule
from ._problem import LinearProblem, merge_repeats
from ._uncertainty import LikelihoodNetworkLasso


@dataclass(eq=False, repr=False)
class _BaseClassifier(ClassifierMixin, BaseNetworkLasso):
    """One binary problem for two classes, and one for each class against the rest for more."""

    _: KW_ONLY
    C: float = 1.0
    class_weight: dict[Any, float] | str | None = None

    _loss_type: ClassVar[Callable[..., NodeLoss]]

    def decision_function(self, X: Any) -> Floats:
        """Return x·w + b: one value a row, in favour of ``classes_[1]``, or one for each class."""
        return self._scores(X)

    def predict(self, X: Any) -> np.ndarray:
        """Predict the class of each row of X with the row's own model."""
        scores = self._scores(X)
        return self.classes_[
            (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)
        ]

    @abstractmethod
    def _one_class_scores(self, weights: Floats) -> Floats:
        """Return the size of the score of rows of one class, from their weight times C."""

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number(self.C, "C", allow_zero=False)

    def _check_tasks(self, task_bytes: int) -> None:
        if (count := len(self.classes_)) > 2:
            require_memory(
                count * task_bytes,
                f"The {count:,} classes of y, each with models of its own,",
                "If y is a quantity, such as a price, use NetworkLassoRegressor; or merge classes.",
            )

    def _encode_target(self, y: Any, weights: Floats) -> tuple[Any, Floats]:
        if pd.isna(y).any():
            raise ValueError("Input y contains NaN. Drop the rows that have no class.")
        assert_all_finite(y, input_name="y")
        codes, classes = pd.factorize(y, sort=True)
        check_classification_targets(classes[:2] if y.dtype == object else y)
        totals = np.bincount(codes, weights)
        if self.class_weight == "balanced":
            balanced = totals.sum() / np.count_nonzero(totals) / np.where(totals, totals, 1)
            weights = weights * balanced[codes]
        elif self.class_weight is not None:
            factors = compute_class_weight(self.class_weight, classes=classes, y=classes)
            weights = check_sample_weight(weights * factors[codes], len(y))
        present = np.bincount(codes, weights) > 0
        self.classes_ = classes[present].astype(y.dtype)
        if len(self.classes_) < 2:
            raise ValueError(
                f"y has only one class, {self.classes_.tolist()[0]!r}, among the rows of positive "
                "weight. A classifier needs two or more."
            )
        return (np.cumsum(present) - 1)[codes], weights

    def _pose(self, design: Floats, y: Any, weights: Floats, nodes: Ints) -> LinearProblem:
        rows, weights, repeats = merge_repeats(design, y, weights, nodes)
        positives = np.arange(len(self.classes_)) if len(self.classes_) > 2 else 1
        return self._problem(
            design[rows],
            np.where(y[rows, None] == positives, 1.0, -1.0),
            self.C * weights,
            nodes[rows],
            loss_type=self._loss_type,
            one_sided_rule=OneSidedRule(np.sign, self._one_class_scores),
            repeats=repeats,
        )


class NetworkLassoSVC(_BaseClassifier):
    """A linear support vector machine at each node of a graph, fused with its like.

    With node i's model (wᵢ, bᵢ), a row's weight s and its class y = ±1, it minimises::

        C·Σ_rows s·max(0, 1 − y·(x·wᵢ + bᵢ))  +  ridge·Σᵢ ‖wᵢ‖²  +  alpha·Σ_edges weight·φ(d)
        d = (wⱼ − wₖ, (bⱼ − bₖ) / intercept_scaling)

    The edges include those by which :class:`LabeledGraph` ties islands to the rest.
    Σᵢ runs over the m nodes that have rows, so consensus is
    ``SVC(kernel="linear", C=C / (2 * ridge * m))``. A component whose rows all have one class gets
    w = 0 and b = ±1. More than two classes are fitted one against the rest.

    Parameters
    ----------
    alpha : float, default=0.5
        The strength (λ) of the pull between neighbours.
    graph : KNNGraph or LabeledGraph, default=None
        How rows find their nodes. None is ``KNNGraph()``, on all columns.
    C : float, default=1.0
        The weight of the loss.
    ridge : float, default=1e-3
        The penalty on each node's coefficients, not its intercept.
    class_weight : dict or "balanced", default=None
        A factor on the sample weights of each class; ``"balanced"`` evens out their totals.
    shared, penalty, penalty_epsilon, standardize, fit_intercept, intercept_scaling, inference
        As in :class:`NetworkLassoRegressor`.
    tol, max_iter, warm_start, n_jobs, backend, verbose
        As in :class:`NetworkLassoRegressor`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    coef_ : ndarray of shape (n_nodes, n_features) or (n_classes, n_nodes, n_features)
        Each node's coefficients, with a leading class axis for more than two classes.
    intercept_ : ndarray of shape (n_nodes,) or (n_classes, n_nodes)
        Each node's intercept.
    feature_means_ : ndarray of shape (n_features,)
        The weighted mean of each feature: the typical row, at which maps show a model's level.
    node_clusters_ : ndarray of shape (n_nodes,)
        A label shared by connected nodes whose models are identical for every class.
    n_clusters_ : int
        The number of clusters.
    objective_ : float
        The objective, summed over the binary problems.
    n_iter_ : int
        The most iterations that any of them took.

    Examples
    --------
    >>> from sklearn_graphlearn import LabeledGraph, NetworkLassoSVC
    >>> from sklearn_graphlearn.datasets import make_svm_network
    >>> data = make_svm_network(n_nodes=100, n_groups=4, n_features=10, random_state=0)
    >>> model = NetworkLassoSVC(graph=LabeledGraph(data.graph, "node"))
    >>> model.fit(data.X_train, data.y_train).score(data.X_test, data.y_test) > 0.85
    True
    """

    _loss_type = Hinge

    def _one_class_scores(self, weights: Floats) -> Floats:
        return np.ones_like(weights)  # the least score that has no loss


class NetworkLassoLogisticRegression(_BaseClassifier, LikelihoodNetworkLasso):
    """A logistic regression at each node of a graph, fused with its like.

    With node i's model (wᵢ, bᵢ), a row's weight s and its class y = ±1, it minimises::

        C·Σ_rows s·log(1 + exp(−y·(x·wᵢ + bᵢ)))  +  ridge·Σᵢ ‖wᵢ‖²  +  alpha·Σ_edges weight·φ(d)
        d = (wⱼ − wₖ, (bⱼ − bₖ) / intercept_scaling)

    The edges include those by which :class:`LabeledGraph` ties islands to the rest.
    Σᵢ runs over the m nodes that have rows, so consensus is
    ``LogisticRegression(C=C / (2 * ridge * m))``. In a component whose n rows all have one class
    there is no minimiser; it gets w = 0 and gives that class the probability (n + ½) / (n + 1).
    More than two classes are fitted one against the rest.

    y may also hold proportions between 0 and 1, with the numbers of trials as ``sample_weight``.
    A row then counts as its failures and its successes, which are the classes 0 and 1.

    The parameters and attributes are those of :class:`NetworkLassoSVC`.

    Examples
    --------
    >>> from sklearn_graphlearn import KNNGraph, NetworkLassoLogisticRegression
    >>> from sklearn_graphlearn.datasets import make_city
    >>> X, price = make_city(500, random_state=0)
    >>> model = NetworkLassoLogisticRegression(graph=KNNGraph(["lat", "lon"], metric="haversine"))
    >>> model.fit(X, price > price.median()).predict_proba(X[:3]).shape
    (3, 2)
    """

    _loss_type = Logistic
    _family = BINOMIAL
    _score_name = "accuracy"

    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each class, ordered as ``classes_``, for each row of X."""
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Any) -> Floats:
        """Return the logarithm of :meth:`predict_proba`."""
        scores = self._scores(X)
        if scores.ndim == 1:
            return log_expit(np.column_stack([-scores, scores]))
        return log_softmax(log_expit(scores), axis=1)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy; for proportions, the share of all trials that is predicted right."""
        if not are_proportions(shares := np.ravel(y)):
            return super().score(X, y, sample_weight)
        check_consistent_length(predicted := self.predict(X), shares)
        rows, classes, trials = split_trials(shares, check_sample_weight(sample_weight, len(y)))
        return float(np.average(predicted[rows] == classes, weights=trials))

    def _encode_target(self, y: Any, weights: Floats) -> tuple[Any, Floats]:
        if not are_proportions(y):
            return super()._encode_target(y, weights)
        rows, classes, trials = split_trials(y.astype(float), weights)
        classes, trials = super()._encode_target(classes, trials)
        weights, successes = (sum_by(rows, part, len(y)) for part in (trials, trials * classes))
        return successes / np.where(weights > 0, weights, 1), weights

    def _pose(self, design: Floats, y: Any, weights: Floats, nodes: Ints) -> LinearProblem:
        if y.dtype.kind != "f":
            return super()._pose(design, y, weights, nodes)
        rows, classes, trials = split_trials(y, weights)
        problem = super()._pose(design[rows], classes, trials, nodes[rows])
        problem.repeats = np.rint(problem.weights / self.C).astype(np.intp).clip(1)
        # A row's trials pull both ways, so that their noise grows only as the root of their number.
        unit = event_unit(y, weights, is_binomial=True) or weights.mean()
        problem.noise = min(np.sqrt(unit * (y * (1 - y)) @ weights / (trials @ trials)), 1) or 1.0
        return problem

    def _one_class_scores(self, weights: Floats) -> Floats:
        return np.log1p(2 * weights / self.C)  # as if half a row of each class were added
