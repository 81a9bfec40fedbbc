"""Turn any container of rows into a pandas table or an array, and keep what its types mean."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from .._memory import require_memory

_COPIES = 4  # of its rows that a fit holds: as given, as floats, as scaled, and in its loss


def is_table(data: Any) -> bool:
    """Whether ``data`` is a data frame of any library."""
    return hasattr(data, "columns") and hasattr(data, "shape")


def as_pandas(table: Any) -> pd.DataFrame:
    """View a data frame as a pandas one, with its time zones and categories; needs no PyArrow."""
    if not isinstance(table, pd.DataFrame):
        names = getattr(table, "column_names", table.columns)
        return pd.DataFrame({name: _as_series(table[name]) for name in names}, copy=False)
    in_arrow = [j for j, dtype in enumerate(table.dtypes) if isinstance(dtype, pd.ArrowDtype)]
    if in_arrow:
        table = table.copy(deep=False)
    for position in in_arrow:
        column = table.iloc[:, position].array.__arrow_array__()
        table.isetitem(position, _as_series(column).array)
    return table


def unmask(values: Any) -> Any:
    """Return a masked array as a plain one, with NaN, NaT or None for its masked cells.

    Anything else is returned as it is. NumPy and scikit-learn would just drop the mask.
    """
    if not np.ma.isMaskedArray(values):
        return values
    if not np.ma.is_masked(values):
        return values.data
    if values.dtype.kind in "biuf":
        return np.where(values.mask, np.nan, values.data)
    if values.dtype.kind in "mM":
        return values.filled(values.dtype.type("NaT"))
    return np.where(values.mask, np.array(None), values.data)


def as_rows(X: Any, name: str = "X") -> Any:
    """Return ``X`` as a pandas table or a dense two-dimensional array, with its types untouched."""
    if is_table(X):
        X = as_pandas(X)
        if not len(X):
            raise ValueError(
                f"Found a table with 0 sample(s) (shape={X.shape}); {name} needs rows."
            )
        return X
    if sparse.issparse(X):  # models are dense, so sparse rows would save little
        require_memory(
            _COPIES * 8 * np.prod(X.shape, dtype=float),
            f"Made dense, as this estimator needs it, the sparse {name} of shape {X.shape}",
            "Keep fewer columns, for example with TruncatedSVD or SelectKBest.",
        )
        X = X.toarray()
    array = check_array(unmask(X), dtype=None, ensure_all_finite=False, input_name=name)
    # NumPy turns a list's numbers into text where a label beside them is text.
    return np.array(unmask(X), dtype=object) if array.dtype.kind == "U" else array


def as_table(X: Any, name: str = "X") -> pd.DataFrame:
    """Return rows or a Series as a pandas table; an array's columns are named x0, x1 and so on."""
    rows = as_rows(X.to_frame() if hasattr(X, "to_frame") and not is_table(X) else X, name)
    if not isinstance(rows, pd.DataFrame):
        names = [f"{name.lower()}{position}" for position in range(rows.shape[1])]
        return pd.DataFrame(rows, columns=names, copy=False)
    if rows.empty or rows.columns.has_duplicates:
        raise ValueError(f"{name} needs columns with distinct names; got {list(rows.columns)}.")
    return rows


def _as_series(column: Any) -> pd.Series:
    """Convert a column of Arrow, of polars, or of any library whose columns NumPy can read."""
    if hasattr(column, "type") and hasattr(column, "to_pandas"):
        # Floats, the default for integers with missing values, would round 64-bit identifiers.
        return column.to_pandas(integer_object_nulls=True, use_threads=False)
    values, dtype = np.asarray(column), column.dtype
    if zone := getattr(dtype, "time_zone", None):
        return pd.Series(values).dt.tz_localize("UTC").dt.tz_convert(zone)
    if type(dtype).__name__ == "Enum":
        return pd.Series(pd.Categorical(values, list(dtype.categories)))
    if type(dtype).__name__ == "Categorical":
        return pd.Series(values, dtype="category")
    if values.dtype.kind == "f" and hasattr(dtype, "is_integer") and dtype.is_integer():
        return pd.Series(column.to_list(), dtype=object)
    return pd.Series(values, copy=False)
