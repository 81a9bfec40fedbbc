"""The search for a set's own neighbours, against SciPy's tree."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree

from sklearn_graphlearn.graph._search import NeighborSearch


@settings(max_examples=60)
@given(
    st.integers(1, 700), st.integers(1, 6), st.integers(1, 70), st.booleans(), st.integers(0, 99)
)
def test_own_neighbours_are_scipys(count, width, k, has_ties, seed):
    points = np.random.default_rng(seed).standard_t(2, (count, width))
    points, k = points.round() if has_ties else points, min(k, count)
    search = NeighborSearch(points, 2)
    distances, nearest = search.query_own(k, None)
    queries = points[search.order]
    np.testing.assert_allclose(distances, KDTree(points).query(queries, range(1, k + 1))[0])
    np.testing.assert_allclose(
        np.linalg.norm(points[nearest] - queries[:, None], axis=2), distances
    )
    assert (np.diff(np.sort(nearest)) > 0).all()


def test_batches_and_threads_cover_every_point():
    points = np.random.default_rng(0).random((20_001, 2))
    search = NeighborSearch(points, 2)
    expected = KDTree(points).query(points[search.order], 4)[1]
    np.testing.assert_array_equal(search.query_own(4, 2)[1], expected)
