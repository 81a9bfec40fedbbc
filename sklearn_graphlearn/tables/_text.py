"""Refuse text that stands for numbers or dates. As categories, it would lose its meaning."""

import warnings
from collections.abc import Hashable

import pandas as pd

from ._labels import preview

_FEW = 10  # values, which serve well enough as categories whatever they stand for
_STRAYS = 0.1  # of the distinct cells: the most that are something else, such as "?"
_ORNAMENTS = r"[\s,'’$€£¥%]"  # of numbers that were written for people
_SHORTEST_DATE = len("1/1/24")
_SAMPLE = 100  # cells, since a date in an unknown form is slow to read


def refuse_misread_text(name: Hashable, column: pd.Series) -> None:
    """Raise an error if a column of text is mostly numbers that are no codes, or mostly dates."""
    counts = column.dropna().astype(str).value_counts(sort=False)
    if len(counts) <= _FEW or _are_codes(counts):
        return
    cells = counts.index[:: len(counts) // _SAMPLE + 1]
    is_number = pd.to_numeric(cells.str.replace(_ORNAMENTS, "", regex=True), "coerce").notna()
    if _holds_for_most(is_number):
        held, cure = f"numbers as {show_text(column)}", "pd.to_numeric, or read_csv's na_values"
    elif _holds_for_most(~is_number & _look_like_dates(cells)):
        held = f"dates as text that is not all ISO 8601, such as {preview(cells, 3)}"
        cure = "pd.to_datetime and its format"
    else:
        return
    raise ValueError(
        f"The column {name!r} seems to hold {held}. Convert it with {cure}. If these are "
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
    if not counts.index.str.isdecimal().all():
        return False
    return counts.index.str.len().nunique() == 1 or counts.nunique() == 1 or counts.mean() >= _FEW


def _look_like_dates(cells: pd.Index) -> pd.Series:
    with warnings.catch_warnings(action="ignore"):  # of guesses, none of which is used
        dates = pd.to_datetime(cells, errors="coerce", format="mixed", utc=True)
    return dates.notna() & (cells.str.len() >= _SHORTEST_DATE) & cells.str.contains(r"\d\d")


def _holds_for_most(is_true: pd.Series) -> bool:
    return bool((~is_true).sum() <= max(_STRAYS * len(is_true), 3))
