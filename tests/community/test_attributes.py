"""Communities that the edges and the nodes' attributes show together."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import adjusted_mutual_info_score as agreement

from sklearn_graphlearn import SVMConeCommunities
from testbed.communities import label_agreement, read_attributes, read_real
from tests.community.graphs import planted


def fit(graph, attributes, n_communities=3):
    return SVMConeCommunities(n_communities, random_state=0).fit(graph, attributes=attributes)


@pytest.fixture(scope="module")
def faint():
    """Three blocks that the edges barely show, and a table that shows them in part."""
    graph, truth = planted([200] * 3, 0.008 + 0.014 * np.eye(3))
    rng = np.random.default_rng(0)
    team = np.where(rng.random(600) < 0.6, truth, rng.integers(3, size=600))
    table = {
        "team": np.array(["red", "green", "blue"])[team],
        "age": 30 + 8 * truth + rng.normal(0, 6, 600),
        "shoe": rng.normal(size=600),
    }
    return graph, pd.DataFrame(table), truth


def test_attributes_find_what_neither_they_nor_the_edges_find_alone(faint):
    graph, table, truth = faint
    model = fit(graph, table)
    alone = max(agreement(truth, it) for it in (fit(graph, None).labels_, table["team"]))
    assert agreement(truth, model.labels_) > alone + 0.2
    assert model.used_attributes_ == ["team", "age"]
    teams = [
        [name for name in top if name.startswith("team")]
        for top in model.community_summary()["top_attributes"]
    ]
    assert sorted(teams) == [["team = blue"], ["team = green"], ["team = red"]]


def test_shuffled_attributes_change_nothing(faint):
    graph, table, _ = faint
    model = fit(graph, table.sample(frac=1, random_state=0, ignore_index=True))
    assert model.used_attributes_ == []
    assert_allclose(model.memberships_, fit(graph, None).memberships_)


def test_a_table_is_matched_by_node_and_needs_no_scaling(faint):
    graph, table, _ = faint
    named = nx.relabel_nodes(nx.from_scipy_sparse_array(graph), lambda node: f"n{node:03}")
    other = table.assign(age=1e6 * table["age"]).rename(index=lambda node: f"n{node:03}")
    assert_array_equal(fit(named, other[::-1]).labels_, fit(graph, table).labels_)
    with pytest.raises(ValueError, match=r"no row for the nodes.*n000"):
        fit(named, other[1:])


def test_sparse_and_dense_words_give_one_fit(faint):
    graph, _, truth = faint
    chances = 0.01 + 0.06 * (np.arange(150) % 3 == truth[:, None])
    words = np.random.default_rng(0).random(chances.shape) < chances
    model = fit(graph, sparse.csr_array(words))
    assert agreement(truth, model.labels_) > 0.7
    assert_allclose(model.memberships_, fit(graph, words).memberships_)


def test_missing_attributes_are_left_out(faint):
    graph, table, truth = faint
    holes = table.mask(np.random.default_rng(0).random(table.shape) < 0.2)
    assert agreement(truth, fit(graph, holes).labels_) > agreement(truth, table["team"]) + 0.15


def test_new_nodes_are_placed_by_their_attributes_too(faint):
    graph, table, truth = faint
    model = fit(graph, table)
    assert_allclose(model.transform(graph, attributes=table), model.memberships_, atol=1e-5)
    new = pd.DataFrame({"team": ["red", "blue"], "age": [28, 50], "shoe": 0})
    homes = [np.bincount(model.labels_[truth == k]).argmax() for k in (0, 2)]
    assert model.predict(sparse.csr_array((2, 600)), attributes=new).tolist() == homes
    with pytest.raises(ValueError, match="fitted without attributes"):
        fit(graph, None).transform(graph, attributes=table)


@pytest.mark.parametrize("name", ["acm_attr", "caltech_attr"])
def test_real_attributes(name, data_file):
    path = data_file(f"graphs/{name}.npz")
    graph, cover = read_real(path)
    model = fit(graph, read_attributes(path), cover.shape[1])
    assert label_agreement(cover, model.labels_) > 0.65
