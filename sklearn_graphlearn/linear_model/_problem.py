"""Training rows on their nodes, ready to be solved at any alpha."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from .._grouping import sum_by
from .._typing import Bools, Floats, Ints
from ..admm import NetworkLassoResult, critical_alpha, equal_clusters, solve_network_lasso
from ..admm.penalties import Shared
from ..graph import Graph, components
from ..losses import RowLoss, SmoothLoss, SquaredDistance
from ..tables import distinct_rows
from ._open_models import OneSidedParts, OneSidedRule, settle_empty_nodes

_POOLED_TOL = 1e-7


class LinearSolution(NamedTuple):
    """A model for each node and task, and what the solver said about them."""

    models: Floats  # (n_nodes, n_tasks, width); a task is a target, or one class against the rest
    clusters: Ints
    objective: float
    results: list[NetworkLassoResult]


class _Task(NamedTuple):
    loss: RowLoss
    one_sided: OneSidedParts | None  # what is left out of that loss


@dataclass
class LinearProblem:
    """The network lasso on prepared rows, with the rules for what the objective leaves open."""

    graph: Graph
    # Maps the nodes that have rows to `graph` with its components joined, as a `RowMapper` does.
    join: Callable[[Bools], Graph]
    design: Floats
    responses: Floats  # (n_rows, n_tasks)
    weights: Floats
    nodes: Ints  # -1 for a row that counts towards the pooled model only
    ridge: Floats
    varies: Bools  # False for each column of the design that all nodes share
    has_intercept: bool
    loss_type: Callable[..., RowLoss]
    noise: Floats | float = 1.0  # about the slope of a row's loss under one model for all
    one_sided_rule: OneSidedRule | None = None
    repeats: Ints | None = None  # the user's rows behind each row, where some were merged
    _tasks: dict[bool, list[_Task]] = field(default_factory=dict, init=False)

    def solve(
        self, alpha: float, init: Sequence[NetworkLassoResult] | None, **options: Any
    ) -> LinearSolution:
        """Solve every task, from its result in ``init``; an infinite alpha gives consensus."""
        graph, tasks = self.joined_graph, self._get_tasks(separate=alpha == 0)
        starts = init if init is not None and len(init) == len(tasks) else [None] * len(tasks)
        options["node_penalty"] = self._constraint
        results = [
            solve_network_lasso(task.loss, graph, alpha, init=start, **options)
            if alpha < np.inf
            else self._solve_consensus(task.loss, options["tol"])
            for task, start in zip(tasks, starts, strict=True)
        ]
        models = np.stack([result.x for result in results], axis=1)
        objective = sum(result.objective for result in results)
        if len(tasks) == 1 and self._has_rows.all() and not tasks[0].one_sided:
            return LinearSolution(models, results[0].clusters, objective, results)

        deserted = np.bincount(self._components, self._has_rows)[self._components] == 0
        if deserted.any():
            models[deserted] = self.pooled_beside(models[0])
        for index, (_, one_sided) in enumerate(tasks):
            own, free = models[:, index], ~self._has_rows & ~deserted
            if one_sided:
                objective += one_sided.settle(own, self.varies)
                free &= ~one_sided.covers
            if free.any() and self.varies.any():
                varying = own[:, self.varies]
                settle_empty_nodes(varying, free, graph, alpha, options["penalty"])
                own[:, self.varies] = varying
        # Labels rise with their first nodes, so a hub, which is last, leaves no gap among them.
        clusters = equal_clusters(models.reshape(len(models), -1), graph.edges)
        shown = slice(self.graph.n_nodes)
        return LinearSolution(models[shown], clusters[shown], objective, results)

    def critical_alpha(self, penalty: str, n_jobs: int | None) -> float:
        """Return an alpha from which on every component is in consensus, in every task."""
        find = partial(critical_alpha, graph=self.joined_graph, penalty=penalty, n_jobs=n_jobs)
        tasks = self._get_tasks(separate=False)
        if tasks[0].loss.has_kink or not self.varies.any():
            return max(find(task.loss, node_penalty=self._constraint) for task in tasks)
        # Only the gradients in consensus matter. A squared distance that has the same ones is
        # quick to solve, however collinear the features are.
        return max(find(SquaredDistance(self._gradients(task.loss))) for task in tasks)

    @property
    def smooth_loss(self) -> SmoothLoss:
        """The function of a row's score and response that all tasks sum."""
        return self._get_tasks(separate=False)[0].loss.smooth

    def typical_pull(self) -> float:
        """Estimate the alpha at which a node's edges pull as hard as the noise in its rows."""
        squares = np.einsum("ij,ij,j->i", self.design, self.design, self.varies)
        gradient = np.sqrt(np.square(self.weights * self.noise) @ squares / self._has_rows.sum())
        degree = 2 * self.joined_graph.weights.sum() / self.graph.n_nodes
        return float(gradient / degree) if gradient and degree else 1.0

    def pooled_beside(self, fitted: Floats) -> Floats:
        """Return each task's pooled model, but with the shared coefficients of a fitted node."""
        models = np.where(self.varies, self._pooled, fitted)
        if self.has_intercept and self._constraint:  # the mean row keeps its score
            mean_row = np.average(self.design, axis=0, weights=self.weights)
            models[:, -1] += (self._pooled - models) @ mean_row / mean_row[-1]
        return models

    @cached_property
    def joined_graph(self) -> Graph:
        """The graph that is solved on: ``graph``, and a last node if one joins its components."""
        return self.join(self._nodes_with_rows(self.graph))

    @cached_property
    def _constraint(self) -> Shared | None:
        return None if self.varies.all() else Shared(tuple(np.flatnonzero(~self.varies).tolist()))

    @cached_property
    def _pooled(self) -> Floats:
        """The model of each task that all nodes would share, of shape (n_tasks, width)."""
        one_node = _edgeless(1)
        whole = replace(
            self,
            graph=one_node,
            join=lambda _: one_node,
            nodes=np.zeros_like(self.nodes),
            ridge=self.ridge * self._has_rows.sum(),
            varies=np.ones_like(self.varies),
        )
        return whole.solve(0.0, None, tol=_POOLED_TOL).models[0]

    @cached_property
    def _has_rows(self) -> Bools:
        return self._nodes_with_rows(self.joined_graph)

    @cached_property
    def _components(self) -> Ints:
        return components(self.joined_graph.edges, self.joined_graph.n_nodes)

    def _solve_consensus(self, loss: Any, tol: float) -> NetworkLassoResult:
        """Fit each component as a single node, which needs no iteration over the edges."""
        parts = self._components
        apart, constraint = _edgeless(parts.max() + 1), self._constraint if parts.any() else None
        found = solve_network_lasso(loss.merge(parts), apart, 0, node_penalty=constraint, tol=tol)
        return replace(found, x=found.x[parts], clusters=parts)

    def _gradients(self, loss: RowLoss) -> Floats:
        """Return each node's gradient in consensus, in the coefficients that vary."""
        return loss.gradients(self._solve_consensus(loss, _POOLED_TOL).x)[:, self.varies]

    def _nodes_with_rows(self, graph: Graph) -> Bools:
        return np.bincount(self.nodes + 1, minlength=graph.n_nodes + 1)[1:] > 0

    def _get_tasks(self, separate: bool) -> list[_Task]:
        if separate not in self._tasks:
            count = self.responses.shape[1]
            self._tasks[separate] = [self._make_task(index, separate) for index in range(count)]
        return self._tasks[separate]

    def _make_task(self, index: int, separate: bool) -> _Task:
        """Set aside the parts of the graph whose rows all pull one way; the rest is the loss."""
        n_nodes, placed = self.joined_graph.n_nodes, self.nodes >= 0
        rows = slice(None) if placed.all() else placed
        design, response = self.design[rows], self.responses[rows, index]
        nodes, weights, one_sided = self.nodes[rows], self.weights[rows], None
        if self.one_sided_rule and self.has_intercept:
            parts = np.arange(n_nodes) if separate else self._components
            arrays = design, response, weights, nodes
            one_sided = OneSidedParts(self.one_sided_rule, self.loss_type, *arrays, parts)
            if one_sided.covers.any():
                # Their rows stay with no weight, so that the ridge on shared coefficients counts.
                weights = np.where(one_sided.covers[nodes], 0, weights)
            else:
                one_sided = None
        loss = self.loss_type(design, response, nodes, n_nodes, weights=weights, ridge=self.ridge)
        return _Task(loss, one_sided)


