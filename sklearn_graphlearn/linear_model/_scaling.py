"""The way from the user's units to the solver's, and back."""

from typing import NamedTuple

import numpy as np

from .._typing import Floats


class Units(NamedTuple):
    """What is taken from each column, and what it is then divided by."""

    offset: Floats
    scale: Floats

    @classmethod
    def measure(cls, columns: Floats, weights: Floats, standardize: bool, center: bool) -> "Units":
        """Find the units in which the weighted columns have variance 1 and, if asked, mean 0."""
        if not standardize:
            return cls(np.zeros(columns.shape[1]), np.ones(columns.shape[1]))
        shares = weights / weights.sum()
        # Measured from the first row, a constant column's mean is exact and its variance zero.
        deviations = columns - columns[0]
        shift = shares @ deviations
        deviations -= shift
        mean, spread = columns[0] + shift, np.sqrt(shares @ np.square(deviations, out=deviations))
        is_rounding = spread <= 8 * np.finfo(float).eps * np.abs(mean)
        scale = np.where(is_rounding, np.where(mean == 0, 1, np.abs(mean)), spread)
        return cls(mean if center else np.zeros_like(mean), scale)


class Scaling(NamedTuple):
    """The units of the features and of the target, and the value of the intercept's column."""

    features: Units
    target: Units
    intercept: float | None

    def design(self, features: Floats) -> Floats:
        """Return the rows as the solver sees them, with the intercept's column last."""
        count = features.shape[1]
        design = np.empty((len(features), count + (self.intercept is not None)))
        np.subtract(features, self.features.offset, out=design[:, :count])
        design[:, :count] /= self.features.scale
        if self.intercept is not None:
            design[:, count] = self.intercept
        return design

    def user_scores(self, scores: Floats) -> Floats:
        """Return the solver's scores in the target's units."""
        return scores * self.target.scale + self.target.offset

    def user_models(self, models: Floats) -> tuple[Floats, Floats]:
        """Split the solver's models, along the last axis, into coefficients and intercepts."""
        coef = models[..., : len(self.features.scale)] * (self.target.scale / self.features.scale)
        if self.intercept is None:
            return coef, np.zeros(models.shape[:-1])
        offsets = np.einsum("...k,k->...", coef, self.features.offset)  # equal rows, equal bits
        return coef, self.user_scores(models[..., -1] * self.intercept) - offsets

    def user_changes(self, changes: Floats) -> tuple[Floats, Floats]:
        """Likewise for differences of models, such as errors."""
        target = self.target._replace(offset=0 * self.target.offset)
        return self._replace(target=target).user_models(changes)


def standardize_design(
    design: Floats, weights: Floats, has_intercept: bool
) -> tuple[Floats, Floats]:
    """Return a design with standard columns, and the matrix that takes its models to the given's.

    A prior that treats all coefficients alike needs it, even where the estimator does not scale.
    """
    width = design.shape[1]
    features = design[:, : width - has_intercept]
    units = Units.measure(features, weights, True, has_intercept)
    basis = np.diag(1 / np.append(units.scale, design[0, -1])[:width])
    if has_intercept:
        basis[-1, :-1] = -units.offset / units.scale / design[0, -1]
    return Scaling(units, units, 1.0 if has_intercept else None).design(features), basis
