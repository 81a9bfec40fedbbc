"""Choose alpha and fusion on held-out rows.

A search finds the pair that predicts best. That pair keeps many false edges, since a larger
alpha would shrink the true ones. So the held-out rows also say from what size on its edges are
real, and a refit spares those, under an alpha that is large enough to drop the rest.
"""

from dataclasses import dataclass, replace
from math import sqrt
from typing import NamedTuple

import numpy as np

from .._process import ProgressBar
from .._threads import Threads
from .._typing import Bools, Floats
from ..selection import N_FOLDS, Scale, Verdict, search
from ._joint import JointFit, JointProblem, Strengths
from ._matrices import partial_correlations, to_correlation
from ._node_rows import NodeRows

_TOL = 1e-3
_ENOUGH_ROWS = 1500  # held out; further folds would not change the choice
_STEPS = Strengths(2**0.5, 2.0)
_REACH = 1024  # times the first alpha; for the fusion, its square
_MOST_TIES = 4  # steps from the best point
_LEAST_ALPHA = 3e-4  # collinear variables draw alpha towards zero, where a solve takes ever longer
_LEAST_GAIN = 1.0  # in deviance
_CUTS = np.linspace(0, 4, 17)  # times the noise; an edge above the last is clear of it
_EASING, _MOST_EASINGS = 0.75, 3  # of the fusion that predicts best, which blurs short-lived edges
_REFIT_ALPHA = 10.0  # times the noise: the penalty on the edges that a refit drops
_KEPT_ALPHA = 0.5  # times alpha: that on the others
# A refit that predicts worse is still taken if its graphs are sparse, with so few edges a variable,
# and if it loses no more than so many nats a row and variable.
_FEW_EDGES, _SMALL_LOSS = 2.0, 0.0025


class RefitCuts(NamedTuple):
    """The partial correlations of a first fit between which its edges are dropped."""

    lower: float
    upper: float
    growth: float
    """The alpha on the edges that are dropped, over the first fit's."""

    def keeps(self, partial: Floats) -> Bools:
        """Say which edges stay."""
        return (partial < self.lower) | (partial > self.upper)

    def discount(self, pilot: JointFit) -> Floats:
        """Return the signed share of the refit's alpha that each entry is spared."""
        partial = partial_correlations(pilot.precisions)
        return -np.sign(partial) * self.keeps(partial) * (1 - _KEPT_ALPHA / self.growth)

    def raise_alpha(self, strengths: Strengths) -> Strengths:
        """Return the refit's strengths, given the first fit's."""
        return strengths._replace(alpha=self.growth * strengths.alpha)


class JointChoice(NamedTuple):
    """The strengths of the first fit, and the refit if there is to be one."""

    strengths: Strengths
    refit: RefitCuts | None


class _Trial(NamedTuple):
    """The folds' fits at some strengths, their held-out deviance, and a node's edges."""

    strengths: Strengths
    fits: list[JointFit]
    deviance: float
    n_edges: float


