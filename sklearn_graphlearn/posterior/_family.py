"""The distributions of a target, as generalised linear models state them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from .._typing import Floats


class Family(NamedTuple):
    """A canonical link, its inverse, and a row's variance at weight 1 as a function of its mean."""

    link: Callable[[Any], Floats]
    mean: Callable[[Floats], Floats]
    variance: Callable[[Floats], Floats]


def _bernoulli_variance(means: Floats) -> Floats:
    return means * (1 - means)


NORMAL = Family(np.positive, np.positive, np.ones_like)
POISSON = Family(np.log, np.exp, np.positive)
BINOMIAL = Family(logit, expit, _bernoulli_variance)
