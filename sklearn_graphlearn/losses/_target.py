"""Any convex loss of a row's score and its target: a prox by dual ascent, and Newton's method.

With a dual β_r for each row a_r, which ends as minus the slope of its weighted loss, and
M = rho + 2·ridge, the prox is x = (rho·v + Σ β_r·a_r) / M. The duals change little between calls,
so a sweep or two over them is enough. Each loss gives the step on one dual, by overloading
``dual_step`` for its own ``rule``.
"""

from abc import abstractmethod
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from .._grouping import sum_by
from .._kernel import inline, kernel
from .._simd import Lanes, load, padded, padded_zeros, store, stride, total, width, zeros
from .._typing import Floats, Ints
from ._least_squares import LeastSquares
from ._rows import RowLoss, dot
from ._scale import Scale, typical
from ._smooth import expand

_SWEEP_BUDGET = 8  # a call visits at most so many times a node's rows
_STEADINESS = 0.02  # the least rho, as a share of the stiffest row's curvature
_SETTLED = 0.1  # stop once a sweep gains this share of what the first one did
_PULL_STEP = 0.1  # a row's step exceeds its curvature by so much of its force, over the spread
_MAX_NEWTON_STEPS = 60
_LONGEST_STEP = 1e4  # of a score in Newton's method, in units of the spread


