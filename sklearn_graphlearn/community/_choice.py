"""Choose the number of communities, at a coarse and at a fine level."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from .._typing import Ints
from ._embedding import cone_labels, leading_spectrum
from ._judge import DECISIVE
from ._local_search import merge, renumber
from ._network import Network
from ._search import Curve, PartitionSearch

LEVELS = ("coarse", "fine")
TYPICAL_K = 10  # communities, for the steps that need a K before one is chosen
_PRICE = 0.015  # of the largest saving, for each community
_MAIN_SHARE = 0.5  # of what modules save, that the communities in the eigenvalues must save
# Nats that groups of modules must save. With the seed's modules, a graph that has no such groups
# saves up to 20, and one that has saves 45 or more.
_GROUPED = 30.0


class Choice(NamedTuple):
    """The number of communities at each level, and the evidence."""

    coarse: int
    fine: int
    fine_labels: Ints
    table: pd.DataFrame  # a row for each K tried: its saving, and each level's criterion
    rank: int | None  # as in `Spectrum`


def choose(network: Network, most: int) -> Choice:
    """Trace the saving against K, up to ``most``, and read both levels off it."""
    spectrum, search = leading_spectrum(network, TYPICAL_K), PartitionSearch(network)
    judge, curve = search.judge, Curve(search.judge)
    rank, n_real = min(spectrum.rank or 0, most), min(int(spectrum.above_noise.sum()), most)
    if rank > 1:
        start = cone_labels(network, spectrum.vectors[:, spectrum.significant][:, :rank])
        curve.descend(start := renumber(start[search.order]), 2)
        if judge.planted_gain(start) > 0:  # not a graph's two sides, each in parts
            curve.add(start, judge.block_saving(start))
    # Where memberships are mixed, a partition gains by cutting them ever finer, and it gains by
    # every hanging clique. Eigenvalues that come down to noise are misled by neither.
    if rank > 1 and (
        n_real == rank
        or curve.savings[curve.peak()] > _MAIN_SHARE * judge.saving(search.modules(1))
    ):
        # A second descent, since one unlucky merge would spoil every K below it.
        curve.descend(merge(judge.graph, search.modules(3), rank, judge.label_weight), 2)
        criterion = _criterion(curve, 0)
        most = n_real
        if most > rank:
            search.trace(curve, most)
    else:
        search.trace(curve, most)
        criterion = _coarse_criterion(search, curve, most)
    coarse = int(criterion.idxmax())
    fine = search.finest(curve.partitions[curve.peak()], most)
    curve.add(fine, judge.saving(fine))
    table = pd.DataFrame({"saving": curve.savings, "criterion": criterion}).sort_index()
    return Choice(coarse, int(fine.max()) + 1, fine[search.positions], table, spectrum.rank)


def _coarse_criterion(search: PartitionSearch, curve: Curve, most: int) -> pd.Series:
    """The saving, if it rises steeply to a peak; else that among modules; else less a price."""
    if curve.is_steep() and curve.peak() < most:
        return _criterion(curve, 0)
    modules = (
        curve.partitions[curve.peak()] if curve.peak() < most else search.modules_to_peak()[-1]
    )
    if (judge := search.judge.among(modules)) is not None:
        upper = Curve(judge)
        upper.descend(np.arange(modules.max() + 1), 2)
        if max(upper.savings.values()) > _GROUPED:
            criterion = _criterion(upper, _PRICE).loc[2:most]
            # Few modules are weak evidence, so fewer groups must be decisively better.
            count = criterion.index[criterion > criterion.max() - DECISIVE].max()
            curve.descend(upper.partitions[count][modules], count)
            return criterion.loc[count:][lambda kept: kept.index.isin(list(curve.savings))]
    return _criterion(curve, _PRICE)


def _criterion(curve: Curve, price: float) -> pd.Series:
    """The savings, less this share of the largest for each community after the first."""
    curve.fill_in(curve.peak(price))
    savings = pd.Series(curve.savings).sort_index()
    return savings - price * savings.max() * (savings.index - 1)
