"""The words' embedding: singular vectors of a corpus's tf-idf, without its stray documents."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh, svd
from scipy.sparse import csr_array
from sklearn.preprocessing import normalize

from .._threads import Threads
from .._typing import Bools, Floats
from ..tables import find_originals
from ._embedding import NOISELESS
from ._products import SparseOperator, with_values
from ._spectrum import whitening

_SPARE_VECTORS = 10
_MOST_STEPS = 30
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
    counts: csr_array, idf: Floats, n_topics: int, threads: Threads, random: np.random.Generator
) -> WordEmbedding:
    """Set aside copies, and small blocks with a vector of their own while K topics stand out."""
    # Two halves of the vocabulary show how often documents would be equal by chance.
    halves = np.eye(2)[np.arange(len(idf)) % 2] * random.random((len(idf), 1))
    kept = 1.0 * (find_originals(counts @ halves) == np.arange(counts.shape[0]))
    embedding, leverages = _embed(counts, idf, kept, n_topics, threads, random)
    for _ in range(_MOST_ROUNDS):
        # Each of m documents that share a vector among themselves has a leverage of about 1/m.
        are_few = leverages * _FEW * kept.sum() > n_topics
        own = (are_few @ counts) / np.maximum(kept @ counts, 1e-300)
        has_own_words = counts @ own > _OWN * counts.sum(axis=1)
        is_stray = are_few & (has_own_words | _are_reposts(counts, idf, leverages))
        if embedding.is_exact or not is_stray.any():
            break
        kept = kept * ~is_stray
        without, leverages = _embed(counts, idf, kept, n_topics, threads, random)
        if without.n_standing_out < n_topics:
            break
        embedding = without
    return embedding


def _are_reposts(counts: csr_array, idf: Floats, leverages: Floats) -> Bools:
    """Mark sets of nearly equal documents that, between them, hold half a vector or more."""
    rows = normalize(rescale(counts, leverages > 0, idf))
    alike = rows @ rows[np.argsort(-leverages)[:_N_SUSPECTS]].T.toarray() > _ALIKE
    return alike[:, (leverages @ alike > 0.5) & (alike.sum(axis=0) > 1)].any(axis=1)


def _embed(
    counts: csr_array,
    idf: Floats,
    kept: Floats,
    n_topics: int,
    threads: Threads,
    random: np.random.Generator,
) -> tuple[WordEmbedding, Floats]:
    """The embedding, and each document's leverage."""
    lengths = np.sqrt(with_values(counts, counts.data**2) @ idf**2)
    by_row = kept / np.maximum(lengths, np.median(lengths[lengths > 0]))  # long ones count no more
    row_scales = _noise_scales(by_row * (counts @ idf))
    column_scales = _noise_scales(idf * (by_row @ counts))
    matrix = rescale(counts, by_row / row_scales, idf / column_scales)
    values, vectors = singular_vectors(matrix, n_topics, threads, random)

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
    matrix: csr_array, count: int, threads: Threads, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """Up to ``count`` singular values and right vectors, by subspace iteration."""
    forth, back = SparseOperator(matrix, threads), SparseOperator(matrix.T.tocsr(), threads)
    width = min(count + _SPARE_VECTORS, *matrix.shape)
    block = random.standard_normal((matrix.shape[1], width), np.float32)
    for _ in range(_MOST_STEPS):
        image = back.times(forth.times(block))
        basis = whitening((block.T @ block).astype(float), 1e-6)
        squares, rotation = eigh(basis.T @ (block.T @ image) @ basis)
        rotation = (basis @ rotation[:, ::-1]).astype(np.float32)
        squares, block, image = squares[::-1].astype(np.float32), block @ rotation, image @ rotation
        residual = np.linalg.norm((image - block * squares)[:, :count], axis=0).max()
        if residual < 2e-3 * squares[min(count, width) - 1] + 1e-6 * squares[0]:
            break
        block = image - squares[-1] / 2 * block  # the shift damps what lies outside the block
    # One step in double precision, which makes the vectors of noiseless counts exact.
    vectors, values, _ = svd(
        matrix.T @ np.linalg.qr(matrix @ block[:, :count].astype(float))[0], False
    )
    return values[values > 1e-7], vectors[:, values > 1e-7]
