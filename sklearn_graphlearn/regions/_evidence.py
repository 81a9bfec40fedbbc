"""Measure, row by row, how strongly the rows speak for each border.

A loss is a likelihood only if the noise is as it assumes: even, with light tails, and for counts
and classes of a known variance. So the likelihood ratio of two regions against their union is
measured in two ways that assume none of this, and the lesser counts:

* It is divided by the noise of the very rows that tell the two models apart (the sandwich), which
  covers noise that grows with a feature or a weight.
* It is computed from the normal scores of the residuals' ranks, so that a row says no more than its
  residual is rare. That covers heavy tails, and a loss that is no likelihood at all.

Both are divided by the noise around the smaller region, where that is above the usual. A region's
own residuals cannot show it, since the search has picked rows that agree.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from .._grouping import group
from .._kernel import inline, kernel
from .._typing import Floats, Ints
from ..losses import SmoothLoss
from ._borders import Adjacency
from ._models import RegionFit, fit_unions
from ._rows import Expansion, SortedRows, expand_row, total_regions

_TIED = 0.75  # median residuals; closer ones share their rank, as equal counts and classes should
_STEP, _N_STEPS = _TIED / 8, 1024  # of the table of scores, in median residuals, to either side
_REACH = 2  # edges, over which a region's surroundings lie; one holds too few rows


class _Ranks(NamedTuple):
    """For each task, the normal score of a residual's rank among those of all rows."""

    steps: Floats
    scores: Floats  # (n_tasks, 2 * _N_STEPS + 1), at each multiple of the step
    variances: Floats  # of the scores, which is under 1 where residuals tie
    highest: float  # the score of a residual beyond all others


class _Tallies(NamedTuple):
    """Sums over each pair's rows, along the step from their own models to the union's."""

    rises: Floats  # of the loss, beyond the first order
    curvatures: Floats
    squared_slopes: Floats
    rank_slopes: Floats
    rank_variances: Floats


def trust_borders(
    sample: SortedRows, fit: RegionFit, sums: Expansion, pairs: Ints, surroundings: Floats
) -> Floats:
    """Return each pair's evidence, as a factor on that which the second order claims for it."""
    unions, claimed = fit_unions(fit, sums, pairs)
    both = _Tallies(*np.zeros((len(_Tallies._fields), len(pairs))))
    members = group(fit.labels, len(fit.models))
    _tally(sample, fit.loss, *members, fit.models, pairs, unions, _rank(sample, sums), both)
    smaller = np.bincount(fit.labels, sample.counts)[pairs].argmin(axis=1)
    around = np.fmax(surroundings[np.choose(smaller, pairs.T)], 1)
    with np.errstate(divide="ignore", invalid="ignore"):  # NaN where a region has no rows
        within = both.squared_slopes / both.curvatures / fit.dispersion
        by_loss = 2 * both.rises / both.curvatures / np.fmax(within, around)
        by_rank = both.rank_slopes**2 / (2 * both.rank_variances) / around / claimed.clip(0)
    return np.nan_to_num(np.fmin(by_loss, by_rank), nan=1.0, posinf=1.0)


def noise_around(
    sample: SortedRows, adjacency: Adjacency, labels: Ints, patches: RegionFit
) -> Floats:
    """Return how many times the usual noise the nodes around each region have.

    The residuals are those of the first ``patches``, whose borders have not yet followed the noise.
    """
    nodes = np.arange(len(labels))
    models = patches.models[patches.labels]
    _, squares, curvatures = total_regions(sample, patches.loss, nodes, models)
    links = sparse.csr_array((adjacency.strengths, adjacency.neighbors, adjacency.starts))
    links.resize(len(nodes), len(nodes))
    near = inside = sparse.csr_array((np.ones(len(nodes)), (nodes, labels)))
    for _ in range(_REACH):
        near = near + links @ near
    around = (near.sign() - inside).T
    with np.errstate(divide="ignore", invalid="ignore"):
        usual = squares.sum() / curvatures.sum()
        return around @ squares / (around @ curvatures) / usual


def _rank(sample: SortedRows, sums: Expansion) -> _Ranks:
    residuals = np.sort(sums.slopes.T * np.sqrt(sample.weights))
    grid, n_rows = _STEP * np.arange(-_N_STEPS, _N_STEPS + 1), len(sample.weights)
    steps, scores, variances = [], [], []
    for task in residuals:
        unit = np.median(np.abs(task)) or np.abs(task).mean() or 1.0
        ranks = sum(task.searchsorted(unit * (grid + shift)) for shift in (-_TIED, _TIED)) / 2
        steps.append(_STEP * unit)
        scores.append(ndtri((ranks + 0.5) / (n_rows + 1)))
        variances.append(np.interp(task, unit * grid, scores[-1]).var())
    highest = -ndtri(0.5 / (n_rows + 1))
    return _Ranks(np.array(steps), np.array(scores), np.array(variances), highest)


@kernel
def _tally(
    sample: SortedRows,
    loss: SmoothLoss,
    starts: Ints,
    members: Ints,
    models: Floats,
    pairs: Ints,
    unions: Floats,
    ranks: _Ranks,
    tallies: _Tallies,
) -> None:
    for (pair, _), region in np.ndenumerate(pairs):
        for node in members[starts[region] : starts[region + 1]]:
            for row in range(sample.starts[node], sample.starts[node + 1]):
                weight, root = sample.weights[row], np.sqrt(sample.weights[row])
                slope = rank_slope = rank_variance = 0.0  # a row's tasks need not be independent
                for task in range(models.shape[1]):
                    own = expand_row(sample, loss, row, task, models, region)
                    joint = expand_row(sample, loss, row, task, unions, pair)
                    step = joint.score - own.score
                    rise = joint.value - own.value - own.slope * step
                    tallies.rises[pair] += weight * rise
                    tallies.curvatures[pair] += weight * own.curvature * step**2
                    slope += weight * own.slope * step
                    score = _normal_score(ranks, task, root * joint.slope)
                    rank_slope += root * step * score
                    # Ties shrink the variance, but a score q is no rarer than exp(−q² / 2 − 1).
                    variance = max(ranks.variances[task], score**2 / (score**2 + 2))
                    rank_variance += weight * step**2 * variance
                tallies.squared_slopes[pair] += slope**2
                tallies.rank_slopes[pair] += rank_slope
                # However many its tasks, a row is no rarer than the last of all.
                rank_variance = max(rank_variance, (rank_slope / ranks.highest) ** 2)
                tallies.rank_variances[pair] += rank_variance


@inline
def _normal_score(ranks: _Ranks, task: int, residual: float) -> float:
    place = min(max(residual / ranks.steps[task], -_N_STEPS), _N_STEPS)
    return ranks.scores[task, round(place) + _N_STEPS]
