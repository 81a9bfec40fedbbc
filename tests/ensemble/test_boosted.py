import multiprocessing
import pickle
import threading

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import GroupKFold, ShuffleSplit, TimeSeriesSplit
from sklearn.preprocessing import TargetEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_graphlearn import (
    Graph,
    KNNGraph,
    LabeledGraph,
    NetworkLassoLogisticRegression,
    NetworkLassoRegressor,
    ProblemTooLargeError,
    RegularizationPath,
)
from sklearn_graphlearn.ensemble import BoostedNetworkLassoClassifier, BoostedNetworkLassoRegressor
from sklearn_graphlearn.ensemble._base import blend_weights
from sklearn_graphlearn.ensemble._lasso import Training

PLANE = KNNGraph(["east", "north"])
RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.uniform(-1, 1, (3000, 4)), columns=["a", "b", "east", "north"])
NOISE = RANDOM.normal(size=3000)
# A slope that changes with place, which trees learn slowly, and a curve, which no lasso learns.
SIGNAL = (3 * np.sin(3 * X["east"] + 2 * X["north"]) * X["a"] + np.cos(5 * X["b"])).to_numpy()
y = SIGNAL + 0.3 * NOISE
TRAIN, TEST, FEW = slice(1000), slice(1000, None), slice(200)
QUICK = BoostedNetworkLassoRegressor(graph=PLANE, cv=2, learning_rate=0.3, max_iter=15)
QUICK_CLASSIFIER = BoostedNetworkLassoClassifier(**QUICK.get_params(deep=False))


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
    direct = NetworkLassoRegressor(model.alpha_, graph=PLANE, penalty="laplacian", tol=1e-3)
    assert_allclose(model.lasso_.predict(X), direct.fit(X[TRAIN], y[TRAIN]).predict(X))
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X[FEW]), model.predict(X[FEW]))


def test_alpha_follows_how_much_the_models_vary(model):
    assert clone(QUICK).fit(X[TRAIN], (X["a"] + NOISE)[TRAIN]).alpha_ > 100 * model.alpha_


def test_it_is_as_good_as_plain_trees_where_the_lasso_is_of_no_use():
    steps = 4 * ((X["a"] > -0.3) ^ (X["b"] > 0.2)) + 0.3 * NOISE
    errors = [
        mean_squared_error(steps[TEST], each.fit(X[TRAIN], steps[TRAIN]).predict(X[TEST]))
        for each in (
            BoostedNetworkLassoRegressor(graph=PLANE, cv=3),
            HistGradientBoostingRegressor(),
        )
    ]
    assert errors[0] < 1.1 * errors[1]


def test_a_target_of_factors_is_learnt_on_the_log_scale():
    table = X.assign(b=np.exp(3 * X["b"]))
    prices = np.exp(2 * X["a"] + X["east"] + 0.05 * NOISE)
    model = clone(QUICK).fit(table[:500], prices[:500])
    assert model.log_target_ and model.score(table[TEST], prices[TEST]) > 0.95
    slopes = model.lasso_.local_coef(model.encode(table)).median()
    assert_allclose(slopes[["a", "log(b)"]], [2, 0], atol=0.05)
    assert model.predict(table[:1].assign(a=1e6))[0] < 3 * prices.max()
    assert not model.fit(X[:500], 1.2 + X["a"][:500] + 0.05 * NOISE[:500]).log_target_


@settings(max_examples=4, deadline=None, derandomize=True)
@given(seed=st.integers(0, 99), is_linear=st.booleans())
def test_a_target_that_is_never_negative_gets_no_negative_prediction_or_bound(seed, is_linear):
    random, far = np.random.default_rng(seed), X.assign(a=3 * X["a"], b=3 * X["b"])[TRAIN]
    amounts = (
        (1.6 + X["a"] + X["b"] + 0.02 * random.normal(size=len(X))).clip(0)
        if is_linear
        else random.gamma(0.2, np.exp(2 * X["a"]))
    )
    model = clone(QUICK).fit(X[FEW], amounts[FEW])
    assert min(model.predict(far).min(), model.predict_interval(far).min()) >= 0


