"""A fit, in five steps.

1. Gaussianize the outputs: set aside redundant ones, and take out memory and volatility.
2. Grow the tree on those rows.
3. Estimate each leaf's mean and covariance, in the outputs' units or the user's transformer's.
4. Fit a graphical lasso to each, for prediction.
5. Test every pair in each leaf, on the Gaussianized rows.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from .._process import ProgressBar
from .._threads import Threads
from .._typing import Floats
from ..covariance import (
    EdgeEvidence,
    JointSettings,
    edge_evidence,
    find_redundancy,
    latent_rows,
    no_redundancy,
    prepare_rows,
)
from ..selection import make_folds
from ._graph_only import prune_slight_changes, standardize_locally
from ._graphs import LeafModel, as_model, fit_fused, fit_given_estimator, fit_graphs
from ._growth import BySize, ByTest, Criterion, Node, freeze, grow
from ._leaves import Leaves, estimate_leaves, leaf_folds
from ._prediction import Predictor, Transformed
from ._reasons import split_reasons
from ._risk import ByRisk
from ._sample import Sample
from ._splits import SplitRules
from ._thresholds import refine_thresholds
from ._tree import Tree
from ._trend import fit_trend


class TreeSettings(NamedTuple):
    """The estimator's parameters that a `Fitter` reads."""

    criterion: str
    splitter: str
    split_on: str
    mean: str
    distribution: str
    transformer: Any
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


class TreeFit(NamedTuple):
    """The model that predicts, and an entry a leaf in each other field."""

    predictor: Predictor
    models: list[LeafModel]
    evidence: list[EdgeEvidence]
    reasons: list[str]
    borrowed: Floats


class _Grown(NamedTuple):
    """The regions that the criterion found, and the tree; fusion cuts those finer."""

    regions: Tree
    tree: Tree
    leaves: Leaves
    evidence: list[EdgeEvidence]
    reasons: list[str]


