"""Cities in which each house's true slopes and mean are known."""

import numpy as np
import pandas as pd
from sklearn.preprocessing import scale

from sklearn_graphlearn.datasets import make_city


def city_with_truth(kind, n_rows, noise, seed):
    """Return X, y, and a table of true slopes and means; ``kind`` is "regions" or "smooth"."""
    X, _, city = make_city(n_rows, irregular=bool(seed % 2), return_truth=True, random_state=seed)
    rng, features = np.random.default_rng(seed), X.iloc[:, :3]
    models = city.models.iloc[city.labels].reset_index(drop=True)
    if kind == "smooth":
        phases = scale(X[["lat", "lon"]]) @ rng.normal(0, 0.9, (2, 120)) + rng.uniform(0, 7, 120)
        fields = np.cos(phases).reshape(n_rows, 4, 30).sum(axis=2) / np.sqrt(15)
        models = pd.DataFrame([50, -20, 15] + 15 * fields[:, :3], columns=features.columns)
        models /= features.std()
        models["intercept"] = 500 + 50 * fields[:, 3] - models @ features.mean()
    means = (models[features.columns] * features).sum(axis=1) + models.pop("intercept")
    return X, means + noise * rng.normal(size=n_rows), models.assign(mean=means)
