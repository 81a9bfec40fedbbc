"""The cone: find its corners with a one-class SVM, and write each row as a mix of them.

On the unit sphere, the corners are the rows nearest to the hyperplane that separates all rows from
the origin, so they are a linear one-class SVM's support vectors.
"""

from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans
from scipy.linalg import pinv, qr, svdvals
from sklearn.cluster import kmeans_plusplus
from sklearn.svm import OneClassSVM

from .._memberships import indicators
from .._typing import Floats, Ints

SOFT_MARGIN = 0.5  # the SVM's ν for a graph: the share of the nodes that are support vectors
_KMEANS_RESTARTS = 3
_BAND_STEP = 0.02
_BAND_A_CORNER = 5  # support vectors, at the least
_WELL_CONDITIONED = 10.0
_REGRESSION_SWEEPS = 4
_CORNER_STEPS = 8


class Cone(NamedTuple):
    corners: Floats  # unit rows
    svm: OneClassSVM


def unit_rows(rows: Floats, order: int = 2) -> Floats:
    """Scale rows to a norm of 1, leaving those of zeros; ``order=1`` is for non-negative rows."""
    norms = np.sqrt(np.einsum("ij,ij->i", rows, rows)) if order == 2 else np.einsum("ij->i", rows)
    return rows / np.where(norms > 0, norms, 1)[:, None]


def fit_svm(points: Floats, nu: float, tol: float = 1e-3) -> OneClassSVM:
    return OneClassSVM(kernel="linear", nu=nu, tol=tol).fit(points)


def exact_cone(coordinates: Floats) -> Cone:
    """The cone of noiseless rows, by a hard margin."""
    norms = np.linalg.norm(coordinates, axis=1)
    points = unit_rows(coordinates[norms > 1e-10 * norms.max()])  # the rest point nowhere
    svm = fit_svm(points, 0.5 / len(points), tol=1e-7)
    # The SVM works in single precision. Projected on its hyperplane the cone is a simplex, whose
    # vertices pivoting picks exactly.
    heights = np.maximum(points @ svm.coef_[0], 1e-9)
    return Cone(points[_pivots(points / heights[:, None])], svm)


