"""From many small patches to a few regions, by turns of merging and of moving borders."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from .._grouping import connect, sum_by
from .._typing import Floats, Ints
from ._borders import Adjacency, connected_pieces, find_borders, find_cut, move_nodes
from ._likelihood import LossKind
from ._mergers import merge_sequence, summarize
from ._models import SEARCH_TOL, RegionFit, RegionModels

# A border's length is the weight of the edges that it cuts, over that of the mean node's edges.
_COUPLING = 2.0  # what a unit of length costs a node that moves, in nats ...
_TEMPERING = 2.0  # ... against its loss in nats over this
_BORDER_PRICE = 1.5  # what a unit of length costs when regions merge, in nats
_REGION_PRICE = 0.75  # times log(rows): what a region must gain beyond its model and its border
_STRIDE = 3  # borders move each time that the regions have become so many times fewer
_ROUNDS, _MAX_ROUNDS = 3, 15  # at the last count; more while a region is too small


@dataclass
class RegionSearch:
    """A search for ``count`` regions, or with None for as many as the rows support."""

    fitter: RegionModels
    adjacency: Adjacency
    pooled: RegionFit
    patches: Ints
    count: int | None
    least_size: int

    def run(self) -> RegionFit:
        """Return connected regions; if there are ``count``, some may still be too small."""
        n_patches = self.patches.max() + 1
        models = self.pooled.models.repeat(n_patches, axis=0)
        fit = self.pooled._replace(labels=self.patches, models=models)
        fit, _ = self.fitter.refit(fit, SEARCH_TOL)
        goal = self.count or 1
        target = max(n_patches // _STRIDE, goal)
        fit = self._merge(fit, target)
        while target > goal and len(fit.models) <= target:  # or else the data wants no fewer
            target = max(len(fit.models) // _STRIDE, goal)
            fit = self._merge(self._move(fit, 1), target)
        for round_ in range(1, _MAX_ROUNDS):
            fit = self._merge(self._move(fit, self.least_size if self.count else 1), goal)
            if round_ >= _ROUNDS and self._sizes(fit).min() >= self.least_size:
                return fit
        return self._grow(fit) if self.count else fit

    def _grow(self, fit: RegionFit) -> RegionFit:
        """Fill up the small regions where free moves go in circles, by cutting off pieces.

        Asking for ever more than the least size draws rows from regions that lie further off.
        """
        asked = self.least_size
        for _ in range(_MAX_ROUNDS):
            if (lack := self.least_size - int(self._sizes(fit).min())) <= 0:
                break
            fit, asked = self._move(fit, asked, keep_connected=True), asked + lack
        return fit

    def _merge(self, fit: RegionFit, target: int) -> RegionFit:
        """Merge down to ``target`` regions or, with no count given, as far as that pays."""
        count, n_rows = len(fit.models), self.fitter.n_observations
        if count <= target:
            return fit
        fit, sums = self.fitter.refit(fit, SEARCH_TOL)
        sizes = self._sizes(fit)
        pairs, lengths = find_borders(self.adjacency, fit.labels, count)
        # Near the mean size, merging the small ones would leave no choice; they grow later instead.
        least = min(self.least_size, n_rows / (3 * target) if target > 1 else np.inf)
        merges, costs = merge_sequence(
            summarize(fit, sums, sizes),
            pairs,
            _BORDER_PRICE * lengths,
            float(least),
            count - target,
        )
        if self.count is not None:
            return self._join(fit, merges)
        n_forced = int(np.isneginf(costs).sum())
        n_chosen = int(np.cumsum(np.append(0, costs[n_forced:] - self._region_price)).argmin())

        @cache
        def exact(n_more: int) -> float:
            return self._cost(self._join(fit, merges[: n_forced + n_more]))

        # The second order understates what a merger loses where the loss flattens out, and is
        # noisy where it has a kink, so its verdict is checked against the loss itself.
        while fit.loss.saturates and n_chosen and exact(n_chosen) > exact(0):
            n_chosen //= 2
        if fit.loss.kind != LossKind.SQUARED:
            while n_forced + n_chosen < len(merges) and exact(n_chosen + 1) < exact(n_chosen):
                n_chosen += 1
        return self._join(fit, merges[: n_forced + n_chosen])

    def _join(self, fit: RegionFit, merges: Ints) -> RegionFit:
        """Merge pairs of regions; each union starts from the mean of its models."""
        groups = connect(merges, np.arange(len(merges)), len(fit.models))[0]
        sizes = self._sizes(fit) + 1
        shares = sizes / sum_by(groups, sizes)[groups]
        models = np.zeros((groups.max() + 1, *fit.centre.shape))
        np.add.at(models, groups, shares[:, None, None] * fit.models)
        return fit._replace(labels=groups[fit.labels], models=models)

    def _cost(self, fit: RegionFit) -> float:
        """Refit, and return in nats what a search without a count tries to lower."""
        fit = self.fitter.refit(fit, SEARCH_TOL)[0]._replace(dispersion=fit.dispersion)
        length = self.adjacency.weights @ find_cut(self.adjacency.edges, fit.labels)
        prices = _BORDER_PRICE * length + self._region_price * len(fit.models)
        return float(prices - self.fitter.log_evidence(fit))

    @property
    def _region_price(self) -> float:
        return float(_REGION_PRICE * np.log(self.fitter.n_observations))

    def _move(self, fit: RegionFit, least_size: int, keep_connected: bool = False) -> RegionFit:
        """Refit, and move the borders; a piece that this cuts off becomes a region."""
        if len(fit.models) == 1:
            return fit
        fit, sums = self.fitter.refit(fit, SEARCH_TOL)
        # A noisy district would otherwise bend its borders to fit its noise.
        noises = _TEMPERING * np.maximum(sums.dispersions, fit.dispersion)
        rows = self.fitter.sample, fit.loss, self.adjacency
        labels = move_nodes(
            *rows, fit.labels, fit.models, noises, _COUPLING, least_size, keep_connected
        )
        pieces = connected_pieces(self.adjacency, labels)
        parents = np.empty(pieces.max() + 1, np.intp)
        parents[pieces] = labels
        return fit._replace(labels=pieces, models=fit.models[parents])

    def _sizes(self, fit: RegionFit) -> Floats:
        return self.fitter.sample.count_by(fit.labels)
