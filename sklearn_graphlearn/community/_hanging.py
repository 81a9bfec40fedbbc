"""Set aside cliques that hang off a graph, whose eigenvectors would hide its communities."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.csgraph import connected_components

from .._memberships import indicators
from .._typing import Bools, Floats, Ints
from ._embedding import Spectrum, leading_spectrum
from ._network import Network

_SMALL = 0.25  # of an average community's nodes
_LOOSE = 0.1  # the share of its edges that may leave a piece that hangs
_ALIKE = 0.3  # the distance between two nodes of one piece, relative to their length


class Core(NamedTuple):
    """A connected graph without its hanging pieces."""

    network: Network
    spectrum: Spectrum
    # A row a node of the whole graph: itself, or the nodes of the core that its piece hangs from.
    # None where the core is the whole graph.
    attachments: csr_array | None = None
    hanging: Ints = np.empty(0, np.intp)


def find_core(network: Network, n_communities: int, n_needed: int) -> Core:
    """Drop the hanging pieces if ``n_needed`` communities stand out clearly without them."""
    whole = Core(network, leading_spectrum(network, n_communities))
    real = whole.spectrum.above_noise
    if real.sum() <= n_communities and whole.spectrum.delocalized[real].all():
        return whole
    largest = _SMALL * network.n_nodes / n_communities
    hangs = _hanging_nodes(network, whole.spectrum.vectors[:, real], largest)
    if not 0 < hangs.mean() < 0.75:
        return whole
    # What was attached only through a piece goes with it.
    labels = _components(network.adjacency, ~hangs)
    inside = labels == np.bincount(labels).argmax()
    pieces = _components(network.adjacency, ~inside)
    if np.bincount(pieces).max() > 3 * largest:
        return whole
    core = network.subgraph(inside)
    spectrum = leading_spectrum(core, n_communities)
    if spectrum.significant.sum() < n_needed or _still_has_cliques(spectrum):
        return whole
    return Core(
        core, spectrum, _attachments(network.adjacency, inside, pieces), np.flatnonzero(~inside)
    )


def _still_has_cliques(spectrum: Spectrum) -> bool:
    return bool(np.sum(spectrum.above_noise & ~spectrum.delocalized) > 2)


def _hanging_nodes(network: Network, vectors: Floats, largest: float) -> Bools:
    """Group neighbours that the eigenvectors cannot tell apart, and mark small, loose groups."""
    adjacency = network.adjacency
    rows = np.repeat(np.arange(network.n_nodes), np.diff(adjacency.indptr))
    squares = np.einsum("ij,ij->i", vectors, vectors)
    lengths = squares[rows] + squares[adjacency.indices]
    alike = (
        lengths - 2 * network.operator.inner_products(vectors, vectors) < _ALIKE**2 * lengths / 2
    )
    groups = _linked_by(adjacency, alike)
    leaves = groups[rows] != groups[adjacency.indices]
    cuts = np.bincount(groups[rows], adjacency.data * leaves)
    is_loose = cuts < _LOOSE * np.bincount(groups, network.degrees)
    return (is_loose & (np.bincount(groups) <= largest))[groups]


def _linked_by(adjacency: csr_array, entries: Bools) -> Ints:
    """Label the components of the graph that has only these of its entries."""
    kept = adjacency.copy()
    kept.data *= entries
    kept.eliminate_zeros()
    return connected_components(kept, connection="strong")[1]  # which needs no transpose


def _components(adjacency: csr_array, nodes: Bools) -> Ints:
    """Label the components among ``nodes``; every other node is alone."""
    from_nodes = np.repeat(nodes, np.diff(adjacency.indptr))
    return _linked_by(adjacency, from_nodes & nodes[adjacency.indices])


def _attachments(adjacency: csr_array, inside: Bools, pieces: Ints) -> csr_array:
    members, outside = indicators(pieces), (~inside).astype(float)
    ties = members.T @ (diags_array(outside) @ adjacency + diags_array(1 - outside))[:, inside]
    return csr_array(members @ (diags_array(1 / ties.sum(axis=1)) @ ties))