class Fitter:
    """Fits at any alpha on rows read just once; by the test, which ignores alpha, on one tree."""

    def __init__(self, sample: Sample, settings: TreeSettings) -> None:
        self.sample, self._settings = sample, settings
        self.tested = tested = prepare_rows(sample.outputs, sample.coded, sample.is_ordered)
        if settings.mean == "linear":
            values = tested.values - fit_trend(sample, tested.values)(sample.coded)
            self.tested = tested._replace(values=values)
        self.evidence = sample.evidence[tested.is_settled[sample.evidence]]
        clock, turns = tested.clock, tested.turns
        self._order = np.arange(len(tested.values)) if turns is None else np.argsort(turns)

        self._transformed, self._trend, outputs = None, None, sample.outputs
        if settings.transformer is not None:
            # Scores would depend on the rows before, which a mere hint of memory cannot justify.
            is_time = clock and (clock.is_clear or sample.covariates[clock.time].kind == "date")
            self._transformed = Transformed(
                settings.transformer, sample.coded, outputs, clock if is_time else None
            )
            outputs = self._transformed.forward(sample.coded, outputs)
        is_given = settings.leaf_estimator is not None
        self._redundancy = no_redundancy(outputs.shape[1]) if is_given else find_redundancy(outputs)
        self._core = self._redundancy.reduce(outputs)
        if settings.mean == "linear":
            trend = fit_trend(sample, self._core)
            self._core = self._core - trend(sample.coded)
            self._trend = trend._replace(coef=self._redundancy.expand(trend.coef, offset=False))
        self._grown: _Grown | None = None

    def fit(self, alpha: float | None) -> TreeFit:
        """Fit at ``alpha``, or if that is None at one chosen for each leaf."""
        settings, sample = self._settings, self.sample
        if self._grown is None or settings.criterion != "test":
            self._grown = self._grow(alpha)
        regions, tree, leaves, evidence, reasons = self._grown
        means, borrowed, dof = leaves.moments.means, leaves.borrowed, leaves.dof
        if settings.fusion:  # leaves cut from one region share its mean
            labels, fusion = regions.apply(sample.coded), unless_auto(settings.fusion)
            options = {name: getattr(settings, name) for name in ("refit", "n_jobs", "verbose")}
            joint = JointSettings(alpha, fusion, assume_centered=True, **options)
            graphs, evidence = fit_fused(tree, sample, labels, leaves, self.tested, joint)
            owners = labels[[rows[0] for rows in tree.partition(sample.coded)]]
            means, borrowed = means[owners], borrowed[owners] * [1, np.nan, np.nan]
            reasons = ["size" if np.sum(owners == it) > 1 else reasons[it] for it in owners]
        elif settings.leaf_estimator is None:
            graphs = fit_graphs(leaves, alpha, settings.refit, settings.n_jobs)
        if settings.leaf_estimator is None:
            pairs = zip(means, graphs, strict=True)
            models = [as_model(*pair, self._redundancy, len(self._core)) for pair in pairs]
        else:
            given = list(map(sample.as_given, tree.partition(sample.coded)))
            models, dof = (
                fit_given_estimator(settings.leaf_estimator, self._core, given),
                np.inf,
            )
        evidence = [each.with_redundant(self.tested.redundancy) for each in evidence]
        means = np.array([model.estimator.location_ for model in models])
        precisions = np.array([model.estimator.get_precision() for model in models])
        predictor = Predictor(tree, means, precisions, dof, self._trend, self._transformed)
        predictor = predictor.with_recent_share(leaves.moments.sizes.mean())
        return TreeFit(predictor, models, evidence, reasons, borrowed)

    @cached_property
    def _rules(self) -> SplitRules:
        settings, values = self._settings, self.tested.values
        places = np.argsort(self._order) if self.tested.may_remember else None
        dyadic = settings.splitter == "dyadic"
        rules = SplitRules(self.sample, values, places, dyadic, settings.min_samples_leaf)
        if settings.split_on == "any":
            return rules
        with Threads(settings.n_jobs) as threads:
            return rules._replace(outputs=standardize_locally(rules, threads), graph_only=True)

    def _grow(self, alpha: float | None) -> _Grown:
        settings, sample, values = self._settings, self.sample, self.tested.values
        root = Node(self.evidence)
        progress = ProgressBar(desc="Go-CART", unit=" nodes", disable=not settings.verbose)
        with Threads(settings.n_jobs) as threads, progress:
            limits = settings.max_depth, threads, progress
            grow(root, sample, self._criterion(alpha), *limits)
            if settings.split_on == "graph":
                prune_slight_changes(root, self._rules.outputs)
            if settings.splitter == "best":
                refine_thresholds(root, self._rules)
            tree = regions = freeze(root, sample)
            if settings.fusion:
                # Cut along the covariates that have been found to matter, if any have.
                features = np.intersect1d(regions.feature, sample.ordered)
                by_size = BySize(self._rules, features if len(features) else sample.ordered)
                grow(root, sample, by_size, *limits)
                tree = freeze(root, sample)

        labels, cells = regions.apply(sample.coded), regions.partition(sample.coded)
        leaves = estimate_leaves(
            regions,
            self._core,
            sample.weights,
            labels,
            leaf_folds(labels, self._order, sample.groups),
            shrinkage=unless_auto(settings.shrinkage) if settings.leaf_estimator is None else 0.0,
            student=settings.distribution == "student",
            refit=settings.refit,
        )
        evidence = [
            edge_evidence(latent_rows(values[rows]), sample.weights[rows], sample.groups_of(rows))
            for rows in ([] if settings.fusion else cells)
        ]
        reasons = split_reasons(regions, values, cells)
        if settings.split_on == "graph":
            reasons = [reason and "graph" for reason in reasons]
        return _Grown(regions, tree, leaves, evidence, reasons)

    def _criterion(self, alpha: float | None) -> Criterion:
        settings, sample = self._settings, self.sample
        if settings.criterion == "test":
            return ByTest(self._rules, settings.significance)
        held_out = None
        if settings.criterion == "heldout":
            order = np.r_[0 : len(sample.outputs) : 2, 1 : len(sample.outputs) : 2]
            if settings.random_state is not None:
                check_random_state(settings.random_state).shuffle(order)
            held_out = make_folds(order, 2, groups=sample.groups) == 1
        return ByRisk(self._rules, alpha, settings.refit, held_out)


def unless_auto(value: float | str) -> float | None:
    return None if value == "auto" else float(value)


class PreparedPath:
    """Go-CART's side of the regularisation path; ``adopt`` turns a fit into an estimator."""

    def __init__(self, fitter: Fitter, adopt: Callable[[float, TreeFit], Any]) -> None:
        self._fitter, self._adopt = fitter, adopt

    def alpha_range(self) -> tuple[float, float]:
        """Return the alphas of the densest graph that the rows can bear, and of an empty one."""
        n_rows, n_outputs = self._fitter.sample.outputs.shape
        return float(np.clip(0.1 * n_outputs / n_rows, 1e-4, 0.1)), 1.0

    def fit(self, alpha: float, init: Any = None) -> Any:
        """Return a new fitted estimator."""
        return self._adopt(alpha, self._fitter.fit(alpha))
