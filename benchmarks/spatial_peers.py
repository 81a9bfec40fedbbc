"""The spatial tables, and the models that a user might pick for them instead of ours."""

from typing import NamedTuple

import lightgbm
import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.cluster import KMeans
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern, WhiteKernel
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GroupKFold, KFold
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.common import data_file
from sklearn_graphlearn import KNNGraph

SMALL = ["meuse", "london", "taiwan", "sacramento", "athens", "beijing", "ames", "elect80"]
LARGE = ["melbourne", "king_county", "lucas"]

MAP = KNNGraph(["lat", "lon"], metric="haversine")


def with_geometric_mean(rows):
    """Add a last row to a list that has a dictionary for each table."""
    means = pd.DataFrame(rows).drop(columns="table").apply(gmean).to_dict()
    return [*rows, {"table": "geometric mean"} | means]


class Table(NamedTuple):
    X: pd.DataFrame  # as it comes, with text and gaps; the coordinates are the last two columns
    y: pd.Series
    folds: np.ndarray

    @classmethod
    def read(cls, name):
        rows = pd.read_csv(data_file(f"spatial/{name}.csv"))
        X = rows.iloc[:, : rows.columns.get_loc("target")]
        return cls(X, rows["target"], rows["fold"].to_numpy())

    @property
    def graph(self):
        return MAP if "lat" in self.X else KNNGraph(["east", "north"])

    @property
    def plane(self):
        """The coordinates, with one unit of length both ways."""
        places = self.X.iloc[:, -2:].to_numpy()
        return places * [1, np.cos(np.radians(places[:, 0].mean())) if "lat" in self.X else 1]

    @property
    def numbers(self):
        """X for a linear model: dummies for text, and medians in the gaps."""
        text = make_column_selector(dtype_exclude="number")
        encoder = make_column_transformer(
            (OneHotEncoder(drop="first", sparse_output=False), text),
            remainder=SimpleImputer(strategy="median"),
            verbose_feature_names_out=False,
        )
        return encoder.set_output(transform="pandas").fit_transform(self.X)

    def rotated(self, features):
        """The features, with the coordinates projected on eight directions."""
        angles = np.pi * np.arange(8) / 8
        projections = self.plane @ [np.cos(angles), np.sin(angles)]
        return features.iloc[:, :-2].join(pd.DataFrame(projections).add_prefix("direction"))

    def districts(self):
        """Twenty-five compact districts, by k-means on the coordinates."""
        return KMeans(25, n_init=1, random_state=0).fit_predict(self.plane)

    def tests(self, groups=None):
        """Five test folds, random or of whole groups; above 5,000 rows, the first alone."""
        folds = self.folds if groups is None else groups % 5
        return [folds == fold for fold in range(1 if len(folds) > 5000 else 5)]


def tuned_lightgbm(X, y, X_test, groups=None, objective="l2"):
    """Choose among three sizes of tree, and the rounds, by early stopping; refit, and predict."""
    X, X_test = (_with_categories(table, like=X) for table in (X, X_test))
    splitter = (KFold if groups is None else GroupKFold)(5, shuffle=True, random_state=0)
    splits = list(splitter.split(X, y, groups))[: 2 if len(X) > 5000 else 5]
    common = {"objective": objective, "learning_rate": 0.05, "num_threads": 1, "verbose": -1}
    common |= {"feature_fraction": 0.6, "bagging_fraction": 0.8, "bagging_freq": 1}
    trials = []
    for leaves, least_rows in [(4, 10), (15, 5), (48, 10)]:
        params = common | {"num_leaves": leaves, "min_data_in_leaf": least_rows}
        stop = lightgbm.early_stopping(50, verbose=False)
        curves = lightgbm.cv(params, lightgbm.Dataset(X, y), 3000, splits, callbacks=[stop])
        losses = next(iter(curves.values()))
        trials.append((losses[-1], len(losses), params))
    _, rounds, params = min(trials, key=lambda trial: trial[0])
    return lightgbm.train(params, lightgbm.Dataset(X, y), rounds).predict(X_test)


def _with_categories(table, like):
    text = like.select_dtypes(exclude="number")
    return table.astype({name: pd.CategoricalDtype(text[name].unique()) for name in text})


def lightgbm_on(table, test, groups=None, objective="l2"):
    X = table.rotated(table.X)
    groups = None if groups is None else groups[~test]
    return tuned_lightgbm(X[~test], table.y[~test], X[test], groups, objective)


def forest_on(table, test, groups=None):
    X = table.rotated(table.numbers)
    forest = RandomForestRegressor(200, max_features=1 / 3, min_samples_leaf=2, random_state=0)
    return forest.fit(X[~test], table.y[~test]).predict(X[test])


def gaussian_process_on(table, test, groups=None):
    """A Matérn process with a length for each column, learnt on 400 rows and fitted to 6,000."""
    X = StandardScaler().fit_transform(table.numbers)
    y, rows = table.y.to_numpy(), np.random.default_rng(0).permutation(np.flatnonzero(~test))
    kernel = 1.0 * Matern(np.full(X.shape[1], 3.0), (0.01, 1000)) + WhiteKernel(0.1)
    process = GaussianProcessRegressor(kernel, normalize_y=True).fit(X[rows[:400]], y[rows[:400]])
    process.set_params(kernel=process.kernel_, optimizer=None)
    return process.fit(X[rows[:6000]], y[rows[:6000]]).predict(X[test])
