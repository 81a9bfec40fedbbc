import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline

from sklearn_graphlearn import SVMConeCommunities, SVMConeTopics
from sklearn_graphlearn.datasets import make_overlapping_communities
from sklearn_graphlearn.plot import (
    AdjacencyDisplay,
    CommunityCountDisplay,
    ConeDisplay,
    MembershipDisplay,
    TopicWordsDisplay,
)
from sklearn_graphlearn.plot._style import GREY, PALETTE


def fit_noiseless(n_communities):
    data = make_overlapping_communities(60, n_communities, mean_degree=10, random_state=0)
    factors = data.degrees[:, None] * data.memberships
    expected = factors @ data.connectivity @ factors.T
    return SVMConeCommunities(n_communities, random_state=0).fit(expected)


@pytest.mark.parametrize("n_communities", [3, 5])
def test_pure_nodes_lie_at_their_corners_and_the_rest_inside(n_communities):
    model = fit_noiseless(n_communities)
    display = ConeDisplay.from_estimator(model)
    points = np.asarray(display.points_.get_offsets())
    assert_allclose(points[model.pure_nodes_], display.corners_.get_offsets(), atol=1e-3)
    assert display.outline_.get_path().contains_points(0.99 * points).all()


def test_two_corners_are_seen_from_the_side_at_their_true_angle():
    model = fit_noiseless(2)
    first, second = ConeDisplay.from_estimator(model).corners_.get_offsets()
    assert_allclose(first @ second, model.corners_[0] @ model.corners_[1])
    with pytest.raises(ValueError, match="takes two"):
        ConeDisplay.from_estimator(SVMConeCommunities(1).fit(nx.complete_graph(5)))


def test_a_pipeline_names_the_anchor_words():
    texts = ["goal match goal", "match goal team", "vote law", "vote vote law", "team goal"]
    model = make_pipeline(CountVectorizer(), SVMConeTopics(2, random_state=0)).fit(texts)
    labels = [text.get_text() for text in ConeDisplay.from_estimator(model).texts_]
    assert labels == ["topic 0\ngoal", "topic 1\nvote"]


