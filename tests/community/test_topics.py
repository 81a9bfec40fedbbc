import warnings
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import normalized_mutual_info_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import Bunch
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_graphlearn import ProblemTooLargeError, SVMConeTopics
from sklearn_graphlearn.metrics import membership_error
from testbed.communities import read_corpus

pytestmark = pytest.mark.filterwarnings("error")


def fit(counts, n_topics=4, **parameters):
    return SVMConeTopics(n_topics, random_state=0, **parameters).fit(counts)


def distributions(model):
    return model.components_ / model.components_.sum(axis=1, keepdims=True)


@pytest.fixture(scope="module")
def corpus():
    random = np.random.default_rng(0)
    topics, weights = random.dirichlet([0.05] * 400, 4), random.dirichlet([0.25] * 4, 1500)
    counts = sparse.csr_array(random.poisson(150 * weights @ topics), dtype=float)
    return Bunch(counts=counts, topics=topics, weights=weights)


@parametrize_with_checks([SVMConeTopics(), SVMConeTopics(2)])
def test_estimator_checks(estimator, check):
    with warnings.catch_warnings(
        action="ignore", category=UserWarning
    ):  # the data have no structure
        check(estimator)


def test_expected_counts_with_anchor_words_give_the_exact_topics(corpus):
    topics = corpus.topics.copy()
    topics[:, :4] = 0.05 * np.eye(4)
    topics /= topics.sum(axis=1, keepdims=True)
    model = fit(100 * corpus.weights @ topics)
    assert membership_error(topics.T, distributions(model).T) < 1e-6
    assert (distributions(model)[:, model.anchor_words_] > 1e-4).sum() == 4


def test_sampled_corpus(corpus):
    model = fit(corpus.counts)
    assert membership_error(corpus.topics.T, distributions(model).T) < 0.1
    assert membership_error(corpus.weights, model.transform(corpus.counts)) < 0.1
    assert_allclose(model.components_.sum(axis=0), corpus.counts.sum(axis=0), 1e-4, 1e-6)


@pytest.mark.parametrize(("name", "floor"), [("bbc", 0.79), ("agnews", 0.57), ("newsgroups", 0.54)])
def test_real_corpora_whatever_the_seed(data_file, name, floor):
    counts, classes = read_corpus(data_file(f"text/{name}_counts.npz"))
    model = SVMConeTopics(len(set(classes)))
    tops = [model.set_params(random_state=s).fit_transform(counts).argmax(axis=1) for s in (0, 1)]
    assert normalized_mutual_info_score(classes, tops[0]) >= floor
    assert normalized_mutual_info_score(*tops) > 0.85


def test_weights_that_are_not_normalised_count_words(corpus):
    model = SVMConeTopics(4, random_state=0)
    words = model.fit_transform(corpus.counts, normalize=False)
    assert_allclose(words, model.transform(corpus.counts) * corpus.counts.sum(axis=1)[:, None])
    assert_allclose(words.sum(axis=0), model.components_.sum(axis=1), rtol=0.02)


def test_units_threads_and_order_change_nothing(corpus):
    model = fit(corpus.counts)
    assert_allclose(distributions(fit(corpus.counts * 1e-9)), distributions(model), atol=1e-5)
    assert_array_equal(fit(corpus.counts, n_jobs=2).components_, model.components_)
    assert_allclose(distributions(fit(corpus.counts[::-1])), distributions(model), atol=1e-4)


def test_empty_documents_and_unused_words(corpus):
    counts = sparse.block_diag([corpus.counts, np.zeros((2, 3))], format="csr")
    model = fit(counts)
    assert not model.components_[:, -3:].any()
    assert_allclose(model.transform(counts)[-2:], 0.25, 1e-6)
    unseen = np.eye(403)[-1:]
    assert_allclose(model.transform(unseen), 0.25, 1e-6)
    assert np.isfinite(model.perplexity(unseen))


def test_score_is_the_log_likelihood(corpus):
    model, counts = fit(corpus.counts), corpus.counts[:50].toarray()
    chances = model.transform(counts) @ distributions(model)
    expected = counts[counts > 0] @ np.log(chances[counts > 0])
    assert model.score(counts) == pytest.approx(expected, rel=1e-3)
    assert model.perplexity(counts) == pytest.approx(np.exp(-expected / counts.sum()), rel=1e-2)


def test_more_topics_than_the_rank_warns():
    counts = np.kron(np.eye(2), np.ones((5, 5)))
    with pytest.warns(UserWarning, match="rank 2"):
        model = fit(counts)
    assert model.transform(counts).shape == (10, 4)
    assert not model.components_[2:].any()


@pytest.mark.parametrize(("value", "message"), [(0, "zero"), (-1, "Negative"), (np.nan, "NaN")])
def test_bad_counts_are_refused_and_leave_no_fit(corpus, value, message):
    model = fit(corpus.counts)
    with pytest.raises(ValueError, match=message):
        model.fit(np.full((5, 5), value))
    with pytest.raises(NotFittedError):
        model.transform(corpus.counts)


def test_summary_in_a_pipeline_and_from_column_names():
    texts = ["goal match goal", "match goal team", "vote law", "vote vote law", "team goal"]
    vectorizer, model = make_pipeline(CountVectorizer(), SVMConeTopics(2, random_state=0)).fit(
        texts
    )
    words = vectorizer.get_feature_names_out()
    summary = model.topic_summary(words, n_words=1)
    assert summary["top_words"].tolist() == [["goal"], ["vote"]]
    table = pd.DataFrame(vectorizer.transform(texts).toarray(), columns=words)
    assert fit(table, 2).topic_summary(n_words=1).equals(summary)
    with pytest.raises(ValueError, match="5 words"):
        model.topic_summary(words[1:])


