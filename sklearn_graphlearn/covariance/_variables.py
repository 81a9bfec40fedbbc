"""Read the variables of a dependence graph, and make them ready for its tests."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._typing import Bools, Floats, Ints
from ..tables import ColumnCoding, kind_of, read_matrix
from ._missing import normal_noise, observed_mean, observed_variance
from ._redundancy import Redundancy, find_redundancy
from ._series import take_apart
from ._time import Clock, find_clock

_CONSTANT_SUM = 0.003  # of a column's mean variance, which allows for rounded percentages


class Prepared(NamedTuple):
    """The columns that no others determine, as independent rows; and their time, if they have one.

    Each node or leaf then ranks its own rows, which completes what a `Gaussianizer` does.
    """

    values: Floats
    redundancy: Redundancy
    clock: Clock | None
    turns: Ints | None  # each row's place on the clock's timeline
    is_settled: Bools  # all but the first rows of a series, whose past is unknown
    may_remember: bool  # whether some memory may be left in them


def read_variables(rows: Any, name: str = "X") -> Floats:
    """A table or an array as floats, with NaN where missing, and ordered categories as codes."""
    table = pd.DataFrame(rows).copy(deep=False)
    for position, dtype in enumerate(table.dtypes):
        if getattr(dtype, "ordered", False):
            codes = table.iloc[:, position].cat.codes
            table.isetitem(position, codes.where(codes >= 0).to_numpy(float))
    return np.ascontiguousarray(read_matrix(table, name))


def dates_of(rows: Any) -> pd.Index | None:
    """A table's index, if it holds dates."""
    index = getattr(rows, "index", None)
    return index if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex) else None


def read_times(columns: list[pd.Series], n_rows: int) -> Floats:
    """Those columns that could be a time, as floats of shape (n_columns, n_rows)."""
    ordered = [it for it in columns if kind_of(it) in ("date", "duration", "number")]
    coded = [ColumnCoding.of(column.name, column).encode(column) for column in ordered]
    return np.reshape(coded, (len(coded), n_rows))


def prepare_rows(values: Floats, columns: Floats, is_ordered: Bools) -> Prepared:
    """Set aside redundant variables, and filter the rest along any of ``columns`` that is time."""
    values = _open_sums(values)
    redundancy = find_redundancy(values)
    core = redundancy.reduce(values)
    clock, is_settled = find_clock(columns, is_ordered, core), np.ones(len(core), bool)
    if clock is None:
        return Prepared(core, redundancy, None, None, is_settled, False)
    timeline = clock.timeline(columns)
    turns = np.argsort(timeline.order)
    if not clock.is_clear:
        return Prepared(core, redundancy, clock, turns, is_settled, True)
    (levels, scales, shocks), is_settled = take_apart(core, timeline)
    # What looked like memory may have been nothing but steps.
    may_remember = not is_settled.all() or find_clock(columns, is_ordered, shocks) is not None
    return Prepared(levels + scales * shocks, redundancy, clock, turns, is_settled, may_remember)


def _open_sums(values: Floats) -> Floats:
    """Give rows with a constant sum a random one, as large as independent columns would have.

    Otherwise each column would depend on all others. Shares are multiplied, and log-ratios shifted.
    """
    (n, p), sums = values.shape, values.sum(axis=1, keepdims=True)
    variances = observed_variance(values)
    if p < 4 or np.sum(sums == sums) < 8 or np.median(variances) == 0:
        return values
    if observed_variance(sums)[0] > _CONSTANT_SUM * np.median(variances):
        return values
    order, noise = normal_noise(values, 1)
    noise = noise[0, :, order[:1]].reshape(n, 1)
    if np.nanmin(values) < 0:
        return values + noise * np.sqrt(variances.mean() / p)
    logs = np.log(np.where(values > 0, values, np.nan))
    centres = observed_mean((logs - observed_mean(logs)).T)[:, np.newaxis]
    return values * np.exp(noise * np.sqrt(observed_variance(logs - centres).mean() / p) - centres)
