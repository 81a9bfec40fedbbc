"""The regions' models and the merging, beside independent solutions."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, PoissonRegressor, QuantileRegressor
from sklearn.svm import SVC

from sklearn_graphlearn.losses import LossKind, SmoothLoss
from sklearn_graphlearn.regions import RegionModels, sort_rows
from sklearn_graphlearn.regions._mergers import RegionSums, merge_sequence
from sklearn_graphlearn.regions._rows import expand_regions

N = 600
RANDOM = np.random.default_rng(0)
DESIGN = np.column_stack([RANDOM.normal(size=(N, 2)), np.ones(N)])
SCORES, NOISE = DESIGN @ [1, -0.5, 0.3], RANDOM.normal(size=N)
SIGNS = np.where(RANDOM.uniform(size=N) < expit(2 * SCORES), 1.0, -1.0)


def fitter_of(y, varies=(True, True, True), ridge=0.0):
    sample = sort_rows(DESIGN, y[:, None], np.ones(N), np.arange(N), N)
    return RegionModels(sample, np.array([ridge, ridge, 0]), np.array(varies))


def fit_on(fitter, loss, labels):
    pooled = fitter.pool(loss, np.zeros((1, 3)))
    models = pooled.models.repeat(labels.max() + 1, axis=0)
    return fitter.settle(pooled._replace(labels=labels, models=models))


@pytest.mark.parametrize("kind", LossKind)
def test_slopes_and_curvatures_are_the_derivatives_of_the_values(kind):
    sample, step = fitter_of(SIGNS).sample, 1e-5
    below, at, above = (
        expand_regions(sample, SmoothLoss(kind, 0.8, 0.4), np.zeros(N, np.intp), model)
        for model in np.array([[0.4 + shift, -1, 0.2] for shift in (-step, 0, step)])[:, None, None]
    )
    assert_allclose((above.values - below.values) / (2 * step), at.gradients[0, 0, 0], rtol=1e-6)
    assert_allclose((above.gradients - below.gradients) / (2 * step), at.hessians[:, :, 0], 1e-6)


@pytest.mark.parametrize(
    ("loss", "y", "peer", "atol"),
    [
        (SmoothLoss(LossKind.LOGISTIC.value), SIGNS, LogisticRegression(C=1e12, tol=1e-10), 1e-5),
        (SmoothLoss(LossKind.HINGE.value), SIGNS, SVC(kernel="linear", C=10), 0.1),
        (
            SmoothLoss(LossKind.POISSON.value),
            RANDOM.poisson(np.exp(SCORES)) * 1.0,
            PoissonRegressor(alpha=0, tol=1e-10),
            1e-5,
        ),
        (
            SmoothLoss(LossKind.PINBALL.value, 0.8),
            SCORES + NOISE,
            QuantileRegressor(quantile=0.8, alpha=0),
            0.06,
        ),
    ],
)
def test_one_region_has_scikit_learns_model(loss, y, peer, atol):
    peer.fit(DESIGN[:, :2], y)
    found = fit_on(fitter_of(y), loss, np.zeros(N, np.intp)).models.ravel()
    assert_allclose(found, np.append(peer.coef_, peer.intercept_), atol=atol)


def test_one_region_has_whites_covariance():
    y = SCORES + NOISE * np.abs(DESIGN[:, 0])
    fitter = fitter_of(y)
    fit = fit_on(fitter, SmoothLoss(LossKind.SQUARED.value), np.zeros(N, np.intp))
    shares = np.linalg.pinv(DESIGN) * (y - DESIGN @ fit.models.ravel())
    covariances, freedom = fitter.covariances(fit)
    assert_allclose(covariances[0, 0], shares @ shares.T, rtol=0.01, atol=1e-5)
    assert freedom == pytest.approx(N - 3)


def test_regions_minimise_their_loss_ridge_and_prior_with_a_shared_slope():
    labels = np.arange(N) % 3
    y = SCORES + NOISE + labels * (0.2 * DESIGN[:, 1] + 1)
    fitter = fitter_of(y, (False, True, True), ridge=0.05)
    start = fit_on(fitter, SmoothLoss(LossKind.SQUARED.value), labels)

    def models_of(unknowns):
        return unknowns[:3] + start.spreads * unknowns[3:].reshape(3, 3)

    def objective(unknowns):
        models = models_of(unknowns)[labels]
        loss = np.sum((y - np.sum(DESIGN * models, axis=1)) ** 2) + 0.05 * np.sum(
            models[:, :2] ** 2
        )
        return loss / start.dispersion + np.sum(unknowns[3:] ** 2) / 2

    found = fitter.refit(start, 0)[0].models[:, 0]
    assert_allclose(found, models_of(minimize(objective, np.zeros(12)).x), atol=1e-5)
    assert np.ptp(found[:, 0]) == 0
    assert start.dispersion == pytest.approx(2, rel=0.15)  # twice the noise's variance


@given(st.integers(0, 999))
def test_each_merger_is_the_cheapest_by_marginal_likelihood(seed):
    random, count = np.random.default_rng(seed), 7
    roots = random.normal(size=(count, 2, 3, 4))
    hessians, pulls = roots @ roots.mT, 3 * random.normal(size=(count, 2, 3))
    pairs = np.array(
        [p for p in combinations(range(count), 2) if random.uniform() < 0.6] or [(0, 1)]
    )
    rewards = random.uniform(size=len(pairs))
    regions = RegionSums(hessians.copy(), pulls.copy(), np.ones(count))
    merges, costs = merge_sequence(
        regions, pairs.copy(), rewards.copy(), np.ones(len(pairs)), 0.0, count - 1
    )

    def cost(members):
        matrix, pull = hessians[members].sum(axis=0) + np.eye(3), pulls[members].sum(axis=0)
        fit = np.vdot(pull, np.linalg.solve(matrix, pull[..., None]))
        return (np.linalg.slogdet(matrix)[1].sum() - fit) / 2

    owners = np.arange(count)
    for (kept, gone), paid in zip(merges, costs, strict=True):
        ends = np.sort(owners[pairs], axis=1)
        options = [
            cost((owners == a) | (owners == b))
            - cost(owners == a)
            - cost(owners == b)
            - rewards[(ends == [a, b]).all(axis=1)].sum()
            for a, b in ends
            if a != b
        ]
        assert paid == pytest.approx(min(options))
        owners[owners == gone] = kept
    assert np.equal(*owners[pairs].T).all()
