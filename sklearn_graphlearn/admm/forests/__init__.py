"""Exact solves for one number a node, on a graph without cycles."""

from ._exact import forest_of, solve_exactly
from ._fused_sparsity import FusedSparsity
