"""
Twenty-two regions, each with its own graph
===========================================

Twenty outputs depend on each other in a way that changes across a square. Only two of the ten
covariates matter, and the means and variances hardly change. Go-CART finds the regions and each
one's graph. This is the first simulation of Liu, Chen, Lafferty and Wasserman (2010).
"""

# %%
import matplotlib.pyplot as plt
from sklearn.metrics import adjusted_rand_score

from sklearn_graphlearn import GoCARTGraphRegressor
from sklearn_graphlearn.datasets import make_graph_regions
from sklearn_graphlearn.plot import LeafGraphDisplay, PartitionDisplay, TreeDisplay

regions = make_graph_regions(random_state=0)
model = GoCARTGraphRegressor(splitter="dyadic").fit(regions.data, regions.target)
agreement = adjusted_rand_score(regions.labels, model.apply(regions.data))
print(f"{model.n_leaves_} leaves; adjusted Rand index against the true regions: {agreement:.2f}")
PartitionDisplay.from_estimator(model)

# %%
# The same partition as a tree:
TreeDisplay.from_estimator(model)

# %%
# The first leaf is one of the smallest, where the graph is hardest to estimate.
true_precision = regions.precisions[regions.labels[model.apply(regions.data) == 0][0]]
figure, (left, right) = plt.subplots(1, 2, figsize=(8, 4.8), layout="constrained")
LeafGraphDisplay.from_estimator(model, 0, positions="ring", ax=left)
LeafGraphDisplay(true_precision, names=range(20), title="its true graph").plot(right)
plt.show()

# %%
# The edges in which the two largest regions differ, at a false discovery rate of 5%:
model.edge_differences(*model.leaf_summary()["n_samples"].nlargest(2).index).head().round(2)
