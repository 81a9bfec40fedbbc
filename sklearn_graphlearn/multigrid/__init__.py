"""Solve (H + Dᵀ·diag(s)·D)·x = b, where H has a block a node and s is a weight an edge."""

from ._blocks import RowBlocks
from ._border import BorderedSystem
from ._links import Pattern, least_weight
from ._system import LinearSystem, Multigrid
