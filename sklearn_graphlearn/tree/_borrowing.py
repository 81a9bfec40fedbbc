"""Draw each leaf towards its ancestors: a node of n rows adds k rows' worth of its parent."""

from typing import NamedTuple

import numpy as np

from .._typing import Floats
from ._tree import Tree


class Amounts(NamedTuple):
    """The k for means and for covariances, in rows.

    A covariance's overall size, its volume, is one number that every output shows. So it need
    borrow little, and taking it apart keeps a loud leaf from drowning the correlations of the rest.
    """

    mean: float = 10.0
    covariance: float = 100.0
    volume: float = 5.0


class Moments(NamedTuple):
    """Each leaf's weight, mean and covariance."""

    sizes: Floats
    means: Floats
    covariances: Floats


def borrow(tree: Tree, own: Moments, amounts: Amounts) -> Moments:
    """The leaves after borrowing; their sizes are the rows that each covariance is now worth."""
    for_means, for_shapes, for_volumes = (shares(tree, own.sizes, k) for k in amounts)
    variances = own.covariances.diagonal(axis1=1, axis2=2)
    volumes = np.mean(variances / (own.sizes @ variances / own.sizes.sum()), axis=1)
    shapes = np.tensordot(for_shapes / volumes, own.covariances, 1)
    covariances = shapes * (for_volumes @ volumes)[:, np.newaxis, np.newaxis]
    return Moments(1 / (for_shapes**2 @ (1 / own.sizes)), for_means @ own.means, covariances)


def shares(tree: Tree, sizes: Floats, k: float) -> Floats:
    """Row i has the share that each leaf's rows make up of leaf i's estimate."""
    under = tree.leaves_under * sizes
    totals = under.sum(axis=1, keepdims=True)
    mixed = under / totals
    for node, _, *children in tree.branches():
        mixed[children] = (under[children] + k * mixed[node]) / (totals[children] + k)
    return mixed[tree.leaves]
