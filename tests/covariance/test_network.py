import itertools

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from scipy.sparse import csgraph
from scipy.stats import multivariate_normal, norm
from sklearn.covariance import graphical_lasso
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_graphlearn import (
    Graph,
    KNNGraph,
    LabeledGraph,
    NetworkGraphicalLasso,
    StableGraphicalLasso,
)
from sklearn_graphlearn.covariance._node_rows import NodeRows, _smooth_means

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

GRAPHS = {
    "chain": Graph.chain(6),
    "star": Graph(6, [(0, k) for k in range(1, 6)], [1, 2, 0.5, 1, 3]),
    "complete": Graph(6, list(itertools.combinations(range(6), 2))),
    "map": Graph.grid((2, 3)),
}


def draw(counts, p=4, seed=0):
    """Rows in which y1 follows y0 in the later half of the nodes, and y3 follows y2 everywhere."""
    nodes = np.arange(len(counts)).repeat(counts)
    values = np.random.default_rng(seed).normal(size=(len(nodes), p))
    values[:, 1] += values[:, 0] * (2 * nodes >= len(counts))
    values[:, 3] += 0.7 * values[:, 2]
    return pd.DataFrame(values).add_prefix("y").assign(node=nodes)


def fit(X, *arguments, graph=GRAPHS["chain"], sample_weight=None, **options):
    graph = graph if isinstance(graph, LabeledGraph) else LabeledGraph(graph, "node")
    model = NetworkGraphicalLasso(*arguments, graph=graph, **options)
    return model.fit(X, sample_weight=sample_weight)


def assert_valid(model):
    assert np.linalg.eigvalsh(model.precisions_ * units(model)).min() > 0
    assert_array_equal(model.precisions_, model.precisions_.mT)
    products = (model.precisions_ * units(model)) @ (model.covariances_ / units(model))
    assert_allclose(products - np.eye(products.shape[1]), 0, atol=1e-6)


def units(model):
    deviations = np.sqrt(model.covariances_.diagonal(axis1=1, axis2=2))
    return deviations[:, :, None] * deviations[:, None]


def excess_over_cvxpy(X, graph, alpha, fusion, penalty):
    model = fit(X, alpha, fusion=fusion, graph=graph, penalty=penalty, standardize=False)
    assert_valid(model)
    p = X.shape[1] - 1
    unknowns = [cp.Variable((p, p), PSD=True) for _ in range(graph.n_nodes)]
    cost = alpha * sum(cp.sum(cp.abs(cp.multiply(1 - np.eye(p), x))) for x in unknowns)
    for node, rows in X.groupby("node"):
        values = rows.drop(columns="node").to_numpy()
        residuals = values - (values.mean(axis=0) if len(rows) > 1 else model.means_[node])
        likelihood = cp.trace(residuals.T @ residuals @ unknowns[node])
        cost += (likelihood - len(rows) * cp.log_det(unknowns[node])) * graph.n_nodes / len(X)
    norm = {"l1": cp.norm1, "l2": cp.norm2, "laplacian": cp.sum_squares}[penalty]
    for (j, k), weight in zip(graph.edges, graph.weights, strict=True):
        cost += fusion * weight * norm(cp.vec(unknowns[j] - unknowns[k], order="C"))
    optimum = cp.Problem(cp.Minimize(cost)).solve(cp.SCS, eps=1e-7)
    for unknown, precision in zip(unknowns, model.precisions_, strict=True):
        unknown.value = precision
    return (cost.value - optimum) / max(abs(optimum), 1)  # a log-likelihood may be near zero


@pytest.mark.parametrize("penalty", ["l1", "l2", "laplacian"])
@pytest.mark.parametrize("name", GRAPHS)
@pytest.mark.parametrize("counts", [[30, 10, 20, 40, 15, 25], [3, 4, 0, 1, 2, 3]])
def test_the_objective_is_that_of_cvxpy(counts, name, penalty):
    X = draw(counts, 5) * [1, 2, 0.5, 1, 3, 1]
    X["node"] = X["node"].astype(int)
    assert abs(excess_over_cvxpy(X, GRAPHS[name], 0.1, 0.15, penalty)) < 1e-4


