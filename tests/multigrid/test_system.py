"""The linear solve against dense algebra."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from scipy.sparse.csgraph import laplacian

from sklearn_graphlearn import Graph
from sklearn_graphlearn._simd import padded
from sklearn_graphlearn._threads import Threads
from sklearn_graphlearn.multigrid import BorderedSystem, Multigrid, Pattern, RowBlocks
from sklearn_graphlearn.multigrid._links import coarsen
from testbed.random_problems import SHAPES, random_graph

seeds = st.integers(0, 2**32)


def random_blocks(n_nodes, p, rows, rng):
    owners = np.arange(n_nodes, dtype=np.uint32).repeat(rng.choice(rows, n_nodes))
    design, curvatures = padded(rng.normal(size=(len(owners), p))), rng.uniform(1, 3, len(owners))
    return RowBlocks(design, curvatures, owners, padded(np.full((1, p), 0.01)), np.ones(n_nodes), p)


def parts(graph, blocks, dtype=float, n_ranges=1):
    sizes = np.diff(np.linspace(0, graph.n_nodes, n_ranges + 1).astype(int))
    pattern = Pattern(graph.edges.astype(np.uint32), sizes.tolist())
    return blocks, pattern.weigh(graph.weights.astype(dtype)), pattern.phases, Threads(1)


def dense(graph, blocks):
    rows = blocks.design[:, : blocks.p] * np.sqrt(blocks.curvatures)[:, None]
    own = (rows[blocks.owners == node] for node in range(graph.n_nodes))
    edges = np.kron(laplacian(graph.to_adjacency().toarray()), np.eye(blocks.p))
    return block_diag(*(a.T @ a + 0.01 * np.eye(blocks.p) for a in own)) + edges


def solve(system, b, max_cycles=200):
    system.b[:] = padded(b)
    system.solve(max_cycles, 1e-22)
    return system.x[:, : b.shape[1]].ravel()


@given(
    st.sampled_from(SHAPES), st.sampled_from([[1], [0, 1, 2], [0, 20]]), st.integers(1, 5), seeds
)
@pytest.mark.parametrize("p", [1, 3, 9])
def test_the_solution_is_that_of_the_dense_matrix(p, shape, rows, n_ranges, seed):
    rng = np.random.default_rng(seed)
    graph = random_graph(shape, 40, rng)
    blocks, b = random_blocks(graph.n_nodes, p, rows, rng), rng.normal(size=(graph.n_nodes, p))
    found = solve(Multigrid(*parts(graph, blocks, n_ranges=n_ranges)), b)
    assert_allclose(dense(graph, blocks) @ found, b.ravel(), atol=1e-6)


@given(st.sampled_from(SHAPES), st.sampled_from([(0,), (0, 2)]), seeds)
def test_shared_columns_are_one_unknown_each(shape, columns, seed):
    rng = np.random.default_rng(seed)
    graph = random_graph(shape, 40, rng)
    blocks, b = random_blocks(graph.n_nodes, 3, [0, 1, 2], rng), rng.normal(size=(graph.n_nodes, 3))
    unknowns = np.arange(b.size).reshape(b.shape)
    unknowns[:, columns] = unknowns[0, columns]
    basis = (unknowns.ravel()[:, None] == np.unique(unknowns)).astype(float)
    expected = basis @ np.linalg.solve(basis.T @ dense(graph, blocks) @ basis, basis.T @ b.ravel())
    found = solve(BorderedSystem(*parts(graph, blocks), columns), b)
    assert_allclose(found, expected, atol=1e-6 * np.abs(expected).max())


@given(st.sampled_from(SHAPES), seeds)
def test_a_coarser_graph_has_the_summed_laplacian_and_no_lone_node_with_an_edge(shape, seed):
    graph = random_graph(shape, 80, np.random.default_rng(seed))
    labels, (starts, neighbours, weights) = coarsen(parts(graph, None)[1])
    members, adjacency = np.eye(labels.max() + 1)[labels], np.zeros((labels.max() + 1,) * 2)
    owners, is_later = np.divmod(np.arange(len(starts) - 1).repeat(np.diff(starts)), 2)
    adjacency[owners, neighbours] = weights
    fine = laplacian(graph.to_adjacency().toarray())
    assert_allclose(laplacian(adjacency), members.T @ fine @ members, atol=1e-9 * fine.max())
    assert ((neighbours > owners) == is_later).all()
    assert (np.bincount(labels)[labels[graph.edges]] > 1).all()


@given(st.sampled_from(SHAPES), st.integers(1, 8), seeds)
def test_the_nodes_that_threads_sweep_at_once_share_no_edge(shape, n_ranges, seed):
    graph = random_graph(shape, 80, np.random.default_rng(seed))
    phases = parts(graph, None, n_ranges=n_ranges)[2]
    assert sorted(np.concatenate([np.concatenate(p) for p in phases])) == list(range(graph.n_nodes))
    tasks = np.full(graph.n_nodes, -1)
    for task, nodes in enumerate(phases[0]):
        tasks[nodes] = task
    first, second = tasks[graph.edges].T
    assert ((first == second) | (first < 0) | (second < 0)).all()


@pytest.mark.parametrize("weight", [0.03, 1, 1000])
@pytest.mark.parametrize("side", [30, 200])
def test_a_dozen_cycles_suffice_at_any_size_and_any_stiffness(side, weight):
    rng, edges = np.random.default_rng(0), Graph.grid((side, side)).edges
    graph = Graph(side**2, edges, np.full(len(edges), weight))
    system = Multigrid(*parts(graph, random_blocks(side**2, 3, [1], rng), np.float32))
    solve(system, b := rng.normal(size=(side**2, 3)), max_cycles=12)
    assert np.linalg.norm(system.b) < 0.01 * np.linalg.norm(b)
