"""What rows say of each pair of variables: an estimate without a penalty's bias, and its error."""

from typing import NamedTuple

import numpy as np

from .._typing import Floats, Ints
from ._matrices import partial_correlations, symmetric_inverse
from ._ranks import Latent
from ._redundancy import Redundancy
from ._selection import Regularization, rough_precision

FEWEST_ROWS = 8  # with fewer, no normal approximation holds
_ROWS_TO_INVERT = 30  # for each variable; with fewer, a sparse first fit finds more edges
_RIDGE = 1e-9
_PILOT = Regularization(1.0, refit=True)  # unrefitted, its bias makes false differences


class EdgeEvidence(NamedTuple):
    """Fisher's z of each partial correlation, its variance, and each variable's R² on the rest.

    Where the rows to test were chosen by their values, a p-value is multiplied by ``n_tries``.
    """

    z: Floats
    variance: Floats
    explained: Floats
    n_tries: Floats | float = 1.0

    def with_redundant(self, redundancy: Redundancy) -> "EdgeEvidence":
        """The evidence on all variables, in which a derived one has one edge, beyond doubt."""
        z, variance = redundancy.pad(self.z, 0.0), redundancy.pad(self.variance, np.inf)
        ends = redundancy.derived, redundancy.core[redundancy.partners]
        z[ends] = z[ends[::-1]] = np.arctanh(redundancy.likeness * (1 - _RIDGE))
        variance[ends] = variance[ends[::-1]] = _RIDGE
        explained = np.ones(len(z))
        explained[redundancy.core] = self.explained
        n_tries = redundancy.pad(np.broadcast_to(self.n_tries, self.z.shape), 1.0)
        return EdgeEvidence(z, variance, explained, n_tries)


def can_invert(n_rows: float | Floats, p: int) -> bool | np.ndarray:
    """Whether so many rows need no penalty."""
    return n_rows > _ROWS_TO_INVERT * p + FEWEST_ROWS


def edge_evidence(latent: Latent, weights: Floats, groups: Ints | None = None) -> EdgeEvidence:
    """Estimate every partial correlation from normal rows, with a sandwich variance.

    Unless they are many, the refitted graphical lasso Ω of their correlation matrix S is debiased
    to 2Ω − ΩSΩ (Janková and van de Geer, 2015). Rows of one group may depend on each other.
    """
    p, shares = latent.values.shape[1], weights / weights.sum()
    n_rows = 1 / (shares @ shares) if len(shares) else 0.0
    if n_rows < FEWEST_ROWS:
        return EdgeEvidence(np.zeros((p, p)), np.full((p, p), np.inf), np.zeros(p))
    rows = latent.values - shares @ latent.values
    varies = (variances := shares @ rows**2) > _RIDGE
    rows *= varies / np.sqrt(variances + 1e-300)
    correlation = (rows.T * shares) @ rows
    np.fill_diagonal(correlation, 1 + _RIDGE)
    if invertible := can_invert(n_rows, p):
        precision, n_fitted = symmetric_inverse(correlation), np.full(p, p + 1)
    else:
        precision = rough_precision(correlation, _PILOT, n_rows)
        n_fitted = 2 + np.count_nonzero(precision, axis=1)

    residuals = rows @ precision / precision.diagonal()  # of each column's regression on the others
    unexplained = shares @ residuals**2
    residuals /= np.sqrt(unexplained + 1e-300)
    seen = (residuals.T * shares) @ residuals
    limit = 1 - (_RIDGE if invertible else n_rows**-0.5)
    partial = np.clip(2 * partial_correlations(precision) + seen, -limit, limit)

    inflation = variance_inflation(residuals, latent.known, shares, groups)
    testable = np.outer(varies, varies) & ~np.eye(p, dtype=bool)
    # The regressions use up independent rows, and hide as much of the sandwich.
    typical = np.median(inflation[testable]) if testable.any() else 1.0
    spare = np.maximum(1 - n_fitted * (2 * typical - 1) / n_rows, 0.1)
    variance = inflation / n_rows / np.sqrt(np.outer(spare, spare))
    if not invertible:  # Fisher's scale does not level the debiased estimate's variance
        variance *= 1 + partial**2
    explained = np.clip(1 - unexplained / np.maximum(1 - n_fitted / n_rows, 0.1), 0, 1) * varies
    return EdgeEvidence(np.arctanh(partial), np.where(testable, variance, np.inf), explained)


def variance_inflation(
    residuals: Floats, known: Floats, shares: Floats, groups: Ints | None
) -> Floats:
    """The variance of each correlation of standard residuals, over that on complete normal rows.

    The sandwich is noisy, so it may only raise a variance, above both normal theory's and the
    typical pair's. Drawn values look like evidence and are none: if the data fix a share f of a
    pair's products, an estimate from one draw has 1/f + (1 − f) / (f·(2 − f)) times the variance.
    """
    correlation = (residuals.T * shares) @ residuals
    normal = np.maximum(1 - correlation**2, _RIDGE) ** 2 * (shares @ shares)
    ratio = _sandwich_variance(residuals, correlation, shares, groups) / normal
    pairs = ratio[np.triu(correlation, 1) != 0]
    fixed = np.maximum((known.T * shares) @ known, 1e-6)
    drawn = (3 - 2 * fixed) / (fixed * (2 - fixed))
    clear = ratio - np.sqrt(8 * shares @ shares)  # less its standard error on normal rows
    return np.maximum(clear, max(np.median(pairs), 1.0) if len(pairs) else 1.0) * drawn


def _sandwich_variance(
    standard: Floats, correlation: Floats, weights: Floats, groups: Ints | None
) -> Floats:
    """Each correlation's variance, from its influence x·y − r·(x² + y²)/2 summed within groups."""
    if groups is None:
        squares = standard**2
        weighted = squares.T * weights**2
        even, odd = weighted @ squares, (weighted * standard.T) @ standard
        fourth = even.diagonal() + even.diagonal()[:, np.newaxis]
        return even - correlation * (odd + odd.T) + correlation**2 * (fourth + 2 * even) / 4
    order, total = np.argsort(groups, kind="stable"), np.zeros_like(correlation)
    members = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    if len(members) < FEWEST_ROWS:
        return np.full_like(total, np.inf)
    for rows in members:
        scatter = (standard[rows].T * weights[rows]) @ standard[rows]
        squares = scatter.diagonal()
        total += (scatter - correlation * (squares + squares[:, np.newaxis]) / 2) ** 2
    return total * len(members) / (len(members) - 1)
