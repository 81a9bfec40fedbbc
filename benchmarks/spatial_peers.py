"""The spatial tables, and the models that a user might pick for them instead of ours."""

from typing import NamedTuple

import gpboost
import lightgbm
import numpy as np
import pandas as pd
from scipy.linalg import orth
from scipy.stats import gmean
from sklearn.cluster import KMeans
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GroupKFold, KFold
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.common import data_file
from sklearn_graphlearn import KNNGraph

SMALL = ["meuse", "taiwan", "london", "sacramento", "athens", "beijing", "ames", "elect80"]
LARGE = ["melbourne", "king_county", "lucas"]

MAP = KNNGraph(["lat", "lon"], metric="haversine")


def with_geometric_mean(rows):
    """Add a last row to a list that has a dictionary for each table."""
    means = pd.DataFrame(rows).drop(columns="table").apply(gmean).to_dict()
    return [*rows, {"table": "geometric mean"} | means]


class Table(NamedTuple):
    X: pd.DataFrame  # with text and missing values; the last two columns are the coordinates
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
        """X for a linear model: dummies for text, and medians for missing values."""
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


def _process(places):
    """A Gaussian process on the map with an exponential kernel; Vecchia's above 1,000 rows."""
    return gpboost.GPModel(
        gp_coords=places,
        cov_function="exponential",
        gp_approx="vecchia" if len(places) > 1000 else "none",
        num_neighbors=15,
        num_parallel_threads=1,
    )


def _standard(table):
    """The features, the places and the target, each in units of its own spread."""
    X, places = StandardScaler().fit_transform(table.numbers.iloc[:, :-2]), table.plane
    places = places - places.mean(axis=0)
    return X, places / places.std(), (table.y / table.y.std()).to_numpy()


def kriging_on(table, test, groups=None):
    """Universal kriging: a linear model, a Gaussian process and noise, by maximum likelihood."""
    X, places, y = _standard(table)
    # Orthonormal columns, since some tables hold a full set of dummies.
    X = np.column_stack([np.ones(len(X)), X])
    X = X @ orth(X[~test].T)
    process = _process(places[~test])
    process.fit(y[~test], X[~test])
    return process.predict(gp_coords_pred=places[test], X_pred=X[test])["mu"] * table.y.std()


def gpboost_on(table, test, groups=None):
    """Trees and a Gaussian process. A fifth of the rows chooses the trees' size and the rounds."""
    X, places, y = _standard(table)
    X, rows = np.column_stack([X, places]), np.flatnonzero(~test)
    splitter = (KFold if groups is None else GroupKFold)(5, shuffle=True, random_state=0)
    inner = next(splitter.split(rows, groups=None if groups is None else groups[rows]))
    fit, check = (rows[part] for part in inner)

    def train(params, rows, rounds, check=None):
        process, data, options = _process(places[rows]), gpboost.Dataset(X[rows], y[rows]), {}
        if check is not None:
            process.set_prediction_data(gp_coords_pred=places[check])
            valid = gpboost.Dataset(X[check], y[check], reference=data)
            options = {"valid_sets": valid, "early_stopping_rounds": 20, "verbose_eval": False}
        return gpboost.train(params, data, rounds, gp_model=process, **options)

    trials = []
    for leaves in (4, 24):
        params = {"num_leaves": leaves, "min_data_in_leaf": 10, "learning_rate": 0.02}
        params |= {"metric": "l2", "num_threads": 1, "verbose": -1}
        booster = train(params, fit, 400, check)
        trials.append((booster.best_score["valid_0"]["l2"], booster.best_iteration, params))
    _, rounds, params = min(trials, key=lambda trial: trial[0])
    predicted = train(params, rows, rounds).predict(X[test], gp_coords_pred=places[test])
    return predicted["response_mean"] * table.y.std()