def merge_repeats(
    design: Floats, y: Floats, weights: Floats, nodes: Ints
) -> tuple[Ints, Floats, Ints]:
    """Sort the rows by content; return one of each, and its repeats' weight and number.

    Answers to a survey repeat a lot, and the solver's sweeps then do not depend on the rows' order.
    """
    numbers, firsts = distinct_rows(np.column_stack([nodes, y, design]))
    return firsts, sum_by(numbers, weights), np.bincount(numbers)


def _edgeless(n_nodes: int) -> Graph:
    return Graph(n_nodes, np.empty((0, 2), dtype=int))


class LinearPathFitter:
    """Fits at any alpha on rows that are checked, scaled and placed on their graph just once."""

    def __init__(self, template: Any, problem: LinearProblem) -> None:
        self._template, self._problem = template, problem

    @cached_property
    def alpha_critical(self) -> float:
        """The alpha from which on every component is in consensus."""
        return self._critical_alpha(self._template.penalty)

    def alpha_range(self) -> tuple[float, float]:
        """Return the alphas of nearly separate models, and of consensus."""
        low = self._problem.typical_pull() / 20
        if self._template.penalty == "laplacian":  # never quite there, but close
            high = 1000 * self._critical_alpha("l2")
        else:
            high = self.alpha_critical
        return (min(low, high / 100), high) if high > 0 else (low, 100 * low)

    def _critical_alpha(self, penalty: str) -> float:
        """Round the estimate up to a fixed ladder, so that its noise does not shift the grid."""
        estimate = self._problem.critical_alpha(penalty, self._template.n_jobs)
        return float(2 ** (np.ceil(4 * np.log2(estimate)) / 4)) if estimate else 0.0

    def hold_out(self, X: Any) -> None:
        """Place rows that every fit will be scored on, and that will not change, just once."""
        self._template._held_out = (X, *self._template._place(X))

    def fit(self, alpha: float, init: Any = None) -> Any:
        """Return a new fitted estimator, solved from the primal and dual of an earlier one."""
        estimator = copy(self._template)
        estimator.alpha = alpha
        estimator._results = estimator._solve(
            self._problem, None if init is None else init._results
        )
        return estimator
