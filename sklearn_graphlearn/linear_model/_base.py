"""What the regressors and the classifiers share: validate, scale, solve, and predict."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import check_array, check_consistent_length, gen_batches
from sklearn.utils.validation import check_is_fitted

from .._memory import solver_bytes
from .._typing import Floats, Ints
from .._validation import check_option, check_sample_weight, fitting, read_rows, read_target
from ..admm import NetworkLassoResult
from ..graph import FittedGraphMixin, KNNGraph, Placement, new_mapper
from ..posterior import Posterior
from ._inference import INFERENCE_RULES, infer_models
from ._observed import Observed
from ._parameters import LinearParameters, find_shared
from ._problem import LinearPathFitter, LinearProblem
from ._scaling import Scaling, Units

_BATCH_SIZE = 2**20  # the coefficients that predict holds at once
_SOLVER_OPTIONS = ("penalty", "penalty_epsilon", "tol", "max_iter", "n_jobs", "backend", "verbose")


class BaseNetworkLasso(FittedGraphMixin, LinearParameters, ABC):
    """A linear model at each node; a subclass gives the loss, and reads y."""

    _results: list[NetworkLassoResult] | None = None
    _observed: Observed | None  # None in a pickle
    _posteriors: list[Posterior] | None  # one for each task, made on first use
    _nearest_only = False  # whether a new row takes one node's model, and never a blend
    _held_out: tuple[Any, Floats, Placement] | None = None  # a fold's test rows, placed once

    _accepts = ("sparse",)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit a model at each node.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            Numeric features, and the columns that ``graph`` reads.
        y : array-like of shape (n_rows,)
            The target.
        sample_weight : array-like of shape (n_rows,), default=None
            A weight of 2 counts as the row twice, and a weight of 0 as no row. Under
            ``standardize``, weights whose mean is under 1 are scaled up to that mean.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        with fitting(self):
            problem = self._prepare(X, y, sample_weight)
            results = self._solve(problem, self._results if self.warm_start else None)
            self._results = results if self.warm_start else None  # the duals outweigh the models
        return self

    def prepare_path(self, X: Any, y: Any, sample_weight: Any = None) -> LinearPathFitter:
        """Prepare rows for warm fits at many alphas, for `RegularizationPath`; change nothing."""
        template = clone(self)
        return LinearPathFitter(template, template._prepare(X, y, sample_weight))

    def local_coef(self, X: Any) -> pd.DataFrame:
        """Return the model that predicts each row of X, in the user's units.

        The table has X's index, a column a feature, and ``intercept`` last. With more than two
        classes its columns have two levels, the class and the feature.
        """
        _, placement = self._place(X)
        table = self._tabulate(np.concatenate([models for _, models in self._infer(placement)]))
        return table.set_axis(X.index) if isinstance(X, pd.DataFrame) else table

    def apply(self, X: Any) -> Ints:
        """Return the cluster of each row's own or nearest node; -1 where it has none."""
        nodes = self._place(X)[1].nodes[:, 0]
        return np.where(nodes < 0, -1, self._clusters[nodes])

    def cluster_summary(self) -> pd.DataFrame:
        """Return a row for each cluster, largest first: its size, its centre and its model.

        The columns are ``n_nodes`` and ``n_rows``, the median of each coordinate that is not a
        feature, and those of :meth:`local_coef`.
        """
        check_is_fitted(self)
        _, first, n_nodes = np.unique(self._clusters, return_index=True, return_counts=True)
        n_rows = np.bincount(self._clusters, self._row_counts).astype(int)
        facts = pd.DataFrame({"n_nodes": n_nodes, "n_rows": n_rows})
        if isinstance(self.mapper_, KNNGraph) and self.mapper_.columns is not None:
            facts = pd.concat([facts, self.mapper_.centers(self._clusters)], axis=1)
        models = self._tabulate(self._models[first])
        if isinstance(models.columns, pd.MultiIndex):
            facts.columns = pd.MultiIndex.from_product([facts.columns, [""]])
        return pd.concat([facts, models], axis=1).rename_axis("cluster")

    def __getstate__(self) -> dict[str, Any]:
        # A path's fits keep their duals to start the next; those would give away the residuals.
        state = super().__getstate__()
        return state if state.get("warm_start") else state | {"_results": None}

    def _encode_target(self, y: Any, weights: Floats) -> tuple[Any, Floats]:
        """Check y, and return it as numbers, with the rows' final weights."""
        return check_array(y, ensure_2d=False, dtype=float, input_name="y"), weights

    @abstractmethod
    def _pose(self, design: Floats, y: Any, weights: Floats, nodes: Ints) -> LinearProblem:
        """State the problem, with `_problem`."""

    def _problem(
        self, design: Floats, responses: Floats, weights: Floats, nodes: Ints, **loss: Any
    ) -> LinearProblem:
        """Return the problem of these rows on ``mapper_.graph_``; ``loss`` has its last fields."""
        is_feature = np.arange(design.shape[1]) < len(self._feature_names)
        return LinearProblem(
            self.mapper_.graph_,
            self.mapper_.join_components,
            design,
            responses,
            weights,
            nodes,
            ridge=np.where(is_feature, float(self.ridge), 0.0),
            varies=self._varies,
            has_intercept=self.fit_intercept,
            **loss,
        )

    def _typical_weight(self, y: Any, weights: Floats, nodes: Ints) -> float:
        """Return the figure that ``standardize`` raises to 1, by scaling all weights."""
        return float(weights.mean())

    def _measure_target(self, y: Any, weights: Floats) -> Units:
        return Units(np.zeros(1), np.ones(1))

    def _check_tasks(self, task_bytes: int) -> None:
        """Refuse a target that poses more problems than fit in memory side by side."""

    def _prepare(self, X: Any, y: Any, sample_weight: Any) -> LinearProblem:
        """Do all that does not depend on alpha."""
        self._check_parameters()
        self.mapper_ = new_mapper(self.graph)
        X = read_rows(self, X, y, reset=True)
        keys, features, self._feature_names = self.mapper_.read(X)
        if not self._feature_names and not self.fit_intercept:
            raise ValueError(
                "X has no features beside the graph's columns. Set fit_intercept=True."
            )
        is_shared = find_shared(self.shared, X, self._feature_names)
        self._varies = np.append(~is_shared, np.ones(int(self.fit_intercept), bool))
        y = read_target(y)
        check_consistent_length(features, y)
        y, weights = self._encode_target(y, check_sample_weight(sample_weight, len(y)))
        if not weights.all():  # such a row must not even add a node
            keys, features, y, weights = (a[weights > 0] for a in (keys, features, y, weights))
        n_unknowns = 1 if self.backend == "dask" else features.shape[1] + self.fit_intercept
        task_bytes = len(y) * (8 * n_unknowns + 48)  # a loss's copy of the rows
        self._check_tasks(task_bytes)  # before the graph is built, which can take seconds
        nodes = self.mapper_.build(keys, self.n_jobs, n_unknowns)
        graph = self.mapper_.graph_
        self._check_tasks(task_bytes + solver_bytes(graph.n_nodes, graph.n_edges, n_unknowns))
        self._row_counts = np.bincount(nodes + 1, minlength=graph.n_nodes + 1)[1:]
        given_weights = weights
        if self.standardize:  # shares and rates would otherwise leave the penalties far too strong
            weights = weights / min(self._typical_weight(y, weights, nodes), 1)
        self.feature_means_ = weights @ features / weights.sum()
        self._scaling = Scaling(
            Units.measure(features, weights, self.standardize, self.fit_intercept),
            self._measure_target(y, weights),
            self.intercept_scaling if self.fit_intercept else None,
        )
        design = self._scaling.design(features)
        self._observed = Observed(design, y, given_weights, nodes)
        return self._pose(design, y, weights, nodes)

    def _solve(
        self, problem: LinearProblem, init: list[NetworkLassoResult] | None
    ) -> list[NetworkLassoResult]:
        """Solve at ``alpha``, set the fitted attributes, and return what a warm start needs."""
        options = {name: getattr(self, name) for name in _SOLVER_OPTIONS}
        models, clusters, self.objective_, results = problem.solve(self.alpha, init, **options)
        self.n_iter_ = max(1, *(result.n_iter for result in results))
        self._adopt(problem, models, clusters)
        return results

    def _adopt(self, problem: LinearProblem, models: Floats, clusters: Ints) -> None:
        """Set the fitted attributes from a model and a cluster at each of the problem's nodes."""
        self._models, self._posteriors = models, None
        listing = self.mapper_.listing_
        by_size = np.argsort(-np.bincount(clusters, self._row_counts), kind="stable")
        self._clusters = np.argsort(by_size)[clusters]
        self.node_clusters_, self.n_clusters_ = self._clusters[listing], len(by_size)
        models = self._models[listing]
        self.coef_, self.intercept_ = self._scaling.user_models(
            models[:, 0] if models.shape[1] == 1 else models.swapaxes(0, 1)
        )
        if self.mapper_.pools_unknown_rows:  # where the node -1 will find it
            self._models = np.concatenate([self._models, [problem.pooled_beside(self._models[0])]])

    def _place(self, X: Any) -> tuple[Floats, Placement]:
        """Return new rows as the solver would see them, and the nodes that speak for them."""
        if self._held_out is not None and X is self._held_out[0]:
            return self._held_out[1:]
        check_is_fitted(self)
        keys, features, _ = self.mapper_.read(read_rows(self, X, reset=False))
        return self._scaling.design(features), self.mapper_.place(keys, self.n_jobs)

    def _infer(self, placement: Placement) -> Iterator[tuple[slice, Floats]]:
        """Yield batches of rows with their models, in the solver's units."""
        check_option(self.inference, "inference", INFERENCE_RULES)
        nodes, shares = placement
        if self._nearest_only:
            nodes = nodes[:, :1]
        for batch in gen_batches(len(nodes), max(_BATCH_SIZE // self._models[0].size, 1)):
            part = Placement(nodes[batch], shares[batch])
            yield batch, infer_models(self._models, part, self.inference, self.n_jobs)

    def _scores(self, X: Any) -> Floats:
        """Return x·w + b for each row, with a column a task if there are several."""
        design, placement = self._place(X)
        scores = np.concatenate(
            [
                np.einsum("itk,ik->it", models, design[batch])
                for batch, models in self._infer(placement)
            ]
        )
        return self._scaling.user_scores(scores[:, 0] if scores.shape[1] == 1 else scores)

    def _tabulate(self, models: Floats) -> pd.DataFrame:
        coef, intercept = self._scaling.user_models(models)
        values = np.concatenate([coef, intercept[..., None]], axis=-1).reshape(len(models), -1)
        columns = pd.Index([*self._feature_names, "intercept"], tupleize_cols=False)
        if models.shape[1] > 1:
            columns = pd.MultiIndex.from_product([self.classes_, columns])
        return pd.DataFrame(values, columns=columns)
