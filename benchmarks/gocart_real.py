"""Go-CART on real tables: held-out likelihood, the graphs that it reports, and chance findings.

python -m benchmarks.gocart_real [likelihoods] [graphs] [missing_values] [differences]
    [false_splits]
"""

import time

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.signal import lfilter
from scipy.special import expit, gammaln
from scipy.stats import t as student
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler

from benchmarks.common import data_file, run_parts, show
from sklearn_graphlearn import Gaussianizer, GoCARTGraphRegressor, StableGraphicalLasso

# A table, and for a series the share of its dates at which a test of the next fifth starts.
SERIES = [(name, cut) for name in ("chicago", "stocks", "ff30", "sp20") for cut in (0.4, 0.6, None)]
TASKS = [(name, None) for name in ("sachs", "bfi", "dass", "tcga", "hads", "wine")] + SERIES
SET_ASIDE = "hads", "wine", "sp20"  # no default was chosen with these in view


def load(name, cut=None, noise=True):
    """Training X and Y, and test X and Y. Noise on whole numbers keeps ties from earning nats."""
    table = pd.read_csv(data_file(f"covariance/{name}.csv"))
    if "x_date" in table:
        table["x_date"] = pd.to_datetime(table["x_date"])
    if cut:
        table = table.assign(test=table.index >= cut * len(table))[: int((cut + 0.2) * len(table))]
    X, Y, is_test = table.filter(regex="^x_"), table.filter(regex="^y_"), table["test"] == 1
    is_whole = noise & (Y.fillna(0) % 1 == 0).all().to_numpy()
    Y = Y + is_whole * np.random.default_rng(0).uniform(-0.5, 0.5, Y.shape)
    return X[~is_test], Y[~is_test], X[is_test], Y[is_test]


def ridge_and_one_graph(X, Y, X_test, Y_test):
    """The score of a ridge mean with one cross-validated graphical lasso of its residuals."""
    both = pd.concat([X, X_test])
    dates = {name: both[name].astype("int64") for name in both.select_dtypes("datetime")}
    columns = pd.get_dummies(both.assign(**dates)).to_numpy(float)
    A, A_test = np.split(StandardScaler().fit(columns[: len(X)]).transform(columns), [len(X)])
    mean = RidgeCV(np.geomspace(1e-2, 1e5, 22)).fit(A, Y)
    residuals, new = Y.to_numpy() - mean.predict(A), Y_test.to_numpy() - mean.predict(A_test)
    scale = residuals.std(axis=0)
    search = GridSearchCV(StableGraphicalLasso(), {"alpha": np.geomspace(1e-4, 0.5, 16)})
    return search.fit(residuals / scale).score(new / scale) - np.log(scale).sum()


def garch_deviations(y, n):
    """One step ahead, under the GARCH(1, 1) with Student noise that fits the first n values."""

    def deviations(raw):
        lasting, share = expit(raw[:2])
        a, b, usual = lasting * share, lasting * (1 - share), y[:n].var() * np.exp(raw[2])
        return np.sqrt(usual + lfilter([0, a], [1, -b], y**2 - usual))

    def cost(raw):
        freedom = 2 + np.exp(raw[3])
        scales = deviations(raw)[:n] * np.sqrt(1 - 2 / freedom)
        return -student.logpdf(y[:n], freedom, scale=scales).mean()

    return deviations(minimize(cost, [3, -2.5, 0, 1.5], bounds=[(-6, 6)] * 4).x)


