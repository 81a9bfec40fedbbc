"""Search for the partitions that save the most: one with K communities, or one at each K."""

import numpy as np
from scipy.special import entr

from .._typing import Ints
from ._embedding import cone_labels, is_too_many_for_cone, leading_spectrum
from ._judge import DECISIVE, Judge
from ._local_search import find_modules, improve, merge, renumber, shorten_walk
from ._network import Network

K_RATIO = 1.25  # of one K on a curve to the next
_RESOLUTIONS = 3.0 ** np.arange(8)
_MODULES_A_COMMUNITY = 4  # in a start that leaves the merges some choice
_WALK_PASSES = 2
_STEEP = 0.9  # of the mean slope; planted graphs have 0.97 or more, and nested ones up to 0.82


class PartitionSearch:
    """Partitions of one network, whose nodes it visits in a random order of its own."""

    def __init__(self, network: Network) -> None:
        self.order = np.argsort(network.random_keys())
        self.positions = np.argsort(self.order)
        self.judge = Judge.of(network.adjacency).by(self.positions)
        self._network = network
        self._modules: dict[float, Ints] = {}

    def best_partition(self, n_communities: int, start: Ints | None = None) -> Ints:
        """The best partition into K; ``start`` stays as it is, unless one saves decisively more."""
        given = [] if start is None else [renumber(start[self.order])]
        given = [labels for labels in given if labels.max() + 1 == n_communities]
        found = self._from_groups(n_communities) or [
            *(_improve(self.judge, labels) for labels in given),
            *self._from_modules(n_communities),
        ]
        best = self.judge.best(given + found, [DECISIVE] * len(given) + [0] * len(found))
        return (given + found)[best][self.positions]

    def n_standing_out(self, labels: Ints) -> int:
        """How many of these communities pay for their labels."""
        return self.judge.n_standing_out(labels[self.order])

    def modules(self, resolution: float) -> Ints:
        """Groups of high modularity, in the search's order."""
        if resolution not in self._modules:
            self._modules[resolution] = find_modules(self.judge.graph, resolution)
        return self._modules[resolution]

    def modules_to_peak(self) -> list[Ints]:
        """Modules at ever higher resolutions, for as long as they save more."""
        path: list[Ints] = []
        for modules in map(self.modules, _RESOLUTIONS):
            if path and self.judge.saving(modules) <= self.judge.saving(path[-1]):
                break
            path.append(modules)
        return path

    def trace(self, curve: "Curve", most: int) -> None:
        """Add ever finer partitions to the curve, until it has peaked."""
        finest = 1
        for resolution in _RESOLUTIONS[1:]:
            top = merge(self.judge.graph, self.modules(resolution), most, self.judge.label_weight)
            curve.descend(top, finest + 1)
            finest = max(finest, top.max() + 1)
            if finest == most or K_RATIO * curve.peak() <= finest:
                break

    def finest(self, peak: Ints, most: int) -> Ints:
        """Modules that describe a random walk more briefly than ``peak``, if they are more.

        They must also save, since even a sparse random graph has modules that shorten a walk.
        """
        if peak.max() + 1 >= most:
            return peak
        judge, modules = self.judge, self._at_least(_MODULES_A_COMMUNITY * (peak.max() + 1))
        for _ in range(_WALK_PASSES):
            modules = shorten_walk(judge.graph, modules)
        modules = merge(judge.graph, modules, most, judge.label_weight)
        is_shorter = judge.walk_saving(modules) > judge.walk_saving(peak)
        is_more = modules.max() > peak.max() and judge.saving(modules) > 0
        return modules if is_shorter and is_more else peak

    def _at_least(self, count: int) -> Ints:
        """The coarsest modules of which there are this many, or else single nodes."""
        resolution = 1.0
        while self.modules(resolution).max() + 1 < min(count, len(self.order)):
            resolution *= 3
        return self.modules(resolution)

    def _from_modules(self, n_communities: int) -> list[Ints]:
        """Partitions into K, from ever finer modules, which are merged and improved in turn."""
        starts, wanted = [self._at_least(n_communities)], _MODULES_A_COMMUNITY * n_communities
        # Single nodes are no modules: merging them leaves many communities of one node.
        if starts[0].max() + 1 < wanted <= len(self.order) / 2:
            starts.append(self._at_least(wanted))
        return [_shrink(self.judge, modules, n_communities) for modules in starts]

    def _from_groups(self, n_communities: int) -> list[Ints]:
        """The cones of the finest graphs of modules, where those have K groups that pay.

        Such a graph has very many partitions that are about as likely. Edges inside modules then
        decide among those from other starts, though they say nothing on which modules go together.
        """
        partitions, threads = [], self._network.operator.threads
        if is_too_many_for_cone(self._network.adjacency, n_communities):
            return []
        for modules in self.modules_to_peak()[-2:]:
            if modules.max() >= n_communities and (upper := self.judge.among(modules)):
                network = Network(upper.graph.to_matrix(), threads, self._network.random)
                vectors = leading_spectrum(network, n_communities).vectors[:, :n_communities]
                groups = renumber(cone_labels(network, vectors))
                pays = upper.saving(_improve(upper, groups)) > DECISIVE
                if pays and groups.max() + 1 == n_communities:
                    partitions.append(_improve(self.judge, groups[modules]))
        return partitions


