"""Convex penalties: the φ of the edges, each beside its own kernel, and those of nodes."""

from ._base import EdgePenalty, difference, edge_lengths, squared_length
from ._l1 import L1
from ._l2 import L2
from ._laplacian import Laplacian
from ._log import Log
from ._nodes import Map, NodePenalty, Shared, Sparsity

__all__ = [
    "L1",
    "L2",
    "EdgePenalty",
    "Laplacian",
    "Log",
    "Map",
    "NodePenalty",
    "Shared",
    "Sparsity",
    "difference",
    "edge_lengths",
    "squared_length",
]
