"""A graph whose nodes belong to several communities at once."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.patches import Patch
from matplotlib.transforms import Affine2D
from scipy.spatial.distance import cdist
from sklearn.preprocessing import normalize

from .._memberships import belongs, indicators, top_community
from .._typing import Floats
from ..community import SVMConeCommunities, as_joined_graph, locate
from ..graph import Graph, as_graph
from ._layout import MOST_RELAXED_NODES, count_links, lay_out, lay_out_islands, read_positions
from ._style import (
    GREY,
    MOST_NAMED_NODES,
    PALETTE,
    AxesDisplay,
    circle,
    counted,
    draw_edges,
    draw_legend,
    draw_nodes,
    name_nodes,
    number_groups,
    restyle,
    size_in_points,
    unwrap,
    write,
)

_MOST_PIES = 400
_MOST_LISTED, _LISTED_A_COLUMN = 72, 24
_BUNDLES_A_COMMUNITY = 3
_TINTS = np.vstack([PALETTE, 0.5 + PALETTE[PALETTE.sum(axis=1) < 1.7] / 2])


@dataclass(eq=False, repr=False)
class MembershipDisplay(AxesDisplay):
    """A graph with each node as a pie of its memberships, or in a large graph as their blend.

    Past ten communities each is drawn as an island, and a line stands for all the edges between
    two. Colours then repeat, as far apart as they can.

    Parameters
    ----------
    graph : Graph
        The nodes and edges.
    positions : ndarray of shape (n_nodes, 2)
        Each node's x and y.
    memberships : ndarray of shape (n_nodes, n_communities)
        Each node's memberships. A node with none is grey.
    names : list of str
        The legend's entry for each community.
    bundled : bool, default=False
        Draw one line for the edges between two communities, and none inside them.

    Attributes
    ----------
    nodes_ : Collection
        The pies' wedges or, past 400 nodes, the dots.
    edges_ : LineCollection
        The edges (past 20,000, a sample), or the strongest bundles of them.
    texts_ : list of Text
        The nodes' names, up to 80 nodes; past that, the communities' numbers.
    legend_, ax_, figure_ : Legend, Axes and Figure
        The legend, and where all is drawn.

    Examples
    --------
    >>> import networkx as nx
    >>> from sklearn_graphlearn import SVMConeCommunities
    >>> from sklearn_graphlearn.plot import MembershipDisplay
    >>> club = nx.karate_club_graph()
    >>> model = SVMConeCommunities(2, random_state=0).fit(club)
    >>> len(MembershipDisplay.from_estimator(model, club).texts_)
    34
    """

    graph: Graph
    positions: Floats
    memberships: Floats
    _: KW_ONLY
    names: list[str]
    bundled: bool = False

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        graph: Any,
        *,
        positions: Any = None,
        ax: Axes | None = None,
        **style: Any,
    ) -> Self:
        """Draw a fitted model on its graph.

        Parameters
        ----------
        estimator : SVMConeCommunities
            The fitted model.
        graph : Graph, networkx graph, adjacency matrix or edge-list DataFrame
            The graph that it was fitted to, or a part of it; a bipartite matrix must be whole.
        positions : mapping, DataFrame or array-like of shape (n_nodes, 2), default=None
            Each node's x and y, by label or in the graph's order. By default up to 1,000 nodes are
            laid out along their edges. In a larger graph the communities stand in a ring, and each
            node lies between its own. More than ten communities are islands, unless the graph is
            small enough to name its nodes.
        ax : Axes, default=None
            Where to draw; by default in a new figure.
        **style : dict
            Passed to the collection of nodes; ``s`` is a node's area, as in ``scatter``.
        """
        model = unwrap(estimator, SVMConeCommunities, "SVMConeCommunities")
        graph, memberships = _match(model, graph)
        tops = top_community(memberships)
        bundled = (
            positions is None and tops.max() >= len(PALETTE) and graph.n_nodes > MOST_NAMED_NODES
        )
        if positions is not None:
            positions = read_positions(positions, graph.nodes)
        elif bundled:
            positions = lay_out_islands(graph, tops, -normalize(memberships, "l1").max(axis=1))
        elif graph.n_nodes <= MOST_RELAXED_NODES:
            positions = lay_out(graph, tops)
        else:
            positions = _between_communities(memberships)
        sizes = [len(nodes) for nodes in model.communities_]
        if model.graph_type_ == "bipartite":
            sizes = belongs(memberships).sum(axis=0).tolist()
        names = [f"{k}: {counted(size, 'node')}" for k, size in enumerate(sizes)]
        return cls(graph, positions, memberships, names=names, bundled=bundled).plot(ax, **style)

    def plot(self, ax: Axes | None = None, **style: Any) -> Self:
        """Draw on ``ax`` or in a new figure; ``style`` goes to the collection of nodes."""
        n_columns = -(-min(len(self.names), _MOST_LISTED) // _LISTED_A_COLUMN)
        ax = self._open(ax, (8 + 1.6 * (n_columns - 1), 6))
        shares = normalize(self.memberships, "l1")
        # The last share is that of no community.
        shares = np.column_stack([shares, ~shares.any(axis=1)])
        tops = shares.argmax(axis=1)
        centres = indicators(tops).T @ self.positions / np.maximum(np.bincount(tops), 1)[:, None]
        colors = np.vstack([_colors(centres[: len(self.names)], len(self.names)), GREY])
        if self.bundled:
            self.edges_ = _draw_bundles(ax, centres, count_links(self.graph.edges, tops))
        else:
            self.edges_ = draw_edges(ax, self.positions, self.graph.edges)
        area = style.pop("s", min(size_in_points(ax).min() ** 2 / len(shares) / 5, 200))
        if len(shares) <= _MOST_PIES:
            self.nodes_: Any = _draw_pies(ax, self.positions, shares, colors, area, **style)
        else:
            blends = np.clip(shares @ colors, 0, 1)
            self.nodes_ = draw_nodes(ax, self.positions, c=blends, s=max(area, 1), **style)

        ax.set_aspect("equal", adjustable="datalim")  # a shrinking box would clip the legend
        if len(shares) <= MOST_NAMED_NODES:
            self.texts_ = name_nodes(ax, self.positions, self.graph.nodes, area)
        elif self.bundled:
            numbered = np.unique(tops[tops < min(len(self.names), _MOST_LISTED)])
            self.texts_ = [write(ax, centres[k], k, size=8, weight="bold") for k in numbered]
        else:
            self.texts_ = number_groups(ax, self.positions, np.where(shares[:, -1], -1, tops))
        entries: dict[str, Any] = dict(zip(self.names[:_MOST_LISTED], colors, strict=False))
        if len(self.names) > _MOST_LISTED:
            entries[f"and {len(self.names) - _MOST_LISTED} smaller"] = "none"
        if shares[:, -1].any():
            entries[f"none: {counted(int(shares[:, -1].sum()), 'node')}"] = colors[-1]
        self.legend_ = draw_legend(
            ax,
            [Patch(color=color) for color in entries.values()],
            list(entries),
            title="community",
            ncols=n_columns,
            columnspacing=1,
            handlelength=1,
            loc="upper left",
            bbox_to_anchor=(1.04, 1),
        )
        ax.set_axis_off()
        return self


def _match(model: SVMConeCommunities, graph: Any) -> tuple[Graph, Floats]:
    """The graph to draw, and the memberships of its nodes."""
    if model.graph_type_ == "bipartite":
        memberships = np.vstack([model.memberships_, model.column_memberships_])
        return as_joined_graph(graph, model.nodes_, model.column_nodes_), memberships
    graph = as_graph(graph)
    return graph, model.memberships_[locate(graph.nodes, model.nodes_)]


def _colors(centres: Floats, n_communities: int) -> Floats:
    """Past the palette, give each community the colour whose nearest use is the farthest."""
    choices = np.arange(n_communities) % len(_TINTS)
    for k in range(len(_TINTS), len(centres)):
        nearest = np.full(len(_TINTS), np.inf)
        np.minimum.at(nearest, choices[:k], cdist(centres[[k]], centres[:k])[0])
        choices[k] = nearest.argmax()
    return _TINTS[choices]


def _draw_bundles(ax: Axes, centres: Floats, links: Floats) -> LineCollection:
    """A line for each of the most linked pairs of communities, as wide as its edges' root."""
    pairs = np.argwhere(np.triu(links))
    pairs = pairs[np.argsort(-links[tuple(pairs.T)])[: _BUNDLES_A_COMMUNITY * len(links)]]
    strengths = np.sqrt(links[tuple(pairs.T)] / (links.max() or 1))
    lines = LineCollection(
        list(centres[pairs]), colors="0.5", linewidths=5 * strengths, alpha=0.3, zorder=1
    )
    ax.add_collection(lines, autolim=False)
    return lines


