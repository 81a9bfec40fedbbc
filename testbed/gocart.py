"""Outputs with one true graph, and Go-CART's scores on the 22 regions and on the climate."""

import time
from functools import partial

import networkx as nx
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


def reported(model, keys):
    """The adjacency matrix of the graph that a model reports for each of these leaves or nodes."""
    graphs = {
        key: nx.to_numpy_array(model.to_networkx(key)) for key in set(np.ravel(keys).tolist())
    }
    return np.array([graphs[key] for key in keys])


def chain_precision(p, strength):
    """Each output has this partial correlation with the next."""
    return np.eye(p) - strength * (np.eye(p, k=1) + np.eye(p, k=-1))


def common_factor_f1(seed, n=500, p=30):
    """The F1 of the edges reported for a chain, when a hidden factor moves all its outputs."""
    rng, truth = np.random.default_rng(seed), chain_precision(p, 0.35)
    Y = rng.multivariate_normal(np.zeros(p), np.linalg.inv(truth), n)
    Y += rng.normal(size=(n, 1)) * rng.uniform(0.5, 1.5, p)
    model = GoCARTGraphRegressor().fit(rng.uniform(size=(n, 2)), Y)
    return edge_precision_recall_f1(truth, reported(model, [0])[0])[2]


def score_regions(seed, **options):
    regions = make_graph_regions(random_state=seed)
    start = time.process_time()
    model = GoCARTGraphRegressor(**options).fit(regions.data, regions.target)
    seconds = time.process_time() - start
    counts = pd.crosstab(regions.labels, model.apply(regions.data)).to_numpy()
    leaves = counts.argmax(axis=1)
    f1 = edge_precision_recall_f1(regions.precisions, reported(model, leaves), average=False)[2]
    # The training range falls just short of [0, 1], so a few rows lie across a dyadic boundary.
    matched = counts.max(axis=1).sum() >= 0.99 * counts.sum()
    return {
        "exact": matched and model.n_leaves_ == len(set(leaves)) == 22,
        "leaves": model.n_leaves_,
        "F1": f1.mean(),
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


def long_memory(rng, shape, order=0.3):
    """Fractionally integrated noise, whose autocorrelation falls as a power of the lag."""
    lags = np.arange(1, 500)
    weights = np.r_[1, np.cumprod((lags - 1 + order) / lags)]
    return lfilter(weights, [1], mixed(rng.normal(size=(shape[0] + 500, shape[1]))), axis=0)[500:]


# Series with one true graph, in order of time.
SERIES = {
    "AR(0.3)": lambda rng, shape: remembering(mixed(rng.normal(size=shape)), 1, 0.3),
    "AR(0.8)": NULLS["AR(0.8)"],
    "weekly": lambda rng, shape: remembering(mixed(rng.normal(size=shape)), 7, 0.7),
    "a persistent factor": lambda rng, shape: (
        rng.normal(size=shape) + 0.3 * remembering(rng.normal(size=(shape[0], 1)), 1, 0.95)
    ),
    "long memory": long_memory,
    "GARCH": garch,
    "spells": spells,
    "walks": lambda rng, shape: mixed(rng.normal(size=shape)).cumsum(axis=0),
    "prices": lambda rng, shape: np.exp(0.02 * mixed(rng.normal(size=shape)).cumsum(axis=0)),
}


def series(kind, rng, n=1000, p=8):
    return pd.DataFrame({"day": pd.date_range("2020", periods=n)}), SERIES[kind](rng, (n, p))


def panel(kind, rng, n=150, p=6):
    """Ten series that share their dates."""
    site, day = np.divmod(np.arange(10 * n), n)
    Y = np.vstack([SERIES[kind](rng, (n + 50, p))[50:] for _ in range(10)])
    return pd.DataFrame({"day": day, "site": site.astype(str)}), Y


def with_missing_values(draw, rng, n=1000, p=6):
    """Independent rows, which lack 30% of their values in the upper half of a covariate."""
    X, Y = rng.uniform(size=(n, 2)), draw(rng, (n, p))
    return pd.DataFrame(X), np.where(rng.uniform(size=(n, p)) < 0.3 * (X[:, :1] > 0.5), np.nan, Y)


def likert(rng, shape, shift=0.0):
    """Items with four answers, most of them the lowest."""
    latent = 0.6**0.5 * rng.normal(size=shape) + 0.4**0.5 * rng.normal(size=(shape[0], 1))
    return 1.0 * np.digitize(latent + shift, [0, 1, 1.8])


def skewed(rng, shape):
    return np.exp(mixed(rng.normal(size=shape)))


# Each draws X and Y with one true graph and one mean. A change would follow the first covariate.
NO_CHANGE = {
    **{kind: partial(series, kind) for kind in SERIES},
    **{f"panel, {kind}": partial(panel, kind) for kind in ("AR(0.8)", "weekly", "spells", "walks")},
    "missing, skewed": partial(with_missing_values, skewed),
    "missing, t5": partial(with_missing_values, NULLS["t5"]),
    "missing, Likert": partial(with_missing_values, likert),
}


def with_step(kind, X, Y):
    """Raise every output by three deviations in the later half; for a walk, its drift."""
    is_late = (X.iloc[:, 0] > X.iloc[:, 0].median()).to_numpy()[:, np.newaxis]
    if not kind.endswith(("walks", "prices")):
        return Y + 3 * np.nanstd(Y, axis=0) * is_late
    series = X.get("site", np.zeros(len(X)))
    drift = 3.0 * pd.DataFrame(is_late).groupby(series).cumsum().to_numpy()
    return Y * np.exp(0.02 * drift) if kind == "prices" else Y + drift
