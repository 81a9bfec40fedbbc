"""Which attributes follow the graph, and which tell each community apart.

An attribute that does not follow it could only draw the fit to groups that have nothing to do with
the edges. Each test takes the columns one by one, and then those that were too weak alone, as most
words are, together.
"""

import numpy as np
from scipy.sparse import csc_array, csr_array, diags_array, hstack
from scipy.special import chdtrc, ndtr, rel_entr

from .._memberships import indicators
from .._typing import Bools, Floats, Ints
from ._local_search import renumber
from ._network import Network
from ._tokens import Tokenizer

_BEYOND_CHANCE = 3.5  # standard errors
_TESTED_EDGES = 20_000
_N_REPAIRINGS, _N_SHUFFLES = 4, 40


def follow_graph(network: Network, labels: Ints, tokens: csr_array, tokenizer: Tokenizer) -> Bools:
    """Which tokens come from a column that differs among ``labels``, or along edges.

    The first test is the stronger, unless the edges alone are too few to show their communities.
    """
    columns, ids = tokenizer.columns, np.argsort(network.canonical_ids[: len(labels)])
    by_labels = _differ(tokens[ids], renumber(labels[ids]), columns, network.random)
    # The ranges of a number are alike if they are near, so it is tested by their rank.
    ranks = tokenizer.ranks
    features = hstack([tokens[:, ranks == 0], tokens @ diags_array(ranks) @ indicators(columns)])
    sources = np.r_[columns[ranks == 0], : columns.max() + 1]
    by_edges = _correlate(csr_array(features), sources, *_draw_neighbors(network, len(labels)))
    return (by_labels | by_edges)[columns] & (tokens.sum(axis=0) > 1)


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


def _differ(tokens: csr_array, labels: Ints, columns: Ints, random: np.random.Generator) -> Bools:
    """A G-test of each column against the labels; the rest are tested against shuffled labels."""
    totals, shares = tokens.sum(axis=0), np.bincount(labels) / len(labels)

    def deviances(labels: Ints) -> Floats:
        counts = (indicators(labels).T @ tokens).tocoo()
        terms = rel_entr(counts.data, shares[counts.row] * totals[counts.col])
        return 2 * np.bincount(columns[counts.col], terms, columns.max() + 1)

    found, degrees = deviances(labels), np.bincount(columns) * max(len(shares) - 1, 1)
    is_clear = chdtrc(degrees, found) * len(found) < ndtr(-_BEYOND_CHANCE)
    by_chance = [deviances(random.permutation(labels)) @ ~is_clear for _ in range(_N_SHUFFLES)]
    # Their sum has a long right tail, hence one more standard error.
    limit = np.mean(by_chance) + (_BEYOND_CHANCE + 1) * np.std(by_chance) + 1
    return is_clear | (found @ ~is_clear > limit)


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
