"""
Overlapping communities
=======================

SVM-cone gives each node a share in every community. The graph here joins the characters of
*Les Misérables* who appear in a chapter together (Knuth, 1993), and comes with networkx.
"""

# %%
import matplotlib.pyplot as plt
import networkx as nx

from sklearn_graphlearn import SVMConeCommunities
from sklearn_graphlearn.datasets import make_overlapping_communities
from sklearn_graphlearn.metrics import membership_rank_correlation
from sklearn_graphlearn.plot import (
    AdjacencyDisplay,
    CommunityCountDisplay,
    ConeDisplay,
    MembershipDisplay,
)

novel = nx.les_miserables_graph()
model = SVMConeCommunities(random_state=0).fit(novel)
model.community_summary(n_nodes=3)

# %%
# The number of communities was chosen by how much it shortens a description of the graph.
CommunityCountDisplay.from_estimator(model)
plt.show()

# %%
# Each pie shows a character's memberships.
figure, ax = plt.subplots(figsize=(10, 9), layout="constrained")
MembershipDisplay.from_estimator(model, novel, ax=ax)
plt.show()

# %%
# Many communities are drawn as islands, with a line for all the edges between two.
sizes = range(12, 72, 2)
groups = nx.random_partition_graph(list(sizes), 0.5, 0.004, seed=0)
MembershipDisplay.from_estimator(SVMConeCommunities(random_state=0).fit(groups), groups)
plt.show()

# %%
# A dense graph would draw as a hairball. Its matrix, sorted by community, still shows the blocks.
dense = nx.random_partition_graph([120, 80, 60, 40], 0.5, 0.2, seed=0)
AdjacencyDisplay.from_estimator(SVMConeCommunities(random_state=0).fit(dense), dense)
plt.show()

# %%
# Why a cone? In the graph's embedding, a node is a positive mix of its communities' directions. Cut
# across, the cone of three communities is a triangle with the pure nodes at its corners, and a
# one-class SVM finds those. On a generated graph the memberships can be checked.
truth = make_overlapping_communities(3000, 3, mean_degree=250, random_state=0)
model = SVMConeCommunities(3, random_state=0).fit(truth.adjacency)
ConeDisplay.from_estimator(model)
agreement = membership_rank_correlation(truth.memberships, model.memberships_)
print(f"Rank correlation with the true memberships: {agreement:.2f}")
