"""φ(d) = ‖d‖₂², which smooths and never fuses."""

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
        size = sigma[edge]
        kept = radius[edge] / (radius[edge] + size * np.float32(0.5))
        for k in range(0, width(dual, lanes), stride(lanes)):
            moved = load(dual, edge, k, lanes) + size * difference(z, ends, edge, k, lanes)
            move_dual(dual, z, softness, ends, edge, k, kept * moved, lanes)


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
    # The penalty is its own quadratic model, so z is Dx itself.
    for edge in range(len(ends)):
        store(dual, edge, 0, 2 * radius[edge] * difference(x, ends, edge, 0, lanes))
        pull_together(forces, ends, edge, load(dual, edge, 0, lanes), lanes)
    return 0.0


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
            gap, force = difference(x, ends, edge, k, lanes), load(dual, edge, k, lanes)
            squares += gap * gap
            products += (gap - force * (0.25 / radius[edge])) * force
        values[edge], bounds[edge] = radius[edge] * total(squares), total(products)


@dataclass(frozen=True)
class Laplacian(EdgePenalty):
    """The squared difference; its dual is unbounded."""

    fuses = False
    sweep = staticmethod(_sweep)
    split_step = staticmethod(_split_step)
    measure = staticmethod(_measure)
