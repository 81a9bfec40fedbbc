from typing import NamedTuple

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sklearn_graphlearn.selection import Scale, Verdict, halve_gap, search, search_line


class Pair(NamedTuple):
    first: float
    second: float
    fixed: str = "as it was"


def test_a_walk_hurries_after_its_even_steps_and_lands_on_its_end():
    scale = Scale(2.0, low=0.3, high=100.0, n_even=2)
    assert list(scale.walk(1.0, 1)) == [2, 4, 16, 64, 100]
    assert list(scale.walk(1.0, -1)) == [0.5, 0.3] and not list(scale.walk(100.0, 1))


@given(peak=st.tuples(st.floats(-5, 5), st.floats(-5, 5)))
def test_two_parameters_reach_the_best_of_a_whole_grid_and_try_nothing_twice(peak):
    def cost(first, second):
        return (np.log2(first) - peak[0]) ** 2 + 3 * (np.log2(second) - peak[1]) ** 2

    def judge(point, best):
        tried.append(point)
        return Verdict.TAKE if cost(*point[:2]) < cost(*best[:2]) else Verdict.STOP

    tried, scale, grid = [], Scale(2.0, 1 / 8, 16.0), 2.0 ** np.arange(-3, 5)
    best = search(Pair(1.0, 1.0), {"first": scale, "second": scale}, judge)
    assert_allclose(cost(*best[:2]), cost(*np.meshgrid(grid, grid)).min(), atol=1e-12)
    assert len(set(tried)) == len(tried) < 20 and best.fixed == "as it was"


def test_a_level_stretch_is_passed():
    def judge(value, best):
        return Verdict.TAKE if value == 1 / 16 else Verdict.PASS

    assert search_line(1.0, Scale(2.0, 1e-3, 1e3), judge) == 1 / 16


@given(edge=st.floats(1, 99))
def test_halving_closes_in_on_an_edge(edge):
    tried = [1.0, 100.0]
    while True:
        best = max(value for value in tried if value <= edge)
        if (middle := halve_gap(tried, best, 1.05, lambda value: value > edge)) is None:
            break
        tried.append(middle)
    assert best <= edge < 1.05 * best and len(tried) < 10
