"""The client's side: a `Backend` and its levels, whose arrays are on the workers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._simd import padded_zeros
from ..._typing import Floats, Ints
from ...losses import BlockLoss, NodeLoss, Scale
from .._problem import Iterate, Values
from .._stopping import Goal, Method
from .._topology import Layout
from ..penalties import EdgePenalty, NodePenalty
from ..sweeps import Movement, Steps, first_steps, sweeping
from ._partition import PartIndex, partition
from ._remote import RemoteParts, find_workers


@dataclass
class RemoteLevel:
    """A `FinestLevel` or, deeper down, a `Level`. All parts give the same answers."""

    parts: RemoteParts
    indices: list[PartIndex]
    depth: int = 0

    def advance(self, steps: Steps, n_iter: int) -> Movement:
        return self._call("advance", steps, n_iter)

    def contract(self) -> "RemoteLevel | None":
        has_coarser = self.parts.all("contract", self.depth)[0]
        return RemoteLevel(self.parts, self.indices, self.depth + 1) if has_coarser else None

    def expand(self) -> None:
        self._call("expand")

    def ascend(self, n_iter: int) -> Movement:
        return self._call("ascend", n_iter)

    def evaluate(self) -> Values:
        return self._call("evaluate")

    def decrements(self) -> tuple[float, float]:
        return self._call("decrements")

    def snap(self, values: Values, margins: tuple[float, ...]) -> Values:
        return self._call("snap", values, margins)

    def prepare(self, drift: float, is_stalled: bool) -> None:
        self._call("prepare", drift, is_stalled)

    def solution(self) -> Iterate:
        x, dual, node_dual, _ = zip(*self.parts.all("solution"), strict=True)
        rows, edges = [each.rows for each in self.indices], [each.edges for each in self.indices]
        return Iterate(_assemble(x, rows), _assemble(dual, edges), _assemble(node_dual, rows))

    def _call(self, method: str, *arguments: Any) -> Any:
        return self.parts.all("call", self.depth, method, *arguments)[0]


@dataclass
class DaskBackend:
    """The `Backend` of a cluster."""

    parts: RemoteParts
    indices: list[PartIndex]
    layout: Layout
    shape: tuple[int, int]
    scale: Scale
    has_certificate: bool
    is_cheap: bool = True

    def minimize_isolated(self) -> tuple[Floats, float]:
        blocks, values = zip(*self.parts.all("minimize_isolated"), strict=True)
        return np.concatenate(blocks), sum(values)

    def splits(self, penalty: EdgePenalty) -> bool:
        return False  # each level of the multigrid would have to cross the cuts

    def begin(
        self, penalty: EdgePenalty, radius: Floats, dtype: type, start: Iterate | None, goal: Goal
    ) -> Method:
        def share(index: PartIndex) -> Iterate | None:
            own = index.rows[: index.plan.n_own if start and len(start.node_dual) else 0]
            return start and Iterate(
                start.x[index.rows], start.dual[index.edges], start.node_dual[own]
            )

        shares = (
            (penalty, radius[each.edges], self.scale, dtype, share(each)) for each in self.indices
        )
        self.parts.each("begin", shares)
        steps = first_steps(self.scale, radius, penalty.fuses)
        level = RemoteLevel(self.parts, self.indices)
        return sweeping(level, self.has_certificate, steps, start, goal)


@contextmanager
def open_dask_backend(
    loss: BlockLoss | Callable[[Ints], NodeLoss],
    layout: Layout,
    node_penalty: NodePenalty | None,
    n_jobs: int | None,
) -> Iterator[DaskBackend]:
    """Put a part of the graph on each worker, with its loss or the function that builds it."""
    client, addresses = find_workers()
    indices = partition(layout, len(addresses))
    if isinstance(loss, BlockLoss):
        _ = loss.scale  # measured on the whole, for each part to keep
    with RemoteParts(client, addresses[: len(indices)]) as parts:
        loads = (
            (
                loss.take(nodes) if isinstance(loss, BlockLoss) else loss,
                nodes,
                plan,
                node_penalty,
                n_jobs,
            )
            for plan, _, _, nodes in indices
        )
        widths, scales, are_convex = zip(*parts.each("load", loads), strict=True)
        if len(set(widths)) > 1:
            raise ValueError(
                "The function that builds the loss must give all nodes the same number of "
                f"unknowns; it gave {sorted(set(widths))}."
            )
        scale = sorted(scales, key=lambda scale: scale.cost)[len(scales) // 2]
        scale = scale._replace(extent=max(other.extent for other in scales))
        shape = sum(len(index.nodes) for index in indices), widths[0]
        has_certificate = all(are_convex) and not node_penalty
        yield DaskBackend(parts, indices, layout, shape, scale, has_certificate)


def _assemble(blocks: Sequence[Floats], places: Sequence[Ints]) -> Floats:
    """Put the parts' rows in their places. Both sides of a cut edge bring the same row."""
    places = [rows[: len(block)] for block, rows in zip(blocks, places, strict=True)]
    n_rows = max(int(rows.max()) + 1 if len(rows) else 0 for rows in places)
    whole = padded_zeros(n_rows, blocks[0].shape[1], blocks[0].dtype)
    for block, rows in zip(blocks, places, strict=True):
        whole[rows] = block
    return whole
