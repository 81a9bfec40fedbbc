"""Refine a cone's factors under ``A ~ Poisson(F·C·Fᵀ)``, for mixed or for disjoint communities."""

import numpy as np
from scipy.linalg import block_diag
from scipy.sparse import csr_array

from .._memberships import indicators
from .._typing import Floats, Ints
from ._cone import unit_rows
from ._local_search import renumber
from ._network import Network
from ._products import SparseOperator, as_block, with_values

_FLOOR = 0.01  # EM cannot leave a zero, so every start and every rate gets this much of the mean
_MEAN_FIELD_STEPS = 10
_MIXTURE_STEPS = 30


def column_sums(block: Floats) -> Floats:
    return np.ones(len(block), block.dtype) @ block


def floored_shares(mixes: Floats) -> Floats:
    """Positive rows that sum to about 1."""
    return unit_rows(mixes.astype(np.float32, copy=False), 1) + np.float32(_FLOOR / mixes.shape[1])


def fit_rows(rows: SparseOperator, start: Floats, affinities: Floats, n_steps: int) -> Floats:
    """Fit each row's factors f by EM, for entries that are ``Poisson(affinities @ f)``."""
    n_columns = start.shape[1]
    # A sparse Dirichlet prior takes about this from each count in variational Bayes, which clears
    # away the small memberships that chance alone would explain.
    discount = max(0.5 - 1.5 / n_columns, 0)
    block, right = as_block(floored_shares(start)), as_block(affinities)
    scale = 1 / column_sums(right)[:n_columns]
    for _ in range(n_steps):
        rows.em_step(block, right, scale, discount)
    return block[:, :n_columns]


def as_affinities(network: Network, mixes: Floats, connectivity: Floats) -> Floats:
    """F·C, for factors F in the proportions of ``mixes`` that account for the nodes' degrees."""
    mixes = floored_shares(mixes)
    degrees = network.degrees.astype(np.float32)
    sizes = degrees @ mixes
    for _ in range(3):
        rates = connectivity @ sizes + 1e-9
        lengths = degrees / (mixes @ rates.astype(np.float32))
        sizes = np.sqrt(sizes * (lengths @ mixes))  # both ends of an edge move, so go half way
    floored = np.maximum(connectivity, _FLOOR * np.outer(rates, rates) / (rates @ sizes))
    return lengths[:, None] * (mixes @ floored.astype(np.float32))


def refit_connectivity(
    operator: SparseOperator, left: Floats, right: Floats, connectivity: Floats
) -> Floats:
    """An EM step on C, for entries that are ``Poisson(left·C·rightᵀ)``."""
    ratios = operator.values / (operator.inner_products(left @ connectivity, right) + 1e-30)
    shared = connectivity * (left.T @ (with_values(operator.matrix, ratios) @ right))
    return shared / (np.outer(left.sum(axis=0), right.sum(axis=0)) + 1e-30)


def shows_overlap(network: Network, labels: Ints) -> bool:
    """Whether the nodes of a community differ in where their edges go, by more than chance."""
    labels = renumber(labels)
    if not labels.any():
        return False
    members = indicators(labels, np.float32).toarray()
    variances = network.squared_weights.sum(axis=1) + 1e-300
    dispersion = _dispersion(network.operator.times(members), labels, variances)
    if np.ptp(network.operator.values) > 0:  # heavy edges inside can hide light ones between
        counts = network.adjacency.astype(bool) @ members
        dispersion = max(dispersion, _dispersion(counts, labels, counts.sum(axis=1)))
    return bool(dispersion + np.sqrt(2 / len(labels)) > 1.15)  # in doubt, allow overlap


def _dispersion(counts: Floats, labels: Ints, variances: Floats) -> float:
    """Pearson's statistic, a degree of freedom: 1 or less if each node has a single community."""
    profiles = np.clip(unit_rows(indicators(labels, counts.dtype).T @ counts, 1), 1e-6, 1 - 1e-6)
    totals, own = np.einsum("ij->i", counts), profiles.diagonal()[labels]
    inside = (counts[np.arange(len(labels)), labels] - totals * own) ** 2 / (own * (1 - own))
    anywhere = np.einsum("ij,ij,ij->i", counts, counts, (1 / profiles)[labels]) - totals**2
    return float(
        max(np.mean(inside / variances), np.mean(anywhere / variances) / (len(profiles) - 1))
    )


