"""The one network lasso solver. It knows no estimator and no data frame."""

from . import penalties
from ._clusters import equal_clusters
from ._critical import critical_alpha
from ._solve import PENALTIES, NetworkLassoResult, solve_network_lasso
from .forests import FusedSparsity
