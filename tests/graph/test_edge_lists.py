"""Edge lists as people save them, and the graphs of other libraries."""

import io

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from sklearn_graphlearn.graph import Graph, as_adjacency, as_graph

WEIGHTED = {(1, 2): 1.5, (2, 3): 5, (3, 10): 2}
BODY = "1,2,1.5\n2,3,5\n3,10,2\n"


def read(text, **options):
    return pd.read_csv(io.StringIO(text), **options)


def listed(graph):
    ends = (graph.nodes[side].tolist() for side in graph.edges.T)
    return {tuple(sorted(pair)): w for *pair, w in zip(*ends, graph.weights, strict=True)}


@pytest.mark.parametrize(
    "text",
    [
        "Source,Target,Weight\n" + BODY,
        " source, target ,WEIGHT\u00a0\n" + BODY,
        "from,to,Weight\n" + BODY,
        "source,target,weight\n,,\n" + BODY + ",,\n,,\n",
        "from,to,weight,,\n" + BODY.replace("\n", ",,\n"),
        ",from,to,weight\n0,1,2,1.5\n1,2,3,5\n2,3,10,2\n",
        "Weight,Id,Target,Type,Source\n1.5,0,2,Undirected,1\n5,1,3,Undirected,2\n2,2,10,,3\n",
    ],
)
def test_headers_and_empty_cells_change_nothing(text):
    for table in (read(text), pl.from_pandas(read(text)), read(text).convert_dtypes()):
        graph = as_graph(table)
        assert listed(graph) == WEIGHTED and graph.nodes.dtype.kind == "i"


def test_an_adjacency_matrix_keeps_its_labels_through_a_file():
    labels = [3, 1, 10, 2]
    matrix = nx.to_pandas_adjacency(nx.Graph([(*e, {"weight": w}) for e, w in WEIGHTED.items()]))
    assert listed(as_graph(read(matrix.loc[labels].to_csv(), index_col=0))) == WEIGHTED


@pytest.mark.parametrize(
    "view",
    [
        lambda G: G.edges,
        lambda G: list(G.edges),
        lambda G: G.edges(keys=True),
        lambda G: G.edges(data=True),
        lambda G: G.edges(keys=True, data=True),
        lambda G: nx.MultiGraph([(j, k, f"way {key}", {}) for j, k, key in G.edges]).edges,
    ],
)
def test_a_multigraphs_keys_are_not_weights(view):
    multigraph = nx.MultiGraph([(0, 1), (1, 2), (1, 2), (2, 3)])
    assert listed(Graph.from_edgelist(view(multigraph))) == {(0, 1): 1, (1, 2): 2, (2, 3): 1}


def test_a_weight_of_zero_is_not_taken_for_a_key():
    assert listed(Graph.from_edgelist([(0, 1, 0), (1, 2, 1), (2, 3, 4)])) == {(1, 2): 1, (2, 3): 4}


