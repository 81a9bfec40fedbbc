"""Dependence graphs: Gaussianized rows, the graphical lasso, and tests of its edges."""

from ._density import (
    Tails,
    covariance_over_scatter,
    expected_log_density,
    fit_tails,
    log_density,
    log_kernel,
)
from ._edges import PairTable
from ._evidence import EdgeEvidence, edge_evidence
from ._gaussianizer import Gaussianizer
from ._graphical_lasso import StableGraphicalLasso, as_estimator
from ._joint_fit import JointSettings, fit_nodes
from ._matrices import (
    floor_variances,
    matrices_of_rows,
    partial_correlations,
    ridge_inverse,
    symmetric_inverse,
    to_correlation,
)
from ._missing import condition, impute, observed_mean, observed_variance
from ._network import NetworkGraphicalLasso
from ._node_rows import NodeRows
from ._pooling import NodeEvidence
from ._ranks import is_coarse, latent_rows, normal_scores
from ._redundancy import Redundancy, find_redundancy, no_redundancy
from ._selection import (
    Regularization,
    chance_alpha,
    held_out_cost,
    minimize,
    rough_precision,
    select_and_refit,
    tune_strength,
)
from ._solver import Estimate, solve_graphical_lasso
from ._time import Clock, warn_of_memory
from ._variables import Prepared, prepare_rows, read_variables
