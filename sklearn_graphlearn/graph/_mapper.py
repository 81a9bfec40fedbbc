"""What `KNNGraph` and `LabeledGraph` share: they send a table's rows to a graph's nodes."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from .._estimator import Estimator
from .._typing import Bools, Floats, Ints
from ..tables import as_pandas, as_rows, preview, read_numbers
from ._graph import Graph

Column = tuple[Hashable, Any]  # a name, and a pandas Series or a one-dimensional array

_PASS_THROUGH = (
    "In a pipeline, pass it through under its own name: ColumnTransformer([...], "
    "remainder='passthrough', verbose_feature_names_out=False).set_output(transform='pandas')."
)


class Rows(NamedTuple):
    """A table, split into where its rows are and what they hold."""

    keys: Any  # coordinates or node labels, a row each
    features: Floats
    feature_names: list[Hashable]


class Placement(NamedTuple):
    """The nodes that speak for each row, nearest first, and their shares, which sum to one."""

    nodes: Ints  # (n_rows, k); -1 where the row has no node
    shares: Floats  # (n_rows, k)

    def blend(self, values: Floats) -> Floats:
        """Return each row's mix of ``values``, which have an entry a node; -1 takes the last."""
        (n_rows, k), n_nodes = self.nodes.shape, len(values)
        entries = self.shares.ravel().astype(values.dtype, copy=False), self.nodes.ravel() % n_nodes
        mixes = sparse.csr_array((*entries, np.arange(0, n_rows * k + 1, k)), (n_rows, n_nodes))
        return (mixes @ values.reshape(n_nodes, -1)).reshape(n_rows, *values.shape[1:])


class RowMapper(Estimator, ABC):
    """A rule that gives each row a node.

    An estimator clones its mapper, calls `read` and `build` on the training rows, and `read` and
    `place` on new ones.

    Attributes
    ----------
    graph_ : Graph
        The nodes and edges. Their order does not depend on the order of the rows.
    listing_ : ndarray or slice
        The nodes of ``graph_`` in the order in which users see them, that of `listed_graph`.
    """

    graph_: Graph
    listing_: Ints | slice = slice(None)

    def read(self, X: Any) -> Rows:
        """Split ``X`` into keys and features, and check both."""
        X = as_rows(X)
        keys = self._key_names()
        if isinstance(X, pd.DataFrame) or not hasattr(self, "graph_") or None in self._positions:
            positions = [_find_column(X, key) for key in keys]
        else:
            positions = self._positions  # fitted on a table, and now handed its bare values
        if not hasattr(self, "graph_"):
            self._positions: list[int | None] = positions
        taken, others = _split_columns(X, keys, positions)
        # Keys come first: imputing a feature is no cure for a row that has no place.
        places = self._read_keys(taken or others)
        features = read_numbers(others, len(X)) if taken else places
        return Rows(places, features, [name for name, _ in others])

    def key_columns(self, X: Any) -> list[tuple[Hashable, int | None]]:
        """Return each column that says where a row is, and its position; None is an index level."""
        return [(key, _find_column(X, key)) for key in self._key_names()]

    @abstractmethod
    def build(self, keys: Any, n_jobs: int | None = None, n_unknowns: int = 1) -> Ints:
        """Set ``graph_`` from the training rows' keys, and return each row's node in it.

        A graph that would not fit in memory with ``n_unknowns`` at each node is refused at once.
        """

    @abstractmethod
    def place(self, keys: Any, n_jobs: int | None = None) -> Placement:
        """Find the nodes of ``graph_`` whose models a new row takes."""

    def place_nodes(self) -> Placement:
        """Likewise for a row at each node of ``graph_``."""
        count = self.graph_.n_nodes
        return Placement(np.arange(count)[:, None], np.ones((count, 1)))

    @property
    def listed_graph(self) -> Graph:
        """``graph_`` with its nodes in the order of ``listing_``."""
        return self.graph_

    def join_components(self, has_rows: Bools) -> Graph:
        """Return the graph to solve on: ``graph_``, with at most one more node, without rows."""
        return self.graph_

    @property
    def pools_unknown_rows(self) -> bool:
        """Whether `build` and `place` may give a row the node -1."""
        return False

    @abstractmethod
    def _key_names(self) -> list[Hashable]:
        """The columns that are not features."""

    @abstractmethod
    def _read_keys(self, columns: list[Column]) -> Any:
        """Check the key columns, and return them in the form that `build` and `place` take."""


class FittedGraphMixin:
    """What an estimator shows of the graph that it built as ``mapper_``."""

    mapper_: Any

    @property
    def graph_(self) -> Graph:
        """The fitted graph, whose nodes order the attributes that have an entry a node."""
        return self.mapper_.listed_graph

    @property
    def node_coordinates_(self) -> pd.DataFrame:
        """Under `KNNGraph`, each node's location, under the user's column names."""
        return self.mapper_.coordinates_


def _find_column(X: Any, key: Hashable) -> int | None:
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


def _split_columns(
    X: Any, keys: Sequence[Hashable], positions: Sequence[int | None]
) -> tuple[list[Column], list[Column]]:
    """Return the key columns, which `_find_column` found at ``positions``, and the others."""
    if isinstance(X, pd.DataFrame):
        columns = list(X.items())
    else:
        columns = [(f"x{position}", values) for position, values in enumerate(X.T)]
    taken = [
        (key, as_pandas(X.index.to_frame())[key]) if position is None else columns[position]
        for key, position in zip(keys, positions, strict=True)
    ]
    return taken, [column for position, column in enumerate(columns) if position not in positions]
