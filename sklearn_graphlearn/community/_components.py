"""Share the communities among a graph's components, fit each, and put the fits side by side."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import block_diag
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, connected_components

from .._grouping import group
from .._threads import Threads
from .._typing import Bools, Floats, Ints
from ._cone import Cone, fit_svm, sample_rows, unit_rows
from ._embedding import Spectrum
from ._hanging import Core, find_core
from ._methods import (
    ComponentFit,
    adjacency_eigenpairs,
    fit_paper,
    fit_partition,
    fit_robust,
    fit_whole,
)
from ._network import Network, capped, dispersion_of
from ._products import SparseOperator, with_values
from ._search import PartitionSearch

_FRAGMENT = 0.1  # a component with less than this share of an average community's nodes


class ComponentRule(NamedTuple):
    """How to place nodes by their edges to one component."""

    nodes: Ints | None  # None for all
    cap: float  # on edge weights
    unit: float  # the weight that counts as one edge
    rule: Callable[[SparseOperator], Floats]
    attachments: csr_array | None = None  # as in `Core`

    def factors(self, edges: csr_array, threads: Threads) -> Floats:
        edges = edges if self.nodes is None else edges[:, self.nodes]
        factors = self.place(SparseOperator(capped(edges, self.cap) / self.unit, threads))
        factors[np.diff(edges.indptr) == 0] = 0
        return factors

    def place(self, rows: SparseOperator) -> Floats:
        """The factors of nodes whose edges are already capped and scaled."""
        if self.attachments is not None:
            rows = SparseOperator(rows.matrix @ self.attachments, rows.threads)
        return self.rule(rows)


class Factorization(NamedTuple):
    """``A ≈ factors·connectivity·factorsᵀ``, perhaps with fewer communities than were asked for."""

    components: list[ComponentRule]
    factors: Floats
    connectivity: Floats
    embedding: Floats
    cone: Cone
    is_exact: bool
    n_standing_out: int
    is_hanging: Bools


class Subnetwork(NamedTuple):
    """Some of a graph's components, with their weights divided by ``unit``."""

    nodes: Ints
    unit: float
    network: Network

    @classmethod
    def of(
        cls, adjacency: csr_array, nodes: Ints, threads: Threads, random: np.random.Generator
    ) -> Self:
        among = adjacency if len(nodes) == adjacency.shape[0] else adjacency[nodes][:, nodes]
        unit = float(among.data.mean())
        if np.ptp(among.data):  # weights that vary less than counts would carry more evidence
            unit *= min(dispersion_of(with_values(among, among.data / unit)), 1)
        return cls(nodes, unit, Network(with_values(among, among.data / unit), threads, random))


class PartFit(NamedTuple):
    """The fit of some of a graph's components."""

    part: Subnetwork
    fit: ComponentFit
    core: Core | None = None


def fit_parts(parts: list[Subnetwork], n_communities: int, method: str) -> list[PartFit]:
    """Share K communities among the components, and fit those that get some."""
    return (_by_paper if method == "paper" else _by_cones)(parts, n_communities)


def fit_by_search(part: Subnetwork, n_communities: int) -> PartFit:
    """Fit with no cone, in a time that grows only in proportion to K."""
    search = PartitionSearch(part.network)
    labels = search.best_partition(n_communities)
    fit = fit_partition(part.network, labels)
    return PartFit(part, fit._replace(n_standing_out=search.n_standing_out(labels)))


def fit_left_out(adjacency: csr_array, fitted: list[PartFit], most: int) -> list[PartFit]:
    """Give a community to each component without one; lone edges, and any past ``most``, share."""
    is_left = np.diff(adjacency.indptr) > (adjacency.diagonal() > 0)
    is_left[np.concatenate([each.part.nodes for each in fitted])] = False
    if not is_left.any():
        return []
    network = fitted[0].part.network
    part = Subnetwork.of(
        adjacency, np.flatnonzero(is_left), network.operator.threads, network.random
    )
    labels = connected_components(part.network.adjacency, connection="strong")[1]
    sizes = np.bincount(labels)
    ranks = np.argsort(np.argsort(-sizes, kind="stable"))
    last = min(int(np.sum(sizes > 2)), most)
    return [PartFit(part, fit_whole(part.network, ranks.clip(max=last)[labels]))]


