"""Counts, quantiles, shared slopes, tuning, boosting and neighbourhoods. Sizes count rows."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.cluster import KMeans
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import RidgeCV

import sklearn_graphlearn as gl
from benchmarks.spatial_peers import tuned_lightgbm

from ._cases import MAP, case, towns

MODELS = {
    "regressor": gl.NetworkLassoRegressor,
    "logistic": gl.NetworkLassoLogisticRegression,
    "SVC": gl.NetworkLassoSVC,
    "Poisson": gl.NetworkLassoPoissonRegressor,
    "quantile": gl.NetworkLassoQuantileRegressor,
}
HAVE_INTERVALS = ["regressor", "logistic", "Poisson"]
OBJECTIVES = {"regressor": "l2", "logistic": "binary", "Poisson": "poisson", "quantile": "l1"}


def problem(kind, size, n_features=8, **parameters):
    """An estimator, a table, and a target of the kind that it takes."""
    X, y = towns(size, n_features)
    if kind == "Poisson":
        y = np.random.default_rng(0).poisson(2 * np.exp(y / 2))
    elif kind in ("logistic", "SVC"):
        y = (y > 0.3).astype(int)
    return MODELS[kind](graph=MAP, **parameters), X, y


def boosting(kind):
    if kind in ("logistic", "SVC"):
        return HistGradientBoostingClassifier(early_stopping=False)
    loss = {"Poisson": "poisson", "quantile": "absolute_error"}.get(kind, "squared_error")
    return HistGradientBoostingRegressor(loss=loss, early_stopping=False)


@case("fit {} in towns", (100, 3000, 30_000), "boosting", each=["Poisson", "quantile"])
def fit(kind, size):
    model, X, y = problem(kind, size)
    return lambda: model.fit(X, y), lambda: boosting(kind).fit(X, y)


@case("fit {}, all shared", (100, 10_000), "the fit that shares none", each=MODELS)
def fit_shared(kind, size):
    model, X, y = problem(kind, size, shared="all")
    return lambda: model.fit(X, y), lambda: problem(kind, size)[0].fit(X, y)


@case("local_summary of the {}", (100, 3000, 30_000), "the fit", each=HAVE_INTERVALS)
def summarize(kind, size):
    model, X, y = problem(kind, size)
    return lambda: model.fit(X, y).local_summary(X), lambda: model.fit(X, y)


@case("{} of new rows", (1, 50_000), "predict", each=["local_summary", "exceedance"])
def summarize_new_rows(method, size):
    model, X, y = problem("regressor", 3000)
    model.fit(X, y).local_summary(X[:1])
    new = X.sample(size, replace=True, random_state=0)
    return lambda: getattr(model, method)(new, 0.9), lambda: model.predict(new)


def disease_map(size):
    """A path for a square of areas, with their rates and their people."""
    random, side = np.random.default_rng(0), int(np.sqrt(size))
    X, people = pd.DataFrame({"area": range(side**2)}), random.lognormal(8, 1, side**2).round()
    rate = random.poisson(people * np.exp(np.sin(9 * X["area"] / side**2) / 3 - 6)) / people
    graph = gl.LabeledGraph(gl.Graph.grid((side, side)), "area")
    return gl.RegularizationPath(MODELS["Poisson"](graph=graph)), X, rate, people


@case("tune a disease map", (100, 3000, 30_000), "tuned LightGBM")
def tune_map(size):
    path, X, rate, people = disease_map(size)
    return (
        lambda: path.fit(X, rate, sample_weight=people),
        lambda: tuned_lightgbm(X, rate, X[:1], objective="poisson"),
    )


@case("predict_interval of counts", (100, 30_000), "the path's fit")
def count_intervals(size):
    path, X, rate, people = disease_map(size)
    return (
        lambda: path.fit(X, rate, sample_weight=people).predict_interval(X, sample_weight=people),
        lambda: path.fit(X, rate, sample_weight=people),
    )


@case("fit {}, areas by years", (400, 20_000), "boosting", each=["Poisson", "logistic"])
def fit_rates(kind, size):
    random, side = np.random.default_rng(0), int(np.sqrt(size / 10))
    area, year = np.divmod(np.arange(10 * side**2), 10)
    X = pd.DataFrame({"area": area, "year": year, "x": random.normal(size=len(area))})
    people = random.lognormal(6, 1, len(X)).round() + 1
    risk = expit(np.sin(6 * area / side**2) + 0.3 * (year > 5) + 0.2 * X["x"] - 5)
    rate = random.binomial(people.astype(int), risk) / people
    graph = gl.Graph.product(gl.Graph.grid((side, side)), gl.Graph.chain(10))
    model = MODELS[kind](graph=gl.LabeledGraph(graph, ["area", "year"]), shared="all")
    return lambda: model.fit(X, rate, people), lambda: boosting("Poisson").fit(X, rate, people)


@case("predict by the {}", (1, 50_000), "boosting", each=["Poisson", "quantile"])
def predict(kind, size):
    model, X, y = problem(kind, 3000)
    model, peer, new = model.fit(X, y), boosting(kind).fit(X, y), X.sample(size, replace=True)
    return lambda: model.predict(new), lambda: peer.predict(new)


@case("tune the {}", (200, 6000), "tuned LightGBM", each=OBJECTIVES)
def tune(kind, size):
    model, X, y = problem(kind, size)
    return (
        lambda: gl.RegularizationPath(model).fit(X, y),
        lambda: tuned_lightgbm(X, y, X[:1], objective=OBJECTIVES[kind]),
    )


@case("tune through a transformed target", (200, 6000), "the bare path")
def tune_wrapped(size):
    model, X, y = problem("regressor", size)
    wrapped = TransformedTargetRegressor(model, func=np.log, inverse_func=np.exp)
    return (
        lambda: gl.RegularizationPath(wrapped).fit(X, np.exp(y / 4)),
        lambda: gl.RegularizationPath(model).fit(X, y),
    )


def raw_table(size):
    """The towns with a text column, and gaps in another."""
    X, y = towns(size)
    style = pd.cut(X["x2"], 12).astype(str)
    return X.assign(x2=style, x3=X["x3"].where(X.index % 7 > 0)), y


@case("boosted {}", (200, 6000), "tuned LightGBM", each=["regressor", "classifier"])
def boosted(kind, size):
    X, y = raw_table(size)
    model, objective = gl.BoostedNetworkLassoRegressor(graph=MAP), "l2"
    if kind == "classifier":
        model, objective, y = gl.BoostedNetworkLassoClassifier(graph=MAP), "binary", y > 0.3
    return lambda: model.fit(X, y), lambda: tuned_lightgbm(X, y, X[:1], objective=objective)


@cache
def tuned(kind):
    X, y = towns(2000)
    if kind == "path":
        return gl.RegularizationPath(gl.NetworkLassoRegressor(graph=MAP)).fit(X, y)
    return gl.BoostedNetworkLassoRegressor(graph=MAP).fit(X, y)


@case(
    "{0[1]} by the {0[0]} model",
    (1, 20_000),
    "boosting",
    each=[("boosted", "predict"), ("boosted", "predict_interval"), ("path", "predict_interval")],
)
def predict_tuned(variant, size):
    X, y = towns(2000)
    method, peer = getattr(tuned(variant[0]), variant[1]), boosting("regressor").fit(X, y)
    new = X.sample(size, replace=True, random_state=0)
    return lambda: method(new), lambda: peer.predict(new)


@case("neighbourhoods of the {}", (200, 10_000), "one fit of the lasso", each=MODELS)
def neighbourhoods(kind, size):
    model, X, y = problem(kind, size)
    return lambda: gl.NetworkLassoNeighborhoods(model).fit(X, y), lambda: model.fit(X, y)


@case("neighbourhoods, 40 features", (500, 5000), "k-means, then RidgeCV")
def neighbourhoods_wide(size):
    model, X, y = problem("regressor", size, 40)

    def peer():
        regions = KMeans(8, n_init=10, random_state=0).fit_predict(X[MAP.columns])
        return [RidgeCV().fit(X[regions == k], y[regions == k]) for k in range(8)]

    return lambda: gl.NetworkLassoNeighborhoods(model, 8).fit(X, y).coef_summary(), peer
