"""Put a map on a page: its axes, and the outlines of the land or of a user's polygons."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from contourpy import contour_generator  # matplotlib's own
from matplotlib.axes import Axes
from matplotlib.path import Path
from matplotlib.ticker import ScalarFormatter
from scipy import ndimage
from scipy.spatial import KDTree

from .._typing import Floats, Ints
from ..graph import widest_gap
from ..tables import kind_of
from ._style import label_axis, to_days

_WORTH_TURNING = 30  # the degrees that another cut must save
_MOST_ELONGATED = 8  # past this, two coordinates are hardly a map in one unit
_PIXELS = 700  # along the longer side
_LEAST_REACH = 0.01  # of the longer side
_CLOSING = 4  # reaches
_BLUR, _MARGIN = 1.2, 5  # pixels


class MapFrame(NamedTuple):
    """A map's axes, under the names of `NeighborhoodDisplay`'s parameters."""

    axis_names: tuple[Any, Any]
    aspect: Any
    axis_kinds: tuple[str, str] = ("number", "number")


def frame_table(table: pd.DataFrame, in_degrees: bool, one_unit: bool) -> tuple[Floats, MapFrame]:
    """Return the x and y of a table's first two columns, and their frame."""
    names = tuple(table.columns[:2])
    if in_degrees:
        latitudes, longitudes = table.to_numpy(float).T
        turned = turn(longitudes, find_west(longitudes))
        return np.column_stack([turned, latitudes]), frame_degrees(names[::-1], turned, latitudes)
    (x, across), (y, up) = (_in_axis_units(table.iloc[:, axis]) for axis in range(2))
    shorter, longer = sorted([np.ptp(x), np.ptp(y)])
    is_square = one_unit and across == up == "number" and longer <= _MOST_ELONGATED * shorter
    return np.column_stack([x, y]), MapFrame(names, 1.0 if is_square else "auto", (across, up))


def frame_degrees(names: tuple[Any, Any], longitudes: Floats, latitudes: Floats) -> MapFrame:
    """Return a frame in which a kilometre is as long across as up."""
    stretch = 1 / max(np.cos(np.radians(latitudes.mean())), 0.1)
    crosses = longitudes.min() < 180 < longitudes.max()
    return MapFrame(names, stretch, ("longitude" if crosses else "number", "number"))


def find_west(longitudes: Floats) -> float | None:
    """Return the meridian at which to cut the globe, or None if the longitudes' own will do."""
    middle, width = widest_gap(longitudes)
    if width < 360 - np.ptp(longitudes) + _WORTH_TURNING:
        return None
    start = (middle + width / 2 + 180) % 360 - 180  # the map begins within ±180°
    return start - width / 2


def turn(longitudes: Floats, west: float | None) -> Floats:
    """Add whole turns, so that longitudes rise from ``west``."""
    return longitudes if west is None else longitudes - 360 * np.floor((longitudes - west) / 360)


def label_axes(ax: Axes, names: tuple[Any, Any], kinds: tuple[str, str]) -> None:
    """Name both axes, and write their ticks as the user would."""
    ax.ticklabel_format(useOffset=False, scilimits=(-5, 8))
    ax.locator_params(nbins=5)
    for axis, name, kind in zip((ax.xaxis, ax.yaxis), names, kinds, strict=True):
        label_axis(axis, name, kind)
        if kind == "longitude":
            axis.set_major_formatter(_LongitudeFormatter(useOffset=False))