def paper_cone(coordinates: Floats, random: np.random.Generator) -> Cone:
    """Widen a band along a nearly hard margin until k-means finds distinct corners in it."""
    n_corners = coordinates.shape[1]
    norms = np.linalg.norm(coordinates, axis=1)
    strongest = np.argsort(-norms, kind="stable")[: max(int(0.8 * len(norms)), n_corners + 1)]
    points = unit_rows(coordinates[strongest])
    svm = fit_svm(points, min(n_corners / len(points), 0.5))
    heights = points @ svm.coef_[0] / max(-svm.intercept_[0], 1e-12) - 1
    widths = np.unique(np.maximum(np.ceil(heights / _BAND_STEP), 0)) * _BAND_STEP
    # After the first 50 steps the band widens geometrically, which bounds the work.
    for width in np.r_[widths[:50], widths[50:][::-1][:: max(len(widths) // 10, 1)][::-1]]:
        corners = _centroids(points[heights <= width + 1e-9], n_corners, random)
        singular = svdvals(corners)
        if len(corners) == n_corners and singular[0] < _WELL_CONDITIONED * singular[-1]:
            break
    return Cone(corners, svm)


def soft_cone(coordinates: Floats, nu: float, random: np.random.Generator | None) -> Cone:
    """Take the centroids of a soft margin's support vectors, which no few rows can move.

    The SVM's time is quadratic, so it sees only the first rows: order them by `sample_rows`.
    Without ``random``, k-means has a single start.
    """
    n_corners = coordinates.shape[1]
    points = unit_rows(coordinates[: max(1000, 20 * n_corners)])
    svm = fit_svm(points, max(nu, min(_BAND_A_CORNER * n_corners / len(points), 0.5)))
    corners = _centroids(svm.support_vectors_, n_corners, random)
    return Cone(corners if len(corners) == n_corners else points[_pivots(points)], svm)


def cone_around(coordinates: Floats, labels: Ints, keys: Floats) -> Cone:
    """The cone whose corners are the mean directions of known groups of rows."""
    points = unit_rows(coordinates[sample_rows(coordinates, 500, keys)])
    sums = indicators(labels, coordinates.dtype).T @ coordinates
    return Cone(unit_rows(sums), fit_svm(points, SOFT_MARGIN))


def sample_rows(coordinates: Floats, size: int, keys: Floats) -> Ints:
    """Draw rows by their leverage, so that a small community gets as many as a large one.

    ``keys`` holds an exponential random number for each row.
    """
    times = keys / np.maximum(np.einsum("ij,ij->i", coordinates, coordinates), 1e-200)
    drawn = np.argpartition(times, min(size, len(times) - 1))[:size]
    return drawn[np.argsort(times[drawn])]


def refine_corners(corners: Floats, rows: Floats, members: Floats, tolerances: Floats) -> Floats:
    """Move each corner to the mean of those of its rows that noise cannot tell from it.

    A soft margin's centroids lie inside the cone, however clean the data. This leaves a bias that
    shrinks with the noise. ``members`` marks each row's corner, and stays fixed so that corners
    cannot run together; ``tolerances`` is how far from pure noise alone takes each row.
    """
    flattest = 0.7 * svdvals(corners)[-1]
    for _ in range(_CORNER_STEPS):
        impurities = np.einsum("ij,ij->i", rows @ pinv(corners), 1 - members)
        pure = impurities < tolerances
        moved = unit_rows(members[pure].T @ rows[pure] + 1e-9 * corners)
        if svdvals(moved)[-1] < flattest:  # the rows fill no such cone, and it would collapse
            break
        corners = moved
    return corners


def regress(rows: Floats, corners: Floats, n_sweeps: int = _REGRESSION_SWEEPS) -> Floats:
    """The non-negative M for which ``M @ corners`` is near ``rows``.

    Clipped least squares is improved by sweeps of coordinate descent, for all rows at once.
    """
    mixes = np.maximum(pinv(corners).T @ rows.T, 0)
    targets, overlaps = corners @ rows.T, corners @ corners.T
    np.fill_diagonal(overlaps, 0)
    for corner in list(range(len(corners))) * n_sweeps:
        np.maximum(targets[corner] - overlaps[corner] @ mixes, 0, out=mixes[corner])
    return mixes.T


def _pivots(points: Floats) -> Ints:
    """Pick in turn the row farthest from the span of those before."""
    return qr(points.T, mode="r", pivoting=True)[1][: points.shape[1]]


def _centroids(points: Floats, n_corners: int, random: np.random.Generator | None) -> Floats:
    """The best of a few runs of k-means, on the unit sphere; fewer if a cluster comes out empty."""
    if n_corners == 1 or len(points) < n_corners:
        return unit_rows(points[:n_corners])
    # SciPy's k-means, unlike scikit-learn's, starts no OpenMP threads, which hang after a fork.
    lengths = np.r_[1.001, np.ones(len(points) - 1)]  # or rounding would pick the first pivot
    runs = [kmeans(points, points[_pivots(points * lengths[:, None])], thresh=1e-4)]
    has_choice = len(points) > n_corners
    for seed in random.integers(2**31, size=_KMEANS_RESTARTS) if random and has_choice else ():
        start = kmeans_plusplus(points, n_corners, random_state=seed)[0]
        runs.append(kmeans(points, start, thresh=1e-4))
        if np.isclose(runs[-1][1], min(run[1] for run in runs[:-1]), rtol=2e-3):
            break  # the best was found twice
    return unit_rows(min(runs, key=lambda run: (-len(run[0]), round(run[1], 5)))[0])
