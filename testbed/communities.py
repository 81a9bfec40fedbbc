"""Graphs and corpora whose communities or topics are known."""

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_mutual_info_score

from sklearn_graphlearn.datasets import make_overlapping_communities
from sklearn_graphlearn.metrics import overlapping_nmi


def read_real(path, directed=False):
    """The matrix of a file's edges, and its true cover."""
    with np.load(path) as file:
        edges, cover = file["edges"].astype(np.int32), file["Z"]
        weights = file["weights"].astype(float) if "weights" in file else np.ones(len(edges))
    arrows = sparse.csr_array((weights, tuple(edges.T)), shape=(len(cover),) * 2)
    return arrows if directed else arrows.maximum(arrows.T), cover


def read_attributes(path):
    """The attributes of a file's nodes."""
    with np.load(path) as file:
        return sparse.csr_array(file["X"].astype(float))


def label_agreement(cover, found):
    """Adjusted mutual information on the labelled nodes; ``found`` has labels or memberships."""
    labels, is_known = found if found.ndim == 1 else found.argmax(axis=1), cover.any(axis=1)
    return adjusted_mutual_info_score(cover.argmax(axis=1)[is_known], labels[is_known])


def cover_agreement(cover, found):
    """Overlapping NMI on the labelled nodes."""
    is_known = cover.any(axis=1)
    return overlapping_nmi(cover[is_known], found[is_known])


def read_corpus(path):
    """A file's counts, and each document's class."""
    with np.load(path) as file:
        parts = file["data"].astype(float), file["indices"], file["indptr"]
        return sparse.csr_array(parts, shape=file["shape"]), file["y"]


def make_uneven_degrees(mean_degree, seed):
    """The paper's DCMMSB: a node that is mostly in one community has a lower degree."""

    def degrees(shares):
        return np.select(list(shares.T > 0.5), [0.3, 0.5, 0.7], 1)

    return make_overlapping_communities(
        5000, 3, mean_degree=mean_degree, degrees=degrees, random_state=seed
    )


def with_cliques(adjacency, n_cliques, size=30):
    """Hang the k-th of some new cliques from node k, by one edge."""
    cliques = sparse.kron(sparse.eye_array(n_cliques), 1 - np.eye(size))
    ties = sparse.kron(sparse.eye_array(adjacency.shape[0], n_cliques), np.eye(1, size))
    whole = sparse.csr_array(sparse.block_array([[adjacency, ties], [ties.T, cliques]]))
    whole.eliminate_zeros()
    return whole


def match(model, memberships):
    """The model's community for each true one."""
    errors = np.abs(memberships[:, :, None] - model.memberships_[: len(memberships), None])
    return linear_sum_assignment(errors.sum(axis=0))[1]


def connectivity_error(model, data):
    """The largest error in an entry of B."""
    order = match(model, data.memberships)
    return np.abs(model.connectivity_[np.ix_(order, order)] - data.connectivity).max()
