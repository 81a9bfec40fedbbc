"""Which attributes follow the graph, and which tell each community apart.

An attribute that does not follow it could only draw the fit to groups that have nothing to do with
the edges. The test takes the columns one by one, and then those that were too weak alone, as most
words are, together.
"""

import numpy as np
from scipy.sparse import csc_array, csr_array, diags_array, hstack
from scipy.special import ndtr, rel_entr

from .._memberships import indicators
from .._typing import Bools, Ints
from ._network import Network
from ._tokens import Tokenizer

_BEYOND_CHANCE = 3.5  # standard errors
_TESTED_EDGES = 20_000
_N_REPAIRINGS = 4


def follow_graph(network: Network, tokens: csr_array, tokenizer: Tokenizer) -> Bools:
    """Which tokens come from a column in which neighbours are more alike, or less, than others."""
    # The ranges of a number are alike if they are near, so it is tested by their rank.
    columns, ranks = tokenizer.columns, tokenizer.ranks
    features = hstack([tokens[:, ranks == 0], tokens @ diags_array(ranks) @ indicators(columns)])
    sources = np.r_[columns[ranks == 0], : columns.max() + 1]
    follows = _correlate(csr_array(features), sources, *_draw_neighbors(network, tokens.shape[0]))
    return follows[columns] & (tokens.sum(axis=0) > 1)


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


def _correlate(features: csr_array, columns: Ints, near: Ints, far: Ints) -> Bools:
    """Whether neighbours are more alike, or less, than ends of different edges."""
    others = sum(features[np.roll(far, shift + 1)] for shift in range(_N_REPAIRINGS))
    gaps = features[near].multiply(features[far] - others / _N_REPAIRINGS) @ indicators(columns)
    scores = gaps.sum(axis=0) / np.sqrt(gaps.power(2).sum(axis=0) + 1)
    is_clear = ndtr(-np.abs(scores)) * len(scores) < ndtr(-_BEYOND_CHANCE)
    rest = gaps @ ~is_clear
    return is_clear | (abs(rest.sum()) > _BEYOND_CHANCE * np.linalg.norm(rest))


def _draw_neighbors(network: Network, n_rows: int) -> tuple[Ints, Ints]:
    """The ends of random edges or, among a rectangle's rows, pairs that share a column."""
    ids, (near, far) = network.canonical_ids, network.adjacency[:n_rows].tocoo().coords
    order = np.argsort(ids[near] * network.n_nodes + ids[far])  # whatever the nodes' order
    near, far = np.array([near, far])[:, network.random.permutation(order)]
    if n_rows < network.n_nodes:
        by_column = np.argsort(ids[far], kind="stable")
        firsts = network.random.permutation(np.flatnonzero(np.diff(far[by_column]) == 0))
        near, far = near[by_column[firsts]], near[by_column[firsts + 1]]
    drawn = np.flatnonzero(ids[near] < ids[far])[:_TESTED_EDGES]  # each edge once
    return near[drawn], far[drawn]
