"""Any loss that CVXPY can state."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._extras import import_extra
from .._simd import padded_zeros
from .._typing import Floats, Ints
from ._base import BlockLoss
from ._conic import Batch, Program, compile_program
from ._scale import Scale

_BATCH_SIZE = 64  # nodes in one call of the solver
_FEASIBILITY = 1e-6  # how far outside its constraints, for its size, a point still has a value
_DIVERGED = 1e6  # times a node's largest datum; beyond it, a loss with no minimum has run away


class CvxpyLoss(BlockLoss):
    """A convex objective, with constraints if need be, stated in CVXPY at each node.

    Each node is compiled once, here, to a conic program; an iteration then solves many nodes in
    one call of Clarabel, without CVXPY. It needs the ``cvxpy`` extra.

    Parameters
    ----------
    objective : callable
        ``objective(node, x)`` takes a node's position and a ``cvxpy.Variable`` of shape (p,). It
        returns a scalar expression, or an expression and a list of constraints. Any other variable
        in them is private to the node, and is minimised over.
    shape : tuple of int
        The number of nodes, and p.

    Examples
    --------
    Shares that must not be negative, and must sum to one:

    >>> import cvxpy as cp
    >>> from sklearn_graphlearn import Graph, losses, solve_network_lasso
    >>> polls = [[0.9, 0.3], [0.8, 0.0], [-0.4, 1.2]]
    >>> def objective(node, x):
    ...     return cp.sum_squares(x - polls[node]), [x >= 0, cp.sum(x) == 1]
    >>> loss = losses.CvxpyLoss(objective, shape=(3, 2))
    >>> abs(solve_network_lasso(loss, Graph.chain(3), alpha=0.566).x.round(2))
    array([[0.75, 0.25],
           [0.75, 0.25],
           [0.  , 1.  ]])
    """

    def __init__(self, objective: Callable[[int, Any], Any], shape: tuple[int, int]) -> None:
        if not callable(objective):
            raise TypeError(
                f"CvxpyLoss needs a function objective(node, x); got {type(objective).__name__}."
            )
        sizes = np.asarray(shape)
        if sizes.shape != (2,) or sizes.dtype.kind not in "iu" or sizes.min() < 1:
            raise ValueError(
                f"CvxpyLoss's shape must be (n_nodes, n_unknowns), both positive; got {shape}."
            )
        self.shape = int(sizes[0]), int(sizes[1])
        self._name = f"CvxpyLoss({getattr(objective, '__name__', type(objective).__name__)})"
        self._programs = [self._compile(objective, node) for node in range(self.shape[0])]
        self._set_nodes(np.arange(self.shape[0]))

    def _is_cheap(self) -> bool:
        return False

    @cached_property
    def scale(self) -> Scale:
        try:
            return super().scale
        except ValueError:  # a node has no minimum by itself, or Clarabel fails at an extreme rho
            length = float(np.median([self._largest_datum(node) for node in range(self.shape[0])]))
            return Scale(padded_zeros(1, self.shape[1]), 1.0, length, length**2)

    def floors(self) -> None:
        return None  # they would take as long as an iteration, and a node may have none

    def take(self, nodes: Ints | slice) -> Self:
        part = copy(self)
        part._programs = [self._programs[place] for place in np.arange(self.shape[0])[nodes]]
        part._set_nodes(self._nodes[nodes])
        return part

    def prox_block(self, v: Floats, start: int) -> None:
        for rows, nodes in self._batch_ranges(len(v), start):
            self._prox(v[rows, : self.shape[1]], nodes)

    def value_block(self, x: Floats, start: int) -> Floats:
        values = self._values[start : start + len(x)].copy()
        for rows, nodes in self._batch_ranges(len(x), start):
            points = x[rows, : self.shape[1]]
            if not np.array_equal(points, self._points[nodes]):
                values[rows] = self._value(points, nodes)
        return values

    def minimize(self) -> Floats:
        x = padded_zeros(*self.shape)
        self.set_rho(np.zeros(len(x)))
        self.prox_block(x, 0)
        return x

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_built": {}}  # Clarabel's cones do not pickle

    def _set_nodes(self, nodes: Ints) -> None:
        self._nodes, self.shape = nodes, (len(nodes), self.shape[1])
        self._built: dict[tuple[int, int], Batch] = {}
        # The solver mostly asks for the value at the last prox, which came with it.
        self._points, self._values = np.full(self.shape, np.nan), np.zeros(len(nodes))

    def _compile(self, objective: Callable[[int, Any], Any], node: int) -> Program:
        cp = import_extra("cvxpy", "cvxpy")
        x = cp.Variable(self.shape[1], name="x")
        try:
            stated = objective(node, x)
        except Exception as error:
            error.add_note(f"Raised by {self._name} at node {node}.")
            raise
        try:
            expression, constraints = stated if isinstance(stated, tuple | list) else (stated, [])
            if isinstance(constraints, cp.Constraint):
                constraints = [constraints]
            if isinstance(expression, cp.Minimize):
                expression = expression.expr
            problem = cp.Problem(cp.Minimize(expression), list(constraints))
            if x.id not in [variable.id for variable in problem.variables()]:
                problem = cp.Problem(cp.Minimize(expression + 0 * x[0]), problem.constraints)
            if not problem.is_dcp():
                raise ValueError("it is not convex by CVXPY's DCP rules")
            if problem.is_mixed_integer():
                raise ValueError("it has integer variables, so it is not convex")
            program = compile_program(problem, x)
            data = program.P.data, program.c, program.offset, program.A.data, program.b.clip(max=0)
            if not all(np.isfinite(numbers).all() for numbers in data):
                raise ValueError("its data hold NaN or infinity")
        except (ValueError, TypeError, cp.error.ParameterError, cp.error.SolverError) as error:
            raise ValueError(
                f"{self._name} cannot be used at node {node}: {str(error).rstrip('.')}. Return a "
                "convex scalar expression of x, or one and a list of convex constraints."
            ) from error
        return program

    def _batch_ranges(self, n_rows: int, start: int) -> Iterator[tuple[slice, slice]]:
        for first in range(0, n_rows, _BATCH_SIZE):
            last = min(first + _BATCH_SIZE, n_rows)
            yield slice(first, last), slice(start + first, start + last)

    def _batch(self, nodes: slice) -> Batch:
        key = nodes.start, nodes.stop
        if key not in self._built:
            self._built[key] = Batch(self._programs[nodes])
        return self._built[key]

    def _prox(self, v: Floats, nodes: slice) -> None:
        solved = self._batch(nodes).prox(v, self._rho[nodes])
        if len(v) > 1 and solved.status != "Solved":
            for row, node in enumerate(range(nodes.start, nodes.stop)):
                self._prox(v[row : row + 1], slice(node, node + 1))
            return
        row = int(np.abs(solved.x).max(axis=1).argmax())  # the first to run away, if any does
        self._check(solved.status, solved.x[[row]], nodes.start + row)
        v[:], self._points[nodes], self._values[nodes] = solved.x, solved.x, solved.values

    def _largest_datum(self, node: int) -> float:
        b = self._programs[node].b
        return float(np.abs(b[b < np.inf]).max(initial=0)) or 1.0

    def _check(self, status: str, x: Floats, node: int) -> None:
        """Say what is wrong with a node whose prox has failed or run away."""
        is_far = np.abs(x).max() > _DIVERGED * max(self._largest_datum(node), 1)
        if status.endswith("Solved") and not is_far:
            return
        where = f"at node {self._nodes[node]}"
        alone = Batch([self._programs[node]]).prox(np.zeros_like(x), np.zeros(1)).status
        if alone.endswith("PrimalInfeasible"):
            raise ValueError(f"{self._name} is infeasible {where}: no x meets its constraints.")
        if alone.endswith("DualInfeasible"):
            raise ValueError(
                f"{self._name} is unbounded below {where}, and its edges do not hold it. Add "
                "constraints or a ridge term."
            )
        if not status.endswith("Solved"):
            raise ValueError(
                f"{self._name} could not be solved {where}: Clarabel ended with {status}. "
                "Rescale the data so that x and the objective are of moderate size."
            )

    def _value(self, x: Floats, nodes: slice) -> Floats:
        solved = self._batch(nodes).value(x, tolerance=0.0)
        if solved.status == "Solved":
            return solved.values
        if len(x) > 1:
            singles = enumerate(range(nodes.start, nodes.stop))
            return np.concatenate([self._value(x[[row]], slice(k, k + 1)) for row, k in singles])
        size = max(np.abs(x).max(), min(self._largest_datum(nodes.start), 1))
        solved = self._batch(nodes).value(x, _FEASIBILITY * size)
        return solved.values if solved.status.endswith("Solved") else np.array([np.inf])
