"""A linear function of the covariates, to take off the outputs."""

from typing import NamedTuple

import numpy as np
from sklearn.linear_model import Ridge, RidgeCV

from .._typing import Floats
from ..covariance import impute, observed_variance
from ..tables import Design, Term, standardize
from ._covariates import Covariate
from ._sample import Sample
from ._whitening import whiten

_PENALTIES = np.geomspace(1e-3, 1e7, 21)
_MOST_LEVELS = 200  # rarer categories share the intercept


class Trend(NamedTuple):
    """Zero on average over the training rows."""

    design: Design
    coef: Floats

    def __call__(self, coded: Floats) -> Floats:
        return (self.design(coded.T) - self.design.means) @ self.coef


def fit_trend(sample: Sample, outputs: Floats) -> Trend:
    """Ridge regression, with one penalty chosen by leaving each row out."""
    coded, weights = sample.coded, sample.weights
    terms = _terms(coded, sample.covariates)
    design = Design(terms, coded.T, np.ones(len(weights)))
    # Numbers are standardised, and indicators are not, so that rare categories shrink more.
    deviations = np.sqrt(observed_variance(coded.T))
    units = np.array([deviations[j] or np.inf if level is None else 1 for j, level in terms])
    columns, fitted = (design(coded.T) - design.means) / units, np.zeros_like(outputs)
    for _ in range(3 if np.isnan(outputs).any() else 1):
        filled = fitted + impute(outputs - fitted, draw=False)
        # On whitened outputs, the squared error is the likelihood's.
        search = RidgeCV(_PENALTIES).fit(columns, whiten(standardize(filled)), weights)
        ridge = Ridge(search.alpha_).fit(columns, filled - filled[0], weights)
        coef = ridge.coef_.reshape(outputs.shape[1], -1).T
        fitted = columns @ coef
    return Trend(design, coef / units[:, np.newaxis])


def _terms(coded: Floats, covariates: list[Covariate]) -> list[Term]:
    """Each number, with an indicator where it is missing, and an indicator of each category."""
    terms = []
    for j, (values, covariate) in enumerate(zip(coded, covariates, strict=True)):
        if covariate.categories is None:
            terms += [Term(j), Term(j, np.nan)] if covariate.has_nan else [Term(j)]
        else:
            levels, counts = np.unique(values, return_counts=True)
            terms += [Term(j, levels[k]) for k in np.argsort(-counts, kind="stable")[:_MOST_LEVELS]]
    return terms
