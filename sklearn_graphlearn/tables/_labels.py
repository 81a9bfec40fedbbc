"""Labels of nodes and categories: hold them, compare their spellings, and show them."""

import html
import re
import unicodedata
from collections.abc import Hashable
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

_INVISIBLE = re.compile(r"[\x00\u00ad\u200b-\u200f\ufeff]|\x1b\[[\d;]*m")  # and terminal colours
_MARKED_UP = re.compile(r"<(\w+)(?: [^>]*)?>(.+)</\1>|\*\*(.+)\*\*")  # in HTML or Markdown
_LAST_STOP = re.compile(r"(?<=\w)[.,;]$")  # left by an abbreviation, a sentence or a list
_WHOLE_NUMBER = re.compile(r"\+?0*(\d+?)(?:\.0*)?")


def as_labels(values: Any) -> pd.Index:
    """Make a flat index of labels, in which tuples stay whole and categories are their values."""
    if isinstance(values, pd.MultiIndex):
        values = values.to_flat_index()
    labels = pd.Index(values, tupleize_cols=False, copy=True).rename(None)
    if isinstance(labels, pd.CategoricalIndex):
        labels = pd.Index(np.asarray(labels), tupleize_cols=False)
    return labels


def spelling(label: Hashable, *, numbers: bool = True) -> str:
    """Reduce a label to text that leaves out its type, case, spaces, markup and Unicode form.

    A last full stop, comma or semicolon goes too. With ``numbers``, 6001, 6001.0 and "06001" are
    spelt alike.
    """
    if isinstance(label, tuple):
        return f"({', '.join(spelling(part, numbers=numbers) for part in label)})"
    if isinstance(label, date):
        label = str(pd.Timestamp(label).tz_localize(None)).removesuffix(" 00:00:00")
    elif isinstance(label, bytes):
        label = label.decode(errors="replace")
    text = unicodedata.normalize("NFKC", html.unescape(str(label)))
    text = " ".join(_INVISIBLE.sub("", text).split())
    if marked := _MARKED_UP.fullmatch(text):
        text = (marked[2] or marked[3]).strip()
    text = _LAST_STOP.sub("", text)
    whole = _WHOLE_NUMBER.fullmatch(text) if numbers else None
    return whole[1] if whole else text.casefold()


def find_respelt(unknown: Any, known: pd.Index) -> tuple[Hashable, Hashable] | None:
    """Return an unknown label and the known one that it spells in another way, if there is one."""
    by_spelling = {spelling(label): label for label in known.dropna()} if len(unknown) else {}
    for label in unknown.drop_duplicates().tolist():
        if spelling(label) in by_spelling:
            return label, by_spelling[spelling(label)]
    return None


def preview(labels: Any, count: int = 5) -> str:
    """Show the first few labels, with their types visible, for an error message."""
    shown = ", ".join(map(repr, as_labels(labels[:count]).tolist()))
    return f"[{shown}{', ...' if len(labels) > count else ''}]"
