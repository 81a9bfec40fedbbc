"""A network lasso's clusters, or one of its coefficients, on a map or on its graph."""

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import Collection, LineCollection, PathCollection
from matplotlib.colorbar import Colorbar
from matplotlib.patheffects import withStroke
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from .._typing import Bools, Floats, Ints
from ..cluster import ConvexClustering
from ..ensemble import BaseBoostedNetworkLasso
from ..graph import Graph, KNNGraph
from ..linear_model import BaseNetworkLasso, LikelihoodNetworkLasso, NetworkLassoNeighborhoods
from ..tables import as_labels, preview
from ._areas import Areas, check_polygons, frame_table, label_axes, trace_points, trace_polygons
from ._layout import count_links, lay_out, read_positions
from ._style import (
    GREY,
    LITERAL,
    MOST_EDGES,
    MOST_NAMED_NODES,
    MOST_NUMBERED,
    PALETTE,
    AxesDisplay,
    color_limits,
    colors_of,
    counted,
    draw_edges,
    draw_nodes,
    name_nodes,
    number_groups,
    restyle,
    unwrap,
    write_numbers,
)

_MOST_CONTRASTED = 500  # smaller clusters take the colours in turn
_TINT = 0.3  # the white in a filled cluster's colour
_FADED, _COVERAGE = 0.25, 0.9  # the opacity of a coefficient whose interval holds zero


