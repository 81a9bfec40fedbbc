"""The table of pairs: estimates, intervals, reported edges, centralities and differences."""

import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.stats import false_discovery_control, norm

from sklearn_graphlearn import StableGraphicalLasso
from sklearn_graphlearn.covariance import (
    PairTable,
    edge_evidence,
    latent_rows,
    partial_correlations,
)
from testbed.gocart import remembering

CHAIN = np.eye(10) - 0.4 * (np.eye(10, k=1) + np.eye(10, k=-1))


def chain(rng, n, p):
    return lfilter([1], [1, -0.5], rng.normal(size=(n, p)), axis=1)


def draw(n, seed=0):
    return np.random.default_rng(seed).multivariate_normal(np.zeros(10), np.linalg.inv(CHAIN), n)


def punch(rng, rows, share):
    return np.where(rng.random(rows.shape) < share, np.nan, rows)


def table_of(rows, groups=None):
    evidence, p = edge_evidence(latent_rows(rows), np.ones(len(rows)), groups), rows.shape[1]
    return PairTable(np.arange(p), evidence, np.zeros((p, p)), True)


def compare(a, b, groups=None, fdr=0.05):
    return table_of(a, groups).edge_differences(table_of(b, groups), fdr, 0)


def test_on_normal_rows_the_test_is_fishers():
    rng = np.random.default_rng(0)
    a, b = chain(rng, 20_000, 4), chain(rng, 20_000, 4)
    z_a, z_b = (np.arctanh(partial_correlations(np.linalg.inv(np.cov(y.T)))) for y in (a, b))
    expected = 2 * norm.sf(np.abs(z_a - z_b) / np.sqrt(2 / (20_000 - 5)))
    table = compare(a, b, fdr=1)
    np.testing.assert_allclose(table["p_value"], expected[table["source"], table["target"]], 0.1)
    np.testing.assert_allclose(table["q_value"], false_discovery_control(table["p_value"]))
    pairs = table_of(a).pairs()
    upper = np.tanh(z_a + 1.96 / np.sqrt(20_000 - 5))[pairs["source"], pairs["target"]]
    np.testing.assert_allclose(pairs["upper"], upper, atol=1e-3)


NULLS = {
    "normal": lambda rng: chain(rng, 300, 12),
    "few rows": lambda rng: chain(rng, 25, 12),
    "more columns than rows": lambda rng: chain(rng, 30, 40),
    "heavy tails": lambda rng: chain(rng, 300, 12) / rng.chisquare(4, (300, 1)) ** 0.5,
    "skewed": lambda rng: np.exp(0.7 * chain(rng, 300, 12)),
    "visits": lambda rng: chain(rng, 30, 12).repeat(10, axis=0) + 0.5 * chain(rng, 300, 12),
    "missing values": lambda rng: punch(rng, chain(rng, 300, 6), 0.35),
}


@pytest.mark.parametrize("kind", NULLS)
def test_one_true_graph_seldom_shows_a_difference(kind):
    rng, groups = np.random.default_rng(0), np.arange(300) // 10 if kind == "visits" else None
    listed = [len(compare(NULLS[kind](rng), NULLS[kind](rng), groups)) for _ in range(50)]
    assert np.count_nonzero(listed) <= 6  # a rate of 5% passes 99 times in 100


@pytest.mark.parametrize("kind", ["complete", "missing values", "three answers"])
def test_intervals_cover_the_true_partial_correlations(kind):
    """Without an allowance for the drawn values, the last two cover under 85%."""
    truth, covered = partial_correlations(CHAIN)[np.triu_indices(10, 1)], []
    for seed in range(12):
        rows = draw(600, seed)
        if kind == "missing values":
            rows = punch(np.random.default_rng(seed), rows, 0.3)
        elif kind == "three answers":
            rows = 1.0 * np.digitize(rows, [-0.5, 0.8])
        pairs = table_of(rows).pairs()
        covered.append((pairs["lower"] <= truth) & (truth <= pairs["upper"]))
    assert 0.92 <= np.mean(covered) <= 0.99


