"""Known risks on a map of areas, and the standard model to compare a disease map with."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.sparse.csgraph import laplacian, shortest_path
from scipy.spatial.distance import cdist


def log_risks(kind, graph, centres, rng, size=0.3):
    """Draw each area's log risk: "smooth", "independent", "regions" or "hot spots"."""
    n = graph.n_nodes
    if kind == "independent":
        return size * rng.normal(size=n)
    if kind == "hot spots":  # up to three areas with their neighbours, at thrice the risk
        spots = rng.choice(n, min(1 + n // 90, 3))
        hops = shortest_path(graph.to_adjacency().toarray(), indices=spots)
        return np.log(3) * (hops.min(axis=0) <= 1)
    distances = cdist(centres, centres)
    if kind == "regions":
        field = rng.permutation(4)[distances[rng.choice(n, 4, replace=False)].argmin(axis=0)]
    else:
        kernel = np.exp(-0.5 * (2 * distances / np.median(distances)) ** 2)
        field = np.linalg.cholesky(kernel + 1e-8 * np.eye(n)) @ rng.normal(size=n)
    return size * (field - field.mean()) / field.std()


def fit_bym(graph, areas, features, counts, exposure):
    """Return each row's posterior mean and variance of the log rate, under the BYM model.

    The model (Besag, York and Mollié 1991) has slopes, an intrinsic autoregression on the borders,
    and an independent effect for each row. As in INLA's empirical Bayes mode, Laplace's method
    integrates them out, and the two deviations take their posterior mode under exponential priors.
    """
    n = graph.n_nodes
    spatial = np.linalg.pinv(laplacian(graph.to_adjacency().toarray()), hermitian=True)
    is_island = spatial.diagonal() < 1e-12
    spatial /= np.exp(np.log(spatial.diagonal()[~is_island]).mean())
    spatial[is_island, is_island] = 1
    values, vectors = np.linalg.eigh(spatial)
    design = np.column_stack([vectors[areas], features, np.ones(len(areas))])
    offset = np.log(exposure * counts.sum() / exposure.sum())
    scores, vague = offset.copy(), np.full(design.shape[1] - n, 100)

    def laplace(log_deviations):
        structured, independent = np.exp(2 * log_deviations)
        variances = np.append(structured * values.clip(1e-12), vague)
        for _ in range(50):  # Newton's method, with the independent effects eliminated
            means = np.exp(scores)
            targets, weights = scores - offset + counts / means - 1, 1 / (1 / means + independent)
            factor = cho_factor((design.T * weights) @ design + np.diag(1 / variances))
            x = cho_solve(factor, design.T @ (weights * targets))
            effects = independent * weights * (targets - design @ x)
            step = offset + design @ x + effects - scores
            scores[:] += step / max(np.abs(step).max(), 1)
            if np.abs(step).max() < 1e-3:
                break
        squares = x @ (x / variances) + effects @ effects / independent
        volume = np.log(variances).sum() + np.log1p(independent * means).sum()
        volume += 2 * np.log(factor[0].diagonal()).sum()
        evidence = counts @ scores - np.exp(scores).sum() - (squares + volume) / 2
        prior = np.sum(log_deviations - 4.6 * np.exp(log_deviations))  # P(deviation > 1) = 1%
        kept = weights / means
        spread = np.einsum("ij,ji->i", design, cho_solve(factor, design.T))
        return evidence + prior, kept**2 * spread + kept * independent

    options = {"xatol": 0.05, "fatol": 0.05, "initial_simplex": [[-2, -2], [-1, -2], [-2, -3]]}
    best = minimize(lambda at: -laplace(at)[0], [-2, -2], method="Nelder-Mead", options=options)
    variances = laplace(best.x)[1]
    return scores - np.log(exposure), variances
