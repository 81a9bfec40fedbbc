"""A model for each region, drawn towards a common one by as much as the regions are alike.

Region c has the model θ_c = μ + δ_c. The centre μ is free, and each coefficient of δ_c has a normal
prior, whose spread is estimated from the regions themselves (empirical Bayes). A spread of zero
makes a coefficient shared. The loss over the dispersion φ counts as a negative log-likelihood.
"""

from typing import Any, NamedTuple

import numpy as np

from .._typing import Bools, Floats, Ints
from ..losses import LossKind, SmoothLoss
from ._rows import Expansion, SortedRows, expand_regions, outer_sums, residuals

_PRIOR_ROWS = 5.0  # before the regions have a say, the common model counts as so many rows
_DAMPING = 1e-11  # as a share of the mean curvature, so that collinear features have one fit
_LEAST_DISPERSION = 1e-9  # as a share of the pooled model's, for rows with no noise
_SPARE_ROWS = 10  # of a region of the usual size, beyond two for each coefficient that varies
_MOST_REGIONS = 200  # of that size
SEARCH_TOL = 0.1  # nats a region: a fit that is close enough for a search
_MAX_STEPS, _MAX_HALVINGS = 100, 30
_ROUNDING = 1e-13  # of an objective


class RegionFit(NamedTuple):
    """Regions with their models, and what the next step of a search needs to know of them."""

    labels: Ints  # each node's region
    models: Floats  # (n_regions, n_tasks, width)
    centre: Floats  # (n_tasks, width)
    spreads: Floats  # (n_tasks, width)
    dispersion: float
    loss: SmoothLoss


