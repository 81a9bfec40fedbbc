"""Communities that the edges and the nodes' attributes show together.

A community has its own chances of each token, as it has of an edge to each community. Both count
by their likelihood, so there is no weight between them to tune.
"""

import numpy as np
from scipy.linalg import svd
from scipy.sparse import csr_array, hstack
from scipy.special import gammaln
from sklearn.preprocessing import normalize

from .._memberships import indicators
from .._typing import Floats, Ints
from ._components import ComponentRule, Factorization, Subnetwork
from ._cone import SOFT_MARGIN, cone_around, regress, sample_rows, soft_cone, unit_rows
from ._embedding import is_too_many_for_cone
from ._judge import Judge
from ._likelihood import (
    as_profiles,
    fit_disjoint,
    for_each_direction,
    log_prior_of,
    shows_overlap,
    token_chances,
    token_prior,
)
from ._local_search import renumber
from ._models import diagonal_scales
from ._network import Network
from ._products import SparseOperator
from ._rules import WithAttributes
from ._words import inverse_frequencies, rescale, singular_vectors

_SMOOTHINGS = (0, 1, 2, 4)  # how often each candidate's attributes are averaged with neighbours'
_SPARE_DIMENSIONS = 16  # from which smoothing may bring up a direction that follows the graph


def fit_attributes(
    whole: Subnetwork,
    rows: SparseOperator,
    tokens: csr_array,
    start: Floats,
    cap: float,
    *,
    is_told: bool,
) -> Factorization:
    """Refine the graph's memberships and the attributes' cones, and keep what saves the most.

    ``rows`` holds the network's A or, for arrows, ``[A, Aᵀ]``.
    """
    network, count = whole.network, start.shape[1]
    counts = set() if is_too_many_for_cone(network.adjacency, count) else {count}
    width = max(counts, default=0) + _SPARE_DIMENSIONS
    embeddings = _smoothed(network, tokens, width) if counts or not is_told else []
    if not is_told:  # also try the numbers after which the singular values fall the most
        values = np.r_[embeddings[1][1], 1e-9][:width]
        counts |= set(2 + np.argsort(values[2:] / values[1:-1])[:2])
    starts = [start] + [
        _cone_mixes(network, vectors[:, :count])
        for vectors, _ in embeddings
        for count in sorted(counts)
        if 1 < count <= vectors.shape[1]
    ]
    fits = [fit_disjoint(rows, mixes, tokens) for mixes in starts]
    partitions = [renumber(posteriors.argmax(axis=1)) for posteriors, _ in fits]
    savings = [_saving(tokens, labels) for labels in partitions]
    posteriors, between = fits[Judge.of(network.adjacency).best(partitions, savings)]
    if not is_told:
        posteriors, between = fit_disjoint(
            rows, posteriors[:, np.unique(posteriors.argmax(axis=1))], tokens
        )

    labels, volumes = renumber(posteriors.argmax(axis=1)), between.sum(axis=1)
    rates = between[:, : len(between)] / np.outer(volumes, volumes)
    scales = diagonal_scales(network.degrees[:, None] * posteriors + 1e-9, rates)
    profiles, ends = as_profiles(between), for_each_direction(posteriors, rows)
    by_token = token_chances(tokens, posteriors)
    by_edge = (ends / (rows.matrix.sum(axis=0) @ ends + 1e-9)) @ profiles.T
    by_edge *= rows.matrix.sum(axis=0)[:, None] + 1e-3
    chances = np.vstack([by_edge, by_token]) if shows_overlap(network, labels) else None
    evidence = np.vstack([ends @ np.log(profiles.T), np.log(by_token)])
    rule = WithAttributes(evidence, log_prior_of(posteriors), chances, scales, len(ends))
    coordinates = unit_rows(network.operator.times(posteriors) + posteriors).astype(float)
    cone = cone_around(coordinates, labels, network.random_keys())
    corners = np.eye(len(scales))  # for a community that is no node's first
    corners[np.unique(posteriors.argmax(axis=1))] = cone.corners
    return Factorization(
        components=[ComponentRule(None, cap, whole.unit, rule)],
        factors=rule(SparseOperator(csr_array(hstack([rows.matrix, tokens])), rows.threads)),
        connectivity=whole.unit * rates / np.outer(scales, scales),
        embedding=coordinates,
        cone=cone._replace(corners=corners),
        is_exact=False,
        n_standing_out=len(scales),
        is_hanging=np.zeros(network.n_nodes, bool),
    )


def _saving(tokens: csr_array, labels: Ints) -> float:
    """How much shorter the communities make the tokens' description: a Dirichlet-multinomial's."""
    prior = token_prior(tokens)

    def log_likelihood(counts: csr_array) -> float:
        own = prior[counts.indices]
        totals = gammaln(prior.sum()) - gammaln(prior.sum() + counts.sum(axis=1))
        return float(np.sum(gammaln(own + counts.data) - gammaln(own)) + totals.sum())

    counts = csr_array(indicators(labels).T @ tokens)
    return log_likelihood(counts) - log_likelihood(csr_array(counts.sum(axis=0)[None]))


def _smoothed(network: Network, tokens: csr_array, width: int) -> list[tuple[Floats, Floats]]:
    """The singular vectors and values of the tokens' tf-idf, after each amount of smoothing."""
    matrix = csr_array(
        normalize(rescale(tokens, np.ones(network.n_nodes), inverse_frequencies(tokens)))
    )
    rows = matrix @ singular_vectors(matrix, width, network.random)[1]
    # A node counts as one of its own neighbours, by the weight of an average edge.
    own = network.adjacency.data.mean()
    embeddings = []
    for n_done in range(max(_SMOOTHINGS) + 1):
        if n_done in _SMOOTHINGS:
            vectors, values, _ = svd(unit_rows(rows), full_matrices=False)
            embeddings.append((vectors, values + 1e-9))
        rows = (network.adjacency @ rows + own * rows) / (network.degrees + own)[:, None]
    return embeddings


def _cone_mixes(network: Network, coordinates: Floats) -> Floats:
    sample = sample_rows(coordinates, 5000, network.random_keys())
    return regress(coordinates, soft_cone(coordinates[sample], SOFT_MARGIN, network.random).corners)
