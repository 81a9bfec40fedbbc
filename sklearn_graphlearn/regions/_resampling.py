"""Search again on reweighted rows, to see how far regions and their models can be believed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from .._process import ProgressBar
from .._threads import Threads
from .._typing import Floats
from ._models import SEARCH_TOL, RegionFit
from ._search import RegionSearch


def resample(
    search: RegionSearch, fit: RegionFit, seeds: Sequence[int], n_jobs: int | None, verbose: int
) -> tuple[Floats, Floats]:
    """Return each region's stability, and the error matrix that choosing it adds to its model."""
    count = len(fit.models)
    errors = np.zeros((*fit.models.shape, fit.models.shape[-1]))
    if count == 1 or not seeds:
        return np.full(count, 1.0 if count == 1 else np.nan), errors
    with (
        Threads(n_jobs) as threads,
        ProgressBar(total=len(seeds), unit="resample", disable=not verbose) as bar,
    ):
        outcomes = []
        for start in range(0, len(seeds), threads.count):
            batch = seeds[start : start + threads.count]
            outcomes += threads.map(partial(_search_again, search, fit), batch)
            bar.update(len(batch))
    overlaps, shifts = map(np.array, zip(*outcomes, strict=True))
    # A resample has the noise of the rows and as much again, so its regions stray twice as far.
    return overlaps.mean(axis=0), np.einsum("bcti,bctj->ctij", shifts, shifts) / (2 * len(seeds))


def _search_again(search: RegionSearch, fit: RegionFit, seed: int) -> tuple[Floats, Floats]:
    """Return each region's Jaccard index with its best match, and the gap between their models.

    The weights are those of Rubin's Bayesian bootstrap, which keeps every node. Both models are
    fitted with them, so that the gap is owed to the choice of the region alone.
    """
    sample = search.fitter.sample
    factors = np.random.default_rng(seed).standard_exponential(len(sample.weights))
    fitter = search.fitter.reweighted(factors)
    found, _ = fitter.refit(replace(search, fitter=fitter).run(), SEARCH_TOL)
    kept = fit._replace(dispersion=found.dispersion, spreads=found.spreads)
    found, kept = (fitter.refit(start, SEARCH_TOL**3)[0] for start in (found, kept))
    common = sparse.coo_array((sample.counts, (fit.labels, found.labels))).toarray()
    jaccard = common / (common.sum(axis=0) + common.sum(axis=1, keepdims=True) - common)
    return jaccard.max(axis=1), found.models[jaccard.argmax(axis=1)] - kept.models