class _JointFold:
    """A problem without some rows, and those rows."""

    def __init__(self, whole: JointProblem, rows: NodeRows, held_out: Bools, is_own: Bools) -> None:
        shifts = rows.take(~held_out).means() * is_own[:, None]
        rows = rows._replace(values=rows.values - shifts[rows.nodes])
        training, test = rows.take(~held_out), rows.take(held_out)
        unit = training.weights.sum() / whole.weights.sum()
        self._problem = replace(
            whole, scatters=training.scatters() / unit, weights=training.sizes() / unit
        )
        self._growth = sqrt(rows.weights.sum() / training.weights.sum())
        self._scatters, self.sizes = test.scatters(), test.sizes()

    def solve(
        self, strengths: Strengths, discount: Floats | None, init: JointFit | None
    ) -> JointFit:
        """Fit with penalties that have grown as the noise in fewer rows does."""
        alpha, fusion = (self._growth * strength for strength in strengths)
        return self._problem.solve(Strengths(alpha, fusion), _TOL, discount, init)

    def deviance(self, fit: JointFit) -> float:
        """Return twice the negative log-likelihood of the rows held out, up to a constant."""
        log_determinants = np.linalg.slogdet(fit.precisions)[1]
        return float(np.vdot(self._scatters, fit.precisions) - self.sizes @ log_determinants)

    def tally(self, fit: JointFit, cuts: Floats) -> Floats:
        """For each sign and cut, sum over the edges beyond it their held-out size, and their rows.

        A Newton step from the fit gives each partial correlation as the held-out rows see it.
        """
        precisions, sizes = fit.precisions, self.sizes[:, None, None]
        partial, units = partial_correlations(precisions), to_correlation(precisions)[1]
        seen = (precisions @ self._scatters @ precisions - 2 * sizes * precisions) / units
        edges = partial != 0
        partial, seen, sizes = (
            partial[edges],
            seen[edges],
            np.broadcast_to(sizes, edges.shape)[edges],
        )
        return np.array(
            [
                [(sign * partial > cut) @ np.column_stack([sign * seen, sizes]) for cut in cuts]
                for sign in (-1, 1)
            ]
        )


@dataclass(frozen=True)
class _JointValidation:
    """Fits all folds side by side, and scales their deviance up to ``n_rows`` rows."""

    folds: list[_JointFold]
    n_rows: int
    threads: Threads
    bar: ProgressBar

    def run(
        self, strengths: Strengths, near: _Trial | None, refit: RefitCuts | None = None
    ) -> _Trial:
        """Fit from the fits of ``near``, which are also those that a refit goes by."""

        def solve(fold: int) -> JointFit:
            init = near.fits[fold] if near and fold < len(near.fits) else None
            return self.folds[fold].solve(strengths, refit and init and refit.discount(init), init)

        fits = self.threads.map(solve, range(len(self.folds)))
        self.bar.update(len(fits))
        n_edges = np.mean([np.count_nonzero(np.triu(fit.precisions, 1)) for fit in fits])
        worth = self.n_rows / sum(fold.sizes.sum() for fold in self.folds)
        deviance = worth * sum(map(_JointFold.deviance, self.folds, fits))
        return _Trial(strengths, fits, deviance, float(n_edges) / len(fits[0].precisions))


