"""NetworkLassoNeighborhoods: what it recovers, what its intervals cover, its error and its cost.

python -m benchmarks.neighborhoods [cities] [nulls] [spots] [tables] [skater] [speed] [million]
"""

import resource
import signal
import sys
import time

import numpy as np
import pandas as pd
from libpysal.weights import W
from scipy import sparse
from sklearn import clone
from sklearn.cluster import KMeans
from sklearn.linear_model import RidgeCV
from sklearn.metrics import adjusted_rand_score, mean_squared_error
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from spreg.ols import BaseOLS
from spreg.skater_reg import Skater_reg

from benchmarks.common import show
from benchmarks.spatial_peers import LARGE, MAP, SMALL, Table, with_geometric_mean
from sklearn_graphlearn import NetworkLassoNeighborhoods, NetworkLassoRegressor
from sklearn_graphlearn.datasets import make_city
from testbed.regions import NULLS, SPOTS

LASSO = NetworkLassoRegressor(graph=MAP)
SKATER_SECONDS = 90


def timed(function, *args):
    start = time.process_time()
    result = function(*args)
    return time.process_time() - start, result


def cities():
    """Cities with sprawling neighbourhoods; a region's truth is the model of most of its rows."""
    kinds = [(3, 1000, "auto"), (5, 2000, "auto"), (10, 3000, "auto"), (20, 5000, "auto")]
    for count, n_rows, asked in [*kinds, (1, 2000, "auto"), (1, 2000, 5)]:
        scores, counts, covered, stability = [], [], [], []
        for seed in range(1000, 1020 if count > 1 else 1060):
            X, y, truth = make_city(
                n_rows, n_neighborhoods=count, irregular=True, return_truth=True, random_state=seed
            )
            model = NetworkLassoNeighborhoods(LASSO, asked).fit(X, y)
            found, table = model.apply(X), model.coef_summary(0.9)
            true = truth.models.to_numpy()[pd.crosstab(found, truth.labels).idxmax(axis=1)].ravel()
            scores.append(adjusted_rand_score(truth.labels, found))
            counts.append(model.n_clusters_)
            covered += list((table["lower"] <= true) & (true <= table["upper"]))
            stability += list(model.stability_)
        yield {
            "neighbourhoods": count,
            "sales": n_rows,
            "n_clusters": asked,
            "found": f"{min(counts)} to {max(counts)}",
            "adjusted Rand index": np.mean(scores),
            "worst": min(scores),
            "coverage": np.mean(covered),
            "stability": np.mean(stability),
        }


def nulls(n_runs=40):
    for name, draw in NULLS.items():
        counts = [
            NetworkLassoNeighborhoods(lasso, n_resamples=0).fit(*rows).n_clusters_
            for lasso, *rows in map(draw, range(100, 100 + n_runs))
        ]
        yield {"noise": name, f"divided, of {n_runs}": sum(count > 1 for count in counts)}


def spots(n_runs=20):
    """A spot is found if some region and it share over half of the rows that either has."""
    for name, draw in SPOTS.items():
        n_found = 0
        for lasso, X, y, weights, inside in map(draw, range(100, 100 + n_runs)):
            found = NetworkLassoNeighborhoods(lasso, n_resamples=0).fit(X, y, weights).apply(X)
            region = found == np.bincount(found[inside]).argmax()
            n_found += np.sum(region & inside) > np.sum(region | inside) / 2
        yield {"spot": name, f"found, of {n_runs}": n_found}