@pytest.mark.parametrize("dtype", ["uint64", "Int64", "UInt64", object])
def test_long_identifiers_of_mixed_types_keep_their_digits(dtype):
    ids = 2**60 + np.arange(4)
    table = pd.DataFrame({"source": ids[:-1], "target": ids[1:]}).astype({"target": dtype})
    assert as_graph(table).nodes.tolist() == ids.tolist()


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        (pd.DataFrame([(0, 1), (1, 2)]), "could be an edge list or an adjacency matrix"),
        ([(0, 1, 0.5), (1, 2, 2), (2, 3, 1)], "could be an edge list"),
        (read("u,v,km\n" + BODY), "could be an edge list"),
        (read("source,target,km\n" + BODY), "numbers in 'km'.*weight='km'"),
        (read("source,target,Weight,WEIGHT\n1,2,3,4"), "several columns"),
        (read("source,target\nCA,OR\nca,NV"), r"\['CA', 'ca'\] differ only in case"),
        (read("source,target\nCA, OR\nOR, NV"), r"\[' OR', 'OR'\]"),
        (read("source,target\nCA,OR.\nOR,NV"), r"\['OR', 'OR.'\].*last stop"),
        (read("source,target\nCA,OR;\nOR,NV;"), r"\['OR', 'OR;'\]"),
        (read("source,target\nZ\u00fcrich,Bern\nZu\u0308rich,Zug"), "Unicode"),
        (read("source,target\n7,008\n8,9b"), r"\[8, '008'\]"),
        (read("source,target\n<b>CA</b>&nbsp;,OR\nCA,NV"), "markup"),
        (read("source,target\n**CA**,OR\nCA,NV"), "markup"),
        (read("source,target\n\x1b[32mCA\x1b[0m,OR\nCA,NV"), "markup"),
        (read("source,target\n-,-\n1,2\n2,3"), r"\['-'\] as an end.*na_values"),
        (read("source,target\nHI,?\nAK,?\nCA,OR"), "reads as missing"),
        (read("source,target\nHI,\nZA,NA\nCA,OR", keep_default_na=False), "missing end"),
        (read("1,2\n2,3\n3,4\n4,5"), "header=None"),
        (read("CA,OR\nOR,WA\nWA,ID\nID,MT"), "header=None"),
        (read("source,target\na,b\nsource,target\nb,c"), "comes again"),
        (read("sep=,\nsource,target,weight\n" + BODY), "skiprows"),
        (read("source,target\nZA,NA\nZA,BW"), "keep_default_na"),
        (read(f"source,target\n{2**60},{2**60 + 1}\n,\n1,2"), "lost their last digits"),
        (np.ma.masked_equal(np.ones((4, 4)) - 2 * np.eye(4), -1), "NaN"),
    ],
)
def test_what_could_be_misread_is_refused_with_its_cause(edges, message):
    with pytest.raises(ValueError, match=message):
        as_graph(edges)


def test_the_cures_that_those_messages_name_work():
    assert as_graph([[0, 2], [2, 0]]).weights.tolist() == [2]
    assert Graph.from_adjacency([[0, 1], [1, 2]]).n_nodes == 2
    assert Graph.from_edgelist(read("source,target,km\n" + BODY), weight=None).weights.sum() == 3
    assert as_graph(read("source,target\nsource,pump\npump,target")).n_nodes == 3
    assert Graph.from_edgelist([("a", "A")], nodes=["a", "A"]).n_edges == 1
    assert Graph.from_edgelist([("+", "-")], nodes=["+", "-"]).n_edges == 1
    countries = read("source,target,weight\nZA,NA,2\n,,\nZA,BW,1", keep_default_na=False)
    assert listed(as_graph(countries)) == {("NA", "ZA"): 2, ("BW", "ZA"): 1}


def test_punctuation_and_brackets_may_be_labels_in_their_own_right():
    words = [("well", "-"), ("-", "known"), ("known", ","), ("<s>", "</s>"), ("V<a>", "V<b>")]
    words += [(".", ";"), ("C", "C++"), ("1.1", "11"), ("Inc.", "Ltd.")]
    assert set(Graph.from_edgelist(words).nodes) == {word for pair in words for word in pair}


@pytest.mark.parametrize("directed", [False, True])
def test_igraph_is_read_as_networkx_is(directed):
    igraph = pytest.importorskip("igraph")
    edges = [("b", "a", 1.0), ("a", "b", 2.0), ("a", "c", 0.5), ("c", "c", 4.0)]
    ours = igraph.Graph.TupleList(edges, directed=directed, weights=True)
    theirs = nx.MultiDiGraph() if directed else nx.MultiGraph()
    theirs.add_weighted_edges_from(edges)
    for graph in (ours, theirs):
        matrix, nodes = as_adjacency(graph, directed=True)
        assert nodes.tolist() == list(theirs)
        assert_array_equal(matrix.toarray(), nx.to_numpy_array(theirs))
    assert_array_equal(as_graph(igraph.Graph.Ring(5, circular=False)).edges, Graph.chain(5).edges)


def test_libpysal_weights_keep_their_labels_and_islands():
    libpysal = pytest.importorskip("libpysal")
    neighbors = {"z": ["b"], "b": ["z", "k"], "isle": [], "k": ["b"]}
    weights = {"z": [2.0], "b": [2.0, 3.0], "isle": [], "k": [3.0]}
    old = libpysal.weights.W(neighbors, weights, list(neighbors), silence_warnings=True)
    for given in (old, libpysal.graph.Graph.from_W(old)):
        graph = as_graph(given)
        assert listed(graph) == {("b", "z"): 2, ("b", "k"): 3} and "isle" in graph.nodes
