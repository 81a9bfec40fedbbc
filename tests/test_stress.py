"""What must hold for every estimator alike: untidy inputs, workers, forks and Ctrl-C."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
from contextlib import closing

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from joblib import Parallel, delayed
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import clone
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

import sklearn_graphlearn as gl
from sklearn_graphlearn import Graph, KNNGraph, LabeledGraph, datasets
from tests.linear_model.problems import ALL_ESTIMATORS, ESTIMATORS, MAP, city, rows_on, scores

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="needs a safe fork")


def on_a_city(model):
    return model, city(model, 300), lambda model, X, y: scores(model, X)


def jobs():
    """Each estimator on two threads, with its data and a way to read its result."""
    network = datasets.make_overlapping_communities(4000, 3, random_state=0).adjacency
    regions = datasets.make_graph_regions(
        3000, n_features=3, n_outputs=6, n_edges=4, random_state=0
    )
    regimes = regions.data, regions.target
    return {
        **{cls.__name__: on_a_city(cls(graph=MAP, ridge=0.1, n_jobs=2)) for cls in ALL_ESTIMATORS},
        **{
            cls.__name__: on_a_city(cls(graph=MAP, cv=2, max_iter=5, n_jobs=2))
            for cls in (gl.BoostedNetworkLassoRegressor, gl.BoostedNetworkLassoClassifier)
        },
        "neighbourhoods": on_a_city(
            gl.NetworkLassoNeighborhoods(ESTIMATORS[0](graph=MAP), 3, n_resamples=2, n_jobs=2)
        ),
        "path": on_a_city(
            gl.RegularizationPath(
                ESTIMATORS[0](graph=MAP, ridge=0.1), alphas=[0.3, 3], cv=2, n_jobs=2
            )
        ),
        "clustering": (  # wide enough for the search by matrix products
            gl.ConvexClustering(1.0, n_jobs=2),
            (np.random.default_rng(0).normal(size=(600, 20)),),
            lambda model, X: model.centroids_[model.predict(X)],
        ),
        "communities": (
            gl.SVMConeCommunities(3, alpha=0.1, random_state=0, n_jobs=2),
            (network,),
            lambda model, X: model.transform(X),
        ),
        "topics": (
            gl.SVMConeTopics(3, random_state=0, n_jobs=2),
            (network,),
            lambda model, X: model.transform(X[:100]),
        ),
        "Go-CART": (gl.GoCARTGraphRegressor(n_jobs=2), regimes, lambda m, *d: m.score_samples(*d)),
        "graphical lasso": (gl.StableGraphicalLasso(), regimes[1:], lambda m, X: m.precision_),
        "Gaussianizer": (gl.Gaussianizer(), regimes[1:], lambda m, X: m.transform(X)),
        "network graphical lasso": (
            gl.NetworkGraphicalLasso(graph=LabeledGraph(Graph.chain(4), 0), n_jobs=2),
            (np.column_stack([np.arange(400) % 4, regions.target[:400]]),),
            lambda model, X: model.precisions_,
        ),
    }


JOBS = jobs()


def fit(model, data):
    return clone(model).fit(*data)


def in_a_fork(function, *arguments):
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(function(*arguments)))
    child.start()
    sender.close()
    try:
        assert receiver.poll(60), "the child hangs"
        return receiver.recv()
    finally:
        child.kill()
        child.join()


def assert_same_result(name, models):
    model, data, result = JOBS[name]
    expected = result(fit(model, data), *data)
    for other in models:
        assert_allclose(result(other, *data), expected, atol=1e-3 * expected.std())


@pytest.mark.parametrize("name", JOBS)
@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_fits_side_by_side_in_joblib(name, backend):
    model, data, _ = JOBS[name]
    # Arrays reach the processes as read-only memory maps.
    workers = Parallel(2, backend=backend, max_nbytes=1000)
    assert_same_result(name, workers(delayed(clone(model).fit)(*data) for _ in range(2)))


@needs_fork
@pytest.mark.parametrize("name", JOBS)
def test_a_fit_in_a_fork_of_a_process_that_has_fitted(name, monkeypatch):
    model, data, _ = JOBS[name]
    monkeypatch.setenv("OMP_NUM_THREADS", "2")  # OpenMP's threads are what a fork cannot survive
    with threadpool_limits(2, "openmp"):
        fit(model, data)
        forked = in_a_fork(fit, model, data)
    assert_same_result(name, [forked])


def interrupt_and_refit(name):
    """Press Ctrl-C a third of the way through a fit; return what it leaves, and a new fit."""
    model, data, _ = JOBS[name]
    n_calls, last = 0, np.inf

    def count(frame, event, argument):
        nonlocal n_calls
        n_calls += event == "call" and "sklearn_graphlearn" in frame.f_code.co_filename
        if n_calls >= last:
            sys.setprofile(None)
            os.kill(os.getpid(), signal.SIGINT)

    sys.setprofile(count)
    model.fit(*data)
    n_calls, last = 0, n_calls // 3
    try:
        model.fit(*data)
    except KeyboardInterrupt:
        for thread in set(threading.enumerate()) - {threading.main_thread()}:
            thread.join(5)
        return pickle.dumps(model), threading.active_count(), model.fit(*data)


@needs_fork
@pytest.mark.parametrize("name", JOBS)
def test_ctrl_c_leaves_no_fit_and_no_thread_and_the_next_fit_works(name):
    fit(*JOBS[name][:2])  # compiles
    interrupted, n_threads, refitted = in_a_fork(interrupt_and_refit, name)
    with pytest.raises(NotFittedError):
        check_is_fitted(pickle.loads(interrupted))
    assert n_threads == 1
    assert_same_result(name, [refitted])


@pytest.mark.parametrize("name", JOBS)
def test_a_fit_abandons_no_generator(name):
    """Python finalises an abandoned generator where a KeyboardInterrupt is printed and dropped."""
    abandoned, is_closing = set(), False

    def watch(frame, event, argument):
        if event == "exception" and argument[0] is GeneratorExit and not is_closing:
            abandoned.add(frame.f_code.co_qualname)
        return watch

    def enter(frame, *_):
        nonlocal is_closing
        if "sklearn_graphlearn" not in frame.f_code.co_filename:
            return None
        is_closing = frame.f_back.f_code is closing.__exit__.__code__
        return watch

    fit(*JOBS[name][:2])  # compiles
    tracer = sys.gettrace()
    sys.settrace(enter)
    try:
        fit(*JOBS[name][:2])
    finally:
        sys.settrace(tracer)
    assert not abandoned


def in_a_path(cls):
    return lambda graph: gl.RegularizationPath(cls(graph=graph, ridge=0.1), alphas=3, cv=2)


ON_A_GRAPH = {
    **{cls.__name__: lambda graph, cls=cls: cls(graph=graph) for cls in ESTIMATORS},
    "regression path": in_a_path(gl.NetworkLassoRegressor),
    "classification path": in_a_path(gl.NetworkLassoLogisticRegression),
    "clustering": lambda graph: gl.ConvexClustering(graph=graph),
}
on_a_graph = pytest.mark.parametrize("make", ON_A_GRAPH.values(), ids=ON_A_GRAPH)


@on_a_graph
def test_every_form_of_a_graph_and_of_its_labels_gives_the_same_fit(make):
    graph = nx.path_graph(6)
    graph.add_nodes_from([6, 7])  # one with rows, one without
    matrix, nodes = nx.to_scipy_sparse_array(graph), np.repeat([0, 1, 3, 4, 5, 6], 10)
    model = make(LabeledGraph(graph, "node"))
    X, y = rows_on(model, nodes)
    expected = scores(model.fit(X, y), X)
    upper = sparse.triu(matrix, format="csc")
    upper.indices, upper.indptr = upper.indices.astype(np.int64), upper.indptr.astype(np.int64)
    halves = nx.MultiDiGraph(nx.empty_graph(8))
    halves.add_weighted_edges_from([(j, k, 0.5) for j, k in graph.edges] * 2 + [(1, 0, 0.2)])
    forms = [(form, nodes) for form in (upper, sparse.lil_matrix(matrix), matrix.toarray(), halves)]
    for label in (lambda i: (i, "x"), lambda i: 1000 * i - 7, str):
        renamed, labels = nx.relabel_nodes(graph, label), list(map(label, nodes.tolist()))
        forms.append((renamed, pd.Categorical(labels) if label is str else labels))
    for form, labels in forms:
        table, other = X.assign(node=labels), make(LabeledGraph(form, "node"))
        assert_allclose(scores(other.fit(table, y), table), expected, atol=1e-6)


@on_a_graph
@pytest.mark.parametrize(
    ("graph", "spoil", "message"),
    [
        (LabeledGraph(Graph.chain(3), "node"), lambda X: X.astype({"node": str}), r"'0'.*\[0, 1"),
        (LabeledGraph(Graph.chain(3), "node"), lambda X: X.astype(float), "float"),
        (LabeledGraph(-np.eye(3, k=1), "node"), lambda X: X, r"edge \(0, 1\)"),
        (LabeledGraph(Graph.chain(3), "site"), lambda X: X, "passthrough"),
        (KNNGraph(["a", "b"], metric="haversine"), lambda X: X - 120, "latitude"),
        (
            KNNGraph(["a", "b"], metric="haversine"),
            lambda X: StandardScaler().set_output(transform="pandas").fit_transform(X),
            "scale",
        ),
    ],
    ids=["text labels", "float labels", "negative edge", "dropped key", "swapped", "scaled"],
)
def test_rows_that_cannot_find_their_nodes_are_refused(make, graph, spoil, message):
    model = make(graph)
    X, y = rows_on(model, np.arange(60) % 3)
    with pytest.raises(ValueError, match=message):
        model.fit(spoil(X), y)
    with pytest.raises(NotFittedError):
        check_is_fitted(model)


@on_a_graph
@pytest.mark.parametrize(
    "distort",
    [
        lambda X: X.assign(lat=38.0, lon=-121.0),
        lambda X: X.assign(lat=np.r_[-60, X.lat[1:]]),
        lambda X: X.join(pd.DataFrame(np.eye(40, 60)).add_prefix("x")).assign(again=X.area),
    ],
    ids=["one place", "outlier", "wide"],
)
def test_awkward_tables_fit_and_predict_any_number_of_rows(make, distort):
    model = make(MAP)
    X, y = city(model, 40)
    X = distort(X)
    many = scores(model.fit(X, y), pd.concat([X] * 3))
    assert np.isfinite(many).all()
    assert_allclose(scores(model, X[7:8]), many[47:48])


@pytest.mark.parametrize("cls", ESTIMATORS[:2])
def test_a_path_does_not_depend_on_units_or_threads(cls):
    path = gl.RegularizationPath(cls(graph=MAP, ridge=0.1), alphas=5, cv=2)
    X, y = city(path, 150)
    expected = scores(path.fit(X, y), X)
    other, unit = X.assign(area=X.area * 1e6, age=2024 - X.age), 1 if is_classifier(path) else 1000
    result = scores(path.set_params(n_jobs=2).fit(other, unit * y), other) / unit
    assert_allclose(result, expected, atol=0.02 * expected.std())


def test_topics_take_counts_in_any_container_and_leave_them_alone():
    random = np.random.default_rng(0)
    counts = random.poisson(random.dirichlet([0.3] * 3, 80) @ random.gamma(0.2, 9, (3, 40)))
    counts.flags.writeable = False
    model, table = gl.SVMConeTopics(3, random_state=0), pd.DataFrame(counts).add_prefix("word")
    expected, floats = model.fit_transform(counts), sparse.csr_array(counts, dtype=float)
    for form in (
        table.convert_dtypes(),
        table.astype(pd.SparseDtype(int, 0)),
        pl.from_pandas(table),
        counts.astype(np.float32).repeat(2, axis=1)[:, ::2],
        sparse.dok_matrix(counts),
        sparse.coo_array(counts.astype(np.uint8)),
        floats,
    ):
        assert_allclose(model.fit_transform(form), expected, atol=1e-5)
    assert_array_equal(floats.toarray(), counts)


def test_dates_alone_serve_as_covariates():
    returns = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)))
    returns.index = pd.date_range("2020", periods=400, name="day")
    returns.iloc[200:] *= 4
    for dates in (returns.index, returns.index.to_series()):
        model = gl.GoCARTGraphRegressor().fit(dates, returns)
        assert model.feature_names_in_.tolist() == ["day"]
        assert np.mean(model.apply(dates) == (np.arange(400) >= 200)) > 0.99


@pytest.mark.parametrize("options", [{}, {"criterion": "heldout"}, {"fusion": 0.1}])
def test_a_path_of_trees_scores_as_a_grid_search_does(options):
    X, Y = (part[:600] for part in JOBS["Go-CART"][1])
    model, alphas, cv = gl.GoCARTGraphRegressor(max_depth=2, **options), [0.02, 0.3], KFold(2)
    path = gl.RegularizationPath(model, alphas=alphas, cv=cv, n_jobs=2).fit(X, Y)
    search = GridSearchCV(model, {"alpha": path.alphas_}, cv=cv).fit(X, Y)
    assert_allclose(path.cv_results_["mean_test_score"], search.cv_results_["mean_test_score"])
    assert_allclose(path.predict_precision(X), search.best_estimator_.predict_precision(X))
