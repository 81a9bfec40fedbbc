"""The one maker of folds. It knows classes, groups, time, and copies of rows."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state

from .._typing import Bools, Ints
from .._validation import check_count, read_groups

N_FOLDS = 5
Split = tuple[Ints, Ints]


def make_folds(
    order: Ints, n_folds: int = N_FOLDS, *, classes: Ints | None = None, groups: Ints | None = None
) -> Ints:
    """Return each row's fold: a stretch of ``order``, which is random or that of time.

    Each of the ``classes`` is spread over the folds, and each of the ``groups`` is kept in one. A
    group counts as a member of its rarest class. Both are numbered from 0.
    """
    if classes is None:
        classes = np.zeros(len(order), np.intp)
    if groups is not None:
        rarest_first = np.argsort(np.bincount(classes)[classes], kind="stable")
        rarest = rarest_first[np.unique(groups[rarest_first], return_index=True)[1]]
        return make_folds(pd.unique(groups[order]), n_folds, classes=classes[rarest])[groups]
    order = order[np.argsort(classes[order], kind="stable")]
    # Dealing in turn says how many rows of each class a fold gets; sorting makes them a stretch.
    dealt, folds = np.arange(len(order)) % n_folds, np.empty(len(order), np.intp)
    folds[order] = np.sort(classes[order] * n_folds + dealt) % n_folds
    return folds


def make_splits(
    cv: Any,
    X: Any,
    y: Any,
    *,
    classes: Ints | None,
    originals: Ints,
    is_scored: Bools,
    random_state: Any,
    **params: Any,
) -> list[Split]:
    """Return the training and test rows of a user's ``cv``; ``params`` go to a splitter.

    Only the rows that are ``is_scored`` are tested. A split is passed over if it has none of them,
    or leaves a classifier a single class to learn from.
    """
    splits: list[Any]
    if isinstance(cv, Integral | None):
        groups = read_groups(params.get("groups"), len(y))
        folds = _shuffled_folds(cv, classes, groups, originals, check_random_state(random_state))
        splits = [
            (np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in np.unique(folds)
        ]
    else:
        splits = [tuple(map(np.asarray, split)) for split in check_cv(cv).split(X, y, **params)]
    if not splits:
        raise ValueError("cv gave no splits. If it is a generator, pass a list: it is used up.")

    def can_teach(train: Ints) -> bool:
        train = train[is_scored[train]]
        return len(train) > 0 and (classes is None or bool(np.ptp(classes[train])))

    splits = [(train, test[is_scored[test]]) for train, test in splits if can_teach(train)]
    if not (splits := [(train, test) for train, test in splits if len(test)]):
        raise ValueError(
            f"No fold of these rows (n_samples={len(y)}) has some to test, and enough rows and "
            "classes to train on. Pass more rows or groups, or another cv."
        )
    return splits


def _shuffled_folds(
    count: Any, classes: Ints | None, groups: Ints | None, originals: Ints, random: Any
) -> Ints:
    """Shuffle, since tables are often sorted by place; a seed gives scikit-learn's folds."""
    units = np.unique(originals, return_inverse=True)[1] if groups is None else groups
    n_units = int(units.max()) + 1
    if count is None:  # R² needs two rows in a fold
        count = np.clip(n_units // 2 if groups is None else n_units, 2, N_FOLDS)
    check_count(count, "cv", least=2)
    if classes is None:
        ranks = np.argsort(random.permutation(n_units))[units]
    else:
        ranks = np.empty(len(classes), np.intp)
        for label, size in enumerate(np.bincount(classes)):
            ranks[classes == label] = random.permutation(size)
    return make_folds(np.argsort(ranks, kind="stable"), count, classes=classes, groups=units)
