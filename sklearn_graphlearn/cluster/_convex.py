"""Convex clustering as a scikit-learn estimator."""

from collections.abc import Callable, Hashable
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import ClusterMixin, clone
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from .._estimator import Estimator
from .._grouping import weighted_means
from .._memory import require_memory
from .._typing import Floats, Ints
from .._validation import (
    check_count,
    check_flags,
    check_number,
    check_option,
    check_sample_weight,
    fitting,
    read_rows,
    read_strength,
)
from ..graph import (
    FittedGraphMixin,
    KNNGraph,
    LabeledGraph,
    RowMapper,
    new_mapper,
    open_longitudes,
    wrap_longitudes,
)
from ..tables import center_and_spread
from ._islands import tie_islands
from ._path import Path, Stage
from ._selection import choose

_SOLVER_OPTIONS = ("penalty", "tol", "max_iter", "n_jobs", "backend", "verbose")


class _Prepared(NamedTuple):
    path: Path
    nodes: Ints  # of each row; -1 where it has none
    to_user: Callable[[Floats], Floats]  # from the solver's units to those of X
    names: list[Hashable]  # of the columns that are clustered
    is_map: bool  # whether the graph reads other columns


@dataclass(eq=False, repr=False)
class ConvexClustering(FittedGraphMixin, ClusterMixin, Estimator):
    """Give each row a centroid, and pull neighbours' centroids together until they fuse.

    .. math:: \\sum_i \\tfrac12 s_i \\|x_i - u_i\\|_2^2
        + \\alpha \\sum_{(j, k)} w_{jk} \\|u_j - u_k\\|_2

    Rows whose centroids u have fused are a cluster. The problem is convex, so the result depends on
    no random start, and clusters follow the graph, so they may have any shape.

    By default the small clusters on the way are merged, neighbour with neighbour, unless the rows
    thin out between two by more than chance explains. The answer may be one cluster. On a map,
    clusters are connected regions. :doc:`The guide </guide/convex_clustering>` has more.

    Parameters
    ----------
    alpha : float or "auto", default="auto"
        The strength of the pull: alpha (λ). ``"auto"`` finds as many clusters as the rows support.
    n_clusters : int, default=None
        The number of clusters to make, whether or not they are real; ``alpha`` is then not used.
    graph : KNNGraph or LabeledGraph, default=None
        Which rows are neighbours; by default ``KNNGraph()``. The columns that it does not read are
        clustered, or a ``KNNGraph``'s coordinates if there are no others.
    penalty : {"l2", "l1", "log"}, default="l2"
        The norm on an edge, as in :func:`solve_network_lasso`.
    standardize : bool, default=True
        Whether to solve on columns of unit variance, so that their units do not matter. A few
        wild values, such as a code of −999, are left out of a column's variance.
    tol : float, default=1e-4
        The relative excess of the objective over its optimum at which to stop.
    max_iter : int, default=100_000
        The most iterations at one alpha.
    n_jobs : int, default=None
        The number of threads. ``None`` is 1, and -1 is all.
    backend : {"threads", "dask"}, default="threads"
        Where to solve.
    verbose : int, default=0
        Whether to show progress bars.

    Attributes
    ----------
    labels_ : ndarray of shape (n_rows,)
        Each row's cluster, from 0 for the largest; -1 for a row that has no node.
    node_clusters_ : ndarray of shape (n_nodes,)
        Each node's cluster, in the order of ``graph_``; -1 in a cluster that holds no row.
    n_clusters_ : int
        The number of clusters.
    cluster_centers_ : ndarray of shape (n_clusters_, n_features)
        The mean of each cluster's rows, in the units of X.
    centroids_ : ndarray of shape (n_rows, n_features)
        Each row's u, in the units of X. The penalty draws them in from the clusters' means.
    alpha_ : float
        The alpha that was given, or the one whose clusters are most like ``labels_``.
    objective_ : float
        The objective at ``alpha_``, on the standardised columns if ``standardize``.
    graph_ : Graph
        The fitted graph. Where a ``KNNGraph``'s locations are distinct, node i is row i.
    n_iter_ : int
        The iterations at ``alpha_``.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from sklearn.metrics import adjusted_rand_score
    >>> from sklearn_graphlearn import ConvexClustering
    >>> X, moon = make_moons(300, noise=0.05, random_state=0)
    >>> model = ConvexClustering().fit(X)
    >>> model.n_clusters_, adjusted_rand_score(moon, model.labels_)
    (2, 1.0)
    >>> model.cluster_summary()["n_rows"].tolist()
    [150, 150]
    """

    alpha: float | str = "auto"
    _: KW_ONLY
    n_clusters: int | None = None
    graph: RowMapper | None = None
    penalty: str = "l2"
    standardize: bool = True
    tol: float = 1e-4
    max_iter: int = 100_000
    n_jobs: int | None = None
    backend: str = "threads"
    verbose: int = 0

    _accepts = ("sparse",)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            Numeric features, and the columns that ``graph`` reads.
        y : ignored
            Present for the sake of pipelines.
        sample_weight : array-like of shape (n_rows,), default=None
            A weight of 2 counts as the row twice. A row of weight 0 is only given a label.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        with fitting(self):
            path, nodes, to_user, names, is_map = self._prepare(X, sample_weight)
            if self.n_clusters is None and self.alpha != "auto":
                stage = path.solve(float(self.alpha))
                labels = stage.labels
            else:
                stage, labels = choose(path, self.n_clusters, is_map)
            self.n_clusters_ = int(np.count_nonzero(np.bincount(labels, path.masses)))
            self._node_labels = _node_labels(labels, self.n_clusters_)
            self.labels_ = self._node_labels[nodes]
            means = weighted_means(path.targets, path.masses, labels, labels.max() + 1)
            self.cluster_centers_ = to_user(means[: self.n_clusters_])
            self.centroids_ = _row_centroids(stage, nodes, to_user)
            self.alpha_, self.objective_ = stage.alpha, stage.objective
            self.n_iter_, self._names = max(stage.n_iter, 1), names
        return self

    def predict(self, X: Any) -> Ints:
        """Return the cluster of each row's own or nearest node; -1 where that has none."""
        check_is_fitted(self)
        X = read_rows(self, X, reset=False)
        nodes = self.mapper_.place(self.mapper_.read(X).keys, self.n_jobs).nodes
        return self._node_labels[nodes[:, 0]]

    def cluster_summary(self) -> pd.DataFrame:
        """Return a row for each cluster, largest first: its size, its place and its mean.

        The columns are ``n_nodes`` and ``n_rows``, on a map the median of each coordinate, and
        the mean of each column that was clustered, in the units of X.
        """
        check_is_fitted(self)
        labels, mapper = self._node_labels[:-1], self.mapper_
        sizes = {
            name: np.bincount(members + 1, minlength=self.n_clusters_ + 1)[1:]
            for name, members in [("n_nodes", labels), ("n_rows", self.labels_)]
        }
        parts = [pd.DataFrame(sizes), pd.DataFrame(self.cluster_centers_, columns=self._names)]
        if isinstance(mapper, KNNGraph) and not mapper.coordinates_.columns.isin(self._names).any():
            parts.insert(1, mapper.centers(labels))
        return pd.concat(parts, axis=1).rename_axis("cluster")

    def path(self, X: Any, alphas: Any = None, sample_weight: Any = None) -> Bunch:
        """Return the clusterings of X at many alphas, each solved from the last; change nothing.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            As in :meth:`fit`.
        alphas : array-like of shape (n_alphas,), default=None
            By default 0, and then steps of √2 until every component of the graph is one cluster.
        sample_weight : array-like of shape (n_rows,), default=None
            As in :meth:`fit`.

        Returns
        -------
        Bunch
            ``alphas`` in rising order, and at each of them ``n_clusters``, ``objectives``,
            ``labels`` (n_alphas, n_rows) and ``centroids`` (n_alphas, n_rows, n_features).
        """
        if alphas is not None:
            alphas = np.sort(np.ravel(alphas).astype(float))
            if not (len(alphas) and alphas[0] >= 0 and np.isfinite(alphas[-1])):
                raise ValueError(f"alphas must be finite numbers from 0 up; got {alphas}.")
        path, nodes, to_user, *_ = clone(self)._prepare(X, sample_weight)
        stages = [path.solve(0), *path.walk()] if alphas is None else [*map(path.solve, alphas)]
        require_memory(
            16 * len(stages) * len(nodes) * (path.targets.shape[1] + 1),
            f"The centroids of {len(nodes):,} rows at {len(stages)} alphas",
            "Pass fewer alphas.",
        )
        return Bunch(
            alphas=np.array([stage.alpha for stage in stages]),
            n_clusters=np.array([stage.n_clusters for stage in stages]),
            objectives=np.array([stage.objective for stage in stages]),
            labels=np.array(
                [_node_labels(stage.labels, stage.n_clusters)[nodes] for stage in stages]
            ),
            centroids=np.array([_row_centroids(stage, nodes, to_user) for stage in stages]),
        )

    @property
    def node_clusters_(self) -> Ints:
        """Each node's cluster, in the order of ``graph_``."""
        return self._node_labels[:-1][self.mapper_.listing_]

    def _check_parameters(self) -> None:
        read_strength(self.alpha, "alpha")
        if self.n_clusters is not None:
            check_count(self.n_clusters, "n_clusters")
        check_option(self.penalty, "penalty", ("l2", "l1", "log"))
        check_flags(self, "standardize")
        check_number(self.tol, "tol", allow_zero=False)
        check_count(self.max_iter, "max_iter")

    def _prepare(self, X: Any, sample_weight: Any) -> _Prepared:
        """Do all that does not depend on alpha."""
        self._check_parameters()
        self.mapper_ = mapper = new_mapper(self.graph)
        keys, points, names = mapper.read(read_rows(self, X, reset=True))
        if not names and not isinstance(mapper, KNNGraph):
            raise ValueError("X has no columns to cluster beside the node labels. Add features.")
        is_map = bool(names) and points is not keys
        on_globe = not is_map and isinstance(mapper, KNNGraph) and mapper.metric_ == "haversine"
        points = points if names else keys
        if on_globe:
            points = np.c_[keys[:, 0], open_longitudes(keys[:, 1])]
        weights = check_sample_weight(sample_weight, len(points))

        nodes, counts = np.empty(len(points), np.intp), weights > 0
        n_unknowns = 1 if self.backend == "dask" else points.shape[1]
        nodes[counts] = mapper.build(keys[counts], self.n_jobs, n_unknowns)  # no weight, no node
        if not counts.all():
            nodes[~counts] = mapper.place(keys[~counts], self.n_jobs).nodes[:, 0]
        counts &= nodes >= 0
        points, weights = points[counts], weights[counts]

        center, spread = center_and_spread(points, weights)
        unit = spread if self.standardize else np.ones_like(spread)
        points = (points - center) / unit

        def to_user(scaled: Floats) -> Floats:
            values = scaled * np.where(unit < np.inf, unit, 0) + center
            if on_globe:
                values[:, 1] = wrap_longitudes(values[:, 1], like=keys[:, 1])
            return values

        graph = mapper.graph_
        if isinstance(mapper, LabeledGraph) and mapper.connect:
            graph = tie_islands(graph, points, weights, nodes[counts], self.n_jobs)
        options = {name: getattr(self, name) for name in _SOLVER_OPTIONS}
        path = Path(graph, points, weights, nodes[counts], options)
        return _Prepared(path, nodes, to_user, list(names or mapper.coordinates_.columns), is_map)


def _node_labels(labels: Ints, n_clusters: int) -> Ints:
    """Label the nodes of clusters without rows -1, and the node -1 too."""
    return np.append(np.where(labels < n_clusters, labels, -1), -1)


def _row_centroids(stage: Stage, nodes: Ints, to_user: Callable[[Floats], Floats]) -> Floats:
    centroids = to_user(stage.centroids)[stage.labels[nodes]]
    centroids[nodes < 0] = np.nan
    return centroids
