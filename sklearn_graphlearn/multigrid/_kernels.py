"""The loops of a cycle, and of conjugate gradients. Unsigned indices need no test for wrapping."""

import numpy as np

from .._kernel import kernel
from .._simd import Lanes, load, store, total, zeros
from .._typing import Floats, Ints

EARLIER, ALL = 1, 2  # the neighbours that a sweep reads


@kernel
def sum_weights(starts: Ints, weights: Floats, degrees: Floats) -> None:
    """Add each node's weights to its degree."""
    for node in range(len(degrees)):
        degree = degrees[node]
        for link in range(np.uintp(starts[2 * node]), np.uintp(starts[2 * node + 2])):
            degree += weights[link]
        degrees[node] = degree


@kernel
def sweep(
    reach: int,
    starts: Ints,
    neighbours: Ints,
    weights: Floats,
    is_whole: bool,
    inverse_starts: Ints,
    inverses: Floats,
    b: Floats,
    x: Floats,
    lanes: Lanes,
    nodes: Ints,
) -> None:
    """Solve each node's equations in turn, given its neighbours (Gauss–Seidel)."""
    one = np.uintp(1)
    for place in range(len(nodes)):
        node = np.uintp(nodes[place])
        force = load(b, node, 0, lanes)
        for link in range(np.uintp(starts[node + node]), starts[node + node + np.uintp(reach)]):
            force += weights[link] * load(x, neighbours[link], 0, lanes)
        first, stop = np.uintp(inverse_starts[node]), np.uintp(inverse_starts[node + one])
        if is_whole:
            store(x, node, 0, force)  # from where its lanes can be read
            move = zeros(x, lanes)
            for k in range(stop - first):
                move += x[node, k] * load(inverses, first + k, 0, lanes)
        else:
            move = force * load(inverses, first, 0, lanes)
            for row in range(first + one, stop):
                gain = load(inverses, row, 0, lanes)
                move -= total(force * gain) * gain
        store(x, node, 0, move)


@kernel
def restrict(
    starts: Ints,
    neighbours: Ints,
    weights: Floats,
    x: Floats,
    labels: Ints,
    sums: Floats,
    lanes: Lanes,
) -> None:
    """Sum the residual by groups. After a sweep from zero it is the pull of later neighbours."""
    for group in range(len(sums)):
        store(sums, group, 0, zeros(sums, lanes))
    for node in range(len(x)):
        force = load(sums, labels[node], 0, lanes)
        for link in range(np.uintp(starts[2 * node + 1]), np.uintp(starts[2 * node + 2])):
            force += weights[link] * load(x, neighbours[link], 0, lanes)
        store(sums, labels[node], 0, force)


@kernel
def prolong(moves: Floats, labels: Ints, x: Floats, lanes: Lanes) -> None:
    """Move each node as its group moved."""
    for node in range(len(x)):
        store(x, node, 0, load(x, node, 0, lanes) + load(moves, labels[node], 0, lanes))


@kernel
def multiply(
    starts: Ints,
    neighbours: Ints,
    weights: Floats,
    ridge: Floats,
    ridge_counts: Floats,
    x: Floats,
    image: Floats,
    lanes: Lanes,
) -> None:
    """Write the product of the Laplacian and the ridge with x."""
    for node in range(len(x)):
        own = load(x, node, 0, lanes)
        force = ridge_counts[node] * own * load(ridge, 0, 0, lanes)
        for link in range(np.uintp(starts[2 * node]), np.uintp(starts[2 * node + 2])):
            force += weights[link] * (own - load(x, neighbours[link], 0, lanes))
        store(image, node, 0, force)


@kernel
def conjugate_step(
    guess: Floats,
    guess_image: Floats,
    direction: Floats,
    image: Floats,
    x: Floats,
    residual: Floats,
    lanes: Lanes,
    last_energy: float,
) -> tuple[float, float]:
    """Make ``guess`` conjugate to the last direction, and move x to its best point that way.

    Return the new direction's energy, and twice the fall in the quadratic.
    """
    squares, overlaps, slopes = zeros(x, lanes), zeros(x, lanes), zeros(x, lanes)
    for node in range(len(x)):
        move = load(guess, node, 0, lanes)
        squares += move * load(guess_image, node, 0, lanes)
        overlaps += move * load(image, node, 0, lanes)
        slopes += move * load(residual, node, 0, lanes)
    share = total(overlaps) / last_energy
    energy = total(squares) - share * total(overlaps)
    if not energy > 1e-3 * abs(total(squares)):  # only rounding is new: start afresh
        return np.inf, abs(total(slopes))
    length = total(slopes) / energy
    for node in range(len(x)):
        move = load(guess, node, 0, lanes) - share * load(direction, node, 0, lanes)
        force = load(guess_image, node, 0, lanes) - share * load(image, node, 0, lanes)
        store(direction, node, 0, move)
        store(image, node, 0, force)
        store(x, node, 0, load(x, node, 0, lanes) + length * move)
        store(residual, node, 0, load(residual, node, 0, lanes) - length * force)
    return energy, length * total(slopes)