@pytest.mark.parametrize(("alpha", "fusion"), [(0, 0.1), (0.1, 0), (5, 0.1), (0.01, 100)])
def test_the_ends_of_the_range(alpha, fusion):
    X = draw([30, 10, 20, 40, 15, 25])
    assert abs(excess_over_cvxpy(X, GRAPHS["chain"], alpha, fusion, "l1")) < 1e-4


def test_strong_fusion_gives_scikit_learns_pooled_graph_with_its_zeros():
    X = draw([50] * 6, 6)
    model = fit(X, 0.1, fusion=50, standardize=False, assume_centered=True, tol=1e-7)
    values = X.drop(columns="node").to_numpy()
    expected = graphical_lasso(values.T @ values / len(X), 0.1, tol=1e-8, enet_tol=1e-10)[1]
    assert model.n_clusters_ == 1
    assert_allclose(model.precisions_[0], expected, atol=1e-3)
    assert_array_equal(model.precisions_[0] == 0, expected == 0)


@pytest.mark.parametrize("penalty", ["l1", "l2", "laplacian"])
def test_the_defaults_find_the_edges_and_their_change(penalty):
    model = fit(draw([100] * 6, 6), penalty=penalty)
    for node, expected in (0, {("y2", "y3")}), (5, {("y0", "y1"), ("y2", "y3")}):
        edges = set(model.to_networkx(node).edges)
        assert expected <= edges
        assert len(edges) <= len(expected) + 2
    for a, b in (0, 5), ([0, 1, 2], range(3, 6)):
        assert model.edge_differences(a, b)[["source", "target"]].values.tolist() == [["y0", "y1"]]
    assert model.edge_differences(0, 1).empty


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 6), min_size=6, max_size=6).filter(lambda it: sum(it) > 3))
def test_units_and_the_order_of_rows_change_nothing(counts):
    X, scales = draw(counts), np.array([1e-6, 1, 1e3, 1e6])
    moved = X.assign(**dict((X.iloc[:, :4] * scales + 5 * scales).items())).iloc[::-1]
    model, other = fit(X, 0.1, fusion=0.3), fit(moved, 0.1, fusion=0.3)
    assert_valid(model)
    assert_allclose(other.precisions_ * np.outer(scales, scales), model.precisions_, atol=1e-2)


def test_the_choice_ignores_the_order_of_rows():
    X = draw([20] * 6)
    assert_allclose(fit(X).precisions_, fit(X.iloc[::-1]).precisions_, atol=1e-3)


def test_the_chosen_fusion_gives_the_same_fit():
    X = draw([30] * 6)
    model = fit(X, 0.1)
    again = fit(X, model.alpha_, fusion=model.fusion_)
    assert_allclose(model.precisions_, again.precisions_, atol=1e-3)


def test_weights_are_repeats():
    X = draw([10] * 6)
    repeats = np.random.default_rng(0).integers(0, 4, len(X))
    weighted = fit(X, 0.1, fusion=0.1, sample_weight=repeats)
    repeated = fit(X.loc[X.index.repeat(repeats)], 0.1, fusion=0.1)
    assert_allclose(weighted.precisions_, repeated.precisions_, atol=1e-3)


@pytest.mark.parametrize("options", [{}, {"fusion": 0}, {"penalty": "l2", "standardize": False}])
def test_constant_and_repeated_variables(options):
    X = draw([12] * 6).assign(constant=0.1, twin=lambda X: X["y0"], level=lambda X: X["node"] / 3)
    X.loc[X["node"] == 2, "y2"] = 1.0
    model = fit(X, **options)
    assert_valid(model)
    graph = model.to_networkx(2)
    assert graph.degree["constant"] == graph.degree["level"] == 0
    assert graph.has_edge("y0", "twin")


