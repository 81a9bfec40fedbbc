"""Default fits of seeded problems beside CVXPY's optima; the tests run a share of them.

python -m benchmarks.exactness [small harsh counts large]
"""

import sys
import warnings

import cvxpy as cp
import numpy as np
import pandas as pd

from benchmarks.common import show
from sklearn_graphlearn import solve_network_lasso
from testbed.harsh_counts import harsh_count_problem
from testbed.harsh_problems import PATHS, harsh_problem, solve_warm
from testbed.random_problems import excess, random_problem, wrong_edges
from testbed.reference import solve_exactly


def check(kind, seed):
    problem = random_problem(seed, kind)
    try:
        optimum, exact = solve_exactly(problem.objective), problem.x.value
    except cp.SolverError:
        return None
    arguments = problem.loss, problem.graph, problem.alpha
    default = solve_network_lasso(*arguments, penalty=problem.penalty)
    tight = solve_network_lasso(*arguments, penalty=problem.penalty, tol=1e-7)
    excesses = [excess(problem, result.x, optimum) for result in (default, tight)]
    return (
        *excesses,
        default.converged,
        tight.converged,
        wrong_edges(problem, default.clusters, exact),
    )


def small():
    for kind, count in {"squares": 300, "distance": 200, "hinge": 100, "logistic": 100}.items():
        results = filter(None, (check(kind, seed) for seed in range(1000, 1000 + count)))
        default, tight, converged, tight_converged, wrong = np.array(list(results)).T
        yield (
            {
                "loss": kind,
                "problems": len(default),
                "worst excess": default.max(),
                "over 1e-4": (default > 1e-4).sum(),
                "warned": (converged == 0).sum(),
                "over 1e-7 at tol=1e-7": (tight > 1e-7).sum(),
                "warned at 1e-7": (tight_converged == 0).sum(),
                "clusters differ": (wrong > 0).sum(),
            }
        )


def harsh(problems, paths):
    """Count the misses and warnings, apart for the default ``ridge`` and ``standardize``."""
    rows = []
    for problem in problems:
        try:
            optimum = problem.optimum()
        except cp.SolverError:
            continue
        options = {"max_iter": 10_000 if problem.is_default else 2000}  # to warn sooner
        for path, factors in ({"cold": ()} | paths).items():
            result = solve_warm(problem, factors, **options)
            above = problem.excess(result.x, optimum)
            if (above > 1e-4) if result.converged else problem.is_default:
                print(
                    f"{path}, {result.n_iter} iterations, {above:.1e} above: {problem.name}",
                    flush=True,
                )
            start = "warm" if factors else "cold"
            rows.append((start, problem.is_default, above, result.converged, result.n_iter))
    table = pd.DataFrame(rows, columns=["start", "default", "above", "converged", "n_iter"])
    for (start, is_default), fits in table.groupby(["start", "default"]):
        silent = fits["above"][fits["converged"]]
        yield {
            "start": start,
            "default": is_default,
            "fits": len(fits),
            "silent misses": (silent > 1e-4).sum(),
            "worst silent excess": silent.max(),
            "warned": len(fits) - len(silent),
            "median iterations": fits["n_iter"].median(),
        }


def counts(seeds):
    return (harsh_count_problem(seed, kind) for seed in seeds for kind in ("poisson", "pinball"))


# The stopping rules were chosen with the seeds below 930 in view, and below 100 for the counts.
TOO_SLOW = {1003, 1007, 1010, 1013, 1023}  # for Clarabel
LARGE = sorted(set(range(1000, 1025)) - TOO_SLOW)
BENCHMARKS = {
    "small": small,
    "harsh": lambda: harsh(map(harsh_problem, range(2000, 2300)), PATHS),
    "counts": lambda: harsh(counts(range(100, 150)), PATHS),
    "large": lambda: harsh((harsh_problem(seed, (20_000, 20_000)) for seed in LARGE), PATHS),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or BENCHMARKS:
        show(name, list(BENCHMARKS[name]()))
