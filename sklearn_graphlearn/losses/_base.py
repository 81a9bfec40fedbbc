"""What a loss must offer, in the form for users and in the form that the solver runs."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._simd import padded, padded_zeros
from .._typing import Bools, Floats, Ints
from ..tables import unmask
from ._scale import SAMPLE_SIZE, Scale, probe


class NodeLoss(ABC):
    """A convex function f_i at each node of a graph. Subclass it for a loss of your own.

    Attributes
    ----------
    shape : tuple of int
        The number of nodes, and the number of unknowns at each.

    Examples
    --------
    The loss ‖x − a‖₁, which ignores an outlier:

    >>> import numpy as np
    >>> from sklearn_graphlearn import Graph, losses, solve_network_lasso
    >>> class AbsoluteDistance(losses.NodeLoss):
    ...     def __init__(self, targets):
    ...         self.targets, self.shape = targets, targets.shape
    ...
    ...     def value(self, x, nodes):
    ...         return np.abs(x - self.targets[nodes]).sum(axis=1)
    ...
    ...     def prox(self, v, rho, nodes):
    ...         reach = 1 / rho[:, None]
    ...         return v - np.clip(v - self.targets[nodes], -reach, reach)
    >>> loss = AbsoluteDistance(np.array([[1.0], [1.0], [50.0], [1.0], [1.0]]))
    >>> solve_network_lasso(loss, Graph.chain(5), alpha=1.0).x.round(2).ravel()
    array([1., 1., 1., 1., 1.])
    """

    shape: tuple[int, int]

    @abstractmethod
    def value(self, x: Floats, nodes: Ints) -> Floats:
        """Return f_i(x_i) for each of some nodes.

        Parameters
        ----------
        x : ndarray of shape (n, p)
            A point for each node.
        nodes : ndarray of shape (n,)
            The nodes' positions in the graph, in any order.

        Returns
        -------
        ndarray of shape (n,)
            The values; infinite where a point breaks a constraint.
        """

    @abstractmethod
    def prox(self, v: Floats, rho: Floats, nodes: Ints) -> Floats:
        """Return the x that minimises f_i(x) + rho_i / 2 · ‖x − v_i‖², for each of some nodes.

        Parameters
        ----------
        v : ndarray of shape (n, p)
            A point for each node.
        rho : ndarray of shape (n,)
            A positive number for each node.
        nodes : ndarray of shape (n,)
            The nodes' positions in the graph, in any order.

        Returns
        -------
        ndarray of shape (n, p)
            The minimisers.
        """

    def merge(self, labels: Ints) -> "NodeLoss | None":
        """Return the loss whose node c is the sum of the nodes labelled c. This is optional.

        It lets the solver contract fused clusters, which makes a large alpha fast.

        Parameters
        ----------
        labels : ndarray of shape (n_nodes,)
            A label for each node; every label from 0 to the largest occurs.

        Returns
        -------
        NodeLoss or None
            The merged loss, or None if there is none.
        """
        return None

    def _is_cheap(self) -> bool:
        """Say whether the prox takes next to no time on a small graph."""
        return True


class BlockLoss(NodeLoss):
    """A loss as the solver runs it: in place, on padded blocks of consecutive nodes.

    The solver works on a copy from ``take``, so a loss may keep what it learns between calls.
    """

    convexity: Floats | None = None
    """Each node's modulus of strong convexity, if all are positive; it certifies the optimum."""

    is_isotropic = False
    """Whether each node curves alike in all directions, so that none can be flat."""

    has_kink = False
    """Whether it is known to be piecewise linear, but for a ridge."""

    memory: Floats | None = None
    """What an inexact prox keeps between calls; a warm start copies it in."""

    @abstractmethod
    def take(self, nodes: Ints | slice) -> Self:
        """Return the loss of some nodes, in the order given."""

    @abstractmethod
    def value_block(self, x: Floats, start: int) -> Floats:
        """Return the values of the nodes from ``start`` on, one for each row of ``x``."""

    @abstractmethod
    def prox_block(self, v: Floats, start: int) -> None:
        """Replace each row of ``v`` by its prox, for the nodes from ``start`` on."""

    @abstractmethod
    def minimize(self) -> Floats:
        """Return each node's own minimiser, padded."""

    def set_rho(self, rho: Floats) -> None:
        """Fix each node's rho for the calls of ``prox_block`` that follow."""
        self._rho = rho

    def least_rho(self) -> Floats | float:
        """Return the rho, for each node or for all, below which the prox cannot be trusted."""
        return 0.0

    def prox_error(self, x: Floats) -> float:
        """Bound by how much the last prox, which gave ``x``, missed its optimal value."""
        return 0.0

    def merge(self, labels: Ints) -> "BlockLoss | None":
        return None

    @cached_property
    def scale(self) -> Scale:
        """The rough sizes of this loss; a copy made after their first use keeps them."""
        count = SAMPLE_SIZE if self._is_cheap() else 16
        part = self.take(slice(None, None, self.shape[0] // count | 1))
        return probe(
            part._prox_at, lambda x: part.value_block(x, 0), padded_zeros(1, self.shape[1])
        )

    def first_guess(self) -> Floats:
        """Return a padded point from which to start."""
        return self._prox_at(self.scale.centre, self.scale.curvature)

    def floors(self) -> Floats | None:
        """Return about each node's least value, unless zero is as good a level to measure from."""
        return self.value_block(self._prox_at(self.scale.centre, self.scale.curvature / 1e3), 0)

    def empty_nodes(self) -> Bools | None:
        """Say which nodes have no loss at all, if the loss knows that and can `merge`."""
        return None

    def hessians(self, labels: Ints, n_labels: int) -> Floats | None:
        """Return about the summed Hessians of each label's nodes, flat where the loss is flat."""
        return None

    def inverse_forms(self, x: Floats, forces: Floats) -> Floats:
        """Return gᵀ·H⁻¹·g for the force g on each node, where no `hessians` are pooled."""
        return np.einsum("ij,ij->i", forces, forces) / self.scale.curvature

    def _prox_at(self, centre: Floats, rho: float) -> Floats:
        """Return every node's prox at one padded row."""
        x = padded_zeros(*self.shape)
        x[:] = centre
        self.set_rho(np.full(len(x), rho))
        self.prox_block(x, 0)
        return x

    def value(self, x: Floats, nodes: Ints) -> Floats:
        return self.take(nodes).value_block(padded(x), 0)

    def prox(self, v: Floats, rho: Floats, nodes: Ints) -> Floats:
        part, x = self.take(nodes), padded(v)
        part.set_rho(np.array(rho, float))
        part.prox_block(x, 0)
        return x[:, : self.shape[1]]


def check_weights(weights: Any, size: int, name: str) -> Floats:
    """Return ``size`` finite, non-negative numbers, from as many or from one."""
    array = np.asarray(unmask(weights), float)
    if array.shape not in ((), (size,)):
        raise ValueError(f"{name} must be a number or have shape ({size},); got {array.shape}.")
    if not (np.isfinite(array) & (array >= 0)).all():
        raise ValueError(f"{name} must be finite and not negative.")
    return np.full(size, array)
