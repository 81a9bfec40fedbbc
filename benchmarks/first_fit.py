"""The wait for the compiler: each estimator's first fit, with an empty cache and with a full one.

python -m benchmarks.first_fit
"""

import os
import subprocess
import sys
import tempfile

from benchmarks.common import show

SCRIPT = """
import time
from sklearn_graphlearn import *
from sklearn_graphlearn.datasets import make_city
import networkx as nx, numpy as np
X, y = make_city(1000, random_state=0)
graph, random = KNNGraph(["lat", "lon"], metric="haversine"), np.random.default_rng(0)
Y = random.normal(size=(1000, 6)) + np.outer(X["lat"] > X["lat"].median(), np.ones(6))
counts = random.poisson(50 * random.dirichlet([0.3] * 4, 500) @ random.dirichlet([0.1] * 200, 4))
start = time.perf_counter()
{}
print(time.perf_counter() - start)
"""
FITS = [
    "NetworkLassoRegressor(graph=graph).fit(X, y)",
    "BoostedNetworkLassoRegressor(graph=graph).fit(X, y)",
    "NetworkLassoNeighborhoods(NetworkLassoRegressor(graph=graph)).fit(X, y)",
    "ConvexClustering().fit(Y)",
    "SVMConeCommunities().fit(nx.les_miserables_graph())",
    "SVMConeTopics(4).fit(counts)",
    "GoCARTGraphRegressor().fit(X[['lat', 'lon']], Y)",
    "NetworkGraphicalLasso(graph=graph).fit(X.assign(y=y))",
]


def first_and_later(fit):
    """The seconds of one fit in each of two processes, which share a cache that starts empty."""
    command = [sys.executable, "-c", SCRIPT.format(fit)]
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        first, later = (float(subprocess.check_output(command, env=environment)) for _ in range(2))
    return {"estimator": fit.partition("(")[0], "first": first, "in a later process": later}


if __name__ == "__main__":
    show("Seconds of a small fit", list(map(first_and_later, FITS)))