def test_a_row_a_node_borrows_a_drifting_mean_and_finds_the_change():
    X = draw([1] * 600).sample(frac=1, random_state=0)
    X["y2"] += X["node"] / 60
    model = NetworkGraphicalLasso(graph=KNNGraph(["node"], n_neighbors=4)).fit(X)
    assert_array_equal(model.node_coordinates_["node"], X["node"])
    assert np.abs(model.means_[:, 2] - X["node"] / 60).mean() < 0.3
    assert_array_equal(model.predict_precision(X), model.precisions_)
    early, late = model.predict_precision(pd.DataFrame({"node": [100.2, 500.2]}))[:, 0, 1]
    assert abs(early) < 0.2 < 0.6 < -late


@pytest.mark.parametrize("connect", [True, False])
def test_components_without_rows_islands_and_unknown_labels(connect):
    graph = Graph(6, [(0, 1), (2, 3)])
    X = draw([40, 40, 0, 0, 40, 0, 10])
    mapper = LabeledGraph(graph, "node", handle_unknown="pooled", connect=connect)
    model = fit(X, 0.05, fusion=100, graph=mapper)
    assert_valid(model)
    assert np.allclose(model.precisions_[0], model.precisions_[4]) == connect
    assert model.to_networkx(5).has_edge("y2", "y3")
    pooled = NetworkGraphicalLasso(0.05, fusion=0).fit(X.drop(columns="node"))
    assert_allclose(model.predict_precision(X.tail(1)), pooled.precisions_)


@pytest.mark.parametrize("options", [{}, {"alpha": 0.05, "fusion": 1.0}])
def test_a_mean_that_moves_fast_leaves_each_row_its_spread(options):
    days, random = np.arange(300), np.random.default_rng(0)
    seasons = 3 * np.sin(days[:, None] / 10 + np.arange(8))
    X, new = (
        pd.DataFrame(random.normal(seasons)).add_prefix("y").assign(day=days) for _ in range(2)
    )
    model = NetworkGraphicalLasso(graph=KNNGraph(["day"]), **options).fit(X)
    assert 0.9 < np.median(model.covariances_.diagonal(axis1=1, axis2=2)) < 1.6
    assert model.score(new) > -multivariate_normal(np.zeros(8)).entropy() - 8 * 0.25


@pytest.mark.parametrize("smoothing", [0.1, 1e5])
def test_smoothing_solves_its_linear_system(smoothing):
    random, graph = np.random.default_rng(0), Graph.grid((15, 20))
    rows = NodeRows(random.normal(size=(300, 11)), np.ones(300), np.arange(300), 300)
    laplacian = csgraph.laplacian(graph.to_adjacency()).toarray()
    system = np.eye(300) + smoothing * laplacian / laplacian.diagonal().mean()
    expected = np.linalg.solve(system, rows.values)
    assert_allclose(_smooth_means(rows, graph, smoothing), expected, atol=1e-5)


def test_scales_that_move_fast_are_followed():
    days, random = np.arange(600), np.random.default_rng(0)
    scales = np.exp(2 * np.sin(days[:, None] / 10 + np.arange(6)))
    X, new = (pd.DataFrame(random.normal(0, scales)).add_prefix("y") for _ in range(2))
    model = NetworkGraphicalLasso(graph=KNNGraph(["day"])).fit(X.assign(day=days))
    best = norm(0, scales).logpdf(new).sum(axis=1).mean()
    assert model.score(new.assign(day=days)) > best - 6 * 0.4


