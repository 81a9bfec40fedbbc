"""The blocks of H, and the inverses of the matrix's own blocks, H_i + degree_i·I.

A level with few rows a node keeps them, and inverts by Sherman and Morrison. Otherwise it sums
them into p × p blocks, and inverts by Gauss and Jordan.
"""

from typing import NamedTuple

import numpy as np

from .._grouping import add_rows, gram_sums, group, sum_by
from .._kernel import kernel
from .._simd import Lanes, load, padded, padded_zeros, store, total, whole_row, zeros
from .._typing import Floats, Ints
from . import _constants as tuning


class Inverses(NamedTuple):
    """Node i has ``rows[starts[i] : starts[i + 1]]``.

    They are its inverse if ``is_whole``. Otherwise the first is a diagonal, and from that each
    further row g takes g·gᵀ.
    """

    is_whole: bool
    starts: Ints
    rows: Floats


class RowBlocks(NamedTuple):
    """H_i = ridge_counts[i]·diag(ridge) + Σ h_r·a_r·a_rᵀ, over the rows r that node i owns."""

    design: Floats
    """The a_r, padded."""
    curvatures: Floats
    """The h_r."""
    owners: Ints
    ridge: Floats
    """One padded row."""
    ridge_counts: Floats
    p: int

    @classmethod
    def diagonal(cls, weights: Floats, p: int) -> "RowBlocks":
        """Return the blocks weight·I."""
        no_rows = padded_zeros(0, p), np.zeros(0), np.zeros(0, np.uint32)
        return cls(*no_rows, padded(np.ones((1, p))), weights, p)

    def merge(self, labels: Ints) -> "RowBlocks":
        """Return the sums of the blocks that share a label."""
        counts = sum_by(labels, self.ridge_counts)
        return self._replace(owners=labels.take(self.owners), ridge_counts=counts)

    def soften(self, degrees: Floats) -> "RowBlocks":
        """Return the blocks as a move of a whole group feels them.

        A node need not follow its group along a stiff row: the sweep back lets it strain its edges
        instead. So the row and the edges resist like springs in series.
        """
        stiffness = self.curvatures * np.einsum("ij,ij->i", self.design, self.design)
        give = tuning.GIVE * stiffness / degrees.take(self.owners)
        give[give > tuning.MOST_GIVE] = 0
        return self._replace(curvatures=self.curvatures / (1 + give))

    def quickest(self, dtype: type) -> "RowBlocks | WholeBlocks":
        """Return these blocks in the form that is quicker to invert and apply."""
        n_nodes, p = len(self.ridge_counts), self.p
        counts = np.bincount(self.owners)
        if n_nodes > tuning.FEW_NODES and counts @ counts < n_nodes * (tuning.DENSE_SHARE * p) ** 2:
            return self
        return WholeBlocks(padded(gram_sums(*self[:3], n_nodes, p), dtype), *self[3:])

    def invert(self, degrees: Floats) -> Inverses:
        """Return the inverses of H_i + degree_i·I, in the precision of ``degrees``."""
        starts, members = group(self.owners, len(degrees), np.uint32)
        rows = padded_zeros(len(degrees) + len(members), self.p, degrees.dtype)
        damping = tuning.DAMPING[degrees.dtype.type]
        given = self.design, self.curvatures, starts, members, self.ridge, self.ridge_counts
        _sherman_morrison(*given, degrees, damping, rows, whole_row(self.p))
        return Inverses(False, np.add(starts, np.arange(len(starts), dtype=np.uint32)), rows)

    def add_product(self, x: Floats, image: Floats) -> None:
        """Add H·x, but for the ridge, to ``image``."""
        _add_row_products(*self[:3], x, image, whole_row(self.p))


