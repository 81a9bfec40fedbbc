import numpy as np
import pandas as pd
import pytest
from matplotlib.dates import date2num
from numpy.testing import assert_allclose

from sklearn_graphlearn import (
    GoCARTGraphRegressor,
    Graph,
    LabeledGraph,
    NetworkGraphicalLasso,
    StableGraphicalLasso,
)
from sklearn_graphlearn.plot import (
    EdgeDifferenceDisplay,
    LeafGraphDisplay,
    PartitionDisplay,
    TreeDisplay,
)
from sklearn_graphlearn.plot._style import BLUE, PALETTE, VERMILION

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "date": pd.date_range("2020-01-01", periods=1200, tz="Europe/Paris"),
        "size": RANDOM.uniform(100, 200, 1200),
        "kind": RANDOM.choice(["a", "b", "c"], 1200),
    }
)
NOISE = pd.DataFrame(RANDOM.normal(size=(1200, 3)), columns=["oil", "gas", "gold"])


@pytest.fixture(scope="module")
def model():
    """Eight leaves: each covariate moves one output."""
    shifts = np.column_stack([X.index > 500, X["size"] > 130, X["kind"] == "b"])
    return GoCARTGraphRegressor().fit(X, NOISE + 8 * shifts)


def leaf_at(display, point):
    (leaf,) = [
        leaf
        for leaf, pieces in display.cells_.items()
        if any(piece.get_bbox().contains(*point) for piece in pieces)
    ]
    return leaf


@pytest.mark.parametrize("kind", ["a", "b"])
def test_rows_fall_in_the_cells_of_their_leaves(model, kind):
    display = PartitionDisplay.from_estimator(model, features=["date", "size"], at={"kind": kind})
    rows = X[X["kind"] == kind][5:-5:10]
    points = zip(date2num(rows["date"].dt.tz_localize(None)) - 0.01, rows["size"], strict=True)
    assert [leaf_at(display, point) for point in points] == model.apply(rows).tolist()
    assert display.ax_.get_title() == f"at kind = {kind}"
    for leaf, graph in display.graphs_.items():
        assert len(graph.edges_.get_segments()) == len(model.edge_summary(leaf))


def test_categories_of_one_leaf_stand_together(model):
    at = {"date": "2020-02-01"}
    display = PartitionDisplay.from_estimator(model, features=["size", "kind"], at=at)
    assert [len(pieces) for pieces in display.cells_.values()] == [1] * 4
    for height, tick in enumerate(display.ax_.get_yticklabels()):
        row = X[31:32].assign(size=150, kind=tick.get_text())
        assert leaf_at(display, (150, height)) == model.apply(row)[0]


def test_the_default_slice_goes_through_the_largest_leaf(model):
    display = PartitionDisplay.from_estimator(model)
    assert len(display.features) == 2
    assert model.leaf_summary()["n_samples"].idxmax() in display.cells_


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": ["date", "colour"]}, "one or two of the covariates"),
        ({"features": list(X)}, "one or two of the covariates"),
        ({"features": ["date", "size"], "at": {"kind": "z"}}, "'z' is not one of 'kind'"),
    ],
)
def test_wrong_covariates_are_named(model, options, message):
    with pytest.raises(ValueError, match=message):
        PartitionDisplay.from_estimator(model, **options)


@pytest.mark.parametrize("column", [X["size"], X["size"] * 0, X["date"] - X["date"][0]])
def test_a_tree_of_one_leaf_is_drawn(column, drawn_text):
    stump = GoCARTGraphRegressor(max_depth=0).fit(column.to_frame(), NOISE)
    assert "gold" in drawn_text(PartitionDisplay.from_estimator(stump))
    assert "leaf 0: 1,200 rows, 0 edges" in drawn_text(TreeDisplay.from_estimator(stump))


