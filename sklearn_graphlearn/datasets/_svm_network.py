"""The network of support vector machines of Hallac, Leskovec and Boyd (2015)."""

from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch, check_random_state, check_scalar
from sklearn.utils.random import sample_without_replacement

from .._validation import check_count
from ..graph import Graph


def make_svm_network(
    n_nodes: int = 1000,
    *,
    n_groups: int = 20,
    n_features: int = 50,
    n_train: int = 25,
    n_test: int = 10,
    p_within: float = 0.5,
    p_between: float = 0.01,
    noise: float = 1.0,
    random_state: Any = None,
) -> Bunch:
    """Generate nodes that each have too few rows, in hidden groups that share a classifier.

    A group's weights w and offset b are standard normal, and so are the features x. A row's class
    is the sign of x·w + b + noise. The defaults are the paper's.

    Parameters
    ----------
    n_nodes, n_groups : int, default=1000 and 20
        The number of nodes, and of equal groups of consecutive nodes.
    n_features : int, default=50
        The number of features.
    n_train, n_test : int, default=25 and 10
        The training and test rows at each node.
    p_within, p_between : float, default=0.5 and 0.01
        The probability of an edge inside a group, and between two groups.
    noise : float, default=1.0
        The standard deviation of the noise.
    random_state : int or RandomState, default=None
        The seed.

    Returns
    -------
    network : Bunch
        ``X_train`` and ``X_test``, tables of features with a column ``node``; ``y_train`` and
        ``y_test``, of ±1; ``graph``; ``groups``, each node's group; and each group's ``coef`` and
        ``intercept``.

    Examples
    --------
    >>> from sklearn_graphlearn.datasets import make_svm_network
    >>> network = make_svm_network(100, n_groups=4, random_state=0)
    >>> network.X_train.shape, network.graph.n_nodes
    ((2500, 51), 100)
    """
    check_count(n_nodes, "n_nodes")
    check_scalar(n_groups, "n_groups", Integral, min_val=1, max_val=n_nodes)
    for name, value in (("n_features", n_features), ("n_train", n_train), ("n_test", n_test)):
        check_count(value, name, least=0)
    check_scalar(p_within, "p_within", Real, min_val=0, max_val=1)
    check_scalar(p_between, "p_between", Real, min_val=0, max_val=1)
    random = check_random_state(random_state)
    groups = np.arange(n_nodes) * n_groups // n_nodes
    coef = random.standard_normal((n_groups, n_features))
    intercept = random.standard_normal(n_groups)

    def draw_rows(count: int) -> tuple[pd.DataFrame, np.ndarray]:
        nodes = np.repeat(np.arange(n_nodes), count)
        features = random.standard_normal((len(nodes), n_features))
        scores = np.einsum("ij,ij->i", features, coef[groups[nodes]]) + intercept[groups[nodes]]
        signs = np.where(scores + noise * random.standard_normal(len(nodes)) > 0, 1, -1)
        return pd.DataFrame(features).add_prefix("x").assign(node=nodes), signs

    def draw_pairs(probability: float, first: np.ndarray, stop: np.ndarray) -> np.ndarray:
        """Join each node i to each of first[i], ..., stop[i] - 1 with the given probability."""
        ends = np.cumsum(stop - first)
        count = random.binomial(ends[-1], probability)
        picks = sample_without_replacement(ends[-1], count, random_state=random)
        sources = np.searchsorted(ends, picks, side="right")
        return np.column_stack([sources, stop[sources] - (ends[sources] - picks)])

    group_ends = np.searchsorted(groups, groups, side="right")
    within = draw_pairs(p_within, np.arange(1, n_nodes + 1), group_ends)
    between = draw_pairs(p_between, group_ends, np.full(n_nodes, n_nodes))
    (X_train, y_train), (X_test, y_test) = draw_rows(n_train), draw_rows(n_test)
    return Bunch(
        X_train=X_train,
        y_train=y_train,
        X_test=X_test,
        y_test=y_test,
        graph=Graph.from_edgelist(np.concatenate([within, between]), nodes=range(n_nodes)),
        groups=groups,
        coef=coef,
        intercept=intercept,
    )
