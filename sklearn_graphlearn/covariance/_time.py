"""Find the column that is time: one along which neighbouring rows are alike."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from .._kernel import kernel
from .._typing import Bools, Floats, Ints
from ..tables import distinct_rows, standardize
from ._missing import tame

MOST_LAGS = 24  # a day of hours, or two years of months
_SHORTEST_SERIES, _MOST_PANEL_COLUMNS = 20, 4
_MOST_ROWS, _MOST_PROBES = 3072, 1000  # that are searched for memory; at which it is measured
_LOCAL_ROWS = 25  # whose median is the level that a value's size is taken from
_N_BLOCKS, _LONGEST_BLOCK, _FEW_CHANGES = 24, 64, 2
_LEVEL = 0.05  # lax, since a needless allowance for time does little harm
_CLEAR = 3.0  # standard errors
_HARMFUL = 0.3  # an autocorrelation that adds a fifth to a correlation's variance


class Timeline(NamedTuple):
    """The rows in order of series and then of time, where each series starts, and their times."""

    order: Ints
    starts: Bools
    times: Floats

    @classmethod
    def of(cls, times: Floats, series: Ints | None = None) -> "Timeline":
        """Sort the rows; those of one time stay in the order given."""
        series = np.zeros(len(times), np.intp) if series is None else series
        order = np.lexsort((times, series))
        return cls(order, np.diff(series[order], prepend=-1) != 0, times[order])

    def ages(self) -> Ints:
        """How many rows of its series come before each."""
        return np.arange(len(self.order)) - np.flatnonzero(self.starts)[np.cumsum(self.starts) - 1]


class Clock(NamedTuple):
    """The column that is time, those that name a panel's series, and whether memory is clear."""

    time: int
    labels: tuple[int, ...] = ()
    is_clear: bool = False

    def series(self, columns: Floats) -> Ints:
        """Number each row's series; ``columns`` has the shape (n_columns, n_rows)."""
        return distinct_rows(columns[list(self.labels)].T)[0]

    def timeline(self, columns: Floats) -> Timeline:
        return Timeline.of(columns[self.time], self.series(columns))


def find_clock(columns: Floats, is_ordered: Bools, values: Floats) -> Clock | None:
    """The reading of ``columns`` under which the rows of ``values`` most clearly have memory."""
    clocks = _possible_clocks(columns, is_ordered)
    if not clocks or len(values) <= MOST_LAGS:
        return None
    rows = _signals(values)
    evidence = np.array([_serial_evidence(rows, clock.timeline(columns)) for clock in clocks])
    if evidence.max() < -ndtri(_LEVEL / len(clocks)):
        return None
    return clocks[evidence.argmax()]._replace(is_clear=bool(evidence.max() > _CLEAR))


