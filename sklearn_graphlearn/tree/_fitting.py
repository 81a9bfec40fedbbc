"""The steps of a fit: grow the tree, estimate its leaves, and choose their graphs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from .._process import ProgressBar
from .._threads import Threads
from ..covariance import EdgeEvidence
from ..graph import Graph
from ..selection import make_folds
from ._graph_only import prune_slight_changes, standardize_locally
from ._graphs import (
    CoreGraph,
    LeafModel,
    as_model,
    fit_fused_graphs,
    fit_given_estimator,
    fit_graphs,
    gather_evidence,
)
from ._growth import BySize, ByTest, Criterion, Node, freeze, grow
from ._leaves import Borrowed, Leaf, Leaves, estimate_leaves
from ._risk import ByRisk
from ._splits import SplitRules
from ._thresholds import refine_thresholds
from ._training import Training, stationary_outputs
from ._tree import Tree
from ._trend import Trend


class TreeSettings(NamedTuple):
    """The estimator's parameters that a `Fitter` reads."""

    criterion: str
    splitter: str
    split_on: str
    distribution: str
    fusion: float | str
    leaf_estimator: Any
    max_depth: int | None
    min_samples_leaf: int
    significance: float
    refit: bool
    shrinkage: float | str
    random_state: Any
    n_jobs: int | None
    verbose: int


class Diagnosis(NamedTuple):
    """Why a leaf was split off, what it borrowed, and what its own rows say of each edge."""

    reason: str
    borrowed: Borrowed
    evidence: EdgeEvidence


class TreeFit(NamedTuple):
    """A tree, with an entry a leaf in each list, and ``forecasts`` for rows past ``time``'s end."""

    tree: Tree
    trend: Trend | None
    models: list[LeafModel]
    diagnostics: list[Diagnosis]
    time: int | None
    forecasts: dict[int, LeafModel]


class _Grown(NamedTuple):
    """The regions that the criterion found, and the tree; fusion cuts those finer."""

    regions: Tree
    leaves: Leaves
    tree: Tree


