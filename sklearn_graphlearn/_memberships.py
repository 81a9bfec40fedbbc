"""What the estimator of communities, its generator and its metrics agree on."""

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array

from ._typing import Bools, Floats, Ints

MODELS = ("dcmmsb", "mmsb", "occam", "sbmo")


def belongs(memberships: Floats) -> Bools:
    """A node is in each community that has half its top membership or more."""
    return (memberships > 0) & (2 * memberships >= memberships.max(axis=1, keepdims=True))


def top_community(memberships: Floats) -> Ints:
    """Each node's largest community, or -1 if it has none."""
    return np.where(np.einsum("ij->i", memberships) > 0, memberships.argmax(axis=1), -1)


def indicators(labels: Ints, dtype: DTypeLike = float) -> csr_array:
    """The memberships of a partition. Their transpose times rows sums those of each label."""
    return csr_array((np.ones(len(labels), dtype), labels, np.arange(len(labels) + 1)))