def test_a_month_without_a_rare_event_still_allows_for_one():
    random = np.random.default_rng(1)

    def draw_months():
        values = random.normal(size=(600, 6))
        values[:, 0] = random.random(600) < 0.03
        values[:, 2] += 0.7 * values[:, 1]
        return pd.DataFrame(values).add_prefix("y").assign(node=np.arange(600) // 30)

    assert fit(draw_months(), graph=Graph.chain(20)).score(draw_months()) > -7.5


@pytest.mark.parametrize("n_nodes", [1, 6])
def test_rows_with_memory_are_held_out_in_stretches(n_nodes):
    shocks = np.random.default_rng(0).normal(0, np.sqrt(1 - 0.9**2), (700, 12))
    X = pd.DataFrame(lfilter([1], [1, -0.9], shocks, axis=0)[100:]).add_prefix("y")
    X.index = pd.date_range("2020", periods=600)
    if n_nodes == 1:
        precisions = StableGraphicalLasso("auto").fit(X).precision_[None]
    else:
        precisions = fit(X.assign(node=np.arange(600) // 100)).precisions_
    traces = precisions.trace(axis1=1, axis2=2)
    divergence = np.mean(traces - np.linalg.slogdet(precisions)[1] - 12) / 2  # from the true one
    assert divergence < (0.25 if n_nodes == 1 else 1)


def test_the_score_is_the_normal_log_likelihood():
    model, X = fit(draw([20] * 6), 0.1, fusion=0.1), draw([2] * 6, seed=1)
    expected = [
        multivariate_normal(model.means_[node], model.covariances_[node]).logpdf(row)
        for *row, node in X.itertuples(index=False)
    ]
    assert_allclose(model.score_samples(X), expected)
    assert model.score(X) == pytest.approx(np.mean(expected))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": "best"}, "alpha"),
        ({"fusion": -1}, "fusion"),
        ({"penalty": "log"}, "penalty"),
        ({"alpha": 0, "fusion": 1}, "collinear"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        fit(draw([10] * 6).assign(twin=lambda X: X["y0"]), **options)


def test_an_unknown_node_is_named():
    with pytest.raises(ValueError, match="June"):
        fit(draw([10] * 6), 0.1, fusion=0.1).to_networkx("June")


@parametrize_with_checks([NetworkGraphicalLasso()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X.assign(y2=np.nan), "'y2'"),
        (lambda X: X.assign(y2=np.inf), "'y2'"),
        (lambda X: X.assign(kind="text"), "'kind'"),
        (lambda X: X.assign(node=X["node"].astype(str)), "'0'"),
        (lambda X: X.drop(columns="node"), "'node'"),
    ],
)
def test_bad_rows_are_refused_by_name_and_leave_no_fit(change, message):
    model = fit(X := draw([9] * 6), 0.1, fusion=0.1)
    with pytest.raises(ValueError, match=message):
        model.fit(change(X))
    assert not [name for name in vars(model) if name.endswith("_")]


def test_missing_values_and_ordered_categories_are_used():
    X = draw([600] * 6)
    X["y3"] = pd.qcut(X["y3"], 5, labels=list("abcde"))
    X.iloc[:, :3] = X.iloc[:, :3].mask(np.random.default_rng(0).random((3600, 3)) < 0.2)
    model = fit(X)
    edges = model.edge_summary(5).set_index(["source", "target"])["partial_correlation"]
    assert edges.to_dict() == pytest.approx({("y0", "y1"): 0.707, ("y2", "y3"): 0.573}, abs=0.06)
    assert np.isfinite(model.score(X))


def test_noise_seldom_has_an_edge():
    n_edges = []
    for seed in range(8):
        X = pd.DataFrame(np.random.default_rng(seed).normal(size=(480, 10))).add_prefix("y")
        model = fit(X.assign(node=np.arange(480) // 30), 0.05, fusion=0.1, graph=Graph.chain(16))
        n_edges += [len(model.edge_summary(node, fdr=0.05)) for node in range(16)]
    assert np.mean(np.array(n_edges) > 0) <= 0.1  # 0.05, and the error of so few runs


def test_a_node_that_is_only_louder_is_fused_like_the_others():
    X = draw([200] * 6, 6)
    louder = X.copy()
    louder.loc[X["node"] == 4, "y0":"y5"] *= 10
    before, after = (it.covariances_ / units(it) for it in (fit(X), fit(louder)))
    assert_allclose(after, before, atol=0.08)


def test_too_many_matrices_are_refused_at_once():
    X = pd.DataFrame(np.ones((2, 1000))).add_prefix("y").assign(node=[0, 1])
    with pytest.raises(MemoryError, match="Keep fewer"):
        fit(X, graph=Graph.chain(100_000))


def test_few_nodes_take_few_iterations():
    X = np.c_[np.arange(1000) // 100, np.random.default_rng(0).normal(size=(1000, 8))]
    model = NetworkGraphicalLasso(0.03, fusion=0.1, graph=LabeledGraph(Graph.chain(10), 0))
    assert model.fit(X).n_iter_ < 60
