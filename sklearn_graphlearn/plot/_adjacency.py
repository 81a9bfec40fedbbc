"""A graph's matrix, sorted by community."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import PowerNorm
from matplotlib.image import AxesImage
from scipy.sparse import csr_array

from .._memberships import indicators, top_community
from .._typing import Floats, Ints
from ..community import SVMConeCommunities, locate, read_graph
from ._style import MOST_NUMBERED, VERMILION, AxesDisplay, restyle, unwrap

_MOST_CELLS = 300  # on a side; each is then still a pixel or more
_WIDE = 1 / 50  # of the nodes: a community that has room for its number


@dataclass(eq=False, repr=False)
class AdjacencyDisplay(AxesDisplay):
    """A graph's matrix with the nodes sorted by community, which shows each one as a block.

    Use it where a drawing of the graph would be a hairball: for dense graphs, similarities and
    flows. Past 300 nodes, a cell is the mean over several neighbouring rows and columns.

    Parameters
    ----------
    matrix : sparse array of shape (n_rows, n_columns)
        The weights, already sorted.
    labels, column_labels : ndarray of shape (n_rows,) and (n_columns,)
        The community of each row and of each column, or -1.

    Attributes
    ----------
    image_ : AxesImage
        The matrix.
    colorbar_, ax_, figure_ : Colorbar, Axes and Figure
        The key to the weights, and where all is drawn.

    Examples
    --------
    >>> import networkx as nx
    >>> from sklearn_graphlearn import SVMConeCommunities
    >>> from sklearn_graphlearn.plot import AdjacencyDisplay
    >>> graph = nx.ring_of_cliques(4, 10)
    >>> model = SVMConeCommunities(random_state=0).fit(graph)
    >>> AdjacencyDisplay.from_estimator(model, graph).image_.get_array().shape
    (40, 40)
    """

    matrix: csr_array
    _: KW_ONLY
    labels: Ints
    column_labels: Ints

    @classmethod
    def from_estimator(
        cls, estimator: Any, graph: Any, *, ax: Axes | None = None, **style: Any
    ) -> Self:
        """Draw a graph's matrix, with each community's purest nodes first.

        Parameters
        ----------
        estimator : SVMConeCommunities
            The fitted model.
        graph : Graph, networkx graph, matrix or edge-list DataFrame
            The graph that it was fitted to, or a part of it.
        ax : Axes, default=None
            Where to draw; by default in a new figure.
        **style : dict
            Passed to ``imshow``.
        """
        model = unwrap(estimator, SVMConeCommunities, "SVMConeCommunities")
        edges = read_graph(graph, model.graph_type_)
        rows, labels = _sort(model.memberships_[locate(edges.rows, model.nodes_)])
        columns, column_labels = rows, labels
        if model.graph_type_ == "bipartite":
            fitted = locate(edges.columns, model.column_nodes_)
            columns, column_labels = _sort(model.column_memberships_[fitted])
        matrix = edges.matrix[rows][:, columns]
        return cls(matrix, labels=labels, column_labels=column_labels).plot(ax, **style)

    def plot(self, ax: Axes | None = None, **style: Any) -> Self:
        """Draw on ``ax`` or in a new figure; ``style`` goes to ``imshow``."""
        ax = self._open(ax, (6.8, 6))
        n_rows, n_columns = self.matrix.shape
        cells = (_averages(n_rows).T @ self.matrix @ _averages(n_columns)).toarray()
        defaults: dict[str, Any] = {"cmap": "Greys", "aspect": "auto", "interpolation": "nearest"}
        if not {"vmin", "vmax"} & style.keys():  # a few heavy cells would leave the rest white
            defaults["norm"] = PowerNorm(0.5, 0, np.quantile(cells[cells > 0], 0.99))
        extent = 0, n_columns, n_rows, 0
        self.image_ = ax.imshow(cells, extent=extent, **restyle(AxesImage, defaults, style))
        for axis, labels, rule in [
            (ax.yaxis, self.labels, ax.axhline),
            (ax.xaxis, self.column_labels, ax.axvline),
        ]:
            for border in _name_blocks(axis, labels)[:MOST_NUMBERED]:
                rule(border, color=VERMILION, linewidth=0.6)
        label = "weight" if cells.shape == self.matrix.shape else "mean weight"
        self.colorbar_ = ax.figure.colorbar(self.image_, ax=ax, label=label, shrink=0.8)
        return self


def _sort(memberships: Floats) -> tuple[Ints, Ints]:
    """The nodes in order of community, with those that have none last; and their communities."""
    tops = top_community(memberships)
    order = np.lexsort((-memberships.max(axis=1), tops, tops < 0))
    return order, tops[order]


def _averages(n_nodes: int) -> csr_array:
    """A column for each cell of the picture, which averages its nodes."""
    members = indicators(np.arange(n_nodes) * min(n_nodes, _MOST_CELLS) // n_nodes)
    return members / members.sum(axis=0)


def _name_blocks(axis: Axis, labels: Ints) -> Ints:
    """Number the communities along an axis, and return the borders between them."""
    ends = np.r_[0, 1 + np.flatnonzero(np.diff(labels)), len(labels)]
    is_wide = np.diff(ends) >= _WIDE * len(labels)
    names = ["none" if label < 0 else str(label) for label in labels[ends[:-1]][is_wide]]
    axis.set_ticks((ends[:-1] + ends[1:])[is_wide] / 2, names)
    axis.set_tick_params(length=0)
    axis.set_label_text("community")
    return ends[1:-1]
