import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold

import sklearn_graphlearn as gl
from sklearn_graphlearn.selection import make_folds, make_splits

PLANE = gl.KNNGraph(["u", "v"])
seeds = given(seed=st.integers(0, 2**16))


def held_out(n_rows, cv=None, seed=0, **given):
    options = {"classes": None, "originals": np.arange(n_rows), "is_scored": np.ones(n_rows, bool)}
    rows = np.zeros(n_rows)
    return [test for _, test in make_splits(cv, rows, rows, random_state=seed, **options | given)]


@seeds
def test_a_seed_gives_scikit_learns_folds(seed):
    rng = np.random.default_rng(seed)
    classes = pd.factorize(rng.permutation(np.arange(61) % 7 // 3))[0]
    groups, options = rng.integers(12, size=61), {"shuffle": True, "random_state": seed}
    for splitter, known in [
        (KFold, {}),
        (StratifiedKFold, {"classes": classes}),
        (GroupKFold, {"groups": groups}),
    ]:
        theirs = splitter(4, **options).split(classes, classes, known.get("groups"))
        for ours, (_, test) in zip(held_out(61, 4, seed, **known), theirs, strict=True):
            assert_array_equal(ours, test)


@seeds
def test_groups_stay_whole_no_fold_is_empty_and_a_rare_class_is_spread(seed):
    rng = np.random.default_rng(seed)
    groups = np.r_[np.arange(12), rng.integers(12, size=88)]
    classes = np.r_[np.full(4, 2), rng.integers(2, size=96)]
    folds = make_folds(rng.permutation(100), classes=classes, groups=groups)
    assert pd.Series(folds).groupby(groups).nunique().max() == 1
    assert len(set(folds)) == 5 and len(set(folds[classes == 2])) == 4


def test_the_order_of_time_gives_stretches():
    times = np.random.default_rng(0).permutation(50)
    assert_array_equal(make_folds(np.argsort(times)), times // 10)


def test_a_table_entered_twice_has_the_folds_of_the_table():
    twice = held_out(80, originals=np.tile(np.arange(40), 2))
    for once, both in zip(held_out(40), twice, strict=True):
        assert_array_equal(both, np.r_[once, once + 40])


def test_a_fold_that_is_empty_or_cannot_teach_is_passed_over():
    rows, classes = np.arange(6), np.array([0, 0, 0, 0, 1, 1])
    cv = [(rows, rows[:0]), (rows[:4], rows[4:]), (rows[2:], rows[:2])]
    assert_array_equal(held_out(6, cv, classes=classes), [[0, 1]])
    with pytest.raises(ValueError, match="No fold"):
        held_out(6, cv[:2], classes=classes)


def table(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.normal(size=n_rows), "u": rng.random(n_rows)})
    return X.assign(v=rng.random(n_rows)), rng


@pytest.mark.parametrize("n_floods", [1, 15])
@pytest.mark.parametrize(
    "model",
    [
        gl.BoostedNetworkLassoClassifier(graph=PLANE, max_iter=3),
        gl.RegularizationPath(gl.NetworkLassoSVC(graph=PLANE), alphas=[1, 10]),
    ],
)
def test_a_class_may_lie_in_one_group(model, n_floods):
    X, y = table(100)[0], np.arange(100) < n_floods
    assert model.fit(X, y, groups=np.arange(100) // 20).score(X, y) >= 0.85


def test_a_scorer_may_refuse_the_folds_that_lack_a_class():
    X, rng = table(100)
    y = (np.arange(100) < 60) & (rng.random(100) < 0.5)
    model = gl.NetworkLassoLogisticRegression(graph=PLANE)
    path = gl.RegularizationPath(model, alphas=[1], cv=KFold(5), scoring="neg_log_loss").fit(X, y)
    scores = [path.cv_results_[f"split{fold}_test_score"][0] for fold in range(5)]
    assert np.isnan(scores[3:]).all() and path.best_score_ == pytest.approx(np.mean(scores[:3]))


def test_a_class_that_a_fold_never_saw_does_not_drown_out_its_score():
    X, _ = table(150)
    y = np.where(np.arange(150) < 10, 2, X["a"] > 0)
    path = gl.RegularizationPath(gl.NetworkLassoLogisticRegression(graph=PLANE))
    assert path.fit(X, y, groups=np.arange(150) // 30).best_score_ > -np.log(3)
    path.set_params(cv=[(np.arange(30, 150), np.arange(30))]).fit(X, y)
    fitted = clone(path.estimator).set_params(alpha=path.alpha_).fit(X[30:], y[30:])
    loss = log_loss(y[10:30], fitted.predict_proba(X[10:30]))
    assert path.best_score_ == pytest.approx(-loss, abs=0.01)


@pytest.mark.parametrize("model", [gl.NetworkLassoRegressor, gl.NetworkLassoLogisticRegression])
def test_copies_make_no_region_and_no_smaller_alpha(model):
    X, rng = table(300)
    y = X["a"] + rng.normal(size=300)
    y, twice = y if model is gl.NetworkLassoRegressor else y > 0, np.tile(np.arange(300), 2)
    regions = gl.NetworkLassoNeighborhoods(model(graph=PLANE), n_resamples=0)
    assert regions.fit(X.iloc[twice], y[twice]).cluster_summary()["n_rows"].tolist() == [300]
    path = gl.RegularizationPath(model(graph=PLANE), alphas=[0.05, 100])
    assert path.fit(X.iloc[twice], y[twice]).alpha_ == 100


def test_copies_make_no_edge_and_no_split():
    rng = np.random.default_rng(0)
    rows = np.c_[np.arange(300) // 100, rng.normal(size=(300, 12))]
    resampled, chain = rows[rng.integers(300, size=900)], gl.LabeledGraph(gl.Graph.chain(3), 0)
    assert len(gl.StableGraphicalLasso("auto").fit(resampled).edge_summary()) <= 1
    answers = resampled[:, 1:].round()
    assert gl.GoCARTGraphRegressor().fit(resampled[:, :1], answers).n_leaves_ == 1
    once, twice = (gl.NetworkGraphicalLasso(graph=chain).fit(X) for X in (rows, rows.repeat(2, 0)))
    np.testing.assert_allclose(twice.precisions_, once.precisions_)


def test_equal_answers_to_a_survey_are_held_out_apart():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"area": rng.integers(30, size=900), "female": rng.integers(2, size=900)})
    y = rng.logistic(size=900) < 2 * rng.normal(size=30)[X["area"]]
    model = gl.NetworkLassoLogisticRegression(graph=gl.LabeledGraph(gl.Graph.chain(30), "area"))
    default, plain = (
        gl.RegularizationPath(model, cv=cv).fit(X, y)
        for cv in (None, StratifiedKFold(shuffle=True, random_state=0))
    )
    assert (default.alpha_, default.best_score_) == (plain.alpha_, plain.best_score_)
