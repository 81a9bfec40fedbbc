"""Embeddings: K vectors U for which the rows of ``A @ U`` lie in a cone, a corner a community."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import pinv
from scipy.sparse import csr_array

from .._typing import Floats, Ints
from ._cone import SOFT_MARGIN, Cone, refine_corners, regress, sample_rows, soft_cone
from ._likelihood import as_affinities, fit_rows
from ._network import Network
from ._spectrum import whitening

NOISELESS = 1e-11  # the share of a squared norm that rounding accounts for
_SAMPLE_A_COMMUNITY = 500
_MOST_CORNERS = 50


class Embedding(NamedTuple):
    """Orthonormal coordinates ``V = S·A·loadings``, in which ``L ≈ V·rayleigh_quotient·Vᵀ``."""

    coordinates: Floats
    loadings: Floats
    rayleigh_quotient: Floats
    noise: float  # the share of L's squared norm that this leaves out

    @property
    def is_exact(self) -> bool:
        return self.noise < NOISELESS

    def connectivity(self, cone: Cone) -> Floats:
        """The rates of edges between the corners of a cone."""
        return np.maximum(cone.corners @ self.rayleigh_quotient @ cone.corners.T, 0)


def embed(network: Network, vectors: Floats) -> Embedding:
    """Place each node by its neighbours' ``vectors``, as a new node would be."""
    embedding = _project(network, vectors, network.operator.times)
    if embedding.noise < 1e-4:  # perhaps a population matrix, which deserves double precision
        for _ in range(2):
            vectors = network.scale[:, None] * embedding.coordinates
            embedding = _project(network, vectors, network.adjacency.dot)
    return embedding


def fit_cone(network: Network, embedding: Embedding) -> tuple[Cone, Floats]:
    """The cone of an embedding, and each node's mix of its corners after a little EM."""
    cone = _robust_cone(network, embedding)
    start = regress(embedding.coordinates.astype(np.float32), cone.corners.astype(np.float32))
    affinities = as_affinities(network, start, embedding.connectivity(cone))
    return cone, fit_rows(network.operator, start, affinities, n_steps=2)


def cone_labels(network: Network, vectors: Floats) -> Ints:
    """Each node's top community in the cone of these vectors."""
    return fit_cone(network, embed(network, vectors))[1].argmax(axis=1)


def is_too_many_for_cone(adjacency: csr_array, n_communities: int) -> bool:
    """Whether a cone's work, which grows with K² a node, would outweigh that on the edges."""
    return n_communities > max(_MOST_CORNERS, adjacency.nnz / adjacency.shape[0])


def _robust_cone(network: Network, embedding: Embedding) -> Cone:
    coordinates = embedding.coordinates
    size = max(_SAMPLE_A_COMMUNITY * coordinates.shape[1], 5000)
    sample = sample_rows(coordinates, size, network.random_keys())
    corners, svm = soft_cone(coordinates[sample], SOFT_MARGIN, network.random)

    # A node's impurity is a sum over its edges, so its variance grows with its degree.
    inverse = pinv(corners)
    members = np.eye(len(corners))[(coordinates[sample] @ inverse).argmax(axis=1)]
    squares = network.squared_weights[sample].T @ members
    impurities = embedding.loadings @ (inverse.sum(axis=1, keepdims=True) - inverse)
    degrees = network.degrees[sample]
    volumes = degrees @ members + 1e-9
    variances = np.einsum("ij,ij,ij->j", squares, impurities, impurities) / volumes
    tolerances = np.sqrt(embedding.noise * degrees * (members @ variances))
    rows = coordinates[sample] / network.scale[sample, None]
    return Cone(refine_corners(corners, rows, members, tolerances), svm)


def _project(network: Network, vectors: Floats, product: Callable[[Floats], Floats]) -> Embedding:
    scale = network.scale[:, None]
    image = scale * product(vectors)
    basis = whitening(image.T @ image, NOISELESS)
    basis = basis[:, basis.any(axis=0)]
    coordinates = image @ basis
    scaled = scale * coordinates
    quotient = scaled.T @ product(scaled)
    noise = 1 - np.square(quotient).sum() / network.squared_norms.sum()
    return Embedding(coordinates, vectors @ basis, (quotient + quotient.T) / 2, max(noise, 0))
