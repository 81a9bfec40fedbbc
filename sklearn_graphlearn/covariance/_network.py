"""A dependence graph at each node of the user's graph."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, Self

import networkx as nx
import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from .._estimator import Estimator
from .._memory import require_memory, solver_bytes
from .._process import one_blas_thread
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
from ..admm import equal_clusters
from ..graph import FittedGraphMixin, Graph, RowMapper, Rows, new_mapper
from ..tables import as_labels, as_rows, find_originals, merge_copies, preview, refuse_covariance
from ._density import log_density
from ._edges import PairTable
from ._joint_fit import JointSettings, fit_nodes
from ._matrices import matrices_of_rows, partial_correlations, symmetric_inverse
from ._node_rows import NodeRows, OneNode
from ._pooling import NodeEvidence
from ._time import warn_of_memory
from ._variables import Prepared, dates_of, prepare_rows, read_times, read_variables

_MATRICES = 16  # of size p x p, held at once for each node


@dataclass
class _Tests:
    """The training rows, which are made ready for tests when one is first asked for."""

    rows: NodeRows
    times: Floats
    graph: Graph
    settings: JointSettings

    @cached_property
    def prepared(self) -> Prepared:
        columns = np.vstack([self.times, self.rows.nodes])  # the nodes may be a panel's series
        return prepare_rows(self.rows.values, columns, np.arange(len(columns)) < len(self.times))

    @cached_property
    def evidence(self) -> NodeEvidence:
        rows = self.rows._replace(values=self.prepared.values, n_nodes=self.graph.n_nodes)
        return NodeEvidence(rows, self.graph, self.settings)


@dataclass(eq=False, repr=False)
class NetworkGraphicalLasso(FittedGraphMixin, Estimator):
    """A sparse dependence graph at each node of a graph, each borrowing from its neighbours.

    This is the fused graphical lasso on a complete graph of groups, and the time-varying one on a
    chain. With S_i a node's covariance and w_i its rows over the mean number of rows, it minimises
    over positive definite Ω_i ::

        Σ_i w_i·(tr(S_i·Ω_i) − log det Ω_i) + alpha·Σ_i Σ_{j≠k} |Ω_i,jk|
                                            + fusion·Σ_edges weight·φ(Ω_j − Ω_k)

    The edges include those by which :class:`LabeledGraph` ties islands to the rest.

    With numbers for ``alpha`` and ``fusion``, ``precisions_`` is that minimiser, with exact zeros.
    Where alpha is chosen, each node's variables are first divided by their own deviations, so that
    only the dependence is fused. The graphs that it reports hold the edges that pass a test on
    Gaussianized rows; the fitted model keeps the training rows for that.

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
        nodes' means. The attributes are in the units of X either way. It is always so under
        ``alpha="auto"``.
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
        Labels from 0 up, shared by each connected set of nodes whose matrices are identical,
        but for their own scales under ``alpha="auto"``.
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

    alpha: float | str = "auto"
    _: KW_ONLY
    fusion: float | str = "auto"
    graph: RowMapper | None = None
    penalty: str = "l1"
    standardize: bool = True
    assume_centered: bool = False
    refit: bool = True
    tol: float = 1e-4
    max_iter: int = 100_000
    n_jobs: int | None = None
    verbose: int = 0

    _accepts = "allow_nan", "sparse"

    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Estimate every node's graph.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            The graph's columns and the variables, which may be ordered categories and have
            missing values. A date among the graph's columns, or as the index, counts as time.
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
            rows, nodes, times = self._read_training(X, sample_weight)
            graph, placed = self.mapper_.graph_, rows.take(nodes >= 0)
            placed = placed._replace(nodes=nodes[nodes >= 0], n_nodes=graph.n_nodes)
            joined = self.mapper_.join_components(placed.counts() > 0)
            self._tests = _Tests(placed, times[:, nodes >= 0], joined, settings)
            if settings.alpha is None or settings.fusion is None:
                placed = placed._replace(turns=self._tests.prepared.turns)
            models = fit_nodes(placed, joined, settings)
            listing = self.mapper_.listing_
            self.means_, self.precisions_ = models.means[listing], models.precisions[listing]
            self.covariances_ = symmetric_inverse(self.precisions_)
            entries = models.standard[listing].reshape(graph.n_nodes, -1)
            self.node_clusters_ = equal_clusters(entries, self.graph_.edges)
            self.n_clusters_ = int(self.node_clusters_.max()) + 1
            self.alpha_, self.fusion_ = models.strengths
            self.refit_, self.n_iter_ = models.is_refit, models.n_iter
            # Each of the mapper's nodes has its position in the attributes, and −1 stays −1.
            self._positions = np.append(np.argsort(np.arange(graph.n_nodes)[listing]), -1)
            if settings.alpha is None and placed.turns is None:
                cure = "Index X by date, or give the graph a column of dates."
                warn_of_memory(placed.values, cure)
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
            scores[rows] = log_density(values[rows] - means[node], precisions[node], np.inf)
        return scores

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

    def edge_summary(
        self, node: Any, *, fdr: float | str | None = "auto", min_strength: float | None = None
    ) -> pd.DataFrame:
        """Return a table of one node's edges, the strongest first.

        For each pair, the test pools the rows of the neighbouring nodes that the fit finds alike.

        Parameters
        ----------
        node : label
            One of ``graph_.nodes``. A list of them pools just their own rows.
        fdr, min_strength
            As in :meth:`StableGraphicalLasso.edge_summary`, which describes the table.
        """
        return self._pairs(node, pool=True).edge_summary(fdr, min_strength)

    def to_networkx(
        self, node: Any, *, fdr: float | str | None = "auto", min_strength: float | None = None
    ) -> nx.Graph:
        """Return the edges of :meth:`edge_summary`, as :meth:`StableGraphicalLasso.to_networkx`."""
        return self._pairs(node, pool=True).to_networkx(fdr, min_strength, name=str(node))

    def node_summary(
        self, node: Any, *, fdr: float | str | None = "auto", min_strength: float | None = None
    ) -> pd.DataFrame:
        """Return the variables' centralities, as :meth:`StableGraphicalLasso.node_summary`."""
        return self._pairs(node, pool=True).node_summary(fdr, min_strength)

    def edge_differences(
        self, a: Any, b: Any, *, fdr: float | None = 0.05, min_change: float | None = 0
    ) -> pd.DataFrame:
        """Return the pairs in which two nodes differ, by a test on each side's own rows.

        Parameters
        ----------
        a, b : label or list of labels
            Nodes of ``graph_``. A list pools its nodes' rows. The test needs 8 on each side.
        fdr, min_change
            As in :meth:`GoCARTGraphRegressor.edge_differences`, which describes the table.
        """
        first, second = self._pairs(a, pool=False), self._pairs(b, pool=False)
        return first.edge_differences(second, fdr, min_change)

    def _settings(self) -> JointSettings:
        """Check the parameters."""
        given = {name: getattr(self, name) for name in JointSettings._fields}
        given |= {name: read_strength(given[name], name) for name in ("alpha", "fusion")}
        check_flags(self, "standardize", "assume_centered", "refit")
        check_option(self.penalty, "penalty", ("l1", "l2", "laplacian"))
        check_number(self.tol, "tol", allow_zero=False)
        check_count(self.max_iter, "max_iter")
        return JointSettings(**given)

    def _read_training(self, X: Any, sample_weight: Any) -> tuple[NodeRows, Ints, Floats]:
        """Build the graph; return the rows that count, as if at one node, their nodes and times."""
        self.mapper_ = OneNode() if self.graph is None else new_mapper(self.graph)
        X = read_rows(self, X, reset=True)
        key_columns = self.mapper_.key_columns(X)
        self._key_positions = [position for _, position in key_columns]
        keys, values, names = self._split(X)
        refuse_covariance(values)
        if not (p := len(names)):
            raise ValueError("X has no variables beside the graph's columns.")
        weights = check_sample_weight(sample_weight, len(values))
        if (is_empty := np.isnan(values).all(axis=0)).any():
            raise ValueError(f"Column {names[is_empty.argmax()]!r} of X is all NaN. Drop it.")
        kept = (weights > 0) & ~np.isnan(values).all(axis=1)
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
        table = pd.DataFrame(X)
        columns = [
            table.index.get_level_values(key).to_series() if at is None else table.iloc[:, at]
            for key, at in key_columns
        ]
        columns += [] if (dates := dates_of(X)) is None else [dates.to_series()]
        values, times = values[kept], read_times(columns, len(table))[:, kept]
        rows, weights = merge_copies(find_originals(np.c_[values, nodes]), weights[kept])
        at_one_node = NodeRows(values[rows], weights / weights.max(), 0 * rows, 1)
        return at_one_node, nodes[rows], times[:, rows]

    def _split(self, X: Any) -> Rows:
        """Read the variables here, since the mapper takes no missing values or categories."""
        table = pd.DataFrame(X).copy(deep=False)
        is_table = isinstance(X, pd.DataFrame)
        keys = [at for _, at in self.mapper_.key_columns(X)] if is_table else self._key_positions
        positions = [position for position in range(X.shape[1]) if position not in keys]
        values = read_variables(table.iloc[:, positions])
        for position, column in zip(positions, values.T, strict=True):
            if np.isnan(column).any() or table.dtypes.iloc[position] == "category":
                table.isetitem(position, np.nan_to_num(column))
        return self.mapper_.read(table if is_table else table.to_numpy())._replace(features=values)

    def _place(self, X: Any, needs_variables: bool = True) -> tuple[Floats, Ints]:
        """Return the rows' variables, and their positions in `_models`."""
        check_is_fitted(self)
        X = as_rows(X)
        is_bare = isinstance(X, pd.DataFrame) and not X.columns.isin(self.variable_names_).any()
        if needs_variables or not (is_bare and X.shape[1] < self.n_features_in_):
            X = read_rows(self, X, reset=False)
        keys, values, _ = self._split(X)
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

    def _pairs(self, node: Any, pool: bool) -> PairTable:
        """Return the table of a node or a list of them; one alone may ``pool`` its neighbours."""
        positions, tests = self._find(node), self._tests
        nodes = np.argsort(self._positions[:-1])[positions]
        if pool and len(nodes) == 1 and self.graph_.n_nodes > 1:
            evidence = tests.evidence.pooled(nodes[0])
        else:
            evidence = tests.evidence.own(nodes)
        return PairTable(
            self.variable_names_,
            evidence.with_redundant(tests.prepared.redundancy),
            partial_correlations(self.precisions_[positions]).mean(axis=0),
            tests.settings.alpha is None,
        )
