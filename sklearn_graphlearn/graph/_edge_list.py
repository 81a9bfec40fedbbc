"""Read an edge list as people save it, and refuse one that could be read in two ways."""

import sys
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._typing import Bools, Floats, Ints
from ..tables import as_labels, as_pandas, is_table, preview, spelling, unmask

_ROW_NUMBERS = ("id", "key", "index", "", "unnamed: 0")  # from Gephi, networkx, pandas and R
_HEADER = ("source", "target", "weight")
_PLACEHOLDERS = ("", "-", "--", "---", "\u2013", "\u2014", "?", ".")  # as typed for "none"
_LIST_NODES = "If that is meant, list the nodes: Graph.from_edgelist(edges, nodes=...)."


class EdgeList(NamedTuple):
    """Arrows between positions in ``nodes``, in any order and with any repeats."""

    sources: Ints
    targets: Ints
    weights: Floats
    nodes: pd.Index


def read_edge_list(
    edges: Any, source: Hashable, target: Hashable, weight: Hashable | None, nodes: Any
) -> EdgeList:
    """Read a table with a row an edge; the nodes are sorted unless ``nodes`` lists them."""
    table = as_pandas(edges) if is_table(edges) else _tabulate(edges, [source, target, weight])
    names = [_find(table, source), _find(table, target)]
    weighted = weight is not None and (weight != "weight" or _matches(table, weight))
    columns = [table[name] for name in [*names, *([_find(table, weight)] if weighted else [])]]
    rows = _filled_rows(table, names, blanks=[""] if nodes is None else [])
    ends = _stack_ends([column.iloc[rows] for column in columns[:2]], len(rows) < len(table))
    if nodes is None:
        positions, nodes = ends.factorize(sort=not ends.inferred_type.startswith("mixed"))
        spellings = _check_spellings(nodes)
        _check_header(names, spellings, positions.reshape(2, -1))
        _check_placeholders(nodes, spellings)
    else:
        nodes = check_labels(nodes)
        positions = nodes.get_indexer(ends)
        if (positions < 0).any():
            raise ValueError(
                f"The edge list names nodes {preview(ends[positions < 0].unique())} that are not "
                f"among nodes={preview(nodes)}. Add them, or leave nodes out."
            )
    weights = np.ones(len(rows))
    if weighted:
        try:
            weights = columns[2].iloc[rows].to_numpy(dtype=float, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise ValueError(f"The column {weight!r} must hold numbers: {error}") from error
    elif weight is not None:
        _check_unweighted(table.drop(columns=names))
    return EdgeList(positions[: len(rows)], positions[len(rows) :], weights, nodes)


def named_ends(table: pd.DataFrame) -> list[Hashable]:
    """Return the columns source and target, however they are spelt; none unless both are there."""
    found = [_matches(table, name)[:1] for name in ("source", "target")]
    return found[0] + found[1] if all(found) else []


def find_ends(table: pd.DataFrame) -> list[Hashable] | None:
    """Return the columns named source and target, or else the only two that could be ends."""
    if named_ends(table):
        return ["source", "target"]
    others = [
        name
        for name, column in table.items()
        if spelling(name) != "weight" and column.notna().any()
    ]
    if len(others) > 2:
        others = [name for name in others if spelling(name) not in _ROW_NUMBERS]
    return others if len(others) == 2 else None


def could_be_edges(square: np.ndarray) -> bool:
    """Whether a square matrix of numbers reads as well as two pairs or three weighted triples."""
    if len(square) not in (2, 3) or square.dtype.kind not in "iuf":
        return False
    pairs = {frozenset(pair) for pair in square[:, :2].tolist() if pair[0] != pair[1]}
    is_whole = (square[:, :2] == square[:, :2].round()).all()
    return bool(len(pairs) == len(square) and is_whole and (square[:, 2:] > 0).all())


def check_labels(nodes: Any) -> pd.Index:
    """Return node labels as an index, unless one repeats."""
    labels = as_labels(nodes)
    if not labels.is_unique:
        raise ValueError(
            f"Node labels must be unique; {preview(labels[labels.duplicated()])} repeat."
        )
    return labels


def _matches(table: pd.DataFrame, name: Hashable) -> list[Hashable]:
    exact = [column for column in table.columns if column == name]
    return exact or [column for column in table.columns if spelling(column) == spelling(name)]


def _find(table: pd.DataFrame, name: Hashable) -> Hashable:
    found = _matches(table, name)
    if len(found) > 1:
        raise ValueError(f"The edge list has several columns for {name!r}: {found}. Keep one.")
    if not found:
        raise ValueError(
            f"The edge list has no column {name!r}, only {preview(table.columns)}. "
            "Name its columns with source=, target= and weight=."
        )
    return found[0]


def _filled_rows(table: pd.DataFrame, ends: list[Hashable], blanks: list[str]) -> Ints:
    """Pass over the rows that are wholly empty, and refuse the others that lack an end."""

    def missing(part: pd.DataFrame) -> Bools:
        found = part.isna().to_numpy(copy=True)
        for position in np.flatnonzero([dtype.kind in "OU" for dtype in part.dtypes]):
            found[:, position] |= part.iloc[:, position].isin(blanks).to_numpy(bool)
        return found

    lacking = np.flatnonzero(missing(table[ends]).any(axis=1))
    faulty = lacking[~missing(table.iloc[lacking]).all(axis=1)]
    if len(faulty):
        raise ValueError(
            f"Row {faulty[0]} of the edge list has a missing end: "
            f"{table.iloc[faulty[:1]].to_dict('records')[0]}. Drop that row or, if pandas took a "
            "label such as 'NA' for missing, read the file with keep_default_na=False."
        )
    return np.delete(np.arange(len(table)), lacking)


def _stack_ends(columns: list[pd.Series], had_nans: bool) -> pd.Index:
    """Join the sources and the targets without letting floats round their labels."""
    parts = [as_labels(column) for column in columns]
    for position, labels in enumerate(parts):
        if labels.dtype.kind != "f" or labels.empty:
            continue
        values = labels.to_numpy(getattr(labels.dtype, "numpy_dtype", None))
        if not np.spacing(np.abs(values).max()) <= 1:
            raise ValueError(
                f"The column {columns[position].name!r} holds labels such as {values.max()} as "
                "floats, which have lost their last digits. Read it with dtype='Int64' or as text."
            )
        if had_nans and not (values % 1).any():  # they made floats of integers
            parts[position] = labels.astype(np.int64)
    if parts[0].dtype != parts[1].dtype:
        parts = [labels.astype(object) for labels in parts]
    return parts[0].append(parts[1]).infer_objects()


def _check_spellings(nodes: pd.Index) -> pd.Index:
    """Refuse labels that are probably one node, and return the spellings of those that are text."""
    if nodes.dtype.kind in "biufmM":
        return nodes
    is_mixed = nodes.inferred_type in ("mixed", "mixed-integer")
    spellings = pd.Index([spelling(label, numbers=is_mixed) for label in nodes])
    if spellings.has_duplicates:
        alike = nodes[spellings == spellings[spellings.duplicated()][0]]
        raise ValueError(
            f"The labels {alike.tolist()!a} differ only in case, spaces, markup, type, Unicode "
            "form or a last stop or comma, and would be separate nodes. Spell each node in one "
            f"way. {_LIST_NODES}"
        )
    return spellings


def _check_header(header: list[Hashable], spellings: pd.Index, ends: Ints) -> None:
    """Refuse an edge that is probably a header, and a header that is probably an edge."""
    words = [spelling(name) for name in header if isinstance(name, str)]
    is_header = spellings.isin([*words, *_HEADER])[ends].all(axis=0)
    if spellings.dtype.kind in "iuf":
        is_edge = len(words) == 2 and all(word.isdigit() for word in words)
    else:
        is_edge = spellings.isin([word for word in words if word not in _HEADER]).any()
    if is_edge or is_header.any():
        raise ValueError(
            f"The edge list's header {header} reads like an edge, or a row like a header. "
            "Read a file that has no header with header=None, and one with a title with skiprows; "
            f"drop a header that comes again. {_LIST_NODES}"
        )


def _check_placeholders(nodes: pd.Index, spellings: pd.Index) -> None:
    """Refuse a dash or the like as a label, unless there is other punctuation, as among words."""
    if spellings.dtype.kind in "biufmM" or not (found := spellings.isin(_PLACEHOLDERS)).any():
        return
    if all(any(map(str.isalnum, text)) for text in spellings[~found]):
        raise ValueError(
            f"The edge list has {preview(nodes[found])} as an end, which reads as missing: drop "
            "those rows, for example with read_csv's na_values and then dropna. As it stands "
            f"it would be a node. {_LIST_NODES}"
        )


def _check_unweighted(others: pd.DataFrame) -> None:
    for name, column in others.items():
        if column.dtype.kind in "iuf" and column.notna().any():
            if spelling(name) in _ROW_NUMBERS:
                continue
            raise ValueError(
                f"The edge list has no column 'weight', but numbers in {name!r}. If they are the "
                f"weights, pass Graph.from_edgelist(edges, weight={name!r}); if every edge weighs "
                "1, pass weight=None or drop that column."
            )


def _tabulate(edges: Any, names: list[Hashable]) -> pd.DataFrame:
    """Name the columns of a sequence of pairs or triples, or of the edges of a networkx graph."""
    if isinstance(edges, dict):
        return pd.DataFrame(edges)
    networkx = sys.modules.get("networkx")
    if networkx and isinstance(edges, networkx.reportviews.OutMultiEdgeView):
        edges = edges()  # without their keys
    if not isinstance(edges, np.ndarray):
        edges = list(edges)
        if edges and isinstance(edges[0], tuple) and isinstance(edges[0][-1], Mapping):
            edges = [(j, k, data.get(names[2], 1)) for j, k, *_, data in edges]
    table = pd.DataFrame(unmask(edges))
    if table.empty:
        return pd.DataFrame(columns=names[:2])
    if table.shape[1] not in (2, 3):
        raise ValueError("Each edge must be (source, target) or (source, target, weight).")
    width = 2 if names[2] is None or _ends_in_keys(table) else 3
    return table.iloc[:, :width].rename(columns=dict(enumerate(names)))


def _ends_in_keys(table: pd.DataFrame) -> bool:
    """Whether a third column counts the repeats of each pair from 0, as a multigraph's keys do."""
    if table.shape[1] < 3 or table.iloc[:, 2].dtype.kind not in "iu" or table.iloc[:, 2].all():
        return False
    keys = table.groupby(list(table.columns[:2]), sort=False)[table.columns[2]]
    return bool(((keys.max() + 1 == keys.size()) & (keys.nunique() == keys.size())).all())