def dcc_garch(Y, Y_test):
    """The score of Engle's dynamic correlations with Student rows, one step ahead.

    Its rates, the shrinkage of its target and its tails suit the last quarter of the training rows.
    """
    (n, p), rows = Y.shape, (pd.concat([Y, Y_test]) - Y.mean()).to_numpy()
    deviations = np.column_stack([garch_deviations(y, n) for y in rows.T])
    Z = rows / deviations

    def scores(start, stop, a, b, shrinkage):
        target = np.corrcoef(Z[:start].T)
        usual = (target.sum() - p) / (p * p - p)
        target = (1 - shrinkage) * target + shrinkage * (usual + (1 - usual) * np.eye(p))
        Q = target + lfilter([0, a], [1, -b], Z[:stop, :, None] * Z[:stop, None] - target, axis=0)
        Q, z = Q[start:], Z[start:stop] * np.sqrt(Q[start:].diagonal(axis1=1, axis2=2))
        distances = np.sum(z * np.linalg.solve(Q, z[..., None])[..., 0], axis=1)
        log_det = np.linalg.slogdet(Q)[1] - np.log(Q.diagonal(axis1=1, axis2=2)).sum(axis=1)
        return {
            v: np.mean(-(v + p) / 2 * np.log1p(distances / (v - 2)) - log_det / 2)
            + gammaln((v + p) / 2)
            - gammaln(v / 2)
            - p / 2 * np.log((v - 2) * np.pi)
            for v in (4, 6, 8, 11, 15, 20, 30)
        }

    rates = (0, 0), (0.002, 0.99), (0.005, 0.98), (0.005, 0.992), (0.01, 0.98), (0.02, 0.95)
    trials = {
        (*pair, shrinkage, freedom): score
        for pair in rates
        for shrinkage in (0, 0.1, 0.25, 0.5)
        for freedom, score in scores(3 * n // 4, n, *pair, shrinkage).items()
    }
    *best, freedom = max(trials, key=trials.get)
    return scores(n, len(Z), *best)[freedom] - np.log(deviations[n:]).sum(axis=1).mean()


def likelihoods():
    GoCARTGraphRegressor().fit(*load("bfi")[:2])  # compiles
    rows = []
    for name, cut in TASKS:
        X, Y, *test = task = load(name, cut)
        pooled, start = ridge_and_one_graph(*task), time.process_time()
        model = GoCARTGraphRegressor().fit(X, Y)
        row = {"table": name, "cut": cut, "seconds": time.process_time() - start}
        row |= {"leaves": model.n_leaves_, "pooled": pooled}
        row["defaults"] = model.score(*test) - pooled
        row["transformed"] = model.set_params(transformer=Gaussianizer()).fit(X, Y).score(*test)
        row["transformed"] -= pooled
        if name in ("stocks", "ff30", "sp20"):
            row["DCC-GARCH"] = dcc_garch(Y, test[1]) - pooled
        rows.append(row)
    show("Held-out nats a row, above a ridge mean with one pooled graph", rows)
    table = pd.DataFrame(rows)
    gains = table.groupby(table["table"].isin(SET_ASIDE).rename("set aside"))
    show("In all", gains[["defaults", "transformed"]].agg(["median", "min"]).reset_index())


def graphs():
    """The edges that are reported, beside those of the lasso that predicts."""
    rows = []
    for name in "sachs", "bfi", "dass", "tcga", "hads", "wine", "stocks", "ff30", "sp20":
        model = GoCARTGraphRegressor().fit(*load(name, noise=False)[:2])
        row = {"table": name, "leaves": model.n_leaves_}
        for label, fdr in ("reported", "auto"), ("the lasso's", None):
            edges = pd.concat(model.edge_summary(leaf, fdr=fdr) for leaf in range(model.n_leaves_))
            row[label] = len(edges) / model.n_leaves_
            if name == "stocks":
                sectors = (edges[end].str.split("_").str[1] for end in ("source", "target"))
                row[f"{label}, within a sector"] = next(sectors).eq(next(sectors)).mean()
        rows.append(row)
    show("Edges a leaf", rows)


def missing_values():
    X, Y, *test = load("bfi")
    whole, rows = GoCARTGraphRegressor().fit(X, Y).score(*test), []
    for rng in map(np.random.default_rng, range(5)):
        tables = (table.mask(rng.random(table.shape) < 0.15) for table in (X, Y))
        rows.append({"loss": whole - GoCARTGraphRegressor().fit(*tables).score(*test)})
    show("bfi without 15% of its cells", pd.DataFrame(rows).agg(["mean", "max"]).reset_index())


def differences(n_runs=20):
    """Random halves, told apart by their means; in one, an item may gain 0.4 of another."""
    rows = []
    for name in "bfi", "dass":
        Y, runs = load(name)[1].to_numpy(float), []
        for rng in map(np.random.default_rng, range(n_runs)):
            half, pair = rng.integers(2, size=(len(Y), 1)), rng.choice(Y.shape[1], 2, replace=False)
            planted = Y + half
            planted[:, pair[0]] += 0.4 * half[:, 0] * Y[:, pair[1]]
            same, other = (
                GoCARTGraphRegressor(max_depth=1).fit(half, Z).edge_differences(0, 1)
                for Z in (Y + half, planted)
            )
            runs.append([len(same) > 0, sorted(pair) in other.iloc[:, :2].to_numpy().tolist()])
        listed, found = np.sum(runs, axis=0)
        rows.append({"table": name, "runs": n_runs, "list any edge": listed, "find it": found})
    show("Edge differences between random halves, and with one planted", rows)


def false_splits(n_runs=1000):
    X, Y = load("sachs")[:2]
    model, levels, gains = GoCARTGraphRegressor(1, max_depth=1, shrinkage=0), [0.01, 0.001], []
    for rng in map(np.random.default_rng, range(n_runs)):
        model.set_params(significance=levels[0]).fit(X.iloc[rng.permutation(len(X))], Y)
        gains += [split.gain for split in model.tree_.splits if split]
    rows = [{"level": it, "runs": n_runs, "split": np.sum(gains > -np.log(it))} for it in levels]
    show("Sachs with shuffled conditions", rows)


if __name__ == "__main__":
    run_parts(likelihoods, graphs, missing_values, differences, false_splits)
