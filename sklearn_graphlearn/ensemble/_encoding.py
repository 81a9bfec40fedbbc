"""Turn a raw table into what a linear model needs, and into what trees need."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from .._typing import Floats, Ints
from ..graph import KNNGraph, RowMapper
from ..tables import TICKS_A_DAY, ColumnCoding, Design, Term, as_table, encode_table

# The least share of the rows that a category needs. A dummy is one more unknown at every node.
_RAREST_FOR_TREES, _RAREST_FOR_LASSO = 0.004, 0.04
_ANGLES = np.pi * np.arange(8) / 8


class TableEncoder:
    """What was learnt of the training table's columns.

    Attributes
    ----------
    graph : KNNGraph or LabeledGraph
        The graph, with its columns named as they are in the result of `for_lasso`.
    is_category : list of bool
        Which columns of `code` hold categories.
    features : Design
        Turns the result of `code` into a linear model's features, with dummies for categories.
    """

    def __init__(self, X: Any, graph: RowMapper, weights: Floats) -> None:
        table, keys = as_table(X), graph.key_columns(X)
        self._names, self._was_array = table.columns, not isinstance(X, pd.DataFrame)
        self._keys = {position for _, position in keys if position is not None}
        # Trees split on a node's label as on any column; coordinates reach them by `Directions`.
        skipped = self._keys if isinstance(graph, KNNGraph) else set()
        self._codings = {
            position: ColumnCoding.of(name, column)
            for position, (name, column) in enumerate(table.items())
            if position not in skipped
        }
        self._common: dict[int, Ints] = {}  # a categorical column's codes, commonest first
        self._feature_names: dict[int, list[Hashable]] = {}  # of each column that is no key
        terms: list[Term] = []
        for column, (position, coding) in enumerate(self._codings.items()):
            own = {coding.name: Term(column)}
            if coding.categories is not None:
                codes = np.nan_to_num(coding.encode(table[coding.name]), nan=-1).astype(int)
                shares = np.bincount(codes + 1, weights)[1:] / weights.sum()
                order = np.argsort(-shares, kind="stable")
                self._common[position] = order[shares[order] >= _RAREST_FOR_TREES]
                ranks = range(1, np.sum(shares >= _RAREST_FOR_LASSO))  # the first is the baseline
                own = {
                    f"{coding.name}={coding.categories[order[k]]}": Term(column, k) for k in ranks
                }
            if position not in self._keys:
                self._feature_names[position] = list(own)
                terms += own.values()
        self.is_category = [position in self._common for position in self._codings]
        self.features = Design(terms, self.code(X), weights)

        self.graph, self._has_dummies = graph, bool(self._common.keys() - self._keys)
        if self._has_dummies and keys:  # which shift the positions of the columns after them
            names = [key if at is None else str(self._names[at]) for key, at in keys]
            parameter = "columns" if isinstance(graph, KNNGraph) else "column"
            self.graph = clone(graph).set_params(**{parameter: names})

    def code(self, X: Any) -> Floats:
        """Return a number a cell: times in days, categories by rank, and NaN for a gap.

        A rare or new category counts as a gap.
        """
        codes = encode_table(as_table(X).set_axis(self._names, axis=1), [*self._codings.values()])
        for column, (position, coding) in zip(codes.T, self._codings.items(), strict=True):
            if position in self._common:
                ranks = pd.Index(self._common[position]).get_indexer(column)
                column[:] = np.where(ranks < 0, np.nan, ranks)
            elif coding.kind != "number":
                column /= TICKS_A_DAY
        return codes

    def for_lasso(self, X: Any, features: Floats) -> Any:
        """Put ``features`` beside the graph's columns of X, in X's own layout where they fit it."""
        table, remaining = as_table(X), iter(features.T)
        names: list[Hashable] = []
        columns = []
        for position, name in enumerate(self._names):
            if position in self._keys:
                names.append(name)
                columns.append(table.iloc[:, position].array)
            else:
                names += self._feature_names[position]
                columns += [next(remaining) for _ in self._feature_names[position]]
        frame = pd.DataFrame(dict(enumerate(columns)), index=table.index)
        if self._has_dummies:
            return frame.set_axis([str(name) for name in names], axis=1)
        return frame.to_numpy() if self._was_array else frame.set_axis(self._names, axis=1)


class Directions:
    """A map's coordinates along eight directions, so that trees can cut it on the slant."""

    def __init__(self, mapper: RowMapper) -> None:
        self._mapper = (
            mapper if isinstance(mapper, KNNGraph) and mapper.columns is not None else None
        )
        self._centre = None
        if self._mapper is not None and self._mapper.metric_ == "haversine":
            self._centre = self._mapper.centers(np.zeros(mapper.graph_.n_nodes, int)).to_numpy()[0]

    def project(self, X: Any) -> Floats:
        """Return the first two coordinates along each direction, and any others as they are."""
        if self._mapper is None:
            return np.empty((len(X), 0))
        places = self._mapper.read(X).keys
        if self._centre is not None:
            places = (places - self._centre + 180) % 360 - 180
            places[:, 1] *= np.cos(np.radians(self._centre[0]))
        if places.shape[1] == 1:
            return places
        slanted = places[:, :1] * np.cos(_ANGLES) + places[:, 1:2] * np.sin(_ANGLES)
        return np.hstack([slanted, places[:, 2:]])
