"""The divide and conquer of Hochbaum (2001), on a forest whose nodes come before their parents.

A piece is a connected set of nodes. It is cut where x crosses the level that it would have if it
were fused, until no piece is cut. Each is summed afresh, so that no value or weight harms another.
"""

import numpy as np
from numpy.typing import NDArray

from ..._kernel import strict_kernel
from ..._typing import Floats, Ints

_NODE = np.dtype(
    [
        ("target", float),
        ("weight", float),
        ("radius", float),  # of the edge to the parent; zero at the top of a piece
        ("force", float),  # the constant pull of the edges that have been cut
        ("slope", float),  # of the subtree's cost at the piece's level
        ("parent", np.uint32),
        ("top", np.uint32),  # the piece's last node, under which the piece is filed
        ("is_above", np.bool_),  # the piece's level
    ],
    align=True,
)
_PIECE = np.dtype(
    [
        ("centre", float),  # a heavy node's target, about which the sums keep their digits
        ("mass", float),
        ("pull", float),
        ("level", float),
        ("low", float),  # earlier cuts bound the level, whatever rounding does
        ("high", float),
        ("is_open", np.bool_),  # new since the last round, so that it may be cut again
    ],
    align=True,
)
_HEAVY = 1e3  # a node that outweighs those before it by so much becomes the centre


def split_levels(parents: Ints, radii: Floats, targets: Floats, weights: Floats) -> Floats:
    """Return x."""
    n_nodes = len(parents)
    nodes, pieces = np.empty(n_nodes, _NODE), np.empty(n_nodes, _PIECE)
    active, tops = np.arange(n_nodes, dtype=np.uint32), np.empty(n_nodes + 1, np.uint32)
    n_pieces = _begin(parents, radii, targets, weights, nodes, pieces, tops)
    x = np.empty(n_nodes)
    while len(active := active[: _sum_open_pieces(nodes, pieces, active, x)]):
        _pass_slopes(nodes, pieces, active, tops[:n_pieces])
        n_pieces = _choose_sides(nodes, active, tops)
        _cut(nodes, pieces, tops[:n_pieces])
    return x


@strict_kernel
def _begin(
    parents: Ints,
    radii: Floats,
    targets: Floats,
    weights: Floats,
    nodes: NDArray[np.void],
    pieces: NDArray[np.void],
    tops: Ints,
) -> int:
    """Make each tree a piece, list their tops, and count them."""
    n_pieces = 0
    for i in range(len(nodes) - 1, -1, -1):
        node = nodes[i]
        node.target, node.weight, node.radius, node.force = targets[i], weights[i], radii[i], 0.0
        node.parent, node.top, node.is_above = parents[i], i, False
        node.top = nodes[node.parent].top
        tops[n_pieces], n_pieces = i, n_pieces + (node.parent == i)
    for top in tops[:n_pieces]:
        piece = pieces[top]
        piece.low, piece.high, piece.level, piece.is_open = -np.inf, np.inf, 0.0, True
        piece.centre, piece.mass, piece.pull = targets[top], 0.0, 0.0
    return n_pieces


@strict_kernel
def _sum_open_pieces(
    nodes: NDArray[np.void], pieces: NDArray[np.void], active: Ints, x: Floats
) -> int:
    """Add up the pieces; move the nodes of open ones to the front of ``active``, and count them."""
    n_active = 0
    for i in active:
        node = nodes[i]
        piece = pieces[node.top]
        x[i], node.slope = piece.level, -node.force
        active[n_active], n_active = i, n_active + piece.is_open
        if node.weight > _HEAVY * (piece.mass + nodes[node.top].weight):
            piece.pull += piece.mass * (piece.centre - node.target)
            piece.centre = node.target
        piece.mass += node.weight
        piece.pull += node.weight * (node.target - piece.centre) + node.force
    return n_active


@strict_kernel
def _pass_slopes(
    nodes: NDArray[np.void], pieces: NDArray[np.void], active: Ints, tops: Ints
) -> None:
    """Set the pieces' levels, and pass the slopes there up from the leaves."""
    for top in tops:
        piece = pieces[top]
        if piece.mass:
            piece.level = min(max(piece.centre + piece.pull / piece.mass, piece.low), piece.high)
    for i in active:
        node = nodes[i]
        piece = pieces[node.top]
        if node.weight:  # a heavy node also feels the digits that the level drops
            node.slope += node.weight * (piece.centre - node.target + piece.pull / piece.mass)
        nodes[node.parent].slope += min(max(node.slope, -node.radius), node.radius)


@strict_kernel
def _choose_sides(nodes: NDArray[np.void], active: Ints, tops: Ints) -> int:
    """Put each node above or below the level; list the tops of what that leaves, and count them."""
    n_pieces = 0
    for i in active[::-1]:
        node = nodes[i]
        parent = nodes[node.parent]
        may_follow = node.slope <= node.radius
        node.is_above = (node.slope < -node.radius) | (parent.is_above & may_follow)
        is_top = (node.is_above != parent.is_above) | (node.parent == i)
        node.top = i
        node.top = nodes[i if is_top else node.parent].top  # this way, without a branch
        tops[n_pieces], n_pieces = i, n_pieces + is_top
    return n_pieces


@strict_kernel
def _cut(nodes: NDArray[np.void], pieces: NDArray[np.void], tops: Ints) -> None:
    """Replace the edge above each top by its force, parents first; open the pieces beside it."""
    for top in tops:
        node, piece = nodes[top], pieces[top]
        parent = nodes[node.parent]
        source = pieces[parent.top]
        force = node.radius * (2 * node.is_above - 1)
        node.force -= force
        parent.force += force
        piece.low, piece.high, piece.level = source.low, source.high, source.level
        piece.is_open = source.is_open = node.parent != top
        node.parent, node.radius = top, 0.0
    for top in tops:
        node, piece = nodes[top], pieces[top]
        infinity = np.inf * (2 * node.is_above - 1)  # on the side that stays as it was
        piece.low = max(piece.low, min(piece.level, infinity))
        piece.high = min(piece.high, max(piece.level, infinity))
        piece.centre, piece.mass, piece.pull = node.target, 0.0, 0.0
