"""Other methods for communities. Each takes a symmetric ``csr_array``, and most take K."""

import random

import igraph
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize


def _as_igraph(adjacency):
    """The graph, and its weights."""
    upper = sparse.triu(adjacency, 1, format="coo")
    random.seed(0)  # igraph draws from Python's generator
    return igraph.Graph(adjacency.shape[0], np.column_stack([upper.row, upper.col])), upper.data


def infomap(adjacency, _=None):
    """Rosvall and Bergstrom (2008), in two levels and one trial, as its own program defaults to."""
    graph, weights = _as_igraph(adjacency)
    return np.array(graph.community_infomap(weights, trials=1).membership)


def smoothed_k_means(adjacency, attributes, n_communities, n_smoothings):
    """k-means on the attributes' tf-idf in 32 dimensions, averaged over neighbours so often."""
    rows = TfidfTransformer().fit_transform(attributes)
    rows = TruncatedSVD(32, random_state=0).fit_transform(rows)
    averages = normalize(adjacency + sparse.eye_array(len(rows)), "l1")
    for _ in range(n_smoothings):
        rows = averages @ rows
    return KMeans(n_communities, n_init=10, random_state=0).fit_predict(normalize(rows))


def _leiden_at(adjacency):
    graph, weights = _as_igraph(adjacency)

    def run(resolution):
        found = graph.community_leiden("modularity", weights=weights, resolution=resolution)
        return np.array(found.membership)

    return run


def leiden(adjacency, _=None):
    """Traag, Waltman and van Eck (2019), on modularity, which settles K itself."""
    return _leiden_at(adjacency)(1.0)


def leiden_with_k(adjacency, n_communities):
    """Bisect the resolution until K communities are more than scraps, and let the scraps join."""
    run, low, high, tried = _leiden_at(adjacency), 1e-3, 100.0, []
    for _ in range(12):
        resolution = np.sqrt(low * high)
        labels = run(resolution)
        surplus = np.sum(np.bincount(labels) >= 0.05 * len(labels) / n_communities) - n_communities
        tried.append((abs(surplus), labels))
        if surplus == 0:
            break
        low, high = (resolution, high) if surplus < 0 else (low, resolution)
    labels = min(tried, key=lambda attempt: attempt[0])[1]
    members = sparse.csr_array((np.ones(len(labels)), (np.arange(len(labels)), labels)))
    kept = np.argsort(-members.sum(axis=0), kind="stable")[:n_communities]
    links = (members.T @ adjacency @ members[:, kept]).toarray()
    links[kept, np.arange(len(kept))] = np.inf
    return np.where(links.any(axis=1), links.argmax(axis=1), -1)[labels]


def spectral(adjacency, n_communities):
    """Regularised spectral clustering (Qin and Rohe 2013), with τ the mean degree."""
    degrees = adjacency.sum(axis=1)
    scale = sparse.diags_array((degrees + degrees.mean()) ** -0.5)
    start = np.random.default_rng(0).random(len(degrees))
    vectors = eigsh(scale @ adjacency @ scale, n_communities, which="LA", v0=start, tol=1e-3)[1]
    return KMeans(n_communities, n_init=3, random_state=0).fit_predict(normalize(vectors))


def link_communities(adjacency, n_communities):
    """The overlapping model of Ball, Karrer and Newman (2011), by EM from spectral clusters."""
    edges = adjacency.tocoo()
    counts = np.eye(n_communities)[spectral(adjacency, n_communities)] + 0.1 / n_communities
    counts *= adjacency.sum(axis=1)[:, None]
    for _ in range(30):
        factors = counts / np.sqrt(counts.sum(axis=0) + 1e-12)
        rates = np.einsum("ij,ij->i", factors[edges.row], factors[edges.col]) + 1e-12
        ratios = sparse.csr_array((edges.data / rates, edges.coords), shape=edges.shape)
        counts = factors * (ratios @ factors)
    return counts


PEERS = {
    "Leiden": leiden,
    "Infomap": infomap,
    "Leiden, K": leiden_with_k,
    "spectral": spectral,
    "overlap": link_communities,
}
