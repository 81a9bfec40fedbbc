"""Communities that show in a directed graph's arrows: the cone of ``[A, Aᵀ]``.

A node's row then tells where its arrows go and where they come from.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array, hstack

from .._memberships import indicators
from .._threads import Threads
from .._typing import Floats
from ._components import ComponentRule, Factorization
from ._cone import SOFT_MARGIN, regress, sample_rows, soft_cone, unit_rows
from ._embedding import Spectrum, gram, leading_spectrum
from ._inputs import join_sides
from ._judge import block_gain
from ._likelihood import as_profiles, fit_disjoint, for_each_direction, log_prior_of
from ._models import diagonal_scales
from ._network import Network, capped, weight_cap
from ._products import SparseOperator
from ._rules import SingleMembership

_NEEDED_RATIO = 1.1  # times the likelihood of the undirected fit's labels


@dataclass(frozen=True)
class ByArrows:
    """Place nodes by their arrows in both directions, or by the outgoing ones alone."""

    both: SingleMembership
    outgoing: SingleMembership

    def __call__(self, rows: SparseOperator) -> Floats:
        has_both = rows.matrix.shape[1] == len(self.both.posteriors)
        return self.both(rows) if has_both else self.outgoing(rows)


class DirectedNetwork:
    """A directed graph, with weights of about 1."""

    def __init__(self, matrix: csr_array, n_communities: int, threads: Threads, seed: int) -> None:
        self._random, self._n_communities = np.random.default_rng(seed), n_communities
        self._cap = weight_cap(matrix, n_communities, self._random)
        matrix = capped(matrix, self._cap)
        self._unit = float(matrix.data.mean())
        self._matrix = matrix / self._unit
        self._operator = SparseOperator(both_ways(self._matrix, self._matrix.T), threads)
        # Singular vectors are eigenvectors of the graph between rows and columns, each one twice.
        self._network = Network(join_sides(self._operator.matrix), threads, self._random)
        self._spectrum: Spectrum = leading_spectrum(self._network, 2 * n_communities)

    @property
    def rank(self) -> int:
        """How many communities the singular values show; 0 if they do not come down to noise."""
        return ((self._spectrum.rank or 0) + 1) // 2

    def likelier_fit(self, undirected: Factorization) -> Factorization:
        """The fit to the arrows if it is clearly the likelier, and else ``undirected``."""
        fit = self._fit()
        is_likelier = self._gain(fit) > _NEEDED_RATIO * self._gain(undirected)
        # Much of a real graph's direction is rank or age, which its communities should not follow.
        is_needed = (
            undirected.n_standing_out < self._n_communities or self.rank == self._n_communities
        )
        return fit if is_needed and is_likelier else undirected

    def _gain(self, fit: Factorization) -> float:
        members = indicators(fit.factors.argmax(axis=1))
        return block_gain(members.T @ self._matrix @ members)

    def _fit(self) -> Factorization:
        n_nodes = self._operator.n_rows
        degrees = self._network.degrees[:n_nodes]
        real = np.flatnonzero(self._spectrum.magnitudes[: 2 * self._n_communities] > 1e-3)
        vectors = (self._spectrum.vectors[:, real] / self._network.scale[:, None])[:n_nodes]
        axes = eigh(gram(vectors, np.ones(n_nodes)))[1][:, len(real) // 2 :]
        coordinates = vectors @ axes * (degrees > 0)[:, None]
        sample = sample_rows(
            coordinates, int(np.sum(degrees > 0)), self._network.random_keys()[:n_nodes]
        )
        cone = soft_cone(coordinates[sample], SOFT_MARGIN, self._random)

        posteriors, between = fit_disjoint(self._operator, regress(coordinates, cone.corners))
        sent, volumes = between[:, : len(between)], between.sum(axis=1)
        rates = sent / np.outer(volumes, volumes)
        scales = diagonal_scales(degrees[:, None] * posteriors, rates)
        log_prior = log_prior_of(posteriors)
        doubled = for_each_direction(posteriors, self._operator)
        rule = ByArrows(
            SingleMembership(doubled, as_profiles(between), log_prior, scales),
            SingleMembership(posteriors, as_profiles(sent), log_prior, scales),
        )
        return Factorization(
            components=[ComponentRule(None, self._cap, self._unit, rule)],
            factors=rule(self._operator),
            connectivity=self._unit * rates / np.outer(scales, scales),
            embedding=unit_rows(coordinates),
            cone=cone,
            is_exact=False,
            n_standing_out=max(self.rank, 1),
            is_hanging=np.zeros(n_nodes, bool),
        )


def both_ways(outgoing: csr_array, incoming: csr_array) -> csr_array:
    """The matrix whose rows `ByArrows` reads."""
    return csr_array(hstack([outgoing, incoming], format="csr"))
