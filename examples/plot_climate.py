"""
Climate graphs across North America
===================================

Do greenhouse gases, temperatures and solar radiation depend on each other in the same way
everywhere? The data are monthly, at 125 sites (Lozano et al., 2009). As Liu, Chen, Lafferty and
Wasserman (2010) did, we use the years 1996 to 2002; they had 100 of the sites.
"""

# %%
# The covariates are the location. The outputs are 15 variables: UV is left out since it is often
# missing, and the two measures of radiation above the atmosphere as well.
import matplotlib.pyplot as plt
import pandas as pd

from sklearn_graphlearn import GoCARTGraphRegressor
from sklearn_graphlearn.datasets import fetch_climate
from sklearn_graphlearn.plot import LeafGraphDisplay, PartitionDisplay

climate = fetch_climate()
Y = climate.target[climate.frame["YEAR"] >= 1996].drop(columns=["UV", "ETR", "ETRN"]).dropna()
X = climate.data.loc[Y.index]

# %%
# Every site has its own mean temperature, so by default nearly every site would be a leaf. With
# ``split_on="graph"``, only a change of correlations makes a border. A fixed alpha (λ) keeps the
# stronger edges, and makes the regions' graphs comparable.
tree = GoCARTGraphRegressor(0.1, split_on="graph").fit(X, Y)
pooled = GoCARTGraphRegressor(0.1, max_depth=0).fit(X, Y)
figure, ax = plt.subplots(figsize=(12, 5.5), layout="constrained")
PartitionDisplay.from_estimator(tree, features=["LONG", "LAT"], threshold=0.15, ax=ax)
plt.show()

# %%
# The paper reports two findings: CO₂ is joined to solar radiation (GLO or DIR) in some regions but
# not in the pooled graph, and the graphs on the coasts are sparser. The grid stops short of the
# Atlantic, so "coast" here means the sites nearest to the Pacific and to the Gulf of Mexico.
sites = X.drop_duplicates()
coast = sites.eval("LONG < -119 or (LONG < -116 and LAT < 39) or (LONG > -98 and LAT < 31)")


def sunlight(model):
    """For each leaf, the larger magnitude of CO2's edges to the two kinds of radiation."""
    co2, *radiation = Y.columns.get_indexer(["CO2", "GLO", "DIR"])
    return abs(model.partial_correlations_[:, co2, radiation]).max(axis=1)


edges = tree.leaf_summary()["n_edges"].to_numpy()[tree.apply(sites)]
pd.Series(
    {
        "regions": tree.n_leaves_,
        "regions that join CO₂ to sunlight": (sunlight(tree) > 0).sum(),
        "the pooled graph joins them": bool(sunlight(pooled)[0]),
        "mean edges of 105, on a coast": edges[coast].mean().round(1),
        "mean edges of 105, inland": edges[~coast].mean().round(1),
    }
)

# %%
# The first finding appears at this alpha, but it hangs on the penalty: with the alphas that the
# estimator chooses, the pooled graph has the edge too. The second does not stand out.
figure, (left, right) = plt.subplots(1, 2, figsize=(9, 5.2), layout="constrained")
LeafGraphDisplay.from_estimator(pooled, 0, positions="ring", ax=left)
LeafGraphDisplay.from_estimator(tree, sunlight(tree).argmax(), positions="ring", ax=right)
plt.show()
