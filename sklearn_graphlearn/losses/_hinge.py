"""The loss of a support vector machine at each node."""

from ._margin import MarginLoss
from ._pinball import KinkedLoss, PinballRule
from ._smooth import LossKind, SmoothLoss


class Hinge(MarginLoss, KinkedLoss):
    """The hinge loss on each node's rows.

    .. math:: f_i(x) = \\sum_{r \\text{ at } i} s_r \\max(0, 1 - y_r \\, a_r \\cdot x)
        + \\sum_k \\text{ridge}_k x_k^2

    The parameters are those of :class:`LeastSquares`, with ``signs`` y_r = ±1 for its targets.

    Examples
    --------
    >>> from sklearn_graphlearn import Graph, losses, solve_network_lasso
    >>> loss = losses.Hinge([[2.0], [-4.0]], [1, -1], nodes=[0, 1], n_nodes=2, ridge=0.1)
    >>> solve_network_lasso(loss, Graph.chain(2), alpha=1.0).x.round(2).ravel()
    array([0.5, 0.5])
    """

    smooth = SmoothLoss(LossKind.HINGE.value)
    rule = PinballRule(1.0)  # a margin pays for falling short of 1, and not for passing it