@pytest.fixture(scope="module")
def priced():
    """Skewed prices, in which a room adds less and less, and the model of them."""
    table = X.assign(rooms=np.arange(len(X)) % 4, kind=np.where(X["b"] > 0.3, "house", "flat"))
    factors = X["a"] + 0.5 * np.sqrt(table["rooms"]) + 0.4 * (X["b"] > 0.3) + (X["east"] > 0)
    table, prices = table.drop(columns="b"), np.exp(factors + 0.1 * NOISE)
    model = BoostedNetworkLassoRegressor(graph=PLANE, cv=3).fit(table[TRAIN], prices[TRAIN])
    return model, table[TEST], np.exp(factors[TEST])


def test_local_coef_is_what_the_whole_model_pays(priced):
    model, table, true_prices = priced
    coef, rooms = model.local_coef(table), np.minimum(table["rooms"], 2)
    more, same = (model.predict(table.assign(rooms=rooms + extra)) for extra in (1, 0))
    assert_allclose(coef["rooms"], more - same)
    house, flat = (model.predict(table.assign(kind=kind)) for kind in ("house", "flat"))
    assert_allclose(coef["kind=house"], house - flat)
    assert np.median(np.abs(coef["a"] / true_prices - 1)) < 0.15  # exp is its own slope
    features = np.column_stack([table[["a", "rooms"]], table["kind"] == "house", table["a"] ** 0])
    assert_allclose(np.sum(coef * features, axis=1), model.predict(table))


@pytest.mark.parametrize("cuts", [[0], [-0.5, 0.5]])
def test_a_classifier_s_local_coef_is_in_log_odds(cuts):
    table = X[["a", "east", "north"]].assign(flag=X["b"] > 0)
    classes = np.digitize(X["a"] + table["flag"] - 0.5 + 0.5 * NOISE, cuts)
    model = clone(QUICK_CLASSIFIER).fit(table[:400], classes[:400])
    on, off = (model.predict_proba(table.assign(flag=flag))[:, -1] for flag in (True, False))
    coef = model.local_coef(table)["flag" if len(cuts) == 1 else (2, "flag")]
    assert_allclose(coef, np.log(on / (1 - on)) - np.log(off / (1 - off)), atol=1e-9)
    assert coef.mean() > 1


DAYS = pd.Series(pd.date_range("2020", periods=len(X)))


@pytest.mark.parametrize("idle", [np.arange(len(X)), DAYS], ids=["number", "date"])
@pytest.mark.parametrize("quick", [QUICK, QUICK_CLASSIFIER], ids=["regressor", "classifier"])
def test_the_model_is_flat_where_an_idle_feature_leaves_its_range(quick, idle):
    table, target = X.assign(idle=idle), X["a"] + 0.3 * NOISE
    model = clone(quick).fit(table[:400], (target if quick is QUICK else target > 0)[:400])
    predict = getattr(model, "predict_proba", model.predict)
    assert_allclose(predict(table[TEST]), predict(table[TEST].assign(idle=idle[399])))
    assert not model.local_coef(table[TEST])["idle"].any()


@pytest.mark.parametrize(("last_rise", "slope"), [(np.inf, 0.01), (250, 0)])
def test_a_trend_carries_on_only_if_it_holds_to_the_end(last_rise, slope):
    table = X.assign(day=DAYS)
    target = X["a"] + 0.01 * np.minimum(np.arange(len(X)), last_rise) + 0.2 * NOISE
    model = clone(QUICK).fit(table[:500], target[:500])
    ends = [model.predict(table[FEW].assign(day=DAYS[k])).mean() for k in (499, 699, 999, 2999)]
    assert_allclose(np.diff(ends), [200 * slope, 299 * slope, 0], rtol=0.1, atol=1e-9)


