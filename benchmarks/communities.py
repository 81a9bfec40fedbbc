"""SVMConeCommunities' accuracy, speed and memory: python -m benchmarks.communities [PART ...]"""

import time
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import psutil

from benchmarks.common import best_time, data_file, run_parts, show
from benchmarks.community_peers import PEERS, smoothed_k_means
from sklearn_graphlearn import SVMConeCommunities
from sklearn_graphlearn.datasets import make_overlapping_communities
from sklearn_graphlearn.metrics import membership_error, overlapping_nmi
from testbed.communities import (
    connectivity_error,
    cover_agreement,
    label_agreement,
    make_uneven_degrees,
    read_attributes,
    read_real,
    with_cliques,
)

SUITES = {
    "partitions": "karate football school_w email_eu ukfaculty_dir_w citeseer pubmed wiki_dir "
    "lastfm fb_pages github",
    "LFR": "lfr_mu6 lfr_o10_mu3 lfr_o20x4_mu3 lfr_o50_mu1",
    "DBLP": "dblp_a dblp_b dblp_c",
    "Facebook": "fb_0 fb_107 fb_348 fb_414 fb_686 fb_1684 fb_1912",
    "others": "cora polblogs author_venue_bip as_internet",
    "later": "krogan_w fly_dir_w walmart_w pbmc_w acm_attr caltech_attr",
}


def fit(graph, n_communities, random_state=0, **parameters):
    return SVMConeCommunities(n_communities, random_state=random_state, **parameters).fit(graph)


def load_graph(name):
    return read_real(data_file(f"graphs/{name}.npz"))


def sampled():
    rows = []
    for degree in (50, 100, 250, 500):
        graphs = [make_uneven_degrees(degree, seed) for seed in range(3)]
        for method in ("robust", "paper"):
            figures = []
            for data in graphs:
                model = fit(data.adjacency, 3, method=method)
                errors = membership_error(data.memberships, model.memberships_, per_node=True)
                hung = fit(with_cliques(data.adjacency, 2), 3, method=method).memberships_[:5000]
                hung_error = membership_error(data.memberships, hung)
                figures.append(
                    [errors.mean(), errors.max(), hung_error, connectivity_error(model, data)]
                )
            mean, largest, hung_error, b_error = np.mean(figures, axis=0)
            rows.append(
                {
                    "method": method,
                    "degree": degree,
                    "mean": mean,
                    "largest": largest,
                    "mean * sqrt(degree)": mean * degree**0.5,
                    "largest * sqrt(degree)": largest * degree**0.5,
                    "with cliques": hung_error,
                    "B": b_error,
                }
            )
    rows.sort(key=lambda row: row["method"], reverse=True)
    show("DCMMSB: l1 error a node; by the guarantee, largest * sqrt(degree) stays bounded", rows)


def compare(methods):
    """Each method's overlapping NMI and processor time on each graph, as means over its seeds."""
    for name in ("football", "polblogs"):  # compile
        fit(load_graph(name)[0], "auto")
    scores, times = [], []
    for suite, names in SUITES.items():
        for name in names.split():
            adjacency, cover = load_graph(name)
            for table in (scores, times):
                table.append({"suite": suite, "graph": name, "K": cover.shape[1]})
            for method, runs in methods.items():
                start = time.process_time()
                found = [run(adjacency, cover.shape[1]) for run in runs]
                times[-1][method] = (time.process_time() - start) / len(runs)
                scores[-1][method] = np.mean([cover_agreement(cover, each) for each in found])
    for title, rows, summaries in [("NMI", scores, ["mean", "min"]), ("Seconds", times, ["sum"])]:
        show(title, rows)
        table = pd.DataFrame(rows)
        table = pd.concat([table, table.assign(suite="all")])
        suites = table.groupby("suite", sort=False)[list(methods)]
        for summary in summaries:
            show(f"{title}: the {summary}", suites.agg(summary).reset_index())


def real():
    def ours(seed, size=None, **options):
        return lambda graph, k: fit(graph, size or k, seed, **options).memberships_

    compare(
        {
            "auto": [ours(seed, "auto") for seed in range(2)],
            "fine": [ours(0, "auto", level="fine")],
            "true K": [ours(seed) for seed in range(2)],
        }
    )
    arrows, cover = read_real(data_file("graphs/fly_dir_w.npz"), directed=True)
    found = {size: fit(arrows, size).labels_ for size in (cover.shape[1], "auto")}
    rows = [{"K": size, "AMI": label_agreement(cover, it)} for size, it in found.items()]
    show("fly_dir_w, with its arrows", rows)


