"""The score and the number of clusters along alpha."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from .._typing import Floats, Ints
from ..model_selection import RegularizationPath
from ._style import BLUE, LITERAL, VERMILION, AxesDisplay, draw_legend, restyle, unwrap


@dataclass(eq=False, repr=False)
class RegularizationPathDisplay(AxesDisplay):
    """The cross-validated score along alpha (λ), with its spread and the number of clusters.

    Parameters
    ----------
    alphas : ndarray of shape (n_alphas,)
        The alphas, in any order.
    scores : ndarray of shape (n_alphas, n_folds)
        Each fold's score at each of them.
    chosen_alpha : float
        The alpha to mark.
    n_clusters : ndarray of shape (n_alphas,), default=None
        The number of clusters at each alpha.
    score_name : str, default="score"
        The label of the vertical axis.

    Attributes
    ----------
    line_, fill_between_, chosen_line_ : Artist
        The mean score, the band of one standard deviation over the folds, and the chosen alpha.
    clusters_line_, clusters_ax_ : Line2D and Axes, or None
        The number of clusters, and the twin axes that hold it.
    legend_, ax_, figure_ : Legend, Axes and Figure
        The legend, and where all is drawn.

    Examples
    --------
    >>> from sklearn_graphlearn import KNNGraph, NetworkLassoRegressor, RegularizationPath
    >>> from sklearn_graphlearn.datasets import make_city
    >>> from sklearn_graphlearn.plot import RegularizationPathDisplay
    >>> model = NetworkLassoRegressor(graph=KNNGraph(["lat", "lon"], metric="haversine"))
    >>> path = RegularizationPath(model, alphas=5).fit(*make_city(200, random_state=0))
    >>> RegularizationPathDisplay.from_estimator(path).ax_.get_ylabel()
    'cross-validated R²'
    """

    alphas: Floats
    scores: Floats
    _: KW_ONLY
    chosen_alpha: float
    n_clusters: Ints | None = None
    score_name: str = "score"

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, show_clusters: bool = True, ax: Axes | None = None, **style: Any
    ) -> Self:
        """Draw a fitted path.

        Parameters
        ----------
        estimator : RegularizationPath
            Or a ``Pipeline`` or ``TransformedTargetRegressor`` around one. A ``"neg_..."``
            score is drawn as the error that it is.
        show_clusters : bool, default=True
            Whether to draw a network lasso's clusters. Counting them takes a fit at each alpha.
        ax : Axes, default=None
            Where to draw; by default in a new figure.
        **style : dict
            Passed to ``plot`` for the mean score.
        """
        path = unwrap(estimator, RegularizationPath, "a RegularizationPath")
        folds = [path.cv_results_[f"split{fold}_test_score"] for fold in range(path.n_splits_)]
        name = path.score_name_
        has_clusters = show_clusters and hasattr(path, "alpha_critical_")
        return cls(
            path.alphas_,
            np.column_stack([fold for fold in folds if np.isfinite(fold).any()])
            * (-1 if name.startswith("neg_") else 1),
            chosen_alpha=path.alpha_,
            n_clusters=path.n_clusters_path_ if has_clusters else None,
            score_name="cross-validated " + name.removeprefix("neg_").replace("_", " "),
        ).plot(ax, **style)

    def plot(self, ax: Axes | None = None, **style: Any) -> Self:
        """Draw on ``ax`` or in a new figure; ``style`` goes to the line of the mean score."""
        ax = self._open(ax)
        order = np.argsort(self.alphas)
        alphas, scores = self.alphas[order], self.scores[order]
        mean, spread = scores.mean(axis=1), scores.std(axis=1)
        (self.line_,) = ax.plot(alphas, mean, **restyle(Line2D, {"c": BLUE, "marker": "."}, style))
        self.fill_between_ = ax.fill_between(
            alphas, mean - spread, mean + spread, color=self.line_.get_color(), alpha=0.2, lw=0
        )
        self.chosen_line_ = ax.axvline(self.chosen_alpha, color="0.3", linestyle=":")
        if alphas[0] > 0:
            ax.set_xscale("log")
        elif alphas[-1] > 0:
            ax.set_xscale("symlog", linthresh=alphas[alphas > 0][0])
        ax.set_xlabel("alpha (λ)")
        ax.set_ylabel(self.score_name, **LITERAL)

        entries: dict[str, Any] = {
            "mean ± s.d. of folds": (self.fill_between_, self.line_),
            f"alpha = {self.chosen_alpha:.3g}": self.chosen_line_,
        }
        self.clusters_ax_ = self.clusters_line_ = None
        if self.n_clusters is not None:
            self.clusters_ax_ = twin = ax.twinx()
            (self.clusters_line_,) = twin.plot(alphas, self.n_clusters[order], "--", c=VERMILION)
            twin.set(yscale="log", ylim=(0.8, max(1.3 * self.n_clusters.max(), 10)))
            twin.set_ylabel("clusters", color=VERMILION)
            twin.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
            twin.yaxis.set_minor_formatter(NullFormatter())
            entries["clusters"] = self.clusters_line_
        self.legend_ = draw_legend(
            ax,
            list(entries.values()),
            list(entries),
            loc="upper center",
            bbox_to_anchor=(0.5, -0.14),
            ncols=3,
        )
        return self
