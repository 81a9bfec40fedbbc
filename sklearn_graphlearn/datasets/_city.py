"""A city whose neighbourhoods each price houses in their own way."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from sklearn.utils import Bunch, check_random_state, check_scalar

from .._typing import Floats, Ints
from .._validation import check_count

# Each feature's mean and spread, and the usual worth of one spread in thousands of dollars.
_FEATURES = {"area": (150, 40, 50), "age": (45, 12, -20), "rooms": (6, 1.2, 15)}
_OTHER_FEATURE = (0, 1, 10)
_CENTRE, _SIDE = np.array([38.6, -121.4]), np.array([0.2, 0.256])  # a square of 22 km
_BLOCKS = 6  # in an irregular neighbourhood, on average


def make_city(
    n_samples: int = 2000,
    *,
    n_features: int = 3,
    n_neighborhoods: int = 5,
    irregular: bool = False,
    noise: float = 20.0,
    shared_locations: float = 0.0,
    return_truth: bool = False,
    random_state: Any = None,
) -> tuple[pd.DataFrame, pd.Series] | tuple[pd.DataFrame, pd.Series, Bunch]:
    """Generate house sales in a square city, with a linear model of price in each neighbourhood.

    Parameters
    ----------
    n_samples : int, default=2000
        The number of sales.
    n_features : int, default=3
        The number of features: ``area`` (m²), ``age`` (years), ``rooms``, then ``x3``, ``x4``...
    n_neighborhoods : int, default=5
        The number of neighbourhoods.
    irregular : bool, default=False
        Whether they sprawl, to unlike sizes and shapes. Otherwise they are convex and of like size.
    noise : float, default=20.0
        The standard deviation of a price around its model, in thousands of dollars.
    shared_locations : float, default=0.0
        The share of sales that are one of a pair at the very same location.
    return_truth : bool, default=False
        Whether to return the neighbourhoods and their models too.
    random_state : int or RandomState, default=None
        The seed.

    Returns
    -------
    X : DataFrame of shape (n_samples, n_features + 2)
        The features, then ``lat`` and ``lon`` in degrees.
    y : Series of shape (n_samples,)
        The price, in thousands of dollars.
    truth : Bunch
        Only if ``return_truth``: ``labels``, each sale's neighbourhood, and ``models``, a table of
        each neighbourhood's coefficients and intercept.

    Examples
    --------
    >>> from sklearn_graphlearn.datasets import make_city
    >>> X, y, truth = make_city(100, return_truth=True, random_state=0)
    >>> X.columns.tolist(), truth.models.shape
    (['area', 'age', 'rooms', 'lat', 'lon'], (5, 4))
    """
    check_count(n_samples, "n_samples")
    check_count(n_features, "n_features", least=0)
    check_count(n_neighborhoods, "n_neighborhoods")
    check_scalar(irregular, "irregular", (bool, np.bool_))
    check_scalar(noise, "noise", Real, min_val=0)
    check_scalar(shared_locations, "shared_locations", Real, min_val=0, max_val=1)
    random = check_random_state(random_state)
    names = [*_FEATURES, *(f"x{k}" for k in range(len(_FEATURES), n_features))][:n_features]
    mean, spread, worth = np.reshape([_FEATURES.get(n, _OTHER_FEATURE) for n in names], (-1, 3)).T

    centres = _spread_out(n_neighborhoods * (_BLOCKS if irregular else 1), random)
    owners = _sprawl(centres, n_neighborhoods, random) if irregular else np.arange(len(centres))
    coef = (worth + 20 * random.standard_normal((n_neighborhoods, n_features))) / spread
    levels = 500 + 60 * random.permutation(np.linspace(-1.5, 1.5, n_neighborhoods))
    intercept = levels - coef @ mean

    places = random.uniform(size=(n_samples, 2))
    pairs = random.permutation(n_samples)[: int(shared_locations * n_samples) // 2 * 2]
    places[pairs[::2]] = places[pairs[1::2]]
    labels = owners[KDTree(centres).query(places)[1]]
    features = mean + spread * random.standard_normal((n_samples, n_features))
    prices = np.einsum("ij,ij->i", features, coef[labels]) + intercept[labels]

    X = pd.DataFrame(features, columns=names)
    X["lat"], X["lon"] = (_CENTRE + _SIDE * (places - 0.5)).T
    y = pd.Series(prices + noise * random.standard_normal(n_samples), name="price")
    if not return_truth:
        return X, y
    models = pd.DataFrame(coef, columns=names).assign(intercept=intercept)
    return X, y, Bunch(labels=labels, models=models)


def _spread_out(count: int, random: np.random.RandomState) -> Floats:
    """Place points in the unit square, and even out their cells with two steps of Lloyd's."""
    probes = random.uniform(size=(100 * count, 2))
    centres = probes[:count]
    for _ in range(2):
        cells = KDTree(centres).query(probes)[1]
        centres = pd.DataFrame(probes).groupby(cells).mean().to_numpy()
    return centres


def _sprawl(centres: Floats, count: int, random: np.random.RandomState) -> Ints:
    """Let the first ``count`` cells annex the others one by one, each at a pace of its own."""
    # Cells that are the nearest two to many points share a long border, not a mere corner.
    probes = random.uniform(size=(400 * len(centres), 2))
    pairs, votes = np.unique(KDTree(centres).query(probes, 2)[1], axis=0, return_counts=True)
    paces = random.permutation(np.geomspace(1, 5, count))
    owners = np.where(np.arange(len(centres)) < count, np.arange(len(centres)), -1)
    for _ in range(len(centres) - count):
        is_open = (owners[pairs[:, 0]] < 0) & (owners[pairs[:, 1]] >= 0)
        free, held = pairs[is_open].T
        chosen = np.argmin(random.exponential(1 / paces[owners[held]]) / votes[is_open] ** 2)
        owners[free[chosen]] = owners[held[chosen]]
    return owners
