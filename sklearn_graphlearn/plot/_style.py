"""What the displays share: colours, literal text, and marks that thin out as graphs grow."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates, patheffects, pyplot
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cbook import normalize_kwargs
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.colors import to_rgb
from matplotlib.legend import Legend
from matplotlib.text import Text
from sklearn.utils.validation import check_is_fitted

from .._typing import Floats, Ints
from ..selection import layers

# Okabe and Ito's colours, then three of Paul Tol's; both sets are made for colour-blind readers.
_HEX = "0072B2 E69F00 009E73 CC79A7 56B4E9 D55E00 F0E442 332288 882255 999933"
PALETTE = np.array([to_rgb(f"#{code}") for code in _HEX.split()])
BLUE, VERMILION = tuple(PALETTE[0]), tuple(PALETTE[5])
GREY = (0.78, 0.78, 0.78)

# Users' labels are never markup: "$" must not start a formula.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
MOST_NAMED_NODES = 80
MOST_EDGES = 20_000
MOST_NUMBERED = 25
_NAME_SIZE = 7.5
_SIDES = np.array([[0, 1], [0, -1], [1, 0], [-1, 0], [0.8, 0.8], [-0.8, 0.8], [0.8, -0.8]])
_MOST_VECTOR_MARKS = 5000  # more would make an SVG or a PDF slow to open


class AxesDisplay:
    """A display that draws on one pair of axes."""

    def _open(self, ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
        """Keep ``ax``, or the axes of a new figure, as ``ax_``; and that figure as ``figure_``."""
        self.ax_ = pyplot.subplots(figsize=size, layout="constrained")[1] if ax is None else ax
        self.figure_ = self.ax_.figure
        return self.ax_


def unwrap(estimator: Any, kind: Any, wanted: str) -> Any:
    """Find the fitted estimator of that kind inside pipelines, searches and other wrappers."""
    for layer in layers(estimator, "best_estimator_"):
        if isinstance(layer, kind):
            check_is_fitted(layer)
            return layer
    if hasattr(layer, "refit") and hasattr(layer, "estimator"):
        message = "This %(name)s has no best_estimator_: fit it first, with refit=True."
        check_is_fitted(layer, "best_estimator_", msg=message)
    raise TypeError(f"This display draws {wanted}; got {type(layer).__name__}.")


def vocabulary(estimator: Any, feature_names: Any) -> Any:
    """The words that were given, or else those of a pipeline's vectorizer."""
    if feature_names is None and len(getattr(estimator, "steps", ())) > 1:
        return estimator[:-1].get_feature_names_out()
    return feature_names


def restyle(artist: type, defaults: dict[str, Any], style: dict[str, Any]) -> dict[str, Any]:
    """Override defaults with a user's style, which may spell ``linewidth`` as ``lw``."""
    return normalize_kwargs(defaults, artist) | normalize_kwargs(style, artist)


def colors_of(labels: Ints) -> Floats:
    """The colour of each label; grey for -1."""
    return np.where((labels < 0)[:, None], GREY, PALETTE[labels % len(PALETTE)])


def to_days(times: Any) -> Floats:
    """Dates, by the clock on the wall, or durations, in the days that matplotlib's axes count."""
    index = pd.Index(times)
    if isinstance(index, pd.TimedeltaIndex):
        return (index / pd.Timedelta(days=1)).to_numpy()
    return dates.date2num(pd.DatetimeIndex(index).tz_localize(None))


def label_axis(axis: Axis, name: Any, kind: str) -> None:
    """Name an axis, and write its ticks as dates if it holds them."""
    axis.set_label_text(f"{name}{' (days)' * (kind == 'duration')}", **LITERAL)
    if kind == "date":
        axis.set_major_locator(locator := dates.AutoDateLocator())
        axis.set_major_formatter(dates.ConciseDateFormatter(locator))


