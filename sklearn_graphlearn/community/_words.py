"""The words' embedding: singular vectors of a corpus's tf-idf, without its stray documents."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import svd
from scipy.sparse import csr_array
from scipy.sparse.linalg import svds
from sklearn.preprocessing import normalize

from .._typing import Bools, Floats
from ..tables import find_originals
from ._embedding import NOISELESS
from ._products import with_values

_FEW = 0.4  # of an average topic's documents
_OWN = 0.7  # of their words' uses, that strays have to themselves
_ALIKE = 0.8  # the cosine of two reposts' tf-idf, at the least
_N_SUSPECTS = 16  # documents of the highest leverage, whose reposts are looked for in a round
_MOST_ROUNDS = 12  # of setting strays aside


class WordEmbedding(NamedTuple):
    """Rows in a cone, which times ``scales`` are mixes of the topics' counts."""

    coordinates: Floats
    scales: Floats
    is_exact: bool
    n_standing_out: int  # vectors above noise
    document_weights: Floats  # 0 for a stray or a copy, and else 1


def inverse_frequencies(counts: csr_array) -> Floats:
    """Each word's idf, as scikit-learn's ``TfidfTransformer`` has it."""
    n_holding = np.bincount(counts.indices, minlength=counts.shape[1])
    return 1 + np.log((1 + counts.shape[0]) / (1 + n_holding))


def rescale(counts: csr_array, by_row: Floats, by_column: Floats) -> csr_array:
    """The counts times a number for each row and one for each column."""
    factors = np.repeat(by_row, np.diff(counts.indptr)) * by_column[counts.indices]
    return with_values(counts, counts.data * factors)


def embed_words(
    counts: csr_array, idf: Floats, n_topics: int, random: np.random.Generator
) -> WordEmbedding:
    """Set aside copies, and small blocks with a vector of their own while K topics stand out."""
    # Two halves of the vocabulary show how often documents would be equal by chance.
    halves = np.eye(2)[np.arange(len(idf)) % 2] * random.random((len(idf), 1))
    kept = 1.0 * (find_originals(counts @ halves) == np.arange(counts.shape[0]))
    embedding, leverages = _embed(counts, idf, kept, n_topics, random)
    for _ in range(_MOST_ROUNDS):
        # Each of m documents that share a vector among themselves has a leverage of about 1/m.
        are_few = leverages * _FEW * kept.sum() > n_topics
        own = (are_few @ counts) / np.maximum(kept @ counts, 1e-300)
        has_own_words = counts @ own > _OWN * counts.sum(axis=1)
        is_stray = are_few & (has_own_words | _are_reposts(counts, idf, leverages))
        if embedding.is_exact or not is_stray.any():
            break
        kept = kept * ~is_stray
        without, leverages = _embed(counts, idf, kept, n_topics, random)
        if without.n_standing_out < n_topics:
            break
        embedding = without
    return embedding


def _are_reposts(counts: csr_array, idf: Floats, leverages: Floats) -> Bools:
    """Mark sets of nearly equal documents that, between them, hold half a vector or more."""
    rows = normalize(rescale(counts, 1.0 * (leverages > 0), idf))
    alike = rows @ rows[np.argsort(-leverages)[:_N_SUSPECTS]].T.toarray() > _ALIKE
    return alike[:, (leverages @ alike > 0.5) & (alike.sum(axis=0) > 1)].any(axis=1)


def _embed(
    counts: csr_array, idf: Floats, kept: Floats, n_topics: int, random: np.random.Generator
) -> tuple[WordEmbedding, Floats]:
    """The embedding, and each document's leverage."""
    lengths = np.sqrt(with_values(counts, counts.data**2) @ idf**2)
    by_row = kept / np.maximum(lengths, np.median(lengths[lengths > 0]))  # long ones count no more
    row_scales = _noise_scales(by_row * (counts @ idf))
    column_scales = _noise_scales(idf * (by_row @ counts))
    matrix = rescale(counts, by_row / row_scales, idf / column_scales)
    values, vectors = singular_vectors(matrix, n_topics, random)

    squares = with_values(matrix, matrix.data**2)
    squared_norms = squares.sum(axis=1), squares.sum(axis=0)
    noise = 1 - values @ values / squared_norms[0].sum()
    noise_edge = sum(np.sqrt(max(noise, 0) * (each @ each) / each.sum()) for each in squared_norms)
    documents = matrix @ vectors / values
    coordinates = vectors * (squared_norms[1] > 0)[:, None]
    n_clear = int(np.sum(values > 1.1 * noise_edge))
    embedding = WordEmbedding(coordinates, column_scales / idf, noise < NOISELESS, n_clear, kept)
    return embedding, np.einsum("ij,ij->i", documents, documents)


def _noise_scales(totals: Floats) -> Floats:
    """How noisy a word's or a document's counts are; padded, so that rare ones get no topic."""
    return np.sqrt(totals + totals[totals > 0].mean())


def singular_vectors(
    matrix: csr_array, count: int, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """Up to ``count`` singular values, the largest first, and their right vectors."""
    if min(matrix.shape) <= 3 * count:  # Lanczos needs room
        _, values, vectors = svd(matrix.toarray(), full_matrices=False)
    else:
        start = random.standard_normal(min(matrix.shape))
        _, values, vectors = svds(matrix, count, tol=0.01, v0=start)
    leading = np.argsort(-values)[: min(count, np.count_nonzero(values > 1e-7))]
    return values[leading], vectors[leading].T
