"""Communities that the edges and the nodes' attributes show together.

A community has its own chances of each token, as it has of an edge to each community. Both count
by their likelihood, so there is no weight between them to tune. An attribute that does not follow
the graph is left out: it could only draw the fit to groups that have nothing to do with the edges.
"""

import numpy as np
from scipy.linalg import svd
from scipy.sparse import csc_array, csr_array, diags_array, hstack
from scipy.special import gammaln, ndtr, rel_entr
from sklearn.preprocessing import normalize

from .._memberships import indicators
from .._typing import Bools, Floats, Ints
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
from ._tokens import Tokenizer
from ._words import inverse_frequencies, rescale, singular_vectors

_SMOOTHINGS = (0, 1, 2, 4)  # how often each candidate's attributes are averaged with neighbours'
_SPARE_DIMENSIONS = 16  # from which smoothing may bring up a direction that follows the graph
_BEYOND_CHANCE = 3.0  # standard errors
_TESTED_EDGES = 50_000
_TESTED_DIRECTIONS = 8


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


def follow_graph(network: Network, tokens: csr_array, tokenizer: Tokenizer) -> Bools:
    """Which tokens come from a column in which neighbours are more alike, or less, than others.

    Columns are tested one by one, by Moran's I. Those that are too weak alone, as most words are,
    are then tested together, by their leading singular vectors.
    """
    if not (neighbors := _draw_neighbors(network, tokens.shape[0])).nnz:
        return np.zeros(tokens.shape[1], bool)
    judge = Judge.of(neighbors)
    columns, shares = tokenizer.columns, tokens.sum(axis=0) / tokens.shape[0]
    by_column = indicators(columns)
    # A column's tokens exclude each other, which sets the squared norm of their covariance.
    norms = shares**2 @ by_column - 2 * shares**3 @ by_column + (shares**2 @ by_column) ** 2
    follows = _is_beyond_chance(judge, _likeness(judge, tokens) @ by_column, norms)
    # The ranges of a number are alike if they are near, so it is also tested by their rank.
    follows |= _are_smooth(judge, csr_array(tokens @ diags_array(tokenizer.ranks) @ by_column))
    is_held = tokens.sum(axis=0) > 1
    if (rest := tokens[:, ~follows[columns] & is_held]).nnz:
        directions = rest @ singular_vectors(rest, _TESTED_DIRECTIONS, network.random)[1]
        follows |= _are_smooth(judge, csr_array(directions)).any()
    return follows[columns] & is_held


def telling_tokens(tokens: csr_array, members: csc_array) -> list[Ints]:
    """Each community's tokens that are commoner in it by more than chance, the surest first."""
    shares, ranked = tokens.sum(axis=0) / tokens.shape[0], []
    for size, counts in zip(members.sum(axis=0), csr_array(members.T @ tokens), strict=True):
        found, expected = counts.data, size * shares[counts.indices]
        gains = rel_entr(found, expected) + rel_entr(size - found, size - expected)
        order = np.argsort(-gains, kind="stable")
        is_telling = (found > expected) & (2 * gains > _BEYOND_CHANCE**2)
        ranked.append(counts.indices[order[is_telling[order]]])
    return ranked


def _likeness(judge: Judge, features: csr_array) -> Floats:
    """Each feature's products along the edges, less what shuffling it would give."""
    degrees, total = judge.graph.volumes, judge.graph.volumes.sum()
    products = features.multiply(judge.graph.to_matrix() @ features).sum(axis=0)
    without_loops = _variances(features) * (degrees @ degrees)
    return products - ((degrees @ features) ** 2 - without_loops) / total


def _variances(features: csr_array) -> Floats:
    return features.power(2).mean(axis=0) - features.mean(axis=0) ** 2


def _are_smooth(judge: Judge, features: csr_array) -> Bools:
    return _is_beyond_chance(judge, _likeness(judge, features), _variances(features) ** 2)


def _is_beyond_chance(judge: Judge, likeness: Floats, squared_variances: Floats) -> Bools:
    # One edge's worth is added, or a rare token would pass by a single coincidence.
    variances = 2 * judge.dispersion * judge.graph.volumes.sum() * squared_variances + 2**2
    n_tests = max(np.count_nonzero(squared_variances), 1)
    return n_tests * ndtr(-np.abs(likeness) / np.sqrt(variances)) < ndtr(-_BEYOND_CHANCE)


def _draw_neighbors(network: Network, n_rows: int) -> csr_array:
    """A graph of random edges or, among a rectangle's rows, of pairs that share a column."""
    ids, edges = network.canonical_ids, network.adjacency[:n_rows].tocoo()
    order = np.argsort(ids[edges.row] * network.n_nodes + ids[edges.col])  # in any order of nodes
    order = network.random.permutation(order)
    near, far, weights = edges.row[order], edges.col[order], edges.data[order]
    if n_rows < network.n_nodes:
        by_column = np.argsort(ids[far], kind="stable")
        firsts = network.random.permutation(np.flatnonzero(np.diff(far[by_column]) == 0))
        near, far = near[by_column[firsts]], near[by_column[firsts + 1]]
        weights = weights[by_column[firsts]]
    drawn = np.flatnonzero(ids[near] < ids[far])[:_TESTED_EDGES]  # each edge once
    upper = csr_array((weights[drawn], (near[drawn], far[drawn])), shape=(n_rows, n_rows))
    return upper + upper.T
