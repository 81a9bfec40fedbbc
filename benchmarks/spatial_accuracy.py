"""Test error and intervals on the spatial tables, beside the alternatives; the paper's table.

python -m benchmarks.spatial_accuracy [random_folds] [districts] [processes] [paper] [regions]
"""

from itertools import product

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score, mean_squared_error

from benchmarks import spatial_peers
from benchmarks.common import data_file, run_parts, show
from benchmarks.spatial_peers import LARGE, MAP, SMALL, Table, with_geometric_mean
from sklearn_graphlearn import (
    BoostedNetworkLassoRegressor,
    NetworkLassoRegressor,
    RegularizationPath,
)
from sklearn_graphlearn.datasets import make_city


def predict_with_bounds(model, X, y, test, groups):
    model.fit(X[~test], y[~test], None if groups is None else groups[~test])
    return np.column_stack([model.predict(X[test]), model.predict_interval(X[test])])


def compare(name, by_district):
    """Return each model's test MSE over LightGBM's, and the coverage of our 90% intervals."""
    table = Table.read(name)
    groups = table.districts() if by_district else None
    tests = table.tests(groups)
    y = np.concatenate([table.y[test] for test in tests])
    peer = [spatial_peers.lightgbm_on(table, test, groups) for test in tests]
    reference = mean_squared_error(y, np.concatenate(peer))
    errors, coverages = {"table": name, "LightGBM, over the variance": reference / y.var()}, {}
    for label, model, X in [
        ("boosted", BoostedNetworkLassoRegressor(graph=table.graph), table.X),
        ("path", RegularizationPath(NetworkLassoRegressor(graph=table.graph)), table.numbers),
    ]:
        folds = [predict_with_bounds(model, X, table.y, test, groups) for test in tests]
        predicted, low, high = np.concatenate(folds).T
        errors[label] = mean_squared_error(y, predicted) / reference
        fifths = np.array_split(((low <= y) & (y <= high))[np.argsort(predicted)], 5)
        coverages[label] = np.concatenate(fifths).mean()
        coverages |= {
            f"{label}, cheapest": fifths[0].mean(),
            f"{label}, dearest": fifths[-1].mean(),
        }
    return errors, {"table": name} | coverages


def accuracy(by_district, title):
    errors, coverages = zip(*(compare(name, by_district) for name in SMALL + LARGE), strict=True)
    show(f"Test MSE over LightGBM's, {title}", with_geometric_mean(errors))
    show(f"Coverage of 90% intervals, {title}", coverages)


def random_folds():
    accuracy(False, "random folds")


def districts():
    accuracy(True, "whole districts")


def boosted_on(table, test):
    model = BoostedNetworkLassoRegressor(graph=table.graph)
    return model.fit(table.X[~test], table.y[~test]).predict(table.X[test])


def processes():
    """Gaussian processes are slow: GPBoost gets the tables of up to 500 rows."""
    rows = []
    for name in SMALL + LARGE:
        table, models = Table.read(name), {"ours": boosted_on, "kriging": spatial_peers.kriging_on}
        if len(table.y) <= 500:
            models["GPBoost"] = spatial_peers.gpboost_on
        y = np.concatenate([table.y[test] for test in table.tests()])
        errors = {
            label: mean_squared_error(y, np.concatenate([model(table, t) for t in table.tests()]))
            for label, model in models.items()
        }
        ours = errors.pop("ours")
        rows.append({"table": name} | {label: ours / error for label, error in errors.items()})
        print(rows[-1], flush=True)
    show("The boosted model's test MSE over each peer's, random folds", rows)


def recovery():
    for penalty, selection in product(["l2", "log"], ["auto", "1se"]):
        estimator = NetworkLassoRegressor(graph=MAP, penalty=penalty)
        path, found = RegularizationPath(estimator, selection=selection), []
        for seed in range(3):
            X, y, truth = make_city(2000, return_truth=True, random_state=seed)
            clusters = path.fit(X, y).node_clusters_
            share = np.mean(clusters < 5)
            found.append([adjusted_rand_score(truth.labels, clusters), path.n_clusters_, share])
        names = ["adjusted Rand index", "clusters", "share in the five largest"]
        means = dict(zip(names, np.mean(found, axis=0), strict=True))
        means["worst index"] = min(found)[0]
        yield {"penalty": penalty, "selection": selection} | means


def paper_table():
    X, y, _ = Table.read("sacramento")
    test = pd.read_csv(data_file("spatial/sacramento.csv"))["paper_test"] == 1
    graph = clone(MAP).set_params(
        n_neighbors=5, weights=lambda km: 1 / (km / 1.609344 + 0.1), connect=False
    )
    model = NetworkLassoRegressor(
        graph=graph, ridge=0.5, standardize=False, intercept_scaling=1, inference="median"
    )
    for alpha, printed in [(0, 0.6013), (0.2, 0.4630), (1e4, 0.8611)]:
        model.set_params(alpha=alpha).fit(X[~test], y[~test])
        error = mean_squared_error(y[test], model.predict(X[test]))
        yield {"alpha": alpha, "test MSE": error, "the paper's": printed}


def paper():
    show("The paper's housing table", list(paper_table()))


def regions():
    show("Five true neighbourhoods, mean of three cities of 2,000 sales", list(recovery()))


if __name__ == "__main__":
    run_parts(random_folds, districts, processes, paper, regions)
