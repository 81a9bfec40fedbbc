"""Checks that several estimators make, and that scikit-learn keeps private."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, check_random_state, check_scalar, column_or_1d
from sklearn.utils.validation import validate_data

from ._typing import Floats, Ints
from .tables import as_rows, is_plain, unmask


@contextmanager
def fitting(estimator: Any) -> Iterator[None]:
    """Clear the fitted attributes, and clear them again if the block fails or is interrupted."""

    def clear() -> None:
        for name in [name for name in vars(estimator) if name.endswith("_")]:
            delattr(estimator, name)

    clear()
    try:
        yield
    except BaseException:
        clear()
        raise


def check_number(value: Any, name: str, *, allow_zero: bool) -> None:
    """Refuse anything but a finite number above zero, or from zero up."""
    check_scalar(
        value, name, Real, min_val=0, include_boundaries="left" if allow_zero else "neither"
    )
    if not np.isfinite(value):
        raise ValueError(f"{name} must be finite; got {value}.")


def check_count(value: Any, name: str, least: int = 1) -> None:
    """Refuse anything but an integer from ``least`` up."""
    check_scalar(value, name, Integral, min_val=least)


def check_flags(estimator: Any, *names: str) -> None:
    """Refuse anything but True or False for these parameters."""
    for name in names:
        check_scalar(getattr(estimator, name), name, (bool, np.bool_))


def read_strength(value: Any, name: str) -> float | None:
    """Return a number from zero up, or None for "auto"."""
    if _is_auto(value, name):
        return None
    check_number(value, name, allow_zero=True)
    return float(value)


def read_count(value: Any, name: str) -> int | None:
    """Return a positive integer, or None for "auto"."""
    if _is_auto(value, name):
        return None
    check_count(value, name)
    return int(value)


def _is_auto(value: Any, name: str) -> bool:
    if isinstance(value, str):
        check_option(value, name, ["auto"])
    return isinstance(value, str)


def check_fraction(value: Any, name: str) -> None:
    """Refuse anything but a number strictly between 0 and 1."""
    if not 0 < check_scalar(value, name, Real) < 1:
        raise ValueError(f"{name} must be between 0 and 1; got {value}.")


def check_option(value: Any, name: str, options: Collection[str]) -> None:
    """Refuse anything but one of the named options."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {list(options)}; got {value!r}.")


def check_sample_weight(sample_weight: Any, n_rows: int) -> Floats:
    """Return a weight a row: finite, not negative, and not all zero."""
    if sample_weight is None:
        return np.ones(n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(
        unmask(sample_weight), ensure_2d=False, dtype=float, input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}; expected ({n_rows},).")
    if weights.min() < 0:
        raise ValueError(f"sample_weight is negative in row {weights.argmin()}; it must not be.")
    if not weights.any():
        raise ValueError("Every sample weight is zero; at least one must be positive.")
    return weights


def read_rows(estimator: Any, X: Any, y: Any = "no_validation", *, reset: bool) -> Any:
    """Return X as a pandas table or an array, and note its columns or hold them to those noted."""
    X = as_rows(X)
    validate_data(estimator, X, y, reset=reset, skip_check_array=True)
    names = getattr(X, "columns", pd.Index([]))
    if reset:
        estimator._column_names = names
        return X
    # scikit-learn checks the order of names only if they are strings.
    fitted = estimator._column_names
    return X[fitted] if not names.equals(fitted) and set(names) == set(fitted) else X


def read_target(y: Any) -> np.ndarray:
    """Return y as a flat array, with a warning if it was a column."""
    if isinstance(y, pd.Series) and is_plain(y):  # many times faster
        return y.to_numpy()
    return column_or_1d(unmask(y), warn=True)


def read_groups(groups: Any, n_rows: int) -> Ints | None:
    """Return each row's group as a number."""
    if groups is None:
        return None
    labels = groups if isinstance(groups, pd.Index | pd.Series) else pd.Series(list(groups))
    if len(labels) != n_rows or getattr(groups, "ndim", 1) != 1:
        raise ValueError(f"groups must hold one label for each of the {n_rows} rows of X.")
    codes = pd.factorize(labels, sort=True)[0]
    if codes.min() < 0:
        raise ValueError(f"groups has no label in row {codes.argmin()}. Give that row its own.")
    return codes


def draw_seed(random_state: Any) -> int:
    """Return a seed for NumPy's generators, from a ``random_state`` as scikit-learn takes it."""
    return check_random_state(random_state).randint(2**31 - 1)