@dataclass(eq=False, repr=False)
class NeighborhoodDisplay(AxesDisplay):
    """The clusters of a network lasso, or one coefficient, on a map or a drawing of the graph.

    Clusters that touch differ in colour, and the largest carry their numbers, which are those of
    ``cluster_summary()``. Where nodes are drawn as dots, one that is a cluster of its own is grey.
    A colour bar stops at Tukey's fences, and ends in an arrow where values lie beyond.

    Parameters
    ----------
    graph : Graph
        The nodes and edges.
    positions : ndarray of shape (n_nodes, 2)
        Each node's x and y.
    clusters : ndarray of shape (n_nodes,)
        Each node's cluster, from 0 for the largest; -1 for none.
    values : Series of shape (n_nodes,), default=None
        What to colour by, in place of the clusters. Its name labels the colour bar.
    faded : ndarray of bool of shape (n_nodes,), default=None
        The nodes whose value cannot be told from zero.
    axis_names : pair of str, default=None
        The names of x and y. Without them there are no axes, and a small graph's nodes are named.
    aspect : float or "auto", default=1.0
        The length on the page of a unit of y, in units of x.
    axis_kinds : pair of {"number", "longitude", "date", "duration"}, default=("number", "number")
        How the ticks read; dates and durations count in matplotlib's days.
    areas : tuple, default=None
        The shapes to fill, as ``from_estimator`` traces them.

    Attributes
    ----------
    nodes_ : PathCollection or None
        The nodes. A choropleth has none.
    regions_, borders_ : PathCollection or None
        The filled shapes, and the clusters' outlines.
    edges_ : LineCollection or None
        The edges. A filled map has none. Past 20,000 no map has any, and a network has a sample.
    texts_ : list of Text
        The clusters' numbers, or the nodes' names.
    colorbar_ : Colorbar or None
        The scale of ``values``.
    ax_, figure_ : Axes and Figure
        Where all is drawn.

    Examples
    --------
    >>> from sklearn_graphlearn import KNNGraph, NetworkLassoRegressor
    >>> from sklearn_graphlearn.datasets import make_city
    >>> from sklearn_graphlearn.plot import NeighborhoodDisplay
    >>> model = NetworkLassoRegressor(graph=KNNGraph(["lat", "lon"], metric="haversine"))
    >>> model = model.fit(*make_city(300, random_state=0))
    >>> NeighborhoodDisplay.from_estimator(model, coefficient="area").ax_.get_xlabel()
    'lon'
    """

    graph: Graph
    positions: Floats
    clusters: Ints
    _: KW_ONLY
    values: pd.Series | None = None
    faded: Bools | None = None
    axis_names: tuple[Any, Any] | None = None
    aspect: Any = 1.0
    axis_kinds: tuple[str, str] = ("number", "number")
    areas: Areas | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        coefficient: Any = None,
        fade: bool = True,
        positions: Any = None,
        geometry: Any = None,
        fill: bool | None = None,
        ax: Axes | None = None,
        **style: Any,
    ) -> Self:
        """Draw a fitted model.

        Parameters
        ----------
        estimator : NetworkLassoNeighborhoods, network lasso estimator or ConvexClustering
            Or a path, a search or a pipeline that holds one. Or a boosted model, whose coefficients
            are those of its ``local_coef``.
        coefficient : str or tuple, default=None
            What to colour by, in place of the clusters: a feature, ``"intercept"``, with more than
            two classes (class, feature), or the ``"stability"`` of neighbourhoods. The intercept is
            drawn as the model's value for a typical row, whose features are the training means.
        fade : bool, default=True
            Whether to fade a feature's coefficient where its 90% interval holds zero, for a model
            that has intervals. They take about ten fits' time.
        positions : mapping, DataFrame or array-like of shape (n_nodes, 2), default=None
            Each node's x and y, by label or in the order of ``graph_.nodes``. By default they are
            a ``KNNGraph``'s first two coordinates, and any other graph is laid out.
        geometry : GeoDataFrame or GeoSeries of polygons, default=None
            Draws a choropleth. A polygon finds its node by the graph's own columns, if the table
            has them; otherwise by its index or, under ``KNNGraph``, by its order.
        fill : bool, default=None
            Whether to fill the land around each cluster's points. By default it is filled for
            `NetworkLassoNeighborhoods` on two coordinates, or with ``positions``.
        ax : Axes, default=None
            Where to draw; by default in a new figure.
        **style : dict
            Passed to the dots or to the filled shapes: for instance ``cmap``, ``vmin`` and
            ``vmax``. ``s`` is always the size of the dots.
        """
        kinds = NetworkLassoNeighborhoods | BaseNetworkLasso | ConvexClustering
        wanted = "a network lasso estimator or ConvexClustering"
        whole = unwrap(estimator, kinds | BaseBoostedNetworkLasso, wanted)
        model = getattr(whole, "lasso_", whole)
        graph, mapper, clusters = model.graph_, model.mapper_, model.node_clusters_
        values = None if coefficient is None else _coefficient(whole, coefficient)
        if values is not None and values.name == "stability" and "norm" not in style:
            style = {"vmin": 0, "vmax": 1} | style
        is_few = isinstance(model, NetworkLassoNeighborhoods)
        n_lone = np.sum(np.bincount(clusters + 1)[1:] == 1)
        if values is None and not is_few and n_lone > len(clusters) / 2:
            warnings.warn(
                "Most nodes are clusters of their own. For a few neighbourhoods, use "
                "NetworkLassoNeighborhoods. To see how these models vary, pass coefficient=.",
                stacklevel=2,
            )
        frame: dict[str, Any] = {}
        areas, is_flat = None, positions is not None
        if geometry is not None:
            if positions is not None:
                raise ValueError("Pass either positions or geometry: each places the nodes.")
            check_polygons(geometry)
            nodes = _match_shapes(geometry, mapper)
            areas, positions, axes = trace_polygons(geometry.geometry, nodes, clusters)
            frame = axes._asdict()
        elif positions is not None:
            positions = read_positions(positions, graph.nodes)
        elif isinstance(mapper, KNNGraph):
            table = mapper.coordinates_
            is_flat = table.shape[1] == 2
            if table.shape[1] == 1:
                heights = pd.Series(clusters, name="cluster") if values is None else values
                table = pd.concat([table, heights], axis=1)
            one_unit = is_flat and mapper.columns is not None
            positions, axes = frame_table(table, mapper.metric_ == "haversine", one_unit)
            frame = axes._asdict()
        else:
            positions = lay_out(graph, clusters)
        if areas is None and (is_few and is_flat if fill is None else fill):
            areas = trace_points(positions, clusters, frame.get("aspect", 1.0))
        fade = fade and model is whole  # a boosted model's slopes have no intervals
        faded = _holds_zero(model, coefficient) if fade and values is not None else None
        display = cls(graph, positions, clusters, values=values, faded=faded, areas=areas, **frame)
        return display.plot(ax, **style)

    def plot(self, ax: Axes | None = None, **style: Any) -> Self:
        """Draw on ``ax`` or in a new figure; ``style`` goes to the dots or the filled shapes."""
        ax = self._open(ax, (6.4, 5.6))
        self.nodes_: PathCollection | None = None
        self.regions_: PathCollection | None = None
        self.borders_: PathCollection | None = None
        self.edges_: LineCollection | None = None
        self.colorbar_: Colorbar | None = None
        if self.values is not None and "norm" not in style:
            limits = style.get("vmin"), style.get("vmax")
            style["vmin"], style["vmax"] = color_limits(self.values.dropna().to_numpy(), *limits)
        colored = self._dot(ax, style) if self.areas is None else self._fill(ax, self.areas, style)
        if self.faded is not None and self.faded.any() and "alpha" not in style:
            nodes = slice(-1) if self.areas is None else self.areas.nodes
            opacities: Any = np.append(np.where(self.faded, _FADED, 1), 1)[nodes]
            colored.set_alpha(opacities)
            ax.set_title(f"pale: the {_COVERAGE:.0%} interval holds zero", fontsize="small")
        ax.set_aspect(self.aspect)
        ax.autoscale_view()

        sizes = np.bincount(self.clusters + 1)[1:]
        if self.values is not None:
            self._add_colorbar(colored, self.values)
        elif self.areas is not None:
            ax.set_title(counted(len(sizes), "neighbourhood"), fontsize="medium")
        else:
            lone = f" (grey: {np.sum(sizes == 1):,} of one node)" if 1 in sizes else ""
            ax.set_title(counted(len(sizes), "cluster") + lone, fontsize="medium")
        if self.axis_names is None:
            ax.set_axis_off()
        else:
            label_axes(ax, self.axis_names, self.axis_kinds)

        self.texts_ = []
        if self.areas is not None:
            if self.values is None or len(sizes) <= MOST_NUMBERED:
                self.texts_ = write_numbers(ax, self.areas.anchors)
        elif self.axis_names is None and self.graph.n_nodes <= MOST_NAMED_NODES:
            area = colored.get_sizes().max()
            self.texts_ = name_nodes(ax, self.positions, self.graph.nodes, area)
        elif self.values is None:
            self.texts_ = number_groups(ax, self.positions, self.clusters)
        return self

    def _dot(self, ax: Axes, style: dict[str, Any]) -> PathCollection:
        if self.axis_names is None or self.graph.n_edges <= MOST_EDGES:
            self.edges_ = draw_edges(ax, self.positions, self.graph.edges)
        if self.values is None:
            is_lone = np.bincount(self.clusters + 1)[self.clusters + 1] == 1
            colors = colors_of(np.where(is_lone, -1, _contrast(self.clusters, self.graph.edges)))
        else:
            colors = self.values.to_numpy()
        self.nodes_ = draw_nodes(ax, self.positions, c=colors, **style)
        return self.nodes_

    def _fill(self, ax: Axes, areas: Areas, style: dict[str, Any]) -> PathCollection:
        size = style.pop("s", np.clip(4000 / len(self.positions), 0.15, 6))
        limits = style.pop("vmin", None), style.pop("vmax", None)
        defaults: dict[str, Any] = {"edgecolors": "white", "linewidths": 0.3}
        if self.values is None:
            places = np.append(_contrast(self.clusters, self.graph.edges), -1)[areas.nodes]
            defaults["facecolors"] = _TINT + (1 - _TINT) * colors_of(places)
        else:
            defaults["array"] = np.append(self.values, np.nan)[areas.nodes]
        regions = PathCollection(areas.shapes, **restyle(PathCollection, defaults, style))
        regions.set_clim(*limits)
        regions.set_cmap(regions.get_cmap().with_extremes(bad=GREY))
        width = np.clip(4 / np.sqrt(len(areas.outlines) + 1), 0.2, 1)
        borders = PathCollection(areas.outlines, fc="none", ec="0.15", lw=width, zorder=3)
        if self.values is not None and len(areas.outlines) <= MOST_NUMBERED:  # on dark fills too
            borders.set_path_effects([withStroke(linewidth=2 * width, foreground="white")])
        self.regions_, self.borders_ = regions, borders
        for collection in regions, borders:
            ax.add_collection(collection)
        if areas.shapes is areas.outlines:  # traced from points
            self.nodes_ = draw_nodes(ax, self.positions, color="black", alpha=0.3, s=size)
        ax.margins(0.02)
        return regions

    def _add_colorbar(self, colored: Collection, values: pd.Series) -> None:
        colored.autoscale_None()
        low, high = colored.get_clim()
        extend = ["neither", "min", "max", "both"][(values.min() < low) + 2 * (values.max() > high)]
        # A wide map fills little of its axes' height, and the bar should not tower over it.
        filled = self.ax_.get_position().height / self.ax_.get_position(original=True).height
        options = {"shrink": 0.8 * max(filled, 0.5), "pad": 0.03, "extend": extend}
        self.colorbar_ = self.figure_.colorbar(colored, ax=self.ax_, **options)
        self.colorbar_.set_label(str(values.name), **LITERAL)