class TargetLoss(RowLoss):
    """The sum of ``weight · ℓ(row · x, target)`` over each node's rows, for a convex ℓ ≥ 0."""

    memory: Floats
    """The duals β."""
    rule: tuple[Any, ...]
    """A named tuple whose type selects this loss's ``dual_step``, and whose fields it may read."""
    temperatures: ClassVar[tuple[float, ...]] = (1.0,)
    """The widths, in units of the spread, over which ``_smoothed`` rounds a kink off in turn."""

    def __init__(
        self,
        design: Any,
        targets: Any,
        nodes: Any,
        n_nodes: int,
        *,
        weights: Any = None,
        ridge: Any = 0.0,
    ) -> None:
        design, targets, self._weights = self._read(design, targets, nodes, n_nodes, weights, ridge)
        self._design, self._targets = padded(design), np.array(targets)
        self.memory = np.zeros(len(targets))
        self._seeds = np.arange(n_nodes, dtype=np.uint64)  # of each node's shuffles
        self._baseline, self._spread = self._measure() if self._weights.any() else (0.0, 1.0)

    @abstractmethod
    def _measure(self) -> tuple[float, float]:
        """Return a score that suits most rows, and how far from it their own best scores lie."""

    @abstractmethod
    def _unit_gap(self, scores: Floats, targets: Floats, shares: Floats) -> Floats:
        """Return by how much ``ℓ + share · score`` exceeds its least value over all scores."""

    def _unit_loss(self, scores: Floats, targets: Floats) -> Floats:
        """Return ℓ."""
        return expand(self.smooth, scores, targets)[0]

    def _derivatives(
        self, scores: Floats, targets: Floats, temperature: float
    ) -> tuple[Floats, Floats]:
        """Return the first and the second derivative of ``_smoothed`` by the score."""
        return expand(self.smooth._replace(bandwidth=temperature), scores, targets)[1:]

    def _smoothed(self, scores: Floats, targets: Floats, temperature: float) -> Floats:
        """Return ℓ, with any kink rounded off over a width of ``temperature``."""
        return self._unit_loss(scores, targets)

    def _present_curvatures(self) -> Floats:
        """Return about how much each row's weighted loss curves where its dual now stands."""
        return np.abs(self.memory) / self._spread

    def _usual_pulls(self) -> Floats:
        """Return the size that each row's dual would have if all rows pulled alike."""
        mean = np.abs(self.memory).sum() / (self._weights.sum() or 1)
        least = 1e-9 * self._rough_total() / (self._weights.sum() or 1) / self._spread
        return self._weights * max(mean, least) + 1e-300

    def pulls(self, scores: Floats) -> Floats:
        temperature = self.temperatures[-1] * self._spread
        return -self._weights * self._derivatives(scores, self._targets, temperature)[0]

    def split_steps(self, copies: Floats, nearness: float) -> Floats:
        curvatures = self._weights * self._derivatives(copies, self._targets, self._spread)[1]
        # Where the loss is all but straight, its curvature alone would allow too long a move.
        pulls = np.abs(self.memory) + _PULL_STEP * self._usual_pulls()
        return curvatures + _PULL_STEP * pulls / self._spread

    def split_step(
        self, rows: slice, scores: Floats, copies: Floats, steps: Floats, relaxation: float
    ) -> float:
        own = self._targets[rows], self._weights[rows], self.memory[rows]
        return _split_step(self.rule, *own, scores, copies, steps, relaxation)

    def least_rho(self) -> Floats:
        # Opposing rows cancel in x, and under a weak rho a few sweeps leave too much uncancelled.
        stiffest, rows = np.empty(self.shape[0]), (self._starts, self._order, self._design)
        _stiffest_rows(*rows, self._present_curvatures(), stiffest, self._lanes)
        return _STEADINESS * stiffest

    def prox_block(self, v: Floats, start: int) -> None:
        rows = self._starts, self._order, self._design, self._targets, self._weights, self.memory
        stiffness = self._rho, self._ridge, self._ridge_counts
        _prox(v, start, self.rule, *rows, *stiffness, self._seeds, self._lanes)

    def prox(self, v: Floats, rho: Floats, nodes: Ints) -> Floats:
        part = self.take(nodes)
        part.set_rho(np.array(rho, float))
        enough = 1e-13 * part._rough_total()
        for _ in range(30):
            x = padded(v)
            part.prox_block(x, 0)
            if part.prox_error(x) <= enough:
                break
        return x[:, : self.shape[1]]

    def prox_error(self, x: Floats) -> float:
        weights = self._weights[self._order]
        shares = self.memory[self._order] / np.where(weights > 0, weights, 1)
        gaps = self._unit_gap(self.scores(x), self._targets[self._order], shares)
        return float(np.einsum("i,i->", weights, gaps))

    def minimize(self) -> Floats:
        part, x = self.take(slice(None)), self.first_guess()
        for temperature in self.temperatures:
            precision = 1e-11 if temperature == self.temperatures[-1] else 1e-3 * temperature
            for _ in range(_MAX_NEWTON_STEPS):
                if part._newton_step(x, temperature * self._spread) <= precision:
                    break
        return x

    @cached_property
    def scale(self) -> Scale:
        centre, curvatures = padded_zeros(1, self.shape[1]), self._row_curvatures()
        squares = np.einsum("ij,ij,i->", self._design, self._design, curvatures)
        if not squares:
            return Scale(centre)
        if self._baseline:  # the model that comes closest to giving every row that score
            levels = np.full(len(self._design), self._baseline)
            centre = self._pooled_squares(levels, 0 * self._ridge[0])
        cost = typical(self.value_block(padded_zeros(*self.shape) + centre, 0))
        cost = max(cost, 1e-6 * self._rough_total() / self._ridge_counts.sum())
        distance = self._spread * np.sqrt(self.shape[1] * curvatures.sum() / squares)
        return Scale(centre, squares / np.prod(self.shape), distance, cost)

    def _rough_total(self) -> float:
        """Return the order of the whole loss at the baseline."""
        return float(4 * self._row_curvatures()[self._order].sum() * self._spread**2)

    def _is_cheap(self) -> bool:
        return self._design.size <= 2**15

    def _row_values(self, scores: Floats, rows: slice) -> Floats:
        chosen = self._order[rows]
        return self._weights[chosen] * self._unit_loss(scores, self._targets[chosen])

    def _own_rows(self) -> None:
        self._seeds = np.arange(self.shape[0], dtype=np.uint64)
        design = padded_zeros(len(self._order), self.shape[1])
        self._design = self._design.take(self._order, axis=0, out=design, mode="clip")
        self._targets, self._weights = self._targets[self._order], self._weights[self._order]
        self.memory = self.memory[self._order]
        self._order = np.arange(len(self._order))

    def _newton_step(self, x: Floats, temperature: float) -> float:
        """Improve ``x`` in place for the smoothed loss, and return the relative gain."""
        n_nodes = len(x)
        owners = np.repeat(np.arange(n_nodes), np.diff(self._starts))

        def smoothed(point: Floats) -> Floats:
            rows = self._smoothed(self.scores(point), self._targets, temperature)
            ridge = self._ridge_counts * (np.square(point) @ self._ridge[0])
            return sum_by(owners, self._weights * rows, n_nodes) + ridge

        scores = self.scores(x)
        slopes, curvatures = self._derivatives(scores, self._targets, temperature)
        # Where the loss is all but straight, a row's step goes little past where it would be zero.
        pulls = np.abs(slopes) + 1e-150
        reach = self._unit_loss(scores, self._targets) / pulls + _LONGEST_STEP * self._spread
        curvatures = np.maximum(curvatures, pulls / reach)
        quadratic = LeastSquares(
            self._design[:, : self.shape[1]],
            scores - slopes / curvatures,
            owners,
            n_nodes,
            weights=self._weights * curvatures / 2,
            ridge=self._ridge[0, : self.shape[1]],
        )
        quadratic._ridge_counts = self._ridge_counts
        step, before = quadratic.minimize(near=x) - x, smoothed(x)
        for _ in range(40):
            after = smoothed(x + step)
            if not (worse := after > before * (1 + 1e-13)).any():
                break
            step[worse] /= 3
        x[~worse] += step[~worse]
        usual = self._rough_total()  # a huge target must not hide the others' gains
        return float((before - after)[~worse].sum() / (min(after.sum(), usual) + 1e-3 * usual or 1))


