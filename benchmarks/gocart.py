"""Go-CART on simulations and on the climate.

python -m benchmarks.gocart [regions] [no_change] [common_factor] [normal_rows] [chain]
    [climate_likelihood] [climate_findings] [shapes]
"""

import warnings
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from sklearn.covariance import GraphicalLasso

from benchmarks.common import best_time, run_parts, show
from sklearn_graphlearn import Gaussianizer, GoCARTGraphRegressor, StableGraphicalLasso
from sklearn_graphlearn.datasets import make_drifting_graphs, make_graph_regions
from sklearn_graphlearn.metrics import edge_precision_recall_f1
from testbed.gocart import (
    NO_CHANGE,
    climate,
    climate_gain,
    common_factor_f1,
    mixed,
    reported,
    score_regions,
    with_step,
)

PAPER = {"criterion": "heldout", "splitter": "dyadic"}


def reference_tree(X, Y, held_out, low, high):
    """The leaves of the greedy held-out dyadic tree on scikit-learn's solver, with three alphas."""

    def risk(rows):
        training, scored = Y[rows & ~held_out], Y[rows & held_out]
        if min(len(training), len(scored)) < 10:
            return np.inf
        fits = (GraphicalLasso(alpha).fit(training) for alpha in (0.03, 0.1, 0.3))
        return -len(scored) * max(fit.score(scored) for fit in fits)

    middle = (low + high) / 2
    risks = [risk(left) + risk(~left) for left in (middle >= X).T]
    if min(risks) >= risk(np.ones(len(X), bool)):
        return 1
    cut = np.arange(len(middle)) == np.argmin(risks)
    left = (middle >= X)[:, cut].ravel()
    sides = (left, low, np.where(cut, middle, high)), (~left, np.where(cut, middle, low), high)
    return sum(reference_tree(X[rows], Y[rows], held_out[rows], *box) for rows, *box in sides)


def regions(n_runs=5):
    rows = []
    settings = [
        ("test", "dyadic"),
        ("test", "best"),
        ("heldout", "dyadic"),
        ("penalized", "dyadic"),
    ]
    for criterion, splitter in settings:
        options = {"criterion": criterion, "splitter": splitter}
        count = 4 * n_runs if criterion == "test" else n_runs
        runs = pd.DataFrame([score_regions(seed, **options) for seed in range(count)])
        rows.append({**options, "runs": count, **runs.mean(), "seconds": runs["seconds"].median()})
    show("22 regions", rows)

    data = make_graph_regions(random_state=0)
    X, Y, held_out = data.data, data.target, np.arange(20_000) % 2 == 0
    ours = best_time(lambda: GoCARTGraphRegressor(splitter="dyadic").fit(X, Y))[0]
    with warnings.catch_warnings(action="ignore"):
        theirs, leaves = best_time(lambda: reference_tree(X, Y, held_out, X.min(0), X.max(0)), 1)
    row = {"ours, s": ours, "theirs, s": theirs, "their leaves": leaves, "ratio": theirs / ours}
    show("Against the held-out tree on scikit-learn's GraphicalLasso", [row])


def no_change(n_runs=20):
    """Each kind of rows with one true graph; and the same with a step of three deviations."""
    rows = []
    for kind, draw in NO_CHANGE.items():
        runs = []
        for X, Y in map(draw, map(np.random.default_rng, range(100, 100 + n_runs))):
            plain, stepped = (GoCARTGraphRegressor().fit(X, Z) for Z in (Y, with_step(kind, X, Y)))
            runs.append([plain.n_leaves_ > 1, stepped.n_leaves_ > 1, stepped.n_leaves_ == 2])
        counts = zip(["split", "step found", "just two leaves"], np.sum(runs, axis=0), strict=True)
        rows.append({"rows": kind, **dict(counts)})
    show(f"Of {n_runs} runs", rows)


def common_factor():
    scores = pd.DataFrame({"F1": map(common_factor_f1, range(100, 110))})
    show("Under a common factor, 500 rows", scores.agg(["mean", "min"]).reset_index())


def normal_rows():
    """What Student leaves and the transformer cost where neither is needed."""
    rows = []
    for n, p in (200, 10), (1000, 30), (5000, 10):
        rng = np.random.default_rng(0)
        X, Y = rng.uniform(size=(n + 5000, 2)), mixed(rng.normal(size=(n + 5000, p)))
        Y[X[:, 0] > 0.5] *= 2
        normal, student, transformed = (
            GoCARTGraphRegressor(**options).fit(X[:n], Y[:n]).score(X[n:], Y[n:])
            for options in ({"distribution": "gaussian"}, {}, {"transformer": Gaussianizer()})
        )
        losses = {"defaults": normal - student, "transformed": normal - transformed}
        rows.append({"rows": n, "outputs": p} | losses)
    show("Nats a row lost on normal rows", rows)


