"""What the solver asks of an edge penalty."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from ..._kernel import inline, kernel
from ..._simd import Lanes, lanes_for, load, padded_width, store, stride, total, width, zeros
from ..._typing import Bools, Floats, Ints


class EdgePenalty:
    """The term radius_e · φ(x_j − x_k) of each edge e = (j, k); radius is alpha times weight."""

    fuses: ClassVar[bool] = True
    """Whether neighbours become exactly equal, so that clusters can be contracted."""

    sweep: Any
    """The kernel ``sweep(dual, ends, sigma, radius, slack, z, softness, lanes, direction)``.

    Edge by edge, it sets the dual to the prox of the conjugate at ``dual + sigma · Dz``, through
    `move_dual`. It writes into ``slack`` how far inside its domain that point lay: an edge with
    slack is fused.
    """

    split_step: Any = None
    """The kernel ``split_step(x, dual, ends, steps, radius, stretch, slack, relaxation, forces,
    lanes)``, if the copy z of Dx in ADMM is always ``stretch · dual``; multigrid needs it.

    It moves z and the dual y of each edge, takes Dᵀ(y + step·(Dx − z)) from ``forces``, and returns
    Σ step·‖the move of z‖². Its vectors are whole rows.
    """

    firmness: ClassVar[float] = 1.0
    """A factor on the steps that `split_step` gets."""

    measure: Any
    """The kernel ``measure(x, dual, ends, radius, values, bounds, lanes)``.

    It writes each edge's term, and its lower bound by the dual: dual · Dx less the conjugate.
    """

    def check(self, p: int) -> None:
        """Refuse parameters that do not suit p unknowns a node."""

    def fused_columns(self, dual: Floats, radius: Floats) -> Bools | None:
        """Say where each column of each edge is fused; None if only whole rows fuse."""
        return None

    def dual_norms(self, dual: Floats) -> Floats:
        """Return the least radius that admits each edge's dual."""
        raise NotImplementedError("Only a penalty that fuses bounds its dual.")


def check_columns(numbers: Sequence[float], p: int, name: str) -> None:
    """Refuse anything but a finite number from zero up for each of p columns."""
    if np.shape(numbers) != (p,) or not all(0 <= number < np.inf for number in numbers):
        raise ValueError(f"{name} must be {p} finite numbers, none negative; got {numbers}.")


def padded_row(numbers: Sequence[float], filling: float) -> Floats:
    """Return a number a column as one padded row."""
    row = np.full((1, padded_width(len(numbers))), filling)
    row[0, : len(numbers)] = numbers
    return row


@inline
def difference(x: Floats, ends: Ints, edge: int, column: int, lanes: Lanes) -> Any:
    """A vector of x_j − x_k for the edge (j, k)."""
    return load(x, ends[edge, 0], column, lanes) - load(x, ends[edge, 1], column, lanes)


@inline
def move_dual(
    dual: Floats, z: Floats, softness: Floats, ends: Ints, edge: int, k: int, new: Any, lanes: Lanes
) -> None:
    """Set a vector of an edge's dual, and let the change pull on the edge's ends."""
    tail, head, change = ends[edge, 0], ends[edge, 1], new - load(dual, edge, k, lanes)
    new_tail = load(z, tail, k, lanes) - softness[tail] * change
    new_head = load(z, head, k, lanes) + softness[head] * change
    store(dual, edge, k, new)
    store(z, tail, k, new_tail)
    store(z, head, k, new_head)


@inline
def pull_together(forces: Floats, ends: Ints, edge: int, pull: Any, lanes: Lanes) -> None:
    """Take Dᵀ of one edge's whole row ``pull`` from the forces."""
    tail, head = ends[edge, 0], ends[edge, 1]
    store(forces, tail, 0, load(forces, tail, 0, lanes) - pull)
    store(forces, head, 0, load(forces, head, 0, lanes) + pull)


@inline
def in_turn(place: int, count: int, direction: int) -> Any:
    """The edge at a place in a sweep."""
    return np.uintp(place if direction > 0 else count - 1 - place)


@inline
def squared_length(x: Floats, ends: Ints, edge: int, lanes: Lanes) -> float:
    """‖x_j − x_k‖² for the edge (j, k)."""
    squares = zeros(x, lanes)
    for k in range(0, width(x, lanes), stride(lanes)):
        gap = difference(x, ends, edge, k, lanes)
        squares += gap * gap
    return total(squares)


def edge_lengths(x: Floats, ends: Ints) -> Floats:
    """Return ‖x_j − x_k‖ for each edge."""
    lengths = np.empty(len(ends))
    _edge_lengths(x, ends, lengths, lanes_for(x.shape[1]))
    return lengths


@kernel
def _edge_lengths(x: Floats, ends: Ints, lengths: Floats, lanes: Lanes) -> None:
    for edge in range(len(ends)):
        lengths[edge] = np.sqrt(squared_length(x, ends, edge, lanes))
