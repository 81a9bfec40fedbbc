"""Join adjacent regions, the most alike first, by their marginal likelihood."""

from typing import NamedTuple

import numpy as np

from .._kernel import inline, kernel
from .._typing import Floats, Ints
from ._models import RegionFit
from ._rows import Expansion


class RegionSums(NamedTuple):
    """Sums that add when regions join; the first two in units in which the prior is standard."""

    hessians: Floats
    pulls: Floats  # minus the gradient at the common model
    sizes: Floats


def summarize(fit: RegionFit, sums: Expansion, sizes: Floats) -> RegionSums:
    """Keep what merging needs, of the coefficients that vary."""
    pulls = np.einsum("ctij,ctj->cti", sums.hessians, fit.models - fit.centre) - sums.gradients
    varies = np.flatnonzero(fit.spreads.any(axis=0))
    spreads = fit.spreads[:, varies]
    scales = spreads[..., None] * spreads[..., None, :] / fit.dispersion
    return RegionSums(
        np.ascontiguousarray(sums.hessians[..., varies[:, None], varies] * scales),
        np.ascontiguousarray(pulls[..., varies] * spreads / fit.dispersion),
        sizes.astype(float),
    )


@kernel
def merge_sequence(
    regions: RegionSums,
    pairs: Ints,
    rewards: Floats,
    trusts: Floats,
    least_size: float,
    n_merges: int,
) -> tuple[Ints, Floats]:
    """Return up to ``n_merges`` pairs in the order in which they join, and each one's cost in nats.

    Regions under ``least_size`` go first, at a cost of −∞. ``rewards`` is what the removal of each
    pair's border is worth, and ``trusts`` the factor on what the pair's union loses in fit. The
    arguments are overwritten.
    """
    count, width = len(regions.sizes), regions.pulls.shape[2]
    work = np.empty((width + 1, width))
    fits, volumes = np.empty(count), np.empty(count)
    for region in range(count):
        fits[region], volumes[region] = _evidence(regions, region, region, work)
    costs = np.full(len(pairs), np.nan)  # NaN until it is needed
    merges, paid = np.empty((n_merges, 2), np.intp), np.empty(n_merges)
    waiting, slots = regions.sizes.copy(), np.full(count, -1)
    n_pairs, done = len(pairs), 0
    while done < n_merges and n_pairs:
        smallest, best = np.argmin(waiting), -1
        forced = waiting[smallest] < least_size
        for pair in range(n_pairs):
            a, b = pairs[pair, 0], pairs[pair, 1]
            if forced and a != smallest and b != smallest:
                continue
            if np.isnan(costs[pair]):
                fit, volume = _evidence(regions, a, b, work)
                loss = trusts[pair] * (fits[a] + fits[b] - fit)
                costs[pair] = loss + volume - volumes[a] - volumes[b]
            if best < 0 or costs[pair] - rewards[pair] < costs[best] - rewards[best]:
                best = pair
        if best < 0:  # an island
            waiting[smallest] = np.inf
            continue
        kept, gone = pairs[best, 0], pairs[best, 1]
        merges[done, 0], merges[done, 1] = kept, gone
        paid[done] = -np.inf if forced else costs[best] - rewards[best]
        done += 1
        fits[kept], volumes[kept] = _evidence(regions, kept, gone, work)
        _absorb(regions, kept, gone)
        waiting[kept], waiting[gone] = regions.sizes[kept], np.inf
        n_pairs = _rewire(pairs, rewards, trusts, costs, n_pairs, kept, gone, slots)
    return merges[:done], paid[:done]


@inline
def _evidence(regions: RegionSums, a: int, b: int, work: Floats) -> tuple[float, float]:
    """Return ½·pᵀ(H + I)⁻¹p and ½·log det(H + I) for the union of a and b, which may be one."""
    width, other = work.shape[1], 1.0 if a != b else 0.0
    fit = volume = 0.0
    for task in range(regions.pulls.shape[1]):
        for j in range(width):
            for k in range(j + 1):
                work[j, k] = (
                    regions.hessians[a, task, j, k] + other * regions.hessians[b, task, j, k]
                )
            work[width, j] = regions.pulls[a, task, j] + other * regions.pulls[b, task, j]
        # Cholesky's factorisation, with the pulls as one more row.
        for k in range(width):
            pivot = work[k, k] + 1
            for c in range(k):
                pivot -= work[k, c] ** 2
            pivot = np.sqrt(max(pivot, 1.0))
            for j in range(k + 1, width + 1):
                entry = work[j, k]
                for c in range(k):
                    entry -= work[j, c] * work[k, c]
                work[j, k] = entry / pivot
            fit += work[width, k] ** 2 / 2
            volume += np.log(pivot)
    return fit, volume


@inline
def _absorb(regions: RegionSums, kept: int, gone: int) -> None:
    _, n_tasks, width = regions.pulls.shape
    for task in range(n_tasks):
        for j in range(width):
            regions.pulls[kept, task, j] += regions.pulls[gone, task, j]
            for k in range(j + 1):
                regions.hessians[kept, task, j, k] += regions.hessians[gone, task, j, k]
    regions.sizes[kept] += regions.sizes[gone]


@inline
def _rewire(
    pairs: Ints,
    rewards: Floats,
    trusts: Floats,
    costs: Floats,
    n_pairs: int,
    kept: int,
    gone: int,
    slots: Ints,
) -> int:
    """Give ``kept`` the borders of ``gone``, one pair a neighbour; return the pairs that remain."""
    pair = 0
    while pair < n_pairs:
        a, b = pairs[pair, 0], pairs[pair, 1]
        if a in (kept, gone) or b in (kept, gone):
            other = b if a in (kept, gone) else a
            slot = slots[other]
            is_listed = 0 <= slot < pair and pairs[slot, 0] == kept and pairs[slot, 1] == other
            if is_listed or other in (kept, gone):
                if is_listed:
                    rewards[slot] += rewards[pair]
                    trusts[slot] = max(trusts[slot], trusts[pair])  # a wrong merger is for good
                n_pairs -= 1
                pairs[pair, 0], pairs[pair, 1] = pairs[n_pairs, 0], pairs[n_pairs, 1]
                rewards[pair], costs[pair] = rewards[n_pairs], costs[n_pairs]
                trusts[pair] = trusts[n_pairs]
                continue
            pairs[pair, 0], pairs[pair, 1], costs[pair], slots[other] = kept, other, np.nan, pair
        pair += 1
    return n_pairs
