"""Intervals for each row's model and mean, for the estimators that have a likelihood."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import log_expit, logsumexp, ndtr, ndtri
from sklearn.utils import gen_batches

from .._typing import Bools, Floats
from .._validation import check_fraction
from ..graph import Placement
from ..posterior import Family, Posterior
from ._base import BaseNetworkLasso
from ._inference import infer_models

_BATCH_SIZE = 2**18  # the drawn coefficients that are held at once
Terms = Callable[[Floats, Floats, Floats], Floats]  # from a batch to estimates and their errors


class LikelihoodNetworkLasso(BaseNetworkLasso):
    """A network lasso whose loss is a deviance, so that its estimates have intervals."""

    _family: Family

    def local_summary(self, X: Any, coverage: float = 0.9) -> pd.DataFrame:
        """Return each row's coefficients and mean, with intervals.

        An interval is ``estimate ± z·error``; for a rate or a probability, on the scale of its
        logarithm or logit. The error is the estimate's root mean square distance from the truth,
        under a model in which each coefficient takes random steps along the edges. The first call
        takes about ten fits' time. :ref:`uncertainty` has the assumptions and the coverage.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            The rows, as for ``predict``.
        coverage : float, default=0.9
            The probability that an interval holds the true value.

        Returns
        -------
        DataFrame
            The columns are ``estimate``, ``lower`` and ``upper``, in the user's units. The index is
            (row, term), or with more than two classes (row, class, term). The terms are those of
            :meth:`local_coef`, then ``"mean"``: the row's expected target or probability.
        """
        check_fraction(coverage, "coverage")
        estimates, errors = self._estimate(*self._place(X), self._coefficients, self._score)
        table = estimates[..., None] + ndtri((1 + coverage) / 2) * errors[..., None] * [0, -1, 1]
        with np.errstate(over="ignore"):
            table[..., -1, :] = self._family.mean(table[..., -1, :])
        rows = X.index.to_flat_index() if isinstance(X, pd.DataFrame) else range(len(table))
        terms = pd.Index([*self._feature_names, "intercept", "mean"], tupleize_cols=False)
        classes = {"class": self.classes_} if table.shape[1] > 1 else {}
        levels = {"row": rows, **classes, "term": terms}
        index = pd.MultiIndex.from_product(list(levels.values()), names=list(levels))
        return pd.DataFrame(table.reshape(-1, 3), index, ["estimate", "lower", "upper"])

    def exceedance(self, X: Any, threshold: Any) -> Floats:
        """Return the probability that each row's mean is above ``threshold``.

        It is 0.95 where ``threshold`` is the lower end of :meth:`local_summary`'s 90% interval.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            The rows, as for ``predict``.
        threshold : float or array-like of shape (n_rows,)
            In the target's units: a price, a rate or a probability.

        Returns
        -------
        ndarray of shape (n_rows,), or (n_rows, n_classes) with more than two classes
        """
        estimates, errors = self._estimate(*self._place(X), self._score)[..., 0]
        bars = np.asarray(threshold, float)
        if bars.shape not in ((), (len(errors),)) or np.isnan(bars).any():
            raise ValueError("threshold must be a number, or one for each row of X, and not NaN.")
        lowest, highest = self._family.mean(np.array([-np.inf, np.inf]))
        with np.errstate(divide="ignore", over="ignore"):
            margins = estimates - self._family.link(bars.clip(lowest, highest)).reshape(-1, 1)
            chances = ndtr(margins / np.maximum(errors, np.finfo(float).tiny))
        return chances[:, 0] if chances.shape[1] == 1 else chances

    @property
    def _has_intervals(self) -> bool:
        return self._observed is not None or self._posteriors is not None

    def _holds_zero(self, coverage: float) -> Bools:
        """Say of each listed node's coefficients whether their intervals hold zero, by task."""
        placement = self.mapper_.place_nodes()
        no_rows = np.zeros((len(placement.nodes), self._models.shape[-1]))
        estimates, errors = self._estimate(no_rows, placement, self._coefficients)
        return (np.abs(estimates) <= ndtri((1 + coverage) / 2) * errors)[self.mapper_.listing_]

    def _new_row_variances(self, X: Any) -> Floats:
        """Return the mean square error of each row's score, with a new effect of its own."""
        errors = [
            np.square(np.einsum("irj,ij->ir", vectors[:, 0, :, :-1], rows)).sum(axis=1)
            for rows, _, vectors in self._error_vectors(*self._place(X))
        ]
        return np.concatenate(errors) + self._get_posteriors()[0].row_variance

    def _estimate(self, design: Floats, placement: Placement, *terms: Terms) -> Floats:
        """Return the terms' estimates and errors, of shape (2, n_rows, n_tasks, n_terms)."""
        batches = [
            np.concatenate([describe(*batch) for describe in terms], axis=-1)
            for batch in self._error_vectors(design, placement)
        ]
        return np.concatenate(batches, axis=1)

    def _coefficients(self, rows: Floats, models: Floats, vectors: Floats) -> Floats:
        of_coef, of_intercept = self._scaling.user_changes(vectors[..., :-1])
        of_intercept = of_intercept + self.fit_intercept * vectors[..., -1]
        errors = [np.einsum("itr...,itr...->it...", e, e) for e in (of_coef, of_intercept)]
        return np.array([np.dstack(self._scaling.user_models(models)), np.sqrt(np.dstack(errors))])

    def _score(self, rows: Floats, models: Floats, vectors: Floats) -> Floats:
        scores = self._scaling.user_scores(np.einsum("itk,ik->it", models, rows))
        factors = np.column_stack([rows * self._scaling.target.scale, np.ones(len(rows))])
        errors = np.linalg.norm((vectors @ factors[:, None, :, None])[..., 0], axis=-1)
        return np.array([_against_the_rest(scores), errors])[..., None]

    def _error_vectors(
        self, design: Floats, placement: Placement
    ) -> Iterator[tuple[Floats, Floats, Floats]]:
        """Yield batches of the design, of the rows' models, and of `Posterior.errors` by task."""
        posteriors = self._get_posteriors()
        size = len(posteriors) * posteriors[0].draws[0].size
        for batch in gen_batches(len(design), max(_BATCH_SIZE // size, 1)):
            part = Placement(placement.nodes[batch], placement.shares[batch])
            models = infer_models(self._models, part, self.inference, self.n_jobs)
            vectors = [
                posterior.errors(part, self._models[:, task], models[:, task])
                for task, posterior in enumerate(posteriors)
            ]
            yield design[batch], models, np.stack(vectors, axis=1)

    def _get_posteriors(self) -> list[Posterior]:
        if self._posteriors is None:
            if self._observed is None:
                raise ValueError(
                    "Intervals need the training rows, which a saved model leaves behind. Call "
                    "local_summary once before saving it, or save a RegularizationPath."
                )
            graph = self.mapper_.join_components(self._row_counts > 0)
            models = self._models[: len(self._row_counts)]
            # A node that joins the components is like any other, and like their mean most of all.
            models = np.concatenate([models, [models.mean(axis=0)]])[: graph.n_nodes]
            self._posteriors = self._observed.posteriors(
                graph, models, self._varies, self._family, self._scaling
            )
        return self._posteriors


def _against_the_rest(scores: Floats) -> Floats:
    """Return the logits of several classes' probabilities, once those are made to sum to 1."""
    if scores.shape[1] == 1:
        return scores
    logs = log_expit(scores)
    return logs - logsumexp(logs[:, None], axis=2, b=1 - np.eye(logs.shape[1]))
