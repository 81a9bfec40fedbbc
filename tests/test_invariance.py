"""What must not matter to any estimator: order, units, the container, and the last digits."""

from collections.abc import Callable
from typing import NamedTuple

import geopandas
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import clone
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline

import sklearn_graphlearn as gl
from sklearn_graphlearn.metrics import membership_error

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
PLACES, SITES = ["east", "north"], nx.relabel_nodes(nx.grid_2d_graph(4, 4), str)
SITES.add_nodes_from(["isle", "rock"])
MAP, AREAS = gl.KNNGraph(PLACES), gl.LabeledGraph(SITES, "site")
few = settings(max_examples=2)
seeds = given(seed=st.integers(0, 2**16))


class Case(NamedTuple):
    model: object
    columns: list[str]
    target: str | list[str] | None
    read: Callable  # the fitted model's answer for each row of X, free of units


def standard(values):
    values = np.asarray(values, dtype=float)
    return (values - values.mean(axis=0)) / np.where(values.std(axis=0), values.std(axis=0), 1)


def predictions(model, X):
    return standard(model.predict(X))


def decisions(model, X):
    return model.decision_function(X)


def together(labels):
    return 1.0 * (labels[:, None] == labels)


def correlations(precisions):
    scales = np.sqrt(np.diagonal(precisions, axis1=-2, axis2=-1))
    return precisions / scales[..., None] / scales[..., None, :]


