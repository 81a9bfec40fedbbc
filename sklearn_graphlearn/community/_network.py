"""A graph prepared for fitting: its capped weights, degrees, fast products and random numbers."""

from functools import cached_property

import numpy as np
from scipy.linalg import svdvals
from scipy.sparse import csr_array

from .._threads import Threads
from .._typing import Bools, Floats, Ints
from ..tables import shuffle_rows
from ._products import SparseOperator, empty_block, with_values

_REGULARIZATION = 0.25  # of the mean degree
_ENOUGH_EDGES = 20  # a node


def dispersion_of(adjacency: csr_array) -> float:
    """The variance of a pair's weight over its mean, given the degrees: 1 for Poisson counts."""
    degrees, total = adjacency.sum(axis=1), adjacency.data.sum()
    # Degrees explain some of the weights' squares, but not by expecting too much of hubs.
    explained = 2 * degrees @ (adjacency @ degrees) / total - (degrees @ degrees / total) ** 2
    return max((adjacency.data @ adjacency.data - max(explained, 0)) / total, 1e-6)


class Network:
    """An adjacency matrix A, with weights of about 1, and its normalised form ``L = S·A·S``.

    ``S`` is the diagonal matrix of ``scale``, which is ``1 / √(degree + τ)`` (Qin and Rohe 2013).
    """

    def __init__(self, adjacency: csr_array, threads: Threads, random: np.random.Generator) -> None:
        self.adjacency = adjacency
        self.operator = SparseOperator(adjacency, threads)
        self.random = random
        self.n_nodes: int = adjacency.shape[0]
        self.degrees: Floats = adjacency.sum(axis=1)
        self.scale: Floats = 1 / np.sqrt(self.degrees + _REGULARIZATION * self.degrees.mean())

    @cached_property
    def squared_weights(self) -> csr_array:
        return with_values(self.adjacency, self.adjacency.data**2)

    @cached_property
    def squared_norms(self) -> Floats:
        """The squared norm of each row of L."""
        return self.scale**2 * (self.squared_weights @ self.scale**2)

    @cached_property
    def canonical_ids(self) -> Ints:
        """A numbering of the nodes by their surroundings, whatever their given order."""
        sums = [self.degrees]
        for _ in range(3):
            sums.append(self.adjacency @ np.sqrt(sums[-1]))
        # Single precision hides the rounding that the order of a sum leaves.
        surroundings = np.column_stack(sums[1:]).astype(np.float32).astype(float)
        return np.argsort(shuffle_rows(surroundings, weights=self.degrees.astype(np.float32)))

    def subgraph(self, nodes: Bools) -> "Network":
        """The network among ``nodes``, with random numbers of its own."""
        return Network(
            self.adjacency[nodes][:, nodes], self.operator.threads, self.random.spawn(1)[0]
        )

    def random_block(self, width: int) -> Floats:
        """Centred noise that follows the nodes when they are put in another order."""
        block = empty_block(self.n_nodes, width)
        noise = self.random.random(block.shape, np.float32)
        noise.take(self.canonical_ids, axis=0, out=block, mode="clip")
        block -= 0.5
        return block

    def random_keys(self) -> Floats:
        """An exponential random number a node, to sort or sample by; it follows it likewise."""
        return self.random.exponential(size=self.n_nodes)[self.canonical_ids]


def weight_cap(adjacency: csr_array, n_communities: int, random: np.random.Generator) -> float:
    """The highest cap on weights that leaves half of the edges effective; often infinity.

    Weights w carry as much evidence as ``(Σw)² / Σw²`` equal ones. Where they are heavy-tailed that
    is a handful, and the leading eigenvectors sit on single edges.
    """
    weights = adjacency.data
    needed = min(adjacency.nnz, _ENOUGH_EDGES * adjacency.shape[0]) / 2
    if weights.min() > weights.max() / 5:  # within this range, half are always effective
        return np.inf

    def is_enough(cap: float) -> bool:
        capped = np.minimum(weights, cap) / cap
        return capped.sum() ** 2 >= needed * (capped @ capped)

    low, high = np.log(weights.min()), np.log(weights.max())
    if is_enough(weights.max()) or _is_nearly_low_rank(adjacency, n_communities, random):
        return np.inf
    for _ in range(24):
        middle = (low + high) / 2
        low, high = (middle, high) if is_enough(np.exp(middle)) else (low, middle)
    return float(np.exp(low))


def capped(matrix: csr_array, cap: float) -> csr_array:
    """The matrix with no weight above ``cap``."""
    return matrix if cap == np.inf else with_values(matrix, np.minimum(matrix.data, cap))


def _is_nearly_low_rank(adjacency: csr_array, rank: int, random: np.random.Generator) -> bool:
    """Whether the model itself explains the weights, as it does a population matrix's."""
    degrees = adjacency.sum(axis=1)[:, None]
    scale = 1 / np.sqrt(np.where(degrees > 0, degrees, np.inf))
    probes = random.standard_normal((len(scale), rank + 2))
    singular = svdvals(scale * (adjacency @ (scale * probes)))
    return bool(singular[-1] < 0.02 * singular[0])