def dual_step(
    rule: Any, dual: float, score: float, leverage: float, target: float, weight: float
) -> float:
    """Return the best value of one row's dual; a unit more of it adds ``leverage`` to the score."""
    raise NotImplementedError("Only kernels call this; each loss overloads it.")


@kernel
def _split_step(
    rule: Any,
    targets: Floats,
    weights: Floats,
    duals: Floats,
    scores: Floats,
    copies: Floats,
    steps: Floats,
    relaxation: float,
) -> float:
    movement = 0.0
    for row in range(len(scores)):
        move = relaxation * (scores[row] - copies[row])
        dual = dual_step(
            rule, duals[row], copies[row] + move, 1 / steps[row], targets[row], weights[row]
        )
        move += (dual - duals[row]) / steps[row]
        duals[row], copies[row] = dual, copies[row] + move
        scores[row] = dual - steps[row] * (scores[row] - copies[row])
        movement += steps[row] * move * move
    return movement


@inline
def _shuffle(order: Ints, first: int, stop: int, seed: Any) -> Any:
    """Shuffle ``order[first:stop]``, since sorted rows make ascent crawl; return the next seed."""
    for place in range(first + 1, stop):
        seed = seed * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = first + (np.intp(seed >> np.uint64(33)) * (place - first + 1) >> 31)
        order[place], order[other] = order[other], order[place]
    return seed


@kernel
def _stiffest_rows(
    starts: Ints, order: Ints, design: Floats, curvatures: Floats, stiffest: Floats, lanes: Lanes
) -> None:
    """Find the largest curvature_r·‖a_r‖² of each node with several rows."""
    for node in range(len(stiffest)):
        stiffest[node] = 0.0
        if starts[node + 1] - starts[node] > 1:
            for row in order[starts[node] : starts[node + 1]]:
                stiffness = curvatures[row] * dot(design, row, design, row, lanes)
                stiffest[node] = max(stiffest[node], stiffness)


@kernel
def _prox(
    v: Floats,
    start: int,
    rule: Any,
    starts: Ints,
    order: Ints,
    design: Floats,
    targets: Floats,
    weights: Floats,
    duals: Floats,
    rho: Floats,
    ridge: Floats,
    ridge_counts: Floats,
    seeds: Ints,
    lanes: Lanes,
) -> None:
    softness = np.empty((1, v.shape[1]))  # 1 / M
    for i in range(len(v)):
        node = start + i
        first, stop = starts[node], starts[node + 1]
        for k in range(0, width(v, lanes), stride(lanes)):
            inverse = 1 / (rho[node] + 2 * ridge_counts[node] * load(ridge, 0, k, lanes))
            pull = rho[node] * load(v, i, k, lanes)
            for place in range(first, stop):
                pull += duals[order[place]] * load(design, order[place], k, lanes)
            store(softness, 0, k, inverse)
            store(v, i, k, pull * inverse)
        # Rows whose duals move come to the front, and only they are swept again.
        budget, visits, first_gain, active = _SWEEP_BUDGET * (stop - first), 0, -1.0, stop
        seeds[node] = _shuffle(order, first, stop, seeds[node])
        while True:
            gain, moved = 0.0, first
            for place in range(first, active):
                row = order[place]
                scores, squares = zeros(v, lanes), zeros(v, lanes)
                for k in range(0, width(v, lanes), stride(lanes)):
                    features = load(design, row, k, lanes)
                    scores += features * load(v, i, k, lanes)
                    squares += features * features * load(softness, 0, k, lanes)
                leverage = total(squares) + 1e-300
                dual = dual_step(
                    rule, duals[row], total(scores), leverage, targets[row], weights[row]
                )
                change = dual - duals[row]
                if change != 0:
                    duals[row] = dual
                    gain += change * change * leverage
                    for k in range(0, width(v, lanes), stride(lanes)):
                        move = load(design, row, k, lanes) * load(softness, 0, k, lanes)
                        store(v, i, k, load(v, i, k, lanes) + change * move)
                    order[place], order[moved] = order[moved], row
                    moved += 1
            first_gain = gain if first_gain < 0 else first_gain
            visits, active = visits + active - first, moved
            # Sweeps of a few rows out of many are nearly free, so they go further.
            is_cheap = visits + 2 * (active - first) < 2 * (stop - first)
            is_settled = gain <= (_SETTLED**6 if is_cheap else _SETTLED) * first_gain
            if is_settled or active - first < 2 or visits >= budget:
                break
            seeds[node] = _shuffle(order, first, active, seeds[node])
