"""From many small patches to a few regions, by turns of merging and of moving borders."""

from dataclasses import dataclass

import numpy as np

from .._grouping import connect, sum_by
from .._typing import Floats, Ints
from ..graph import contract, edge_lengths
from ._borders import Adjacency, connected_pieces, find_cut, move_nodes
from ._evidence import noise_around, trust_borders
from ._mergers import merge_sequence, summarize
from ._models import SEARCH_TOL, RegionFit, RegionModels

# A border's length is the weight of the edges that it cuts, over that of the mean node's edges.
_COUPLING = 2.0  # what a unit of length costs a node that moves, in nats ...
_TEMPERING = 2.0  # ... against its loss in nats over this
# What a region must gain beyond its model, in nats: for a unit of border, and times log(rows).
_TRIAL_PRICES = 1.5, 0.75  # while its border may still improve
_FINAL_PRICES = 2.5, 1.0  # about the logarithms of how many shapes and places it was picked from
_STRIDE = 3  # borders move each time that the regions have become so many times fewer
_ROUNDS, _MAX_ROUNDS = 3, 15  # at the last count; more while a region is too small
_ROWS_A_COEFFICIENT = 2
_MOST_PATCHES = 700  # merging takes time as their square; the borders move node by node later
_PATCHES_A_REGION = 4


