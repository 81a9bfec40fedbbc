"""Every number that tunes the linear solve, with its reason. None has a unit."""

import numpy as np

STRENGTH = 0.3
"""An edge is strong from this share of the largest weight at each of its ends. A group that
spanned a weak edge could not follow a change across it."""
SHRINK = 4
"""A level may take two cycles for each such fall in the edges, so that all levels cost a few times
the first."""
SMALL_LEVEL = 200
"""On fewer nodes a second cycle costs more in calls than it gains."""
DAMPING = {np.float32: 1e-5, np.float64: 2e-14}
"""The share of its diagonal that is added to a block: rounding must not make it singular."""
DENSE_SHARE = 0.5
"""From so many rows a node for each unknown, whole inverses are quicker than low-rank ones."""
GIVE = 0.35
"""How far a row gives way on coarser levels. At 1 the correction overshoots."""
MOST_GIVE = 200.0
"""A row that would be softened by more is left as it is. Beside so weak edges, the rough rule would
overshoot by more than conjugate gradients can mend."""
FEW_NODES = 40
"""So few have whole blocks at no cost, under which a row twice and a weight of 2 solve alike."""