def _between_communities(memberships: Floats) -> Floats:
    """Put the communities in a ring, and each node at its mix of them, with a little scatter."""
    n_nodes, n_communities = memberships.shape
    ring = circle(n_communities)[:, :: -1 if n_communities == 2 else 1]
    scatter = np.random.default_rng(0).normal(size=(n_nodes, 2)) * min(0.08, 0.5 / n_communities)
    return normalize(memberships, "l1") @ ring + scatter


def _draw_pies(
    ax: Axes, positions: Floats, shares: Floats, colors: Floats, area: float, **style: Any
) -> PolyCollection:
    """One collection of wedges, sized in points so that they stay round at any zoom."""
    nodes, communities = np.nonzero(shares > 0.01)
    ends = shares.cumsum(axis=1)[nodes, communities]
    angles = 2 * np.pi * np.linspace(ends - shares[nodes, communities], ends, 32, axis=1)
    arcs = np.stack([np.sin(angles), np.cos(angles)], axis=-1) * np.sqrt(area) / 2
    wedges = PolyCollection(
        list(np.pad(arcs, [(0, 0), (1, 0), (0, 0)])),
        offsets=positions[nodes],
        offset_transform=ax.transData,
        transform=Affine2D().scale(1 / 72) + ax.figure.dpi_scale_trans,
        **restyle(PolyCollection, {"fc": colors[communities], "lw": 0, "zorder": 2}, style),
    )
    ax.add_collection(wedges, autolim=False)
    ax.update_datalim(positions)
    ax.autoscale_view()
    return wedges
