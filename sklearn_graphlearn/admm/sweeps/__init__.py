"""The method for any loss that has a prox: sweeps over the edges, on levels of contraction."""

from ._cycle import Ascent, first_steps, sweeping
from ._level import LocalLevel, LocalSolve
from ._protocols import Movement, Steps
