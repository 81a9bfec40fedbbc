"""The transfers of a multigrid cycle: merge fused nodes, and carry the progress back.

An iteration moves news a few edges, so a cluster a thousand edges wide would need hundreds of them.
Merging a few fused nodes at a time, level upon level, makes every distance short at some level.
Groups are kept small so that a wrong merge costs little: the iterations that follow undo it. At
the optimum fused nodes are equal, and contraction changes nothing.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._grouping import sum_by, weighted_means
from ..._kernel import kernel
from ..._simd import Lanes, load, padded_zeros, store, stride, width
from ..._typing import Floats, Ints
from .. import _constants as tuning
from .._problem import Iterate
from ._groups import Groups, Images, find_groups, quotient
from ._iteration import Iteration

_SIGNS = np.array([1, -1], np.float32)


class Transfer(NamedTuple):
    """How a coarse level came from a fine one."""

    coarse: Iteration
    labels: Ints
    """The coarse node of each fine one."""
    images: Images
    forest: Ints
    """The fine edges that span the groups."""
    first_duals: tuple[Floats, Floats]
    """The coarse level's duals, of edges and of nodes, before it moved."""


def restrict(fine: Iteration) -> Transfer | None:
    """Merge groups of fused nodes, if that leaves few enough and the loss can merge."""
    problem, point, n_own = fine.problem, fine.point, fine.problem.n_nodes
    if (groups := _find_groups(fine)) is None:
        return None
    own, n_groups, forest = groups
    if (loss := problem.loss.merge(own)) is None:
        return None
    labels, n_rows, peers = problem.peers.merge(own, n_groups)
    topology, images, radius = quotient(
        problem.topology.ends, problem.radius, labels, n_rows, n_groups
    )
    x = weighted_means(point.x[:n_own], fine.weights, own, n_rows)
    peers.swap(x)
    dual, node_dual = padded_zeros(len(radius), x.shape[1], point.dual.dtype), point.node_dual
    _restrict(point.dual, *images, dual, problem.lanes)
    if problem.node_penalty:
        node_dual = padded_zeros(n_groups, x.shape[1])
        _restrict(point.node_dual, *_node_images(own), node_dual, problem.lanes)
    merged = replace(
        problem,
        loss=loss,
        topology=topology,
        radius=radius,
        masses=sum_by(own, problem.masses),
        floors=None if problem.floors is None else sum_by(own, problem.floors),
        peers=peers,
    )
    coarse = Iteration(merged, Iterate(x, dual, node_dual, loss.memory))
    return Transfer(coarse, labels, images, forest, (dual.copy(), node_dual.copy()))


def prolong(fine: Iteration, transfer: Transfer) -> None:
    """Move the fine level to where the coarse one has got."""
    coarse, labels, images, forest, (first_dual, first_node_dual) = transfer
    problem, point, lanes = fine.problem, fine.point, fine.problem.lanes
    own, changes = labels[: problem.n_nodes], coarse.point.dual - first_dual
    _prolong(point.dual, problem.radius, *images, changes, coarse.problem.radius, lanes)
    if problem.node_penalty:
        changes, totals = coarse.point.node_dual - first_node_dual, coarse.problem.masses
        _prolong(point.node_dual, problem.masses, *_node_images(own), changes, totals, lanes)
    coarse.point.x.take(labels, axis=0, out=point.x, mode="clip")
    # A new flow between groups must also cross them, or it would pile up at their borders.
    surplus = fine.residual()
    means = weighted_means(surplus, np.ones(len(own)), own, coarse.problem.n_nodes)
    _route(point.dual, problem.topology.ends, forest, own, means, surplus, lanes)


def _find_groups(fine: Iteration) -> Groups | None:
    """Return the groups of the own nodes, if there are few enough over all parts."""
    problem, inner = fine.problem, slice(fine.problem.schedule.cut.start)
    ends, slack, total = problem.topology.ends[inner], fine.slack[inner], problem.peers.total
    n_nodes, n_fused = total(np.array([problem.n_nodes, np.count_nonzero(slack > 0)], float))
    if n_nodes <= tuning.SMALLEST_LEVEL or n_fused < (1 - tuning.MOST_LEFT) * n_nodes:
        return None
    # Small groups make the fewest mistakes, but rows of data hardly shrink when so few merge.
    n_steps = 1 if n_nodes > tuning.SMALL_LEVEL and problem.loss.is_isotropic else 2
    groups = find_groups(ends, slack, problem.n_nodes, n_steps if len(ends) else 0)
    return groups if total(np.array(float(groups.n_groups))) <= tuning.MOST_LEFT * n_nodes else None


def _node_images(labels: Ints) -> Images:
    return Images(np.arange(len(labels), dtype=np.uint32), (2 * labels).astype(np.uint32))


@kernel
def _restrict(dual: Floats, sources: Ints, images: Ints, sums: Floats, lanes: Lanes) -> None:
    """Sum the duals of the edges that merge."""
    for place, edge in enumerate(sources):
        image, sign = images[place] >> 1, _SIGNS[images[place] & 1]
        for k in range(0, width(dual, lanes), stride(lanes)):
            store(sums, image, k, load(sums, image, k, lanes) + sign * load(dual, edge, k, lanes))


@kernel
def _prolong(
    dual: Floats,
    radius: Floats,
    sources: Ints,
    images: Ints,
    changes: Floats,
    totals: Floats,
    lanes: Lanes,
) -> None:
    """Share the change in each coarse dual among its edges, by their radii."""
    for place, edge in enumerate(sources):
        image = np.uintp(images[place] >> 1)
        share = _SIGNS[images[place] & 1] * radius[edge] / totals[image]
        for k in range(0, width(dual, lanes), stride(lanes)):
            change = share * load(changes, image, k, lanes)
            store(dual, edge, k, load(dual, edge, k, lanes) + change)


@kernel
def _route(
    dual: Floats,
    ends: Ints,
    forest: Ints,
    labels: Ints,
    means: Floats,
    surplus: Floats,
    lanes: Lanes,
) -> None:
    """Even out each group's surplus along its spanning tree, from the leaves inwards."""
    n_nodes, count = len(labels), 0
    degrees, roots = np.zeros(n_nodes, np.int32), np.zeros(len(means), np.uint32)
    links = np.zeros(n_nodes, np.uint32)  # the XOR of a node's edge ends: a leaf's only one
    for edge in forest:
        for side in range(2):
            degrees[ends[edge, side]] += 1
            links[ends[edge, side]] ^= 2 * edge + side
    for node in range(n_nodes):
        roots[np.uintp(labels[node])] = node
    leaves = np.empty(n_nodes + 1, np.uint32)
    for node in range(n_nodes):
        degrees[node] += 2 * (roots[np.uintp(labels[node])] == node)
        leaves[count] = node
        count += degrees[node] == 1
    for place in range(len(forest)):
        leaf = leaves[place]
        edge, side = np.uintp(links[leaf] >> 1), links[leaf] & 1
        parent = ends[edge, np.uintp(side ^ 1)]
        for k in range(0, width(dual, lanes), stride(lanes)):
            flow = load(surplus, leaf, k, lanes) - load(means, labels[leaf], k, lanes)
            store(dual, edge, k, load(dual, edge, k, lanes) - _SIGNS[side] * flow)
            store(surplus, parent, k, load(surplus, parent, k, lanes) + flow)
        links[parent] ^= links[leaf] ^ 1
        degrees[parent] -= 1
        leaves[count] = parent
        count += degrees[parent] == 1
