"""The time to tune on the three large spatial tables, beside that of tuning LightGBM."""

import argparse
from functools import partial

from sklearn.base import clone
from sklearn.metrics import mean_squared_error
from threadpoolctl import threadpool_limits

from benchmarks.common import best_time, show
from benchmarks.spatial_peers import LARGE, Table, lightgbm_on
from sklearn_graphlearn import (
    BoostedNetworkLassoClassifier,
    BoostedNetworkLassoRegressor,
    NetworkLassoRegressor,
    RegularizationPath,
)


def compare(name, long):
    table = Table.read(name)
    test, y = table.tests()[0], table.y
    path = RegularizationPath(NetworkLassoRegressor(graph=table.graph))
    boosted = BoostedNetworkLassoRegressor(graph=table.graph)

    def time_of(model, X, **params):
        model = clone(model).set_params(**params)
        seconds, _ = best_time(partial(model.fit, X[~test], y[~test]), 1)
        return seconds, mean_squared_error(y[test], model.predict(X[test]))

    peer, _ = best_time(partial(lightgbm_on, table, test), 1)
    row = {"table": name, "LightGBM, s": peer}
    for label, model, X in [("boosted", boosted, table.X), ("path", path, table.numbers)]:
        clone(model).fit(X[::50], y[::50])  # compiles, or loads, the kernels of this width
        seconds, error = time_of(model, X)
        row[f"{label}, over that"] = seconds / peer
        if long:
            row[f"{label}, two threads over one"] = time_of(model, X, n_jobs=2)[0] / seconds
    classes = table._replace(y=(y > y.median()).astype(int))
    classifier = BoostedNetworkLassoClassifier(graph=table.graph)
    classifier.fit(table.X[::50], classes.y[::50])
    ours = best_time(partial(classifier.fit, table.X[~test], classes.y[~test]), 1)[0]
    peer = best_time(partial(lightgbm_on, classes, test, objective="binary"), 1)[0]
    row["classifier, over LightGBM's"] = ours / peer
    if long:
        longer, closer = time_of(path, table.numbers, alphas=20)
        row |= {"time over 20 alphas'": seconds / longer, "MSE over 20 alphas'": error / closer}
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--long", action="store_true", help="also time two threads, and 20 alphas")
    long = parser.parse_args().long
    with threadpool_limits(1):
        show("Tuning and the final fit", [compare(name, long) for name in LARGE])