class Regionalizers:
    """Three ways to divide a spatial table into as many regions, and to predict its test rows."""

    def __init__(self, name):
        table = Table.read(name)
        self.X, self.y, self.tests = table.numbers, table.y.to_numpy(), table.tests()
        self.count = 6 if len(self.y) < 2000 else 12
        self.lasso, self.places = NetworkLassoRegressor(graph=table.graph), table.plane
        self.features = scale(self.X.drop(columns=table.graph.columns))

    def ours(self, test, n_resamples=0):
        model = NetworkLassoNeighborhoods(self.lasso, self.count, n_resamples=n_resamples)
        return model.fit(self.X[~test], self.y[~test]).predict(self.X[test])

    def k_means(self, test):
        centres = KMeans(self.count, n_init=10, random_state=0).fit(self.places[~test])
        return self._regress(centres.predict(self.places), test)

    def skater(self, test):
        """Its regions on our graph, with the sales at one place joined to each other."""
        mapper = clone(self.lasso.graph)
        nodes = mapper.build(mapper.read(self.X[~test]).keys)
        links = mapper.graph_.to_adjacency() + sparse.eye_array(mapper.graph_.n_nodes)
        links = (links[nodes][:, nodes] > 0) - sparse.eye_array(len(nodes))
        features, y = self.features[~test], self.y[~test, None]
        attributes = scale(np.hstack([y, features]))
        # It would drop the edge between two equal sales, and so cut the graph.
        attributes += np.random.default_rng(0).normal(0, 1e-6, attributes.shape)
        found = Skater_reg().fit(
            self.count,
            W.from_sparse(sparse.csr_matrix(links)),
            attributes,
            {"reg": BaseOLS, "y": y, "x": features},
            quorum=min(5 * (features.shape[1] + 1), len(y) // (2 * self.count)),
        )
        nearest = KNeighborsClassifier(1).fit(self.places[~test], found.current_labels_)
        return self._regress(nearest.predict(self.places), test)

    def error(self, predicted, test):
        return mean_squared_error(self.y[test], predicted) / self.y.var()

    def _regress(self, regions, test):
        """Fit a ridge regression, tuned by leaving one out, in each region."""
        predicted = np.empty(len(test))
        for region in np.unique(regions):
            rows = regions == region
            model = RidgeCV(np.logspace(-2, 3, 11))
            model.fit(self.features[rows & ~test], self.y[rows & ~test])
            predicted[rows] = model.predict(self.features[rows])
        return predicted[test]


def tables():
    rows = []
    for name in SMALL + LARGE:
        table = Regionalizers(name)
        ours, theirs = (
            np.mean([table.error(method(test), test) for test in table.tests])
            for method in (table.ours, table.k_means)
        )
        rows.append({"table": name, "ours": ours, "k-means": theirs, "ratio": ours / theirs})
    return with_geometric_mean(rows)


def skater():
    """Fold 0 alone, from the smallest table up to the first on which SKATER runs out of time."""

    def stop(*_):
        raise TimeoutError

    signal.signal(signal.SIGPROF, stop)
    for name in SMALL + LARGE:
        table = Regionalizers(name)
        test = table.tests[0]
        table.ours(test)
        seconds, predicted = timed(table.ours, test, 20)
        row = {"table": name, "ours": table.error(predicted, test), "our seconds": seconds}
        try:
            signal.setitimer(signal.ITIMER_PROF, SKATER_SECONDS)
            seconds, predicted = timed(table.skater, test)
        except TimeoutError:
            yield row
            return
        except ValueError:  # it gives up where a cut raises its score
            yield row
            continue
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        yield row | {"SKATER": table.error(predicted, test), "its seconds": seconds}


def speed():
    table = Regionalizers("king_county")
    models = {
        "one network lasso": LASSO,
        "neighbourhoods": NetworkLassoNeighborhoods(LASSO),
        "n_clusters=12": NetworkLassoNeighborhoods(LASSO, 12),
        "n_resamples=0": NetworkLassoNeighborhoods(LASSO, n_resamples=0),
    }
    times = []
    for name, model in models.items():
        times.append(min(timed(model.fit, table.X, table.y)[0] for _ in range(3)))
        row = {"clusters": model.n_clusters_, "seconds": times[-1], "ratio": times[-1] / times[0]}
        yield {"fit": name} | row


def million():
    X, y, truth = make_city(
        10**6, n_features=5, n_neighborhoods=12, irregular=True, return_truth=True, random_state=0
    )
    seconds, model = timed(NetworkLassoNeighborhoods(LASSO, 12).fit, X, y)
    yield {
        "seconds": seconds,
        "peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
        "adjusted Rand index": adjusted_rand_score(truth.labels, model.apply(X)),
    }


PARTS = {
    cities: "Generated cities",
    nulls: "One true model",
    spots: "One small region",
    tables: "Test MSE over the target's variance",
    skater: "Beside SKATER regression",
    speed: "King County, in processor time",
    million: "A million sales",
}

if __name__ == "__main__":
    for part, title in PARTS.items():
        if part.__name__ in (sys.argv[1:] or ["cities", "nulls", "spots", "tables", "speed"]):
            show(title, list(part()))
