"""The cone in which SVM-cone finds its corners."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from scipy.cluster.hierarchy import leaves_list, linkage
from sklearn.preprocessing import normalize

from .._typing import Floats, Ints
from ..community import SVMConeCommunities, SVMConeTopics
from ._style import PALETTE, AxesDisplay, circle, colors_of, draw_nodes, unwrap, vocabulary, write

_MOST_PROJECTED, _MOST_NAMED = 5, 16  # corners
_REACH = 2.5  # how far outside the corners, which are at 1, points are still in view


@dataclass(eq=False, repr=False)
class ConeDisplay(AxesDisplay):
    """The nodes or words in their cone, with its corners.

    With two corners the cone is seen from the side. With three it is cut across, which gives a
    triangle; with up to five, that cut is projected so that the corners make a regular polygon.
    Pure points lie at a corner, mixed ones between corners, and noise puts some outside. With more,
    a projection would heap everything in the middle. So each point lies on the chord between its
    two main corners, and corners that share points stand side by side.

    Parameters
    ----------
    embedding : ndarray of shape (n_points, n_corners)
        The points on the unit sphere. Rows of zeros are left out.
    corners : ndarray of shape (n_corners, n_corners)
        The corners, a row each.
    sizes : ndarray of shape (n_points,)
        Each point's degree or frequency, which is its distance from the tip in the side view.
    names : list of str
        Each corner's label; past 16 corners, its number stands for it.

    Attributes
    ----------
    points_, corners_ : PathCollection
        The points, and the corners.
    outline_ : Line2D
        The cone's sides.
    texts_ : list of Text
        The corners' labels.
    ax_, figure_ : Axes and Figure
        Where all is drawn.

    Examples
    --------
    >>> from sklearn_graphlearn import SVMConeCommunities
    >>> from sklearn_graphlearn.datasets import make_overlapping_communities
    >>> from sklearn_graphlearn.plot import ConeDisplay
    >>> graph = make_overlapping_communities(600, 3, mean_degree=80, random_state=0).adjacency
    >>> model = SVMConeCommunities(3, random_state=0).fit(graph)
    >>> len(ConeDisplay.from_estimator(model).texts_)
    3
    """

    embedding: Floats
    corners: Floats
    _: KW_ONLY
    sizes: Floats
    names: list[str]

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, feature_names: Any = None, ax: Axes | None = None, **style: Any
    ) -> Self:
        """Draw a fitted model's cone, naming each corner by its purest node or its anchor word.

        Parameters
        ----------
        estimator : SVMConeCommunities or SVMConeTopics
            Or a pipeline that ends in one; its vectoriser then gives the words.
        feature_names : array-like of shape (n_features,), default=None
            For topics, the words.
        ax : Axes, default=None
            Where to draw; by default in a new figure.
        **style : dict
            Passed to ``scatter`` for the points.
        """
        kinds = SVMConeCommunities | SVMConeTopics
        model = unwrap(estimator, kinds, "SVMConeCommunities or SVMConeTopics")
        if len(model.corners_) < 2:
            raise ValueError("This model has one corner, and it takes two to draw a cone.")
        if isinstance(model, SVMConeCommunities):
            sizes = model.degrees_
            names = [f"community {k}\nnode {node}" for k, node in enumerate(model.pure_nodes_)]
        else:
            feature_names = vocabulary(estimator, feature_names)
            anchors = model.topic_summary(feature_names)["anchor_word"][: len(model.corners_)]
            sizes = model.components_.sum(axis=0)
            names = [f"topic {k}\n{word}" for k, word in enumerate(anchors)]
        return cls(model.embedding_, model.corners_, sizes=sizes, names=names).plot(ax, **style)

    def plot(self, ax: Axes | None = None, **style: Any) -> Self:
        """Draw on ``ax`` or in a new figure; ``style`` goes to ``scatter`` for the points."""
        ax = self._open(ax, (6.4 if len(self.corners) <= _MOST_PROJECTED else 7.6, 5.6))
        mixes = self.embedding @ np.linalg.pinv(self.corners)
        ahead = mixes.sum(axis=1) > 0  # the others never meet the cut
        mixes, colors = mixes[ahead], colors_of(np.arange(len(self.corners)))
        if len(self.corners) == 2:
            half = np.arccos(np.clip(self.corners[0] @ self.corners[1], -1, 1)) / 2
            corners = np.array([[-np.sin(half), np.cos(half)], [np.sin(half), np.cos(half)]])
            lengths = np.sqrt(self.sizes[ahead] / self.sizes.max())
            points, outline = mixes @ corners * lengths[:, None], np.insert(corners, 1, 0, axis=0)
        elif len(self.corners) <= _MOST_PROJECTED:
            corners = circle(len(self.corners))
            points = mixes @ corners / mixes.sum(axis=1)[:, None]
            outline = np.vstack([corners, corners[:1]])
        else:
            mixes, order = _main_pairs(self.embedding[self.embedding.any(axis=1)], self.corners)
            ring = circle(len(order))
            corners, outline = ring[np.argsort(order)], np.vstack([ring, ring[:1]])
            if len(order) > len(PALETTE):  # colours repeat, but not side by side
                colors = colors_of(np.argsort(order))
            scatter = np.random.default_rng(0).normal(size=(len(mixes), 2))
            points = mixes @ corners + scatter * min(0.015, 0.4 / len(order))

        blends = np.clip(normalize(np.maximum(mixes, 0), "l1") @ colors, 0, 1)
        defaults = {"c": blends, "s": np.clip(15_000 / len(points), 1, 40), "alpha": 0.7}
        self.points_ = draw_nodes(ax, points, **(defaults | style))
        (self.outline_,) = ax.plot(*outline.T, color="0.2", linewidth=1, zorder=3)
        self.corners_ = draw_nodes(
            ax,
            corners,
            s=min(220, 3000 / len(corners)),
            c=colors,
            marker="*",
            edgecolors="k",
            zorder=4,
        )
        names, reach = self.names, (42, 24)
        if len(corners) > _MOST_NAMED:
            names, reach = [str(k) for k in range(len(corners))], (14, 14)
        self.texts_ = [
            write(ax, corner, name, offset=corner * reach, size="small", zorder=5)
            for corner, name in zip(corners, names, strict=True)
        ]
        near = np.vstack([outline, points[np.hypot(*points.T) < _REACH]])
        in_view = np.vstack([outline, np.quantile(near, [0.002, 0.998], axis=0)])
        low, high = in_view.min(axis=0) - 0.15, in_view.max(axis=0) + 0.15
        ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
        ax.set_axis_off()
        return self


def _main_pairs(points: Floats, corners: Floats) -> tuple[Floats, Ints]:
    """Each point as a mix of its nearest corner and the best second; an order for the corners."""
    cosines, rows = points @ corners.T, np.arange(len(points))
    first = cosines.argmax(axis=1)
    overlaps = (corners @ corners.T)[first]
    apart = np.sqrt(np.maximum(1 - overlaps**2, 1e-6))
    gains = (cosines - cosines[rows, first, None] * overlaps) / apart
    second = gains.argmax(axis=1)
    pairs = np.zeros_like(cosines)
    pairs[rows, second] = np.maximum(gains / apart, 0)[rows, second]
    pairs[rows, first] = cosines[rows, first] - (pairs * overlaps).sum(axis=1)
    pairs = normalize(np.maximum(pairs, 0), "l1")
    shared = normalize(pairs, axis=0)
    distances = 1 - np.sqrt(shared.T @ shared)[np.triu_indices(len(corners), 1)]
    return pairs, leaves_list(linkage(distances.clip(0), "average", optimal_ordering=True))
