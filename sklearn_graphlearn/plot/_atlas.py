"""Choropleths of a fitted mean, of its interval's width and of its exceedance, in panels."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.collections import PathCollection
from matplotlib.colors import Normalize
from matplotlib.figure import FigureBase
from matplotlib.path import Path

from ..linear_model import LikelihoodNetworkLasso
from ..selection import look_up
from ..tables import as_labels, as_pandas, preview
from ._areas import check_polygons, trace_polygons
from ._style import GREY, LITERAL, restyle, unwrap

_PANEL = 3.0  # inches
_COLORS = "viridis", "Purples", "RdBu_r"  # of the mean, the width and the exceedance


@dataclass(eq=False, repr=False)
class AtlasDisplay:
    """Maps of each area's fitted mean, of how sure it is, and of the chance that it is high.

    All maps of one quantity share a colour scale. An area without a row is grey.

    Parameters
    ----------
    values : DataFrame
        A row for each shape. Its columns have two levels: the quantity, and the panel.
    shapes : list of matplotlib.path.Path
        The areas' outlines.
    aspect : float, default=1.0
        The length on the page of a unit of y, in units of x.

    Attributes
    ----------
    regions_ : dict of PathCollection
        The filled shapes, for each column of ``values``.
    colorbars_ : list of Colorbar
        The scale of each quantity.
    axes_, figure_ : ndarray of Axes, and Figure
        Where all is drawn.

    Examples
    --------
    >>> import geopandas, pandas as pd, shapely
    >>> from sklearn_graphlearn import Graph, LabeledGraph, NetworkLassoPoissonRegressor
    >>> from sklearn_graphlearn.plot import AtlasDisplay
    >>> X, graph = pd.DataFrame({"area": range(4)}), LabeledGraph(Graph.chain(4), "area")
    >>> model = NetworkLassoPoissonRegressor(2, graph=graph).fit(X, [9, 11, 30, 33])
    >>> shapes = geopandas.GeoSeries([shapely.box(x, 0, x + 1, 1) for x in range(4)])
    >>> AtlasDisplay.from_estimator(model, X, shapes, threshold=20).axes_.shape
    (1, 3)
    """

    values: pd.DataFrame
    shapes: list[Path]
    aspect: float = 1.0

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        geometry: Any,
        *,
        area: Hashable = None,
        by: Any = None,
        threshold: float | None = None,
        coverage: float = 0.9,
        figure: FigureBase | None = None,
        **style: Any,
    ) -> Self:
        """Draw what ``local_summary`` and ``exceedance`` give for the rows of X.

        Parameters
        ----------
        estimator : network lasso regressor, Poisson regressor or logistic regression
            Or a path, a search or a pipeline that holds one.
        X : DataFrame
            A row for each area, or for each area and value of ``by``.
        geometry : GeoDataFrame or GeoSeries of polygons
            The areas, which are named in its column ``area``, or else in its index.
        area : str, default=None
            The column of X that names the areas. None is the first that the graph reads.
        by : str or array-like of shape (n_rows,), default=None
            A column of X or a value for each row, such as the year. Each value gets a panel.
        threshold : float, default=None
            Adds maps of the probability that the mean is above it.
        coverage : float, default=0.9
            That of the intervals.
        figure : Figure or SubFigure, default=None
            Where to draw; by default in a new figure.
        **style : dict
            Passed to the filled shapes: for instance ``edgecolor``.
        """
        model = unwrap(estimator, LikelihoodNetworkLasso, "a network lasso that has intervals")
        if model.intercept_.ndim > 1:
            raise ValueError("An atlas shows one mean an area, so y can have only two classes.")
        check_polygons(geometry)
        is_search = not hasattr(estimator, "local_summary")
        owner = getattr(estimator, "best_estimator_", estimator) if is_search else estimator
        means = look_up(owner, "local_summary")(X, coverage).xs("mean", level="term")
        quantities = {
            "fitted mean": means["estimate"],
            f"width of its {100 * coverage:g}% interval": means["upper"] - means["lower"],
        }
        if threshold is not None:
            chances = look_up(owner, "exceedance")(X, threshold)
            quantities[f"chance of over {threshold:.3g}"] = pd.Series(chances, means.index)
        rows = as_pandas(X)
        area = model.mapper_.key_columns(rows)[0][0] if area is None else area
        panels = np.full(len(rows), "") if by is None else by
        keys = _labels(rows, area), _labels(rows, panels)
        table = pd.DataFrame(quantities).set_axis(pd.MultiIndex.from_arrays(keys))
        if table.index.has_duplicates:
            raise ValueError(
                f"X has several rows for the area {keys[0][table.index.duplicated()][0]!r} in one "
                "panel. Pass by= the column that tells them apart, or fewer rows."
            )
        is_named = isinstance(geometry, pd.DataFrame) and area in geometry.columns
        names = as_labels(geometry[area]) if is_named else geometry.index
        if not names.isin(keys[0]).any():
            raise ValueError(
                f"geometry must name its areas in a column {area!r} or in its index. It has "
                f"{preview(names)}, and X has {preview(keys[0].unique())}."
            )
        no_nodes = np.full(len(names), -1)
        areas, _, frame = trace_polygons(geometry.geometry, no_nodes, no_nodes[:0])
        return cls(table.unstack().reindex(names), areas.shapes, frame.aspect).plot(figure, **style)

    def plot(self, figure: FigureBase | None = None, **style: Any) -> Self:
        """Draw in ``figure`` or a new one; ``style`` goes to the filled shapes."""
        quantities, panels = (self.values.columns.unique(level) for level in range(2))
        shape = (1, len(quantities)) if len(panels) == 1 else (len(quantities), len(panels))
        size = min(_PANEL, 4 * _PANEL / shape[1]) * np.array(shape[::-1]) + [1, 0.5]
        self.figure_ = figure or pyplot.figure(figsize=tuple(size), layout="constrained")
        self.axes_ = self.figure_.subplots(*shape, squeeze=False)
        self.regions_, self.colorbars_ = {}, []
        for k, axes in enumerate(self.axes_.reshape(len(quantities), -1)):
            table = self.values.xs(quantities[k], axis=1, level=0)
            limits = (0, 1) if k == 2 else (table.min(axis=None), table.max(axis=None))
            colors = {"cmap": pyplot.get_cmap(_COLORS[k]).with_extremes(bad=GREY)}
            defaults = colors | {"norm": Normalize(*limits), "edgecolor": "white", "linewidth": 0.2}
            for ax, (panel, values) in zip(axes, table.items(), strict=True):
                regions = PathCollection(self.shapes, **restyle(PathCollection, defaults, style))
                regions.set_array(values.to_numpy(float))
                self.regions_[quantities[k], panel] = ax.add_collection(regions)
                ax.set(aspect=self.aspect, xmargin=0.01, ymargin=0.01)
                ax.autoscale_view()
                ax.set_axis_off()
                if k == 0:
                    ax.set_title(str(panel), fontsize="medium", **LITERAL)
            side = "bottom" if len(panels) == 1 else "right"
            bar = self.figure_.colorbar(regions, ax=axes.tolist(), location=side, shrink=0.85)
            bar.set_label(quantities[k], **LITERAL)
            self.colorbars_.append(bar)
        return self


def _labels(table: pd.DataFrame, key: Any) -> pd.Index:
    """Return a column or an index level by its name; any other key holds the labels itself."""
    if pd.api.types.is_list_like(key):
        return as_labels(key)
    return as_labels(table[key]) if key in table.columns else table.index.get_level_values(key)
