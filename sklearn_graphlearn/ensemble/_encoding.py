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
    units : dict of Term
        The features that have a unit, by name: numbers, days and dummies.
    """

    def __init__(self, X: Any, graph: RowMapper, weights: Floats, n_outputs: int) -> None:
        table, self._graph, self._keys = as_table(X), graph, graph.key_columns(X)
        self._names, self._was_array = table.columns, not isinstance(X, pd.DataFrame)
        keys = self._names[[position for _, position in self._keys if position is not None]]
        # Trees split on a node's label as on any column; coordinates reach them by `Directions`.
        coded = table.drop(columns=keys) if isinstance(graph, KNNGraph) else table
        self._codings = [ColumnCoding.of(name, column) for name, column in coded.items()]
        self._labels = [k for k, coding in enumerate(self._codings) if coding.name in keys]
        self._ranks: dict[int, Ints] = {}  # of each category by its rows; last, of a new one
        self._effects: dict[int, Floats] = {}  # by rank; then of a gap, and of a new category
        self._caps = np.full(len(self._codings), np.inf)  # the rank from which all are rare
        # For each column of X, the lasso's features by name; None for a column of the graph.
        self._layout: dict[Hashable, dict[Hashable, Term] | None] = dict.fromkeys(self._names)
        self.units: dict[Hashable, Term] = {}
        for column, coding in enumerate(self._codings):
            own: dict[Hashable, Term] = {coding.name: Term(column)}
            effect = {}
            if coding.categories is not None:
                order, shares = _by_frequency(coding.encode(table[coding.name]), weights)
                self._ranks[column] = np.append(np.argsort(order), len(order) + 1)
                self._caps[column] = np.sum(shares >= _RAREST_FOR_TREES)
                has_dummy = shares >= _RAREST_FOR_DUMMY
                own = {  # the commonest is the baseline
                    self._unused(f"{coding.name}={coding.categories[order[k]]}"): Term(column, k)
                    for k in range(1, has_dummy.sum())
                }
                if shares[~has_dummy].sum() >= _RAREST_FOR_DUMMY:
                    if n_outputs == 1:  # a column for each class would slow the lasso too much
                        position = len(self._codings) + len(self._effects)
                        effect = {self._unused(f"{coding.name} effect"): Term(position)}
                    self._effects[column] = np.zeros((len(order) + 2, n_outputs))
            if column not in self._labels:
                self.units |= own
                self._layout[coding.name] = own | effect

        codes = self.add_effects(self.code(X))
        terms = [term for own in self._layout.values() if own for term in own.values()]
        self._for_lasso, self._log_origins = Design(terms, codes, weights), {}
        terms = [*map(Term, range(codes.shape[1])), *(t for t in self.units.values() if t.level)]
        terms += [Term(column, np.nan) for column in np.flatnonzero(np.isnan(codes).any(axis=0))]
        self._for_trees = Design(terms, self._cap(codes), weights)

    def code(self, X: Any) -> Floats:
        """Return a number a cell: times in days, categories by rank, and NaN for a gap."""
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
        typical = np.tile(self._for_trees.means[: codes.shape[1]], (len(codes), 1))
        typical[:, list(self._ranks)] = 0
        typical[:, self._labels] = codes[:, self._labels]
        return typical

    def for_trees(self, codes: Floats) -> Floats:
        """Return codes and effects with their gaps filled, dummies, and where the gaps were."""
        return self._for_trees(self._cap(codes))

    def features(self, codes: Floats) -> Floats:
        """Return the lasso's features, from codes and effects."""
        features = self._for_lasso(codes)
        for position, (least, unit) in self._log_origins.items():
            features[:, position] = np.log1p((features[:, position] - least).clip(0) / unit)
        return features

    def with_logarithms(self, codes: Floats, weights: Floats) -> Self:
        """Return an encoder that takes logarithms of the features that have a long right tail."""
        other, shares = copy(self), weights / weights.sum()
        other._log_origins = {}
        for position, feature in enumerate(self.features(codes).T):
            unit = shares @ (excess := feature - feature.min())
            is_skewed = shares @ (excess - unit) ** 3 > (shares @ (excess - unit) ** 2) ** 1.5
            if is_skewed and len(np.unique(feature)) > 2:
                other._log_origins[position] = feature.min(), unit
        return other

    @property
    def graph(self) -> RowMapper:
        """The graph, with its columns named as they are in the result of `for_lasso`."""
        if not self._is_renamed or not self._keys:
            return self._graph
        names = [key if at is None else str(self._names[at]) for key, at in self._keys]
        parameter = "columns" if isinstance(self._graph, KNNGraph) else "column"
        return clone(self._graph).set_params(**{parameter: names})

    def for_lasso(self, X: Any, features: Floats) -> Any:
        """Put ``features`` beside the graph's columns of X, in X's own layout where they fit it."""
        table, remaining, columns = as_table(X), enumerate(features.T), {}
        for position, (name, own) in enumerate(self._layout.items()):
            if own is None:
                columns[name] = table.iloc[:, position].array
            for name, (k, feature) in zip(own or (), remaining, strict=False):
                columns[self._unused(f"log({name})") if k in self._log_origins else name] = feature
        frame = pd.DataFrame(dict(enumerate(columns.values())), index=table.index)
        if self._is_renamed:
            return frame.set_axis([str(name) for name in columns], axis=1)
        return frame.to_numpy() if self._was_array else frame.set_axis(self._names, axis=1)

    @property
    def _is_renamed(self) -> bool:
        return bool(self._log_origins or self._ranks.keys() - self._labels)

    def _unused(self, name: str) -> str:
        return self._unused(f"{name}'") if name in self._names or name in self.units else name

    def _levels(self, codes: Floats, column: int) -> Ints:
        return np.nan_to_num(codes[:, column], nan=-2).astype(int) % len(self._effects[column])

    def _cap(self, codes: Floats) -> Floats:
        own, effects = np.hsplit(codes, [len(self._caps)])
        return np.hstack([np.minimum(own, self._caps), effects])


def _by_frequency(codes: Floats, weights: Floats) -> tuple[Ints, Floats]:
    """Return the categories, commonest first, and their shares of the rows."""
    shares = np.bincount(np.nan_to_num(codes, nan=-1).astype(int) + 1, weights)[1:] / weights.sum()
    order = np.argsort(-shares, kind="stable")
    return order, shares[order]


def _mean_effects(levels: Ints, targets: Floats, n_levels: int) -> Floats:
    """Return each level's shrunk mean of each target, less the mean of all; 0 if it has no rows."""
    effects = []
    for target in targets.T:
        encoder = TargetEncoder([np.arange(n_levels)], target_type="continuous")
        encoder.fit(levels[:, None], target)
        effects.append(encoder.encodings_[0] - encoder.target_mean_)
    return np.transpose(effects)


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
