import multiprocessing
import pickle
import threading

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import GroupKFold, ShuffleSplit, TimeSeriesSplit
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_graphlearn import (
    Graph,
    KNNGraph,
    LabeledGraph,
    NetworkLassoLogisticRegression,
    NetworkLassoRegressor,
    RegularizationPath,
)
from sklearn_graphlearn.ensemble import BoostedNetworkLassoClassifier, BoostedNetworkLassoRegressor
from sklearn_graphlearn.ensemble._base import blend_weights

PLANE = KNNGraph(["east", "north"])
RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.uniform(-1, 1, (3000, 4)), columns=["a", "b", "east", "north"])
NOISE = RANDOM.normal(size=3000)
# A slope that changes with place, which trees learn slowly, and a curve, which no lasso learns.
SIGNAL = (3 * np.sin(3 * X["east"] + 2 * X["north"]) * X["a"] + np.cos(5 * X["b"])).to_numpy()
y = SIGNAL + 0.3 * NOISE
TRAIN, TEST, FEW = slice(1000), slice(1000, None), slice(200)
QUICK = BoostedNetworkLassoRegressor(graph=PLANE, cv=2, learning_rate=0.3, max_iter=15)


@parametrize_with_checks(
    [cls(cv=2, max_iter=3) for cls in (BoostedNetworkLassoRegressor, BoostedNetworkLassoClassifier)]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def model():
    return BoostedNetworkLassoRegressor(graph=PLANE).fit(X[TRAIN], y[TRAIN])


def test_it_beats_the_lasso_and_the_trees_alone(model):
    peers = RegularizationPath(NetworkLassoRegressor(graph=PLANE)), HistGradientBoostingRegressor()
    errors = [
        mean_squared_error(y[TEST], each.predict(X[TEST]))
        for each in (model, *(peer.fit(X[TRAIN], y[TRAIN]) for peer in peers))
    ]
    assert errors[0] < 0.8 * min(errors[1:])


def test_its_probabilities_beat_the_lassos_and_the_trees_alone():
    classes = np.where(y > 0, "yes", "no")
    losses = [
        log_loss(classes[TEST], each.fit(X[TRAIN], classes[TRAIN]).predict_proba(X[TEST]))
        for each in (
            BoostedNetworkLassoClassifier(graph=PLANE, cv=3),
            RegularizationPath(NetworkLassoLogisticRegression(graph=PLANE), cv=3),
            HistGradientBoostingClassifier(),
        )
    ]
    assert losses[0] < min(losses[1:])


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_intervals_cover(model, coverage):
    low, high = model.predict_interval(X[TEST], coverage).T
    assert np.mean((low <= y[TEST]) & (y[TEST] <= high)) == pytest.approx(coverage, abs=0.05)


def test_the_lasso_is_the_plain_estimator_on_the_users_table(model):
    direct = NetworkLassoRegressor(model.alpha_, graph=PLANE, tol=1e-3).fit(X[TRAIN], y[TRAIN])
    assert_allclose(model.lasso_.predict(X), direct.predict(X))
    assert model.local_coef(X).equals(model.lasso_.local_coef(X))
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X[FEW]), model.predict(X[FEW]))


def test_a_target_of_factors_is_learnt_on_the_log_scale():
    prices = np.exp(2 * X["a"] + X["east"] + 0.05 * NOISE)
    model = clone(QUICK).fit(X[:500], prices[:500])
    assert model.log_target_ and model.score(X[TEST], prices[TEST]) > 0.95
    assert model.predict(X[:1].assign(a=1e6))[0] < 3 * prices.max()
    assert not model.fit(X[:500], 1.2 + X["a"][:500] + 0.05 * NOISE[:500]).log_target_


@pytest.mark.parametrize("unit", [2.0**-60, 2.0**60])
def test_units_change_nothing(unit):
    expected = clone(QUICK).fit(X[FEW], y[FEW]).predict_interval(X[TEST])
    scaled = X.assign(a=X["a"] * unit)
    model = clone(QUICK).fit(scaled[FEW], y[FEW] * unit, sample_weight=np.full(200, 2.0**-9))
    assert_allclose(model.predict_interval(scaled[TEST]) / unit, expected, atol=1e-3)


def test_threads_change_nothing(monkeypatch):
    expected = clone(QUICK).fit(X[FEW], y[FEW]).predict(X)
    monkeypatch.setattr("sklearn_graphlearn.ensemble._base._ROWS_FOR_THREADS", 0)
    monkeypatch.setattr("sklearn_graphlearn.selection._path_folds._LONG_TASK", -1)
    assert_allclose(clone(QUICK).set_params(n_jobs=2).fit(X[FEW], y[FEW]).predict(X), expected)


def test_the_process_is_left_as_it_was_found():
    method, threads = multiprocessing.get_start_method(allow_none=True), threading.active_count()
    multiprocessing.set_start_method(None, force=True)
    try:
        table, target = (part[FEW] for part in raw_table())
        clone(QUICK).set_params(n_jobs=2, verbose=1).fit(table, target).predict_interval(table)
        assert multiprocessing.get_start_method(allow_none=True) is None
    finally:
        multiprocessing.set_start_method(method, force=True)
    assert threading.active_count() == threads


def raw_table():
    kind = np.array(["flat", "house", "barn"])[np.arange(len(X)) % 7 // 3]
    table = X.assign(
        a=X["a"].mask(NOISE > 1.5),
        sold=pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(len(X)) % 97, "D"),
        street=[f"street {row}" for row in range(len(X))],
        empty=np.nan,
    )
    table.insert(0, "kind", pd.Series(kind).mask(NOISE < -2))
    return table, X["b"] + 2 * (kind == "house") + 0.01 * (np.arange(len(X)) % 97)


