"""Tell what a column holds, and code it as floats in the same way in every call."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import UTC, tzinfo
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from .._typing import Floats
from ._labels import find_respelt
from ._text import ISO_DATE, refuse_misread_text, show_text

Kind = Literal["number", "date", "duration", "category", "geometry"]

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["date", "datetime", "datetime64", "period"], "date"),
    **dict.fromkeys(["timedelta", "timedelta64"], "duration"),
    **dict.fromkeys(["string", "bytes", "categorical", "interval", "time"], "category"),
}
_TICK = np.timedelta64(1, "us")  # a float counts them exactly for 285 years either side of 1970
TICKS_A_DAY = float(np.timedelta64(1, "D") / _TICK)
_FILL = "Drop those rows, or fill in the missing values, for example with SimpleImputer."
_CURES: dict[Kind, str] = {
    "category": (
        "If they are categories, encode them, for example with OneHotEncoder in a "
        "ColumnTransformer. If they are numbers or dates saved as text, convert them with "
        "pd.to_numeric or pd.to_datetime. Or drop the column."
    ),
    "date": (
        "For a trend, count the days: (column - column.min()).dt.days. For a model that changes "
        "with time, name the column in KNNGraph. Or drop it."
    ),
    "duration": "Convert them with column.dt.total_seconds(), or name the column in KNNGraph.",
    "geometry": "To place the rows by it, name it in KNNGraph. Otherwise drop it.",
}


def kind_of(column: pd.Series) -> Kind:
    """Tell what a column holds. Text is a category, unless it is all ISO 8601 dates."""
    if column.dtype.kind in "biuf":
        return "number"
    if column.dtype.name == "geometry":
        return "geometry"
    present = column.dropna()
    if present.empty and column.dtype.kind not in "mM":
        return "category" if column.dtype.name == "category" else "number"
    inferred = pd.api.types.infer_dtype(present)
    if inferred == "string" and present.drop_duplicates().str.match(ISO_DATE).all():
        try:
            _read_times(present)
        except ValueError:
            return "category"
        return "date"
    if inferred.startswith("mixed") and inferred != "mixed-integer-float":
        if hasattr(present.iloc[0], "geom_type"):
            return "geometry"
        if any(isinstance(value, str | tuple) for value in present):
            return "category"
    return _KINDS.get(inferred, "number")


def describe(column: pd.Series) -> str:
    """Say what a column holds, for an error message, with the cells that are no numbers first."""
    kind = kind_of(column)
    if kind == "category":
        return show_text(column)
    return "geometries" if kind == "geometry" else f"{kind}s"


@dataclass(frozen=True, eq=False)
class ColumnCoding:
    """How a column was read in training: times as microseconds, categories by their position."""

    name: Hashable
    kind: Kind
    categories: pd.Index | None = None
    timezone: tzinfo | None = None
    has_repeats: bool = False  # if not, the categories are identifiers, and all new ones are new

    @classmethod
    def of(cls, name: Hashable, column: pd.Series, categorical: bool = False) -> Self:
        """Learn a training column's coding; ``categorical`` overrides its type."""
        kind = "category" if categorical else kind_of(column)
        if kind == "category":
            if not categorical and column.dtype.name != "category":
                refuse_misread_text(name, column)
            values = pd.factorize(column.astype(object), sort=True)[1]
            has_repeats = len(values) < column.count()
            return cls(name, kind, pd.Index(values, tupleize_cols=False), has_repeats=has_repeats)
        if kind == "geometry":
            raise ValueError(
                f"The column {name!r} holds geometries. Pass their coordinates in its place, such "
                "as column.centroid.x and column.centroid.y, or drop it."
            )
        if kind == "date":
            return cls(name, kind, timezone=_one_zone(name, _read_times(column)[1]))
        return cls(name, kind)

    def encode(self, column: pd.Series) -> Floats:
        """Return the column as floats: NaN where it is missing, and -1 for a new category."""
        is_missing = column.isna().to_numpy()
        if is_missing.all():
            return np.full(len(column), np.nan)
        if self.categories is not None:
            codes = np.where(is_missing, np.nan, self.categories.get_indexer(column))
            if self.has_repeats and (pair := find_respelt(column[codes < 0], self.categories)):
                raise ValueError(
                    f"The column {self.name!r} holds {pair[0]!a}, which was spelt {pair[1]!a} in "
                    "training. Give the categories the type and the spelling that they had then."
                )
            return codes
        if column.dtype.name == "category":
            column = column.astype(object)
        if (kind := kind_of(column)) != self.kind:
            raise ValueError(
                f"The column {self.name!r} held {self.kind}s in training, and now holds "
                f"{describe(column)}. Convert it as it was then."
            )
        if kind == "duration":
            return pd.to_timedelta(column).to_numpy() / _TICK
        if kind == "number":
            return _as_floats(self.name, column)
        times, zones = _read_times(column)
        if (_one_zone(self.name, zones) is None) != (self.timezone is None):
            raise ValueError(
                f"The column {self.name!r} had {self.timezone or 'no time zone'} in training, and "
                f"now has {zones.pop() or 'no time zone'}, so the times cannot be compared. Give "
                "both a time zone or neither, with column.dt.tz_localize."
            )
        return (times - np.datetime64(0, "s")) / _TICK

    def decode(self, values: Any) -> Any:
        """Return a coded number, date or duration, or an array of them, in the column's type."""
        if np.ndim(values) == 0:
            return self.decode([values]).tolist()[0]
        values = np.asarray(values, dtype=float)
        if self.kind == "duration":
            return pd.TimedeltaIndex(values.round().astype("timedelta64[us]"))
        if self.kind == "date":
            times = pd.DatetimeIndex(values.round().astype("datetime64[us]"), tz=UTC)
            return times.tz_convert(self.timezone)
        return values


