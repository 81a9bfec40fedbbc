"""How well `ConvexClustering` chooses by itself, and how long it takes beside HDBSCAN.

Run ``python -m benchmarks.clustering [nulls] [accuracy] [maps] [speed] [--rows N ...]``.
"""

import argparse
import time
import timeit

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter
from sklearn import datasets
from sklearn.cluster import HDBSCAN, AgglomerativeClustering, KMeans, SpectralClustering
from sklearn.feature_extraction.image import grid_to_graph
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.preprocessing import scale

from benchmarks.common import data_file, show
from sklearn_graphlearn import ConvexClustering, Graph, LabeledGraph
from testbed.clusters import GROUPS, NULLS

SEEDS = range(100, 105)
MAKERS = {
    "moons": lambda n, seed: datasets.make_moons(n, noise=0.08, random_state=seed),
    "circles": lambda n, seed: datasets.make_circles(n, noise=0.05, factor=0.5, random_state=seed),
    "blobs": lambda n, seed: datasets.make_blobs(n, centers=5, random_state=seed),
}
WIDE = {
    f"{centers} blobs in {width} columns": lambda n, seed, width=width, centers=centers: (
        datasets.make_blobs(n, width, centers=centers, random_state=seed)
    )
    for width, centers in [(5, 10), (10, 20), (50, 10)]
}


def shapes():
    """New draws of the kinds of data on which the rule was chosen."""
    for name, draw in GROUPS.items():
        yield name, [draw(np.random.default_rng(seed)) for seed in SEEDS]


def suite():
    """scikit-learn's data, each kind with its draws."""
    for name in ["iris", "wine", "digits", "breast_cancer"]:
        yield name, [getattr(datasets, f"load_{name}")(return_X_y=True)]
    for name, make in MAKERS.items():
        yield name, [make(1000, seed) for seed in SEEDS]


def overlapping():
    """Tables whose groups overlap."""
    for name, group in [("sachs", "x_condition"), ("tcga", "x_subtype")]:
        table = pd.read_csv(data_file(f"covariance/{name}.csv"))
        yield name, [(table.filter(like="y_").to_numpy(), table[group].to_numpy())]


def scores(X, truth):
    """The adjusted Rand index of each method. Peers get standardised columns."""
    Z, k = scale(X), len(set(truth))
    by_silhouette = max(
        (KMeans(count, n_init=3, random_state=0).fit_predict(Z) for count in range(2, 16)),
        key=lambda labels: silhouette_score(Z, labels, sample_size=2000, random_state=0),
    )
    spectral = SpectralClustering(k, affinity="nearest_neighbors", random_state=0)
    found = {
        "ours": ConvexClustering().fit_predict(X),
        "HDBSCAN": HDBSCAN(min_cluster_size=15, copy=True).fit_predict(Z),
        "k-means by silhouette": by_silhouette,
        "ours, given k": ConvexClustering(n_clusters=k).fit_predict(X),
        "spectral, given k": spectral.fit_predict(Z),
    }
    return {name: adjusted_rand_score(truth, labels) for name, labels in found.items()}


def accuracy():
    parts = {"scikit-learn's": suite(), "Overlapping": overlapping(), "Generated": shapes()}
    for title, kinds in parts.items():
        rows = []
        for name, draws in kinds:
            table = pd.DataFrame([scores(*draw) for draw in draws])
            rows.append({"data": name, **table.mean(), "our worst draw": table["ours"].min()})
        show(title, [*rows, {"data": "mean", **pd.DataFrame(rows).mean(numeric_only=True)}])


def nulls():
    rows = []
    for name, draw in NULLS.items():
        clouds = (draw(np.random.default_rng(seed)) for seed in range(100, 200))
        n_split = sum(ConvexClustering().fit(X).n_clusters_ > 1 for X in clouds)
        rows.append({"cloud": name, "split, of 100": n_split})
    show("One cloud", rows)


def maps(side=30):
    """The variance left inside regions of a grid, over that which constrained Ward leaves."""
    grid = LabeledGraph(Graph(side**2, Graph.grid((side, side)).edges), 0)
    kinds = {
        "smooth": lambda fields, noise: fields,
        "noisy": lambda fields, noise: fields + noise,
        "skewed": lambda fields, noise: np.exp(fields + 0.7 * noise)[:, :1],
    }

    def ratio(make, count, seed):
        fields, noise = np.random.default_rng(seed).normal(size=(2, side, side, 2))
        fields = scale(gaussian_filter(fields, (3, 3, 0)).reshape(-1, 2))
        values = pd.DataFrame(scale(make(fields, noise.reshape(-1, 2))))
        ours = ConvexClustering(n_clusters=count, graph=grid).fit_predict(np.c_[: side**2, values])
        ward = AgglomerativeClustering(count, connectivity=grid_to_graph(side, side))
        ours, theirs = (
            np.mean((values - values.groupby(labels).transform("mean")).to_numpy() ** 2)
            for labels in (ours, ward.fit_predict(values))
        )
        return ours / theirs

    rows = []
    for name, make in kinds.items():
        ratios = [ratio(make, count, seed) for count in (5, 12, 40) for seed in SEEDS]
        rows.append({"values": name, "mean": np.mean(ratios), "worst": max(ratios)})
    show("Variance left, over Ward's", rows)


def processor_time(model, X):
    """The lesser of two fits, which leaves compilation out."""
    return min(timeit.repeat(lambda: model.fit(X), timer=time.process_time, number=1, repeat=2))


def speed(sizes):
    rows = []
    for size in sizes:
        for name, make in (MAKERS | WIDE).items():
            X, truth = make(size, SEEDS[0])
            model = ConvexClustering()
            ours, theirs = processor_time(model, X), processor_time(HDBSCAN(copy=True), X)
            index = np.round(adjusted_rand_score(truth, model.labels_), 2)
            facts = {"data": name, "rows": size, "index": index}
            rows.append(facts | {"ours, s": ours, "HDBSCAN, s": theirs, "ratio": ours / theirs})
    show("Processor time", rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["nulls", "accuracy", "maps", "speed"])
    parser.add_argument("--rows", nargs="+", type=int, default=[10_000])
    arguments = parser.parse_args()
    for part in nulls, accuracy, maps:
        if part.__name__ in arguments.parts:
            part()
    if "speed" in arguments.parts:
        speed(arguments.rows)
