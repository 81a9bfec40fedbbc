"""Grow the tree, by the split test or by another criterion."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from math import exp, log
from typing import Protocol

import numpy as np

from .._process import ProgressBar
from .._threads import Threads
from .._typing import Ints
from ._sample import Sample
from ._splits import NodeSearch, SplitRules
from ._tree import Split, Tree

_MAX_CREDIT = 30
_RARITY = 10
_MAX_LEAVES = 256
_FLOPS_OF_A_LONG_NODE = 3e9


class Criterion(Protocol):
    """How to split a node's rows, and whether to."""

    def propose(self, rows: Ints, threads: Threads) -> Split | None: ...

    def accepts(self, split: Split, n_earlier: int) -> bool:
        """Whether to take a split on a covariate that the tree has split ``n_earlier`` times."""
        return True


@dataclass(eq=False)
class Node:
    """A node of a growing tree."""

    rows: Ints
    depth: int = 0
    split: Split | None = None
    children: list["Node"] = field(default_factory=list)

    def descendants(self) -> list["Node"]:
        """This node and all below it, depth first."""
        nodes, waiting = [], [self]
        while waiting:
            nodes.append(waiting.pop())
            waiting += reversed(nodes[-1].children)
        return nodes

    def leaves(self) -> list["Node"]:
        """Those of them that are not split."""
        return [node for node in self.descendants() if node.split is None]


def grow(
    root: Node,
    sample: Sample,
    criterion: Criterion,
    max_depth: int | None,
    threads: Threads,
    progress: ProgressBar | None,
) -> None:
    """Split the leaves under ``root`` in rounds, until no proposal is accepted."""
    leaves = root.leaves()
    n_splits: Counter[int] = Counter()
    proposals: dict[Node, Split | None] = {}
    while True:
        proposals |= dict.fromkeys(leaves)
        waiting = [leaf for leaf in leaves if max_depth is None or leaf.depth < max_depth]
        waiting.sort(key=lambda leaf: len(leaf.rows))
        while waiting:
            # A node a thread, unless one is alone or would keep Ctrl-C waiting: that gets them all.
            work = (
                len(waiting[-1].rows) * (sample.outputs.shape[1] + 8) ** 2 * (len(sample.coded) + 8)
            )
            size = 1 if work > _FLOPS_OF_A_LONG_NODE else min(threads.count, len(waiting))
            wave, inner = [waiting.pop() for _ in range(size)], threads if size == 1 else Threads(1)
            propose = partial(criterion.propose, threads=inner)
            proposals.update(
                zip(wave, threads.map(propose, [leaf.rows for leaf in wave]), strict=True)
            )
            if progress is not None:
                progress.update(size)
        accepted = [
            (node, split)
            for node, split in proposals.items()
            if split and criterion.accepts(split, n_splits[split.feature])
        ]
        if not accepted:
            return
        leaves = []
        for node, split in accepted:
            sides = split_rows(sample, split, node.rows)
            node.split, node.children = split, [Node(side, node.depth + 1) for side in sides]
            leaves += node.children
            n_splits[split.feature] += 1
            del proposals[node]


def freeze(root: Node, sample: Sample) -> Tree:
    """Number the nodes depth first, and count the rows in each."""
    number = {node: position for position, node in enumerate(root.descendants())}
    left, right = np.transpose([[number[c] for c in node.children] or [-1, -1] for node in number])
    sizes, splits = np.zeros(len(number), np.intp), [node.split for node in number]
    tree = Tree(left, right, sizes, splits, sample.covariates, sample.data_range)
    sizes[:] = tree.leaves_under @ [
        sample.counts[rows].sum() for rows in tree.partition(sample.coded)
    ]
    return tree


def split_rows(sample: Sample, split: Split, rows: Ints) -> tuple[Ints, Ints]:
    """The rows that go left, and those that go right."""
    goes_left = split.goes_left(sample.coded[split.feature, rows])
    return rows[goes_left], rows[~goes_left]


@dataclass
class ByTest(Criterion):
    """Take the most significant split, if it passes at the given level.

    A covariate that has been split 4 + k times is likely to matter again, and its free thresholds
    are tested at 2k times the level. That follows a drift more closely, at no risk to a small tree.
    """

    rules: SplitRules
    significance: float

    def propose(self, rows: Ints, threads: Threads) -> Split | None:
        if len(rows) < 2 * self.rules.min_rows:
            return None
        search, min_gain = NodeSearch(self.rules, rows, threads), -log(self.significance)
        gain, split = search.gains.max(), None
        if (
            gain < min_gain
        ):  # chequerboards and episodes are rare, and get a small share of the level
            least = min_gain + log(_RARITY)
            split = search.interaction(least) or search.episode(least)
        if split is None and gain > min_gain - log(_MAX_CREDIT):
            split = search.split(search.ranking()[0])
        return split and split._replace(p_value=exp(-split.gain))

    def accepts(self, split: Split, n_earlier: int) -> bool:
        credit = 1 if self.rules.dyadic else min(max(2 * (n_earlier - 4), 1), _MAX_CREDIT)
        return split.gain > max(-log(self.significance * credit), 0)


@dataclass
class BySize(Criterion):
    """Cut a node into small leaves, across whichever of ``features`` it spans most of."""

    rules: SplitRules
    features: Ints

    def propose(self, rows: Ints, threads: Threads) -> Split | None:
        sample = self.rules.sample
        n_rows, p = len(sample.outputs), sample.outputs.shape[1]
        n_parts = round(len(rows) / max(40, 2 * p, n_rows / _MAX_LEAVES, self.rules.min_rows))
        if n_parts < 2 or len(rows) < 2 * self.rules.min_rows or len(sample.ordered) == 0:
            return None
        orders, ranks = sample.sort(rows)
        wanted = np.array([len(rows) * (n_parts // 2) // n_parts])
        cuts = self.rules.admissible(rows, orders, ranks, wanted)[:, 0]
        spans = (ranks[:, -1] - ranks[:, 0] + 1) / sample.n_levels
        spans *= np.isin(sample.ordered, self.features) & (cuts > 0)
        if not spans.any():
            return None
        k = spans.argmax()
        return self.rules.threshold_split(int(k), rows[orders[k]], cuts[k], 0.0)
