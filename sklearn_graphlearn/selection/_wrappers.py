"""The one way to the estimator inside any ``Pipeline`` and ``TransformedTargetRegressor``.

It also gives the rows and the targets as that estimator sees them.
"""

from copy import copy
from inspect import isroutine, signature
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import get_config
from sklearn.base import clone, is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.multiclass import type_of_target

from .._typing import Floats, Ints
from ..graph import RowMapper, new_mapper
from ..tables import ColumnCoding, as_table, encode_table, find_originals, kind_of


def layers(estimator: Any, *through: str) -> list[Any]:
    """Return the estimator and each one inside it; also those in the attributes ``through``."""
    if isinstance(estimator, Pipeline):
        inner = [estimator[-1]]
    elif isinstance(estimator, TransformedTargetRegressor):
        inner = [getattr(estimator, "regressor_", estimator.regressor)]
    else:
        inner = [getattr(estimator, name) for name in through if hasattr(estimator, name)]
    return [estimator, *layers(inner[0], *through)] if inner else [estimator]


def innermost(estimator: Any) -> Any:
    """Return the estimator that has the alpha and the loss."""
    return layers(estimator)[-1]


def transforms_target(estimator: Any) -> bool:
    """Say whether the innermost estimator gets another y than the user gives."""
    return any(isinstance(layer, TransformedTargetRegressor) for layer in layers(estimator))


def parameter_name(estimator: Any, name: str) -> str:
    """Return the name under which ``set_params`` reaches a parameter of the innermost estimator."""
    *wrappers, _ = layers(estimator)
    steps = [each.steps[-1][0] if isinstance(each, Pipeline) else "regressor" for each in wrappers]
    return "__".join([*steps, name])


def look_up(estimator: Any, name: str) -> Any:
    """Get an attribute; one that a wrapper lacks is its inner estimator's, with X transformed."""
    for owner in layers(estimator):
        if hasattr(owner, name):
            break
    found = getattr(owner, name)
    if owner is not estimator and isroutine(found) and "X" in signature(found).parameters:
        return lambda X, *args, **kwargs: found(inner_rows(estimator, X, owner), *args, **kwargs)
    return found


def inner_rows(estimator: Any, X: Any, receiver: Any = None) -> Any:
    """Return X as it reaches the layer ``receiver``, by default the innermost."""
    for layer in layers(estimator):
        if layer is receiver:
            break
        if isinstance(layer, Pipeline) and len(layer) > 1:
            X = layer[:-1].transform(X)
    return X


def inner_target(estimator: Any, y: Any) -> Any:
    """Return y as it reaches the innermost estimator."""
    for layer in layers(estimator):
        if isinstance(layer, TransformedTargetRegressor):
            y = _transform_target(layer, y)
    return y


def outer_target(estimator: Any, y: Any) -> Any:
    """Return values of the innermost estimator's target in the user's units."""
    for layer in reversed(layers(estimator)):
        if isinstance(layer, TransformedTargetRegressor):
            y = np.reshape(layer.transformer_.inverse_transform(np.reshape(y, (-1, 1))), y.shape)
    return y


def fit_wrappers(estimator: Any, X: Any, y: Any, params: dict[str, Any]) -> tuple[Any, Any, Any]:
    """Fit all transformers in place, and return what the innermost estimator is to be fitted on."""
    for layer in layers(estimator):
        if isinstance(layer, Pipeline):
            for_head, params = _share_out(layer, params)
            if len(layer) > 1:
                head = layer[:-1]
                X = head.fit_transform(X, y, **for_head)
                layer.steps[:-1] = head.steps  # with `memory`, they are copies
        elif isinstance(layer, TransformedTargetRegressor):
            if get_config()["enable_metadata_routing"]:
                params = process_routing(layer, "fit", **params)["regressor"]["fit"]
            regressor = layer.regressor
            layer.set_params(regressor=DummyRegressor()).fit(X, y)
            layer.regressor = layer.regressor_ = regressor
            y = _transform_target(layer, y)
    return X, y, params


def rewrap(estimator: Any, inner: Any) -> Any:
    """Return a copy of the fitted wrappers, with ``inner`` in place of the innermost estimator."""
    *wrappers, _ = layers(estimator)
    for wrapper in map(copy, reversed(wrappers)):
        if isinstance(wrapper, Pipeline):
            wrapper.steps = [*wrapper.steps[:-1], (wrapper.steps[-1][0], inner)]
        else:
            wrapper.regressor, wrapper.regressor_ = clone(inner), inner
        inner = wrapper
    return inner


def _transform_target(wrapper: TransformedTargetRegressor, y: Any) -> Any:
    transformed = wrapper.transformer_.transform(np.reshape(np.asarray(y), (len(y), -1)))
    return np.reshape(np.asarray(transformed), np.shape(y))


def _share_out(pipeline: Pipeline, params: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Split fit parameters into the transformers' and the last step's, which gets plain ones."""
    *head, (last, _) = pipeline.steps
    if get_config()["enable_metadata_routing"]:
        for_last = process_routing(pipeline, "fit", **params)[last]["fit"]
        if not head:
            return {}, for_last
        wanted = pipeline[:-1].get_metadata_routing().consumes("fit_transform", params)
        return {name: params[name] for name in wanted}, for_last
    prefixes = tuple(f"{name}__" for name, _ in head)
    for_head = {name: value for name, value in params.items() if name.startswith(prefixes)}
    rest = params.keys() - for_head.keys()
    return for_head, {name.removeprefix(f"{last}__"): params[name] for name in rest}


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
