"""Accuracy of the classifiers: the paper's SVM network, polls by state, and twelve tables."""

from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score, log_loss
from sklearn.model_selection import LeaveOneGroupOut, StratifiedKFold, cross_val_predict
from sklearn.svm import SVC

from benchmarks.common import data_file, run_parts, show
from benchmarks.spatial_peers import (
    LARGE,
    SMALL,
    Table,
    lightgbm_on,
    tuned_lightgbm,
    with_geometric_mean,
)
from sklearn_graphlearn import (
    BoostedNetworkLassoClassifier,
    Graph,
    LabeledGraph,
    NetworkLassoLogisticRegression,
    NetworkLassoSVC,
    RegularizationPath,
)
from sklearn_graphlearn.datasets import make_svm_network

PAPER = {"C": 0.75, "ridge": 0.5, "standardize": False, "intercept_scaling": 1}


def svm_a_group(data):
    """The accuracy of an SVM for each group, told the groups."""
    train, test = (data.groups[X["node"]] for X in (data.X_train, data.X_test))
    X_train, X_test = (X.drop(columns="node") for X in (data.X_train, data.X_test))
    hits = 0
    for group in np.unique(data.groups):
        svm = SVC(kernel="linear", C=0.75).fit(
            X_train[train == group], data.y_train[train == group]
        )
        hits += np.sum(svm.predict(X_test[test == group]) == data.y_test[test == group])
    return hits / len(test)


def svm_network(seed):
    data = make_svm_network(random_state=seed)
    svc = NetworkLassoSVC(graph=LabeledGraph(data.graph, "node"), **PAPER)
    models = {f"alpha={alpha:g}": clone(svc).set_params(alpha=alpha) for alpha in (0, 1.1, 1e4)}
    for penalty in ("l2", "log"):
        models[f"path, {penalty}"] = RegularizationPath(clone(svc).set_params(penalty=penalty))
    for name, model in models.items():
        model.fit(data.X_train, data.y_train)
        yield {
            "seed": seed,
            "model": name,
            "accuracy": model.score(data.X_test, data.y_test),
            "alpha": getattr(model, "alpha_", None) or model.alpha,
            "clusters": model.n_clusters_,
            "adjusted Rand index": adjusted_rand_score(data.groups, model.node_clusters_),
        }
    yield {"seed": seed, "model": "told the groups", "accuracy": svm_a_group(data)}


def polls():
    X = pd.read_csv(data_file("grouped/election88_polls.csv"))
    y = X.pop("bush")
    states = LabeledGraph(pd.read_csv(data_file("grouped/us_state_edges.csv")), "state")
    model = NetworkLassoLogisticRegression(graph=states)
    path = RegularizationPath(model)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    rows = []
    for name, peer, table in [
        ("one pooled model", LogisticRegression(), X.drop(columns="state")),
        ("a model a state", clone(model).set_params(alpha=0, ridge=0.5), X),
        ("network lasso", path, X),
    ]:
        chances = cross_val_predict(peer, table, y, cv=folds, method="predict_proba")
        rows.append({"model": name, "log loss": log_loss(y, chances)})
    show("Polls of 1988, five folds", rows)

    model.set_params(alpha=path.fit(X, y).alpha_)
    unseen = {"groups": X["state"], "method": "predict_proba", "cv": LeaveOneGroupOut()}
    rows = []
    for name, peer, table in [
        ("one pooled model", LogisticRegression(), X.drop(columns="state")),
        ("network lasso", model, X),
    ]:
        chances = pd.Series(cross_val_predict(peer, table, y, **unseen)[:, 1])
        miss = (chances - y).groupby(X["state"]).transform("mean").abs().mean()
        rows.append({"model": name, "log loss": log_loss(y, chances), "error in its share": miss})
    show("Each state predicted with none of its rows", rows)


def log_losses(name, graph, X, numbers, y, tests, lightgbm):
    """LightGBM's log loss, and ours over it."""
    truth = np.concatenate([y[test] for test in tests])
    reference = log_loss(truth, np.concatenate([lightgbm(test) for test in tests]))
    row = {"table": name, "LightGBM": reference}
    for label, model, table in [
        ("boosted", BoostedNetworkLassoClassifier(graph=graph), X),
        ("path", RegularizationPath(NetworkLassoLogisticRegression(graph=graph)), numbers),
    ]:
        chances = [model.fit(table[~t], y[~t]).predict_proba(table[t]) for t in tests]
        row[label] = log_loss(truth, np.concatenate(chances)) / reference
    return row


def above_the_median(name):
    table = Table.read(name)
    table = table._replace(y=(table.y > table.y.median()).astype(int))
    lightgbm = partial(lightgbm_on, table, objective="binary")
    return log_losses(name, table.graph, table.X, table.numbers, table.y, table.tests(), lightgbm)


def cardio():
    X = pd.read_csv(data_file("grouped/cardio.csv"))
    y, years = X.pop("cardio"), range(X["age"].min(), X["age"].max() + 1)
    ages, sexes = Graph.from_edgelist(list(pairwise(years))), Graph.from_edgelist([(1, 2)])
    graph = LabeledGraph(Graph.product(ages, sexes), ["age", "sex"])

    def lightgbm(test):
        return tuned_lightgbm(X[~test], y[~test], X[test], objective="binary")

    return log_losses("cardio", graph, X, X, y, [X.index % 5 == 0], lightgbm)


def tables():
    rows = [*map(above_the_median, SMALL + LARGE), cardio()]
    show("Log loss over LightGBM's", with_geometric_mean(rows))


def svms():
    rows = [row for seed in range(3) for row in svm_network(seed)]
    show("The paper's SVM network (it prints 0.659, 0.867 and 0.571)", rows)


if __name__ == "__main__":
    run_parts(svms, polls, tables)