def test_edges_show_the_sign_and_strength_of_partial_correlations():
    precision = np.array([[4, -1.6, 0.2], [-1.6, 4, 0], [0.2, 0, 1]])  # +0.4 and -0.1
    display = LeafGraphDisplay(precision).plot()
    weak, strong = (segment[[0, -1]] for segment in display.edges_.get_segments())
    ring = display.nodes_.get_offsets()
    assert_allclose([weak, strong], [ring[[0, 2]], ring[[0, 1]]])
    assert_allclose(display.edges_.get_colors()[:, :3], [VERMILION, BLUE])
    assert np.less(*display.edges_.get_linewidths())
    assert len(LeafGraphDisplay(precision, threshold=0.2).plot().edges_.get_segments()) == 1


def test_the_tree_reads_as_its_text_does(model):
    display = TreeDisplay.from_estimator(model)
    conditions = [line.split("--- ")[1].split(": ")[0] for line in model.export_text().split("\n")]
    assert sorted(text.get_text() for text in display.conditions_) == sorted(conditions)
    labels = [text.get_text().split(":")[0] for text in display.leaves_]
    assert labels == [f"leaf {leaf}" for leaf in range(model.n_leaves_)]
    cut = TreeDisplay.from_estimator(model, max_depth=1)
    assert sum(int(text.get_text().split()[0]) for text in cut.leaves_) == len(X)


def test_names_come_out_as_typed(awkward, drawn_text):
    kinds = pd.DataFrame({f"{awkward} kind": awkward + X["kind"]})
    outputs = NOISE.add(8 * (X["kind"] == "b"), axis=0).add_prefix(awkward)
    model = GoCARTGraphRegressor().fit(kinds, outputs)
    text = drawn_text(PartitionDisplay.from_estimator(model))
    assert all(awkward + ending in text for ending in [" kind", "b", "gold"])
    for display in TreeDisplay.from_estimator(model), LeafGraphDisplay.from_estimator(model, 0):
        assert f"{awkward} kind in {{{awkward}" in drawn_text(display)


def test_a_graphical_lasso_is_drawn_as_a_leaf_is(drawn_text):
    lasso = StableGraphicalLasso("auto").fit(NOISE.assign(gas=NOISE["gas"] - NOISE["oil"]))
    display = LeafGraphDisplay.from_estimator(lasso)
    assert_allclose(display.edges_.get_colors()[:, :3], [VERMILION])
    assert "gold" in drawn_text(display)


@pytest.fixture(scope="module")
def sectors():
    """Two chains of four outputs; for odd rows, an edge between them is gained and another lost."""
    Y, is_odd = np.random.default_rng(0).normal(size=(2000, 8)), np.arange(2000) % 2
    for j in 1, 2, 3, 5, 6, 7:
        Y[:, j] += 0.7 * Y[:, j - 1] * (1 if j < 7 else 1 - is_odd)
    Y[:, 3] += 0.4 * Y[:, 4] * is_odd
    return pd.DataFrame({"odd": is_odd}), pd.DataFrame(
        Y, columns=[a + b for a in "ab" for b in "1234"]
    )


def test_leaves_share_a_layout_in_which_joined_outputs_are_near(sectors):
    model = GoCARTGraphRegressor().fit(*sectors)
    first, second = (LeafGraphDisplay.from_estimator(model, leaf) for leaf in (0, 1))
    assert_allclose(places := first.nodes_.get_offsets(), second.nodes_.get_offsets())
    lengths = [np.hypot(*(ends[0] - ends[1])) for ends in first.edges_.get_segments()]
    assert len(lengths) == 6
    assert max(lengths) < np.hypot(*(places[0] - places[7])) / 3
    given = LeafGraphDisplay.from_estimator(model, 0, positions=np.c_[range(8), np.zeros(8)])
    assert_allclose(given.nodes_.get_offsets()[:, 0], np.linspace(-1, 1, 8))


