"""
A market whose graph changes over time
======================================

Twelve simulated stocks are linked within their sectors. For one year of four, the banks are linked
to the energy stocks too; afterwards a link forms between technology and retail. A month has 21
trading days, too few to find any of this alone, so each month borrows from its neighbours.
"""

# %%
from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from sklearn_graphlearn import Graph, LabeledGraph, NetworkGraphicalLasso
from sklearn_graphlearn.plot import EdgeDifferenceDisplay, LeafGraphDisplay

stocks = [f"{sector} {k}" for sector in ("bank", "energy", "tech", "retail") for k in (1, 2, 3)]
days = pd.bdate_range("2020-01-01", "2023-12-31")
sectors = [(j, j + 1) for j in range(11) if j % 3 < 2]
links = {2020: [], 2021: [(0, 3), (2, 5)], 2022: [(6, 9)], 2023: [(6, 9)]}

random, years = np.random.default_rng(0), []
for year, extra in links.items():
    precision = np.eye(12)
    for j, k in sectors + extra:
        precision[j, k] = precision[k, j] = -0.4
    count = np.sum(days.year == year)
    years.append(random.multivariate_normal(np.zeros(12), np.linalg.inv(precision), count))
returns = pd.DataFrame(np.vstack(years), columns=stocks).assign(month=days.strftime("%Y-%m"))

# %%
# The months form a chain. The model chooses how sparse the graphs are, and how much they borrow.
months = returns["month"].unique()
chain = Graph.from_edgelist(list(pairwise(months)))
model = NetworkGraphicalLasso(graph=LabeledGraph(chain, "month")).fit(returns)

sector_of = {stock: stock.split()[0] for stock in stocks}
figure, axes = plt.subplots(1, 3, figsize=(12, 4), layout="constrained")
for month, ax in zip(["2020-06", "2021-06", "2023-06"], axes, strict=True):
    LeafGraphDisplay.from_estimator(model, month, groups=sector_of, ax=ax).legend_.remove()

# %%
# The strongest links between sectors, month by month:
edges = pd.concat({month: model.edge_summary(month) for month in months}, names=["month"])
edges = edges[edges["source"].str[:-2] != edges["target"].str[:-2]]
edges["link"] = edges["source"] + " and " + edges["target"]
history = edges.pivot_table("partial_correlation", "month", "link").reindex(months).fillna(0)
history.index = pd.to_datetime(history.index)
strongest = history[history.abs().max().nlargest(4).index]
strongest.plot(drawstyle="steps-post", ylabel="partial correlation", figsize=(8, 3.5))
plt.tight_layout()
plt.show()

# %%
# What differs between the first two years, at a false discovery rate of 5%:
first, second = list(months[:12]), list(months[12:24])
EdgeDifferenceDisplay.from_estimator(model, first, second, groups=sector_of)
model.edge_differences(first, second).round(3)
