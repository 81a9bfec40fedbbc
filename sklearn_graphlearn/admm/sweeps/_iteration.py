"""Runs of iterations on one level: their weights, their restarts, and how far they move."""

import numpy as np

from ..._simd import Lanes
from ..._threads import Call
from ..._typing import Floats
from .. import _constants as tuning
from .._problem import Iterate, Problem
from ._kernels import node_weights, settle, squared_moves
from ._protocols import Movement, Steps
from ._steps import Sweeps


class Iteration:
    """Moves a point of a problem, in place."""

    def __init__(self, problem: Problem, point: Iterate) -> None:
        self.problem, self.point = problem, point
        self._sweeps = sweeps = Sweeps(problem, point)
        self.weights, self.slack, self.sigma = sweeps.weights, sweeps.slack, sweeps.sigma
        self.pulled = sweeps.pulled
        self.noise = 0.0
        """The residual times the movement that rounding alone could have caused in the last run."""

    def run(self, steps: Steps, n_iter: int) -> Movement:
        """Iterate, and end on a pair (x, y) that bounds the optimum."""
        self._weigh(steps)
        marks, n_left = self._mark(), n_iter
        if n_iter > tuning.LONG_RUN:
            n_stretches = n_iter // tuning.ROUND - 1
            self._run_and_average(n_stretches, marks)
            n_left -= n_stretches * tuning.ROUND
        self._begin()
        _run(self._sweeps.next, n_left - 1)
        _run(self._sweeps.last)
        return self._finish(marks, n_iter)

    def ascend(self, n_iter: int) -> Movement:
        """From the nodes' own minimisers and zero duals, sweep without node steps.

        With the loss's convexity for d, z is the best x for the duals of a squared distance. So
        this is ascent on the dual problem, which gains most in its first sweeps.
        """
        self.weights[:] = self.problem.loss.convexity
        self._sweeps.reweigh()
        marks, self._sweeps.z[:] = self._mark(), self.point.x
        _run(self._sweeps.first + self._sweeps.last, n_iter)
        self.point.x[:] = self._sweeps.z
        return self._finish(marks, n_iter)

    def prox(self, v: Floats) -> Floats:
        """Replace each row of ``v`` by its prox, with the weights of the last run; return ``v``."""
        prox, blocks = self.problem.loss.prox_block, self.problem.schedule.blocks
        self.problem.threads.map(lambda block: prox(v[block.nodes], block.nodes.start), blocks)
        return v

    def residual(self) -> Floats:
        """Return the force on each node that the duals do not balance, in the array of `pulled`."""
        forces = self.prox(self.pulled())
        np.subtract(self.point.x[: len(forces)], forces, out=forces)
        return np.multiply(forces, self.weights[:, None], out=forces)

    def _begin(self) -> None:
        """Start from rest: x counts as the prox of v, and as that of the penalty too."""
        self.pulled()
        self._sweeps.z[:] = self.point.x
        _run(self._sweeps.first)

    def _finish(self, marks: list["_Mark"], n_iter: int) -> Movement:
        residuals = self._settle()
        *moves, magnitude = self._moves(marks)
        # A run never computes z afresh. So its error grows with each iteration, and x drifts by it.
        error = n_iter * float(np.finfo(self.sigma.dtype).eps)
        self.noise = error**2 * n_iter / tuning.ROUND * magnitude
        return Movement(*moves, *residuals)

    def _settle(self) -> list[float]:
        """Take a plain node step from the duals, whose move is the residual; return its norms."""
        problem, x, convexity = self.problem, self.point.x, self.problem.loss.convexity
        moduli = self.weights if convexity is None else convexity
        residual, worth = settle(self.prox(self.pulled()), x, self.weights, moduli, problem.lanes)
        problem.peers.swap(x)
        certificate = np.inf if convexity is None else worth
        return problem.peers.total(np.array([residual, certificate])).tolist()

    def _run_and_average(self, n_stretches: int, first: list["_Mark"]) -> None:
        """Where little damps the iterates, they circle the optimum: go on from their mean.

        That is the mean of the ends of some short stretches. Its own pace is the net movement per
        stretch, which is less than the last stretch's movement just if the path bends back.
        """
        arrays = [array for array in self.point if array is not None]
        sums = [np.zeros_like(array) for array in arrays]
        self._begin()
        for stretch in range(1, n_stretches + 1):
            last = self._mark() if stretch == n_stretches else first
            _run(self._sweeps.next, tuning.ROUND)
            for total, array in zip(sums, arrays, strict=True):
                total += array
        net, latest = (moves[0] + moves[1] + moves[3] for moves in map(self._moves, (first, last)))
        if net < latest * n_stretches**2:
            for total, array in zip(sums, arrays, strict=True):
                np.divide(total, n_stretches, out=array)

    def _mark(self) -> list["_Mark"]:
        (x, dual, node_dual, _), problem = self.point, self.problem
        arrays = [x[: problem.n_nodes], dual, node_dual][: 3 if problem.node_penalty else 2]
        sizes = tuning.BLOCK_SIZE, tuning.CHUNK_SIZE, tuning.CHUNK_SIZE  # x decides when to stop
        return [_Mark(rows, size, problem.lanes) for rows, size in zip(arrays, sizes, strict=False)]

    def _moves(self, marks: list["_Mark"]) -> list[float]:
        """Return the first four sums of `Movement` since the marks, and what rounding acts on."""
        problem, (x, dual, *node_dual) = self.problem, marks
        primal, magnitude = x.measure(self.weights)
        magnitude *= (self.weights.max() / self.weights.mean()) ** 2  # a hub rounds at each edge
        moves = [primal, dual.measure(self.sigma, inverse=True)[0], 0, 0, magnitude]
        if node_dual:
            moves[2] = x.measure(self._node_weights)[0]
            moves[3] = node_dual[0].measure(self.weights, inverse=True)[0]
        return problem.peers.total(np.array(moves)).tolist()

    def _weigh(self, steps: Steps) -> None:
        problem, x, curvature = self.problem, self.point.x, self.problem.scale.curvature
        reach = tuning.OPEN_STEP if problem.penalty.fuses else np.inf
        weights, edges = np.zeros(len(x)), (problem.topology.ends, problem.radius)
        node_weights(x, *edges, steps.edges, reach, self.sigma, weights, problem.lanes)
        weights = weights[: problem.n_nodes]
        if problem.node_penalty:
            self._node_weights = steps.nodes * problem.masses
            weights += self._node_weights
        weights[weights == 0] = curvature  # any weight suits a node without edges
        # A prox loses a digit for each by which its weight is under the loss's curvature.
        np.maximum(weights, 1e-11 * curvature * problem.masses, out=weights)
        np.maximum(weights, problem.loss.least_rho(), out=self.weights)
        self._sweeps.reweigh()


def _run(calls: list[Call], times: int = 1) -> None:
    for _ in range(times):
        for call in calls:
            call()


class _Mark:
    """Remembers an array's rows, or a sample of them, to say later how far they have moved."""

    def __init__(self, rows: Floats, size: int, lanes: Lanes) -> None:
        self._stride = min(rows.size // size | 1, len(rows) // 16 + 1)
        self._rows, self._before, self._lanes = rows, rows[:: self._stride].copy(), lanes

    def measure(self, weights: Floats, inverse: bool = False) -> tuple[float, float]:
        """Return the weighted squared norms of the rows' movement, and of where they were."""
        return squared_moves(self._rows, weights, inverse, self._stride, self._before, self._lanes)
