"""What each heuristic and hand-written device of the solver saves.

    python -m benchmarks.ablation [device ...]    # time and iterations without each, over with it
    python -m benchmarks.ablation --smoothness    # iterations over 24 alphas in each family

A device stays only if it saves 5% of the time overall or 20% in some family, or if a solve misses
its optimum or warns without it. Each family is solved cold at three alphas, and along a warm path
of five. The switches are patches made from here.
"""

import sys
import time
import warnings
from contextlib import nullcontext
from functools import partial
from unittest.mock import patch

import numba
import numpy as np
import pandas as pd

from benchmarks.common import show
from benchmarks.solver_suite import FAMILIES
from sklearn_graphlearn import Graph, solve_network_lasso
from sklearn_graphlearn.admm._solve import CONVEX_PENALTIES, open_backend
from sklearn_graphlearn.admm._topology import _deal
from sklearn_graphlearn.admm.sweeps._cycle import Cycles
from sklearn_graphlearn.admm.sweeps._groups import find_groups
from sklearn_graphlearn.losses import as_block_loss

MAX_ITER = 3000  # so that a solver without a device it needs still ends


@numba.njit(fastmath=True, nogil=True)
def plain_sweep(dual, ends, sigma, radius, slack, z, softness, lanes, direction):
    moved = np.empty(dual.shape[1], dual.dtype)
    for edge in range(len(dual)) if direction > 0 else range(len(dual) - 1, -1, -1):
        tail, head, squares = ends[edge, 0], ends[edge, 1], 0.0
        for k in range(len(moved)):
            moved[k] = dual[edge, k] + sigma[edge] * (z[tail, k] - z[head, k])
            squares += moved[k] ** 2
        slack[edge] = radius[edge] - np.sqrt(squares)
        kept = radius[edge] / max(np.sqrt(squares), radius[edge])
        for k in range(len(moved)):
            change = kept * moved[k] - dual[edge, k]
            dual[edge, k] += change
            z[tail, k] -= softness[tail] * change
            z[head, k] += softness[head] * change


@numba.njit
def deal_in_order(ends, blocks, places, starts):
    """The edges of each pair of blocks as they come, without streams."""
    _deal(ends, blocks, places, starts)
    pairs, following = np.searchsorted(starts, places, side="right") - 1, starts.copy()
    for edge, pair in enumerate(pairs):
        places[edge] = following[pair]
        following[pair] += 1


def without(name, replacement):
    return lambda: patch(f"sklearn_graphlearn.{name}", replacement)


def constant(name, value):
    return without(f"admm._constants.{name}", value)


def nothing(*arguments):
    return None


SWEEPS = {
    "contraction": without("admm.sweeps._level.restrict", nothing),
    "small groups": constant("SMALL_LEVEL", np.inf),
    "large groups": without(
        "admm.sweeps._transfer.find_groups", lambda *args: find_groups(*args[:3], 1)
    ),
    "routing of flows": without("admm.sweeps._transfer._route", nothing),
    "merging empty nodes": without(
        "admm._solve.merge_empty_nodes", lambda loss, graph, _: (loss, graph, slice(None))
    ),
    "exact forests": without("admm._solve.forest_of", nothing),
    "sweeps on long trees": constant("LONG_TREE", np.inf),
    "relaxation of the sweeps": constant("RELAXATION", 1.0),
    "restart from the mean": constant("LONG_RUN", np.inf),
    "shifts of components": without("admm.sweeps._level.translate", nothing),
    "steps of open edges": constant("OPEN_STEP", np.inf),
    "balance of rho": without("admm.sweeps._cycle.StepSizes.balance", nothing),
    "cap on rho": constant("MAX_STEP", 1e4),
    "anchor of rho": constant("ANCHOR", 0.0),
    "rise of rho on contraction": constant("CONTRACTED_STEP", 1.0),
    "dual ascent": without("admm.sweeps._cycle.Ascent", Cycles),
    "sketches": constant("SKETCH_TOL", np.inf),
    "vectors, in one kernel": without("admm.penalties.L2.sweep", staticmethod(plain_sweep)),
}
SPLITTING = {
    "splitting": constant("WIDEST_ROW", 0),
    "relaxation": constant("SPLIT_RELAXATION", 1.0),
    "falling nearness": constant("EARLY", np.inf),
    "cap on margins": constant("WIDEST_MARGIN", np.inf),
    "descent under log": constant("DESCENT", 1),
    "second cycles": without("multigrid._constants.SMALL_LEVEL", np.inf),
    "softened rows": without("multigrid._constants.GIVE", 0.0),
    "low-rank inverses": without("multigrid._constants.DENSE_SHARE", 0.0),
}
BOTH = {
    "float32": without("admm._convex._fits_float32", nothing),
    "streams": without("admm._topology._deal", deal_in_order),
    "reordering": without("admm._topology._is_scattered", nothing),
}


