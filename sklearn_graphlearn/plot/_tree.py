"""Go-CART's tree, from left to right so that its rules read as lines of text."""

from dataclasses import KW_ONLY, dataclass
from textwrap import wrap
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from .._validation import check_count
from ..tree import GoCARTGraphRegressor, Tree
from ._style import BLUE, AxesDisplay, counted, size_in_points, unwrap, write

_MOST_TIPS = 64
_CONDITION_WIDTH, _CONDITION_LINES = 48, 3
_P_WIDTH, _LEAST_P = 9, 1e-99
_GLYPH, _LINE = 0.62, 2.4  # the width of a character and the height of a tip, in font sizes


@dataclass(eq=False, repr=False)
class TreeDisplay(AxesDisplay):
    """Go-CART's tree, with its conditions, each split's p-value, and each leaf's rows and edges.

    Parameters
    ----------
    tree : Tree
        A model's ``tree_``.
    leaf_labels : list of str
        What to write at each leaf.
    max_depth : int, default=None
        The deepest level to draw; by default the deepest that has at most 64 tips.

    Attributes
    ----------
    branches_ : LineCollection
        The branches.
    conditions_ : list of Text
        The condition on each.
    p_values_ : list of Text
        The p-value of each split that the test chose, under the branch that leads to it.
    leaves_ : list of Text
        The label at each tip: a leaf, or a subtree that was cut off.
    ax_, figure_ : Axes and Figure
        Where all is drawn.

    Examples
    --------
    >>> from sklearn_graphlearn import GoCARTGraphRegressor
    >>> from sklearn_graphlearn.datasets import make_graph_regions
    >>> from sklearn_graphlearn.plot import TreeDisplay
    >>> regions = make_graph_regions(4000, n_features=2, random_state=0)
    >>> model = GoCARTGraphRegressor(splitter="dyadic").fit(regions.data, regions.target)
    >>> len(TreeDisplay.from_estimator(model, max_depth=1).leaves_)
    2
    """

    tree: Tree
    leaf_labels: list[str]
    _: KW_ONLY
    max_depth: int | None = None

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, max_depth: int | None = None, ax: Axes | None = None, **style: Any
    ) -> Self:
        """Draw a fitted tree.

        Parameters
        ----------
        estimator : GoCARTGraphRegressor
            Or a path, a search or a pipeline that holds one.
        max_depth : int, default=None
            The deepest level to draw; by default the deepest that has at most 64 tips.
        ax : Axes, default=None
            Where to draw, with the text scaled to fit; by default in a figure that fits the tree.
        **style : dict
            Passed to each text: for instance ``fontsize``.
        """
        model = unwrap(estimator, GoCARTGraphRegressor, "a GoCARTGraphRegressor")
        if max_depth is not None:
            check_count(max_depth, "max_depth", least=0)
        labels = [
            f"leaf {leaf.Index}: {counted(leaf.n_samples, 'row')}, {counted(leaf.n_edges, 'edge')}"
            for leaf in model.leaf_summary().itertuples()
        ]
        return cls(model.tree_, labels, max_depth=max_depth).plot(ax, **style)

    def plot(self, ax: Axes | None = None, **style: Any) -> Self:
        """Draw on ``ax`` or in a new figure; ``style`` goes to each text."""
        tree, tips = self.tree, self._tips()
        lines = [
            wrap(text, _CONDITION_WIDTH, max_lines=_CONDITION_LINES) for text in tree.conditions()
        ]
        conditions = ["\n".join(some) for some in lines]
        depths = tree.depth
        deepest = depths[list(tips)].max()
        forks = [fork for fork in tree.branches() if depths[fork[0]] < deepest]

        # x counts characters, so that each branch is as long as its condition, and y counts tips.
        x, y = np.zeros(tree.node_count), np.zeros(tree.node_count)
        y[list(tips)] = np.arange(len(tips))
        for node, _, left, right in forks:
            x[[left, right]] = x[node] + max(_P_WIDTH, *map(len, lines[left] + lines[right])) + 2
        for node, _, left, right in reversed(forks):
            y[node] = (y[left] + y[right]) / 2
        width = max(x[node] + len(label) for node, label in tips.items()) + 3
        n_lines = max((len(lines[child]) for fork in forks for child in fork[2:]), default=1)
        tip_height = _LINE * (1 + n_lines) / 2
        tested = {node: split.p_value for node, split, _, _ in forks if split.p_value >= 0}
        margin = 1 + _P_WIDTH * (0 in tested)
        needed = np.array([_GLYPH * (margin + width), tip_height * (len(tips) + 0.5)])

        ax = self._open(ax, tuple(needed * 9 / 72 + 0.2))
        style = {"fontsize": min(9, *1.1 * size_in_points(ax) / needed), "path_effects": []} | style
        links = [(node, child) for node, _, *children in forks for child in children]
        elbows = [[(x[a], y[a]), (x[a], y[b]), (x[b], y[b])] for a, b in links]
        self.branches_ = LineCollection(elbows, colors="0.5", linewidths=1)
        ax.add_collection(self.branches_, autolim=False)
        self.conditions_ = [
            write(ax, (x[a], y[b]), conditions[b], (3, 1), ha="left", va="bottom", **style)
            for a, b in links
        ]
        below = {"ha": "right", "va": "top", "color": "0.4"} | style
        self.p_values_ = [
            write(ax, (x[node], y[node]), _p_label(p_value), (-3, -2), **below)
            for node, p_value in tested.items()
        ]
        box = {"boxstyle": "round", "facecolor": (*BLUE, 0.12), "edgecolor": BLUE}
        self.leaves_ = [
            write(ax, (x[node], y[node]), label, (3, 0), ha="left", bbox=box, **style)
            for node, label in tips.items()
        ]
        ax.set(xlim=(-margin, width), ylim=(len(tips) - 0.5, -1))
        ax.set_axis_off()
        return self

    def _tips(self) -> dict[int, str]:
        """The nodes at which the drawing ends, from top to bottom, with their labels."""
        tree, depths = self.tree, self.tree.depth
        is_leaf = tree.children_left < 0
        levels = [(depths == cut) | (is_leaf & (depths < cut)) for cut in range(depths.max() + 1)]
        if self.max_depth is None:
            is_tip = [level for level in levels if level.sum() <= _MOST_TIPS][-1]
        else:
            is_tip = levels[: self.max_depth + 1][-1]
        labels = dict(zip(tree.leaves.tolist(), self.leaf_labels, strict=True))
        return {
            node: labels.get(node, f"{counted(tree.n_node_samples[node], 'row')}, split further")
            for node in np.flatnonzero(is_tip).tolist()
        }


def _p_label(p_value: float) -> str:
    return f"p = {p_value:.1g}" if p_value > _LEAST_P else f"p < {_LEAST_P}"
