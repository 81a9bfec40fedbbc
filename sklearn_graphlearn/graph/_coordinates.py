"""Read numbers, times and geometries as coordinates, and give them back in the user's terms."""

import warnings
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from .._typing import Floats, Ints
from ..tables import TICKS_A_DAY, ColumnCoding, describe, is_plain, kind_of, read_numbers
from ._mapper import Column
from ._rounding import bulk_extents
from ._sphere import check_degrees, unwrap_longitudes, wrap_longitudes

_DEGREES = "EPSG:4326"
_LOCATE = "Such a row has no place: drop it, or geocode it from its address."
_SWAMPING = 30  # times the extent of every other axis, from which on one decides all neighbours
_FEWEST_PLACES = 10  # that make a map, from which the origin may lie far off


class CoordinateSystem:
    """What the training rows' coordinates meant, so that new rows are read in the same way.

    Attributes
    ----------
    names : list
        The axes. A geometry gives "lat" and "lon" in degrees, and otherwise "x" and "y".
    in_degrees : bool
        Whether they are a latitude and a longitude.
    """

    def __init__(self, columns: list[Column], in_degrees: bool) -> None:
        self.in_degrees = in_degrees
        self.names: list[Hashable] = []
        self._crs: dict[int, Any] = {}  # by the position of a geometry among the columns
        self._times: dict[int, ColumnCoding] = {}  # by axis
        for position, (name, values) in enumerate(columns):
            kind = "number" if is_plain(values) else kind_of(column := pd.Series(values))
            if kind == "geometry":
                crs = _geometries(name, column).crs
                self.in_degrees |= crs is not None and crs.is_geographic
                self._crs[position] = _DEGREES if self.in_degrees and crs is not None else crs
                self.names += ["lat", "lon"] if self.in_degrees else ["x", "y"]
                continue
            if kind in ("date", "duration"):
                self._times[len(self.names)] = ColumnCoding.of(name, column)
            self.names.append(name)

    @property
    def is_time(self) -> bool:
        """Whether every axis is a date or a duration."""
        return len(self._times) == len(self.names)

    def read(self, columns: list[Column]) -> Floats:
        """Return a row of finite floats for each row, with times in days."""
        axes: list[Column] = []
        for position, (name, values) in enumerate(columns):
            if position in self._crs:
                x, y = _centres(name, pd.Series(values), self._crs[position])
                axes += [(name, y), (name, x)] if self.in_degrees else [(name, x), (name, y)]
            elif coding := self._times.get(len(axes)):
                axes.append((name, coding.encode(pd.Series(values)) / TICKS_A_DAY))
            else:
                axes.append((name, values if is_plain(values) else _as_numbers(name, values)))
        cure = "Such a row has no time: drop it, or look its time up." if self.is_time else _LOCATE
        coordinates = read_numbers(axes, len(axes[0][1]), cure=cure)
        if self.in_degrees:
            check_degrees(coordinates, self.names)
        return coordinates

    def warn_of_misplaced_rows(self, coordinates: Floats) -> None:
        """Warn of training rows that a geocoder left at (0, 0), and of axes in unlike units."""
        on_map = [axis for axis in range(len(self.names)) if axis not in self._times]
        if len(on_map) == 2 and _lack_geocodes(coordinates[:, on_map], self.in_degrees):
            warnings.warn(
                "Some training rows lie at (0, 0), apart from all others, as a geocoder leaves the "
                f"addresses that it cannot find. {_LOCATE}",
                stacklevel=2,
            )
        if not self.in_degrees and (axis := _swamping_axis(coordinates)) is not None:
            warnings.warn(
                f"The coordinate {self.names[axis]!r} spreads over {_SWAMPING} times as far as any "
                "other, so it alone decides which rows are neighbours. If its unit is another, "
                "weigh it: divide it by the change that should count as much as one unit of the "
                "others. For a date, divide (column - start).dt.days.",
                stacklevel=2,
            )

    def tabulate(self, coordinates: Floats) -> pd.DataFrame:
        """Return coordinates under their names, with dates and durations in their own types."""
        table = pd.DataFrame(coordinates, columns=self.names)
        for axis, coding in self._times.items():
            table.isetitem(axis, coding.decode(coordinates[:, axis] * TICKS_A_DAY))
        return table

    def medians(self, coordinates: Floats, labels: Ints) -> pd.DataFrame:
        """Return the median of each axis for each label, also where a group lies across 180°."""
        table = pd.DataFrame(coordinates, copy=True)
        if self.in_degrees:
            table[1] = unwrap_longitudes(coordinates[:, 1], labels)
        medians = table.groupby(labels).median()
        if self.in_degrees:
            medians[1] = wrap_longitudes(medians[1].to_numpy(), like=coordinates[:, 1])
        return self.tabulate(medians.to_numpy()).set_axis(medians.index)