def test_outputs_have_the_colours_of_their_groups(sectors, awkward, drawn_text):
    model, names = GoCARTGraphRegressor().fit(*sectors), sectors[1].columns
    labels = [awkward + name[0] for name in names]
    for groups in labels, pd.Series(labels, names)[::-1], lambda name: awkward + name[0]:
        display = LeafGraphDisplay.from_estimator(model, 0, groups=groups)
        assert_allclose(display.nodes_.get_facecolors()[:, :3], PALETTE[[0] * 4 + [1] * 4])
    assert awkward + "b" in drawn_text(display)
    assert awkward + "b" in drawn_text(PartitionDisplay.from_estimator(model, groups=labels))
    for groups in labels[1:], {"z": 1}:
        with pytest.raises(ValueError, match="groups"):
            LeafGraphDisplay.from_estimator(model, 0, groups=groups)


def test_differences_are_drawn_over_the_other_edges(sectors):
    network = NetworkGraphicalLasso(graph=LabeledGraph(Graph.chain(2), "odd"))
    for model in GoCARTGraphRegressor().fit(*sectors), network.fit(pd.concat(sectors, axis=1)):
        display = EdgeDifferenceDisplay.from_estimator(model, 0, 1, fdr=0.001)
        places = display.nodes_.get_offsets()
        assert_allclose(display.edges_.get_segments(), [places[[3, 4]], places[[6, 7]]])
        assert_allclose(display.edges_.get_colors()[:, :3], [BLUE, VERMILION])
        assert len(display.other_edges_.get_segments()) in (5, 6)


def test_the_tree_gives_each_splits_p_value():
    side = np.arange(1200)[:, np.newaxis] % 2
    model = GoCARTGraphRegressor().fit(side, NOISE + 0.25 * side)
    (text,) = TreeDisplay.from_estimator(model).p_values_
    assert float(text.get_text().removeprefix("p = ")) == pytest.approx(
        model.tree_.p_value[0], 0.5, 0
    )


def test_long_names_of_categories_are_whole_and_apart(drawn_text):
    names = np.array([f"stimulated with reagent {k} for a quarter hour" for k in range(9)])
    codes = np.arange(1200) % 9
    model = GoCARTGraphRegressor().fit(names[codes, np.newaxis], NOISE.add(9 * codes, axis=0))
    display = PartitionDisplay.from_estimator(model)
    labels = display.ax_.get_xticklabels()
    assert sorted(label.get_text().replace("\n", " ") for label in labels) == names.tolist()
    assert {label.get_rotation() for label in labels} == {45}


def test_a_short_crisis_is_among_the_graphs_of_a_long_timeline():
    ends = np.cumsum([0, *[100] * 30, 10, *[100] * 19])
    cells = {leaf: {"day": tuple(ends[leaf : leaf + 2])} for leaf in range(50)}
    precisions = np.eye(3) * RANDOM.uniform(0.8, 1.2, (50, 1, 1))
    precisions[30] /= 9
    display = PartitionDisplay(cells, precisions, features={"day": "number"}, names="abc").plot()
    assert 30 in display.graphs_
    assert 5 < len(display.graphs_) < 20


def test_a_yes_or_no_covariate_has_two_ticks_and_no_values_between():
    flags = pd.DataFrame({"treated": X.index % 2, "urban": X["size"] > 150})
    model = GoCARTGraphRegressor().fit(flags, NOISE + 8 * flags.to_numpy(float) @ np.eye(2, 3))
    ax = PartitionDisplay.from_estimator(model, features="treated").ax_
    assert ax.get_xlim() == (-0.5, 1.5)
    assert [tick for tick in ax.get_xticks() if -0.5 <= tick <= 1.5] == [0, 1]
    assert ax.get_title() in ("at urban = 0", "at urban = 1")


def test_a_leaf_of_missing_values_covers_no_other():
    sizes = X[["size"]].mask(X["kind"] == "b")
    model = GoCARTGraphRegressor().fit(sizes, NOISE + 8 * sizes.isna().to_numpy())
    assert model.n_leaves_ == 2
    assert list(PartitionDisplay.from_estimator(model).cells_) == [0]
