"""Draws from the posterior, and the errors of a fit that follow from them."""

from typing import NamedTuple

import numpy as np

from .._memory import require_memory, splitting_bytes
from .._typing import Floats
from ..graph import Placement, components
from ._field import random_signs
from ._variances import Mode, Sample, fit_variances

# A width is off by 1 / √(2·draws): 3% on a small graph, and 11% on a large one.
_FEWEST_DRAWS, _MOST_DRAWS, _ALL_DRAWS = 40, 500, 2_000_000  # the last counts coefficients
_DRAWS_A_PROBE = 30
_DRAW_ERROR = 1e-3  # the share of a draw's energy that its solve may miss
# A row between nodes has part of their disagreement as its own. Without this, new rows in a small
# city with regions are covered 78% of the time; with all of it, intervals are half too wide.
_BETWEEN_NODES = 0.25


class Posterior(NamedTuple):
    """Each node's model, with the effect of its rows as one more coefficient.

    A last node stands for a place of which nothing is known.
    """

    means: Floats  # (n_nodes + 1, p + 1)
    draws: Floats  # (n_nodes + 1, n_draws, p + 1), around the means
    row_variance: float  # σ², of a new row's own effect

    def errors(self, placement: Placement, fitted: Floats, estimates: Floats) -> Floats:
        """Return for each row vectors e such that Σ (e·c)² is the mean square error of estimate·c.

        ``fitted`` has the model at each node, and ``estimates`` the one that each row takes.
        """
        nodes, shares = placement
        _, n_draws, width = self.draws.shape
        errors = np.zeros((len(nodes), n_draws + 1 + nodes.shape[1], width))
        errors[:, :n_draws] = placement.blend(self.draws) / n_draws**0.5
        errors[:, n_draws] = placement.blend(self.means)
        errors[:, n_draws, :-1] -= estimates
        spread = np.sqrt(_BETWEEN_NODES * shares)[..., None]
        errors[:, n_draws + 1 :, :-1] = spread * (fitted[nodes] - estimates[:, None])
        return errors


def approximate_posterior(sample: Sample, fitted: Floats) -> Posterior:
    """Return the posterior of the sample's models, given the network lasso's ``fitted`` ones."""
    graph, (n_nodes, p) = sample.graph, fitted.shape
    n_draws = int(np.clip(_ALL_DRAWS / (fitted.size + sample.y.size), _FEWEST_DRAWS, _MOST_DRAWS))
    require_memory(
        4 * n_draws * n_nodes * (p + 1) + 4 * splitting_bytes(n_nodes, graph.n_edges, p),
        f"The intervals of {n_nodes:,} nodes with {p:,} coefficients each",
        "Use fewer features or nodes.",
    )
    mode = fit_variances(sample, fitted, n_draws // _DRAWS_A_PROBE)
    field, scales, variance = mode.field, np.sqrt(mode.variances.steps), mode.variances.row_effects
    random = np.random.default_rng(1)

    # The effect of a node's only row is the node's own risk. Among several rows it is noise.
    counts = np.bincount(sample.nodes, minlength=n_nodes)
    has_rows, lone_rows = counts > 0, np.flatnonzero(counts[sample.nodes] == 1)
    lone_nodes = sample.nodes[lone_rows]
    absorbed = variance * field.precisions[lone_rows]  # its share of an error in the node's model
    unknown = np.where(has_rows, 0, variance * len(lone_rows) / has_rows.sum())
    unknown[lone_nodes] = variance * (1 - absorbed)
    draws = np.empty((n_nodes + 1, n_draws, p + 1), np.float32)
    for draw in draws[:-1].swapaxes(0, 1):
        moves = field.draw(random, _DRAW_ERROR)
        draw[:, :-1], draw[:, -1] = moves * scales, np.sqrt(unknown) * random_signs(random, n_nodes)
        draw[lone_nodes, -1] -= absorbed * field.scores(moves)[lone_rows]

    means = np.full((n_nodes + 1, p + 1), _mean_effect(sample, mode))
    means[:-1, :-1], means[lone_nodes, -1] = mode.models, variance * mode.pulls[lone_rows]
    # A place that no edge ties to any row may be like any place that has rows.
    parts = components(graph.edges, n_nodes)
    is_unknown = np.append(np.bincount(parts, has_rows)[parts] == 0, True)
    examples = random.choice(np.flatnonzero(has_rows), n_draws)
    means[is_unknown] = means[:-1][has_rows].mean(axis=0)
    draws[is_unknown] = means[examples] - means[-1] + draws[examples, np.arange(n_draws)]
    return Posterior(means, draws, variance)


def _mean_effect(sample: Sample, mode: Mode) -> float:
    """Return the shift of all scores that raises the rows' mean as much as their effects do."""
    family, scores = sample.family, np.einsum("ij,ij->i", sample.design, mode.models[sample.nodes])
    with_effects, without = (
        family.link(np.average(family.mean(each), weights=sample.weights))
        for each in (scores + mode.variances.row_effects * mode.pulls, scores)
    )
    return float(with_effects - without)
