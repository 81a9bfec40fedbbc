"""The `Peers` of a part on a worker, whose messages pass neither the scheduler nor the client."""

import asyncio
import pickle
from collections.abc import Sequence
from dataclasses import dataclass, replace
from threading import Condition
from types import MethodType
from typing import Any, Self

import numpy as np

from ..._grouping import connect, sum_by, weighted_means
from ..._typing import Floats, Ints
from .._problem import Peers
from ._partition import Route

# Dask keeps for ever each handler that it has called, and a part's would keep the part's memory.
# So it calls only this one, which looks the others up.
FORWARD = "graphlearn_forward"


async def _forward(worker: Any, to: str, **message: Any) -> Any:
    handler = worker.handlers.get(to)
    return None if handler is None else await handler(**message)


class WorkerLostError(RuntimeError):
    """A worker died, or could not be reached."""

    def __str__(self) -> str:
        return (
            f"The Dask worker at {self.args[0]} died or cannot be reached, and its part of the "
            "network lasso is lost. If it ran out of memory, add workers or memory; then solve "
            "again."
        )


class Channel:
    """One part's link to the others, by their names and addresses; make it on the event loop."""

    def __init__(self, worker: Any, endpoints: Sequence[tuple[str, str]], part: int) -> None:
        self.part, self.n_parts = part, len(endpoints)
        self._handlers = [f"{name}_channel" for name, _ in endpoints]
        self._addresses = [address for _, address in endpoints]
        self._worker, self._loop = worker, asyncio.get_running_loop()
        self._messages: dict[tuple[int, int], bytes] = {}
        self._count = 0  # messages may overtake one another, so they carry their swap's number
        self._arrival = Condition()
        self._error: Exception | None = None
        worker.handlers[FORWARD] = MethodType(_forward, worker)
        worker.handlers[self._handlers[part]] = self._receive

    def swap(self, messages: dict[int, bytes]) -> dict[int, bytes]:
        """Send a message to each of some parts, and wait for one from each."""
        self._count += 1
        for peer, message in messages.items():
            asyncio.run_coroutine_threadsafe(self._send(peer, self._count, message), self._loop)
        awaited = {(peer, self._count) for peer in messages}
        with self._arrival:
            self._arrival.wait_for(lambda: self._error or awaited <= self._messages.keys())
            if self._error:
                raise self._error
            return {key[0]: self._messages.pop(key) for key in awaited}

    def close(self) -> None:
        """Take no more messages, and break off any wait."""
        self._worker.handlers.pop(self._handlers[self.part], None)
        self._fail(RuntimeError("The solve was abandoned."))

    async def _send(self, peer: int, number: int, message: bytes) -> None:
        deliver = getattr(self._worker.rpc(self._addresses[peer]), FORWARD)
        try:
            await deliver(to=self._handlers[peer], sender=self.part, number=number, message=message)
        except Exception:
            self._fail(WorkerLostError(self._addresses[peer]))

    async def _receive(self, sender: int, number: int, message: bytes) -> None:
        with self._arrival:
            self._messages[sender, number] = message
            self._arrival.notify()

    def _fail(self, error: Exception) -> None:
        with self._arrival:
            self._error = error
            self._arrival.notify()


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
