"""Turn a raw table into what a linear model needs, and into what trees need."""

from collections.abc import Hashable, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.preprocessing import TargetEncoder

from .._typing import Floats, Ints
from ..graph import KNNGraph, RowMapper
from ..selection import Split
from ..tables import TICKS_A_DAY, ColumnCoding, Design, Term, as_table, encode_table

# The least share of the rows that a category needs for trees to single it out, and for a dummy,
# which is one more unknown at every node. Rarer ones are known by their mean target alone.
_RAREST_FOR_TREES, _RAREST_FOR_DUMMY = 0.004, 0.04
_ANGLES = np.pi * np.arange(8) / 8


class TableEncoder:
    """What was learnt of the training table's columns.

    A table becomes *codes*, a number a cell. With the *effects* of its rare categories added, those
    become the lasso's *features* and the trees' inputs.

    Attributes
    ----------
    graph : RowMapper
        The graph, with its columns named as they are in the result of `for_lasso`.
    units : dict of Term
        The features that have a unit, by name: numbers, days and dummies.
    """

    def __init__(self, X: Any, graph: RowMapper, weights: Floats, n_outputs: int) -> None:
        table, keys = as_table(X), graph.key_columns(X)
        self._names = table.columns
        self._keys = self._names[[position for _, position in keys if position is not None]]
        names = [key if at is None else str(self._names[at]) for key, at in keys] or None
        is_map = isinstance(graph, KNNGraph)
        self.graph = clone(graph).set_params(**{"columns" if is_map else "column": names})
        # Trees split on a node's label as on any column; coordinates reach them by `Directions`.
        coded = table.drop(columns=self._keys) if is_map else table
        self._codings = [ColumnCoding.of(name, column) for name, column in coded.items()]
        self._labels = np.flatnonzero(coded.columns.isin(self._keys))
        self._ranks: dict[int, Ints] = {}  # of each category by its rows; last, of a new one
        self._effects: dict[int, Floats] = {}  # by rank; then of a missing and of a new value
        self._caps = np.full(len(self._codings), np.inf)  # the rank from which all are rare
        self.units: dict[Hashable, Term] = {}
        for column, coding in enumerate(self._codings):
            terms = {coding.name: Term(column)}
            if coding.categories is not None:
                terms = self._learn_categories(column, coded[coding.name], weights, n_outputs)
            if column not in self._labels:
                self.units |= terms

        self._terms = dict(self.units)
        for position, column in enumerate(self._effects, len(self._codings)):
            # An effect for each of many classes would slow the lasso too much.
            if n_outputs == 1 and column not in self._labels:
                self._terms[self._unused(f"{coded.columns[column]} effect")] = Term(position)
        codes = self.add_effects(self.code(X))
        self._design = Design(list(self._terms.values()), codes, weights)
        self._logs: dict[int, tuple[float, float]] = {}  # a feature's least value, and its unit
        inputs = [*map(Term, range(codes.shape[1])), *(t for t in self.units.values() if t.level)]
        incomplete = np.flatnonzero(np.isnan(codes).any(axis=0))
        inputs += [Term(column, np.nan) for column in incomplete.tolist()]
        self._inputs = Design(inputs, self._cap(codes), weights)

    def code(self, X: Any) -> Floats:
        """Return a number a cell: times in days, categories by rank, and NaN if it is missing."""
        codes = encode_table(as_table(X).set_axis(self._names, axis=1), self._codings)
        for position, (column, coding) in enumerate(zip(codes.T, self._codings, strict=True)):
            if position in self._ranks:
                known = ~np.isnan(column)
                column[known] = self._ranks[position][column[known].astype(int)]
            elif coding.kind != "number":
                column /= TICKS_A_DAY
        return codes

    def add_effects(self, codes: Floats) -> Floats:
        """Return codes, and the effects of the categories in them."""
        return np.hstack([codes, *(e[self._levels(codes, k)] for k, e in self._effects.items())])

    def learn_effects(self, codes: Floats, targets: Floats, splits: Sequence[Split]) -> Floats:
        """Learn the effects; return what `add_effects` would, but each row's from other folds."""
        parts = [codes]
        for column, blank in self._effects.items():
            levels, held_out = self._levels(codes, column), np.empty(targets.shape)
            for train, test in splits:
                effects = _mean_effects(levels[train], targets[train], len(blank))
                held_out[test] = effects[levels[test]]
            self._effects[column] = _mean_effects(levels, targets, len(blank))
            parts.append(held_out)
        return np.hstack(parts)

    def typical(self, codes: Floats) -> Floats:
        """Return the codes of mean numbers and the commonest categories, on the same nodes."""
        typical = np.tile(self._inputs.means[: codes.shape[1]], (len(codes), 1))
        typical[:, list(self._ranks)] = 0
        typical[:, self._labels] = codes[:, self._labels]
        return typical

    def for_trees(self, codes: Floats) -> Floats:
        """Return codes and effects with means for missing values, dummies, and what was missing."""
        return self._inputs(self._cap(codes))

    def features(self, codes: Floats) -> Floats:
        """Return the lasso's features, from codes and effects."""
        features = self._design(codes)
        for position, (least, unit) in self._logs.items():
            features[:, position] = np.log1p((features[:, position] - least).clip(0) / unit)
        return features

    def with_logarithms(self, codes: Floats, weights: Floats) -> Self:
        """Return an encoder that takes the logarithm of each feature whose skewness is above 1.

        The exponential of a long tail would throw a model of factors far off.
        """
        other, shares = copy(self), weights / weights.sum()
        other._logs = {}
        for position, feature in enumerate(self.features(codes).T):
            unit = shares @ (excess := feature - feature.min())
            is_skewed = shares @ (excess - unit) ** 3 > (shares @ (excess - unit) ** 2) ** 1.5
            if is_skewed and len(np.unique(feature)) > 2:
                other._logs[position] = feature.min(), unit
        return other

    def for_lasso(self, X: Any, features: Floats) -> pd.DataFrame:
        """Put ``features`` beside the graph's columns of X."""
        table = as_table(X).set_axis(self._names, axis=1)
        names = [
            self._unused(f"log({name})") if position in self._logs else name
            for position, name in enumerate(self._terms)
        ]
        columns = dict(zip(names, features.T, strict=True))
        columns |= {key: table[key].array for key in self._keys}
        return pd.DataFrame({str(name): values for name, values in columns.items()}, table.index)

    def _learn_categories(
        self, column: int, cells: pd.Series, weights: Floats, n_outputs: int
    ) -> dict[Hashable, Term]:
        """Rank a column's categories by their rows, and return dummies for all but the first."""
        coding: Any = self._codings[column]
        codes = np.nan_to_num(coding.encode(cells), nan=-1).astype(int)
        shares = np.bincount(codes + 1, weights)[1:] / weights.sum()
        order, has_dummy = np.argsort(-shares, kind="stable"), shares >= _RAREST_FOR_DUMMY
        self._ranks[column] = np.append(np.argsort(order), len(order) + 1)
        self._caps[column] = np.sum(shares >= _RAREST_FOR_TREES)
        if shares[~has_dummy].sum() >= _RAREST_FOR_DUMMY:
            self._effects[column] = np.zeros((len(order) + 2, n_outputs))
        values = enumerate(coding.categories[order[1 : has_dummy.sum()]], 1)
        return {self._unused(f"{coding.name}={value}"): Term(column, k) for k, value in values}

    def _unused(self, name: str) -> str:
        return self._unused(f"{name}'") if name in self._names or name in self.units else name

    def _levels(self, codes: Floats, column: int) -> Ints:
        return np.nan_to_num(codes[:, column], nan=-2).astype(int) % len(self._effects[column])

    def _cap(self, codes: Floats) -> Floats:
        own, effects = np.hsplit(codes, [len(self._caps)])
        return np.hstack([np.minimum(own, self._caps), effects])


