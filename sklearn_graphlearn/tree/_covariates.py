"""Users' tables to floats, and thresholds back to users' units."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._typing import Floats
from ..covariance import read_variables
from ..tables import ColumnCoding, as_table, encode_table, is_table, unmask


@dataclass(frozen=True, eq=False)
class Covariate(ColumnCoding):
    """One column of X. A missing category is one more: None, which comes last."""

    has_nan: bool = False
    is_whole: bool = False

    def encode(self, column: pd.Series) -> Floats:
        """The column as floats; NaN where missing, and −1 for a category not seen in training."""
        values = super().encode(column)
        if self.categories is not None:
            return np.nan_to_num(values, nan=len(self.categories) - 1 if self.has_nan else -1)
        return values

    def threshold_between(self, below: float, above: float) -> float:
        """Where to cut between neighbouring values: halfway, or at the last date."""
        if self.kind != "number":
            return below
        middle = below / 2 + above / 2
        return middle if middle < above else below

    def label(self, threshold: float, margin: float) -> str:
        """A threshold as text, with the digits that it takes to stay within ``margin`` of it."""
        if self.kind != "number":
            return str(self.decode(threshold)).removesuffix(" 00:00:00")
        for digits in range(4, 18):
            text = np.format_float_positional(threshold, digits, fractional=False, trim="-")
            if abs(float(text) - threshold) < margin:
                return text
        return repr(float(threshold))


def describe_covariates(table: pd.DataFrame, categorical_features: Any) -> list[Covariate]:
    """Decide from its type, or from the user's list, how each column is to be split."""
    declared = _declared_categorical(table.columns, categorical_features)
    covariates = []
    for position, (name, column) in enumerate(table.items()):
        covariate = Covariate.of(name, column, position in declared)
        categories, has_nan = covariate.categories, bool(column.isna().any())
        if categories is not None:
            if position not in declared and len(categories) > max(0.9 * len(column), 50):
                raise ValueError(
                    f"Column {name!r} of X has a different label in almost every row. If it holds "
                    "dates or numbers, convert it with pd.to_datetime or pd.to_numeric; if it "
                    "holds identifiers, drop it."
                )
            if has_nan:
                categories = pd.Index([*categories, None], dtype=object, tupleize_cols=False)
        is_whole = (
            covariate.kind == "number" and not (encode_table(table, [covariate]) % 1 > 0).any()
        )
        covariates.append(
            replace(covariate, categories=categories, has_nan=has_nan, is_whole=is_whole)
        )
    return covariates


def encode_covariates(table: pd.DataFrame, covariates: list[Covariate]) -> Floats:
    """The table as floats of shape (n_covariates, n_rows)."""
    return encode_table(table, covariates).T


def read_outputs(Y: Any, n_rows: int) -> tuple[Floats, pd.Index | None]:
    """Y as a float matrix with NaN where missing, and its column names if it has any."""
    if Y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    is_named = is_table(Y) or isinstance(Y, pd.Series)
    if not is_named and np.ndim(Y := np.asanyarray(Y) if hasattr(Y, "__array__") else Y) == 1:
        Y = np.reshape(unmask(Y), (-1, 1))
    table = as_table(Y, "Y")
    if len(table) != n_rows:
        raise ValueError(f"X has {n_rows} rows and Y has {len(table)}: they must match.")
    return read_variables(table, "Y"), table.columns if is_named else None


def _declared_categorical(columns: pd.Index, features: Any) -> set[int]:
    """The positions that ``categorical_features`` gives as names, positions or a mask."""
    if features is None or (isinstance(features, str) and features == "from_dtype"):
        return set()
    chosen = np.asarray(features)
    if chosen.ndim == 1:
        if chosen.dtype == bool and len(chosen) == len(columns):
            return set(np.flatnonzero(chosen).tolist())
        positions = chosen if chosen.dtype.kind in "iu" else columns.get_indexer(chosen)
        if ((positions >= 0) & (positions < len(columns))).all():
            return set(positions.tolist())
    raise ValueError(
        "categorical_features must be 'from_dtype', or a list of names, positions or booleans "
        f"for the columns {list(columns)}, not {features!r}."
    )
