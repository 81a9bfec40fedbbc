"""Refuse text that stands for numbers or dates. As categories, it would lose its meaning."""

import warnings
from collections.abc import Hashable

import pandas as pd

from .._typing import Bools
from ._labels import preview

ISO_DATE = r"\d{4}-\d\d-\d\d"
_ORNAMENTS = r"\s[^\d\s]{1,4}$|[\s,'’$€£¥%<>−]"  # a unit, and all else that is there for people
_FEW = 10  # values, which serve well enough as categories
_EXCEPTIONS = 0.1  # of the distinct cells: the most that are something else, such as "?"
_SAMPLE = 100  # cells, since a date in an unknown form is slow to read


def refuse_misread_text(name: Hashable, column: pd.Series) -> None:
    """Raise an error if a column of text is mostly numbers that are no codes, or mostly dates."""
    counts = column.dropna().astype(str).value_counts(sort=False)
    cells, are_many = counts.index[:: len(counts) // _SAMPLE + 1], len(counts) > _FEW
    is_number = pd.to_numeric(cells.str.replace(_ORNAMENTS, "", regex=True), "coerce").notna()
    if are_many and _holds_for_most(is_number) and not _are_codes(counts):
        fault, cure = f"numbers, but has {show_text(column)}", "pd.to_numeric, or na_values"
    elif _holds_for_most(~is_number & _look_like_dates(cells, n_parts=2 if are_many else 3)):
        shown = preview(counts.index[~counts.index.str.match(ISO_DATE)].append(cells), 3)
        fault, cure = f"dates, but not all in ISO 8601: {shown}", "pd.to_datetime and its format"
    else:
        return
    raise ValueError(
        f"The column {name!r} seems to hold {fault}. Convert it with {cure}. If these are "
        "categories, say so with .astype('category')."
    )


def show_text(column: pd.Series) -> str:
    """Show a few cells, for an error message: those that are no numbers, if there are any."""
    values = column.dropna()
    is_number = pd.to_numeric(values.astype(str), errors="coerce").notna().to_numpy()
    shown = values if is_number.all() else values[~is_number]
    return f"text or categories such as {preview(shown.unique(), 3)}"


def _are_codes(counts: pd.Series) -> bool:
    """Whether digits are labels: of one length as postcodes, once each as ids, or much repeated."""
    if not counts.index.str.fullmatch(r"\w*\d\w*").all():
        return False
    return counts.index.str.len().nunique() == 1 or counts.nunique() == 1 or counts.mean() >= _FEW


def _look_like_dates(cells: pd.Index, n_parts: int) -> Bools:
    """Whether pandas can read each cell, and it has a year and so many parts: "May" is a label."""
    has_shape = cells.str.contains(r"\d\d") & (cells.str.count(r"\w+") >= n_parts)
    with warnings.catch_warnings(action="ignore"):  # of guesses, none of which is used
        return pd.to_datetime(cells.where(has_shape), "coerce", format="mixed", utc=True).notna()


def _holds_for_most(is_true: Bools) -> bool:
    n_false = len(is_true) - is_true.sum()
    return bool(n_false < len(is_true) / 2 and n_false <= max(_EXCEPTIONS * len(is_true), 3))
