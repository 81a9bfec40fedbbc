"""Whole fits of real tables, alone or beside another checkout of this project.

    python -m benchmarks.table_fits [folder of another checkout]

Each checkout has a process of its own, and the two take turns at each case. Times are the least
processor time of some fits on one thread. A first fit has an empty cache of kernels.
"""

import multiprocessing
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import data_file, show

TUNED_ON = "king_county", "lucas", "sacramento", "ames", "melbourne"
SET_ASIDE = "athens", "beijing", "elect80", "london", "meuse", "taiwan"
MODELS = "logistic", "SVC", "quantile", "Poisson", "log", "laplacian", "l1", "shared"
CASES = [
    *((table, alpha) for table in TUNED_ON + SET_ASIDE for alpha in (0.1, 0.5, 10)),
    *(("king_county", case) for case in (*MODELS, "20 alphas", "default path")),
]


def read(name):
    """Features with dummies and no missing values, the place, and a target on a log scale."""
    table = pd.read_csv(data_file(f"spatial/{name}.csv"))
    X, y = table.iloc[:, : table.columns.get_loc("target")], table["target"]
    features = pd.get_dummies(X.iloc[:, :-2], drop_first=True, dtype=float)
    X = features.fillna(features.median()).join(X.iloc[:, -2:])
    return X, np.log(y) if name in ("lucas", "melbourne") else y


def fitter(name, case):
    """Return a function that fits the case. The process's own checkout is imported only now."""
    import sklearn_graphlearn as library

    X, y = read(name)
    place = list(X.columns[-2:])
    graph = library.KNNGraph(place, metric="haversine" if "lat" in place else "euclidean")
    plain = library.NetworkLassoRegressor(graph=graph)
    if case == "20 alphas":
        return lambda: warm_path(plain.prepare_path(X, y))
    model, y = {
        "logistic": (library.NetworkLassoLogisticRegression(graph=graph), y > y.median()),
        "SVC": (library.NetworkLassoSVC(graph=graph), y > y.median()),
        "quantile": (library.NetworkLassoQuantileRegressor(graph=graph), y),
        "Poisson": (library.NetworkLassoPoissonRegressor(graph=graph), y.rank() // 2000),
        "default path": (library.RegularizationPath(plain), y),
    }.get(case, (plain, y))
    if case in ("log", "laplacian", "l1"):
        model.set_params(penalty=case)
    elif case == "shared":
        model.set_params(shared=[0, 1, 2, 3])
    elif not isinstance(case, str):
        model.set_params(alpha=case)
    return lambda: model.fit(X, y)


def warm_path(path):
    model = None
    for alpha in np.geomspace(100, 0.05, 20):
        model = path.fit(alpha, model)
    return model


def measure(name, case, budget):
    """Fit once, and again until ``budget`` seconds are spent; the least time, and the result."""
    fit, times = fitter(name, case), []
    while not times or sum(times) < budget:
        start = time.process_time()
        model = fit()
        times.append(time.process_time() - start)
    model = getattr(model, "best_estimator_", model)
    return min(times), model.n_iter_, model.objective_


def enter(checkout, cache):
    sys.path.insert(0, str(checkout))
    os.environ["NUMBA_CACHE_DIR"] = cache


def compare(processes, name, case, budgets=(0.2, 0.2, 0.2)):
    turns = [[own.submit(measure, name, case, b).result() for own in processes] for b in budgets]
    (seconds, n_iter, objective), *others = np.min(turns, axis=0)
    row = {"table": name, "case": case, "seconds": seconds, "iterations": n_iter}
    for theirs in others:
        row |= {
            "times faster": theirs[0] / seconds,
            "objective's change": objective / theirs[2] - 1,
        }
    return row


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"
    with ExitStack() as stack:
        spawn, processes = multiprocessing.get_context("spawn"), []
        for checkout in Path(__file__).parents[1], *sys.argv[1:]:
            cache = stack.enter_context(tempfile.TemporaryDirectory())
            processes.append(
                stack.enter_context(ProcessPoolExecutor(1, spawn, enter, (checkout, cache)))
            )
        show("A first fit", [compare(processes, "king_county", 0.5, budgets=[0])])
        show("Later fits", [compare(processes, *case) for case in CASES])
