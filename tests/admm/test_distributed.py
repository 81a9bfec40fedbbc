import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import cvxpy as cp
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning

from sklearn_graphlearn import (
    ConvexClustering,
    Graph,
    KNNGraph,
    NetworkLassoRegressor,
    NetworkLassoSVC,
    losses,
    solve_network_lasso,
)
from sklearn_graphlearn.admm._solve import CONVEX_PENALTIES, open_backend
from sklearn_graphlearn.admm._stopping import Goal
from sklearn_graphlearn.admm._topology import layout_of
from sklearn_graphlearn.admm.distributed._partition import partition
from sklearn_graphlearn.admm.distributed._remote import RemoteParts
from sklearn_graphlearn.admm.penalties import Shared, Sparsity
from sklearn_graphlearn.admm.sweeps import Steps
from sklearn_graphlearn.datasets import make_city
from testbed.random_problems import random_problem
from testbed.reference import solve_exactly

GRID = Graph.grid((12, 10))
STRIPES = np.tile(np.repeat([[0.0, 0, 0], [3, 1, -2]], 5, axis=0), (12, 1))  # each crosses all cuts
TARGETS = STRIPES + 0.3 * np.random.default_rng(0).normal(size=STRIPES.shape)
LOSS = losses.SquaredDistance(TARGETS)


@contextmanager
def local_client(n_workers):
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=n_workers, **options) as cluster, Client(cluster) as client:
        yield client


def on_dask(*arguments, **options):
    return solve_network_lasso(*arguments, backend="dask", **options)


def meddling_loss(action):
    """A function that builds a loss whose prox calls ``action(nodes)`` in the second round."""

    class Meddling(losses.NodeLoss):
        def __init__(self, nodes):
            self.nodes, self.shape, self.calls = nodes, (len(nodes), 1), 0

        def value(self, x, nodes):
            return (x[:, 0] - self.nodes[nodes]) ** 2 / 2

        def prox(self, v, rho, nodes):
            self.calls += 1
            if self.calls == 45:
                action(self.nodes)
            return v + ((self.nodes[nodes] - v[:, 0]) / (1 + rho))[:, None]

    return lambda nodes: Meddling(nodes)


def test_without_a_client_the_error_says_so():
    with pytest.raises(ValueError, match=r"dask\.distributed\.Client"):
        on_dask(LOSS, GRID, 1.0)


def test_a_function_for_a_loss_works_in_one_process_too():
    result = solve_network_lasso(lambda nodes: losses.SquaredDistance(TARGETS[nodes]), GRID, 1.0)
    assert_array_equal(result.x, solve_network_lasso(LOSS, GRID, 1.0).x)


def test_parts_of_a_shuffled_grid_are_even_and_cut_few_edges():
    order = np.random.default_rng(0).permutation(1600)
    graph = Graph.from_adjacency(Graph.grid((40, 40)).to_adjacency()[order][:, order])
    pieces = partition(layout_of(graph), 4)
    assert_array_equal(np.sort(np.concatenate([piece.nodes for piece in pieces])), range(1600))
    assert_allclose([len(piece.nodes) for piece in pieces], 400, rtol=0.05)
    assert set(np.concatenate([piece.edges for piece in pieces])) == set(range(graph.n_edges))
    assert sum(len(piece.edges) for piece in pieces) < 1.1 * graph.n_edges


