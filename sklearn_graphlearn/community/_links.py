"""What a fitted model expects of pairs of nodes, and how its communities hold the edges."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, csr_array
from sklearn.utils import gen_batches

from .._typing import Floats, Ints
from ..graph import named_ends
from ..tables import as_pandas, is_table
from ._cone import unit_rows

_UNEXPECTED = 0.02  # the share of a node's edges that may go anywhere


def read_pairs(pairs: Any) -> tuple[Any, Any]:
    """The labels of the first and of the second node of each pair."""
    if is_table(pairs):
        table = as_pandas(pairs)
        table = table[ends] if (ends := named_ends(table)) else table
    else:
        table = pd.DataFrame(pairs if isinstance(pairs, np.ndarray) else list(pairs))
    if table.shape[1] != 2 and len(table):
        raise ValueError(
            f"pairs must hold two nodes a row, or the columns 'source' and 'target'; "
            f"got {table.shape[1]} columns."
        )
    return (table.iloc[:, 0], table.iloc[:, 1]) if len(table) else ([], [])


def expected_weights(left: Floats, right: Floats, rows: Ints, columns: Ints) -> Floats:
    """``(left @ right.T)[rows, columns]``, without that matrix."""
    weights = np.empty(len(rows))
    for batch in gen_batches(len(rows), 2**20 // left.shape[1] + 1) if len(rows) else ():
        weights[batch] = np.einsum("ij,ij->i", left[rows[batch]], right[columns[batch]])
    return weights


def edge_log_likelihood(edges: csr_array, left: Floats, right: Floats, degrees: Floats) -> float:
    """The log-likelihood of where each row's edges go, if ``left @ right.T`` gives their odds.

    A few go anywhere, in proportion to the columns' ``degrees``; all do from a row of zeros.
    """
    entries, totals = edges.tocoo(), right.sum(axis=0)
    shares = unit_rows(left * totals, 1)
    targets = unit_rows(right.T, 1).T.copy()
    probabilities = expected_weights(shares, targets, entries.row, entries.col)
    anywhere = 0.9 * degrees / degrees.sum() + 0.1 / len(degrees)
    unexpected = np.where(shares.any(axis=1), _UNEXPECTED, 1)[entries.row]
    return float(
        entries.data @ np.log((1 - unexpected) * probabilities + unexpected * anywhere[entries.col])
    )


def conductances(matrix: csr_array, rows: csc_array, columns: csc_array) -> Floats:
    """The share of the weight at each community's nodes that leaves it; NaN if it has none."""
    inside = rows.multiply(matrix @ columns).sum(axis=0)
    volumes = (matrix.sum(axis=1) @ rows + matrix.sum(axis=0) @ columns) / 2
    return (1 - inside / np.where(volumes > 0, volumes, np.nan)).clip(0)


def halves(edges: csr_array) -> list[csr_array]:
    """Deal the entries to two matrices in turn."""
    dealt = [edges.copy(), edges.copy()]
    for first, half in enumerate(dealt):
        half.data[first::2] = 0
        half.eliminate_zeros()
    return dealt
