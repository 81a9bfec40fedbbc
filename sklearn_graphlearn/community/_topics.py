"""The topic model, on the same cone."""

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from .._estimator import Estimator
from .._memory import require_memory
from .._process import ProgressBar
from .._threads import Threads
from .._typing import Floats, Ints
from .._validation import check_count, draw_seed, fitting, read_count
from ._cone import unit_rows
from ._corpus import (
    Topics,
    brevity,
    choose_topics,
    coherences,
    distinctive_words,
    fit_topics,
    single_topics,
)
from ._inputs import read_weights
from ._likelihood import fit_rows
from ._products import SparseOperator

_BYTES_A_WEIGHT = 60  # of a topic in a document or of a word in a topic, at a fit's peak
_DOCUMENT_STEPS = 10
_UNSEEN_SHARE = 1e-3


@dataclass(eq=False, repr=False)
class SVMConeTopics(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """A topic model that stands in for ``LatentDirichletAllocation`` after a ``CountVectorizer``.

    The expected counts are ``W·H``, for each document's weights W on the topics H. The words' rows
    of the leading singular vectors lie in a cone, whose corners are anchor words: those that one
    topic alone uses. A one-class SVM finds them, regression on them gives H, and EM refines it.
    Both weigh words by their idf, so pass plain counts; the last half of the steps fits those.

    Parameters
    ----------
    n_components : int or "auto", default=10
        The number of topics. ``"auto"`` tries numbers up to 100, and keeps the one whose topics
        are the most coherent and the least alike.
    max_iter : int, default=12
        The number of EM steps; 0 keeps the topics of the cone.
    random_state : int, RandomState instance or None, default=None
        Pass an int for the same result each time.
    n_jobs : int, default=None
        The number of threads, which does not change the result. ``None`` is 1, and -1 is all.
    verbose : int, default=0
        Show a progress bar.

    Attributes
    ----------
    n_components_ : int
        The number of topics, as given or as chosen.
    criterion_ : DataFrame
        Under ``"auto"``, a row for each number tried: the topics' ``coherence`` (the positive part
        of NPMI, weighted by their shares), the share of their top words that are distinct
        (``diversity``), and the product (``criterion``).
    components_ : ndarray of shape (n_components, n_features)
        How many times each topic used each word, with the largest topic first. Divide a row by its
        sum for the topic's distribution over words.
    anchor_words_ : ndarray of shape (n_components,)
        The column of each topic's anchor word: the most used of its purest words.
    embedding_ : ndarray of shape (n_features, n_dimensions)
        The words on the unit sphere. It has a dimension a topic that is not empty.
    corners_ : ndarray of shape (n_dimensions, n_dimensions)
        Row k is the corner of topic k, on the same sphere.
    svm_ : sklearn.svm.OneClassSVM
        Fitted to rows of ``embedding_``: a sample of them, in a large vocabulary.
    n_iter_ : int
        The number of EM steps taken; exact counts need none, and count as one.
    n_features_in_ : int
        The number of words.
    feature_names_in_ : ndarray of shape (n_features,)
        The words, if ``X`` had string column names.

    References
    ----------
    Mao, Sarkar and Chakrabarti (2018), Overlapping clustering models, and one (class) SVM to bind
    them all.

    Examples
    --------
    >>> from sklearn.feature_extraction.text import CountVectorizer
    >>> from sklearn_graphlearn import SVMConeTopics
    >>> texts = ["goal match goal", "match goal team", "vote law", "vote vote law", "team goal"]
    >>> vectorizer = CountVectorizer()
    >>> model = SVMConeTopics(2, random_state=0).fit(vectorizer.fit_transform(texts))
    >>> summary = model.topic_summary(vectorizer.get_feature_names_out(), n_words=3)
    >>> summary["anchor_word"].tolist()
    ['goal', 'vote']
    """

    n_components: int | str = 10
    _: KW_ONLY
    max_iter: int = 12
    random_state: Any = None
    n_jobs: int | None = None
    verbose: int = 0

    _accepts = "sparse", "positive_only"

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the topics of a corpus.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_documents, n_features)
            Word counts, or other non-negative weights.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        with fitting(self):
            self._fit(X)
        return self

    def _fit(self, X: Any) -> None:
        count = read_count(self.n_components, "n_components")
        check_count(self.max_iter, "max_iter", least=0)
        seed = draw_seed(self.random_state)
        counts = read_weights(X, "SVMConeTopics")
        if counts.nnz == 0:
            raise ValueError("Every count in X is zero, so there are no topics to find.")
        validate_data(self, X, skip_check_array=True)
        self._unit = counts.data.mean()
        counts.data /= self._unit

        def fit_number(n_topics: int) -> Topics:
            require_memory(
                _BYTES_A_WEIGHT * sum(counts.shape) * n_topics,
                f"{n_topics:,} topics for {counts.shape[0]:,} documents and "
                f"{counts.shape[1]:,} words",
                "Lower n_components, or the vectorizer's max_features.",
            )
            topics = fit_topics(counts, n_topics, self.max_iter, threads, seed)
            bar.update()
            return topics

        bar = ProgressBar(total=count and 1, desc="SVM-cone", unit="fit", disable=not self.verbose)
        with Threads(self.n_jobs) as threads, bar:
            if count:
                topics = fit_number(count)
            else:
                topics, self.criterion_ = choose_topics(counts, fit_number)
        self.n_components_ = count or len(topics.usage)

        if n_empty := self.n_components_ - len(topics.usage):
            warnings.warn(
                f"The counts have rank {len(topics.usage)}, so only {len(topics.usage)} of the "
                f"{self.n_components} topics are not empty. Lower n_components.",
                stacklevel=3,
            )
        usage = np.pad(topics.usage, [(0, n_empty), (0, 0)])
        self._n_features_out, self.components_ = self.n_components_, self._unit * usage
        self._coherences = np.r_[coherences(counts, topics.usage), np.full(n_empty, np.nan)]
        purity = unit_rows(usage.T, 1)
        self.anchor_words_ = np.argmax(usage.T * (purity >= 0.999 * purity.max(axis=0)), axis=0)
        self.embedding_ = unit_rows(topics.coordinates)
        self.corners_, self.svm_ = topics.cone
        self.n_iter_ = max(topics.n_steps, 1)

    def transform(self, X: Any, *, normalize: bool = True) -> Floats:
        """Give documents their distributions over the topics.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_documents, n_features)
            Word counts.
        normalize : bool, default=True
            If False, give how many of each document's words come from each topic.

        Returns
        -------
        ndarray of shape (n_documents, n_components)
            Rows that sum to 1, or to the documents' lengths; even, if no word is known.
        """
        counts = self._read_new(X)
        return self._topic_shares(counts) * (1 if normalize else counts.sum(axis=1)[:, None])

    def fit_transform(self, X: Any, y: Any = None, *, normalize: bool = True) -> Floats:
        """Fit the corpus ``X``, and transform it; ``normalize`` is as in `transform`."""
        return self.fit(X).transform(X, normalize=normalize)

    def score(self, X: Any, y: Any = None) -> float:
        """The log-likelihood of the words in ``X``, with each document's topics fitted to it."""
        counts = self._read_new(X)
        with Threads(self.n_jobs) as threads:
            sides = self._topic_shares(counts), self._word_probabilities()
            probabilities = SparseOperator(counts, threads).inner_products(*sides)
        return float(counts.data @ np.log(probabilities, dtype=float))

    def perplexity(self, X: Any) -> float:
        """``exp(-score(X) / number of words)``; lower is better."""
        return float(np.exp(-self.score(X) / (self._read_new(X).sum() or 1)))

    def topic_summary(self, feature_names: Any = None, n_words: int = 10) -> pd.DataFrame:
        """Tabulate the topics.

        Parameters
        ----------
        feature_names : array-like of shape (n_features,), default=None
            The words, as from ``CountVectorizer.get_feature_names_out()``. By default they are
            ``feature_names_in_`` or the column numbers.
        n_words : int, default=10
            How many words to list for each topic.

        Returns
        -------
        DataFrame
            A row a topic: its ``share`` of the corpus, its ``anchor_word``, and its ``top_words``,
            which rank by ``p(word | topic)·log(p(word | topic) / p(word))``. Its ``coherence`` is
            the mean normalised pointwise mutual information (NPMI) of the first ten in the training
            documents: 0 if they meet by chance, and 1 if they always come together. A word that is
            not clearly commoner in the topic than in the others does not count.
        """
        check_is_fitted(self)
        check_count(n_words, "n_words", least=0)
        if feature_names is None:
            feature_names = getattr(self, "feature_names_in_", range(self.n_features_in_))
        words = np.asarray(feature_names, dtype=object)
        if words.shape != (self.n_features_in_,):
            raise ValueError(
                f"feature_names must list the {self.n_features_in_} words in the order of the "
                "columns, as the vectorizer's get_feature_names_out() does."
            )
        columns = {
            "share": (self.components_.sum(axis=1) / self.components_.sum()).round(3),
            "coherence": self._coherences.round(3),
            "anchor_word": words[self.anchor_words_],
            "top_words": words[distinctive_words(self.components_, n_words)].tolist(),
        }
        return pd.DataFrame(columns).rename_axis("topic")

    def top_documents(self, X: Any, n_documents: int = 5) -> Ints:
        """Find the documents that show each topic best.

        They rank by their words from the topic over their length plus the median length, so that a
        document of a word or two does not win.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Word counts.
        n_documents : int, default=5
            How many to give for each topic.

        Returns
        -------
        ndarray of shape (n_components, n_documents)
            Row numbers in ``X``, the best first.
        """
        counts = self._read_new(X)
        check_count(n_documents, "n_documents", least=0)
        lengths = counts.sum(axis=1)
        scores = self._topic_shares(counts).T * lengths / (lengths + np.median(lengths) + 1e-300)
        return np.argsort(-scores, axis=1, kind="stable")[:, :n_documents]

    def _read_new(self, X: Any) -> csr_array:
        check_is_fitted(self)
        counts = read_weights(X, "SVMConeTopics")
        validate_data(self, X, reset=False, skip_check_array=True)
        return counts

    def _word_probabilities(self) -> Floats:
        """Each topic's distribution, as a column; a little is set aside for words it never used."""
        used = unit_rows(self.components_, 1).T
        return (1 - _UNSEEN_SHARE) * used + _UNSEEN_SHARE / self.n_features_in_

    def _topic_shares(self, counts: csr_array) -> Floats:
        n_topics, known = len(self.corners_), self.components_.any(axis=0)
        with Threads(self.n_jobs) as threads:
            rows = SparseOperator(counts[:, known] / self._unit, threads)
            usage = self.components_[:n_topics, known].T / self._unit
            topics = self._word_probabilities()[known, :n_topics]
            mixes = fit_rows(rows, rows.times(unit_rows(usage, 1)), topics, _DOCUMENT_STEPS)
            short = brevity(rows.matrix)[:, None]
            weights = (1 - short) * unit_rows(mixes, 1) + short * single_topics(rows, usage)
        return unit_rows(np.pad(weights, [(0, 0), (0, self.n_components_ - n_topics)]), 1)
