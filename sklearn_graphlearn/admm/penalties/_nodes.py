"""Penalties on each node's own row, beside a loss whose prox cannot take them in.

Each is the support function of a convex set, so that its dual step is a projection on that set.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from ..._typing import Floats
from ._base import check_columns, padded_row

Map = Callable[[Floats], Floats]


class NodePenalty(ABC):
    """The term Σ mass_i·h(x_i). In each method, ``total`` adds up over the parts of a graph."""

    ignores_shifts: ClassVar[bool] = False
    """Whether the term stays as it is when all rows are shifted alike."""

    @abstractmethod
    def check(self, p: int) -> None:
        """Refuse parameters that do not suit p unknowns a node."""

    @abstractmethod
    def value(self, x: Floats) -> Floats:
        """Return h for each row; a constraint counts as met."""

    @abstractmethod
    def project(self, dual: Floats, masses: Floats, weights: Floats, total: Map) -> None:
        """Move ``dual`` to the nearest point of its set, with rows weighted by 1 / weight."""

    @abstractmethod
    def snap(self, x: Floats, dual: Floats, masses: Floats, average: Map, total: Map) -> None:
        """Make exact in ``x`` what ``dual`` says of it; ``average`` is over the fused regions."""


@dataclass(frozen=True)
class Sparsity(NodePenalty):
    """A weighted ℓ1 norm of each row, which makes entries exactly zero.

    Parameters
    ----------
    strengths : tuple of float
        A number from zero up for each unknown of a node.
    """

    strengths: tuple[float, ...]

    def check(self, p: int) -> None:
        check_columns(self.strengths, p, "strengths")

    def value(self, x: Floats) -> Floats:
        return np.abs(x) @ self._strengths[0]

    def project(self, dual: Floats, masses: Floats, weights: Floats, total: Map) -> None:
        limits = masses[:, None] * self._strengths
        np.clip(dual, -limits, limits, out=dual)

    def snap(self, x: Floats, dual: Floats, masses: Floats, average: Map, total: Map) -> None:
        has_slack = np.zeros_like(x)
        has_slack[: len(dual)] = np.abs(dual) < masses[:, None] * self._strengths * (1 - 1e-12)
        x[average(has_slack) > 0] = 0

    @cached_property
    def _strengths(self) -> Floats:
        return padded_row(self.strengths, 0.0)


@dataclass(frozen=True)
class Shared(NodePenalty):
    """The constraint that some columns are the same at all nodes; their duals sum to zero.

    Parameters
    ----------
    columns : tuple of int
        The positions of those unknowns.
    """

    columns: tuple[int, ...]
    ignores_shifts = True

    def check(self, p: int) -> None:
        if not set(self.columns) <= set(range(p)):
            raise ValueError(f"columns must be positions from 0 to {p - 1}; got {self.columns}.")

    def value(self, x: Floats) -> Floats:
        return np.zeros(len(x))

    def project(self, dual: Floats, masses: Floats, weights: Floats, total: Map) -> None:
        sums = total(np.concatenate([np.ones(len(dual)) @ dual, [weights.sum()]]))
        dual -= weights[:, None] * (sums[:-1] / sums[-1])
        dual *= np.bincount(self.columns, minlength=dual.shape[1]) > 0

    def snap(self, x: Floats, dual: Floats, masses: Floats, average: Map, total: Map) -> None:
        sums = total(np.append(masses @ x[: len(masses), self.columns], masses.sum()))
        x[:, self.columns] = sums[:-1] / sums[-1]
