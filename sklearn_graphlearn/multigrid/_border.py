"""The same system, where some columns of x are the same at all nodes.

Those unknowns c put a border on the matrix K of the others: [[K, B], [Bᵀ, C]]. A unit more of one
of them is best met by the move −K⁻¹·B of all nodes. With W for a rough K⁻¹·B, the columns of
[−W; I] span those joint moves, and the system on that span is small: about the Schur complement.
"""

from collections.abc import Sequence

import numpy as np

from .._grouping import add_rows
from .._simd import padded
from .._threads import Threads
from .._typing import Ints
from . import _constants as tuning
from ._blocks import RowBlocks
from ._links import Links, least_weight
from ._system import LinearSystem, Multigrid


class BorderedSystem(LinearSystem):
    """In a shared column a solution is the same in all rows, and of a right side the sum counts."""

    def __init__(
        self,
        blocks: RowBlocks,
        links: Links,
        phases: list[list[Ints]],
        threads: Threads,
        columns: Sequence[int],
    ) -> None:
        super().__init__(blocks, links)
        dtype, eye = links.weights.dtype, np.eye(blocks.design.shape[1], blocks.p)
        is_shared = np.isin(np.arange(blocks.p), columns)
        own, shared = padded(eye[:, ~is_shared]), eye[:, is_shared]
        design, common = padded(blocks.design @ own), blocks.design @ shared
        narrow = blocks._replace(design=design, ridge=blocks.ridge @ own, p=int((~is_shared).sum()))
        inner = Multigrid(narrow, links, phases, threads)

        pulls = np.ascontiguousarray(blocks.curvatures * common.T)
        border, moves, misses = np.empty((3, len(pulls), inner.b.size), dtype)  # B, W and B − K·W
        for k, factors in enumerate(pulls):
            inner.b.fill(0)
            add_rows(inner.b, blocks.owners, factors, design)
            border[k], moves[k] = inner.b.ravel(), inner.cycle().ravel()
            misses[k] = border[k] - inner.product().ravel()

        corner = pulls @ common + np.diag(blocks.ridge_counts.sum() * blocks.ridge[0] @ shared)
        wide = moves.astype(float)
        schur = corner - border @ wide.T - wide @ misses.T
        damping = tuning.DAMPING[dtype.type] * corner.diagonal() + least_weight(dtype)
        inverse = np.linalg.inv(schur + np.diag(damping))
        b, guess, own, shared = self.b, self.guess, own.astype(dtype), shared.astype(dtype)

        def cycle() -> None:
            """Take a cycle on the nodes' own columns, and then the best joint move."""
            np.matmul(b, own, out=inner.b)
            x = inner.cycle()
            totals = np.ones(len(b), dtype) @ b @ shared
            forces = totals - moves @ inner.b.ravel() - misses @ x.ravel()
            change = (inverse @ forces).astype(dtype)
            x -= (change @ moves).reshape(x.shape)
            np.add(x @ own.T, shared @ change, out=guess)

        self.steps = [cycle]
