"""Keep a part on each of a cluster's workers, and call them all at once.

A part is no task or actor. Those wait for a free thread of the worker, and never get one if its
tasks are the fits of a search, each waiting for its own parts.
"""

import asyncio
import pickle
import time
import traceback
from collections.abc import Awaitable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Self
from uuid import uuid4

from ..._extras import import_extra
from ._exchange import FORWARD, Channel, WorkerLostError
from ._part import Part

_POLL_SECONDS = 0.25  # between looks for a worker, or a client, that has gone


def _dask() -> Any:
    return import_extra("distributed", "distributed")


def find_workers() -> tuple[Any, list[str]]:
    """Return the current client, which in a task is its worker's, and the workers' addresses."""
    try:
        client = _dask().get_client()
    except ValueError:
        raise ValueError(
            "backend='dask' runs on the current dask.distributed.Client, and this process has "
            "none. Solve inside `with Client(...):`, or use backend='threads'."
        ) from None
    return client, _list_workers(client)


def _list_workers(client: Any) -> list[str]:
    if not (addresses := sorted(client.nthreads())):
        raise ValueError(
            "The Dask cluster has no workers. Ask for some with cluster.scale(n), or with "
            "cluster.adapt(minimum=n) if it is adaptive; then call client.wait_for_workers(n)."
        )
    return addresses


class RemoteParts:
    """The parts of one problem; use it in a ``with`` block."""

    def __init__(self, client: Any, addresses: Sequence[str]) -> None:
        # An adaptive cluster may have shrunk while the graph was cut: the others then double up.
        live = _list_workers(client)
        self._addresses = [a if a in live else live[i % len(live)] for i, a in enumerate(addresses)]
        self._names = [f"network_lasso_{uuid4().hex}" for _ in addresses]
        self._client, self._keepers = client, list[Any]()

    def __enter__(self) -> Self:
        client, endpoints = self._client, list(zip(self._names, self._addresses, strict=True))
        try:
            opens = (
                client.run(_open, endpoints, i, workers=[a]) for i, (_, a) in enumerate(endpoints)
            )
            client.sync(self._gather, opens)
            self._keepers = [
                client.submit(_keep_worker, n, workers=[a], priority=100) for n, a in endpoints
            ]
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        async def close() -> None:
            closings = (self._ask(part, None) for part in range(len(self._names)))
            await asyncio.wait_for(
                asyncio.gather(*closings, return_exceptions=True), 4 * _POLL_SECONDS
            )

        with suppress(Exception):  # the error that ended the solve is the one to tell
            self._client.sync(close)
        # A cancelled keeper closes its part too, and the worker would log a later request.
        with suppress(Exception):
            self._client.cancel(self._keepers)

    def all(self, method: str, *arguments: Any) -> list[Any]:
        """Call a method of every part, with the same arguments."""
        return self.each(method, [arguments] * len(self._names))

    def each(self, method: str, arguments: Iterable[Sequence[Any]]) -> list[Any]:
        """Call a method of every part, each with its own arguments."""
        requests = [_dumps((method, own)) for own in arguments]
        calls = map(self._ask, range(len(self._names)), requests)
        return list(self._client.sync(self._gather, calls))

    async def _ask(self, part: int, request: Any) -> Any:
        address = self._addresses[part]
        message = {"op": FORWARD, "to": self._names[part], "request": request}
        try:
            reply = await self._client.scheduler.proxy(worker=address, msg=message)
        except OSError as error:
            raise WorkerLostError(address) from error
        # A worker that has come back at the same address knows no part, and replies nothing.
        result = WorkerLostError(address) if reply is None else pickle.loads(reply)
        if isinstance(result, Exception):
            raise result
        return result

    async def _gather(self, calls: Iterable[Awaitable[Any]]) -> list[Any]:
        """Wait for all calls, or the first failure, which leaves the others waiting for ever."""
        whole = asyncio.gather(*calls)
        while (await asyncio.wait([whole], timeout=_POLL_SECONDS))[1]:
            if lost := set(self._addresses) - set(await self._client.nthreads()):
                whole.add_done_callback(asyncio.Future.exception)  # or asyncio logs it later
                raise WorkerLostError(min(lost))
        return whole.result()


def _dumps(value: Any) -> Any:
    # Dask's own serialisation would hand the kernels read-only arrays, so it gets only bytes.
    return _dask().protocol.to_serialize(import_extra("cloudpickle", "distributed").dumps(value))


def _open(endpoints: Sequence[tuple[str, str]], number: int, dask_worker: Any) -> None:
    """Start a part on this worker, with a thread of its own so that messages can still arrive."""
    channel, name = Channel(dask_worker, endpoints, number), endpoints[number][0]
    part, thread = Part(channel), ThreadPoolExecutor(1)

    def answer(request: bytes) -> Any:
        try:
            method, arguments = pickle.loads(request)
            return _dumps(getattr(part, method)(*arguments))
        except Exception as error:
            error.add_note(f"Raised on a Dask worker:\n{traceback.format_exc()}")
            return _dumps(error)

    async def serve(request: bytes | None) -> Any:
        if request is not None:
            return await asyncio.wrap_future(thread.submit(answer, request))
        dask_worker.handlers.pop(name, None)
        channel.close()
        thread.shutdown(wait=False)

    dask_worker.handlers[name] = serve


def _keep_worker(name: str) -> None:
    """Run as a task for as long as a part lives, or an adaptive cluster would close its worker."""
    worker = _dask().get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    _dask().secede()
    while serve := worker.handlers.get(name):
        if task.state == "cancelled" or worker.status.name == "closed":
            worker.loop.add_callback(serve, None)  # a client that vanishes cannot close it
            return
        time.sleep(_POLL_SECONDS / 5)
