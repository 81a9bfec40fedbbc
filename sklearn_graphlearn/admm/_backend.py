"""What the outer loop needs of the place where the numbers are: threads, or a Dask cluster."""

from typing import Protocol

from .._typing import Floats
from ..losses import Scale
from ._problem import Iterate
from ._stopping import Goal, Method
from ._topology import Layout
from .penalties import EdgePenalty


class Backend(Protocol):
    """A loss on a graph, laid out once for any number of convex solves."""

    layout: Layout
    shape: tuple[int, int]
    has_certificate: bool
    """Whether the loss is strongly convex, with no node penalty beside it."""
    is_cheap: bool
    """Whether an iteration on a small graph takes next to no time."""

    @property
    def scale(self) -> Scale:
        """The rough sizes of the loss."""

    def minimize_isolated(self) -> tuple[Floats, float]:
        """Return the own minimisers of the layout's isolated nodes, and their total loss."""

    def splits(self, penalty: EdgePenalty) -> bool:
        """Say whether `begin` gives `Splitting` under this penalty, and not the sweeps."""

    def begin(
        self, penalty: EdgePenalty, radius: Floats, dtype: type, start: Iterate | None, goal: Goal
    ) -> Method:
        """Pose the problem on the linked nodes, with duals of that precision."""
