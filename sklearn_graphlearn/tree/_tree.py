"""The fitted partition: a binary tree, and the box of covariates that each leaf covers."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._typing import Bools, Floats, Ints
from ._covariates import Covariate


class Split(NamedTuple):
    """A rule that sends rows left: ``x <= threshold``, or ``categories[x]``.

    ``margin`` is the distance from the threshold to the nearest training value. ``categories``
    has one entry more than the covariate has categories, for those not seen in training. NaN goes
    left if ``nan_left``; an infinite threshold parts NaN from all else. ``p_value`` is the
    test's, allowing for all the splits that were tried.
    """

    feature: int
    threshold: float = np.nan
    margin: float = 0.0
    categories: Bools | None = None
    gain: float = 0.0
    nan_left: bool = False
    p_value: float = np.nan

    def goes_left(self, values: Floats) -> Bools:
        if self.categories is None:
            return ~(values > self.threshold) if self.nan_left else values <= self.threshold
        return self.categories[values.astype(np.intp)]


class _Span(NamedTuple):
    """What reaches a node of one ordered covariate: values between two splits, and NaN."""

    below: Split | None = None
    above: Split | None = None
    values: bool = True
    nans: bool = True

    def divide(self, split: Split) -> tuple["_Span", "_Span"]:
        left = self._replace(nans=self.nans and split.nan_left)
        right = self._replace(nans=self.nans and not split.nan_left)
        if split.threshold == np.inf:
            return left, right._replace(values=False)
        return left._replace(above=split), right._replace(below=split)


@dataclass(frozen=True, eq=False, repr=False)
class Tree:
    """A binary tree, as arrays over its nodes in depth-first order; the root is node 0.

    Attributes
    ----------
    children_left, children_right : ndarray of shape (node_count,)
        Each node's children; −1 at a leaf.
    n_node_samples : ndarray of shape (node_count,)
        The training rows that reach each node.
    splits : list of Split or None
        Each node's rule, on the coded covariates.
    covariates : list of Covariate
        Each column's name, kind and categories.
    data_range : ndarray of shape (n_features, 2)
        The coded training range.
    """

    children_left: Ints
    children_right: Ints
    n_node_samples: Ints
    splits: list[Split | None]
    covariates: list[Covariate]
    data_range: Floats

    def __repr__(self) -> str:
        return f"Tree(node_count={self.node_count}, n_leaves={len(self.leaves)})"

    @property
    def node_count(self) -> int:
        """The number of nodes, leaves included."""
        return len(self.splits)

    @property
    def leaves(self) -> Ints:
        """The node of each leaf, from left to right."""
        return np.flatnonzero(self.children_left < 0)

    @property
    def feature(self) -> Ints:
        """The column that each node splits; −1 at a leaf."""
        return np.array([split.feature if split else -1 for split in self.splits])

    @property
    def threshold(self) -> list[Any]:
        """Each node's threshold in the user's units, or its left categories; None at a leaf."""
        values: list[Any] = [None] * self.node_count
        for node, split, _, _ in self.branches():
            covariate = self.covariates[split.feature]
            if split.categories is None:
                values[node] = (
                    np.inf if np.isinf(split.threshold) else covariate.decode(split.threshold)
                )
            else:
                values[node] = _chosen(covariate, split.categories[:-1])
        return values

    @property
    def depth(self) -> Ints:
        """Each node's distance from the root."""
        depth = np.zeros(self.node_count, np.intp)
        for node, _, left, right in self.branches():
            depth[left] = depth[right] = depth[node] + 1
        return depth

    @property
    def p_value(self) -> Floats:
        """Each split's p-value; NaN at a leaf, and where the test did not choose the split."""
        return np.array([split.p_value if split else np.nan for split in self.splits])

    @cached_property
    def leaves_under(self) -> Bools:
        """For each node, which leaves lie under it."""
        under = np.arange(self.node_count)[:, np.newaxis] == self.leaves
        for node, _, left, right in reversed(list(self.branches())):
            under[node] = under[left] | under[right]
        return under

    def branches(self) -> Iterator[tuple[int, Split, int, int]]:
        """Each inner node with its split and its two children, parents first."""
        for node, split in enumerate(self.splits):
            if split:
                yield node, split, int(self.children_left[node]), int(self.children_right[node])

    def partition(self, coded: Floats) -> list[Ints]:
        """The rows in each leaf, for coded covariates of shape (n_features, n_rows)."""
        rows = {0: np.arange(coded.shape[1])}
        for node, split, left, right in self.branches():
            here = rows.pop(node)
            goes_left = split.goes_left(coded[split.feature, here])
            rows[left], rows[right] = here[goes_left], here[~goes_left]
        return [rows[node] for node in self.leaves.tolist()]

    def apply(self, coded: Floats) -> Ints:
        """The leaf of each row."""
        leaves = np.empty(coded.shape[1], np.intp)
        for leaf, rows in enumerate(self.partition(coded)):
            leaves[rows] = leaf
        return leaves

    def bounds(self) -> list[dict[Any, tuple]]:
        """Each node's cell: for each column, (low, high) in the user's units, or its categories."""
        cells = []
        for limits in self._limits():
            cell: dict[Any, tuple] = {}
            for feature, covariate in enumerate(self.covariates):
                if covariate.categories is None:
                    cell[covariate.name] = tuple(
                        map(covariate.decode, self._interval(limits, feature))
                    )
                else:
                    cell[covariate.name] = _chosen(covariate, limits.get(feature, slice(None)))
            cells.append(cell)
        return cells

    def conditions(self) -> list[str]:
        """For each node, the condition on the branch that leads to it; empty at the root."""
        texts, limits = [""] * self.node_count, self._limits()
        for node, split, *children in self.branches():
            for child, span in zip(children, _Span().divide(split), strict=True):
                limit = span if split.categories is None else limits[child][split.feature]
                texts[child] = self._describe(split.feature, limit, limits[node].get(split.feature))
        return texts

    def rules(self) -> list[str]:
        """For each node, all that a row must meet to reach it, with one clause a covariate."""
        return [
            " and ".join(self._describe(*item) for item in limits.items()) or "all rows"
            for limits in self._limits()
        ]

    def only_missing(self) -> Bools:
        """For each leaf, whether it takes just the rows that lack some number or date."""
        limits = self._limits()
        spans = (
            [it for it in limits[node].values() if isinstance(it, _Span)] for node in self.leaves
        )
        return np.array([not all(span.values for span in some) for some in spans])

    def touching(self) -> Ints:
        """The pairs of leaves that share a face; any two categories count as adjacent."""
        limits = self._limits()
        cells = [limits[node] for node in self.leaves]
        n_apart = np.zeros((len(cells), len(cells)), np.intp)
        for feature in {feature for cell in cells for feature in cell}:
            if (categories := self.covariates[feature].categories) is not None:
                masks = np.array([cell.get(feature, [True] * len(categories)) for cell in cells])
                n_apart += ~(masks @ masks.T)
            else:
                low, high = np.transpose([self._interval(cell, feature, True) for cell in cells])
                overlap = np.minimum.outer(high, high) - np.maximum.outer(low, low)
                n_apart += (overlap <= 0).astype(np.intp) + (overlap < 0)
        return np.argwhere(np.triu(n_apart == 1))

    def _limits(self) -> list[dict[int, Any]]:
        """For each node and split covariate: its span, or a mask of its categories."""
        limits: list[dict[int, Any]] = [{}] * self.node_count
        for node, split, left, right in self.branches():
            sides: tuple[Any, Any]
            if split.categories is None:
                sides = limits[node].get(split.feature, _Span()).divide(split)
            else:
                here = limits[node].get(split.feature, True)
                sides = here & split.categories[:-1], here & ~split.categories[:-1]
            limits[left], limits[right] = (limits[node] | {split.feature: side} for side in sides)
        return limits

    def _interval(self, limits: dict[int, Any], feature: int, endless: bool = False) -> list[float]:
        ends = (-np.inf, np.inf) if endless else self.data_range[feature]
        splits = limits.get(feature, _Span())[:2]
        return [split.threshold if split else end for split, end in zip(splits, ends, strict=True)]

    def _describe(self, feature: int, limit: Any, among: Any = None) -> str:
        """One clause; ``among`` masks the categories that are known to be the only ones left."""
        covariate = self.covariates[feature]
        name = covariate.name
        if covariate.categories is not None:
            others = ~limit if among is None else among & ~limit
            negate = limit.sum() > max(2 * others.sum(), 3)
            listed = _chosen(covariate, others if negate else limit)
            labels = ("missing" if label is None else str(label) for label in listed)
            return f"{name} {'not in' if negate else 'in'} {{{', '.join(labels)}}}"
        low, high = (
            split and covariate.label(split.threshold, split.margin) for split in limit[:2]
        )
        if not limit.values or not (low or high):
            return f"{name} is {'not ' * limit.values}missing"
        if low and high:
            text = f"{low} < {name} <= {high}"
        else:
            text = f"{name} > {low}" if low else f"{name} <= {high}"
        return f"({text} or missing)" if limit.nans and covariate.has_nan else text


def _chosen(covariate: Covariate, mask: Bools | slice) -> tuple:
    assert covariate.categories is not None
    return tuple(covariate.categories[mask])
