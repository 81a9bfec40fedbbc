"""
Predictions with intervals, from a raw table
============================================

The boosted network lasso takes text and missing values as they come, and tunes itself. Here the
price has a curve in the age that no linear model can follow, and is noisier for houses than flats.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np

from sklearn_graphlearn import BoostedNetworkLassoRegressor, KNNGraph
from sklearn_graphlearn.datasets import make_city
from sklearn_graphlearn.plot import NeighborhoodDisplay

sales, price = make_city(2500, random_state=0)
random = np.random.default_rng(0)
sales["kind"] = random.choice(["flat", "house"], len(sales))
price += 40 * ((sales["age"] - sales["age"].mean()) / sales["age"].std()) ** 2
price += (sales["kind"] == "house") * random.normal(60, 60, len(sales))
sales.loc[random.random(len(sales)) < 0.1, "rooms"] = np.nan
old, new = sales[:2000], sales[2000:]

model = BoostedNetworkLassoRegressor(graph=KNNGraph(["lat", "lon"], metric="haversine"))
model.fit(old, price[:2000])
print(f"R² of the lasso alone: {model.lasso_.score(model.encode(new), price[2000:]):.2f}")
print(f"R² with the trees: {model.score(new, price[2000:]):.2f}")

# %%
# The intervals come from the errors on held-out folds, so they are wider for houses.
low, high = model.predict_interval(new, coverage=0.9).T
results = new[["kind"]].assign(predicted=model.predict(new), price=price[2000:], width=high - low)
results["covered"] = results["price"].between(low, high)
results.groupby("kind")[["width", "covered"]].mean().round(2)

# %%
# The map shows what the whole model, trees included, pays for one more unit of area.
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
shown = results.assign(low=low, high=high)[:60].sort_values("predicted").reset_index()
for (kind, rows), color in zip(shown.groupby("kind"), ["C0", "C1"], strict=True):
    left.vlines(rows.index, rows["low"], rows["high"], color=color, alpha=0.5)
    left.plot(rows.index, rows["price"], ".", color=color, label=kind)
left.set(xlabel="new sales, in order of prediction", ylabel="price and 90% interval, $1,000")
left.legend(frameon=False, loc="upper left")
NeighborhoodDisplay.from_estimator(model, coefficient="area", ax=right)
plt.show()
