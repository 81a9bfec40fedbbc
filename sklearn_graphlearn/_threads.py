"""Run kernels side by side.

Numba's ``prange`` does not survive a fork or joblib's threads, so kernels release the GIL and
work on ranges, and a plain pool that lives no longer than one fit runs them.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Self, TypeVar

import numpy as np
from joblib import cpu_count, effective_n_jobs

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Call = Callable[[], object]


def count_threads(n_jobs: int | None) -> int:
    """Resolve ``n_jobs``; joblib alone would grant a pool's worker process only one thread."""
    wanted = n_jobs if n_jobs is not None and n_jobs > 0 else effective_n_jobs(n_jobs)
    return wanted if wanted == 1 else min(wanted, cpu_count())  # more would wait for each other


class Threads:
    """A pool of ``n_jobs`` threads, the caller's among them; use it in a ``with`` block."""

    def __init__(self, n_jobs: int | None) -> None:
        self.count = count_threads(n_jobs)
        self._pool = ThreadPoolExecutor(max(self.count - 1, 1))  # starts threads on demand

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def map(self, function: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
        """Apply ``function`` to the items, an equal run of them a thread; return the outcomes."""
        if (count := min(self.count, len(items))) < 2:
            return list(map(function, items))

        def run(some: Sequence[Item]) -> list[Outcome]:
            return list(map(function, some))

        runs = [
            items[len(items) * k // count : len(items) * (k + 1) // count] for k in range(count)
        ]
        others = [self._pool.submit(run, some) for some in runs[1:]]
        return run(runs[0]) + [outcome for future in others for outcome in future.result()]

    def in_waves(self, function: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
        """Likewise with one item a thread at a time, so that Ctrl-C gets through long ones."""
        waves = [items[first : first + self.count] for first in range(0, len(items), self.count)]
        return [outcome for wave in waves for outcome in self.map(function, wave)]

    def side_by_side(self, tasks: list[list[Call]]) -> list[Call]:
        """Return calls that do all the tasks, which do not depend on one another."""
        if self.count == 1 or len(tasks) < 2:
            return [call for task in tasks for call in task]
        return [partial(self.map, lambda task: [call() for call in task], tasks)]

    def over_ranges(self, function: Callable[[int, int], Outcome], size: int) -> list[Outcome]:
        """Call ``function(start, stop)`` on one equal share of ``range(size)`` a thread."""
        bounds = np.linspace(0, size, self.count + 1).astype(int).tolist()
        return self.map(lambda share: function(bounds[share], bounds[share + 1]), range(self.count))
