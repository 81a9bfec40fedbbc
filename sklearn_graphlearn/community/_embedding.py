"""Embeddings: K vectors U for which the rows of ``A @ U`` lie in a cone, a corner a community."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._typing import Floats
from ._network import Network
from ._spectrum import whitening

NOISELESS = 1e-11  # the share of a squared norm that rounding accounts for


class Embedding(NamedTuple):
    """Orthonormal coordinates ``V = S·A·loadings``, in which ``L ≈ V·rayleigh_quotient·Vᵀ``."""

    coordinates: Floats
    loadings: Floats
    rayleigh_quotient: Floats
    noise: float  # the share of L's squared norm that this leaves out

    @property
    def is_exact(self) -> bool:
        return self.noise < NOISELESS


def embed(network: Network, vectors: Floats) -> Embedding:
    """Place each node by its neighbours' ``vectors``, as a new node would be."""
    embedding = _project(network, vectors, network.operator.times)
    if embedding.noise < 1e-4:  # perhaps a population matrix, which deserves double precision
        for _ in range(2):
            vectors = network.scale[:, None] * embedding.coordinates
            embedding = _project(network, vectors, network.adjacency.dot)
    return embedding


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
