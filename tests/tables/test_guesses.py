"""A table that could be misread is an error that names the cause."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import sklearn_graphlearn as gl
from sklearn_graphlearn.tables import ColumnCoding, kind_of

RANDOM = np.random.default_rng(0)
AMOUNTS = pd.Series(RANDOM.uniform(40, 20_000, 200))
DAYS = pd.Series(pd.Timestamp("2020") + pd.to_timedelta(RANDOM.integers(1500, size=200), "D"))
NUMBERS, PLACES = pd.Series(np.arange(200)), pd.DataFrame({"u": RANDOM.random(200)})


def spoilt(column, cell="?", count=1):
    return column.astype(str).mask(column.index < count, cell)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (spoilt(AMOUNTS), r"numbers.*\['\?'\]"),
        (spoilt(1900 + NUMBERS % 90, "unknown", 120), "numbers.*'unknown'"),
        (AMOUNTS.astype(object).mask(NUMBERS == 3, "n/a"), "numbers.*'n/a'"),
        (AMOUNTS.floordiv(100).astype(int).astype(str), "numbers"),
        *[(AMOUNTS.map(form.format), "numbers") for form in ("{:,.0f}", "${:.2f}", "{:.0f} m²")],
        *[(DAYS.dt.strftime(form), "dates") for form in ("%d/%m/%Y", "%m/%d/%y", "%b %Y")],
        (DAYS[:3].dt.strftime("%d.%m.%Y"), "dates"),
        (spoilt(DAYS), r"dates.*\['\?'"),
        (spoilt(DAYS, "02/03/2020"), r"dates.*\['02/03/2020'"),
    ],
)
def test_numbers_and_dates_as_text_are_refused_unless_they_are_declared(column, message):
    with pytest.raises(ValueError, match=f"'area'.*{message}"):
        ColumnCoding.of("area", column)
    assert ColumnCoding.of("area", column.astype("category")).kind == "category"


@pytest.mark.parametrize(
    "column",
    [
        *[
            NUMBERS.map(form.format)
            for form in ("{}", "id{}", "{:x}", "A-{:05d}", "{} High Street")
        ],
        (NUMBERS % 70 + 98_001).astype(str),
        spoilt(NUMBERS + 536_000, "C536000"),
        spoilt(NUMBERS % 4, "4+"),
        NUMBERS.map(lambda number: f"{number % 20 * 5}-{number % 20 * 5 + 4}"),
        NUMBERS.map(lambda number: (number % 20, 1)),
        DAYS.dt.strftime("%B"),
    ],
)
def test_ids_codes_and_labels_are_categories(column):
    assert ColumnCoding.of("label", column).kind == "category"


def test_text_is_a_date_only_if_all_of_it_is_iso():
    assert kind_of(DAYS.astype(str)) == "date"
    assert kind_of(pd.Series(["2020-03-01", "02/03/2020"])) == "category"


@pytest.mark.parametrize(
    ("then", "now"), [("6001", 6001), (6001, "6001"), ("06001", 6001.0), ("Flat", "flat ")]
)
def test_a_category_in_another_spelling_is_refused_and_a_new_one_is_not(then, now):
    coding = ColumnCoding.of("zip", pd.Series([then, then], dtype="category"))
    with pytest.raises(ValueError, match=f"'zip' holds {now!r}.*{then!r}"):
        coding.encode(pd.Series([now]))
    assert coding.encode(pd.Series([then, "7"])).tolist() == [0, -1]


@pytest.mark.parametrize("convert", [pd.DataFrame.copy, pl.from_pandas])
@pytest.mark.parametrize(
    "model", [gl.BoostedNetworkLassoRegressor(graph=gl.KNNGraph("u")), gl.GoCARTGraphRegressor()]
)
def test_every_estimator_that_takes_text_reads_it_so(model, convert):
    with pytest.raises(ValueError, match="'area' seems to hold numbers"):
        model.fit(convert(PLACES.assign(area=spoilt(AMOUNTS))), AMOUNTS)
    assert not hasattr(model, "n_features_in_")


@pytest.mark.parametrize(
    "fit",
    [
        gl.StableGraphicalLasso().fit,
        gl.NetworkGraphicalLasso().fit,
        lambda Y: gl.GoCARTGraphRegressor().fit(PLACES[: len(Y)], Y),
    ],
)
def test_a_correlation_or_covariance_table_is_no_sample(fit):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 6)) * [1, 2, 3, 4, 5, 600])
    for matrix in rows.corr().round(2), rows.cov().to_numpy():
        with pytest.raises(ValueError, match='covariance="precomputed"'):
            fit(matrix)
    fit(rows.abs())
