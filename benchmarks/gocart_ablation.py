"""What each device of Go-CART gains in accuracy: a score with it, and with it switched off.

python -m benchmarks.gocart_ablation [a word of a device's name ...]
"""

import sys
from functools import cache, partial
from unittest.mock import patch

import numpy as np

from benchmarks.common import show
from benchmarks.gocart_real import load
from sklearn_graphlearn import Gaussianizer, GoCARTGraphRegressor
from sklearn_graphlearn.covariance import no_redundancy
from sklearn_graphlearn.datasets import make_drifting_graphs
from sklearn_graphlearn.metrics import edge_precision_recall_f1
from testbed.gocart import (
    NO_CHANGE,
    NULLS,
    chain_precision,
    likert,
    mixed,
    reported,
    score_regions,
    with_step,
)

QUICK = {"distribution": "gaussian", "shrinkage": 0, "refit": False}


def fit(X, Y, groups=None, **options):
    """The tree and its reported graphs, without the time that choosing a leaf's lasso takes."""
    return GoCARTGraphRegressor(**QUICK, **options).fit(X, Y, groups=groups)


def runs(trial, n_runs=20):
    """The mean of a trial over seeds."""
    return np.mean([trial(np.random.default_rng(seed)) for seed in range(n_runs)])


def stays_whole(kind):
    return runs(lambda rng: fit(*NO_CHANGE[kind](rng)).n_leaves_ == 1)


def step_is_exact(kind):
    def trial(rng):
        X, Y = NO_CHANGE[kind](rng)
        return fit(X, with_step(kind, X, Y)).n_leaves_ == 2

    return runs(trial)


def answers_stay_whole():
    def trial(rng):
        group = rng.integers(2, size=(2000, 1))
        return fit(group, likert(rng, (2000, 10), group), split_on="graph").n_leaves_ == 1

    return runs(trial)


def visits_stay_whole():
    def trial(rng):
        person = np.arange(1000) // 10
        Y = rng.normal(size=(100, 6))[person] + rng.normal(size=(1000, 6))
        return fit(rng.integers(2, size=(100, 3))[person], Y, person).n_leaves_ == 1

    return runs(trial)


def change_is_found(change):
    def trial(rng):
        X = rng.uniform(size=(1000, 2))
        Y = NULLS["t5" if change == "heavy tails" else "Gaussian"](rng, (1000, 30))
        is_right = X[:, 0] > 0.5
        if change == "chequerboard":
            Y[is_right ^ (X[:, 1] > 0.5)] += 1
        elif change == "episode":
            Y[np.abs(X[:, 0] - 0.4) < 0.01] += 3
        else:
            Y[:, 20] += 0.8 * is_right * Y[:, 5]
        return fit(X, Y).n_leaves_ > 1

    return runs(trial)


def cut_is_exact():
    def trial(rng):
        X = rng.uniform(size=(300, 1))
        Y = mixed(rng.normal(size=(300, 40))) * np.where(X > 0.4, 2, 1)
        return np.array_equal(fit(X, Y).apply(X), X[:, 0] > 0.4)

    return runs(trial)


def louder_period_is_exact():
    def trial(rng):
        Y = mixed(rng.normal(size=(600, 40))) * np.repeat([[3], [1]], [240, 360], axis=0)
        return fit(np.arange(600)[:, None], Y).leaf_summary()["n_samples"].tolist() == [240, 360]

    return runs(trial)


def spoilt_f1(how):
    def trial(rng):
        truth = chain_precision(30, 0.4)
        Y = rng.multivariate_normal(np.zeros(30), np.linalg.inv(truth), 500)
        Y = np.c_[Y, Y[:, :10].sum(axis=1)] if how == "total" else Y - Y.mean(axis=1, keepdims=True)
        found = reported(fit(np.zeros((500, 1)), Y), [0])[0, :30, :30]
        return edge_precision_recall_f1(truth, found)[2]

    return runs(trial, 5)


def regions_are_exact():
    return np.mean([score_regions(seed, **QUICK)["exact"] for seed in range(10, 40)])


def wild_rows_stay_whole():
    def trial(rng):
        X = rng.uniform(size=(2000, 1))
        Y = rng.normal(size=(2000, 10)) / np.sqrt(rng.chisquare(3, (2000, 1)) / 3)
        Y[(rng.random(Y.shape) < 0.4) & (X > 0.5)] = np.nan
        return fit(X, Y).n_leaves_ == 1

    return runs(trial)


def drift_f1():
    scores = []
    for chain in (make_drifting_graphs(random_state=seed) for seed in range(3)):
        model, truth = fit(chain.data, chain.target), chain.precisions[chain.labels[::50]]
        found = reported(model, model.apply(chain.data[::50]))
        scores.append(edge_precision_recall_f1(truth, found)[2])
    return np.mean(scores)