def kernel_smoothed(Y, bandwidth, alphas, block=25):
    """For each alpha, a graphical lasso of the Gaussian-weighted covariance at each block."""
    blocks = Y.reshape(-1, block, Y.shape[1])
    scatter = blocks.transpose(0, 2, 1) @ blocks / block
    smoothed = gaussian_filter1d(scatter, bandwidth / block, axis=0)
    for alpha in alphas:
        model = StableGraphicalLasso(alpha, covariance="precomputed")
        yield alpha, np.repeat([model.fit(sample).precision_ for sample in smoothed], block, axis=0)


def chain(n_runs=5):
    scores = {}
    for seed in range(n_runs):
        data = make_drifting_graphs(random_state=seed)
        X, Y, true = data.data, data.target, data.precisions[data.labels[::10]]
        for options in {"max_depth": 0}, {}, *({"fusion": value} for value in ("auto", 0.1)):
            model = GoCARTGraphRegressor(**options).fit(X, Y)
            found = reported(model, model.apply(X[::10]))
            scores.setdefault(str(options), []).append(edge_precision_recall_f1(true, found)[2])
        for bandwidth in 70, 100, 130:
            for alpha, found in kernel_smoothed(Y, bandwidth, (0.14, 0.16, 0.18)):
                f1 = edge_precision_recall_f1(true, found[::10])[2]
                scores.setdefault(f"kernel {bandwidth} rows, alpha {alpha}", []).append(f1)
    table = pd.DataFrame(scores).agg(["mean", "min", "max"]).T
    kernels = table.index.str.startswith("kernel")
    table = pd.concat([table[~kernels], table[kernels].nlargest(1, "mean")])
    show(f"Drifting chain, F1 over {n_runs} runs", table.reset_index(names="method"))


def climate_likelihood():
    settings = {}, {"split_on": "graph"}, PAPER, {"fusion": "auto"}
    for without in [], ["TMP", "DTR"]:  # the mean and the difference of TMN and TMX
        rows = [climate_gain(without, **options) for options in settings]
        show(f"Climate, odd years, without {without}", rows)


def climate_findings():
    """Is CO2 joined to sunlight only locally, and are the coasts' graphs sparser?"""
    X, Y, year = climate()
    X, Y = X[year >= 1996], Y[year >= 1996]
    sites = X.drop_duplicates()
    # Within about 300 km of the Pacific or the Gulf of Mexico.
    pacific = (sites["LONG"] < -116) & (sites["LAT"] < 39) | (sites["LONG"] < -119)
    coast = (pacific | (sites["LAT"] < 31) & (sites["LONG"] > -98)).to_numpy()
    sun = Y.columns.get_indexer(["GLO", "DIR"])
    rows = []
    for options, alpha in product([{"split_on": "graph"}, PAPER], ["auto", 0.1, 0.3]):
        tree = GoCARTGraphRegressor(alpha, **options).fit(X, Y)
        pooled = GoCARTGraphRegressor(alpha, max_depth=0).fit(X, Y)
        edges = tree.leaf_summary()["n_edges"].to_numpy()[tree.apply(sites)]
        graphs = reported(tree, range(tree.n_leaves_))
        rows.append(
            {
                "settings": str(options),
                "alpha": alpha,
                "leaves": tree.n_leaves_,
                "with CO2-sun": graphs[:, 0, sun].any(axis=1).sum(),
                "pooled has it": reported(pooled, [0])[0, 0, sun].any(),
                "pooled edges": pooled.leaf_summary()["n_edges"][0],
                "edges, coast": edges[coast].mean(),
                "inland": edges[~coast].mean(),
            }
        )
    show(f"The paper's climate findings ({coast.sum()} of {len(sites)} sites on a coast)", rows)


def shapes():
    rows = []
    sizes = [(50, 5, 2), (5000, 1, 3), (100, 300, 3), (3000, 300, 3), (5000, 20, 100)]
    for n, p, d in [*sizes, (20_000, 20, 10), (200_000, 20, 10)]:
        rng = np.random.default_rng(0)
        X, Y = rng.uniform(size=(n, d)), mixed(rng.normal(size=(n, p)))
        Y[X[:, 0] > 0.5] *= 3
        seconds, model = best_time(partial(GoCARTGraphRegressor().fit, X, Y), 2)
        shape = {"rows": n, "outputs": p, "covariates": d}
        rows.append({**shape, "seconds": seconds, "leaves": model.n_leaves_})
    show("One change of scale, in other shapes", rows)


if __name__ == "__main__":
    simulations = regions, no_change, common_factor, normal_rows, chain
    run_parts(*simulations, climate_likelihood, climate_findings, shapes)