@dataclass
class RegionSearch:
    """A search for ``count`` regions, or with None for as many as the rows support."""

    fitter: RegionModels
    adjacency: Adjacency
    pooled: RegionFit
    patches: Ints
    count: int | None
    least_size: float

    def run(self) -> RegionFit:
        """Return connected regions; if there are ``count``, some may still be too small."""
        n_patches = self.patches.max() + 1
        models = self.pooled.models.repeat(n_patches, axis=0)
        start = self.pooled._replace(labels=self.patches, models=models)
        start, _ = self.fitter.refit(start, SEARCH_TOL)
        goal = self.count or 1
        target = max(n_patches // _STRIDE, goal)
        fit = self._merge(start, target)
        while target > goal and len(fit.models) <= target:  # or else the data wants no fewer
            target = max(len(fit.models) // _STRIDE, goal)
            fit = self._merge(self._move(fit), target)
        if self.count is None:
            start, _ = self.fitter.refit(start, SEARCH_TOL)
            fit = self._merge(self._move(fit), goal)
            for _ in range(_ROUNDS - 1):
                fit = self._prune(self._move(fit), start)
            return fit
        for round_ in range(1, _MAX_ROUNDS):
            fit = self._merge(self._move(fit, self.least_size), goal)
            if round_ >= _ROUNDS and self._sizes(fit).min() >= self.least_size:
                return fit
        return self._grow(fit)

    def _grow(self, fit: RegionFit) -> RegionFit:
        """Fill up the small regions where free moves go in circles, by cutting off pieces.

        Asking for ever more than the least size draws rows from regions that lie further off.
        """
        asked = self.least_size
        for _ in range(_MAX_ROUNDS):
            if (lack := self.least_size - self._sizes(fit).min()) <= 0:
                break
            fit, asked = self._move(fit, asked, keep_connected=True), asked + lack
        return fit

    def _prune(self, fit: RegionFit, patches: RegionFit) -> RegionFit:
        """Merge until the evidence of the rows bears out every border."""
        while len((merged := self._merge(fit, 1, patches)).models) < len(fit.models):
            fit = merged
        return merged

    def _merge(self, fit: RegionFit, target: int, patches: RegionFit | None = None) -> RegionFit:
        """Merge down to ``target`` regions or, with no count given, as far as that pays.

        The loss is taken at its word, unless the first ``patches`` are given to measure its noise.
        """
        count, sizes, sample = len(fit.models), self._sizes(fit), self.fitter.sample
        if count <= target:
            return fit
        fit, sums = self.fitter.refit(fit, SEARCH_TOL)
        pairs, lengths = contract(self.adjacency.edges, self.adjacency.weights, fit.labels)
        trusts: Floats = np.ones(len(pairs))
        if patches is not None:
            surroundings = noise_around(sample, self.adjacency, fit.labels, patches)
            trusts = trust_borders(sample, fit, sums, pairs, surroundings)
        border_price, region_price = _TRIAL_PRICES if patches is None else _FINAL_PRICES
        # Near the mean size, merging the small ones would leave no choice; they grow later instead.
        least = float(min(self.least_size, sizes.sum() / (3 * target) if target > 1 else np.inf))
        regions, rewards = summarize(fit, sums, sizes), border_price * lengths
        merges, costs = merge_sequence(regions, pairs, rewards, trusts, least, count - target)
        if self.count is None:
            n_forced = np.isneginf(costs).sum()
            totals = np.cumsum(costs[n_forced:] - region_price * np.log(sample.responses.size))
            merges = merges[: n_forced + np.append(0, totals).argmin()]
        return self._join(fit, merges)

    def _join(self, fit: RegionFit, merges: Ints) -> RegionFit:
        """Merge pairs of regions; each union starts from the mean of its models."""
        groups = connect(merges, np.arange(len(merges)), len(fit.models))[0]
        sizes = np.bincount(fit.labels, self.fitter.sample.counts) + 1.0
        shares = sizes / sum_by(groups, sizes)[groups]
        models = np.zeros((groups.max() + 1, *fit.centre.shape))
        np.add.at(models, groups, shares[:, None, None] * fit.models)
        return fit._replace(labels=groups[fit.labels], models=models)

    def _move(
        self, fit: RegionFit, least_size: float = 0, keep_connected: bool = False
    ) -> RegionFit:
        """Refit, and move the borders; a piece that this cuts off becomes a region."""
        if len(fit.models) == 1:
            return fit
        fit, sums = self.fitter.refit(fit, SEARCH_TOL)
        # A noisy district bends its borders to fit its noise, unless its loss counts for less. But
        # that would erase a hot spot, which looks noisy while its model leans on the others.
        allows_spots = self.least_size < self.fitter.usual_size(self.count)
        ceiling = fit.dispersion if allows_spots else np.inf
        noises = _TEMPERING * np.clip(sums.dispersions, fit.dispersion, ceiling)
        if self.count:  # none may be emptied
            sizes = self.fitter.sample.sizes
            least_size = max(least_size, sizes[sizes > 0].min())
        rows = self.fitter.sample, fit.loss, self.adjacency
        labels = move_nodes(
            *rows, fit.labels, fit.models, noises, _COUPLING, float(least_size), keep_connected
        )
        pieces = connected_pieces(self.adjacency, labels)
        parents = np.empty(pieces.max() + 1, np.intp)
        parents[pieces] = labels
        return fit._replace(labels=pieces, models=fit.models[parents])

    def _sizes(self, fit: RegionFit) -> Floats:
        return self.fitter.sample.size_by(fit.labels)


def cut_patches(adjacency: Adjacency, models: Floats, sizes: Ints, width: int, count: int) -> Ints:
    """Join nodes into patches, first along strong edges across which ``models`` differ little.

    A patch has about enough rows for ``width`` coefficients. At least ``count`` patches have rows,
    if that many nodes do.
    """
    n_nodes = len(sizes)
    jumps = edge_lengths(adjacency.edges, models.reshape(n_nodes, -1))
    # Jumps alone would string patches out along the noise that the models have fitted.
    order = np.argsort((jumps + (2 * jumps.sum() or 1) / max(len(jumps), 1)) / adjacency.weights)
    wanted = min(sizes.sum() // (_ROWS_A_COEFFICIENT * max(width, 1)), _MOST_PATCHES)
    most_nodes = n_nodes // max(wanted, _PATCHES_A_REGION * count)
    while most_nodes > 1:
        patches = connect(adjacency.edges, order, n_nodes, most_nodes)[0]
        patches = _attach_remnants(adjacency.edges[order], patches, most_nodes // 4)
        if np.count_nonzero(np.bincount(patches[sizes > 0])) >= count:
            return patches
        most_nodes //= 2
    return np.arange(n_nodes)


def _attach_remnants(edges: Ints, patches: Ints, most_nodes: int) -> Ints:
    """Join what full patches have shut in, such as a hub's leaves, across its first edge."""
    counts = np.bincount(patches)
    ends = patches[edges[find_cut(edges, patches)]]
    found, firsts = np.unique(ends, return_index=True)
    return connect(ends, firsts[counts[found] <= most_nodes] // 2, len(counts))[0][patches]