def encode_table(table: pd.DataFrame, codings: Sequence[ColumnCoding]) -> Floats:
    """Return a column of floats for each coding, from the table's column of its name."""
    columns = [(coding.name, coding.encode(table[coding.name])) for coding in codings]
    return read_numbers(columns, len(table), cure=None)


def is_plain(values: Any) -> bool:
    """Whether a Series or an array holds NumPy's own real numbers, and so needs no reading."""
    return isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf"


def read_matrix(table: pd.DataFrame, name: str = "X") -> Floats:
    """Return a table of numbers as floats, NaN where missing, or name the column that fails."""
    if is_plain(values := table.to_numpy()) and not np.isinf(values).any():  # quick if it is wide
        return values.astype(float)
    return read_numbers(list(table.items()), len(table), name, cure=None)


def read_numbers(
    columns: Sequence[tuple[Hashable, Any]], n_rows: int, name: str = "X", cure: str | None = _FILL
) -> Floats:
    """Copy (name, Series or array) pairs into a matrix of floats, or name the one that fails.

    ``cure`` is the advice on a missing value. With None, those are allowed, and become NaN.
    """
    matrix = np.empty((n_rows, len(columns)), order="F")
    for position, (label, values) in enumerate(columns):
        if is_plain(values):
            matrix[:, position] = values if isinstance(values, np.ndarray) else values.to_numpy()
            continue
        column = pd.Series(values, copy=False)
        # An array with one column of labels may hold its numbers as text; a table need not.
        is_loose = isinstance(values, np.ndarray) and kind_of(column) == "category"
        if not is_loose and (kind := kind_of(column)) != "number":
            raise ValueError(
                f"The column {label!r} of {name} holds {describe(column)}, not numbers. "
                f"{_CURES[kind]}"
            )
        matrix[:, position] = _as_floats(label, column)
    is_valid = np.isfinite(matrix) if cure else ~np.isinf(matrix)
    if not is_valid.all():
        row, position = np.argwhere(~is_valid)[0]
        is_missing = np.isnan(matrix[row, position])
        raise ValueError(
            f"Input {name} contains {'NaN' if is_missing else 'infinity'} in the column "
            f"{columns[position][0]!r}, first in row {row}. "
            f"{cure if is_missing else 'Correct or drop those rows.'}"
        )
    return matrix


def refuse_covariance(matrix: Floats, name: str = "X") -> None:
    """Refuse rows that form a correlation or covariance matrix, as no sample does by chance."""
    if not len(matrix) == matrix.shape[1] > 2 or not (variances := matrix.diagonal()).min() > 0:
        return
    correlations = matrix / np.sqrt(variances) / np.sqrt(variances)[:, None]
    is_symmetric = np.allclose(correlations, correlations.T, atol=1e-5)
    if is_symmetric and 0 < np.abs(np.triu(correlations, 1)).max() < 1.01:  # it may be rounded
        raise ValueError(
            f"{name} looks like a correlation or covariance matrix, and not like rows of data. "
            'Pass the rows, or give the matrix to StableGraphicalLasso(covariance="precomputed").'
        )


def _as_floats(name: Hashable, column: pd.Series) -> Floats:
    if column.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: the column {name!r} must hold real numbers.")
    try:
        return column.to_numpy(dtype=float, na_value=np.nan)
    except ValueError as error:
        message = f"The column {name!r} is not numeric ({error}). {_CURES['category']}"
        raise ValueError(message) from error


def _read_times(column: pd.Series) -> tuple[np.ndarray, set[tzinfo | None]]:
    """Return the instants, in UTC where they have a zone, and the zones that they come in."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind == "M":
        zone = column.dt.tz
        return (column if zone is None else column.dt.tz_convert(None)).to_numpy(), {zone}
    # One by one, since pd.to_datetime takes times without a zone for UTC where others have one.
    codes, distinct = pd.factorize(column)
    stamps = [pd.Timestamp(value) for value in distinct]
    times = np.array([*(stamp.asm8 for stamp in stamps), "NaT"], dtype="datetime64[us]")
    return times[codes], {stamp.tzinfo for stamp in stamps}


def _one_zone(name: Hashable, zones: set[tzinfo | None]) -> tzinfo | None:
    if len(zones) > 1 and None in zones:
        raise ValueError(
            f"The column {name!r} mixes times that have a time zone with times that have none. "
            "Give all of them one."
        )
    return UTC if len(zones) > 1 else next(iter(zones), None)
