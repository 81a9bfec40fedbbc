"""Node losses: the f_i of the network lasso, each beside its own kernel."""

from ._adapter import as_block_loss
from ._base import BlockLoss, NodeLoss
from ._cvxpy import CvxpyLoss
from ._least_squares import LeastSquares
from ._log_determinant import LogDeterminant
from ._margin import Hinge, Logistic
from ._pinball import Pinball, median_and_spread
from ._poisson import Poisson
from ._rows import RowLoss
from ._scale import Scale
from ._smooth import LossKind, SmoothLoss, expand
from ._squared_distance import SquaredDistance

__all__ = [
    "BlockLoss",
    "CvxpyLoss",
    "Hinge",
    "LeastSquares",
    "LogDeterminant",
    "Logistic",
    "LossKind",
    "NodeLoss",
    "Pinball",
    "Poisson",
    "RowLoss",
    "Scale",
    "SmoothLoss",
    "SquaredDistance",
    "as_block_loss",
    "expand",
    "median_and_spread",
]