class TestOnThreeWorkers:
    @pytest.fixture(scope="class", autouse=True)
    @staticmethod
    def client():
        with local_client(3) as client:
            yield client

    @pytest.mark.parametrize("penalty", CONVEX_PENALTIES)
    @pytest.mark.slow
    def test_a_long_run_ends_where_that_of_one_process_does(self, penalty):
        rounds = []
        for name in ("threads", "dask"):
            with open_backend(LOSS, GRID, None, None, name) as backend:
                goal = Goal(1e-4, 1e-4, np.inf, 500, (0.0, 1e-3, 1e-5), 1.0)
                problem = CONVEX_PENALTIES[penalty], GRID.weights / 5
                level = backend.begin(*problem, float, None, goal).level
                level.advance(Steps(0.7, 1), 500)
                values = level.evaluate()
                rounds.append([values, level.snap(values, goal.margins), level.solution().x])
        for local, remote in zip(*rounds, strict=True):
            assert_allclose(remote, local, atol=1e-6)

    @pytest.mark.parametrize(
        ("kind", "seed"),  # each shape of graph, and no case that needs thousands of iterations
        [
            *(("distance", seed) for seed in (1, 3, 4, 5)),
            *(("squares", seed) for seed in (0, 7, 9)),
            *(("logistic", 2), ("hinge", 3), ("hinge", 4)),
        ],
    )
    @pytest.mark.slow
    def test_awkward_problems_reach_the_optimum(self, kind, seed):
        problem = random_problem(seed, kind, max_nodes=40)
        result = on_dask(problem.loss, problem.graph, problem.alpha, penalty=problem.penalty)
        optimum = solve_exactly(problem.objective)
        problem.x.value = result.x
        assert problem.objective.value == pytest.approx(result.objective, rel=1e-6, abs=1e-8)
        assert result.objective == pytest.approx(optimum, rel=1e-4, abs=1e-6)

    @pytest.mark.parametrize("penalty", ["l2", "l1", "log"])
    def test_clusters_that_cross_the_parts_are_exact(self, penalty):
        result = on_dask(LOSS, GRID, 2.0, penalty=penalty)
        expected = solve_network_lasso(LOSS, GRID, 2.0, penalty=penalty)
        assert_array_equal(result.clusters, STRIPES[:, 0] > 0)
        assert result.objective == pytest.approx(expected.objective, rel=1e-3)

    @pytest.mark.parametrize(
        ("graph", "alpha"),
        [
            (GRID, 0.0),
            (Graph(120, GRID.edges[:0]), 1.0),
            (Graph(120, GRID.edges[50:51]), 1.0),  # fewer linked nodes than workers
            (Graph(120, GRID.edges[::3]), 1.0),
        ],
    )
    def test_nodes_that_stand_alone(self, graph, alpha):
        result, expected = on_dask(LOSS, graph, alpha), solve_network_lasso(LOSS, graph, alpha)
        assert_allclose(result.x, expected.x, atol=1e-3)

    def test_contraction_keeps_the_iterations_of_one_process(self):
        targets = np.random.default_rng(0).normal(size=(3000, 2))
        arguments = losses.SquaredDistance(targets), Graph.grid((1000, 3)), 100.0
        result, expected = on_dask(*arguments), solve_network_lasso(*arguments)
        assert result.objective == pytest.approx(expected.objective, rel=1e-4)
        assert result.n_iter <= 1.5 * expected.n_iter

    @pytest.mark.parametrize("node_penalty", [Shared((0, 2)), Sparsity((0.5, 0.0, 0.5))])
    @pytest.mark.parametrize("alpha", [0.0, 2.0])
    def test_node_penalties(self, node_penalty, alpha):
        arguments, options = (LOSS, GRID, alpha), {"node_penalty": node_penalty}
        result, expected = (
            on_dask(*arguments, **options),
            solve_network_lasso(*arguments, **options),
        )
        assert_allclose(result.x, expected.x, atol=1e-3)
        assert_array_equal(result.x == 0, expected.x == 0)
        assert_array_equal(result.clusters, expected.clusters)

    def test_warm_starts_pass_between_the_backends(self):
        loss, chain = losses.SquaredDistance(TARGETS[:40, :2]), Graph.chain(40)
        cold = on_dask(loss, chain, 30.0)
        local = solve_network_lasso(loss, chain, 30.0, init=cold)
        warm = on_dask(loss, chain, 30.0, init=local)
        assert max(warm.n_iter, local.n_iter) < cold.n_iter / 2
        assert warm.objective == pytest.approx(cold.objective, rel=1e-4)
        other = on_dask(LOSS, GRID, 0.1, init=cold)
        assert_array_equal(other.x, on_dask(LOSS, GRID, 0.1).x)

    def test_single_precision_and_two_threads_on_each_worker(self, monkeypatch):
        graph = Graph.grid((150, 150))
        loss = losses.SquaredDistance(np.random.default_rng(0).normal(size=(graph.n_nodes, 7)))
        methods, each = [], RemoteParts.each
        monkeypatch.setattr(
            RemoteParts, "each", lambda *call: methods.append(call[1]) or each(*call)
        )
        result = on_dask(loss, graph, 0.8, n_jobs=2, tol=1e-5)
        expected = solve_network_lasso(loss, graph, 0.8, tol=1e-7)
        assert result.objective == pytest.approx(expected.objective, rel=1e-5)
        # The data go out once, and the state comes back once.
        assert [methods.count(name) for name in ("load", "begin", "solution")] == [1] * 3

    def test_a_function_builds_the_loss_on_the_workers(self, tmp_path):
        targets, graph = TARGETS, Graph(120, GRID.edges[20:])

        def build(nodes):
            np.save(tmp_path / str(os.getpid()), nodes)
            return losses.SquaredDistance(targets[nodes])

        result = on_dask(build, graph, 0.3)
        assert_allclose(result.x, solve_network_lasso(LOSS, graph, 0.3).x, atol=1e-3)
        asked = {int(path.stem): np.load(path) for path in tmp_path.iterdir()}
        assert len(asked) == 3 and os.getpid() not in asked
        assert all((np.diff(nodes) > 0).all() for nodes in asked.values())
        assert_array_equal(np.sort(np.concatenate([*asked.values()])), range(120))

    def test_constraints_that_forbid_a_mean(self):
        def objective(node, x):
            return cp.sum_squares(x - TARGETS[node]), [x <= node / 9]

        loss, chain = losses.CvxpyLoss(objective, (12, 3)), Graph.chain(12)
        expected = solve_network_lasso(loss, chain, 3.0).objective
        assert on_dask(loss, chain, 3.0).objective == pytest.approx(expected, rel=1e-4)

    def test_estimators(self):
        X, y = make_city(200, random_state=0)
        graph = KNNGraph(["lat", "lon"])
        for model, data in [
            (NetworkLassoRegressor(graph=graph), (X, y)),
            (NetworkLassoSVC(graph=graph, ridge=0.5), (X, y > y.median())),
            (ConvexClustering(0.5), make_blobs(100, random_state=0)),
        ]:
            expected = model.fit(*data).objective_
            model.set_params(backend="dask").fit(*data)
            assert model.objective_ == pytest.approx(expected, rel=2e-4)

    def test_solves_may_share_the_cluster(self):
        alphas = [0.1, 0.2, 0.3]
        with ThreadPoolExecutor(3) as pool:
            results = list(pool.map(lambda alpha: on_dask(LOSS, GRID, alpha), alphas))
        for alpha, result in zip(alphas, results, strict=True):
            assert_array_equal(result.x, on_dask(LOSS, GRID, alpha).x)

    def test_stopping_short_warns(self):
        with pytest.warns(ConvergenceWarning):
            assert not on_dask(LOSS, GRID, 2.0, max_iter=3).converged

    def test_errors_come_back_and_leave_nothing_behind(self, client):
        def fail(nodes):
            if 0 in nodes:
                raise FileNotFoundError("no such shard")

        with pytest.raises(FileNotFoundError, match="no such shard"):
            on_dask(meddling_loss(fail), GRID, 5.0)
        with pytest.raises(ValueError, match="returned a loss of 120"):
            on_dask(lambda nodes: losses.SquaredDistance(np.zeros(120)), GRID, 1.0)
        with pytest.raises(ValueError, match="same number of unknowns"):
            on_dask(lambda n: losses.SquaredDistance(np.ones((len(n), 1 + (0 in n)))), GRID, 1.0)

        def leftovers(dask_worker):
            channels = [name for name in dask_worker.handlers if "lasso" in name]
            return len(dask_worker.state.actors) + len(channels)

        deadline = time.monotonic() + 20
        while any(client.run(leftovers).values()):
            assert time.monotonic() < deadline
            time.sleep(0.1)

    def test_a_killed_worker_is_an_error_and_the_rest_can_start_again(self, client):
        def die(nodes):
            if 60 in nodes:
                os.kill(os.getpid(), signal.SIGKILL)

        with pytest.raises(RuntimeError, match="died or cannot be reached"):
            on_dask(meddling_loss(die), GRID, 5.0)
        client.wait_for_workers(2)
        assert_allclose(
            on_dask(LOSS, GRID, 2.0).x, solve_network_lasso(LOSS, GRID, 2.0).x, atol=1e-3
        )
