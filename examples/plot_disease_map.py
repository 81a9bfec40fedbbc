"""
An atlas of a rare disease
==========================

Where cases are few, a map of raw rates shows mostly chance: the highest and the lowest rates belong
to the smallest districts. A Poisson network lasso lets neighbours share a level of risk, and says
how sure each district's rate is. The data are simulated, so the truth is known.
"""

# %%
# There are 200 districts of very different sizes, seen in three years. The risk rises by a fifth
# each year and with smoking, and is 2.5 times as high around a smelter.
import geopandas
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import shapely

from sklearn_graphlearn import Graph, LabeledGraph, NetworkLassoPoissonRegressor, RegularizationPath
from sklearn_graphlearn.plot import AtlasDisplay, NeighborhoodDisplay

rng = np.random.default_rng(0)
towns = geopandas.GeoSeries(shapely.points(rng.uniform(size=(200, 2))))
districts = towns.voronoi_polygons().intersection(shapely.box(0, 0, 1, 1))
is_exposed = districts.centroid.distance(shapely.Point(0.3, 0.6)) < 0.17

rows = pd.MultiIndex.from_product([districts.index, [2021, 2022, 2023]], names=["district", "year"])
X = rows.to_frame(index=False)
X["smoking"] = rng.normal(size=200).repeat(3)
risk = np.where(is_exposed, 2.5, 1).repeat(3) * 1.15 ** X["smoking"] * 1.2 ** (X["year"] - 2022)
thousands = rng.lognormal(2, 1, 200).repeat(3)  # of people
cases = rng.poisson(0.5 * risk * thousands)

# %%
# The target is a rate, and its weight is the exposure. Each later year gets a column, for its
# effect on the whole map. ``shared="all"`` leaves only the level to vary between districts.
X = X.join(pd.get_dummies(X["year"], prefix="in", drop_first=True))
features = X.drop(columns="year")
borders = Graph(200, districts.sindex.query(districts, predicate="intersects").T)
lasso = NetworkLassoPoissonRegressor(graph=LabeledGraph(borders, "district"), shared="all")
path = RegularizationPath(lasso).fit(features, cases / thousands, sample_weight=thousands)

# %%
# The maps show the cases in 1,000 people, how sure that rate is, and its chance to be over 0.9.
AtlasDisplay.from_estimator(path, features, districts, by=X["year"], threshold=0.9)
plt.show()

# %%
# The exponential of a coefficient is a rate ratio. The true ones are 1.15, 1.2 and 1.44.
summary = path.local_summary(features)
np.exp(summary.loc[0].drop(["intercept", "mean"])).round(2)

# %%
# The fitted rates are far nearer the truth than the raw ones, and their 90% intervals hold it.
rates, truth = summary.xs("mean", level="term"), 0.5 * risk
print(f"mean error of the raw rates:    {(cases / thousands - truth).abs().mean():.2f}")
print(f"mean error of the fitted rates: {(rates['estimate'] - truth).abs().mean():.2f}")
print(f"true rates in their intervals:  {truth.between(rates['lower'], rates['upper']).mean():.0%}")

# %%
# Next year's rates will scatter more widely than that, most of all where few people live. These are
# the bounds for one district, if it had 2,000 people or 200,000.
path.predict_interval(features.iloc[[2, 2]], sample_weight=[2, 200])

# %%
# Suppose that smoking harmed only in the east, and let its coefficient vary too. The map is pale
# where the coefficient cannot be told from zero.
is_east = (districts.centroid.x > 0.5).to_numpy().repeat(3)
cases = rng.poisson(thousands * np.where(is_east, 1.4, 1) ** X["smoking"])
lasso.set_params(shared=["in_2022", "in_2023"], intercept_scaling=1)
path = RegularizationPath(lasso).fit(features, cases / thousands, sample_weight=thousands)
NeighborhoodDisplay.from_estimator(path, coefficient="smoking", geometry=districts)
plt.show()
