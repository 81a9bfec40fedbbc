"""How every estimator chooses a parameter: the folds, the search, and the way into wrappers."""

from ._alphas import SELECTIONS, scored_folds, select
from ._events import Events
from ._fitters import PathFitter
from ._folds import N_FOLDS, Split, make_folds, make_splits
from ._path_folds import Dataset, Fold, PathFolds, with_loose_tol
from ._scoring import choose_scorer
from ._search import Scale, Verdict, halve_gap, search, search_line
from ._wrappers import (
    SeenRows,
    fit_wrappers,
    inner_rows,
    inner_target,
    innermost,
    layers,
    look_up,
    outer_target,
    parameter_name,
    read_classes,
    transforms_target,
)
