"""The `Peers` of a part on a worker, which it reaches through its channel."""

import pickle
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..._grouping import connect, sum_by, weighted_means
from ..._typing import Floats, Ints
from .._problem import Peers
from ._channel import Channel
from ._partition import Route


@dataclass
class Exchange(Peers):
    """Swaps the first ``p`` columns of the rows along ``routes``."""

    channel: Channel
    routes: list[Route]
    p: int
    interface: Ints
    """The rows of the finest level that another part holds too ..."""
    interface_ids: Ints
    """... and their places in the whole graph."""
    are_present = True

    def swap(self, rows: Floats) -> None:
        rows = rows[:, : self.p]
        messages = self.channel.swap({r.peer: rows[r.sent].tobytes() for r in self.routes})
        for peer, _, received in self.routes:
            rows[received] = np.frombuffer(messages[peer], rows.dtype).reshape(-1, rows.shape[1])

    def total(self, numbers: Floats) -> Floats:
        return np.sum(self._gather(numbers), axis=0)

    def merge(self, labels: Ints, n_labels: int) -> tuple[Ints, int, Self]:
        messages = self.channel.swap({r.peer: labels[r.sent].tobytes() for r in self.routes})
        routes, blocks = [], [labels]
        for peer, sent, _ in self.routes:
            groups, places = np.unique(np.frombuffer(messages[peer], np.intp), return_inverse=True)
            blocks.append(n_labels + places)
            rows = slice(n_labels, n_labels := n_labels + len(groups))
            routes.append(Route(peer, np.unique(labels[sent]), rows))
        return np.concatenate(blocks), n_labels, replace(self, routes=routes)

    def region_means(self, x: Floats, weights: Floats, labels: Ints, n_labels: int) -> Floats:
        # Only the regions that hold a shared node are reported, and joined through those nodes.
        means = weighted_means(x, weights, labels, n_labels)
        reported, places = np.unique(labels[self.interface], return_inverse=True)
        report = self.interface_ids, places, means[reported], sum_by(labels, weights)[reported]
        interface_ids, regions, parts, masses = zip(*self._gather(report), strict=True)
        firsts = np.cumsum([0, *map(len, parts)])
        nodes = firsts[-1] + np.unique(np.concatenate(interface_ids), return_inverse=True)[1]
        ends = np.column_stack([np.concatenate(list(map(np.add, regions, firsts))), nodes])
        joined, count = connect(ends, np.arange(len(ends)), firsts[-1] + len(ends))
        pooled = weighted_means(np.vstack(parts), np.hstack(masses), joined[: firsts[-1]], count)
        means[reported] = pooled[joined[firsts[self.channel.part] :][: len(reported)]]
        return means

    def _gather(self, own: Any) -> list[Any]:
        """Return what each part has, in their order."""
        parts, message = range(self.channel.n_parts), pickle.dumps(own)
        messages = self.channel.swap({part: message for part in parts if part != self.channel.part})
        return [pickle.loads(messages.get(part, message)) for part in parts]