def _term_names(model: Any) -> tuple[list[Any], int, int]:
    """The names of all tasks' coefficients and intercepts; the tasks, and the terms of each."""
    n_tasks, width = model.intercept_[..., 0].size, model.coef_.shape[-1] + 1
    return model.cluster_summary().columns[-n_tasks * width :].tolist(), n_tasks, width


def _holds_zero(model: Any, name: Any) -> Bools | None:
    """Whether a feature's interval holds zero, at each node; None if it has no intervals."""
    names, n_tasks, width = _term_names(model)
    if name not in names or (names.index(name) + 1) % width == 0:
        return None
    task, column = divmod(names.index(name), width)
    if isinstance(model, LikelihoodNetworkLasso) and model._has_intervals:
        return model._holds_zero(_COVERAGE)[:, task, column]
    if isinstance(model, NetworkLassoNeighborhoods) and model.n_resamples:
        ends = model.coef_summary(_COVERAGE)[["lower", "upper"]].to_numpy()
        lower, upper = ends.reshape(-1, n_tasks, width, 2)[model.node_clusters_, task, column].T
        return (lower <= 0) & (upper >= 0)
    return None


def _coefficient(model: Any, name: Any) -> pd.Series:
    """One column of the models, at each node."""
    if isinstance(model, ConvexClustering):
        raise ValueError("ConvexClustering has no coefficients: leave coefficient=None.")
    if isinstance(model, BaseBoostedNetworkLasso):
        return model.node_coef(name)
    names, n_tasks, width = _term_names(model)
    if name == "stability" and name not in names and hasattr(model, "stability_"):
        if np.isnan(model.stability_).any():
            raise ValueError("Stability needs resamples. Fit again with n_resamples=20.")
        return pd.Series(model.stability_[model.node_clusters_], name=name)
    if name not in names:
        raise ValueError(f"coefficient must be one of {names}; got {name!r}.")
    task, column = divmod(names.index(name), width)
    coef = model.coef_.reshape(n_tasks, model.graph_.n_nodes, width - 1)[task]
    suffix = f", for class {name[0]}" if n_tasks > 1 else ""
    if column < width - 1:
        label = f"{name[1]}{suffix}" if n_tasks > 1 else f"coefficient of {name}"
        return pd.Series(coef[:, column], name=label)
    # The intercept itself is the price of a house with no rooms, and mostly mirrors the slopes.
    levels = np.einsum("ij,j->i", coef, model.feature_means_)
    levels += model.intercept_.reshape(n_tasks, -1)[task]
    if get_tags(model).target_tags.positive_only:  # a model of counts, whose scores are logarithms
        return pd.Series(np.exp(levels), name="rate of a typical row")
    label = "score of" if is_classifier(model) else "prediction for"
    return pd.Series(levels, name=f"{label} a typical row{suffix}")


