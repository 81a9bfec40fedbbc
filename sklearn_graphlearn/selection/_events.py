"""Folds that split each row's events, for a map with one row an area.

Holding out such a row would ask how well the neighbours predict an area, and not how well the
area's own risk is estimated. Events that are dealt to folds at random are independent counts of
that same risk (data thinning: Neufeld, Dharamshi, Gao and Witten 2024).
"""

from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.linear_model import PoissonRegressor

from .._proportions import are_proportions, event_unit
from .._typing import Floats, Ints
from .._validation import check_sample_weight, draw_seed
from ..graph import LabeledGraph, new_mapper
from ._folds import N_FOLDS
from ._path_folds import Dataset
from ._wrappers import inner_rows, innermost, transforms_target


class Events(NamedTuple):
    """A target of rates with their exposures, or of proportions with their trials."""

    rates: Floats
    exposures: Floats
    is_binomial: bool
    unit: float | None  # what one event adds to a rate times its exposure, if events are whole

    @classmethod
    def read(cls, estimator: Any, data: Dataset) -> Self | None:
        """Return the events that the estimator is fitted to; None for any other target."""
        y, inner = np.ravel(data.y), innermost(estimator)
        is_binomial = is_classifier(inner) and are_proportions(y)
        is_poisson = hasattr(inner, "_deviance") or isinstance(inner, PoissonRegressor)
        if not (is_binomial or is_poisson) or transforms_target(estimator):
            return None
        given = [value for name, value in data.fit_params.items() if name.endswith("sample_weight")]
        exposures = check_sample_weight(given[-1] if given else None, len(y))
        rates = np.where(exposures > 0, y, 0).astype(float)
        return cls(rates, exposures, is_binomial, event_unit(rates, exposures, is_binomial))

    def are_to_be_split(self, estimator: Any, X: Any, originals: Ints) -> bool:
        """Say whether they are whole, and most rows are alone at their node of a `LabeledGraph`.

        Elsewhere whole rows make better folds: they see overdispersion, and new places.
        """
        graph = getattr(innermost(estimator), "graph", None)
        if self.unit is None or not isinstance(graph, LabeledGraph):
            return False
        labels = new_mapper(graph).read(inner_rows(estimator, X)).keys[np.unique(originals)]
        return bool(labels.duplicated(keep=False).mean() < 0.5)

    def split(
        self, data: Dataset, originals: Ints, random_state: Any
    ) -> list[tuple[Dataset, Dataset]]:
        """Return each fold's training and test data, which both have all rows."""
        unit = self.unit or 1.0
        random = np.random.default_rng(draw_seed(random_state))

        def deal(amounts: Floats) -> Floats:
            counts = np.rint(amounts / unit).astype(np.int64)
            dealt = random.multinomial(counts, np.full(N_FOLDS, 1 / N_FOLDS))
            return unit * dealt[originals].T

        def gather(folds: Any) -> Dataset:
            weights = exposures[folds].sum(axis=0)
            fit_params, score_params = (
                params | {name: weights for name in params if name.endswith("sample_weight")}
                for params in (data.fit_params, data.score_params)
            )
            rates = events[folds].sum(axis=0) / np.where(weights > 0, weights, 1)
            return Dataset(data.X, rates, fit_params, score_params)

        events = deal(self.rates * self.exposures)
        if self.is_binomial:
            exposures = events + deal((1 - self.rates) * self.exposures)
        else:
            exposures = np.tile(self.exposures / N_FOLDS, (N_FOLDS, 1))
        return [(gather(~is_test), gather(is_test)) for is_test in np.eye(N_FOLDS, dtype=bool)]
