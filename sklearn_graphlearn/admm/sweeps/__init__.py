"""The method for any loss that has a prox: sweeps over the edges, on levels of contraction."""

from ._cycle import Ascent, sweeping
from ._level import LocalLevel, LocalSolve
from ._protocols import Movement, Steps
from ._step_size import first_steps
