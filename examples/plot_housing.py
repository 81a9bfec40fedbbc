"""
House prices in Sacramento
==========================

Each of 985 houses sold in May 2008 gets its own linear model of price, and the network lasso pulls
the models of neighbouring houses together. This is the housing study of Hallac, Leskovec and
Boyd (2015), on their file.
"""

# %%
# About a sixth of the sales have no recorded size. An imputer fills it in, and hands on a table,
# so that the graph can find ``lat`` and ``lon`` by name.
import matplotlib.pyplot as plt
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from sklearn_graphlearn import (
    KNNGraph,
    NetworkLassoNeighborhoods,
    NetworkLassoRegressor,
    RegularizationPath,
)
from sklearn_graphlearn.datasets import fetch_sacramento
from sklearn_graphlearn.plot import NeighborhoodDisplay, RegularizationPathDisplay

sales = fetch_sacramento()
X_train, X_test, y_train, y_test = train_test_split(
    sales.data, sales.target, test_size=200, random_state=0
)
imputer = SimpleImputer().set_output(transform="pandas")
graph = KNNGraph(["lat", "lon"], metric="haversine")
path = RegularizationPath(NetworkLassoRegressor(graph=graph))
model = make_pipeline(imputer, path).fit(X_train, y_train)

# %%
# At a small alpha (λ) each house keeps its own model, and at a large one the whole region shares
# one. Here the score is level down to a few hundred clusters, and then falls.
RegularizationPathDisplay.from_estimator(model)

# %%
# R² on the 200 sales that were held out, beside two models that see the same columns:
models = {
    "one linear model": make_pipeline(SimpleImputer(), LinearRegression()).fit(X_train, y_train),
    "gradient boosting": HistGradientBoostingRegressor().fit(X_train, y_train),
    "network lasso": model,
}
pd.Series({name: it.score(X_test, y_test) for name, it in models.items()}, name="R²").round(3)

# %%
# A house that the model has not seen takes its model from the sales around it.
path.local_coef(imputer.transform(X_test)).head(3).round(1)

# %%
# The alpha that predicts best leaves hundreds of clusters. A report wants a few, which cost some
# accuracy. The second map prices the same average house in each. Its darkest patch is a fault
# of the file, which records 49 sales there at $4,897.
lasso = make_pipeline(imputer, NetworkLassoRegressor(graph=graph))
regions = NetworkLassoNeighborhoods(lasso).fit(X_train, y_train)
print(f"R² with {regions.n_clusters_} neighbourhoods: {regions.score(X_test, y_test):.3f}")
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 5.6), layout="constrained")
NeighborhoodDisplay.from_estimator(regions, ax=left)
display = NeighborhoodDisplay.from_estimator(regions, coefficient="intercept", ax=right)
display.colorbar_.set_label("dollars for the average house")
plt.show()

# %%
# The numbers on the map are the rows of this table, whose models are in dollars. A neighbourhood
# whose stability is 0.75 or more is firm, and one under 0.6 owes its outline to chance.
regions.cluster_summary().round(2)

# %%
# What a square foot costs in each, with a 90% interval:
regions.coef_summary().xs("sqft", level="feature").round(1)

# sphinx_gallery_thumbnail_number = 2
