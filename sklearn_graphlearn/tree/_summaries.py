"""A fitted tree as graphs, tables and text."""

from numbers import Integral
from typing import Any

import networkx as nx
import pandas as pd
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from .._typing import Floats
from ..covariance import PairTable
from ._fitting import TreeFit
from ._tree import Tree


class LeafSummariesMixin:
    """The methods of :class:`GoCARTGraphRegressor` that describe its leaves."""

    tree_: Tree
    n_leaves_: int
    partial_correlations_: Floats
    alphas_: Floats
    output_names_: Any
    _fit: TreeFit
    _is_tuned: bool

    def edge_summary(
        self, leaf: int, *, fdr: float | str | None = "auto", min_strength: float | None = None
    ) -> pd.DataFrame:
        """A table of one leaf's edges, the strongest first, as a test on its own rows finds them.

        Parameters
        ----------
        leaf : int
            The leaf, as :meth:`apply` numbers it.
        fdr, min_strength
            As in :meth:`StableGraphicalLasso.edge_summary`, which describes the table.
        """
        return self._pairs(leaf).edge_summary(fdr, min_strength)

    def to_networkx(
        self, leaf: int, *, fdr: float | str | None = "auto", min_strength: float | None = None
    ) -> nx.Graph:
        """The edges of :meth:`edge_summary`, as :meth:`StableGraphicalLasso.to_networkx` has them.

        The graph's attributes are the leaf's ``rule`` and ``n_samples``.
        """
        pairs, node = self._pairs(leaf), self.tree_.leaves[leaf]
        rule, n_samples = self.tree_.rules()[node], int(self.tree_.n_node_samples[node])
        name = f"leaf {leaf}: {rule}"
        return pairs.to_networkx(fdr, min_strength, name=name, rule=rule, n_samples=n_samples)

    def node_summary(
        self, leaf: int, *, fdr: float | str | None = "auto", min_strength: float | None = None
    ) -> pd.DataFrame:
        """The outputs' centralities in one leaf, as :meth:`StableGraphicalLasso.node_summary`."""
        return self._pairs(leaf).node_summary(fdr, min_strength)

    def leaf_summary(self) -> pd.DataFrame:
        """A table of the leaves.

        Returns
        -------
        summary : DataFrame
            Indexed by leaf: its ``rule``, ``n_samples``, ``alpha`` and reported ``n_edges``; the
            ``split_reason``, which is what most clearly parts it from its sibling: "mean", "scale"
            or "graph" (under ``fusion``, also "size"); and ``borrowed_mean``, ``borrowed_scale``
            and ``borrowed_graph``, the shares of its mean, overall variance and correlations that
            come from rows outside it.
        """
        check_is_fitted(self)
        rules, leaves = self.tree_.rules(), self.tree_.leaves
        columns = {
            "rule": [rules[node] for node in leaves],
            "n_samples": self.tree_.n_node_samples[leaves],
            "n_edges": self._edge_counts(),
            "alpha": self.alphas_,
            "split_reason": self._fit.reasons,
        }
        borrowed = pd.DataFrame(self._fit.borrowed, columns=["mean", "scale", "graph"])
        return pd.DataFrame(columns).join(borrowed.add_prefix("borrowed_")).rename_axis("leaf")

    def edge_differences(
        self, a: int, b: int, *, fdr: float | None = 0.05, min_change: float | None = 0
    ) -> pd.DataFrame:
        """The pairs whose partial correlation differs between two leaves.

        Each pair is compared between the two leaves' own Gaussianized rows, by Fisher's z with a
        variance that allows for heavy tails, weights, groups, ties and missing values.

        Parameters
        ----------
        a, b : int
            The leaves.
        fdr : float or None, default=0.05
            The false discovery rate, by Benjamini and Hochberg's rule. None lists the differences
            between the lassos' own graphs, most of which may be noise.
        min_change : float or None, default=0
            List a pair that only grows stronger or weaker if it changes by this much; with None,
            never.

        Returns
        -------
        differences : DataFrame
            ``source`` and ``target``; ``partial_correlation_a`` and ``partial_correlation_b``,
            the estimates that were tested; their ``difference``, b less a, by whose magnitude the
            rows are sorted; the ``change`` from a to b: "gained", "lost", "reversed", "stronger"
            or "weaker"; and the test's ``p_value`` and ``q_value``.
        """
        return self._pairs(a).edge_differences(self._pairs(b), fdr, min_change)

    def export_text(self) -> str:
        """The tree as indented text, with thresholds in the covariates' own units.

        Returns
        -------
        text : str
            A line for each branch; one that ends in a leaf gives its number, rows and edges.
        """
        check_is_fitted(self)
        tree = self.tree_
        lines = [
            "|   " * (depth - 1) + "|--- " + condition if depth else "all rows"
            for depth, condition in zip(tree.depth, tree.conditions(), strict=True)
        ]
        for leaf, (node, n_edges) in enumerate(zip(tree.leaves, self._edge_counts(), strict=True)):
            edges = "1 edge" if n_edges == 1 else f"{n_edges} edges"
            lines[node] += f": leaf {leaf} ({tree.n_node_samples[node]} rows, {edges})"
        return "\n".join(lines[1:] or lines)

    def _edge_counts(self) -> list[int]:
        return [len(self.edge_summary(leaf)) for leaf in range(self.n_leaves_)]

    def _pairs(self, leaf: int) -> PairTable:
        check_is_fitted(self)
        check_scalar(leaf, "leaf", Integral, min_val=0, max_val=self.n_leaves_ - 1)
        evidence, fitted = self._fit.evidence[leaf], self.partial_correlations_[leaf]
        return PairTable(self.output_names_, evidence, fitted, self._is_tuned)
