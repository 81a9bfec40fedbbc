"""Coordinates as times and geometries, across 180°, rounded, missing and misplaced."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone

from sklearn_graphlearn import KNNGraph, NetworkLassoRegressor
from sklearn_graphlearn.datasets import make_city

MAP = KNNGraph(["lat", "lon"], metric="haversine")
CITY, PRICE = make_city(150, random_state=0)


def fit(X, graph=MAP):
    return NetworkLassoRegressor(graph=graph).fit(X, PRICE)


def build(points, **params):
    mapper = KNNGraph(range(points.shape[1]), **params)
    mapper.build(mapper.read(points).keys)
    return mapper.listed_graph


@pytest.mark.parametrize(
    "convert",
    [
        lambda days: pd.Timestamp("2021-01-01") + days,
        lambda days: pd.Timestamp("2021-01-01", tz="Asia/Tokyo") + days,
        lambda days: np.datetime64("1500-01-01", "s") + days.to_numpy().astype("m8[s]"),
        lambda days: (pd.Timestamp("2021-01-01") + days).date,
        lambda days: (pd.Timestamp("2021-01-01") + days).astype(str),
        lambda days: (pd.Timestamp("2021-01-01") + days).to_period("D"),
        lambda days: days,
    ],
    ids=["naive", "zoned", "old", "date", "text", "period", "duration"],
)
def test_times_act_as_their_day_numbers(convert):
    graph = KNNGraph(["day"], weights=lambda days: np.exp(-days / 30))
    X = CITY.assign(day=np.random.default_rng(0).integers(400, size=150))
    dated = X.assign(day=convert(pd.to_timedelta(X.day.to_numpy(), unit="D")))
    assert_allclose(fit(dated, graph).predict(dated), fit(X, graph).predict(X))


def test_times_come_back_in_their_zone_and_naive_ones_are_refused():
    times = pd.date_range("2021-01-01", periods=150, freq="7h", tz="Asia/Tokyo")
    model = fit(pl.from_pandas(CITY.assign(t=times)), KNNGraph(["t"]))
    assert model.node_coordinates_.t.astype(str).tolist() == times.astype(str).tolist()
    assert model.cluster_summary().t.between(times[0], times[-1]).all()
    with pytest.raises(ValueError, match="no time zone"):
        model.predict(CITY.assign(t=times.tz_localize(None)))


def test_a_geometry_is_read_by_its_crs():
    geopandas = pytest.importorskip("geopandas")
    points = geopandas.points_from_xy(CITY.lon, CITY.lat, crs=4326)
    X = geopandas.GeoDataFrame(CITY.drop(columns=["lat", "lon"]), geometry=points)
    metres, expected = X.to_crs(32610), fit(CITY).predict(CITY)
    lots = metres.assign(geometry=metres.buffer(30))
    with warnings.catch_warnings(action="error"):
        model = fit(X, KNNGraph("geometry"))
        assert_allclose(model.node_coordinates_, CITY[["lat", "lon"]])
        for table in (X, metres, lots):
            assert_allclose(model.predict(table), expected, rtol=1e-4)
    assert_allclose(fit(lots, KNNGraph("geometry")).node_coordinates_, metres.get_coordinates())
    assert X.crs == "EPSG:4326"
    for table, message in [
        (X.set_crs(None, allow_override=True), "set_crs"),
        (X.assign(geometry=X.geometry.where(X.index != 3)), "row 3.*geocode"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict(table)
    with pytest.raises(ValueError, match=r"name it in KNNGraph. Otherwise drop it.$"):
        fit(X, None)


@pytest.mark.parametrize("middle", [180, 0])
def test_centres_are_right_where_longitudes_wrap(middle):
    def wrap(lon):
        return lon % 360 if middle == 0 else (lon + 180) % 360 - 180

    shift = middle - CITY.lon.median() + 0.001
    model = NetworkLassoRegressor(5, graph=MAP)
    expected = clone(model).fit(CITY, PRICE).cluster_summary().sort_values("lat")
    seen = model.fit(CITY.assign(lon=wrap(CITY.lon + shift)), PRICE).cluster_summary()
    assert_allclose(seen.sort_values("lat").lon, wrap(expected.lon + shift))


@pytest.mark.parametrize("graph", [MAP, KNNGraph(["lat", "lon"])])
@pytest.mark.parametrize("columns", [["lat"], list(CITY)])
def test_a_missing_coordinate_is_never_to_be_imputed(graph, columns):
    X = CITY.copy()
    X.loc[4, columns] = np.nan
    with pytest.raises(ValueError, match=r"'lat', first in row 4.*drop it, or geocode") as error:
        fit(X, graph)
    assert "Imputer" not in str(error.value)


@pytest.mark.parametrize("graph", [MAP, KNNGraph(["lat", "lon"])])
def test_only_a_row_far_off_the_map_is_warned_of(graph):
    model = fit(CITY, graph)
    with warnings.catch_warnings(action="error"):
        model.predict(CITY.assign(lat=CITY.lat + 0.03))
    with pytest.warns(UserWarning, match="1 of the rows lie far outside.*row 2 at {'lat': 0.0"):
        model.predict(pd.concat([CITY[:2], CITY[:1].assign(lat=0.0, lon=0.0)]))


@pytest.mark.parametrize("repeats", [2, 12, 80])
@pytest.mark.parametrize("metric", ["euclidean", "haversine"])
@pytest.mark.parametrize(
    "disturb",
    [
        lambda points, rng: points + 1e-7 * rng.normal(size=points.shape),
        lambda points, rng: points * (1 + 1e-15 * rng.normal(size=points.shape)),
        lambda points, rng: np.where(rng.random((len(points), 1)) < 0.5, points, points.round(5)),
        lambda points, rng: np.where(
            rng.random((len(points), 1)) < 0.5, points, np.float32(points)
        ),
    ],
    ids=["jitter", "last bits", "five decimals", "float32"],
)
def test_sites_that_differ_by_rounding_are_one(disturb, metric, repeats):
    rng = np.random.default_rng(0)
    points = np.tile(CITY[["lat", "lon"]][:40], (repeats, 1))
    exact, seen = build(points, metric=metric), build(disturb(points, rng), metric=metric)
    assert_array_equal(seen.edges, exact.edges)
    assert_allclose(seen.weights, exact.weights, rtol=1e-2)


def test_places_that_are_merely_close_stay_apart():
    rng = np.random.default_rng(0)
    hours = np.add.outer(24 * np.arange(9), np.linspace(9, 17, 480)).ravel()
    for points in (
        rng.random((20_000, 1)),
        2021 + hours[:, None] / 8760,  # a dense series with pauses
        np.add.outer(1_700_000_000 + 86_400 * np.arange(30), np.arange(20)).reshape(-1, 1),
        5e6 + np.r_[rng.random((50, 2)) * 50, rng.random((50, 2)) * 50 + 1e4],  # two fields
        np.r_[rng.random((100, 2)), [[1e9, 1e9]]],
    ):
        assert build(points).n_nodes == len(points)


@pytest.mark.parametrize("noise", [1e-15, 1e-7])
def test_rounding_does_not_choose_among_a_lattices_tied_neighbours(noise):
    cells = np.array(list(np.ndindex(12, 12)), dtype=float)
    graph = build(cells * 0.3048 + noise * np.random.default_rng(0).normal(size=cells.shape))
    assert_array_equal(graph.edges, build(cells).edges)
    assert np.bincount(graph.edges.ravel())[6 * 12 + 6] == 12


def test_an_index_of_arrow_dates_is_read_as_a_column_of_them():
    days = pd.Series(pd.date_range("1970-01-03", periods=3).date, dtype="date32[pyarrow]")
    X = pd.DataFrame({"day": days, "x": 0.0, "site": 1})
    for index in "day", ["site", "day"]:
        assert_array_equal(KNNGraph(["day"]).read(X.set_index(index)).keys, [[2], [3], [4]])


@pytest.mark.parametrize("crs", [4326, 3460, 3832])
def test_a_polygon_across_180_has_its_centre_there(crs):
    geopandas, shapely = pytest.importorskip("geopandas"), pytest.importorskip("shapely")
    boxes = [shapely.box(179.6, -17, 180.2, -16), shapely.box(179.9, -17, 180.5, -16)]
    shapes = geopandas.GeoDataFrame(geometry=boxes, crs=4326).to_crs(3460).to_crs(crs)
    centres = KNNGraph("geometry", metric="haversine").read(shapes).keys
    assert_allclose(centres, [[-16.5, 179.9], [-16.5, -179.8]], atol=1e-3)


@pytest.mark.parametrize("graph", [MAP, KNNGraph(["lat", "lon"]), KNNGraph(metric="haversine")])
@pytest.mark.parametrize("n_failed", [1, 100])
def test_training_rows_at_the_origin_are_named(graph, n_failed):
    X = CITY[["lat", "lon"]].copy()
    X.iloc[:n_failed] = 0
    with pytest.warns(UserWarning, match=r"\(0, 0\).*geocode"):
        fit(X, graph)


def test_a_coordinate_that_swamps_the_others_is_named():
    days = pd.Timestamp("2020") + pd.to_timedelta(np.arange(150), "D")
    for name, values in ("sold", days), ("height", np.linspace(0, 300, 150)):
        with pytest.warns(UserWarning, match=f"'{name}' spreads.*weigh it"):
            fit(CITY.assign(**{name: values}), KNNGraph(["lat", "lon", name]))


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_grid_through_the_origin_and_a_flat_landscape_are_not():
    lat, lon = np.divmod(np.arange(150), 15)
    fit(CITY.assign(lat=10 * lat - 50, lon=10 * lon))
    fit(CITY.assign(height=np.linspace(0, 1e-4, 150)), KNNGraph(["lat", "lon", "height"]))