def counted(number: int, noun: str) -> str:
    """Such as "1 row" or "2,000 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def circle(n_points: int) -> Floats:
    """Points on the unit circle, clockwise from the top."""
    angles = 2 * np.pi * np.arange(n_points) / n_points
    return np.column_stack([np.sin(angles), np.cos(angles)])


def draw_nodes(ax: Axes, positions: Floats, **style: Any) -> PathCollection:
    """Scatter points, the smaller the more there are."""
    defaults = {
        "s": np.clip(40_000 / len(positions), 2, 120),
        "linewidths": 0.5 if "edgecolors" in style else 0,
        "rasterized": len(positions) > _MOST_VECTOR_MARKS,
        "zorder": 2,
    }
    if "color" in style:  # scatter refuses both
        style.pop("c", None)
    return ax.scatter(*positions.T, **restyle(PathCollection, defaults, style))


def draw_edges(ax: Axes, positions: Floats, edges: Ints) -> LineCollection:
    """Draw edges, the fainter the more there are; of very many, a fixed random sample."""
    if len(edges) > MOST_EDGES:
        edges = np.random.default_rng(0).choice(edges, MOST_EDGES // 4, replace=False)
    lines = LineCollection(
        list(positions[edges]),
        colors="0.45",
        linewidths=0.6,
        alpha=np.clip(7 / np.sqrt(len(edges) + 1), 0.04, 0.5),
        rasterized=len(edges) > _MOST_VECTOR_MARKS,
        zorder=1,
    )
    ax.add_collection(lines, autolim=False)
    return lines


def write(ax: Axes, position: Any, text: Any, offset: Any = (0, 0), **style: Any) -> Text:
    """Write text as typed, ``offset`` points from a position, with a halo to set it off."""
    halo = [patheffects.withStroke(linewidth=2.5, foreground="white")]
    defaults = {"ha": "center", "va": "center", "color": "black", "path_effects": halo}
    return ax.annotate(
        str(text),
        position,
        offset,
        textcoords="offset points",
        **restyle(Text, defaults | LITERAL, style),
    )


def name_nodes(ax: Axes, positions: Floats, names: Any, area: float) -> list[Text]:
    """Write each name on the side of its node where it covers least of the other marks."""
    places, radius = _in_points(ax, positions), np.sqrt(area) / 2
    taken = np.column_stack([places, np.full_like(places, radius)])  # centres and half sizes
    texts = []
    for position, place, name in zip(positions, places, names, strict=True):
        half = _NAME_SIZE * np.array([0.3 * len(str(name)), 0.55])
        offsets = _SIDES * (half + radius + 1)
        overlaps = half + taken[:, 2:] - np.abs((place + offsets)[:, None] - taken[:, :2])
        offset = offsets[np.clip(overlaps, 0, 2 * half).prod(axis=2).sum(axis=1).argmin()]
        taken = np.vstack([taken, [*(place + offset), *half]])
        texts.append(write(ax, position, name, offset, size=_NAME_SIZE))
    return texts


def number_groups(ax: Axes, positions: Floats, groups: Ints) -> list[Text]:
    """Write each large group's number on its most central node."""
    places, anchors = _in_points(ax, positions), {}
    for group in range(min(groups.max() + 1, MOST_NUMBERED)):
        members = np.flatnonzero(groups == group)
        if len(members) > max(1, len(groups) / 200):
            spread = np.abs(places[members] - np.median(places[members], axis=0)).sum(axis=1)
            anchors[group] = positions[members[spread.argmin()]]
    return write_numbers(ax, anchors)


def write_numbers(ax: Axes, anchors: Mapping[int, Floats]) -> list[Text]:
    """Write each of the first numbers in a badge at its anchor, unless another is in the way."""
    texts, taken = [], np.empty((0, 2))
    badge = {"boxstyle": "circle,pad=0.2", "fc": "white", "ec": "0.3", "lw": 0.5, "alpha": 0.9}
    for number, anchor in list(anchors.items())[:MOST_NUMBERED]:
        place = _in_points(ax, anchor)
        if (np.hypot(*(taken - place).T) > 14).all():
            texts.append(write(ax, anchor, number, size=8, bbox=badge, zorder=5))
            taken = np.vstack([taken, place])
    return texts


def color_limits(values: Floats, vmin: float | None, vmax: float | None) -> tuple[float, float]:
    """Fill in missing limits with the values' range, cut at Tukey's fences against outliers."""
    distinct = np.unique(values)  # or one large cluster would make outliers of all the others
    lower, upper = np.quantile(distinct, [0.25, 0.75])
    reach = 1.5 * (upper - lower)
    low, high = max(distinct[0], lower - reach), min(distinct[-1], upper + reach)
    if vmin is None:
        vmin = low if vmax is None else min(low, vmax)
    return vmin, max(high, vmin) if vmax is None else vmax


def _in_points(ax: Axes, positions: Floats) -> Floats:
    """Where positions fall on the page; the axes must have their limits and aspect."""
    ax.autoscale_view()
    ax.apply_aspect()
    return ax.transData.transform(positions) * 72 / ax.figure.dpi


def draw_legend(ax: Axes, handles: Sequence[Any], labels: Sequence[str], **style: Any) -> Legend:
    return ax.legend(handles, labels, frameon=False, fontsize="small", **style)


def size_in_points(ax: Axes) -> Floats:
    """The width and height of the axes."""
    return np.asarray(ax.bbox.size) * 72 / ax.figure.dpi
