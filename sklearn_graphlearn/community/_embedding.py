"""Embeddings: K vectors U for which the rows of ``A @ U`` lie in a cone, a corner a community.

They are the leading eigenvectors of a normalised adjacency matrix, as far as those stand out.
"""

from collections.abc import Callable, Generator
from contextlib import closing
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh, pinv
from scipy.sparse import csr_array

from .._typing import Bools, Floats, Ints
from ._cone import SOFT_MARGIN, Cone, refine_corners, regress, sample_rows, soft_cone
from ._likelihood import as_affinities, fit_rows
from ._network import Network
from ._products import empty_block

DENSE_NODES = 200  # up to here a full decomposition is the fastest
_SPARE_VECTORS = 6
_MAX_PRODUCTS = 40
_FAIR_SHARE = 0.3  # of an average community
NOISELESS = 1e-11  # the share of a squared norm that rounding accounts for
_SAMPLE_A_COMMUNITY = 500
_MOST_CORNERS = 50


class Spectrum(NamedTuple):
    """Eigenvectors of L, by falling magnitude; the last few are rough."""

    magnitudes: Floats
    vectors: Floats  # times the network's scale, so a node's value does not grow with its degree
    above_noise: Bools
    delocalized: Bools  # over a fair share of the graph, and not on a clique or two
    significant: Bools  # both, and above noise by more than its largest eigenvalue strays

    @property
    def rank(self) -> int | None:
        """How many communities the eigenvalues show, or None if they do not come down to noise."""
        return None if self.above_noise[-2:].any() else int(self.significant.sum())


def leading_spectrum(network: Network, n_communities: int) -> Spectrum:
    """Find ``n_communities`` eigenvectors, and a few rough ones after them."""
    width = n_communities + _SPARE_VECTORS
    if network.n_nodes <= max(DENSE_NODES, 3 * width):
        scale = network.scale[:, None]
        values, vectors = np.linalg.eigh(scale * network.adjacency.toarray() * scale.T)
        # Of a bipartite graph's pairs, the positive one goes first.
        leading = np.lexsort((-values, -np.abs(values).round(10)))[:width]
        magnitudes, vectors = np.abs(values[leading]), scale * vectors[:, leading]
        return _classify(network, magnitudes, vectors, n_communities)

    with closing(_filtered_iteration(network, width)) as steps:
        for magnitudes, vectors, residuals in steps:  # noqa: B007
            tolerance = max(0.15 * (magnitudes[n_communities - 1] - magnitudes[-1]), 1e-3)
            if residuals[:n_communities].max() <= tolerance:
                break
    return _classify(network, magnitudes, vectors, n_communities)


def gram(vectors: Floats, weights: Floats) -> Floats:
    """The weighted inner products of the columns."""
    return ((vectors * weights.astype(vectors.dtype)[:, None]).T @ vectors).astype(float)


def whitening(products: Floats, resolution: float) -> Floats:
    """The matrix that makes vectors with these inner products orthonormal, or zero if redundant."""
    norms = np.sqrt(np.maximum(products.diagonal(), 1e-60))
    squares, rotation = eigh(products / np.outer(norms, norms))
    gain = (squares > resolution) / np.sqrt(np.maximum(squares, resolution))
    return rotation * gain / norms[:, None]


def _filtered_iteration(network: Network, width: int) -> Generator[tuple[Floats, ...], None, None]:
    """Yield ever better magnitudes, vectors and residuals, by Chebyshev subspace iteration.

    It runs on ``S²·A``, which has the eigenvalues of L. A product with 16 vectors costs little more
    than with one. Unlike Lanczos, a block also finds repeated eigenvalues, and is of use when it
    is stopped early, as it must be where there is no gap to converge to.
    """
    step = (network.scale**2).astype(np.float32)
    block = network.random_block(width)
    image, scratch = empty_block(*block.shape), empty_block(*block.shape)
    network.operator.multiply(block, step, 0, image)
    # The filter stays within ±1 on [-edge, edge]; its gain at the top must fit single precision.
    top, edge, log_gain = 1.0, min(2 * np.sqrt(network.squared_norms.mean()), 0.7), 7.0
    image /= np.float32(edge)
    n_products = 0
    while n_products < _MAX_PRODUCTS:
        degree = int(np.clip(log_gain / np.arccosh(max(top / edge, 1.01)), 1, 9))
        for _ in range(degree - 1):
            network.operator.multiply(image, step * np.float32(2 / edge), -1, block)
            block, image = image, block
        block, image = image, block
        network.operator.multiply(block, step, 0, image)
        n_products += degree

        # Rayleigh-Ritz on L², since on L noise of both signs would cancel and hide its size.
        basis = whitening(gram(block, 1 / step), 1e-6)
        weighted = np.divide(image, step[:, None], out=scratch).T
        squares, rotation = eigh(basis.T @ (weighted @ image) @ basis)
        squares, rotation = np.maximum(squares[::-1], 0), basis @ rotation[:, ::-1]
        inside = np.square(basis.T @ (weighted @ block) @ rotation).sum(axis=0)
        top, edge, log_gain = np.sqrt(squares[0]), max(np.sqrt(squares[-1]), 1e-3), 13.0
        np.matmul(block, rotation.astype(np.float32), out=scratch)
        np.matmul(image, (rotation / edge).astype(np.float32), out=block)
        block, image, scratch = scratch, block, image
        yield np.sqrt(squares), block, np.sqrt(np.maximum(squares - inside, 0))


def _classify(
    network: Network, magnitudes: Floats, vectors: Floats, n_communities: int
) -> Spectrum:
    # What the eigenvectors so far leave of L is noise, whose eigenvalues end at twice its row norm.
    squared_norms = network.squared_norms
    remaining = np.maximum(squared_norms.sum() - np.cumsum(magnitudes**2), 0)
    noise_edge = 2 * np.sqrt(remaining * (squared_norms @ squared_norms)) / squared_norms.sum()
    above_noise = np.logical_and.accumulate(
        magnitudes > np.maximum(noise_edge, 1e-4 * magnitudes[0])
    )

    weights = (network.degrees / network.degrees.sum()).astype(vectors.dtype)
    squares = np.square(vectors / np.abs(vectors).max())
    share_of_graph = (weights @ squares) ** 2 / np.maximum(weights @ np.square(squares), 1e-30)
    delocalized = share_of_graph * n_communities > _FAIR_SHARE
    is_beyond_doubt = magnitudes > noise_edge * (1 + network.n_nodes**-0.5)
    significant = above_noise & delocalized & is_beyond_doubt
    return Spectrum(magnitudes, vectors, above_noise, delocalized, significant)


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