def attributes():
    rows = []
    for name in "acm_attr", "caltech_attr":
        (adjacency, cover), X = load_graph(name), read_attributes(data_file(f"graphs/{name}.npz"))
        shuffled, k = X[np.random.default_rng(0).permutation(X.shape[0])], cover.shape[1]
        fits = {"none": (k, None), "with": (k, X), "shuffled": (k, shuffled), "auto": ("auto", X)}
        row = {"graph": name}
        for label, (size, given) in fits.items():
            models = (SVMConeCommunities(size, random_state=seed) for seed in range(3))
            found = (model.fit_predict(adjacency, attributes=given) for model in models)
            row[label] = np.mean([label_agreement(cover, labels) for labels in found])
        for count in 0, 1, 2, 4:
            labels = smoothed_k_means(adjacency, X, k, count)
            row[f"k-means, {count}"] = label_agreement(cover, labels)
        rows.append(row)
    show("Adjusted mutual information with attributes; k-means after so many smoothings", rows)


def seeds():
    rows = []
    for name in " ".join(names for suite, names in SUITES.items() if suite != "LFR").split():
        adjacency = load_graph(name)[0]
        counts = [fit(adjacency, "auto", seed).n_communities_ for seed in range(10)]
        rows.append({"graph": name, "fewest": min(counts), "most": max(counts)})
    n_steady = sum(row["most"] <= 1.5 * row["fewest"] for row in rows)
    show(f"K over ten seeds: within a factor 1.5 on {n_steady} of {len(rows)} graphs", rows)


def peers():
    compare({name: [peer] for name, peer in PEERS.items()})


def many():
    rows = []
    for size in (50, 100, 200, 400):
        data = make_overlapping_communities(
            20_000,
            size,
            mean_degree=20,
            connectivity=0.2 / size,
            concentration=0.2 / size,
            random_state=0,
        )
        fit(data.adjacency, size)  # loads the kernels
        tracemalloc.start()
        start, model = time.process_time(), fit(data.adjacency, size)
        seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        score = overlapping_nmi(data.memberships, model.memberships_)
        rows.append({"K": size, "seconds": seconds, "peak, MB": peak / 1e6, "NMI": score})
    show("20,000 nodes and 200,000 edges", rows)


def speed():
    def make(**parameters):
        return make_overlapping_communities(100_000, 10, random_state=0, **parameters).adjacency

    random = np.random.default_rng(0)
    clear = make(connectivity=0.02)
    graphs = {
        "B = 0.02 off the diagonal": clear,
        "B = 0.1, near the noise": make(connectivity=0.1),
        "disjoint": make(connectivity=0.02, concentration=1e-5),
        "power-law degrees": make(connectivity=0.02, degrees=1 + random.pareto(1.5, 100_000)),
        "2 hanging cliques": with_cliques(clear, 2),
        "30 hanging cliques": with_cliques(clear, 30),
    }
    rows = []
    for name, adjacency in graphs.items():
        dense = random.random((adjacency.shape[0], 10))
        product = best_time(lambda a=adjacency, x=dense: a @ x, repeat=9)[0]
        rows.append({"graph": name, "product, s": product})
        for n_jobs in (1, 2):
            seconds = best_time(lambda a=adjacency, n=n_jobs: fit(a, 10, n_jobs=n))[0]
            rows[-1][f"n_jobs={n_jobs}"] = seconds / product
    show("100,000 nodes, 1.5 million edges, K = 10: a fit in SciPy products", rows)


def memory():
    adjacency = make_overlapping_communities(
        1_000_000, 10, mean_degree=20, connectivity=0.02, random_state=0
    ).adjacency
    before = psutil.Process().memory_info().rss
    tracemalloc.start()
    seconds = best_time(lambda: fit(adjacency, 10), repeat=1)[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    row = {
        "seconds": seconds,
        "the fit's peak, GB": peak / 1e9,
        "with the process": (before + peak) / 1e9,
    }
    show("A million nodes, ten million edges, K = 10", [row])


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # some graphs have fewer clear communities than true ones
    run_parts(sampled, real, peers, attributes, seeds, many, speed, memory)
