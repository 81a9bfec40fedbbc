"""One dependence graph, in a layout that all graphs of its model share."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from textwrap import fill
from typing import Any, Protocol, Self, runtime_checkable

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.text import Text

from .._typing import Floats, Ints
from .._validation import check_option
from ..covariance import partial_correlations
from ..graph import Graph
from ..tables import as_labels, preview
from ._layout import lay_out, read_positions
from ._style import (
    BLUE,
    LITERAL,
    VERMILION,
    AxesDisplay,
    circle,
    colors_of,
    draw_legend,
    draw_nodes,
    name_nodes,
    restyle,
    size_in_points,
    unwrap,
    write,
)

_MOST_CHORDS = 2000
_TITLE_WIDTH = 48
_MOST_GRAPHS, _SPRINGS_A_NODE = 32, 2  # from which a layout is made; more springs make a ball
_MOST_NAMES, _MOST_LEVEL_NAMES = 120, 10


@runtime_checkable
class HasGraphs(Protocol):
    """A model of one dependence graph or several."""

    def to_networkx(self, *which: Any, **options: Any) -> nx.Graph: ...

    def edge_summary(self, *which: Any) -> Any: ...


@dataclass(eq=False, repr=False)
class LeafGraphDisplay(AxesDisplay):
    """A dependence graph: blue for a positive partial correlation, red for a negative one.

    The stronger an edge, the thicker and darker it is. Each output has the same place in every
    graph of one model, so that they can be compared.

    Parameters
    ----------
    precision : ndarray of shape (n_outputs, n_outputs)
        The precision matrix.
    names : sequence of str, default=None
        The outputs' names, which are written for up to 120 outputs.
    threshold : float, default=0.0
        Edges whose partial correlation is no larger in magnitude are left out.
    title : str, default=""
        The title.
    positions : ndarray of shape (n_outputs, 2), default=None
        The outputs' places, within 1 of the origin; by default on a ring.
    groups : sequence, default=None
        Each output's group, which gives it its colour.

    Attributes
    ----------
    nodes_ : PathCollection
        The outputs.
    edges_ : LineCollection
        The edges; past 2,000, the strongest.
    texts_ : list of Text
        The outputs' names.
    legend_ : Legend or None
        The groups' colours.
    ax_, figure_ : Axes and Figure
        Where all is drawn.

    Examples
    --------
    >>> from sklearn_graphlearn import GoCARTGraphRegressor
    >>> from sklearn_graphlearn.datasets import make_graph_regions
    >>> from sklearn_graphlearn.plot import LeafGraphDisplay
    >>> regions = make_graph_regions(500, n_features=2, random_state=0)
    >>> model = GoCARTGraphRegressor(max_depth=0).fit(regions.data, regions.target)
    >>> LeafGraphDisplay.from_estimator(model, 0).ax_.get_title()
    'leaf 0: all rows'
    """

    precision: Floats
    _: KW_ONLY
    names: Sequence[Any] | None = None
    threshold: float = 0.0
    title: str = ""
    positions: Floats | None = None
    groups: Sequence[Any] | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        leaf: Any = None,
        *,
        groups: Any = None,
        positions: Any = "spring",
        fdr: float | str | None = "auto",
        min_strength: float | None = None,
        threshold: float = 0.0,
        ax: Axes | None = None,
        **style: Any,
    ) -> Self:
        """Draw the graph that a model's ``to_networkx`` gives: for a tree, one leaf's.

        Parameters
        ----------
        estimator : GoCARTGraphRegressor, NetworkGraphicalLasso or StableGraphicalLasso
            Or a path, a search or a pipeline that holds one.
        leaf : int, default=None
            Which graph, as the estimator's ``to_networkx`` takes it; none if it has only one.
        groups : mapping, Series, callable or sequence, default=None
            Each output's group, such as a stock's sector: by its name, or in order.
        positions : "spring", "ring", mapping or array-like, default="spring"
            The outputs' places. Springs join those that are joined in the model's graphs.
        fdr, min_strength
            Which edges there are, as in :meth:`StableGraphicalLasso.edge_summary`.
        threshold : float, default=0.0
            Leave out edges whose partial correlation is no larger in magnitude.
        ax : Axes, default=None
            Where to draw; by default in a new figure.
        **style : dict
            Passed to the ``LineCollection`` of edges.
        """
        model = unwrap(estimator, HasGraphs, "a GoCARTGraphRegressor or a graphical lasso")
        which = () if leaf is None else (leaf,)
        graph = model.to_networkx(*which, fdr=fdr, min_strength=min_strength)
        clauses = graph.name.replace(" and ", "\nand ").split("\n")
        return cls(
            np.eye(len(graph)) - signed_adjacency(graph),
            names=list(graph),
            threshold=threshold,
            title="\n".join(fill(text, _TITLE_WIDTH, max_lines=3) for text in clauses),
            positions=place_outputs(model, list(graph), positions),
            groups=read_output_groups(groups, list(graph)),
        ).plot(ax, **style)

    def plot(self, ax: Axes | None = None, **style: Any) -> Self:
        """Draw on ``ax`` or in a new figure; ``style`` goes to the edges."""
        ax = self._open(ax, (5, 5) if self.groups is None else (7.5, 6))
        p, width = len(self.precision), size_in_points(ax).min()
        places = circle(p) if self.positions is None else self.positions
        partial = np.triu(partial_correlations(self.precision))
        edges = np.argwhere(np.abs(partial) > self.threshold)
        edges = edges[np.argsort(np.abs(partial[tuple(edges.T)]))[-_MOST_CHORDS:]]
        values = partial[tuple(edges.T)]
        # In a dense graph all but the strongest edges fade, or they would hide those.
        strong = np.abs(values[-p:]).min(initial=1.0)
        opacity = 0.85 * np.clip((values / strong) ** 2, min(p / (len(values) + 1), 1) / 2, 1)
        defaults = {
            "colors": np.column_stack([np.where(values[:, None] > 0, BLUE, VERMILION), opacity]),
            "linewidths": (0.15 + 2.5 * np.abs(values)) * np.clip(width / 120, 0.8, 2),
        }
        self.edges_ = LineCollection(self.lines(edges), **restyle(LineCollection, defaults, style))
        ax.add_collection(self.edges_, autolim=False)
        colors: str | Floats = "0.25"
        dot, self.legend_ = np.clip(width / p, 1, 6), None
        if self.groups is not None:
            codes, labels = pd.factorize(as_labels(self.groups))
            dot, colors = 1.4 * dot, colors_of(codes)
            marks = [
                Line2D([], [], ls="", marker="o", c=it)
                for it in colors_of(np.unique(codes[codes >= 0]))
            ]
            beside = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
            self.legend_ = draw_legend(ax, marks, list(map(str, labels)), **beside)
            for text in self.legend_.get_texts():
                text.set(**LITERAL)
        self.nodes_ = draw_nodes(ax, places, s=dot**2, color=colors, zorder=3)
        ax.set(xlim=(-1.08, 1.08), ylim=(-1.08, 1.08), aspect="equal")
        self.texts_: list[Text] = []
        if self.names is not None and p <= _MOST_NAMES:
            self._write_names(self.names, places, dot)
        ax.set_title(self.title, fontsize="medium", **LITERAL)
        ax.set_axis_off()
        return self

    def lines(self, edges: Ints) -> list[Floats]:
        """The line of each pair of outputs."""
        if self.positions is not None:
            return list(self.positions[edges])
        # Chords bow inwards, so that one between neighbours on the ring does not hide in it.
        steps = np.linspace(0, 1, 9)[:, None]
        starts, ends = circle(len(self.precision))[edges.T][:, :, None]
        return list(((1 - steps) * starts + steps * ends) * (1 - 0.9 * steps * (1 - steps)))

    def _write_names(self, names: Sequence[Any], places: Floats, dot: float) -> None:
        ax, width = self.ax_, size_in_points(self.ax_).min()
        longest = max(len(str(name)) for name in names)
        if self.positions is not None:
            reach = 1.08 + min(5 * longest / width, 0.4)
            ax.set(xlim=(-reach, reach), ylim=(-1.15, 1.15))
            self.texts_ = name_nodes(ax, places, names, dot**2)
            return
        size = np.clip(min(2 * width / len(places), width / 20), 4, 9)
        is_level = longest <= 2 or len(places) <= _MOST_LEVEL_NAMES
        room = 2 * ((0.55 if is_level else 0.7) * size * longest + dot) / width
        reach = 1.04 / max(1 - room, 0.4)
        ax.set(xlim=(-reach, reach), ylim=(-reach, reach))
        self.texts_ = [
            write(ax, place, name, place * dot, size=size, **_outwards(place, is_level))
            for place, name in zip(places, names, strict=True)
        ]


def signed_adjacency(graph: nx.Graph) -> Floats:
    """The partial correlations of a reported graph's edges."""
    return nx.to_numpy_array(graph, weight="partial_correlation")


