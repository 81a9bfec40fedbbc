"""φ(d) = ε·log(1 + ‖d‖₂/ε), as the network lasso that is tangent to it at the present x."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._simd import Lanes
from ..._typing import Floats, Ints
from ._base import EdgePenalty, edge_lengths
from ._l2 import L2


@dataclass(frozen=True)
class Log(EdgePenalty):
    """It is not convex and has no sweep: only `reweight` uses it, and checks where it leads."""

    epsilon: float
    firmness = 2.0  # for the steps must outweigh the negative curvature
    dual_norms = L2.dual_norms

    def terms(self, radius: Floats, lengths: Floats) -> Floats:
        """Return each edge's term, given ‖d‖₂."""
        return self.epsilon * radius * np.log1p(lengths / self.epsilon)

    def tangents(self, radius: Floats, lengths: Floats) -> Floats:
        """Return the slopes of those terms."""
        return radius / (1 + lengths / self.epsilon)

    def split_step(
        self, x: Floats, dual: Floats, ends: Ints, steps: Floats, radius: Floats, *rest: Any
    ) -> float:
        tangents = self.tangents(radius, edge_lengths(x, ends)).astype(radius.dtype)
        return L2.split_step(x, dual, ends, steps, tangents, *rest)

    def measure(
        self,
        x: Floats,
        dual: Floats,
        ends: Ints,
        radius: Floats,
        values: Floats,
        bounds: Floats,
        lanes: Lanes,
    ) -> None:
        lengths = edge_lengths(x, ends)
        L2.measure(x, dual, ends, self.tangents(radius, lengths), values, bounds, lanes)
        bounds -= values
        values[:] = self.terms(radius, lengths)
        bounds += values
