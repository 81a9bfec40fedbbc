"""What is too large is refused before anything large is allocated."""

import sys
import tracemalloc

import numpy as np
import psutil
import pytest
from scipy import sparse

from sklearn_graphlearn import (
    ConvexClustering,
    GoCARTGraphRegressor,
    Graph,
    KNNGraph,
    NetworkLassoLogisticRegression,
    NetworkLassoRegressor,
    NetworkLassoSVC,
    _memory,
)
from sklearn_graphlearn._memory import ProblemTooLargeError, free_memory

ROOM = 10**9
X = np.random.default_rng(0).random((20_000, 3))
WIDE = sparse.eye_array(20_000, format="csr")


@pytest.fixture
def container(tmp_path, monkeypatch):
    """A limit on the job that holds this process's control group, as Slurm sets it."""
    (tmp_path / "slurm/job/step").mkdir(parents=True)
    (tmp_path / "own").write_text("3:cpu,cpuacct:/other\n0::/slurm/job/step\n")
    limit = tmp_path / "slurm/job/memory.max"
    limit.write_text(f"{psutil.Process().memory_info().rss + ROOM}\n")
    monkeypatch.setattr(_memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(_memory, "_ALL_GROUPS", tmp_path)
    return limit


@pytest.mark.parametrize(
    ("work", "message"),
    [
        (lambda: NetworkLassoRegressor().fit(WIDE, X[:, 0]), "sparse X.*TruncatedSVD"),
        (lambda: ConvexClustering().fit(WIDE), "sparse X"),
        (lambda: NetworkLassoSVC().fit(X, np.arange(len(X)) // 4), "5,000 classes.*price"),
        (lambda: NetworkLassoLogisticRegression().fit(X, np.arange(len(X)) // 9), "classes"),
        (lambda: ConvexClustering(graph=KNNGraph(n_neighbors=5000)).fit(X), "edges"),
        (lambda: Graph.from_adjacency(np.broadcast_to(True, (10**5, 10**5))), "adjacency matrix"),
        (lambda: Graph.grid((10**5, 10**5)), "10,000,000,000 nodes"),
        (lambda: Graph.product(Graph.chain(10**4), Graph.chain(10**4)), "100,000,000 nodes"),
    ],
)
def test_a_refusal_comes_before_any_large_array(container, work, message):
    tracemalloc.start()
    try:
        with pytest.raises(ProblemTooLargeError, match=message):
            work()
        assert tracemalloc.get_traced_memory()[1] < ROOM / 20
    finally:
        tracemalloc.stop()


def test_a_container_without_a_limit_sets_none(container):
    assert free_memory() == pytest.approx(ROOM, rel=0.1)
    container.write_text("max\n")
    assert free_memory() > 1.1 * ROOM


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_a_limit_on_the_address_space_counts():
    process = psutil.Process()
    before = process.rlimit(psutil.RLIMIT_AS)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + ROOM, before[1]))
    try:
        assert free_memory() == pytest.approx(ROOM, rel=0.1)
    finally:
        process.rlimit(psutil.RLIMIT_AS, before)


def test_a_boolean_matrix_with_few_edges_is_never_made_of_floats():
    matrix = np.eye(3000, k=1, dtype=bool)
    tracemalloc.start()
    graph = Graph.from_adjacency(matrix)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert graph.n_edges == 2999 and peak < matrix.nbytes


def test_a_matrix_for_each_of_many_rows_is_refused(container):
    model = GoCARTGraphRegressor(0.5, max_depth=0).fit(X[:200], X[:8000].reshape(200, 120))
    for method in model.predict_precision, model.predict_covariance:
        with pytest.raises(ProblemTooLargeError, match="20,000 rows"):
            method(X)


def test_a_limit_in_the_first_version_of_control_groups_counts(container, tmp_path):
    (tmp_path / "memory/user").mkdir(parents=True)
    container.rename(tmp_path / "memory/user/memory.limit_in_bytes")
    (tmp_path / "own").write_text("4:memory:/user/session\n")
    assert free_memory() == pytest.approx(ROOM, rel=0.1)
