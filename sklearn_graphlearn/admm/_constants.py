"""Every number that tunes the solver, with its reason.

None has a unit. `python -m benchmarks.ablation` measures the devices that they steer.
"""

import numpy as np

# The iteration
RELAXATION = 1.8
"""Any value under 2 converges; near 2 slow modes move twice as fast, and fast ones ring."""
ROUND = 8
"""Iterations between looks: enough to smooth what a coarser level left, and to pay for the look."""
ROUND_GROWTH = 4
"""A round is at least this part of all iterations so far, so that it spans the slow modes."""
LONG_RUN = 42
"""A longer run has met slow waves, and restarts from its mean if that is nearer their centre."""
ASCENT = 5
"""The sweeps of dual ascent, there and back, between looks; the first look comes after one."""

# Step sizes
FIRST_STEP = 1.0
"""An edge's first share of d in units of radius / distance: x and y then cross their ranges."""
FIRST_STEP_LIMIT = 15.0
"""The most for that share in units of the loss's curvature: a huge radius is never reached."""
OPEN_STEP = 3.0
"""The most for an edge's share in units of radius / length, the curvature of an open edge."""
MAX_STEP = 30.0
"""The most for ρ over its first guess, and for its change in a round. A stiffer x would keep a
cluster from splitting, and turn each wrong merge into a large force."""
ANCHOR = 0.15
"""How far ρ returns to its first guess each round, in logs. A wave moves x and y equally at any ρ,
so that balance alone would let ρ wander off."""
CONTRACTED_STEP = 6.0
"""The rise of a level's ρ once a coarser level takes over its long moves."""

# Contraction
MOST_LEFT = 0.7
"""The largest share of nodes that a level may keep, which bounds the work of all levels."""
SMALL_LEVEL = 3000
"""Below so many nodes a level's time is Python's, so that larger groups and fewer levels pay."""
SMALLEST_LEVEL = 16
"""A round crosses so many nodes without help."""

# Splitting, the iteration for losses made of rows
WIDEST_ROW = 64
"""With more unknowns a node, inverting the blocks takes longer than the sweeps do."""
FEW_CYCLES, LONG_TREE = 1.1, 250
"""So they do with fewer edges a node, and more nodes that are no leaves. There a jump creeps from
edge to edge, which contraction is made for."""
HUGE = 1e10
"""So they do beside a target so many times the usual, whose rounding would pass for a move."""
SPLIT_RELAXATION = 1.6
"""Nearer 2, fused edges ring, and a cycle that overshoots a little is enough to diverge."""
EDGE_STEP = 0.33
"""An edge's step over its curvature across its difference; along it there is none."""
NEARNESS = 0.1
"""The share of the objective by which short edges count as longer, to keep their steps finite."""
WIDEST_MARGIN = 0.015
"""The most for that extra length over the loss's distance, or light edges would hardly count."""
EARLY = 10
"""After so many iterations the nearness falls, as it becomes known what lies at a kink."""
FIRST_ROUND, ROUND_RATIO, SPLIT_ROUND = 2, 3, 10
"""A round's length, the most over all before it, and the usual one. Steps soon go stale at first,
and choosing them costs three iterations."""
SPLIT_GROWTH = 16
"""Later a round is this part of all before it: the steps must settle, yet follow a slide."""
STIFFEST = {np.float32: 1e4, np.float64: 1e8}
"""The most for a step over the loss's curvature, which rounding would otherwise hide."""
PATIENCE = 50
"""One cycle misses what stiff rows lock, so after each so many iterations a step takes one more."""
MOST_CYCLES = 20
"""Conjugate gradients that need more are better served by new steps."""
ROUGH, THOROUGH = 0.05, 0.25
"""The share of a linear solve's gain that may be left: where one cycle has proved too little, and
at a look, where it is also the share of the excess that is allowed."""
HORIZON = 22
"""The moves still to go at a look; after as many iterations they grow, to thrice those."""
KINK_HORIZON = 2
"""A factor on those moves for a piecewise linear loss, which slides for long at an even pace."""
FLAT, FLAT_HORIZON = 0.03, 30
"""Under that least eigenvalue of the features' correlations the moves grow by its inverse root, up
to that factor: clusters creep along the flat direction."""
NEAR_GOAL = 2.0
"""A relaxed move is about so many times that of a look, which is worth trying from then on."""
SPLIT_POLISH = 3.5
"""An iteration costs several sweeps, so polishing aims higher by this power of their number."""
DESCENT = 40
"""Iterations under the log penalty itself; later gains are small, and left to convex solves."""
FLATTEST = 1e-4
"""The least eigenvalue of the features' correlations at which float32 will do ..."""
SINGLE_ITERATIONS = 80
"""... and the iteration from which rounding is suspected all the same."""

# Stopping
DRIFT_MARGIN = 5.0
"""The distance still to go, in units of the last round's movement."""
FLAT_MARGIN = 10.0
"""How many times flatter than its component's mean a cluster's loss is taken to be."""
SPLIT_SHARE = 0.1
"""A cluster that has yet to split shows only at the cut: its nodes' decrement counts so much."""
TERM_CAP = 10.0
"""The most that one term adds to the size of the objective, in units of a typical node's loss."""
ZERO_OPTIMUM = 1e-8
"""The least size of the objective, over the loss's typical cost, for an optimum of zero."""
POLISH_SIZE = 14_000
"""Clusters settle later than the objective, and a dual of fewer numbers can wait for them ..."""
POLISH_ITERATIONS = 400
"""... up to so many iterations in all, which go unnoticed."""
SNAP_MARGINS = 1e-3, 1e-5
"""The shares of its radius by which a polished dual may pass it, and its edge still be fused."""
SKETCH_TOL = 0.01
"""From this tolerance up a large problem gets no clusters, which would take most of its time."""
MAX_SOLVES = 200
"""The cap on a series of convex solves: far beyond ordinary needs, and it warns."""

# The machine
SINGLE_PRECISION_TOL = 1e-5
"""From this tolerance up, large duals begin as float32, which speeds up a sweep by a third."""
NEAR = 1500
"""Neighbours that are so many rows apart stay in the cache, and are not reordered."""
BLOCK_SIZE = 2**17
"""Enough numbers to be worth a thread, or to stand as a sample for all."""
CHUNK_SIZE = 2**14
"""Enough numbers to be worth a call, and few enough for a near cache."""
N_BLOCKS = 8
"""The most threads that can share a sweep. More blocks would have more edges between them."""
N_STREAMS = 13
"""The edges that a processor has in hand at once; a prime, so that they share no cache set."""
