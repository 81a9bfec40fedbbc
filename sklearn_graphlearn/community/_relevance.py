"""Which attributes follow the graph, and which tell each community apart.

An attribute that does not follow it could only draw the fit to groups that have nothing to do with
the edges.
"""

import numpy as np
from scipy.sparse import csc_array, csr_array, diags_array
from scipy.special import ndtr, rel_entr

from .._memberships import indicators
from .._typing import Bools, Floats, Ints
from ._judge import Judge
from ._network import Network
from ._tokens import Tokenizer
from ._words import singular_vectors

_BEYOND_CHANCE = 3.0  # standard errors
_TESTED_EDGES = 50_000
_TESTED_DIRECTIONS = 8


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