@pytest.mark.parametrize("cuts", [None, [0.5], [0, 1]])
def test_a_category_of_hundreds_of_values_serves_as_well_as_its_target_encoding(cuts):
    codes = np.random.default_rng(1).integers(200, size=len(X))
    table = X.assign(builder=[f"b{code}" for code in codes])
    target = X["a"] / 2 + NOISE[codes] + 0.3 * NOISE
    model, peer = clone(QUICK), HistGradientBoostingRegressor(max_iter=30)
    if cuts:
        model, peer = clone(QUICK_CLASSIFIER), HistGradientBoostingClassifier(max_iter=30)
        target = np.digitize(target, cuts)
    encoder, builder = TargetEncoder(target_type="auto"), table[["builder"]]
    peer.fit(np.c_[X[TRAIN], encoder.fit_transform(builder[TRAIN], target[TRAIN])], target[TRAIN])
    expected = peer.score(np.c_[X[TEST], encoder.transform(builder[TEST])], target[TEST])
    model.set_params(cv=5).fit(table[TRAIN], target[TRAIN])
    assert model.score(table[TEST], target[TEST]) > expected - 0.03


def test_an_idle_category_of_hundreds_of_values_is_not_learnt_by_heart():
    table, target = X.assign(code=[f"c{row % 400}" for row in range(len(X))]), X["a"] + NOISE
    model = clone(QUICK).fit(table[:800], target[:800])
    assert mean_squared_error(X["a"][TEST], model.predict(table[TEST])) < 0.08


def test_a_column_named_like_another_s_dummy_is_used():
    table = X.assign(kind=np.where(X["b"] > 0.2, "x", "y")).rename(columns={"a": "kind=x"})
    table, target = table.drop(columns="b"), X["a"] - 3 * (X["b"] > 0.2)
    slopes = clone(QUICK).fit(table[FEW], target[FEW]).local_coef(table).median()
    assert_allclose(slopes[["kind=x", "kind=x'"]], [1, -3], atol=0.1)


def test_one_tree_a_round_tells_a_dozen_classes_apart():
    classes = np.floor(2 * X["a"]) * 3 + np.floor(1.5 * X["b"] + 0.5) % 3
    model = clone(QUICK_CLASSIFIER).fit(X[:400], classes[:400])
    assert len(model.classes_) == 12 and model.score(X[TEST], classes[TEST]) > 0.85


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_a_price_as_the_class_is_refused(monkeypatch):
    monkeypatch.setattr("sklearn_graphlearn._memory.free_memory", lambda: 1e9)
    with pytest.raises(ProblemTooLargeError, match="1,500 classes"):
        clone(QUICK_CLASSIFIER).fit(X, np.arange(len(X)) // 2)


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
def test_text_dates_and_missing_values_are_taken_as_they_come(convert, columns):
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


@pytest.mark.parametrize(("n_rows", "share"), [(4, 0.5 + 0.75 / 10), (40_000, 0.8)])
def test_the_blend_goes_from_equal_shares_to_the_best_as_rows_are_added(n_rows, share):
    errors = np.tile([[1.0, 1, -1, -1], [2, -2, 2, -2]], n_rows // 4)[..., None]  # best: 4 to 1
    rows = np.arange(n_rows)
    training = Training(None, None, np.ones(n_rows), None, rows, [], [(rows, rows)], None)
    shares = blend_weights(errors, np.zeros((n_rows, 1)), training)
    assert_allclose(shares, [share, 1 - share], atol=1e-3)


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


def test_the_blend_favours_the_part_that_is_right_on_the_heavy_rows():
    rows, is_heavy = np.arange(3000), np.arange(3000) < 300
    errors = np.array([NOISE * ~is_heavy, NOISE * is_heavy])[..., None]
    weights = np.where(is_heavy, 100.0, 1.0)
    training = Training(None, None, weights, None, rows, [], [(rows, rows)], None)
    first, second = weights @ errors[..., 0].T ** 2
    shares = blend_weights(errors, np.zeros((3000, 1)), training)
    assert shares[0] == pytest.approx(second / (first + second), abs=0.02)


def test_folds_along_time_judge_every_part_with_the_trend_that_it_carries_on():
    table = X[:900].assign(year=np.linspace(0, 30, 900))
    target = table["year"] + np.cos(5 * table["b"]) + 0.1 * NOISE[:900]
    model = clone(QUICK).set_params(cv=TimeSeriesSplit(3), max_iter=60).fit(table, target)
    assert model.weights_[0] < 0.5  # the lasso alone misses the curve