def _match_shapes(table: Any, mapper: Any) -> Ints:
    """Return the node, in the listed order, of each row of a table of shapes; -1 for none."""
    nodes = mapper.listed_graph.nodes
    wanted: Any = mapper.columns if isinstance(mapper, KNNGraph) else mapper.column
    keys = list(wanted) if pd.api.types.is_list_like(wanted) else [wanted]
    has_keys = isinstance(table, pd.DataFrame) and all(key in table.columns for key in keys)
    if isinstance(mapper, KNNGraph):
        if has_keys:
            nearest = mapper.place(mapper.read(table[keys]).keys).nodes[:, 0]
            return np.argsort(np.asarray(mapper.listing_))[nearest]
        if len(table) != len(nodes):
            raise ValueError(
                f"geometry must have the graph's columns, {keys}, or a row for each of the "
                f"{len(nodes)} nodes; got {len(table)} rows."
            )
        return np.arange(len(nodes))
    labels = table.index
    if has_keys:
        labels = as_labels(table[keys[0]]) if len(keys) == 1 else table.set_index(keys).index
    found = nodes.get_indexer(labels)
    is_unnamed = not has_keys and isinstance(labels, pd.RangeIndex)  # so it may match by accident
    if (found < 0).all() or (is_unnamed and not nodes.isin(labels).all()):
        raise ValueError(
            f"geometry must name its nodes in the columns {keys} or in its index. It has "
            f"{preview(labels)}, and the graph's nodes are {preview(nodes)}."
        )
    return found


def _contrast(clusters: Ints, edges: Ints) -> Ints:
    """A place in the palette for each node, so that clusters that touch differ; -1 for none."""
    sizes = np.bincount(clusters + 1)[1:]
    n_large = min(len(sizes), _MOST_CONTRASTED)
    borders = count_links(
        edges, np.where((clusters >= 0) & (clusters < n_large), clusters, n_large)
    )
    colors = np.arange(len(sizes)) % len(PALETTE)
    for cluster in range(len(PALETTE), n_large):
        clashes = np.bincount(colors[:cluster], borders[cluster, :cluster])
        colors[cluster] = np.lexsort([np.bincount(colors[:cluster]), clashes])[0]
    return np.append(colors, -1)[clusters]
