"""Communities, topics, their generator and their metrics. Sizes count nodes or documents."""

from functools import cache

import networkx as nx
import numpy as np
from scipy import sparse
from sklearn.decomposition import NMF
from sklearn.metrics import normalized_mutual_info_score

from benchmarks.community_peers import leiden
from sklearn_graphlearn import SVMConeCommunities, SVMConeTopics, metrics
from sklearn_graphlearn.datasets import make_overlapping_communities

from ._cases import case

SIZES = (50, 5000, 50_000)


@cache
def network(size, n_communities=5):
    return make_overlapping_communities(
        size, n_communities, mean_degree=20, connectivity=0.1 / n_communities, random_state=0
    )


def fits(adjacency, n_communities, /, **parameters):
    model = SVMConeCommunities(n_communities, random_state=0).set_params(**parameters)
    return lambda: model.fit(adjacency), lambda: NMF(n_communities, random_state=0).fit(adjacency)


@case(
    "communities, {0[0]}={0[1]}",
    SIZES,
    "NMF",
    each=[("model", name) for name in ["dcmmsb", "mmsb", "occam", "sbmo"]]
    + [("method", "paper"), ("alpha", 1)],
)
def fit(parameter, size):
    return fits(network(size).adjacency, 5, **dict([parameter]))


@case(
    "communities, 50 of them, {}", (2000, 20_000), "NMF", peer_up_to=2000, each=["robust", "paper"]
)
def fit_many(method, size):
    return fits(network(size, 50).adjacency, 50, method=method)


@case("communities, {}", (1000, 100_000), "NMF", each=["hub", "power law", "complete"])
def fit_shape(shape, size):
    if shape == "complete":  # of that many edges
        return fits(sparse.csr_array(1 - np.eye(int(np.sqrt(2 * size)))), 5)
    if shape == "power law":
        return fits(nx.to_scipy_sparse_array(nx.barabasi_albert_graph(size, 3, seed=0)), 5)
    spokes = np.ones((size, 1))
    return fits(sparse.block_array([[network(size).adjacency, spokes], [spokes.T, None]]), 5)


@case("communities, {} of them, not told", (500, 20_000), "Leiden", each=[4, 25])
def fit_auto(n_communities, size):
    adjacency = network(size, n_communities).adjacency
    return lambda: SVMConeCommunities(random_state=0).fit(adjacency), lambda: leiden(adjacency)


@case("communities, the fine level of 50", (2000, 20_000), "Leiden")
def fit_fine(size):
    adjacency, model = network(size, 50).adjacency, SVMConeCommunities(level="fine", random_state=0)
    return lambda: model.fit(adjacency), lambda: leiden(adjacency)


@case("communities with attributes: {}", SIZES, "the fit without", each=["numbers", "words"])
def fit_attributes(kind, size):
    truth, random = network(size), np.random.default_rng(0)
    if kind == "numbers":
        known = truth.memberships @ random.normal(size=(5, 10)) + random.normal(size=(size, 10))
    else:
        rates = 20 * truth.memberships @ random.dirichlet([0.1] * 500, 5)
        known = sparse.csr_array(random.poisson(rates))
    model = SVMConeCommunities(5, random_state=0)
    return lambda: model.fit(truth.adjacency, attributes=known), fits(truth.adjacency, 5)[0]


@case("communities, {}", (200, 30_000), "NMF", each=["directed", "bipartite"])
def fit_one_way(kind, size):
    adjacency = sparse.csr_array(network(size).adjacency)
    if kind == "bipartite":
        return fits(adjacency[: size // 3, size // 3 :], 5)
    adjacency = adjacency.copy()
    adjacency.data *= np.random.default_rng(0).random(adjacency.nnz) < 0.6
    adjacency.eliminate_zeros()
    return fits(adjacency, 5)


@case("communities, {}", (500, 50_000), "products of NMF's factors", each=["score", "score_edges"])
def score_links(method, size):
    adjacency = network(size).adjacency
    model, peer = (fit() for fit in fits(adjacency, 5))
    pairs, factors = np.column_stack(adjacency.nonzero()), peer.components_.T
    return (
        lambda: getattr(model, method)(adjacency if method == "score" else pairs),
        lambda: np.sum(factors[pairs[:, 0]] * factors[pairs[:, 1]], axis=1),
    )


@case("communities, {}", SIZES, "NMF.transform", each=["transform", "predict"])
def transform(method, size):
    adjacency = network(size).adjacency
    model, peer = (fit() for fit in fits(adjacency, 5))
    return lambda: getattr(model, method)(adjacency), lambda: peer.transform(adjacency)


@case("make_overlapping_communities, K={}", (500, 5000, 50_000), "networkx", each=[5, 50])
def generate(n_communities, size):
    return (
        lambda: make_overlapping_communities(size, n_communities, mean_degree=10, random_state=0),
        lambda: nx.fast_gnp_random_graph(size, 10 / size, seed=0),
    )


@case(
    "{}, K=50",
    (50, 10_000, 100_000),
    "NMI of the top labels",
    each=["overlapping_nmi", "membership_error", "membership_rank_correlation"],
)
def score(name, size):
    true, found = np.random.default_rng(0).dirichlet(np.full(50, 0.02), (2, size))
    return (
        lambda: getattr(metrics, name)(true, found),
        lambda: normalized_mutual_info_score(true.argmax(axis=1), found.argmax(axis=1)),
    )


@case("overlapping_nmi, sets of 10", (1000, 10_000, 100_000), "NMI of the labels")
def score_small_sets(size):
    true, found = np.arange(size) // 10, (np.arange(size) + 2) % size // 10
    covers = [[set(row) for row in np.argsort(x).reshape(-1, 10).tolist()] for x in (true, found)]
    return (
        lambda: metrics.overlapping_nmi(*covers),
        lambda: normalized_mutual_info_score(true, found),
    )


@cache
def corpus(size, n_topics):
    """Documents of 50 words, each from one topic, in a vocabulary of 5,000."""
    random = np.random.default_rng(0)
    topics = np.array([random.choice(5000, 2000, p=p) for p in random.dirichlet([0.05] * 5000, 50)])
    words = topics[
        random.integers(n_topics, size=(size, 1)), random.integers(2000, size=(size, 50))
    ]
    places = np.arange(size).repeat(50), words.ravel()
    return sparse.csr_array((np.ones(words.size), places), shape=(size, 5000))


@case("topics, {} of them", (50, 2000, 20_000), "NMF, KL", peer_up_to=2000, each=[10, 50])
def topics(n_topics, size):
    X, peer = corpus(size, n_topics), NMF(n_topics, beta_loss=1, solver="mu", random_state=0)
    return lambda: SVMConeTopics(n_topics, random_state=0).fit(X), lambda: peer.fit(X)


@case("topics, their number not told", (200, 20_000), "the fit that is told")
def topics_auto(size):
    X, models = corpus(size, 10), [SVMConeTopics(it, random_state=0) for it in ("auto", 10)]
    return lambda: models[0].fit(X), lambda: models[1].fit(X)


@case("topics, {}", (1, 2000, 20_000), "NMF.transform, KL", each=["transform", "perplexity"])
def place_documents(method, size):
    X, new = corpus(500, 10), corpus(size, 10)
    model = SVMConeTopics(10, random_state=0).fit(X)
    peer = NMF(10, beta_loss=1, solver="mu", random_state=0).fit(X)
    return lambda: getattr(model, method)(new), lambda: peer.transform(new)