def assemble(
    fitted: list[PartFit], n_nodes: int, cap: float, random: np.random.Generator
) -> Factorization:
    """Put the fits side by side."""
    components, factors, blocks, is_hanging = [], [], [], np.zeros(n_nodes, bool)
    for (nodes, unit, network), fit, core in fitted:
        attachments = core and core.attachments
        own = None if len(nodes) == n_nodes else nodes
        components.append(ComponentRule(own, cap, unit, fit.rule, attachments))
        factors.append(components[-1].place(network.operator))
        blocks.append(fit.coordinates if attachments is None else attachments @ fit.coordinates)
        is_hanging[nodes[core.hanging if core else []]] = True
    groups, fits = [part.nodes for part, _, _ in fitted], [fit for _, fit, _ in fitted]
    coordinates = _side_by_side(blocks, groups, n_nodes)
    return Factorization(
        components,
        _side_by_side(factors, groups, n_nodes),
        block_diag(*(part.unit * fit.connectivity for part, fit, _ in fitted)),
        unit_rows(coordinates),
        _joint_cone(fits, coordinates, random),
        min(fit.is_exact for fit in fits),  # all() would abandon the generator
        sum(fit.n_standing_out or len(fit.connectivity) for fit in fits),
        is_hanging,
    )


def _by_paper(parts: list[Subnetwork], n_communities: int) -> list[PartFit]:
    """Take eigenvectors by component: Lanczos would miss an eigenvalue that several share."""
    pairs = [adjacency_eigenpairs(part.network, n_communities) for part in parts]
    claims = [
        (-abs(value) * parts[index].unit, index)
        for index, (values, _) in enumerate(pairs)
        for value in values.tolist()
    ]
    return [
        PartFit(part, fit_paper(part.network, values[:share], vectors[:, :share]))
        for part, (values, vectors), share in zip(
            parts, pairs, _award(claims, n_communities), strict=False
        )
        if share
    ]


def _by_cones(parts: list[Subnetwork], n_communities: int) -> list[PartFit]:
    n_needed = n_communities - len(parts) + 1  # each other component may take one
    cores = [find_core(part.network, n_communities, n_needed) for part in parts]
    shares = _share_communities([core.spectrum for core in cores], n_communities)
    return [
        PartFit(part, fit_robust(core.network, core.spectrum, share), core)
        for part, core, share in zip(parts, cores, shares, strict=False)
        if share
    ]


def large_components(adjacency: csr_array, n_communities: int | None) -> list[Ints]:
    """The nodes of up to K components, or of any number, largest first, without fragments."""
    n_nodes, fragment = adjacency.shape[0], min(0.02, _FRAGMENT / (n_communities or 1))
    lengths = np.diff(adjacency.indptr)
    reached = breadth_first_order(adjacency, lengths.argmax(), return_predecessors=False)
    if len(reached) > max(0.999, 1 - fragment) * n_nodes:  # the usual case
        return [np.flatnonzero(np.bincount(reached, minlength=n_nodes))]
    # Strong components need no transpose.
    labels = connected_components(adjacency, connection="strong")[1]
    sizes = np.bincount(labels, weights=lengths > 0)
    largest = np.lexsort((-np.bincount(labels, weights=lengths), -sizes))[:n_communities]
    starts, nodes = group(labels, len(sizes))
    kept = largest[sizes[largest] > fragment * sizes.max()]
    return [nodes[starts[label] : starts[label + 1]] for label in kept]


def _share_communities(spectra: list[Spectrum], n_communities: int) -> Ints:
    """Give each community in turn to the component where it would be largest.

    Whole components and clear splits go first, then cliques, then splits that may be noise.
    """
    claims = []
    for component, spectrum in enumerate(spectra):
        n_clear = max(int(spectrum.significant.sum()), 1)
        n_real = max(int(np.sum(spectrum.above_noise)), 1)
        for count, magnitude in enumerate(spectrum.magnitudes.tolist(), start=1):
            doubt = (count > n_clear) + (count > n_real) + (magnitude < 1e-4)
            claims.append((doubt, -len(spectrum.vectors) / count, component))
    return _award(claims, n_communities)


def _award(claims: list[Any], n_communities: int) -> Ints:
    """How many of the K lowest claims each component has; a claim ends in its component."""
    return np.bincount([claim[-1] for claim in sorted(claims)[:n_communities]])


def _side_by_side(blocks: list[Floats], groups: list[Ints], n_nodes: int) -> Floats:
    """Each block in columns of its own, on its group's rows."""
    if len(blocks[0]) == n_nodes:
        return blocks[0]
    whole = np.zeros((n_nodes, sum(block.shape[1] for block in blocks)))
    start = 0
    for block, nodes in zip(blocks, groups, strict=False):
        whole[nodes, start : start + block.shape[1]] = block
        start += block.shape[1]
    return whole


def _joint_cone(fits: list[ComponentFit], coordinates: Floats, random: np.random.Generator) -> Cone:
    if len(fits) == 1:
        return fits[0].cone
    sample = sample_rows(coordinates, 1000, random.exponential(size=len(coordinates)))
    points = unit_rows(coordinates[sample])
    svm = fit_svm(points[points.any(axis=1)], max(fit.cone.svm.nu for fit in fits))
    return Cone(block_diag(*(fit.cone.corners for fit in fits)), svm)
