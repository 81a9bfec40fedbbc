import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_graphlearn.tables import (
    ColumnCoding,
    as_table,
    center_and_spread,
    kind_of,
    read_numbers,
)

NAIVE = pd.date_range("2021-03-27", periods=4, freq="18h")  # across a change of clocks
TABLE = pd.DataFrame(
    {
        "zoned": NAIVE.tz_localize("Europe/Berlin"),
        "naive": NAIVE,
        "old": [dt.date(1066, 10, 14), dt.date(1492, 10, 12), None, dt.date(2500, 1, 1)],
        "wait": pd.to_timedelta([1, 2, None, 4], unit="h"),
        "size": pd.Categorical(["s", "m", None, "s"]),
        "count": pd.array([2**60 + 1, None, 3, 4], dtype="Int64"),
        "flag": pd.array([True, None, False, True], dtype="boolean"),
    }
)
KINDS = ["date", "date", "date", "duration", "category", "number", "number"]
ARROW = pa.Table.from_pandas(TABLE)


def coded(table):
    return np.array([ColumnCoding.of(name, c).encode(c) for name, c in as_table(table).items()])


@pytest.mark.parametrize(
    "table",
    [TABLE, ARROW, ARROW.to_pandas(types_mapper=pd.ArrowDtype), pl.from_arrow(ARROW)],
    ids=["pandas", "arrow", "pandas on arrow", "polars"],
)
def test_every_library_keeps_zones_categories_missing_values_and_long_integers(table):
    read = as_table(table)
    assert [kind_of(column) for _, column in read.items()] == KINDS
    assert str(ColumnCoding.of("zoned", read["zoned"]).timezone) == "Europe/Berlin"
    assert read["count"][0] == 2**60 + 1
    assert_array_equal(coded(table), coded(TABLE))
    assert_array_equal(np.isnan(coded(table)), TABLE.isna().T)


def test_times_are_microseconds_and_come_back_as_they_were():
    assert coded(TABLE)[0, 0] == dt.datetime(2021, 3, 26, 23, tzinfo=dt.UTC).timestamp() * 1e6
    assert coded(TABLE)[2, 0] == (dt.date(1066, 10, 14) - dt.date(1970, 1, 1)).days * 86_400e6
    for name, first in [("zoned", TABLE.zoned[0]), ("wait", pd.Timedelta(hours=1))]:
        coding = ColumnCoding.of(name, TABLE[name])
        assert str(coding.decode(coding.encode(TABLE[name])[0])) == str(first)


@pytest.mark.parametrize(
    "convert",
    [
        lambda times: times.dt.tz_convert("Asia/Tokyo"),
        lambda times: times.astype(object),
        lambda times: times.map(pd.Timestamp.isoformat),  # with two offsets
    ],
)
def test_an_instant_is_the_same_in_any_zone_or_form(convert):
    coding = ColumnCoding.of("t", TABLE.zoned)
    assert_array_equal(coding.encode(convert(TABLE.zoned)), coded(TABLE)[0])


@pytest.mark.parametrize(
    ("then", "now", "message"),
    [
        (TABLE.zoned, TABLE.naive, "Europe/Berlin in training, and now has no time zone"),
        (TABLE.naive, TABLE.zoned, "no time zone in training"),
        (TABLE.zoned, TABLE.naive.astype(str), "no time zone"),
        (TABLE.naive, pd.Series(["2021-01-01 10:00", "2021-01-01 10:00+01:00"]), "mixes"),
        (TABLE.naive, TABLE.wait, "held dates"),
        (TABLE.flag, TABLE.naive, "held numbers"),
    ],
)
def test_what_cannot_be_compared_with_training_is_refused(then, now, message):
    with pytest.raises(ValueError, match=message):
        ColumnCoding.of("t", then).encode(now)


@pytest.mark.parametrize("dtype", [int, float, str, "datetime64[D]"])
def test_masked_cells_are_missing(dtype):
    mask = [[False, True], [False, False]]
    values = np.ma.array(np.array([[1, -9999], [2, 3]]).astype(dtype), mask=mask)
    assert_array_equal(as_table(values).isna(), mask)


@pytest.mark.parametrize(
    ("column", "advice"),
    [
        (TABLE.naive, "count the days"),
        (TABLE.naive.astype(str), "count the days"),
        (TABLE.wait, "total_seconds"),
        (pd.Series([1, np.inf]), "infinity.*Correct"),
    ],
)
def test_advice_suits_what_the_column_holds(column, advice):
    with pytest.raises(ValueError, match=advice) as error:
        read_numbers([("c", column)], len(column))
    assert "OneHot" not in str(error.value) and "Imputer" not in str(error.value)


def test_a_spread_leaves_out_wild_values_and_nothing_else():
    rng = np.random.default_rng(0)
    clean = np.c_[rng.normal(size=300), rng.integers(1, 6, 300), np.arange(300) < 3]
    assert_allclose(center_and_spread(clean), [clean.mean(axis=0), clean.std(axis=0)])
    dirty = np.r_[clean, np.full((40, 3), -999)]
    assert_allclose(center_and_spread(dirty), center_and_spread(clean))
    assert center_and_spread(np.array([[0.3], [0.1 + 0.2]]))[1] == np.inf