ON_MAP, IN_AREAS = ["a", "b", *PLACES], ["a", "b", "site"]
CASES = {
    "regressor": Case(gl.NetworkLassoRegressor(graph=MAP), ON_MAP, "y", predictions),
    "regressor, areas": Case(gl.NetworkLassoRegressor(graph=AREAS), IN_AREAS, "y", predictions),
    "regressor, no graph": Case(gl.NetworkLassoRegressor(), ["a", "b"], "y", predictions),
    "svc": Case(gl.NetworkLassoSVC(graph=MAP, tol=1e-6), ON_MAP, "high", decisions),
    "logistic, areas": Case(
        gl.NetworkLassoLogisticRegression(graph=AREAS, tol=1e-6), IN_AREAS, "high", decisions
    ),
    "poisson, areas": Case(
        gl.NetworkLassoPoissonRegressor(graph=AREAS, shared=["b"]), IN_AREAS, "count", predictions
    ),
    "quantile": Case(
        gl.NetworkLassoQuantileRegressor(graph=MAP, tol=1e-6), ON_MAP, "y", predictions
    ),
    "path": Case(
        gl.RegularizationPath(gl.NetworkLassoRegressor(graph=MAP), alphas=[0.5, 50], cv=2),
        ON_MAP,
        "y",
        predictions,
    ),
    "neighbourhoods": Case(
        gl.NetworkLassoNeighborhoods(gl.NetworkLassoRegressor(graph=MAP), 2),
        ON_MAP,
        "y",
        lambda m, X: together(m.apply(X)),
    ),
    "clustering": Case(
        gl.ConvexClustering(), ["c", "d"], None, lambda m, X: together(m.predict(X))
    ),
    "clustering, map": Case(
        gl.ConvexClustering(graph=MAP), ["c", *PLACES], None, lambda m, X: together(m.predict(X))
    ),
    "clustering, areas": Case(
        gl.ConvexClustering(graph=AREAS), ["c", "site"], None, lambda m, X: together(m.predict(X))
    ),
    "graphical lasso": Case(
        gl.StableGraphicalLasso("auto"),
        ["a", "b", "y"],
        None,
        lambda m, X: correlations(m.precision_),
    ),
    "network graphical lasso": Case(
        gl.NetworkGraphicalLasso(0.05, fusion=0.1, graph=AREAS),
        ["a", "b", "y", "site"],
        None,
        lambda m, X: correlations(m.predict_precision(X)),
    ),
    "go-cart": Case(
        gl.GoCARTGraphRegressor(random_state=0),
        PLACES,
        ["a", "c", "y"],
        lambda m, X: together(m.apply(X)),
    ),
}
MAPPED = {name: case for name, case in CASES.items() if {*PLACES} < {*case.columns}}
on_tables = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def draw(seed):
    """Rows on a lattice, whose neighbours tie and whose places repeat."""
    rng = np.random.default_rng(seed)
    cells = rng.integers(8, size=(200, 2))
    table = pd.DataFrame(rng.normal(size=(200, 4)), columns=list("abcd"))
    table[PLACES], side = 100 + cells / 4, cells[:, 0] >= 4
    table["site"] = [str((east // 2, north // 2)) for east, north in cells.tolist()]
    table.loc[:9, "site"] = np.where(side[:10], "isle", "rock")
    table["c"] += 12 * side
    table["y"] = table.b + np.where(side, 2, -1) * table.a + 0.5 * rng.normal(size=200)
    table["high"] = table.y + rng.normal(size=200) > 0
    return table.assign(count=rng.poisson(np.exp(1 + table.y / 4))), rng


def answer(case, table, asked=None, convert=lambda X: X):
    X = convert(table[case.columns])
    model = clone(case.model).fit(X, case.target and table[case.target])
    return case.read(model, X if asked is None else asked[case.columns])


def assert_same(seen, expected):
    assert_allclose(seen, expected, atol=0.02)


@on_tables
@few
@seeds
def test_the_order_of_rows_and_nodes(case, seed):
    table, rng = draw(seed)
    expected = answer(case, table)
    if "site" in case.columns:
        shuffled = nx.empty_graph(rng.permutation(list(SITES)).tolist())
        shuffled.add_edges_from(SITES.edges)
        case = case._replace(model=clone(case.model).set_params(graph__graph=shuffled))
    assert_same(answer(case, table.sample(frac=1, random_state=seed), table), expected)


@on_tables
@few
@seeds
def test_units(case, seed):
    table, rng = draw(seed)
    other = table.copy()
    other[[*"abcdy"]] = (table[[*"abcdy"]] + rng.normal(size=5)) * 10 ** rng.uniform(-6, 6, 5)
    other[PLACES] = (table[PLACES] - 1000 * rng.random(2)) * 10 ** rng.uniform(-3, 3)
    assert_same(answer(case, other), answer(case, table))


@on_tables
@few
@seeds
def test_the_container(case, seed):
    table, _ = draw(seed)
    expected, before = answer(case, table), table.copy()
    for convert in (
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
        lambda X: X.astype({name: "category" if name == "site" else "Float64" for name in X}),
    ):
        assert_same(answer(case, table, convert=convert), expected)
    pd.testing.assert_frame_equal(table, before)


@on_tables
@few
@seeds
def test_the_order_of_columns(case, seed):
    table, _ = draw(seed)
    seen = answer(case, table, convert=lambda X: X.iloc[:, ::-1])
    if isinstance(case.model, gl.StableGraphicalLasso | gl.NetworkGraphicalLasso):
        seen = seen[..., ::-1, ::-1]  # a row and a column for each variable
    assert_same(seen, answer(case, table))


@pytest.mark.parametrize("case", [CASES["regressor, no graph"], CASES["go-cart"]])
def test_columns_with_numbers_for_names_are_matched_by_them(case):
    table, _ = draw(0)
    X = table[case.columns].set_axis([2020, 2021], axis=1)
    model = clone(case.model).fit(X, table[case.target])
    assert_allclose(model.predict(X[[2021, 2020]]), model.predict(X))


@pytest.mark.parametrize("case", MAPPED.values(), ids=MAPPED)
@few
@given(seed=st.integers(0, 2**16), noise=st.sampled_from([1e-15, 1e-12, 1e-9]))
def test_the_last_digits_of_coordinates(case, seed, noise):
    table, rng = draw(seed)
    other = table.copy()
    other[PLACES] *= 1 + noise * rng.normal(size=(len(table), 2))
    assert_same(answer(case, other), answer(case, table))


def tuned(model):
    return gl.RegularizationPath(model, alphas=[0.5, 50], cv=2)


WITH_INTERVALS = {
    "regressor": lambda graph: tuned(gl.NetworkLassoRegressor(graph=graph)),
    "poisson": lambda graph: tuned(gl.NetworkLassoPoissonRegressor(graph=graph)),
    "quantile": lambda graph: tuned(gl.NetworkLassoQuantileRegressor(graph=graph, tol=1e-6)),
    "boosted": lambda graph: gl.BoostedNetworkLassoRegressor(graph=graph, cv=2, max_iter=5),
}
with_intervals = pytest.mark.parametrize("make", WITH_INTERVALS.values(), ids=WITH_INTERVALS)


def uneven(seed, n_rows=120):
    """Rows whose noise grows to the east, and with time."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((n_rows, 4)), columns=ON_MAP)
    return X, 9 + X.a + (0.1 + X.east) * rng.normal(size=n_rows)


@with_intervals
@settings(max_examples=1)
@seeds
def test_intervals_ignore_the_container_the_order_of_columns_and_the_form_of_a_place(make, seed):
    X, y = uneven(seed)
    points = geopandas.points_from_xy(X.east, X.north)
    expected = make(MAP).fit(X, y).predict_interval(X)
    for graph, form in [
        (MAP, pl.from_pandas(X.iloc[:, ::-1])),
        (MAP, X.set_index(PLACES)),
        (gl.KNNGraph([2, 3]), sparse.csr_array(X)),
        (gl.KNNGraph("geometry"), geopandas.GeoDataFrame(X[["a", "b"]], geometry=points)),
    ]:
        assert_same(make(graph).fit(form, y).predict_interval(form), expected)


def test_intervals_ignore_the_form_of_a_date_and_the_columns_that_a_pipeline_drops():
    X, y = uneven(0)
    X["day"] = pd.Timestamp("2020") + pd.to_timedelta((1000 * X.east).round(), "D")
    lasso, used = gl.NetworkLassoRegressor(graph=gl.KNNGraph("day")), ["a", "day"]
    expected = tuned(lasso).fit(X[used], y).predict_interval(X[used])
    pick = make_column_transformer(("passthrough", used), verbose_feature_names_out=False)
    path, X = (
        tuned(make_pipeline(pick.set_output(transform="pandas"), lasso)),
        X.astype({"day": str}),
    )
    assert_same(path.fit(X, y).predict_interval(X.iloc[:, ::-1]), expected)


@with_intervals
@settings(max_examples=1)
@seeds
def test_intervals_cover_though_each_row_was_entered_twice(make, seed):
    X, y = uneven(seed, 1600)
    twice = np.random.default_rng(seed).permutation(np.arange(1200) % 600)
    low, high = make(MAP).fit(X.iloc[twice], y[twice]).predict_interval(X[600:]).T
    assert 0.85 <= y[600:].between(low, high).mean() < 0.96


def test_boosting_moves_no_more_than_its_trees_chance():
    case = Case(gl.BoostedNetworkLassoRegressor(graph=MAP, cv=2), ON_MAP, "y", predictions)
    table, rng = draw(0)
    expected, other = answer(case, table), table.copy()
    assert_same(answer(case, table, convert=pl.from_pandas), expected)
    other[[*"aby"]] = 1000 * (table[[*"aby"]] + 3)
    other[PLACES] *= 0.3 + 1e-12 * rng.normal(size=(len(table), 2))
    seen = answer(case, other.sample(frac=1, random_state=0), other)
    # The trees draw other rows and other bins, as they would under another seed.
    reseeded = answer(case._replace(model=clone(case.model).set_params(random_state=1)), table)
    assert np.abs(seen - expected).mean() < 1.5 * np.abs(reseeded - expected).mean()


def test_a_boosted_classifier_ignores_the_container():
    case = Case(
        gl.BoostedNetworkLassoClassifier(graph=MAP, cv=2),
        ON_MAP,
        "high",
        lambda m, X: m.predict_proba(X),
    )
    table, _ = draw(0)
    assert_same(answer(case, table, convert=pl.from_pandas), answer(case, table))


@few
@seeds
def test_communities_ignore_order_units_and_the_container(seed):
    graph = nx.planted_partition_graph(3, 30, 0.5, 0.02, seed=seed)
    matrix, order = nx.to_scipy_sparse_array(graph), np.random.default_rng(seed).permutation(90)
    model = gl.SVMConeCommunities(3, random_state=0)
    expected = model.fit(graph).memberships_
    for form in (1e-3 * matrix, matrix.toarray() > 0, pl.from_pandas(nx.to_pandas_edgelist(graph))):
        assert membership_error(expected, model.fit(form).memberships_) < 0.02
    assert membership_error(expected[order], model.fit(matrix[order][:, order]).memberships_) < 0.02


@few
@seeds
def test_topics_ignore_order_and_the_container(seed):
    rng = np.random.default_rng(seed)
    topics = np.kron(np.eye(3), np.ones(20)) + 0.02
    counts, order = rng.poisson(2 * topics[np.arange(150) % 3]), rng.permutation(150)
    model = gl.SVMConeTopics(3, random_state=0)
    expected = np.asarray(model.fit_transform(counts))
    for form in (sparse.coo_array(counts), pd.DataFrame(counts)):
        assert membership_error(expected, model.fit_transform(form)) < 0.02
    assert membership_error(expected[order], model.fit_transform(counts[order, ::-1])) < 0.05