def _lack_geocodes(places: Floats, in_degrees: bool) -> bool:
    """Whether some rows are at the origin, which is far off the map, or at sea and on no grid."""
    is_placed = (places[:, 0] != 0) | (places[:, 1] != 0)
    if is_placed.all() or len(others := places[is_placed]) < _FEWEST_PLACES:
        return False
    is_far = np.linalg.norm(others, axis=1).min() > np.linalg.norm(np.ptp(others, axis=0)) / 2
    return bool(is_far or (in_degrees and others.all()))


def _swamping_axis(coordinates: Floats) -> int | None:
    """Return the axis beside which all others that vary are as nothing, if there is one."""
    extents = bulk_extents(coordinates)
    widest, others = int(extents.argmax()), np.sort(extents)[:-1]
    return widest if 0 < _SWAMPING * others.max(initial=0) < extents[widest] else None


def _as_numbers(name: Hashable, values: Any) -> Any:
    column, may_be_text = pd.Series(values), isinstance(values, np.ndarray)
    kind = kind_of(column)
    if kind == "number":
        return column
    if kind == "category" and (may_be_text or column.dtype.name == "category"):
        numbers = pd.to_numeric(column.astype(object), errors="coerce")
        if numbers.count() == column.count():
            return numbers
    raise ValueError(
        f"The column {name!r} must hold numbers as coordinates, but has {describe(column)}. "
        "Convert numbers or dates that were saved as text with pd.to_numeric or pd.to_datetime. "
        "For the names of places, use LabeledGraph."
    )


def _geometries(name: Hashable, column: pd.Series) -> Any:
    if column.dtype.name != "geometry":
        raise ValueError(
            f"The column {name!r} has dtype {column.dtype}, not GeoPandas' geometry. Convert it "
            "with geopandas.GeoSeries(column, crs=...)."
        )
    return column.array


def _centres(name: Hashable, column: pd.Series, crs: Any) -> tuple[Floats, Floats]:
    """Return the x and the y of each geometry's centroid in ``crs``; NaN where it is missing."""
    shapes = _geometries(name, column)
    if (shapes.crs is None) != (crs is None):
        raise ValueError(
            f"The column {name!r} had the CRS {crs} in training, and now has {shapes.crs}. "
            "Give both one, with set_crs."
        )
    shapes = shapes.copy() if crs is None else shapes.to_crs(crs).copy()
    shapes.crs = None  # or GeoPandas warns of centroids in degrees, which are near enough
    is_cut = shapes.bounds[:, 2] - shapes.bounds[:, 0] > (180 if crs == _DEGREES else np.inf)
    if is_cut.any():  # at 180°; the centroid is half a world away, unless longitudes run to 360°
        shapes[is_cut] = shapes[is_cut].transform(lambda xy: np.c_[xy[:, 0] % 360, xy[:, 1]])
    centres = shapes.centroid
    return np.where(is_cut & (centres.x > 180), centres.x - 360, centres.x), centres.y
