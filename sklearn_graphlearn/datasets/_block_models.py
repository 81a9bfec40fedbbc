"""Random graphs with overlapping communities, drawn in time proportional to their edges."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch

from .._memberships import MODELS, belongs
from .._typing import Floats
from .._validation import check_count, check_number, check_option, draw_seed

_CERTAIN = 0.99  # higher probabilities are drawn a little too seldom, which bounds the work


def make_overlapping_communities(
    n_nodes: int = 1000,
    n_communities: int = 3,
    *,
    model: str = "dcmmsb",
    mean_degree: float = 30.0,
    connectivity: Any = 0.1,
    concentration: float | None = None,
    degrees: Any | Callable[[Floats], Any] = None,
    n_pure: int = 1,
    random_state: Any = None,
) -> Bunch:
    """Draw a sparse graph that joins nodes i and j with probability ``(Γ·Θ·B·Θᵀ·Γ)[i, j]``.

    Parameters
    ----------
    n_nodes : int, default=1000
        The number of nodes.
    n_communities : int, default=3
        The number of communities, K.
    model : {"dcmmsb", "mmsb", "occam", "sbmo"}, default="dcmmsb"
        Rows of Θ are Dirichlet draws. They sum to 1 under ``"dcmmsb"`` and ``"mmsb"``, and have
        unit ℓ2 norm under ``"occam"``. Under ``"sbmo"`` they are 1 where the draw has half
        its top value or more, and 0 elsewhere.
    mean_degree : float, default=30.0
        The expected mean degree. The graph falls short of it where probabilities would pass 1.
    connectivity : float or array-like of shape (K, K), default=0.1
        B, which is symmetric; or its value off a diagonal of ones.
    concentration : float, default=None
        The Dirichlet parameter, 1/K by default. Smaller values mean less overlap.
    degrees : array-like of shape (n_nodes,) or callable, default=None
        Γ up to its scale, or a function from Θ to that. By default it is uniform on [0.3, 1]
        under ``"dcmmsb"`` and ``"occam"``, and constant otherwise.
    n_pure : int, default=1
        How many nodes of each community are made to belong to it alone.
    random_state : int, RandomState instance or None, default=None
        Pass an int for the same graph each time.

    Returns
    -------
    Bunch
        ``adjacency``, a symmetric ``csr_array`` of zeros and ones with an empty diagonal;
        ``memberships`` (Θ); ``degrees`` (Γ); and ``connectivity`` (B), with a largest entry of 1.

    Examples
    --------
    >>> from sklearn_graphlearn.datasets import make_overlapping_communities
    >>> data = make_overlapping_communities(2000, 4, mean_degree=20, random_state=0)
    >>> data.memberships.shape, round(data.adjacency.nnz / 2000)
    ((2000, 4), 20)
    """
    check_option(model, "model", MODELS)
    check_count(n_communities, "n_communities")
    check_count(n_pure, "n_pure", least=0)
    check_count(n_nodes, "n_nodes", least=max(2, n_pure * n_communities))
    concentration = 1 / n_communities if concentration is None else concentration
    for name, value in (("mean_degree", mean_degree), ("concentration", concentration)):
        check_number(value, name, allow_zero=False)
    if mean_degree > n_nodes - 1:
        raise ValueError(f"mean_degree={mean_degree} needs more than {n_nodes} nodes; lower it.")
    connectivity = _check_connectivity(connectivity, n_communities)
    random = np.random.default_rng(draw_seed(random_state))

    memberships = random.dirichlet(np.full(n_communities, concentration), n_nodes)
    pure = random.choice(n_nodes, n_pure * n_communities, replace=False)
    memberships[pure] = np.tile(np.eye(n_communities), (n_pure, 1))
    if model == "occam":
        memberships /= np.linalg.norm(memberships, axis=1, keepdims=True)
    elif model == "sbmo":
        memberships = belongs(memberships).astype(float)

    if degrees is None:
        degrees = random.uniform(0.3 if model in ("dcmmsb", "occam") else 1, 1, n_nodes)
    degrees = np.asarray(degrees(memberships) if callable(degrees) else degrees, dtype=float)
    if degrees.shape != (n_nodes,) or not 0 < degrees.min() <= degrees.max() < np.inf:
        raise ValueError(f"degrees must be {n_nodes} positive, finite numbers.")
    if model == "mmsb" and np.ptp(degrees) > 0:
        raise ValueError("Degrees are equal under model='mmsb'; use model='dcmmsb'.")
    factors = degrees[:, None] * memberships
    expected = np.vdot(factors @ connectivity, factors.sum(axis=0) - factors)
    scale = np.sqrt(mean_degree * n_nodes / expected)
    return Bunch(
        adjacency=_draw_edges(scale * factors, connectivity, random),
        memberships=memberships,
        degrees=scale * degrees,
        connectivity=connectivity,
    )


def _check_connectivity(connectivity: Any, n_communities: int) -> Floats:
    matrix = np.asarray(connectivity, dtype=float)
    if matrix.ndim == 0:
        matrix = np.where(np.eye(n_communities), 1, matrix)
    if (
        matrix.shape != (n_communities, n_communities)
        or not (matrix.min() >= 0 and 0 < matrix.max() < np.inf)
        or not np.allclose(matrix, matrix.T)
    ):
        raise ValueError(
            f"connectivity must be a number or a symmetric {n_communities} x {n_communities} "
            "matrix: finite, not negative and not all zeros."
        )
    return matrix / matrix.max()


def _draw_edges(
    factors: Floats, connectivity: Floats, random: np.random.Generator
) -> sparse.csr_array:
    """Propose pairs by a Poisson process, a community at a time, and thin them to Bernoulli."""
    n_nodes = len(factors)
    affinities = factors @ connectivity
    highest = min((factors @ affinities.max(axis=0)).max(), _CERTAIN)
    surplus = -np.log1p(-highest) / highest  # makes 1 - exp(-surplus * p) at least p
    proposals = []
    for one, other in zip(factors.T, affinities.T, strict=True):
        count = random.poisson(surplus * one.sum() * other.sum() / 2)
        if count:
            sources, targets = (
                np.repeat(np.arange(n_nodes), random.multinomial(count, side / side.sum()))
                for side in (one, other)
            )
            random.shuffle(targets)
            proposals.append(np.minimum(sources, targets) * n_nodes + np.maximum(sources, targets))
    pairs = np.sort(np.concatenate([np.empty(0, int), *proposals]))
    sources, targets = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], n_nodes)
    probabilities = sum(
        one[sources] * other[targets]
        for one, other in zip(factors.T.copy(), affinities.T.copy(), strict=True)
    )
    proposed = -np.expm1(-surplus * probabilities)
    kept = (random.random(len(sources)) * proposed < probabilities) & (sources != targets)
    ends = sources[kept].astype(np.int32), targets[kept].astype(np.int32)
    upper = sparse.csr_array((np.ones(kept.sum()), ends), shape=(n_nodes, n_nodes))
    return upper + upper.T
