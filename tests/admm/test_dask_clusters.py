"""Clusters as they are run: adaptive, behind another address, and busy with other work."""

import asyncio
import gc
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster, Worker
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV

from sklearn_graphlearn import Graph, KNNGraph, NetworkLassoRegressor, losses, solve_network_lasso
from sklearn_graphlearn.admm.distributed._part import Part
from sklearn_graphlearn.admm.distributed._remote import RemoteParts
from sklearn_graphlearn.datasets import make_city

GRID = Graph.grid((6, 5))
TARGETS = np.random.default_rng(0).normal(size=(30, 2))
LOSS = losses.SquaredDistance(TARGETS)
LOCAL = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


@pytest.fixture
def client():
    """Two workers of one thread, which speak TCP but live in this process, to start quickly."""
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": False, "protocol": "tcp"}
    with (
        LocalCluster(worker_dashboard_address="127.0.0.1:0", **options, **LOCAL) as cluster,
        Client(cluster) as client,
    ):
        yield client


def assert_solves():
    result = solve_network_lasso(LOSS, GRID, 0.3, backend="dask")
    assert result.objective == pytest.approx(solve_network_lasso(LOSS, GRID, 0.3).objective, 2e-4)


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def finish_in_time(function):
    """Fail where ``function`` would hang; closing the cluster then ends its thread."""
    pool = ThreadPoolExecutor(1)
    call = pool.submit(function)
    pool.shutdown(wait=False)
    call.result(120)


def count_parts(client):
    handlers = [name for worker in client.cluster.workers.values() for name in worker.handlers]
    return sum("lasso" in name for name in handlers)


def test_a_part_is_closed_before_its_keeper_would_close_it_too(client, monkeypatch):
    cancel, parts_left = client.cancel, []

    def count_and_cancel(futures):
        parts_left.append(count_parts(client))
        cancel(futures)

    monkeypatch.setattr(client, "cancel", count_and_cancel)
    assert_solves()
    assert parts_left == [0]


def test_a_worker_frees_its_part_after_the_solve(client):
    def count_in_memory():
        gc.collect()
        return sum(type(it) is Part for it in gc.get_objects())

    before = count_in_memory()
    assert_solves()
    wait_until(lambda: count_in_memory() <= before)


def test_an_adaptive_cluster_keeps_its_workers_for_the_solve_and_no_longer(client, monkeypatch):
    enter = RemoteParts.__enter__

    def enter_and_adapt(parts):
        enter(parts)
        client.cluster.adapt(minimum=0, maximum=2, interval="50ms")
        time.sleep(1)
        return parts

    with monkeypatch.context() as patch:
        patch.setattr(RemoteParts, "__enter__", enter_and_adapt)
        assert_solves()
    wait_until(lambda: not client.nthreads())
    with pytest.raises(ValueError, match=r"no workers.*adapt\(minimum=n\)"):
        assert_solves()
    client.cluster.adapt(minimum=1, maximum=2, interval="50ms")
    client.wait_for_workers(1, timeout=30)
    assert_solves()


def test_a_worker_that_leaves_while_the_graph_is_cut_is_not_missed(client, monkeypatch):
    begin = RemoteParts.__init__

    def shrink_and_begin(*arguments):
        client.cluster.scale(1)
        wait_until(lambda: len(client.nthreads()) == 1)
        begin(*arguments)

    monkeypatch.setattr(RemoteParts, "__init__", shrink_and_begin)
    assert_solves()


def test_a_worker_behind_a_forwarded_port(client):
    async def pipe(reader, writer):
        with suppress(OSError), closing(writer):
            while data := await reader.read(2**16):
                writer.write(data)

    async def forward(reader, writer):
        inner_reader, inner_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(pipe(reader, inner_writer), pipe(inner_reader, writer))

    async def start():
        relay = await asyncio.start_server(forward, "127.0.0.1", 0)
        contact = f"tcp://127.0.0.1:{relay.sockets[0].getsockname()[1]}"
        worker = Worker(client.scheduler.address, port=port, contact_address=contact, **LOCAL)
        return relay, await worker

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    relay, worker = client.sync(start)
    try:
        assert len(client.nthreads()) == 3 and f"tcp://127.0.0.1:{port}" not in client.nthreads()
        assert_solves()
    finally:
        client.sync(worker.close)
        client.loop.add_callback(relay.close)


def test_a_search_that_joblib_runs_on_the_same_cluster(client):
    X, y = make_city(90, random_state=0)
    model = NetworkLassoRegressor(graph=KNNGraph(["lat", "lon"]))
    search = GridSearchCV(model, {"alpha": [0.1, 0.3]}, cv=2, refit=False, error_score="raise")
    expected = search.fit(X, y).cv_results_["mean_test_score"]

    def fit():
        with joblib.parallel_config(backend="dask"):
            search.set_params(estimator__backend="dask", n_jobs=-1).fit(X, y)

    finish_in_time(fit)
    assert_allclose(search.cv_results_["mean_test_score"], expected, atol=0.02)
    wait_until(lambda: not count_parts(client))


def test_workers_whose_threads_are_all_taken(client, tmp_path):
    def occupy(address):
        (tmp_path / address.rpartition(":")[2]).touch()
        while not (tmp_path / "solved").exists():
            time.sleep(0.02)

    tasks = [client.submit(occupy, address, workers=[address]) for address in client.nthreads()]
    wait_until(lambda: len([*tmp_path.iterdir()]) == 2)
    try:
        finish_in_time(assert_solves)
    finally:
        (tmp_path / "solved").touch()
    client.gather(tasks)


def test_a_client_that_vanishes_leaves_no_part(client):
    """This fails if Dask renames the states of tasks and workers that `_keep_worker` reads."""
    with Client(client.cluster, set_as_default=False) as other:
        parts = RemoteParts(other, sorted(other.nthreads())).__enter__()
        wait_until(lambda: all(w.state.long_running for w in client.cluster.workers.values()))
        assert parts and count_parts(client)
    wait_until(lambda: not count_parts(client))


def test_dask_still_serves_handlers_that_are_added_to_a_worker(client):
    """Dask promises none of this. If it fails, `_remote.py` and `_exchange.py` need rewriting."""
    first, second = client.cluster.workers.values()
    second.handlers["double"] = lambda number: asyncio.sleep(0, 2 * number)
    assert client.sync(first.rpc(second.address).double, number=2) == 4
    message = {"op": "double", "number": 3}
    assert client.sync(client.scheduler.proxy, worker=second.address, msg=message) == 6
    unknown = {"op": "halve", "number": 3}
    assert client.sync(client.scheduler.proxy, worker=second.address, msg=unknown) is None
