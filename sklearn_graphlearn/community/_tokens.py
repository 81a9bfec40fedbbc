"""Read the nodes' attributes as tokens: yes-or-no facts, such as a word, a category or a range."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse import csc_array, csr_array

from .._typing import Floats, Ints
from ..tables import ColumnCoding, as_labels, as_table, encode_table, is_plain, preview, unmask

_RARE = 0.25  # a column that is not zero this seldom tells only whether it is, as a word does
_MOST_RANGES = 8  # of equal size, into which other numbers are cut
_MOST_LEVELS = 20  # distinct numbers, that may be codes and so are not cut into ranges


@dataclass(frozen=True)
class Tokenizer:
    """How the attributes were read in training. Missing values and new categories give no token."""

    codings: list[ColumnCoding] | None  # of a table
    rare: Ints  # columns with one token
    cuts: dict[int, Floats]  # between the tokens of each other column
    names: list[Any]  # of the tokens
    ranks: Floats  # of a range among those of its column, centred; 0 for other tokens

    @classmethod
    def of(cls, attributes: Any) -> Self:
        """Learn the tokens of what `align` returned."""
        codings = None
        if isinstance(attributes, pd.DataFrame):
            codings = [ColumnCoding.of(*column) for column in attributes.items()]
        values = _as_numbers(attributes, codings)
        columns = codings or [ColumnCoding(j, "number") for j in range(values.shape[1])]
        is_rare = values.astype(bool).sum(axis=0) < _RARE * values.shape[0]
        is_rare &= np.array([coding.categories is None for coding in columns])
        names: list[Any] = [columns[j].name for j in np.flatnonzero(is_rare)]
        # Each range is a parameter of each community, so many columns get few.
        n_ranges = np.sqrt(values.shape[0] / max(np.sum(~is_rare), 1))
        cuts, ranks = {}, [0.0] * len(names)
        for j in np.flatnonzero(~is_rare).tolist():
            column = values[:, [j]].toarray().ravel()
            known = column[~np.isnan(column)]
            levels, count = np.unique(known), round(np.clip(n_ranges, 3, _MOST_RANGES))
            if columns[j].categories is None and len(levels) > min(_MOST_LEVELS, len(known) / 2):
                cuts[j] = np.unique(np.quantile(known, np.arange(1, count) / count))
                names += _name_ranges(columns[j], cuts[j])
                ranks += np.linspace(-1, 1, len(cuts[j]) + 1).tolist()
            else:
                cuts[j] = (levels[1:] + levels[:-1]) / 2
                names += [f"{columns[j].name} = {_show(columns[j], x)}" for x in levels] or [""]
                ranks += [0.0] * (len(cuts[j]) + 1)
        return cls(codings, np.flatnonzero(is_rare), cuts, names, np.array(ranks))

    def __call__(self, attributes: Any) -> csr_array:
        """A row a node, with a 1 for each of its tokens."""
        n_columns = len(self.rare) + len(self.cuts)
        if self.codings and isinstance(attributes, pd.DataFrame):
            if missing := [each.name for each in self.codings if each.name not in attributes]:
                raise ValueError(f"attributes lacks the columns {preview(missing)} of the fit.")
        elif attributes.shape[1] != n_columns:
            raise ValueError(f"attributes has {attributes.shape[1]} columns; fit had {n_columns}.")
        values = _as_numbers(attributes, self.codings)
        blocks = [abs(values[:, self.rare]) > 0]
        for j, cuts in self.cuts.items():
            column = values[:, [j]].toarray().ravel()
            rows = np.flatnonzero(~np.isnan(column))
            entries = np.ones(len(rows)), (rows, np.searchsorted(cuts, column[rows]))
            blocks.append(csc_array(entries, shape=(len(column), len(cuts) + 1)))
        return csr_array(sparse.hstack(blocks, dtype=float))

    @property
    def columns(self) -> Ints:
        """The column that each token comes from."""
        sizes = [len(cuts) + 1 for cuts in self.cuts.values()]
        return np.r_[self.rare, np.repeat(list(self.cuts), sizes)].astype(np.intp)


def align(attributes: Any, nodes: pd.Index | None, n_nodes: int) -> Any:
    """A matrix of numbers or a table, with a row for each node: by label, where both have them."""
    if isinstance(attributes, pd.DataFrame | pd.Series) and nodes is not None:
        labels = as_labels(attributes.index)
        if labels.has_duplicates:
            raise ValueError(f"attributes repeats {preview(labels[labels.duplicated()].unique())}.")
        rows = labels.get_indexer(nodes)
        is_unlabeled = labels.equals(pd.RangeIndex(n_nodes)) and (rows < 0).all()
        if (rows < 0).any() and not is_unlabeled:
            raise ValueError(
                f"attributes has no row for the nodes {preview(nodes[rows < 0])}. Index it by "
                "node; attributes.reindex(nodes) gives missing values to nodes that have none."
            )
        attributes = attributes if is_unlabeled else attributes.iloc[rows]
    if isinstance(attributes, list | tuple):
        attributes = pd.DataFrame(attributes).to_numpy()
    if isinstance(attributes, np.ndarray):
        attributes = unmask(attributes if attributes.ndim != 1 else attributes[:, None])
    is_matrix = isinstance(attributes, np.ndarray) and attributes.ndim == 2 and is_plain(attributes)
    if not (is_matrix or sparse.issparse(attributes)):
        attributes = as_table(attributes, "attributes")
    if attributes.shape[0] != n_nodes or not attributes.shape[1]:
        raise ValueError(
            f"attributes needs a row for each of the {n_nodes} nodes, and a column or more; got "
            f"the shape {attributes.shape}."
        )
    return attributes


def _as_numbers(attributes: Any, codings: list[ColumnCoding] | None) -> csc_array:
    if codings and isinstance(attributes, pd.DataFrame):
        attributes = encode_table(attributes, codings)
        is_category = np.array([coding.categories is not None for coding in codings])
        attributes[(attributes < 0) & is_category] = np.nan
    elif codings and any(coding.kind != "number" for coding in codings):
        raise ValueError("attributes was a table with categories or dates in fit. Pass one again.")
    values = csc_array(attributes, dtype=float)
    if np.isinf(values.data).any():
        raise ValueError("attributes holds infinity. Correct it, or make it a missing value (NaN).")
    return values


def _name_ranges(coding: ColumnCoding, cuts: Floats) -> list[str]:
    name, ends = coding.name, [_show(coding, cut) for cut in cuts]
    inner = [f"{low} < {name} ≤ {high}" for low, high in pairwise(ends)]
    return [f"{name} ≤ {ends[0]}", *inner, f"{name} > {ends[-1]}"]


def _show(coding: ColumnCoding, value: float) -> str:
    if coding.categories is not None:
        return str(coding.categories[int(value)])
    return f"{value:.5g}" if coding.kind == "number" else str(coding.decode(value))
