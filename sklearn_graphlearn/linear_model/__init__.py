"""A linear model at each node of a graph, fused into neighbourhoods by the network lasso."""

from ._base import BaseNetworkLasso
from ._classifiers import NetworkLassoLogisticRegression, NetworkLassoSVC
from ._neighborhoods import NetworkLassoNeighborhoods
from ._poisson import NetworkLassoPoissonRegressor
from ._quantile import NetworkLassoQuantileRegressor
from ._regressor import NetworkLassoRegressor
from ._uncertainty import LikelihoodNetworkLasso
