"""The training rows that a fit keeps for its intervals, and their way to a posterior."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._proportions import event_unit
from .._typing import Bools, Floats, Ints
from ..graph import Graph
from ..posterior import BINOMIAL, NORMAL, POISSON, Family, Posterior, Sample, approximate_posterior
from ..tables import distinct_rows, find_originals
from ._scaling import Scaling, Units, standardize_design


@dataclass(frozen=True)
class Observed:
    """The solver's design, with the user's targets and weights. Its pickle is None."""

    design: Floats
    y: Floats  # for a classifier, proportions or the numbers of the classes
    weights: Floats
    nodes: Ints

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # users ship fitted models in order to leave the rows behind

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def posteriors(
        self, graph: Graph, models: Floats, varies: Bools, family: Family, scaling: Scaling
    ) -> list[Posterior]:
        """Return one for each task of the fitted ``models``, in the solver's units."""
        rows, n_tasks = self._distinct_rows(), models.shape[1]
        y, weights, nodes = self.y[rows], self.weights[rows], self.nodes[rows]
        design, basis = standardize_design(
            self.design[rows], weights, scaling.intercept is not None
        )
        posteriors, varies = [], varies | ~varies.any()  # the graph needs something to act on
        for task in range(n_tasks):
            own = (y == task) if n_tasks > 1 else y
            target, counts, is_counted, unit = _count(own * 1.0, weights, family, scaling.target)
            sample = Sample(graph, nodes, design, target, counts, varies, family, is_counted)
            found = approximate_posterior(
                sample, np.linalg.solve(basis, models[:, task].T).T / unit
            )
            for part in found.means, found.draws:
                part[..., :-1] = part[..., :-1] @ (unit * basis.T).astype(part.dtype)
            posteriors.append(found)
        return posteriors

    def _distinct_rows(self) -> Ints:
        """Return the rows that have a node and are no copies, in an order that their values set."""
        table = np.column_stack([self.nodes, self.design])
        rows = np.unique(find_originals(table, self.y[:, None]))
        rows = rows[self.nodes[rows] >= 0]
        keys = np.column_stack([self.nodes, self.y, self.weights, self.design])[rows]
        return rows[np.argsort(distinct_rows(keys)[0])]


def _count(
    y: Floats, weights: Floats, family: Family, target: Units
) -> tuple[Floats, Floats, bool, float]:
    """Return a `Sample`'s y and weights, whether those count events, and the unit of its scores."""
    if family is NORMAL:
        y = (y - target.offset) / target.scale
        spread = float(Units.measure(y[:, None], weights, True, True).scale[0])
        return y / spread, weights / weights.mean(), False, spread
    unit = event_unit(y, weights, family is BINOMIAL)
    rate = np.exp(target.offset) if family is POISSON else 1.0
    if unit is None and not family.variance(y).any():  # a weighted sample of single trials
        unit = weights @ weights / weights.sum() if family is BINOMIAL else 1.0
    return y / rate, weights * rate / (unit or 1), unit is not None, 1.0
