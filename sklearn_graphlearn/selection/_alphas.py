"""Which alphas to try, and which to keep."""

from collections.abc import Callable, Mapping

import numpy as np

from .._typing import Floats
from ._search import Scale, Verdict, halve_gap, search_line

SELECTIONS = ("auto", "best", "plateau", "1se")
_CLOSER_SHARE = 0.4  # of the alphas, spent on a closer look
_FINEST_GAP = 1.15  # any closer, and the folds would only tell noise apart
_EVEN_SPAN = 1000  # the ratio of alphas over which a coarse grid stays geometric
_STRIDE = 2.5  # the ratio of one alpha of a walk to the next
_EVEN_STRIDES = 5  # one weak edge can put the top many decades above any alpha that predicts well
_START = _STRIDE**3.5  # times the least alpha; about where edges pull as hard as the noise
# Differences of score, in standard errors of the best score:
_PLATEAU = 1 / 100, 1 / 30  # a plateau takes in any below the first, and none above the second
_SLIGHT = 1 / 8  # any less is no reason to end the walk


def spend_alphas(low: float, high: float, count: int, score: Callable[[float], Floats]) -> None:
    """Try ``count`` alphas: a coarse grid, falling, since warm starts gain so; then halve gaps."""
    closer = int(_CLOSER_SHARE * count) if count > 4 else 0
    scores = {
        alpha: score(alpha) for alpha in _coarse_grid(low, high, count - closer)[::-1].tolist()
    }
    for step in range(closer):
        alphas, table = tabulate(scores)
        gaps = alphas[1:] / alphas[:-1]
        # The first quarter finds where the score starts to fall, the rest where it peaks.
        if step < closer // 4:
            gap = min(select(alphas, table, "1se"), len(gaps) - 1)
        else:
            means = _Comparison(alphas, table).means
            promise = np.where(gaps > _FINEST_GAP, np.maximum(means[:-1], means[1:]), -np.inf)
            gap = int(np.lexsort((gaps, promise))[-1])
        middle = float(np.sqrt(alphas[gap] * alphas[gap + 1]))
        scores[middle] = score(middle)


def _coarse_grid(low: float, high: float, count: int) -> Floats:
    """Space alphas geometrically, but ever more thinly towards the top of a wide range.

    One weak edge can put consensus many decades above any alpha that predicts well.
    """
    even, steps = min(high / low, _EVEN_SPAN), np.linspace(0, 1, count)[:-1]
    return np.append(low * even**steps * (high / low / even) ** steps**4, high)


def walk_alphas(low: float, high: float, selection: str, score: Callable[[float], Floats]) -> None:
    """Try alphas until the folds can tell no more.

    The walk scores a likely alpha and the top of the range. It goes up from the first until the
    score has fallen clearly or twice or, if that gains nothing, down until the score stops rising.
    Last, it halves the steep gaps beside the choice. ``score(alpha)`` gives each fold's score.
    """
    start = min(_START * low, float(np.sqrt(low * high)))
    scores = {alpha: score(alpha) for alpha in dict.fromkeys([start, high])}

    def compare(alpha: float) -> _Comparison:
        if alpha not in scores:
            scores[alpha] = score(alpha)
        return _Comparison(*tabulate(scores))

    def going_up(alpha: float, _: float) -> Verdict:
        seen = compare(alpha)
        n_past = len(scores) - 2 - seen.best  # the alphas between the best and the top
        if (n_past > 0 and seen.clearly_worse[-2]) or (n_past > 1 and seen.worse[-3:].all()):
            return Verdict.STOP
        return Verdict.TAKE if n_past <= 0 and seen.worse[0] else Verdict.PASS

    def going_down(alpha: float, _: float) -> Verdict:
        seen = compare(alpha)
        # A level stretch may also be the one at the top, with all the gain still to come.
        is_level = seen.on_plateau[:3].all() and seen.clearly_worse[-1]
        is_past = seen.shortfalls[0] > _SLIGHT * seen.noise
        return Verdict.STOP if is_level or is_past else Verdict.PASS

    if search_line(start, Scale(_STRIDE, start, high, _EVEN_STRIDES), going_up) == start:
        n_steps = max(int(np.log(start / low) / np.log(_STRIDE)), 1)
        search_line(start, Scale((start / low) ** (1 / n_steps), low, start), going_down)
    while True:
        alphas, table = tabulate(scores)
        chosen = float(alphas[select(alphas, table, selection)])
        steep = alphas[_Comparison(alphas, table).clearly_worse].tolist()
        if (middle := halve_gap(scores, chosen, _FINEST_GAP**2, steep.__contains__)) is None:
            return
        scores[middle] = score(middle)


def tabulate(scores: Mapping[float, Floats]) -> tuple[Floats, Floats]:
    """Return the alphas in ascending order, and their scores, of shape (n_alphas, n_folds)."""
    alphas = sorted(scores)
    return np.array(alphas), np.array([scores[alpha] for alpha in alphas])


def scored_folds(scores: Floats) -> Floats:
    """Drop the folds that have no score at any alpha, such as R² on one row, unless all do."""
    scored = np.isfinite(scores).any(axis=0)
    return scores[:, scored] if scored.any() else scores


class _Comparison:
    """Each alpha against the best. Folds differ far more than alphas do, so scores are paired."""

    def __init__(self, alphas: Floats, scores: Floats) -> None:
        scores = scored_folds(scores)
        failed = ~np.isfinite(scores).all(axis=1)
        scores = np.where(np.reshape(failed, (-1, 1)), 0.0, scores)
        self.means = np.where(failed, -np.inf, scores.mean(axis=1))
        # Equal scores are a plateau, whose middle is farthest from the cliffs at its ends.
        tied = np.flatnonzero(self.means == self.means.max())
        self.best = int(tied[np.argsort(alphas[tied])][len(tied) // 2])
        differences = scores[self.best] - scores
        self.shortfalls = np.where(failed, np.inf, differences.mean(axis=1))
        self.noise = _standard_error(scores[self.best])
        errors = _standard_error(differences)
        unseen = np.clip(errors, *np.multiply(_PLATEAU, self.noise))
        self.on_plateau = self.shortfalls <= unseen
        self.worse = self.shortfalls > np.maximum(errors, _SLIGHT * self.noise)
        self.clearly_worse = self.shortfalls > np.maximum(2 * errors, self.noise)


def _standard_error(scores: Floats) -> Floats:
    """That of the mean along the last axis; zero for a single fold."""
    return scores.std(axis=-1) / np.sqrt(max(scores.shape[-1] - 1, 1))


def select(alphas: Floats, scores: Floats, selection: str) -> int:
    """Return the position of the chosen alpha, given scores of shape (n_alphas, n_folds)."""
    seen = _Comparison(alphas, scores)
    if np.isinf(seen.means).all():
        raise ValueError(
            "Every alpha scored NaN in some fold, as happens where a fold has too few rows or "
            "classes for the score. Use fewer folds, or another scoring."
        )
    if selection == "best":
        return seen.best
    close = np.flatnonzero(seen.shortfalls <= seen.noise if selection == "1se" else seen.on_plateau)
    return int(close[alphas[close].argmax()])