def _mean_effects(levels: Ints, targets: Floats, n_levels: int) -> Floats:
    """Return each level's shrunk mean of each target, less the mean of all; 0 if it has no rows."""
    encoder, effects = TargetEncoder([np.arange(n_levels)], target_type="continuous"), []
    for target in targets.T:
        encoder.fit(levels[:, None], target)
        effects.append(encoder.encodings_[0] - encoder.target_mean_)
    return np.transpose(effects)


class Directions:
    """A map's coordinates along eight directions, so that trees can cut it on the slant."""

    def __init__(self, mapper: RowMapper) -> None:
        self._mapper, self._centre = mapper, None
        if isinstance(mapper, KNNGraph) and mapper.metric_ == "haversine":
            self._centre = mapper.centers(np.zeros(mapper.graph_.n_nodes, int)).to_numpy()[0]

    def project(self, X: Any) -> Floats:
        """Return the first two coordinates along each direction, and any others as they are."""
        if not isinstance(self._mapper, KNNGraph) or self._mapper.columns is None:
            return np.empty((len(X), 0))
        places = self._mapper.read(X).keys
        if self._centre is not None:
            places = (places - self._centre + 180) % 360 - 180
            places[:, 1] *= np.cos(np.radians(self._centre[0]))
        if places.shape[1] == 1:
            return places
        slanted = places[:, :1] * np.cos(_ANGLES) + places[:, 1:2] * np.sin(_ANGLES)
        return np.hstack([slanted, places[:, 2:]])