class RegionModels:
    """Fit the models of any partition of one sample.

    ``ridge`` is each coefficient's penalty at a node that has rows, and ``varies`` says which
    coefficients may differ between regions. ``least_dispersion`` is for classes, which would look
    free of noise where a model happens to separate them.
    """

    def __init__(
        self, sample: SortedRows, ridge: Floats, varies: Bools, least_dispersion: float = 0.0
    ) -> None:
        self.sample, self.ridge, self.varies = sample, ridge, varies
        self.n_rows, self._least_dispersion = len(sample.weights), least_dispersion
        self._ridge_counts = (sample.counts > 0).astype(float)

    def on(self, sample: SortedRows) -> "RegionModels":
        """Return the like for other rows."""
        return RegionModels(sample, self.ridge, self.varies, self._least_dispersion)

    def usual_size(self, count: int | None) -> float:
        """Return the size at which a region can fit its own model, if ``count`` leaves room."""
        rows = max(2 * self.varies.sum() + _SPARE_ROWS, self.n_rows // _MOST_REGIONS)
        rows = max(min(rows, self.n_rows // (2 * count)), 1) if count else rows
        return float(rows * (self.sample.sizes.sum() / self.n_rows))

    def reweighted(self, factors: Floats) -> "RegionModels":
        """Return the like with a factor on each row's weight."""
        return self.on(self.sample._replace(weights=self.sample.weights * factors))

    def with_even_noise(self, fit: RegionFit) -> "RegionModels":
        """Return the like in which each region that is noisier than usual counts for as much less.

        Such a region then leans more on the others, and they less on it.
        """
        if fit.loss.is_margin:
            return self
        factors = 1 / np.maximum(self.expand(fit).dispersions / fit.dispersion, 1)[fit.labels]
        other = self.reweighted(factors.repeat(self.sample.counts))
        other._ridge_counts *= factors
        return other

    def pool(self, loss: SmoothLoss, model: Floats) -> RegionFit:
        """Fit one model to all rows, starting from ``model``."""
        labels = np.zeros(len(self.sample.sizes), np.intp)
        start = RegionFit(labels, model[None], model, np.zeros_like(model), 1.0, loss)
        start, _ = self.refit(start, np.inf)  # only measures the noise
        fit, _ = self.refit(start, SEARCH_TOL)
        self._least_dispersion = max(self._least_dispersion, _LEAST_DISPERSION * fit.dispersion)
        return fit

    def refit(self, fit: RegionFit, tol: float) -> tuple[RegionFit, Expansion]:
        """Run Newton's method until a step would gain under ``tol`` nats a region.

        The dispersion and the spreads are then estimated anew, for the next call.
        """
        fit = _without_lone_prior(fit)._replace(loss=self._smooth(fit))
        sums = self.expand(fit)
        system = _System(sums.hessians, fit)
        for _ in range(_MAX_STEPS):
            targets = _apply(sums.hessians, fit.models) - sums.gradients
            centre, models = system.solve(targets)
            step, before = models - fit.models, _objective(fit, sums)
            enough = tol * len(models) * fit.dispersion
            if np.vdot(step, _apply(sums.hessians, step)) / 2 <= enough:
                break
            for _ in range(_MAX_HALVINGS):
                trial = fit._replace(centre=centre, models=models)
                trial_sums = self.expand(trial)
                gain = before - _objective(trial, trial_sums)
                if gain > -_ROUNDING * abs(before):  # the last step is too short to show a gain
                    break
                centre, models = (centre + fit.centre) / 2, (models + fit.models) / 2
            else:
                break
            fit, sums = trial, trial_sums
            if fit.loss.kind == LossKind.SQUARED or gain <= 0:
                break
            system = _System(sums.hessians, fit)
        return self._reestimate(fit, sums, system), sums

    def settle(self, fit: RegionFit) -> RegionFit:
        """Let the models, the dispersion and the spreads agree, and fit to full accuracy."""
        for tol in SEARCH_TOL, SEARCH_TOL**2, SEARCH_TOL**3, 1e-16:
            fit, _ = self.refit(fit, tol)
        return fit

    def expand(self, fit: RegionFit) -> Expansion:
        """Return each region's loss and ridge around its model."""
        sums = expand_regions(self.sample, fit.loss, fit.labels, fit.models)
        ridges = self._ridges(fit)
        sums.values[:] += np.sum(ridges * fit.models**2, axis=(1, 2)) / 2
        sums.gradients[:] += ridges * fit.models
        _diagonals(sums.hessians)[:] += ridges
        return sums

    def covariances(self, fit: RegionFit) -> tuple[Floats, float]:
        """Return the error matrix of each model, given the regions, and the degrees of freedom.

        The noise is measured row by row (the sandwich), and the bias of the ridge and of the prior
        count as error too.
        """
        fit = _without_lone_prior(fit)
        sums = self.expand(fit)
        system, ridges = _System(sums.hessians, fit), self._ridges(fit)
        squares = np.square(sums.slopes * self.sample.weights[:, None])
        noise = outer_sums(self.sample, fit.labels, len(fit.models), squares)
        # Residuals lack the noise that the fit has absorbed; all regions together make up for it.
        counts = np.bincount(fit.labels, self.sample.counts)[:, None]
        absorbed = np.minimum(system.leverages / counts, 1)[..., None, None]
        noise += fit.dispersion * absorbed * sums.hessians
        _diagonals(noise)[:] += fit.dispersion * ridges  # what only the ridge settles is unknown
        prior = fit.spreads[..., None] ** 2 * np.eye(len(self.ridge))
        pulls = _sandwich(system.follows.mT, noise + _sandwich(sums.hessians, prior)).sum(axis=0)
        _diagonals(pulls)[:] += fit.dispersion * system.damping
        unknown = prior + _sandwich(system.centre_inverse, pulls)
        bias = system.solve(ridges * fit.models)[1]
        covariances = _sandwich(system.inverses, noise) + _sandwich(system.follows, unknown)
        degrees = self.n_rows - system.leverages.sum(axis=0).mean()
        return covariances + bias[..., None] * bias[..., None, :], max(degrees, 1.0)

    def _ridges(self, fit: RegionFit) -> Floats:
        """The curvature that the ridge adds, of shape (n_regions, 1, width)."""
        n_nodes = np.bincount(fit.labels, self._ridge_counts, len(fit.models))
        return 2 * n_nodes[:, None, None] * self.ridge

    def _smooth(self, fit: RegionFit) -> SmoothLoss:
        """Round off a kink by less, the more rows a region has, as R's conquer does."""
        if fit.loss.kind not in (LossKind.HINGE, LossKind.PINBALL):
            return fit.loss
        rows = self.n_rows / len(fit.models)
        unit: Any = 1.0
        if not fit.loss.is_margin:
            errors = residuals(self.sample, fit.labels, fit.models)
            errors = np.abs(errors - np.median(errors))
            unit = 1.5 * np.median(errors) or errors.mean() or 1e-9
        share = min((self.varies.sum() + np.log1p(rows)) / rows, 1.0) ** 0.4
        return fit.loss._replace(bandwidth=float(unit * share * np.sqrt(3) / np.pi))

    def _reestimate(self, fit: RegionFit, sums: Expansion, system: "_System") -> RegionFit:
        count, curvature = self.n_rows, sums.curvatures.sum() or 1.0
        left = max(1 - system.leverages.sum(axis=0).mean() / count, 1 / count)
        dispersion = sums.squared_slopes.sum() / curvature / left
        dispersion = float(max(dispersion, self._least_dispersion) or 1.0)
        # MacKay's update, with one made-up region so that a spread never collapses to zero.
        made_up = dispersion * count * len(fit.centre) / (_PRIOR_ROWS * curvature)
        squares = np.sum((fit.models - fit.centre) ** 2, axis=0)
        variances = (squares + made_up) / (system.own_shares.sum(axis=0) + 1)
        return fit._replace(dispersion=dispersion, spreads=np.sqrt(variances) * self.varies)


def fit_unions(fit: RegionFit, sums: Expansion, pairs: Ints) -> tuple[Floats, Floats]:
    """Return the model of each pair's union, and the nats that it loses, both to second order."""
    pulls = _apply(sums.hessians, fit.models - fit.centre) - sums.gradients
    joint_pulls = pulls[pairs].sum(axis=1)
    own = _apply(_inverses(sums.hessians, fit), pulls)
    joint = _apply(_inverses(sums.hessians[pairs].sum(axis=1), fit), joint_pulls)
    apart, together = np.sum(pulls * own, axis=(1, 2)), np.sum(joint_pulls * joint, axis=(1, 2))
    return fit.centre + joint, (apart[pairs].sum(axis=1) - together) / (2 * fit.dispersion)


class _System:
    """Newton's equations for the centre and all regions, with the regions eliminated first."""

    def __init__(self, hessians: Floats, fit: RegionFit) -> None:
        self.inverses, identity = _inverses(hessians, fit), np.eye(hessians.shape[-1])
        own = self.inverses @ hessians
        self.follows = identity - own  # how a region's model moves with the centre
        felt = hessians @ self.follows
        self.damping = _DAMPING * _diagonals(hessians).sum(axis=0).mean() or 1.0
        self.centre_inverse = np.linalg.inv(felt.sum(axis=0) + self.damping * identity)
        self.own_shares = _diagonals(own)
        borrowed = np.einsum("ctij,ctij->ct", self.follows @ self.centre_inverse, felt)
        self.leverages = self.own_shares.sum(axis=-1) + borrowed

    def solve(self, targets: Floats) -> tuple[Floats, Floats]:
        """Minimise ½·θᵀHθ − targets·θ and the prior; return the centre and the models."""
        centre = _apply(self.centre_inverse, _apply(self.follows.mT, targets).sum(axis=0))
        return centre, _apply(self.follows, centre) + _apply(self.inverses, targets)


def _inverses(hessians: Floats, fit: RegionFit) -> Floats:
    """Invert each Hessian with the prior's curvature, which is infinite where a spread is zero."""
    scales = fit.spreads[..., None] * fit.spreads[..., None, :] / fit.dispersion
    return scales * np.linalg.inv(scales * hessians + np.eye(hessians.shape[-1]))


def _without_lone_prior(fit: RegionFit) -> RegionFit:
    """A single region is its own centre."""
    if len(fit.models) > 1:
        return fit
    return fit._replace(centre=fit.models[0], spreads=np.zeros_like(fit.spreads))


def _objective(fit: RegionFit, sums: Expansion) -> float:
    scores = (fit.models - fit.centre) / np.where(fit.spreads > 0, fit.spreads, np.inf)
    return float(sums.values.sum() + fit.dispersion * np.sum(scores**2) / 2)


def _apply(matrices: Floats, vectors: Floats) -> Floats:
    return np.einsum("...ij,...j->...i", matrices, vectors)


def _sandwich(outer: Floats, inner: Floats) -> Floats:
    return outer @ inner @ outer.mT


def _diagonals(matrices: Floats) -> Floats:
    return np.einsum("...ii->...i", matrices)
