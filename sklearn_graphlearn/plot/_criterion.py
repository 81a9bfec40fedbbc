"""Why SVM-cone chose its number of communities."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from ..community import SVMConeCommunities
from ._style import BLUE, VERMILION, AxesDisplay, draw_legend, restyle, unwrap


@dataclass(eq=False, repr=False)
class CommunityCountDisplay(AxesDisplay):
    """What each number of communities saves in describing the graph, and the numbers chosen.

    A sharp peak means that the graph has just so many communities. A curve that levels off means
    that it has communities within communities: the coarse level then lies at the bend, and other
    numbers would serve as well.

    Parameters
    ----------
    criterion : DataFrame
        As ``SVMConeCommunities.criterion_``.
    n_communities : int
        The number that was chosen.
    levels : dict, default=None
        As ``SVMConeCommunities.levels_``.

    Attributes
    ----------
    criterion_, choice_ : Line2D
        The description length saved, and the chosen number.
    levels_ : dict of Line2D
        The number at each level, where that is not the chosen one.
    legend_, ax_, figure_ : Legend, Axes and Figure
        The legend, and where all is drawn.

    Examples
    --------
    >>> import networkx as nx
    >>> from sklearn_graphlearn import SVMConeCommunities
    >>> from sklearn_graphlearn.plot import CommunityCountDisplay
    >>> model = SVMConeCommunities(random_state=0).fit(nx.ring_of_cliques(12, 6))
    >>> CommunityCountDisplay.from_estimator(model).choice_.get_label()
    'chosen: 12'
    """

    criterion: pd.DataFrame
    n_communities: int
    levels: dict[str, int] | None = None

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Axes | None = None, **style: Any) -> Self:
        """Draw the criterion of a model that chose its number of communities.

        Parameters
        ----------
        estimator : SVMConeCommunities
            Fitted with ``n_communities="auto"``.
        ax : Axes, default=None
            Where to draw; by default in a new figure.
        **style : dict
            Passed to ``plot`` for the criterion's line.
        """
        model = unwrap(estimator, SVMConeCommunities, "SVMConeCommunities")
        if not hasattr(model, "criterion_"):
            raise ValueError("This model was given its number; fit it with n_communities='auto'.")
        return cls(model.criterion_, model.n_communities_, model.levels_).plot(ax, **style)

    def plot(self, ax: Axes | None = None, **style: Any) -> Self:
        """Draw on ``ax`` or in a new figure; ``style`` goes to the criterion's line."""
        ax = self._open(ax, (6.4, 4))
        defaults = {"color": BLUE, "marker": "o", "markersize": 3.5}
        (self.criterion_,) = ax.plot(self.criterion["saving"], **restyle(Line2D, defaults, style))
        label = f"chosen: {self.n_communities}"
        self.choice_ = ax.axvline(self.n_communities, color=VERMILION, linestyle="--", label=label)
        self.levels_ = {
            level: ax.axvline(count, color="0.4", linestyle=":", label=f"{level} level: {count}")
            for level, count in (self.levels or {}).items()
            if count != self.n_communities
        }
        ax.set(xscale="log", xlabel="number of communities", ylabel="description saved, in nats")
        ax.xaxis.set(
            major_locator=LogLocator(subs=(1, 2, 5)),
            major_formatter=StrMethodFormatter("{x:g}"),
            minor_formatter=NullFormatter(),
        )
        ax.spines[["top", "right"]].set_visible(False)
        lines = [self.choice_, *self.levels_.values()]
        self.legend_ = draw_legend(ax, lines, [str(line.get_label()) for line in lines])
        return self
