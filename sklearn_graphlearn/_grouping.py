"""Group items by an integer key, or by the edges that join them, in linear time."""

import numpy as np

from ._kernel import kernel
from ._simd import Lanes, lanes_for, load, padded, padded_width, padded_zeros, store, stride, width
from ._typing import Floats, Ints


def group(keys: Ints, n_groups: int, dtype: type = np.intp) -> tuple[Ints, Ints]:
    """Return ``starts`` and ``order``: ``order[starts[g] : starts[g + 1]]`` have the key g."""
    starts: Ints = np.zeros(n_groups + 2, dtype)
    order: Ints = np.empty(len(keys), dtype)
    _counting_sort(np.require(keys, dtype, ["C", "W"]), starts, order)
    return starts[:-1], order


def sum_by(keys: Ints, values: Floats, n_groups: int = 0) -> Floats:
    """Return the sum of the values with each key."""
    return np.bincount(keys, values, n_groups).astype(float, copy=False)


def weighted_means(rows: Floats, weights: Floats, labels: Ints, n_labels: int) -> Floats:
    """Return each label's mean row: exact if its rows agree, and zero if they weigh nothing."""
    p = rows.shape[1]
    rows = np.require(rows, float, ["C", "W"]) if p == padded_width(p) else padded(rows)
    weights = np.require(weights, float, ["C", "W"])
    labels = np.require(labels, np.intp, ["C", "W"])
    means = padded_zeros(n_labels, p)
    _running_means(rows, weights, labels, means, np.zeros(n_labels), lanes_for(p))
    return means[:, :p]


def row_sums(rows: Floats, labels: Ints, n_labels: int) -> Floats:
    """Return the sum of the rows with each label."""
    sums = padded_zeros(n_labels, rows.shape[1])
    add_rows(sums, labels.astype(np.uint32), np.ones(len(rows)), padded(rows))
    return sums[:, : rows.shape[1]]


def add_rows(sums: Floats, labels: Ints, factors: Floats, rows: Floats) -> None:
    """Add each padded row, times its factor, to the row of ``sums`` that its label names."""
    _add_rows(sums, labels, factors, rows, lanes_for(rows.shape[1]))


def gram_sums(rows: Floats, weights: Floats, labels: Ints, n_labels: int, p: int) -> Floats:
    """Return Σ weight·row·rowᵀ over the padded rows with each label, as p padded rows a label."""
    sums = padded_zeros(n_labels * p, p)
    _add_grams(rows, weights, labels, p, sums, lanes_for(p))
    return sums


def connect(ends: Ints, edges: Ints, n_nodes: int, max_size: int | None = None) -> tuple[Ints, int]:
    """Label the sets that ``edges`` join, and count them. Labels rise with their first nodes.

    The edges are tried in order, and one that would make a set outgrow ``max_size`` is passed over.
    """
    labels, ends = np.empty(n_nodes, np.intp), np.require(ends, np.uint32, ["C", "W"])
    return labels, join_sets(ends, edges, max_size or n_nodes, labels)


@kernel
def join_sets(ends: Ints, edges: Ints, max_size: int, labels: Ints) -> int:
    """The kernel behind `connect`; it fills in ``labels``."""
    # Most edges join nothing, so each node names its set outright, and a join renames the smaller.
    n_nodes = len(labels)
    sets, sizes = np.empty(n_nodes, np.uint32), np.empty(n_nodes, np.uint32)
    following = np.empty(n_nodes, np.uint32)  # each set's nodes form a ring
    for node in range(n_nodes):
        sets[node], sizes[node], following[node], labels[node] = node, 1, node, -1
    for edge in edges:
        j, k = sets[ends[np.uintp(edge), 0]], sets[ends[np.uintp(edge), 1]]
        if (j != k) & (sizes[j] + sizes[k] <= max_size):
            larger, smaller = (j, k) if sizes[j] >= sizes[k] else (k, j)
            member = smaller
            for _ in range(sizes[smaller]):
                sets[member], member = larger, following[member]
            sizes[larger] += sizes[smaller]
            following[j], following[k] = following[k], following[j]
    count = 0
    for node in range(n_nodes):
        if labels[sets[node]] < 0:
            labels[sets[node]] = count
            count += 1
        labels[node] = labels[sets[node]]
    return count


@kernel
def _running_means(
    rows: Floats, weights: Floats, labels: Ints, means: Floats, totals: Floats, lanes: Lanes
) -> None:
    for row in range(len(rows)):
        if weights[row] > 0:
            label = np.uintp(labels[row])
            totals[label] += weights[row]
            share = weights[row] / totals[label]
            for k in range(0, width(rows, lanes), stride(lanes)):
                mean = load(means, label, k, lanes)
                store(means, label, k, mean + share * (load(rows, row, k, lanes) - mean))


@kernel
def _add_rows(sums: Floats, labels: Ints, factors: Floats, rows: Floats, lanes: Lanes) -> None:
    for row in range(len(rows)):
        for k in range(0, width(rows, lanes), stride(lanes)):
            term = factors[row] * load(rows, row, k, lanes)
            store(sums, labels[row], k, load(sums, labels[row], k, lanes) + term)


@kernel
def _add_grams(
    rows: Floats, weights: Floats, labels: Ints, p: int, sums: Floats, lanes: Lanes
) -> None:
    for row in range(len(rows)):
        top = labels[row] * p
        for k in range(0, width(rows, lanes), stride(lanes)):
            weighted = weights[row] * load(rows, row, k, lanes)
            for j in range(p):
                store(sums, top + j, k, load(sums, top + j, k, lanes) + rows[row, j] * weighted)


@kernel
def _counting_sort(keys: Ints, starts: Ints, order: Ints) -> None:
    # Counting two places ahead leaves each start in its own place once the items are dealt.
    for item in range(len(keys)):
        starts[keys[item] + 2] += 1
    for key in range(2, len(starts)):
        starts[key] += starts[key - 1]
    for item in range(len(keys)):
        order[starts[keys[item] + 1]] = item
        starts[keys[item] + 1] += 1
