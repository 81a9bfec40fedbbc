"""The parameters that all linear estimators take, with their defaults, and how they are read."""

from collections.abc import Hashable, Iterable
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from .._estimator import Estimator
from .._typing import Bools
from .._validation import check_count, check_flags, check_number, check_option
from ..admm import PENALTIES
from ..graph import RowMapper
from ..tables import preview
from ._inference import INFERENCE_RULES


@dataclass(eq=False, repr=False)
class LinearParameters(Estimator):
    """`NetworkLassoRegressor` describes them. A subclass may add some, or change a default."""

    alpha: float = 0.5
    _: KW_ONLY
    graph: RowMapper | None = None
    shared: Any = None
    penalty: str = "l2"
    penalty_epsilon: float | str = "auto"
    ridge: float = 1e-3
    standardize: bool = True
    fit_intercept: bool = True
    intercept_scaling: float = 5.0
    inference: str = "mean"
    tol: float = 1e-4
    max_iter: int = 100_000
    warm_start: bool = False
    n_jobs: int | None = None
    backend: str = "threads"
    verbose: int = 0

    def _check_parameters(self) -> None:
        for name in ("alpha", "ridge"):
            check_number(getattr(self, name), name, allow_zero=True)
        for name in ("intercept_scaling", "tol"):
            check_number(getattr(self, name), name, allow_zero=False)
        check_flags(self, "standardize", "fit_intercept", "warm_start")
        check_count(self.max_iter, "max_iter")
        check_option(self.penalty, "penalty", PENALTIES)
        check_option(self.inference, "inference", INFERENCE_RULES)


def find_shared(shared: Any, X: Any, features: list[Hashable]) -> Bools:
    """Mark the ``features`` of X that ``shared`` gives by name, or by their position in X."""
    if shared is None or (isinstance(shared, str) and shared == "all"):
        return np.full(len(features), shared is not None)
    is_list = isinstance(shared, Iterable) and not isinstance(shared, str)
    columns = X.columns if isinstance(X, pd.DataFrame) else [f"x{k}" for k in range(X.shape[1])]
    names = []
    for key in shared if is_list else [shared]:
        if isinstance(key, bool | np.bool_):
            raise TypeError(f"shared must be None, 'all', or names or positions; got {shared!r}.")
        is_position = isinstance(key, Integral) and key not in columns
        name = columns[key] if is_position and -len(columns) <= key < len(columns) else key
        if name not in features:
            raise ValueError(
                f"shared names {key!r}, which is no feature of X. Its features, without the "
                f"graph's columns, are {preview(pd.Index(features, tupleize_cols=False), 12)}."
            )
        names.append(name)
    return np.array([feature in names for feature in features], bool)
