"""`local_summary` and `exceedance`, against closed forms and known truths."""

import pickle
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy.special import expit
from sklearn import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_graphlearn import (
    Graph,
    KNNGraph,
    LabeledGraph,
    NetworkLassoLogisticRegression,
    NetworkLassoPoissonRegressor,
    NetworkLassoQuantileRegressor,
    NetworkLassoRegressor,
    NetworkLassoSVC,
    RegularizationPath,
)
from testbed.local_truth import city_with_truth

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
CITY = KNNGraph(["lat", "lon"], metric="haversine")
AREAS = LabeledGraph(Graph(100, Graph.grid((10, 10)).edges), "area")
RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal([3, 0], [2, 1], size=(600, 2)), columns=["a", "b"])
X["area"] = np.arange(600) % 100
SCORES = 0.2 * X["a"] - 0.3 * X["b"] + 0.8 * (X["area"] >= 50) - 0.5
MODELS = {
    "normal": (NetworkLassoRegressor(5, graph=AREAS), SCORES + RANDOM.normal(size=600)),
    "poisson": (NetworkLassoPoissonRegressor(graph=AREAS), RANDOM.poisson(5 * np.exp(SCORES))),
    "logistic": (
        NetworkLassoLogisticRegression(3, graph=AREAS),
        RANDOM.random(600) < expit(SCORES),
    ),
}
on_models = pytest.mark.parametrize(("model", "y"), MODELS.values(), ids=MODELS)


def means_of(model, X, **options):
    return model.local_summary(X, **options).xs("mean", level="term")


def widths(table):
    return (table["upper"] - table["lower"]).to_numpy()


def expected(model, X):
    return model.predict_proba(X)[:, 1] if hasattr(model, "classes_") else model.predict(X)


@on_models
def test_the_estimates_are_the_model_s_own_and_exceedance_agrees(model, y):
    model, rows = clone(model).fit(X, y), X[:50].set_axis(range(100, 50, -1))
    table = model.local_summary(rows, coverage=0.8)
    assert table.index.names == ["row", "term"]
    assert table.loc[100].index.tolist() == ["a", "b", "intercept", "mean"]
    estimates = table["estimate"].to_numpy().reshape(50, 4)
    assert_allclose(estimates, np.column_stack([model.local_coef(rows), expected(model, rows)]))
    assert (table["lower"] < table["estimate"]).all()
    assert (table["estimate"] < table["upper"]).all()
    for end, chance in ("lower", 0.9), ("estimate", 0.5), ("upper", 0.1):
        assert_allclose(model.exceedance(rows, table.xs("mean", level="term")[end]), chance)
    assert_array_equal(model.exceedance(rows, -np.inf), 1)
    assert_array_equal(model.exceedance(rows, np.inf), 0)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("name", MODELS)
def test_shared_slopes_have_the_standard_errors_of_a_generalised_linear_model(name, standardize):
    model, y = MODELS[name]
    model = clone(model).set_params(shared="all", standardize=standardize).fit(X, y)
    design, means = (
        np.column_stack([X[["a", "b"]], np.ones(600), X["area"] >= 50]),
        expected(model, X),
    )
    weights = {"normal": np.ones(600), "poisson": means, "logistic": means * (1 - means)}[name]
    errors = np.sqrt(np.linalg.inv((design.T * weights) @ design).diagonal()[:2])
    table = model.local_summary(X[:9])
    assert_allclose(widths(table).reshape(9, 4)[:, :2] / (2 * 1.645 * errors), 1.05, atol=0.17)


@pytest.mark.parametrize("kind", ["regions", "smooth"])
def test_intervals_cover_a_city_s_slopes_and_means_and_are_not_too_wide(kind):
    X, y, truth = city_with_truth(kind, 2000, 30, seed=0)
    path = RegularizationPath(NetworkLassoRegressor(graph=CITY)).fit(X[:1500], y[:1500])
    table = path.local_summary(X).drop("intercept", level="term").to_numpy().reshape(2000, 4, 3)
    errors, reach = np.abs(table[..., 0] - truth.to_numpy()), table[..., 2] - table[..., 0]
    for rows in slice(1500), slice(1500, None):
        is_covered = (errors <= reach)[rows]
        assert min(is_covered[:, :3].mean(), is_covered[:, 3].mean()) > 0.82
        assert (reach[rows].mean(axis=0) / np.quantile(errors[rows], 0.9, axis=0)).mean() < 1.6


def test_means_are_covered_in_a_small_city_whose_steps_can_mimic_noise():
    X, y, truth = city_with_truth("regions", 1400, 10, seed=1)
    table = means_of(NetworkLassoRegressor(graph=CITY).fit(X[:400], y[:400]), X)
    is_covered = truth["mean"].between(table["lower"], table["upper"])
    assert is_covered[:400].mean() > 0.9
    assert is_covered[400:].mean() > 0.85  # new rows, which may lie across a border


