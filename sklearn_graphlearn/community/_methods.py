"""The two methods, each a route through the same stages: embedding, cone, regression."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import eigsh

from .._grouping import sum_by
from .._memberships import indicators
from .._typing import Floats, Ints
from ._cone import Cone, cone_around, exact_cone, paper_cone, unit_rows
from ._embedding import DENSE_NODES, Embedding, Spectrum, embed, fit_cone
from ._likelihood import (
    as_affinities,
    as_profiles,
    fit_disjoint,
    fit_rows,
    log_prior_of,
    refit_connectivity,
    shows_overlap,
)
from ._models import diagonal_scales
from ._network import Network
from ._rules import MembershipRule, MixedMembership, Regression, SingleMembership
from ._search import PartitionSearch

_NEARLY_EXACT = 0.01  # of the graph's squared norm
_UNEXPLAINED = 0.4  # of the rate of edges between a partition's communities


class ComponentFit(NamedTuple):
    """``A ≈ F·connectivity·Fᵀ``, where ``rule`` gives F."""

    coordinates: Floats
    cone: Cone
    connectivity: Floats
    rule: MembershipRule
    is_exact: bool = False
    n_standing_out: int | None = None  # None for all


def adjacency_eigenpairs(network: Network, n_communities: int) -> tuple[Floats, Floats]:
    """Up to K eigenvalues of A itself, by falling magnitude, and their vectors."""
    adjacency = network.adjacency
    if network.n_nodes <= max(DENSE_NODES, 3 * n_communities):
        values, vectors = np.linalg.eigh(adjacency.toarray())
    else:
        start = network.random_keys()
        values, vectors = eigsh(adjacency, n_communities, which="LM", v0=start, tol=1e-6)
    leading = np.argsort(-np.abs(values))[:n_communities]
    leading = leading[np.abs(values[leading]) > 1e-9 * np.abs(values).max()]
    return values[leading], vectors[:, leading]


def fit_paper(network: Network, values: Floats, vectors: Floats) -> ComponentFit:
    """SVM-cone as published, on eigenvectors of A itself."""
    noise = 1 - values @ values / network.squared_weights.data.sum()
    embedding = Embedding(vectors, vectors / values, np.diag(values), noise)
    cone = exact_cone(vectors) if embedding.is_exact else paper_cone(vectors, network.random)
    return _by_regression(embedding, cone)


def fit_robust(network: Network, spectrum: Spectrum, n_communities: int) -> ComponentFit:
    """Fit a connected graph by its cone, unless the judge prefers a partition from the search."""
    leading = embed(network, spectrum.vectors[:, :n_communities])
    if leading.is_exact:
        return _by_regression(leading, exact_cone(leading.coordinates))
    if n_communities == 1:
        return fit_whole(network, np.zeros(network.n_nodes, np.intp))

    cone, mixes = fit_cone(network, leading)
    if spectrum.above_noise.sum() == n_communities:  # what the cone leaves out is noise
        return _with_rule(network, leading, cone, mixes)
    search, labels = PartitionSearch(network), mixes.argmax(axis=1)
    best = search.best_partition(n_communities, labels) if leading.noise > _NEARLY_EXACT else labels
    is_cones = np.array_equal(best, labels)
    fit = _with_rule(network, leading, cone, mixes) if is_cones else fit_partition(network, best)
    # Description length misses communities that are faint, or that are not denser inside.
    return fit._replace(n_standing_out=max(search.n_standing_out(best), spectrum.rank or 0))


def fit_whole(network: Network, labels: Ints) -> ComponentFit:
    """Communities with no edge between them: a node's one factor is its degree."""
    members = indicators(labels).toarray()
    cone = cone_around(members, labels, network.random_keys())
    connectivity = np.diag(1 / sum_by(labels, network.degrees))
    return ComponentFit(members, cone, connectivity, Regression(members, cone.corners))


def fit_partition(network: Network, labels: Ints) -> ComponentFit:
    """Let the nodes of a partition overlap, if the graph shows that they do."""
    members = indicators(labels, np.float32).toarray()
    counts = network.operator.times(members)
    volumes = sum_by(labels, network.degrees)
    between = (indicators(labels, counts.dtype).T @ counts).astype(float)
    rates = _symmetric_rates(between, volumes)
    outside = (between.sum() - between.trace() + 1) / (volumes.sum() ** 2 - volumes @ volumes + 1)
    rule: MembershipRule
    if shows_overlap(network, labels):
        # Overlap accounts for some of the edges between communities.
        planted = np.maximum(np.diag(rates.diagonal()), _UNEXPLAINED * outside)
        votes = counts**2
        mixes = fit_rows(network.operator, votes, as_affinities(network, votes, planted), n_steps=5)
        connectivity = refit_connectivity(network.operator, mixes, mixes, planted).astype(float)
        connectivity = (connectivity + connectivity.T) / 2
        affinities = as_affinities(network, mixes, planted)
        scales = diagonal_scales(mixes, connectivity)
        rule = MixedMembership(unit_rows(mixes, 1), None, affinities, scales)
    else:
        planted = np.maximum(np.diag(rates.diagonal()), outside)
        rule, connectivity = _single_rule(network, members, planted, rates)
    coordinates = counts / np.sqrt(volumes, dtype=np.float32) * network.scale[:, None]
    return ComponentFit(
        coordinates, cone_around(coordinates, labels, network.random_keys()), connectivity, rule
    )


def _with_rule(network: Network, embedding: Embedding, cone: Cone, mixes: Floats) -> ComponentFit:
    """Allow mixed memberships only if the graph shows them: else noise would pass for overlap."""
    rule: MembershipRule
    if shows_overlap(network, mixes.argmax(axis=1)):
        connectivity = embedding.connectivity(cone)
        affinities = as_affinities(network, mixes, connectivity)
        loadings, scales = (
            embedding.loadings.astype(np.float32),
            diagonal_scales(mixes, connectivity),
        )
        rule = MixedMembership(loadings, cone.corners, affinities, scales)
    else:
        posteriors, between = fit_disjoint(network.operator, mixes)
        rates = _symmetric_rates(between, between.sum(axis=0))
        rule, connectivity = _single_rule(network, posteriors, rates, rates)
    return ComponentFit(embedding.coordinates, cone, connectivity, rule)


def _symmetric_rates(between: Floats, volumes: Floats) -> Floats:
    """The weight between each two communities, a unit of degree at each end."""
    return (between + between.T) / (2 * np.outer(volumes, volumes))


def _single_rule(
    network: Network, posteriors: Floats, model_rates: Floats, rates: Floats
) -> tuple[SingleMembership, Floats]:
    """Place nodes by ``model_rates``; give B from the measured ``rates``, a unit of degree."""
    factors = network.degrees[:, None] * posteriors
    scales, volumes = diagonal_scales(factors, rates), factors.sum(axis=0)
    profiles = as_profiles(model_rates * np.outer(volumes, volumes))
    rule = SingleMembership(posteriors, profiles, log_prior_of(posteriors), scales)
    return rule, rates / np.outer(scales, scales)


def _by_regression(embedding: Embedding, cone: Cone) -> ComponentFit:
    connectivity = embedding.connectivity(cone)
    connectivity[connectivity < 1e-10 * connectivity.max()] = 0  # rounding
    rule = Regression(embedding.loadings, cone.corners)
    return ComponentFit(embedding.coordinates, cone, connectivity, rule, embedding.is_exact)
