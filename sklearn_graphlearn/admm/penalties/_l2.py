"""φ(d) = ‖d‖₂, which fuses whole models."""

from dataclasses import dataclass

import numpy as np

from ..._kernel import kernel
from ..._simd import Lanes, load, store, stride, total, width, zeros
from ..._typing import Floats, Ints
from ._base import EdgePenalty, difference, in_turn, move_dual, pull_together


@kernel
def _sweep(
    dual: Floats,
    ends: Ints,
    sigma: Floats,
    radius: Floats,
    slack: Floats,
    z: Floats,
    softness: Floats,
    lanes: Lanes,
    direction: int,
) -> None:
    for place in range(len(dual)):
        edge = in_turn(place, len(dual), direction)
        size, limit, squares = sigma[edge], radius[edge], zeros(dual, lanes)
        for k in range(0, width(dual, lanes), stride(lanes)):
            moved = load(dual, edge, k, lanes) + size * difference(z, ends, edge, k, lanes)
            squares += moved * moved
        norm = np.sqrt(total(squares))
        kept = limit / max(norm, limit)
        for k in range(0, width(dual, lanes), stride(lanes)):
            moved = load(dual, edge, k, lanes) + size * difference(z, ends, edge, k, lanes)
            move_dual(dual, z, softness, ends, edge, k, kept * moved, lanes)
        slack[edge] = limit - norm


@kernel
def _split_step(
    x: Floats,
    dual: Floats,
    ends: Ints,
    steps: Floats,
    radius: Floats,
    stretch: Floats,
    slack: Floats,
    relaxation: float,
    forces: Floats,
    lanes: Lanes,
) -> float:
    moves = zeros(dual, lanes)
    for edge in range(len(ends)):
        step, limit, old = steps[edge], radius[edge], load(dual, edge, 0, lanes)
        gap, old_copy = (
            zeros(dual, lanes) + difference(x, ends, edge, 0, lanes),
            stretch[edge] * old,
        )
        moved = old + step * (old_copy + relaxation * (gap - old_copy))
        norm = np.sqrt(total(moved * moved))
        slack[edge], outer = limit - norm, norm if norm > limit else limit
        new, ratio = (limit / outer) * moved, (outer - limit) / limit / step
        store(dual, edge, 0, new)
        stretch[edge], copy = ratio, ratio * new
        pull_together(forces, ends, edge, new + step * (gap - copy), lanes)
        moves += step * (copy - old_copy) * (copy - old_copy)
    return total(moves)


@kernel
def _measure(
    x: Floats,
    dual: Floats,
    ends: Ints,
    radius: Floats,
    values: Floats,
    bounds: Floats,
    lanes: Lanes,
) -> None:
    for edge in range(len(ends)):
        squares, products = zeros(x, lanes), zeros(x, lanes)
        for k in range(0, width(x, lanes), stride(lanes)):
            gap = difference(x, ends, edge, k, lanes)
            squares += gap * gap
            products += gap * load(dual, edge, k, lanes)
        values[edge], bounds[edge] = radius[edge] * np.sqrt(total(squares)), total(products)


@dataclass(frozen=True)
class L2(EdgePenalty):
    """The network lasso's own penalty; its dual lives in a ball."""

    sweep = staticmethod(_sweep)
    split_step = staticmethod(_split_step)
    measure = staticmethod(_measure)

    def dual_norms(self, dual: Floats) -> Floats:
        return np.sqrt(np.einsum("ij,ij->i", dual, dual))
