"""Estimate how much the models vary along the graph, and how noisy the rows are.

The model is a generalised linear mixed one. Along an edge of weight w, coefficient k takes a normal
step of variance τₖ² / w. A row has its family's variance times φ; or, where its events are counted
and so φ = 1, a normal effect of its own with variance σ². With one row an area, that is the BYM
model. Each variance takes MacKay's (1992) update, which tends to the restricted maximum likelihood:
the sum of the squares that it explains, over the degrees of freedom that they use.

Steps with heavier tails, where the fit jumps, would halve the intervals around hot spots. But they
explain noise too well: under 85% of independent risks were then covered.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from .._typing import Bools, Floats, Ints
from ..graph import Graph
from ._field import Network, NormalField

_MOST_ROUNDS, _SETTLED = 15, 0.05  # the relative change at which a variance has settled
_FIRST_STIFFNESS = 10.0  # how much more a node's edges weigh than its rows, at the start
_RELAXATION = 1.4  # the update creeps where the variation is faint
_LARGEST_FACTOR = 10.0  # on a variance in one round
_LARGEST_STEP, _LARGEST_SCORE = 1.5, 15.0  # of a logarithm or a logit; Newton's method overshoots
_ROUGH = 1e-2  # the share of a probe's energy that its solve may miss
_CLOSE = 1e-4  # likewise for the mean
# Added to the sums of squares. An estimate of zero would give faint variation no interval at all
# (Chung, Rabe-Hesketh, Dorie, Gelman and Liu 2013).
_PRIOR_STEPS, _PRIOR_EFFECTS = 2.0, 1.0
# The steps can mimic noise where a node has one row, and φ then comes out at a third of the truth.
# So it is at least this share of the leave-one-out errors; on cities the true share is 0.4 to 0.9.
_LEAST_NOISE = 0.7
_VAGUE = 2.5  # in standard units, the prior's deviation around the fit (Gelman and others 2008)


class Family(NamedTuple):
    """A canonical link, its inverse, and a row's variance at weight 1 as a function of its mean."""

    link: Callable[[Any], Floats]
    mean: Callable[[Floats], Floats]
    variance: Callable[[Floats], Floats]


def _bernoulli_variance(means: Floats) -> Floats:
    return means * (1 - means)


NORMAL = Family(np.positive, np.positive, np.ones_like)
POISSON = Family(np.log, np.exp, np.positive)
BINOMIAL = Family(logit, expit, _bernoulli_variance)


class Sample(NamedTuple):
    """Rows on their nodes. Their features are standardised, and so is a target that has a unit."""

    graph: Graph
    nodes: Ints
    design: Floats
    y: Floats
    weights: Floats
    varies: Bools  # False for each column that all nodes share
    family: Family
    is_counted: bool  # whether the weights count trials or expected events, so that φ = 1

    @property
    def has_row_effects(self) -> bool:
        """Whether rows can be overdispersed, which a single trial cannot."""
        return self.is_counted and bool((self.family.variance(self.y) > 0).any())


class Variances(NamedTuple):
    """The unknowns of the prior and of the noise."""

    steps: Floats  # τ²
    noise: float  # φ
    row_effects: float  # σ²

    def times(self, factors: "Variances") -> "Variances":
        steps, noise, row_effects = factors
        return Variances(self.steps * steps, self.noise * noise, self.row_effects * row_effects)


class Mode(NamedTuple):
    """The likeliest models under some variances, and the normal distribution around them."""

    variances: Variances
    field: NormalField  # of the models over τ
    models: Floats
    pulls: Floats  # of each row on its node; times σ², its own effect


def fit_variances(sample: Sample, fitted: Floats, n_probes: int) -> Mode:
    """Alternate between a Newton step on the models, from ``fitted``, and the variances' update."""
    network = Network(sample.graph, sample.nodes, sample.varies)
    scores = _bounded(sample, np.einsum("ij,ij->i", sample.design, fitted[sample.nodes]))
    variances, models = _first_variances(sample, scores), fitted
    for _ in range(_MOST_ROUNDS):
        targets, precisions = _linearize(sample, scores, variances)
        scales = np.sqrt(variances.steps)
        field = NormalField(network, sample.design * scales, precisions, (scales / _VAGUE) ** 2)
        scaled = field.mean(targets, fitted / scales, models / scales, _CLOSE)
        residuals = targets - field.scores(scaled)
        mode = Mode(variances, field, models := scaled * scales, precisions * residuals)
        moves = targets - residuals + variances.row_effects * mode.pulls - scores
        if sample.family is not NORMAL:
            scores = _bounded(sample, scores + moves.clip(-_LARGEST_STEP, _LARGEST_STEP))
        factors = _update_factors(sample, mode, scaled, n_probes)
        is_linear = sample.family is NORMAL or np.abs(moves).mean() < _SETTLED
        if is_linear and np.abs(np.log(np.hstack(factors))).max() < _SETTLED:
            break
        variances = variances.times(factors)
    return mode


def _bounded(sample: Sample, scores: Floats) -> Floats:
    return scores if sample.family is NORMAL else scores.clip(-_LARGEST_SCORE, _LARGEST_SCORE)


def _first_variances(sample: Sample, scores: Floats) -> Variances:
    family = sample.family
    information = float(sample.weights @ family.variance(family.mean(scores)))
    noise = 1.0 if sample.is_counted else information / len(scores) / 4  # as if R² were 3/4
    step = 2 * max(sample.graph.n_edges, 1) * noise / information / _FIRST_STIFFNESS
    row_effects = min(len(scores) / information / 2, 0.1) if sample.has_row_effects else 0.0
    return Variances(np.full(len(sample.varies), step), noise, row_effects)


def _linearize(sample: Sample, scores: Floats, variances: Variances) -> tuple[Floats, Floats]:
    """Return the working targets of reweighted least squares, and their precisions."""
    means = sample.family.mean(scores)
    slopes = sample.family.variance(means)
    noise = variances.noise / (sample.weights * slopes) + variances.row_effects
    return scores + (sample.y - means) / slopes, 1 / noise


def _update_factors(sample: Sample, mode: Mode, scaled: Floats, n_probes: int) -> Variances:
    """Return what to multiply each variance by."""
    field, n_rows, row_effects = mode.field, len(mode.pulls), mode.variances.row_effects
    by_column, leverages = field.degrees_of_freedom(n_probes, _ROUGH)

    def factor(squares: Floats | float, degrees: Floats | float) -> Floats:
        ratio = squares / np.maximum(degrees, np.finfo(float).eps)
        return np.clip(ratio, 1 / _LARGEST_FACTOR, _LARGEST_FACTOR)

    prior = mode.variances.steps / _VAGUE**2  # it stops a variance that no row informs
    steps = factor(field.roughness(scaled) + _PRIOR_STEPS, by_column + prior) ** _RELAXATION
    steps = np.where(sample.varies, steps, 1)
    if row_effects:
        squares = row_effects * mode.pulls @ mode.pulls + _PRIOR_EFFECTS
        degrees = row_effects * field.precisions @ (1 - leverages) + row_effects
        return Variances(steps, 1.0, float(factor(squares, degrees)))
    if sample.is_counted:
        return Variances(steps, 1.0, 1.0)
    left = max(n_rows - leverages.sum(), 1)
    squares = mode.pulls @ (mode.pulls / field.precisions) * max(_LEAST_NOISE * n_rows / left, 1)
    return Variances(steps, float(factor(squares, left)), 1.0)