class _LongitudeFormatter(ScalarFormatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        return super().__call__(180 - (180 - x) % 360, pos)


def _in_axis_units(column: pd.Series) -> tuple[Floats, str]:
    kind = kind_of(column)
    return to_days(column) if kind in ("date", "duration") else column.to_numpy(float), kind


class Areas(NamedTuple):
    """What a filled map is made of."""

    shapes: list[Path]
    nodes: Ints  # a node of each shape, whose colour it takes; -1 for none
    outlines: list[Path]  # of the clusters
    anchors: dict[int, Floats]  # a point well inside each cluster


def trace_points(positions: Floats, clusters: Ints, aspect: Any) -> Areas:
    """Give each place near the points to the cluster of the nearest, and outline the clusters."""
    spans = np.ptp(positions, axis=0)
    scale = 1 / np.where(spans > 0, spans, 1) if aspect == "auto" else np.array([1, aspect])
    scale = scale * _PIXELS / ((spans * scale).max() or 1)
    points = (positions - positions.min(axis=0)) * scale
    tree = KDTree(points)
    spacings = tree.query(points[:: len(points) // 5000 + 1], [min(len(points), 2)])[0]
    reach = np.clip(np.quantile(spacings, 0.9), _LEAST_REACH * _PIXELS, _PIXELS / 15)
    margin = int(_CLOSING * reach) + 2 * _MARGIN
    cells = points.round().astype(int) + margin
    is_empty = np.ones(cells.max(axis=0) + margin, bool)
    is_empty[tuple(cells.T)] = False
    # Growing far from the points, and shrinking back to the reach, closes the gaps between them.
    grown = ndimage.distance_transform_edt(is_empty) <= _CLOSING * reach
    is_land = ndimage.distance_transform_edt(grown) > (_CLOSING - 1) * reach
    image = np.zeros(is_land.shape, int)
    image[is_land] = clusters[tree.query(np.argwhere(is_land) - margin)[1]] + 1

    origin, outlines, anchors = positions.min(axis=0) - margin / scale, [], {}
    for cluster, box in enumerate(ndimage.find_objects(image)):
        if box is None:
            continue
        inside = np.pad(image[box] == cluster + 1, _MARGIN)
        corner = origin + (np.array([side.start for side in box]) - _MARGIN) / scale
        heights = ndimage.gaussian_filter(inside.astype(float), _BLUR)
        if rings := contour_generator(z=heights.T, line_type="Separate").lines(0.5):
            outlines.append(_join([corner + np.asarray(ring) / scale for ring in rings]))
            depths = ndimage.distance_transform_edt(inside)
            anchors[cluster] = corner + np.argwhere(depths == depths.max())[0] / scale
    found, firsts = np.unique(clusters, return_index=True)
    return Areas(outlines, firsts[np.searchsorted(found, list(anchors))], outlines, anchors)


def trace_polygons(geometry: Any, nodes: Ints, clusters: Ints) -> tuple[Areas, Floats, MapFrame]:
    """Read a GeoSeries whose shapes belong to ``nodes``; also return each node's position."""
    frame = MapFrame(("x", "y"), 1.0)
    if geometry.crs is not None and geometry.crs.is_geographic:
        longitudes, latitudes = geometry.get_coordinates().to_numpy().T
        west = find_west(longitudes)
        geometry = geometry.transform(lambda at: np.column_stack([turn(at[:, 0], west), at[:, 1]]))
        frame = frame_degrees(("lon", "lat"), turn(longitudes, west), latitudes)
    geometry = geometry.make_valid().normalize()  # so that they unite, and holes wind backwards
    owners = np.append(clusters, -1)[nodes]
    outlines, anchors = [], {}
    for cluster in np.unique(owners[owners >= 0]).tolist():
        union = geometry[owners == cluster].union_all()
        outlines.append(_join(list(_rings(union))))
        largest = max(getattr(union, "geoms", [union]), key=lambda part: part.area)
        anchors[cluster] = np.array(largest.representative_point().coords[0][:2])
    positions = np.full((len(clusters) + 1, 2), np.nan)
    positions[nodes] = geometry.representative_point().get_coordinates().to_numpy()
    shapes = [_join(list(_rings(shape))) for shape in geometry]
    return Areas(shapes, nodes, outlines, anchors), positions[:-1], frame


def check_polygons(geometry: Any) -> None:
    """Refuse anything but a GeoDataFrame or a GeoSeries of polygons."""
    if not isinstance(geometry, pd.DataFrame | pd.Series) or not hasattr(geometry, "geom_type"):
        raise TypeError(
            f"geometry must be a GeoDataFrame or a GeoSeries; got {type(geometry).__name__}."
        )
    is_polygon = geometry.geom_type.isin(["Polygon", "MultiPolygon"]) & ~geometry.is_empty
    if not is_polygon.all():
        raise ValueError(
            f"geometry must hold a polygon in every row, and row {is_polygon.argmin()} has none. "
            "Drop such rows; or, for points, pass their x and y as positions=."
        )


def _rings(shape: Any) -> Iterator[Floats]:
    for part in getattr(shape, "geoms", []):
        yield from _rings(part)
    if shape.geom_type == "Polygon":
        yield from (np.asarray(ring.coords)[:, :2] for ring in [shape.exterior, *shape.interiors])


def _join(rings: list[Floats]) -> Path:
    return Path.make_compound_path(*(Path(ring, closed=True) for ring in rings))