class Curve:
    """The best partition found at each K, and what it saves."""

    def __init__(self, judge: Judge) -> None:
        self.judge = judge
        self.partitions: dict[int, Ints] = {1: np.zeros(judge.graph.n_groups, np.intp)}
        self.savings = {1: 0.0}

    def add(self, labels: Ints, saving: float) -> None:
        count = int(labels.max()) + 1
        if count > 1 and saving > self.savings.get(count, -np.inf):
            self.partitions[count], self.savings[count] = labels, saving

    def descend(self, labels: Ints, fewest: int) -> None:
        """Add this partition, improved, and ever coarser ones down to ``fewest`` communities."""
        labels = _improve(self.judge, labels)
        self.add(labels, self.judge.saving(labels))
        if (count := _next_coarser(labels.max() + 1)) >= fewest:
            self.descend(merge(self.judge.graph, labels, count, self.judge.label_weight), fewest)

    def fill_in(self, count: int) -> None:
        """Add the numbers that a descent stepped over, on both sides of ``count``."""
        for top in [top for top in self.partitions if _next_coarser(top) <= count <= top]:
            labels = self.partitions[top]
            for merged, saving in self.judge.by(labels).merges(_next_coarser(top)):
                self.add(merged[labels], saving)

    def peak(self, price: float = 0) -> int:
        """The K that saves the most, if each community is charged this share of the most."""
        charge = price * max(self.savings.values())
        return max(sorted(self.savings), key=lambda count: self.savings[count] - charge * count)

    def is_steep(self) -> bool:
        """Whether the last splits before the peak pay about as well as the first ones.

        They do if the graph has just so many communities. If it has communities within
        communities, the savings level off, and no K is the right one.
        """
        peak = self.peak()
        lower = max(count for count in self.savings if count <= max(peak / 1.5, 1))
        rise = self.savings[peak] - self.savings[lower]
        run = self._entropy(peak) - self._entropy(lower)
        return bool(rise * self._entropy(peak) > _STEEP * run * self.savings[peak])

    def _entropy(self, count: int) -> float:
        """That of the community at the end of a random edge."""
        volumes = np.bincount(self.partitions[count], self.judge.graph.volumes)
        return entr(volumes / volumes.sum()).sum()


def _improve(judge: Judge, labels: Ints) -> Ints:
    return improve(judge.graph, labels, judge.label_weight)


def _shrink(judge: Judge, labels: Ints, n_communities: int) -> Ints:
    """Merge down to K, and improve each time that a quarter of the groups is left."""
    count = max((labels.max() + 1) // 4, n_communities)
    labels = _improve(judge, merge(judge.graph, labels, count, judge.label_weight))
    return labels if count == n_communities else _shrink(judge, labels, n_communities)


def _next_coarser(count: int) -> int:
    return max(int(count / K_RATIO), 1)
