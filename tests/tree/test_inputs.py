"""Data as users hold it."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from joblib import Parallel, delayed
from sklearn.base import is_regressor
from sklearn.covariance import GraphicalLasso

from sklearn_graphlearn import GoCARTGraphRegressor, StableGraphicalLasso

STEP = np.arange(400)
DAYS = pd.date_range("2020-01-01", periods=400)
SETTINGS = [{}, {"criterion": "heldout"}, {"criterion": "penalized"}, {"fusion": 0.1}]
SETTINGS += [{"split_on": "graph"}, {"mean": "linear"}, {"distribution": "gaussian"}]


def fit(X, Y, **options):
    return GoCARTGraphRegressor(**options).fit(X, Y)


@pytest.fixture(scope="module")
def outputs(draw):
    """A change so plain that it is cut exactly before row 150."""
    return draw(STEP >= 150) + 10 * (STEP[:, np.newaxis] >= 150)


@pytest.mark.parametrize(
    ("column", "rule"),
    [
        (STEP, "x <= 149.5"),
        (STEP * 1e-9, "x <= 0.0000001495"),
        (STEP + 1.7e15, "x <= 1700000000000149.5"),
        (np.exp(STEP - 149.0), "x <= 1.859"),
        (STEP // 50, "x <= 2.5"),
        (STEP >= 150, "x <= 0.5"),
        (pd.array(STEP, dtype="Int64"), "x <= 149.5"),
        (STEP.astype(np.float32), "x <= 149.5"),
        (DAYS, "x <= 2020-05-29"),
        (DAYS.as_unit("s"), "x <= 2020-05-29"),
        (DAYS.date, "x <= 2020-05-29"),
        (DAYS.strftime("%Y-%m-%d"), "x <= 2020-05-29"),
        (DAYS.to_period("D"), "x <= 2020-05-29"),
        (DAYS.tz_localize("Asia/Tokyo"), "x <= 2020-05-29 00:00:00+09:00"),
        (np.datetime64("1500-01-01", "s") + STEP.astype("timedelta64[D]"), "x <= 1500-05-30"),
        (DAYS.astype("timestamp[s][pyarrow]"), "x <= 2020-05-29"),
        (DAYS - DAYS[0], "x <= 149 days"),
        (np.array(list("aceBDFGH"))[STEP // 50], "x in {B, D, F, G, H}"),
        (pd.Categorical(STEP // 50, categories=range(9, -1, -1)), "x in {0, 1, 2}"),
    ],
)
def test_any_covariate_is_split_in_its_own_terms(outputs, column, rule):
    X = pd.DataFrame({"constant": 1, "x": column})
    model = fit(X, outputs)
    assert model.leaf_summary()["rule"][0] == rule
    assert sorted(np.bincount(model.apply(X))) == [150, 250]


def test_containers_give_the_same_fit_and_stay_unchanged(outputs):
    X = pd.DataFrame({"day": DAYS, "kind": np.array(["u", "v"])[STEP % 2], "step": STEP % 7})
    X_before, Y = X.copy(), np.repeat(outputs, 2, axis=1)[:, ::2]
    Y.flags.writeable = False
    expected = fit(X, Y)
    pd.testing.assert_frame_equal(X, X_before)
    polars = pl.from_pandas(X).with_columns(pl.col("kind").cast(pl.Categorical))
    for table, target in (
        (polars, pl.DataFrame(outputs)),
        (X.to_numpy(), outputs.tolist()),
        (X.convert_dtypes(), pd.DataFrame(outputs).convert_dtypes()),
    ):
        np.testing.assert_allclose(fit(table, target).precisions_, expected.precisions_)
    assert expected.leaf_bounds_[0]["day"] == (DAYS[0], DAYS[149])


def test_a_rule_names_the_few_categories_that_it_leaves_out(draw):
    X = pd.DataFrame({"x": np.array(list("abcdefghijklm"))[STEP % 13]})
    model = fit(X, draw(STEP < 0) + 10 * (X == "k").to_numpy())
    assert model.leaf_summary()["rule"].tolist() == ["x not in {k}", "x in {k}"]


def test_new_rows_outside_the_training_data(outputs):
    model = fit(STEP[:, np.newaxis], outputs)
    assert model.apply([[-1e9], [1e9]]).tolist() == [0, 1]
    model = fit(pd.DataFrame({"x": np.where(STEP < 150, "few", "many")}), outputs)
    assert model.apply(pd.DataFrame({"x": ["few", "unseen"]})).tolist() == [0, 1]


@pytest.mark.parametrize("options", SETTINGS)
@settings(max_examples=4)
@given(seed=st.integers(0, 1000))
def test_order_units_and_threads_change_nothing(draw, options, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(12, size=(500, 2))
    Y, order, units = draw(X[:, 0] > 4, seed=seed), rng.permutation(500), np.geomspace(1e-6, 1e6, 5)
    expected = fit(X, Y, **options)
    shuffled = fit(X[order], Y[order], n_jobs=2, **options)
    assert shuffled.export_text() == expected.export_text()
    scaled = fit(X * 1e3 - 7, (Y + 3) * units, **options)
    np.testing.assert_array_equal(scaled.apply(X * 1e3 - 7), expected.apply(X))
    precisions = scaled.precisions_ * np.outer(units, units)
    np.testing.assert_allclose(precisions, expected.precisions_, atol=1e-3)


@pytest.mark.parametrize("kind", ["continuous", "answers", "missing"])
def test_the_order_of_columns_changes_nothing(kind):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"u": rng.random(400), "kind": rng.choice(list("abcde"), 400), "v": STEP % 9})
    Y = rng.normal(size=(400, 2)) @ rng.normal(size=(2, 8)) + rng.normal(size=(400, 8))
    Y += 2 * X[["kind"]].isin(["b", "d"]).to_numpy()
    Y = {"answers": (Y / 2).round(), "missing": np.where(rng.random(Y.shape) < 0.1, np.nan, Y)}.get(
        kind, Y
    )
    order = rng.permutation(8)
    pairs = np.ix_(order, order)
    tree, moved = fit(X, Y), fit(X.iloc[:, ::-1], Y[:, order])
    assert moved.export_text() == tree.export_text()
    np.testing.assert_allclose(moved.precisions_[1], tree.precisions_[1][pairs], atol=2e-3)
    one, moved = (StableGraphicalLasso("auto").fit(rows) for rows in (Y, Y[:, order]))
    assert moved.alpha_ == pytest.approx(one.alpha_)
    np.testing.assert_allclose(moved.precision_, one.precision_[pairs], atol=2e-3)
    np.testing.assert_allclose(
        moved.edge_summary()["lower"], one.edge_summary()["lower"], atol=2e-3
    )


def test_threads_and_processes_agree_on_a_large_fit(draw):
    X = np.random.default_rng(1).uniform(size=(6000, 6))
    Y = draw(X[:, 0] > 0.3, p=20)
    expected = fit(X, Y).precisions_
    for backend in "threading", "multiprocessing":
        jobs = (delayed(GoCARTGraphRegressor(n_jobs=2).fit)(X, Y) for _ in range(2))
        for model in Parallel(2, backend=backend)(jobs):
            np.testing.assert_allclose(model.precisions_, expected)


@pytest.mark.parametrize("options", [*SETTINGS, {"alpha": 0}, {"alpha": 0.01, "refit": False}])
@pytest.mark.parametrize("n_rows", [2, 8, 120])
def test_degenerate_outputs_give_definite_inverses(options, n_rows):
    X, Y = STEP[:n_rows, np.newaxis], np.random.default_rng(0).normal(size=(n_rows, 12))
    Y[:, 0], Y[:, 1], Y[:, 2] = 0.1, Y[:, 3], Y[:, 4] - Y[:, 5]
    Y[: n_rows // 2, 6], Y[n_rows // 2 :, 7:] = 0, 5 + Y[n_rows // 2 :, 7:]
    Y *= np.geomspace(1e-6, 1e6, 12)
    model = fit(X, Y, **options)
    assert np.isfinite(model.score(X, Y))
    for covariance, precision in zip(model.covariances_, model.precisions_, strict=True):
        units = np.sqrt(np.outer(*[covariance.diagonal()] * 2))
        assert np.linalg.eigvalsh(precision * units)[0] > 0
        np.testing.assert_allclose(covariance / units @ (precision * units), np.eye(12), atol=1e-6)


@pytest.mark.parametrize("options", SETTINGS)
def test_nothing_varies(options):
    assert fit(np.ones((100, 2)), np.ones((100, 3)), **options).n_leaves_ == 1
    assert fit(STEP[:, np.newaxis], np.ones(400), **options).predict([[5]]).tolist() == [1]


@pytest.mark.parametrize(
    ("options", "X", "Y", "message"),
    [
        ({}, {"age": np.where(STEP == 3, np.inf, STEP)}, {}, "infinity in the column 'age'"),
        ({}, {}, {"blank": np.nan}, "'blank' of Y is all NaN"),
        ({}, {"day": DAYS.strftime("%d/%m/%Y")}, {}, "pd.to_datetime"),
        ({}, {}, {"price": np.inf}, "infinity in the column 'price'"),
        ({}, {}, {"day": DAYS}, "'day' of Y"),
        ({}, {}, {"name": "text"}, "'name' of Y holds text"),
        ({"categorical_features": ["absent"]}, {}, {}, "categorical_features"),
        ({"alpha": "cv"}, {}, {}, "alpha"),
        ({"criterion": "gini"}, {}, {}, "criterion"),
        ({"split_on": "mean"}, {}, {}, "split_on"),
        ({"mean": "spline"}, {}, {}, "mean"),
        ({"distribution": "t"}, {}, {}, "distribution"),
        ({"leaf_estimator": GraphicalLasso()}, {}, {"y": [np.nan, 1] * 200, "z": STEP}, "NaN in Y"),
        ({"fusion": -1}, {}, {}, "fusion"),
        ({"fusion": 1, "leaf_estimator": GraphicalLasso()}, {}, {}, "leaf_estimator=None"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_fit(options, X, Y, message):
    model = GoCARTGraphRegressor(**options)
    with pytest.raises(ValueError, match=message):
        model.fit(pd.DataFrame({"step": STEP, **X}), pd.DataFrame({"y": STEP, **Y}))
    assert not [name for name in vars(model) if name.endswith("_")]


def test_naive_times_against_zoned_ones_are_refused(outputs):
    with pytest.raises(ValueError, match="zone"):
        fit(DAYS.tz_localize("Asia/Tokyo"), outputs).predict(DAYS)


def test_masked_covariates_are_missing(outputs):
    X, is_gap = STEP[:, np.newaxis].astype(float), STEP[:, np.newaxis] % 9 == 0
    masked = fit(np.ma.array(np.where(is_gap, -999, X), mask=is_gap), outputs)
    assert masked.export_text() == fit(np.where(is_gap, np.nan, X), outputs).export_text()


def test_numbers_in_place_of_dates_are_refused(outputs):
    with pytest.raises(ValueError, match="held dates"):
        fit(pd.DataFrame({"day": DAYS}), outputs).predict(pd.DataFrame({"day": [3]}))


@pytest.mark.parametrize("model", [GoCARTGraphRegressor(), StableGraphicalLasso()])
def test_too_many_outputs_are_refused_at_once(model):
    Y = np.random.default_rng(0).random((3, 500_000))
    with pytest.raises(MemoryError, match="Keep fewer"):
        model.fit(Y[:, :1] if is_regressor(model) else Y, Y)


def test_a_fit_and_its_display_leave_the_process_as_it_was():
    script = """if True:
        import multiprocessing, threading, numpy as np, threadpoolctl
        from sklearn_graphlearn import GoCARTGraphRegressor, StableGraphicalLasso
        Y = np.random.default_rng(0).normal(size=(300, 30))
        threadpoolctl.threadpool_limits(2, user_api="blas")
        before = threadpoolctl.threadpool_info()
        tree = GoCARTGraphRegressor(n_jobs=2, verbose=1).fit(Y[:, :2], Y)
        for model in tree, StableGraphicalLasso("auto").fit(Y):
            model.fit = None
            model._repr_mimebundle_()
        assert all(pool in threadpoolctl.threadpool_info() for pool in before)
        assert multiprocessing.get_start_method(allow_none=True) is None
        assert threading.active_count() == 1
    """
    subprocess.run([sys.executable, "-c", script], check=True)