def nats(names=("sachs", "bfi", "tcga", "stocks", "ff30"), **options):
    """The mean held-out log-likelihood of a row."""
    tasks = map(load, names)
    return np.mean([GoCARTGraphRegressor(**options).fit(X, Y).score(*new) for X, Y, *new in tasks])


SCORES = {
    **{f"one leaf: {kind}": partial(stays_whole, kind) for kind in NO_CHANGE},
    **{f"two leaves: a step, {kind}": partial(step_is_exact, kind) for kind in NO_CHANGE},
    **{
        f"found: {change}": partial(change_is_found, change)
        for change in ("one edge", "heavy tails", "chequerboard", "episode")
    },
    "one leaf: a group answers higher": answers_stay_whole,
    "one leaf: visits": visits_stay_whole,
    "cut exactly: 40 outputs": cut_is_exact,
    "cut exactly: a louder period": louder_period_is_exact,
    "F1: beside a total": partial(spoilt_f1, "total"),
    "F1: log-ratios": partial(spoilt_f1, "log-ratios"),
    "one leaf: missing, t3": wild_rows_stay_whole,
    "cut exactly: 22 regions": regions_are_exact,
    "F1: drift": drift_f1,
    "nats: five tables": nats,
    "nats: two series, transformed": partial(nats, ["ff30", "chicago"], transformer=Gaussianizer()),
}


def nothing(*arguments):
    return None


def all_in_the_core(outputs):
    return no_redundancy(outputs.shape[1])


# A device, the name that switches it off, that name's value then, and the score that it serves.
DEVICES = [
    ("finding the time", "covariance._variables.find_clock", nothing, "one leaf: weekly"),
    ("a panel's series", "covariance._time._MOST_PANEL_COLUMNS", 0, "one leaf: panel, AR(0.8)"),
    ("slow volatility", "covariance._time._FEW_CHANGES", 1000, "one leaf: GARCH"),
    ("the volatility filter", "covariance._series._PRICE_OF_RATES", np.inf, "one leaf: GARCH"),
    ("levels", "covariance._series._PRICE_OF_A_LEVEL", 1e9, "two leaves: a step, walks"),
    ("steps of scale", "covariance._series._MOST_REGIMES", 1, "cut exactly: a louder period"),
    ("logarithms of prices", "covariance._series._WANDERS", 0, "one leaf: prices"),
    ("drawing ties", "covariance._ranks._COARSE", np.inf, "one leaf: a group answers higher"),
    (
        "drawing a row's scale",
        "covariance._ranks._row_sizes",
        lambda rows, *_: np.ones(len(rows)),
        "one leaf: missing, t3",
    ),
    (
        "redundant outputs",
        "covariance._variables.find_redundancy",
        all_in_the_core,
        "F1: beside a total",
    ),
    ("constant sums", "covariance._variables._CONSTANT_SUM", -1, "F1: log-ratios"),
    (
        "sphering",
        "tree._scan.normalize_lengths",
        lambda rows: rows / rows.shape[1] ** 0.5,
        "found: heavy tails",
    ),
    (
        "outstanding entries",
        "tree._scan.exceedance_score",
        lambda sums, *_: 0 * sums,
        "found: one edge",
    ),
    ("memory that is left", "tree._null._SHORTEST_SERIES", np.inf, "one leaf: spells"),
    ("the test on groups", "tree._splits.follows_groups", nothing, "one leaf: visits"),
    ("chequerboards", "tree._splits.NodeSearch.interaction", nothing, "found: chequerboard"),
    ("episodes", "tree._splits.NodeSearch.episode", nothing, "found: episode"),
    (
        "a cut by likelihood",
        "tree._splits.NodeSearch._adjust_by_likelihood",
        lambda self, axis, cut: cut,
        "cut exactly: 40 outputs",
    ),
    (
        "thresholds placed again",
        "tree._fitting.refine_thresholds",
        nothing,
        "cut exactly: 22 regions",
    ),
    ("the split credit", "tree._growth._MAX_CREDIT", 1, "F1: drift"),
    ("borrowing", "tree._fitting.unless_auto", lambda value: 0.0, "nats: five tables"),
    (
        "the recent covariance",
        "tree._prediction._RECENT_SHARES",
        [],
        "nats: two series, transformed",
    ),
]
OPTIONS = {"Student's tails": {"distribution": "gaussian"}, "the refit": {"refit": False}}

if __name__ == "__main__":
    with_all, rows = cache(lambda name: SCORES[name]()), []
    for device, name, value, score in DEVICES:
        if not sys.argv[1:] or any(word in device for word in sys.argv[1:]):
            with patch(f"sklearn_graphlearn.{name}", value):
                without = SCORES[score]()
            rows.append(
                {"device": device, "score": score, "with": with_all(score), "without": without}
            )
    for device, options in OPTIONS.items():
        if not sys.argv[1:] or any(word in device for word in sys.argv[1:]):
            score = "nats: five tables"
            rows.append(
                {
                    "device": device,
                    "score": score,
                    "with": with_all(score),
                    "without": nats(**options),
                }
            )
    show("Each device", rows)
