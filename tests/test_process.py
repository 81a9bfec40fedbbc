"""A fit leaves the process as it found it, and a pickle knows its version."""

import pickle
import subprocess
import sys
import threading
from contextlib import nullcontext

import pytest
from sklearn.base import BaseEstimator
from sklearn.exceptions import InconsistentVersionWarning
from threadpoolctl import threadpool_info, threadpool_limits

import sklearn_graphlearn as gl
from sklearn_graphlearn._process import one_blas_thread, one_openmp_thread, thread_pools

PUBLIC = [getattr(gl, name) for name in gl.__all__]
ESTIMATORS = [each for each in PUBLIC if isinstance(each, type) and issubclass(each, BaseEstimator)]

FITS = """
import multiprocessing, threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
import networkx as nx, numpy as np, threadpoolctl
import sklearn_graphlearn as gl
from sklearn_graphlearn._process import one_blas_thread

X = np.random.default_rng(0).normal(size=(600, 13))
options = {"n_jobs": 2, "verbose": 1}
fits = [
    (gl.NetworkLassoRegressor(**options), X, X[:, 0]),
    (gl.RegularizationPath(gl.NetworkLassoRegressor(), alphas=[1.0], **options), X, X[:, 0]),
    (gl.ConvexClustering(**options), X),
    (gl.GoCARTGraphRegressor(**options), X[:, :2], X[:, 2:6]),
    (gl.SVMConeCommunities(2, **options), nx.karate_club_graph()),
    (gl.SVMConeTopics(2, **options), 1 * (X > 0)),
]
def count_blas_threads(limit=None):
    with threadpoolctl.threadpool_limits(limit, user_api="blas") if limit else nullcontext():
        pools = threadpoolctl.threadpool_info()
    return {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"}

with one_blas_thread():
    pass
with ThreadPoolExecutor(1) as other:  # threadpoolctl would ignore it if we had kept control
    assert other.submit(count_blas_threads, 3).result() <= {3}

threadpoolctl.threadpool_limits(2, user_api="blas")
for model, *data in fits:
    model.fit(*data)
    assert count_blas_threads() <= {2}, model
    assert multiprocessing.get_start_method(allow_none=True) is None, model
    assert threading.active_count() == 1, (model, threading.enumerate())
"""


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_fits_leave_blas_the_start_method_and_the_threads_alone():
    run = subprocess.run([sys.executable, "-c", FITS], capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr[-1000:]


@pytest.mark.parametrize("inner", [nullcontext, lambda: threadpool_limits(1, user_api="blas")])
def test_limits_that_overlap_in_threads_are_lifted(inner):
    entered, may_leave = threading.Event(), threading.Event()

    def hold():
        with one_blas_thread(), inner():  # as scikit-learn's neighbour search has
            entered.set()
            may_leave.wait(60)

    with threadpool_limits(2, user_api="blas"):
        before, second = blas_threads(), threading.Thread(target=hold)
        with one_blas_thread():
            second.start()
            entered.wait(60)
            assert blas_threads() <= {1}
        may_leave.set()
        second.join()
        assert blas_threads() == before


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_a_pickle_of_another_version_warns(cls, monkeypatch, recwarn):
    saved = pickle.dumps(cls.__new__(cls))
    pickle.loads(saved)
    assert not recwarn
    monkeypatch.setattr(gl, "__version__", "99.0")
    with pytest.warns(InconsistentVersionWarning, match=rf"{cls.__name__}.*version 99\.0"):
        pickle.loads(saved)


def test_overlapping_fits_put_back_an_openmp_limit_that_holds_for_the_process(monkeypatch):
    def openmp_threads():
        return {pool["num_threads"] for pool in thread_pools().select(user_api="openmp").info()}

    # On one thread, the two share a limit as two threads do on Windows.
    first, second = one_openmp_thread(), one_openmp_thread()
    with threadpool_limits(2, "openmp"):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "platform", "win32")
            first.__enter__(), second.__enter__()
        assert openmp_threads() == {1}
        first.__exit__(None, None, None), second.__exit__(None, None, None)
        assert openmp_threads() == {2}
