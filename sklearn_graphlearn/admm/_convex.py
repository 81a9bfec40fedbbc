"""One convex solve on any backend, from a cold or a warm start."""

from contextlib import nullcontext
from typing import NamedTuple, Protocol

import numpy as np

from .._process import ProgressBar, one_blas_thread
from .._simd import padded_width, padded_zeros
from .._typing import Floats, Ints
from ..losses import Scale
from . import _constants as tuning
from ._problem import Iterate
from ._stopping import Goal, Method, Outcome, converge
from ._topology import Layout
from .penalties import L1, L2, EdgePenalty
from .sweeps import Ascent


class Backend(Protocol):
    """A loss on a graph, on threads or on Dask, laid out once for any number of convex solves."""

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


class Checkpoint(NamedTuple):
    """A convex problem's solution, with all that a warm start needs. Edges are in layout order."""

    point: Iterate
    ends: Ints | None
    """None if the point was found sooner than an iteration would go on from it."""
    outcome: Outcome

    def fits(self, ends: Ints, shape: tuple[int, int]) -> bool:
        """Say whether a solve on these edges, for an x of that shape, can start here."""
        is_alike = self.ends is not None and np.array_equal(self.ends, ends)
        return is_alike and self.point.x.shape == shape


def solve_convex(
    backend: Backend,
    penalty: EdgePenalty,
    radius: Floats,
    start: Checkpoint | None,
    tol: float,
    max_iter: int,
    bar: ProgressBar | None = None,
) -> Checkpoint:
    """Solve for the radii of the layout's edges, from ``start`` if it fits this problem."""
    layout, (n_nodes, p) = backend.layout, backend.shape
    ends, n_linked = layout.topology.ends, layout.topology.n_nodes
    apart, rest = backend.minimize_isolated() if len(layout.isolated) else (padded_zeros(0, p), 0.0)
    if not n_linked:
        none = padded_zeros(0, p)
        return Checkpoint(Iterate(apart, none, none), ends, Outcome(rest, 0.0, 0, 0.0))

    if p == 1 and penalty in (L1(), L2()):  # the two norms are the same, and L1 needs no root
        penalty = L2() if backend.splits(L2()) else L1()
    goal = _set_goal(backend, penalty, tol, max_iter)
    is_loose = goal.polished_tol >= tuning.SINGLE_PRECISION_TOL
    dtype = np.float32 if is_loose and _fits_float32(backend.scale, radius) else np.float64
    point = None
    if start and start.fits(ends, (n_nodes, padded_width(p))):
        point = start.point._replace(x=start.point.x[layout.linked])
    # Splitting's products are too short to share out, and idle BLAS threads would spin.
    with one_blas_thread() if backend.splits(penalty) else nullcontext():
        method = backend.begin(penalty, radius, dtype, point, goal)
        method, outcome = converge(method, goal, rest, bar)

    point = method.solution()
    if not isinstance(layout.linked, slice):
        x = padded_zeros(n_nodes, p)
        x[layout.linked], x[layout.isolated] = point.x, apart
        point = point._replace(x=x)
    return Checkpoint(point, None if isinstance(method, Ascent) else ends, outcome)


def _set_goal(backend: Backend, penalty: EdgePenalty, tol: float, max_iter: int) -> Goal:
    """Aim lower than ``tol`` on a small problem, and leave the clusters out of a large sketch."""
    topology = backend.layout.topology
    size = max(len(topology.ends), topology.n_nodes) * padded_width(backend.shape[1])
    polished_tol = max(tol * (size / tuning.POLISH_SIZE) ** 6, 1e-10)
    polished_tol = min(polished_tol, tol) if backend.is_cheap else tol
    margins: tuple[float, ...] = (0.0, *tuning.SNAP_MARGINS) if polished_tol < tol / 10 else (0.0,)
    if tol >= tuning.SKETCH_TOL and size > tuning.BLOCK_SIZE and backend.has_certificate:
        margins = ()
    power = tuning.SPLIT_POLISH if backend.splits(penalty) else np.inf
    return Goal(tol, polished_tol, power, max_iter, margins, topology.n_nodes * backend.scale.cost)


def _fits_float32(scale: Scale, radius: Floats) -> bool:
    """Say whether float32 holds the squares of the duals, and the differences of x to `tol`."""
    sizes = radius.min(initial=1), radius.max(initial=1), scale.distance, np.sqrt(scale.curvature)
    extent = max(scale.extent, np.abs(scale.centre).max())
    is_resolved = np.finfo(np.float32).eps * extent < tuning.SINGLE_PRECISION_TOL * scale.distance
    return bool(is_resolved and min(sizes) > 1e-12 and max(sizes) < 1e12)