def choose_strengths(
    problem: JointProblem,
    rows: NodeRows,
    is_own: Bools,
    given: tuple[float | None, float | None],
    refit: bool,
    *,
    n_jobs: int | None,
    verbose: int,
) -> JointChoice:
    """Fill in each of the ``given`` alpha and fusion that is None.

    ``rows`` are centred: on their own mean at the nodes that are ``is_own``.
    """
    n_rows, guess, labels = len(rows.values), _guess(problem, len(rows.values)), rows.folds()
    start = Strengths(*(mine if it is None else it for it, mine in zip(given, guess, strict=True)))
    if labels.max() < N_FOLDS - 1:
        return JointChoice(start, None)
    n_folds = min(N_FOLDS, -(-_ENOUGH_ROWS * N_FOLDS // n_rows))
    folds = [_JointFold(problem, rows, labels == fold, is_own) for fold in range(N_FOLDS)]
    names = ["fusion"] * (given[1] is None and problem.graph.n_edges > 0)
    names += ["alpha"] * (given[0] is None)
    with (
        Threads(n_jobs) as threads,
        ProgressBar(desc="alpha and fusion", unit=" fits", disable=not verbose) as bar,
    ):
        validation = _JointValidation(folds, n_rows, threads, bar)
        best = _search_strengths(replace(validation, folds=folds[:n_folds]), start, names)
        if not (refit and given[0] is None and best.n_edges):
            return JointChoice(best.strengths, None)
        pilot = best if n_folds == N_FOLDS else validation.run(best.strengths, best)
        return _choose_refit(validation, pilot, tunes_fusion="fusion" in names)


def _guess(problem: JointProblem, n_rows: int) -> Strengths:
    """The strengths that match the noise in a covariance, if a few neighbours share a graph."""
    graph = problem.graph
    noise, sharing = sqrt(graph.n_nodes / n_rows), min(graph.n_nodes, 3 * sqrt(graph.n_nodes))
    degree = 2 * graph.weights.sum() / graph.n_nodes or 1.0
    size = {"l1": 1.0, "l2": len(problem.units) / 2, "laplacian": 4.0}[problem.penalty]
    return Strengths(noise / sqrt(sharing), size * noise * sqrt(sharing) / degree / 2)


def _search_strengths(validation: _JointValidation, start: Strengths, names: list[str]) -> _Trial:
    """Return the trial that predicts best, of those that vary the named strengths."""
    best = validation.run(start, None)

    def judge(strengths: Strengths, _: Strengths) -> Verdict:
        nonlocal best
        trial = validation.run(strengths, best)
        if (gain := best.deviance - trial.deviance) > _LEAST_GAIN:
            best = trial
            return Verdict.TAKE
        # Once all nodes are fused, or all edges gone, the deviance is level for a stretch.
        farthest = np.divide(best.strengths, np.power(_STEPS, _MOST_TIES - 0.5))
        is_near_below = np.any((farthest < strengths) & np.less(strengths, best.strengths))
        return Verdict.PASS if is_near_below and gain >= -_LEAST_GAIN else Verdict.STOP

    scales = {
        "alpha": Scale(_STEPS.alpha, min(_LEAST_ALPHA, start.alpha), start.alpha * _REACH),
        "fusion": Scale(_STEPS.fusion, start.fusion / _REACH**2, start.fusion * _REACH**2),
    }
    search(start, {name: scales[name] for name in names}, judge)
    return best


def _choose_refit(validation: _JointValidation, plain: _Trial, tunes_fusion: bool) -> JointChoice:
    """Find the first fit and the cuts that leave the truest edges, unless ``plain`` is better."""
    pilot, (merit, refit) = plain, _choose_cuts(validation, plain)
    for _ in range(_MOST_EASINGS * tunes_fusion):
        alpha, fusion = pilot.strengths
        eased = validation.run(Strengths(alpha, _EASING * fusion), pilot)
        if (found := _choose_cuts(validation, eased))[0] <= merit:
            break
        pilot, (merit, refit) = eased, found
    trial = validation.run(refit.raise_alpha(pilot.strengths), pilot, refit)
    p = pilot.fits[0].precisions.shape[1]
    allowance = 2 * _SMALL_LOSS * p * validation.n_rows * (trial.n_edges <= _FEW_EDGES * p)
    if trial.deviance <= plain.deviance + allowance:
        return JointChoice(pilot.strengths, refit)
    return JointChoice(plain.strengths, None)


def _choose_cuts(validation: _JointValidation, pilot: _Trial) -> tuple[float, RefitCuts]:
    """Return the merit of the best cut for each sign, and those cuts.

    False edges add nothing to the held-out sum of the edges' sizes. So that sum, over the root of
    their number, goes as the geometric mean of precision and recall.
    """
    # The alpha that predicts best is about the noise in an entry, unless edges are nearly free.
    noise = max(pilot.strengths.alpha, validation.n_rows**-0.5)
    cuts, folds = _CUTS * noise, validation.folds
    tallies = [fold.tally(fit, cuts) for fold, fit in zip(folds, pilot.fits, strict=True)]
    negative, positive = np.sum(tallies, axis=0)
    sums, counts = np.moveaxis(negative[:, None] + positive, 2, 0)
    merits = sums / np.sqrt(counts + 1e-300)
    lower, upper = np.unravel_index(merits.argmax(), merits.shape)
    return float(merits.max()), RefitCuts(
        -cuts.item(lower), cuts.item(upper), _REFIT_ALPHA * noise / pilot.strengths.alpha
    )
