"""The words that tell each topic apart."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.figure import FigureBase
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ..community import SVMConeTopics
from ._style import LITERAL, PALETTE, restyle, unwrap, vocabulary

_PANELS_A_ROW = 5


@dataclass(eq=False, repr=False)
class TopicWordsDisplay:
    """A bar chart for each topic, of its distinctive words.

    A coloured bar is the word's share of the topic. The dark line in it is the word's share of the
    whole corpus, so the further the bar passes that, the more the word belongs to this topic.

    Parameters
    ----------
    words : DataFrame
        Indexed by (topic, word), with the shares ``in_topic`` and ``in_corpus``.

    Attributes
    ----------
    bars_ : list of BarContainer
        Each topic's bars.
    axes_, figure_ : ndarray of Axes, and Figure
        A panel a topic, and where all is drawn.

    Examples
    --------
    >>> from sklearn.feature_extraction.text import CountVectorizer
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn_graphlearn import SVMConeTopics
    >>> from sklearn_graphlearn.plot import TopicWordsDisplay
    >>> texts = ["goal match goal", "match goal team", "vote law", "vote vote law", "team goal"]
    >>> model = make_pipeline(CountVectorizer(), SVMConeTopics(2, random_state=0)).fit(texts)
    >>> TopicWordsDisplay.from_estimator(model, n_words=2).words.loc[1].index.tolist()
    ['vote', 'law']
    """

    words: pd.DataFrame

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        feature_names: Any = None,
        *,
        n_words: int = 10,
        topics: Any = None,
        figure: FigureBase | None = None,
        **style: Any,
    ) -> Self:
        """Draw the ``top_words`` of a model's ``topic_summary``.

        Parameters
        ----------
        estimator : SVMConeTopics
            Or a pipeline that ends in one, whose vectorizer then gives the words.
        feature_names : array-like of shape (n_features,), default=None
            The words, as in ``topic_summary``.
        n_words : int, default=10
            How many to draw for each topic.
        topics : list of int, default=None
            The topics to draw; by default all that are not empty.
        figure : Figure or SubFigure, default=None
            Where to draw; by default in a new figure.
        **style : dict
            Passed to ``barh``.
        """
        model = unwrap(estimator, SVMConeTopics, "SVMConeTopics")
        feature_names = vocabulary(estimator, feature_names)
        usage, names = model.components_, model.topic_summary(feature_names, n_words)["top_words"]
        columns = model.topic_summary(range(usage.shape[1]), n_words)["top_words"]
        overall, tables = usage.sum(axis=0) / usage.sum(), {}
        for topic in np.flatnonzero(usage.any(axis=1)) if topics is None else topics:
            own = usage[topic, columns[topic]] / (usage[topic].sum() or 1)
            shares = {"in_topic": own, "in_corpus": overall[columns[topic]]}
            tables[int(topic)] = pd.DataFrame(shares, names[topic])
        return cls(pd.concat(tables, names=["topic", "word"])).plot(figure, **style)

    def plot(self, figure: FigureBase | None = None, **style: Any) -> Self:
        """Draw in ``figure`` or a new one; ``style`` goes to the bars."""
        tables = self.words.groupby(level="topic", sort=False)
        shape = -(-len(tables) // _PANELS_A_ROW), min(len(tables), _PANELS_A_ROW)
        size = 2.5 * shape[1], (0.9 + 0.2 * tables.size().max()) * shape[0]
        self.figure_ = figure or pyplot.figure(figsize=size, layout="constrained")
        self.axes_ = np.array([self.figure_.add_subplot(*shape, k + 1) for k in range(len(tables))])
        self.bars_ = []
        for ax, (topic, table) in zip(self.axes_, tables, strict=True):
            places, defaults = np.arange(len(table)), {"facecolor": PALETTE[topic % len(PALETTE)]}
            bars = ax.barh(places, table["in_topic"], **restyle(Rectangle, defaults, style))
            self.bars_.append(bars)
            ax.barh(places, table["in_corpus"], height=0.25, color="0.15")
            ax.set_yticks(places, [str(word) for _, word in table.index], **LITERAL)
            ax.set(title=f"topic {topic}", ylim=(len(table) - 0.5, -0.5))
            ax.xaxis.set(major_locator=MaxNLocator(3), major_formatter=PercentFormatter(1))
            ax.spines[["top", "right"]].set_visible(False)
        label = "share of the topic's words; the dark line is that of the corpus"
        self.figure_.supxlabel(label, fontsize="small")
        return self
