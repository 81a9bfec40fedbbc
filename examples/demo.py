"""
Find a city's neighbourhoods from its house prices
==================================================

Each neighbourhood prices houses in its own way, and the sales alone show where one ends and the
next begins. The city is generated, so the truth is known.
"""

# %%
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import adjusted_rand_score, root_mean_squared_error

from sklearn_graphlearn import KNNGraph, NetworkLassoNeighborhoods, NetworkLassoRegressor
from sklearn_graphlearn.datasets import make_city

X, price, truth = make_city(4000, irregular=True, return_truth=True, random_state=0)
train, test = slice(3000), slice(3000, None)
print("Sales in a city of five hidden neighbourhoods, in thousands of dollars:")
print(X.assign(price=price).head(3).round(2).to_string())

# %%
# The model is not told how many neighbourhoods there are.
print("\nFitting on 3,000 sales...", flush=True)
lasso = NetworkLassoRegressor(graph=KNNGraph(["lat", "lon"], metric="haversine"))
model = NetworkLassoNeighborhoods(lasso).fit(X[train], price[train])

# %%
# Each has a model that can be read, and a stability from 0 to 1.
print(f"\nThe {model.n_clusters_} neighbourhoods found:")
print(model.cluster_summary().drop(columns="n_nodes").round(2).to_string())
print("\nThe true neighbourhoods:")
centres = X[train][["lat", "lon"]].groupby(truth.labels[train])
actual = centres.size().to_frame("n_rows").join([centres.median(), truth.models])
print(actual.sort_values("n_rows", ascending=False, ignore_index=True).round(2).to_string())
agreement = adjusted_rand_score(truth.labels[train], model.node_clusters_)
print(f"\nAgreement of the two (adjusted Rand index): {agreement:.2f}")

# %%
# The intervals allow for the neighbourhoods having been drawn from the same sales.
print("\nWhat a square metre costs in each, with its 90% interval:")
print(model.coef_summary().xs("area", level="feature").round(2).to_string())

# %%
# A house that the model has not seen takes the model of its neighbourhood.
print("\nRoot mean squared error on 1,000 other sales (the noise alone is 20):")
for name, fitted in {
    "one linear model": LinearRegression().fit(X[train], price[train]),
    "gradient boosting": HistGradientBoostingRegressor().fit(X[train], price[train]),
    "neighbourhoods": model,
}.items():
    print(f"  {name:18} {root_mean_squared_error(price[test], fitted.predict(X[test])):5.1f}")