def warn_of_memory(values: Floats, cure: str) -> None:
    """Warn if the rows, in the order given, are so autocorrelated that edges would be false."""
    if len(values) < 2 * _SHORTEST_SERIES:
        return
    rows, far = _signals(values), min(len(values) // 4, MOST_LAGS + 1)
    # Rows that are only sorted by group are as like a far row as the next one.
    near, apart = (
        np.median(np.mean((rows[lag:] - rows[:-lag])[:, :-1] ** 2, axis=1)) for lag in (1, far)
    )
    in_order = Timeline.of(np.arange(len(rows), dtype=float))
    if near < (1 - _HARMFUL) * apart and _serial_evidence(rows, in_order) > _CLEAR:
        warnings.warn(
            f"The rows are autocorrelated (about {1 - near / apart:.1f} from one to the next), so "
            f"they hold less evidence than their number, and some edges will be false. {cure}",
            stacklevel=4,
        )


def _possible_clocks(columns: Floats, is_ordered: Bools) -> list[Clock]:
    """Each ordered column with few ties, and each whose ties other columns resolve into series."""
    n, n_levels = columns.shape[1], np.array([len(np.unique(column)) for column in columns])
    clocks = [Clock(j) for j in np.flatnonzero(is_ordered & (8 * n_levels > n)).tolist()]
    finest = np.argsort(-n_levels, kind="stable")
    dates = finest[(is_ordered & (n_levels >= _SHORTEST_SERIES) & (n_levels < 0.9 * n))[finest]]
    labels = finest[((n_levels > 1) & (n_levels * _SHORTEST_SERIES <= n))[finest]]
    for date in dates[:_MOST_PANEL_COLUMNS].tolist():
        others = labels[labels != date][:_MOST_PANEL_COLUMNS].tolist()
        for group in [*([label] for label in others), others]:
            if not group or n_levels[date] * n_levels[group].prod(dtype=float) < n:
                continue
            n_series, n_cells = (
                len(distinct_rows(columns[some].T)[1]) for some in (group, [*group, date])
            )
            if n_series * _SHORTEST_SERIES <= n and n_cells > 0.95 * n:
                clocks.append(Clock(date, tuple(group)))
                break
    return clocks


def _signals(values: Floats) -> Floats:
    """The standardised columns, and last a factor near their leading one."""
    rows = standardize(tame(values))
    factor = rows @ (rows.T @ (rows @ np.sign(rows.T @ rows.sum(axis=1))))
    return np.hstack([rows, standardize(factor[:, np.newaxis])])


def _serial_evidence(signals: Floats, timeline: Timeline) -> float:
    """About a normal score for memory in the values or in their sizes.

    Second differences over a short lag are compared with those over a long one. A trend or a step
    changes neither, so that it is left for a tree to find.
    """
    rows, series = signals[timeline.order[-_MOST_ROWS:]], np.cumsum(timeline.starts)[-_MOST_ROWS:]
    n, p = rows.shape
    padded = np.pad(rows[:, :-1], ((0, -n % _LOCAL_ROWS), (0, 0)), "symmetric")
    local = np.sort(padded.reshape(-1, _LOCAL_ROWS, p - 1), axis=1)[:, _LOCAL_ROWS // 2]
    sizes = np.sqrt(np.abs(rows[:, :-1] - local.repeat(_LOCAL_ROWS, axis=0)[:n]))
    sizes = standardize(np.column_stack([sizes, sizes.mean(axis=1)]))
    overlaps = [np.linalg.norm(half.T @ half) / n + 1e-9 for half in (rows, sizes)]

    far = int(np.clip(n // (np.ptp(series) + 1) // 6, 3, MOST_LAGS + 1))
    probes = far + np.flatnonzero(series[: -2 * far] == series[2 * far :])
    probes = np.ascontiguousarray(probes[:: 1 + len(probes) // _MOST_PROBES])
    bends = np.log(_bends(np.ascontiguousarray(np.hstack([rows, sizes])), probes, far) + 1e-9)
    # On independent normal rows, the log of a ratio of two bends has a variance of 0.9 / n.
    scores = (bends[-1] - bends[:-1]) * np.sqrt(len(probes) / 0.9)
    pooled = np.abs(scores.reshape(-1, 2, p).sum(axis=2) / overlaps).max(axis=1)
    # Each maximum is marked down by about what chance adds to it.
    by_lag = np.maximum(pooled, np.abs(scores).max(axis=1) - np.sqrt(np.log(2 * p)))
    return max(by_lag[0] - 1, by_lag.max() - 2, _slow_evidence(sizes, overlaps[1]))


def _slow_evidence(sizes: Floats, overlap: float) -> float:
    """A score for volatility that is faint in any one row, and shows from block to block.

    The largest differences between blocks are left out, since a few lasting changes make those.
    """
    block = int(np.clip(len(sizes) // _N_BLOCKS, 8, _LONGEST_BLOCK))
    if (n_blocks := len(sizes) // block) < 4 * _FEW_CHANGES:
        return 0.0
    sizes = sizes[: n_blocks * block]
    shuffles = np.random.default_rng(0).permuted(np.tile(np.arange(len(sizes)), (3, 1)), axis=1)
    blocks = np.array([sizes, *sizes[shuffles]]).reshape(4, n_blocks, block, -1).sum(axis=2)
    steps = np.sort(np.abs(np.diff(blocks, axis=1)), axis=1)[:, :-_FEW_CHANGES]
    logs = np.log(steps.mean(axis=1) + 1e-9)
    scores = (logs[0] - logs[1:].mean(axis=0)) * np.sqrt(n_blocks / 1.2)
    return max(scores.sum() / overlap, scores[-1] - 0.5)


@kernel
def _bends(signals: Floats, probes: Ints, far: int) -> Floats:
    """For each lag up to ``far`` and each column, the summed size of its second differences."""
    sums = np.zeros((far, signals.shape[1]))
    for t in probes:
        for lag in range(1, far + 1):
            for j in range(signals.shape[1]):
                bend = signals[t - lag, j] - 2 * signals[t, j] + signals[t + lag, j]
                sums[lag - 1, j] += abs(bend)
    return sums
