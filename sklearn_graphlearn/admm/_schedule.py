"""The order in which a sweep visits the edges. It is the same for any number of threads.

The nodes are cut into blocks. The edges inside each block come first, and no two blocks wait for
each other. Then come those between blocks, in phases in which each block meets one other. Last come
those that lead to another part of a distributed graph.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._kernel import kernel
from .._simd import padded_width
from .._typing import Ints
from ._constants import BLOCK_SIZE, N_BLOCKS, N_STREAMS

_WINDOW = 64 * N_STREAMS  # edges


class Block(NamedTuple):
    """A range of nodes, and the edges among them."""

    nodes: slice
    edges: slice


class Schedule(NamedTuple):
    """The ranges of a sweep. Those of one list share no node."""

    blocks: list[Block]
    phases: list[list[slice]]
    cut: slice
    """The edges that another part holds too."""


def arrange(ends: Ints, n_own: int) -> tuple[Ints, Ints]:
    """Return each edge's place in a sweep, and where the edges of each pair of blocks start."""
    places, starts = np.empty(len(ends), np.uint32), np.zeros(N_BLOCKS**2 + 2, np.intp)
    blocks = np.repeat(np.arange(N_BLOCKS + 1, dtype=np.uint8), [*np.diff(_bounds(n_own)), 1])
    _deal(ends, blocks, places, starts)
    return places, starts


def plan(starts: Ints, n_own: int, p: int) -> Schedule:
    """Cut a sweep into ranges, of which each is worth a call and a thread."""
    cut, width = slice(*starts[-2:].tolist()), padded_width(p)
    if width * (cut.start + n_own) < 4 * BLOCK_SIZE:
        return Schedule([Block(slice(0, n_own), slice(0, cut.start))], [], cut)
    ranges, n_inner = [slice(*pair) for pair in pairwise(starts.tolist())], int(starts[N_BLOCKS])
    nodes = [slice(*pair) for pair in pairwise(_bounds(n_own))]
    phases = [[slice(n_inner, cut.start)]]
    if width * (cut.start - n_inner) > N_BLOCKS * BLOCK_SIZE:
        phases = [
            [edges for edges in ranges[first : first + N_BLOCKS] if edges.stop > edges.start]
            for first in range(N_BLOCKS, N_BLOCKS**2, N_BLOCKS)
        ]
    return Schedule(list(map(Block, nodes, ranges)), phases, cut)


def _bounds(n_nodes: int) -> list[int]:
    return [n_nodes * block // N_BLOCKS for block in range(N_BLOCKS + 1)]


@kernel
def _deal(ends: Ints, blocks: Ints, places: Ints, starts: Ints) -> None:
    outside = len(blocks) - 1
    for edge in range(len(ends)):
        j, k = blocks[min(ends[edge, 0], outside)], blocks[min(ends[edge, 1], outside)]
        places[edge] = min((j ^ k) * N_BLOCKS + min(j, k), N_BLOCKS**2)
        starts[places[edge] + 1] += 1
    for pair in range(1, len(starts)):
        starts[pair] += starts[pair - 1]
    # An edge would wait for the one before it to move their node, so streams of edges take turns.
    windows, streams, following = starts.copy(), starts.copy(), starts.copy()
    for edge in range(len(ends)):
        pair = places[edge]
        places[edge] = following[pair]
        following[pair] += N_STREAMS
        if following[pair] >= min(windows[pair] + _WINDOW, starts[pair + 1]):
            streams[pair] += 1
            if streams[pair] == windows[pair] + N_STREAMS:
                streams[pair] = windows[pair] = windows[pair] + _WINDOW
            following[pair] = streams[pair]
