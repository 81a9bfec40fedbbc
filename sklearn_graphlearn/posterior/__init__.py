"""How far each node's true model may lie from its fitted one, by a normal approximation."""

from ._posterior import Posterior, approximate_posterior
from ._variances import BINOMIAL, NORMAL, POISSON, Family, Sample