class Fitter:
    """Fits at any alpha on rows read just once; by the test, which ignores alpha, on one tree."""

    def __init__(self, training: Training, settings: TreeSettings, names: np.ndarray) -> None:
        self.training, self._settings = training, settings
        sample = training.sample
        outputs = stationary_outputs(sample, names[training.redundancy.core])
        if graph_only := settings.split_on == "graph":
            with Threads(settings.n_jobs) as threads:
                outputs = standardize_locally(sample, outputs, threads)
        dyadic = settings.splitter == "dyadic"
        self._rules = SplitRules(sample, outputs, dyadic, settings.min_samples_leaf, graph_only)
        self._grown: _Grown | None = None

    def fit(self, alpha: float | None) -> TreeFit:
        """Fit at ``alpha``, or if that is None at one chosen for each leaf."""
        settings, training = self._settings, self.training
        if self._grown is None or settings.criterion != "test":
            self._grown = self._grow(alpha)
        regions, estimates, tree = self._grown
        leaves, reasons = estimates.leaves, [estimates.reasons[node] for node in regions.leaves]
        if settings.split_on == "graph":
            reasons = [reason and "graph" for reason in reasons]
        if settings.leaf_estimator is not None:
            leaf_rows = tree.partition(training.coded)
            models = fit_given_estimator(settings.leaf_estimator, training.outputs, leaf_rows)
            precisions = [model.estimator.get_precision() for model in models]
        else:
            if settings.fusion:
                leaves, reasons, graphs = self._fuse(self._grown, reasons, alpha)
            else:
                graphs = fit_graphs(leaves, alpha, settings.refit, settings.n_jobs)
            models = self._as_models(leaves, graphs)
            precisions = [
                graph.estimate.precision / np.outer(leaf.deviations, leaf.deviations)
                for leaf, graph in zip(leaves, graphs, strict=True)
            ]
        diagnostics = [
            Diagnosis(
                reason,
                leaf.borrowed,
                gather_evidence(training.sample, estimates, leaf, precision, training.redundancy),
            )
            for reason, leaf, precision in zip(reasons, leaves, precisions, strict=True)
        ]
        later = [] if settings.fusion else list(estimates.forecasts.values())
        later_models = self._as_models(later, fit_graphs(later, alpha, settings.refit, 1))
        forecasts = dict(zip(estimates.forecasts, later_models, strict=False))
        return TreeFit(tree, training.trend, models, diagnostics, estimates.time, forecasts)

    def _as_models(self, leaves: list[Leaf], graphs: list[CoreGraph]) -> list[LeafModel]:
        redundancy, n_rows = self.training.redundancy, len(self.training.sample.outputs)
        return [as_model(*pair, redundancy, n_rows) for pair in zip(leaves, graphs, strict=True)]

    def _grow(self, alpha: float | None) -> _Grown:
        settings, sample, coded = self._settings, self.training.sample, self.training.coded
        root = Node(sample.evidence)
        progress = ProgressBar(desc="Go-CART", unit=" nodes", disable=not settings.verbose)
        with Threads(settings.n_jobs) as threads, progress:
            limits = settings.max_depth, threads, progress
            grow(root, sample, self._criterion(alpha), *limits)
            if settings.split_on == "graph":
                prune_slight_changes(root, self._rules.outputs)
            if settings.splitter == "best":
                refine_thresholds(root, self._rules)
            tree = regions = freeze(root, sample, coded)
            if settings.fusion:
                # Cut along the covariates that have been found to matter, if any have.
                features = np.intersect1d(regions.feature, sample.ordered)
                by_size = BySize(self._rules, features if len(features) else sample.ordered)
                grow(root, sample, by_size, *limits)
                tree = freeze(root, sample, coded)
        shrinkage = None if settings.shrinkage == "auto" else float(settings.shrinkage)
        if settings.leaf_estimator is not None:
            shrinkage = 0.0
        student = settings.distribution == "student"
        return _Grown(
            regions,
            estimate_leaves(sample, regions, shrinkage, student, self.training.trend is not None),
            tree,
        )

    def _criterion(self, alpha: float | None) -> Criterion:
        settings, sample = self._settings, self.training.sample
        if settings.criterion == "test":
            return ByTest(self._rules, settings.significance)
        held_out = None
        if settings.criterion == "heldout":
            order = np.r_[0 : len(sample.outputs) : 2, 1 : len(sample.outputs) : 2]
            if settings.random_state is not None:
                check_random_state(settings.random_state).shuffle(order)
            held_out = make_folds(order, 2, groups=sample.groups) == 1
        return ByRisk(self._rules, alpha, settings.refit, held_out)

    def _fuse(
        self, grown: _Grown, reasons: list[str], alpha: float | None
    ) -> tuple[list[Leaf], list[str], list[CoreGraph]]:
        """Fit the graphs of all leaves together. Those cut from one region share its mean."""
        settings, coded, (regions, estimates, tree) = (
            self._settings,
            self.training.sample.coded,
            grown,
        )
        labels, leaf_rows = regions.apply(coded), tree.partition(coded)
        residuals = (
            estimates.outputs - np.array([region.mean for region in estimates.leaves])[labels]
        )
        variances = np.array([region.deviations**2 for region in estimates.leaves])[labels]
        deviations = np.sqrt(variances.mean(axis=0))
        graphs = fit_fused_graphs(
            residuals / deviations,
            estimates.weights,
            tree.apply(coded),
            Graph(len(leaf_rows), tree.touching()),
            settings.fusion,
            alpha="auto" if alpha is None else alpha,
            refit=settings.refit,
            n_jobs=settings.n_jobs,
            verbose=settings.verbose,
        )
        leaves, leaf_reasons = [], []
        for rows in leaf_rows:
            region = estimates.leaves[labels[rows[0]]]
            borrowed = region.borrowed._replace(scale=np.nan, graph=np.nan)
            leaves.append(region._replace(rows=rows, deviations=deviations, borrowed=borrowed))
            leaf_reasons.append(
                reasons[labels[rows[0]]] if len(rows) == len(region.rows) else "size"
            )
        return leaves, leaf_reasons, graphs


class PreparedPath:
    """Go-CART's side of the regularisation path; ``adopt`` turns a fit into an estimator."""

    def __init__(self, fitter: Fitter, adopt: Callable[[float, TreeFit], Any]) -> None:
        self._fitter, self._adopt = fitter, adopt

    def alpha_range(self) -> tuple[float, float]:
        """Return the alphas of the densest graph that the rows can bear, and of an empty one."""
        n_rows, n_outputs = self._fitter.training.sample.outputs.shape
        return float(np.clip(0.1 * n_outputs / n_rows, 1e-4, 0.1)), 1.0

    def fit(self, alpha: float, init: Any = None) -> Any:
        """Return a new fitted estimator."""
        return self._adopt(alpha, self._fitter.fit(alpha))
