"""The compiled loops of the sweeps that serve every loss and penalty."""

import numpy as np

from ..._kernel import kernel
from ..._simd import Lanes, load, store, stride, total, width, zeros
from ..._typing import Floats, Ints
from ..penalties import squared_length

# A move within a few last digits of its row is rounding, and counts for nothing.
_ROUNDING = (16 * np.finfo(float).eps) ** 2


@kernel
def add_forces(forces: Floats, dual: Floats, ends: Ints, lanes: Lanes) -> None:
    """Add Dᵀy."""
    for edge in range(len(ends)):
        tail, head = ends[edge, 0], ends[edge, 1]
        for k in range(0, width(dual, lanes), stride(lanes)):
            force = load(dual, edge, k, lanes)
            store(forces, tail, k, load(forces, tail, k, lanes) + force)
            store(forces, head, k, load(forces, head, k, lanes) - force)


@kernel
def pull(forces: Floats, x: Floats, weights: Floats, lanes: Lanes) -> None:
    """Replace the forces by x − forces / d."""
    for node in range(len(x)):
        for k in range(0, width(x, lanes), stride(lanes)):
            shift = load(forces, node, k, lanes) * (1 / weights[node])
            store(forces, node, k, load(x, node, k, lanes) - shift)


@kernel
def relax(v: Floats, x: Floats, z: Floats, relaxation: float) -> None:
    """Move v, and copy it into x for the prox. Take the old 2x and the move of v out of z."""
    for place in range(len(v)):
        move = relaxation * (z[place] - x[place])
        z[place] -= 2 * x[place] + move
        x[place] = v[place] = v[place] + move


@kernel
def add_twice(x: Floats, z: Floats) -> None:
    """Add the new 2x to z."""
    for place in range(len(x)):
        z[place] += 2 * x[place]


@kernel
def settle(
    new: Floats, x: Floats, weights: Floats, convexity: Floats, lanes: Lanes
) -> tuple[float, float]:
    """Move x to ``new``. With r = d·move, return Σ ‖r‖² / d and Σ ‖r‖² / (2·convexity)."""
    residual = worth = 0.0
    for node in range(len(new)):
        squares = zeros(x, lanes)
        for k in range(0, width(x, lanes), stride(lanes)):
            point = load(new, node, k, lanes)
            move = point - load(x, node, k, lanes)
            squares += move * move - _ROUNDING * point * point
            store(x, node, k, point)
        term = weights[node] * max(total(squares), 0.0)
        residual += term
        worth += term * (weights[node] / convexity[node])
    return residual, worth / 2


@kernel
def node_weights(
    x: Floats,
    ends: Ints,
    radius: Floats,
    rho: float,
    reach: float,
    shares: Floats,
    weights: Floats,
    lanes: Lanes,
) -> None:
    """Add 2 / (1 / (ρ·√radius) + length / (reach·radius)) to the weights of each edge's ends."""
    for edge in range(len(ends)):
        shares[edge] = squared_length(x, ends, edge, lanes)
    for edge in range(len(ends)):  # by itself, so that it vectorises
        shares[edge] = radius[edge] / (np.sqrt(radius[edge]) / rho + np.sqrt(shares[edge]) / reach)
    for edge in range(len(ends)):
        weights[ends[edge, 0]] += 2 * shares[edge]
        weights[ends[edge, 1]] += 2 * shares[edge]


@kernel
def dual_steps(ends: Ints, softness: Floats, sigma: Floats) -> None:
    """Write the σ that takes each dual to its best value: σ·gap more of it closes the gap."""
    for edge in range(len(ends)):
        sigma[edge] = 1 / (softness[ends[edge, 0]] + softness[ends[edge, 1]])


@kernel
def squared_moves(
    rows: Floats, weights: Floats, inverse: bool, step: int, sample: Floats, lanes: Lanes
) -> tuple[float, float]:
    """Return Σ weight·‖row − sample‖² and Σ weight·‖sample‖² over every ``step``-th row."""
    movement = magnitude = 0.0
    for place in range(len(sample)):
        moves, sizes = zeros(rows, lanes), zeros(rows, lanes)
        for k in range(0, width(rows, lanes), stride(lanes)):
            before = load(sample, place, k, lanes)
            move = load(rows, place * step, k, lanes) - before
            moves += move * move
            sizes += before * before
        size, weight = total(sizes), weights[place * step]
        weight = 1 / weight if inverse else weight
        movement += weight * max(total(moves) - _ROUNDING * size, 0.0)
        magnitude += weight * size
    return step * movement, step * magnitude
