"""The one judge of partitions: how much shorter they make the description of a graph.

All is in nats, against a graph with the same degrees and no communities. The models are the
degree-corrected ones of Karrer and Newman (2011), and description length follows Peixoto (2013).
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, diags_array
from scipy.special import entr, rel_entr

from .._typing import Floats, Ints
from ._local_search import GroupedGraph, group_totals, merge, renumber
from ._network import dispersion_of
from ._products import with_values

_MOST_STEPS = 40  # of a path of merges
# Labels that are in doubt cost less than their full length. The best partition of a random graph
# earns 0.65 to 0.85 of that length, so this is about as little as may be charged.
_LABEL_PRICE = 0.9
DECISIVE = 10.0  # nats


class Judge(NamedTuple):
    """Scores partitions of a graph, without its self-loops."""

    graph: GroupedGraph
    dispersion: float  # the variance of a pair's weight over its mean: 1 for Poisson counts
    pattern: GroupedGraph | None  # the same edges without their weights, if those differ

    @classmethod
    def of(cls, adjacency: csr_array) -> Self:
        """Weigh up a symmetric matrix, by the weights' roots: their noise grows with them."""
        if adjacency.diagonal().any():
            adjacency = adjacency - diags_array(adjacency.diagonal())
        roots = np.sqrt(adjacency.data)
        adjacency = with_values(adjacency, roots / roots.mean())
        pattern = GroupedGraph.of(adjacency.sign()) if np.ptp(roots) else None
        return cls(GroupedGraph.of(adjacency), dispersion_of(adjacency), pattern)

    @property
    def label_weight(self) -> float:
        """How much a search minds the cost of labels; all of it would empty weak communities."""
        return 0.8 * min(self.dispersion, 1)

    def by(self, labels: Ints) -> "Judge":
        """Join the nodes that have the same label."""
        pattern = self.pattern and self.pattern.by(labels)
        return Judge(self.graph.by(labels), self.dispersion, pattern)

    def among(self, modules: Ints) -> "Judge | None":
        """The judge of the graph that has a node for each module; None if no edge joins two."""
        between = self.graph.by(modules).to_matrix()
        return Judge.of(between) if between.nnz > np.count_nonzero(between.diagonal()) else None

    def planted_gain(self, labels: Ints) -> float:
        """The log-likelihood if each community has a rate of its own, and all between share one."""
        return _planted_gain(self.graph, labels) / self.dispersion

    def block_gain(self, labels: Ints) -> float:
        """The log-likelihood if each pair of communities has a rate of its own."""
        return block_gain(self.graph.by(labels).to_matrix()) / 2 / self.dispersion

    def label_cost(self, labels: Ints) -> float:
        """The length of the labels, and of a size and a rate for each community but one."""
        sizes = np.bincount(labels, self.graph.sizes)
        return -rel_entr(sizes, sizes.sum()).sum() + (len(sizes) - 1) * np.log(sizes.sum())

    def saving(self, labels: Ints) -> float:
        """How much shorter the communities make the description of the weights, or of the edges."""
        gain = max(
            self.planted_gain(labels),
            _planted_gain(self.pattern or self.graph, labels, is_simple=True),
        )
        return gain - _LABEL_PRICE * self.label_cost(labels)

    def block_saving(self, labels: Ints) -> float:
        """The same, or that with a rate for each pair of communities, if it is the larger."""
        n_rates = labels.max() * (labels.max() + 1) / 2
        cost = _LABEL_PRICE * self.label_cost(labels) + n_rates * np.log(self.graph.sizes.sum()) / 2
        return max(self.block_gain(labels) - cost, self.saving(labels))

    def best(self, candidates: list[Ints], extras: ArrayLike = 0) -> int:
        """Which candidate saves the most, with what it saves elsewhere; the first, if none saves.

        A full block matrix would cut any real community into a core and a fringe, so it is used
        only if the first candidate's communities are not denser inside. If none of them is, they
        may be a grid's two sides, and go after any partition that saves without that matrix.
        """
        savings = [self.saving(labels) for labels in candidates]
        if savings[0] <= 0 and (self.planted_gain(candidates[0]) > 0 or max(savings) <= 0):
            savings = [self.block_saving(labels) for labels in candidates]
        return int(np.argmax(np.maximum(np.add(savings, extras), 0)))

    def walk_saving(self, labels: Ints) -> float:
        """How much shorter the description of a random walk gets, with a step for each edge.

        This is the map equation (Rosvall and Bergstrom 2008). Unlike a block model it does not
        join two small, dense groups for the sake of an edge between them.
        """
        _, volumes, _, insides, _ = group_totals(self.graph, labels)
        visits, exits = volumes / volumes.sum(), np.maximum(volumes - insides, 0) / volumes.sum()
        a_step = entr(exits.sum()) - 2 * entr(exits).sum() + entr(visits + exits).sum()
        return float(a_step * volumes.sum() / 2)

    def merges(self, fewest: int) -> list[tuple[Ints, float]]:
        """Ever coarser labels for the graph's nodes, and their savings, until those peak."""
        labels: Ints = np.arange(self.graph.n_groups)
        path = [(labels, best := self.saving(labels))]
        for count in np.unique(np.linspace(fewest, len(labels), _MOST_STEPS).round())[-2::-1]:
            labels = merge(self.graph, labels, int(count), self.label_weight)
            path.append((labels, saving := self.saving(labels)))
            if saving < (best := max(best, saving)) - DECISIVE:
                break
        return path

    def n_standing_out(self, labels: Ints) -> int:
        """How many communities pay for their labels: all, unless fewer save decisively more."""
        path = self.by(renumber(labels)).merges(1)
        savings = {1: 0.0} | {int(merged.max()) + 1: saving for merged, saving in path}
        savings[max(savings)] += DECISIVE
        return max(savings, key=savings.__getitem__)


def block_gain(between: csr_array) -> float:
    """The log-likelihood of arrows, given their weight from each community to each."""
    volumes: Floats = (between.sum(axis=0) + between.sum(axis=1)) / 2
    entries = between.tocoo()
    return rel_entr(entries.data, volumes[entries.row] * volumes[entries.col] / volumes.sum()).sum()


def _planted_gain(graph: GroupedGraph, labels: Ints, is_simple: bool = False) -> float:
    """In a simple graph no pair has two edges, so a dense group is rarer than Poisson has it."""
    _, volumes, sizes, insides, _ = group_totals(graph, labels)
    total = volumes.sum()
    expected = volumes**2 / total
    dense = insides > expected  # any other community counts as lying between
    found, expected, pairs = (
        np.append(each[dense], max(whole - each[dense].sum(), 0))
        for each, whole in [
            (insides, total),
            (expected, total * (1 + 1e-9)),
            (sizes * (sizes - 1), sizes.sum() * (sizes.sum() - 1)),
        ]
    )
    gain = rel_entr(found, expected).sum()
    if is_simple:
        gain += np.sum(rel_entr(np.maximum(pairs - found, 0), np.maximum(pairs - expected, 1)))
    return float(gain) / 2
