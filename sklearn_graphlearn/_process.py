"""Limit BLAS and OpenMP, show progress, and leave the process as it was found."""

import multiprocessing
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache, partial

from threadpoolctl import ThreadpoolController
from tqdm.auto import tqdm

thread_pools = cache(ThreadpoolController)  # finding the libraries takes milliseconds


class ProgressBar(tqdm):
    """``tqdm.auto``'s bar, but it starts no thread and does not fix multiprocessing's method."""

    monitor_interval = 0


ProgressBar.set_lock(threading.RLock())  # the default is a lock of multiprocessing's


class _Keeper:
    """Put back a setting of the whole process, after fits that may overlap in threads.

    If each put back what it found, one that came second and left last would keep the first one's
    change. So the first in calls ``note``, and the last out calls the function that it returned.
    """

    def __init__(self, note: Callable[[], Callable[[], None]]) -> None:
        self._note, self._lock, self._holders = note, threading.Lock(), 0

    @contextmanager
    def __call__(self) -> Iterator[bool]:
        with self._lock:
            if is_first := not self._holders:
                self._restore = self._note()
            self._holders += 1
        try:
            yield is_first
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._restore()


def _note_start_method() -> Callable[[], None]:
    """scikit-learn's ensembles fix multiprocessing's start method, by using joblib."""
    was_open = multiprocessing.get_start_method(allow_none=True) is None

    def restore() -> None:
        if was_open:
            multiprocessing.set_start_method(None, force=True)

    return restore


def _note_threads(user_api: str) -> Callable[[], None]:
    """scikit-learn's own limit, in a later fit, may put back the limit of ours that it found."""
    pools = thread_pools().select(user_api=user_api)
    before, unchanged = pools.info(), pools.limit(limits=None)

    def restore() -> None:
        if pools.info() != before:
            with unchanged:  # leaving it sets the numbers of threads that it found
                pass

    return restore


keep_start_method = _Keeper(_note_start_method)
_keep_blas_threads = _Keeper(partial(_note_threads, "blas"))
_keep_openmp_threads = _Keeper(partial(_note_threads, "openmp"))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The first fit sets the limit and lifts it, since threadpoolctl lets no other thread do so."""
    blas = thread_pools().select(user_api="blas")
    with _keep_blas_threads() as is_first, blas.limit(limits=1) if is_first else nullcontext():
        yield


@contextmanager
def one_openmp_thread() -> Iterator[None]:
    """OpenMP's idle threads spin, ruinously on a busy core, and they hang after a fork.

    Its limit holds for the calling thread, except on Windows, where it holds for the process.
    """
    keep = _keep_openmp_threads() if sys.platform == "win32" else nullcontext()
    with keep, thread_pools().select(user_api="openmp").limit(limits=1):
        yield