class WholeBlocks(NamedTuple):
    """The same blocks, with the sum over node i's rows as ``grams[i * p : (i + 1) * p]``."""

    grams: Floats
    ridge: Floats
    ridge_counts: Floats
    p: int

    def merge(self, labels: Ints) -> "WholeBlocks":
        p, counts = self.p, sum_by(labels, self.ridge_counts)
        grams = padded_zeros(len(counts) * p, p, self.grams.dtype)
        places = np.add.outer(p * labels, np.arange(p, dtype=np.uint32))
        add_rows(grams, places.ravel(), np.ones(len(self.grams)), self.grams)
        return WholeBlocks(grams, self.ridge, counts, p)

    def soften(self, degrees: Floats) -> "WholeBlocks":
        return (
            self  # with many rows a node, few directions are so flat that the coarser levels count
        )

    def quickest(self, dtype: type) -> "WholeBlocks":
        return self

    def invert(self, degrees: Floats) -> Inverses:
        rows, damping = padded(self.grams, degrees.dtype), tuning.DAMPING[degrees.dtype.type]
        eye = np.eye(self.p, rows.shape[1], dtype=rows.dtype)
        _gauss_jordan(self.ridge, self.ridge_counts, degrees, damping, eye, rows, whole_row(self.p))
        return Inverses(True, np.arange(0, len(rows) + 1, self.p, dtype=np.uint32), rows)

    def add_product(self, x: Floats, image: Floats) -> None:
        _add_block_products(self.grams, self.p, x, image, whole_row(self.p))


@kernel
def _sherman_morrison(
    design: Floats,
    curvatures: Floats,
    starts: Ints,
    members: Ints,
    ridge: Floats,
    ridge_counts: Floats,
    degrees: Floats,
    damping: float,
    inverses: Floats,
    lanes: Lanes,
) -> None:
    zero = zeros(inverses, lanes)  # on the left of a sum, it sets the precision
    for node in range(len(degrees)):
        first, stop = starts[node], starts[node + 1]
        diagonal = zero + degrees[node] + ridge_counts[node] * load(ridge, 0, 0, lanes)
        for place in range(first, stop):
            row = zero + load(design, members[place], 0, lanes)
            diagonal += damping * curvatures[members[place]] * row * row
        diagonal = 1 / diagonal
        store(inverses, node + first, 0, diagonal)
        for place in range(first, stop):
            row, curvature = (
                zero + load(design, members[place], 0, lanes),
                curvatures[members[place]],
            )
            gain = diagonal * row
            for earlier in range(first, place):
                other = load(inverses, node + earlier + 1, 0, lanes)
                gain -= total(row * other) * other
            share = np.sqrt(curvature / (1 + curvature * abs(total(gain * row))))
            store(inverses, node + place + 1, 0, share * gain)


@kernel
def _gauss_jordan(
    ridge: Floats,
    ridge_counts: Floats,
    degrees: Floats,
    damping: float,
    eye: Floats,
    rows: Floats,
    lanes: Lanes,
) -> None:
    p = np.uintp(len(eye))
    for node in range(len(degrees)):
        top = np.uintp(node) * p
        added = zeros(rows, lanes) + degrees[node] + ridge_counts[node] * load(ridge, 0, 0, lanes)
        for k in range(p):
            row = load(rows, top + k, 0, lanes)
            store(rows, top + k, 0, row + load(eye, k, 0, lanes) * (added + damping * row))
        for k in range(p):
            unit = load(eye, k, 0, lanes)
            others = 1 - unit
            pivot = (others * load(rows, top + k, 0, lanes) + unit) / rows[top + k, k]
            for j in range(top, top + p):
                store(rows, j, 0, others * load(rows, j, 0, lanes) - rows[j, k] * pivot)
            store(rows, top + k, 0, pivot)


@kernel
def _add_row_products(
    design: Floats, curvatures: Floats, owners: Ints, x: Floats, image: Floats, lanes: Lanes
) -> None:
    for place in range(len(design)):
        node, row = owners[place], zeros(x, lanes) + load(design, place, 0, lanes)
        pull = curvatures[place] * total(row * load(x, node, 0, lanes))
        store(image, node, 0, load(image, node, 0, lanes) + pull * row)


@kernel
def _add_block_products(grams: Floats, p: int, x: Floats, image: Floats, lanes: Lanes) -> None:
    for node in range(len(x)):
        product = load(image, node, 0, lanes)
        for k in range(p):
            product += x[node, k] * load(grams, node * p + k, 0, lanes)
        store(image, node, 0, product)