def place_outputs(model: Any, names: list[Any], positions: Any) -> Floats | None:
    """The outputs' places within the unit square, or None for a ring."""
    if not isinstance(positions, str):
        places = read_positions(positions, as_labels(names))
    elif positions == "spring":
        places = _spring_layout(model)
    else:
        check_option(positions, "positions", ("spring", "ring"))
        return None
    places = places - (places.min(axis=0) + places.max(axis=0)) / 2
    return places / (np.abs(places).max() or 1.0)


def _spring_layout(model: Any) -> Floats:
    """Lay out the edges that are strongest over all of the model's graphs."""
    keys: list[tuple] = [()]
    if hasattr(model, "precisions_"):
        labels = range(model.n_leaves_) if hasattr(model, "n_leaves_") else model.graph_.nodes
        keys = [(label,) for label in labels[:: 1 + len(labels) // _MOST_GRAPHS]]
    strengths = np.triu(sum(np.abs(signed_adjacency(model.to_networkx(*key))) for key in keys))
    edges, p = np.argwhere(strengths), len(strengths)
    strongest = np.argsort(-strengths[tuple(edges.T)], kind="stable")[: _SPRINGS_A_NODE * p]
    return lay_out(Graph(p, edges[strongest]), np.zeros(p, np.intp))


def read_output_groups(groups: Any, names: list[Any]) -> list[Any] | None:
    """Each output's group; None for one that a mapping leaves out."""
    if groups is None:
        return None
    if isinstance(groups, Mapping | pd.Series):
        if not any(name in groups for name in names):
            raise ValueError(f"groups names none of the outputs, which are {preview(names)}.")
        groups = groups.get
    labels = list(map(groups, names) if callable(groups) else groups)
    if len(labels) != len(names):
        raise ValueError(f"groups has {len(labels)} labels for {len(names)} outputs.")
    return labels


def draw_sign_legend(ax: Axes, threshold: float, **style: Any) -> Legend:
    """Say what the edges' colours mean."""
    handles = [Line2D([], [], color=color) for color in (BLUE, VERMILION)]
    titled = {"title": "partial correlation", "title_fontsize": "small"}
    labels = (
        [f"above {threshold:g}", f"below −{threshold:g}"] if threshold else ["positive", "negative"]
    )
    return draw_legend(ax, handles, labels, **titled, **style)


def _outwards(place: Floats, is_level: bool) -> dict[str, Any]:
    """Set a label outside the ring: level, or along its radius and the right way up."""
    if is_level:
        across, up = (np.sign(place) * (np.abs(place) > 0.3)).astype(int)
        return {"ha": ("center", "left", "right")[across], "va": ("center", "bottom", "top")[up]}
    angle, on_left = np.degrees(np.arctan2(place[1], place[0])), place[0] < -1e-9
    side = "right" if on_left else "left"
    return {"rotation": angle + 180 * on_left, "rotation_mode": "anchor", "ha": side}