@pytest.mark.parametrize("shape", [(300, 12), (80, 100)])
def test_a_planted_edge_is_found(shape):
    rng = np.random.default_rng(0)
    a, b = chain(rng, *shape), chain(rng, *shape)
    b[:, 7] += 1.5 * b[:, 2]
    assert compare(a, b).loc[0, ["source", "target", "change"]].tolist() == [2, 7, "gained"]


def test_with_too_few_rows_nothing_differs():
    rng = np.random.default_rng(0)
    assert compare(chain(rng, 5, 3), rng.normal(size=(500, 3))).empty


def test_edges_graph_and_centralities_agree():
    model = StableGraphicalLasso("auto").fit(draw(3000) * [1, -1, 1, 1, 1, 1, 1, 1, 1, 1])
    edges, graph, nodes = model.edge_summary(), model.to_networkx(), model.node_summary()
    assert sorted(graph.edges) == sorted(nx.path_graph(10).edges)
    for edge in edges.itertuples():
        attributes = graph[edge.source][edge.target]
        assert attributes["weight"] == abs(edge.partial_correlation)
        assert attributes["distance"] == pytest.approx(1 / attributes["weight"])
    for column, weight in ("strength", "weight"), ("expected_influence", "partial_correlation"):
        assert nodes[column].to_dict() == pytest.approx(dict(graph.degree(weight=weight)))
    explained = 1 - 1 / np.linalg.inv(CHAIN).diagonal()
    np.testing.assert_allclose(nodes["variance_explained"], explained, atol=0.045)  # 3 errors


def test_which_edges_are_reported():
    rows = np.random.default_rng(0).normal(size=(20_000, 4))
    rows[:, 1] += 0.06 * rows[:, 0]
    tuned, given = (StableGraphicalLasso(alpha).fit(rows) for alpha in ("auto", 0.001))
    assert tuned.edge_summary().empty
    for edges in tuned.edge_summary(min_strength=0), given.edge_summary(fdr=0.05, min_strength=0):
        assert edges[["source", "target"]].to_numpy().tolist() == [[0, 1]]
    assert len(given.edge_summary()) == np.count_nonzero(np.triu(given.precision_, 1)) > 1
    with pytest.raises(ValueError, match="precomputed"):
        StableGraphicalLasso(covariance="precomputed").fit(np.eye(3)).edge_summary(fdr=0.05)


def with_codes(rows):
    rows[17, :5] = 99
    return rows


@pytest.mark.parametrize(
    "spoil",
    [
        with_codes,
        np.exp,
        lambda rows: pd.DataFrame(remembering(rows, 1, 0.8), pd.date_range("2020", periods=600)),
        lambda rows: pd.DataFrame(rows).apply(pd.qcut, q=5, labels=list("edcba")),
    ],
    ids=["codes", "skewed", "autocorrelated", "ordered categories"],
)
def test_the_graph_is_that_of_the_clean_rows(spoil):
    with warnings.catch_warnings(action="error"):
        edges = StableGraphicalLasso("auto").fit(spoil(draw(600))).edge_summary()
    is_true = edges["target"] - edges["source"] == 1
    assert is_true.sum() == 9 >= len(edges) - 1
    assert edges["partial_correlation"][is_true].mean() == pytest.approx(0.4, abs=0.03)


@pytest.mark.parametrize("as_shares", [False, True])
def test_rows_with_a_constant_sum_have_a_sparse_graph(as_shares):
    rows = chain(np.random.default_rng(0), 500, 40)
    rows -= rows.mean(axis=1, keepdims=True)
    if as_shares:
        rows = np.exp(rows) / np.exp(rows).sum(axis=1, keepdims=True)
    edges = StableGraphicalLasso("auto").fit(rows).edge_summary()
    assert np.sum(edges["target"] - edges["source"] == 1) == 39 >= len(edges) - 5


def test_autocorrelated_rows_without_dates_are_warned_of():
    with pytest.warns(match="autocorrelated"):
        StableGraphicalLasso("auto").fit(remembering(draw(500), 1, 0.8))
