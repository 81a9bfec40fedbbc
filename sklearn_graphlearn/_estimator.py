"""The base classes of the estimators in this package."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from typing import Any, ClassVar

from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

import sklearn_graphlearn

from ._typing import Floats

_STAMP = "_sklearn_graphlearn_version"
_UNSTAMPED = "0.1.0"


class Estimator(BaseEstimator):
    """A ``BaseEstimator`` whose pickles know their version; scikit-learn stamps only its own."""

    _accepts: ClassVar[tuple[str, ...]] = ()
    """The input tags that hold, such as "sparse" and "allow_nan"."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = replace(tags.input_tags, **dict.fromkeys(self._accepts, True))
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), _STAMP: sklearn_graphlearn.__version__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        saved, current = state.pop(_STAMP, _UNSTAMPED), sklearn_graphlearn.__version__
        if saved != current:
            warning = InconsistentVersionWarning(
                estimator_name=f"sklearn_graphlearn.{type(self).__name__}",
                current_sklearn_version=current,
                original_sklearn_version=saved,
            )
            warnings.warn(warning, stacklevel=2)
        super().__setstate__(state)


def _estimator_has(name: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(self.estimator, name)


class MetaEstimator(MetaEstimatorMixin, Estimator, ABC):
    """One that fits a supervised ``estimator``, and has its tags and its ways to classify."""

    estimator: Any

    @available_if(_estimator_has("decision_function"))
    def decision_function(self, X: Any) -> Floats:
        """Return the fitted model's decision function for each row of X."""
        return self._ask("decision_function", X)

    @available_if(_estimator_has("predict_proba"))
    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each class, ordered as ``classes_``, for each row of X."""
        return self._ask("predict_proba", X)

    @available_if(_estimator_has("predict_log_proba"))
    def predict_log_proba(self, X: Any) -> Floats:
        """Return the logarithm of :meth:`predict_proba`."""
        return self._ask("predict_log_proba", X)

    def __sklearn_tags__(self) -> Tags:
        tags = deepcopy(get_tags(self.estimator))
        tags.target_tags.required = True
        return tags

    @abstractmethod
    def _ask(self, method: str, X: Any) -> Any:
        """Call a method of the fitted model."""
