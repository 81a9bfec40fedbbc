"""Take the columns that say where a row is off a table."""

from collections.abc import Hashable, Sequence
from numbers import Integral
from typing import Any

import pandas as pd

from ..tables import as_pandas, preview

Column = tuple[Hashable, Any]  # a name, and a pandas Series or a one-dimensional array

_PASS_THROUGH = (
    "In a pipeline, pass it through under its own name: ColumnTransformer([...], "
    "remainder='passthrough', verbose_feature_names_out=False).set_output(transform='pandas')."
)


def find_column(X: Any, key: Hashable) -> int | None:
    """Find the position of a column given by name or position; None stands for an index level."""
    if isinstance(X, pd.DataFrame):
        if key in X.columns:
            position = X.columns.get_loc(key)
            if not isinstance(position, Integral):
                raise ValueError(f"X has several columns named {key!r}. Keep one of them.")
            return int(position)
        if key is not None and key in X.index.names:
            return None
    if isinstance(key, Integral) and -X.shape[1] <= int(key) < X.shape[1]:
        return int(key) % X.shape[1]
    found = (
        f"its columns are {preview(X.columns, 12)}"
        if isinstance(X, pd.DataFrame)
        else f"it is an array with {X.shape[1]} feature(s), which go by position and not by name"
    )
    raise ValueError(f"The graph needs the column {key!r}, which X lacks: {found}. {_PASS_THROUGH}")


def split_columns(
    X: Any, keys: Sequence[Hashable], positions: Sequence[int | None]
) -> tuple[list[Column], list[Column]]:
    """Return the key columns, which `find_column` found at ``positions``, and the others."""
    if isinstance(X, pd.DataFrame):
        columns = list(X.items())
    else:
        columns = [(f"x{position}", values) for position, values in enumerate(X.T)]
    taken = [
        (key, as_pandas(X.index.to_frame())[key]) if position is None else columns[position]
        for key, position in zip(keys, positions, strict=True)
    ]
    return taken, [column for position, column in enumerate(columns) if position not in positions]
