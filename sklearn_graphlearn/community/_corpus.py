"""Fit topics to a corpus, score them, and choose their number."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, csr_array
from scipy.special import rel_entr

from .._threads import Threads
from .._typing import Bools, Floats, Ints
from ..selection import Scale, Verdict, search_line
from ._cone import Cone, exact_cone, regress, soft_cone, unit_rows
from ._likelihood import column_sums, floored_shares, posterior
from ._products import SparseOperator, as_block
from ._words import embed_words, inverse_frequencies, rescale

_SOFT_MARGIN = 0.3
_DISCOUNT = 10.0  # words, below which a topic's count in a document fades
_LONG = 4  # times the median length, past which a document counts no more
_SHORT = 8  # distinct words, at which a document is as likely to have one topic as a mix
_COHERENT_WORDS, _DIVERSE_WORDS = 10, 25  # of each topic, as is usual for these two scores
_CLEARLY = 1.5  # times as common; a word that all topics share strays less by chance
_NUMBERS = Scale(step=1.25, low=2, high=100)  # of topics, to choose from
_TIE = 1.05  # the criterion strays by about this ratio from one number to the next


class Topics(NamedTuple):
    """Topics, which may be fewer than were asked for, and the cone that they came from."""

    usage: Floats  # a row a topic: how often it used each word
    coordinates: Floats
    cone: Cone
    n_steps: int
    n_standing_out: int  # dimensions above noise


def fit_topics(
    counts: csr_array, n_topics: int, n_steps: int, threads: Threads, seed: int
) -> Topics:
    """Find the cone of counts whose mean is 1, and refine its topics; the largest come first."""
    frequencies, idf = counts.sum(axis=0), inverse_frequencies(counts)
    words = embed_words(counts, idf, n_topics, np.random.default_rng(seed))
    cone = _word_cone(words.coordinates, words.is_exact)
    mixes = regress(words.coordinates, cone.corners)
    # Up to each topic's scale, which the rows' sums settle: topics share out every word.
    unscaled = mixes * words.scales[:, None]
    scales = np.linalg.lstsq(unscaled, frequencies)[0]
    shares = unit_rows(unscaled * np.maximum(scales, 0.01 * scales.max()), 1)
    if n_steps := 0 if words.is_exact else n_steps:
        # In the cone a word is as long as it is telling, so a title follows its key word.
        labels = (counts @ mixes).argmax(axis=1)
        shares = _refine(counts, words.document_weights, shares, labels, n_steps, threads)
    order = np.argsort(-(frequencies @ shares), kind="stable")
    cone = cone._replace(corners=cone.corners[order])
    usage = shares.T[order] * frequencies
    return Topics(usage, words.coordinates, cone, n_steps, words.n_standing_out)


def choose_topics(counts: csr_array, fit: Callable[[int], Topics]) -> tuple[Topics, pd.DataFrame]:
    """The fit whose topics are the most coherent and the least alike, and each number's scores.

    A tie goes to fewer topics, or to the number after which the singular values are noise.
    """
    fits: dict[int, Topics] = {}
    table = pd.DataFrame(columns=["coherence", "diversity", "criterion"], dtype=float)

    def criterion(count: int) -> float:
        if count not in fits:
            fits[count] = fit(count)
            usage, top = fits[count].usage, distinctive_words(fits[count].usage, _DIVERSE_WORDS)
            # In short texts most pairs never meet, which says little against them.
            coherence = coherences(counts, usage, least=0) @ usage.sum(axis=1) / usage.sum()
            listed = top[_are_commoner(usage, top)]
            diversity = len(np.unique(listed)) / max(len(listed), 1)
            table.loc[count] = coherence, diversity, coherence * diversity
        return table["criterion"][count]

    def judge(number: float, best: float) -> Verdict:
        if fits[max(fits)].n_standing_out < max(fits) or number > 2 * best + 6:
            return Verdict.STOP
        is_better = criterion(round(number)) > _TIE * criterion(round(best))
        return Verdict.TAKE if is_better else Verdict.PASS

    criterion(int(_NUMBERS.low))
    chosen = round(search_line(_NUMBERS.low, _NUMBERS, judge))
    rank = max(fits[max(fits)].n_standing_out, 1)
    if rank < max(fits) and _TIE * criterion(rank) >= criterion(chosen):
        chosen = rank
    return fits[chosen], table.sort_index().rename_axis("n_components")


def distinctive_words(usage: Floats, n_words: int) -> Ints:
    """Each topic's words that add the most to its divergence from the whole corpus."""
    gains = rel_entr(unit_rows(usage, 1), usage.sum(axis=0) / usage.sum()).astype(np.float32)
    return np.argsort(np.where(usage > 0, -gains, np.inf), axis=1, kind="stable")[:, :n_words]


