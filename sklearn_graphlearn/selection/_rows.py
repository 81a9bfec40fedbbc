"""Rows and targets as the estimator inside any wrappers sees them."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils import get_tags
from sklearn.utils.multiclass import type_of_target

from .._typing import Floats, Ints
from ..graph import RowMapper, new_mapper
from ..tables import ColumnCoding, as_table, encode_table, find_originals, kind_of
from ._wrappers import inner_rows, innermost


class SeenRows:
    """The training rows as numbers: the estimator's features, and its graph's own coordinates.

    So nothing depends on a column that it ignores, or on the form in which a place is given.
    ``estimator`` needs only its transformers fitted.
    """

    def __init__(self, estimator: Any, X: Any) -> None:
        table = _as_seen(estimator, X)
        self._codings = [
            ColumnCoding.of(name, column, categorical=kind_of(column) == "category")
            for name, column in table.items()
        ]
        self.numbers = encode_table(table, self._codings)

    def encode(self, fitted: Any, X: Any) -> Floats:
        """Return new rows in the form of ``numbers``."""
        return encode_table(_as_seen(fitted, X), self._codings)

    def originals(self, y: Any) -> Ints:
        """Return for each training row the first of which it is a copy, or itself."""
        targets = np.reshape(np.asarray(y), (len(y), -1))
        return find_originals(self.numbers, np.transpose([pd.factorize(t)[0] for t in targets.T]))


def read_classes(estimator: Any, y: Any) -> Ints | None:
    """Number a classifier's classes; return None for any other target."""
    if is_classifier(estimator) and type_of_target(y) in ("binary", "multiclass"):
        return pd.factorize(np.ravel(y))[0]
    return None


def _as_seen(estimator: Any, X: Any) -> pd.DataFrame:
    inner, X = innermost(estimator), inner_rows(estimator, X)
    if hasattr(inner, "graph") and isinstance(inner.graph, RowMapper | None):
        keys, features, _ = (getattr(inner, "mapper_", None) or new_mapper(inner.graph)).read(X)
        if keys is features:
            return pd.DataFrame(features)
        places = keys.to_frame(index=False) if isinstance(keys, pd.Index) else pd.DataFrame(keys)
        return pd.concat([pd.DataFrame(features), places], axis=1, ignore_index=True)
    if sparse.issparse(X) or get_tags(inner).input_tags.pairwise:
        rows = sparse.csr_array(X)  # too wide to use, but one number can tell them apart
        return pd.DataFrame(rows @ np.random.default_rng(0).random(rows.shape[1]))
    return as_table(X) if np.ndim(X) == 2 else pd.DataFrame(index=range(len(X)))
