"""The network lasso for what changes with place, with boosted trees for the rest."""

from ._base import BaseBoostedNetworkLasso
from ._classifier import BoostedNetworkLassoClassifier
from ._regressor import BoostedNetworkLassoRegressor

__all__ = [
    "BaseBoostedNetworkLasso",
    "BoostedNetworkLassoClassifier",
    "BoostedNetworkLassoRegressor",
]
