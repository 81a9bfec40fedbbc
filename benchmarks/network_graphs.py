"""NetworkGraphicalLasso: the edges that it finds, its held-out likelihood, and its speed.

python -m benchmarks.network_graphs [edges] [likelihood] [speed] [growth]

The peer is GGLasso's fused graphical lasso, whose groups form a chain and weigh the same.
"""

import contextlib
import io
import itertools

import numpy as np
import pandas as pd
from scipy.stats import multivariate_normal
from sklearn.model_selection import StratifiedKFold

from benchmarks.common import best_time, data_file, run_parts, show
from sklearn_graphlearn import Graph, KNNGraph, LabeledGraph, NetworkGraphicalLasso
from sklearn_graphlearn.datasets import make_drifting_graphs
from testbed.gocart import reported

GROUPS = {"tcga": "x_subtype", "bfi": "x_gender", "sachs": "x_condition"}


def abrupt_chain(n_nodes=30, n_rows=40, p=20, seed=0, strength=0.245):
    """Rows along a chain, with a new graph of p edges in each third; and each node's precision."""
    random, graphs = np.random.default_rng(seed), []
    for _ in range(3):
        edges = np.zeros((p, p))
        while np.count_nonzero(edges) < 2 * p:
            j, k = random.choice(np.flatnonzero(np.count_nonzero(edges, axis=1) < 4), 2, False)
            edges[j, k] = edges[k, j] = random.choice([-strength, strength])
        graphs.append(np.eye(p) + edges)
    truth = np.array(graphs)[np.arange(n_nodes) * 3 // n_nodes]
    roots = np.linalg.cholesky(np.linalg.inv(truth))
    X = pd.DataFrame((random.normal(size=(n_nodes, n_rows, p)) @ roots.mT).reshape(-1, p))
    return X.add_prefix("y").assign(node=np.arange(n_nodes).repeat(n_rows)), truth


def along_chain(n_nodes, *arguments, **options):
    graph = LabeledGraph(Graph.chain(n_nodes), "node")
    return NetworkGraphicalLasso(*arguments, graph=graph, **options)


def edge_f1(fitted, truth):
    """The mean over the matrices of the F1 of their edges."""
    found, true = (np.triu(matrices != 0, 1) for matrices in (fitted, truth))
    return np.mean(2 * (found & true).sum((1, 2)) / (found.sum((1, 2)) + true.sum((1, 2))))


def abrupt_f1(seed):
    X, truth = abrupt_chain(seed=seed)
    return edge_f1(reported(along_chain(30).fit(X), range(30)), truth)


def drifting_f1(seed):
    chain = make_drifting_graphs(random_state=seed)
    model = NetworkGraphicalLasso(graph=KNNGraph([0])).fit(np.hstack([chain.data, chain.target]))
    nodes = model.graph_.nodes[::50]  # node i is row i
    return edge_f1(reported(model, nodes), chain.precisions[chain.labels[::50]])


def edges():
    rows = []
    for name, f1 in ("abrupt", abrupt_f1), ("drifting", drifting_f1):
        scores = [f1(seed) for seed in range(6)]
        rows.append({"data": name, "F1": np.mean(scores), "worst": min(scores)})
    show("Edges found under the defaults", rows)


def gglasso(covariances, alpha, fusion, tol):
    from gglasso.solver.admm_solver import ADMM_MGL

    start = np.tile(np.eye(covariances.shape[1]), (len(covariances), 1, 1))
    with contextlib.redirect_stdout(io.StringIO()):
        return ADMM_MGL(covariances, alpha, fusion, "FGL", start, tol=tol / 100, rtol=tol)[0]


def peer_scores(train, test, column, pairs):
    """GGLasso's log-likelihood of each test row, for each pair of penalties in turn."""
    groups = train.groupby(column)
    means = groups.mean()
    spread = (train.drop(columns=column) - groups.transform("mean")).std(ddof=0).to_numpy()
    units = np.outer(spread, spread)
    covariances = np.array([rows.drop(columns=column).cov(ddof=0) / units for _, rows in groups])
    values = test.drop(columns=column).to_numpy()
    for pair in pairs:
        solution, scores = gglasso(covariances, *pair, 1e-4), np.empty(len(test))
        for (label, mean), precision in zip(means.iterrows(), solution["Omega"], strict=True):
            here = (test[column] == label).to_numpy()
            normal = multivariate_normal(mean, np.linalg.inv(precision) * units)
            scores[here] = normal.logpdf(values[here])
        yield scores


def tuned_peer_scores(train, test, column):
    """Tune GGLasso on five folds of the training rows, and score the test rows."""
    centre = np.sqrt(train[column].nunique() / len(train))
    pairs = list(
        itertools.product(
            centre * 2.0 ** np.arange(1, -5, -1), centre * 2.0 ** np.arange(2, -5, -1)
        )
    )
    totals = np.zeros(len(pairs))
    for inner, outer in StratifiedKFold(5, shuffle=True, random_state=0).split(
        train, train[column]
    ):
        totals += [
            s.sum() for s in peer_scores(train.iloc[inner], train.iloc[outer], column, pairs)
        ]
    return next(peer_scores(train, test, column, [pairs[totals.argmax()]]))


def read_groups(name):
    table, column = pd.read_csv(data_file(f"covariance/{name}.csv")), GROUPS[name]
    rows = table[[column, *table.filter(regex="^y_")]]
    return rows[table["test"] == 0], rows[table["test"] == 1], column


def among_groups(labels, column):
    graph = Graph.from_edgelist(list(itertools.combinations(sorted(set(labels)), 2)))
    return NetworkGraphicalLasso(graph=LabeledGraph(graph, column))


def likelihood():
    rows = []
    for name in GROUPS:
        train, test, column = read_groups(name)
        ours = among_groups(train[column], column).fit(train).score_samples(test)
        gains = ours - tuned_peer_scores(train, test, column)
        error = gains.std(ddof=1) / np.sqrt(len(gains))
        rows.append({"data": name, "ours": ours.mean(), "gain": gains.mean(), "error": error})
    show("Held-out nats a row, and the gain over GGLasso", rows)


def objective(precisions, covariances, alpha, fusion):
    signs, log_determinants = np.linalg.slogdet(precisions)
    penalty = 2 * alpha * np.abs(np.triu(precisions, 1)).sum()
    penalty += fusion * np.abs(np.diff(precisions, axis=0)).sum()
    return (
        np.vdot(covariances, precisions) - log_determinants.sum() + penalty
        if signs.min() > 0
        else np.inf
    )


def race(n_nodes, n_rows, p, alpha, fusion):
    """Time a whole fit against GGLasso's bare solver, at its loosest tolerance that is as exact."""
    X = abrupt_chain(n_nodes, n_rows, p)[0]
    rows = X.drop(columns="node").to_numpy().reshape(n_nodes, n_rows, p)
    covariances = rows.mT @ rows / n_rows
    options = {"fusion": fusion, "standardize": False, "assume_centered": True}
    ours, model = best_time(lambda: along_chain(n_nodes, alpha, **options).fit(X))
    # GGLasso leaves the diagonal out of the fusion, so each is held to its own optimum.
    exact = along_chain(n_nodes, alpha, tol=1e-8, **options).fit(X).precisions_
    values = [objective(it, covariances, alpha, fusion) for it in (model.precisions_, exact)]
    excess = values[0] / values[1] - 1

    def peer_objective(tol):
        theta = gglasso(covariances, alpha, fusion, tol)["Theta"]
        unfused = fusion * np.abs(np.diff(theta.diagonal(axis1=1, axis2=2), axis=0)).sum()
        return objective(theta, covariances, alpha, fusion) - unfused

    optimum, tols = peer_objective(1e-6), 10 ** np.arange(-1, -6, -0.25)
    excesses = np.array([peer_objective(tol) / optimum - 1 for tol in tols])

    def ratio(accuracy):
        tol = tols[np.append(excesses[:-1] <= accuracy, True).argmax()]
        return best_time(lambda: gglasso(covariances, alpha, fusion, tol))[0] / ours

    shape = {"nodes": n_nodes, "variables": p, "alpha": alpha, "fusion": fusion}
    return {**shape, "excess": excess, "s": ours, "ratio": ratio(excess), "to 1e-4": ratio(1e-4)}


def speed():
    cases = [
        (3, 80, 100, 0.1, 0.05),
        (3, 80, 100, 0.03, 0.1),
        (100, 40, 30, 0.1, 0.2),
        (100, 40, 30, 0.03, 0.6),
    ]
    show("Time at equal accuracy", [race(*case) for case in cases])


def growth():
    rows = []
    for n_nodes in (100, 400, 1600):
        X, model = abrupt_chain(n_nodes)[0], along_chain(n_nodes, 0.05, fusion=0.5)
        seconds = best_time(lambda X=X, model=model: model.fit(X), 2)[0]
        rows.append({"nodes": n_nodes, "s": seconds, "ms a node": 1e3 * seconds / n_nodes})
    show("Time along a chain, with 20 variables", rows)


if __name__ == "__main__":
    run_parts(edges, likelihood, speed, growth)
