"""Go-CART's cells, each with its graph."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from textwrap import fill
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from .._typing import Floats
from ..covariance import symmetric_inverse, to_correlation
from ..tree import GoCARTGraphRegressor
from ._cells import Cell, Ruler, boxes
from ._leaf_graph import (
    LeafGraphDisplay,
    draw_sign_legend,
    place_outputs,
    read_output_groups,
    signed_adjacency,
)
from ._style import LITERAL, AxesDisplay, label_axis, restyle, size_in_points, unwrap, write

# In points: the least room for a leaf's number, for its graph, and for that with names.
_ROOM_FOR_NUMBER, _ROOM_FOR_GRAPH, _ROOM_FOR_NAMES = 14, 22, 125
_LABEL_WIDTH, _GLYPH = 40, 5.2  # of a category's name, in characters; of a character, in points
_BAND = 0.09  # the height of the cells along one covariate, whose graphs stand above them


@dataclass(eq=False, repr=False)
class PartitionDisplay(AxesDisplay):
    """Go-CART's cells over one or two covariates, each with its number and its graph.

    The graphs are those of :class:`LeafGraphDisplay`. Where they are too small for the outputs'
    names, a key gives them. A cell too small for a graph goes without; a larger figure shows more.
    Along one covariate the graphs stand in a row. If there is no room for all, half go to the most
    unusual leaves, such as a market's crises, and half to the widest. Leaves that take only rows
    with a missing value are left out.

    Parameters
    ----------
    cells : dict
        For each leaf to draw, its entry in ``leaf_bounds_``.
    precisions : ndarray of shape (n_leaves, n_outputs, n_outputs)
        Each leaf's precision matrix.
    features : dict
        The one or two covariates to draw, each with its kind: ``"number"``, ``"integer"``,
        ``"date"``, ``"duration"`` or ``"category"``.
    names : sequence of str
        The outputs' names.
    threshold : float, default=0.0
        Edges whose partial correlation is no larger in magnitude are left out.
    title : str, default=""
        The title.
    partial_correlations : ndarray of shape (n_leaves, n_outputs, n_outputs), default=None
        The edges to draw; by default those of ``precisions``.
    positions, groups
        As in :class:`LeafGraphDisplay`.

    Attributes
    ----------
    cells_ : dict of list of Rectangle
        Each leaf's rectangles; a leaf has several if its categories do not stand together.
    graphs_ : dict of LeafGraphDisplay
        Each leaf's graph, if it had room.
    key_ : LeafGraphDisplay or None
        The outputs' names and groups, in their places.
    texts_ : list of Text
        The leaves' numbers.
    legend_, ax_, figure_ : Legend, Axes and Figure
        The legend, and where all is drawn. The axes are in the covariates' units.

    Examples
    --------
    >>> from sklearn_graphlearn import GoCARTGraphRegressor
    >>> from sklearn_graphlearn.datasets import make_graph_regions
    >>> from sklearn_graphlearn.plot import PartitionDisplay
    >>> regions = make_graph_regions(4000, n_features=2, random_state=0)
    >>> model = GoCARTGraphRegressor(splitter="dyadic", max_depth=2)
    >>> display = PartitionDisplay.from_estimator(model.fit(regions.data, regions.target))
    >>> list(display.graphs_)
    [0, 1, 2, 3]
    """

    cells: Mapping[int, Cell]
    precisions: Floats
    _: KW_ONLY
    features: Mapping[Any, str]
    names: Sequence[Any]
    threshold: float = 0.0
    title: str = ""
    partial_correlations: Floats | None = None
    positions: Floats | None = None
    groups: Sequence[Any] | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        features: Any = None,
        at: Mapping[Any, Any] | None = None,
        groups: Any = None,
        positions: Any = "ring",
        threshold: float = 0.0,
        ax: Axes | None = None,
        **style: Any,
    ) -> Self:
        """Draw a fitted tree's partition.

        Parameters
        ----------
        estimator : GoCARTGraphRegressor
            Or a path, a search or a pipeline that holds one.
        features : str or sequence of str, default=None
            The covariate for x, and the one for y if any. By default the two most important, or
            the only one that was split.
        at : dict, default=None
            If the tree splits other covariates too, the picture is a slice at these values of
            them, which the title gives. By default it goes through the leaf with the most rows.
        groups, positions
            As in :meth:`LeafGraphDisplay.from_estimator`; small graphs read best on a ring.
        threshold : float, default=0.0
            Leave out edges whose partial correlation is no larger in magnitude.
        ax : Axes, default=None
            Where to draw; by default in a new figure.
        **style : dict
            Passed to each cell's ``Rectangle``.
        """
        model = unwrap(estimator, GoCARTGraphRegressor, "a GoCARTGraphRegressor")
        tree, at = model.tree_, dict(at or {})
        kinds = {it.name: "integer" if it.is_whole else it.kind for it in tree.covariates}
        split = [j for j in range(len(kinds)) if j in tree.feature]
        if features is None:
            ranked = sorted(split, key=lambda j: -model.feature_importances_[j])
            free = [j for j in ranked if tree.covariates[j].name not in at]
            features = [tree.covariates[j].name for j in sorted(free[:2]) or [0]]
        features = [features] if np.isscalar(features) else list(features)
        if not 1 <= len(features) <= 2 or not {*features, *at} <= kinds.keys():
            raise ValueError(
                f"features must name one or two of the covariates {list(kinds)}, and at any "
                f"others; got features={features} and at={at}."
            )

        cells, held = _cells(model), []
        sizes = tree.n_node_samples[tree.leaves]
        for name in (tree.covariates[j].name for j in split):
            if name not in features:
                ruler = Ruler(name, kinds[name], list(_cells(model).values()))
                middle = ruler.middle(cells[max(cells, key=sizes.__getitem__)])
                value = at.get(name, round(middle) if kinds[name] == "integer" else middle)
                cells = {leaf: cell for leaf, cell in cells.items() if ruler.holds(cell, value)}
                if not cells:
                    raise ValueError(f"{value!r} is not one of {name!r}: {ruler.categories}.")
                held.append(f"{name} = {format(value, '.4g' if isinstance(value, float) else '')}")
        graphs, names = map(model.to_networkx, range(model.n_leaves_)), model.output_names_.tolist()
        return cls(
            cells,
            model.precisions_,
            partial_correlations=np.array(list(map(signed_adjacency, graphs))),
            features={name: kinds[name] for name in features},
            names=names,
            positions=place_outputs(model, names, positions),
            groups=read_output_groups(groups, names),
            threshold=threshold,
            title=fill(f"at {', '.join(held)}", 80) if held else "",
        ).plot(ax, **style)

    def plot(self, ax: Axes | None = None, **style: Any) -> Self:
        """Draw on ``ax`` or in a new figure; ``style`` goes to each cell's ``Rectangle``."""
        is_band = len(self.features) == 1
        ax = self._open(ax, (10, 4.5) if is_band else (10, 7.5))
        rulers = [Ruler(*feature, list(self.cells.values())) for feature in self.features.items()]
        rectangles = {leaf: boxes(cell, rulers) for leaf, cell in self.cells.items()}
        ax.set_xlim(rulers[0].low, rulers[0].high)
        _label(ax.xaxis, rulers[0], 0.75 * size_in_points(ax)[0])
        if is_band:
            rectangles = {leaf: box * (1, 1, 1, _BAND) for leaf, box in rectangles.items()}
            ax.set(ylim=(0, 1), yticks=[])
            ax.spines[["left", "top", "right"]].set_visible(False)
        else:
            ax.set_ylim(rulers[1].low, rulers[1].high)
            _label(ax.yaxis, rulers[1], np.inf)
        ax.set_title(self.title, fontsize="medium", **LITERAL)

        # Cells are in data units, so that users can draw over them.
        limits = np.array([ax.get_xlim(), ax.get_ylim()])
        origin, extent = limits[:, 0], np.ptp(limits, axis=1)
        style = restyle(Rectangle, {"fc": "0.97", "ec": "0.35", "lw": 0.8, "zorder": 0}, style)
        self.cells_, self.texts_ = {}, []
        for leaf, pieces in rectangles.items():
            self.cells_[leaf] = [
                ax.add_patch(Rectangle((x, y), width, height, **style))
                for x, y, width, height in pieces * np.tile(extent, 2) + (*origin, 0, 0)
            ]
            for box in pieces[(pieces[:, 2:] * size_in_points(ax)).min(axis=1) > _ROOM_FOR_NUMBER]:
                corner = origin + (box[:2] + box[2:] * (0, 1)) * extent
                place = {"ha": "left", "va": "top", "size": "small", "zorder": 6}
                self.texts_.append(write(ax, corner, leaf, (2, -2), **place))

        largest = {leaf: pieces[0] for leaf, pieces in rectangles.items()}
        self._draw_graphs(self._stand_above(largest) if is_band else largest)
        return self

    def _stand_above(self, cells: dict[int, Floats]) -> dict[int, Floats]:
        """Line up room for the graphs above the band, each tied to its cell."""
        most = max(int(size_in_points(self.ax_)[0] / 60), 1)
        middles = {leaf: x + width / 2 for leaf, (x, _, width, _) in cells.items()}
        shown = list(cells)
        if len(shown) > most:
            widths = np.array([cells[leaf][2] for leaf in cells])
            unusual = np.argsort(-_divergences(self.precisions[shown], widths))[: (most + 1) // 2]
            ranked = dict.fromkeys([*unusual, *np.argsort(-widths)])
            shown = [shown[position] for position in ranked][:most]
        width, bottom, rooms = 1 / len(shown), 3 * _BAND, {}
        for place, leaf in enumerate(sorted(shown, key=middles.__getitem__)):
            rooms[leaf] = np.array([place * width, bottom, width, 1 - bottom])
            caption = self.ax_.annotate(
                f"leaf {leaf}",
                (middles[leaf], _BAND),
                ((place + 0.5) * width, 2.5 * _BAND),
                xycoords="axes fraction",
                arrowprops={"arrowstyle": "-", "color": "0.5", "linewidth": 0.8},
                ha="center",
                size="small",
            )
            self.texts_.append(caption)
        return rooms

    def _draw_graphs(self, rooms: dict[int, Floats]) -> None:
        ax, self.graphs_, self.key_ = self.ax_, {}, None
        shared: dict[str, Any] = {"positions": self.positions, "groups": self.groups}
        sides = {leaf: (room[2:] * size_in_points(ax)).min() for leaf, room in rooms.items()}
        sides = {leaf: side for leaf, side in sides.items() if side >= _ROOM_FOR_GRAPH}
        for leaf, side in sides.items():
            x, y, width, height = rooms[leaf]
            inset = ax.inset_axes((x + width / 20, y + height / 20, 0.9 * width, 0.9 * height))
            inset.set(in_layout=False, anchor="S" if len(self.features) == 1 else "C")
            names = self.names if side >= _ROOM_FOR_NAMES else None
            precision = self.precisions[leaf]
            if self.partial_correlations is not None:
                graph_only = np.eye(len(precision)) - self.partial_correlations[leaf]
                precision = graph_only * to_correlation(precision)[1]
            graph = LeafGraphDisplay(precision, names=names, threshold=self.threshold, **shared)
            self.graphs_[leaf] = graph.plot(inset)
            if graph.legend_ is not None:  # the key has it
                graph.legend_.remove()
        if min(sides.values(), default=np.inf) < _ROOM_FOR_NAMES or self.groups is not None:
            inset = ax.inset_axes((1.01, 0.3, 0.28, 0.7), anchor="N")
            key = LeafGraphDisplay(np.eye(len(self.names)), names=self.names, **shared)
            self.key_ = key.plot(inset)
        self.legend_ = draw_sign_legend(
            ax, self.threshold, loc="lower left", bbox_to_anchor=(1.02, 0)
        )


def _cells(model: GoCARTGraphRegressor) -> dict[int, Cell]:
    """The leaves' cells, in which the first and the last of whole numbers get their full width."""
    cells = {
        leaf: dict(model.leaf_bounds_[leaf])
        for leaf in np.flatnonzero(~model.tree_.only_missing()).tolist()
    }
    for covariate, (first, last) in zip(
        model.tree_.covariates, model.tree_.data_range, strict=True
    ):
        for cell in cells.values() if covariate.is_whole else ():
            low, high = cell[covariate.name]
            cell[covariate.name] = low - 0.5 * (low == first), high + 0.5 * (high == last)
    return dict(cells)


def _label(axis: Axis, ruler: Ruler, room: float) -> None:
    """Mark an axis; categories' names are wrapped, and slanted if ``room`` points are too few."""
    label_axis(axis, ruler.name, ruler.kind)
    if ruler.kind == "integer":
        axis.set_major_locator(
            MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
        )
    elif ruler.kind == "category":
        names = ["missing" if name is None else str(name) for name in ruler.categories]
        names = [fill(name, _LABEL_WIDTH, max_lines=2, break_on_hyphens=False) for name in names]
        longest = max(len(line) for name in names for line in name.split("\n"))
        slant: dict[str, Any] = {}
        if _GLYPH * (longest + 1) * len(names) > room:
            angle = 45 if room / len(names) > 30 else 90
            slant = {"rotation": angle, "ha": "right", "va": "center", "rotation_mode": "anchor"}
        axis.set_ticks(range(len(names)), names, size="small", **slant, **LITERAL)


def _divergences(precisions: Floats, weights: Floats) -> Floats:
    """How far each leaf's covariance lies from the usual one, by Kullback and Leibler."""
    log_dets = np.linalg.slogdet(precisions)[1]
    usual = np.average(precisions, axis=0, weights=weights)
    return np.sum(usual * symmetric_inverse(precisions), axis=(1, 2)) + log_dets
