"""The edges in which two dependence graphs differ."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from .._typing import Ints
from ..covariance import NetworkGraphicalLasso
from ..tables import as_labels, preview
from ..tree import GoCARTGraphRegressor
from ._leaf_graph import LeafGraphDisplay, place_outputs, read_output_groups, signed_adjacency
from ._style import BLUE, GREY, VERMILION, draw_legend, unwrap


@dataclass(eq=False, repr=False)
class EdgeDifferenceDisplay:
    """The pairs that ``edge_differences`` lists, over the other edges of both graphs in grey.

    A pair is blue if its partial correlation rises from the first graph to the second, and red if
    it falls. The larger the change, the thicker the line.

    Parameters
    ----------
    changes : LeafGraphDisplay
        A graph whose partial correlations are the differences.
    others : ndarray of shape (n_edges, 2)
        The pairs that are an edge of either graph, and do not differ.

    Attributes
    ----------
    edges_, other_edges_ : LineCollection
        The pairs that differ, and the others.
    nodes_ : PathCollection
        The outputs.
    legend_, ax_, figure_ : Legend, Axes and Figure
        The edges' colours, and where all is drawn.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_graphlearn import GoCARTGraphRegressor
    >>> from sklearn_graphlearn.plot import EdgeDifferenceDisplay
    >>> X, Y = np.arange(600)[:, None] % 2, np.random.default_rng(0).normal(size=(600, 5))
    >>> Y[1::2, 1] += Y[1::2, 0]
    >>> model = GoCARTGraphRegressor().fit(X, Y)
    >>> display = EdgeDifferenceDisplay.from_estimator(model, 0, 1, fdr=0.001)
    >>> len(display.edges_.get_segments())
    1
    """

    changes: LeafGraphDisplay
    others: Ints

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        a: Any,
        b: Any,
        *,
        groups: Any = None,
        positions: Any = "spring",
        fdr: float | None = 0.05,
        min_change: float | None = 0,
        ax: Axes | None = None,
        **style: Any,
    ) -> Self:
        """Draw what changes from one of a model's graphs to another.

        Parameters
        ----------
        estimator : GoCARTGraphRegressor or NetworkGraphicalLasso
            Or a path, a search or a pipeline that holds one.
        a, b, fdr, min_change
            As the estimator's ``edge_differences`` takes them.
        groups, positions
            As in :meth:`LeafGraphDisplay.from_estimator`.
        ax : Axes, default=None
            Where to draw; by default in a new figure.
        **style : dict
            Passed to the ``LineCollection`` of the pairs that differ.
        """
        kinds = GoCARTGraphRegressor, NetworkGraphicalLasso
        model = unwrap(estimator, kinds, "a GoCARTGraphRegressor or a NetworkGraphicalLasso")
        table = model.edge_differences(a, b, fdr=fdr, min_change=min_change)
        graphs = model.to_networkx(a), model.to_networkx(b)
        names, differences = list(graphs[0]), np.zeros((len(graphs[0]),) * 2)
        ends = tuple(as_labels(names).get_indexer(table[end]) for end in ("source", "target"))
        differences[ends] = differences[ends[::-1]] = table["difference"]
        is_edge = np.any([signed_adjacency(graph) for graph in graphs], axis=0)
        first, second = (preview(it, 1) if np.ndim(it) else it for it in (a, b))
        changes = LeafGraphDisplay(
            np.eye(len(names)) - differences,
            names=names,
            title=f"from {'leaf ' * isinstance(model, kinds[0])}{first} to {second}",
            positions=place_outputs(model, names, positions),
            groups=read_output_groups(groups, names),
        )
        return cls(changes, np.argwhere(np.triu(is_edge & (differences == 0)))).plot(ax, **style)

    def plot(self, ax: Axes | None = None, **style: Any) -> Self:
        """Draw on ``ax`` or in a new figure; ``style`` goes to the pairs that differ."""
        changes = self.changes.plot(ax, **style)
        self.ax_, self.figure_ = changes.ax_, changes.figure_
        self.edges_, self.nodes_ = changes.edges_, changes.nodes_
        self.other_edges_ = LineCollection(changes.lines(self.others), colors=[GREY], zorder=1)
        self.ax_.add_collection(self.other_edges_, autolim=False)
        if changes.legend_ is not None:  # or the next legend would replace it
            self.ax_.add_artist(changes.legend_).set_clip_on(False)
        handles = [Line2D([], [], color=color) for color in (BLUE, VERMILION, GREY)]
        below = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncols": 3}
        self.legend_ = draw_legend(
            self.ax_, handles, ["rises", "falls", "no change found"], **below
        )
        return self
