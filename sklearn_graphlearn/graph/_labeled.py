"""Rows that name their node in a graph that the user already has."""

from collections.abc import Hashable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from .._memory import check_memory
from .._typing import Bools, Ints
from .._validation import check_flags, check_option
from ..tables import as_labels, find_respelt, preview
from ._graph import Graph, as_graph
from ._mapper import Column, Placement, RowMapper
from ._search import components

_ISLAND_PULL = 0.5  # of a typical node's edges: what joins a lone node to the rest


@dataclass(eq=False, repr=False)
class LabeledGraph(RowMapper):
    """Send each row to the node of ``graph`` that one of its columns names.

    A node may have any number of rows. One with none has no loss and no ridge, so it learns from
    its neighbours; a component with none takes the model pooled over all rows.

    Parameters
    ----------
    graph : Graph, networkx or igraph graph, libpysal weights, adjacency matrix or edge list
        The graph. Clones share it. Anything but a `Graph` is converted at each fit.
    column : str, int or list of them
        The column of X, index level or position that holds node labels. It is not a feature. A
        list names the parts of labels that are tuples, such as those of :meth:`Graph.product`.
    handle_unknown : {"error", "pooled"}, default="error"
        What a label that is not in the graph means. Under ``"pooled"`` such a row is predicted
        by the pooled model, and in training it counts towards that model alone.
    connect : bool, default=True
        Whether to join the graph's components, so that an island borrows from the rest
        and a large alpha gives one model. If several components have rows, their nodes are joined
        to a hidden node without rows, each with the weight ``d / (2 * sqrt(s))``: d is the median
        weighted degree, and s the size of the node's component. With False the objective is that
        of the graph as given.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_graphlearn import Graph, LabeledGraph, NetworkLassoRegressor
    >>> coast = Graph.from_edgelist([("WA", "OR"), ("OR", "CA")])
    >>> X = pd.DataFrame({"state": ["WA", "WA", "CA", "CA"], "x": [0, 1, 0, 1]})
    >>> model = NetworkLassoRegressor(0.01, graph=LabeledGraph(coast, "state"))
    >>> model.fit(X, [0, 1, 0, 3]).predict(pd.DataFrame({"state": ["OR"], "x": [1]})).round(1)
    array([2.])
    """

    graph: Any
    column: Any
    _: KW_ONLY
    handle_unknown: str = "error"
    connect: bool = True

    def __sklearn_clone__(self) -> Self:
        return type(self)(**self.get_params(deep=False))  # the default would copy the graph

    @property
    def pools_unknown_rows(self) -> bool:
        """Whether a label that is not in the graph takes the pooled model."""
        return self.handle_unknown == "pooled"

    def build(self, keys: Any, n_jobs: int | None = None, n_unknowns: int = 1) -> Ints:
        """Convert the graph, and return each row's node in it."""
        check_option(self.handle_unknown, "handle_unknown", ("error", "pooled"))
        check_flags(self, "connect")
        self.graph_ = as_graph(self.graph)
        check_memory(self.graph_.n_nodes, self.graph_.n_edges, n_unknowns)
        nodes = self._look_up(keys)
        if (nodes < 0).all():
            raise ValueError(self._describe_unknown(keys))
        return nodes

    def place(self, keys: Any, n_jobs: int | None = None) -> Placement:
        """Give each row the node that it names."""
        return Placement(self._look_up(keys)[:, None], np.ones((len(keys), 1)))

    def join_components(self, has_rows: Bools) -> Graph:
        """Return ``graph_``, under ``connect`` with a last node that joins the parts with rows."""
        graph = self.graph_
        parts = components(graph.edges, graph.n_nodes)
        is_joined = np.bincount(parts, has_rows) > 0
        if not self.connect or is_joined.sum() < 2:
            return graph
        degrees = np.bincount(graph.edges.ravel(), graph.weights.repeat(2))
        typical = np.median(degrees[degrees > 0]) if graph.n_edges else 1 / _ISLAND_PULL
        joined = np.flatnonzero(is_joined[parts])
        # In all, a component's edges grow as the noise in its rows does, and as a region's border.
        weights = _ISLAND_PULL * typical / np.sqrt(np.bincount(parts)[parts[joined]])
        spokes = np.column_stack([joined, np.full(len(joined), graph.n_nodes)])
        return Graph(graph.n_nodes + 1, np.r_[graph.edges, spokes], np.r_[graph.weights, weights])

    def _key_names(self) -> list[Hashable]:
        is_list = isinstance(self.column, list | np.ndarray | pd.Index)
        names = list(self.column) if is_list else [self.column]
        if not names or not all(isinstance(name, Hashable) for name in names):
            raise TypeError(f"column must be a name, a position or a list; got {self.column!r}.")
        return names

    def _read_keys(self, columns: list[Column]) -> pd.Index:
        parts = [_read_labels(name, values) for name, values in columns]
        return parts[0] if len(parts) == 1 else pd.MultiIndex.from_arrays(parts)

    def _look_up(self, keys: pd.Index) -> Ints:
        known = self._split_nodes(keys.nlevels)
        for level, name in enumerate(self._key_names()):
            given, wanted = (labels.get_level_values(level) for labels in (keys, known))
            if given.dtype.kind == "f" and wanted.inferred_type == "integer":
                raise ValueError(
                    f"The column {name!r} holds floats, but the graph's nodes are integers. An "
                    "encoder or scaler upstream may have renumbered them: pass the column through "
                    "untouched or, if these are the labels, cast it with .astype(int)."
                )
        nodes = known.get_indexer(keys)
        if (nodes < 0).any():
            unknown = keys[nodes < 0].unique()
            if pair := find_respelt(unknown, known):
                hint = f" {pair[0]!a} looks like the node {pair[1]!a}."
                raise ValueError(self._describe_unknown(unknown) + hint)
            if not self.pools_unknown_rows:
                advice = " To give such rows the pooled model, set handle_unknown='pooled'."
                raise ValueError(self._describe_unknown(unknown) + advice)
        return nodes

    def _split_nodes(self, n_parts: int) -> pd.Index:
        """Return the graph's labels in the form of the keys, with a level for each column."""
        nodes = self.graph_.nodes
        if n_parts == 1:
            return _comparable(nodes)
        labels = [
            label if isinstance(label, tuple) and len(label) == n_parts else _flatten(label)
            for label in nodes
        ]
        if any(len(label) != n_parts for label in labels):
            raise ValueError(
                f"column={self.column!r} needs nodes that are tuples of {n_parts}, but the graph's "
                f"are {preview(nodes)}. Graph.product makes such a graph."
            )
        parts = [_comparable(as_labels(list(part))) for part in zip(*labels, strict=True)]
        return pd.MultiIndex.from_arrays(parts)

    def _describe_unknown(self, labels: pd.Index) -> str:
        return (
            f"The column {self.column!r} holds labels that are not nodes of the graph: "
            f"{preview(labels.unique())}. The graph's nodes are {preview(self.graph_.nodes)}. "
            "Check that both have the same type and spelling, or add the nodes to the graph."
        )


def _read_labels(name: Hashable, values: Any) -> pd.Index:
    labels = _comparable(as_labels(values))
    if labels.hasnans:
        raise ValueError(
            f"Input X contains NaN in the column {name!r}, first in row {labels.isna().argmax()}. "
            "Every row needs a node label; drop those rows."
        )
    # An array has to hold its labels as floats; in a table, floats betray an encoder.
    if isinstance(values, np.ndarray) and labels.dtype.kind == "f":
        floats = labels.to_numpy()
        if np.spacing(np.abs(floats).max()) <= 1 and not (floats % 1).any():
            return labels.astype(np.int64)
    return labels


def _comparable(labels: pd.Index) -> pd.Index:
    """Give labels their own dtype, and dates that of times, which polars and Arrow mix up."""
    if labels.inferred_type == "date":
        return pd.DatetimeIndex(labels.to_numpy().astype("datetime64[us]"))
    return labels.infer_objects() if labels.dtype == object else labels


def _flatten(label: Hashable) -> tuple[Hashable, ...]:
    """Undo the nesting that a product of products has."""
    return sum(map(_flatten, label), ()) if isinstance(label, tuple) else (label,)
