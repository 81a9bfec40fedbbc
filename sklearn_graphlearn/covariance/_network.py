"""A dependence graph at each node of the user's graph."""

from math import log, pi
from numbers import Integral
from typing import Any, Self

import networkx as nx
import numpy as np
import pandas as pd
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from .._estimator import Estimator
from .._memory import require_memory, solver_bytes
from .._process import one_blas_thread
from .._typing import Floats, Ints
from .._validation import check_number, check_option, check_sample_weight, fitting, read_rows
from ..admm import equal_clusters
from ..graph import Graph, RowMapper, new_mapper
from ..tables import as_labels, as_rows, find_originals, merge_copies, preview, refuse_covariance
from ._differences import EdgeEvidence, edge_differences, edge_evidence
from ._edges import edge_summary, to_networkx
from ._joint_fit import JointSettings, fit_nodes
from ._matrices import matrices_of_rows, partial_correlations, symmetric_inverse
from ._node_rows import NodeRows, OneNode

_MATRICES = 16  # of size p x p, held at once for each node


class NetworkGraphicalLasso(Estimator):
    """A sparse dependence graph at each node of a graph, each borrowing from its neighbours.

    This is the fused graphical lasso on a complete graph of groups, and the time-varying one on a
    chain. With S_i a node's covariance and w_i its rows over the mean number of rows, it minimises
    over positive definite Ω_i ::

        Σ_i w_i·(tr(S_i·Ω_i) − log det Ω_i) + alpha·Σ_i Σ_{j≠k} |Ω_i,jk|
                                            + fusion·Σ_edges weight·φ(Ω_j − Ω_k)

    With numbers for ``alpha`` and ``fusion``, ``precisions_`` is that minimiser, with exact zeros.

    Parameters
    ----------
    alpha : float or "auto", default="auto"
        The penalty on edges between variables. ``"auto"`` chooses it on held-out rows.
    fusion : float or "auto", default="auto"
        The penalty on differences between neighbouring nodes; 0 fits each alone. ``"auto"``
        chooses it on held-out rows, and where over 128 nodes have under 12 rows each, it first
        joins neighbours into blocks that share a matrix.
    graph : LabeledGraph or KNNGraph, default=None
        How rows find their nodes. Its columns say where a row lies, and the others are the
        variables. With None all rows are at one node.
    penalty : {"l1", "l2", "laplacian"}, default="l1"
        φ: the sum of absolute entries, under which single edges change; the Frobenius norm, under
        which whole graphs change at few places; or its square, under which they drift.
    standardize : bool, default=True
        Whether the objective is that of variables divided by their standard deviation about the
        nodes' means. The attributes are in the units of X either way.
    assume_centered : bool, default=False
        Take every mean to be zero. Otherwise a node has its own mean, unless it has under 2 rows
        (under 10 with an ``"auto"``): then it borrows one from its neighbours.
    refit : bool, default=True
        Whether ``alpha="auto"`` may fit a second time, to drop the edges that are too weak for
        held-out rows to confirm and to shrink the others less.
    tol : float, default=1e-4
        The relative excess of the objective over its optimum at which to stop.
    max_iter : int, default=100_000
        The most iterations of the final solve.
    n_jobs : int, default=None
        The number of threads. ``None`` is 1, and -1 is all.
    verbose : int, default=0
        Whether to show progress bars.

    Attributes
    ----------
    graph_ : Graph
        The nodes, in the order of the attributes below, and their edges.
    precisions_, covariances_ : ndarray of shape (n_nodes, n_variables, n_variables)
        Each node's Ω, and its inverse. A constant variable has no edges, and a tiny variance.
    means_ : ndarray of shape (n_nodes, n_variables)
        Each node's mean.
    node_clusters_ : ndarray of shape (n_nodes,)
        Labels from 0 up, shared by each connected set of nodes whose matrices are identical.
    n_clusters_ : int
        The number of those sets.
    node_coordinates_ : DataFrame
        Under a `KNNGraph`, each node's location.
    variable_names_ : ndarray of shape (n_variables,)
        The columns of X that are variables.
    alpha_, fusion_ : float
        The strengths of the first fit.
    refit_ : bool
        Whether a second fit followed.
    n_iter_ : int
        The iterations of the last fit.
    n_features_in_ : int
        The number of columns seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, where these were all strings.

    References
    ----------
    Danaher, Wang and Witten (2014), The joint graphical lasso for inverse covariance estimation
    across multiple classes. Hallac, Park, Boyd and Leskovec (2017), Network inference via the
    time-varying graphical lasso.

    Examples
    --------
    Six months, in the last three of which b follows a:

    >>> import numpy as np, pandas as pd
    >>> from sklearn_graphlearn import Graph, LabeledGraph, NetworkGraphicalLasso
    >>> X = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 4)), columns=list("abcd"))
    >>> X["month"] = np.arange(600) // 100
    >>> X["b"] += X["a"] * (X["month"] >= 3)
    >>> model = NetworkGraphicalLasso(graph=LabeledGraph(Graph.chain(6), "month")).fit(X)
    >>> model.edge_differences(0, 5)[["source", "target"]]
      source target
    0      a      b
    """

    def __init__(
        self,
        alpha: float | str = "auto",
        *,
        fusion: float | str = "auto",
        graph: RowMapper | None = None,
        penalty: str = "l1",
        standardize: bool = True,
        assume_centered: bool = False,
        refit: bool = True,
        tol: float = 1e-4,
        max_iter: int = 100_000,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.alpha = alpha
        self.fusion = fusion
        self.graph = graph
        self.penalty = penalty
        self.standardize = standardize
        self.assume_centered = assume_centered
        self.refit = refit
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Estimate every node's graph.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            The graph's columns and the variables.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's share in its node's mean, S and w.

        Returns
        -------
        self : NetworkGraphicalLasso
            The fitted estimator.
        """
        with fitting(self), one_blas_thread():
            settings = self._settings()
            rows, nodes = self._read_training(X, sample_weight)
            graph, placed = self.mapper_.graph_, rows.take(nodes >= 0)
            placed = placed._replace(nodes=nodes[nodes >= 0], n_nodes=graph.n_nodes)
            models = fit_nodes(placed, self.mapper_.join_components(placed.counts() > 0), settings)
            listing, self.graph_ = self.mapper_.listing_, self.mapper_.listed_graph
            self.means_, self.precisions_ = models.means[listing], models.precisions[listing]
            self.covariances_ = symmetric_inverse(self.precisions_)
            entries = self.precisions_.reshape(graph.n_nodes, -1)
            self.node_clusters_ = equal_clusters(entries, self.graph_.edges)
            self.n_clusters_ = int(self.node_clusters_.max()) + 1
            self.alpha_, self.fusion_ = models.strengths
            self.refit_, self.n_iter_ = models.is_refit, models.n_iter
            # Each of the mapper's nodes has its position in the attributes, and −1 stays −1.
            self._positions = np.append(np.argsort(np.arange(graph.n_nodes)[listing]), -1)
            residuals = placed.values - models.means[placed.nodes]
            self._residuals = placed._replace(values=residuals, nodes=self._positions[placed.nodes])
            self._pooled = None
            if self.mapper_.pools_unknown_rows:
                self._pooled = fit_nodes(rows, Graph.chain(1), settings)
        return self

    def predict_precision(self, X: Any) -> Floats:
        """Return the precision matrix of each row's node; under a `KNNGraph`, of the nearest.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Rows as in :meth:`fit`, or a table of the graph's columns alone.

        Returns
        -------
        precisions : ndarray of shape (n_samples, n_variables, n_variables)
            A matrix for each row.
        """
        nodes = self._place(X, needs_variables=False)[1]
        return matrices_of_rows(self._models()[1], nodes)

    def score_samples(self, X: Any) -> Floats:
        """Return each row's log-likelihood under its node's normal distribution.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Rows as in :meth:`fit`.

        Returns
        -------
        log_likelihoods : ndarray of shape (n_samples,)
            In nats.
        """
        (values, nodes), (means, precisions) = self._place(X), self._models()
        scores = np.empty(len(values))
        for node, rows in pd.Series(nodes).groupby(nodes).indices.items():
            residuals, precision = values[rows] - means[node], precisions[node]
            distances = np.sum(residuals @ precision * residuals, axis=1)
            scores[rows] = np.linalg.slogdet(precision)[1] - distances
        return (scores - values.shape[1] * log(2 * pi)) / 2

    def score(self, X: Any, y: None = None, sample_weight: Any = None) -> float:
        """Return the mean log-likelihood of some rows.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Rows as in :meth:`fit`.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's weight in the mean.

        Returns
        -------
        score : float
            In nats a row; larger is better.
        """
        scores = self.score_samples(X)
        return float(np.average(scores, weights=check_sample_weight(sample_weight, len(scores))))

    def to_networkx(self, node: Any) -> nx.Graph:
        """Return one node's conditional dependence graph.

        Parameters
        ----------
        node : label
            One of ``graph_.nodes``.

        Returns
        -------
        graph : networkx.Graph
            A node for each variable. Each edge has a ``partial_correlation``, and its magnitude
            as ``weight``.
        """
        return to_networkx(self._partial(self._find(node)), self.variable_names_, name=str(node))

    def edge_summary(self, node: Any) -> pd.DataFrame:
        """Return a table of one node's edges, the strongest first.

        Parameters
        ----------
        node : label
            One of ``graph_.nodes``.

        Returns
        -------
        edges : DataFrame
            ``source``, ``target`` and ``partial_correlation``.
        """
        return edge_summary(self._partial(self._find(node)), self.variable_names_)

    def edge_differences(
        self, a: Any, b: Any, *, fdr: float | None = 0.05, min_change: float | None = None
    ) -> pd.DataFrame:
        """Return the edges in which two nodes differ, as far as a test on their rows supports.

        Parameters
        ----------
        a, b : label or list of labels
            Nodes of ``graph_``. A list pools its nodes' rows, and averages their matrices. The
            test takes rows to be independent, and needs 8 on each side.
        fdr : float or None, default=0.05
            The false discovery rate, over all pairs of variables. With None, every edge that is
            gained, lost or reversed is listed.
        min_change : float, default=None
            Also list edges that both have, if their partial correlations differ by this much.

        Returns
        -------
        differences : DataFrame
            ``source``, ``target``, ``partial_correlation_a``, ``partial_correlation_b``,
            ``difference``, ``change``, ``p_value`` and ``q_value``; the largest difference first.
        """
        first, second = self._find(a), self._find(b)
        graphs = self._partial(first), self._partial(second)
        evidence = self._evidence(first), self._evidence(second)
        names = self.variable_names_
        return edge_differences(*graphs, *evidence, names, fdr=fdr, min_change=min_change)

    @property
    def node_coordinates_(self) -> pd.DataFrame:
        """Under `KNNGraph`, each node's location, under the user's column names."""
        return self.mapper_.coordinates_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _settings(self) -> JointSettings:
        """Check the parameters."""
        given = {name: getattr(self, name) for name in JointSettings._fields}
        for name in ("alpha", "fusion"):
            if isinstance(given[name], str):
                check_option(given[name], name, ["auto"])
                given[name] = None
            else:
                check_number(given[name], name, allow_zero=True)
        for name in ("standardize", "assume_centered", "refit"):
            check_scalar(given[name], name, (bool, np.bool_))
        check_option(self.penalty, "penalty", ("l1", "l2", "laplacian"))
        check_number(self.tol, "tol", allow_zero=False)
        check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
        return JointSettings(**given)

    def _read_training(self, X: Any, sample_weight: Any) -> tuple[NodeRows, Ints]:
        """Build the graph; return the rows that count, as if at one node, and their nodes."""
        self.mapper_: Any = OneNode() if self.graph is None else new_mapper(self.graph)
        keys, values, names = self.mapper_.read(read_rows(self, X, reset=True))
        refuse_covariance(values)
        if not (p := len(names)):
            raise ValueError("X has no variables beside the graph's columns.")
        weights = check_sample_weight(sample_weight, len(values))
        kept = weights > 0
        if kept.sum() < 2:
            raise ValueError("X has 1 sample; a covariance needs at least 2.")
        nodes = self.mapper_.build(keys[kept], self.n_jobs)
        n_nodes, n_edges = self.mapper_.graph_.n_nodes, self.mapper_.graph_.n_edges
        require_memory(
            8.0 * _MATRICES * p * p * n_nodes + solver_bytes(0, n_edges, p * (p + 1) // 2),
            f"A graph of {p:,} variables at each of {n_nodes:,} nodes",
            "Keep fewer variables, or give more rows the same node.",
        )
        self.variable_names_ = as_labels(names).to_numpy()
        values = values[kept]
        rows, weights = merge_copies(find_originals(np.c_[values, nodes]), weights[kept])
        return NodeRows(values[rows], weights / weights.max(), 0 * rows, 1), nodes[rows]

    def _place(self, X: Any, needs_variables: bool = True) -> tuple[Floats, Ints]:
        """Return the rows' variables, and their positions in `_models`."""
        check_is_fitted(self)
        X = as_rows(X)
        is_bare = isinstance(X, pd.DataFrame) and not X.columns.isin(self.variable_names_).any()
        if needs_variables or not (is_bare and X.shape[1] < self.n_features_in_):
            X = read_rows(self, X, reset=False)
        keys, values, _ = self.mapper_.read(X)
        return values, self._positions[self.mapper_.place(keys, self.n_jobs).nodes[:, 0]]

    def _models(self) -> tuple[Floats, Floats]:
        """Return the means and precisions, and last the pooled ones if a row may take them."""
        if self._pooled is None:
            return self.means_, self.precisions_
        means, precisions = self._pooled[:2]
        return np.vstack([self.means_, means]), np.vstack([self.precisions_, precisions])

    def _find(self, node: Any) -> Ints:
        """Return the positions of one label, or of a list of them."""
        check_is_fitted(self)
        is_list = isinstance(node, list | range | np.ndarray | pd.Index | pd.Series)
        labels, known = as_labels(list(node) if is_list else [node]), self.graph_.nodes
        positions = known.get_indexer(labels)
        if not len(labels) or positions.min() < 0:
            raise ValueError(
                f"Found no node for {preview(labels[positions < 0])}; the graph's nodes are "
                f"{preview(known)}."
            )
        return positions

    def _partial(self, nodes: Ints) -> Floats:
        return partial_correlations(self.precisions_[nodes].mean(axis=0))

    def _evidence(self, nodes: Ints) -> EdgeEvidence:
        rows = self._residuals.take(np.isin(self._residuals.nodes, nodes))
        return edge_evidence(rows.values, self.precisions_[nodes].mean(0), weights=rows.weights)
