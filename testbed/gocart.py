"""Outputs with one true graph, and Go-CART's scores on the 22 regions and on the climate."""

import time

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from sklearn_graphlearn import GoCARTGraphRegressor, StableGraphicalLasso
from sklearn_graphlearn.datasets import fetch_climate, make_graph_regions
from sklearn_graphlearn.metrics import edge_precision_recall_f1


def mixed(noise):
    """Join each output to the next, the same way in every row."""
    return lfilter([1], [1, -0.4], noise, axis=1)


NULLS = {
    "Gaussian": lambda rng, shape: mixed(rng.normal(size=shape)),
    "t5": lambda rng, shape: mixed(rng.normal(size=shape) / rng.chisquare(5, (shape[0], 1)) ** 0.5),
    "AR(0.8)": lambda rng, shape: lfilter([1], [1, -0.8], mixed(rng.normal(size=shape)), axis=0),
}


def score_regions(seed, **options):
    regions = make_graph_regions(random_state=seed)
    start = time.perf_counter()
    model = GoCARTGraphRegressor(**options).fit(regions.data, regions.target)
    seconds = time.perf_counter() - start
    counts = pd.crosstab(regions.labels, model.apply(regions.data)).to_numpy()
    leaves = counts.argmax(axis=1)
    f1 = edge_precision_recall_f1(regions.precisions, model.precisions_[leaves], average=False)[2]
    # The training range falls just short of [0, 1], so a few rows lie across a dyadic boundary.
    matched = counts.max(axis=1).sum() >= 0.99 * counts.sum()
    return {
        "exact": matched and model.n_leaves_ == len(set(leaves)) == 22,
        "leaves": model.n_leaves_,
        "F1, smallest cells": f1[6:].mean(),
        "F1, other cells": f1[:6].mean(),
        "seconds": seconds,
    }


def climate():
    frame = fetch_climate().frame
    Y = frame.loc[:, "CO2":].drop(columns=["UV", "ETR", "ETRN"]).dropna()
    return frame.loc[Y.index, ["LAT", "LONG"]], (Y - Y.mean()) / Y.std(), frame["YEAR"][Y.index]


def climate_gain(without=(), **options):
    X, Y, year = climate()
    Y, even = Y.drop(columns=list(without)), year % 2 == 0
    pooled = (StableGraphicalLasso(alpha).fit(Y[even]) for alpha in np.geomspace(1e-7, 0.1, 13))
    model = GoCARTGraphRegressor(**options).fit(X[even], Y[even])
    gain = model.score(X[~even], Y[~even]) - max(fit.score(Y[~even]) for fit in pooled)
    return {"settings": str(options), "leaves": model.n_leaves_, "nats above pooled": gain}


def remembering(noise, lag, weight):
    """Each row is ``weight`` times that ``lag`` rows before, plus noise."""
    return lfilter([1], np.r_[1, np.zeros(lag - 1), -weight], noise, axis=0)


def garch(rng, shape):
    rows, variances = mixed(rng.normal(size=shape)), np.ones(shape[1])
    for row in rows:
        row *= np.sqrt(variances)
        variances = 0.02 + 0.085 * row**2 + 0.88 * variances
    return rows


def spells(rng, shape):
    """A volatility that all outputs share, and that forgets in about 30 rows."""
    logs = remembering(0.15 * rng.normal(size=(shape[0], 1)), 1, 0.97)
    return mixed(rng.normal(size=shape)) * np.exp(logs)


# Series with one true graph, in order of time.
SERIES = {
    "AR(0.3)": lambda rng, shape: remembering(mixed(rng.normal(size=shape)), 1, 0.3),
    "AR(0.8)": NULLS["AR(0.8)"],
    "weekly": lambda rng, shape: remembering(mixed(rng.normal(size=shape)), 7, 0.7),
    "a persistent factor": lambda rng, shape: (
        rng.normal(size=shape) + 0.3 * remembering(rng.normal(size=(shape[0], 1)), 1, 0.95)
    ),
    "GARCH": garch,
    "spells": spells,
    "walks": lambda rng, shape: mixed(rng.normal(size=shape)).cumsum(axis=0),
    "prices": lambda rng, shape: np.exp(0.02 * mixed(rng.normal(size=shape)).cumsum(axis=0)),
}
