"""The graphical lasso and Go-CART. Sizes count rows, unless the name says outputs."""

from functools import cache

import numpy as np
import pandas as pd
from sklearn.covariance import GraphicalLasso, GraphicalLassoCV
from sklearn.metrics import precision_recall_fscore_support
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import QuantileTransformer
from sklearn.tree import DecisionTreeRegressor

from sklearn_graphlearn import (
    Gaussianizer,
    GoCARTGraphRegressor,
    Graph,
    LabeledGraph,
    NetworkGraphicalLasso,
    RegularizationPath,
    StableGraphicalLasso,
)
from sklearn_graphlearn.metrics import edge_precision_recall_f1

from ._cases import case

PEER = "CART, then GraphicalLasso"


@cache
def regimes(size, n_outputs=10, n_covariates=5):
    """Each output leans on the one before, by an amount that two covariates switch."""
    random = np.random.default_rng(0)
    X, Y = random.random((size, n_covariates)), random.normal(size=(size, n_outputs))
    Y[:, 1:] += np.array([-0.6, 0, 0.3, 0.7])[(X[:, :2] > 0.5) @ [1, 2], None] * Y[:, :-1]
    return X, Y


def fits(X, Y, **parameters):
    """Go-CART, and a tree of four leaves with one graphical lasso each, at a given alpha."""

    def peer():
        leaves = DecisionTreeRegressor(max_depth=2, min_samples_leaf=0.1).fit(X, Y).apply(X)
        return [GraphicalLasso(0.2).fit(Y[leaves == leaf]) for leaf in np.unique(leaves)]

    return lambda: GoCARTGraphRegressor(random_state=0, **parameters).fit(X, Y), peer


@case("graphical lasso (outputs)", (5, 50, 300), "GraphicalLasso")
def graphical_lasso(size):
    Y = regimes(500, size)[1]
    return lambda: StableGraphicalLasso(0.1).fit(Y), lambda: GraphicalLasso(0.1).fit(Y)


@case(
    "Go-CART, {0[0]}={0[1]}",
    (50, 5000, 50_000),
    PEER,
    each=[("criterion", name) for name in ["test", "heldout", "penalized"]]
    + [("splitter", "dyadic"), ("fusion", 0.1)],
)
def fit(parameter, size):
    return fits(*regimes(size), **dict([parameter]))


@case("Go-CART, 300 outputs, {}", (1000, 5000), PEER, each=["test", "heldout"])
def fit_outputs(criterion, size):
    return fits(*regimes(size, n_outputs=300), criterion=criterion)


@case("Go-CART, 100 covariates, {}", (500, 20_000), PEER, each=["test", "heldout"])
def fit_covariates(criterion, size):
    return fits(*regimes(size, n_covariates=100), criterion=criterion)


@case("path of Go-CART", (200, 2000), "GridSearchCV")
def path(size):
    X, Y = regimes(size)
    path = RegularizationPath(GoCARTGraphRegressor(), cv=3)
    return (
        lambda: path.fit(X, Y),
        lambda: GridSearchCV(path.estimator, {"alpha": path.alphas_}, cv=3).fit(X, Y),
    )


@case(
    "Go-CART, {}",
    (1, 10_000, 100_000),
    "CART's predict",
    each=["apply", "predict", "predict_precision", "predict_covariance", "score_samples"],
)
def predict(method, size):
    model, (X, Y) = fits(*regimes(5000))[0](), regimes(size)
    peer = DecisionTreeRegressor(max_depth=2).fit(*regimes(5000))
    arguments = (X, Y) if method == "score_samples" else (X,)
    return lambda: getattr(model, method)(*arguments), lambda: peer.predict(X)


@case("edge_precision_recall_f1 (outputs)", (10, 300, 1000), "scikit-learn's scores")
def edges(size):
    true, found = np.triu(np.random.default_rng(0).random((2, size, size)) < 0.1, 1)
    upper = np.triu_indices(size, 1)
    return (
        lambda: edge_precision_recall_f1(true + true.T, found + found.T),
        lambda: precision_recall_fscore_support(true[upper], found[upper]),
    )


