"""The user's data, checked and made ready for growing a tree."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._typing import Floats, Ints
from ._covariates import describe_covariates, encode_covariates
from ._leaves import require_room
from ._redundancy import Redundancy, find_redundancy, no_redundancy
from ._sample import Sample
from ._trend import Trend, fit_trend
from ._walks import difference_walks


class Training(NamedTuple):
    """The coded covariates and the outputs in the user's order, and as a `Sample`.

    The sample lacks the redundant outputs. Both have had the trend taken off, if there is one.
    """

    coded: Floats
    outputs: Floats
    sample: Sample
    redundancy: Redundancy
    trend: Trend | None


def prepare(
    table: pd.DataFrame,
    outputs: Floats,
    names: np.ndarray,
    weights: Floats,
    groups: Ints | None,
    *,
    categorical_features: Any,
    linear: bool,
    keep_redundant: bool,
) -> Training:
    """Leave out rows that have no weight or no output, and put the rest in order."""
    require_room(1, len(names))
    rows = np.flatnonzero((weights > 0) & ~np.isnan(outputs).all(axis=1))
    if len(rows) < 2:
        raise ValueError(f"A covariance needs at least 2 rows, and there is {len(rows)} sample.")
    if (is_empty := np.isnan(outputs := outputs[rows]).all(axis=0)).any():
        raise ValueError(f"Column {names[is_empty].tolist()[0]!r} of Y is all NaN. Drop it.")
    redundancy = no_redundancy(len(names)) if keep_redundant else find_redundancy(outputs)
    core = redundancy.reduce(outputs)
    if not (has_core := ~np.isnan(core).all(axis=1)).all():
        rows, outputs, core = rows[has_core], outputs[has_core], core[has_core]
    if len(rows) < len(table):
        table, weights = table.iloc[rows], weights[rows]
        groups = None if groups is None else groups[rows]
    covariates = describe_covariates(table, categorical_features)
    coded = encode_covariates(table, covariates)
    sample, trend = Sample(coded, core, covariates, weights, groups), None
    if linear:
        trend = fit_trend(sample.coded, covariates, sample.outputs, sample.weights)
        sample.outputs = sample.outputs - trend(sample.coded)
        trend = trend._replace(coef=redundancy.expand(trend.coef, offset=False))
        outputs = outputs - trend(coded)
    return Training(coded, outputs, sample, redundancy, trend)


def stationary_outputs(sample: Sample, names: np.ndarray) -> Floats:
    """The outputs, with each random walk replaced by its steps."""
    rows = np.arange(len(sample.outputs))
    outputs, walks = difference_walks(sample.outputs, sample.time_orders(rows, *sample.sort(rows)))
    if walks.mean() >= 0.5:
        warnings.warn(
            f"{walks.sum()} of the outputs, such as {names[walks].tolist()[0]!r}, wander like "
            "prices. Splits are judged on their steps, but a graph of their levels means little. "
            "Take differences, as with Y.diff() or Y.pct_change().",
            stacklevel=5,
        )
    return outputs
