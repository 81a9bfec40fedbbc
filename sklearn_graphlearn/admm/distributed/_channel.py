"""Messages from worker to worker, which pass neither the scheduler nor the client."""

import asyncio
from collections.abc import Sequence
from threading import Condition
from types import MethodType
from typing import Any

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
