"""Choose the models that the objective leaves open.

**Nodes without rows.** Between two neighbours that pull equally hard, every model on the line from
one to the other costs the same, and which one the solver stops at depends on where it began. So
each connected patch of such nodes moves towards the weighted mean of its neighbours, as far as that
costs nothing.

**Rows that all pull the intercept one way.** Rows of one class, or with no events, are fitted ever
better as the intercept runs off. Their part of the graph is left out of the solve, and gets a
finite intercept by a rule.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import cg

from .._grouping import sum_by
from .._typing import Bools, Floats, Ints
from ..graph import Graph
from ..losses import NodeLoss

_HALVINGS = 14
_SLACK = 1e-6  # a relative rise in a patch's penalty that counts as none


def settle_empty_nodes(
    models: Floats, free: Bools, graph: Graph, alpha: float, penalty: str
) -> None:
    """Move the models of the ``free`` nodes in place, without raising the objective."""
    if not free.any() or (alpha > 0 and penalty not in ("l1", "l2")):
        return  # the Laplacian has one minimiser, and the log penalty no flat direction
    links = graph.to_adjacency()[free]
    among = links[:, free]
    step = np.zeros_like(models)
    step[free] = _neighbor_means(links, among, models, free) - models[free]
    if alpha > 0:
        patches = np.full(graph.n_nodes, -1)
        patches[free] = connected_components(among, directed=False)[1]
        step[free] *= _free_share(models, step, patches, graph, penalty)[patches[free]]
    models += step


def _neighbor_means(
    links: sparse.csr_array, among: sparse.csr_array, models: Floats, free: Bools
) -> Floats:
    """Solve for models of the free nodes that are each the weighted mean of their neighbours'."""
    degrees = links.sum(axis=1)
    laplacian, jacobi = sparse.diags_array(degrees) - among, sparse.diags_array(1 / degrees)
    pulls = links[:, ~free] @ models[~free]
    return np.column_stack([cg(laplacian, pull, rtol=1e-10, M=jacobi)[0] for pull in pulls.T])


def _free_share(
    models: Floats, step: Floats, patches: Floats, graph: Graph, penalty: str
) -> Floats:
    """Find how much of its step each patch can take for free; under "l1", in each coefficient."""
    owners = patches[graph.edges].max(axis=1)
    touched = owners >= 0
    (first, second), owners = graph.edges[touched].T, owners[touched]
    differences, moves = models[first] - models[second], step[first] - step[second]
    totals = sparse.csr_array((graph.weights[touched], (owners, np.arange(len(owners)))))

    def cost(shares: Floats) -> Floats:
        moved = differences + shares[owners] * moves
        lengths = np.abs(moved) if penalty == "l1" else np.linalg.norm(moved, axis=1, keepdims=True)
        return totals @ lengths

    budget = cost(np.zeros((totals.shape[0], 1))) * (1 + _SLACK)
    shares = np.zeros_like(budget)
    for halving in range(_HALVINGS):
        trial = np.minimum(shares + 0.5**halving, 1)
        shares = np.where(cost(trial) <= budget, trial, shares)
    return shares


class OneSidedRule(NamedTuple):
    """What an estimator does about such parts."""

    sides: Callable[[Floats], Floats]
    """Maps responses to 1 where any higher score is better, −1 where any lower, and otherwise 0."""
    sizes: Callable[[Floats], Floats]
    """Maps the weights of parts to how far to that side of zero their scores shall lie."""


class OneSidedParts:
    """Those of ``parts``, a label for each node, whose rows all have one side."""

    def __init__(
        self,
        rule: OneSidedRule,
        loss_type: Callable[..., NodeLoss],
        design: Floats,
        response: Floats,
        weights: Floats,
        nodes: Ints,
        parts: Ints,
    ) -> None:
        owners, count = parts[nodes], parts.max() + 1
        balances = sum_by(owners, rule.sides(response), count)
        is_unanimous = np.abs(balances) == np.bincount(owners, minlength=count)
        self._sides = np.sign(balances) * is_unanimous
        self._sizes = rule.sizes(sum_by(owners, weights, count))
        self.covers: Bools = self._sides[parts] != 0
        rows = self.covers[nodes]
        self._parts, self._owners, self._design = parts[self.covers], owners[rows], design[rows]
        self._loss = loss_type(
            self._design, response[rows], nodes[rows], len(parts), weights=weights[rows]
        )

    def settle(self, models: Floats, varies: Bools) -> float:
        """Write the models of the covered nodes, but for shared coefficients; return their loss."""
        model = np.where(varies, 0, models[0])
        # The shared coefficients spread a part's scores, and the rule is for the least extreme.
        least = np.full(len(self._sides), np.inf)
        np.minimum.at(least, self._owners, self._sides[self._owners] * (self._design @ model))
        intercepts = self._sides[self._parts] * (self._sizes - least)[self._parts]
        models[self.covers] = model
        models[self.covers, -1] = intercepts / self._design[0, -1]
        return float(self._loss.value(models, np.arange(len(models))).sum())
