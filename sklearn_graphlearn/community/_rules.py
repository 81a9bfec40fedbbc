"""Rules that give a node its factors from its edges to the fitted nodes.

The fitted nodes are placed by the same rule as new ones, so ``transform`` agrees with ``fit``.
"""

from dataclasses import dataclass

import numpy as np

from .._typing import Floats
from ._cone import regress, unit_rows
from ._likelihood import fit_rows, posterior, significant_mixtures
from ._products import SparseOperator

_EM_STEPS = 5


@dataclass(frozen=True)
class Regression:
    """Regress a node's embedding on the corners and clip: the published rule."""

    loadings: Floats
    corners: Floats

    def __call__(self, rows: SparseOperator) -> Floats:
        return regress(rows.matrix @ self.loadings, self.corners, n_sweeps=0)


@dataclass(frozen=True)
class MixedMembership:
    """Climb the Poisson likelihood, from non-negative regression on the corners.

    Without corners, ``loadings`` holds memberships, and the start is the neighbours' vote.
    """

    loadings: Floats
    corners: Floats | None
    affinities: Floats  # each fitted node's rate of edges to a pure node of each community
    scales: Floats  # of the columns, that turn factors into memberships

    def __call__(self, rows: SparseOperator) -> Floats:
        if self.corners is None:
            start = rows.times(self.loadings) ** 2
        else:
            start = regress(rows.times(self.loadings), self.corners.astype(np.float32))
        factors = fit_rows(rows, start, self.affinities, _EM_STEPS) * self.scales
        return _tempered(factors, 1 / (1 + rows.lengths)) / self.scales


@dataclass(frozen=True)
class SingleMembership:
    """The node's chance of being in each community, times its degree parameter.

    A node is mixed only where its edges show that beyond doubt, given how many nodes there are.
    """

    posteriors: Floats  # of each fitted node
    profiles: Floats  # the shares of each community's edges that go to each community
    log_prior: Floats
    scales: Floats

    def __call__(self, rows: SparseOperator) -> Floats:
        counts, degrees = rows.times(self.posteriors), rows.matrix.sum(axis=1)
        # Heavy edges are not that many independent ones.
        inverse_dispersions = degrees / (rows.matrix.power(2).sum(axis=1) + 1e-300)
        shares = posterior(counts @ np.log(self.profiles.T) + self.log_prior).astype(float)
        threshold = np.log(self.posteriors.size) + 2
        mixed, mixes = significant_mixtures(counts, self.profiles, inverse_dispersions, threshold)
        sizes = degrees * (shares @ self.scales)
        shares[mixed] = unit_rows(mixes * self.scales, 1)
        # A node that is half in another community hides that with this chance.
        return _tempered(shares * sizes[:, None], 0.5**rows.lengths)


@dataclass(frozen=True)
class WithAttributes:
    """Weigh a node's edges and, in the columns after them, its tokens."""

    evidence: Floats  # the log-likelihood of an entry in each column, under each community
    log_prior: Floats
    chances: Floats | None  # where nodes are mixed, each community's chance of each column
    scales: Floats
    n_ends: int  # columns for edges

    def __call__(self, rows: SparseOperator) -> Floats:
        shares = posterior(rows.matrix @ self.evidence + self.log_prior)
        doubts = 0.5**rows.lengths
        if self.chances is not None:
            shares = unit_rows(fit_rows(rows, shares, self.chances, _EM_STEPS).astype(float), 1)
            doubts = 1 / (1 + rows.lengths)
        degrees = np.maximum(rows.matrix[:, : self.n_ends].sum(axis=1), 1e-9 * (rows.lengths > 0))
        return _tempered(shares * (degrees * (shares @ self.scales))[:, None], doubts)


MembershipRule = Regression | MixedMembership | SingleMembership | WithAttributes


def _tempered(factors: Floats, doubts: Floats) -> Floats:
    """Make no row purer than a pure one of which this share is spread evenly; keep its sum.

    The least entry that this allows is under half of the largest, so doubt adds no member.
    """
    ratios = doubts / (factors.shape[1] * (1 - doubts) + doubts)
    raised = np.maximum(factors, (ratios * factors.max(axis=1))[:, None])
    return unit_rows(raised, 1) * factors.sum(axis=1, keepdims=True)
