"""The score by which a path chooses, and its name."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import check_scoring
from sklearn.utils.class_weight import compute_sample_weight

from .._proportions import are_proportions, split_trials
from ._path_folds import Dataset, Scorer
from ._wrappers import inner_rows, inner_target, innermost, transforms_target

_USUAL_SCORES = {RegressorMixin.score: "R²", ClassifierMixin.score: "accuracy"}


def choose_scorer(
    estimator: Any, scoring: Any, data: Dataset, *, proper: bool
) -> tuple[Scorer, str]:
    """Return a scorer and its name; with ``proper``, the default judges by likelihood."""
    inner = innermost(estimator)
    if scoring is not None:
        return check_scoring(estimator, scoring), scoring if isinstance(scoring, str) else "score"
    if proper and hasattr(estimator, "predict_proba"):
        return _log_loss_scorer(data, getattr(inner, "class_weight", None)), "neg_log_loss"
    if proper and hasattr(inner, "_deviance"):
        # A fold's D² is relative to its own spread, which a few counts measure badly.
        return _inside_wrappers(_negated_deviance), "neg_mean_poisson_deviance"
    if name := _USUAL_SCORES.get(type(inner).score):
        return check_scoring(estimator), name
    name = "log-likelihood" if hasattr(inner, "score_samples") else "score"
    # A pipeline scores as its last step does, but a transformed target by R², whatever the loss.
    hides_loss = transforms_target(estimator)
    scorer = _inside_wrappers(type(inner).score) if hides_loss else check_scoring(estimator)
    return scorer, getattr(inner, "_score_name", name)


def _inside_wrappers(scorer: Scorer) -> Scorer:
    """Score the innermost estimator, on the rows and the scale that it was fitted to."""

    def score(fit: Any, X: Any, y: Any, **params: Any) -> float:
        return scorer(innermost(fit), inner_rows(fit, X), inner_target(fit, y), **params)

    return score


def _negated_deviance(fit: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    return -fit._deviance(y, fit.predict(X), sample_weight)


def _log_loss_scorer(data: Dataset, class_weight: Any) -> Scorer:
    """Score by the log loss that the estimator minimises, so with its weights of the classes.

    Unlike scikit-learn's scorer, this one allows a fold to lack a rare class on either side.
    """
    _, labels, weights = _outcomes(data.y, data.fit_params.get("sample_weight", 1.0))
    codes, classes = pd.factorize(labels)
    if isinstance(class_weight, str):  # "balanced"
        totals = np.bincount(codes, weights)
        factors = 1 / np.where(totals, totals, 1)
    else:
        factors = compute_sample_weight(class_weight, classes)

    def score(estimator: Any, X: Any, y: Any, sample_weight: Any = 1.0) -> float:
        rows, y, weights = _outcomes(y, sample_weight)
        columns = pd.Index(estimator.classes_).get_indexer(y)
        chances = estimator.predict_proba(X)[rows, columns].clip(np.finfo(float).eps)
        # A class that the fit never saw says nothing of alpha, and would drown out the others.
        weights = weights * factors[pd.Index(classes).get_indexer(y)] * (columns >= 0)
        return float(np.average(np.log(chances), weights=weights)) if weights.any() else np.nan

    return score


def _outcomes(y: Any, weights: Any) -> tuple[Any, Any, Any]:
    """Return the row, the class and the weight of each outcome; a proportion has two."""
    y = np.ravel(y)
    weights = np.broadcast_to(weights, len(y))
    return split_trials(y, weights) if are_proportions(y) else (np.arange(len(y)), y, weights)
