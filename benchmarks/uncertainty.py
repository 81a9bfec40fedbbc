"""Disease maps beside the BYM model, and how often local intervals cover.

python -m benchmarks.uncertainty [held_out known_risks cities speed]
"""

import sys

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import mean_poisson_deviance

from benchmarks.common import best_time, data_file, show
from sklearn_graphlearn import (
    Graph,
    KNNGraph,
    LabeledGraph,
    NetworkLassoPoissonRegressor,
    NetworkLassoRegressor,
    RegularizationPath,
)
from testbed.disease_maps import fit_bym, log_risks
from testbed.local_truth import city_with_truth

MAPS = "scotland", "tokyo", "glasgow", "nc_sids"
CITY = KNNGraph(["lat", "lon"], metric="haversine")


def read_map(name):
    """Return a map's table, its features with a dummy for each later year, and its borders."""
    table = pd.read_csv(data_file(f"areal/{name}.csv"))
    edges = pd.read_csv(data_file(f"areal/{name}_edges.csv"))
    X = table.loc[:, :"area"]
    if "year" in table:
        X = X.join(pd.get_dummies(table["year"], prefix="year", drop_first=True))
    return table, X, Graph.from_edgelist(edges, nodes=table["area"].unique())


def fit_both(graph, X, counts, exposure):
    """Return the default path, and BYM's means and variances of the log rates."""
    lasso = NetworkLassoPoissonRegressor(graph=LabeledGraph(graph, "area"), shared="all")
    path = RegularizationPath(lasso).fit(X, counts / exposure, sample_weight=exposure)
    features = X.drop(columns="area").to_numpy(float)
    features = (features - features.mean(axis=0)) / features.std(axis=0)
    return path, *fit_bym(graph, graph.nodes.get_indexer(X["area"]), features, counts, exposure)


def held_out(n_draws=10):
    for name in MAPS:
        table, X, graph = read_map(name)
        exposure, results = table["exposure"].to_numpy() / 2, []
        for seed in range(n_draws):
            seen = np.random.default_rng(seed).binomial(table["count"], 0.5)
            unseen = table["count"].to_numpy() - seen
            path, bym, _ = fit_both(graph, X, seen, exposure)
            rates = path.predict(X), np.exp(bym)
            lower, upper = path.predict_interval(X, 0.9, exposure).T
            is_covered = (lower <= unseen / exposure) & (unseen / exposure <= upper)
            deviances = [mean_poisson_deviance(unseen, rate * exposure) for rate in rates]
            results.append([*deviances, is_covered.mean()])
        ours, bym, covered = np.mean(results, axis=0)
        yield {"map": name, "ours": ours, "BYM": bym, "ratio": ours / bym, "covered": covered}


def known_risks(n_draws=10):
    for name in MAPS:
        table, _, graph = read_map(name)
        table = table.drop_duplicates("area")
        expected = table["exposure"].to_numpy() * table["count"].sum() / table["exposure"].sum()
        centres = table.iloc[:, -4:-2].to_numpy()
        for kind in "smooth", "independent", "regions", "hot spots":
            draws = []
            for seed in range(200, 200 + n_draws):
                rng = np.random.default_rng(seed)
                truth = log_risks(kind, graph, centres, rng)
                counts = rng.poisson(expected * np.exp(truth))
                draws.append(score_map(graph, table[["area"]], counts, expected, truth))
            means = pd.DataFrame(draws).mean()
            flags = means[["flagged", "false flags"]] if kind == "hot spots" else {}
            ratio = {"error / BYM's": means["error"] / means["BYM's error"]}
            yield {"map": name, "risks": kind, **ratio, **means[["covered", "by BYM"]], **flags}


def score_map(graph, X, counts, expected, truth):
    path, bym, variances = fit_both(graph, X, counts, expected)
    estimate, lower, upper = np.log(path.local_summary(X).xs("mean", level="term").to_numpy().T)
    is_flagged, is_hot = path.exceedance(X, 1.5) > 0.95, truth > 1
    return {
        "error": np.sqrt(np.mean((estimate - truth) ** 2)),
        "BYM's error": np.sqrt(np.mean((bym - truth) ** 2)),
        "covered": np.mean((lower <= truth) & (truth <= upper)),
        "by BYM": np.mean(np.abs(bym - truth) <= 1.645 * np.sqrt(variances)),
        "flagged": is_flagged[is_hot].mean() if is_hot.any() else np.nan,
        "false flags": is_flagged[~is_hot].mean(),
    }


def cities(n_draws=4):
    for kind in "regions", "smooth":
        for n_rows, noise in (500, 20), (2000, 20), (2000, 60), (8000, 20):
            draws = []
            for seed in range(200, 200 + n_draws):
                X, y, truth = city_with_truth(kind, n_rows + 500, noise, seed)
                path = RegularizationPath(NetworkLassoRegressor(graph=CITY))
                table = path.fit(X[:n_rows], y[:n_rows]).local_summary(X)
                table = table.join(truth.stack().rename_axis(["row", "term"]).rename("truth"))
                is_new = table.index.get_level_values("row") >= n_rows
                is_mean = table.index.get_level_values("term") == "mean"
                table = table.assign(what=np.select([~is_mean, is_new], ["slopes", "new"], "means"))
                draws.append(table.dropna().groupby(["what", "term"]).apply(score_intervals))
            means = pd.concat(draws).groupby("what").mean().stack()
            yield {"city": kind, "rows": n_rows, "noise": noise} | {
                " ".join(name): value for name, value in means.items()
            }


def score_intervals(table):
    """The share covered, and the mean width over that which would cover 90% of the errors."""
    needed = 2 * (table["estimate"] - table["truth"]).abs().quantile(0.9)
    is_covered = table["truth"].between(table["lower"], table["upper"])
    widths = table["upper"] - table["lower"]
    return pd.Series({"covered": is_covered.mean(), "width": widths.mean() / needed})


def speed():
    table = pd.read_csv(data_file("spatial/king_county.csv"))
    X, y = table.drop(columns=["target", "fold"]), table["target"]
    for alpha, shared in (0.1, None), (0.5, None), (10, None), (0.5, "all"):
        model = NetworkLassoRegressor(alpha, graph=CITY, shared=shared)
        fit = best_time(lambda: clone(model).fit(X, y))[0]  # noqa: B023
        both = best_time(lambda: clone(model).fit(X, y).local_summary(X), 2)[0]  # noqa: B023
        yield {"alpha": alpha, "shared": str(shared), "fit (s)": fit, "fits": both / fit - 1}


if __name__ == "__main__":
    for name in sys.argv[1:] or ["held_out", "known_risks", "cities", "speed"]:
        show(name, list(globals()[name]()))