def test_the_mean_of_overdispersed_counts_is_not_taken_for_their_median():
    rng, rows = np.random.default_rng(0), pd.concat([X[["area"]]] * 5)
    counts = rng.poisson(20 * rng.lognormal(-0.5, 1, len(rows)))  # the median is 12
    table = means_of(NetworkLassoPoissonRegressor(1e6, graph=AREAS).fit(rows, counts), rows[:100])
    assert (table["lower"] < 20).all()
    assert (table["upper"] > 20).all()
    assert table["lower"].mean() > 14


@on_models
def test_order_units_and_copies_change_nothing(model, y):
    model, y = clone(model).set_params(tol=1e-8), np.asarray(y)
    plain = means_of(clone(model).fit(X, y), X[:20])
    order, rescaled = RANDOM.permutation(600), X.assign(a=1e6 * X["a"] + 1e7)
    other = means_of(model.fit(rescaled.iloc[order], y[order]), rescaled[:20])
    assert_allclose(other, plain, rtol=1e-3, atol=1e-3)
    model.set_params(alpha=2 * model.alpha, ridge=2 * model.ridge)
    twice = means_of(model.fit(pd.concat([X, X]), np.tile(y, 2)), X[:20])
    assert_allclose(twice, plain, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(("per", "weight_unit"), [(1e5, 1), (1, 1e-7)])
def test_the_units_of_rates_and_exposures_change_nothing(per, weight_unit):
    people = RANDOM.integers(1000, 90_000, 100)
    rates, areas = RANDOM.poisson(people * 1e-3) / people, X[:100][["area"]]
    model = NetworkLassoPoissonRegressor(1e9, graph=AREAS)
    plain = means_of(model.fit(areas, rates, people), areas)
    other = means_of(model.fit(areas, per * rates, weight_unit * people), areas)
    assert_allclose(other / per, plain, rtol=0.01)


@pytest.mark.parametrize("kind", [NetworkLassoPoissonRegressor, NetworkLassoLogisticRegression])
def test_independent_risks_are_covered_and_intervals_narrow_with_exposure(kind):
    rng, areas = np.random.default_rng(1), pd.DataFrame({"area": range(400)})
    trials, risks = np.tile([100, 10_000], 200), 0.02 * rng.lognormal(0, 0.3, 400)
    rates = rng.binomial(trials, risks) / trials
    lasso = kind(graph=LabeledGraph(Graph(400, Graph.grid((20, 20)).edges), "area"))
    table = means_of(RegularizationPath(lasso).fit(areas, rates, sample_weight=trials), areas)
    for side in slice(0, None, 2), slice(1, None, 2):
        is_covered = (table["lower"] <= risks) & (risks <= table["upper"])
        assert 0.82 < is_covered.to_numpy()[side].mean() < 0.96
    assert widths(table)[::2].mean() > 3 * widths(table)[1::2].mean()
    assert np.square(table["estimate"] - risks).sum() < 0.5 * np.square(rates - risks).sum()


def test_a_hot_spot_is_flagged_and_nothing_else():
    areas, is_hot = X[:100][["area"]], np.isin(np.arange(100), [33, 34, 43, 44, 45, 54])
    counts = np.random.default_rng(0).poisson(np.where(is_hot, 45, 15))
    path = RegularizationPath(NetworkLassoPoissonRegressor(graph=AREAS)).fit(areas, counts)
    assert_array_equal(path.exceedance(areas, 1.5 * 15) > 0.95, is_hot)


def test_overdispersed_counts_widen_the_intervals():
    rng, model = np.random.default_rng(0), NetworkLassoPoissonRegressor(graph=AREAS, shared="all")
    truth, shares = 20 * np.exp(SCORES), []
    for _ in range(5):  # the errors of one map go together
        table = model.fit(X, rng.poisson(truth * rng.gamma(3, 1 / 3, 600))).local_summary(X)
        assert widths(table)[1] > 0.8 * 2 * 1.645 / np.sqrt(3 * 600)  # four times Poisson's
        means = table.xs("mean", level="term")
        shares.append(truth.between(means["lower"], means["upper"]).mean())
    assert np.mean(shares) > 0.82


def test_several_classes_have_intervals_around_their_probabilities():
    y = np.array(["low", "middle", "high"])[np.digitize(MODELS["normal"][1], [0, 1])]
    model = NetworkLassoLogisticRegression(3, graph=AREAS).fit(X, y)
    table = model.local_summary(X[:7])
    assert table.index.names == ["row", "class", "term"]
    means = table.xs("mean", level="term")
    assert_allclose(means["estimate"].to_numpy().reshape(7, 3), model.predict_proba(X[:7]))
    assert_allclose(model.exceedance(X[:1], means["lower"].iloc[0])[0, 0], 0.95)


def test_a_place_without_rows_is_as_unsure_as_places_differ():
    graph = LabeledGraph(Graph(102, AREAS.graph.edges), "area", handle_unknown="pooled")
    model = NetworkLassoRegressor(graph=graph).fit(X, 10 * (X["area"] >= 50) + X["a"] + SCORES**2)
    found = widths(means_of(model, pd.DataFrame({"a": 3, "b": 0, "area": [5, 101, 999]})))
    assert found[0] < 3
    assert_allclose(found[1:], 2 * 1.645 * 5, rtol=0.25)


HARSH = {
    "a constant and a repeated column": lambda X: X.assign(one=1.0, again=X["a"]),
    "three rows": lambda X: X.iloc[[0, 1, 2]],
    "one node": lambda X: X.assign(area=7),
    "no features": lambda X: X[["area"]],
}


@pytest.mark.parametrize("change", HARSH.values(), ids=HARSH)
@pytest.mark.parametrize("options", [{}, {"alpha": 0}, {"shared": "all", "fit_intercept": False}])
@on_models
def test_harsh_tables_get_finite_intervals(model, y, options, change):
    rows = change(X[:150])
    if rows.shape[1] == 1 and "shared" in options:
        rows = rows.assign(one=1.0)
    y = np.asarray(y)[: len(rows)].copy()
    y[:2] = 0, 1
    table = clone(model).set_params(**options).fit(rows, y).local_summary(rows[:5])
    assert np.isfinite(table.drop("mean", level="term")).all(axis=None)
    assert ((table["lower"] <= table["estimate"]) & (table["estimate"] <= table["upper"])).all()


def test_a_map_without_events_or_a_target_without_noise_has_sensible_intervals():
    areas = X[:100][["area"]]
    model = NetworkLassoPoissonRegressor(graph=AREAS).fit(areas, np.zeros(100))
    assert 0.01 < means_of(model, areas)["upper"].median() < 3  # the rule of three, for one area
    exact = NetworkLassoRegressor(graph=AREAS, ridge=0).fit(X, 2 * X["a"])
    assert widths(exact.local_summary(X)).max() < 0.01


@pytest.mark.parametrize(("func", "inverse"), [(np.log, np.exp), (np.reciprocal, np.reciprocal)])
def test_a_wrapped_model_gives_its_mean_in_the_user_s_units(func, inverse):
    lasso = TransformedTargetRegressor(MODELS["normal"][0], func=func, inverse_func=inverse)
    model = make_pipeline(FunctionTransformer(lambda X: X.reset_index(drop=True)), lasso)
    path = RegularizationPath(model, alphas=[5]).fit(X, 10 + MODELS["normal"][1])
    table = means_of(path, X[40:60])
    assert table.index.tolist() == list(range(40, 60))
    assert_allclose(table["estimate"], path.predict(X[40:60]))
    assert_allclose(path.exceedance(X[40:60], table["lower"]), 0.95)


def test_a_pickle_leaves_the_rows_behind_but_a_path_or_an_earlier_summary_survives():
    model, y = MODELS["normal"]
    path = RegularizationPath(model, alphas=[5]).fit(X, y)
    saved_path, saved = pickle.dumps(path), pickle.dumps(path.best_estimator_)
    assert y.to_numpy()[:4].tobytes() not in saved
    with pytest.raises(ValueError, match="before saving"):
        pickle.loads(saved).local_summary(X)
    table = deepcopy(path.best_estimator_).local_summary(X)
    assert_frame_equal(pickle.loads(saved_path).local_summary(X), table)
    path.local_summary(X)
    assert_frame_equal(pickle.loads(pickle.dumps(path.best_estimator_)).local_summary(X), table)


def test_a_new_fit_forgets_the_old_intervals():
    model, y = MODELS["normal"]
    model = clone(model)
    first = widths(model.fit(X, y).local_summary(X[:3]))
    assert_allclose(widths(model.fit(X, 10 * y).local_summary(X[:3])), 10 * first, rtol=1e-3)


def test_what_has_no_intervals_says_so():
    for model in NetworkLassoSVC(), NetworkLassoQuantileRegressor():
        for name in "local_summary", "exceedance":
            assert not hasattr(model, name)
            assert not hasattr(RegularizationPath(model), name)
    model = clone(MODELS["normal"][0]).fit(X, SCORES)
    with pytest.raises(ValueError, match="coverage"):
        model.local_summary(X, 90)
    with pytest.raises(ValueError, match="threshold"):
        model.exceedance(X, [1, 2])
