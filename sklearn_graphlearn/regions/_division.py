"""The whole job: set islands aside, search, resample, and fit the final models."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._memory import require_memory
from .._process import ProgressBar
from .._threads import Threads, count_threads
from .._typing import Bools, Floats, Ints
from ..graph import Graph, components
from ..losses import LossKind, SmoothLoss
from ._borders import Adjacency
from ._models import SEARCH_TOL, RegionFit, RegionModels
from ._rows import total_regions
from ._search import RegionSearch, cut_patches

_MATRICES = 8  # of width x width, that a patch has at once in a Newton step


class Regions(NamedTuple):
    """A division of a graph, with each region's model and how far both can be believed."""

    labels: Ints
    models: Floats  # (n_regions, n_tasks, width)
    covariances: Floats  # (n_regions, n_tasks, width, width)
    degrees_of_freedom: float  # of an interval
    stability: Floats
    least_size: float  # that was in force
    smallest: float  # the size of the smallest region, islands aside


def find_regions(
    fitter: RegionModels,
    loss: SmoothLoss,
    graph: Graph,
    node_models: Floats,
    count: int | None,
    least_size: float | None,
    seeds: Sequence[int] = (),
    n_jobs: int | None = None,
    verbose: int = 0,
) -> Regions:
    """Find ``count`` regions, or as many as the rows support, starting from a model a node.

    With a count, a region may end below ``least_size``; None leaves that to the evidence. There is
    a resample for each seed.
    """
    sizes, parts = fitter.sample.counts, components(graph.edges, graph.n_nodes)
    least_part = least_size or fitter.usual_size(count)
    is_main = _has_regions(fitter.sample.size_by(parts), count, least_part)[parts]
    if (places := np.count_nonzero(sizes[is_main])) < (count or 1):
        raise ValueError(
            f"n_clusters={count} needs as many nodes with rows, and the graph has {places}"
            f"{'' if is_main.all() else ' outside its small components'}. Ask for fewer."
        )
    main = _tame_wild_targets(fitter) if loss.kind == LossKind.SQUARED else fitter
    if not is_main.all():
        main, node_models = main.on(main.sample.take(is_main)), node_models[is_main]
        inner, numbers = is_main[graph.edges[:, 0]], np.cumsum(is_main) - 1
        graph = Graph(len(node_models), numbers[graph.edges[inner]], graph.weights[inner])

    adjacency, sizes = Adjacency.of(graph), main.sample.counts
    patches = cut_patches(adjacency, node_models, sizes, fitter.varies.sum(), count or 1)
    n_tasks, width = node_models.shape[1:]
    require_memory(
        _MATRICES * 8 * int(patches.max() + 1) * n_tasks * width**2 * count_threads(n_jobs),
        f"The search's {patches.max() + 1:,} patches, with {n_tasks * width:,} coefficients each,",
        "Use fewer features, classes or neighbourhoods, or fewer threads.",
    )
    pooled = main.pool(loss, np.tensordot(sizes / sizes.sum(), node_models, 1))
    search = RegionSearch(main, adjacency, pooled, patches, count, least_size or 1)
    fit = (search if least_size else replace(search, count=None)).run()
    if count and not least_size and len(fit.models) != count:
        # With no floor, a count that the evidence does not bear out is made up of single outliers.
        search = replace(search, least_size=main.usual_size(count))
        fit = search.run()
    fit = main.settle(fit)
    smallest = float(main.sample.size_by(fit.labels).min())
    floor = least_size or min(main.usual_size(len(fit.models)), smallest)
    again = replace(search, count=len(fit.models), least_size=floor)
    stability, errors = resample(again, fit, seeds, n_jobs, verbose)
    limits = search.least_size, smallest
    if not is_main.all():
        fit = _adopt_islands(fitter, fit, is_main, parts)
    fitter = fitter.with_even_noise(fit)
    fit = fitter.settle(fit)
    covariances, degrees = fitter.covariances(fit)
    return Regions(fit.labels, fit.models, covariances + errors, degrees, stability, *limits)


def _tame_wild_targets(fitter: RegionModels) -> RegionModels:
    """Weigh down the rare targets far beyond all others, beside which all regions look alike."""
    targets = fitter.sample.responses
    distances = np.linalg.norm(targets - np.median(targets, axis=0), axis=1)
    fence = 4 * np.quantile(distances, 0.99, method="lower")
    if not 0 < fence < distances.max():
        return fitter
    return fitter.reweighted((fence / np.maximum(distances, fence)) ** 2)


def _has_regions(sizes: Floats, count: int | None, least_size: float) -> Bools:
    """Mark the components that get regions of their own; small ones do not use up a count."""
    by_size = np.argsort(-sizes, kind="stable")
    marked = sizes >= max(least_size, sizes.max() / (3 * count) if count else 0)
    marked[by_size[count or len(sizes) :]] = False
    marked[by_size[0]] = True
    return marked


def _adopt_islands(fitter: RegionModels, fit: RegionFit, is_main: Bools, parts: Ints) -> RegionFit:
    """Give each other component to the region that is likeliest to have made its rows."""
    rows, islands = fitter.sample.take(~is_main), np.unique(parts[~is_main], return_inverse=True)[1]
    losses = [
        total_regions(rows, fit.loss, islands, model[None].repeat(islands.max() + 1, 0))[0]
        for model in fit.models
    ]
    priors = np.log(np.bincount(fit.labels, fitter.sample.counts[is_main]))
    labels = np.empty_like(parts, np.intp)
    labels[is_main] = fit.labels
    labels[~is_main] = np.argmin(np.transpose(losses) / fit.dispersion - priors, axis=1)[islands]
    return fit._replace(labels=labels)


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

        def search_again(seed: int) -> tuple[Floats, Floats]:
            outcome = _search_again(search, fit, seed)
            bar.update()
            return outcome

        outcomes = threads.in_waves(search_again, seeds)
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
