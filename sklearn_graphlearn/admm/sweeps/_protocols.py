"""What the sweeps' policy needs of a level, whether that is in this process or on a cluster."""

from typing import NamedTuple, Protocol

from .._problem import Iterate, Values


class Steps(NamedTuple):
    """A level's step sizes: the ρ from which edges, and a node penalty, add to the weights d."""

    edges: float
    nodes: float


class Movement(NamedTuple):
    """The squared norms that a run of iterations ends with."""

    primal: float
    """‖Δx‖² over the run, weighted by d."""
    dual: float
    """‖Δy‖² over the run, weighted by 1/σ."""
    node_primal: float
    node_dual: float
    """The same two for the node penalty's share of d, and its dual."""
    residual: float
    """‖r‖² weighted by 1/d, where r ∈ ∂loss(x) + Dᵀy is zero at the optimum."""
    certificate: float
    """Σ ‖r_i‖² / (2·convexity_i), the most that r can be worth; infinite without convexity."""


class Level(Protocol):
    """A problem, whole or contracted, and the point that its iteration has reached."""

    def advance(self, steps: Steps, n_iter: int) -> Movement:
        """Iterate, and end on a pair (x, y) that bounds the optimum."""

    def contract(self) -> "Level | None":
        """Return the level on which groups of fused nodes are merged, if it is much smaller."""

    def expand(self) -> None:
        """Take over the progress of the level that `contract` last returned."""


class FinestLevel(Level, Protocol):
    """The problem as it was posed, on which the outer loop decides when to stop."""

    def ascend(self, n_iter: int) -> Movement:
        """Sweep without node steps, from a cold start with a strongly convex loss."""

    def evaluate(self) -> Values:
        """Return the objective and the Lagrangian at the present point."""

    def decrements(self) -> tuple[float, float]:
        """Return what the residuals of clusters, and of nodes, are worth by the loss's Hessian."""

    def snap(self, values: Values, margins: tuple[float, ...]) -> Values:
        """Set aside x, which has those values, with fused nodes made identical; evaluate that."""

    def prepare(self, drift: float, is_stalled: bool) -> None:
        """Deal with flat directions and rounding that outweigh ``drift``, or stall the gap."""

    def solution(self) -> Iterate:
        """Return the x that was set aside, with the present duals."""
