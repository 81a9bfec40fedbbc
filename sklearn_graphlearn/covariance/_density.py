"""The normal and the multivariate t distribution."""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma, gammaln

from .._typing import Floats, Ints
from ._missing import condition

_DOFS = 2 + np.geomspace(0.25, 512, 23)  # above 2, so that there is a covariance
_MOST_ROWS = 5000  # two numbers need no more


class Tails(NamedTuple):
    """A t distribution's degrees of freedom (infinite if normal), and a factor on its scatter."""

    dof: float = np.inf
    spread: float = 1.0

    def weights(self, distances: Floats, sizes: Ints) -> Floats:
        """Each row's weight in expectation–maximisation, which is small for an outlier."""
        return (1 + sizes / self.dof) / (1 + distances / self.spread / self.dof)


def covariance_over_scatter(dof: float) -> float:
    """ν / (ν − 2)."""
    return 1 / (1 - 2 / dof)


def log_kernel(distances: Floats, sizes: Ints, dof: float) -> Floats:
    """The log density of rows of these sizes and squared lengths, under the identity as scatter."""
    if dof == np.inf:
        return -(distances + sizes * np.log(2 * np.pi)) / 2
    constant = gammaln((dof + sizes) / 2) - gammaln(dof / 2)
    constant -= sizes / 2 * np.log(dof * np.pi)
    return constant - (dof + sizes) / 2 * np.log1p(distances / dof)


def log_density(centered: Floats, precision: Floats, dof: float) -> Floats:
    """The log density of each row's observed values; ``precision`` inverts the covariance."""
    precision = precision * covariance_over_scatter(dof)
    filled, _, log_det = condition(centered, precision)
    factor, sizes = np.linalg.cholesky(precision), np.sum(centered == centered, axis=1)
    distances = np.sum((filled @ factor) ** 2, axis=1)
    return np.log(factor.diagonal()).sum() - log_det / 2 + log_kernel(distances, sizes, dof)


def expected_log_density(precision: Floats, dof: float) -> float:
    """The negative entropy."""
    p, half_log_det = len(precision), np.log(np.linalg.cholesky(precision).diagonal()).sum()
    at_mean = half_log_det + p / 2 * np.log(covariance_over_scatter(dof))
    at_mean += log_kernel(np.zeros(1), np.array([p]), dof)[0]
    if dof == np.inf:
        return at_mean - p / 2
    return at_mean - (dof + p) / 2 * (digamma((dof + p) / 2) - digamma(dof / 2))


def fit_tails(distances: Floats, sizes: Ints, weights: Floats) -> Tails:
    """The t distribution under which held-out rows at these squared distances are likeliest."""
    step = 1 + len(distances) // _MOST_ROWS
    distances, sizes, weights = distances[::step], sizes[::step], weights[::step]
    spread, likelihoods = max(float(np.median(distances / sizes)), 1e-3), {}
    for dof in _DOFS.tolist():
        for _ in range(6):
            shares = weights * Tails(dof, spread).weights(distances, sizes)
            spread = max(float(shares @ distances / (shares @ sizes)), 1e-3)
        each = log_kernel(distances / spread, sizes, dof) - sizes / 2 * np.log(spread)
        likelihoods[Tails(dof, spread)] = weights @ each
    return max(likelihoods, key=likelihoods.__getitem__)