@pytest.mark.parametrize(
    ("n_blocks", "n_documents", "length", "n_words"),
    [
        (3, 1, 300, 300),
        (6, 2, 30, 30),
        (1, 60, 150, 50),
        (3, 20, 60, 20),
        (10, 1, 5000, 50),
        (20, 5, 150, 10),
    ],
)
@pytest.mark.parametrize("n_shared", [0, 3])
def test_stray_blocks_take_no_topic(corpus, n_blocks, n_documents, length, n_words, n_shared):
    random = np.random.default_rng(0)
    strays = sparse.block_diag(random.poisson(length / n_words, (n_blocks, n_documents, n_words)))
    shared = random.poisson(n_shared / 400, (strays.shape[0], 400))
    counts = sparse.block_array([[corpus.counts, None], [shared, strays]], format="csr")
    assert membership_error(corpus.weights, fit(counts).transform(counts)[:1500]) < 0.1


def test_a_rare_topic_is_kept_where_there_is_room_for_it(corpus):
    counts = sparse.block_diag(
        [corpus.counts, np.random.default_rng(0).poisson(3, (30, 50))], format="csr"
    )
    weights = fit(counts, 5).transform(counts)
    assert weights[1500:, 4].min() > 0.95
    assert membership_error(corpus.weights, weights[:1500, :4]) < 0.1


@pytest.mark.parametrize("max_iter", [0, 1, 3])
def test_few_steps_already_give_the_topics(corpus, max_iter):
    model = fit(corpus.counts, max_iter=max_iter)
    assert membership_error(corpus.topics.T, distributions(model).T) < 0.13


def test_the_corners_of_a_small_vocabulary_are_its_pure_words():
    random = np.random.default_rng(0)
    shared = np.repeat(1 - np.eye(3), 4, axis=1)
    topics = np.hstack([np.repeat(np.eye(3), 8, axis=1), shared])
    counts = random.poisson(4 * random.dirichlet([0.3] * 3, 500) @ topics)
    model = SVMConeTopics(3, random_state=0).fit(counts)
    assert (model.embedding_[:24] @ model.corners_.T).max(axis=1).min() > 0.995


def test_more_topics_than_fit_in_memory_are_refused(corpus):
    with pytest.raises(ProblemTooLargeError, match="Lower n_components"):
        fit(corpus.counts, 10**10)


def test_the_number_of_topics_is_chosen(corpus):
    model = fit(corpus.counts, "auto")
    assert model.n_components_ == len(model.components_) == 4
    assert 4 in model.criterion_.index


@pytest.mark.parametrize(("n_topics", "n_own_words"), [(3, 4), (5, 3), (4, 8), (7, 6)])
def test_the_number_is_chosen_where_topics_have_few_words(n_topics, n_own_words):
    own = np.kron(np.eye(n_topics), np.ones(n_own_words))
    topics = np.column_stack([own, np.ones(n_topics)]) / (n_own_words + 1)
    random = np.random.default_rng(0)
    counts = random.multinomial(12, topics[random.integers(n_topics, size=100 * n_topics)])
    assert fit(counts, "auto").n_components_ == n_topics


def test_reposts_take_no_topic(corpus):
    reposted = sparse.vstack([corpus.counts, *[corpus.counts[[0]]] * 400])
    tops = (fit(it).transform(corpus.counts).argmax(axis=1) for it in (reposted, corpus.counts))
    assert normalized_mutual_info_score(*tops) > 0.9


def test_reposts_with_small_edits_take_no_topic(data_file):
    counts, sections = read_corpus(data_file("text/bbc_counts.npz"))
    edits = np.random.default_rng(0).poisson(2 / counts.shape[1], (100, counts.shape[1]))
    reposted = sparse.vstack([counts, sparse.csr_array(counts[[1713]].toarray() + edits)])
    tops = fit(reposted, 5).transform(counts).argmax(axis=1)
    assert normalized_mutual_info_score(sections, tops) > 0.75


def test_titles(data_file):
    counts, tags = read_corpus(data_file("text/stackoverflow_counts.npz"))
    tops = fit(counts, 20).transform(counts).argmax(axis=1)
    assert normalized_mutual_info_score(tags, tops) > 0.6


def test_coherence_is_the_mean_npmi_of_the_top_words(corpus):
    summary, holds = fit(corpus.counts).topic_summary(), corpus.counts.toarray() > 0
    for words, coherence in zip(summary["top_words"], summary["coherence"], strict=True):
        scores = []
        for a, b in combinations(holds.T[words], 2):
            both = np.mean(a & b)
            scores.append(np.log(both / a.mean() / b.mean()) / -np.log(both))
        assert coherence == pytest.approx(np.mean(scores), abs=1e-3)


def test_a_word_that_every_topic_uses_is_no_top_word(corpus):
    filler = np.random.default_rng(0).poisson(30, (corpus.counts.shape[0], 1))
    summary = fit(sparse.hstack([filler, corpus.counts])).topic_summary(n_words=5)
    assert 0 not in summary["top_words"].sum()


def test_a_topic_s_best_documents_are_almost_wholly_about_it(corpus):
    best = fit(corpus.counts).top_documents(corpus.counts, 3)
    assert corpus.weights[best].max(axis=2).min() > 0.85
    assert sorted(corpus.weights[best].mean(axis=1).argmax(axis=1)) == [0, 1, 2, 3]