def test_wedges_are_the_memberships_in_whatever_order_the_graph_comes():
    graph = nx.compose(nx.complete_graph("abcdefX"), nx.complete_graph("Xuvwyz"))
    graph.add_node("alone")
    model = SVMConeCommunities(2, random_state=0).fit(graph)
    part = nx.empty_graph(["alone", "u", "X"])
    places = {"alone": (0, 0), "u": (1, 0), "X": (2, 0)}
    wedges = MembershipDisplay.from_estimator(model, part, positions=places, s=4).nodes_
    areas = [
        abs(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2 / np.pi
        for x, y in (path.vertices.T for path in wedges.get_paths())
    ]
    assert wedges.get_offsets()[:, 0].tolist() == [0, 1, 1, 2, 2]
    shares = model.memberships_[model.nodes_.get_indexer(["u", "X"])]
    assert_allclose(areas, [1, *shares.ravel()], atol=0.02)
    assert_allclose(wedges.get_facecolors()[:, :3], [GREY, *PALETTE[[0, 1, 0, 1]]])
    with pytest.raises(ValueError, match=r"'new'. are not among the fitted"):
        MembershipDisplay.from_estimator(model, nx.path_graph(["a", "new"]))


def test_a_large_graph_keeps_its_communities_apart():
    graph = make_overlapping_communities(1500, 3, mean_degree=60, random_state=0).adjacency
    model = SVMConeCommunities(3, random_state=0).fit(graph)
    display = MembershipDisplay.from_estimator(model, graph)
    numbers = np.array([text.xy for text in display.texts_])
    nearest = np.linalg.norm(display.positions[:, None] - numbers, axis=2).argmin(axis=1)
    assert np.mean(nearest == model.labels_) > 0.9


def test_names_come_out_as_typed(awkward, drawn_text):
    graph = nx.relabel_nodes(nx.karate_club_graph(), lambda node: f"{awkward}{node}")
    model = SVMConeCommunities(2, random_state=0).fit(graph)
    assert f"{awkward}33" in drawn_text(MembershipDisplay.from_estimator(model, graph))
    assert model.pure_nodes_[0] in drawn_text(ConeDisplay.from_estimator(model))


def test_many_communities_are_islands_all_named_and_unlike_their_neighbours():
    graph = nx.planted_partition_graph(42, 12, 0.8, 0.004, seed=0)
    model = SVMConeCommunities(42, random_state=0).fit(graph)
    display = MembershipDisplay.from_estimator(model, graph)
    centres = np.array([text.xy for text in display.texts_])
    assert (cdist(display.positions, centres).argmin(axis=1) == model.labels_).all()
    colors = np.array([patch.get_facecolor() for patch in display.legend_.get_patches()])
    assert len(colors) == 42
    neighbours = np.argsort(cdist(centres, centres), axis=1)[:, 1:3]
    assert (colors[neighbours] != colors[:, None]).any(axis=2).all()
    assert len(display.edges_.get_segments()) == 3 * 42


def test_among_many_corners_a_point_lies_between_its_two():
    corners = np.linalg.cholesky(0.9 * np.eye(12) + 0.1)
    mixed = 0.75 * corners[2] + 0.25 * corners[9]
    points = np.vstack([corners, mixed / np.linalg.norm(mixed)])
    display = ConeDisplay(points, corners, sizes=np.ones(13), names=list("abcdefghijkl")).plot()
    drawn, stars = display.points_.get_offsets(), display.corners_.get_offsets()
    assert_allclose(drawn, np.vstack([stars, 0.75 * stars[2] + 0.25 * stars[9]]), atol=0.05)
    assert np.linalg.norm(stars[2] - stars[9]) == pytest.approx(2 * np.sin(np.pi / 12))


def test_both_sides_of_a_rectangle_are_drawn():
    matrix = np.kron(np.eye(2), np.ones((6, 4)))
    model = SVMConeCommunities(2, random_state=0).fit(matrix)
    display = MembershipDisplay.from_estimator(model, matrix)
    assert [text.get_text() for text in display.texts_][11:13] == ["row 11", "column 0"]
    with pytest.raises(ValueError, match="whole"):
        MembershipDisplay.from_estimator(model, matrix[:9])


def test_the_criterion_is_drawn_with_its_choice():
    graph = nx.ring_of_cliques(12, 6)
    display = CommunityCountDisplay.from_estimator(SVMConeCommunities(random_state=0).fit(graph))
    sizes, values = display.criterion_.get_data()
    assert sizes[np.argmax(values)] == display.choice_.get_xdata()[0] == 12
    with pytest.raises(ValueError, match="'auto'"):
        CommunityCountDisplay.from_estimator(SVMConeCommunities(12).fit(graph))


def test_the_curve_is_the_saving_and_shows_the_other_level():
    table = pd.DataFrame({"saving": [0, 8, 9.5, 10], "criterion": [0, 7, 6, 5]}, [1, 4, 16, 64])
    display = CommunityCountDisplay(table, 4, {"coarse": 4, "fine": 64}).plot()
    assert display.criterion_.get_ydata().tolist() == [0, 8, 9.5, 10]
    assert {name: line.get_xdata()[0] for name, line in display.levels_.items()} == {"fine": 64}


@pytest.mark.parametrize("size", [20, 200])
def test_a_sorted_matrix_shows_blocks(size):
    truth = np.arange(3 * size) % 3
    weights = 1 + 4.0 * (truth == truth[:, None])
    model = SVMConeCommunities(3, random_state=0).fit(weights)
    cells = AdjacencyDisplay.from_estimator(model, weights).image_.get_array()
    side = min(size, 100)
    np.testing.assert_allclose(cells, 1 + 4 * np.kron(np.eye(3), np.ones((side, side))))


def test_a_rectangle_is_sorted_on_both_sides():
    weights = 0.1 + 4.0 * (np.arange(40)[:, None] % 2 == np.arange(30) % 2)
    model = SVMConeCommunities(2, random_state=0).fit(weights)
    cells = AdjacencyDisplay.from_estimator(model, weights).image_.get_array()
    np.testing.assert_allclose(cells, 0.1 + 4 * np.kron(np.eye(2), np.ones((20, 15))))


def test_a_topic_s_bars_are_its_words_shares(awkward, drawn_text):
    counts = np.array([[6, 2, 0, 0], [3, 1, 0, 0], [0, 0, 3, 2], [0, 0, 3, 2]])
    model = SVMConeTopics(2, random_state=0).fit(counts)
    display = TopicWordsDisplay.from_estimator(model, [awkward, "b", "c", "d"], n_words=2)
    widths = [[bar.get_width() for bar in bars] for bars in display.bars_]
    np.testing.assert_allclose(widths, [[0.75, 0.25], [0.6, 0.4]], atol=1e-3)
    assert awkward in drawn_text(display)