def _are_commoner(usage: Floats, words: Ints) -> Bools:
    """Whether each topic's words are clearly commoner in it than in the other topics.

    A topic that has few such words lists others after them, which must not count in its scores.
    """
    own, others = unit_rows(usage, 1), unit_rows(usage.sum(axis=0) - usage, 1)
    return np.take_along_axis(own >= _CLEARLY * others, words, axis=1)


def coherences(counts: csr_array, usage: Floats, least: float = -1) -> Floats:
    """Each topic's mean NPMI, over documents, of the pairs of its distinctive words."""
    top = distinctive_words(usage, _COHERENT_WORDS)
    holds = csc_array(counts[:, top.ravel()].sign())
    blocks = [holds[:, columns] for columns in np.arange(top.size).reshape(top.shape)]
    both = np.array([(block.T @ block).toarray() for block in blocks]) / counts.shape[0]
    first, second = np.triu_indices(top.shape[1], min(top.shape[1] - 1, 1))
    joint, by_chance = both[:, first, second], both[:, first, first] * both[:, second, second]
    # Words that never meet score −1, and those that every document holds score 0.
    scores, some = np.where(joint > 0, 0.0, -1), (joint > 0) & (joint < 1)
    scores[some] = np.log(by_chance[some]) / np.log(joint[some]) - 1
    is_own = _are_commoner(usage, top)
    is_pair = is_own[:, first] & is_own[:, second]
    return (scores.clip(least) * is_pair).sum(axis=1) / is_pair.sum(axis=1).clip(1)


def brevity(counts: csr_array) -> Floats:
    """How far each document is taken to have a single topic: a few words cannot show a mix."""
    return 1 / (1 + (np.diff(counts.indptr) / _SHORT) ** 2)


def single_topics(rows: SparseOperator, usage: Floats) -> Floats:
    """Each document's chance of each topic, if it has but one; ``usage`` has a row a word."""
    smoothed = usage + usage.mean()  # so that no one word rules a topic out
    return posterior(rows.times(np.log(smoothed / column_sums(smoothed))))


def _refine(
    counts: csr_array, kept: Floats, shares: Floats, labels: Ints, n_steps: int, threads: Threads
) -> Floats:
    """Each word's shares of the topics, after EM steps on the documents and words in turn.

    At first rare words weigh more and each document is pressed ever harder into few topics,
    which draws the topics apart. The last steps climb the plain likelihood, to undo the bias.
    Short documents give all their words to one topic, at first that of their ``labels``.
    """
    n_topics, n_plain, idf = shares.shape[1], (n_steps + 1) // 2, inverse_frequencies(counts)
    stages = [(n_steps - n_plain, idf, _DISCOUNT), (n_plain, np.ones_like(idf), 0)]
    lengths, transposed, short = counts.sum(axis=1), counts.T.tocsr(), brevity(counts)
    by_document = kept / np.maximum(lengths / (_LONG * np.median(lengths[lengths > 0])), 1)
    frequencies = transposed @ by_document
    mixes: Floats = np.zeros((len(labels), n_topics))
    one_hot = np.eye(n_topics, dtype=np.float32)
    for n_stage_steps, by_word, discount in stages:
        by_word = by_word * counts.nnz / (by_word @ frequencies)  # for a mean entry of 1
        rows = SparseOperator(rescale(counts, by_document, by_word), threads)
        of_mixed = SparseOperator(rescale(transposed, by_word, by_document * (1 - short)), threads)
        of_single = SparseOperator(rescale(transposed, by_word, by_document * short), threads)
        words = as_block(floored_shares(shares) * (by_word * frequencies)[:, None] + 1e-9)
        mixes = as_block(unit_rows(mixes[:, :n_topics], 1) + 0.1 / n_topics)
        for eased in np.linspace(0, discount, n_stage_steps):
            rows.em_step(mixes, words, 1 / column_sums(words)[:n_topics], eased)
            of_mixed.em_step(words, mixes, np.ones(n_topics), 0)
            usage = words[:, :n_topics] + of_single.times(one_hot[labels])
            words[:, :n_topics] = usage / column_sums(mixes)[:n_topics]
            labels = single_topics(rows, usage).argmax(axis=1)
            shares = unit_rows(usage.astype(float), 1)
    return shares


def _word_cone(coordinates: Floats, is_exact: bool) -> Cone:
    """Found from the words of the highest leverage, with no draw, so that seeds agree."""
    if is_exact:
        return exact_cone(coordinates)
    norms = np.linalg.norm(coordinates, axis=1)
    n_used = np.count_nonzero(norms > 0.05 * norms.mean())  # the direction of the rest is noise
    return soft_cone(coordinates[np.argsort(-norms, kind="stable")[:n_used]], _SOFT_MARGIN, None)