def log_prior_of(posteriors: Floats) -> Floats:
    """The log of each community's expected number of nodes."""
    return np.log(column_sums(posteriors) + 1e-9)


def as_profiles(between: Floats) -> Floats:
    """The shares of each community's edges that go to each community; none is quite zero."""
    background = _FLOOR / 10 * between.sum(axis=0) / between.sum()
    return unit_rows(unit_rows(between, 1) + background + 1e-30, 1).astype(np.float32)


def token_prior(tokens: csr_array) -> Floats:
    """A Dirichlet prior on a community's tokens: as common as overall, and seen once on average."""
    return tokens.sum(axis=0) * (np.count_nonzero(tokens.sum(axis=0)) / tokens.sum()) + 1e-9


def token_chances(tokens: csr_array, posteriors: Floats) -> Floats:
    """Each community's distribution over the tokens, as a column."""
    counts = tokens.T @ posteriors + token_prior(tokens)[:, None]
    return counts / counts.sum(axis=0)


def fit_disjoint(
    operator: SparseOperator, mixes: Floats, tokens: csr_array | None = None
) -> tuple[Floats, Floats]:
    """Mean-field inference for the degree-corrected block model, where a node has one community.

    The matrix is A or, for arrows, ``[A, Aᵀ]``. Returns each node's posterior, and the weight that
    goes from each community to each, with the columns that `for_each_direction` gives.
    """
    posteriors = unit_rows(unit_rows(mixes, 1) ** 3, 1).astype(np.float32)
    for _ in range(_MEAN_FIELD_STEPS):
        counts = operator.times(for_each_direction(posteriors, operator))
        between = (posteriors.T @ counts).astype(float) + 1e-9
        log_profiles = np.log(as_profiles(between))
        log_prior = log_prior_of(posteriors)
        if tokens is not None:
            log_prior = log_prior + tokens @ np.log(token_chances(tokens, posteriors))
        # Damping stops neighbours from swapping sides for ever.
        posteriors = 0.3 * posteriors + 0.7 * posterior(counts @ log_profiles.T + log_prior)
    return posteriors, between


def for_each_direction(posteriors: Floats, operator: SparseOperator) -> Floats:
    """The nodes' posteriors as they stand for the columns of A, or for those of ``[A, Aᵀ]``."""
    is_square = operator.matrix.shape[1] == len(posteriors)
    return posteriors if is_square else block_diag(posteriors, posteriors)


def significant_mixtures(
    counts: Floats, profiles: Floats, inverse_dispersions: Floats, threshold: float
) -> tuple[Ints, Floats]:
    """The rows of ``counts`` that a mix of profiles explains better than any one, and those mixes.

    The log-likelihood, over the row's dispersion, must gain more than ``threshold``.
    """
    single = np.asfortranarray(counts @ np.log(profiles.T)).max(axis=1)
    saturated = np.einsum("ij,ij->i", counts, np.log(unit_rows(counts, 1) + 1e-30))
    most_gains = saturated - single  # no mix can gain more
    rows = np.flatnonzero(inverse_dispersions * most_gains > threshold)
    counts = counts[rows]
    mixes = np.ones((len(rows), len(profiles)), counts.dtype)
    for _ in range(_MIXTURE_STEPS):
        mixes = unit_rows(mixes * ((counts / (mixes @ profiles)) @ profiles.T), 1)
    gains = np.einsum("ij,ij->i", counts, np.log(mixes @ profiles)) - single[rows]
    is_significant = inverse_dispersions[rows] * gains > threshold
    return rows[is_significant], mixes[is_significant]


def posterior(log_odds: Floats) -> Floats:
    log_odds = np.asfortranarray(log_odds)  # reductions over short rows are slow in C order
    return unit_rows(np.exp(np.maximum(log_odds - log_odds.max(axis=1, keepdims=True), -30)), 1)