@case("graphical lasso, auto (outputs)", (5, 80), "GraphicalLassoCV")
def graphical_lasso_tuned(size):
    Y = regimes(500, size)[1]
    return lambda: StableGraphicalLasso("auto").fit(Y), lambda: GraphicalLassoCV().fit(Y)


@case(
    "Go-CART, {0[0]}={0[1]}",
    (300, 20_000),
    "the default fit",
    each=[
        ("split_on", "graph"),
        ("mean", "linear"),
        ("distribution", "gaussian"),
        ("fusion", "auto"),
    ],
)
def fit_option(parameter, size):
    return fits(*regimes(size), **dict([parameter]))[0], fits(*regimes(size))[0]


@case("Go-CART with {}", (300, 20_000), "the default fit", each=["missing", "groups", "weights"])
def fit_untidy(kind, size):
    (X, Y), random = regimes(size), np.random.default_rng(0)
    arguments = {
        "missing": {
            "X": np.where(random.random(X.shape) < 0.05, np.nan, X),
            "y": np.where(random.random(Y.shape) < 0.05, np.nan, Y),
        },
        "groups": {"groups": np.arange(size) // 5},
        "weights": {"sample_weight": random.lognormal(0, 0.5, size)},
    }[kind]
    model = GoCARTGraphRegressor(random_state=0)
    return lambda: model.fit(**{"X": X, "y": Y} | arguments), fits(X, Y)[0]


def prices(size):
    days = pd.DataFrame({"day": pd.date_range("2000", periods=size, freq="h")})
    return days, np.exp(0.01 * regimes(size)[1].cumsum(axis=0))


@case("Gaussianizer of {}", (300, 50_000), "QuantileTransformer", each=["rows", "prices"])
def gaussianize(kind, size):
    (X, Y), peer = prices(size), QuantileTransformer(n_quantiles=100, output_distribution="normal")
    time = X["day"] if kind == "prices" else None
    return lambda: Gaussianizer().fit_transform(Y, time=time), lambda: peer.fit_transform(Y)


@case("Go-CART with a Gaussianizer", (300, 20_000), "the default fit")
def fit_transformed(size):
    return fits(*prices(size), transformer=Gaussianizer())[0], fits(*prices(size))[0]


@case("Go-CART, edge_differences (outputs)", (10, 100), "the fit")
def differences(size):
    fit = fits(*regimes(4000, size))[0]
    model = fit()
    return lambda: model.edge_differences(0, 1), fit


def years(n_nodes, n_outputs):
    """A hundred rows at each node of a chain, and a graph that changes halfway along it."""
    Y = np.random.default_rng(0).normal(size=(100 * n_nodes, n_outputs))
    year = np.arange(len(Y)) // 100
    Y[:, 1::2] += np.where(year < n_nodes // 2, 0.6, -0.3)[:, None] * Y[:, ::2]
    Y[:, 2::2] += 0.5 * Y[:, :-2:2]
    graph = LabeledGraph(Graph.chain(n_nodes), "year")
    return pd.DataFrame(Y).add_prefix("y").assign(year=year), graph


@case("network of graphs, {} outputs (nodes)", (4, 40), "GraphicalLasso a node", each=[6, 40])
def network(n_outputs, size):
    X, graph = years(size, n_outputs)
    model = NetworkGraphicalLasso(0.1, fusion=0.2, graph=graph)
    return (
        lambda: model.fit(X).score(X),
        lambda: [GraphicalLasso(0.1).fit(Y.drop(columns="year")) for _, Y in X.groupby("year")],
    )


@case("network of graphs, auto (nodes)", (4, 20), "GraphicalLassoCV a node")
def network_tuned(size):
    X, graph = years(size, 12)
    return (
        lambda: NetworkGraphicalLasso(graph=graph).fit(X),
        lambda: [GraphicalLassoCV().fit(Y.drop(columns="year")) for _, Y in X.groupby("year")],
    )