@pytest.mark.parametrize(
    ("convert", "columns"),
    [
        (pd.DataFrame.copy, ["east", "north"]),
        (pl.from_pandas, ["east", "north"]),
        (lambda table: table.astype({"kind": "category", "a": "Float64"}), [3, -4]),
        (lambda table: table.set_index(["east", "north"]), ["east", "north"]),
        (pd.DataFrame.to_numpy, [3, 4]),
    ],
)
def test_text_dates_and_gaps_are_taken_as_they_come(convert, columns):
    table, target = raw_table()
    train = convert(table[:600])
    model = clone(QUICK).set_params(graph=KNNGraph(columns)).fit(train, target[:600])
    new = convert(table[TEST].replace({"kind": {"barn": "castle"}}))
    assert model.score(new, target[TEST]) > 0.85
    slopes = model.local_coef(new).median()
    assert len(slopes) == 7  # two dummies, a, b, the days, the empty column and the intercept
    assert_allclose(slopes.iloc[[3, 4]], [1, 0.01], rtol=0.15)
    assert pd.DataFrame(train).equals(pd.DataFrame(convert(table[:600])))


def test_a_labeled_graph_on_two_columns_and_three_classes():
    table = X[["a", "b"]].assign(
        age=((X["east"] + 1) * 5).astype(int), sex=np.where(X["north"] > 0, "f", "m")
    )
    score = 3 * table["a"] * np.where(table["sex"] == "f", 1, -1) + (table["age"] - 4.5) / 3
    classes = np.array(["low", "mid", "high"])[np.digitize(score, [-1, 1])]
    graph = Graph.product(Graph.chain(10), Graph.from_edgelist([("f", "m")]))
    model = BoostedNetworkLassoClassifier(graph=LabeledGraph(graph, ["age", "sex"]), max_iter=10)
    assert model.fit(table[:500], classes[:500]).score(table[TEST], classes[TEST]) > 0.85
    assert model.classes_.tolist() == ["high", "low", "mid"]


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_a_class_with_one_row_keeps_its_column():
    classes = np.r_[0, 1 + (X["a"][1:200] > 0)]
    model = BoostedNetworkLassoClassifier(graph=PLANE, cv=2, max_iter=10).fit(X[FEW], classes)
    assert model.predict_proba(X).shape == (len(X), 3) and model.score(X[FEW], classes) > 0.95


@pytest.mark.parametrize("cv", [TimeSeriesSplit(3), ShuffleSplit(1, random_state=0), GroupKFold(2)])
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_any_splitter_serves(cv):
    model = clone(QUICK).set_params(cv=cv).fit(X[TRAIN], y[TRAIN], groups=np.arange(1000) // 10)
    assert model.score(X[TEST], y[TEST]) > 0.75


def test_with_groups_intervals_hold_for_new_groups():
    rows = np.arange(200).repeat(5)  # five visits of each, with one error
    visits = X.iloc[rows] + 0.001 * RANDOM.normal(size=(1000, 4))
    shares = []
    for groups in (rows, None):
        model = clone(QUICK).set_params(cv=None).fit(visits, y[rows], groups)
        low, high = model.predict_interval(X[TEST]).T
        shares.append(np.mean((low <= y[TEST]) & (y[TEST] <= high)))
    assert shares[0] > 0.85 and shares[1] < 0.75


def test_a_map_may_cross_the_date_line():
    predictions = []
    for centre in (0, 180):
        table = X.assign(north=X["north"] + 40, east=(X["east"] + centre + 180) % 360 - 180)
        model = clone(QUICK).set_params(graph=KNNGraph(["north", "east"], metric="haversine"))
        predictions.append(model.fit(table[FEW], y[FEW]).predict(table[TEST]))
    assert np.median(np.abs(np.subtract(*predictions))) < 1e-3


def test_the_blend_is_halfway_from_equal_to_best():
    errors = np.array([[1.0, 1, -1, -1], [2, -2, 2, -2]])[..., None]  # best: 4 to 1
    assert_allclose(blend_weights(list(errors), np.zeros((4, 1)), np.ones(4)), [0.65, 0.35])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"east": np.nan}, "geocode"),
        ({"a": np.inf}, "infinity in the column 'a'"),
    ],
)
def test_faulty_cells_are_named_and_nothing_is_fitted(change, message):
    table, model = X[FEW].copy(), clone(QUICK)
    table.loc[3, list(change)] = list(change.values())
    with pytest.raises(ValueError, match=message):
        model.fit(table, y[FEW])
    assert not hasattr(model, "n_features_in_")


def test_a_row_of_weight_zero_may_hold_any_value():
    weights = np.arange(200) % 7 > 0
    expected = clone(QUICK).fit(X[FEW], y[FEW], sample_weight=weights).predict_interval(X[FEW])
    table, target = (
        X[FEW].assign(a=X["a"][FEW].where(weights, 1e300)),
        np.where(weights, y[FEW], 1e300),
    )
    model = clone(QUICK).fit(table, target, sample_weight=weights)
    assert_allclose(model.predict_interval(X[FEW]), expected)


def test_proportions_are_refused():
    with pytest.raises(ValueError, match=r"proportions.*sample_weight"):
        BoostedNetworkLassoClassifier(graph=PLANE).fit(X[FEW], X["a"][FEW].abs())
