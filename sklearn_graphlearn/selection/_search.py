"""The one search on a log scale. A caller says how to judge a value, and this, which to try."""

from collections.abc import Callable, Collection, Mapping
from enum import Enum, auto
from functools import partial
from math import inf, isclose, log, sqrt
from typing import Any, NamedTuple, TypeVar

Point = TypeVar("Point", bound=Any)  # a named tuple


class Verdict(Enum):
    """What a search does with a value, once that is compared with the best so far."""

    TAKE = auto()
    PASS = auto()  # it is no better, but one beyond it may be
    STOP = auto()


class Scale(NamedTuple):
    """Values a factor ``step`` apart. After ``n_even`` steps a walk takes two at a time."""

    step: float
    low: float
    high: float
    n_even: float = inf

    def walk(self, value: float, direction: int) -> list[float]:
        """Return the values above ``value`` (direction 1) or below it (−1), up to that end."""
        end, values = self.high if direction > 0 else self.low, [value]
        while direction * (end - values[-1]) > 0 and not isclose(values[-1], end):
            n_steps = 1 if len(values) <= self.n_even else 2
            value = values[-1] * self.step ** (direction * n_steps)
            values.append(min(max(value, self.low), self.high))
        return values[1:]


def search_line(start: float, scale: Scale, judge: Callable[[float, float], Verdict]) -> float:
    """Walk up from ``start`` or, if that gains nothing, down, as ``judge(value, best)`` says."""
    best = start
    for direction in (1, -1):
        for value in scale.walk(start, direction):
            verdict = judge(value, best)
            if verdict is Verdict.STOP:
                break
            if verdict is Verdict.TAKE:
                best = value
        if best != start:
            break
    return best


def search(
    start: Point, scales: Mapping[str, Scale], judge: Callable[[Point, Point], Verdict]
) -> Point:
    """Search along each field that has a scale in turn, until none gains. No point comes twice."""

    def key(point: Point) -> tuple[str, ...]:
        return tuple(f"{getattr(point, name):.6g}" for name in scales)  # steps add rounding

    def judge_along(name: str, origin: Point, value: float, best: float) -> Verdict:
        point = origin._replace(**{name: value})
        if key(point) in seen:
            return Verdict.STOP
        seen.add(key(point))
        return judge(point, origin._replace(**{name: best}))

    seen, best, before = {key(start)}, start, None
    while best != before:
        before = best
        for name, scale in scales.items():
            value = search_line(getattr(best, name), scale, partial(judge_along, name, best))
            best = best._replace(**{name: value})
    return best


def halve_gap(
    tried: Collection[float], best: float, finest: float, differs: Callable[[float], bool]
) -> float | None:
    """Return the value halfway to a neighbour that ``differs``, by a ratio over ``finest``."""
    above = min((value for value in tried if value > best), default=best)
    below = max((value for value in tried if value < best), default=best)
    for neighbor in (above, below):
        if abs(log(neighbor / best)) > log(finest) and differs(neighbor):
            return sqrt(neighbor * best)
    return None