def solve_all(family, loss, graph, tol):
    """Solve cold, and along a warm path; return the seconds, the results and the warnings."""
    graph = Graph(graph.n_nodes, graph.edges, graph.weights)  # without the layout that is kept
    options = {"penalty": family.penalty, "max_iter": MAX_ITER, "tol": tol}
    cold, warm = (np.geomspace(*family.alphas, k) for k in ((1, 2) if family.is_large else (3, 5)))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        start, last = time.process_time(), None
        results = [solve_network_lasso(loss, graph, alpha, **options) for alpha in cold]
        for alpha in warm[::-1]:
            results.append(last := solve_network_lasso(loss, graph, alpha, init=last, **options))
        return time.process_time() - start, results, caught


def measure(name, problem, optima, device, switch):
    """Run a family with one switch; the fastest of some runs leaves compilation out."""
    family, times = FAMILIES[name], []
    with switch():
        while len(times) < 2 or (sum(times[1:]) < 0.3 and len(times) < 6):
            seconds, results, caught = solve_all(family, *problem, family.tol)
            times.append(seconds)
    for warning in caught:
        print(f"{name}, without {device}: {warning.message}")
    excess = (np.array([result.objective for result in results]) / optima - 1).max()
    return {
        "without": device,
        "family": name,
        "time": min(times),
        "iterations": sum(result.n_iter for result in results),
        # Under "log" the answers are local optima, which may differ by a few in a hundred.
        "excess / tol": excess / (0.03 if family.penalty == "log" else family.tol),
        "warnings": len(caught),
    }


def ablate(name, chosen):
    """Return a row for each device of the method that solves this family."""
    family = FAMILIES[name]
    problem = loss, graph = family.make()
    with open_backend(as_block_loss(loss), graph, None, 1, "threads") as backend:
        splits = backend.splits(CONVEX_PENALTIES.get(family.penalty, CONVEX_PENALTIES["l2"]))
    tight = solve_all(family, *problem, family.tol / (1 if family.penalty == "log" else 30))[1]
    run = partial(measure, name, problem, [result.objective for result in tight])
    devices = (SPLITTING if splits else SWEEPS) | BOTH
    rows = [run("nothing", nullcontext)]
    rows += [run(device, devices[device]) for device in devices if device in chosen or not chosen]
    seconds = min(rows[0]["time"], run("nothing", nullcontext)["time"])
    n_iter = rows[0]["iterations"]
    print(f"{name}: {seconds:.2f} s, {n_iter} iterations", flush=True)
    return [
        row | {"time": row["time"] / seconds, "iterations": row["iterations"] / n_iter}
        for row in rows
    ]


def over_families(function):
    """Return the rows that ``function`` gives for the name of each family, under its method."""
    rows = []
    for name, family in FAMILIES.items():
        with SPLITTING["splitting"]() if family.is_swept else nullcontext():
            rows += function(name)
    return rows


def summarise(table):
    for device, rows in table.groupby("without", sort=False):
        most = rows.loc[rows["time"].idxmax()]
        yield {
            "without": device,
            **np.exp(np.log(rows[["time", "iterations"]]).mean()),
            "most in": most["family"],
            "time there": most["time"],
            "worst excess / tol": rows["excess / tol"].max(),
            "warnings": rows["warnings"].sum(),
        }


def smoothness(name):
    """The most iterations of a cold fit, over the median of its five nearest alphas."""
    family = FAMILIES[name]
    problem, alphas = family.make(), np.geomspace(*family.alphas, 24)
    counts = np.array(
        [solve_network_lasso(*problem, a, penalty=family.penalty).n_iter for a in alphas]
    )
    nearest = np.argsort(np.abs(np.arange(24)[:, None] - np.arange(24)), kind="stable")[:, 1:6]
    worst = (counts / np.median(counts[nearest], axis=1)).max()
    return [{"family": name, "fewest": counts.min(), "most": counts.max(), "worst ratio": worst}]


if __name__ == "__main__":
    if sys.argv[1:] == ["--smoothness"]:
        show("Iterations over 24 alphas", over_families(smoothness))
    else:
        table = pd.DataFrame(over_families(partial(ablate, chosen=sys.argv[1:])))
        show("Without each device, over with it", list(summarise(table)))
